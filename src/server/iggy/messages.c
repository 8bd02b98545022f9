/* Sends, polls and consumer offsets. Iggy stores the last offset read, and the broker the next. */
#include <inttypes.h>

#include "server/iggy/commands.h"
#include "server/iggy/poll_encoder.h"
#include "server/iggy/records.h"

enum { BATCH_COUNT_AT = 48 };

static void after_send(struct broker_call *call)
{
    struct request *request = request_of(call);
    struct buffer *out = &request->reply.bytes;
    if (call->status == HR_OK) {
        buffer_put_u32(out, 1);
        buffer_put_u32(out, request->send.stream_id);
        buffer_put_u32(out, request->send.topic_id);
        buffer_put_u32(out, request->send.partition_id);
        buffer_put_u64(out, request->send.base_offset);
        if (request->send.producer.id != 0)
            buffer_put_u32(out, request->send.partition_count);
    }
    request_answer(request, call->status);
}

static void send_as(struct request *request, struct send_producer producer)
{
    struct broker_send *send = &request->send;
    *send = (struct broker_send){.call = request->call, .producer = producer};
    struct reader metadata = reader_of(reader_sized32(&request->body));
    send->place = request_read_topic(&metadata);
    send->partitioning = iggy_read_partitioning(&metadata);
    /* A retry that went to another partition would be stored again. */
    reader_require(&metadata, producer.id == 0 || send->partitioning.kind == PARTITIONING_ID);
    send->request_number = request_retry_number(request);
    if (request->dialect != IGGY_0_9 && send->partitioning.kind == PARTITIONING_ID)
        send->incarnation = required_incarnation(request->header.incarnation);
    uint32_t count = reader_u32(&metadata);
    send->batch = reader_rest(&request->body);
    reader_require(&request->body,
                   reader_finish(&metadata) && send->batch.size >= IGGY_BATCH_HEADER_BYTES);
    if (!request_body_is_sound(request))
        return;
    if (count != load_u32(send->batch.data + BATCH_COUNT_AT)) {
        request_answer(request, error_set(&send->call.err, HR_INVALID_MESSAGE_COUNT,
                                          "the request and its batch claim different counts"));
        return;
    }
    send->call.done = after_send;
    broker_send(send);
}

void handle_send(struct request *request)
{
    send_as(request, (struct send_producer){0});
}

void handle_produce(struct request *request)
{
    struct send_producer producer = {.id = reader_u64(&request->body)};
    producer.sequence = reader_u32(&request->body);
    producer.not_before_us = reader_u64(&request->body);
    reader_require(&request->body, (producer.id & PRODUCER_ID_CHOSEN) != 0);
    send_as(request, producer);
}

void show_route(struct request *request, const struct view *view)
{
    buffer_put_u32(&request->reply.bytes, view->found.topic->partition_count);
}

void handle_flush(struct request *request)
{
    struct broker_send *send = &request->send;
    *send =
        (struct broker_send){.call = request->call, .place = request_read_topic(&request->body)};
    send->partitioning =
        (struct partitioning){.kind = PARTITIONING_ID, .id = reader_u32(&request->body)};
    reader_flag(&request->body); /* whether to sync: nothing else is ever left to do */
    if (request_body_is_sound(request))
        broker_flush(send);
}

void show_partition_route(struct request *request, const struct view *view)
{
    const struct topic *topic = view->found.topic;
    uint32_t id = request->change.partition;
    struct buffer *out = &request->reply.bytes;
    if (id >= topic->partition_count) {
        request->call.status = error_set(&request->call.err, HR_PARTITION_NOT_FOUND,
                                         "the topic has no partition %" PRIu32, id);
        return;
    }
    buffer_put_u64(out, topic->partitions[id].log_id);
    /* A client that has known a later catalog, before a restore, would take no lower number. */
    buffer_put_u64(out, MAX(view->state->head.op, request->header.op_seen));
    buffer_put_u32(out, 0); /* the view, which only an election changes */
    buffer_put_u32(out, topic->partition_count);
    buffer_put_u8(out, IGGY_REPLICA_ID);
}

