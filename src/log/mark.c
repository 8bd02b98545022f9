#include "log/mark.h"

struct mark mark_first(uint64_t base)
{
    return (struct mark){
        .offset = base, .max_record_time_us = INT64_MIN, .position = SEGMENT_HEADER_BYTES};
}

struct mark mark_after(struct mark before, const struct envelope *batch)
{
    return (struct mark){
        .offset = envelope_end_offset(batch),
        .records = before.records + batch->record_count,
        .append_time_us = batch->append_time_us,
        .max_record_time_us = MAX(before.max_record_time_us, batch->max_record_time_us),
        .position = before.position + envelope_batch_size(batch),
        .leader_epoch = batch->leader_epoch,
    };
}

void mark_encode(const struct mark *mark, uint8_t out[MARK_BYTES])
{
    store_u64(out, mark->offset);
    store_u64(out + 8, mark->records);
    store_u64(out + 16, mark->append_time_us);
    store_u64(out + 24, (uint64_t)mark->max_record_time_us);
    store_u32(out + 32, mark->position);
    store_u32(out + 36, mark->leader_epoch);
}

struct mark mark_decode(const uint8_t in[MARK_BYTES])
{
    return (struct mark){.offset = load_u64(in),
                         .records = load_u64(in + 8),
                         .append_time_us = load_u64(in + 16),
                         .max_record_time_us = (int64_t)load_u64(in + 24),
                         .position = load_u32(in + 32),
                         .leader_epoch = load_u32(in + 36)};
}

bool mark_is_possible(const struct mark *mark, uint64_t base)
{
    if (mark->position <= SEGMENT_HEADER_BYTES)
        return mark->position == SEGMENT_HEADER_BYTES && mark->offset == base;
    return mark->offset > base && mark->offset <= LOG_END_MAX;
}

bool mark_is_past(const struct mark *mark, struct seek seek)
{
    if (mark->position == SEGMENT_HEADER_BYTES)
        return false;
    switch (seek.key) {
    case SEEK_APPEND_TIME:
        return mark->append_time_us >= seek.value;
    case SEEK_RECORD_TIME:
        return mark->max_record_time_us >= (int64_t)seek.value;
    case SEEK_EPOCH_END:
        return mark->leader_epoch > seek.value;
    default:
        return mark->offset > seek.value;
    }
}
