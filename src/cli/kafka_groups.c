#include "cli/kafka_groups.h"

#include <stdlib.h>

#include "cli/offsets.h"
#include "cli/partitions.h"

static enum hr_status refuse_id(const struct call *call, struct hr_error *err)
{
    return error_set(err, HR_INVALID_ARGUMENT,
                     "a Kafka group has no id; for such a name write '\\%s'", call->item.text);
}

static enum hr_status get_group(const struct call *call, const struct hr_kafka_group_info **out,
                                struct hr_error *err)
{
    if (call->item.is_id)
        return refuse_id(call, err);
    struct hr_topic_ref topic = call_topic(call);
    return hr_kafka_group_get(call->client, call->item.text,
                              name_is_given(&call->topic) ? &topic : NULL, out, err);
}

static bool is_only_kafkas(const struct call *call)
{
    const struct hr_group_info *iggy = NULL;
    enum hr_status status =
        hr_group_get(call->client, call_topic(call), name_ref(&call->item), &iggy, NULL);
    hr_info_free(iggy);
    if (status != HR_GROUP_NOT_FOUND)
        return false;
    const struct hr_kafka_group_info *kafka = NULL;
    status = get_group(call, &kafka, NULL);
    hr_info_free(kafka);
    return status == HR_OK || status == HR_DENIED;
}

bool kafka_group_is_meant(struct call *call, bool is_forced)
{
    call->is_about_kafka = is_forced || !name_is_given(&call->topic) || is_only_kafkas(call);
    return call->is_about_kafka;
}

static void put_text_or_null(struct json_object *out, const char *key, const char *text)
{
    put_text(out, key, text[0] != '\0' ? text : NULL);
}

static void describe(struct json_object *out, const struct hr_kafka_group_info *group)
{
    put(out, "id", NULL);
    put_text(out, "name", group->name);
    put_text(out, "kind", "kafka");
    put_text(out, "state", group->state);
    put_text_or_null(out, "protocol_type", group->protocol_type);
    put_text_or_null(out, "protocol", group->protocol);
    put_number(out, "member_count", group->member_count);
    put_number(out, "partition_count", group->offset_count);
    put_number(out, "lag", group->lag);
}

enum hr_status kafka_groups_append(const struct call *call, struct json_object *rows,
                                   struct hr_error *err)
{
    struct hr_topic_ref topic = call_topic(call);
    const struct hr_kafka_group_info *groups = NULL;
    enum hr_status status = hr_kafka_group_list(
        call->client, name_is_given(&call->topic) ? &topic : NULL, &groups, err);
    for (const struct hr_kafka_group_info *group = groups; group != NULL; group = group->next)
        describe(append_object(rows), group);
    hr_info_free(groups);
    return status;
}

static enum hr_status check_partition(const struct hr_kafka_group_info *group, uint64_t partition,
                                      struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (const struct hr_kafka_topic_info *topic = group->topics; topic != NULL && status == HR_OK;
         topic = topic->next)
        status = partition_check(partition, topic->partition_count, err);
    return status;
}

/* Returns the lag of the rows that it adds. */
static uint64_t append_partitions(struct json_object *rows, const struct hr_kafka_topic_info *topic,
                                  uint64_t partition)
{
    struct hr_ref name = hr_by_name(topic->name);
    struct name_path path = name_path(hr_by_name(topic->stream), &name);
    uint64_t lag = 0;
    for (const struct hr_kafka_partition_info *at = topic->partitions; at != NULL; at = at->next) {
        if (!partition_is_chosen(at->id, partition))
            continue;
        struct json_object *row = append_object(rows);
        put_text(row, "topic", path.text);
        put_text_or_null(row, "kafka_name", topic->kafka_name);
        put_number(row, "id", at->id);
        put_number(row, "next_offset", at->committed_offset);
        put_number(row, "start_offset", at->start_offset);
        put_number(row, "end_offset", at->end_offset);
        put_number(row, "lag", at->committed_offset != HR_KAFKA_NO_OFFSET ? at->lag : UINT64_MAX);
        put_number(row, "member", at->member != HR_KAFKA_NO_MEMBER ? at->member : UINT64_MAX);
        lag += at->lag;
    }
    return lag;
}

static void append_members(struct json_object *rows, const struct hr_kafka_member_info *member)
{
    for (uint64_t place = 0; member != NULL; member = member->next) {
        struct json_object *row = append_object(rows);
        put_number(row, "id", place++);
        put_text(row, "member_id", member->id);
        put_text_or_null(row, "instance_id", member->instance_id);
        put_text(row, "client_id", member->client_id);
        put_text(row, "host", member->host);
    }
}

