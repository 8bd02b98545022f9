/* What sending needs of an hr_batch. */
#pragma once

#include <headrace/messages.h>

#include "base/buffer.h"

/* Appends the header of a batch that is not empty to `head`, and returns its messages. They stay
 * as they are until hr_batch_free() is called once more, which any thread may do. */
struct bytes batch_lend(struct hr_batch *batch, struct buffer *head);
