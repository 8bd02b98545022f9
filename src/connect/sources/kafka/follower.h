/* Copies topics' configs and groups' offsets for the partitions of a sync. It has a thread of its
 * own, since a cluster may have thousands of groups. */
#pragma once

#include "connect/connector.h"
#include "connect/sources/kafka/admin.h"

struct follower;

/* All of it is borrowed until the stop. */
struct follower_config {
    struct connector *connector;
    struct hr_kafka_sync *sync;
    struct kafka_admin *admin;
    const char *stream;
    const char *own_group; /* or NULL */
    uint64_t interval_us;
};

MUST_USE enum hr_status follower_start(const struct follower_config *config, struct follower **out,
                                       struct hr_error *err);

/* Accepts NULL. */
void follower_stop(struct follower *follower);
