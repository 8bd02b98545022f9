/* Headrace's own commands. docs/protocol-extensions.md gives their layouts. */
#pragma once

#include <stdint.h>

/* A login with this context is told the server's features, and its refusals carry their cause. */
#define EXTENSIONS_CONTEXT "headrace"

/* Bits of the features, as in enum hr_feature. */
enum {
    FEATURE_IDEMPOTENCE = 1 << 0,  /* EXTENSION_ROUTE and EXTENSION_PRODUCE */
    FEATURE_LONG_POLLING = 1 << 1, /* EXTENSION_FETCH and EXTENSION_CANCEL */
    FEATURE_EXPLANATIONS = 1 << 2,
    FEATURE_CHANGE_LOG = 1 << 3,   /* IGGY_GET_CHANGES and EXTENSION_AWAIT_CHANGES */
    FEATURE_KAFKA_GROUPS = 1 << 4, /* EXTENSION_*_KAFKA_* */
    FEATURE_CUTS = 1 << 5,         /* from EXTENSION_DEFINE_BARRIER to EXTENSION_END_BACKUP */
    FEATURE_CHECKPOINTS = 1 << 6,  /* from EXTENSION_CLAIM to EXTENSION_COPY_KAFKA_OFFSETS */
};

/* Codes under IGGY_OP_READ, the one operation that has them. */
enum extension_code {
    EXTENSION_ROUTE = 10000,
    EXTENSION_PRODUCE = 10001,
    EXTENSION_FETCH = 10002,
    EXTENSION_CANCEL = 10003,
    EXTENSION_AWAIT_CHANGES = 10004,
    EXTENSION_GET_KAFKA_GROUPS = 10005,
    EXTENSION_GET_KAFKA_GROUP = 10006,
    EXTENSION_DELETE_KAFKA_GROUP = 10007,
    EXTENSION_COMMIT_KAFKA_OFFSETS = 10008,
    EXTENSION_DEFINE_BARRIER = 10009,
    EXTENSION_DELETE_BARRIER = 10010,
    EXTENSION_DESCRIBE_BARRIERS = 10011,
    EXTENSION_TRIGGER_BARRIER = 10012,
    EXTENSION_LIST_CUTS = 10013,
    EXTENSION_LOCATE_CUT = 10014,
    EXTENSION_BEGIN_BACKUP = 10015,
    EXTENSION_READ_BACKUP = 10016,
    EXTENSION_END_BACKUP = 10017,
    EXTENSION_GET_KAFKA_NAME = 10018,
    EXTENSION_CLAIM = 10019,
    EXTENSION_APPEND = 10020,
    EXTENSION_GET_EXTENTS = 10021,
    EXTENSION_TRIM = 10022,
    EXTENSION_GROW = 10023,
    EXTENSION_COPY_KAFKA_OFFSETS = 10024,
};

/* By which a reply to EXTENSION_READ_BACKUP may pass a frame's limit: the largest batch fills its
 * request, and is stored behind an envelope. */
enum { BACKUP_REPLY_EXTRA_BYTES = 64 << 10 };

enum { FETCH_ENTRY_BYTES = 12 }; /* a u32 partition and a u64 offset */

enum { KAFKA_OFFSET_ENTRY_BYTES = 12, KAFKA_OFFSETS_PER_REQUEST_MAX = 100000 };
enum { KAFKA_STATE_EMPTY = 1, KAFKA_STATE_PREPARING, KAFKA_STATE_COMPLETING, KAFKA_STATE_STABLE };
#define KAFKA_NO_OFFSET UINT64_MAX

/* Set in the id that a producer chooses at random. Ids without it are the server's to grant. */
#define PRODUCER_ID_CHOSEN (UINT64_C(1) << 63)
