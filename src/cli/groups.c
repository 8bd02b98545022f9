/* `headrace group`. */
#include "cli/commands.h"
#include "cli/offsets.h"

/* clang-format off */
#define GROUP_FIELDS \
    {"id", "id", AS_NUMBER}, \
    {"name", "name", AS_TEXT}, \
    {"members", "member_count", AS_NUMBER}, \
    {"partitions", "partition_count", AS_NUMBER}
/* clang-format on */

static void describe(struct json_object *out, const struct hr_group_info *group)
{
    put_number(out, "id", group->id);
    put_text(out, "name", group->name);
    put_number(out, "member_count", group->member_count);
    put_number(out, "partition_count", group->partition_count);
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    static const struct field columns[] = {GROUP_FIELDS, {0}};
    const struct hr_group_info *groups;
    enum hr_status status = hr_group_list(call->client, call_topic(call), &groups, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_group_info *group = groups; group != NULL; group = group->next)
        describe(append_object(rows), group);
    hr_info_free(groups);
    show_table(call, rows, columns);
    return HR_OK;
}

/* Lists the members, and names each in the rows of its partitions. */
static void describe_members(struct json_object *out, const struct hr_member_info *members)
{
    struct json_object *rows = json_object_object_get(out, "partitions");
    size_t row_count = json_object_array_length(rows);
    for (size_t i = 0; i < row_count; i++)
        put(json_object_array_get_idx(rows, i), "member", NULL);

    struct json_object *array = put_array(out, "members");
    for (const struct hr_member_info *member = members; member != NULL; member = member->next) {
        struct json_object *object = append_object(array);
        put_number(object, "id", member->id);
        struct json_object *owned = put_array(object, "partitions");
        for (uint32_t i = 0; i < member->partition_count; i++) {
            uint32_t id = member->partitions[i];
            append(owned, document_checked(json_object_new_uint64(id)));
            if (id < row_count)
                put_number(json_object_array_get_idx(rows, id), "member", member->id);
        }
    }
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    static const struct field fields[] = {GROUP_FIELDS, {"lag", "lag", AS_NUMBER}, {0}};
    static const struct field columns[] = {OFFSET_COLUMNS, {"member", "member", AS_NUMBER}, {0}};
    const struct hr_group_info *group;
    enum hr_status status =
        hr_group_get(call->client, call_topic(call), name_ref(&call->item), &group, err);
    if (status != HR_OK)
        return status;
    struct json_object *record = document_object();
    describe(record, group);
    status = offsets_describe(call, (struct hr_consumer_ref){hr_by_id(group->id), true},
                              SETTING_NO_NUMBER, record, err);
    describe_members(record, group->members);
    hr_info_free(group);
    if (status == HR_OK)
        show_record(call, record, fields, "partitions", columns);
    else
        json_object_put(record);
    return status;
}

static enum hr_status create(struct call *call, struct hr_error *err)
{
    uint32_t id;
    enum hr_status status =
        hr_group_create(call->client, call_topic(call), call->item.text, &id, err);
    if (status == HR_OK)
        command_confirm(call, &id, "Created the group %s.", call->item.text);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status =
        hr_group_delete(call->client, call_topic(call), name_ref(&call->item), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the group %s.", call->item.text);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "STREAM/TOPIC", "List a topic's groups", list, LIST_SYNONYMS,
     .examples = "headrace group list shop/orders"},
    {"get", "STREAM/TOPIC GROUP", "Show a group's members, offsets and lag", get,
     SYNONYMS("describe", "show", "info", "lag"), .details = OFFSET_COLUMNS_HELP,
     .examples = "headrace group get shop/orders mailers"},
    {"create", "STREAM/TOPIC GROUP", "Create a group", create, CREATE_SYNONYMS, .creates = true,
     .examples = "headrace group create shop/orders packers"},
    {"delete", "STREAM/TOPIC GROUP", "Delete a group and its stored offsets", destroy,
     DELETE_SYNONYMS,
     .examples = "headrace group delete shop/orders mailers"},
    {0},
};
/* clang-format on */

const struct command group_command = {"group",
                                      .summary = "Manage consumer groups, and see their lag",
                                      .verbs = verbs, SYNONYMS("consumer-group")};
