#include "broker/send.h"

#include "broker/internal.h"
#include "broker/view.h"

static uint32_t choose_partition(struct topic *topic, struct partitioning partitioning)
{
    if (partitioning.kind == PARTITIONING_ID || topic->partition_count == 0)
        return partitioning.id;
    uint32_t number = partitioning.kind == PARTITIONING_KEY
                          ? checksum_of_key(partitioning.key.data, partitioning.key.size)
                          : atomic_fetch_add(&topic->turn, 1);
    return number % topic->partition_count;
}

static void after_append(struct log_append *append)
{
    struct broker_send *send = CONTAINER_OF(append, struct broker_send, append);
    send->base_offset = append->envelope.base_offset;
    send->call.status = append->status;
    iggy_draft_free(&send->draft);
    partition_release(send->partition);
    send->call.done(&send->call);
}

static enum hr_status begin(struct broker_send *send)
{
    struct broker_call *call = &send->call;
    send->partition = NULL;
    send->draft = (struct iggy_draft){0};
    send->append =
        (struct log_append){.executor = call->executor, .done = after_append, .err = &call->err};
    struct view view;
    enum hr_status status = view_open(&view, call->client, ACTION_SEND, &send->place, &call->err);
    if (status != HR_OK)
        return status;
    send->stream_id = view.found.stream->item.id;
    send->topic_id = view.found.topic->item.id;
    send->partition_count = view.found.topic->partition_count;
    send->partition_id = choose_partition(view.found.topic, send->partitioning);
    status = partition_acquire(view.found.topic, send->partition_id, &send->partition, &call->err);
    view_close(&view);
    send->draft.is_encrypted = status == HR_OK && log_is_encrypted(send->partition->log);
    return status;
}

static void stamp(struct log_append *append)
{
    struct broker_send *send = CONTAINER_OF(append, struct broker_send, append);
    iggy_draft_stamp(&send->draft, &append->envelope, send->partition_id);
}

void broker_send(struct broker_send *send)
{
    enum hr_status status = begin(send);
    if (status == HR_OK)
        status =
            iggy_draft_prepare(&send->draft, send->batch, &send->append.envelope, &send->call.err);
    if (status != HR_OK) {
        iggy_draft_free(&send->draft);
        partition_release(send->partition);
        call_finish(&send->call, status);
        return;
    }
    send->append.body = send->draft.body;
    send->append.stamp = stamp;
    send->append.envelope.producer_id = send->producer.id;
    send->append.envelope.producer_sequence = send->producer.sequence;
    send->append.not_before_us = send->producer.not_before_us;
    log_append(send->partition->log, &send->append);
}

void broker_flush(struct broker_send *send)
{
    enum hr_status status = begin(send);
    if (status == HR_OK)
        log_barrier(send->partition->log, &send->append);
    else
        call_finish(&send->call, status);
}
