/* Gives messages to a background producer, and keeps count of what becomes of them. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include <headrace/producer.h>

#include "base/bytes.h"
#include "base/error.h"
#include "cli/keys.h"

enum { SENDER_GROUP_MAX = 1024 };

struct sender {
    uint64_t count, bytes; /* of all the messages that it was given */
    /* Once it has finished: those that were not acknowledged, and of those the ones that may be
     * stored all the same. */
    uint64_t failed_count, uncertain_count;

    struct hr_producer *producer;
    struct key_headers *headers;
    size_t header_count;                       /* unless a message has a key of its own */
    struct hr_message group[SENDER_GROUP_MAX]; /* go in one call, as they share their way */
    size_t group_size, group_bytes;
    uint64_t refused_count;

    pthread_mutex_t lock; /* picks the first failure */
    atomic_bool has_failed;
    struct hr_error failure; /* the first; written before `has_failed` */
    sem_t settled;           /* by the shutdown, or by the first failure */
};

/* `options` needs only what concerns the topic and its partitions. `key` is that of every
 * message, or NULL. It, `headers` and `sender` must stay in place until sender_finish(). */
MUST_USE enum hr_status sender_open(struct sender *sender, struct hr_client *client,
                                    struct hr_topic_ref topic, struct hr_producer_options options,
                                    struct key_headers *headers, const char *key,
                                    struct hr_error *err);

/* Borrows `payload` until sender_pass_on(). */
void sender_add(struct sender *sender, struct bytes payload);

/* Keeps `key` in a header, and if `routes` sends to its partition. */
void sender_add_keyed(struct sender *sender, struct bytes key, bool routes, struct bytes payload);

void sender_pass_on(struct sender *sender);

/* Waits until all is acknowledged. After a failure it drops the rest instead, so that a partition
 * does not go on beyond a gap. */
MUST_USE enum hr_status sender_finish(struct sender *sender, struct hr_error *err);
