/* What a copy stores with its records. Little-endian:
 *
 *     u8 version (1), u64 next offset, u8 has an anchor, u64 its offset, u64 its hash,
 *     u64 origin, and behind a u8 length each, Kafka's cluster id and its address */
#pragma once

#include <headrace/kafka_sync.h>

#include "base/buffer.h"
#include "base/error.h"

struct copy_position {
    struct hr_kafka_sync_position kafka;
    uint64_t origin; /* Kafka's oldest offset when the copy began */
    struct bytes cluster_id, broker;
};

void copy_position_encode(const struct copy_position *position, struct buffer *out);

/* Changes the numbers of an encoded one. */
void copy_position_update(struct buffer *encoded, const struct hr_kafka_sync_position *kafka,
                          uint64_t origin);

/* `out` points into `encoded`. */
MUST_USE enum hr_status copy_position_decode(struct bytes encoded, struct copy_position *out,
                                             struct hr_error *err);

/* HR_AGAINST_POLICY if it was copied from another cluster. */
MUST_USE enum hr_status copy_position_check_cluster(const struct copy_position *position,
                                                    const char *cluster_id, struct hr_error *err);
