/* Socket events only read and take notes. The `settle` chore, last in a pass, then sends, chooses
 * the events to wait for, and reports a close. */
#include "net/connection.h"

#include <assert.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/assembly.h"
#include "net/loop_private.h"
#include "net/tls_session.h"
#include "net/watch.h"

enum {
    /* What one connection may do in a pass before the others have their turn. */
    READ_BYTES_PER_PASS = 2 * MIB,
    COPIED_BYTES_PER_PASS = 256 * KIB, /* small frames, each of which is a request to serve */
    SEND_BYTES_PER_PASS = 256 * KIB,
    SERVING_US_PER_PASS = 2000,

    CORK_BYTES_MIN = 32 * KIB,
    PREFIX_SIZE_MAX = 4 * KIB,
    END_TIMEOUT_US = SECOND_US,
    SOURCE_RETRY_US = 1000,
};

enum state {
    OPEN,
    ENDING, /* sending the rest, and discarding input */
    ENDED,  /* all sent; waiting for the peer to close */
    CLOSED, /* only `closed` remains to be called */
};

struct connection {
    struct loop *loop;
    const struct connection_handler *handler;
    void *context;
    enum state state;
    int socket;
    struct watch *watch;
    struct tls_session *tls;
    struct timer *end_timer, *source_timer;
    struct chore catch_up, settle;
    struct hr_error *cause; /* of a failure; NULL too if there was no memory to keep it */
    bool failed;

    struct assembly assembly;
    struct buffer held; /* read but not taken: part of a prefix, or what a pause cut off */
    size_t held_next;
    size_t read_limit;        /* 0: none */
    enum transfer_next input; /* what reading last came to */
    bool paused;
    uint64_t serving_us; /* spent in `received` during this pass */
    bool muted;          /* the peer sent while paused, so its socket is not watched */
    uint64_t input_stalled_us;

    struct outbox outbox;
    enum transfer_next output; /* what sending last came to */
    uint64_t output_stalled_us;
};

static void settle_later(struct connection *c)
{
    loop_do_last(c->loop, &c->settle);
}

static void drop_held(struct connection *c)
{
    if (c->read_limit > 0 && c->held.size > 0)
        explicit_bzero(c->held.data, c->held.size);
    buffer_free(&c->held);
    c->held_next = 0;
}

static void drop_input(struct connection *c)
{
    struct frame partial = assembly_take(&c->assembly);
    frame_free(&partial);
    drop_held(c);
    c->input_stalled_us = 0;
}

/* The input stays until destroy(), as a handler that closes may have been called from within it. */
void connection_close(struct connection *c)
{
    if (c->state == CLOSED)
        return;
    c->state = CLOSED;
    timer_close(c->end_timer);
    timer_close(c->source_timer);
    watch_close(c->watch);
    tls_session_free(c->tls);
    c->tls = NULL;
    close(c->socket);
    outbox_clear(&c->outbox);
    chore_cancel(&c->catch_up);
    settle_later(c);
}

static void fail(struct connection *c, const struct hr_error *cause)
{
    if (c->state == CLOSED)
        return;
    /* Once everything is sent, a reset is only the peer's way to close. */
    c->failed = c->state != ENDED;
    c->cause = c->failed ? malloc(sizeof *c->cause) : NULL;
    if (c->cause != NULL)
        *c->cause = *cause;
    connection_close(c);
}

static void fail_system(struct connection *c, int errnum, const char *action)
{
    struct hr_error err;
    error_system(&err, errnum, "%s", action);
    fail(c, &err);
}

static void destroy(struct connection *c)
{
    static const struct hr_error no_memory = {HR_NO_MEMORY, 0, "out of memory"};
    drop_input(c);
    c->handler->closed(c->context, c->failed && c->cause == NULL ? &no_memory : c->cause);
    free(c->cause);
    free(c);
}

/* Input. */

static bool may_deliver(const struct connection *c)
{
    return c->state == OPEN && !c->paused && c->serving_us < SERVING_US_PER_PASS;
}

