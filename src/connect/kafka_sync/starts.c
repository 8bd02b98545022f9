#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

#define RETRY_MIN_US (100 * MILLISECOND_US)
#define RETRY_MAX_US (5 * SECOND_US)
#define ROUND_US SECOND_US
/* A new leader's end can be behind for a moment. */
#define SHORT_END_PROOF_US SECOND_US
/* A leader's move or a new topic causes failures that soon pass. */
#define FAULT_AFTER_DELAY_US (800 * MILLISECOND_US)

void partition_publish(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    pthread_mutex_lock(&sync->lock);
    partition->listed = partition->view;
    pthread_mutex_unlock(&sync->lock);
}

void partition_stop(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    if (partition->is_fetching)
        (void)rd_kafka_consume_stop(partition->topic->handle, (int32_t)partition->view.id);
    partition->is_fetching = false;
    sync->start_at_us = 0;
}

void partition_retry(struct hr_kafka_sync *sync, struct sync_partition *partition,
                     const struct hr_error *error)
{
    partition_stop(sync, partition);
    partition->retry_at_us = clock_steady_us() + partition->retry_delay_us;
    if (error != NULL && partition->retry_delay_us >= FAULT_AFTER_DELAY_US &&
        !partition->has_fault) {
        partition->has_fault = true;
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s/%" PRIu32 ": %s",
                         partition->view.topic, partition->view.id, error->message);
        if (sync->options.fault != NULL)
            sync->options.fault(sync->options.context, &partition->view, error);
    }
    partition->retry_delay_us = MIN(MAX(2 * partition->retry_delay_us, RETRY_MIN_US), RETRY_MAX_US);
}

void partition_halt(struct hr_kafka_sync *sync, struct sync_partition *partition,
                    const char *format, ...)
{
    char evidence[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(evidence, sizeof evidence, format, arguments);
    va_end(arguments);
    partition_stop(sync, partition);
    partition->view.state = HR_KAFKA_SYNC_HALTED;
    partition_publish(sync, partition);
    if (sync->options.recreated != NULL)
        sync->options.recreated(sync->options.context, &partition->view, evidence);
    else
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_ERROR,
                         "%s/%" PRIu32 " was recreated or truncated, and is no longer read: %s",
                         partition->view.topic, partition->view.id, evidence);
}

void partition_advance(struct hr_kafka_sync *sync, struct sync_partition *partition,
                       uint64_t offset)
{
    partition->view.position = partition->position.offset = offset;
    partition->view.end_offset = MAX(partition->view.end_offset, offset);
    if (offset > 0 && sync->options.progress != NULL)
        sync->options.progress(sync->options.context, &partition->view, &partition->position);
}

static bool is_due(const struct sync_partition *partition, uint64_t now_us)
{
    return partition != NULL && !partition->is_fetching && partition->retry_at_us <= now_us &&
           partition->view.state != HR_KAFKA_SYNC_HALTED && partition->request == REQUEST_NONE;
}

static bool ask_caller(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    struct hr_kafka_sync_position position = {.offset = HR_KAFKA_SYNC_COMMITTED};
    if (sync->options.start != NULL && !sync->options.start(sync->options.context, &partition->view,
                                                            &position, &partition->view.context))
        return false;
    if (position.offset == HR_KAFKA_SYNC_COMMITTED && sync->commit_results == NULL)
        position.offset = HR_KAFKA_SYNC_OLDEST;
    position.has_anchor &= position.offset <= INT64_MAX && position.anchor_offset < position.offset;
    partition->position = position;
    partition->view.position = partition->view.end_offset =
        position.offset <= INT64_MAX ? position.offset : 0;
    partition->view.state = HR_KAFKA_SYNC_READING;
    partition->retry_delay_us = 0;
    partition_publish(sync, partition);
    return true;
}

