#include "client/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "net/connection.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/codes.h"

enum {
    COPIED_TAIL_BYTES_MAX = 16 * KIB, /* below it, a copy costs less than a system call */
    RESEND_DELAY_US = 50 * MILLISECOND_US,
};

struct session {
    struct hr_runtime *runtime;
    struct address address;
    struct session_limits limits;
    struct u128 client_id;
    atomic_uint_fast64_t in_flight; /* of the requests that nobody waits for */
    atomic_bool ended;
    struct hr_error cause; /* written once, before `ended` */

    /* The runtime's thread's. */
    struct connection *connection;
    struct timer *timer;
    uint64_t timer_due_us; /* or 0 */
    struct list requests;  /* oldest first */
    uint64_t last_number;
    uint64_t bound_number;
    struct task open_task, close_task;
    struct latch *closer; /* set once the close task has run */
};

static void post(struct session *session, struct task *task, void (*run)(struct task *task))
{
    executor_post(loop_executor(runtime_loop(session->runtime)), task, run);
}

static struct request *request_of(struct list *link)
{
    return CONTAINER_OF(link, struct request, link);
}

/* `error` is NULL for success. The request may be gone afterwards. */
static void finish(struct request *request, struct hr_error *error)
{
    list_remove(&request->link);
    buffer_free(&request->head);
    if (error != NULL)
        error_prefix(error, "%s", request->kind->action);
    if (request->latch != NULL) {
        latch_open(request->latch, error);
    } else {
        atomic_fetch_sub(&request->session->in_flight, 1);
        request->kind->finish(request, error);
    }
}

static void finish_with_cause(struct request *request)
{
    struct hr_error error = request->session->cause;
    finish(request, &error);
}

/* Keeps the first cause. The requests fail when the connection reports that it has closed. */
static void end(struct session *session, const struct hr_error *cause)
{
    if (!atomic_load(&session->ended)) {
        session->cause = *cause;
        error_prefix(&session->cause, "server %s", address_format(&session->address).text);
        atomic_store(&session->ended, true);
    }
    if (session->connection != NULL)
        connection_close(session->connection);
}

static void end_because(struct session *session, enum hr_status status, const char *reason)
{
    struct hr_error cause;
    error_format(&cause, status, "%s", reason);
    end(session, &cause);
}

/* Sending. */

