/* The append-only log of one partition.
 *
 * Thread: any. Functions that say so block, and must not be called on an event loop.
 *
 * Invariants:
 * 1. start <= committed <= end, and durable <= end. Readers stop at committed, which is durable in
 *    a persisted log and end in any other.
 * 2. Offsets rise and may have holes. Append times and leader epochs never fall.
 * 3. Bytes that a reader could have seen are never overwritten.
 * 4. Segments become durable in order, and each records how far it is durable only after it is.
 * 5. A failed sync makes the log read-only, because a retry could report success for pages that
 *    the kernel has already dropped. */
#pragma once

#include "base/list.h"
#include "log/mark.h"
#include "log/sources.h"
#include "log/store.h"
#include "model/stream_key.h"

struct log;

struct log_config {
    uint64_t id;            /* never used twice in a data directory */
    uint32_t segment_bytes; /* of batches */
    bool persisted;
    bool preallocate;
    bool internal;                /* may use the space below the store's floor */
    const struct secret_key *key; /* optional, and copied: every batch is encrypted under it */
};

/* A new log. It has no files until its first append, so this does not block. NULL if out of memory.
 */
MUST_USE struct log *log_create(struct store *store, const struct log_config *config);

/* Recovers a log from its files, if it has any. Blocks. One that cannot be read is logged, and
 * returned offline: it refuses every call with the cause. NULL if out of memory. */
MUST_USE struct log *log_open(struct store *store, const struct log_config *config);

/* Both of those give the caller one reference. log_release() accepts NULL. */
void log_retain(struct log *log);
void log_release(struct log *log);

/* Refuses further appends, and has the files removed once the last reference is gone. */
void log_delete(struct log *log);

uint64_t log_id(const struct log *log);
bool log_is_encrypted(const struct log *log);

/* For the batches from now on. */
void log_set_segment_bytes(struct log *log, uint32_t segment_bytes);

/* Of all its segments, so perhaps of a record below the start. INT64_MIN if it has none. */
int64_t log_max_record_time_us(struct log *log);

struct log_state {
    uint64_t start, committed, durable, end;
    uint64_t records, bytes;
    uint64_t appended_records, appended_bytes; /* since it was opened */
    uint64_t append_time_us;                   /* of the last batch */
    uint32_t segments;
    uint64_t pin; /* the lowest */
    bool deleted;
    bool has_met_damage; /* since it was opened */
    bool failed;         /* and read-only until the next start */
    bool offline;        /* then the rest is unknown */
};

struct log_state log_state(struct log *log);

struct log_append {
    /* The log sets the base offset, append time and leader epoch, unless asked to keep them. */
    struct envelope envelope;
    struct bytes body; /* a log with a key encrypts it in place, and needs cipher_reserve() */
    bool keep_offset;  /* which must not be below the end */
    bool is_copy;      /* of a stored batch of this log: all of it is kept, its seal too */
    bool durable;      /* wait for the sync, even in a log that is not persisted */
    /* For a batch with a producer: if an earlier attempt may have been stored, a time before that.
     * A repeat is not stored again, and succeeds with the first base offset; see producers.h. */
    uint64_t not_before_us;
    /* For a batch with a checkpoint, whose extensions the log must be free to change. */
    struct source_turn turn;
    /* Optional. Called on any thread once those fields are set, and may then change the bytes of
     * the extensions, but not their size. */
    void (*stamp)(struct log_append *append);

    struct executor *executor;
    void (*done)(struct log_append *append); /* runs on `executor` */
    struct hr_error *err;
    enum hr_status status;

    /* The log's own. */
    struct list link;
    struct task task;
    uint64_t ticket;
    bool is_barrier;
};

/* Queues the batch. Batches land in the order of these calls, and those queued in one pass of a
 * loop share one write, which runs on one of their executors. The caller keeps `append`, its bytes
 * and a reference to the log until `done`. A deleted log answers HR_PARTITION_NOT_FOUND. */
