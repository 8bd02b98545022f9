/* The header of one record batch in a bucket's log. No I/O. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct fluss_batch {
    uint64_t base_offset, end_offset; /* one without rows takes an offset too */
    uint64_t time_ms;
    uint32_t row_count;
    uint16_t schema_id;
    bool is_append_only;
    struct bytes records; /* points into the input */
};

enum { FLUSS_BATCH_PREFIX_SIZE = 12 };

/* The size that the batch at the front claims. More than `input` has, if that ends within it. */
uint64_t fluss_batch_size(struct bytes input);

/* `input` is one whole batch. The checksum of one that the server has projected means nothing. */
MUST_USE enum hr_status fluss_batch_parse(struct bytes input, bool is_projected,
                                          struct fluss_batch *out, struct hr_error *err);
