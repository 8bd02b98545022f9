/* What every command of `headrace` has in common. */
#pragma once

#include "base/compiler.h"

enum command_exit { COMMAND_OK = 0, COMMAND_FAILED = 1, COMMAND_USAGE = 2 };

/* Writes "headrace: MESSAGE" to standard error, with control characters escaped. */
void command_complain(const char *format, ...) PRINTF_LIKE(1);
