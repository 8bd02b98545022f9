#include "connect/kafka_sync/sync.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/clock.h"
#include "connect/kafka_sync/own_broker.h"

#define REFRESH_INTERVAL_US (5 * SECOND_US)
#define MEASUREMENT_US (10 * SECOND_US)
#define UPKEEP_INTERVAL_US (100 * MILLISECOND_US)

enum { STRUCT_SIZE_MAX = 4096, SOCKET_TIMEOUT_MS_MIN = 2000, SOCKET_TIMEOUT_MS_MAX = 300000 };

/* Opening and closing. */

static enum hr_status read_options(const struct hr_kafka_sync_options *given,
                                   struct hr_kafka_sync_options *out, struct hr_error *err)
{
    if (given == NULL || given->struct_size < sizeof(size_t) ||
        given->struct_size > STRUCT_SIZE_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "struct_size must be the size of its struct");
    if (given->struct_size > sizeof *out &&
        !bytes_are_zero((const uint8_t *)(given + 1), given->struct_size - sizeof *out))
        return error_set(err, HR_UNSUPPORTED,
                         "a field is set that libheadrace-kafka-sync " HEADRACE_VERSION
                         " does not have");
    memcpy(out, given, MIN(sizeof *out, given->struct_size));
    if (out->broker == NULL || out->record == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "a sync needs a broker and a record callback");
    if (out->group != NULL && out->group[0] == '\0')
        return error_set(err, HR_INVALID_ARGUMENT, "the group's name is empty");
    if (out->refresh_interval_us == 0)
        out->refresh_interval_us = REFRESH_INTERVAL_US;
    return own_broker_check(out->broker, out->advertised_address, out->all, err);
}

static enum hr_status open_control(struct hr_kafka_sync *sync, struct hr_error *err)
{
    const char *group = sync->options.group;
    char timeout_ms[16]; /* so that a broker that hangs is left for another */
    (void)snprintf(timeout_ms, sizeof timeout_ms, "%d",
                   MIN(MAX(sync->access.timeout_ms, SOCKET_TIMEOUT_MS_MIN), SOCKET_TIMEOUT_MS_MAX));
    // clang-format off
    const char *const own[] = {
        "isolation.level", "read_committed",
        "socket.timeout.ms", timeout_ms,
        group != NULL ? "group.id" : NULL, group,
        NULL,
    };
    // clang-format on
    rd_kafka_conf_t *conf = NULL;
    enum hr_status status = kafka_access_configure(&sync->access, own, &conf, err);
    if (status == HR_OK)
        status = kafka_access_open(&sync->access, conf, &sync->control, err);
    if (status == HR_OK && group != NULL)
        sync->commit_results = rd_kafka_queue_new(sync->control);
    return status;
}

static enum hr_status find_broker(struct hr_kafka_sync *sync, struct hr_error *err)
{
    const rd_kafka_metadata_t *metadata = NULL;
    enum hr_status status = kafka_access_metadata(&sync->access, sync->control, &metadata, err);
    if (status != HR_OK)
        return status;
    kafka_access_cluster_id(sync->control, sync->cluster_id);
    if (!sync->options.all)
        status = own_broker_find(metadata, sync->options.broker, sync->options.advertised_address,
                                 &sync->broker_id, err);
    rd_kafka_metadata_destroy(metadata);
    if (status == HR_OK && !sync->options.all)
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_INFO, "attached to broker %" PRId32,
                         sync->broker_id);
    return status;
}

static enum hr_status set_up(struct hr_kafka_sync *sync, struct hr_error *err)
{
    sync->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (sync->wake_fd < 0)
        return error_system(err, errno, "make an event descriptor");
    enum hr_status status =
        topic_filter_init(&sync->filter, sync->options.include, sync->options.exclude, err);
    if (status == HR_OK)
        status = kafka_access_init(&sync->access, &sync->options, err);
    if (status == HR_OK)
        status = fetcher_open(&sync->access, FETCH_BYTES_MIN, sync->wake_fd, &sync->fetcher, err);
    if (status == HR_OK)
        status = open_control(sync, err);
    return status == HR_OK ? find_broker(sync, err) : status;
}

