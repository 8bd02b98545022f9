/* The inside of an hr_polled. A reply is checked whole when it arrives, so that walking through it
 * afterwards cannot fail. */
#pragma once

#include <headrace/messages.h>

#include "base/error.h"
#include "model/iggy_batch.h"
#include "net/frame.h"
#include "wire/iggy/client_codec.h"

struct hr_polled {
    struct iggy_poll_answer answer;
    uint64_t first_offset, end_offset; /* of its messages, if it has any */
    uint64_t last_time_us;

    struct frame frame;    /* the messages lie in this, */
    struct hr_batch *lent; /* or in this */
    struct reader batches; /* those after `batch` */
    struct iggy_batch_header batch;
    struct reader messages; /* what is left of it */
    struct hr_polled_message current;
};

/* Reads the rest of `body` as the reply to a poll for `count_max` messages, and takes over `frame`.
 * The caller frees `*out`, which may be set even if the reader or the call fails. */
MUST_USE enum hr_status polled_decode(struct reader *body, struct frame *frame, uint32_t count_max,
                                      bool verifies, struct hr_polled **out, struct hr_error *err);

/* The messages of a batch that is not empty. NULL if out of memory. */
struct hr_polled *polled_of_batch(struct hr_batch *batch, uint32_t partition);
