/* Running a source. Appends follow each other without waiting, as the server takes none of a
 * split's after one that has failed. */
#include "connect/feed.h"

#include <stdlib.h>

#include "base/clock.h"

#define FLYING_BYTES_MAX (8 * MIB)
#define PING_INTERVAL_US SECOND_US

enum { FLYING_COUNT_MAX = 512 };

struct flight {
    struct split *split;
    struct load load;
};

void load_free(struct load *load)
{
    hr_batch_free(load->batch);
    buffer_free(&load->records);
    *load = (struct load){0};
}

/* Needs the lock. */
static void fail(struct split *split, const struct hr_error *error)
{
    if (split->has_failed || split->is_closed)
        return;
    split->has_failed = true;
    split->failure = malloc(sizeof *split->failure);
    if (split->failure != NULL)
        *split->failure = *error;
    list_append(&split->feed->failed, &split->failed_link);
}

/* Any thread. */
static void land(void *context, const struct hr_error *error)
{
    struct flight *flight = context;
    struct feed *feed = flight->split->feed;
    size_t bytes = flight->load.bytes;
    if (error == NULL)
        connector_count(feed->connector, flight->load.count, bytes);
    load_free(&flight->load);
    pthread_mutex_lock(&feed->lock);
    if (error != NULL)
        fail(flight->split, error);
    else
        feed->landed_us = clock_steady_us();
    split_release(flight->split);
    feed->flying_count--;
    feed->flying_bytes -= bytes;
    pthread_cond_signal(&feed->landed);
    pthread_mutex_unlock(&feed->lock);
    free(flight);
}

/* False if the split has failed, so that there is no use in sending. */
static bool clear_for_flight(struct split *split, bool has_memory)
{
    struct feed *feed = split->feed;
    pthread_mutex_lock(&feed->lock);
    while (feed->flying_count >= FLYING_COUNT_MAX || feed->flying_bytes >= FLYING_BYTES_MAX)
        pthread_cond_wait(&feed->landed, &feed->lock);
    if (!has_memory)
        fail(split, &(struct hr_error){.status = HR_NO_MEMORY, .message = "out of memory"});
    bool may_fly = !split->has_failed;
    if (may_fly) {
        split->references++;
        feed->flying_count++;
        feed->flying_bytes += split->load.bytes;
    }
    pthread_mutex_unlock(&feed->lock);
    return may_fly;
}

void feed_send(struct split *split)
{
    if (!split->is_loaded)
        return;
    struct feed *feed = split->feed;
    struct load *load = &split->load;
    list_remove(&split->loaded_link);
    split->is_loaded = split->is_synced = false;
    feed->loaded_bytes -= load->bytes;
    if (load->records.size > 0)
        kafka_builder_finish(&split->builder, &(struct envelope){.base_offset = load->base_offset},
                             split->end);
    struct flight *flight = malloc(sizeof *flight);
    bool has_memory = flight != NULL && !load->records.failed && !split->position.failed;
    if (!clear_for_flight(split, has_memory) || flight == NULL) {
        load_free(load);
        free(flight);
        return;
    }
    *flight = (struct flight){split, *load};
    struct hr_append_options append = {.struct_size = sizeof append,
                                       .source = split->source,
                                       .partition = split->partition,
                                       .ticket = split->ticket,
                                       .sequence = split->sequence++,
                                       .position = split->position.data,
                                       .position_size = split->position.size,
                                       .batch = load->batch,
                                       .kafka_batch = load->records.data,
                                       .kafka_batch_size = load->records.size,
                                       .end_offset =
                                           split->is_copy && load->count == 0 ? split->end : 0};
    *load = (struct load){0};
    struct hr_error err;
    if (hr_append_async(feed->connector->client, topic_ref(split->topic), &append, land, flight,
                        &err) != HR_OK)
        land(flight, &err);
}

void feed_send_all(struct feed *feed)
{
    while (!list_is_empty(&feed->loaded))
        feed_send(CONTAINER_OF(feed->loaded.next, struct split, loaded_link));
}

