/* The recursion is as deep as the layouts are nested, whatever the input. */
// NOLINTBEGIN(misc-no-recursion)
#include "wire/kafka/codec.h"

#include <stdalign.h>

#include "base/big_endian.h"

struct array {
    uint8_t *items;
    size_t count;
};

static const struct {
    size_t size, alignment;
} members[] = {
    [KAFKA_BOOL] = {sizeof(bool), alignof(bool)},
    [KAFKA_INT8] = {sizeof(int8_t), alignof(int8_t)},
    [KAFKA_INT16] = {sizeof(int16_t), alignof(int16_t)},
    [KAFKA_INT32] = {sizeof(int32_t), alignof(int32_t)},
    [KAFKA_INT64] = {sizeof(int64_t), alignof(int64_t)},
    [KAFKA_STRING] = {sizeof(struct bytes), alignof(struct bytes)},
    [KAFKA_NULLABLE_STRING] = {sizeof(struct bytes), alignof(struct bytes)},
    [KAFKA_BYTES] = {sizeof(struct bytes), alignof(struct bytes)},
    [KAFKA_NULLABLE_BYTES] = {sizeof(struct bytes), alignof(struct bytes)},
    [KAFKA_RECORDS] = {sizeof(struct output *), alignof(struct output *)},
    [KAFKA_ARRAY] = {sizeof(struct array), alignof(struct array)},
    [KAFKA_NULLABLE_ARRAY] = {sizeof(struct array), alignof(struct array)},
};

/* Returns the member's offset, and moves `*end` past it. */
static size_t place_member(enum kafka_type type, size_t *end)
{
    size_t offset = (*end + members[type].alignment - 1) & ~(members[type].alignment - 1);
    *end = offset + members[type].size;
    return offset;
}

static bool is_in(const struct kafka_field *field, struct kafka_dialect dialect)
{
    return dialect.version >= field->first_version && dialect.version <= field->last_version;
}

static bool is_nullable(enum kafka_type type)
{
    return type == KAFKA_NULLABLE_STRING || type == KAFKA_NULLABLE_BYTES ||
           type == KAFKA_NULLABLE_ARRAY;
}

static bool is_string(enum kafka_type type)
{
    return type == KAFKA_STRING || type == KAFKA_NULLABLE_STRING;
}

/* Decoding. */

struct decoder {
    struct reader *r;
    struct kafka_dialect dialect;
    struct arena *arena;
    size_t items_left;
};

static void set_number(void *member, enum kafka_type type, int64_t value)
{
    if (type == KAFKA_BOOL)
        *(bool *)member = value != 0;
    else if (type == KAFKA_INT8)
        *(int8_t *)member = (int8_t)value;
    else if (type == KAFKA_INT16)
        *(int16_t *)member = (int16_t)value;
    else if (type == KAFKA_INT32)
        *(int32_t *)member = (int32_t)value;
    else
        *(int64_t *)member = value;
}

/* Negative for null. No length can pass the bytes that are left, as every item has one at least. */
static int64_t read_length(struct decoder *d, enum kafka_type type)
{
    int64_t length = d->dialect.is_flexible ? (int64_t)(reader_uvarint(d->r) - 1)
                                            : reader_be(d->r, is_string(type) ? 2 : 4);
    reader_require(d->r, length >= -(int64_t)is_nullable(type) && length <= (int64_t)d->r->left &&
                             (length <= INT16_MAX || !is_string(type)));
    return d->r->failed ? -1 : length;
}

static void decode(struct decoder *d, const struct kafka_layout *layout, uint8_t *message);

static void decode_array(struct decoder *d, const struct kafka_field *field, void *member)
{
    int64_t length = read_length(d, field->type);
    reader_require(d->r, length <= (int64_t)d->items_left);
    if (length < 0 || d->r->failed)
        return;
    struct array array = {.count = (size_t)length};
    d->items_left -= array.count;
    array.items = arena_allocate(d->arena, array.count * field->items->size);
    reader_require(d->r, array.items != NULL);
    for (size_t i = 0; i < array.count && !d->r->failed; i++)
        decode(d, field->items, array.items + i * field->items->size);
    memcpy(member, &array, sizeof array);
}