/* Counts `size` more bytes of the frame in assembly, and delivers it if they were its last. */
static void advance_frame(struct connection *c, size_t size)
{
    c->assembly.frame.size += size;
    if (assembly_missing(&c->assembly) > 0)
        return;
    struct frame frame = assembly_take(&c->assembly);
    uint64_t began_us = clock_steady_us();
    c->handler->received(c->context, &frame);
    c->serving_us += clock_steady_us() - began_us;
}

/* Returns where the next `*size` bytes of the frame go, and raises `*size` to the room there. */
static uint8_t *reserve(struct connection *c, size_t *size)
{
    *size = assembly_reserve(&c->assembly, loop_frame_pool(c->loop), *size);
    if (*size > 0)
        return c->assembly.frame.data + c->assembly.frame.size;
    fail_system(c, ENOMEM, "receive a frame");
    return NULL;
}

/* Copies `data` into frames and delivers them. Returns how much of it was taken. */
static size_t take_frames(struct connection *c, const uint8_t *data, size_t size)
{
    size_t taken = 0;
    while (taken < size && may_deliver(c)) {
        if (c->assembly.expected == 0) {
            if (size - taken < c->handler->prefix_size)
                break;
            c->assembly.expected = c->handler->measure(c->context, data + taken);
            assert(c->assembly.expected >= c->handler->prefix_size || !may_deliver(c));
            continue; /* `measure` may have paused or closed the connection */
        }
        size_t step = MIN(size - taken, assembly_missing(&c->assembly));
        uint8_t *room = reserve(c, &(size_t){step});
        if (room == NULL)
            break;
        memcpy(room, data + taken, step);
        taken += step;
        advance_frame(c, step);
    }
    return taken;
}

static void take_held(struct connection *c)
{
    if (c->held.size == 0)
        return;
    c->held_next += take_frames(c, c->held.data + c->held_next, c->held.size - c->held_next);
    if (c->held_next == c->held.size)
        drop_held(c);
}

static struct transfer read_plain(int socket, uint8_t *out, size_t capacity, struct hr_error *err)
{
    ssize_t size = recv(socket, out, capacity, 0);
    if (size > 0) {
        /* A short read has emptied the socket: asking again would only return EAGAIN. */
        bool more = (size_t)size == capacity;
        return (struct transfer){(size_t)size, more ? TRANSFER_GO_ON : TRANSFER_NEEDS_READ};
    }
    if (size == 0)
        return (struct transfer){0, TRANSFER_ENDED};
    if (errno == EAGAIN || errno == EINTR)
        return (struct transfer){0, TRANSFER_NEEDS_READ};
    error_system(err, errno, "receive");
    return (struct transfer){0, TRANSFER_FAILED};
}

static size_t read_some(struct connection *c, uint8_t *out, size_t capacity)
{
    struct hr_error err;
    struct transfer transfer = c->tls != NULL ? tls_session_read(c->tls, out, capacity, &err)
                                              : read_plain(c->socket, out, capacity, &err);
    c->input = transfer.next;
    if (transfer.next == TRANSFER_FAILED)
        fail(c, &err);
    return transfer.size;
}

static size_t read_in_place(struct connection *c, size_t limit)
{
    size_t capacity = 1;
    uint8_t *room = reserve(c, &capacity);
    if (room == NULL)
        return 0;
    size_t size = read_some(c, room, MIN(capacity, limit));
    /* Whether another frame follows is cheaper to learn from the next poll. */
    if (size == assembly_missing(&c->assembly) && c->tls == NULL)
        c->input = TRANSFER_NEEDS_READ;
    advance_frame(c, size);
    return size;
}

