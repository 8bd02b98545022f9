#include "cli/offsets.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/kafka_groups.h"
#include "cli/partitions.h"

enum hr_status offsets_parse_owner(struct call *call, const char *group, const char *consumer,
                                   struct hr_consumer_ref *out, struct hr_error *err)
{
    if (group != NULL && consumer != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "give either --group or --consumer, not both");
    enum hr_status status = HR_OK;
    if (group != NULL)
        status = name_parse(group, "group", &call->item, err);
    if (consumer != NULL)
        status = name_parse(consumer, "consumer", &call->item, err);
    *out = (struct hr_consumer_ref){name_ref(&call->item), group != NULL};
    return status;
}

enum hr_status offsets_parse_next(struct call *call, const char *next, struct position *out,
                                  struct hr_error *err)
{
    if (next == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "say what to read next, as in --next earliest");
    enum hr_status status = position_parse(next, "--next", out, err);
    call->barrier = position_is_cut(out) ? out->barrier.text : NULL;
    return status;
}

/* Leaves `*out` alone if there is no message there. */
static enum hr_status find_message(const struct call *call, const struct offset_range *range,
                                   struct position position, uint64_t *out, struct hr_error *err)
{
    struct hr_poll_options options = {.struct_size = sizeof options,
                                      .partition = range->partition,
                                      .from = position.from,
                                      .position = position.value,
                                      .count = 1};
    struct hr_polled *polled;
    enum hr_status status = hr_poll(call->client, range->topic, &options, &polled, err);
    if (status != HR_OK)
        return status;
    const struct hr_polled_message *message = hr_polled_next(polled);
    if (message != NULL)
        *out = message->offset;
    hr_polled_free(polled);
    return HR_OK;
}

enum hr_status offsets_find_range(const struct call *call,
                                  const struct hr_partition_info *partition, uint64_t next,
                                  struct offset_range *out, struct hr_error *err)
{
    *out = (struct offset_range){call_topic(call), partition->id, partition_start(partition),
                                 partition_end(partition), NULL};
    if (next >= out->start || partition->message_count == 0)
        return HR_OK;
    return find_message(call, out, (struct position){.from = HR_FROM_FIRST}, &out->start, err);
}

enum hr_status offsets_locate(const struct call *call, struct hr_topic_ref topic,
                              struct position *position, const struct hr_cut_location_info **out,
                              struct hr_error *err)
{
    if (!position_is_cut(position))
        return HR_OK;
    enum hr_status status = hr_cut_locate(call->client, position_cut(position), topic, out, err);
    if (status == HR_OK)
        position->epoch = (*out)->epoch;
    return status;
}

static enum hr_status find_in_cut(const struct offset_range *range, uint64_t *out,
                                  struct hr_error *err)
{
    const struct hr_located_partition_info *at = range->cut->partitions;
    while (at != NULL && at->id != range->partition)
        at = at->next;
    *out = at != NULL ? at->offset : 0;
    if (at == NULL || at->start_offset <= at->offset)
        return HR_OK;
    return error_set(err, HR_CUT_UNUSABLE,
                     "cut %" PRId64 " is at offset %" PRIu64 " of partition %" PRIu32
                     " of %s, whose messages below %" PRIu64
                     " have been removed, so nothing was changed",
                     range->cut->epoch, at->offset, at->id,
                     name_path(range->topic.stream, &range->topic.topic).text, at->start_offset);
}

enum hr_status offsets_find(const struct call *call, const struct offset_range *range,
                            struct position position, uint64_t *out, struct hr_error *err)
{
    if (range->cut != NULL)
        return find_in_cut(range, out, err);
    *out = position.from == HR_FROM_FIRST ? range->start : range->end;
    if (position.from == HR_FROM_TIME)
        return find_message(call, range, position, out, err);
    if (position.from != HR_FROM_OFFSET)
        return HR_OK;
    if (position.value > range->end)
        return error_set(err, HR_INVALID_OFFSET,
                         "partition %" PRIu32 " ends at offset %" PRIu64
                         ", so nothing was changed; "
                         "give a lower one, or pick a partition with --partition",
                         range->partition, range->end);
    *out = position.value;
    return HR_OK;
}

static enum hr_status get_topic(const struct call *call, uint64_t partition,
                                const struct hr_topic_info **out, struct hr_error *err)
{
    enum hr_status status = hr_topic_get(call->client, call_topic(call), out, err);
    return status == HR_OK ? partition_check(partition, (*out)->partition_count, err) : status;
}

enum hr_status offsets_describe(const struct call *call, struct hr_consumer_ref consumer,
                                uint64_t partition, struct json_object *out, struct hr_error *err)
{
    const struct hr_topic_info *topic = NULL;
    enum hr_status status = get_topic(call, partition, &topic, err);
    struct json_object *rows = document_array();
    uint64_t total = 0;
    const struct hr_partition_info *at = status == HR_OK ? topic->partitions : NULL;
    for (; at != NULL; at = at->next) {
        if (!partition_is_chosen(at->id, partition))
            continue;
        uint64_t stored = UINT64_MAX;
        status = hr_offset_get(call->client, call_topic(call), consumer, at->id, &stored, err);
        if (status != HR_OK && status != HR_OFFSET_NOT_FOUND)
            break;
        uint64_t next = status == HR_OK ? stored + 1 : 0;
        struct offset_range range;
        status = offsets_find_range(call, at, next, &range, err);
        if (status != HR_OK)
            break;
        /* What retention has removed can no longer be read, and so is no lag. */
        next = MAX(next, range.start);
        /* The consumer may have gone on since the topic was read. */
        uint64_t end = MAX(range.end, next);
        uint64_t lag = MIN(end - next, at->message_count);
        struct json_object *row = append_object(rows);
        put_number(row, "id", at->id);
        put_number(row, "stored_offset", stored);
        put_number(row, "next_offset", next);
        put_number(row, "end_offset", end);
        put_number(row, "lag", lag);
        total += lag;
    }
    put_number(out, "lag", total);
    put(out, "partitions", rows);
    hr_info_free(topic);
    return status;
}