static ssize_t tail_send(struct source *source, int socket, uint64_t position, size_t size)
{
    struct request *request = CONTAINER_OF(source, struct request, tail_source);
    ssize_t sent = send(socket, request->tail.data + position, size, MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

static ssize_t tail_read(struct source *source, void *out, uint64_t position, size_t size)
{
    struct request *request = CONTAINER_OF(source, struct request, tail_source);
    memcpy(out, request->tail.data + position, size);
    return (ssize_t)size;
}

static void tail_release(struct source *source)
{
    CONTAINER_OF(source, struct request, tail_source)->tail_lent = false;
}

static const struct source_ops tail_ops = {tail_send, tail_read, tail_release};

static void transmit(struct request *request)
{
    struct output output = {0};
    buffer_put(&output.bytes, request->head.data, request->head.size);
    if (request->tail.size <= COPIED_TAIL_BYTES_MAX) {
        buffer_put(&output.bytes, request->tail.data, request->tail.size);
    } else {
        request->tail_source.ops = &tail_ops;
        request->tail_lent = true;
        output_put_extent(&output, &request->tail_source, 0, request->tail.size);
    }
    request->resend_us = 0;
    connection_send(request->session->connection, &output);
}

/* The timer is never put off, so that a reply costs it nothing; it finds out when it fires. */
static void wake_by(struct session *session, uint64_t due_us)
{
    if (session->timer_due_us != 0 && session->timer_due_us <= due_us)
        return;
    session->timer_due_us = due_us;
    uint64_t now_us = clock_steady_us();
    timer_start(session->timer, due_us - MIN(due_us, now_us), 0);
}

static void on_timer(void *context)
{
    struct session *session = context;
    session->timer_due_us = 0;
    uint64_t now_us = clock_steady_us();
    LIST_EACH (link, &session->requests) {
        struct request *request = request_of(link);
        if (request->deadline_us <= now_us) {
            end_because(session, HR_TIMEOUT, "no answer within the timeout");
            return;
        }
        if (request->resend_us != 0 && request->resend_us <= now_us)
            transmit(request);
        wake_by(session, request->deadline_us);
        if (request->resend_us != 0)
            wake_by(session, request->resend_us);
    }
}

static void begin(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);
    struct session *session = request->session;
    if (session->connection == NULL) {
        finish_with_cause(request);
        return;
    }
    const struct request_kind *kind = request->kind;
    request->number = kind->operation == IGGY_OP_LOGIN ? 0 : ++session->last_number;
    struct iggy_request_header header = {.size =
                                             (uint32_t)(request->head.size + request->tail.size),
                                         .client = session->client_id,
                                         .number = request->number,
                                         .operation = (uint8_t)kind->operation,
                                         .session = session->bound_number,
                                         .code = kind->code};
    iggy_request_header_encode(&header, request->head.data);
    list_append(&session->requests, &request->link);
    wake_by(session, request->deadline_us);
    transmit(request);
}

void request_init(struct request *request, const struct request_kind *kind)
{
    *request = (struct request){.kind = kind};
    list_init(&request->link);
    buffer_put_zeros(&request->head, IGGY_HEADER_BYTES);
}

static enum hr_status check_may_begin(struct session *session, const struct request *request,
                                      struct hr_error *err)
{
    if (request->head.failed)
        return error_no_memory(err);
    if (!atomic_load(&session->ended))
        return HR_OK;
    if (err != NULL)
        *err = session->cause;
    return session->cause.status;
}

static enum hr_status submit(struct session *session, struct request *request, uint64_t timeout_us,
                             enum hr_status status, struct hr_error *err)
{
    if (status != HR_OK) {
        buffer_free(&request->head);
        error_prefix(err, "%s", request->kind->action);
        return status;
    }
    uint64_t now_us = clock_steady_us();
    request->session = session;
    request->deadline_us = now_us + MIN(timeout_us, UINT64_MAX - now_us);
    post(session, &request->task, begin);
    return HR_OK;
}

enum hr_status session_call(struct session *session, struct request *request, uint64_t timeout_us,
                            struct hr_error *err)
{
    enum hr_status status = runtime_check_may_wait(session->runtime, err);
    if (status == HR_OK)
        status = check_may_begin(session, request, err);
    struct latch latch = LATCH_INIT(err);
    request->latch = &latch;
    status = submit(session, request, timeout_us != 0 ? timeout_us : session->limits.timeout_us,
                    status, err);
    if (status == HR_OK)
        status = latch_wait(&latch);
    request->latch = NULL;
    return status;
}

enum hr_status session_start(struct session *session, struct request *request, struct hr_error *err)
{
    enum hr_status status = check_may_begin(session, request, err);
    uint64_t limit = session->limits.max_in_flight;
    if (status == HR_OK && atomic_fetch_add(&session->in_flight, 1) >= limit) {
        atomic_fetch_sub(&session->in_flight, 1);
        status =
            error_set(err, HR_WOULD_BLOCK, "%" PRIu64 " requests are already in flight", limit);
    }
    return submit(session, request, session->limits.timeout_us, status, err);
}

/* Receiving. */

/* "topic not found". */
static void describe(struct hr_error *err, enum hr_status status)
{
    error_format(err, status, "%s", hr_status_name(status));
    for (char *at = err->message; (at = strchr(at, '_')) != NULL;)
        *at = ' ';
}

static size_t measure(void *context, const uint8_t *header)
{
    struct session *session = context;
    uint32_t size = iggy_frame_size(header);
    uint8_t kind = iggy_frame_kind(header);
    if (kind == IGGY_FRAME_EVICTION) {
        struct hr_error cause;
        describe(&cause, iggy_status_of_eviction(iggy_eviction_reason(header)));
        end(session, &cause);
        return 0;
    }
    if (kind != IGGY_FRAME_REPLY || size < IGGY_HEADER_BYTES || size > IGGY_FRAME_BYTES_MAX) {
        end_because(session, HR_MALFORMED, "its reply is not a frame of Iggy's protocol 0.11");
        return 0;
    }
    return size;
}

/* Iggy's own server may answer out of order, but the oldest request is the likeliest. */
static struct request *find_request(struct session *session, uint64_t number)
{
    LIST_EACH (link, &session->requests)
        if (request_of(link)->number == number)
            return request_of(link);
    return NULL;
}

static void handle_refusal(struct request *request, uint32_t code)
{
    if (iggy_code_asks_to_resend(code)) {
        request->resend_us = clock_steady_us() + RESEND_DELAY_US;
        wake_by(request->session, request->resend_us);
        return;
    }
    struct hr_error error;
    enum hr_status status = iggy_status_of_code(code);
    if (status == HR_SERVER_ERROR)
        error_format(&error, status, "refused with Iggy's error %" PRIu32, code);
    else
        describe(&error, status);
    error.code = code;
    finish(request, &error);
}

/* False if the reply breaks the protocol. */
static bool handle_reply(struct session *session, struct frame *frame)
{
    struct iggy_reply_header header = iggy_reply_header_decode(frame->data);
    struct request *request = find_request(session, header.number);
    if (request == NULL || request->tail_lent || request->resend_us != 0)
        return false;

    struct reader body =
        reader_of((struct bytes){frame->data + IGGY_HEADER_BYTES, frame->size - IGGY_HEADER_BYTES});
    uint32_t code = header.status;
    if (code == 0) {
        /* Iggy's own server answers some changes of its catalog under another operation. */
        bool has_result = iggy_reply_has_result(header.operation);
        reader_require(
            &body, header.operation == request->kind->operation ||
                       (has_result && iggy_reply_has_result((uint8_t)request->kind->operation)));
        code = has_result ? iggy_hear_result(&body) : 0;
    }
    if (body.failed)
        return false;
    if (code != 0) {
        handle_refusal(request, code);
        return true;
    }

    struct hr_error error;
    enum hr_status status = HR_OK;
    if (request->kind->decode != NULL) {
        status = request->kind->decode(request, &body, frame, &error);
        if (!reader_finish(&body))
            return false;
    }
    finish(request, status == HR_OK ? NULL : &error);
    return true;
}

static void received(void *context, struct frame *frame)
{
    if (!handle_reply(context, frame))
        end_because(context, HR_MALFORMED, "its reply is malformed, or fits no request");
    frame_free(frame);
}

void session_bind(struct session *session, uint64_t number)
{
    session->bound_number = number;
}

/* Opening and closing. */

static void release_closer(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, close_task);
    timer_close(session->timer);
    latch_open(session->closer, NULL);
}

