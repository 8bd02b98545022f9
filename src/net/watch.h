/* Level-triggered readiness of one descriptor. Thread: its loop's. */
#pragma once

#include "net/loop.h"

enum {
    WATCH_READ = 1,
    WATCH_WRITE = 2,
    WATCH_ERROR = 4, /* comes alone, and leaves the watch waiting for nothing */
};

struct watch;

/* Borrows `descriptor` and makes it non-blocking. Waits for nothing yet. */
MUST_USE enum hr_status watch_open(struct loop *loop, int descriptor,
                                   void (*ready)(void *context, unsigned events), void *context,
                                   struct watch **out, struct hr_error *err);

/* A change costs two system calls, and a repetition none. */
void watch_set(struct watch *watch, unsigned events);

/* Call it before closing the descriptor. Accepts NULL. */
void watch_close(struct watch *watch);
