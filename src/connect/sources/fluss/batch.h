/* The header of one record batch in a bucket's log. No I/O. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* What a batch is known again by. Its checksum covers neither its offsets nor its time. */
struct fluss_mark {
    uint64_t end_offset; /* a batch without rows takes an offset too */
    uint64_t time_ms;
    uint32_t crc;
};

struct fluss_batch {
    uint64_t base_offset;
    struct fluss_mark mark;
    uint32_t row_count;
    uint16_t schema_id;
    bool is_append_only;
    struct bytes records; /* points into the input */
};

enum { FLUSS_BATCH_PREFIX_SIZE = 12, FLUSS_BATCH_HEADER_SIZE_MAX = 64 };

/* The size that the batch at the front claims. More than `input` has, if that ends within it. */
uint64_t fluss_batch_size(struct bytes input);

/* Of the batch at the front, of which the header is enough. */
MUST_USE bool fluss_batch_mark(struct bytes input, struct fluss_mark *out);

/* `input` is one whole batch. The checksum of one that the server has projected means nothing. */
MUST_USE enum hr_status fluss_batch_parse(struct bytes input, bool is_projected,
                                          struct fluss_batch *out, struct hr_error *err);
