/* The messages that a background producer has given up on, until the program has heard of them.
 *
 * They are kept with the producer and not with a flush, so no cancellation or closed loop loses
 * them. Each is fresh until it has been announced, and is then kept unless that handled it. */
#pragma once

#include "port.h"

struct failure;

struct failure_list {
    struct failure *first, *last;
};

struct failures {
    pthread_mutex_t lock;
    struct failure_list fresh, kept;
    uint64_t size, size_max; /* in bytes; messages beyond that are only counted */
    bool has_unrecorded;     /* for lack of memory */
    struct waiters waiters;  /* for a fresh one */
};

void failures_init(struct failures *failures, uint64_t max_buffer_size);

/* Needs no GIL, and neither does the next. */
void failures_destroy(struct failures *failures);

/* Its context is a `struct failures`. */
hr_failure_callback failures_add;

void failures_wait(struct failures *failures, struct completion *completion);

/* Calls `handle` with each fresh one, and keeps those for which it does not return True. */
bool failures_announce(struct failures *failures, PyObject *handle);

/* Gives up those that are kept, as a list, oldest first. */
PyObject *failures_collect(struct failures *failures);
