/* An open source: its splits, and their appends on the way to the server. */
#pragma once

#include "base/list.h"
#include "connect/worker.h"
#include "record/kafka_body.h"

struct feed {
    struct connector *connector;
    struct list splits;
    struct list loaded; /* those that have something to send */
    size_t loaded_bytes;
    uint64_t split_count, lag;
    struct buffer scratch; /* for a transformed payload */

    pthread_mutex_t lock; /* guards the rest, which the client's thread changes */
    pthread_cond_t landed;
    size_t flying_count, flying_bytes;
    uint64_t landed_us; /* when an append last succeeded, or 0 */
    struct list failed; /* splits that the source has yet to hear of */
};

/* What has been put since the last append. */
struct load {
    struct hr_batch *batch;
    struct buffer records; /* of a copy: a Kafka batch */
    uint64_t base_offset;  /* of that */
    uint64_t count, bytes;
};

struct split {
    struct feed *feed;
    struct list link, loaded_link;
    void *context;
    struct connector_topic topic;
    const char *name, *source; /* the second is the server's name for it */
    uint32_t partition;
    bool is_copy;
    uint64_t peer, incarnation;

    uint64_t ticket, sequence;
    uint64_t opened_end, end; /* the second only of a copy, with its load */
    struct buffer position;
    struct load load;
    struct kafka_builder builder;
    bool is_loaded, is_synced;
    uint64_t lag;

    /* Under the feed's lock. */
    size_t references;
    struct hr_error *failure; /* the first */
    bool has_failed, is_closed;
    struct list failed_link;
};

/* Both wait while too much is on its way. What goes wrong becomes the split's failure. */
void feed_send(struct split *split);
void feed_send_all(struct feed *feed);

void load_free(struct load *load);

/* Needs the feed's lock. */
void split_release(struct split *split);
