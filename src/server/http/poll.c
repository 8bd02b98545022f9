/* Polls. One that finds nothing and may wait uses a fetch to learn of a change, and then polls
 * afresh. So every way to name a position can wait, and a consumer's two polls never get the same
 * messages. */
#include "server/http/poll.h"

#include "broker/frames.h"
#include "server/http/context.h"
#include "server/http/routes.h"
#include "server/http/shapes.h"
#include "server/iggy_terms.h"
#include "json/pairs.h"

enum { DEFAULT_COUNT = 10, RUNNING_POLLS_MAX = 16, MESSAGE_JSON_BYTES = 256 };

static void put_message(struct buffer *out, const struct iggy_batch_header *batch,
                        const struct iggy_message *message)
{
    json_begin_object(out, NULL);
    json_begin_object(out, "header");
    json_put_number(out, "checksum", message->checksum);
    json_put_u128(out, "id", message->id);
    json_put_number(out, "offset", batch->base_offset + message->offset_delta);
    json_put_number(out, "timestamp", batch->append_time_us);
    json_put_number(out, "origin_timestamp", batch->origin_time_us + message->time_delta_us);
    json_put_number(out, "user_headers_length", message->headers.size);
    json_put_number(out, "payload_length", message->payload.size);
    json_put_number(out, "reserved", 0);
    json_end_object(out);
    json_put_base64(out, "payload", message->payload);
    json_put_headers(out, "user_headers", message->headers);
    json_end_object(out);
}

static enum hr_status put_messages(struct broker_poll *poll, const struct cursor *cursor,
                                   struct bytes stored, struct portion *portion,
                                   size_t *frame_bytes_left)
{
    struct iggy_batch_header batch = iggy_body_header(&cursor->batch, poll->partition_id);
    struct buffer *out = &poll->out->bytes;
    size_t start = out->size;
    struct reader frames = reader_of(stored);
    for (struct iggy_message message; iggy_message_next(&frames, &message);) {
        uint64_t offset = batch.base_offset + message.offset_delta;
        if (offset < portion->from_offset)
            continue;
        size_t estimate = MESSAGE_JSON_BYTES + message.frame.size / 3 * 4;
        size_t frame_bytes =
            message.frame.size + (portion->count == 0 ? IGGY_BATCH_HEADER_BYTES : 0);
        bool is_first = poll->count == 0 && portion->count == 0;
        if ((out->size - start + estimate > portion->bytes_max && !is_first) ||
            (frame_bytes > *frame_bytes_left && !(is_first && portion->must_progress))) {
            portion->next_offset = offset;
            break;
        }
        put_message(out, &batch, &message);
        *frame_bytes_left -= MIN(frame_bytes, *frame_bytes_left);
        if (++portion->count == portion->count_max) {
            portion->next_offset = offset + 1;
            break;
        }
    }
    if (!frames.failed)
        return HR_OK;
    out->size = start;
    return error_set(&poll->call.err, HR_DAMAGED, "a stored message is malformed");
}

enum hr_status http_encode_messages(struct broker_poll *poll, struct cursor *cursor,
                                    struct portion *portion, size_t *frame_bytes_left)
{
    struct frames frames;
    struct buffer converted = {0};
    enum hr_status status = frames_read(cursor, portion, &converted, &frames, &poll->call.err);
    if (status == HR_OK)
        status = put_messages(poll, cursor, frames.bytes, portion, frame_bytes_left);
    buffer_free(&converted);
    return status;
}

void http_begin_polled(struct buffer *out)
{
    json_begin_object(out, NULL);
    json_begin_array(out, "messages");
}

void http_end_polled(struct buffer *out, uint32_t partition, uint64_t end_offset, uint32_t count,
                     struct seat_context context)
{
    json_end_array(out);
    json_put_number(out, "partition_id", partition);
    json_put_number(out, "current_offset", newest_offset(end_offset));
    json_put_number(out, "count", count);
    http_put_context(out, context);
    json_end_object(out);
}

static void run_queued(struct http_front *front)
{
    if (front->is_running_queue) /* a turn may end inside its `run` */
        return;
    front->is_running_queue = true;
    while (front->running_polls < RUNNING_POLLS_MAX && !list_is_empty(&front->queued_polls)) {
        struct http_request *request =
            CONTAINER_OF(list_shift(&front->queued_polls), struct http_request, queue_link);
        if (http_memory_allows(request)) {
            front->running_polls++;
            request->run(request);
        }
    }
    front->is_running_queue = false;
}

