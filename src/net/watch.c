#include "net/watch.h"

#include <stdlib.h>

#include "net/libuv.h"
#include "net/loop_private.h"

struct watch {
    uv_poll_t poll;
    unsigned events;
    void (*ready)(void *context, unsigned events);
    void *context;
};

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = poll->data;
    if (status < 0) {
        watch->events = 0; /* libuv has stopped the handle */
        watch->ready(watch->context, WATCH_ERROR);
        return;
    }
    watch->ready(watch->context, (events & UV_READABLE ? WATCH_READ : 0U) |
                                     (events & UV_WRITABLE ? WATCH_WRITE : 0U));
}

enum hr_status watch_open(struct loop *loop, int descriptor,
                          void (*ready)(void *context, unsigned events), void *context,
                          struct watch **out, struct hr_error *err)
{
    struct watch *watch = malloc(sizeof *watch);
    if (watch == NULL)
        return error_no_memory(err);
    *watch = (struct watch){.ready = ready, .context = context};
    int failure = uv_poll_init(loop_uv(loop), &watch->poll, descriptor);
    if (failure != 0) {
        free(watch);
        return error_system(err, -failure, "watch a socket");
    }
    watch->poll.data = watch;
    *out = watch;
    return HR_OK;
}

void watch_set(struct watch *watch, unsigned events)
{
    if (events == watch->events)
        return;
    watch->events = events;
    /* It fails only for a descriptor that has a second watch. With no events it stops. */
    uv_poll_start(&watch->poll,
                  (events & WATCH_READ ? UV_READABLE : 0) |
                      (events & WATCH_WRITE ? UV_WRITABLE : 0),
                  on_poll);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void watch_close(struct watch *watch)
{
    if (watch != NULL)
        uv_close((uv_handle_t *)&watch->poll, on_closed);
}
