#include "wire/iggy/fields.h"

enum { REFERENCE_BY_ID = 1, REFERENCE_BY_NAME = 2 };

struct bytes iggy_read_name(struct reader *r)
{
    struct bytes name = reader_sized8(r);
    reader_require(r, name_is_valid(name));
    return name;
}

static uint32_t read_sized_id(struct reader *r)
{
    reader_require(r, reader_u8(r) == sizeof(uint32_t));
    return reader_u32(r);
}

static void put_sized_id(struct buffer *out, uint32_t id)
{
    buffer_put_u8(out, sizeof id);
    buffer_put_u32(out, id);
}

struct reference iggy_read_reference(struct reader *r)
{
    uint8_t kind = reader_u8(r);
    if (kind == REFERENCE_BY_NAME)
        return (struct reference){.name = iggy_read_name(r)};
    reader_require(r, kind == REFERENCE_BY_ID);
    return (struct reference){.id = read_sized_id(r)};
}

void iggy_put_reference(struct buffer *out, struct reference reference)
{
    if (reference_is_name(reference)) {
        buffer_put_u8(out, REFERENCE_BY_NAME);
        buffer_put_sized8(out, reference.name);
    } else {
        buffer_put_u8(out, REFERENCE_BY_ID);
        put_sized_id(out, reference.id);
    }
}

struct partitioning iggy_read_partitioning(struct reader *r)
{
    uint8_t kind = reader_u8(r);
    if (kind == PARTITIONING_ID)
        return (struct partitioning){.kind = PARTITIONING_ID, .id = read_sized_id(r)};
    struct bytes key = reader_sized8(r);
    enum partitioning_kind implied = key.size > 0 ? PARTITIONING_KEY : PARTITIONING_BALANCED;
    reader_require(r, kind == implied);
    return (struct partitioning){.kind = implied, .key = key};
}

void iggy_put_partitioning(struct buffer *out, struct partitioning partitioning)
{
    buffer_put_u8(out, (uint8_t)partitioning.kind);
    if (partitioning.kind == PARTITIONING_ID)
        put_sized_id(out, partitioning.id);
    else
        buffer_put_sized8(out, partitioning.key);
}

struct consumer iggy_read_consumer(struct reader *r)
{
    uint8_t kind = reader_u8(r);
    reader_require(r, kind >= CONSUMER_SINGLE && kind <= CONSUMER_EXTERNAL_GROUP);
    return (struct consumer){r->failed ? CONSUMER_SINGLE : (enum consumer_kind)kind,
                             iggy_read_reference(r)};
}

void iggy_put_consumer(struct buffer *out, struct consumer consumer)
{
    buffer_put_u8(out, (uint8_t)consumer.kind);
    iggy_put_reference(out, consumer.reference);
}

struct iggy_target iggy_read_target(struct reader *r)
{
    struct iggy_target target = {.consumer = iggy_read_consumer(r)};
    target.stream = iggy_read_reference(r);
    target.topic = iggy_read_reference(r);
    target.has_partition = reader_flag(r);
    target.partition = reader_u32(r);
    return target;
}

void iggy_put_target(struct buffer *out, const struct iggy_target *target)
{
    iggy_put_consumer(out, target->consumer);
    iggy_put_reference(out, target->stream);
    iggy_put_reference(out, target->topic);
    buffer_put_u8(out, target->has_partition);
    buffer_put_u32(out, target->partition);
}
