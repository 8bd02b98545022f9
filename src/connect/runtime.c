/* Each connector's thread: it connects, runs, and after a failure does both again. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/units.h"
#include "connect/worker.h"

/* After a stop, how long a connector may wait for a server that does not answer. */
enum { STOP_GRACE_SECONDS = 5 };

struct runtime {
    const struct runtime_config *config;
    atomic_size_t running_count;
    size_t started_count;
    struct worker {
        struct runtime *runtime;
        pthread_t thread;
        struct connector connector;
    } workers[];
};

static void set_client(struct connector *connector, struct hr_client *client)
{
    pthread_mutex_lock(&connector->client_lock);
    connector->client = client;
    pthread_mutex_unlock(&connector->client_lock);
}

static enum hr_status run_connected(struct connector *connector, struct hr_error *err)
{
    const struct connector_config *config = connector->config;
    if ((hr_client_features(connector->client) & HR_FEATURE_CHECKPOINTS) == 0)
        return error_set(err, HR_UNSUPPORTED,
                         "connectors need a login, and a Headrace server that stores checkpoints");
    enum hr_status status = config->dead_letter.topic != NULL
                                ? topic_check_writable(connector, config->dead_letter, err)
                                : HR_OK;
    if (status != HR_OK)
        return status;
    return config->source != NULL ? feed_run(connector, err) : drain_run(connector, err);
}

/* All that it learns from the server holds for one connection, so it never reconnects unnoticed. */
static enum hr_status run_once(struct connector *connector, struct hr_error *err)
{
    const struct server_access *server = connector->host->server;
    struct hr_client_options options = server->options;
    options.struct_size = sizeof options;
    options.no_reconnect = true;
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_create(server->url, &options, &client, err);
    set_client(connector, client);
    if (status == HR_OK)
        status = hr_client_open(client, err);
    if (status == HR_OK)
        status = run_connected(connector, err);
    set_client(connector, NULL);
    hr_client_close(client);
    return status;
}

static bool is_final(const struct connector *connector, enum hr_status status)
{
    if (status == HR_DENIED || status == HR_BAD_CREDENTIALS || status == HR_BAD_TOKEN)
        return !connector->has_opened;
    return status == HR_INVALID_ARGUMENT || status == HR_UNSUPPORTED ||
           status == HR_INVALID_RECORD || status == HR_FENCED;
}

static void log_end(const struct connector *connector, const struct hr_error *error)
{
    const char *place = connector->config->place;
    if (place != NULL && !connector->has_opened)
        logger_error(connector->host->logger, "%s: %s: %s", place, connector_name(connector),
                     error->message);
    else
        connector_log(connector, LOGGER_ERROR, "%s%s", error->status == HR_FENCED ? "fenced: " : "",
                      error->message);
}

/* It doubles, less up to a quarter, so that those who fail together do not retry together. */
static uint64_t next_backoff_us(struct connector *connector)
{
    const struct connector_config *config = connector->config;
    connector->backoff_us =
        MIN(MAX(2 * connector->backoff_us, config->backoff_min_us), config->backoff_max_us);
    uint64_t chance = 0;
    random_fill(&chance, sizeof chance);
    uint64_t backoff_ms = MAX(connector->backoff_us / MILLISECOND_US, 1U);
    return (backoff_ms - chance % (backoff_ms / 4 + 1)) * MILLISECOND_US;
}

static void supervise(struct connector *connector)
{
    while (!connector_is_stopping(connector)) {
        struct hr_error err = {0};
        err.status = run_once(connector, &err);
        if (err.status == HR_OK)
            continue;
        if (is_final(connector, err.status)) {
            connector_enter(connector, CONNECTOR_FAILED, &err);
            log_end(connector, &err);
            return;
        }
        if (connector_is_stopping(connector)) {
            connector_log(connector, LOGGER_WARN, "while stopping: %s", err.message);
            break;
        }
        uint64_t backoff_us = next_backoff_us(connector);
        connector_enter(connector, CONNECTOR_RETRYING, &err);
        connector_log(connector, LOGGER_WARN, "%s; trying again in %s", err.message,
                      units_format_duration(backoff_us).text);
        connector_pause(connector, backoff_us);
    }
    connector_enter(connector, CONNECTOR_STOPPED, NULL);
}

static void *work(void *context)
{
    struct worker *worker = context;
    const struct runtime_config *config = worker->runtime->config;
    supervise(&worker->connector);
    if (atomic_fetch_sub(&worker->runtime->running_count, 1) == 1 && config->ended != NULL)
        config->ended(config->context);
    return NULL;
}

bool runtime_check(const struct runtime_config *config)
{
    bool is_sound = true;
    for (size_t i = 0; i < config->connector_count; i++) {
        struct connector connector;
        connector_init(&connector, config, i);
        connector.is_checking = true;
        struct hr_error err = {0};
        err.status = run_once(&connector, &err);
        if (err.status == HR_OK)
            connector_log(&connector, LOGGER_INFO, "ok");
        else
            log_end(&connector, &err);
        is_sound &= err.status == HR_OK;
        connector_destroy(&connector);
    }
    return is_sound;
}

enum hr_status runtime_start(const struct runtime_config *config, struct runtime **out,
                             struct hr_error *err)
{
    struct runtime *runtime =
        calloc(1, sizeof *runtime + config->connector_count * sizeof *runtime->workers);
    if (runtime == NULL)
        return error_no_memory(err);
    runtime->config = config;
    atomic_init(&runtime->running_count, config->connector_count);
    for (size_t i = 0; i < config->connector_count; i++) {
        struct worker *worker = &runtime->workers[i];
        worker->runtime = runtime;
        connector_init(&worker->connector, config, i);
        int failure = pthread_create(&worker->thread, NULL, work, worker);
        if (failure != 0) {
            connector_destroy(&worker->connector);
            runtime_stop(runtime);
            return error_system(err, failure, "start a thread for %s", config->connectors[i].name);
        }
        (void)pthread_setname_np(worker->thread, "connector");
        runtime->started_count++;
    }
    *out = runtime;
    return HR_OK;
}

struct connector_status runtime_status(struct runtime *runtime, size_t index)
{
    return connector_status(&runtime->workers[index].connector);
}

static void cut_off(struct connector *connector)
{
    pthread_mutex_lock(&connector->client_lock);
    if (connector->client != NULL)
        hr_client_disconnect(connector->client);
    pthread_mutex_unlock(&connector->client_lock);
}

bool runtime_stop(struct runtime *runtime)
{
    for (size_t i = 0; i < runtime->started_count; i++)
        connector_ask_to_stop(&runtime->workers[i].connector);
    struct timespec deadline = {(time_t)(clock_wall_us() / SECOND_US) + STOP_GRACE_SECONDS, 0};
    bool is_sound = true;
    for (size_t i = 0; i < runtime->started_count; i++) {
        struct worker *worker = &runtime->workers[i];
        if (pthread_timedjoin_np(worker->thread, NULL, &deadline) == ETIMEDOUT) {
            cut_off(&worker->connector);
            pthread_join(worker->thread, NULL);
        }
        is_sound &= worker->connector.status.state != CONNECTOR_FAILED;
        connector_destroy(&worker->connector);
    }
    free(runtime);
    return is_sound;
}
