/* The offsets that Kafka groups commit. They lie with every other consumer's, and never expire. */
#pragma once

#include "broker/kafka/groups.h"
#include "broker/offset_log.h"
#include "broker/view.h"

enum { KAFKA_OFFSET_METADATA_BYTES_MAX = 4096 };

struct committed_offset {
    int64_t next; /* negative for none */
    int32_t leader_epoch;
    struct bytes metadata;
};

struct commit_entry {
    struct place place;
    uint32_t partition_id;
    struct committed_offset offset;
    enum hr_status status; /* a result */

    /* The broker's own. */
    struct group_commit *commit;
    struct partition *partition;
    struct offset_write write;
};

struct group_commit {
    struct broker_call call; /* fails only if the group refuses them all */
    struct group_claim claim;
    struct commit_entry *entries;
    size_t entry_count;
    /* An administrator's deletion, which needs no claim. A topic that a member subscribes to gives
     * HR_GROUP_IN_USE. */
    bool deletes;
    bool is_copy; /* by Kafka sync: a topic whose kafka_sync is not on gives HR_AGAINST_POLICY */

    /* The broker's own. */
    size_t pending;
    struct catalog_job job;
};

/* Creates the group if need be. */
void kafka_offsets_commit(struct group_commit *commit);

/* Of the topic that the view has found, which it must have the right to consume. The metadata is
 * copied to the arena. */
struct committed_offset kafka_offset_read(const struct view *view, struct bytes group,
                                          uint32_t partition_id, struct arena *arena);
