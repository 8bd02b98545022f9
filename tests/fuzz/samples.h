/* Sound batches and request bodies for seeds, and the checksums that a fuzzer could never guess. */
#pragma once

#include "fuzz/fuzz.h"
#include "record/compression.h"

/* Three messages: a bare one, one with headers, and one that carries a Kafka record. */
void sample_iggy_batch(struct buffer *out);

/* Three records: with headers that fit Iggy's, with some that do not, and a tombstone. */
void sample_kafka_batch(enum codec codec, struct buffer *out);

/* Appends the fields that these words, between spaces, stand for:
 *
 *     4:7          the number 7 in 4 bytes, of up to 32      @orders     a reference by name
 *     'text        behind a u8 size                          key=value   a pair of strings
 *     $text        behind a u32 size                         ( ... )     behind a u32 size
 *     iggy, kafka  the batches above */
void sample_spell(struct buffer *out, const char *words);

/* Each corrects the size and the checksums of a batch in a writable copy, as far as it can be read.
 * The first keeps a size that fits, and returns what lies behind it. */
struct bytes seal_iggy_batch(struct bytes batch);
void seal_kafka_batch(struct bytes batch);

/* Of a file that begins with the checksum of its rest. */
void seal_file(struct bytes file, uint64_t seed);

/* Requires whole Kafka batches back to back, with right CRCs and as many records as they claim. */
void check_kafka_batches(struct bytes batches);
