#include "record/envelope.h"

#include <assert.h>

#include "base/checksum.h"
#include "base/reader.h"

enum { MAGIC = 'H' | 'B' << 8, VERSION = 1 };

static uint64_t checksum_of(struct bytes encoded, uint64_t seed)
{
    return checksum_seeded(encoded.data + 8, encoded.size - 8, seed);
}

void envelope_encode_fixed(const struct envelope *envelope, uint8_t *out)
{
    uint32_t size = envelope_size(envelope);
    assert(envelope->offset_span > 0 && size <= ENVELOPE_BYTES_MAX &&
           envelope->body_size <= ENVELOPE_BODY_BYTES_MAX);
    store_u16(out + 8, MAGIC);
    out[10] = VERSION;
    out[11] = envelope->encoding;
    store_u16(out + 12, (uint16_t)size);
    store_u16(out + 14, envelope->flags);
    store_u64(out + 16, envelope->body_checksum);
    store_u32(out + 24, envelope->body_size);
    store_u32(out + 28, envelope->record_count);
    store_u64(out + 32, envelope->base_offset);
    store_u32(out + 40, envelope->offset_span - 1);
    store_u32(out + 44, envelope->leader_epoch);
    store_u64(out + 48, envelope->append_time_us);
    store_u64(out + 56, (uint64_t)envelope->base_record_time_us);
    store_u64(out + 64, (uint64_t)envelope->max_record_time_us);
    store_u64(out + 72, envelope->producer_id);
    store_u32(out + 80, envelope->producer_epoch);
    store_u32(out + 84, envelope->producer_sequence);
}

void envelope_encode(const struct envelope *envelope, uint64_t seed, uint8_t *out)
{
    envelope_encode_fixed(envelope, out);
    if (envelope->extensions.size > 0)
        memcpy(out + ENVELOPE_FIXED_BYTES, envelope->extensions.data, envelope->extensions.size);
    store_u64(out, checksum_of((struct bytes){out, envelope_size(envelope)}, seed));
}

uint32_t envelope_peek_size(const uint8_t *fixed)
{
    uint32_t size = load_u16(fixed + 12);
    return load_u16(fixed + 8) == MAGIC && size >= ENVELOPE_FIXED_BYTES ? size : 0;
}

size_t envelope_skip_to_likely(struct bytes bytes)
{
    size_t last = bytes.size - ENVELOPE_FIXED_BYTES;
    const uint8_t *magic = memmem(bytes.data + 8, last + 2, "HB", 2);
    return magic != NULL ? (size_t)(magic - bytes.data) - 8 : last;
}

enum hr_status envelope_decode(struct bytes encoded, uint64_t seed, struct envelope *out)
{
    const uint8_t *at = encoded.data;
    if (encoded.size < ENVELOPE_FIXED_BYTES || load_u64(at) != checksum_of(encoded, seed))
        return HR_DAMAGED;
    if (at[10] != VERSION)
        return HR_UNSUPPORTED;
    *out = (struct envelope){
        .encoding = at[11],
        .flags = load_u16(at + 14),
        .body_checksum = load_u64(at + 16),
        .body_size = load_u32(at + 24),
        .record_count = load_u32(at + 28),
        .base_offset = load_u64(at + 32),
        .offset_span = load_u32(at + 40) + 1,
        .leader_epoch = load_u32(at + 44),
        .append_time_us = load_u64(at + 48),
        .base_record_time_us = (int64_t)load_u64(at + 56),
        .max_record_time_us = (int64_t)load_u64(at + 64),
        .producer_id = load_u64(at + 72),
        .producer_epoch = load_u32(at + 80),
        .producer_sequence = load_u32(at + 84),
        .extensions = {at + ENVELOPE_FIXED_BYTES, encoded.size - ENVELOPE_FIXED_BYTES},
    };
    bool sound = out->offset_span > 0 && out->body_size <= ENVELOPE_BODY_BYTES_MAX &&
                 out->base_offset <= INT64_MAX;
    return sound ? HR_OK : HR_DAMAGED;
}

static bool next_extension(struct reader *r, uint16_t *type, struct bytes *content)
{
    if (!reader_has_more(r))
        return false;
    *type = reader_u16(r);
    *content = reader_bytes(r, reader_u16(r));
    return !r->failed;
}

bool envelope_is_understood(const struct envelope *envelope)
{
    struct reader r = reader_of(envelope->extensions);
    uint16_t type = 0;
    for (struct bytes content; next_extension(&r, &type, &content);)
        if ((type & EXTENSION_MUST_UNDERSTAND) != 0 && type != EXTENSION_ENCRYPTION)
            return false;
    return envelope->flags == 0 && reader_finish(&r);
}

struct bytes envelope_find_extension(const struct envelope *envelope, enum extension_type type)
{
    struct reader r = reader_of(envelope->extensions);
    uint16_t found = 0;
    for (struct bytes content; next_extension(&r, &found, &content);)
        if (found == type)
            return content;
    return (struct bytes){0};
}

void envelope_put_extension(struct buffer *extensions, unsigned type, struct bytes content)
{
    assert(content.size <= UINT16_MAX);
    buffer_put_u16(extensions, (uint16_t)type);
    buffer_put_u16(extensions, (uint16_t)content.size);
    buffer_put(extensions, content.data, content.size);
}

void envelope_remove_extension(struct buffer *extensions, enum extension_type type)
{
    struct bytes content =
        envelope_find_extension(&(struct envelope){.extensions = buffer_bytes(extensions)}, type);
    if (content.data == NULL)
        return;
    size_t from = (size_t)(content.data - extensions->data) - 2 * sizeof(uint16_t);
    size_t to = (size_t)(content.data - extensions->data) + content.size;
    memmove(extensions->data + from, extensions->data + to, extensions->size - to);
    extensions->size -= to - from;
}
