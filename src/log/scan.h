/* Reads batches of one segment through a window, so that a run of small ones costs one read.
 *
 * Zero it, set `may_block`, and move it to a segment. HR_DAMAGED comes without a message, which the
 * caller has the context for. Bytes handed out last until the next call. */
#pragma once

#include "log/mark.h"

struct segment;

struct scan {
    bool may_block;
    struct segment *segment;
    uint32_t limit; /* nothing at or after this position is read */
    struct buffer window;
    uint32_t window_position;
    uint32_t ahead_bytes;
};

/* Takes a reference of its own. */
void scan_move(struct scan *scan, struct segment *segment, uint32_t limit);
void scan_free(struct scan *scan);

MUST_USE enum hr_status scan_bytes(struct scan *scan, uint32_t position, uint32_t size,
                                   struct bytes *out, struct hr_error *err);

/* The envelope of the batch after `mark`. */
MUST_USE enum hr_status scan_envelope(struct scan *scan, const struct mark *mark,
                                      struct envelope *out, struct hr_error *err);

/* Reads the whole of that batch and checks its body. */
MUST_USE enum hr_status scan_verify(struct scan *scan, const struct mark *mark,
                                    struct envelope *batch, struct hr_error *err);

/* Moves `mark`, which has no sound envelope after it, to the next that has, or to the limit. */
MUST_USE enum hr_status scan_skip_damage(struct scan *scan, struct mark *mark,
                                         struct hr_error *err);
