/* The outputs that wait for one socket, in order. Thread: the loop's. */
#pragma once

#include "base/list.h"
#include "base/output.h"

struct outbox {
    struct list parcels;
    size_t size;
};

void outbox_init(struct outbox *outbox);

/* Drops everything. */
void outbox_clear(struct outbox *outbox);

/* Takes over the content of `output` and leaves it empty, even on failure. */
MUST_USE bool outbox_push(struct outbox *outbox, struct output *output);

/* Makes one system call, for an outbox that is not empty: all the bytes up to the next extent, or
 * up to `limit` of that extent. Returns the bytes sent or -errno, and sets `*full` if it is known
 * that the socket takes no more. */
ssize_t outbox_send(struct outbox *outbox, int socket, size_t limit, bool *full);

/* Moves the front of the outbox into `out` until either ends. Returns the bytes or -errno. */
ssize_t outbox_read(struct outbox *outbox, uint8_t *out, size_t capacity);
