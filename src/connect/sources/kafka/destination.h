/* The topic that a Kafka topic is copied into. Several syncs may do all of this at once. */
#pragma once

#include <headrace/headrace.h>

#include "connect/sources/kafka/admin.h"

struct destination {
    uint64_t mode; /* an enum kafka_sync */
    uint32_t partitions;
    uint64_t created_us;
    struct topic_options options; /* but for its Kafka name */
};

MUST_USE enum hr_status destination_describe(const struct hr_topic_info *info,
                                             struct destination *out, struct hr_error *err);
MUST_USE enum hr_status destination_get(struct hr_client *client, struct hr_topic_ref topic,
                                        struct destination *out, struct hr_error *err);

/* Makes it take copies, with the options that are set in `wanted`: creates it and its stream, or
 * adopts it. HR_AGAINST_POLICY says that it has been in other use. */
MUST_USE enum hr_status destination_establish(struct hr_client *client, struct hr_topic_ref topic,
                                              uint32_t partitions,
                                              const struct topic_options *wanted,
                                              struct hr_error *err);

/* Changes those of the options set in `wanted` that differ, and can be changed. */
MUST_USE enum hr_status destination_update(struct hr_client *client, struct hr_topic_ref topic,
                                           const struct destination *now,
                                           const struct topic_options *wanted,
                                           struct hr_error *err);
bool destination_differs(const struct destination *now, const struct topic_options *wanted);

/* HR_INVALID_ARGUMENT if the cluster is the server itself. One with no topics cannot be told. */
MUST_USE enum hr_status destination_check_apart(struct hr_client *client, const char *cluster_id,
                                                struct hr_error *err);

/* At most 100,000 offsets of one group and topic. HR_AGAINST_POLICY once it is promoted. */
MUST_USE enum hr_status destination_commit(struct hr_client *client, const char *stream,
                                           const struct group_offset *offsets, size_t count,
                                           struct hr_error *err);
