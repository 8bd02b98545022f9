#include "server/iggy/request.h"

#include "base/checksum.h"
#include "base/clock.h"
#include "server/iggy/commands.h"
#include "wire/iggy/codes.h"
#include "wire/iggy/extensions.h"

static void log_refusal(struct request *request, enum hr_status status)
{
    front_peer_log_refusal(&request->peer->base,
                           request->command != NULL ? request->command->name : "request", status,
                           &request->call.err);
}

static void finish(struct request *request)
{
    request->is_answered = true;
    peer_answered(request->peer);
}

void request_evict(struct request *request, enum iggy_eviction reason)
{
    log_refusal(request, request->call.err.status);
    output_rewind(&request->reply, IGGY_HEADER_BYTES);
    iggy_eviction_encode(request->header.client, reason, request->reply.bytes.data);
    finish(request);
}

/* Iggy answers a write to anything that is missing with one general code. */
static enum hr_status as_iggy_says_it(const struct request *request, enum hr_status status)
{
    bool is_missing = status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND ||
                      status == HR_PARTITION_NOT_FOUND;
    return is_missing && request->header.operation >= IGGY_OP_SEND ? HR_NOT_FOUND : status;
}

void request_answer(struct request *request, enum hr_status status)
{
    struct output *reply = &request->reply;
    const struct iggy_request_header *header = &request->header;
    if (status == HR_OK && reply->bytes.failed)
        status = error_no_memory(&request->call.err);
    size_t extra = header->code == EXTENSION_READ_BACKUP ? BACKUP_REPLY_EXTRA_BYTES : 0;
    if (status == HR_OK && output_size(reply) > IGGY_FRAME_BYTES_MAX + extra)
        status = error_set(&request->call.err, HR_TOO_LARGE, "the reply would not fit in a frame");
    if (status == HR_UNAUTHENTICATED)
        front_peer_set_logged_in(&request->peer->base, false);
    if (status == HR_UNAUTHENTICATED && header->operation != IGGY_OP_READ) {
        request_evict(request, IGGY_EVICT_NO_SESSION);
        return;
    }
    if (status != HR_OK) {
        log_refusal(request, status);
        output_rewind(reply, IGGY_HEADER_BYTES);
        struct bytes cause = bytes_of_text(request->call.err.message);
        if (request->peer->has_extensions && buffer_reserve(&reply->bytes, cause.size))
            buffer_put(&reply->bytes, cause.data, cause.size);
        reply->bytes.failed = false;
    }
    iggy_reply_header_encode(&(struct iggy_reply_header){.size = (uint32_t)output_size(reply),
                                                         .client = header->client,
                                                         .request_checksum = header->checksum,
                                                         .commit = request->commit,
                                                         .time_us = clock_wall_us(),
                                                         .number = header->number,
                                                         .operation = header->operation,
                                                         .status = iggy_code_of_status(
                                                             as_iggy_says_it(request, status))},
                             reply->bytes.data);
    finish(request);
}

struct place request_read_topic(struct reader *r)
{
    struct place place = {.stream = iggy_read_reference(r)};
    place.topic = iggy_read_reference(r);
    return place;
}

bool request_checksum_is_right(const struct request *request)
{
    struct u128 sum = request->header.checksum;
    return sum.high == 0 &&
           (sum.low == 0 || sum.low == checksum(request->frame.data + IGGY_HEADER_BYTES,
                                                request->frame.size - IGGY_HEADER_BYTES));
}

bool request_body_is_sound(struct request *request)
{
    if (reader_finish(&request->body))
        return true;
    request_answer(request, error_set(&request->call.err, HR_MALFORMED, "the body is malformed"));
    return false;
}

enum hr_status request_check_access(struct request *request, enum action action)
{
    struct view view;
    enum hr_status status =
        view_open(&view, &request->peer->base.client, action, NULL, &request->call.err);
    if (status == HR_OK)
        view_close(&view);
    return status;
}

void request_call_done(struct broker_call *call)
{
    request_answer(request_of(call), call->status);
}
