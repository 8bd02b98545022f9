/* Ends the copying of topics, so that they take ordinary writers. It copies no records itself. */
#pragma once

#include <headrace/headrace.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "connect/sources/kafka/admin.h"

/* Set the first four; the rest begins zeroed. */
struct promotion {
    struct hr_client *client;
    const char *stream;
    uint64_t wait_us;
    void (*warn)(const char *line);

    struct map topics; /* of struct promoted_topic */
    struct arena arena;
    struct buffer brokers; /* that the topics were copied from, between commas and terminated */
    struct kafka_admin admin;
    struct group_offsets offsets;
};

struct promoted_topic {
    struct map_entry entry;
    const char *name;
    uint32_t partitions; /* on Kafka, once that is known */
};

/* Of a topic whose kafka_sync is on. One that is there already is left out. */
MUST_USE enum hr_status promotion_add(struct promotion *promotion, const char *name,
                                      struct hr_error *err);

/* Returns once the copies have all that Kafka has, and the groups' offsets too. Without a broker
 * in `options`, it asks those that the topics were copied from. */
MUST_USE enum hr_status promotion_catch_up(struct promotion *promotion,
                                           struct hr_kafka_sync_options options,
                                           struct hr_error *err);

/* With or without catching up first. */
MUST_USE enum hr_status promotion_finish(struct promotion *promotion, struct hr_error *err);

void promotion_free(struct promotion *promotion);
