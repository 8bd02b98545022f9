/* Finding offsets in many partitions, and moving their starts. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"

enum lookup_kind {
    LOOKUP_START,
    LOOKUP_END,
    LOOKUP_TIME,        /* the first record with a time of `value` ms or later */
    LOOKUP_LATEST_TIME, /* the first record with the largest time */
    LOOKUP_EPOCH_END,   /* the first offset written under a leader epoch above `value` */
    LOOKUP_TRIM, /* durably raises the start to `value`, or with -1 to the end, and gives it */
};

struct lookup_entry {
    struct place place;
    uint32_t partition;
    enum lookup_kind kind;
    int64_t value;
    enum hr_status status; /* if it is set beforehand, the entry is left out */

    int64_t offset, time_ms, leader_epoch; /* results; -1 for none */
};

struct broker_lookup {
    struct broker_call call; /* never fails; `err` is of the last entry that did */
    struct lookup_entry *entries;
    size_t entry_count;
    size_t next_entry; /* the broker's own */
};

void broker_lookup(struct broker_lookup *lookup);
