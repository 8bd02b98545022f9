/* What session.c, which handles requests, shares with link.c, which connects.
 *
 * A connection is made only while a request waits for one, so an idle client that has lost its
 * server does nothing. */
#pragma once

#include <stdatomic.h>

#include "client/session.h"
#include "client/session/lookup.h"
#include "net/connection.h"

enum link_state {
    LINK_DOWN,
    LINK_LOOKING_UP,
    LINK_GREETING, /* connecting, and then logging in */
    LINK_READY,
    LINK_CLOSING,
};

struct opening;

struct session {
    struct hr_runtime *runtime;
    struct client_config config; /* its credentials are the runtime's thread's */
    struct tls_context *tls;     /* set by the first opening, before anything is dialled */
    atomic_uint references;
    atomic_uint_fast64_t in_flight; /* of session_start() */
    atomic_uint_fast64_t features;
    atomic_bool is_ended;
    pthread_mutex_t opening_lock; /* one at a time */

    /* The rest is the runtime's thread's. */
    bool is_open;
    enum link_state state;
    struct connection *connection;
    struct hr_error cause; /* why it is not ready, or HR_OK */
    struct session_facts facts;
    struct timer *timer;
    uint64_t timer_due_us; /* or 0 */
    struct list waiting;   /* requests without a connection, oldest first */
    struct list sent;
    struct list shutters; /* threads that wait for the connection to close */

    struct opening *opening;
    struct lookup *lookup;
    struct address_list addresses;
    size_t address_index;
    uint64_t attempt_ends_us, address_ends_us, next_attempt_us, backoff_us;
    bool was_ready;            /* the connection that is closing */
    bool greets_for_opening;   /* with its credentials, and not the kept ones */
    struct credentials trying; /* in the greeting */
    struct request greeting, heartbeat;

    struct u128 client_id;
    uint64_t last_number, last_sent_us;
    uint64_t bound_number; /* of the login, or 0 */
    uint32_t user_id;
};

static inline struct request *request_of(struct list *link)
{
    return CONTAINER_OF(link, struct request, link);
}

/* session.c */

/* The timer is never put off, so that a reply costs it nothing; it finds out when it fires. */
void session_wake_by(struct session *session, uint64_t due_us);

/* `error` is NULL for success. The request may be gone afterwards. */
void request_finish(struct request *request, const struct hr_error *error);

/* Fails a request that has waited for a connection in vain. */
void request_give_up(struct request *request);

void request_send(struct session *session, struct request *request);

/* For the connection's handler. */
size_t session_measure(void *context, const uint8_t *header);
void session_received(void *context, struct frame *frame);

/* link.c */

/* Does what is due: an attempt to connect, giving one up, or a heartbeat. */
void link_advance(struct session *session);

/* Keeps the first cause. The requests in flight fail once the connection has closed. */
void link_drop(struct session *session, enum hr_status status, const char *reason);
