/* A stored batch for readers of Iggy's messages, whichever encoding it has. Any thread. */
#pragma once

#include "broker/consume.h"
#include "record/iggy_body.h"

struct frames {
    struct bytes bytes; /* until the next call on the cursor, or change to `converted` */
    bool is_stored;     /* then they are this range of the body */
    struct body_range range;
};

/* Frames among which the portion's messages lie, for the header of iggy_body_header(). If they end
 * before the batch does, so does the portion. Those that are not stored so are appended
 * to `converted`, and begin with the portion's first. */
MUST_USE enum hr_status frames_read(struct cursor *cursor, struct portion *portion,
                                    struct buffer *converted, struct frames *out,
                                    struct hr_error *err);
