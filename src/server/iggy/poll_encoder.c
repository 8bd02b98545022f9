#include "server/iggy/poll_encoder.h"

#include <assert.h>

#include "broker/frames.h"
#include "server/iggy/records.h"

/* Below this, a copy costs less than one more system call. */
enum { EXTENT_BYTES_MIN = 32 * 1024 };

/* The run of `frames` that the portion wants. Its checksums go into the digest. */
static struct bytes select_frames(struct reader *frames, uint64_t base_offset,
                                  struct portion *portion, struct iggy_digest *digest)
{
    struct bytes run = {0};
    for (struct iggy_message message; iggy_message_next(frames, &message);) {
        uint64_t offset = base_offset + message.offset_delta;
        if (offset < portion->from_offset)
            continue;
        bool fits = IGGY_BATCH_HEADER_BYTES + run.size + message.frame.size <= portion->bytes_max ||
                    (portion->must_progress && portion->count == 0);
        if (!fits || portion->count == portion->count_max) {
            portion->next_offset = offset;
            break;
        }
        if (portion->count++ == 0)
            run.data = message.frame.data;
        run.size += message.frame.size;
        iggy_digest_add(digest, message.checksum);
        if (portion->count == portion->count_max)
            portion->next_offset = offset + 1;
    }
    return run;
}

/* Appends the frames that the portion wants, and makes the header theirs. */
static enum hr_status put_selection(struct broker_poll *poll, struct cursor *cursor,
                                    struct portion *portion, struct iggy_batch_header *header)
{
    struct buffer *out = &poll->out->bytes;
    size_t start = out->size;
    struct frames nearby;
    enum hr_status status = frames_read(cursor, portion, out, &nearby, &poll->call.err);
    if (status != HR_OK)
        return status;
    struct reader frames = reader_of(nearby.bytes);
    struct iggy_digest digest = {0};
    struct bytes run = select_frames(&frames, header->base_offset, portion, &digest);
    header->count = portion->count;
    header->size = IGGY_BATCH_HEADER_BYTES + run.size;
    header->checksum = iggy_digest_checksum(&digest, header);
    if (frames.failed)
        status = error_set(&poll->call.err, HR_DAMAGED, "a stored message is malformed");
    else if (digest.input.failed)
        status = error_no_memory(&poll->call.err);
    buffer_free(&digest.input);
    if (status != HR_OK)
        return status;
    if (!nearby.is_stored) {
        out->size = start + run.size;
    } else if (run.size < EXTENT_BYTES_MIN) {
        buffer_put(out, run.data, run.size);
    } else {
        assert(run.data != NULL);
        uint32_t from = nearby.range.from + (uint32_t)(run.data - nearby.bytes.data);
        status = cursor_put_extent(cursor, from, (uint32_t)run.size, poll->out, &poll->call.err);
    }
    return status;
}

enum hr_status poll_encode(struct broker_poll *poll, struct cursor *cursor, struct portion *portion)
{
    const struct envelope *batch = &cursor->batch;
    struct iggy_batch_header header = iggy_body_header(batch, poll->partition_id);
    struct buffer *out = &poll->out->bytes;
    size_t start = out->size;
    if (buffer_extend(out, IGGY_BATCH_HEADER_BYTES) == NULL)
        return error_no_memory(&poll->call.err);
    bool is_whole = portion->from_offset <= batch->base_offset &&
                    header.count <= portion->count_max && header.size <= portion->bytes_max;
    enum hr_status status;
    if (is_whole && iggy_body_checksum(batch, &header.checksum)) {
        portion->count = header.count;
        status = cursor_put_extent(cursor, 0, batch->body_size, poll->out, &poll->call.err);
    } else {
        status = put_selection(poll, cursor, portion, &header);
    }
    if (status == HR_OK && portion->count > 0)
        iggy_batch_header_encode(&header, out->data + start);
    else
        out->size = start;
    return status;
}

void poll_encode_prefix(const struct broker_poll *poll, uint8_t out[POLL_PREFIX_BYTES])
{
    store_u32(out, poll->partition_id);
    store_u64(out + 4, newest_offset(poll->end_offset));
    store_u32(out + 12, poll->count);
}
