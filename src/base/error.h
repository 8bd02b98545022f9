/* Errors with context: the origin picks the status, each caller adds what it alone knows, and only
 * the top logs. `err` may be NULL everywhere. */
#pragma once

#include <headrace/status.h>

#include "base/compiler.h"

void error_format(struct hr_error *err, enum hr_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* Yields `status`, which it evaluates twice. A macro so that static analysis sees the result. */
#define error_set(err, status, ...) \
    (error_format(err, status, __VA_ARGS__), (enum hr_status)(status))

#define error_no_memory(err) error_set(err, HR_NO_MEMORY, "out of memory")

/* Appends the text of `errnum` and returns the status that matches it, never HR_OK. */
enum hr_status error_system(struct hr_error *err, int errnum, const char *format, ...)
    PRINTF_LIKE(3) __attribute__((cold));

/* Turns "cause" into "context: cause". */
void error_prefix(struct hr_error *err, const char *format, ...) PRINTF_LIKE(2);
