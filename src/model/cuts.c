#include "model/cuts.h"

#include "base/big_endian.h"
#include "base/text.h"

enum { VERSION = 0, STATUS_AT = 18, STATUS_COMPLETE = 0, STATUS_PARTIAL = 1 };

/* What a start record may make its reader allocate. */
enum { START_PARTITIONS_MAX = 100 * 1000 * 1000 };

static void put_string(struct buffer *out, struct bytes text)
{
    buffer_put_be(out, 2, (int64_t)text.size);
    buffer_put(out, text.data, text.size);
}

static struct bytes read_string(struct reader *r)
{
    int64_t size = reader_be(r, 2);
    reader_require(r, size >= 0);
    return reader_bytes(r, (size_t)MAX(size, 0));
}

static struct bytes read_name(struct reader *r)
{
    struct bytes name = read_string(r);
    reader_require(r, text_is_utf8(name));
    return name;
}

/* 0 after a failure, and for a count that the bytes left cannot hold. */
static uint32_t read_count(struct reader *r, size_t item_bytes_min)
{
    int64_t count = reader_be(r, 4);
    reader_require(r, count >= 0 && (size_t)count <= r->left / item_bytes_min);
    return r->failed ? 0 : (uint32_t)count;
}

/* Reads an array's count and makes room for its items. If that fails, it has none. */
static void *read_array(struct reader *r, size_t item_bytes_min, struct arena *arena,
                        size_t item_size, uint32_t *out_count)
{
    uint32_t count = read_count(r, item_bytes_min);
    void *items = count > 0 ? arena_allocate(arena, count * item_size) : NULL;
    *out_count = items != NULL ? count : 0;
    return items;
}

static struct reader open_record(struct bytes encoded)
{
    struct reader r = reader_of(encoded);
    reader_require(&r, reader_be(&r, 2) == VERSION);
    return r;
}

static enum hr_status close_record(struct reader *r, struct bytes encoded, const char *what,
                                   struct hr_error *err)
{
    if (encoded.size >= 2 && load_be(encoded.data, 2) != VERSION)
        return error_set(err, HR_BARRIER_FORMAT, "%s has the unknown version %d", what,
                         (int)load_be(encoded.data, 2));
    if (r->failed)
        return error_set(err, HR_BARRIER_FORMAT, "%s is cut short, or has an impossible field",
                         what);
    if (r->left > 0)
        return error_set(err, HR_BARRIER_FORMAT, "%s has %zu bytes after its end", what, r->left);
    return HR_OK;
}

void barrier_key_encode(const struct barrier_key *key, struct buffer *out)
{
    buffer_put_be(out, 2, VERSION);
    buffer_put_be(out, 2, key->kind);
    put_string(out, key->group);
    buffer_put_be(out, 8, key->epoch);
}

enum hr_status barrier_key_decode(struct bytes encoded, struct barrier_key *out,
                                  struct hr_error *err)
{
    struct reader r = open_record(encoded);
    out->kind = (int16_t)reader_be(&r, 2);
    out->group = read_name(&r);
    out->epoch = reader_be(&r, 8);
    return close_record(&r, encoded, "the key", err);
}

void barrier_group_encode(const struct barrier_group_record *group, struct buffer *out)
{
    buffer_put_be(out, 2, VERSION);
    buffer_put_be(out, 4, group->topic_count);
    for (uint32_t i = 0; i < group->topic_count; i++)
        put_string(out, group->topics[i]);
    buffer_put_be(out, 8, group->interval_ms);
    buffer_put_be(out, 4, group->retained_cuts);
    buffer_put_be(out, 8, group->last_epoch);
}

int64_t barrier_group_last_epoch(struct bytes value)
{
    return value.size >= 8 ? load_be(value.data + value.size - 8, 8) : 0;
}

