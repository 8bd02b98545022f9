#include "support/logger.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* A line has room for a backslash before every byte, and is still written to a pipe whole. */
enum { MESSAGE_BYTES_MAX = 1024, ESCAPED_BYTES_MAX = 2000, LINE_BYTES_MAX = 4096 };

const char *const logger_level_names[] = {"debug", "info", "warn", "error", NULL};
const char *const logger_format_names[] = {"text", "json", NULL};

struct timestamp {
    char text[40];
};

static struct timestamp format_now(void)
{
    uint64_t now_us = clock_wall_us();
    time_t seconds = (time_t)(now_us / SECOND_US);
    struct tm utc;
    struct timestamp now;
    size_t used =
        strftime(now.text, sizeof now.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    (void)snprintf(now.text + used, sizeof now.text - used, ".%03uZ",
                   (unsigned)(now_us % SECOND_US / MILLISECOND_US));
    return now;
}

/* In both of these `escaped` is UTF-8 without control characters, and the line has room for it. */
static size_t format_text(char *line, enum logger_level level, const char *escaped)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    return (size_t)snprintf(line, LINE_BYTES_MAX, "%s %-5s %s\n", format_now().text, names[level],
                            escaped);
}

static size_t format_json(char *line, enum logger_level level, const char *escaped)
{
    size_t used =
        (size_t)snprintf(line, LINE_BYTES_MAX, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"",
                         format_now().text, logger_level_names[level]);
    for (const char *c = escaped; *c != '\0'; c++) {
        if (*c == '"' || *c == '\\')
            line[used++] = '\\';
        line[used++] = *c;
    }
    return used + (size_t)snprintf(line + used, LINE_BYTES_MAX - used, "\"}\n");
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

    char escaped[ESCAPED_BYTES_MAX];
    text_escape(escaped, sizeof escaped, bytes_of_text(message));
    if (logger->capture != NULL) {
        logger->capture(logger, level, escaped);
        return;
    }
    char line[LINE_BYTES_MAX];
    size_t size = logger->format == LOGGER_JSON ? format_json(line, level, escaped)
                                                : format_text(line, level, escaped);
    /* One write, so that the lines of different threads do not mix. */
    while (write(logger->fd, line, size) < 0 && errno == EINTR)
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
