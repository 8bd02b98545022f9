#include "broker/frames.h"

#include "record/gateway.h"
#include "record/kafka_body.h"

/* A small body may inflate to much, which is work for a thread that may block. */
enum { INFLATED_BYTES_ON_LOOP_MAX = MIB };

enum { ADDED_BYTES_LIKELY = 80 }; /* to a record that becomes a message */

static enum hr_status open_records(const struct cursor *cursor, struct bytes body,
                                   struct records *out, struct hr_error *err)
{
    size_t bytes_max = cursor->scan.may_block ? KAFKA_BATCH_BYTES_MAX : INFLATED_BYTES_ON_LOOP_MAX;
    enum hr_status status = records_open_within(out, &cursor->batch, body, bytes_max, err);
    return status == HR_TOO_LARGE && !cursor->scan.may_block ? HR_WOULD_BLOCK : status;
}

static enum hr_status convert(struct cursor *cursor, uint32_t first, struct portion *portion,
                              struct buffer *out, struct hr_error *err)
{
    const struct envelope *batch = &cursor->batch;
    struct bytes body = {0};
    enum hr_status status = cursor_read(cursor, 0, batch->body_size, &body, err);
    if (status != HR_OK)
        return status;
    struct records records;
    status = open_records(cursor, body, &records, err);
    size_t start = out->size;
    size_t each = records.encoded.left / MAX(batch->record_count, 1U) + ADDED_BYTES_LIKELY;
    size_t likely = each * MIN(batch->record_count, portion->count_max);
    if (status == HR_OK && !buffer_reserve(out, MIN(likely, portion->bytes_max)))
        status = error_no_memory(err);
    uint32_t count = 0;
    for (struct record record; records_next(&records, &record);) {
        uint64_t offset = batch->base_offset + record.offset_delta;
        if (record.offset_delta < first)
            continue;
        if (count++ > 0 &&
            (count > portion->count_max || out->size - start >= portion->bytes_max)) {
            portion->next_offset = offset;
            break;
        }
        /* An id that is the same at every reading, and no other message's. */
        gateway_put(out, &record, (struct u128){offset, log_id(cursor->log)},
                    (uint64_t)batch->base_record_time_us);
    }
    return records_close(&records, out->failed ? error_no_memory(err) : status, err);
}

enum hr_status frames_read(struct cursor *cursor, struct portion *portion, struct buffer *converted,
                           struct frames *out, struct hr_error *err)
{
    const struct envelope *batch = &cursor->batch;
    uint32_t first = (uint32_t)(MAX(portion->from_offset, batch->base_offset) - batch->base_offset);
    *out = (struct frames){.is_stored = batch->encoding == BODY_IGGY};
    if (!out->is_stored) {
        size_t start = converted->size;
        enum hr_status status = convert(cursor, first, portion, converted, err);
        if (converted->size > start)
            out->bytes = (struct bytes){converted->data + start, converted->size - start};
        return status;
    }
    bool has_holes = batch->record_count != batch->offset_span;
    uint64_t end = has_holes ? UINT64_MAX : (uint64_t)first + portion->count_max;
    out->range = iggy_body_range(batch, first, end);
    if (end < batch->offset_span)
        portion->next_offset = batch->base_offset + end;
    return cursor_read(cursor, out->range.from, out->range.size, &out->bytes, err);
}
