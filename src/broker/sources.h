/* Claiming a source's place in a partition, so as to append with checkpoints. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "log/log.h"

struct broker_claim {
    struct broker_call call;
    struct place place;
    uint32_t partition;
    bool only_looks;
    /* The broker sets its ticket, and its epoch if that is 0 or not one that this server gave. */
    struct source_claim claim;
};

void broker_claim(struct broker_claim *request);
