/* The 256-byte header of every frame of Iggy's protocol, and its operation and command
 * numbers. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

enum {
    IGGY_HEADER_BYTES = 256,
    IGGY_FRAME_BYTES_MAX = 64 << 20,
    IGGY_PARTITIONS_MAX = 1000000,
    IGGY_BIND_SECRET_BYTES = 32,
};

/* Each is its protocol's version, as a login gives it. Our own client speaks the first. */
enum iggy_dialect {
    IGGY_0_9 = 11 << 10,
    IGGY_0_10_PREVIEW = 12 << 10, /* of the SDKs 0.9.1.dev3 to dev5 */
    IGGY_0_10 = 12 << 10 | 2,
};

enum iggy_frame_kind { IGGY_FRAME_REQUEST = 5, IGGY_FRAME_REPLY = 8, IGGY_FRAME_EVICTION = 13 };

enum iggy_operation {
    IGGY_OP_LOGIN = 1,
    IGGY_OP_READ = 2, /* the header's `code` says which */
    IGGY_OP_LOGOUT = 3,
    IGGY_OP_TRUNCATE = 68, /* answers IGGY_OP_DELETE_SEGMENTS, with a result section */
    IGGY_OP_CREATE_STREAM = 128,
    IGGY_OP_UPDATE_STREAM = 129,
    IGGY_OP_DELETE_STREAM = 130,
    IGGY_OP_PURGE_STREAM = 131,
    IGGY_OP_CREATE_TOPIC = 132,
    IGGY_OP_UPDATE_TOPIC = 133,
    IGGY_OP_DELETE_TOPIC = 134,
    IGGY_OP_PURGE_TOPIC = 135,
    IGGY_OP_CREATE_PARTITIONS = 136,
    IGGY_OP_DELETE_PARTITIONS = 137,
    IGGY_OP_DELETE_SEGMENTS = 138,
    IGGY_OP_CREATE_GROUP = 139,
    IGGY_OP_DELETE_GROUP = 140,
    IGGY_OP_CREATE_USER = 141,
    IGGY_OP_UPDATE_USER = 142,
    IGGY_OP_DELETE_USER = 143,
    IGGY_OP_CHANGE_PASSWORD = 144,
    IGGY_OP_UPDATE_PERMISSIONS = 145,
    IGGY_OP_CREATE_TOKEN = 146,
    IGGY_OP_DELETE_TOKEN = 147,
    IGGY_OP_JOIN_GROUP = 148,
    IGGY_OP_LEAVE_GROUP = 149,
    IGGY_OP_UPDATE_RESOURCE = 150,
    IGGY_OP_SEND = 160,
    IGGY_OP_STORE_OFFSET = 161,
    IGGY_OP_DELETE_OFFSET = 162,
};

enum iggy_code {
    IGGY_PING = 1,
    IGGY_GET_STATS = 10,
    IGGY_GET_SNAPSHOT = 11,
    IGGY_GET_CLUSTER = 12,
    IGGY_DESCRIBE_OPTIONS = 13,
    IGGY_BIND = 15,
    IGGY_GET_CHANGES = 17,
    IGGY_GET_ME = 20,
    IGGY_GET_CLIENT = 21,
    IGGY_GET_CLIENTS = 22,
    IGGY_GET_USER = 31,
    IGGY_GET_USERS = 32,
    IGGY_OLD_LOGIN = 38,
    IGGY_GET_TOKENS = 41,
    IGGY_OLD_TOKEN_LOGIN = 44,
    IGGY_POLL = 100,
    IGGY_FLUSH = 102,
    IGGY_GET_ROUTE = 105,
    IGGY_DEFERRED_POLL = 106,
    IGGY_AWAIT_MESSAGES = 107,
    IGGY_CANCEL = 108,
    IGGY_FETCH = 109,
    IGGY_GET_OFFSET = 120,
    IGGY_GET_STREAM = 200,
    IGGY_GET_STREAMS = 201,
    IGGY_GET_TOPIC = 300,
    IGGY_GET_TOPICS = 301,
    IGGY_GET_GROUP = 600,
    IGGY_GET_GROUPS = 601,
    IGGY_SYNC_GROUP = 606,
};

enum iggy_eviction {
    IGGY_EVICT_NO_SESSION = 1,
    IGGY_EVICT_BAD_CREDENTIALS = 9,
    IGGY_EVICT_BAD_TOKEN = 10,
    IGGY_EVICT_STALE_CLIENT = 13,
    IGGY_EVICT_WRONG_VERSION = 14,
    IGGY_EVICT_MALFORMED_LOGIN = 15,
};

/* In a poll's reply, in place of the partition: the group's member does not own it. */
#define IGGY_PARTITION_NOT_OWNED UINT32_MAX

struct iggy_request_header {
    uint32_t size; /* with the header, here and below */
    struct u128 client;
    struct u128 checksum; /* of the body, or zero; from 0.10 on, a random identifier */
    uint64_t number;
    uint8_t operation;
    uint64_t session;
    uint32_t code;
    uint64_t incarnation, owner_generation, op_seen; /* from 0.10 on */
};

struct iggy_reply_header {
    uint32_t size;
    struct u128 client;
    struct u128 request_checksum;
    uint64_t commit; /* the catalog operation that the request made, or 0 */
    uint64_t time_us;
    uint64_t number;
    uint8_t operation;
    uint32_t status; /* an Iggy error code, or 0 */
    bool is_final;   /* from 0.10 on: the result of a write, which every retry gets too */
    uint64_t incarnation;
};

/* Every `header` and `out` below is IGGY_HEADER_BYTES long. */

uint32_t iggy_frame_size(const uint8_t *header);
uint8_t iggy_frame_kind(const uint8_t *header);

void iggy_request_header_encode(const struct iggy_request_header *request, uint8_t *out);
struct iggy_request_header iggy_request_header_decode(const uint8_t *header);

void iggy_reply_header_encode(const struct iggy_reply_header *reply, uint8_t *out);
struct iggy_reply_header iggy_reply_header_decode(const uint8_t *header);

void iggy_eviction_encode(struct u128 client, enum iggy_eviction reason, uint8_t *out);
uint8_t iggy_eviction_reason(const uint8_t *header);

/* Whether the body of a reply with this operation opens with a result section: a u32 count of
 * errors, which is 0 on success, then for each a u32 index and a u32 code. */
bool iggy_reply_has_result(uint8_t operation);