static void decode(struct decoder *d, const struct kafka_layout *layout, uint8_t *message)
{
    size_t end = 0;
    for (const struct kafka_field *field = layout->fields; field->type != KAFKA_END; field++) {
        void *member = message + place_member(field->type, &end);
        bool is_there = is_in(field, d->dialect);
        if (field->type <= KAFKA_INT64) {
            set_number(member, field->type,
                       is_there ? reader_be(d->r, members[field->type].size) : field->absent);
        } else if (is_there && field->type >= KAFKA_ARRAY) {
            decode_array(d, field, member);
        } else if (is_there) {
            int64_t length = read_length(d, field->type);
            if (length >= 0)
                *(struct bytes *)member = reader_bytes(d->r, (size_t)length);
        }
    }
    if (d->dialect.is_flexible && !layout->is_bare)
        kafka_skip_tagged_fields(d->r);
}

void kafka_decode(struct reader *r, const struct kafka_layout *layout, struct kafka_dialect dialect,
                  struct arena *arena, void *message)
{
    decode(&(struct decoder){r, dialect, arena, KAFKA_ITEMS_MAX}, layout, message);
}

void kafka_skip_tagged_fields(struct reader *r)
{
    for (uint64_t count = reader_uvarint(r); count > 0 && !r->failed; count--) {
        reader_uvarint(r);
        reader_bytes(r, reader_uvarint(r));
    }
}

/* Encoding. */

static int64_t get_number(const void *member, enum kafka_type type)
{
    if (type == KAFKA_BOOL)
        return *(const bool *)member;
    if (type == KAFKA_INT8)
        return *(const int8_t *)member;
    if (type == KAFKA_INT16)
        return *(const int16_t *)member;
    return type == KAFKA_INT32 ? *(const int32_t *)member : *(const int64_t *)member;
}

static void put_length(struct buffer *out, struct kafka_dialect dialect, enum kafka_type type,
                       const void *pointer, size_t size)
{
    int64_t length = pointer == NULL && is_nullable(type) ? -1 : (int64_t)size;
    if (dialect.is_flexible)
        buffer_put_uvarint(out, (uint64_t)(length + 1));
    else
        buffer_put_be(out, is_string(type) ? 2 : 4, length);
}

static void encode_field(struct output *out, const struct kafka_field *field,
                         struct kafka_dialect dialect, const void *member)
{
    if (field->type <= KAFKA_INT64) {
        buffer_put_be(&out->bytes, members[field->type].size, get_number(member, field->type));
    } else if (field->type >= KAFKA_ARRAY) {
        struct array array;
        memcpy(&array, member, sizeof array);
        put_length(&out->bytes, dialect, field->type, array.items, array.count);
        for (size_t i = 0; i < array.count; i++)
            kafka_encode(out, field->items, dialect, array.items + i * field->items->size);
    } else if (field->type == KAFKA_RECORDS) {
        struct output *records = *(struct output *const *)member;
        put_length(&out->bytes, dialect, field->type, NULL, records ? output_size(records) : 0);
        if (records != NULL)
            output_append(out, records);
    } else {
        const struct bytes *bytes = member;
        put_length(&out->bytes, dialect, field->type, bytes->data, bytes->size);
        buffer_put(&out->bytes, bytes->data, bytes->size);
    }
}

void kafka_encode(struct output *out, const struct kafka_layout *layout,
                  struct kafka_dialect dialect, const void *message)
{
    size_t end = 0;
    for (const struct kafka_field *field = layout->fields; field->type != KAFKA_END; field++) {
        size_t offset = place_member(field->type, &end);
        if (is_in(field, dialect))
            encode_field(out, field, dialect, (const uint8_t *)message + offset);
    }
    if (dialect.is_flexible && !layout->is_bare)
        buffer_put_u8(&out->bytes, 0);
}
// NOLINTEND(misc-no-recursion)
