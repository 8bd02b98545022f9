/* Applies rows to the state in memory. */
#pragma once

#include "catalog/rows.h"
#include "catalog/watcher.h"

/* `watcher` may be NULL. False if the row makes no sense or memory ran out; the state is then fit
 * only to be freed. */
MUST_USE bool state_apply(struct catalog_state *state, const struct row *row,
                          struct catalog_watcher *watcher);

void state_init(struct catalog_state *state);
void state_free(struct catalog_state *state);
