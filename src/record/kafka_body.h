/* Kafka batches as stored: the body is the record batch (magic 2) as it came, compression included.
 * Its base offset and leader epoch are the envelope's to say, and lie before what its CRC covers.
 */
#pragma once

#include "record/compression.h"
#include "record/records.h"

enum {
    KAFKA_BATCH_BYTES_MAX = 32 << 20, /* as stored, and inflated */
    KAFKA_PREFIX_BYTES = 16,
    KAFKA_HEADER_BYTES = 61,
};

/* What a batch must keep to, and what it turned out to be. */
struct kafka_draft {
    size_t bytes_max;
    size_t *inflation_budget; /* that the batches of one request share */
    bool needs_keys;
    bool is_copy; /* from another log: it keeps its offsets, which may have holes */
};

/* Checks a producer's batch in full, and describes it in `envelope`, but for the body's checksum.
 */
MUST_USE enum hr_status kafka_draft_prepare(const struct kafka_draft *draft, struct bytes batch,
                                            struct envelope *envelope, struct hr_error *err);

/* Of a body that has a whole header. */
enum codec kafka_body_codec(struct bytes body);

/* What readers get in place of the body's first KAFKA_PREFIX_BYTES. */
void kafka_body_put_prefix(struct buffer *out, const struct envelope *batch);

/* For records.c. */
MUST_USE enum hr_status kafka_body_open(struct records *records, struct bytes body,
                                        size_t inflated_bytes_max, struct hr_error *err);
MUST_USE bool kafka_record_next(struct records *records, struct record *out);
MUST_USE bool kafka_header_next(struct reader *headers, struct bytes *name, struct bytes *value);

/* Writes one uncompressed batch with no producer, at the end of a buffer. */
struct kafka_builder {
    struct buffer *out;
    size_t start;
    uint32_t count;
    int64_t base_time_ms, max_time_ms;
};

void kafka_builder_begin(struct kafka_builder *builder, struct buffer *out);
void kafka_builder_add(struct kafka_builder *builder, const struct record *record);

/* The batch has the envelope's base offset and epoch, and ends at `end_offset`, even if empty. */
void kafka_builder_finish(struct kafka_builder *builder, const struct envelope *batch,
                          uint64_t end_offset);

/* Appends a body like `body`, in its codec, that holds only these of its encoded records. */
void kafka_body_refill(struct bytes body, struct bytes records, uint32_t count, int64_t max_time_ms,
                       struct buffer *out);
