/* Asks Kafka about all but records: topics' configs, and consumer groups. Any thread. */
#pragma once

#include "connect/kafka_sync/kafka_access.h"
#include "model/topic_options.h"

struct kafka_admin {
    struct kafka_access access;
    rd_kafka_t *kafka; /* to which a partition's end includes open transactions */
};

/* Close it whatever the result; zeroed memory may be closed too. */
MUST_USE enum hr_status kafka_admin_open(struct kafka_admin *admin,
                                         const struct hr_kafka_sync_options *options,
                                         struct hr_error *err);
void kafka_admin_close(struct kafka_admin *admin);

/* Sets the options that the topic's configs stand for. HR_DENIED and HR_UNKNOWN_COMMAND say that
 * asking again will not help. */
MUST_USE enum hr_status kafka_admin_topic_options(struct kafka_admin *admin, const char *topic,
                                                  struct topic_options *out, struct hr_error *err);

struct group_offset {
    const char *group, *topic;
    uint32_t partition;
    uint64_t offset;
    struct bytes metadata;
};

/* Those of one group and topic lie together. Zeroed memory is an empty list. */
struct group_offsets {
    struct group_offset *items;
    size_t count, capacity;
    void *texts; /* an arena */
};

struct group_query {
    const char *left_out; /* a group, or NULL */
    bool (*wants)(void *context, const char *topic, uint32_t partition);
    bool (*gives_up)(void *context); /* optional; asked between groups */
    void *context;
};

/* Of every group that Kafka shows. After a failure `out` has those that could be read. */
MUST_USE enum hr_status kafka_admin_group_offsets(struct kafka_admin *admin,
                                                  const struct group_query *query,
                                                  struct group_offsets *out, struct hr_error *err);
void group_offsets_free(struct group_offsets *offsets);

/* How many, from `first` on, are of one group and topic. */
size_t group_offsets_run(const struct group_offsets *offsets, size_t first);
