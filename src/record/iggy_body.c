#include "record/iggy_body.h"

#include <inttypes.h>

#include "base/checksum.h"
#include "model/pairs.h"
#include "record/cipher.h"

enum {
    LARGE_BODY_BYTES = 32 * 1024,
    LANDMARK_GAP_BYTES_MIN = 16 * 1024,
    LANDMARKS_MAX = 256,
    LANDMARK_BYTES = 8,    /* u32 offset delta, u32 position in the body */
    CHECKSUM_VALUE_AT = 4, /* in the extensions, of which it is the first */
};

struct landmarks {
    uint8_t encoded[LANDMARKS_MAX * LANDMARK_BYTES];
    size_t size;
    size_t gap, due;
};

static void begin_landmarks(struct landmarks *landmarks, size_t body_size)
{
    landmarks->size = 0;
    landmarks->gap = MAX(body_size / LANDMARKS_MAX, (size_t)LANDMARK_GAP_BYTES_MIN);
    landmarks->due = landmarks->gap;
}

static void note_landmark(struct landmarks *landmarks, uint32_t delta, size_t position)
{
    if (position < landmarks->due || landmarks->size == sizeof landmarks->encoded)
        return;
    store_u32(landmarks->encoded + landmarks->size, delta);
    store_u32(landmarks->encoded + landmarks->size + 4, (uint32_t)position);
    landmarks->size += LANDMARK_BYTES;
    landmarks->due = position + landmarks->gap;
}

/* Headers are not parsed: a client that encrypts sends them as ciphertext. */
static enum hr_status check_message(const struct iggy_message *message, uint32_t index,
                                    struct hr_error *err)
{
    if (message->checksum != iggy_message_checksum(message->frame))
        return error_set(err, HR_BAD_MESSAGE_CHECKSUM, "message %" PRIu32 " fails its checksum",
                         index);
    if (message->offset_delta != index)
        return error_set(err, HR_MALFORMED, "message %" PRIu32 " has offset delta %" PRIu32, index,
                         message->offset_delta);
    if (message->payload.size > IGGY_PAYLOAD_BYTES_MAX)
        return error_set(err, HR_PAYLOAD_TOO_LARGE, "a payload holds at most %d bytes",
                         IGGY_PAYLOAD_BYTES_MAX);
    if (message->headers.size > PAIRS_BYTES_MAX)
        return error_set(err, HR_HEADERS_TOO_LARGE, "a message's headers hold at most %d bytes",
                         PAIRS_BYTES_MAX);
    return HR_OK;
}

static enum hr_status check_messages(struct iggy_draft *draft,
                                     const struct iggy_batch_header *header,
                                     struct landmarks *landmarks, uint32_t *max_time_delta_us,
                                     struct hr_error *err)
{
    struct reader frames = reader_of(draft->body);
    uint32_t count = 0;
    for (struct iggy_message message; iggy_message_next(&frames, &message); count++) {
        enum hr_status status = check_message(&message, count, err);
        if (status != HR_OK)
            return status;
        iggy_digest_add(&draft->digest, message.checksum);
        note_landmark(landmarks, count, (size_t)(message.frame.data - draft->body.data));
        *max_time_delta_us = MAX(*max_time_delta_us, message.time_delta_us);
    }
    if (!reader_finish(&frames))
        return error_set(err, HR_MALFORMED, "message %" PRIu32 " is malformed", count);
    if (count == 0 && header->count == 0)
        return error_set(err, HR_INVALID_MESSAGE_COUNT, "a send needs a message");
    if (count != header->count)
        return error_set(err, HR_INVALID_MESSAGE_COUNT,
                         "the batch claims %" PRIu32 " messages and holds %" PRIu32, header->count,
                         count);
    uint64_t expected = draft->producer.is_present
                            ? iggy_digest_checksum_with(&draft->digest, header, &draft->producer)
                            : iggy_digest_checksum(&draft->digest, header);
    if (draft->digest.input.failed)
        return error_no_memory(err);
    if (header->checksum != expected)
        return error_set(err, HR_BAD_BATCH_CHECKSUM, "the batch fails its checksum");
    return HR_OK;
}

static bool is_sent_unread(const struct iggy_draft *draft)
{
    return !draft->is_encrypted && draft->body.size >= LARGE_BODY_BYTES;
}

