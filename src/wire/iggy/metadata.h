/* Turns records, items and pages of the change log into their public structs, which borrow nothing.
 * Any thread. */
#pragma once

#include "base/arena.h"
#include "model/change_pages.h"

/* The end of a list that is being made. */
struct metadata_list {
    const struct hr_metadata **link;
};

/* A failure fails the arena. */
void metadata_append(struct arena *arena, struct metadata_list *list, const struct change *change);

/* Reads all of `body`. The caller gives `*out` to arena_free(). HR_MALFORMED also fails the reader.
 */
MUST_USE enum hr_status metadata_hear_page(struct reader *body, const struct hr_changes_info **out,
                                           struct hr_error *err);