enum hr_status hr_kafka_sync_open(const struct hr_kafka_sync_options *options,
                                  struct hr_kafka_sync **out, struct hr_error *err)
{
    struct hr_kafka_sync_options known = {0};
    enum hr_status status = read_options(options, &known, err);
    if (status != HR_OK)
        return status;
    struct hr_kafka_sync *sync = malloc(sizeof *sync);
    if (sync == NULL)
        return error_no_memory(err);
    *sync = (struct hr_kafka_sync){
        .options = known, .measurement = 1, .broker_id = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&sync->partitions);
    status = set_up(sync, err);
    if (status != HR_OK)
        (void)hr_kafka_sync_close(sync, NULL);
    else
        *out = sync;
    return status;
}

enum hr_status hr_kafka_sync_close(struct hr_kafka_sync *sync, struct hr_error *err)
{
    if (sync == NULL)
        return HR_OK;
    enum hr_status status = commits_flush(sync, err);
    delivery_discard(sync);
    assignment_free(sync);
    fetcher_close(sync->fetcher);
    if (sync->commit_results != NULL)
        rd_kafka_queue_destroy(sync->commit_results);
    kafka_access_close(sync->control);
    kafka_access_free(&sync->access);
    topic_filter_free(&sync->filter);
    if (sync->wake_fd >= 0)
        close(sync->wake_fd);
    free(sync->headers);
    free(sync);
    return status;
}

/* Polling. */

static void measure_anew(struct hr_kafka_sync *sync)
{
    fetcher_measure_anew(sync->fetcher);
    sync->measurement++;
    sync->measured_since_us = clock_steady_us();
}

/* A handle's sizes are fixed, so it takes a new one to change them. */
static enum hr_status resize_fetches(struct hr_kafka_sync *sync, size_t bytes, struct hr_error *err)
{
    struct fetcher *fetcher = NULL;
    enum hr_status status = fetcher_open(&sync->access, bytes, sync->wake_fd, &fetcher, err);
    if (status != HR_OK)
        return status;
    kafka_access_log(&sync->access, HR_KAFKA_SYNC_DEBUG, "fetching %zu bytes at a time", bytes);
    delivery_discard(sync);
    LIST_EACH (link, &sync->partitions)
        partition_stop(sync, PARTITION_OF(link));
    MAP_EACH (entry, &sync->topics) {
        struct sync_topic *topic = CONTAINER_OF(entry, struct sync_topic, entry);
        if (topic->handle != NULL)
            rd_kafka_topic_destroy(topic->handle);
        topic->handle = NULL;
    }
    fetcher_close(sync->fetcher);
    sync->fetcher = fetcher;
    measure_anew(sync);
    sync->needs_narrow_fetches = false;
    return HR_OK;
}

/* Fetches widen only when each topic that is behind has been seen. */
static enum hr_status adapt_fetches(struct hr_kafka_sync *sync, struct hr_error *err)
{
    bool all_are_sampled = true, all_are_at_end = true, any_is_sampled = false;
    LIST_EACH (link, &sync->partitions) {
        const struct sync_partition *partition = PARTITION_OF(link);
        any_is_sampled |= partition->topic->sampled_by == sync->measurement;
        if (!partition->is_fetching || partition->is_at_end)
            continue;
        all_are_at_end = false;
        all_are_sampled &= partition->topic->sampled_by == sync->measurement;
    }
    size_t bytes = fetcher_bytes(sync->fetcher), better = fetcher_better_bytes(sync->fetcher);
    if (better < bytes || (better > bytes && all_are_sampled && any_is_sampled))
        return resize_fetches(sync, better, err);
    if (all_are_at_end ||
        (all_are_sampled && clock_steady_us() - sync->measured_since_us >= MEASUREMENT_US))
        measure_anew(sync);
    return HR_OK;
}

