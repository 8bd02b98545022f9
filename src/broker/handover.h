/* Completes the moves that a rebalance began. A revoked partition goes to its heir once its owner
 * has committed all that it polled, or has had the handover timeout to do so. */
#pragma once

#include "broker/broker.h"
#include "catalog/catalog.h"

struct handover_job {
    struct catalog_job job;
    struct broker *broker;
    struct broker_call *call;
};

/* On the catalog's thread. A failure leaves the partitions for the next try. */
void handover_run(struct broker *broker);

/* Any thread. Does the same there, and then finishes `call` as a success. */
void handover_then_finish(struct broker_call *call, struct handover_job *job);
