/* Time, in microseconds. Any thread. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define MILLISECOND_US UINT64_C(1000)
#define SECOND_US UINT64_C(1000000)

/* Since the Unix epoch. It can step backwards. */
uint64_t clock_wall_us(void);

/* For intervals and deadlines. */
uint64_t clock_steady_us(void);

/* Stops at UINT64_MAX, which is never. */
static inline uint64_t clock_after(uint64_t time_us, uint64_t delay_us)
{
    return delay_us < UINT64_MAX - time_us ? time_us + delay_us : UINT64_MAX;
}

/* Waits for `cond`, but not past `deadline_us` of the steady clock. */
void clock_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_us);
