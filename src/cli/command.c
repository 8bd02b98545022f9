#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { MESSAGE_BYTES_MAX = 1024 };

void command_complain(const char *format, ...)
{
    char message[MESSAGE_BYTES_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    char escaped[2 * MESSAGE_BYTES_MAX];
    text_escape(escaped, sizeof escaped, bytes_of_text(message));
    (void)fprintf(stderr, "headrace: %s\n", escaped);
}
