/* One file of a log: a header, then batches back to back. */
#pragma once

#include <stdatomic.h>

#include "base/task.h"
#include "log/file_cache.h"
#include "log/index.h"
#include "log/layout.h"
#include "log/trust.h"

/* Bytes without a sound envelope, and the offset of the batch behind them. */
struct damage {
    uint32_t from, to;
    uint64_t next_offset;
};

struct segment {
    struct store *store;
    struct log *log; /* whoever holds the segment also keeps the log alive */
    uint64_t log_id;
    uint64_t seed; /* of its envelopes' checksums */
    uint64_t base; /* where the segment before it ends */
    uint32_t revision;
    atomic_uint references;
    struct cached_file file;
    struct task removal;

    /* Guarded by the log's lock. */
    struct mark end;
    uint32_t durable_position; /* in this file or in the journal */
    bool full;                 /* `end` is final */
    bool discarded;            /* the last release removes its files */
    struct index index;
    struct trust trust;
    struct damage damage;    /* found last, for the consumer that keeps asking */
    uint32_t reported_place; /* 1 + the position of the damage that was logged last */

    /* Guarded by the log's sync lock. */
    struct segment_header recorded;
    bool linked;               /* its name is durable */
    uint32_t evicted_position; /* how far log_evict_behind() has come */
};

/* Touches no file. The caller gets one reference; NULL if out of memory. */
MUST_USE struct segment *segment_new(struct log *log, struct segment_name name);

void segment_retain(struct segment *segment);

/* Accepts NULL. */
void segment_release(struct segment *segment);

/* See trust.h. Both take the log's lock. */
void segment_trust(struct segment *segment, uint32_t from, uint32_t to);
bool segment_is_trusted(struct segment *segment, uint32_t from, uint32_t to, bool must_be_cached);

static inline struct segment_name segment_name(const struct segment *segment)
{
    return (struct segment_name){segment->base, segment->revision};
}

struct segment_identity segment_identity(const struct segment *segment);

/* Brackets every use of the file. */
MUST_USE enum hr_status segment_open_file(struct segment *segment, struct disk_file **out,
                                          struct hr_error *err);
void segment_close_file(struct segment *segment);

MUST_USE enum hr_status segment_create_file(struct segment *segment, struct hr_error *err);

/* Notes in the header that all before `mark` is durable, which it must be. Does not sync the note:
 * losing it only makes recovery read more. */
MUST_USE enum hr_status segment_record(struct segment *segment, const struct mark *mark,
                                       bool sealed, struct hr_error *err);

MUST_USE enum hr_status segment_remove_files(struct disk *disk, uint64_t log_id,
                                             struct segment_name name, struct hr_error *err);
