/* The state of the source `kafka`, and its partitions' way from being ours to having a split.
 * Thread: the connector's. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "connect/kafka_sync/topic_filter.h"
#include "connect/source.h"
#include "connect/sources/kafka/admin.h"
#include "connect/sources/kafka/settings.h"

struct kafka_source {
    struct connector *connector;
    const struct kafka_settings *settings;
    const char *stream;
    struct topic_filter filter; /* of the connector's `topic` */
    struct hr_kafka_sync *sync;
    struct kafka_admin admin;
    struct follower *follower;

    struct map topics;  /* of struct copied_topic */
    struct list copies; /* of struct copy */
    uint64_t reads;
    uint64_t upkeep_at_us;
    bool has_trims;
    bool is_apart; /* Kafka is known not to be the server itself */
    struct buffer headers;
    struct hr_error failure; /* that a callback met, and that ends the read */
};

/* It lasts while one of its partitions is ours, or while it is known to have been recreated. */
struct copied_topic {
    struct map_entry entry;
    size_t copy_count;
    uint64_t prepared_in; /* the read in which `is_ready` was found out */
    bool is_ready;
    uint64_t created_us; /* of the destination */
    bool was_recreated;  /* on Kafka, since the destination was */
    char name[];
};

/* The context of a partition and of its split. */
struct copy {
    struct list link;
    struct copied_topic *topic;
    uint32_t id;
    struct split *split;    /* NULL while it is not being copied */
    struct buffer position; /* encoded */
    uint64_t next, origin;
    bool is_first;      /* nothing has been stored, or put */
    bool needs_trim;    /* to its origin */
    bool was_refused;   /* and reported */
    uint64_t resume_us; /* after that */
};

/* The library's `start`. */
bool copy_start(void *context, const struct hr_kafka_sync_partition *partition,
                struct hr_kafka_sync_position *position, void **partition_context);

/* Closes its split, which drops what has not been sent. */
void copy_pause(struct copy *copy);
void copy_free(struct kafka_source *source, struct copy *copy);

/* Stops copying the topic, for as long as its destination exists. */
void copy_abandon_topic(struct kafka_source *source, struct copied_topic *topic,
                        const struct hr_error *reason);

/* A NULL `error` clears the report. */
void copy_report(struct kafka_source *source, const char *topic, uint32_t id,
                 const struct hr_error *error);

/* Whether it is a failure of the whole connector, and not of one topic. */
bool copy_failure_is_general(enum hr_status status);
