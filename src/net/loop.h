/* An event loop, run by one thread.
 *
 * Thread: the one inside loop_run(), unless a function says otherwise; before loop_run() and after
 * it has returned, any one thread. */
#pragma once

#include "base/error.h"
#include "base/task.h"

struct loop;

MUST_USE enum hr_status loop_create(struct loop **out, struct hr_error *err);

/* Every connection, listener and timer must be gone, and no other thread may still post to it.
 * Accepts NULL. */
void loop_destroy(struct loop *loop);

/* Returns after loop_stop(), once the tasks posted before it have run, and may then be called
 * again. Blocks SIGPIPE in this thread meanwhile, since sendfile and OpenSSL would raise it. */
void loop_run(struct loop *loop);

/* Any thread. */
void loop_stop(struct loop *loop);

/* Any thread may post. A task posted by the loop's own thread costs no system call, and runs after
 * the socket events of this pass and before the loop sleeps. */
struct executor *loop_executor(struct loop *loop);

struct timer;

MUST_USE enum hr_status timer_open(struct loop *loop, void (*fire)(void *context), void *context,
                                   struct timer **out, struct hr_error *err);

/* Fires after `delay_us` and then every `repeat_us`, unless that is 0. Both are rounded up to
 * milliseconds. Replaces any earlier start. */
void timer_start(struct timer *timer, uint64_t delay_us, uint64_t repeat_us);
/* Fires once, at this time of the steady clock. */
void timer_start_at(struct timer *timer, uint64_t due_us);

void timer_stop(struct timer *timer);

/* Accepts NULL. */
void timer_close(struct timer *timer);
