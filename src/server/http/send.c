/* Sends: the JSON becomes an Iggy batch, as a client of the binary protocol would have made it. */
#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "server/http/context.h"
#include "server/http/routes.h"
#include "server/http/shapes.h"
#include "json/pairs.h"

static bool parse_digits(struct bytes text, unsigned base, __uint128_t *out)
{
    size_t count = 0;
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        int c = tolower(text.data[i]);
        if (base == 16 && c == '-')
            continue;
        if (!(base == 16 ? isxdigit(c) : isdigit(c)) || __builtin_mul_overflow(*out, base, out) ||
            __builtin_add_overflow(*out, isdigit(c) ? c - '0' : c - 'a' + 10, out))
            return false;
        count++;
    }
    return base == 16 ? count == 32 : count > 0;
}

static bool read_id(struct json_object *value, struct u128 *out)
{
    __uint128_t id = 0;
    if (!json_object_is_type(value, json_type_string))
        id = json_object_get_uint64(value);
    else if (!parse_digits(json_text_of(value), 10, &id) &&
             !parse_digits(json_text_of(value), 16, &id))
        return false;
    if (id != 0)
        *out = (struct u128){(uint64_t)id, (uint64_t)(id >> 64)};
    return true;
}

/* `message` comes with the id that it keeps unless it is given one. `scratch` is reused. */
static enum hr_status read_message(struct http_request *request, struct json_object *given,
                                   struct buffer *scratch, struct iggy_message *message)
{
    struct hr_error *err = &request->call.err;
    request->field = "id";
    if (!read_id(json_get(given, "id"), &message->id))
        return error_set(err, HR_MALFORMED, "the id is neither a number of 128 bits nor a UUID");
    request->field = "payload";
    scratch->size = 0;
    if (!json_decode_base64(json_get(given, "payload"), scratch))
        return error_set(err, HR_MALFORMED, "the payload is not in base64");
    size_t payload_size = scratch->size;
    request->field = "user_headers";
    enum hr_status status = json_read_headers(json_get(given, "user_headers"), scratch, err);
    if (status != HR_OK)
        return status;
    request->field = NULL;
    message->payload = (struct bytes){scratch->data, payload_size};
    message->headers = (struct bytes){scratch->data + payload_size, scratch->size - payload_size};
    return HR_OK;
}

static enum hr_status append_batch(struct http_request *request, struct json_object *messages)
{
    struct buffer *out = &request->encoded;
    size_t start = out->size;
    struct iggy_batch_header header = {.origin_time_us = clock_wall_us()};
    struct iggy_digest digest = {0};
    struct buffer scratch = {0};
    struct u128 first_id;
    random_fill(&first_id, sizeof first_id);
    buffer_put_zeros(out, IGGY_BATCH_HEADER_BYTES);
    enum hr_status status = HR_OK;
    for (; status == HR_OK && header.count < json_object_array_length(messages); header.count++) {
        struct iggy_message message = {.id = {first_id.low + header.count, first_id.high},
                                       .offset_delta = header.count};
        status = read_message(request, json_object_array_get_idx(messages, header.count), &scratch,
                              &message);
        if (status == HR_OK)
            iggy_digest_add(&digest, iggy_message_put(out, &message));
        else
            error_prefix(&request->call.err, "messages[%u]", header.count);
    }
    header.size = out->size - start;
    header.checksum = iggy_digest_checksum(&digest, &header);
    if (status == HR_OK && (out->failed || digest.input.failed))
        status = error_no_memory(&request->call.err);
    if (status == HR_OK)
        iggy_batch_header_encode(&header, out->data + start);
    buffer_free(&digest.input);
    buffer_free(&scratch);
    return status;
}

