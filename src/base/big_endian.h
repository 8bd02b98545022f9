/* The numbers of Kafka's encodings: signed and big-endian, or of variable length. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

/* Each of these takes a size of 1 to 8 bytes. */

static inline int64_t load_be(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return (int64_t)be64toh(value) >> (64 - 8 * size);
}

static inline void store_be(uint8_t *at, size_t size, int64_t value)
{
    uint64_t encoded = htobe64((uint64_t)value << (64 - 8 * size));
    memcpy(at, &encoded, size);
}

static inline int64_t reader_be(struct reader *r, size_t size)
{
    struct bytes bytes = reader_bytes(r, size);
    return r->failed ? 0 : load_be(bytes.data, size);
}

static inline void buffer_put_be(struct buffer *b, size_t size, int64_t value)
{
    uint8_t *at = buffer_extend(b, size);
    if (at != NULL)
        store_be(at, size, value);
}

enum { VARINT_BYTES_MAX = 10 };

static inline uint64_t reader_uvarint(struct reader *r)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && r->left > 0; shift += 7) {
        uint8_t byte = *r->next++;
        r->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    r->failed = true;
    return 0;
}

static inline int64_t reader_varint(struct reader *r)
{
    uint64_t zigzag = reader_uvarint(r);
    return (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
}

static inline uint64_t varint_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline size_t varint_size(int64_t value)
{
    return (size_t)(70 - __builtin_clzll(varint_zigzag(value) | 1)) / 7;
}

/* These two return the byte after it. */
static inline uint8_t *store_uvarint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

static inline uint8_t *store_varint(uint8_t *at, int64_t value)
{
    return store_uvarint(at, varint_zigzag(value));
}

static inline void buffer_put_uvarint(struct buffer *b, uint64_t value)
{
    uint8_t encoded[VARINT_BYTES_MAX];
    buffer_put(b, encoded, (size_t)(store_uvarint(encoded, value) - encoded));
}
