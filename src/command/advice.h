/* Turns an error into one that says what to do next. */
#pragma once

#include "command/command.h"

/* Turns "cause" into "cause; advice". */
void advice_add(struct hr_error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts a refusal in terms of what the call named. It may ask the server for similar names. */
void advice_explain(const struct call *call, struct hr_error *err);
