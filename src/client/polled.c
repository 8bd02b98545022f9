#include "client/polled.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "client/batch.h"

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

/* Whether the messages fill their batch and rise from the end of those before, which it moves. */
static bool batch_is_sound(const struct iggy_batch_header *batch, struct bytes frames,
                           struct hr_polled *polled)
{
    struct reader messages = reader_of(frames);
    uint32_t count = 0;
    for (struct iggy_message message; iggy_message_next(&messages, &message); count++) {
        uint64_t offset = batch->base_offset + message.offset_delta;
        if (offset < polled->end_offset || offset < batch->base_offset || offset == UINT64_MAX)
            return false;
        if (polled->end_offset == 0)
            polled->first_offset = offset;
        polled->end_offset = offset + 1;
        polled->last_time_us = batch->append_time_us;
    }
    return reader_finish(&messages) && count == batch->count;
}

enum hr_status polled_decode(struct reader *body, struct frame *frame, uint32_t count_max,
                             bool verifies, struct hr_polled **out, struct hr_error *err)
{
    struct iggy_poll_answer answer = iggy_hear_poll(body);
    struct hr_polled *polled = *out = malloc(sizeof *polled);
    if (polled == NULL)
        return error_no_memory(err);
    *polled =
        (struct hr_polled){.answer = answer, .frame = *frame, .batches = reader_of(answer.batches)};
    *frame = (struct frame){0};

    enum hr_status status = HR_OK;
    uint64_t count = 0;
    struct reader batches = polled->batches;
    while (reader_has_more(&batches)) {
        struct iggy_batch_header batch;
        struct bytes frames = iggy_batch_read(&batches, &batch);
        reader_require(&batches, batch_is_sound(&batch, frames, polled));
        count += batch.count;
        if (status == HR_OK && !batches.failed && verifies)
            status = verify_batch(&batch, frames, err);
    }
    reader_require(body, !batches.failed && count == answer.count && count <= count_max);
    return status;
}

struct hr_polled *polled_of_batch(struct hr_batch *batch, uint32_t partition)
{
    struct hr_polled *polled = calloc(1, sizeof *polled);
    if (polled == NULL)
        return NULL;
    polled->messages = reader_of(batch_lend(batch, &polled->batch));
    polled->lent = batch;
    polled->answer.partition = partition;
    polled->answer.count = polled->batch.count;
    return polled;
}

void hr_polled_free(struct hr_polled *polled)
{
    if (polled == NULL)
        return;
    frame_free(&polled->frame);
    hr_batch_free(polled->lent);
    free(polled);
}

uint32_t hr_polled_count(const struct hr_polled *polled)
{
    return polled->answer.count;
}

size_t hr_polled_size(const struct hr_polled *polled)
{
    return polled->messages.left + polled->batches.left;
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
                                   .origin_time_us = batch->origin_time_us + next.time_delta_us,
                                   .headers = {next.headers.data, next.headers.size},
                                   .checksum = next.checksum,
                                   .partition = polled->answer.partition};
    return &polled->current;
}
