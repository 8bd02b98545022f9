/* `headrace offset`. */
#include "cli/offsets.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/position.h"
#include "cli/topics.h"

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

static bool is_chosen(const struct hr_partition_info *partition, uint64_t choice)
{
    return choice == SETTING_NO_NUMBER || choice == partition->id;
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
        if (!is_chosen(at, partition))
            continue;
        uint64_t stored = UINT64_MAX;
        status = hr_offset_get(call->client, call_topic(call), consumer, at->id, &stored, err);
        if (status != HR_OK && status != HR_OFFSET_NOT_FOUND)
            break;
        /* What retention has removed can no longer be read, and so is no lag. */
        uint64_t next = MAX(status == HR_OK ? stored + 1 : 0, partition_start(at));
        /* The consumer may have gone on since the topic was read. */
        uint64_t end = MAX(partition_end(at), next);
        struct json_object *row = append_object(rows);
        put_number(row, "id", at->id);
        put_number(row, "stored_offset", stored);
        put_number(row, "next_offset", next);
        put_number(row, "end_offset", end);
        put_number(row, "lag", end - next);
        total += end - next;
        status = HR_OK;
    }
    put_number(out, "lag", total);
    put(out, "partitions", rows);
    hr_info_free(topic);
    return status;
}

struct offset_flags {
    char *group, *consumer, *next;
    uint64_t partition;
    struct hr_consumer_ref owner;
    struct position position;
};

#define FIELD(name) offsetof(struct offset_flags, name)

/* clang-format off */
#define OWNER_FLAGS \
    {"group", FIELD(group), .type = SETTING_TEXT, .letter = 'g', .value_name = "GROUP", \
     .help = "The offsets of this group."}, \
    {"consumer", FIELD(consumer), .type = SETTING_TEXT, .value_name = "NAME", \
     .help = "The offsets of this single consumer."}, \
    {"partition", FIELD(partition), .type = SETTING_COUNT, .letter = 'p', .max = UINT32_MAX, \
     .optional = true, .help = "This partition alone, and not all."}

static const struct setting owner_flags[] = {OWNER_FLAGS};

static const struct setting set_flags[] = {
    {"next", FIELD(next), .type = SETTING_TEXT, .value_name = "POSITION",
     SYNONYMS("to", "from", "offset"), .help = "The next message to read: " POSITION_HELP},
    OWNER_FLAGS,
};
/* clang-format on */

static enum hr_status check_owner(struct call *call, struct hr_error *err)
{
    struct offset_flags *flags = call->flags;
    if (flags->group == NULL && flags->consumer == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "say whose offsets, with --group or --consumer");
    return offsets_parse_owner(call, flags->group, flags->consumer, &flags->owner, err);
}