static struct sync_partition *partition_at(const struct sync_topic *topic,
                                           const rd_kafka_topic_partition_list_t *list, int index)
{
    return topic->partitions[list->elems[index].partition];
}

static enum hr_status ask_group(struct hr_kafka_sync *sync, const struct sync_topic *topic,
                                rd_kafka_topic_partition_list_t *list, struct hr_error *err)
{
    bool is_needed = false;
    for (int i = 0; i < list->cnt; i++)
        is_needed |= partition_at(topic, list, i)->position.offset == HR_KAFKA_SYNC_COMMITTED;
    if (!is_needed)
        return HR_OK;
    rd_kafka_resp_err_t code = rd_kafka_committed(sync->control, list, sync->access.timeout_ms);
    for (int i = 0; i < list->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
        code = list->elems[i].err;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        enum hr_status status = kafka_access_error(&sync->access, code, NULL, err);
        error_prefix(err, "ask for the group's offsets");
        return status;
    }
    for (int i = 0; i < list->cnt; i++) {
        uint64_t *offset = &partition_at(topic, list, i)->position.offset;
        if (*offset == HR_KAFKA_SYNC_COMMITTED)
            *offset =
                list->elems[i].offset >= 0 ? (uint64_t)list->elems[i].offset : HR_KAFKA_SYNC_OLDEST;
    }
    return HR_OK;
}

/* Holds the position against Kafka's offsets. False if it cannot be read from. */
static bool place(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t oldest,
                  uint64_t end)
{
    struct hr_kafka_sync_position *position = &partition->position;
    partition->view.start_offset = oldest;
    partition->view.end_offset = end;
    if (position->offset == HR_KAFKA_SYNC_OLDEST) {
        partition_advance(sync, partition, oldest);
        return true;
    }
    partition->view.position = position->offset;
    if (position->offset > MAX(oldest, end)) {
        if (partition->short_since_us == 0)
            partition->short_since_us = clock_steady_us();
        if (clock_steady_us() - partition->short_since_us < SHORT_END_PROOF_US)
            partition_retry(sync, partition, NULL);
        else
            partition_halt(sync, partition, "it ends at offset %" PRIu64 ", and we are at %" PRIu64,
                           end, position->offset);
        return false;
    }
    partition->short_since_us = 0;
    position->has_anchor &= position->anchor_offset >= oldest;
    if (position->offset >= oldest)
        return true;
    if (sync->options.gap != NULL)
        sync->options.gap(sync->options.context, &partition->view, position->offset, oldest);
    else
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING,
                         "%s/%" PRIu32 ": offsets %" PRIu64 " to %" PRIu64 " were removed unread",
                         partition->view.topic, partition->view.id, position->offset, oldest - 1);
    partition_advance(sync, partition, oldest);
    return true;
}

static void fetch(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    const struct hr_kafka_sync_position *position = &partition->position;
    struct sync_topic *topic = partition->topic;
    bool is_wide = fetcher_bytes(sync->fetcher) > FETCH_BYTES_MIN;
    if (is_wide && topic->sampled_by == 0 && partition->view.end_offset > position->offset) {
        sync->needs_narrow_fetches = true;
        return;
    }
    if (topic->handle == NULL)
        topic->handle = rd_kafka_topic_new(fetcher_handle(sync->fetcher), topic->name, NULL);
    /* One wide reply could hold the last batches of all idle partitions, so theirs wait. */
    bool checks_later =
        is_wide && position->has_anchor && partition->view.end_offset <= position->offset;
    uint64_t from =
        position->has_anchor && !checks_later ? position->anchor_offset : position->offset;
    if (topic->handle == NULL ||
        rd_kafka_consume_start_queue(topic->handle, (int32_t)partition->view.id, (int64_t)from,
                                     fetcher_queue(sync->fetcher)) != 0) {
        struct hr_error error;
        (void)kafka_access_error(&sync->access, rd_kafka_last_error(), NULL, &error);
        partition_retry(sync, partition, &error);
        return;
    }
    partition->is_fetching = true;
    partition->is_checking = !checks_later;
    partition->interruptions = UINT64_MAX;
    partition->is_at_end = false;
    partition->vouched_offset = UINT64_MAX;
    partition->stale_batch = sync->batch_number;
}

