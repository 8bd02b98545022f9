/* Spreads a topic's partitions over a group's members. */
#pragma once

#include "catalog/state.h"

/* Chooses the heirs so that no member has two more than another, moving as few as it can. A share
 * whose owner is not among `members`, which are sorted by id, goes to its heir at once. False if
 * out of memory. */
MUST_USE bool balance_shares(struct share *shares, uint32_t share_count,
                             const struct member *members, uint32_t member_count);
