/* Requests and their replies. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/errors.h"
#include "client/session/internal.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/codes.h"
#include "wire/iggy/extensions.h"

enum {
    COPIED_TAIL_BYTES_MAX = 16 * KIB, /* below it, a copy costs less than a system call */
    RESEND_DELAY_US = 50 * MILLISECOND_US,
};

static void drop_head(struct request *request)
{
    if (request->head.data != NULL)
        explicit_bzero(request->head.data, request->head.size); /* it may hold a password */
    buffer_free(&request->head);
}

void request_finish(struct request *request, const struct hr_error *error)
{
    list_remove(&request->link);
    drop_head(request);
    struct hr_error explained;
    if (error != NULL) {
        explained = *error;
        error_prefix(&explained, "%s", request->kind->action);
        error = &explained;
    }
    if (request->is_counted)
        atomic_fetch_sub(&request->session->in_flight, 1);
    if (request->latch != NULL)
        latch_open(request->latch, error);
    else if (request->kind->finish != NULL)
        request->kind->finish(request, error);
}

static void refuse(struct request *request, enum hr_status status, const char *reason)
{
    struct hr_error error;
    error_format(&error, status, "%s", reason);
    error.code = status == HR_UNAUTHENTICATED ? iggy_code_of_status(status) : 0;
    request_finish(request, &error);
}

void request_give_up(struct request *request)
{
    struct session *session = request->session;
    if (!request->is_impatient && session->is_open)
        session->facts.gave_up_us = clock_steady_us();
    struct hr_error error = session->cause;
    if (error.status == HR_OK)
        error_format(&error, HR_TIMEOUT, "server %s: no answer within the timeout",
                     session->config.address);
    error_prefix(&error, "not connected");
    error.status = HR_NOT_CONNECTED;
    error.code = 0;
    request_finish(request, &error);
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

void request_send(struct session *session, struct request *request)
{
    const struct request_kind *kind = request->kind;
    bool is_login = kind->operation == IGGY_OP_LOGIN;
    request->session = session;
    if (request->is_withdrawn) {
        refuse(request, HR_CANCELLED, "cancelled");
        return;
    }
    if (request->head.failed) {
        refuse(request, HR_NO_MEMORY, "out of memory");
        return;
    }
    if (session->bound_number == 0 && !is_login && kind->code != IGGY_PING) {
        refuse(request, HR_UNAUTHENTICATED, "not logged in");
        return;
    }
    request->number = is_login ? 0 : ++session->last_number;
    struct iggy_request_header header = {.size =
                                             (uint32_t)(request->head.size + request->tail.size),
                                         .client = session->client_id,
                                         .number = request->number,
                                         .operation = (uint8_t)kind->operation,
                                         .session = session->bound_number,
                                         .code = kind->code};
    iggy_request_header_encode(&header, request->head.data);
    session->last_sent_us = clock_steady_us();
    if (request->answer_us != 0)
        request->deadline_us = clock_after(session->last_sent_us, request->answer_us);
    request->is_unanswered = true;
    list_append(&session->sent, &request->link);
    session_wake_by(session, request->deadline_us);
    transmit(request);
}

void session_wake_by(struct session *session, uint64_t due_us)
{
    if (session->timer_due_us != 0 && session->timer_due_us <= due_us)
        return;
    session->timer_due_us = MAX(due_us, 1);
    timer_start_at(session->timer, due_us);
}

static void check_sent(struct session *session, uint64_t now_us)
{
    LIST_EACH (link, &session->sent) {
        struct request *request = request_of(link);
        if (request->deadline_us <= now_us) {
            link_drop(session, HR_TIMEOUT, "no answer within the timeout");
            return;
        }
        if (request->resend_us != 0 && request->resend_us <= now_us)
            transmit(request);
        session_wake_by(session, request->deadline_us);
        if (request->resend_us != 0)
            session_wake_by(session, request->resend_us);
    }
}

static void check_waiting(struct session *session, uint64_t now_us)
{
    /* A callback cannot change the list: what it starts or withdraws is done by a later task. */
    for (struct list *link = session->waiting.next; link != &session->waiting;) {
        struct request *request = request_of(link);
        link = link->next;
        if (request->is_withdrawn)
            refuse(request, HR_CANCELLED, "cancelled");
        else if (request->deadline_us <= now_us)
            request_give_up(request);
        else
            session_wake_by(session, request->deadline_us);
    }
}

static void on_timer(void *context)
{
    struct session *session = context;
    session->timer_due_us = 0;
    uint64_t now_us = clock_steady_us();
    if (session->state != LINK_CLOSING)
        check_sent(session, now_us);
    check_waiting(session, now_us);
    link_advance(session);
}

static void begin(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);
    struct session *session = request->session;
    if (request->is_withdrawn) {
        refuse(request, HR_CANCELLED, "cancelled");
    } else if (!session->is_open) {
        request_give_up(request);
    } else if (session->state == LINK_READY) {
        request_send(session, request);
    } else {
        list_append(&session->waiting, &request->link);
        session_wake_by(session, request->deadline_us);
        link_advance(session);
    }
}

