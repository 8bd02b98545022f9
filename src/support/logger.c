#include "support/logger.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum { MESSAGE_BYTES_MAX = 1024, LINE_BYTES_MAX = 2048 };

const char *const logger_level_names[] = {"debug", "info", "warn", "error", NULL};

static size_t format_prefix(char *line, size_t capacity, enum logger_level level)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    uint64_t now_us = clock_wall_us();
    time_t seconds = (time_t)(now_us / SECOND_US);
    struct tm utc;
    size_t used = strftime(line, capacity, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    return used + (size_t)snprintf(line + used, capacity - used, ".%03uZ %-5s ",
                                   (unsigned)(now_us % SECOND_US / MILLISECOND_US), names[level]);
}

void logger_write(const struct logger *logger, enum logger_level level, const char *format, ...)
{
    if (level < logger->level)
        return;
    char message[MESSAGE_BYTES_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    char line[LINE_BYTES_MAX];
    size_t prefix = format_prefix(line, sizeof line, level);
    size_t used = prefix + text_escape(line + prefix, sizeof line - prefix, bytes_of_text(message));
    if (logger->capture != NULL) {
        logger->capture(logger, level, line + prefix);
        return;
    }
    line[used++] = '\n';
    /* One write, so that the lines of different threads do not mix. */
    while (write(logger->fd, line, used) < 0 && errno == EINTR)
        continue;
}

bool logger_limit_allows(struct logger_limit *limit)
{
    uint64_t now_us = clock_steady_us();
    if (limit->count == 0 || now_us - limit->since_us >= 10 * SECOND_US)
        *limit = (struct logger_limit){.since_us = now_us};
    if (limit->count == 10)
        return false;
    limit->count++;
    return true;
}
