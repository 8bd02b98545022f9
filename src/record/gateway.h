/* Kafka records as Iggy messages and back, by the conventions of Iggy's Kafka gateway.
 * docs/kafka.md lists them. */
#pragma once

#include "model/carried_record.h"
#include "model/iggy_batch.h"
#include "record/records.h"

/* A message that breaks the conventions is read like one that has never heard of them. */
void gateway_read(const struct iggy_message *message, uint64_t origin_time_us,
                  uint64_t append_time_us, struct record *out);

/* Whether the first of these frames has the marker, as the copy of a record does. */
bool gateway_marks_first(struct bytes frames);

MUST_USE bool gateway_header_next(struct record_headers *headers, struct bytes *name,
                                  struct bytes *value);

/* Appends the record's frame, for a batch with this origin time. */
void gateway_put(struct buffer *frames, const struct record *record, struct u128 id,
                 uint64_t origin_time_us);