void session_withdraw(struct request *request)
{
    request->is_withdrawn = true;
    session_wake_by(request->session, 0);
}

static void free_request(struct request *request, const struct hr_error *error)
{
    (void)error;
    free(request);
}

void session_recall(struct request *waiting)
{
    static const struct request_kind kind = {.action = "end a wait",
                                             .operation = IGGY_OP_READ,
                                             .code = EXTENSION_CANCEL,
                                             .finish = free_request};
    struct request *request = waiting->is_unanswered ? malloc(sizeof *request) : NULL;
    if (request == NULL) {
        session_withdraw(waiting);
        return;
    }
    request_init(request, &kind);
    request->may_repeat = false;
    request->is_impatient = true;
    buffer_put_u64(&request->head, waiting->number);
    session_submit(waiting->session, request);
}

void request_init(struct request *request, const struct request_kind *kind)
{
    *request = (struct request){.kind = kind, .may_repeat = kind->operation == IGGY_OP_READ};
    list_init(&request->link);
    buffer_put_zeros(&request->head, IGGY_HEADER_BYTES);
}

void session_submit(struct session *session, struct request *request)
{
    request->session = session;
    request->patience = request->is_impatient ? 0 : session->config.reconnect_retries;
    if (request->deadline_us == 0)
        request->deadline_us = clock_after(clock_steady_us(), session->config.request_timeout_us);
    runtime_post(session->runtime, &request->task, begin);
}

static enum hr_status turn_away(struct request *request, enum hr_status status,
                                struct hr_error *err)
{
    drop_head(request);
    error_prefix(err, "%s", request->kind->action);
    return status;
}

enum hr_status session_call(struct session *session, struct request *request, struct hr_error *err)
{
    enum hr_status status = runtime_check_may_wait(session->runtime, err);
    if (status != HR_OK)
        return turn_away(request, status, err);
    struct latch latch = LATCH_INIT(err);
    request->latch = &latch;
    session_submit(session, request);
    status = latch_wait(&latch);
    request->latch = NULL;
    return status;
}

enum hr_status session_start(struct session *session, struct request *request, struct hr_error *err)
{
    /* Or callbacks that start requests could keep a close from ever ending. */
    if (atomic_load(&session->is_ended))
        return turn_away(request, error_set(err, HR_DISCONNECTED, "the client was closed"), err);
    uint64_t limit = session->config.max_in_flight;
    if (atomic_fetch_add(&session->in_flight, 1) >= limit) {
        atomic_fetch_sub(&session->in_flight, 1);
        error_format(err, HR_WOULD_BLOCK, "%" PRIu64 " requests are already in flight", limit);
        return turn_away(request, HR_WOULD_BLOCK, err);
    }
    request->is_counted = true;
    session_submit(session, request);
    return HR_OK;
}

/* Receiving. */

/* Replies may come out of order, but the oldest request is the likeliest. */
static struct request *find_request(struct session *session, uint64_t number)
{
    LIST_EACH (link, &session->sent)
        if (request_of(link)->number == number)
            return request_of(link);
    return NULL;
}

static bool may_be_oversized(struct session *session, const uint8_t *header)
{
    const struct request *request = find_request(session, iggy_reply_header_decode(header).number);
    return request != NULL && request->kind->code == EXTENSION_READ_BACKUP &&
           iggy_frame_size(header) <= IGGY_FRAME_BYTES_MAX + BACKUP_REPLY_EXTRA_BYTES;
}

size_t session_measure(void *context, const uint8_t *header)
{
    struct session *session = context;
    uint32_t size = iggy_frame_size(header);
    uint8_t kind = iggy_frame_kind(header);
    if (kind == IGGY_FRAME_EVICTION) {
        struct hr_error cause;
        error_of_status(&cause, iggy_status_of_eviction(iggy_eviction_reason(header)));
        link_drop(session, cause.status, cause.message);
        session->cause.code = iggy_code_of_status(session->cause.status);
        return 0;
    }
    if (kind != IGGY_FRAME_REPLY || size < IGGY_HEADER_BYTES ||
        (size > IGGY_FRAME_BYTES_MAX && !may_be_oversized(session, header))) {
        link_drop(session, HR_MALFORMED, "its reply is not a frame of Iggy's protocol 0.11");
        return 0;
    }
    return size;
}

