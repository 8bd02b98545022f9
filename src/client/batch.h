/* What the library itself needs of an hr_batch. */
#pragma once

#include <headrace/messages.h>

#include "model/iggy_batch.h"

/* Adds frames of message_put(), whose times count from `origin_us`. The second takes over the whole
 * buffer, unless the batch has messages already. The caller sees to it that they fit. False if out
 * of memory, and the batch is then of no use. */
MUST_USE bool batch_add_frames(struct hr_batch *batch, struct bytes frames, uint64_t origin_us);
MUST_USE bool batch_take_frames(struct hr_batch *batch, struct buffer *frames, uint64_t origin_us);

/* The header and the messages of a batch that is not empty. They stay as they are until
 * hr_batch_free() is called once more, which any thread may do. */
struct bytes batch_lend(struct hr_batch *batch, struct iggy_batch_header *out_header);
