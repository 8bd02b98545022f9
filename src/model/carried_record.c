#include "model/carried_record.h"

#include "model/pairs.h"

bool carried_record_next_wrapped(struct reader *headers, struct bytes *name, struct bytes *value)
{
    if (!reader_has_more(headers))
        return false;
    *name = reader_sized32(headers);
    bool has_value = reader_flag(headers);
    *value = reader_sized32(headers);
    if (!has_value)
        *value = (struct bytes){0};
    return !headers->failed;
}

static bool unwrap(struct bytes payload, struct carried_record *out)
{
    struct reader r = reader_of(payload);
    uint8_t flags = reader_u8(&r);
    struct bytes key = reader_sized32(&r);
    struct bytes value = reader_sized32(&r);
    uint32_t count = reader_u32(&r);
    out->key = (flags & WRAPPED_HAS_KEY) != 0 ? key : (struct bytes){0};
    out->value = (flags & WRAPPED_HAS_VALUE) != 0 ? value : (struct bytes){0};
    out->wrapped_headers = r;
    for (struct bytes name; count > 0 && carried_record_next_wrapped(&r, &name, &value);)
        count--;
    return count == 0 && reader_finish(&r);
}

bool carried_record_read(struct bytes headers, struct bytes payload, struct carried_record *out)
{
    *out = (struct carried_record){.value = payload};
    bool is_marked = false;
    struct reader pairs = reader_of(headers);
    for (struct pair pair; pairs_next(&pairs, &pair);) {
        struct bytes value = pair.value.bytes;
        if (bytes_equal_text(pair.key.bytes, GATEWAY_MARKER)) {
            is_marked = bytes_equal_text(value, GATEWAY_ONE);
        } else if (bytes_equal_text(pair.key.bytes, GATEWAY_KEY)) {
            out->key = value;
        } else if (bytes_equal_text(pair.key.bytes, GATEWAY_VALUE)) {
            reader_require(&pairs,
                           bytes_equal_text(value, "null") || bytes_equal_text(value, "empty"));
            out->value = (struct bytes){bytes_equal_text(value, "null") ? NULL : value.data, 0};
        } else if (bytes_equal_text(pair.key.bytes, GATEWAY_TIME)) {
            reader_require(&pairs, value.size == sizeof(int64_t));
            out->has_time = true;
            out->time_ms = pairs.failed ? 0 : (int64_t)load_u64(value.data);
        } else if (bytes_equal_text(pair.key.bytes, GATEWAY_WRAPPED)) {
            out->is_wrapped = true;
        }
    }
    return is_marked && !pairs.failed && (!out->is_wrapped || unwrap(payload, out));
}
