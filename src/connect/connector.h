/* What sources and sinks share. A connector has a thread of its own, on which all of its kind's
 * functions are called; they may block, but for no more than a few seconds at a time.
 *
 * When one of them fails, the runtime closes the connector, waits, and opens it again. Only these
 * statuses end it for good: HR_INVALID_ARGUMENT, HR_UNSUPPORTED, HR_INVALID_RECORD and HR_FENCED;
 * and HR_DENIED, HR_BAD_CREDENTIALS and HR_BAD_TOKEN unless it has run before. No error may hold a
 * secret. */
#pragma once

#include <headrace/headrace.h>

#include "base/bytes.h"
#include "support/settings.h"

struct connector;

struct connector_kind {
    const char *name;
    const struct settings_table *settings; /* the keys under `config` */
    size_t settings_size;

    /* Connects, and checks all that can be checked. `settings` outlasts the state. After a failure
     * it has nothing to close. */
    enum hr_status (*open)(struct connector *connector, const void *settings, void **out_state,
                           struct hr_error *err);
    void (*close)(void *state);
};

const char *connector_name(const struct connector *connector);

/* The names are NULL where the config has left them out. */
struct connector_topic {
    const char *stream, *topic;
};

struct connector_topic connector_topic(const struct connector *connector);

/* Open and logged in. It is another after each failure. */
struct hr_client *connector_client(const struct connector *connector);

/* Under --check, `open` must change nothing, and `close` follows it. */
bool connector_is_checking(const struct connector *connector);

/* Any thread. */
bool connector_is_stopping(const struct connector *connector);

/* Returns early, with false, if the connector is to stop. */
bool connector_pause(struct connector *connector, uint64_t duration_us);

/* Any thread. The line begins with the connector's name. */
void connector_log(const struct connector *connector, enum logger_level level, const char *format,
                   ...) PRINTF_LIKE(3);

/* A fault of one part, such as a topic, while the rest goes on. The status shows it until it is
 * cleared or the connector is opened again, and it is logged whenever it changes. Any thread. */
void connector_report(struct connector *connector, const char *part, const struct hr_error *error);
void connector_clear(struct connector *connector, const char *part);

/* Says that messages were removed before they could be read. The status counts them, and keeps the
 * last message, for as long as the process runs. Any thread. */
void connector_report_gap(struct connector *connector, uint64_t offsets, const char *format, ...)
    PRINTF_LIKE(3);
