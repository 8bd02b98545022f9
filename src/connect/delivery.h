/* Handing a partition's messages to a sink, and keeping its position. */
#pragma once

#include "base/buffer.h"
#include "connect/worker.h"

/* One partition, as a sink reads it. */
struct lane {
    uint32_t partition;
    bool is_found;               /* since the sink was last opened */
    struct sink_position next;   /* its identity is 0 until it has first been found */
    struct sink_position stored; /* by the sink or by the server */
};

/* An open sink. Zero the rest of it. */
struct delivery {
    struct connector *connector;
    void *state;
    char consumer[128]; /* whose offsets the server keeps */

    /* Of the reply at hand. */
    struct hr_polled_message *polled;
    struct sink_message *messages;
    size_t polled_capacity, message_capacity;
    struct buffer payloads; /* transformed */
};

void delivery_free(struct delivery *delivery);

/* Sets where the lane goes on after the sink has been opened, or the partition has been
 * replaced. */
MUST_USE enum hr_status delivery_find_position(struct delivery *delivery, struct lane *lane,
                                               uint64_t server_id, const struct hr_extent *extent,
                                               struct hr_error *err);

/* Delivers the reply's messages below `end`, and moves the lane past them. It may end early if the
 * connector is to stop. */
MUST_USE enum hr_status delivery_run(struct delivery *delivery, struct lane *lane,
                                     struct hr_polled *reply, uint64_t end, struct hr_error *err);
