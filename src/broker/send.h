/* Appending to a partition. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "log/log.h"
#include "record/iggy_body.h"

struct broker_send {
    struct broker_call call;
    struct place place;
    struct partitioning partitioning;
    struct bytes batch; /* an Iggy batch, not yet checked */

    /* Results. */
    uint32_t stream_id, topic_id, partition_id;
    uint64_t base_offset;

    /* The broker's own. */
    struct partition *partition;
    struct iggy_draft draft;
    struct log_append append;
};

/* Done once the topic's durability is met. One client's sends to a partition land in the order of
 * these calls. None is ever dropped as a duplicate. */
void broker_send(struct broker_send *send);

/* The same without a batch: done once all that the partition has accepted is on the disk. */
void broker_flush(struct broker_send *send);
