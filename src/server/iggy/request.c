#include "server/iggy/request.h"

#include "base/checksum.h"
#include "base/clock.h"
#include "server/iggy/commands.h"
#include "wire/iggy/codes.h"
#include "wire/iggy/extensions.h"

static void note_refusal(struct request *request, enum hr_status status)
{
    meter_note_error(front_peer_meter(&request->peer->base), status);
    front_peer_log_refusal(&request->peer->base,
                           request->command != NULL ? request->command->name : "request", status,
                           &request->call.err);
}

void request_evict(struct request *request, enum iggy_eviction reason)
{
    note_refusal(request, request->call.err.status);
    output_rewind(&request->reply, IGGY_HEADER_BYTES);
    iggy_eviction_encode(request->header.client, reason, request->reply.bytes.data);
    peer_answered(request);
}

/* Iggy 0.9 answers a write to anything that is missing with one general code. */
static uint32_t code_of(const struct request *request, enum hr_status status)
{
    bool is_missing = status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND ||
                      status == HR_PARTITION_NOT_FOUND;
    if (is_missing && request->dialect == IGGY_0_9 && request->header.operation >= IGGY_OP_SEND)
        status = HR_NOT_FOUND;
    return iggy_code_in_dialect(status, request->dialect);
}

/* From 0.10 on, a client that has had to repeat a write takes only a reply that is marked as final
 * for its result. A refusal is final if it is the write's own, and is then in the result section.
 */
static bool is_final(const struct request *request, enum hr_status status)
{
    uint8_t operation = request->header.operation;
    if (request->dialect == IGGY_0_9 || operation < IGGY_OP_CREATE_STREAM || status == HR_OK)
        return request->dialect != IGGY_0_9 && operation >= IGGY_OP_CREATE_STREAM;
    if (operation >= IGGY_OP_SEND)
        return operation != IGGY_OP_SEND &&
               (status == HR_OFFSET_NOT_FOUND || status == HR_INVALID_OFFSET);
    return request->commit != 0;
}

static void put_refusal(struct request *request, enum hr_status status, bool as_result)
{
    struct buffer *out = &request->reply.bytes;
    note_refusal(request, status);
    output_rewind(&request->reply, IGGY_HEADER_BYTES);
    struct bytes cause = bytes_of_text(request->call.err.message);
    if (as_result && buffer_reserve(out, 3 * sizeof(uint32_t))) {
        buffer_put_u32(out, 1);
        buffer_put_u32(out, 0);
        buffer_put_u32(out, code_of(request, status));
    } else if (request->peer->has_extensions && buffer_reserve(out, cause.size)) {
        buffer_put(out, cause.data, cause.size);
    }
    out->failed = false;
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
    if (status == HR_UNAUTHENTICATED && !request->keeps_login)
        front_peer_set_logged_in(&request->peer->base, false);
    if (status == HR_UNAUTHENTICATED && header->operation != IGGY_OP_READ &&
        request->dialect == IGGY_0_9) {
        request_evict(request, IGGY_EVICT_NO_SESSION);
        return;
    }
    bool is_result = is_final(request, status);
    uint8_t operation = header->operation;
    if (status != HR_OK) {
        put_refusal(request, status, is_result);
        is_result &= reply->bytes.size > IGGY_HEADER_BYTES;
        if (is_result && operation == IGGY_OP_DELETE_SEGMENTS)
            operation = IGGY_OP_TRUNCATE;
    }
    iggy_reply_header_encode(
        &(struct iggy_reply_header){.size = (uint32_t)output_size(reply),
                                    .client = header->client,
                                    .request_checksum = header->checksum,
                                    .commit =
                                        is_result ? MAX(request->commit, 1U) : request->commit,
                                    .time_us = clock_wall_us(),
                                    .number = header->number,
                                    .operation = operation,
                                    .status = is_result ? 0 : code_of(request, status),
                                    .is_final = is_result,
                                    .incarnation = is_result ? header->incarnation : 0},
        reply->bytes.data);
    peer_answered(request);
}

struct place request_read_topic(struct reader *r)
{
    struct place place = {.stream = iggy_read_reference(r)};
    place.topic = iggy_read_reference(r);
    return place;
}

enum resource_scope request_read_scope(struct reader *r)
{
    uint8_t scope = reader_u8(r);
    reader_require(r, scope >= RESOURCE_TOPIC && scope <= RESOURCE_USER);
    if (scope == RESOURCE_USER)
        return RESOURCE_USER;
    return scope == RESOURCE_STREAM ? RESOURCE_STREAM : RESOURCE_TOPIC;
}

bool request_checksum_is_right(const struct request *request)
{
    struct u128 sum = request->header.checksum;
    return request->dialect != IGGY_0_9 ||
           (sum.high == 0 &&
            (sum.low == 0 || sum.low == checksum(request->frame.data + IGGY_HEADER_BYTES,
                                                 request->frame.size - IGGY_HEADER_BYTES)));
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
    return view_check(&request->peer->base.client, action, NULL, &request->call.err);
}

void request_call_done(struct broker_call *call)
{
    request_answer(request_of(call), call->status);
}
