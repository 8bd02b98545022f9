/* Fluss's requests and replies as bytes: a big-endian header, and then protobuf. No I/O. */
#pragma once

#include <fluss.pb-c.h>

#include "base/buffer.h"
#include "base/error.h"

enum fluss_call {
    FLUSS_CALL_VERSIONS = 1000,
    FLUSS_CALL_TABLE = 1007,
    FLUSS_CALL_PARTITIONS = 1009,
    FLUSS_CALL_SCHEMA = 1011,
    FLUSS_CALL_METADATA = 1012,
    FLUSS_CALL_FETCH = 1015,
    FLUSS_CALL_OFFSETS = 1021,
    FLUSS_CALL_LOGIN = 1038,
};

enum fluss_code {
    FLUSS_UNSUPPORTED_VERSION = 2,
    FLUSS_NO_DATABASE = 4,
    FLUSS_NO_TABLE = 7,
    FLUSS_NOT_LEADER = 12,
    FLUSS_OUT_OF_RANGE = 19,
    FLUSS_UNKNOWN_BUCKET = 21,
    FLUSS_BAD_PROJECTION = 34,
    FLUSS_NO_PARTITION = 36,
    FLUSS_NO_LEADER = 44,
    FLUSS_BAD_LOGIN = 46,
    FLUSS_DENIED = 48,
};

/* Appends it with its length. */
void fluss_request_encode(struct buffer *out, enum fluss_call call, uint32_t id,
                          const ProtobufCMessage *body);

/* `frame` is what follows the length. The result is the call's Pb__*Reply, shares nothing with the
 * frame, and goes to arena_free(). A refusal is as from fluss_refusal(). */
MUST_USE enum hr_status fluss_reply_parse(struct bytes frame, enum fluss_call call, uint32_t id,
                                          void **out, struct hr_error *err);

/* Never HR_OK. HR_NOT_FOUND is for a database or a table. `message` may be NULL. */
enum hr_status fluss_refusal(int32_t code, const char *message, struct hr_error *err);