/* The fetcher would take ten seconds to hear of a new partition by itself. Its threads may be
 * held, so the answer is not waited for. */
static void refresh_fetcher(const struct hr_kafka_sync *sync, const struct sync_topic *topic)
{
    const rd_kafka_metadata_t *metadata = NULL;
    if (topic->handle != NULL && rd_kafka_metadata(fetcher_handle(sync->fetcher), 0, topic->handle,
                                                   &metadata, 1) == RD_KAFKA_RESP_ERR_NO_ERROR)
        rd_kafka_metadata_destroy(metadata);
}

static void start_together(struct hr_kafka_sync *sync, const struct sync_topic *topic,
                           rd_kafka_topic_partition_list_t *oldest)
{
    struct hr_error error;
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_copy(oldest);
    enum hr_status status = ask_group(sync, topic, oldest, &error);
    if (status == HR_OK)
        status = kafka_access_offsets(&sync->access, sync->control, oldest,
                                      RD_KAFKA_OFFSET_BEGINNING, &error);
    if (status == HR_OK)
        status =
            kafka_access_offsets(&sync->access, sync->control, ends, RD_KAFKA_OFFSET_END, &error);
    for (int i = 0; i < oldest->cnt; i++) {
        struct sync_partition *partition = partition_at(topic, oldest, i);
        if (status != HR_OK)
            partition_retry(sync, partition, &error);
        else if (place(sync, partition, (uint64_t)oldest->elems[i].offset,
                       (uint64_t)ends->elems[i].offset))
            fetch(sync, partition);
        partition_publish(sync, partition);
    }
    rd_kafka_topic_partition_list_destroy(ends);
    if (status == HR_OK)
        refresh_fetcher(sync, topic);
    else /* The leader may have moved, or the topic have gone. */
        sync->refresh_at_us = MIN(sync->refresh_at_us, clock_steady_us() + RETRY_MIN_US);
}

/* With the others of its topic and leader, since one failure fails a whole question. */
static void start_with_neighbours(struct hr_kafka_sync *sync, const struct sync_partition *first,
                                  uint64_t now_us)
{
    const struct sync_topic *topic = first->topic;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    struct hr_error leaderless;
    error_format(&leaderless, HR_NOT_CONNECTED, "it has no leader");
    for (size_t id = 0; id < topic->capacity && !sync->is_stopped; id++) {
        struct sync_partition *partition = topic->partitions[id];
        if (!is_due(partition, now_us) || partition->leader != first->leader)
            continue;
        if (partition->view.state == HR_KAFKA_SYNC_WAITING && !ask_caller(sync, partition))
            partition_retry(sync, partition, NULL);
        else if (partition->leader < 0)
            partition_retry(sync, partition, &leaderless);
        else
            rd_kafka_topic_partition_list_add(list, topic->name, (int32_t)id);
    }
    if (list->cnt > 0 && !sync->is_stopped)
        start_together(sync, topic, list);
    rd_kafka_topic_partition_list_destroy(list);
}

void starts_serve(struct hr_kafka_sync *sync)
{
    uint64_t began_us = clock_steady_us(), next_us = UINT64_MAX;
    LIST_EACH (link, &sync->partitions) {
        struct sync_partition *partition = PARTITION_OF(link);
        if (is_due(partition, began_us) && !sync->is_stopped && !sync->needs_narrow_fetches &&
            clock_steady_us() - began_us < ROUND_US)
            start_with_neighbours(sync, partition, began_us);
        if (is_due(partition, UINT64_MAX))
            next_us = MIN(next_us, partition->retry_at_us);
    }
    sync->start_at_us = next_us;
}
