/* Delivers parcels: learns the topic's partitions, sorts the messages into a batch for each, and
 * sends those one at a time, with retries. Thread: the runtime's.
 *
 * A courier is what the server knows as a producer. As it has one request under way, the server
 * need only remember its last sequence number: an equal one is a retry, and a lower one is a
 * request that was given up and has turned up late. */
#pragma once

#include "client/producer/parcel.h"
#include "client/session.h"

struct retry_policy {
    uint64_t retries;
    uint64_t interval_us;
};

/* What became of some of the messages. */
struct outcome {
    const struct destination *destination;
    uint64_t count;
    struct hr_batch *batch; /* borrowed; NULL if memory ran out */
    uint32_t partition;
    const struct hr_receipt *receipt; /* exactly one of these two is NULL */
    const struct hr_error *error;
    bool is_uncertain;
};

struct courier;

/* `finished` is never called from inside courier_deliver(). */
struct courier_handler {
    void (*settled)(void *context, const struct outcome *outcome);
    void (*finished)(void *context); /* the courier is free for the next delivery */
};

/* Borrows `handler`. NULL if out of memory. */
struct courier *courier_new(struct session *session, struct retry_policy policy,
                            const struct courier_handler *handler, void *context);

/* Takes over a list of parcels, which have one destination and together fit into a request. Borrows
 * that destination until `finished`. */
void courier_deliver(struct courier *courier, struct list *parcels);

/* Makes no further attempt. What is left fails with HR_CANCELLED, later. */
void courier_cancel(struct courier *courier);

/* Fails what is left at once, through the handler. Accepts NULL. */
void courier_free(struct courier *courier);
