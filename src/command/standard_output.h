/* Writing to standard output past stdio, for commands that must know what has been taken. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* HR_CANCELLED says that the reader has gone, or that a signal came while it stalled. */
MUST_USE enum hr_status standard_output_write(struct bytes bytes, struct hr_error *err);

/* Whether it is a pipe or socket that has been closed at the other end. */
bool standard_output_is_unread(void);
