/* A mirror's copy of the metadata: the items of the present state, kept up by applying records.
 * Zero it and set `groups`. It has no lock.
 *
 * After a rebuild a record may be older than the items. So a record creates what it tells of, and
 * one about another holder of the same id is passed over; later records set both right. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "model/change_pages.h"
#include "model/reference.h"

struct replica {
    unsigned groups; /* a mask, with parents */
    struct map entities, names;
    struct list *roots; /* by group, of those with no parent; apart, so that the struct can move */
    struct hr_change_cursor cursor;
};

/* Leaves it empty. */
void replica_clear(struct replica *replica);

/* Takes an item or a record, of a known kind. False if out of memory, which leaves it unfit. */
MUST_USE bool replica_apply(struct replica *replica, const struct change *change);

/* `out` lasts until the replica changes. */
MUST_USE bool replica_find(const struct replica *replica, uint8_t group, struct item_key key,
                           struct change *out);

/* Visits the items of these groups in the order of their keys. False if out of memory. */
typedef void replica_visit(void *context, const struct change *item);
MUST_USE bool replica_list(const struct replica *replica, unsigned groups, replica_visit *visit,
                           void *context);

/* How many parents lie above an item of the group. */
size_t replica_depth(uint8_t group);
enum { REPLICA_PATH_MAX = 4 };

/* The same for those under a path of that depth, or for the one that a further step names. */
MUST_USE bool replica_select(const struct replica *replica, uint8_t group,
                             const struct reference *path, size_t length, replica_visit *visit,
                             void *context);
