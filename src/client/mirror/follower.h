/* Decides what a mirror asks next, and what each page means for it. It does no I/O and has no lock.
 *
 * A rebuild reads the present state into a draft, and replays the log from the first page's anchor.
 * The draft becomes the view once that replay has reached the end. After that the view takes whole
 * operations only. */
#pragma once

#include <headrace/mirror.h>

#include "client/mirror/replica.h"

enum follower_phase { FOLLOWER_LISTING, FOLLOWER_REPLAYING, FOLLOWER_FOLLOWING, FOLLOWER_STOPPED };

struct follower {
    enum follower_phase phase;
    bool has_view, is_behind;
    struct replica view, draft;
    struct change_query query; /* the next; its groups lie in `groups` */
    uint8_t groups[CHANGE_GROUP_COUNT];
    uint64_t required_head;
    struct buffer pending; /* records of an operation that may go on in the next page */
    struct hr_error cause; /* of the stop */
};

/* Into zeroed memory, which must then stay where it is. It begins with a rebuild. */
void follower_init(struct follower *follower, unsigned groups);

/* Goes on from a view that was filled in. */
void follower_resume(struct follower *follower);

void follower_free(struct follower *follower);

/* Whether the server should hold the next query until it has news. */
bool follower_would_wait(const struct follower *follower);

/* Whether follower_take() might change the view with this page. */
bool follower_may_move(const struct follower *follower, const struct change_page *page);

/* Frees the view that a rebuild has replaced. No other thread can see it any more. */
void follower_tidy(struct follower *follower);

/* Takes the answer to `query`. Sets `*out` if the view has changed. */
MUST_USE enum hr_status follower_take(struct follower *follower, const struct change_page *page,
                                      const struct hr_mirror_event_info **out,
                                      struct hr_error *err);
