/* Compaction: of the records with one key, a log needs to keep only the newest.
 *
 * Invariants:
 * 1. A record goes only for a durable one with its key, or as a tombstone that has expired.
 * 2. What stays keeps its offset, order, bytes and encoding. The log's start and end do not move.
 * 3. Segments are rewritten oldest first, and a tombstone's time begins in the rewrite that finds
 *    all its key's older records durably gone. So no crash can bring a deleted key back.
 * 4. A batch that cannot be read ends the pass: nothing is dropped unread. */
#pragma once

#include <stdatomic.h>

#include "log/log.h"

struct compaction_policy {
    uint64_t now_us;
    uint64_t min_lag_us;    /* a younger record neither goes nor makes another go */
    uint64_t max_lag_us;    /* an older one makes a pass due, */
    uint32_t dirty_percent; /* as does this share of bytes that are new to compaction */
    uint64_t tombstone_retention_us;
    size_t key_table_bytes; /* with more keys than fit, a pass takes several rounds */
    const atomic_bool *stopping;
};

/* Makes a pass if one is due, for which it seals the active segment. After a failure, none is due
 * for some minutes. HR_CANCELLED, which is no failure, says that a stop, a trim or a pin cut it
 * short. Thread: one at a time for each log. Blocks. */
MUST_USE enum hr_status log_compact(struct log *log, const struct compaction_policy *policy,
                                    struct hr_error *err);
