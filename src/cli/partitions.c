/* `headrace partition`. */
#include "cli/partitions.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/offsets.h"

const struct field partition_columns[] = {
    {"partition", "id", AS_NUMBER},
    {"start", "start_offset", AS_NUMBER},
    {"end", "end_offset", AS_NUMBER},
    {"messages", "message_count", AS_NUMBER},
    {"size", "size", AS_SIZE},
    {"segments", "segment_count", AS_NUMBER},
    {0},
};

uint64_t partition_end(const struct hr_partition_info *partition)
{
    bool is_unused = partition->newest_offset == 0 && partition->message_count == 0;
    return is_unused ? 0 : partition->newest_offset + 1;
}

uint64_t partition_start(const struct hr_partition_info *partition)
{
    uint64_t end = partition_end(partition);
    return end - MIN(end, partition->message_count);
}

enum hr_status partition_check(uint64_t partition, uint64_t count, struct hr_error *err)
{
    if (partition == SETTING_NO_NUMBER || partition < count)
        return HR_OK;
    return error_set(err, HR_NOT_FOUND,
                     "there is no partition %" PRIu64 " in a topic of %" PRIu64
                     " partition%s; they are numbered from 0",
                     partition, count, plural(count));
}

static bool may_have_holes(const struct hr_topic_info *topic)
{
    struct hr_pairs options = topic->options;
    for (struct hr_pair pair; hr_pairs_next(&options, &pair);)
        if (bytes_equal((struct bytes){pair.key.data, pair.key.size},
                        bytes_of_text("cleanup_policy")))
            return true;
    return false;
}

void partitions_append(const struct call *call, struct json_object *array,
                       const struct hr_topic_info *topic)
{
    bool has_holes = may_have_holes(topic);
    for (const struct hr_partition_info *at = topic->partitions; at != NULL; at = at->next) {
        /* Damage and Kafka sync leave holes too, but seldom: there, a guess beats no answer. */
        struct offset_range range;
        if (offsets_find_range(call, at, 0, &range, NULL) != HR_OK && has_holes)
            range.start = UINT64_MAX; /* shown as unknown */
        struct json_object *out = append_object(array);
        put_number(out, "id", at->id);
        put_number(out, "start_offset", range.start);
        put_number(out, "end_offset", partition_end(at));
        put_number(out, "message_count", at->message_count);
        put_number(out, "size", at->size);
        put_number(out, "segment_count", at->segment_count);
        put_number(out, "created_us", at->created_us);
    }
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    const struct hr_topic_info *topic;
    enum hr_status status = hr_topic_get(call->client, call_topic(call), &topic, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    partitions_append(call, rows, topic);
    hr_info_free(topic);
    show_table(call, rows, partition_columns);
    return HR_OK;
}

struct partition_flags {
    uint64_t count, partition;
};

#define FIELD(name) offsetof(struct partition_flags, name)

/* clang-format off */
static const struct setting count_flags[] = {
    {"count", FIELD(count), "1", .type = SETTING_COUNT, .letter = 'n', .min = 1, .max = 1000,
     .help = "How many partitions."},
};

static const struct setting trim_flags[] = {
    {"segments", FIELD(count), "1", .type = SETTING_COUNT, .min = 1, .max = UINT32_MAX,
     .help = "The most segments to delete from each partition."},
    ONE_PARTITION_FLAG(FIELD(partition)),
};

static const struct setting sync_flags[] = {ONE_PARTITION_FLAG(FIELD(partition))};
/* clang-format on */

static enum hr_status add(struct call *call, struct hr_error *err)
{
    const struct partition_flags *flags = call->flags;
    enum hr_status status =
        hr_partitions_add(call->client, call_topic(call), (uint32_t)flags->count, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Added %" PRIu64 " partition%s to %s.", flags->count,
                        plural(flags->count), call->operands[0]);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    const struct partition_flags *flags = call->flags;
    enum hr_status status =
        hr_partitions_delete(call->client, call_topic(call), (uint32_t)flags->count, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted %" PRIu64 " partition%s of %s.", flags->count,
                        plural(flags->count), call->operands[0]);
    return status;
}

/* Sets the range of partitions that --partition asks for. */
static enum hr_status choose(struct call *call, uint32_t *first, uint32_t *end,
                             struct hr_error *err)
{
    const struct partition_flags *flags = call->flags;
    const struct hr_topic_info *topic;
    enum hr_status status = hr_topic_get(call->client, call_topic(call), &topic, err);
    if (status != HR_OK)
        return status;
    bool all = flags->partition == SETTING_NO_NUMBER;
    *first = all ? 0 : (uint32_t)flags->partition;
    *end = all ? topic->partition_count : *first + 1;
    status = partition_check(flags->partition, topic->partition_count, err);
    hr_info_free(topic);
    return status;
}

static enum hr_status trim(struct call *call, struct hr_error *err)
{
    const struct partition_flags *flags = call->flags;
    uint32_t id = 0, end = 0;
    enum hr_status status = choose(call, &id, &end, err);
    for (; status == HR_OK && id < end; id++)
        status = hr_partition_delete_segments(call->client, call_topic(call), id,
                                              (uint32_t)flags->count, err);
    return status == HR_OK ? list(call, err) : status;
}

static enum hr_status make_durable(struct call *call, struct hr_error *err)
{
    uint32_t id = 0, end = 0;
    enum hr_status status = choose(call, &id, &end, err);
    for (; status == HR_OK && id < end; id++)
        status = hr_partition_sync(call->client, call_topic(call), id, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "What was acknowledged is on the disk.");
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "STREAM/TOPIC", "List a topic's partitions and their offsets", list, LIST_SYNONYMS,
     .details = "START is the offset of the oldest message, and END is the one that the next\n"
                "message will get.\n",
     .examples = "headrace partition list shop/orders"},
    {"add", "STREAM/TOPIC", "Add partitions to a topic", add, SYNONYMS("create", "new"),
     COMMAND_FLAGS(count_flags, struct partition_flags),
     .details = "From then on, a key may belong to another partition than before.\n",
     .examples = "headrace partition add shop/orders --count 2"},
    {"delete", "STREAM/TOPIC", "Delete the last partitions, with their messages", destroy,
     DELETE_SYNONYMS, COMMAND_FLAGS(count_flags, struct partition_flags),
     .examples = "headrace partition delete shop/orders --count 1"},
    {"trim", "STREAM/TOPIC", "Delete the oldest full segments that consumers are past", trim,
     COMMAND_FLAGS(trim_flags, struct partition_flags),
     .examples = "headrace partition trim shop/orders --partition 0 --segments 3"},
    {"sync", "STREAM/TOPIC", "Wait until all acknowledged messages are on the disk", make_durable,
     SYNONYMS("flush"), COMMAND_FLAGS(sync_flags, struct partition_flags),
     .examples = "headrace partition sync shop/orders"},
    {0},
};
/* clang-format on */

const struct command partition_command = {"partition", .summary = "Manage a topic's partitions",
                                          .verbs = verbs};
