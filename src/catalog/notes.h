/* An operation's records for the change log. They become rows of its own transaction, so no crash
 * can separate the two. */
#pragma once

#include "catalog/rows.h"

/* Adds a record with the body of `txn->about`. */
void txn_note(struct txn *txn, enum hr_change_kind kind);
void txn_note_reason(struct txn *txn, enum hr_change_kind kind, enum hr_change_reason reason);

/* Turns the records into rows, and drops the oldest beyond these capacities. Handovers that come
 * with other records get the next operation's number, as they are nobody's doing. */
void txn_put_notes(struct txn *txn, const uint64_t capacities[RING_COUNT]);
