/* How results reach an event loop: a queue of completions, and an eventfd that the loop watches.
 *
 * A call that starts something returns a token, which is its completion's address, and the loop
 * gets the token back exactly once, from Port.drain(). Until then the address is not reused, so the
 * token can cancel the call. A completion may outlive its Port, and is then dropped when posted. */
#pragma once

#include "native.h"

#include <pthread.h>

struct completion;

/* `port` has to be a Port. On success the caller also owns `*token`. */
struct completion *completion_new(PyObject *port, PyObject **token);

/* For a call that has returned `status`: gives `token`, or else undoes both and raises. */
PyObject *completion_started(struct completion *completion, PyObject *token, enum hr_status status,
                             const struct hr_error *error);

/* Each of these ends a completion, on any thread and without the GIL. `error` may be NULL. */
void completion_post(struct completion *completion, const struct hr_error *error);
hr_send_callback completion_post_receipt;
hr_poll_callback completion_post_polled;
hr_report_callback completion_post_report;

/* Completions that wait for one event, perhaps on several loops. Any thread, without the GIL. */
struct waiters {
    pthread_mutex_t lock;
    struct completion *first;
    bool is_armed; /* one was added since the last wake, though it may have been cancelled */
};

#define WAITERS_INITIALIZER ((struct waiters){.lock = PTHREAD_MUTEX_INITIALIZER})

/* True if this one armed them, and so has to arrange for the wake. */
bool waiters_add(struct waiters *waiters, struct completion *completion);

void waiters_wake(struct waiters *waiters, const struct hr_error *error);

/* Wakes that one alone, if it is among them. */
void waiters_cancel(struct waiters *waiters, const void *token);