static enum hr_status count_members(const struct call *call, uint32_t *out, struct hr_error *err)
{
    const struct hr_group_info *group;
    enum hr_status status =
        hr_group_get(call->client, call_topic(call), name_ref(&call->item), &group, err);
    if (status != HR_OK)
        return status;
    *out = group->member_count;
    hr_info_free(group);
    return HR_OK;
}

static enum hr_status show(const struct call *call, const struct offset_choice *choice,
                           struct hr_error *err)
{
    static const struct field fields[] = {{"lag", "lag", AS_NUMBER}, {0}};
    static const struct field columns[] = {OFFSET_COLUMNS, {0}};
    /* To the server, a missing group is one without offsets. */
    uint32_t members;
    enum hr_status status = choice->owner.is_group ? count_members(call, &members, err) : HR_OK;
    struct json_object *record = document_object();
    if (status == HR_OK)
        status = offsets_describe(call, choice->owner, choice->partition, record, err);
    if (status == HR_OK)
        show_record(call, record, fields, "partitions", columns);
    else
        json_object_put(record);
    return status;
}

static enum hr_status expect_members(const struct call *call, uint32_t own, struct hr_error *err)
{
    uint32_t count = 0;
    enum hr_status status = count_members(call, &count, err);
    if (status != HR_OK || count <= own)
        return status;
    return error_set(err, HR_IN_USE,
                     "the group %s has %" PRIu32
                     " member%s, and only a partition's owner may change "
                     "its offset; stop the group's consumers and try again",
                     call->item.text, count - own, plural(count - own));
}

/* As the only member, this client owns every partition. Looking first spares a live group the
 * rebalance. */
static enum hr_status join_alone(const struct call *call, struct hr_error *err)
{
    enum hr_status status = expect_members(call, 0, err);
    if (status == HR_OK)
        status = hr_group_join(call->client, call_topic(call), name_ref(&call->item), err);
    return status == HR_OK ? expect_members(call, 1, err) : status;
}

static enum hr_status find_next(const struct call *call, const struct hr_partition_info *partition,
                                struct position position, const struct hr_cut_location_info *cut,
                                uint64_t *next, struct hr_error *err)
{
    struct offset_range range;
    enum hr_status status = offsets_find_range(
        call, partition, position.from == HR_FROM_FIRST ? 0 : UINT64_MAX, &range, err);
    range.cut = cut;
    return status == HR_OK ? offsets_find(call, &range, position, next, err) : status;
}

/* No offset comes before 0, so a consumer that is to read that one has none stored. */
static enum hr_status store_next(const struct call *call, const struct offset_choice *choice,
                                 uint32_t partition, uint64_t next, struct hr_error *err)
{
    if (next > 0)
        return hr_offset_store(call->client, call_topic(call), choice->owner, partition, next - 1,
                               err);
    enum hr_status status =
        hr_offset_delete(call->client, call_topic(call), choice->owner, partition, err);
    return status == HR_OFFSET_NOT_FOUND ? HR_OK : status;
}

/* Finds every new offset before it stores any. */
static enum hr_status move_all(const struct call *call, const struct offset_choice *choice,
                               const struct hr_topic_info *topic, struct position position,
                               struct hr_error *err)
{
    struct move {
        uint32_t partition;
        uint64_t next;
    } *moves = document_checked(calloc((size_t)topic->partition_count + 1, sizeof *moves));
    size_t count = 0;
    const struct hr_cut_location_info *cut = NULL;
    enum hr_status status = offsets_locate(call, call_topic(call), &position, &cut, err);
    const struct hr_partition_info *at = topic->partitions;
    for (; status == HR_OK && at != NULL && count < topic->partition_count; at = at->next) {
        moves[count].partition = at->id;
        if (partition_is_chosen(at->id, choice->partition))
            status = find_next(call, at, position, cut, &moves[count++].next, err);
    }
    hr_info_free(cut);
    bool joins = status == HR_OK && choice->owner.is_group;
    if (joins)
        status = join_alone(call, err);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = store_next(call, choice, moves[i].partition, moves[i].next, err);
    /* Closing would leave too, but the next command could still find this member there. */
    if (joins)
        (void)hr_group_leave(call->client, call_topic(call), choice->owner.ref, NULL);
    free(moves);
    return status;
}

static bool is_kafkas(struct call *call, const struct offset_choice *choice)
{
    return choice->owner.is_group && kafka_group_is_meant(call, choice->kafka);
}

enum hr_status offsets_move(struct call *call, const struct offset_choice *choice,
                            const struct position *position, struct hr_error *err)
{
    if (is_kafkas(call, choice)) {
        enum hr_status status = kafka_group_move(call, choice->partition, position, err);
        return status == HR_OK ? kafka_group_show(call, choice->partition, err) : status;
    }
    const struct hr_topic_info *topic = NULL;
    enum hr_status status = get_topic(call, choice->partition, &topic, err);
    if (status == HR_OK)
        status =
            move_all(call, choice, topic, position != NULL ? *position : (struct position){0}, err);
    hr_info_free(topic);
    return status == HR_OK ? show(call, choice, err) : status;
}

enum hr_status offsets_show(struct call *call, const struct offset_choice *choice,
                            struct hr_error *err)
{
    return is_kafkas(call, choice) ? kafka_group_show(call, choice->partition, err)
                                   : show(call, choice, err);
}