static enum hr_status check_set(struct call *call, struct hr_error *err)
{
    struct offset_flags *flags = call->flags;
    if (flags->next == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "say what to read next, as in --next earliest");
    enum hr_status status = position_parse(flags->next, "--next", &flags->position, err);
    return status == HR_OK ? check_owner(call, err) : status;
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

static enum hr_status get(struct call *call, struct hr_error *err)
{
    static const struct field fields[] = {{"lag", "lag", AS_NUMBER}, {0}};
    static const struct field columns[] = {OFFSET_COLUMNS, {0}};
    const struct offset_flags *flags = call->flags;
    /* To the server, a missing group is one without offsets. */
    uint32_t members;
    enum hr_status status = flags->owner.is_group ? count_members(call, &members, err) : HR_OK;
    struct json_object *record = document_object();
    if (status == HR_OK)
        status = offsets_describe(call, flags->owner, flags->partition, record, err);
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

static enum hr_status find_time(const struct call *call, uint32_t partition, uint64_t time_us,
                                uint64_t *next, struct hr_error *err)
{
    struct hr_poll_options options = {.struct_size = sizeof options,
                                      .partition = partition,
                                      .from = HR_FROM_TIME,
                                      .position = time_us,
                                      .count = 1};
    struct hr_polled *polled;
    enum hr_status status = hr_poll(call->client, call_topic(call), &options, &polled, err);
    if (status != HR_OK)
        return status;
    const struct hr_polled_message *message = hr_polled_next(polled);
    if (message != NULL)
        *next = message->offset;
    hr_polled_free(polled);
    return HR_OK;
}

static enum hr_status find_next(const struct call *call, const struct hr_partition_info *partition,
                                struct position position, uint64_t *next, struct hr_error *err)
{
    *next = position.from == HR_FROM_FIRST ? partition_start(partition) : partition_end(partition);
    if (position.from == HR_FROM_TIME)
        return find_time(call, partition->id, position.value, next, err);
    if (position.from != HR_FROM_OFFSET)
        return HR_OK;
    if (position.value > *next)
        return error_set(err, HR_INVALID_OFFSET,
                         "partition %" PRIu32 " ends at offset %" PRIu64
                         ", so nothing was changed; "
                         "give a lower one, or pick a partition with --partition",
                         partition->id, *next);
    *next = position.value;
    return HR_OK;
}

/* No offset comes before 0, so a consumer that is to read that one has none stored. */
static enum hr_status store_next(const struct call *call, uint32_t partition, uint64_t next,
                                 struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    if (next > 0)
        return hr_offset_store(call->client, call_topic(call), flags->owner, partition, next - 1,
                               err);
    enum hr_status status =
        hr_offset_delete(call->client, call_topic(call), flags->owner, partition, err);
    return status == HR_OFFSET_NOT_FOUND ? HR_OK : status;
}

/* Finds every new offset before it stores any. */
static enum hr_status move_all(const struct call *call, const struct hr_topic_info *topic,
                               struct position position, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    struct move {
        uint32_t partition;
        uint64_t next;
    } *moves = document_checked(calloc((size_t)topic->partition_count + 1, sizeof *moves));
    size_t count = 0;
    enum hr_status status = HR_OK;
    const struct hr_partition_info *at = topic->partitions;
    for (; status == HR_OK && at != NULL && count < topic->partition_count; at = at->next) {
        moves[count].partition = at->id;
        if (is_chosen(at, flags->partition))
            status = find_next(call, at, position, &moves[count++].next, err);
    }
    bool joins = status == HR_OK && flags->owner.is_group;
    if (joins)
        status = join_alone(call, err);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = store_next(call, moves[i].partition, moves[i].next, err);
    /* Closing would leave too, but the next command could still find this member there. */
    if (joins)
        (void)hr_group_leave(call->client, call_topic(call), flags->owner.ref, NULL);
    free(moves);
    return status;
}

static enum hr_status move_to(struct call *call, struct position position, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    const struct hr_topic_info *topic = NULL;
    enum hr_status status = get_topic(call, flags->partition, &topic, err);
    if (status == HR_OK)
        status = move_all(call, topic, position, err);
    hr_info_free(topic);
    return status == HR_OK ? get(call, err) : status;
}

static enum hr_status set(struct call *call, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    return move_to(call, flags->position, err);
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    return move_to(call, (struct position){HR_FROM_OFFSET, 0}, err);
}

#define JOIN_HELP "A group must have no members meanwhile, so stop its consumers first.\n"

/* clang-format off */
static const struct command verbs[] = {
    {"get", "STREAM/TOPIC", "Show the stored offsets and lag of a group or consumer", get,
     SYNONYMS("list", "describe", "show"), COMMAND_FLAGS(owner_flags, struct offset_flags),
     .check = check_owner, .details = OFFSET_COLUMNS_HELP,
     .examples = "headrace offset get shop/orders --group mailers\n"
                 "headrace offset get shop/orders --consumer audit --partition 0"},
    {"set", "STREAM/TOPIC", "Choose what a group or consumer reads next", set,
     SYNONYMS("store", "seek", "reset", "update"), COMMAND_FLAGS(set_flags, struct offset_flags),
     .check = check_set, .details = JOIN_HELP,
     .examples = "headrace offset set shop/orders --group mailers --next earliest\n"
                 "headrace offset set shop/orders --group mailers --next 2h\n"
                 "headrace offset set shop/orders --consumer audit --partition 0 --next 2"},
    {"delete", "STREAM/TOPIC", "Forget the stored offsets of a group or consumer", destroy,
     DELETE_SYNONYMS, COMMAND_FLAGS(owner_flags, struct offset_flags), .check = check_owner,
     .details = JOIN_HELP,
     .examples = "headrace offset delete shop/orders --consumer audit"},
    {0},
};
/* clang-format on */

const struct command offset_command = {
    "offset", .summary = "See and change how far a consumer has come", .verbs = verbs};
