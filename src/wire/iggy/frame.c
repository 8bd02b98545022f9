#include "wire/iggy/frame.h"

enum { SIZE_AT = 48, KIND_AT = 60, EVICTION_REASON_AT = 255 };

uint32_t iggy_frame_size(const uint8_t *header)
{
    return load_u32(header + SIZE_AT);
}

uint8_t iggy_frame_kind(const uint8_t *header)
{
    return header[KIND_AT];
}

static void begin_header(uint8_t *out, enum iggy_frame_kind kind, uint32_t size)
{
    memset(out, 0, IGGY_HEADER_BYTES);
    store_u32(out + SIZE_AT, size);
    out[KIND_AT] = (uint8_t)kind;
}

void iggy_request_header_encode(const struct iggy_request_header *request, uint8_t *out)
{
    begin_header(out, IGGY_FRAME_REQUEST, request->size);
    store_u128(out + 128, request->client);
    store_u128(out + 144, request->checksum);
    store_u64(out + 168, request->number);
    out[176] = request->operation;
    store_u64(out + 184, request->session);
    store_u32(out + 196, request->code);
}

struct iggy_request_header iggy_request_header_decode(const uint8_t *header)
{
    return (struct iggy_request_header){.size = iggy_frame_size(header),
                                        .client = load_u128(header + 128),
                                        .checksum = load_u128(header + 144),
                                        .number = load_u64(header + 168),
                                        .operation = header[176],
                                        .session = load_u64(header + 184),
                                        .code = load_u32(header + 196),
                                        .incarnation = load_u64(header + 200),
                                        .owner_generation = load_u64(header + 208),
                                        .op_seen = load_u64(header + 216)};
}

void iggy_reply_header_encode(const struct iggy_reply_header *reply, uint8_t *out)
{
    begin_header(out, IGGY_FRAME_REPLY, reply->size);
    store_u128(out + 128, reply->request_checksum);
    store_u128(out + 160, reply->client);
    store_u64(out + 176, reply->commit);
    store_u64(out + 184, reply->commit);
    store_u64(out + 192, reply->time_us);
    store_u64(out + 200, reply->number);
    out[208] = reply->operation;
    store_u32(out + 216, reply->status);
    out[220] = reply->is_final;
    store_u64(out + 224, reply->incarnation);
}

struct iggy_reply_header iggy_reply_header_decode(const uint8_t *header)
{
    return (struct iggy_reply_header){.size = iggy_frame_size(header),
                                      .request_checksum = load_u128(header + 128),
                                      .client = load_u128(header + 160),
                                      .commit = load_u64(header + 184),
                                      .time_us = load_u64(header + 192),
                                      .number = load_u64(header + 200),
                                      .operation = header[208],
                                      .status = load_u32(header + 216)};
}

void iggy_eviction_encode(struct u128 client, enum iggy_eviction reason, uint8_t *out)
{
    begin_header(out, IGGY_FRAME_EVICTION, IGGY_HEADER_BYTES);
    store_u128(out + 128, client);
    out[EVICTION_REASON_AT] = (uint8_t)reason;
    if (reason == IGGY_EVICT_WRONG_VERSION) {
        store_u32(out + 144, IGGY_0_10); /* the highest accepted */
        store_u32(out + 148, IGGY_0_9);  /* the lowest */
    }
}

uint8_t iggy_eviction_reason(const uint8_t *header)
{
    return header[EVICTION_REASON_AT];
}

bool iggy_reply_has_result(uint8_t operation)
{
    /* Iggy's own server answers a few requests under its internal numbers. */
    bool internal = operation >= 64 && operation < IGGY_OP_CREATE_STREAM;
    bool catalog = operation >= IGGY_OP_CREATE_STREAM && operation <= IGGY_OP_UPDATE_RESOURCE &&
                   operation != IGGY_OP_DELETE_SEGMENTS;
    return internal || catalog || operation == IGGY_OP_LOGIN || operation == IGGY_OP_STORE_OFFSET ||
           operation == IGGY_OP_DELETE_OFFSET;
}