void cut_encode_start(const struct cut *cut, uint32_t leader_epoch, struct buffer *out)
{
    buffer_put_be(out, 2, VERSION);
    buffer_put_be(out, 4, leader_epoch);
    buffer_put_be(out, 8, cut->triggered_ms);
    buffer_put_be(out, 4, cut->topic_count);
    for (uint32_t i = 0; i < cut->topic_count; i++) {
        put_string(out, cut->topics[i].name);
        buffer_put_be(out, 4, cut->topics[i].partition_count);
    }
}

enum hr_status cut_decode_start(struct bytes value, struct arena *arena, struct cut *out,
                                struct hr_error *err)
{
    struct reader r = open_record(value);
    reader_be(&r, 4);
    *out = (struct cut){.triggered_ms = reader_be(&r, 8)};
    out->topics = read_array(&r, 6, arena, sizeof *out->topics, &out->topic_count);
    uint64_t total = 0;
    for (uint32_t i = 0; i < out->topic_count; i++) {
        out->topics[i].name = read_name(&r);
        total += out->topics[i].partition_count = (uint32_t)reader_be(&r, 4);
    }
    reader_require(&r, total <= START_PARTITIONS_MAX);
    enum hr_status status = close_record(&r, value, "the start", arena->failed ? NULL : err);
    if (status == HR_OK)
        out->missing = arena_allocate(arena, total * sizeof *out->missing);
    if (status != HR_OK || arena->failed)
        return arena->failed ? error_no_memory(err) : status;
    for (uint32_t t = 0; t < out->topic_count; t++) {
        struct cut_topic *topic = &out->topics[t];
        for (uint32_t id = 0; id < topic->partition_count; id++)
            out->missing[out->missing_count++] = (struct cut_missing){topic->name, (int32_t)id};
        topic->partition_count = 0;
    }
    return HR_OK;
}

void cut_encode(const struct cut *cut, struct buffer *out)
{
    buffer_put_be(out, 2, VERSION);
    buffer_put_be(out, 8, cut->triggered_ms);
    buffer_put_be(out, 8, cut->completed_ms);
    buffer_put_u8(out, cut->is_complete ? STATUS_COMPLETE : STATUS_PARTIAL);
    buffer_put_be(out, 4, cut->topic_count);
    for (uint32_t t = 0; t < cut->topic_count; t++) {
        const struct cut_topic *topic = &cut->topics[t];
        put_string(out, topic->name);
        buffer_put_be(out, 4, topic->partition_count);
        for (uint32_t i = 0; i < topic->partition_count; i++) {
            buffer_put_be(out, 4, topic->partitions[i].id);
            buffer_put_be(out, 8, topic->partitions[i].offset);
        }
    }
    buffer_put_be(out, 4, cut->missing_count);
    for (uint32_t i = 0; i < cut->missing_count; i++) {
        put_string(out, cut->missing[i].topic);
        buffer_put_be(out, 4, cut->missing[i].partition);
    }
}

enum hr_status cut_decode(struct bytes value, struct arena *arena, struct cut *out,
                          struct hr_error *err)
{
    struct reader r = open_record(value);
    *out = (struct cut){.triggered_ms = reader_be(&r, 8)};
    out->completed_ms = reader_be(&r, 8);
    uint8_t status = reader_u8(&r);
    reader_require(&r, status <= STATUS_PARTIAL);
    out->is_complete = status == STATUS_COMPLETE;
    out->topics = read_array(&r, 6, arena, sizeof *out->topics, &out->topic_count);
    for (uint32_t t = 0; t < out->topic_count; t++) {
        struct cut_topic *topic = &out->topics[t];
        topic->name = read_name(&r);
        topic->partitions =
            read_array(&r, 12, arena, sizeof *topic->partitions, &topic->partition_count);
        for (uint32_t i = 0; i < topic->partition_count; i++) {
            topic->partitions[i].id = (int32_t)reader_be(&r, 4);
            topic->partitions[i].offset = reader_be(&r, 8);
        }
    }
    out->missing = read_array(&r, 6, arena, sizeof *out->missing, &out->missing_count);
    for (uint32_t i = 0; i < out->missing_count; i++) {
        out->missing[i].topic = read_name(&r);
        out->missing[i].partition = (int32_t)reader_be(&r, 4);
    }
    return arena->failed ? error_no_memory(err) : close_record(&r, value, "the cut", err);
}

