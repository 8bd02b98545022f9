/* What the files of the producer share.
 *
 * Callers' threads copy messages into parcels and queue them (accept.c). The runtime's thread hands
 * them to couriers and ends the calls that wait (dispatch.c). No callback runs under the lock. */
#pragma once

#include "client/producer/report.h"
#include "client/producer/shard.h"

enum call_kind { CALL_SEND, CALL_FLUSH, CALL_SHUTDOWN };

/* A call that could not be finished on the spot. It goes to its caller as the report. */
struct call {
    struct report report;
    struct list link;
    enum call_kind kind;
    hr_report_callback *callback;
    void *context;
    bool is_cancelled;
    uint64_t number; /* of a direct send; for a flush, the last that it waits for */

    /* Of a send. */
    struct destination *destination;
    struct list parcels;
    uint64_t cost;
    uint64_t due_us; /* when a direct send may begin, or one that waits for room gives up */
};

static inline struct call *call_of(struct list *link)
{
    return CONTAINER_OF(link, struct call, link);
}

/* A courier, and what it is working on: a direct send, or parcels of a shard. */
struct lane {
    struct hr_producer *producer;
    struct list link;
    struct courier *courier;
    uint64_t number; /* the lowest that it holds */
    struct call *call;
    struct shard *shard;
    struct destination *destination;
    size_t parcel_count;
    uint64_t cost;
};

struct hr_producer {
    /* Constant. */
    struct session *session;
    struct hr_producer_options options; /* without defaults left in it, or pointers */
    struct destination *home;
    struct route route;
    size_t lanes_max;

    pthread_mutex_t lock; /* guards what follows */
    bool is_closed, is_freed;
    struct map destinations;
    struct u128 next_id;
    uint64_t last_number;
    uint64_t buffered_cost;
    uint64_t last_success_us;
    struct shards shards;
    struct list sends;    /* direct ones without a lane, or those that wait for room */
    struct list flushes;  /* and shutdowns */
    struct list finished; /* calls to call back */
    struct list busy_lanes;
    bool has_cancellation;
    bool is_posted;
    struct task task;

    /* The runtime's thread's. */
    struct timer *timer;
    struct list idle_lanes;
    size_t lane_count;
    struct report unreported;
};

/* These need the lock. */

/* Has the runtime's thread look at the producer. */
void producer_wake(struct hr_producer *producer);

/* Drops `count` references. Each parcel in a shard has one, and each call that sends. */
void producer_release_destination(struct hr_producer *producer, struct destination *destination,
                                  size_t count);

bool producer_has_room(const struct hr_producer *producer, uint64_t cost);

/* Moves a background call's parcels into a shard, and finishes it. */
void producer_admit(struct hr_producer *producer, struct call *call);

/* Queues the callback. With an error, the parcels that are left count as failed. */
void call_finish(struct hr_producer *producer, struct call *call, const struct hr_error *error);

/* For runtime_run(), in this order. The first leaves the timer NULL if it fails. */
void dispatch_start(void *context);
void dispatch_abort(void *context);
void dispatch_stop(void *context);
