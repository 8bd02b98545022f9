/* The catalog as rows from which another can be founded. */
#pragma once

#include "catalog/rows.h"

/* Appends rows as txn_next_row() reads them, parents first. Sessions, groups' members and the
 * change log are left out. With `only`, so are the other barrier groups, all topics but its own and
 * the one that holds its cuts, the streams that leaves empty, and the grants on any of those. */
void catalog_dump(const struct catalog_state *state, const struct barrier_entry *only,
                  struct buffer *out);

/* Plans the first operation of a new catalog, from such rows and the head among them. It begins a
 * new change log. */
void catalog_refound(struct txn *txn, const struct catalog_head *head, struct bytes rows);
