/* A bounds-checked reader of little-endian data.
 *
 * A read past the end returns zero and fails the reader for good, so a decoder checks once, before
 * any value is used. Ranges that it returns point into its input. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct bytes input)
{
    return (struct reader){.next = input.data, .left = input.size};
}

/* Fails the reader unless `valid`. */
static inline void reader_require(struct reader *r, bool valid)
{
    r->failed |= !valid;
}

/* False if the input was short or invalid, or has bytes left over. */
MUST_USE static inline bool reader_finish(const struct reader *r)
{
    return !r->failed && r->left == 0;
}

/* True while the reader is sound and has bytes left. */
static inline bool reader_has_more(const struct reader *r)
{
    return !r->failed && r->left > 0;
}

struct bytes reader_bytes(struct reader *r, size_t size);
struct bytes reader_rest(struct reader *r);
uint8_t reader_u8(struct reader *r);
uint16_t reader_u16(struct reader *r);
uint32_t reader_u32(struct reader *r);
uint64_t reader_u64(struct reader *r);
struct u128 reader_u128(struct reader *r);

/* One byte that must be 0 or 1. */
bool reader_flag(struct reader *r);

/* Bytes behind a u8 or u32 length. */
struct bytes reader_sized8(struct reader *r);
struct bytes reader_sized32(struct reader *r);
