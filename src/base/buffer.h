/* A growing byte buffer that writes little-endian data. Zeroed memory is an empty buffer.
 *
 * A failed allocation fails the buffer for good and later writes do nothing, so an encoder checks
 * `failed` once, at its end. Any write may move `data`. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

static inline struct bytes buffer_bytes(const struct buffer *b)
{
    return (struct bytes){b->data, b->size};
}

/* Leaves an empty, usable buffer. */
void buffer_free(struct buffer *b);

/* Frees `to`, hands it what `from` has, and leaves that empty. It needs no memory. */
void buffer_move(struct buffer *to, struct buffer *from);

/* Replaces the content. False if out of memory, which leaves it empty. */
MUST_USE bool buffer_assign(struct buffer *b, struct bytes value);

/* Makes room for `extra` more bytes without adding them. */
MUST_USE bool buffer_reserve(struct buffer *b, size_t extra);

/* Adds `size` uninitialised bytes and returns them, or NULL on failure. Inline, as encoders call it
 * for every field. */
MUST_USE static inline uint8_t *buffer_extend(struct buffer *b, size_t size)
{
    if ((b->failed || size >= b->capacity - b->size) && !buffer_reserve(b, size))
        return NULL;
    b->size += size;
    return b->data + b->size - size;
}

void buffer_put(struct buffer *b, const void *data, size_t size);
void buffer_put_zeros(struct buffer *b, size_t size);
void buffer_put_u8(struct buffer *b, uint8_t value);
void buffer_put_u16(struct buffer *b, uint16_t value);
void buffer_put_u32(struct buffer *b, uint32_t value);
void buffer_put_u64(struct buffer *b, uint64_t value);
void buffer_put_u128(struct buffer *b, struct u128 value);

/* Without their terminators. The list ends with NULL. */
void buffer_put_texts(struct buffer *b, const char *const *texts);
#define BUFFER_PUT_TEXTS(b, ...) buffer_put_texts(b, (const char *const[]){__VA_ARGS__, NULL})

/* Bytes behind a u8 or u32 length. A value too long for its length fails the buffer. */
void buffer_put_sized8(struct buffer *b, struct bytes value);
void buffer_put_sized32(struct buffer *b, struct bytes value);

/* A u32 length that is known only once its content has been written: pass what the first returns
 * to the second. */
size_t buffer_begin_sized32(struct buffer *b);
void buffer_end_sized32(struct buffer *b, size_t begun);
