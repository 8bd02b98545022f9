/* How far a bucket has been read, and of which table. Users' servers store these bytes. */
#pragma once

#include "base/bytes.h"
#include "connect/sources/fluss/batch.h"

enum { FLUSS_NO_PARTITION_ID = -1, FLUSS_POSITION_SIZE = 55 };

/* A cluster that is set up anew gives out the same ids again, so the time belongs to it. */
struct fluss_identity {
    int64_t table_id, created_ms;
};

static inline bool fluss_identity_equal(struct fluss_identity one, struct fluss_identity other)
{
    return one.table_id == other.table_id && one.created_ms == other.created_ms;
}

struct fluss_position {
    struct fluss_identity table;
    int64_t partition_id;
    uint16_t restarts;      /* how often the bucket's offsets have gone back */
    uint64_t offset;        /* the next to read */
    struct fluss_mark last; /* of the batch before the offset; each part is 0 if unknown */
};

/* Returns `out`. */
struct bytes fluss_position_encode(const struct fluss_position *position,
                                   uint8_t out[FLUSS_POSITION_SIZE]);

MUST_USE bool fluss_position_decode(struct bytes stored, struct fluss_position *out);
