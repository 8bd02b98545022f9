#include "server/kafka/fetch_encoder.h"

#include "record/iggy_body.h"
#include "record/kafka_body.h"

static void leave_out(const struct envelope *batch, struct portion *portion)
{
    portion->next_offset = MAX(portion->from_offset, batch->base_offset);
}

static enum hr_status put_stored(struct broker_poll *poll, struct cursor *cursor,
                                 struct portion *portion)
{
    const struct envelope *batch = &cursor->batch;
    if (batch->body_size > portion->bytes_max && !portion->must_progress) {
        leave_out(batch, portion);
        return HR_OK;
    }
    struct buffer *out = &poll->out->bytes;
    size_t start = out->size;
    kafka_body_put_prefix(out, batch);
    enum hr_status status =
        cursor_put(cursor, KAFKA_PREFIX_BYTES, batch->body_size - KAFKA_PREFIX_BYTES, poll->out,
                   &poll->call.err);
    /* From inside a compacted batch there may be nothing left, so another must be sure to follow.
     */
    bool may_be_past_all =
        portion->from_offset > batch->base_offset && batch->record_count < batch->offset_span;
    portion->count = may_be_past_all ? 0 : batch->record_count;
    if (status != HR_OK)
        out->size = start;
    return status;
}

/* The frames from the portion's first message on, about as many as it has room for. */
static struct body_range range_for(const struct envelope *batch, uint32_t first,
                                   struct portion *portion)
{
    if (batch->record_count != batch->offset_span)
        return iggy_body_range(batch, first, UINT64_MAX);
    uint64_t end =
        (uint64_t)first + 1 + 2 * portion->bytes_max / (batch->body_size / batch->record_count);
    portion->next_offset = MIN(portion->next_offset, batch->base_offset + end);
    return iggy_body_range(batch, first, end);
}

static enum hr_status add_records(struct kafka_builder *builder, struct cursor *cursor,
                                  struct portion *portion, struct hr_error *err)
{
    const struct envelope *batch = &cursor->batch;
    uint32_t first = (uint32_t)(MAX(portion->from_offset, batch->base_offset) - batch->base_offset);
    struct body_range range = range_for(batch, first, portion);
    struct bytes frames = {0};
    enum hr_status status = cursor_read(cursor, range.from, range.size, &frames, err);
    if (status != HR_OK)
        return status;
    struct records records;
    status = records_open(&records, batch, frames, err);
    for (struct record record; records_next(&records, &record);) {
        uint64_t offset = batch->base_offset + record.offset_delta;
        if (record.offset_delta < first)
            continue;
        /* A record is never larger than the message that it is made of. */
        size_t size = builder->out->size - builder->start + record.encoded.size;
        if (offset >= portion->next_offset ||
            (size > portion->bytes_max && !(portion->must_progress && builder->count == 0))) {
            portion->next_offset = MIN(portion->next_offset, offset);
            break;
        }
        kafka_builder_add(builder, &record);
    }
    return records_close(&records, status, err);
}

/* A batch without records is sent too, so that a consumer's position moves past it. */
static enum hr_status put_converted(struct broker_poll *poll, struct cursor *cursor,
                                    struct portion *portion)
{
    const struct envelope *batch = &cursor->batch;
    struct buffer *out = &poll->out->bytes;
    struct kafka_builder builder;
    kafka_builder_begin(&builder, out);
    enum hr_status status = batch->record_count > 0
                                ? add_records(&builder, cursor, portion, &poll->call.err)
                                : cursor_read(cursor, 0, 0, &(struct bytes){0}, &poll->call.err);
    bool has_no_room = builder.count == 0 &&
                       (portion->next_offset < envelope_end_offset(batch) ||
                        (portion->bytes_max < KAFKA_HEADER_BYTES && !portion->must_progress));
    if (status != HR_OK || has_no_room) {
        out->size = builder.start;
        leave_out(batch, portion);
        return status;
    }
    kafka_builder_finish(&builder, batch, portion->next_offset);
    portion->count = builder.count;
    return HR_OK;
}

enum hr_status fetch_encode(struct broker_poll *poll, struct cursor *cursor,
                            struct portion *portion)
{
    const struct envelope *batch = &cursor->batch;
    if (poll->seek.value < cursor->start) /* an Iggy poll would skip ahead, and say nothing */
        return error_set(&poll->call.err, HR_INVALID_OFFSET, "the log has just been trimmed");
    if (batch->encoding == BODY_KAFKA && batch->body_size >= KAFKA_HEADER_BYTES)
        return put_stored(poll, cursor, portion);
    return put_converted(poll, cursor, portion);
}
