/* Drives a loop one pass at a time from the test's own thread. */
#pragma once

#include <sched.h>

#include "base/clock.h"
#include "net/loop.h"
#include "rig/check.h"

static inline void run_pass(struct loop *loop)
{
    loop_stop(loop);
    loop_run(loop);
}

static inline void run_passes(struct loop *loop, int count)
{
    while (count-- > 0)
        run_pass(loop);
}

/* The deadline only turns a hang into a failure. */
#define run_until(loop, condition)                               \
    do {                                                         \
        uint64_t deadline_ = clock_steady_us() + 60 * SECOND_US; \
        while (!(condition)) {                                   \
            if (clock_steady_us() > deadline_)                   \
                fail_msg("never came true: %s", #condition);     \
            run_pass(loop);                                      \
            sched_yield();                                       \
        }                                                        \
    } while (0)
