/* Answers a query of the change log from the state of one instant. */
#pragma once

#include "catalog/state.h"
#include "model/change_pages.h"

enum { PAGE_BYTES_MAX = 1 << 20, PAGE_STEPS_MAX = 65536 };

/* `query` has been checked. The page's entries go into `storage`, which the caller checks and
 * frees.
 */
void pages_read(const struct catalog_state *state, const struct change_query *query,
                struct buffer *storage, struct change_page *out);

/* For that: adds the items after the page's token, if it has one, and sets or clears the token. */
void pages_list_items(const struct catalog_state *state, uint64_t limit, struct buffer *storage,
                      struct change_page *page);
