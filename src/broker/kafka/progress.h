/* How far Kafka groups have come, for whoever watches them. It covers only the topics that the
 * client may consume, or with a `place` that is not NULL only that topic. The results are in the
 * arena. */
#pragma once

#include "broker/access.h"
#include "broker/kafka/groups.h"

struct partition_progress {
    int64_t next; /* negative if none is committed */
    uint64_t start, end;
    uint64_t lag;    /* 0 if none is committed */
    uint32_t member; /* an index among the group's, or NO_MEMBER */
};

struct topic_progress {
    const struct topic_progress *next;
    struct bytes stream, name, kafka_name;
    uint32_t partition_count;
    struct partition_progress partitions[];
};

struct group_progress {
    struct group_description group;
    uint64_t offset_count, lag;
    const struct topic_progress *topics;
    uint32_t topic_count;
};

/* Without members and topics. With a place, only the groups that have an offset there. */
MUST_USE enum hr_status kafka_progress_of_all(struct broker_client *client,
                                              const struct place *place, struct arena *arena,
                                              struct group_progress **out, size_t *out_count,
                                              struct hr_error *err);

/* Without a place, its topics are those in which it has an offset or an assignment. */
MUST_USE enum hr_status kafka_progress_of(struct broker_client *client, struct bytes name,
                                          const struct place *place, struct arena *arena,
                                          struct group_progress *out, struct hr_error *err);