static size_t read_through_scratch(struct connection *c)
{
    uint8_t *scratch = loop_scratch(c->loop);
    size_t kept = c->held.size - c->held_next;
    assert(kept < c->handler->prefix_size);
    if (kept > 0)
        memcpy(scratch, c->held.data + c->held_next, kept);
    drop_held(c);
    bool is_limited = c->read_limit > 0;
    size_t limit = is_limited ? c->read_limit : LOOP_SCRATCH_SIZE;
    size_t size = read_some(c, scratch + kept, limit - kept);
    size_t taken = take_frames(c, scratch, kept + size);
    if (c->state == OPEN)
        buffer_put(&c->held, scratch + taken, kept + size - taken);
    if (is_limited)
        explicit_bzero(scratch, kept + size);
    if (c->held.failed)
        fail_system(c, ENOMEM, "receive a frame");
    return size;
}

/* Input that OpenSSL has already taken from the socket raises no event. */
static bool has_hidden_input(const struct connection *c)
{
    return c->tls != NULL && c->input == TRANSFER_GO_ON;
}

static void note_input_stall(struct connection *c)
{
    bool midway = c->assembly.expected > 0 || c->held.size > 0 ||
                  (c->tls != NULL && tls_session_is_midway(c->tls));
    c->input_stalled_us = midway && c->input != TRANSFER_ENDED ? clock_steady_us() : 0;
}

static void receive(struct connection *c)
{
    take_held(c);
    if (!may_deliver(c) || c->input == TRANSFER_ENDED)
        return;
    size_t in_place = 0;
    size_t copied = 0;
    do {
        if (assembly_is_large(&c->assembly))
            in_place += read_in_place(c, READ_BYTES_PER_PASS - in_place);
        else
            copied += read_through_scratch(c);
    } while (may_deliver(c) && c->input == TRANSFER_GO_ON && in_place < READ_BYTES_PER_PASS &&
             copied < COPIED_BYTES_PER_PASS);
    note_input_stall(c);
    if (c->state == OPEN && c->input == TRANSFER_ENDED) {
        drop_input(c);
        c->handler->finished(c->context);
    }
}

/* Goes past TLS, as nothing that arrives now will be looked at. */
static void discard(struct connection *c)
{
    struct hr_error err;
    c->input = read_plain(c->socket, loop_scratch(c->loop), LOOP_SCRATCH_SIZE, &err).next;
    if (c->input == TRANSFER_FAILED)
        fail(c, &err);
}

static void catch_up(struct chore *chore)
{
    struct connection *c = CONTAINER_OF(chore, struct connection, catch_up);
    if (has_hidden_input(c)) {
        receive(c);
    } else {
        take_held(c);
        note_input_stall(c);
    }
    settle_later(c);
}

void connection_limit_reads(struct connection *c, size_t size)
{
    assert(size == 0 || size > c->handler->prefix_size);
    c->read_limit = MIN(size, (size_t)LOOP_SCRATCH_SIZE);
}

void connection_pause(struct connection *c)
{
    c->paused = true;
}

void connection_resume(struct connection *c)
{
    if (!c->paused || c->state != OPEN)
        return;
    c->paused = false;
    note_input_stall(c);
    if (c->held.size > 0 || has_hidden_input(c))
        loop_do_soon(c->loop, &c->catch_up);
    settle_later(c);
}

/* Output. */

size_t connection_unsent(const struct connection *c)
{
    return c->outbox.size + (c->tls != NULL ? tls_session_unsent(c->tls) : 0);
}

void connection_send(struct connection *c, struct output *output)
{
    if (c->state != OPEN || output->bytes.failed) {
        output_free(output);
        if (c->state == OPEN)
            fail_system(c, ENOMEM, "build a frame");
        return;
    }
    if (!outbox_push(&c->outbox, output))
        fail_system(c, ENOMEM, "queue a frame");
    settle_later(c);
}

static struct transfer send_plain(struct connection *c, size_t limit, struct hr_error *err)
{
    bool full;
    ssize_t size = outbox_send(&c->outbox, c->socket, limit, &full);
    if (size > 0)
        return (struct transfer){(size_t)size, full ? TRANSFER_NEEDS_WRITE : TRANSFER_GO_ON};
    if (size == -EAGAIN || size == -EINTR)
        return (struct transfer){0, TRANSFER_NEEDS_WRITE};
    if (size == -EINPROGRESS)
        return (struct transfer){0, TRANSFER_NEEDS_TIME};
    error_system(err, (int)-size, size == -ECONNREFUSED ? "connect" : "send");
    return (struct transfer){0, TRANSFER_FAILED};
}

