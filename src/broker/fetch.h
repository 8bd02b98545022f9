/* Polls over several partitions of a topic that wait until one has messages. */
#pragma once

#include "broker/consume.h"
#include "broker/view.h"

struct fetch_entry {
    uint32_t partition;
    uint64_t offset;

    /* The broker's own. */
    struct broker_fetch *fetch;
    struct partition *watched;
    struct log_watch watch;
};

struct broker_fetch {
    /* The caller zeroes it all, and fills in `call`, the seat's place and consumer, `count_max` and
     * the output. */
    struct broker_poll poll;
    struct fetch_entry *entries; /* in the order of preference */
    size_t entry_count;
    uint64_t known_version;
    bool may_wait;

    /* Both run on the call's executor, the first perhaps inside broker_fetch(). */
    void (*asleep)(struct broker_fetch *fetch);
    void (*woken)(struct broker_fetch *fetch);

    /* Results. The version changes with the topic's partitions, with the group, and at a restart.
     */
    uint64_t version;
    uint32_t partition_count;

    /* The broker's own. */
    void (*done)(struct broker_call *call);
    size_t next_entry;
    uint64_t refused_version;
    const struct topic *topic; /* only compared */
    struct list link;
    atomic_bool is_asleep;
    struct task wake_task;
};

/* Polls the first entry that has messages. Polls nothing if the version is not the known one.
 *
 * If there is nothing to tell and it may wait, calls `asleep` in place of `done`, and later
 * `woken`. The caller keeps it until then, and may try it again at any time after. */
void broker_fetch(struct broker_fetch *fetch);

/* Ends the wait early. Harmless if it has ended. Any thread. */
void broker_wake_fetch(struct broker_fetch *fetch);

/* For this room. Watches each entry's offset. It needs the view in which they were looked at, so
 * that no change of the catalog falls between looking and sleeping. */
void fetch_fall_asleep(struct broker_fetch *fetch, const struct view *view);

/* For the catalog's watcher. NULL is every topic. */
void fetches_wake_topic(struct broker *broker, const struct topic *topic);