static void wait_for_landings(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    while (feed->flying_count > 0)
        pthread_cond_wait(&feed->landed, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
}

bool split_is_sound(const struct split *split)
{
    pthread_mutex_lock(&split->feed->lock);
    bool has_failed = split->has_failed;
    pthread_mutex_unlock(&split->feed->lock);
    return !has_failed;
}

static bool concerns_all(const struct feed *feed, enum hr_status status)
{
    return feed->connector->config->source->split_failed == NULL ||
           (status >= HR_TIMEOUT && status <= HR_UNAUTHENTICATED) || status == HR_DISK_FULL ||
           status == HR_NO_MEMORY;
}

/* Needs the lock. */
static enum hr_status failure_of(const struct split *split, struct hr_error *err)
{
    if (split->failure == NULL)
        return error_no_memory(err);
    *err = *split->failure;
    error_prefix(err, "%s", split->name);
    return err->status;
}

enum hr_status source_commit(struct connector *connector, struct hr_error *err)
{
    struct feed *feed = connector->feed;
    feed_send_all(feed);
    wait_for_landings(feed);
    LIST_EACH (link, &feed->splits) {
        struct split *split = CONTAINER_OF(link, struct split, link);
        struct hr_error cause;
        bool has_failed = !split->is_synced && split_is_sound(split) &&
                          hr_partition_sync(connector->client, topic_ref(split->topic),
                                            split->partition, &cause) != HR_OK;
        split->is_synced = true;
        pthread_mutex_lock(&feed->lock);
        if (has_failed)
            fail(split, &cause);
        enum hr_status status = split->has_failed ? failure_of(split, &cause) : HR_OK;
        pthread_mutex_unlock(&feed->lock);
        if (status != HR_OK && concerns_all(feed, status))
            return error_set(err, status, "%s", cause.message);
    }
    return HR_OK;
}

static enum hr_status tell_of_failures(struct feed *feed, void *state, struct hr_error *err)
{
    for (;;) {
        struct split *split = NULL;
        enum hr_status status = HR_OK;
        pthread_mutex_lock(&feed->lock);
        if (!list_is_empty(&feed->failed)) {
            split = CONTAINER_OF(list_shift(&feed->failed), struct split, failed_link);
            status = failure_of(split, err);
        }
        pthread_mutex_unlock(&feed->lock);
        if (split == NULL || concerns_all(feed, status))
            return status;
        feed->connector->config->source->split_failed(state, split, err);
    }
}

/* While it has nothing to send, only a ping finds out that the server has gone. */
static enum hr_status watch_health(struct feed *feed, uint64_t *pinged_us, struct hr_error *err)
{
    pthread_mutex_lock(&feed->lock);
    bool is_idle = feed->flying_count == 0;
    bool is_well = list_is_empty(&feed->failed) && (is_idle || feed->landed_us != 0);
    uint64_t heard_us = MAX(feed->landed_us, *pinged_us);
    pthread_mutex_unlock(&feed->lock);
    connector_set_lag(feed->connector, feed->split_count, feed->lag);
    if (is_well)
        connector_note_health(feed->connector);
    if (!is_idle || clock_steady_us() < heard_us + PING_INTERVAL_US)
        return HR_OK;
    *pinged_us = clock_steady_us();
    return hr_ping(feed->connector->client, err);
}

static enum hr_status read_until_stopped(struct feed *feed, void *state, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    uint64_t pinged_us = clock_steady_us();
    while (status == HR_OK && !connector_is_stopping(feed->connector)) {
        status = feed->connector->config->source->read(state, err);
        feed_send_all(feed);
        if (status == HR_OK)
            status = tell_of_failures(feed, state, err);
        if (status == HR_OK)
            status = watch_health(feed, &pinged_us, err);
    }
    wait_for_landings(feed);
    return status == HR_OK ? tell_of_failures(feed, state, err) : status;
}

enum hr_status feed_run(struct connector *connector, struct hr_error *err)
{
    const struct connector_config *config = connector->config;
    enum hr_status status =
        config->source->names_topics ? HR_OK : topic_check_writable(connector, config->topic, err);
    if (status != HR_OK)
        return status;
    struct feed feed = {.connector = connector,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .landed = PTHREAD_COND_INITIALIZER};
    list_init(&feed.splits);
    list_init(&feed.loaded);
    list_init(&feed.failed);
    connector->feed = &feed;
    void *state = NULL;
    status = config->source->base.open(connector, config->settings, &state, err);
    if (status == HR_OK) {
        connector->has_opened = true;
        if (!connector->is_checking)
            status = read_until_stopped(&feed, state, err);
        config->source->base.close(state);
    }
    wait_for_landings(&feed);
    while (!list_is_empty(&feed.splits))
        split_close(CONTAINER_OF(feed.splits.next, struct split, link));
    buffer_free(&feed.scratch);
    pthread_cond_destroy(&feed.landed);
    pthread_mutex_destroy(&feed.lock);
    connector->feed = NULL;
    return status;
}