bool cut_value_is_complete(struct bytes value)
{
    return value.size > STATUS_AT && value.data[STATUS_AT] == STATUS_COMPLETE;
}

int64_t cut_value_triggered_ms(struct bytes value)
{
    struct reader r = open_record(value);
    return reader_be(&r, 8);
}

void cut_encode_details(const struct cut *cut, struct buffer *out)
{
    buffer_put_be(out, 2, VERSION);
    buffer_put_be(out, 4, cut->topic_count);
    for (uint32_t t = 0; t < cut->topic_count; t++) {
        const struct cut_topic *topic = &cut->topics[t];
        buffer_put_be(out, 4, topic->identity.stream_id);
        buffer_put_be(out, 4, topic->identity.topic_id);
        buffer_put_be(out, 8, (int64_t)topic->identity.created_op);
        buffer_put_be(out, 4, topic->partition_count);
        for (uint32_t i = 0; i < topic->partition_count; i++)
            buffer_put_be(out, 8, (int64_t)topic->partitions[i].log_id);
    }
    buffer_put_be(out, 4, cut->consumer_count);
    for (uint32_t i = 0; i < cut->consumer_count; i++) {
        const struct cut_consumer *consumer = &cut->consumers[i];
        buffer_put_be(out, 4, consumer->topic);
        buffer_put_be(out, 4, consumer->partition);
        buffer_put_u8(out, consumer->kind);
        buffer_put_be(out, 4, consumer->id);
        put_string(out, consumer->name);
        buffer_put_be(out, 8, consumer->next);
        buffer_put_be(out, 4, consumer->leader_epoch);
        put_string(out, consumer->metadata);
    }
}

struct bytes cut_details_identities(struct bytes value)
{
    struct reader r = open_record(value);
    for (uint32_t count = read_count(&r, 20); count > 0; count--) {
        reader_bytes(&r, 16);
        reader_bytes(&r, (size_t)read_count(&r, 8) * 8);
    }
    return (struct bytes){value.data, r.failed ? 0 : value.size - r.left};
}

enum hr_status cut_decode_details(struct bytes value, struct arena *arena, struct cut *cut,
                                  struct hr_error *err)
{
    struct reader r = open_record(value);
    reader_require(&r, reader_be(&r, 4) == cut->topic_count);
    for (uint32_t t = 0; t < cut->topic_count; t++) {
        struct cut_topic *topic = &cut->topics[t];
        topic->identity.stream_id = (uint32_t)reader_be(&r, 4);
        topic->identity.topic_id = (uint32_t)reader_be(&r, 4);
        topic->identity.created_op = (uint64_t)reader_be(&r, 8);
        reader_require(&r, reader_be(&r, 4) == topic->partition_count);
        for (uint32_t i = 0; i < topic->partition_count; i++)
            topic->partitions[i].log_id = (uint64_t)reader_be(&r, 8);
    }
    if (reader_has_more(&r))
        cut->consumers = read_array(&r, 29, arena, sizeof *cut->consumers, &cut->consumer_count);
    for (uint32_t i = 0; i < cut->consumer_count; i++) {
        struct cut_consumer *consumer = &cut->consumers[i];
        consumer->topic = (uint32_t)reader_be(&r, 4);
        consumer->partition = (int32_t)reader_be(&r, 4);
        consumer->kind = reader_u8(&r);
        consumer->id = (uint32_t)reader_be(&r, 4);
        consumer->name = read_string(&r);
        consumer->next = reader_be(&r, 8);
        consumer->leader_epoch = (int32_t)reader_be(&r, 4);
        consumer->metadata = read_string(&r);
        reader_require(&r, consumer->topic < cut->topic_count);
    }
    return arena->failed ? error_no_memory(err) : close_record(&r, value, "the details", err);
}
