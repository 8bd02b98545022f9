/* What the files of this room share.
 *
 * Locks, in the order in which they may be taken: the store's commit lock and flush lock; a log's
 * sync lock, write lock and lock; the store's lock. Only the first four, and the one around
 * disk_sync_all(), are held during I/O, and of those a loop takes only the write lock, which others
 * hold for an instant. */
#pragma once

#include "log/journal.h"
#include "log/log.h"
#include "log/producers.h"
#include "log/segment.h"
#include "record/cipher.h"

/* The end of a log at one moment. */
struct sync_point {
    uint64_t written;
    uint64_t segment_base;
    struct mark mark;
    bool segment_is_full;
};

/* The two reasons to sync a log: an append waits for it, or time has passed. */
enum sync_reason { SYNC_COMMIT, SYNC_FLUSH };

struct sync_request {
    struct log *log;
    bool queued;            /* guarded by the log's lock */
    struct list queue_link; /* by the store's */
    struct list pass_link;  /* this and `point` belong to the pass that took the request */
    struct sync_point point;
};

/* Where a reader that wants `offset` can begin. */
struct hint {
    uint64_t offset;
    struct segment_name segment;
    struct mark mark;
};

enum { BYTES_BETWEEN_CACHES = 16 * MIB };

/* A snapshot of the producers and sources that waits until its offset is durable. */
struct writers_cache {
    struct buffer table;
    uint64_t offset;
    uint64_t due_written; /* when to take the next */
};

/* How far compaction has come. It belongs to the one thread that compacts. */
struct compacted {
    bool is_loaded;
    uint64_t end;               /* below it, no key is there twice */
    uint64_t tombstone_time_us; /* of the oldest there, or UINT64_MAX */
    uint64_t resume_us;         /* after a failure */
};

struct eviction {
    uint64_t kept_bytes; /* the log's share of the cache in the last heavy flush; 0 before any */
    uint64_t resume_us;  /* a reader lags, and needs the cache until then */
};

struct log {
    struct store *store;
    struct log_config config;
    struct cipher_key key;     /* if the config has one */
    atomic_uint segment_bytes; /* in place of the config's */
    atomic_uint references;
    struct task task; /* writes the queue; at last, removes the files */
    struct compacted compacted;

    /* Held to sync, and to remove segments: with it, positions in `segments` stay put. */
    pthread_mutex_t sync_lock;
    size_t sealed_count; /* of the leading segments */
    bool linked;         /* the directory's name is durable */
    bool is_cutting;     /* recovery has begun a cut, or found one begun */
    struct writers_cache writers_cache;
    uint64_t flushed_written; /* at the last flush, whose lock guards it instead */

    pthread_mutex_t write_lock;
    struct cipher cipher;
    struct producers producers; /* guarded by that, once it is known */
    struct sources sources;     /* likewise */
    atomic_bool knows_writers;  /* both tables; set under the sync lock */

    pthread_mutex_t lock; /* guards the rest */
    struct segment **segments;
    size_t segment_count, segment_capacity;
    struct log_start start;
    uint64_t end, durable;
    uint64_t records, bytes; /* of all segments, with what the start skips */
    uint64_t appended_records, appended_bytes;
    uint64_t append_time_us;
    uint64_t written, durable_written; /* bytes since opening, which order waiters */
    struct list queue;                 /* appends to write */
    struct list waiters;               /* appends to sync */
    struct list watches;
    struct list pins;
    uint64_t boundary, boundary_generation;
    bool write_posted;
    bool deleted, offline;
    atomic_bool has_met_damage; /* needs no lock */
    enum hr_status failure;
    char *failure_message;
    struct sync_request requests[2];
    struct hint hints[8];
    unsigned next_hint;
    struct eviction eviction;
};

struct store {
    struct store_config config;
    struct file_cache files;
    atomic_uint_fast64_t generation;
    atomic_uint_fast64_t unsynced_bytes;
    atomic_uint_fast64_t free_bytes; /* an estimate, corrected at every flush */
    /* A log has failed since the start. The journal may hold its only copy of acknowledged data, so
     * it is left as it is for the next one. */
    atomic_bool has_failure;
    struct store_timings timings;

    /* Set before there are threads. */
    bool recovered; /* until then, the journal may cover logs that were never opened */
    struct log_ids failed_at_start;
    struct buffer ends; /* see ends.h */

    pthread_mutex_t commit_lock;
    struct journal journal;

    pthread_mutex_t sync_all_lock;
    bool sync_all_failed;

