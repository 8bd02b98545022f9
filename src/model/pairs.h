/* Blocks of typed keys and values: a message's headers, and the options of a resource. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum { PAIRS_BYTES_MAX = 100000 };

enum value_kind {
    VALUE_RAW = 1,
    VALUE_STRING = 2,
    VALUE_BOOL = 3,
    VALUE_I8 = 4,
    VALUE_I16 = 5,
    VALUE_I32 = 6,
    VALUE_I64 = 7,
    VALUE_I128 = 8,
    VALUE_U8 = 9,
    VALUE_U16 = 10,
    VALUE_U32 = 11,
    VALUE_U64 = 12,
    VALUE_U128 = 13,
    VALUE_F32 = 14,
    VALUE_F64 = 15,
};

struct value {
    uint8_t kind; /* an enum value_kind, or one of a later release */
    struct bytes bytes;
};

struct pair {
    struct value key, value;
};

/* False at the end of the block, and at a malformed pair, which fails the reader. */
MUST_USE bool pairs_next(struct reader *block, struct pair *out);

void pairs_put(struct buffer *block, struct pair pair);