static struct seat read_seat(struct request *request)
{
    struct iggy_target target = iggy_read_target(&request->body);
    struct seat seat = {.place = {.stream = target.stream, .topic = target.topic},
                        .consumer = target.consumer,
                        .has_partition = target.has_partition,
                        .partition = target.partition};
    if (request->dialect == IGGY_0_9)
        reader_require(&request->body, seat.consumer.kind != CONSUMER_EXTERNAL_GROUP);
    else if (seat.has_partition)
        seat.fence = (struct seat_fence){required_incarnation(request->header.incarnation),
                                         request->header.owner_generation};
    return seat;
}

void request_read_poll(struct request *request, struct broker_poll *poll)
{
    struct reader *body = &request->body;
    poll->seat = read_seat(request);
    poll->from = reader_u8(body);
    reader_require(body, poll->from >= POLL_FROM_OFFSET && poll->from <= POLL_FROM_NEXT);
    poll->value = reader_u64(body);
    poll->count_max = reader_u32(body);
    poll->auto_commit = reader_flag(body);
}

static void after_poll(struct broker_call *call)
{
    struct request *request = request_of(call);
    struct broker_poll *poll = &request->poll;
    /* This makes the client fetch its assignment. */
    if (call->status == HR_PARTITION_NOT_OWNED && poll->seat.fence.owner_generation == 0) {
        poll->partition_id = IGGY_PARTITION_NOT_OWNED;
        poll->end_offset = poll->count = 0;
        call->status = HR_OK;
    }
    uint8_t *prefix = request->reply.bytes.data + IGGY_HEADER_BYTES;
    if (call->status == HR_OK && !request->reply.bytes.failed) {
        poll_encode_prefix(poll, prefix);
        if (request->dialect != IGGY_0_9)
            store_context(prefix + POLL_PREFIX_BYTES, poll->taken.context);
    }
    request_answer(request, call->status);
}

void handle_poll(struct request *request)
{
    struct broker_poll *poll = &request->poll;
    *poll = (struct broker_poll){.call = request->call, .from = POLL_FROM_NEXT};
    request_read_poll(request, poll);
    if (!request_body_is_sound(request))
        return;
    buffer_put_zeros(&request->reply.bytes,
                     request->dialect == IGGY_0_9 ? POLL_PREFIX_BYTES : POLL_PREFIX_BYTES_MAX);
    poll->encode = poll_encode;
    poll->out = &request->reply;
    poll->bytes_max = IGGY_FRAME_BYTES_MAX;
    poll->call.done = after_poll;
    broker_poll(poll);
}

void handle_get_offset(struct request *request)
{
    struct seat seat = read_seat(request);
    if (!request_body_is_sound(request))
        return;
    struct offset_reading reading = {0};
    enum hr_status status =
        broker_get_offset(&request->peer->base.client, &seat, &reading, &request->call.err);
    if (status == HR_OK && reading.stored.exists && reading.stored.next > 0) {
        buffer_put_u32(&request->reply.bytes, reading.partition_id);
        buffer_put_u64(&request->reply.bytes, newest_offset(reading.end_offset));
        buffer_put_u64(&request->reply.bytes, reading.stored.next - 1);
    }
    bool is_missing = status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND ||
                      status == HR_PARTITION_NOT_FOUND;
    bool is_empty = status == HR_GROUP_NOT_FOUND || (is_missing && request->dialect == IGGY_0_9);
    request_answer(request, is_empty ? HR_OK : status);
}

static void commit_offset(struct request *request, bool stores)
{
    struct broker_commit *commit = &request->commit_offset;
    commit->seat = read_seat(request);
    commit->value = (struct stored_offset){0};
    commit->request_number = request_retry_number(request);
    if (stores) {
        uint64_t last_read = reader_u64(&request->body);
        commit->value =
            (struct stored_offset){.exists = true, .next = last_read + (last_read < UINT64_MAX)};
    }
    reader_flag(&request->body); /* whether a quorum must have it, which is this one node */
    if (request_body_is_sound(request))
        broker_commit(commit);
}

void handle_store_offset(struct request *request)
{
    commit_offset(request, true);
}

void handle_delete_offset(struct request *request)
{
    commit_offset(request, false);
}
