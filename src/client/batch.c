#include "client/batch.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/message.h"
#include "model/iggy_batch.h"

struct hr_batch {
    atomic_uint references; /* the owner's, and one for each send in flight */
    struct buffer frames;
    struct iggy_digest digest;
    struct iggy_batch_header header;
    bool sealed; /* the header has its size and checksum */
    struct u128 next_id;
};

enum hr_status hr_batch_create(struct hr_batch **out, struct hr_error *err)
{
    if (out == NULL)
        return error_null_argument(err);
    struct hr_batch *batch = calloc(1, sizeof *batch);
    if (batch == NULL)
        return error_no_memory(err);
    atomic_init(&batch->references, 1);
    *out = batch;
    return HR_OK;
}

void hr_batch_free(struct hr_batch *batch)
{
    if (batch == NULL || atomic_fetch_sub(&batch->references, 1) > 1)
        return;
    buffer_free(&batch->frames);
    buffer_free(&batch->digest.input);
    free(batch);
}

static enum hr_status check_may_change(struct hr_batch *batch, struct hr_error *err)
{
    if (batch == NULL)
        return error_null_argument(err);
    if (atomic_load(&batch->references) > 1)
        return error_set(err, HR_IN_USE, "the batch cannot change while it is being sent");
    return HR_OK;
}

/* Numbers and sums the frames from `start` on, whose times count from `origin_us`. */
static bool seal_frames(struct hr_batch *batch, size_t start, uint64_t origin_us)
{
    if (batch->frames.failed)
        return false;
    if (batch->header.count == 0)
        batch->header.origin_time_us = origin_us;
    struct reader frames =
        reader_of((struct bytes){batch->frames.data + start, batch->frames.size - start});
    for (struct iggy_message message; iggy_message_next(&frames, &message);) {
        uint32_t time_delta_us =
            message_time_delta(batch->header.origin_time_us, origin_us + message.time_delta_us);
        iggy_digest_add(&batch->digest,
                        iggy_message_seal(batch->frames.data + start, message.frame.size,
                                          batch->header.count++, time_delta_us));
        start += message.frame.size;
    }
    batch->sealed = false;
    return !batch->digest.input.failed;
}

static enum hr_status add(struct hr_batch *batch, const struct hr_message *message,
                          uint64_t time_us, struct hr_error *err)
{
    struct message checked;
    enum hr_status status = check_may_change(batch, err);
    if (status == HR_OK)
        status = message_read(message, &checked, err);
    if (status != HR_OK)
        return status;
    size_t start = batch->frames.size;
    if (checked.frame_size > FRAMES_BYTES_MAX - start)
        return error_set(err, HR_TOO_LARGE, "a batch must fit into a frame of 64 MiB");
    /* Reserving first keeps a lack of memory from leaving half a message behind. */
    if (!buffer_reserve(&batch->frames, checked.frame_size) ||
        !buffer_reserve(&batch->digest.input, IGGY_BATCH_HEADER_BYTES)) {
        batch->frames.failed = batch->digest.input.failed = false;
        return error_no_memory(err);
    }
    message_put(&checked, 0, &batch->next_id, &batch->frames);
    seal_frames(batch, start, time_us);
    return HR_OK;
}

enum hr_status hr_batch_add(struct hr_batch *batch, const struct hr_message *message,
                            struct hr_error *err)
{
    return add(batch, message, clock_wall_us(), err);
}

enum hr_status hr_batch_add_at(struct hr_batch *batch, const struct hr_message *message,
                               uint64_t origin_time_us, struct hr_error *err)
{
    if (origin_time_us > INT64_MAX - UINT32_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "the time is out of range");
    if (batch != NULL && batch->header.count > 0 &&
        origin_time_us - batch->header.origin_time_us > UINT32_MAX)
        return error_set(err, HR_INVALID_TIME, "the time is too far from the batch's first");
    return add(batch, message, origin_time_us, err);
}

bool batch_add_frames(struct hr_batch *batch, struct bytes frames, uint64_t origin_us)
{
    size_t start = batch->frames.size;
    buffer_put(&batch->frames, frames.data, frames.size);
    return seal_frames(batch, start, origin_us);
}

bool batch_take_frames(struct hr_batch *batch, struct buffer *frames, uint64_t origin_us)
{
    if (batch->frames.data != NULL)
        return batch_add_frames(batch, buffer_bytes(frames), origin_us);
    buffer_move(&batch->frames, frames);
    return seal_frames(batch, 0, origin_us);
}

enum hr_status hr_batch_clear(struct hr_batch *batch, struct hr_error *err)
{
    enum hr_status status = check_may_change(batch, err);
    if (status != HR_OK)
        return status;
    batch->frames.size = 0;
    batch->header.count = 0;
    iggy_digest_reset(&batch->digest);
    return HR_OK;
}

uint32_t hr_batch_count(const struct hr_batch *batch)
{
    return batch->header.count;
}

struct bytes batch_lend(struct hr_batch *batch, struct iggy_batch_header *out_header)
{
    if (!batch->sealed) {
        batch->header.size = IGGY_BATCH_HEADER_BYTES + batch->frames.size;
        batch->header.checksum = iggy_digest_checksum(&batch->digest, &batch->header);
        batch->sealed = true;
    }
    *out_header = batch->header;
    atomic_fetch_add(&batch->references, 1);
    return buffer_bytes(&batch->frames);
}