/* Leaves the partitioning's value in `encoded`, and the batch behind it. */
static enum hr_status read_send(struct http_request *request)
{
    struct broker_send *send = &request->send;
    struct buffer *encoded = &request->encoded;
    struct json_object *partitioning = json_get(request->input, "partitioning");
    unsigned kind = shape_word_number(&http_partitioning_kind, json_get_text(partitioning, "kind"));
    bool is_base64 = json_decode_base64(json_get(partitioning, "value"), encoded);
    size_t size = encoded->size;
    if (encoded->failed)
        return error_no_memory(&send->call.err);
    if (!is_base64 || (kind == PARTITIONING_ID && size != sizeof(uint32_t)) ||
        (kind == PARTITIONING_KEY && (size == 0 || size > UINT8_MAX))) {
        request->field = "partitioning";
        return error_set(&send->call.err, HR_MALFORMED,
                         "the partitioning's value is base64, of a partition in 4 bytes or of a key"
                         " of 1 to 255");
    }
    struct seat_fence fence = {0};
    enum hr_status status = http_read_fence(request, request->input, &fence);
    if (status == HR_OK && fence.incarnation != 0 && kind != PARTITIONING_ID) {
        request->field = "context";
        return error_set(&send->call.err, HR_MALFORMED, "a context needs a partition_id");
    }
    if (status == HR_OK)
        status = append_batch(request, json_get(request->input, "messages"));
    if (status != HR_OK)
        return status;
    send->incarnation = fence.incarnation;
    send->place = request->place;
    send->partitioning = (struct partitioning){
        .kind = kind != 0 ? (enum partitioning_kind)kind : PARTITIONING_BALANCED,
        .id = kind == PARTITIONING_ID ? load_u32(encoded->data) : 0,
        .key = {encoded->data, size}};
    send->batch = (struct bytes){encoded->data + size, encoded->size - size};
    return HR_OK;
}

static bool wants_confirmation(const struct http_request *request)
{
    return !bytes_equal(json_get_text(request->query, "ack"), bytes_of_text("none"));
}

static enum hr_status note_durability(struct http_request *request)
{
    struct view view;
    enum hr_status status =
        view_open(&view, request->call.client, ACTION_SEND, &request->place, &request->call.err);
    if (status != HR_OK)
        return status;
    uint64_t durability = topic_options_get(&view.found.topic->options, TOPIC_DURABILITY);
    view_close(&view);
    const char *word = durability == DURABILITY_PERSISTED ? "persisted" : "replicated";
    request->header_name = "Iggy-Durability";
    (void)snprintf(request->header_value, sizeof request->header_value, "%s",
                   wants_confirmation(request) ? word : "none");
    return HR_OK;
}

/* Even without a confirmation the reply waits for the append, which bounds what a client can queue.
 */
static void after_send(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    struct buffer *out = &request->reply.bytes;
    if (wants_confirmation(request)) {
        json_begin_object(out, NULL);
        json_begin_array(out, "confirmations");
        json_begin_object(out, NULL);
        json_put_number(out, "stream_id", request->send.stream_id);
        json_put_number(out, "topic_id", request->send.topic_id);
        json_put_number(out, "partition_id", request->send.partition_id);
        json_put_number(out, "base_offset", request->send.base_offset);
        json_end_object(out);
        json_end_array(out);
        json_end_object(out);
    } else {
        request->status = MHD_HTTP_ACCEPTED;
    }
    http_answer(request, call->status);
}

void http_send(struct http_request *request)
{
    enum hr_status status = note_durability(request);
    if (status == HR_OK)
        status = read_send(request);
    if (status != HR_OK) {
        http_answer(request, status);
        return;
    }
    json_tree_free(request->input);
    request->input = NULL;
    request->call.done = after_send;
    broker_send(&request->send);
}

void http_flush(struct http_request *request)
{
    struct broker_send *send = &request->send;
    send->place = request->place;
    send->partitioning.kind = PARTITIONING_ID;
    if (http_read_number(request, 2, "partition_id", &send->partitioning.id))
        broker_flush(send);
}
