/* A topic's name for Kafka clients. It is chosen when the topic is created or renamed, and stored,
 * so that it stays with the topic that had it first. */
#pragma once

#include "catalog/state.h"

#define KAFKA_STREAM_NAME "kafka"

struct kafka_name {
    char text[KAFKA_NAME_BYTES_MAX + 1];
};

/* Sets the name in `topic`, a changed copy that then borrows `storage`, unless its option is set.
 * It gets none if the one that is due is illegal or taken; a name that was asked for is refused
 * then. */
MUST_USE enum hr_status kafka_name_choose(const struct catalog_state *state, struct topic *topic,
                                          struct kafka_name *storage, struct hr_error *err);
