#include "base/buffer.h"

#include <stdlib.h>

enum { CAPACITY_MIN = 512 };

void buffer_free(struct buffer *b)
{
    free(b->data);
    *b = (struct buffer){0};
}

void buffer_move(struct buffer *to, struct buffer *from)
{
    free(to->data);
    *to = *from;
    *from = (struct buffer){0};
}

bool buffer_reserve(struct buffer *b, size_t extra)
{
    if (b->failed)
        return false;
    if (b->data != NULL && extra <= b->capacity - b->size)
        return true;
    uint8_t *data = NULL;
    size_t capacity = MAX(b->capacity * 2, (size_t)CAPACITY_MIN);
    if (extra <= SIZE_MAX / 4 - b->size) {
        capacity = MAX(capacity, b->size + extra);
        data = realloc(b->data, capacity);
    }
    if (data == NULL) {
        b->failed = true;
        return false;
    }
    b->data = data;
    b->capacity = capacity;
    return true;
}

void buffer_put(struct buffer *b, const void *data, size_t size)
{
    uint8_t *at = size > 0 ? buffer_extend(b, size) : NULL;
    if (at != NULL)
        memcpy(at, data, size);
}

void buffer_put_zeros(struct buffer *b, size_t size)
{
    uint8_t *at = buffer_extend(b, size);
    if (at != NULL)
        memset(at, 0, size);
}

void buffer_put_u8(struct buffer *b, uint8_t value)
{
    buffer_put(b, &value, sizeof value);
}

void buffer_put_u16(struct buffer *b, uint16_t value)
{
    value = htole16(value);
    buffer_put(b, &value, sizeof value);
}

void buffer_put_u32(struct buffer *b, uint32_t value)
{
    value = htole32(value);
    buffer_put(b, &value, sizeof value);
}

void buffer_put_u64(struct buffer *b, uint64_t value)
{
    value = htole64(value);
    buffer_put(b, &value, sizeof value);
}

void buffer_put_u128(struct buffer *b, struct u128 value)
{
    buffer_put_u64(b, value.low);
    buffer_put_u64(b, value.high);
}

void buffer_put_texts(struct buffer *b, const char *const *texts)
{
    for (; *texts != NULL; texts++)
        buffer_put(b, *texts, strlen(*texts));
}

void buffer_put_sized8(struct buffer *b, struct bytes value)
{
    b->failed |= value.size > UINT8_MAX;
    buffer_put_u8(b, (uint8_t)value.size);
    buffer_put(b, value.data, value.size);
}

void buffer_put_sized32(struct buffer *b, struct bytes value)
{
    b->failed |= value.size > UINT32_MAX;
    buffer_put_u32(b, (uint32_t)value.size);
    buffer_put(b, value.data, value.size);
}

size_t buffer_begin_sized32(struct buffer *b)
{
    buffer_put_u32(b, 0);
    return b->size;
}

void buffer_end_sized32(struct buffer *b, size_t begun)
{
    b->failed |= b->size - begun > UINT32_MAX;
    if (!b->failed)
        store_u32(b->data + begun - 4, (uint32_t)(b->size - begun));
}

bool buffer_assign(struct buffer *b, struct bytes value)
{
    buffer_free(b);
    buffer_put(b, value.data, value.size);
    return !b->failed;
}
