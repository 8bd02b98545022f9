/* All the logs of one data directory, and what they share: the bound on open files, the journal,
 * the watch on free space, and the two threads that sync.
 *
 * Order of use: store_open(), log_open() for each log, store_finish_recovery(), store_start().
 * Thread: any. */
#pragma once

#include "base/task.h"
#include "disk/disk.h"
#include "support/latencies.h"
#include "support/logger.h"

struct store;

struct cluster {
    struct u128 id;
    /* In every envelope's checksum, and never shown to a client. Otherwise a payload could hold
     * what the search for the end of some damage would take for a batch. */
    uint64_t salt;
};

/* Of the checksums of one log's envelopes. */
static inline uint64_t cluster_seed(uint64_t salt, uint64_t log_id)
{
    return salt ^ log_id;
}

struct store_limits {
    uint64_t sync_interval_us;
    uint64_t unsynced_bytes_max; /* beyond it, every append waits for its sync */
    uint64_t free_bytes_min;     /* below it, only internal logs take appends */
    size_t open_files_max;
    uint64_t cached_bytes_max; /* of the newest data, under heavy writes; 0 for no bound */
};

/* What it points to is borrowed until store_close(). */
struct store_config {
    struct disk *disk;
    const struct logger *logger;
    struct executor *remover; /* deletes files, in order, and may block */
    struct executor *reader;  /* may block */
    struct cluster cluster;
    uint32_t leader_epoch; /* stamped on new batches; must rise at every start */
    struct store_limits limits;
};

/* Replays the journal into the segments. */
MUST_USE enum hr_status store_open(const struct store_config *config, struct store **out,
                                   struct hr_error *err);

/* The ids of the logs that have files, in no order. The caller frees `*out`. */
MUST_USE enum hr_status store_list(struct disk *disk, uint64_t **out, size_t *out_count,
                                   struct hr_error *err);

/* Deletes the files of a log that is not open. Blocks. */
void store_remove(struct store *store, uint64_t log_id);

/* Syncs all that recovery found, so that no reader sees what a second crash could take away. */
MUST_USE enum hr_status store_finish_recovery(struct store *store, struct hr_error *err);

/* Starts the threads that call the next two. A test may call those itself instead. */
MUST_USE enum hr_status store_start(struct store *store, struct hr_error *err);

/* One group commit: makes durable what appends are waiting for. Blocks. */
void store_commit(struct store *store);

/* Syncs every log that has changed, and records how far. Blocks. */
void store_flush(struct store *store);

/* Has the store's thread flush now, and waits until all that was written before the call is synced,
 * or has failed to be. */
void store_await_flush(struct store *store);

/* Raising it begins a cut: see log_boundary(). */
uint64_t store_generation(struct store *store);
void store_raise_generation(struct store *store);

struct store_lag {
    uint64_t unsynced_bytes;
    uint64_t oldest_us; /* how long the oldest write has waited for a flush to finish */
};

struct store_lag store_lag(struct store *store);

/* Of the commits and flushes that had something to sync. */
struct store_timings {
    struct latencies commits, flushes;
};

const struct store_timings *store_timings(const struct store *store);

/* Stops the threads and syncs all. No append may be under way. Fails if a log has failed since
 * the start. */
MUST_USE enum hr_status store_stop(struct store *store, struct hr_error *err);

/* After store_stop(), once every log is released and the remover is idle. Accepts NULL. */
void store_close(struct store *store);
