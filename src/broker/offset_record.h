/* A consumer's offset as the log of offsets stores it. docs/storage-format.md gives the layout. */
#pragma once

#include "broker/partition.h"

void offset_record_put(struct buffer *out, uint64_t log_id, const struct consumer_key *key,
                       struct stored_offset value);

/* One for each of its positions. Needs the partition's lock. */
void offset_record_put_all(struct buffer *out, const struct partition *partition);

struct offset_record {
    uint64_t log_id;
    struct consumer_key key;
    bool exists, has_note;
    uint64_t next;
    int32_t leader_epoch;  /* -1 without a note */
    struct bytes metadata; /* points into the record */
};

/* False at the end, and at a malformed one, which fails the reader. */
MUST_USE bool offset_record_next(struct reader *records, struct offset_record *out);
