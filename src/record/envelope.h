/* The envelope in front of every stored batch. docs/storage-format.md gives its layout. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    ENVELOPE_FIXED_BYTES = 88,
    ENVELOPE_BYTES_MAX = UINT16_MAX,
    ENVELOPE_BODY_BYTES_MAX = 1 << 30,
};

enum body_encoding {
    BODY_NONE = 0,
    BODY_IGGY = 1,
    BODY_KAFKA = 2,
    BODY_CONSUMER_OFFSETS = 3,
};

/* A reader refuses a batch with a flag that it does not know. */
enum envelope_flag { ENVELOPE_TRANSACTIONAL = 1 << 0, ENVELOPE_CONTROL = 1 << 1 };

enum extension_type {
    EXTENSION_IGGY_CHECKSUM = 1,
    EXTENSION_LANDMARKS = 2,
    EXTENSION_TOMBSTONE_TIME = 4,
    EXTENSION_CHECKPOINT = 5,
    EXTENSION_MUST_UNDERSTAND = 0x8000, /* a bit of the type */
    EXTENSION_ENCRYPTION = EXTENSION_MUST_UNDERSTAND | 3,
};

struct envelope {
    uint8_t encoding;
    uint16_t flags;
    uint32_t body_size;
    uint64_t body_checksum;
    uint64_t base_offset;
    uint32_t offset_span; /* the last offset delta plus 1, so never 0, even without records */
    uint32_t record_count;
    uint32_t leader_epoch;
    uint64_t append_time_us;
    int64_t base_record_time_us;
    int64_t max_record_time_us;
    uint64_t producer_id; /* 0: none */
    uint32_t producer_epoch;
    uint32_t producer_sequence;
    struct bytes extensions; /* borrowed */
};

static inline uint32_t envelope_size(const struct envelope *envelope)
{
    return ENVELOPE_FIXED_BYTES + (uint32_t)envelope->extensions.size;
}

/* With its body. */
static inline uint32_t envelope_batch_size(const struct envelope *envelope)
{
    return envelope_size(envelope) + envelope->body_size;
}

static inline uint64_t envelope_end_offset(const struct envelope *envelope)
{
    return envelope->base_offset + envelope->offset_span;
}

/* Writes envelope_size() bytes. Each log has its own `seed` for the checksum, so that a batch is
 * valid in no other. */
void envelope_encode(const struct envelope *envelope, uint64_t seed, uint8_t *out);

/* The first ENVELOPE_FIXED_BYTES of that, but for the checksum. */
void envelope_encode_fixed(const struct envelope *envelope, uint8_t *out);

/* The size that the ENVELOPE_FIXED_BYTES at `fixed` claim, or 0 if no envelope starts there. */
uint32_t envelope_peek_size(const uint8_t *fixed);

/* The first position in `bytes`, which holds a fixed part at least, where an envelope may start; or
 * else the last one that has room for a fixed part. */
size_t envelope_skip_to_likely(struct bytes bytes);

/* `encoded` has the peeked size. HR_DAMAGED, or HR_UNSUPPORTED for an intact one of a later
 * version. */
MUST_USE enum hr_status envelope_decode(struct bytes encoded, uint64_t seed, struct envelope *out);

/* False if a flag or an extension changes the body's meaning in a way unknown to this release. */
bool envelope_is_understood(const struct envelope *envelope);

/* Empty if there is none. */
struct bytes envelope_find_extension(const struct envelope *envelope, enum extension_type type);

void envelope_put_extension(struct buffer *extensions, unsigned type, struct bytes content);

/* Takes one out of encoded extensions, if it is there. */
void envelope_remove_extension(struct buffer *extensions, enum extension_type type);
