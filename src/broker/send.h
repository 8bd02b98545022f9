/* Appending to a partition. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "log/log.h"
#include "record/iggy_body.h"
#include "record/kafka_body.h"

/* As log_append() takes them. Zeroed memory is no producer. */
struct send_producer {
    uint64_t id;
    uint32_t sequence;
    uint64_t not_before_us;
};

/* Zeroed memory is no source. With one, the batch may be empty. */
struct send_source {
    struct checkpoint checkpoint; /* but for its writer */
    struct source_turn turn;
    bool durable;
    bool is_copy;        /* for a synced topic: a Kafka batch that keeps its offsets */
    uint64_t end_offset; /* of a copy without a batch */
};

struct broker_send {
    struct broker_call call;
    struct place place;
    struct partitioning partitioning;
    struct bytes batch;            /* not yet checked; an encrypted stream overwrites it */
    struct send_producer producer; /* for an Iggy batch */
    /* For Iggy 0.10, in place of that: the session's request number, by which a retry is known
     * unless the batch names a producer. */
    uint64_t request_number;
    uint64_t incarnation; /* that the partition must have, or 0 */
    struct send_source source;
    size_t *inflation_budget; /* set for a Kafka batch: what is left to its request, in bytes */

    /* Results. */
    uint32_t stream_id, topic_id, partition_id, partition_count;
    uint64_t base_offset;
    int64_t start_offset; /* of the partition, if a Kafka batch has reached it; else -1 */

    /* The broker's own. */
    struct partition *partition;
    struct iggy_draft draft;
    struct kafka_draft rules;
    struct log_append append;
};

/* Done once the topic's durability is met. One client's sends to a partition land in the order of
 * these calls. Only a batch with a producer is ever taken for a duplicate. */
void broker_send(struct broker_send *send);

/* The same without a batch: done once all that the partition has accepted is on the disk. */
void broker_flush(struct broker_send *send);
