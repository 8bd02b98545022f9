/* The codecs of Kafka's batches. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum codec { CODEC_NONE = 0, CODEC_GZIP = 1, CODEC_SNAPPY = 2, CODEC_LZ4 = 3, CODEC_ZSTD = 4 };

/* Into an empty buffer, which the caller frees whatever the result. HR_TOO_LARGE once it would pass
 * `size_max`, and HR_INVALID_RECORD for bytes that are not of this codec. */
MUST_USE enum hr_status compression_inflate(enum codec codec, struct bytes input, size_t size_max,
                                            struct buffer *out, struct hr_error *err);

/* Appends to `out`, in the form that Kafka's own broker writes. Fails it if memory runs out. */
void compression_deflate(enum codec codec, struct bytes input, struct buffer *out);
