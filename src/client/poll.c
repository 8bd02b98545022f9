/* A reply is checked whole when it arrives, so that walking through it afterwards cannot fail. */
#include <headrace/messages.h>
#include <inttypes.h>
#include <stdlib.h>

#include "client/arguments.h"
#include "client/session.h"
#include "model/iggy_batch.h"
#include "wire/iggy/client_codec.h"

enum { DEFAULT_COUNT = 1000 };

struct hr_polled {
    struct request request;
    struct hr_poll_options options;
    hr_poll_callback *callback;
    void *context;

    struct frame frame;
    struct iggy_poll_answer answer;
    struct reader batches; /* those after `batch` */
    struct iggy_batch_header batch;
    struct reader messages; /* what is left of it */
    struct hr_polled_message current;
};

static enum hr_status verify_batch(const struct iggy_batch_header *batch, struct bytes frames,
                                   struct hr_error *err)
{
    struct iggy_digest digest = {0};
    struct reader messages = reader_of(frames);
    enum hr_status status = HR_OK;
    for (struct iggy_message message; status == HR_OK && iggy_message_next(&messages, &message);) {
        iggy_digest_add(&digest, message.checksum);
        if (iggy_message_checksum(message.frame) != message.checksum)
            status = error_set(err, HR_BAD_MESSAGE_CHECKSUM,
                               "the message at offset %" PRIu64 " fails its checksum",
                               batch->base_offset + message.offset_delta);
    }
    if (status == HR_OK && iggy_digest_checksum(&digest, batch) != batch->checksum)
        status = digest.input.failed
                     ? error_no_memory(err)
                     : error_set(err, HR_BAD_BATCH_CHECKSUM,
                                 "the batch at offset %" PRIu64 " fails its checksum",
                                 batch->base_offset);
    buffer_free(&digest.input);
    return status;
}

/* Whether the messages fill their batch and rise from `*next_offset`, which it moves past them. */
static bool batch_is_sound(const struct iggy_batch_header *batch, struct bytes frames,
                           uint64_t *next_offset)
{
    struct reader messages = reader_of(frames);
    uint32_t count = 0;
    for (struct iggy_message message; iggy_message_next(&messages, &message); count++) {
        uint64_t offset = batch->base_offset + message.offset_delta;
        if (offset < *next_offset || offset < batch->base_offset || offset == UINT64_MAX)
            return false;
        *next_offset = offset + 1;
    }
    return reader_finish(&messages) && count == batch->count;
}

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    struct hr_polled *polled = CONTAINER_OF(request, struct hr_polled, request);
    const struct hr_poll_options *options = &polled->options;
    polled->frame = *frame;
    *frame = (struct frame){0};
    polled->answer = iggy_hear_poll(body);
    polled->batches = reader_of(polled->answer.batches);

    enum hr_status status = HR_OK;
    uint64_t next_offset = options->from == HR_FROM_OFFSET ? options->position : 0;
    uint64_t count = 0;
    struct reader batches = polled->batches;
    while (reader_has_more(&batches)) {
        struct iggy_batch_header batch;
        struct bytes frames = iggy_batch_read(&batches, &batch);
        reader_require(&batches, batch_is_sound(&batch, frames, &next_offset));
        count += batch.count;
        if (status == HR_OK && !batches.failed && !options->skip_checksums)
            status = verify_batch(&batch, frames, err);
    }
    reader_require(body, !batches.failed && count == polled->answer.count &&
                             count <= options->count &&
                             polled->answer.partition == options->partition);
    return status;
}

static void finish(struct request *request, const struct hr_error *error)
{
    struct hr_polled *polled = CONTAINER_OF(request, struct hr_polled, request);
    polled->callback(polled->context, error == NULL ? polled : NULL, error);
    if (error != NULL)
        hr_polled_free(polled);
}

static const struct request_kind poll_kind = {.action = "poll",
                                              .operation = IGGY_OP_READ,
                                              .code = IGGY_POLL,
                                              .decode = decode,
                                              .finish = finish};