static enum hr_status keep_up(struct hr_kafka_sync *sync, struct hr_error *err)
{
    sync->upkeep_at_us = clock_steady_us() + UPKEEP_INTERVAL_US;
    rd_kafka_t *fetching = fetcher_handle(sync->fetcher);
    rd_kafka_poll(fetching, 0);
    rd_kafka_poll(sync->control, 0);
    commits_serve(sync);
    anchors_watch(sync);
    LIST_EACH (link, &sync->partitions) {
        struct sync_partition *partition = PARTITION_OF(link);
        if (!partition->is_fetching)
            continue;
        int64_t oldest = -1, end = -1;
        (void)rd_kafka_get_watermark_offsets(fetching, partition->view.topic,
                                             (int32_t)partition->view.id, &oldest, &end);
        if (oldest >= 0)
            partition->view.start_offset = (uint64_t)oldest;
        if (end >= 0)
            partition->view.end_offset = MAX((uint64_t)end, partition->view.position);
        partition_publish(sync, partition);
    }
    return adapt_fetches(sync, err);
}

static enum hr_status do_what_is_due(struct hr_kafka_sync *sync, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    assignment_serve_requests(sync);
    if (clock_steady_us() >= sync->refresh_at_us)
        status = assignment_refresh(sync, err);
    if (status == HR_OK && sync->needs_narrow_fetches)
        status = resize_fetches(sync, FETCH_BYTES_MIN, err);
    if (status == HR_OK && clock_steady_us() >= sync->upkeep_at_us)
        status = keep_up(sync, err);
    /* While the cluster is out of reach, each question would only run out its time. */
    if (status == HR_OK && clock_steady_us() >= sync->start_at_us && !sync->has_fault)
        starts_serve(sync);
    return status;
}

static void sleep_until(const struct hr_kafka_sync *sync, uint64_t deadline_us)
{
    uint64_t until_us = MIN(MIN(deadline_us, sync->upkeep_at_us), sync->refresh_at_us);
    if (!sync->has_fault)
        until_us = MIN(until_us, sync->start_at_us);
    uint64_t now_us = clock_steady_us();
    struct pollfd wake = {.fd = sync->wake_fd, .events = POLLIN};
    eventfd_t count = 0;
    if (until_us > now_us && poll(&wake, 1, (int)((until_us - now_us) / MILLISECOND_US) + 1) > 0)
        (void)eventfd_read(sync->wake_fd, &count);
}

enum hr_status hr_kafka_sync_poll(struct hr_kafka_sync *sync, uint64_t wait_us,
                                  struct hr_error *err)
{
    uint64_t deadline_us = clock_after(clock_steady_us(), wait_us);
    while (!sync->is_stopped) {
        bool any = false;
        enum hr_status status = do_what_is_due(sync, err);
        if (status == HR_OK)
            status = delivery_serve(sync, &any, err);
        if (status != HR_OK || any || clock_steady_us() >= deadline_us)
            return status;
        sleep_until(sync, deadline_us);
    }
    return error_set(err, HR_CANCELLED, "the sync was stopped");
}

enum hr_status hr_kafka_sync_run(struct hr_kafka_sync *sync, struct hr_error *err)
{
    struct hr_error error;
    enum hr_status status = HR_OK;
    while (status == HR_OK)
        status = hr_kafka_sync_poll(sync, UINT64_MAX, &error);
    if (status == HR_CANCELLED && sync->is_stopped)
        return HR_OK;
    return error_set(err, status, "%s", error.message);
}

/* From any thread. */

static void wake(const struct hr_kafka_sync *sync)
{
    int saved = errno;
    (void)eventfd_write(sync->wake_fd, 1);
    errno = saved;
}

void hr_kafka_sync_stop(struct hr_kafka_sync *sync)
{
    sync->is_stopped = true;
    wake(sync);
}