static void drained(void *context)
{
    (void)context;
}

static void finished(void *context)
{
    end_because(context, HR_DISCONNECTED, "it closed the connection");
}

static void closed(void *context, const struct hr_error *cause)
{
    struct session *session = context;
    session->connection = NULL;
    if (cause != NULL)
        end(session, cause);
    while (!list_is_empty(&session->requests))
        finish_with_cause(request_of(session->requests.next));
    if (session->closer != NULL)
        post(session, &session->close_task, release_closer);
}

static const struct connection_handler handler = {.prefix_size = IGGY_HEADER_BYTES,
                                                  .measure = measure,
                                                  .received = received,
                                                  .drained = drained,
                                                  .finished = finished,
                                                  .closed = closed};

static void dial(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, open_task);
    struct loop *loop = runtime_loop(session->runtime);
    struct hr_error err;
    if (timer_open(loop, on_timer, session, &session->timer, &err) != HR_OK ||
        connection_dial(loop, &session->address, &handler, session, &session->connection, &err) !=
            HR_OK)
        end(session, &err);
}

enum hr_status session_open(struct hr_runtime *runtime, const struct address *address,
                            struct session_limits limits, struct session **out,
                            struct hr_error *err)
{
    struct session *session = malloc(sizeof *session);
    if (session == NULL)
        return error_no_memory(err);
    *session = (struct session){.runtime = runtime, .address = *address, .limits = limits};
    random_fill(&session->client_id, sizeof session->client_id);
    session->client_id.low |= 1; /* it must not be zero */
    list_init(&session->requests);
    runtime_retain(runtime);
    post(session, &session->open_task, dial);
    *out = session;
    return HR_OK;
}

struct closing {
    struct task task;
    struct session *session;
    struct latch latch;
};

/* The closer is released by a further task, behind those of requests that callbacks have started.
 */
static void start_closing(struct task *task)
{
    struct closing *closing = CONTAINER_OF(task, struct closing, task);
    struct session *session = closing->session;
    session->closer = &closing->latch;
    end_because(session, HR_DISCONNECTED, "the client was closed");
    if (session->connection == NULL)
        post(session, &session->close_task, release_closer);
}

enum hr_status session_close(struct session *session)
{
    enum hr_status status = runtime_check_may_wait(session->runtime, NULL);
    if (status != HR_OK)
        return status;
    struct closing closing = {.session = session, .latch = LATCH_INIT(NULL)};
    post(session, &closing.task, start_closing);
    latch_wait(&closing.latch);
    hr_runtime_release(session->runtime);
    free(session);
    return HR_OK;
}
