/* The log: one line an event, with time and level. Any thread.
 *
 * Control characters in a message are escaped, so names and other users' text can be passed as
 * they are. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

enum logger_level { LOGGER_DEBUG, LOGGER_INFO, LOGGER_WARN, LOGGER_ERROR };
enum logger_format { LOGGER_TEXT, LOGGER_JSON };

/* As settings name them. Each ends with NULL. */
extern const char *const logger_level_names[], *const logger_format_names[];

struct logger {
    enum logger_level level; /* lower ones are dropped */
    enum logger_format format;
    int fd;
    /* If set, receives each escaped message in place of `fd`. */
    void (*capture)(const struct logger *logger, enum logger_level level, const char *message);
};

void logger_write(const struct logger *logger, enum logger_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* Keeps what clients can cause from flooding the log. One thread's; zeroed memory is a fresh one.
 */
struct logger_limit {
    uint64_t since_us;
    unsigned count;
};

/* True ten times in ten seconds. */
bool logger_limit_allows(struct logger_limit *limit);

#define logger_debug(logger, ...) logger_write(logger, LOGGER_DEBUG, __VA_ARGS__)
#define logger_info(logger, ...) logger_write(logger, LOGGER_INFO, __VA_ARGS__)
#define logger_warn(logger, ...) logger_write(logger, LOGGER_WARN, __VA_ARGS__)
#define logger_error(logger, ...) logger_write(logger, LOGGER_ERROR, __VA_ARGS__)
