#include "server/iggy/poll_encoder.h"

#include "broker/frames.h"
#include "server/iggy/records.h"

/* Below this, a copy costs less than one more system call. */
enum { EXTENT_BYTES_MIN = 32 * 1024 };

/* `frames` may be left empty if they are to go from the file, and `range` if they are not there. */
static enum hr_status put_batch(struct broker_poll *poll, struct cursor *cursor,
                                const struct iggy_batch_header *header, struct body_range range,
                                struct bytes frames)
{
    struct buffer *out = &poll->out->bytes;
    uint8_t *encoded = buffer_extend(out, IGGY_BATCH_HEADER_BYTES);
    if (encoded == NULL)
        return error_no_memory(&poll->call.err);
    iggy_batch_header_encode(header, encoded);
    if (frames.size > 0 && range.size < EXTENT_BYTES_MIN) {
        buffer_put(out, frames.data, frames.size);
        return HR_OK;
    }
    enum hr_status status =
        cursor_put_extent(cursor, range.from, range.size, poll->out, &poll->call.err);
    if (status != HR_OK)
        out->size -= IGGY_BATCH_HEADER_BYTES;
    return status;
}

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

static enum hr_status put_selection(struct broker_poll *poll, struct cursor *cursor,
                                    const struct frames *nearby, struct portion *portion,
                                    struct iggy_batch_header *header)
{
    enum hr_status status = HR_OK;
    struct reader frames = reader_of(nearby->bytes);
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
    if (status != HR_OK || run.data == NULL)
        return status;
    struct body_range range = {0};
    if (nearby->is_stored)
        range = (struct body_range){nearby->range.from + (uint32_t)(run.data - nearby->bytes.data),
                                    (uint32_t)run.size};
    return put_batch(poll, cursor, header, range, run);
}

enum hr_status poll_encode(struct broker_poll *poll, struct cursor *cursor, struct portion *portion)
{
    const struct envelope *batch = &cursor->batch;
    struct iggy_batch_header header = iggy_body_header(batch, poll->partition_id);
    bool is_whole = portion->from_offset <= batch->base_offset &&
                    header.count <= portion->count_max && header.size <= portion->bytes_max;
    if (!is_whole || !iggy_body_checksum(batch, &header.checksum)) {
        struct frames nearby;
        enum hr_status status = frames_read(cursor, portion, &nearby, &poll->call.err);
        if (status == HR_OK)
            status = put_selection(poll, cursor, &nearby, portion, &header);
        buffer_free(&nearby.converted);
        return status;
    }
    portion->count = header.count;
    return put_batch(poll, cursor, &header, (struct body_range){0, batch->body_size},
                     (struct bytes){0});
}

void poll_encode_prefix(const struct broker_poll *poll, uint8_t out[POLL_PREFIX_BYTES])
{
    store_u32(out, poll->partition_id);
    store_u64(out + 4, newest_offset(poll->end_offset));
    store_u32(out + 12, poll->count);
}
