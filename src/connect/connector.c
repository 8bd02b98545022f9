/* A connector's state as others see it. */
#include <stdarg.h>
#include <stdlib.h>

#include "base/clock.h"
#include "connect/worker.h"

struct fault {
    struct map_entry entry;
    struct hr_error error;
    char part[];
};

static struct fault *fault_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct fault, entry) : NULL;
}

static void forget_faults(struct connector *connector)
{
    for (struct map_entry *entry; (entry = map_shift(&connector->faults)) != NULL;)
        free(fault_of(entry));
}

void connector_init(struct connector *connector, const struct runtime_config *host, size_t index)
{
    const struct connector_config *config = &host->connectors[index];
    *connector = (struct connector){.config = config, .host = host, .status.config = config};
    pthread_mutex_init(&connector->client_lock, NULL);
    pthread_mutex_init(&connector->lock, NULL);
    pthread_cond_init(&connector->wake, NULL);
}

void connector_destroy(struct connector *connector)
{
    forget_faults(connector);
    free(connector->lanes);
    pthread_cond_destroy(&connector->wake);
    pthread_mutex_destroy(&connector->lock);
    pthread_mutex_destroy(&connector->client_lock);
}

const char *connector_name(const struct connector *connector)
{
    return connector->config->name;
}

struct connector_topic connector_topic(const struct connector *connector)
{
    return connector->config->topic;
}

struct hr_client *connector_client(const struct connector *connector)
{
    return connector->client;
}

bool connector_is_checking(const struct connector *connector)
{
    return connector->is_checking;
}

bool connector_is_stopping(const struct connector *connector)
{
    return atomic_load(&connector->is_stopping);
}

void connector_ask_to_stop(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    atomic_store(&connector->is_stopping, true);
    pthread_cond_broadcast(&connector->wake);
    pthread_mutex_unlock(&connector->lock);
}

bool connector_pause(struct connector *connector, uint64_t duration_us)
{
    uint64_t until_us = clock_after(clock_steady_us(), duration_us);
    pthread_mutex_lock(&connector->lock);
    while (!connector_is_stopping(connector) && clock_steady_us() < until_us)
        clock_wait_until(&connector->wake, &connector->lock, until_us);
    pthread_mutex_unlock(&connector->lock);
    return !connector_is_stopping(connector);
}

void connector_log(const struct connector *connector, enum logger_level level, const char *format,
                   ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    logger_write(connector->host->logger, level, "%s: %s", connector_name(connector), message);
}

/* NULL if out of memory. */
static struct fault *add_fault(struct connector *connector, const char *part)
{
    size_t size = strlen(part);
    struct fault *fault = malloc(sizeof *fault + size + 1);
    if (fault != NULL && map_add(&connector->faults, &fault->entry,
                                 (struct bytes){memcpy(fault->part, part, size + 1), size}))
        return fault;
    free(fault);
    return NULL;
}

void connector_report(struct connector *connector, const char *part, const struct hr_error *error)
{
    pthread_mutex_lock(&connector->lock);
    struct fault *fault = fault_of(map_find(&connector->faults, bytes_of_text(part)));
    bool is_news = fault == NULL || strcmp(fault->error.message, error->message) != 0;
    if (fault == NULL)
        fault = add_fault(connector, part);
    if (fault != NULL)
        fault->error = *error;
    connector->status.failures += is_news;
    pthread_mutex_unlock(&connector->lock);
    if (is_news)
        connector_log(connector, LOGGER_ERROR, "%s: %s", part, error->message);
}

void connector_clear(struct connector *connector, const char *part)
{
    pthread_mutex_lock(&connector->lock);
    struct fault *fault = fault_of(map_find(&connector->faults, bytes_of_text(part)));
    if (fault != NULL)
        map_remove(&connector->faults, &fault->entry);
    pthread_mutex_unlock(&connector->lock);
    free(fault);
}

void connector_report_gap(struct connector *connector, uint64_t offsets, const char *format, ...)
{
    char message[sizeof connector->status.last_gap];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    connector_log(connector, LOGGER_ERROR, "%s", message);
    pthread_mutex_lock(&connector->lock);
    connector->status.gaps++;
    connector->status.gap_offsets += offsets;
    memcpy(connector->status.last_gap, message, strlen(message) + 1);
    pthread_mutex_unlock(&connector->lock);
}

void connector_enter(struct connector *connector, enum connector_state state,
                     const struct hr_error *error)
{
    struct connector_status *status = &connector->status;
    pthread_mutex_lock(&connector->lock);
    if (state != CONNECTOR_RUNNING)
        forget_faults(connector);
    status->state = state;
    status->failures += error != NULL;
    (void)snprintf(status->error, sizeof status->error, "%s", error != NULL ? error->message : "");
    pthread_mutex_unlock(&connector->lock);
}

void connector_note_health(struct connector *connector)
{
    connector->backoff_us = 0;
    enum connector_state state = connector->status.state; /* which no other thread changes */
    if (state == CONNECTOR_RUNNING)
        return;
    connector_enter(connector, CONNECTOR_RUNNING, NULL);
    connector_log(connector, LOGGER_INFO, "running%s", state == CONNECTOR_RETRYING ? " again" : "");
}

void connector_count(struct connector *connector, uint64_t messages, uint64_t bytes)
{
    pthread_mutex_lock(&connector->lock);
    connector->status.messages += messages;
    connector->status.bytes += bytes;
    pthread_mutex_unlock(&connector->lock);
}

void connector_count_dead_letter(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    connector->status.dead_letters++;
    pthread_mutex_unlock(&connector->lock);
}

void connector_set_lag(struct connector *connector, uint64_t splits, uint64_t lag)
{
    pthread_mutex_lock(&connector->lock);
    connector->status.splits = splits;
    connector->status.lag = lag;
    pthread_mutex_unlock(&connector->lock);
}

struct connector_status connector_status(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    struct connector_status status = connector->status;
    status.faulty_parts = map_count(&connector->faults);
    const struct fault *fault = fault_of(map_first(&connector->faults));
    if (fault != NULL && status.state == CONNECTOR_RUNNING) {
        struct hr_error shown = fault->error;
        error_prefix(&shown, "%s", fault->part);
        memcpy(status.error, shown.message, sizeof status.error);
        status.state = CONNECTOR_DEGRADED;
    }
    pthread_mutex_unlock(&connector->lock);
    return status;
}