/* On success the caller holds the lock. */
static enum hr_status lock_partition(struct hr_kafka_sync *sync, const char *topic, uint32_t id,
                                     struct sync_partition **out, struct hr_error *err)
{
    if (topic == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "the topic is NULL");
    pthread_mutex_lock(&sync->lock);
    *out = assignment_find(sync, topic, id);
    if (*out != NULL)
        return HR_OK;
    pthread_mutex_unlock(&sync->lock);
    return error_set(err, HR_NOT_FOUND, "%s/%" PRIu32 " is not one of the sync's partitions", topic,
                     id);
}

enum hr_status hr_kafka_sync_mark(struct hr_kafka_sync *sync, const char *topic, uint32_t partition,
                                  uint64_t offset, struct hr_error *err)
{
    if (offset >= INT64_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "no record has offset %" PRIu64, offset);
    struct sync_partition *found = NULL;
    enum hr_status status = lock_partition(sync, topic, partition, &found, err);
    if (status != HR_OK)
        return status;
    found->marked = offset + 1;
    pthread_mutex_unlock(&sync->lock);
    return HR_OK;
}

static enum hr_status request(struct hr_kafka_sync *sync, const char *topic, uint32_t partition,
                              enum request what, struct hr_error *err)
{
    struct sync_partition *found = NULL;
    enum hr_status status = lock_partition(sync, topic, partition, &found, err);
    if (status != HR_OK)
        return status;
    if (found->request < what)
        found->request = what;
    sync->has_requests = true;
    pthread_mutex_unlock(&sync->lock);
    wake(sync);
    return HR_OK;
}

enum hr_status hr_kafka_sync_restart(struct hr_kafka_sync *sync, const char *topic,
                                     uint32_t partition, struct hr_error *err)
{
    return request(sync, topic, partition, REQUEST_RESTART, err);
}

enum hr_status hr_kafka_sync_drop(struct hr_kafka_sync *sync, const char *topic, uint32_t partition,
                                  struct hr_error *err)
{
    return request(sync, topic, partition, REQUEST_DROP, err);
}

void hr_kafka_sync_verify(struct hr_kafka_sync *sync, const char *topic)
{
    pthread_mutex_lock(&sync->lock);
    struct map_entry *entry = topic != NULL ? map_find(&sync->topics, bytes_of_text(topic)) : NULL;
    if (entry != NULL)
        CONTAINER_OF(entry, struct sync_topic, entry)->wants_check = true;
    pthread_mutex_unlock(&sync->lock);
}

enum hr_status hr_kafka_sync_list(struct hr_kafka_sync *sync,
                                  const struct hr_kafka_sync_partition **out, struct hr_error *err)
{
    struct arena arena = {0};
    const struct hr_kafka_sync_partition *list = NULL, **end = &list;
    pthread_mutex_lock(&sync->lock);
    MAP_EACH (entry, &sync->topics) {
        const struct sync_topic *topic = CONTAINER_OF(entry, struct sync_topic, entry);
        const char *name = arena_copy(&arena, bytes_of_text(topic->name));
        for (size_t id = 0; id < topic->capacity; id++) {
            struct hr_kafka_sync_partition *copy =
                topic->partitions[id] != NULL ? arena_allocate(&arena, sizeof *copy) : NULL;
            if (copy == NULL)
                continue;
            *copy = topic->partitions[id]->listed;
            copy->topic = name;
            copy->next = NULL;
            *end = copy;
            end = &copy->next;
        }
    }
    pthread_mutex_unlock(&sync->lock);
    if (arena.failed) {
        arena_free(arena.any);
        return error_no_memory(err);
    }
    *out = list;
    return HR_OK;
}

void hr_kafka_sync_list_free(const struct hr_kafka_sync_partition *list)
{
    arena_free(list);
}

int32_t hr_kafka_sync_broker_id(const struct hr_kafka_sync *sync)
{
    return sync->broker_id;
}

const char *hr_kafka_sync_cluster_id(const struct hr_kafka_sync *sync)
{
    return sync->cluster_id;
}
