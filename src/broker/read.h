/* Reading many partitions, of any topics, until there is enough. It uses no consumer's offset. */
#pragma once

#include "broker/consume.h"

struct read_entry {
    struct place place;
    uint32_t partition;
    uint64_t offset; /* moves on with what is read */
    size_t bytes_max;
    enum hr_status status; /* if it is set beforehand, the entry is left out */

    /* Results. The caller frees `out`. An offset outside the log gives HR_INVALID_OFFSET. */
    struct output out;
    uint64_t start, end;

    /* The broker's own. */
    struct broker_read *read;
    struct partition *watched;
    struct log_watch watch;
};

struct broker_read {
    /* The caller zeroes it all, and fills in `call` and `encode`. Only the first batch of all may
     * pass the limits, which the portion's `must_progress` says. */
    struct broker_poll poll;
    struct read_entry *entries;
    size_t entry_count;
    size_t bytes_min, bytes_max;
    bool may_wait;
    void (*asleep)(struct broker_read *read); /* each time that it begins to wait */

    /* The broker's own. */
    void (*done)(struct broker_call *call);
    size_t next_entry, bytes, copied_bytes;
    bool has_failed, is_full;
    unsigned user_changes; /* as this pass began */
    struct list link;
    atomic_bool is_asleep;
    struct task wake_task;
};

/* Done once it has `bytes_min`, an entry has failed, or it may wait no longer. */
void broker_read(struct broker_read *read);

/* On the call's executor. Harmless if it is not waiting. */
void broker_end_read_wait(struct broker_read *read);

/* For the catalog's watcher. */
void reads_wake_all(struct broker *broker);