static void on_source_timer(void *context)
{
    struct connection *c = context;
    c->output = TRANSFER_GO_ON;
    settle_later(c);
}

static void wait_for_source(struct connection *c)
{
    struct hr_error err;
    if (c->source_timer == NULL &&
        timer_open(c->loop, on_source_timer, c, &c->source_timer, &err) != HR_OK)
        fail(c, &err);
    else
        timer_start(c->source_timer, SOURCE_RETRY_US, 0);
}

static void set_cork(const struct connection *c, int is_on)
{
    setsockopt(c->socket, IPPROTO_TCP, TCP_CORK, &is_on, sizeof is_on);
}

static void flush(struct connection *c)
{
    struct hr_error err;
    size_t sent = 0;
    if (c->output == TRANSFER_NEEDS_TIME)
        return;
    /* OpenSSL writes each record by itself, and each would go out as a segment of its own. */
    bool corks =
        c->tls != NULL && c->output == TRANSFER_GO_ON && connection_unsent(c) > CORK_BYTES_MIN;
    if (corks)
        set_cork(c, true);
    while (c->output == TRANSFER_GO_ON && connection_unsent(c) > 0 && sent < SEND_BYTES_PER_PASS) {
        struct transfer transfer = c->tls != NULL ? tls_session_send(c->tls, &c->outbox, &err)
                                                  : send_plain(c, SEND_BYTES_PER_PASS, &err);
        c->output = transfer.next;
        sent += transfer.size;
    }
    if (corks)
        set_cork(c, false);
    /* A send that finishes the handshake may read ahead into the peer's first record. */
    if (sent > 0 && c->input == TRANSFER_NEEDS_READ && c->tls != NULL &&
        tls_session_is_midway(c->tls))
        c->input = TRANSFER_GO_ON;

    if (c->output == TRANSFER_FAILED) {
        fail(c, &err);
    } else if (connection_unsent(c) == 0) {
        c->output_stalled_us = 0;
        if (c->state == OPEN)
            c->handler->drained(c->context);
    } else {
        if (sent > 0 || c->output_stalled_us == 0)
            c->output_stalled_us = clock_steady_us();
        if (c->output == TRANSFER_GO_ON)
            settle_later(c);
        else if (c->output == TRANSFER_NEEDS_TIME)
            wait_for_source(c);
    }
}

uint64_t connection_stalled_since_us(const struct connection *c)
{
    uint64_t input = may_deliver(c) ? c->input_stalled_us : 0;
    uint64_t output = c->state != CLOSED ? c->output_stalled_us : 0;
    return input == 0 || output == 0 ? MAX(input, output) : MIN(input, output);
}

/* Ending. */

static void on_end_timeout(void *context)
{
    fail_system(context, ETIMEDOUT, "send the last bytes");
}

void connection_end(struct connection *c)
{
    if (c->state != OPEN)
        return;
    c->state = ENDING;
    chore_cancel(&c->catch_up);
    struct hr_error err;
    if (timer_open(c->loop, on_end_timeout, c, &c->end_timer, &err) == HR_OK)
        timer_start(c->end_timer, END_TIMEOUT_US, 0);
    else
        fail(c, &err);
    if (c->input != TRANSFER_ENDED)
        c->input = TRANSFER_NEEDS_READ;
    settle_later(c);
}

static void continue_ending(struct connection *c)
{
    if (c->state == ENDING && connection_unsent(c) == 0) {
        if (c->tls != NULL && !tls_session_end(c->tls)) {
            c->output = TRANSFER_NEEDS_WRITE;
            return;
        }
        shutdown(c->socket, SHUT_WR);
        c->state = ENDED;
    }
    if (c->state == ENDED && c->input == TRANSFER_ENDED)
        connection_close(c);
}