enum hr_status kafka_group_show(const struct call *call, uint64_t partition, struct hr_error *err)
{
    static const struct field fields[] = {{"name", "name", AS_TEXT},
                                          {"kind", "kind", AS_TEXT},
                                          {"state", "state", AS_TEXT},
                                          {"protocol", "protocol", AS_TEXT},
                                          {"members", "member_count", AS_NUMBER},
                                          {"lag", "lag", AS_NUMBER},
                                          {0}};
    static const struct field columns[] = {{"topic", "topic", AS_TEXT},
                                           {"partition", "id", AS_NUMBER},
                                           {"next", "next_offset", AS_NUMBER},
                                           {"end", "end_offset", AS_NUMBER},
                                           {"lag", "lag", AS_NUMBER},
                                           {"member", "member", AS_NUMBER},
                                           {0}};
    static const struct field member_columns[] = {
        {"member", "id", AS_NUMBER},  {"client", "client_id", AS_TEXT},
        {"host", "host", AS_TEXT},    {"instance", "instance_id", AS_TEXT},
        {"id", "member_id", AS_TEXT}, {0}};
    const struct hr_kafka_group_info *group = NULL;
    enum hr_status status = get_group(call, &group, err);
    if (status == HR_OK)
        status = check_partition(group, partition, err);
    if (status == HR_OK) {
        struct json_object *record = document_object();
        describe(record, group);
        struct json_object *rows = put_array(record, "partitions");
        uint64_t lag = 0;
        for (const struct hr_kafka_topic_info *topic = group->topics; topic; topic = topic->next)
            lag += append_partitions(rows, topic, partition);
        put_number(record, "lag", lag);
        append_members(put_array(record, "members"), group->members);
        show_record(call, json_object_get(record), fields, "partitions", columns);
        show_further_table(call, record, "members", member_columns);
    }
    hr_info_free(group);
    return status;
}

static struct hr_topic_ref ref_of(const struct hr_kafka_topic_info *topic)
{
    return hr_topic_by_name(topic->stream, topic->name);
}

/* Fills in one offset for each chosen partition. */
static enum hr_status find_offsets(const struct call *call, const struct hr_kafka_topic_info *topic,
                                   uint64_t partition, struct position *position,
                                   struct hr_kafka_offset *out, struct hr_error *err)
{
    const struct hr_cut_location_info *cut = NULL;
    enum hr_status status =
        position != NULL ? offsets_locate(call, ref_of(topic), position, &cut, err) : HR_OK;
    const struct hr_kafka_partition_info *at = topic->partitions;
    for (; at != NULL && status == HR_OK; at = at->next) {
        if (!partition_is_chosen(at->id, partition))
            continue;
        *out = (struct hr_kafka_offset){at->id, HR_KAFKA_NO_OFFSET};
        struct offset_range range = {ref_of(topic), at->id, at->start_offset, at->end_offset, cut};
        if (position != NULL)
            status = offsets_find(call, &range, *position, &out->offset, err);
        /* Out of range, a Kafka consumer would go by its auto.offset.reset. */
        out->offset = MAX(out->offset, at->start_offset);
        out++;
    }
    hr_info_free(cut);
    return status;
}

static size_t count_chosen(const struct hr_kafka_topic_info *topic, uint64_t partition)
{
    size_t count = 0;
    for (const struct hr_kafka_partition_info *at = topic->partitions; at != NULL; at = at->next)
        count += partition_is_chosen(at->id, partition);
    return count;
}

/* Finds every new offset before it commits any. */
static enum hr_status move_all(const struct call *call, const struct hr_kafka_group_info *group,
                               uint64_t partition, const struct position *position,
                               struct hr_error *err)
{
    size_t total = 0;
    for (const struct hr_kafka_topic_info *topic = group->topics; topic; topic = topic->next)
        total += count_chosen(topic, partition);
    struct hr_kafka_offset *offsets = document_checked(calloc(total + 1, sizeof *offsets));
    struct position fixed = position != NULL ? *position : (struct position){0};
    enum hr_status status = HR_OK;
    struct hr_kafka_offset *first = offsets;
    for (const struct hr_kafka_topic_info *topic = group->topics; topic && status == HR_OK;
         topic = topic->next) {
        status = find_offsets(call, topic, partition, position != NULL ? &fixed : NULL, first, err);
        first += count_chosen(topic, partition);
    }
    first = offsets;
    for (const struct hr_kafka_topic_info *topic = group->topics; topic && status == HR_OK;
         topic = topic->next) {
        size_t count = count_chosen(topic, partition);
        status = hr_kafka_group_commit(call->client, group->name, ref_of(topic), first, count, err);
        first += count;
    }
    free(offsets);
    return status;
}

enum hr_status kafka_group_move(const struct call *call, uint64_t partition,
                                const struct position *position, struct hr_error *err)
{
    const struct hr_kafka_group_info *group = NULL;
    enum hr_status status = get_group(call, &group, err);
    if (status == HR_OK && group->topics == NULL)
        status = error_set(err, HR_OFFSET_NOT_FOUND,
                           "the group %s has no offsets; name a topic before it", group->name);
    if (status == HR_OK)
        status = check_partition(group, partition, err);
    if (status == HR_OK)
        status = move_all(call, group, partition, position, err);
    hr_info_free(group);
    return status;
}

enum hr_status kafka_group_destroy(const struct call *call, struct hr_error *err)
{
    return call->item.is_id ? refuse_id(call, err)
                            : hr_kafka_group_delete(call->client, call->item.text, err);
}
