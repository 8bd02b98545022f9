/* A listening TCP socket. Thread: its loop's. */
#pragma once

#include "net/address.h"
#include "net/loop.h"

struct listener;

struct listener_handler {
    /* Takes over `socket`, which is non-blocking and has Nagle's algorithm off. */
    void (*accepted)(void *context, int socket, const struct address *peer);
    /* Accepting failed, as for lack of descriptors. The listener rests briefly and goes on. */
    void (*failed)(void *context, const struct hr_error *err);
};

/* Borrows `handler` until listener_close(). */
MUST_USE enum hr_status listener_open(struct loop *loop, const struct address *address,
                                      const struct listener_handler *handler, void *context,
                                      struct listener **out, struct hr_error *err);

/* Only the socket, for a library that accepts by itself. Any thread. `address` gets the real port.
 * Unless `*out_socket` is negative, the caller closes it, even after a failure. */
MUST_USE enum hr_status listener_bind(struct address *address, int *out_socket,
                                      struct hr_error *err);

/* With the real port, where port 0 was asked for. */
const struct address *listener_address(const struct listener *listener);

/* Accepts NULL. */
void listener_close(struct listener *listener);
