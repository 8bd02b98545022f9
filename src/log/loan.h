/* A verified batch, lent to a connection that sends it from its file.
 *
 * The connection may be slow, and the batch may leave memory meanwhile. So a check holds only for a
 * moment. After that the batch must still be in memory and trusted, or else the loan answers
 * -EINPROGRESS while a reader verifies it again. */
#pragma once

#include "base/output.h"
#include "log/mark.h"

enum { LOAN_CHECK_HOLDS_US = 20000 };

struct segment;

/* The batch between the two marks has just been checked. The loan keeps the segment and its log
 * alive. NULL if out of memory. */
MUST_USE struct source *loan_new(struct segment *segment, const struct mark *before,
                                 const struct mark *after);
