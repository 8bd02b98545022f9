/* Fixes one point across many partitions, without holding their writers up.
 *
 * The store's generation rises once. From then on, a log notes its end before it shows another
 * batch, and a partition its consumers' offsets before one changes; a sweep does it for the idle.
 * So whatever is outside the cut became visible after the rise, and whatever that caused is outside
 * too. The rise and the sweep happen on the catalog's thread, so that no partition or consumer
 * group can come or go unnoticed.
 *
 * Thread: the coordinator's, as only one capture may be under way. */
#pragma once

#include "broker/partition.h"
#include "catalog/catalog.h"
#include "model/cuts.h"

struct broker;

/* A reference to a partition, and a pin in its log. It must not move. */
struct hold {
    struct partition *partition;
    struct log_pin pin;
};

/* Takes a reference of its own. */
void hold_take(struct hold *hold, struct partition *partition, uint64_t offset);

/* Harmless on zeroed memory. */
void hold_release(struct hold *hold);

struct target {
    struct hold hold; /* without a partition if that is gone */
    struct offsets_note offsets;
    struct cut_topic *topic;
    struct cut_partition point;
    struct cut_consumer *consumers;
    size_t consumer_count;
};

struct capture {
    /* Set by the caller, over zeroed memory. */
    const struct barrier_entry *barrier; /* NULL for every topic */
    bool is_for_backup;                  /* then it pins the cut and dumps the catalog */
    struct arena *arena;                 /* takes the cut and the targets */

    struct cut cut;
    struct target *targets; /* in the cut's order */
    size_t target_count;
    struct buffer catalog_rows;
    struct u128 change_log_id;
    struct hr_error fault; /* why the first partition that is missing is */

    /* The capture's own. */
    struct broker *broker;
    struct catalog_job job;
};

/* Fixes the point. Blocks. */
MUST_USE enum hr_status capture_take(struct capture *capture, struct broker *broker,
                                     struct hr_error *err);

/* Waits until all before the point is durable, and moves the partitions where that fails to the
 * cut's list of missing ones. Adds the consumers. */
MUST_USE enum hr_status capture_complete(struct capture *capture, struct hr_error *err);

/* Follows capture_take(), whatever its result. The cut lasts as long as the arena. */
void capture_release(struct capture *capture);

/* The name that a member's offsets are published under. One that has lost its Kafka name gets
 * STREAM/TOPIC, which can be no other's. `topic` is NULL if it has been deleted. */
struct bytes capture_name(const struct barrier_member *member, const struct topic *topic,
                          struct arena *arena);
