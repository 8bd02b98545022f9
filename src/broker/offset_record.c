#include "broker/offset_record.h"

/* Each record has a length, so that later formats can add fields. */
void offset_record_put(struct buffer *out, uint64_t log_id, const struct consumer_key *key,
                       struct stored_offset value)
{
    size_t record = buffer_begin_sized32(out);
    buffer_put_u64(out, log_id);
    buffer_put_u8(out, key->bytes[0]);
    buffer_put_sized8(out, (struct bytes){key->bytes + 1, key->size - 1U});
    buffer_put_u8(out, value.exists);
    buffer_put_u64(out, value.next);
    if (value.note != NULL) {
        buffer_put_u32(out, (uint32_t)value.note->leader_epoch);
        buffer_put_sized32(out, (struct bytes){value.note->metadata, value.note->size});
    }
    buffer_end_sized32(out, record);
}

void offset_record_put_all(struct buffer *out, const struct partition *partition)
{
    MAP_EACH (entry, &partition->positions) {
        const struct position *position = CONTAINER_OF(entry, struct position, entry);
        struct consumer_key key = position_key(position);
        offset_record_put(out, partition->log_id, &key, position->stored);
    }
}

bool offset_record_next(struct reader *records, struct offset_record *out)
{
    if (!reader_has_more(records))
        return false;
    struct reader r = reader_of(reader_sized32(records));
    out->log_id = reader_u64(&r);
    out->key = (struct consumer_key){.bytes = {reader_u8(&r)}};
    struct bytes name = reader_sized8(&r);
    out->exists = reader_flag(&r);
    out->next = reader_u64(&r);
    out->has_note = reader_has_more(&r);
    out->leader_epoch = out->has_note ? (int32_t)reader_u32(&r) : -1;
    out->metadata = out->has_note ? reader_sized32(&r) : (struct bytes){0};
    reader_require(records, !r.failed && name.size > 0);
    if (r.failed || name.size == 0)
        return false;
    out->key.size = (uint16_t)(1 + name.size);
    memcpy(out->key.bytes + 1, name.data, name.size);
    return true;
}
