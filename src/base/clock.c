#include "base/clock.h"

#include <time.h>

static uint64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_US + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

uint64_t clock_steady_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

void clock_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_us)
{
    struct timespec deadline = {.tv_sec = (time_t)(deadline_us / SECOND_US),
                                .tv_nsec = (long)(deadline_us % SECOND_US * 1000)};
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline);
}
