/* `headrace group`. */
#include "cli/commands.h"
#include "cli/kafka_groups.h"
#include "cli/offsets.h"
#include "cli/partitions.h"

/* clang-format off */
#define GROUP_FIELDS \
    {"id", "id", AS_NUMBER}, \
    {"name", "name", AS_TEXT}, \
    {"kind", "kind", AS_TEXT}, \
    {"members", "member_count", AS_NUMBER}, \
    {"partitions", "partition_count", AS_NUMBER}
/* clang-format on */

struct group_flags {
    char *next;
    struct offset_choice choice;
    struct position position;
};

#define FIELD(name) offsetof(struct group_flags, name)

static const struct setting kind_flags[] = {KAFKA_FLAG(FIELD(choice.kafka))};
static const struct setting reset_flags[] = {NEXT_FLAG(FIELD(next)),
                                             ONE_PARTITION_FLAG(FIELD(choice.partition)),
                                             KAFKA_FLAG(FIELD(choice.kafka))};

static void describe(struct json_object *out, const struct hr_group_info *group)
{
    put_number(out, "id", group->id);
    put_text(out, "name", group->name);
    put_text(out, "kind", "iggy");
    put_number(out, "member_count", group->member_count);
    put_number(out, "partition_count", group->partition_count);
}

static enum hr_status append_iggy_groups(const struct call *call, struct json_object *rows,
                                         struct hr_error *err)
{
    const struct hr_group_info *groups = NULL;
    enum hr_status status = hr_group_list(call->client, call_topic(call), &groups, err);
    for (const struct hr_group_info *group = groups; group != NULL; group = group->next)
        describe(append_object(rows), group);
    hr_info_free(groups);
    return status;
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    static const struct field columns[] = {GROUP_FIELDS, {0}};
    static const struct field kafka_columns[] = {
        {"name", "name", AS_TEXT},
        {"state", "state", AS_TEXT},
        {"members", "member_count", AS_NUMBER},
        {"partitions", "partition_count", AS_NUMBER},
        {"lag", "lag", AS_NUMBER},
        {0},
    };
    bool has_topic = name_is_given(&call->topic);
    struct json_object *rows = document_array();
    enum hr_status status = has_topic ? append_iggy_groups(call, rows, err) : HR_OK;
    if (status == HR_OK &&
        (!has_topic || (hr_client_features(call->client) & HR_FEATURE_KAFKA_GROUPS) != 0))
        status = kafka_groups_append(call, rows, err);
    if (status == HR_OK)
        show_table(call, rows, has_topic ? columns : kafka_columns);
    else
        json_object_put(rows);
    return status;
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
    const struct group_flags *flags = call->flags;
    if (kafka_group_is_meant(call, flags->choice.kafka))
        return kafka_group_show(call, SETTING_NO_NUMBER, err);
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

static enum hr_status check_reset(struct call *call, struct hr_error *err)
{
    struct group_flags *flags = call->flags;
    flags->choice.owner = (struct hr_consumer_ref){name_ref(&call->item), true};
    if (flags->choice.partition != SETTING_NO_NUMBER && !name_is_given(&call->topic))
        return error_set(err, HR_INVALID_ARGUMENT, "--partition needs a topic before the group");
    return offsets_parse_next(call, flags->next, &flags->position, err);
}

static enum hr_status reset(struct call *call, struct hr_error *err)
{
    const struct group_flags *flags = call->flags;
    return offsets_move(call, &flags->choice, &flags->position, err);
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    const struct group_flags *flags = call->flags;
    bool is_kafkas = kafka_group_is_meant(call, flags->choice.kafka);
    bool is_partial = is_kafkas && name_is_given(&call->topic);
    enum hr_status status =
        is_partial  ? kafka_group_move(call, SETTING_NO_NUMBER, NULL, err)
        : is_kafkas ? kafka_group_destroy(call, err)
                    : hr_group_delete(call->client, call_topic(call), name_ref(&call->item), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted %sthe %sgroup %s.",
                        is_partial ? "this topic's offsets of " : "", is_kafkas ? "Kafka " : "",
                        call->item.text);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "[STREAM/TOPIC]", "List a topic's groups, or all Kafka groups", list, LIST_SYNONYMS,
     .details = "A Kafka group's PARTITIONS are those in which it has committed an offset, and a\n"
                "topic lists it once it has done so there.\n",
     .examples = "headrace group list shop/orders\n"
                 "headrace group list"},
    {"get", "[STREAM/TOPIC] GROUP", "Show a group's members, offsets and lag", get,
     SYNONYMS("describe", "show", "info", "lag"), COMMAND_FLAGS(kind_flags, struct group_flags),
     .details = KAFKA_GROUP_HELP OFFSET_COLUMNS_HELP,
     .examples = "headrace group get shop/orders mailers\n"
                 "headrace group get billing"},
    {"create", "STREAM/TOPIC GROUP", "Create an Iggy group", create, CREATE_SYNONYMS,
     .creates = true, .examples = "headrace group create shop/orders packers"},
    {"reset", "[STREAM/TOPIC] GROUP", "Choose what a group reads next", reset,
     SYNONYMS("seek", "rewind"), COMMAND_FLAGS(reset_flags, struct group_flags),
     .check = check_reset, .details = KAFKA_GROUP_HELP NO_MEMBERS_HELP,
     .examples = "headrace group reset shop/orders mailers --next 2h\n"
                 "headrace group reset shop/orders mailers --next cut:sales\n"
                 "headrace group reset billing --next earliest"},
    {"delete", "[STREAM/TOPIC] GROUP", "Delete a group and its stored offsets", destroy,
     DELETE_SYNONYMS, COMMAND_FLAGS(kind_flags, struct group_flags),
     .details = KAFKA_GROUP_HELP
                "A Kafka group must have no members. With a topic, it loses only its offsets there.\n",
     .examples = "headrace group delete shop/orders mailers\n"
                 "headrace group delete billing"},
    {0},
};
/* clang-format on */

const struct command group_command = {"group",
                                      .summary = "Manage consumer groups, and see their lag",
                                      .verbs = verbs, SYNONYMS("consumer-group")};
