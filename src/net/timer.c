#include <stdlib.h>

#include "base/clock.h"
#include "net/libuv.h"
#include "net/loop_private.h"

struct timer {
    uv_timer_t handle;
    void (*fire)(void *context);
    void *context;
};

enum hr_status timer_open(struct loop *loop, void (*fire)(void *context), void *context,
                          struct timer **out, struct hr_error *err)
{
    struct timer *timer = malloc(sizeof *timer);
    if (timer == NULL)
        return error_no_memory(err);
    *timer = (struct timer){.fire = fire, .context = context};
    uv_timer_init(loop_uv(loop), &timer->handle);
    timer->handle.data = timer;
    *out = timer;
    return HR_OK;
}

static void on_timer(uv_timer_t *handle)
{
    struct timer *timer = handle->data;
    timer->fire(timer->context);
}

static uint64_t whole_ms(uint64_t us)
{
    return us / MILLISECOND_US + (us % MILLISECOND_US != 0);
}

void timer_start(struct timer *timer, uint64_t delay_us, uint64_t repeat_us)
{
    /* libuv's clock is cached and rounds down. The extra millisecond keeps a timer from firing
     * early, and one that restarts itself with no delay from starving the sockets. */
    uv_update_time(timer->handle.loop);
    uv_timer_start(&timer->handle, on_timer, whole_ms(delay_us) + 1, whole_ms(repeat_us));
}

void timer_start_at(struct timer *timer, uint64_t due_us)
{
    uint64_t now_us = clock_steady_us();
    timer_start(timer, due_us - MIN(due_us, now_us), 0);
}

void timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void timer_close(struct timer *timer)
{
    if (timer != NULL)
        uv_close((uv_handle_t *)&timer->handle, on_closed);
}