static enum hr_status build(struct hr_topic_ref topic, const struct hr_poll_options *options,
                            struct hr_polled **out, struct hr_error *err)
{
    static const enum poll_from froms[] = {[HR_FROM_OFFSET] = POLL_FROM_OFFSET,
                                           [HR_FROM_TIME] = POLL_FROM_TIME,
                                           [HR_FROM_FIRST] = POLL_FROM_FIRST,
                                           [HR_FROM_LAST] = POLL_FROM_LAST};
    struct hr_poll_options chosen;
    struct iggy_poll_query query = {.target.consumer.kind = CONSUMER_SINGLE,
                                    .from = POLL_FROM_OFFSET};
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, err);
    if (status == HR_OK)
        status = argument_read_topic(topic, &query.target.stream, &query.target.topic, err);
    if (status != HR_OK)
        return status;
    if ((size_t)chosen.from >= ARRAY_LENGTH(froms))
        return error_set(err, HR_INVALID_ARGUMENT, "from is not an enum hr_poll_from");
    if (chosen.count == 0)
        chosen.count = DEFAULT_COUNT;
    query.target.has_partition = true;
    query.target.partition = chosen.partition;
    query.from = froms[chosen.from];
    query.position = chosen.position;
    query.count = chosen.count;

    struct hr_polled *polled = malloc(sizeof *polled);
    if (polled == NULL)
        return error_no_memory(err);
    *polled = (struct hr_polled){.options = chosen};
    request_init(&polled->request, &poll_kind);
    iggy_ask_poll(&polled->request.head, &query);
    *out = polled;
    return HR_OK;
}

enum hr_status hr_poll(struct hr_client *client, struct hr_topic_ref topic,
                       const struct hr_poll_options *options, struct hr_polled **out,
                       struct hr_error *err)
{
    if (client == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_polled *polled = NULL;
    enum hr_status status = build(topic, options, &polled, err);
    if (status == HR_OK)
        status = session_call(client->session, &polled->request, 0, err);
    if (status != HR_OK) {
        hr_polled_free(polled);
        return status;
    }
    *out = polled;
    return HR_OK;
}

enum hr_status hr_poll_async(struct hr_client *client, struct hr_topic_ref topic,
                             const struct hr_poll_options *options, hr_poll_callback *callback,
                             void *context, struct hr_error *err)
{
    if (client == NULL || callback == NULL)
        return error_null_argument(err);
    struct hr_polled *polled = NULL;
    enum hr_status status = build(topic, options, &polled, err);
    if (status != HR_OK)
        return status;
    polled->callback = callback;
    polled->context = context;
    status = session_start(client->session, &polled->request, err);
    if (status != HR_OK)
        hr_polled_free(polled);
    return status;
}

void hr_polled_free(struct hr_polled *polled)
{
    if (polled == NULL)
        return;
    frame_free(&polled->frame);
    free(polled);
}

uint32_t hr_polled_count(const struct hr_polled *polled)
{
    return polled->answer.count;
}

uint32_t hr_polled_partition(const struct hr_polled *polled)
{
    return polled->answer.partition;
}

uint64_t hr_polled_newest_offset(const struct hr_polled *polled)
{
    return polled->answer.newest_offset;
}

const struct hr_polled_message *hr_polled_next(struct hr_polled *polled)
{
    struct iggy_message next;
    while (!iggy_message_next(&polled->messages, &next)) {
        if (!reader_has_more(&polled->batches))
            return NULL;
        polled->messages = reader_of(iggy_batch_read(&polled->batches, &polled->batch));
    }
    const struct iggy_batch_header *batch = &polled->batch;
    polled->current =
        (struct hr_polled_message){.payload = next.payload.data,
                                   .payload_size = next.payload.size,
                                   .id = {next.id.low, next.id.high},
                                   .offset = batch->base_offset + next.offset_delta,
                                   .append_time_us = batch->append_time_us,
                                   .origin_time_us = batch->origin_time_us + next.time_delta_us};
    return &polled->current;
}
