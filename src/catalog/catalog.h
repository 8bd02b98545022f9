/* Streams, topics, groups of every kind, users, tokens and sessions, and the log of their changes.
 *
 * Every change is one numbered operation: it is planned against the current state, committed in one
 * synced transaction, and only then applied in memory. One thread does this, a job at a time, so a
 * plan needs no lock and nothing can change under it. */
#pragma once

#include "base/task.h"
#include "catalog/rows.h"
#include "catalog/watcher.h"
#include "disk/disk.h"
#include "support/logger.h"

struct catalog;

struct catalog_job {
    /* Adds rows to `txn` with the functions of edit.h. A plan that adds none takes no number. */
    enum hr_status (*plan)(struct catalog_job *job, struct txn *txn, struct hr_error *err);
    /* For catalog_submit(). Runs on the catalog's thread, and may read the state without a lock. */
    void (*done)(struct catalog_job *job, enum hr_status status);
    struct hr_error *err;
    bool is_trial; /* plan it, and change nothing */
    uint64_t op;   /* the last number that it took, or 0 */

    /* The catalog's own. */
    struct catalog *catalog;
    struct task task;
};

/* Borrows `disk` and `logger` until catalog_close(). The capacities are of the change log, in
 * records. Blocks. */
MUST_USE enum hr_status catalog_open(struct disk *disk, const struct logger *logger,
                                     const uint64_t capacities[RING_COUNT], struct catalog **out,
                                     struct hr_error *err);

/* Finishes the jobs that were submitted. */
void catalog_stop(struct catalog *catalog);

/* Accepts NULL. */
void catalog_close(struct catalog *catalog);

/* Before the first catalog_submit(). */
void catalog_watch(struct catalog *catalog, struct catalog_watcher *watcher);

/* Any thread. Jobs run in order; the caller keeps `job` until its `done`. */
void catalog_submit(struct catalog *catalog, struct catalog_job *job);

/* Submits a job and waits for it, without its `done`. Not on a loop or the catalog's thread. */
MUST_USE enum hr_status catalog_run_and_wait(struct catalog *catalog, struct catalog_job *job);

/* Runs a job now, and blocks. Only from another job's `done`, or before the first submit. */
MUST_USE enum hr_status catalog_run(struct catalog *catalog, struct catalog_job *job);

/* Any thread. Keeps operations from being applied, so do not block or nest in between. */
const struct catalog_state *catalog_read_begin(struct catalog *catalog);
void catalog_read_end(struct catalog *catalog);

/* Without a lock: wherever catalog_run() is allowed. */
const struct catalog_state *catalog_state(struct catalog *catalog);