enum hr_status iggy_draft_prepare(struct iggy_draft *draft, struct bytes batch,
                                  struct envelope *envelope, struct hr_error *err)
{
    struct reader r = reader_of(batch);
    struct iggy_batch_header header;
    draft->body = iggy_batch_read_with_producer(&r, &header, &draft->producer);
    if (!reader_finish(&r) || header.origin_time_us > INT64_MAX - UINT32_MAX)
        return error_set(err, HR_MALFORMED, "the batch's header is malformed");

    struct landmarks landmarks;
    begin_landmarks(&landmarks, draft->body.size);
    uint32_t max_time_delta_us = 0;
    enum hr_status status = check_messages(draft, &header, &landmarks, &max_time_delta_us, err);
    if (status != HR_OK)
        return status;

    if (is_sent_unread(draft)) {
        static const uint8_t unstamped[8];
        envelope_put_extension(&draft->extensions, EXTENSION_IGGY_CHECKSUM,
                               (struct bytes){unstamped, sizeof unstamped});
        envelope_put_extension(&draft->extensions, EXTENSION_LANDMARKS,
                               (struct bytes){landmarks.encoded, landmarks.size});
    }
    if (draft->checkpoint != NULL)
        checkpoint_put(&draft->extensions, draft->checkpoint);
    if (draft->is_encrypted)
        cipher_reserve(&draft->extensions);
    *envelope = (struct envelope){
        .encoding = BODY_IGGY,
        .body_size = (uint32_t)draft->body.size,
        .body_checksum = draft->is_encrypted ? 0 : checksum(draft->body.data, draft->body.size),
        .offset_span = header.count,
        .record_count = header.count,
        .base_record_time_us = (int64_t)header.origin_time_us,
        .max_record_time_us = (int64_t)(header.origin_time_us + max_time_delta_us),
        .extensions = buffer_bytes(&draft->extensions),
    };
    return draft->extensions.failed ? error_no_memory(err) : HR_OK;
}

void iggy_draft_stamp(struct iggy_draft *draft, const struct envelope *envelope, uint32_t partition)
{
    if (!is_sent_unread(draft))
        return;
    struct iggy_batch_header header = iggy_body_header(envelope, partition);
    store_u64(draft->extensions.data + CHECKSUM_VALUE_AT,
              iggy_digest_checksum(&draft->digest, &header));
}

void iggy_draft_free(struct iggy_draft *draft)
{
    buffer_free(&draft->extensions);
    buffer_free(&draft->digest.input);
}

void iggy_body_put_landmarks(struct bytes body, struct buffer *extensions)
{
    if (body.size < LARGE_BODY_BYTES)
        return;
    struct landmarks landmarks;
    begin_landmarks(&landmarks, body.size);
    struct reader frames = reader_of(body);
    for (struct iggy_message message; iggy_message_next(&frames, &message);)
        note_landmark(&landmarks, message.offset_delta, (size_t)(message.frame.data - body.data));
    envelope_put_extension(extensions, EXTENSION_LANDMARKS,
                           (struct bytes){landmarks.encoded, landmarks.size});
}

struct iggy_batch_header iggy_body_header(const struct envelope *envelope, uint32_t partition)
{
    return (struct iggy_batch_header){
        .partition = partition,
        .base_offset = envelope->base_offset,
        .append_time_us = envelope->append_time_us,
        .origin_time_us = (uint64_t)envelope->base_record_time_us,
        .size = (uint64_t)IGGY_BATCH_HEADER_BYTES + envelope->body_size,
        .count = envelope->record_count,
    };
}

bool iggy_body_checksum(const struct envelope *envelope, uint64_t *out)
{
    struct reader r = reader_of(envelope_find_extension(envelope, EXTENSION_IGGY_CHECKSUM));
    *out = reader_u64(&r);
    return reader_finish(&r);
}

struct body_range iggy_body_range(const struct envelope *envelope, uint32_t first, uint64_t end)
{
    struct bytes landmarks = envelope_find_extension(envelope, EXTENSION_LANDMARKS);
    uint32_t from = 0;
    uint32_t to = envelope->body_size;
    for (size_t at = 0; at + LANDMARK_BYTES <= landmarks.size; at += LANDMARK_BYTES) {
        uint32_t delta = load_u32(landmarks.data + at);
        uint32_t position = load_u32(landmarks.data + at + 4);
        if (position < from || position > to)
            break;
        if (delta <= first)
            from = position;
        else if (delta >= end)
            to = position;
    }
    return (struct body_range){from, to - from};
}