void log_append(struct log *log, struct log_append *append);

/* The same for a thread that may block. It needs no executor and no `done`. */
MUST_USE enum hr_status log_append_and_wait(struct log *log, struct log_append *append);

/* Gives the batch its `extensions`, which must last until the append is done; and its checksum, or
 * room for its seal among them. */
MUST_USE enum hr_status log_prepare_body(const struct log *log, struct log_append *append,
                                         struct buffer *extensions, struct hr_error *err);

/* Like an append with no batch: done once all that was queued before it is durable. */
void log_barrier(struct log *log, struct log_append *append);

/* Gives a source's last position, and with a ticket ends its earlier claim. Blocks. */
MUST_USE enum hr_status log_claim(struct log *log, struct source_claim *claim,
                                  struct hr_error *err);

/* For a copy of the log up to its latest boundary: the positions that its batches may no longer
 * hold. The second comes after those batches have been appended to a new log. Both block. */
MUST_USE enum hr_status log_export_sources(struct log *log, uint64_t boundary, struct buffer *out,
                                           struct hr_error *err);
MUST_USE enum hr_status log_import_sources(struct log *log, struct bytes exported,
                                           struct hr_error *err);

struct log_watch {
    uint64_t offset;
    void (*wake)(struct log_watch *watch); /* on any thread, under the log's lock */
    struct list link;                      /* the log's own */
};

/* Calls `wake` once, as soon as something at or above the offset is committed, or the log is
 * deleted. The caller keeps the watch, and a reference to the log, until log_unwatch(). */
void log_watch(struct log *log, struct log_watch *watch);
void log_unwatch(struct log *log, struct log_watch *watch);

/* Where the log ended at some moment since the store's generation last rose, such that every batch
 * below it had been written before that rise, and none above it could be read or was acknowledged.
 */
uint64_t log_boundary(struct log *log);

#define LOG_NO_PIN UINT64_MAX

struct log_pin {
    uint64_t offset;
    struct list link; /* the log's own */
};

/* Until log_unpin(), no trim passes the offset, and no record from there on supersedes another. The
 * caller keeps the pin, and a reference to the log. */
void log_pin(struct log *log, struct log_pin *pin, uint64_t offset);
void log_unpin(struct log *log, struct log_pin *pin);

struct log_survey {
    uint64_t start, bytes;
    uint64_t rewritten_end; /* compaction has changed nothing from here on */
};

/* Waits for a trim or rewrite that began too early to see a new pin. Blocks. */
struct log_survey log_survey(struct log *log);

/* Makes all that is written durable. Blocks. */
MUST_USE enum hr_status log_sync(struct log *log, struct hr_error *err);

/* The offset at which the batch sought begins, but not below the start; or the committed offset if
 * there is no such batch. Damage that could hold the batch counts as holding it. Blocks. */
MUST_USE enum hr_status log_find(struct log *log, struct seek seek, uint64_t *out,
                                 struct hr_error *err);

/* Durably raises the start, at most to the committed offset, and removes the segments that lie
 * wholly below it. HR_AGAINST_POLICY if that would pass a pin. Blocks. */
MUST_USE enum hr_status log_trim(struct log *log, uint64_t offset, struct hr_error *err);

struct segment_summary {
    uint64_t end_offset;
    uint64_t bytes;
    uint64_t append_time_us; /* of its last batch */
};

/* Describes a segment that takes no more appends, counting from the oldest. */
MUST_USE bool log_full_segment(struct log *log, size_t index, struct segment_summary *out);

/* Durably removes the batch that holds `offset`, and all after it. No append or compaction may be
 * under way, and HR_IN_USE says that a reader still holds a segment that would go. Blocks. */
MUST_USE enum hr_status log_cut_tail(struct log *log, uint64_t offset, struct hr_error *err);

/* Frees the indexes that nobody has used since the last call, and expired producers. Blocks. */
void log_tidy(struct log *log);