static void handle_refusal(struct request *request, uint32_t code, struct bytes explanation)
{
    struct session *session = request->session;
    if (iggy_code_asks_to_resend(code)) {
        request->resend_us = clock_steady_us() + RESEND_DELAY_US;
        session_wake_by(session, request->resend_us);
        return;
    }
    struct hr_error error;
    enum hr_status status = iggy_status_of_code(code);
    if (status == HR_SERVER_ERROR)
        error_format(&error, status, "refused with Iggy's error %" PRIu32, code);
    else
        error_of_status(&error, status);
    if (explanation.size > 0 && session_has_feature(session, HR_FEATURE_EXPLANATIONS))
        text_escape(error.message, sizeof error.message, explanation);
    error.code = code;
    request->is_unanswered = false;
    bool login_is_lost = status == HR_UNAUTHENTICATED && session->state == LINK_READY;
    request_finish(request, &error);
    if (login_is_lost)
        link_drop(session, HR_DISCONNECTED, "it has ended the session");
}

/* False if the reply breaks the protocol. */
static bool handle_reply(struct session *session, struct frame *frame)
{
    struct iggy_reply_header header = iggy_reply_header_decode(frame->data);
    struct request *request = find_request(session, header.number);
    if (request == NULL || request->tail_lent || request->resend_us != 0)
        return false;
    session->facts.server_time_us = header.time_us;

    struct reader body =
        reader_of((struct bytes){frame->data + IGGY_HEADER_BYTES, frame->size - IGGY_HEADER_BYTES});
    if (header.status != 0) {
        handle_refusal(request, header.status, reader_rest(&body));
        return true;
    }
    /* Iggy's own server answers some changes of its catalog under another operation. */
    bool has_result = iggy_reply_has_result(header.operation);
    reader_require(&body,
                   header.operation == request->kind->operation ||
                       (has_result && iggy_reply_has_result((uint8_t)request->kind->operation)));
    uint32_t code = has_result ? iggy_hear_result(&body) : 0;
    if (body.failed)
        return false;
    if (code != 0) {
        handle_refusal(request, code, (struct bytes){0});
        return true;
    }

    struct hr_error error;
    enum hr_status status = HR_OK;
    if (request->kind->decode != NULL) {
        status = request->kind->decode(request, &body, frame, &error);
        if (!reader_finish(&body))
            return false;
    }
    request->is_unanswered = false;
    request_finish(request, status == HR_OK ? NULL : &error);
    return true;
}

void session_received(void *context, struct frame *frame)
{
    if (!handle_reply(context, frame))
        link_drop(context, HR_MALFORMED, "its reply is malformed, or fits no request");
    frame_free(frame);
}

/* The session's life. */

static void open_timer(void *context)
{
    struct session *session = context;
    if (timer_open(runtime_loop(session->runtime), on_timer, session, &session->timer, NULL) !=
        HR_OK)
        session->timer = NULL;
}

static void close_timer(void *context)
{
    timer_close(((struct session *)context)->timer);
}

enum hr_status session_create(struct hr_runtime *runtime, const struct client_config *config,
                              struct session **out, struct hr_error *err)
{
    struct session *session = malloc(sizeof *session);
    if (session == NULL)
        return error_no_memory(err);
    *session = (struct session){.runtime = runtime, .config = *config, .references = 1};
    error_format(&session->cause, HR_NOT_CONNECTED, "connect the client first");
    pthread_mutex_init(&session->opening_lock, NULL);
    list_init(&session->waiting);
    list_init(&session->sent);
    list_init(&session->shutters);
    list_init(&session->heartbeat.link);
    runtime_retain(runtime);
    runtime_run(runtime, open_timer, session);
    enum hr_status status = session->timer != NULL ? HR_OK : error_no_memory(err);
    if (status == HR_OK)
        *out = session;
    else
        session_release(session);
    return status;
}

void session_retain(struct session *session)
{
    atomic_fetch_add(&session->references, 1);
}

void session_release(struct session *session)
{
    if (atomic_fetch_sub(&session->references, 1) > 1)
        return;
    runtime_run(session->runtime, close_timer, session);
    hr_runtime_release(session->runtime);
    tls_context_free(session->tls);
    pthread_mutex_destroy(&session->opening_lock);
    explicit_bzero(session, sizeof *session);
    free(session);
}

struct hr_runtime *session_runtime(const struct session *session)
{
    return session->runtime;
}

uint64_t session_timeout_us(const struct session *session)
{
    return session->config.request_timeout_us;
}

uint64_t session_features(const struct session *session)
{
    return atomic_load(&session->features);
}

enum hr_status session_check_feature(const struct session *session, enum hr_feature feature,
                                     const char *lack, struct hr_error *err)
{
    if (session_has_feature(session, feature))
        return HR_OK;
    return error_set(err, HR_UNSUPPORTED, "the server %s, or the client has not logged in", lack);
}

struct session_facts session_facts(const struct session *session)
{
    struct session_facts facts = session->facts;
    facts.is_connected = session->state == LINK_READY;
    return facts;
}
