#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

#define COMMIT_INTERVAL_US SECOND_US

static enum hr_status refusal(struct hr_kafka_sync *sync, rd_kafka_resp_err_t code,
                              struct hr_error *err)
{
    bool has_members = code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
    enum hr_status status = kafka_access_error(
        &sync->access, code, has_members ? "consumers are using the group" : NULL, err);
    error_prefix(err, "commit offsets to Kafka");
    return status;
}

/* librdkafka finds the group's coordinator. */
static enum hr_status send_marks(struct hr_kafka_sync *sync, struct hr_error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    pthread_mutex_lock(&sync->lock);
    LIST_EACH (link, &sync->partitions) {
        const struct sync_partition *partition = PARTITION_OF(link);
        if (partition->marked != partition->committed)
            rd_kafka_topic_partition_list_add(list, partition->view.topic,
                                              (int32_t)partition->view.id)
                ->offset = (int64_t)partition->marked;
    }
    pthread_mutex_unlock(&sync->lock);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    if (list->cnt > 0) {
        code = rd_kafka_commit_queue(sync->control, list, sync->commit_results, NULL, NULL);
        sync->commits_in_flight += code == RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? HR_OK : refusal(sync, code, err);
}

/* What was not committed stays marked, and is sent again. */
static enum hr_status take_result(struct hr_kafka_sync *sync, int wait_ms, struct hr_error *err)
{
    rd_kafka_event_t *event =
        sync->commits_in_flight > 0 ? rd_kafka_queue_poll(sync->commit_results, wait_ms) : NULL;
    if (event == NULL)
        return HR_OK;
    sync->commits_in_flight--;
    const rd_kafka_resp_err_t whole = rd_kafka_event_error(event);
    rd_kafka_resp_err_t code = whole;
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    pthread_mutex_lock(&sync->lock);
    for (int i = 0; whole == RD_KAFKA_RESP_ERR_NO_ERROR && list != NULL && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *result = &list->elems[i];
        struct sync_partition *partition =
            assignment_find(sync, result->topic, (uint32_t)result->partition);
        if (result->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            code = result->err;
        else if (partition != NULL && partition->marked != 0)
            partition->committed = (uint64_t)result->offset;
    }
    pthread_mutex_unlock(&sync->lock);
    rd_kafka_event_destroy(event);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? HR_OK : refusal(sync, code, err);
}

void commits_serve(struct hr_kafka_sync *sync)
{
    if (sync->commit_results == NULL || clock_steady_us() < sync->commit_at_us)
        return;
    sync->commit_at_us = clock_steady_us() + COMMIT_INTERVAL_US;
    struct hr_error error;
    if (take_result(sync, 0, &error) != HR_OK)
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s", error.message);
    if (sync->commits_in_flight == 0 && send_marks(sync, &error) != HR_OK)
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s", error.message);
}

enum hr_status commits_flush(struct hr_kafka_sync *sync, struct hr_error *err)
{
    if (sync->commit_results == NULL)
        return HR_OK;
    /* One at a time, so that a retry of an older one cannot come last. */
    (void)take_result(sync, sync->access.timeout_ms, NULL);
    enum hr_status status = HR_OK;
    if (sync->commits_in_flight == 0) {
        status = send_marks(sync, err);
        if (status == HR_OK)
            status = take_result(sync, sync->access.timeout_ms, err);
    }
    return sync->commits_in_flight > 0 ? refusal(sync, RD_KAFKA_RESP_ERR__TIMED_OUT, err) : status;
}
