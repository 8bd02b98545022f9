/* No count in a reply is believed: an item is allocated only as it is read, and reading stops where
 * the reply ends. So memory stays within a small multiple of the reply's size. */
#include "wire/iggy/info.h"

#include <headrace/kafka_groups.h>
#include <headrace/system.h>
#include <headrace/users.h>

#include "base/arena.h"
#include "base/text.h"
#include "model/permissions.h"
#include "model/stream_options.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/fields.h"

/* In place of a count: as many items as the reply has. */
#define ALL_THE_REST UINT64_MAX

struct input {
    struct reader r;
    struct arena arena;
};

/* Fills in a zeroed struct. */
typedef void item_reader(struct input *in, void *item);

static void *read_item(struct input *in, size_t size, item_reader *read)
{
    void *item = in->r.failed ? NULL : arena_allocate(&in->arena, size);
    reader_require(&in->r, item != NULL);
    if (item != NULL)
        read(in, item);
    return item;
}

/* For structs that begin with their `next`. */
static const void *read_list(struct input *in, uint64_t count, size_t size, item_reader *read)
{
    const void *first = NULL;
    void *link = (void *)&first;
    for (uint64_t i = 0; count == ALL_THE_REST ? in->r.left > 0 : i < count; i++) {
        void *item = read_item(in, size, read);
        if (item == NULL)
            break;
        memcpy(link, (const void *)&item, sizeof item);
        link = item;
    }
    return first;
}

/* Fields. */

static const char *read_name(struct input *in)
{
    return arena_copy(&in->arena, iggy_read_name(&in->r));
}

static const char *read_text(struct input *in)
{
    struct bytes text = reader_sized32(&in->r);
    reader_require(&in->r, text_is_utf8(text));
    return arena_copy(&in->arena, text);
}

struct hr_pairs info_pairs(struct arena *arena, struct bytes block)
{
    return (struct hr_pairs){block.size > 0 ? arena_copy(arena, block) : NULL, block.size};
}

static struct hr_pairs read_pairs(struct input *in)
{
    return info_pairs(&in->arena, reader_sized32(&in->r));
}

