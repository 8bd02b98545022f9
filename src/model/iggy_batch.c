#include "model/iggy_batch.h"

#include "base/checksum.h"

enum { BATCH_FIELD_BYTES = 52, DIGEST_PREFIX_BYTES = 44 };
enum { PRODUCER_BYTES = 20, DIGEST_PRODUCER_BYTES = 15 };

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

static struct iggy_producer read_producer(struct reader *r)
{
    uint32_t flags = reader_u32(r);
    uint64_t id = reader_u64(r);
    uint32_t epoch = reader_u32(r);
    uint32_t sequence = reader_u32(r);
    reader_require(r, flags == 1 ? id <= INT64_MAX && epoch <= INT16_MAX && sequence <= INT32_MAX
                                 : (flags | id | epoch | sequence) == 0);
    return (struct iggy_producer){flags == 1, id, (uint16_t)epoch, sequence};
}

struct bytes iggy_batch_read_with_producer(struct reader *r, struct iggy_batch_header *out,
                                           struct iggy_producer *out_producer)
{
    out->partition = reader_u64(r);
    out->base_offset = reader_u64(r);
    out->append_time_us = reader_u64(r);
    out->origin_time_us = reader_u64(r);
    out->size = reader_u64(r);
    out->checksum = reader_u64(r);
    out->count = reader_u32(r);
    *out_producer = read_producer(r);
    struct bytes reserved =
        reader_bytes(r, IGGY_BATCH_HEADER_BYTES - BATCH_FIELD_BYTES - PRODUCER_BYTES);
    reader_require(r, bytes_are_zero(reserved.data, reserved.size) &&
                          out->size >= IGGY_BATCH_HEADER_BYTES && out->size <= UINT32_MAX);
    return reader_bytes(r, (size_t)(out->size - IGGY_BATCH_HEADER_BYTES));
}

struct bytes iggy_batch_read(struct reader *r, struct iggy_batch_header *out)
{
    struct iggy_producer producer;
    struct bytes frames = iggy_batch_read_with_producer(r, out, &producer);
    reader_require(r, !producer.is_present);
    return r->failed ? (struct bytes){0} : frames;
}

uint64_t iggy_message_checksum(struct bytes frame)
{
    return checksum(frame.data + 8, frame.size - 8);
}

void iggy_message_describe(uint8_t *frame, struct u128 id, size_t payload_size, size_t headers_size)
{
    store_u64(frame, 0);
    store_u128(frame + 8, id);
    store_u32(frame + 32, (uint32_t)headers_size);
    store_u32(frame + 36, (uint32_t)payload_size);
    store_u64(frame + 40, 0);
}

void iggy_message_begin(struct buffer *out, const struct iggy_message *message)
{
    uint8_t *at = buffer_extend(out, IGGY_MESSAGE_HEADER_BYTES + message->payload.size);
    if (at == NULL)
        return;
    iggy_message_describe(at, message->id, message->payload.size, message->headers.size);
    store_u32(at + 24, message->offset_delta);
    store_u32(at + 28, message->time_delta_us);
    if (message->payload.size > 0)
        memcpy(at + IGGY_MESSAGE_HEADER_BYTES, message->payload.data, message->payload.size);
}

uint64_t iggy_message_seal(uint8_t *frame, size_t size, uint32_t offset_delta,
                           uint32_t time_delta_us)
{
    store_u32(frame + 24, offset_delta);
    store_u32(frame + 28, time_delta_us);
    uint64_t sum = iggy_message_checksum((struct bytes){frame, size});
    store_u64(frame, sum);
    return sum;
}

uint64_t iggy_message_put(struct buffer *out, const struct iggy_message *message)
{
    size_t start = out->size;
    iggy_message_begin(out, message);
    buffer_put(out, message->headers.data, message->headers.size);
    if (out->failed)
        return 0;
    return iggy_message_seal(out->data + start, out->size - start, message->offset_delta,
                             message->time_delta_us);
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

uint64_t iggy_digest_checksum_with(struct iggy_digest *digest,
                                   const struct iggy_batch_header *header,
                                   const struct iggy_producer *producer)
{
    iggy_digest_checksum(digest, header); /* which fills in the prefix */
    struct buffer *input = &digest->input;
    if (input->failed || !buffer_reserve(input, DIGEST_PRODUCER_BYTES))
        return 0;
    /* It lies between the prefix and the messages, for this sum alone. */
    uint8_t *at = input->data + DIGEST_PREFIX_BYTES;
    size_t sums_size = input->size - DIGEST_PREFIX_BYTES;
    memmove(at + DIGEST_PRODUCER_BYTES, at, sums_size);
    at[0] = 1;
    store_u64(at + 1, producer->id);
    store_u16(at + 9, producer->epoch);
    store_u32(at + 11, producer->sequence);
    uint64_t sum = checksum(input->data, input->size + DIGEST_PRODUCER_BYTES);
    memmove(at, at + DIGEST_PRODUCER_BYTES, sums_size);
    return sum;
}

void iggy_digest_reset(struct iggy_digest *digest)
{
    digest->input.size = 0;
}