/* Events. */

static unsigned input_event(const struct connection *c)
{
    if (c->input == TRANSFER_ENDED)
        return 0;
    return c->input == TRANSFER_NEEDS_WRITE ? WATCH_WRITE : WATCH_READ;
}

static unsigned output_event(const struct connection *c)
{
    if (c->output == TRANSFER_GO_ON || c->output == TRANSFER_NEEDS_TIME)
        return 0;
    return c->output == TRANSFER_NEEDS_READ ? WATCH_READ : WATCH_WRITE;
}

static void settle(struct chore *chore)
{
    struct connection *c = CONTAINER_OF(chore, struct connection, settle);
    if (c->state == CLOSED) {
        destroy(c);
        return;
    }
    if (connection_unsent(c) > 0)
        flush(c);
    continue_ending(c);
    if (c->state == CLOSED)
        return;
    bool was_cut_short = c->serving_us >= SERVING_US_PER_PASS;
    c->serving_us = 0;
    if (may_deliver(c) && (was_cut_short || has_hidden_input(c)))
        loop_do_soon(c->loop, &c->catch_up);
    c->muted = c->muted && c->paused && c->state == OPEN;
    watch_set(c->watch, (c->muted ? 0 : input_event(c)) | output_event(c));
}

static void on_socket_error(struct connection *c)
{
    int errnum = 0;
    getsockopt(c->socket, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum});
    /* What the peer sent before a reset is still there, and may say why. */
    if (may_deliver(c) && recv(c->socket, &(char){0}, 1, MSG_PEEK) > 0)
        receive(c);
    fail_system(c, errnum != 0 ? errnum : ECONNRESET,
                errnum == ECONNREFUSED ? "connect" : "receive");
}

static void on_socket(void *context, unsigned events)
{
    struct connection *c = context;
    if (events & WATCH_ERROR) {
        on_socket_error(c);
        return;
    }
    if (events & output_event(c))
        c->output = TRANSFER_GO_ON;
    if (events & input_event(c)) {
        if (c->state != OPEN)
            discard(c);
        else if (c->paused)
            c->muted = true;
        else
            receive(c);
    }
    settle_later(c);
}

enum hr_status connection_accept(struct loop *loop, int socket, struct tls_context *tls,
                                 const struct connection_handler *handler, void *context,
                                 struct connection **out, struct hr_error *err)
{
    assert(handler->prefix_size > 0 && handler->prefix_size <= PREFIX_SIZE_MAX);
    struct connection *c = malloc(sizeof *c);
    if (c == NULL) {
        close(socket);
        return error_no_memory(err);
    }
    *c = (struct connection){.loop = loop,
                             .handler = handler,
                             .context = context,
                             .socket = socket,
                             .input = TRANSFER_NEEDS_READ,
                             .output = TRANSFER_GO_ON};
    enum hr_status status = watch_open(loop, socket, on_socket, c, &c->watch, err);
    if (status == HR_OK && tls != NULL)
        status = tls_session_open(tls, socket, &c->tls, err);
    if (status != HR_OK) {
        watch_close(c->watch);
        close(socket);
        free(c);
        return status;
    }
    chore_init(&c->catch_up, catch_up);
    chore_init(&c->settle, settle);
    outbox_init(&c->outbox);
    note_input_stall(c);
    watch_set(c->watch, WATCH_READ);
    *out = c;
    return HR_OK;
}

enum hr_status connection_dial(struct loop *loop, const struct address *address,
                               struct tls_context *tls, const struct connection_handler *handler,
                               void *context, struct connection **out, struct hr_error *err)
{
    int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_system(err, errno, "open a socket");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (const struct sockaddr *)&address->storage, address->size) != 0 &&
        errno != EINPROGRESS) {
        int errnum = errno;
        close(fd);
        return error_system(err, errnum, "connect");
    }
    /* Until it is connected the socket acts as a full one, so that needs no state of its own. */
    return connection_accept(loop, fd, tls, handler, context, out, err);
}
