#include "server/kafka/request.h"

#include <stdlib.h>

#include "base/big_endian.h"
#include "base/text.h"
#include "server/kafka/apis.h"

struct broker_call kafka_call(struct kafka_request *request, void (*done)(struct broker_call *call))
{
    struct front_peer *peer = &request->peer->base;
    return (struct broker_call){
        .client = &peer->client, .executor = loop_executor(peer->front->loop), .done = done};
}

void *kafka_allocate(struct kafka_request *request, size_t count, size_t size)
{
    return arena_allocate(&request->arena, count * size);
}

struct bytes kafka_copy(struct kafka_request *request, struct bytes bytes)
{
    return arena_bytes(&request->arena, bytes);
}

struct bytes kafka_message(struct kafka_request *request, const struct hr_error *error)
{
    char text[sizeof error->message];
    text_escape(text, sizeof text, bytes_of_text(error->message));
    return kafka_copy(request, bytes_of_text(text));
}

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(*(const struct bytes *)left, *(const struct bytes *)right);
}

size_t kafka_drop_repeats(void *items, size_t count, size_t item_size)
{
    if (count < 2)
        return count;
    qsort(items, count, item_size, compare_names);
    uint8_t *last = items;
    for (uint8_t *item = last + item_size; item < (uint8_t *)items + count * item_size;
         item += item_size) {
        if (compare_names(last, item) != 0) {
            last += item_size;
            memmove(last, item, item_size);
        }
    }
    return (size_t)(last - (uint8_t *)items) / item_size + 1;
}

/* The shape of every TOPIC_OF, and of arrays of them. Copied, as the real types differ. */
struct any_array {
    uint8_t *items;
    size_t count;
};

struct any_topic {
    struct bytes name;
    struct any_array partitions;
};

_Static_assert(sizeof(struct any_topic) == sizeof(struct kafka_produced_topic), "the same shape");

bool kafka_fill(struct kafka_request *request, void *array, size_t count, size_t size)
{
    uint8_t *items = kafka_allocate(request, count, size);
    memcpy(array, &(struct any_array){items, items != NULL ? count : 0}, sizeof(struct any_array));
    return items != NULL;
}

size_t kafka_mirror_topics(struct kafka_request *request, const void *in, void *out,
                           size_t partition_size)
{
    struct any_array asked;
    memcpy(&asked, in, sizeof asked);
    struct any_array topics = {kafka_allocate(request, asked.count, sizeof(struct any_topic)),
                               asked.count};
    size_t total = 0;
    for (size_t i = 0; i < asked.count && !request->arena.failed; i++) {
        struct any_topic topic;
        memcpy(&topic, asked.items + i * sizeof topic, sizeof topic);
        topic.partitions.items = kafka_allocate(request, topic.partitions.count, partition_size);
        memcpy(topics.items + i * sizeof topic, &topic, sizeof topic);
        total += topic.partitions.count;
    }
    memcpy(out, &topics, sizeof topics);
    return request->arena.failed ? SIZE_MAX : total;
}

static void note_error(struct kafka_request *request, enum hr_status status)
{
    meter_note_error(front_peer_meter(&request->peer->base), status);
    request->ends_connection |= status == HR_UNAUTHENTICATED;
}

int16_t kafka_error(struct kafka_request *request, enum hr_status status)
{
    note_error(request, status);
    return kafka_error_of_status(status);
}

int16_t kafka_group_error(struct kafka_request *request, enum hr_status status)
{
    note_error(request, status);
    return kafka_group_error_of_status(status);
}

int16_t kafka_error_as(struct kafka_request *request, enum hr_status status, enum kafka_error code)
{
    note_error(request, status);
    return (int16_t)code;
}

int16_t kafka_check_epoch(struct kafka_request *request, int32_t claimed)
{
    uint32_t epoch = broker_identity(request->peer->base.front->broker).leader_epoch;
    if (claimed < 0 || (uint32_t)claimed == epoch)
        return KAFKA_NO_ERROR;
    return kafka_error_as(request, HR_FENCED,
                          (uint32_t)claimed < epoch ? KAFKA_FENCED_LEADER_EPOCH
                                                    : KAFKA_UNKNOWN_LEADER_EPOCH);
}

void kafka_hang_up(struct kafka_request *request, const struct hr_error *cause)
{
    note_error(request, cause->status);
    front_peer_log_refusal(&request->peer->base,
                           request->api != NULL ? request->api->name : "request", cause->status,
                           cause);
    output_free(&request->reply);
    request->is_silent = request->ends_connection = true;
    kafka_peer_answered(request);
}

/* The reply begins with room for its size. */
static void finish_reply(struct kafka_request *request)
{
    struct buffer *bytes = &request->reply.bytes;
    if (request->arena.failed || bytes->failed || output_size(&request->reply) > INT32_MAX) {
        kafka_hang_up(request,
                      &(struct hr_error){.status = HR_NO_MEMORY, .message = "out of memory"});
        return;
    }
    if (!request->is_silent)
        store_be(bytes->data, 4, (int64_t)output_size(&request->reply) - 4);
    kafka_peer_answered(request);
}

void kafka_answer(struct kafka_request *request)
{
    struct buffer *bytes = &request->reply.bytes;
    if (!request->is_silent && !request->arena.failed) {
        buffer_put_be(bytes, 4, 0);
        buffer_put_be(bytes, 4, request->correlation_id);
        if (request->dialect.is_flexible &&
            request->api->response != &kafka_api_versions_response_layout)
            buffer_put_u8(bytes, 0);
        kafka_encode(&request->reply, request->api->response, request->dialect, request->out);
    }
    finish_reply(request);
}

void kafka_answer_bare(struct kafka_request *request, struct bytes token)
{
    buffer_put_be(&request->reply.bytes, 4, 0);
    buffer_put(&request->reply.bytes, token.data, token.size);
    finish_reply(request);
}
