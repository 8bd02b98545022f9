/* The librdkafka handle that fetches records, held to a bound on memory.
 *
 * librdkafka's own bound is tested only between fetches, and once it is hit, fetching stops for a
 * second. So instead its threads are held, with a reply that they have not yet inflated, until the
 * records of the reply before have been taken. That leaves the size of one reply to choose, which
 * can inflate a thousandfold: fetches begin narrow, and widen as far as the data allows.
 *
 * Thread: the polling one. */
#pragma once

#include "connect/kafka_sync/kafka_access.h"

enum { FETCH_BYTES_MIN = 4096, FETCHED_MESSAGES_MAX = 512 };

/* So long may a partition go unwatched before it could be another. */
#define SILENCE_US (500 * MILLISECOND_US)

struct fetcher;

/* The event descriptor `wake_fd` is written to when there is something to take. */
MUST_USE enum hr_status fetcher_open(struct kafka_access *access, size_t fetch_bytes, int wake_fd,
                                     struct fetcher **out, struct hr_error *err);

/* Every partition must have been stopped, and every topic and message destroyed. Accepts NULL. */
void fetcher_close(struct fetcher *fetcher);

rd_kafka_t *fetcher_handle(const struct fetcher *fetcher);
rd_kafka_queue_t *fetcher_queue(const struct fetcher *fetcher);

struct fetched {
    rd_kafka_message_t *messages[FETCHED_MESSAGES_MAX]; /* the taker's to destroy */
    size_t count;
    bool is_last; /* of their reply, so far */
    /* How often fetching had been interrupted when they came: by an error or a long pause. */
    uint64_t interruptions;
};

/* Never waits. */
void fetcher_take(struct fetcher *fetcher, struct fetched *out);

/* When the broker last replied, or 0; and the count of interruptions now. */
uint64_t fetcher_replied_us(struct fetcher *fetcher, int32_t broker, uint64_t *out_interruptions);

size_t fetcher_bytes(const struct fetcher *fetcher);

/* The size that the replies so far call for, which is its own unless a change is worth a new
 * fetcher. */
size_t fetcher_better_bytes(struct fetcher *fetcher);

/* Forgets those replies. */
void fetcher_measure_anew(struct fetcher *fetcher);