static float read_float(struct input *in)
{
    uint32_t bits = reader_u32(&in->r);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Reads a byte that indexes `words`. */
static const char *read_word(struct input *in, const char *const *words, size_t count)
{
    uint8_t index = reader_u8(&in->r);
    return index < count && words[index] != NULL ? words[index] : "unknown";
}

/* Streams and topics. */

static void read_partition(struct input *in, void *item)
{
    struct hr_partition_info *partition = item;
    partition->id = reader_u32(&in->r);
    partition->created_us = reader_u64(&in->r);
    partition->segment_count = reader_u32(&in->r);
    partition->newest_offset = reader_u64(&in->r);
    partition->size = reader_u64(&in->r);
    partition->message_count = reader_u64(&in->r);
}

/* Takes the pairs one by one, so that an option of a later release hides no other. */
static void apply_known_options(struct hr_pairs pairs, struct topic_options *options)
{
    struct reader block = reader_of((struct bytes){pairs.encoded, pairs.size});
    const uint8_t *start = block.next;
    for (struct pair pair; start != NULL && pairs_next(&block, &pair); start = block.next) {
        struct bytes one = {start, (size_t)(block.next - start)};
        if (topic_options_apply(options, one, true, NULL) != HR_OK)
            continue;
    }
}

static enum hr_durability durability_of(const struct hr_topic_info *topic)
{
    struct topic_options options = {0};
    apply_known_options(topic->derived_options, &options);
    apply_known_options(topic->options, &options);
    if (!options.is_set[TOPIC_DURABILITY])
        return HR_DURABILITY_DEFAULT;
    return topic_options_get(&options, TOPIC_DURABILITY) == DURABILITY_PERSISTED
               ? HR_DURABILITY_PERSISTED
               : HR_DURABILITY_REPLICATED;
}

static void read_topic(struct input *in, void *item)
{
    static const char *const compressions[] = {
        [COMPRESSION_NONE] = "none", [COMPRESSION_GZIP] = "gzip"};
    struct hr_topic_info *topic = item;
    topic->id = reader_u32(&in->r);
    topic->created_us = reader_u64(&in->r);
    topic->partition_count = reader_u32(&in->r);
    topic->message_expiry_us = reader_u64(&in->r);
    topic->compression = read_word(in, compressions, ARRAY_LENGTH(compressions));
    topic->max_size = reader_u64(&in->r);
    topic->size = reader_u64(&in->r);
    topic->message_count = reader_u64(&in->r);
    topic->name = read_name(in);
    topic->options = read_pairs(in);
    topic->derived_options = read_pairs(in);
    topic->durability = durability_of(topic);
}

static void read_whole_topic(struct input *in, void *item)
{
    struct hr_topic_info *topic = item;
    read_topic(in, topic);
    topic->partitions =
        read_list(in, topic->partition_count, sizeof *topic->partitions, read_partition);
}

static void note_derived(struct input *in, struct hr_stream_info *stream, struct pair pair)
{
    const char *text = arena_copy(&in->arena, pair.value.bytes);
    reader_require(&in->r, text_is_utf8(pair.value.bytes));
    if (bytes_equal_text(pair.key.bytes, STREAM_OPTION_KEY_SOURCE))
        stream->encryption_key_source = text;
    else if (bytes_equal_text(pair.key.bytes, STREAM_OPTION_KEY_FINGERPRINT))
        stream->encryption_key_fingerprint = text;
    else
        stream->encryption_kek_fingerprints = text;
}

/* This protocol has one block for both kinds of option, and says nothing of a plain stream. */
static void read_stream_options(struct input *in, struct hr_stream_info *stream)
{
    struct buffer set = {0};
    struct buffer derived = {0};
    struct reader block = reader_of(reader_sized32(&in->r));
    stream->encryption_key_source = "none";
    stream->encryption_kek_fingerprints = "";
    for (struct pair pair; pairs_next(&block, &pair);) {
        bool is_derived = stream_option_is_derived(pair.key.bytes);
        pairs_put(is_derived ? &derived : &set, pair);
        if (is_derived)
            note_derived(in, stream, pair);
    }
    reader_require(&in->r, !block.failed);
    if (derived.size == 0)
        stream_options_encode_derived(&(struct key_wraps){0}, &derived);
    in->arena.failed |= set.failed || derived.failed;
    stream->options = info_pairs(&in->arena, buffer_bytes(&set));
    stream->derived_options = info_pairs(&in->arena, buffer_bytes(&derived));
    buffer_free(&set);
    buffer_free(&derived);
}

static void read_stream(struct input *in, void *item)
{
    struct hr_stream_info *stream = item;
    stream->id = reader_u32(&in->r);
    stream->created_us = reader_u64(&in->r);
    stream->topic_count = reader_u32(&in->r);
    stream->size = reader_u64(&in->r);
    stream->message_count = reader_u64(&in->r);
    stream->name = read_name(in);
    read_stream_options(in, stream);
}

static void read_whole_stream(struct input *in, void *item)
{
    struct hr_stream_info *stream = item;
    read_stream(in, stream);
    stream->topics = read_list(in, stream->topic_count, sizeof *stream->topics, read_topic);
}

/* Groups. */

static void read_member(struct input *in, void *item)
{
    struct hr_member_info *member = item;
    member->id = reader_u32(&in->r);
    member->partition_count = reader_u32(&in->r);
    reader_require(&in->r, member->partition_count <= in->r.left / sizeof(uint32_t));
    if (in->r.failed || member->partition_count == 0)
        return;
    uint32_t *partitions = arena_allocate(&in->arena, member->partition_count * sizeof *partitions);
    for (uint32_t i = 0; partitions != NULL && i < member->partition_count; i++)
        partitions[i] = reader_u32(&in->r);
    member->partitions = partitions;
}

static void read_group(struct input *in, void *item)
{
    struct hr_group_info *group = item;
    group->id = reader_u32(&in->r);
    group->partition_count = reader_u32(&in->r);
    group->member_count = reader_u32(&in->r);
    group->name = read_name(in);
}

static void read_whole_group(struct input *in, void *item)
{
    struct hr_group_info *group = item;
    read_group(in, group);
    group->members = read_list(in, group->member_count, sizeof *group->members, read_member);
}

static void read_kafka_member(struct input *in, void *item)
{
    struct hr_kafka_member_info *member = item;
    member->id = read_text(in);
    member->instance_id = read_text(in);
    member->client_id = read_text(in);
    member->host = read_text(in);
}

static void read_kafka_partition(struct input *in, void *item)
{
    struct hr_kafka_partition_info *partition = item;
    partition->id = reader_u32(&in->r);
    partition->committed_offset = reader_u64(&in->r);
    partition->start_offset = reader_u64(&in->r);
    partition->end_offset = reader_u64(&in->r);
    partition->lag = reader_u64(&in->r);
    partition->member = reader_u32(&in->r);
}

static void read_kafka_topic(struct input *in, void *item)
{
    struct hr_kafka_topic_info *topic = item;
    topic->stream = read_name(in);
    topic->name = read_name(in);
    topic->kafka_name = read_text(in);
    topic->partition_count = reader_u32(&in->r);
    topic->partitions =
        read_list(in, topic->partition_count, sizeof *topic->partitions, read_kafka_partition);
}

static void read_kafka_group(struct input *in, void *item)
{
    static const char *const states[] = {[KAFKA_STATE_EMPTY] = "Empty",
                                         [KAFKA_STATE_PREPARING] = "PreparingRebalance",
                                         [KAFKA_STATE_COMPLETING] = "CompletingRebalance",
                                         [KAFKA_STATE_STABLE] = "Stable"};
    struct hr_kafka_group_info *group = item;
    group->name = read_name(in);
    group->state = read_word(in, states, ARRAY_LENGTH(states));
    group->protocol_type = read_text(in);
    group->protocol = read_text(in);
    group->member_count = reader_u32(&in->r);
    group->offset_count = reader_u64(&in->r);
    group->lag = reader_u64(&in->r);
}

static void read_whole_kafka_group(struct input *in, void *item)
{
    struct hr_kafka_group_info *group = item;
    read_kafka_group(in, group);
    group->members = read_list(in, group->member_count, sizeof *group->members, read_kafka_member);
    group->topics = read_list(in, reader_u32(&in->r), sizeof *group->topics, read_kafka_topic);
}

/* Users. */

const struct hr_permissions *info_permissions(struct arena *arena, struct bytes encoded)
{
    struct permissions decoded;
    enum hr_status status = permissions_decode(encoded, &decoded, NULL);
    arena->failed |= status == HR_NO_MEMORY;
    if (status != HR_OK)
        return NULL;
    size_t count = decoded.grant_count;
    struct hr_grant *grants = count > 0 ? arena_allocate(arena, count * sizeof *grants) : NULL;
    for (size_t i = 0; grants != NULL && i < count; i++) {
        struct grant grant = decoded.grants[i];
        grants[i] = (struct hr_grant){grant.stream, grant.topic, grant.rights};
    }
    struct hr_permissions *permissions = arena_allocate(arena, sizeof *permissions);
    if (permissions != NULL)
        *permissions = (struct hr_permissions){decoded.global, grants, count};
    permissions_free(&decoded);
    return permissions;
}

static void read_user(struct input *in, void *item)
{
    struct hr_user_info *user = item;
    user->id = reader_u32(&in->r);
    user->created_us = reader_u64(&in->r);
    uint8_t status = reader_u8(&in->r);
    reader_require(&in->r, status == HR_USER_ACTIVE || status == HR_USER_INACTIVE);
    user->status = status == HR_USER_ACTIVE ? HR_USER_ACTIVE : HR_USER_INACTIVE;
    user->name = read_name(in);
    user->options = read_pairs(in);
}

static void read_whole_user(struct input *in, void *item)
{
    struct hr_user_info *user = item;
    read_user(in, user);
    if (reader_flag(&in->r)) {
        user->permissions = info_permissions(&in->arena, reader_sized32(&in->r));
        reader_require(&in->r, user->permissions != NULL);
    } else {
        reader_bytes(&in->r, 3); /* in a reply, "none" is four bytes long */
    }
}

static void read_token(struct input *in, void *item)
{
    struct hr_token_info *token = item;
    token->name = read_name(in);
    uint64_t expires_us = reader_u64(&in->r);
    token->expires_us = expires_us != 0 ? expires_us : HR_UNLIMITED;
}

/* The server. */

static void read_cache(struct input *in, void *item)
{
    struct hr_cache_info *cache = item;
    cache->stream_id = reader_u32(&in->r);
    cache->topic_id = reader_u32(&in->r);
    cache->partition = reader_u32(&in->r);
    cache->hits = reader_u64(&in->r);
    cache->misses = reader_u64(&in->r);
    cache->hit_ratio = read_float(in);
}

static void read_stats(struct input *in, void *item)
{
    struct hr_stats_info *stats = item;
    stats->process_id = reader_u32(&in->r);
    stats->cpu_percent = read_float(in);
    stats->machine_cpu_percent = read_float(in);
    stats->memory = reader_u64(&in->r);
    stats->machine_memory = reader_u64(&in->r);
    stats->machine_memory_available = reader_u64(&in->r);
    stats->run_time_us = reader_u64(&in->r);
    stats->started_us = reader_u64(&in->r);
    stats->bytes_read = reader_u64(&in->r);
    stats->bytes_written = reader_u64(&in->r);
    stats->message_bytes = reader_u64(&in->r);
    stats->stream_count = reader_u32(&in->r);
    stats->topic_count = reader_u32(&in->r);
    stats->partition_count = reader_u32(&in->r);
    stats->segment_count = reader_u32(&in->r);
    stats->message_count = reader_u64(&in->r);
    stats->client_count = reader_u32(&in->r);
    stats->group_count = reader_u32(&in->r);
    stats->host = read_text(in);
    stats->os = read_text(in);
    stats->os_version = read_text(in);
    stats->kernel_version = read_text(in);
    stats->server_version = read_text(in);
    stats->server_semver = reader_u32(&in->r);
    stats->caches = read_list(in, reader_u32(&in->r), sizeof *stats->caches, read_cache);
    stats->thread_count = reader_u32(&in->r);
    stats->disk_free = reader_u64(&in->r);
    stats->disk_size = reader_u64(&in->r);
}

static void read_membership(struct input *in, void *item)
{
    struct hr_membership_info *membership = item;
    membership->stream_id = reader_u32(&in->r);
    membership->topic_id = reader_u32(&in->r);
    membership->group_id = reader_u32(&in->r);
}

static void read_connection(struct input *in, void *item)
{
    static const char *const transports[] = {NULL, "tcp", "quic", "http", "websocket"};
    struct hr_connection_info *connection = item;
    connection->id = reader_u32(&in->r);
    connection->user_id = reader_u32(&in->r);
    connection->is_logged_in = connection->user_id != UINT32_MAX;
    connection->transport = read_word(in, transports, ARRAY_LENGTH(transports));
    connection->address = read_text(in);
    connection->group_count = reader_u32(&in->r);
}

static void read_whole_connection(struct input *in, void *item)
{
    struct hr_connection_info *connection = item;
    read_connection(in, connection);
    connection->groups =
        read_list(in, connection->group_count, sizeof *connection->groups, read_membership);
}

static void read_option(struct input *in, void *item)
{
    struct hr_option_info *option = item;
    option->key = read_name(in);
    uint8_t kind = reader_u8(&in->r);
    struct bytes value = reader_sized32(&in->r);
    option->default_value = (struct hr_value){kind, arena_copy(&in->arena, value), value.size};
    option->description = read_text(in);
}

static void read_reply(struct input *in, void *item)
{
    struct bytes body = reader_rest(&in->r);
    *(struct hr_reply_info *)item = (struct hr_reply_info){arena_copy(&in->arena, body), body.size};
}

/* Whole replies. */

enum shape { ONE, COUNTED_LIST, BARE_LIST };

static const struct {
    enum shape shape;
    size_t size;
    item_reader *read;
} layouts[IGGY_INFO_KINDS] = {
    [IGGY_INFO_STREAM] = {ONE, sizeof(struct hr_stream_info), read_whole_stream},
    [IGGY_INFO_STREAMS] = {BARE_LIST, sizeof(struct hr_stream_info), read_stream},
    [IGGY_INFO_TOPIC] = {ONE, sizeof(struct hr_topic_info), read_whole_topic},
    [IGGY_INFO_TOPICS] = {COUNTED_LIST, sizeof(struct hr_topic_info), read_topic},
    [IGGY_INFO_GROUP] = {ONE, sizeof(struct hr_group_info), read_whole_group},
    [IGGY_INFO_GROUPS] = {BARE_LIST, sizeof(struct hr_group_info), read_group},
    [IGGY_INFO_KAFKA_GROUP] = {ONE, sizeof(struct hr_kafka_group_info), read_whole_kafka_group},
    [IGGY_INFO_KAFKA_GROUPS] = {BARE_LIST, sizeof(struct hr_kafka_group_info), read_kafka_group},
    [IGGY_INFO_USER] = {ONE, sizeof(struct hr_user_info), read_whole_user},
    [IGGY_INFO_USERS] = {BARE_LIST, sizeof(struct hr_user_info), read_user},
    [IGGY_INFO_TOKENS] = {BARE_LIST, sizeof(struct hr_token_info), read_token},
    [IGGY_INFO_STATS] = {ONE, sizeof(struct hr_stats_info), read_stats},
    [IGGY_INFO_CONNECTION] = {ONE, sizeof(struct hr_connection_info), read_whole_connection},
    [IGGY_INFO_CONNECTIONS] = {BARE_LIST, sizeof(struct hr_connection_info), read_connection},
    [IGGY_INFO_OPTIONS] = {COUNTED_LIST, sizeof(struct hr_option_info), read_option},
    [IGGY_INFO_REPLY] = {ONE, sizeof(struct hr_reply_info), read_reply},
};

enum hr_status iggy_hear_info(enum iggy_info kind, struct reader *body, const void **out,
                              struct hr_error *err)
{
    /* A reader of its own, as running out of memory is no fault of the reply. */
    struct input in = {.r = reader_of(reader_rest(body))};
    const void *info = NULL;
    if (layouts[kind].shape == ONE) {
        info = read_item(&in, layouts[kind].size, layouts[kind].read);
    } else {
        uint64_t count = layouts[kind].shape == COUNTED_LIST ? reader_u32(&in.r) : ALL_THE_REST;
        info = read_list(&in, count, layouts[kind].size, layouts[kind].read);
    }
    if (!in.r.failed || in.arena.failed)
        return info_hand_over(&in.arena, info, (void *)out, err);
    arena_free(in.arena.any);
    reader_require(body, false);
    return error_set(err, HR_MALFORMED, "the reply is malformed");
}

enum hr_status info_hand_over(struct arena *arena, const void *result, void *out,
                              struct hr_error *err)
{
    if (arena->failed) {
        arena_free(arena->any);
        return error_no_memory(err);
    }
    memcpy(out, (const void *)&result, sizeof result);
    return HR_OK;
}
