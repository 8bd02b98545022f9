/* Errors that the client raises where a server would, and that so carry Iggy's number. Any thread.
 * `err` may be NULL. */
#pragma once

#include "base/error.h"

/* For one that has been filled in. */
void error_add_code(struct hr_error *err, enum hr_status status);

/* As error_set(). */
#define error_set_with_code(err, status, ...) \
    (error_format(err, status, __VA_ARGS__), error_add_code(err, status), (enum hr_status)(status))

/* Sets one whose message is only its status, as in "topic not found". Returns `status`. */
enum hr_status error_of_status(struct hr_error *err, enum hr_status status);
