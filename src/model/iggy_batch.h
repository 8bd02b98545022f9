/* Iggy's message batch: a header, then message frames back to back, at any alignment. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum {
    IGGY_BATCH_HEADER_BYTES = 256,
    IGGY_MESSAGE_HEADER_BYTES = 48,
    IGGY_PAYLOAD_BYTES_MAX = 64000000,
};

struct iggy_batch_header {
    uint64_t partition; /* this and the next two are zero from a producer */
    uint64_t base_offset;
    uint64_t append_time_us;
    uint64_t origin_time_us;
    uint64_t size; /* with the header */
    uint64_t checksum;
    uint32_t count;
};

/* What a producer of Iggy 0.10 may add to that. Readers never get it. */
struct iggy_producer {
    bool is_present;
    uint64_t id;
    uint16_t epoch;
    uint32_t sequence; /* of its first message, as Kafka counts them */
};

void iggy_batch_header_encode(const struct iggy_batch_header *header,
                              uint8_t out[IGGY_BATCH_HEADER_BYTES]);

/* Reads a header and returns the frames that it covers. Fails the reader on a bad size or a
 * reserved byte that is not zero. */
struct bytes iggy_batch_read(struct reader *r, struct iggy_batch_header *out);
struct bytes iggy_batch_read_with_producer(struct reader *r, struct iggy_batch_header *out,
                                           struct iggy_producer *out_producer);

/* Its ranges point into the batch. */
struct iggy_message {
    uint64_t checksum;
    struct u128 id;
    uint32_t offset_delta;
    uint32_t time_delta_us;
    struct bytes payload;
    struct bytes headers;
    struct bytes frame; /* all of the message */
};

enum { IGGY_PREFETCH_MESSAGES = 8 };

/* False at the end of the frames, and at a malformed one, which fails the reader. Inline, as it
 * runs for every message that the server stores and that a client reads. */
MUST_USE static inline bool iggy_message_next(struct reader *frames, struct iggy_message *out)
{
    if (!reader_has_more(frames))
        return false;
    const uint8_t *at = frames->next;
    reader_require(frames, frames->left >= IGGY_MESSAGE_HEADER_BYTES && load_u64(at + 40) == 0);
    if (frames->failed)
        return false;
    uint32_t headers_size = load_u32(at + 32);
    uint32_t payload_size = load_u32(at + 36);
    uint64_t size = (uint64_t)IGGY_MESSAGE_HEADER_BYTES + payload_size + headers_size;
    reader_require(frames, size <= frames->left);
    if (frames->failed)
        return false;
    /* Each header says where the next is, so the walk would wait on memory at every step. Messages
     * of one batch tend to have one size, which is enough to guess where a later one begins. */
    if (size * (IGGY_PREFETCH_MESSAGES + 1) <= frames->left) {
        __builtin_prefetch(at + size * IGGY_PREFETCH_MESSAGES);
        __builtin_prefetch(at + size * IGGY_PREFETCH_MESSAGES + IGGY_MESSAGE_HEADER_BYTES - 1);
    }
    const uint8_t *payload = at + IGGY_MESSAGE_HEADER_BYTES;
    *out = (struct iggy_message){.checksum = load_u64(at),
                                 .id = load_u128(at + 8),
                                 .offset_delta = load_u32(at + 24),
                                 .time_delta_us = load_u32(at + 28),
                                 .payload = {payload, payload_size},
                                 .headers = {payload + payload_size, headers_size},
                                 .frame = {at, (size_t)size}};
    frames->next += size;
    frames->left -= (size_t)size;
    return true;
}

/* What the checksum field of `frame` should hold. */
uint64_t iggy_message_checksum(struct bytes frame);

/* Appends a frame and returns its checksum. Ignores `checksum` and `frame` of the message. */
uint64_t iggy_message_put(struct buffer *out, const struct iggy_message *message);

/* The same in two steps, between which the caller appends the headers. Only their size is used. A
 * caller that writes the payload too describes the frame in place of the first step. */
void iggy_message_begin(struct buffer *out, const struct iggy_message *message);
void iggy_message_describe(uint8_t *frame, struct u128 id, size_t payload_size,
                           size_t headers_size);
uint64_t iggy_message_seal(uint8_t *frame, size_t size, uint32_t offset_delta,
                           uint32_t time_delta_us);

/* The batch checksum covers the header and each message's checksum. This collects the latter, so
 * that the header can be filled in, or changed, afterwards. Zeroed memory is an empty digest. */
struct iggy_digest {
    struct buffer input; /* check `failed` before using a checksum, and free it with the digest */
};

void iggy_digest_add(struct iggy_digest *digest, uint64_t message_checksum);

/* Allocates nothing once a message has been added. */
uint64_t iggy_digest_checksum(struct iggy_digest *digest, const struct iggy_batch_header *header);

/* The same with a producer that is present. It may fail `input`. */
uint64_t iggy_digest_checksum_with(struct iggy_digest *digest,
                                   const struct iggy_batch_header *header,
                                   const struct iggy_producer *producer);

/* Forgets the messages and keeps the memory. */
void iggy_digest_reset(struct iggy_digest *digest);
