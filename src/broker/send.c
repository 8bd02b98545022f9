#include "broker/send.h"

#include <inttypes.h>

#include "broker/internal.h"
#include "broker/view.h"
#include "log/producers.h"
#include "record/gateway.h"

enum { SESSION_BITS = 43 }; /* Iggy's clients take no higher session */

/* A retry has to go where its first attempt went. */
static uint32_t next_turn(const struct broker_send *send, struct topic *topic)
{
    if (send->request_number == 0)
        return atomic_fetch_add(&topic->turn, 1);
    uint64_t request[] = {send->call.client->session, send->request_number};
    return (uint32_t)checksum(request, sizeof request);
}

static uint32_t choose_partition(const struct broker_send *send, struct topic *topic)
{
    struct partitioning partitioning = send->partitioning;
    if (partitioning.kind == PARTITIONING_ID || topic->partition_count == 0)
        return partitioning.id;
    uint32_t number = partitioning.kind == PARTITIONING_KEY
                          ? checksum_of_key(partitioning.key.data, partitioning.key.size)
                          : next_turn(send, topic);
    return number % topic->partition_count;
}

static void after_append(struct log_append *append)
{
    struct broker_send *send = CONTAINER_OF(append, struct broker_send, append);
    send->base_offset = append->envelope.base_offset;
    send->call.status = append->status;
    if (append->status == HR_OUT_OF_SEQUENCE && send->request_number != 0 &&
        !send->draft.producer.is_present)
        send->call.status = HR_REQUEST_TOO_OLD;
    if (send->inflation_budget != NULL)
        send->start_offset = (int64_t)log_state(send->partition->log).start;
    iggy_draft_free(&send->draft);
    partition_release(send->partition);
    send->call.done(&send->call);
}

static enum hr_status check_writer(const struct topic *topic, bool is_copy, struct hr_error *err)
{
    if (is_copy == (topic_options_get(&topic->options, TOPIC_KAFKA_SYNC) == KAFKA_SYNC_ON))
        return HR_OK;
    return error_set(err, HR_AGAINST_POLICY, "topic '%.*s' %s", BYTES_TEXT(topic->item.name),
                     is_copy ? "takes no copies, as its kafka_sync is not on"
                             : "is a copy of a Kafka topic, until `headrace kafka-sync promote`");
}

static enum hr_status begin(struct broker_send *send, bool writes)
{
    struct broker_call *call = &send->call;
    send->partition = NULL;
    send->start_offset = -1;
    send->draft = (struct iggy_draft){0};
    send->append = (struct log_append){.keep_offset = send->source.is_copy,
                                       .durable = send->source.durable,
                                       .turn = send->source.turn,
                                       .executor = call->executor,
                                       .done = after_append,
                                       .err = &call->err};
    struct view view;
    enum hr_status status = view_open(&view, call->client, ACTION_SEND, &send->place, &call->err);
    if (status != HR_OK)
        return status;
    send->stream_id = view.found.stream->item.id;
    send->topic_id = view.found.topic->item.id;
    send->partition_count = view.found.topic->partition_count;
    const struct topic_options *options = &view.found.topic->options;
    send->rules =
        (struct kafka_draft){.bytes_max = topic_options_get(options, TOPIC_KAFKA_BATCH_SIZE),
                             .inflation_budget = send->inflation_budget,
                             .needs_keys = topic_options_cleans_by(options, CLEANUP_COMPACT)};
    send->partition_id = choose_partition(send, view.found.topic);
    if (writes)
        status = check_writer(view.found.topic, send->source.is_copy, &call->err);
    if (status == HR_OK)
        status =
            partition_acquire(view.found.topic, send->partition_id, &send->partition, &call->err);
    view_close(&view);
    if (status == HR_OK)
        status = partition_check_incarnation(send->partition, send->incarnation, &call->err);
    send->draft.is_encrypted = status == HR_OK && log_is_encrypted(send->partition->log);
    return status;
}

static void stamp(struct log_append *append)
{
    struct broker_send *send = CONTAINER_OF(append, struct broker_send, append);
    struct envelope *envelope = &append->envelope;
    if (envelope->base_record_time_us == 0) /* Kafka's readers are given this in place of 0 */
        envelope->max_record_time_us =
            MAX(envelope->max_record_time_us, (int64_t)envelope->append_time_us);
    iggy_draft_stamp(&send->draft, envelope, send->partition_id);
}

