/* The change log in memory: the newest records, in two rings so that busy sessions and members do
 * not push out the history of everything else. Part of the catalog's state, and stored as its rows.
 */
#pragma once

#include "model/changes.h"

enum change_ring_id { RING_RESOURCES, RING_ACTIVITY, RING_COUNT };

#define CHANGE_RING_BYTES_MAX (128 * MIB) /* of bodies */

struct change_position {
    uint64_t op;
    uint32_t ordinal;
};

/* The last record that a ring has dropped, or zero. */
struct change_floor {
    struct change_position position;
    uint64_t timestamp;
};

struct change_entry {
    struct change_position position;
    uint64_t timestamp;
    struct u128 checksum;
    uint32_t body_size, size;
    uint8_t group;
    uint8_t record[]; /* as a page carries it */
};

/* Zeroed memory is an empty ring. */
struct change_ring {
    struct change_entry **slots; /* those from `first` on are in use */
    size_t first, count, capacity;
    uint64_t body_bytes;
};

static inline enum change_ring_id change_ring_of(uint8_t group)
{
    return group == HR_CHANGES_CONSUMER_GROUP_MEMBERS || group == HR_CHANGES_SESSIONS
               ? RING_ACTIVITY
               : RING_RESOURCES;
}

static inline bool change_is_before(struct change_position a, struct change_position b)
{
    return a.op != b.op ? a.op < b.op : a.ordinal < b.ordinal;
}

/* Counting from the oldest. NULL beyond the newest. */
static inline const struct change_entry *change_ring_at(const struct change_ring *ring,
                                                        size_t index)
{
    return index < ring->count ? ring->slots[ring->first + index] : NULL;
}

/* How many entries come before the position, or are older than the time. */
size_t change_ring_count_before(const struct change_ring *ring, struct change_position position,
                                uint64_t timestamp);

/* False if the record is malformed or memory ran out. */
MUST_USE bool change_ring_append(struct change_ring *ring, struct bytes record);

/* False unless that is the oldest. */
MUST_USE bool change_ring_drop(struct change_ring *ring, struct change_position position);

void change_ring_free(struct change_ring *ring);
