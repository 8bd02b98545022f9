/* Consumer offsets on disk: records in one internal log, of which the last for a key counts.
 *
 * A change is made in memory and queued for the log under the partition's lock, so that the two
 * agree on the order. Offsets are keyed by the partition's log id, so a purge or a deletion needs
 * no record. */
#pragma once

#include "broker/partition.h"
#include "catalog/catalog.h"

struct offset_log {
    struct store *store;
    struct log *log;
    const struct logger *logger;
    uint64_t snapshot_bytes; /* offset_log_compact()'s own */
};

/* Opens the log, for the store to recover with the others. Blocks. */
MUST_USE enum hr_status offset_log_open(struct offset_log *offsets, struct store *store,
                                        const struct logger *logger, struct hr_error *err);

/* Loads the positions of the recovered partitions. Those beyond a partition's end, whose messages a
 * power loss took, are durably pulled back. Blocks. */
MUST_USE enum hr_status offset_log_replay(struct offset_log *offsets,
                                          const struct catalog_state *state, struct hr_error *err);

/* Once the log is mostly outdated, writes all positions again and drops what came before. Blocks.
 */
void offset_log_compact(struct offset_log *offsets, struct catalog *catalog);

struct offset_write {
    /* Set by the caller. */
    struct executor *executor;
    void (*done)(struct offset_write *write, enum hr_status status);
    struct hr_error *err;

    struct log_append append;
    struct buffer record;
    struct partition *partition;
    struct consumer_key key;
    struct stored_offset value;
    uint64_t version;
};

/* Needs the partition's lock. If this succeeds, `done` follows, and a failure there has been undone
 * in memory. The caller keeps its reference to the partition until then. */
MUST_USE enum hr_status offset_log_write(struct offset_log *offsets, struct offset_write *write,
                                         struct partition *partition,
                                         const struct consumer_key *key,
                                         struct stored_offset value);
