#include "net/listener.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/watch.h"

enum { ACCEPTS_PER_PASS = 64, REST_US = 100 * MILLISECOND_US };

struct listener {
    const struct listener_handler *handler;
    void *context;
    struct address address;
    int socket;
    struct watch *watch;
    struct timer *rest;
    bool accepting; /* a handler is running, so listener_close() must leave the memory */
    bool closed;
};

static void on_rested(void *context)
{
    struct listener *listener = context;
    watch_set(listener->watch, WATCH_READ);
}

/* The waiting connection keeps the socket readable, so trying again at once would spin. */
static void rest(struct listener *listener, int errnum)
{
    watch_set(listener->watch, 0);
    timer_start(listener->rest, REST_US, 0);
    struct hr_error err;
    error_system(&err, errnum, "accept on %s", address_format(&listener->address).text);
    listener->handler->failed(listener->context, &err);
}

/* Returns whether to go on. */
static bool accept_one(struct listener *listener)
{
    struct address peer = {.size = sizeof peer.storage};
    int socket = accept4(listener->socket, (struct sockaddr *)&peer.storage, &peer.size,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        listener->handler->accepted(listener->context, socket, &peer);
        return !listener->closed;
    }
    if (errno == ECONNABORTED || errno == EPROTO || errno == EINTR)
        return true;
    if (errno != EAGAIN)
        rest(listener, errno);
    return false;
}

static void on_ready(void *context, unsigned events)
{
    struct listener *listener = context;
    listener->accepting = true;
    if (events & WATCH_ERROR)
        rest(listener, EIO);
    else
        for (int i = 0; i < ACCEPTS_PER_PASS && accept_one(listener); i++)
            continue;
    listener->accepting = false;
    if (listener->closed)
        free(listener);
}

enum hr_status listener_bind(struct address *address, int *out_socket, struct hr_error *err)
{
    struct sockaddr *name = (struct sockaddr *)&address->storage;
    int fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *out_socket = fd;
    /* Accepted sockets inherit TCP_NODELAY, and the kernel cuts the backlog to its own limit. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, name, address->size) != 0 || listen(fd, INT_MAX) != 0 ||
        getsockname(fd, name, &address->size) != 0) {
        int errnum = errno;
        return error_system(err, errnum, "listen on %s", address_format(address).text);
    }
    return HR_OK;
}

enum hr_status listener_open(struct loop *loop, const struct address *address,
                             const struct listener_handler *handler, void *context,
                             struct listener **out, struct hr_error *err)
{
    struct listener *listener = malloc(sizeof *listener);
    if (listener == NULL)
        return error_no_memory(err);
    *listener = (struct listener){.handler = handler, .context = context, .address = *address};
    enum hr_status status = listener_bind(&listener->address, &listener->socket, err);
    if (status == HR_OK)
        status = watch_open(loop, listener->socket, on_ready, listener, &listener->watch, err);
    if (status == HR_OK)
        status = timer_open(loop, on_rested, listener, &listener->rest, err);
    if (status != HR_OK) {
        listener_close(listener);
        return status;
    }
    watch_set(listener->watch, WATCH_READ);
    *out = listener;
    return HR_OK;
}

const struct address *listener_address(const struct listener *listener)
{
    return &listener->address;
}

void listener_close(struct listener *listener)
{
    if (listener == NULL)
        return;
    timer_close(listener->rest);
    watch_close(listener->watch);
    if (listener->socket >= 0)
        close(listener->socket);
    listener->closed = true;
    if (!listener->accepting)
        free(listener);
}
