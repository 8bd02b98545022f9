#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

static void note_working(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    partition->retry_delay_us = 0;
    if (partition->has_fault && sync->options.fault != NULL)
        sync->options.fault(sync->options.context, &partition->view, NULL);
    partition->has_fault = false;
}

static void take_end(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t end)
{
    if (end < partition->position.offset) {
        partition_retry(sync, partition, NULL); /* which asks for its offsets, and judges */
        return;
    }
    note_working(sync, partition);
    if (end > partition->position.offset) {
        if (!anchor_trusts(sync, partition, end, 0))
            return;
        partition_advance(sync, partition, end);
    } else if (partition->is_checking) {
        anchor_note_same_log(sync, partition);
    }
    partition->is_at_end = true;
}

/* librdkafka goes on after a batch that it cannot read. We go back to the position instead. */
static void take_error(struct hr_kafka_sync *sync, struct sync_partition *partition,
                       rd_kafka_resp_err_t code, const char *text)
{
    struct hr_error error;
    (void)kafka_access_error(&sync->access, code, text, &error);
    error_prefix(&error, "read at offset %" PRIu64, partition->position.offset);
    partition_retry(sync, partition, &error);
}

static rd_kafka_resp_err_t read_headers(struct hr_kafka_sync *sync,
                                        const rd_kafka_message_t *message,
                                        struct hr_kafka_sync_record *record)
{
    rd_kafka_headers_t *headers = NULL;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return code == RD_KAFKA_RESP_ERR__NOENT ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
    size_t count = rd_kafka_header_cnt(headers);
    if (!array_reserve(&sync->headers, &sync->header_capacity, count, sizeof *sync->headers))
        return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    for (size_t i = 0; i < count && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++) {
        struct hr_kafka_sync_header *header = &sync->headers[i];
        code =
            rd_kafka_header_get_all(headers, i, &header->name, &header->value, &header->value_size);
    }
    record->headers = sync->headers;
    record->header_count = count;
    return code;
}

/* False if the caller turned it down. */
static bool take_record(struct hr_kafka_sync *sync, struct sync_partition *partition,
                        const rd_kafka_message_t *message)
{
    struct hr_kafka_sync_record record = {.offset = (uint64_t)message->offset,
                                          .time_ms = rd_kafka_message_timestamp(message, NULL),
                                          .key = message->key,
                                          .key_size = message->key_len,
                                          .value = message->payload,
                                          .value_size = message->len};
    const struct hr_kafka_sync_position after = {record.offset + 1, true, record.offset,
                                                 anchor_hash(&record)};
    if (record.offset < partition->position.offset) {
        anchor_check(sync, partition, record.offset, after.anchor_hash);
        return true;
    }
    if (!anchor_trusts(sync, partition, record.offset, after.anchor_hash))
        return true;
    rd_kafka_resp_err_t code = read_headers(sync, message, &record);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        take_error(sync, partition, code, NULL);
        return true;
    }
    note_working(sync, partition);
    partition->is_at_end = false;
    partition->topic->sampled_by = sync->measurement;
    partition->view.end_offset = MAX(partition->view.end_offset, after.offset);
    record.after = &after;
    if (!sync->options.record(sync->options.context, &partition->view, &record))
        return false;
    partition->position = after;
    partition->view.position = after.offset;
    return true;
}

static bool take_message(struct hr_kafka_sync *sync, struct sync_partition *partition,
                         const rd_kafka_message_t *message)
{
    if (partition == NULL || !partition->is_fetching || partition->request != REQUEST_NONE)
        return true;
    /* After this error librdkafka has stopped fetching, and ignores a seek. */
    if (partition->stale_batch == sync->batch_number &&
        message->err != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return true;
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
        return take_record(sync, partition, message);
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        take_end(sync, partition, (uint64_t)message->offset);
    else
        take_error(sync, partition, message->err, rd_kafka_message_errstr(message));
    return true;
}

static enum hr_status serve_batch(struct hr_kafka_sync *sync, struct hr_error *err)
{
    const rd_kafka_topic_t *topic = NULL;
    int32_t id = -1;
    struct sync_partition *partition = NULL;
    for (; sync->batch_next < sync->batch.count && !sync->is_stopped; sync->batch_next++) {
        rd_kafka_message_t *message = sync->batch.messages[sync->batch_next];
        if (message->rkt != topic || message->partition != id) {
            topic = message->rkt;
            id = message->partition;
            partition = topic != NULL && id >= 0
                            ? assignment_find(sync, rd_kafka_topic_name(topic), (uint32_t)id)
                            : NULL;
        }
        if (!take_message(sync, partition, message))
            return error_set(err, HR_CANCELLED, "a record was turned down");
        rd_kafka_message_destroy(message);
    }
    return HR_OK;
}

enum hr_status delivery_serve(struct hr_kafka_sync *sync, bool *out_any, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    do {
        if (sync->batch_next == sync->batch.count) {
            fetcher_take(sync->fetcher, &sync->batch);
            sync->batch_next = 0;
            sync->batch_number++;
            sync->batch_taken_us = clock_steady_us();
        }
        *out_any |= sync->batch.count > 0;
        status = serve_batch(sync, err);
    } while (status == HR_OK && !sync->batch.is_last && !sync->is_stopped);
    return status;
}

void delivery_discard(struct hr_kafka_sync *sync)
{
    while (sync->batch_next < sync->batch.count)
        rd_kafka_message_destroy(sync->batch.messages[sync->batch_next++]);
}
