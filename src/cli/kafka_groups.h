/* What `headrace group` and `headrace offset` do to a Kafka group, which is `call->item`. Each
 * covers the call's topic, or if it has none all of the group's. A `partition` may be
 * SETTING_NO_NUMBER. */
#pragma once

#include "cli/position.h"
#include "command/show.h"

/* clang-format off */
#define KAFKA_FLAG(offset) \
    {"kafka", offset, .type = SETTING_BOOL, \
     .help = "Mean the Kafka group, even if the topic has an Iggy group of that name."}
/* clang-format on */

#define KAFKA_GROUP_HELP                                                                   \
    "GROUP is the topic's Iggy group of that name if it has one, and else a Kafka group. " \
    "Without\n"                                                                            \
    "a topic it is a Kafka group, with all its topics.\n"

/* By the rule of KAFKA_GROUP_HELP. A group that is neither counts as a missing Iggy group. Notes
 * the answer in the call. */
bool kafka_group_is_meant(struct call *call, bool is_forced);

/* Adds a row for each Kafka group. */
MUST_USE enum hr_status kafka_groups_append(const struct call *call, struct json_object *rows,
                                            struct hr_error *err);

MUST_USE enum hr_status kafka_group_show(const struct call *call, uint64_t partition,
                                         struct hr_error *err);

/* A NULL `position` deletes the offsets. */
MUST_USE enum hr_status kafka_group_move(const struct call *call, uint64_t partition,
                                         const struct position *position, struct hr_error *err);

/* The whole group, whatever the topic. */
MUST_USE enum hr_status kafka_group_destroy(const struct call *call, struct hr_error *err);
