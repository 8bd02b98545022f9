#include "client/batch.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/arguments.h"
#include "model/iggy_batch.h"
#include "wire/iggy/frame.h"

/* Leaves room in a frame for its headers and the longest names and key. */
enum { FRAMES_BYTES_MAX = IGGY_FRAME_BYTES_MAX - 2 * KIB };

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
    random_fill(&batch->next_id, sizeof batch->next_id);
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

/* Reserving first keeps a lack of memory from leaving half a message behind. */
static enum hr_status make_room(struct hr_batch *batch, const struct hr_message *message,
                                struct hr_error *err)
{
    if (message->payload == NULL && message->payload_size > 0)
        return error_null_argument(err);
    if (message->payload_size > IGGY_PAYLOAD_BYTES_MAX)
        return error_set(err, HR_PAYLOAD_TOO_LARGE, "a payload may have %d bytes, not %zu",
                         IGGY_PAYLOAD_BYTES_MAX, message->payload_size);
    size_t size = IGGY_MESSAGE_HEADER_BYTES + message->payload_size;
    if (size > FRAMES_BYTES_MAX - batch->frames.size)
        return error_set(err, HR_TOO_LARGE, "a batch must fit into a frame of 64 MiB");
    if (buffer_reserve(&batch->frames, size) &&
        buffer_reserve(&batch->digest.input, IGGY_BATCH_HEADER_BYTES))
        return HR_OK;
    batch->frames.failed = batch->digest.input.failed = false;
    return error_no_memory(err);
}

/* Kept in range even if the clock steps. */
static uint32_t time_delta_us(struct hr_batch *batch)
{
    uint64_t now_us = clock_wall_us();
    if (batch->header.count == 0)
        batch->header.origin_time_us = now_us;
    uint64_t delta_us = now_us - MIN(now_us, batch->header.origin_time_us);
    return (uint32_t)MIN(delta_us, UINT32_MAX);
}

enum hr_status hr_batch_add(struct hr_batch *batch, const struct hr_message *message,
                            struct hr_error *err)
{
    if (message == NULL)
        return error_null_argument(err);
    struct hr_message given;
    enum hr_status status = check_may_change(batch, err);
    if (status == HR_OK)
        status = argument_read_struct(&given, sizeof given, message, err);
    if (status == HR_OK)
        status = make_room(batch, &given, err);
    if (status != HR_OK)
        return status;

    struct iggy_message frame = {.id = {given.id.low, given.id.high},
                                 .offset_delta = batch->header.count,
                                 .time_delta_us = time_delta_us(batch),
                                 .payload = {given.payload, given.payload_size}};
    if (given.id.low == 0 && given.id.high == 0) {
        frame.id = batch->next_id;
        batch->next_id.low++;
    }
    iggy_digest_add(&batch->digest, iggy_message_put(&batch->frames, &frame));
    batch->header.count++;
    batch->sealed = false;
    return HR_OK;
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

struct bytes batch_lend(struct hr_batch *batch, struct buffer *head)
{
    if (!batch->sealed) {
        batch->header.size = IGGY_BATCH_HEADER_BYTES + batch->frames.size;
        batch->header.checksum = iggy_digest_checksum(&batch->digest, &batch->header);
        batch->sealed = true;
    }
    uint8_t *header = buffer_extend(head, IGGY_BATCH_HEADER_BYTES);
    if (header != NULL)
        iggy_batch_header_encode(&batch->header, header);
    atomic_fetch_add(&batch->references, 1);
    return buffer_bytes(&batch->frames);
}
