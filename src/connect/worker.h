/* What the files of the runtime share. All of it belongs to the connector's thread, unless a
 * comment says otherwise. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "connect/runtime.h"

struct connector {
    const struct connector_config *config;
    const struct runtime_config *host;
    bool is_checking;
    bool has_opened;
    uint64_t epoch;      /* of its claims, for as long as the process runs; 0 before the first */
    uint64_t backoff_us; /* before the next opening */
    struct feed *feed;   /* of a source, while it is open */
    struct lane *lanes;  /* of a sink, by partition; they outlast its failures */
    size_t lane_capacity;
    struct logger_limit dead_letter_lines;
    atomic_bool is_stopping;

    pthread_mutex_t client_lock; /* held to change it, and by other threads to use it */
    struct hr_client *client;

    pthread_mutex_t lock; /* guards the rest, for any thread */
    pthread_cond_t wake;
    struct connector_status status;
    struct map faults; /* of parts */
};

/* connector.c. Any thread may call those from connector_count() on. */

void connector_init(struct connector *connector, const struct runtime_config *host, size_t index);
void connector_destroy(struct connector *connector);

/* Says that it has done some work, or found none to do, since its last failure. */
void connector_note_health(struct connector *connector);

/* `error` may be NULL. Unless it is now running, the faults of its parts are forgotten. */
void connector_enter(struct connector *connector, enum connector_state state,
                     const struct hr_error *error);

void connector_count(struct connector *connector, uint64_t messages, uint64_t bytes);
void connector_count_dead_letter(struct connector *connector);
void connector_set_lag(struct connector *connector, uint64_t splits, uint64_t lag);
struct connector_status connector_status(struct connector *connector);
void connector_ask_to_stop(struct connector *connector);

/* topics.c */

static inline struct hr_topic_ref topic_ref(struct connector_topic topic)
{
    return hr_topic_by_name(topic.stream, topic.topic);
}

/* Whether the topic, if it exists, can be written to. Changes nothing. */
MUST_USE enum hr_status topic_check_writable(struct connector *connector,
                                             struct connector_topic topic, struct hr_error *err);

/* Creates it and its stream if they are missing. The result has a partition at least. */
MUST_USE enum hr_status topic_prepare(struct connector *connector, struct connector_topic topic,
                                      uint32_t partitions, const struct hr_topic_extents_info **out,
                                      struct hr_error *err);

/* With the connector's epoch. */
MUST_USE enum hr_status topic_claim(struct connector *connector, struct connector_topic topic,
                                    struct hr_claim_options claim,
                                    const struct hr_checkpoint_info **out, struct hr_error *err);

/* dead_letters.c */

struct dead_letter {
    struct hr_message message;
    struct hr_pairs more_headers;
    const char *origin; /* the split, or the topic and partition */
    uint64_t identity;  /* of the partition that its offsets go with */
    uint64_t offset;
    uint64_t peer;
    bool follows_all_below; /* the origin is never read again from further back on purpose */
};

/* `err` comes with the reason. Returns once the letter is on the server's disk, and never stores
 * it twice. Without a dead-letter topic, it fails with HR_INVALID_RECORD. */
MUST_USE enum hr_status dead_letter_post(struct connector *connector,
                                         const struct dead_letter *letter, struct hr_error *err);

/* feed.c and drain.c. Each opens the connector's kind, runs it until it fails or is to stop, and
 * closes it. Under --check they do not run it. */

MUST_USE enum hr_status feed_run(struct connector *connector, struct hr_error *err);
MUST_USE enum hr_status drain_run(struct connector *connector, struct hr_error *err);
