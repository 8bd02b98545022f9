/* Decompresses Arrow's buffers. A batch has dozens of small ones, each of a known size, so unlike
 * record/compression.h this keeps its contexts and writes in place. Zeroed memory is a fresh one.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum arrow_codec { ARROW_LZ4 = 0, ARROW_ZSTD = 1, ARROW_UNCOMPRESSED = 2 };

struct inflater {
    struct ZSTD_DCtx_s *zstd;
    struct LZ4F_dctx_s *lz4;
};

/* HR_DAMAGED unless `input` stands for exactly `size` bytes. */
MUST_USE enum hr_status inflater_run(struct inflater *inflater, enum arrow_codec codec,
                                     struct bytes input, uint8_t *out, size_t size,
                                     struct hr_error *err);

void inflater_free(struct inflater *inflater);
