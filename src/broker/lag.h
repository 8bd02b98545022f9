/* How far the consumers of a topic are behind its end, in offsets. Needs a view of the catalog. */
#pragma once

#include "base/arena.h"
#include "broker/partition.h"
#include "catalog/state.h"

/* What retention has removed can no longer be read, and so is no lag. */
static inline uint64_t lag_of(const struct log_state *log, uint64_t next)
{
    return log->committed - MIN(MAX(next, log->start), log->committed);
}

/* Where it has stored no offset, an Iggy group has all of the partition to read. Others may never
 * read that partition, or begin at its end. */
static inline bool lag_counts_unstored(enum consumer_key_kind kind)
{
    return kind == KEY_GROUP;
}

struct consumer_lag {
    const struct consumer_lag *next;
    enum consumer_key_kind kind;
    uint32_t id;       /* unless it is a single consumer with a name */
    struct bytes name; /* unless it is one with an id */
    uint64_t lag;
};

/* The topic's Iggy groups, and then whoever else has stored an offset in it. All is in the arena,
 * whose failure the caller must check. */
const struct consumer_lag *lag_list(const struct catalog_state *state, const struct topic *topic,
                                    struct arena *arena);

struct partition_lag {
    bool is_stored;
    uint64_t next, end, lag;
};

/* Of a group of either kind. */
struct partition_lag lag_in_partition(const struct topic *topic, uint32_t id,
                                      const struct consumer_lag *group);