    pthread_mutex_t flush_lock;
    atomic_uint_fast64_t flushes_begun, flushes_finished;

    pthread_mutex_t lock; /* guards the rest */
    struct list queues[2];
    pthread_cond_t wake[2], flushed;
    uint64_t queued_since_us, flushing_since_us; /* of the oldest write; 0 for none */
    bool flush_now, stopping;
    pthread_t threads[2];
    unsigned thread_count;
};

/* These need the log's lock. */
uint64_t log_committed(const struct log *log);
struct segment *log_last_segment(const struct log *log);
MUST_USE bool log_add_segment(struct log *log, struct segment *segment);
void log_recount(struct log *log);
void log_note_boundary(struct log *log);
MUST_USE enum hr_status log_failure(const struct log *log, struct hr_error *err);
struct sync_point log_sync_point(const struct log *log);
void log_wake_watches(struct log *log);
void log_note_read(struct log *log, const struct segment *segment, uint32_t position);
void store_request_sync(struct log *log, enum sync_reason reason);

/* Counts bytes as unsynced. Returns whether there were too many already. */
MUST_USE bool store_add_unsynced(struct store *store, uint64_t size);

/* NULL beyond the last. Takes the log's lock; the result lasts while the sync lock is held. */
struct segment *log_segment_at(struct log *log, size_t index);

/* log_failure(), for a caller that does not hold the lock. */
MUST_USE enum hr_status log_check_usable(struct log *log, struct hr_error *err);

/* Makes the log read-only until the next start, and fails the appends that wait. */
void log_fail(struct log *log, const struct hr_error *cause);

void log_finish_append(struct log_append *append, enum hr_status status);

/* Publishes that all before `point` is durable, and completes the appends that waited for it. */
void log_reach(struct log *log, const struct sync_point *point);

enum sync_step { SYNC_FILES = 1, SYNC_RECORD = 2 };

/* Syncs the files up to `point`, records that they are synced, or both. Fails the log on an error.
 * Needs the sync lock. */
enum hr_status log_sync_to(struct log *log, const struct sync_point *point, unsigned steps,
                           struct hr_error *err);

/* These bracket every removal from either end of a log. After a kill in between, the next start
 * would see a cut that a power loss could still undo, under new data. So the first leaves a file
 * that says so, and the second syncs the cut before it removes that. Both need the sync lock, or
 * recovery. */
MUST_USE enum hr_status log_begin_cut(struct log *log, struct hr_error *err);
MUST_USE enum hr_status log_end_cut(struct log *log, struct hr_error *err);

/* In place of log_end_cut(), for a caller that has synced the cut itself. */
void log_cut_is_synced(struct log *log);

/* These two need the sync lock, and block. The first syncs and seals every segment that begins
 * below the offset. The second counts again what the start skips. */
MUST_USE enum hr_status log_seal_below(struct log *log, uint64_t offset, struct hr_error *err);
MUST_USE enum hr_status log_renew_start(struct log *log, struct hr_error *err);

/* These three need the sync lock, and block. The first makes the producers and sources known,
 * with a doubt for what is damaged, and fails if a later try may read more. The second follows a
 * sync. The third comes before batches are removed: from the front or the middle, with UINT64_MAX,
 * or from `cut_offset` on. */
MUST_USE enum hr_status log_recall_writers(struct log *log, struct hr_error *err);
void log_cache_writers(struct log *log, uint64_t written);
MUST_USE enum hr_status log_save_writers(struct log *log, uint64_t cut_offset,
                                         struct hr_error *err);

void log_start_writeback(struct log *log);

/* After a flush that synced `fresh_bytes` of this log. Needs the sync lock. */
void log_evict_behind(struct log *log, uint64_t kept_bytes, uint64_t fresh_bytes);

/* Adds what is not yet durable before `point` to the journal's group. */
MUST_USE enum hr_status log_journal_to(struct log *log, const struct sync_point *point,
                                       struct hr_error *err);

/* Whether this many more bytes leave the floor of free space. */
bool store_has_room(struct store *store, uint64_t size);

/* The second is for when a log is about to get shorter, and needs the commit lock. */
MUST_USE enum hr_status ends_load(struct store *store, struct hr_error *err);
MUST_USE enum hr_status ends_forget(struct store *store, struct hr_error *err);

/* Flushes every log and removes the journal. Needs the commit lock. */
MUST_USE enum hr_status store_drain_journal(struct store *store, struct hr_error *err);