/* Of Iggy messages that stand for Kafka records: they have keys, and may state their times. */
static enum hr_status read_as_records(struct broker_send *send, struct hr_error *err)
{
    struct envelope *envelope = &send->append.envelope;
    struct records records;
    enum hr_status status = records_open(&records, envelope, send->append.body, err);
    for (struct record record; status == HR_OK && records_next(&records, &record);) {
        int64_t time_us = MIN(MAX(record.time_ms, 0), INT64_MAX / 1000) * 1000;
        envelope->max_record_time_us = MAX(envelope->max_record_time_us, time_us);
        if (send->rules.needs_keys && record.key.data == NULL)
            status =
                error_set(err, HR_KEY_REQUIRED,
                          "the topic is compacted, and message %" PRIu32 " has no key: it needs"
                          " the headers kafka.key and kafka.v, the byte 1",
                          record.offset_delta);
    }
    return records_close(&records, status, err);
}

static enum hr_status name_producer(struct broker_send *send, struct hr_error *err)
{
    struct envelope *envelope = &send->append.envelope;
    const struct iggy_producer *named = &send->draft.producer;
    if (named->is_present && send->request_number == 0)
        return error_set(err, HR_MALFORMED, "the batch's header is malformed");
    if (named->is_present && send->partitioning.kind != PARTITIONING_ID)
        return error_set(err, HR_PARTITION_REQUIRED, "a producer's batch must name its partition");
    if (named->is_present) {
        envelope->producer_id = PRODUCER_OF_IGGY_0_10 | named->id;
        envelope->producer_epoch = named->epoch;
        envelope->producer_sequence = named->sequence;
    } else if (send->request_number != 0) {
        /* A sequence holds only the low half of the number. */
        envelope->producer_id = PRODUCER_OF_SESSION | send->request_number >> 32 << SESSION_BITS |
                                send->call.client->session;
        envelope->producer_sequence = (uint32_t)send->request_number;
    } else {
        envelope->producer_id = send->producer.id;
        envelope->producer_sequence = send->producer.sequence;
        send->append.not_before_us = send->producer.not_before_us;
    }
    return HR_OK;
}

static enum hr_status prepare_iggy(struct broker_send *send, struct hr_error *err)
{
    struct log_append *append = &send->append;
    enum hr_status status = iggy_draft_prepare(&send->draft, send->batch, &append->envelope, err);
    append->body = send->draft.body;
    append->stamp = stamp;
    if (status == HR_OK)
        status = name_producer(send, err);
    bool has_records =
        status == HR_OK && (send->rules.needs_keys || gateway_marks_first(append->body));
    return has_records ? read_as_records(send, err) : status;
}

static enum hr_status prepare_kafka(struct broker_send *send, const struct kafka_draft *rules,
                                    struct hr_error *err)
{
    struct envelope *envelope = &send->append.envelope;
    enum hr_status status = kafka_draft_prepare(rules, send->batch, envelope, err);
    if (status != HR_OK)
        return status;
    send->append.body = send->batch;
    return log_prepare_body(send->partition->log, &send->append, &send->draft.extensions, err);
}

/* A copy is held to none of the topic's rules, which its original may have been older than. */
static enum hr_status prepare_copy(struct broker_send *send, struct hr_error *err)
{
    size_t inflation_budget = KAFKA_BATCH_BYTES_MAX;
    struct kafka_draft rules = {
        .bytes_max = KAFKA_BATCH_BYTES_MAX, .inflation_budget = &inflation_budget, .is_copy = true};
    return prepare_kafka(send, &rules, err);
}

static enum hr_status prepare_empty(struct broker_send *send, struct hr_error *err)
{
    uint64_t end = send->source.end_offset;
    if (end > INT64_MAX)
        return error_set(err, HR_INVALID_OFFSET, "the offset is out of range");
    send->append.envelope = (struct envelope){.base_offset = end - (end > 0), .offset_span = 1};
    return log_prepare_body(send->partition->log, &send->append, &send->draft.extensions, err);
}

static enum hr_status prepare(struct broker_send *send, struct hr_error *err)
{
    if (send->source.checkpoint.source.size == 0)
        return send->inflation_budget != NULL ? prepare_kafka(send, &send->rules, err)
                                              : prepare_iggy(send, err);
    if (send->batch.size > 0 && !send->source.is_copy) {
        send->draft.checkpoint = &send->source.checkpoint;
        return prepare_iggy(send, err);
    }
    checkpoint_put(&send->draft.extensions, &send->source.checkpoint);
    return send->batch.size > 0 ? prepare_copy(send, err) : prepare_empty(send, err);
}

void broker_send(struct broker_send *send)
{
    enum hr_status status = begin(send, true);
    if (status == HR_OK)
        status = prepare(send, &send->call.err);
    if (status == HR_OK) {
        log_append(send->partition->log, &send->append);
        return;
    }
    iggy_draft_free(&send->draft);
    partition_release(send->partition);
    call_finish(&send->call, status);
}

void broker_flush(struct broker_send *send)
{
    enum hr_status status = begin(send, false);
    if (status == HR_OK)
        log_barrier(send->partition->log, &send->append);
    else
        call_finish(&send->call, status);
}