void http_poll_queue(struct http_request *request, void (*run)(struct http_request *request))
{
    request->run = run;
    list_append(&request->front->queued_polls, &request->queue_link);
    run_queued(request->front);
}

void http_poll_end_turn(struct http_front *front)
{
    front->running_polls--;
    run_queued(front);
}

bool http_read_poll(struct http_request *request, struct broker_poll *poll)
{
    struct json_object *query = request->query;
    unsigned kind = shape_word_number(&http_poll_kind, json_get_text(query, "kind"));
    poll->from = kind != 0 ? (enum poll_from)kind : POLL_FROM_OFFSET;
    poll->value = json_get_number(query, "value");
    poll->count_max = (uint32_t)json_get_number_or(query, "count", DEFAULT_COUNT);
    poll->auto_commit = json_get_bool(query, "auto_commit");
    if (!http_read_seat(request, query, &poll->seat))
        return false;
    /* Iggy's Python SDKs promise this of a group's poll, though only the newer ones name the kind.
     */
    if (poll->seat.consumer.kind == CONSUMER_GROUP)
        poll->seat.consumer.kind = CONSUMER_SINGLE;
    return true;
}

static enum hr_status encode(struct broker_poll *poll, struct cursor *cursor,
                             struct portion *portion)
{
    return http_encode_messages(poll, cursor, portion, &(size_t){SIZE_MAX});
}

static void run_poll(struct http_request *request)
{
    if (request->is_abandoned) /* it must not commit what nobody will read */
        request->polling.poll.count_max = 0;
    broker_poll(&request->polling.poll);
}

static enum hr_status notice_message(struct broker_poll *poll, struct cursor *cursor,
                                     struct portion *portion)
{
    (void)poll, (void)cursor;
    portion->count = 1;
    return HR_OK;
}

static void on_asleep(struct broker_fetch *fetch)
{
    struct http_request *request = CONTAINER_OF(fetch, struct http_request, polling.fetch);
    request->begun_us = METER_WAITED;
    if (!http_may_wait(request))
        broker_wake_fetch(fetch);
}

static void on_woken(struct broker_fetch *fetch)
{
    http_poll_queue(CONTAINER_OF(fetch, struct http_request, polling.fetch), run_poll);
}

static void after_fetch(struct broker_call *call)
{
    struct http_request *request = CONTAINER_OF(call, struct http_request, polling.fetch.poll.call);
    if (call->status == HR_OK) {
        http_poll_queue(request, run_poll);
        return;
    }
    request->call.err = call->err;
    http_answer(request, call->status);
}

/* The first fetch only learns the version, so a purge after any poll that counts is noticed. */
static void await_change(struct http_request *request)
{
    struct http_poll *polling = &request->polling;
    const struct broker_poll *poll = &polling->poll;
    polling->entry = (struct fetch_entry){
        .partition = poll->partition_id,
        .offset = MAX(poll->end_offset, poll->from == POLL_FROM_OFFSET ? poll->value : 0)};
    polling->fetch = (struct broker_fetch){.poll = {.call = {.client = poll->call.client,
                                                             .executor = poll->call.executor,
                                                             .done = after_fetch},
                                                    .seat = poll->seat,
                                                    .from = POLL_FROM_OFFSET,
                                                    .count_max = 1,
                                                    .encode = notice_message,
                                                    .out = poll->out},
                                           .entries = &polling->entry,
                                           .entry_count = 1,
                                           .known_version = polling->fetch.version,
                                           .may_wait = true,
                                           .asleep = on_asleep,
                                           .woken = on_woken};
    broker_fetch(&polling->fetch);
}

static void after_poll(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    struct http_front *front = request->front;
    const struct broker_poll *poll = &request->polling.poll;
    if (call->status == HR_OK && poll->count == 0 && poll->count_max > 0 &&
        http_may_wait(request)) {
        await_change(request);
    } else {
        http_end_polled(&request->reply.bytes, poll->partition_id, poll->end_offset, poll->count,
                        poll->taken.context);
        http_answer(request, call->status);
    }
    http_poll_end_turn(front);
}

static void wake(struct http_request *request)
{
    broker_wake_fetch(&request->polling.fetch);
}

void http_poll(struct http_request *request)
{
    struct broker_poll *poll = &request->polling.poll;
    if (!http_read_poll(request, poll) || !http_wait_begin(request, wake))
        return;
    poll->encode = encode;
    poll->out = &request->reply;
    poll->bytes_max = HTTP_POLL_REPLY_BYTES_MAX;
    poll->call.done = after_poll;
    http_begin_polled(&request->reply.bytes);
    http_poll_queue(request, run_poll);
}
