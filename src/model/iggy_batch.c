#include "model/iggy_batch.h"

#include "base/checksum.h"

enum { BATCH_FIELD_BYTES = 52, DIGEST_PREFIX_BYTES = 44 };

static void store_leading_fields(const struct iggy_batch_header *header, uint8_t *out)
{
    store_u64(out, header->partition);
    store_u64(out + 8, header->base_offset);
    store_u64(out + 16, header->append_time_us);
    store_u64(out + 24, header->origin_time_us);
    store_u64(out + 32, header->size);
}

void iggy_batch_header_encode(const struct iggy_batch_header *header,
                              uint8_t out[IGGY_BATCH_HEADER_BYTES])
{
    store_leading_fields(header, out);
    store_u64(out + 40, header->checksum);
    store_u32(out + 48, header->count);
    memset(out + BATCH_FIELD_BYTES, 0, IGGY_BATCH_HEADER_BYTES - BATCH_FIELD_BYTES);
}

struct bytes iggy_batch_read(struct reader *r, struct iggy_batch_header *out)
{
    out->partition = reader_u64(r);
    out->base_offset = reader_u64(r);
    out->append_time_us = reader_u64(r);
    out->origin_time_us = reader_u64(r);
    out->size = reader_u64(r);
    out->checksum = reader_u64(r);
    out->count = reader_u32(r);
    struct bytes reserved = reader_bytes(r, IGGY_BATCH_HEADER_BYTES - BATCH_FIELD_BYTES);
    reader_require(r, bytes_are_zero(reserved.data, reserved.size) &&
                          out->size >= IGGY_BATCH_HEADER_BYTES && out->size <= UINT32_MAX);
    return reader_bytes(r, (size_t)(out->size - IGGY_BATCH_HEADER_BYTES));
}

uint64_t iggy_message_checksum(struct bytes frame)
{
    return checksum(frame.data + 8, frame.size - 8);
}

uint64_t iggy_message_put(struct buffer *out, const struct iggy_message *message)
{
    size_t size = IGGY_MESSAGE_HEADER_BYTES + message->payload.size + message->headers.size;
    uint8_t *at = buffer_extend(out, size);
    if (at == NULL)
        return 0;
    store_u128(at + 8, message->id);
    store_u32(at + 24, message->offset_delta);
    store_u32(at + 28, message->time_delta_us);
    store_u32(at + 32, (uint32_t)message->headers.size);
    store_u32(at + 36, (uint32_t)message->payload.size);
    store_u64(at + 40, 0);
    uint8_t *payload = at + IGGY_MESSAGE_HEADER_BYTES;
    if (message->payload.size > 0)
        memcpy(payload, message->payload.data, message->payload.size);
    if (message->headers.size > 0)
        memcpy(payload + message->payload.size, message->headers.data, message->headers.size);
    uint64_t sum = iggy_message_checksum((struct bytes){at, size});
    store_u64(at, sum);
    return sum;
}

void iggy_digest_add(struct iggy_digest *digest, uint64_t message_checksum)
{
    if (digest->input.size == 0)
        buffer_put_zeros(&digest->input, DIGEST_PREFIX_BYTES);
    buffer_put_u64(&digest->input, message_checksum);
}

uint64_t iggy_digest_checksum(struct iggy_digest *digest, const struct iggy_batch_header *header)
{
    if (digest->input.size == 0)
        buffer_put_zeros(&digest->input, DIGEST_PREFIX_BYTES);
    if (digest->input.failed)
        return 0;
    store_leading_fields(header, digest->input.data);
    store_u32(digest->input.data + 40, header->count);
    return checksum(digest->input.data, digest->input.size);
}

void iggy_digest_reset(struct iggy_digest *digest)
{
    digest->input.size = 0;
}
