/* Consumers' offsets. Iggy stores the last offset read, and the broker the next. An HTTP
 * session cannot join a group, so it can only read a group's. */
#include "server/http/context.h"
#include "server/http/routes.h"
#include "server/http/shapes.h"
#include "server/iggy_terms.h"

static bool name_consumer(struct http_request *request, struct bytes text, struct seat *out)
{
    out->consumer.reference = url_reference(text);
    if (name_is_valid(text))
        return true;
    request->field = "consumer_id";
    http_answer(request, error_set(&request->call.err, HR_MALFORMED,
                                   "a consumer's name is 1 to %d bytes of UTF-8", NAME_BYTES_MAX));
    return false;
}

bool http_read_seat(struct http_request *request, struct json_object *fields, struct seat *out)
{
    struct json_object *consumer = json_get(fields, "consumer_id");
    unsigned kind = shape_word_number(&http_seat_kind, json_get_text(fields, "consumer_kind"));
    *out = (struct seat){.place = request->place,
                         .consumer.kind = kind != 0 ? (enum consumer_kind)kind : CONSUMER_SINGLE,
                         .has_partition = true,
                         .partition = (uint32_t)json_get_number(fields, "partition_id")};
    enum hr_status status = http_read_fence(request, fields, &out->fence);
    if (status != HR_OK) {
        http_answer(request, status);
        return false;
    }
    if (json_object_is_type(consumer, json_type_string))
        return name_consumer(request, json_text_of(consumer), out);
    out->consumer.reference.id = (uint32_t)json_object_get_uint64(consumer);
    return true;
}

void http_get_offset(struct http_request *request)
{
    struct seat seat;
    if (!http_read_seat(request, request->query, &seat))
        return;
    struct offset_reading reading = {0};
    struct hr_error *err = &request->call.err;
    enum hr_status status = broker_get_offset(request->call.client, &seat, &reading, err);
    if (status == HR_OK && (!reading.stored.exists || reading.stored.next == 0))
        status = error_set(err, HR_OFFSET_NOT_FOUND, "this consumer has no stored offset");
    if (status == HR_OK) {
        struct buffer *out = &request->reply.bytes;
        json_begin_object(out, NULL);
        json_put_number(out, "partition_id", reading.partition_id);
        json_put_number(out, "current_offset", newest_offset(reading.end_offset));
        json_put_number(out, "stored_offset", reading.stored.next - 1);
        json_end_object(out);
    }
    http_answer(request, status);
}

void http_store_offset(struct http_request *request)
{
    uint64_t last_read = json_get_number(request->input, "offset");
    request->commit.value =
        (struct stored_offset){.exists = true, .next = last_read + (last_read < UINT64_MAX)};
    if (http_read_seat(request, request->input, &request->commit.seat))
        broker_commit(&request->commit);
}

void http_delete_offset(struct http_request *request)
{
    struct seat *seat = &request->commit.seat;
    if (http_read_seat(request, request->query, seat) &&
        name_consumer(request, request->parameters[2], seat))
        broker_commit(&request->commit);
}
