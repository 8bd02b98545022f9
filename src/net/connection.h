/* A stream of length-prefixed frames over one socket, plain or TLS.
 *
 * Thread: its loop's. No handler is ever called from inside one of the functions below.
 * Memory: a frame's buffer grows only as its bytes arrive, whatever size it claims, and an idle
 * connection holds no buffer. */
#pragma once

#include "base/output.h"
#include "net/address.h"
#include "net/frame.h"
#include "net/loop.h"
#include "net/tls.h"

struct connection;

struct connection_handler {
    size_t prefix_size; /* the bytes that `measure` needs; from 1 to 4096 */

    /* Returns the size of the frame that starts with `prefix`, at least `prefix_size`. Called once
     * a frame, after the frame before it was delivered and never while paused. To refuse the frame,
     * end or close the connection, or pause it for good, and return 0. */
    size_t (*measure)(void *context, const uint8_t *prefix);

    /* Takes over the content of `frame`: copy the struct to keep it. */
    void (*received)(void *context, struct frame *frame);

    /* connection_unsent() has fallen to 0, whether or not the output had to wait. */
    void (*drained)(void *context);

    /* The peer has finished sending and every whole frame was delivered. Sending still works. */
    void (*finished)(void *context);

    /* The last call, made exactly once, after which the connection is gone. `cause` is NULL after
     * connection_close() or a completed connection_end(). */
    void (*closed)(void *context, const struct hr_error *cause);
};

/* Takes over `socket`, even on failure, when no handler is called. With `tls`, acts as the server
 * side of a handshake first. Borrows `handler` until it has called `closed`. */
MUST_USE enum hr_status connection_accept(struct loop *loop, int socket, struct tls_context *tls,
                                          const struct connection_handler *handler, void *context,
                                          struct connection **out, struct hr_error *err);

/* Starts to connect. `tls` may be NULL. Output may be queued at once, and a refusal comes either
 * from this call or through `closed`. Borrows `handler` until it has called `closed`. */
MUST_USE enum hr_status connection_dial(struct loop *loop, const struct address *address,
                                        struct tls_context *tls,
                                        const struct connection_handler *handler, void *context,
                                        struct connection **out, struct hr_error *err);

/* Takes over the content of `output` and leaves it empty. What one pass of the loop queues goes out
 * together; extents go by sendfile, or through a bounded buffer under TLS. Drops the output if the
 * connection is closing, and closes the connection if the output has failed. */
void connection_send(struct connection *connection, struct output *output);

/* Bytes given to connection_send() that the kernel has not taken yet. */
size_t connection_unsent(const struct connection *connection);

/* While paused, no frame is measured or delivered and at most one read's bytes are held. Both may
 * be repeated, and cost no system call unless the peer sends meanwhile. */
void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);

/* Bounds one read, and so what a pause can leave held. More than the prefix; 0 lifts the bound.
 * It is for the time before a login, so while it holds, the buffers behind the frames are wiped. */
void connection_limit_reads(struct connection *connection, size_t size);

/* The steady time since which a half-received frame, a handshake or unsent output has made no
 * progress, or 0 if there is none. Input does not stall while paused. */
uint64_t connection_stalled_since_us(const struct connection *connection);

/* Delivers nothing more, sends what is queued, and closes once the peer has closed too or after a
 * second at most. Input is discarded meanwhile, since a reset could destroy the last reply. */
void connection_end(struct connection *connection);

/* Closes now and drops unsent output. May be repeated until `closed` is called. */
void connection_close(struct connection *connection);
