/* Connecting, logging in, heartbeats, and what follows the loss of a connection. */
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/session/internal.h"
#include "wire/iggy/client_codec.h"

#define BACKOFF_FIRST_US (20 * MILLISECOND_US)
#define BACKOFF_MAX_US SECOND_US

/* A thread that waits in session_open(). */
struct opening {
    struct task task;
    struct session *session;
    const struct credentials *login; /* or NULL for the kept ones */
    uint64_t deadline_us;
    uint64_t patience;
    struct latch latch;
};

/* A thread that waits in session_shut(). */
struct shutter {
    struct task task;
    struct session *session;
    struct list link;
    struct latch latch;
};

static void dial(struct session *session);

static void finish_opening(struct session *session, const struct hr_error *error)
{
    struct opening *opening = session->opening;
    session->opening = NULL;
    session->is_open |= error == NULL;
    if (opening != NULL)
        latch_open(&opening->latch, error);
}

static void set_cause(struct session *session, const struct hr_error *cause)
{
    session->cause = *cause;
    error_prefix(&session->cause, "server %s", session->config.address);
}

/* Whether another attempt could end differently without anybody changing a setting. */
static bool is_passing(enum hr_status status)
{
    return status == HR_DISCONNECTED || status == HR_TIMEOUT || status == HR_IO ||
           status == HR_NOT_FOUND || status == HR_NO_MEMORY || status == HR_DISK_FULL;
}

/* Fails those that have no more patience. */
static void thin_waiting(struct session *session, bool is_final)
{
    struct list all;
    list_init(&all);
    list_splice(&all, &session->waiting);
    for (struct list *link; (link = list_shift(&all)) != NULL;) {
        struct request *request = request_of(link);
        if (is_final && session->is_open)
            request_finish(request, &session->cause);
        else if (is_final || request->patience-- == 0)
            request_give_up(request);
        else
            list_append(&session->waiting, link);
    }
}

static void attempt_failed(struct session *session)
{
    session->state = LINK_DOWN;
    bool is_final = !is_passing(session->cause.status);
    uint64_t pause_us = session->config.reconnect_interval_us;
    if (pause_us == 0) {
        /* Half of it is random, so that the clients of a restarted server do not come all at once.
         */
        session->backoff_us = MIN(MAX(2 * session->backoff_us, BACKOFF_FIRST_US), BACKOFF_MAX_US);
        random_fill(&pause_us, sizeof pause_us);
        pause_us = session->backoff_us - pause_us % (session->backoff_us / 2);
    }
    /* Credentials that were only on trial say nothing about the kept ones. */
    bool only_trial_failed = is_final && session->greets_for_opening;
    session->next_attempt_us = only_trial_failed ? 0 : clock_after(clock_steady_us(), pause_us);
    if (session->opening != NULL && (is_final || session->opening->patience-- == 0))
        finish_opening(session, &session->cause);
    if (!only_trial_failed)
        thin_waiting(session, is_final);
}

static void address_failed(struct session *session)
{
    if (is_passing(session->cause.status) && ++session->address_index < session->addresses.count &&
        (session->opening != NULL || !list_is_empty(&session->waiting)))
        dial(session);
    else
        attempt_failed(session);
}

void link_drop(struct session *session, enum hr_status status, const char *reason)
{
    if (session->state == LINK_DOWN || session->state == LINK_CLOSING)
        return;
    struct hr_error cause;
    error_format(&cause, status, "%s", reason);
    set_cause(session, &cause);
    if (session->state == LINK_LOOKING_UP) {
        lookup_abandon(session->lookup);
        session->lookup = NULL;
        attempt_failed(session);
        return;
    }
    session->state = LINK_CLOSING;
    connection_close(session->connection);
}

/* The greeting: a login, or without credentials a ping. */

static enum hr_status decode_login(struct request *request, struct reader *body,
                                   struct frame *frame, struct hr_error *err)
{
    (void)frame;
    (void)err;
    struct session *session = request->session;
    struct iggy_welcome welcome = iggy_hear_login(body);
    if (body->failed)
        return HR_OK;
    session->bound_number = welcome.session;
    session->user_id = welcome.user_id;
    session->config.credentials = session->trying;
    atomic_store(&session->features, welcome.features);
    return HR_OK;
}

static void after_greeting(struct request *request, const struct hr_error *error)
{
    struct session *session = request->session;
    if (session->state != LINK_GREETING)
        return;
    if (error != NULL) {
        link_drop(session, error->status, error->message);
        session->cause.code = error->code;
        return;
    }
    session->state = LINK_READY;
    session->was_ready = true;
    session->cause.status = HR_OK;
    session->facts.gave_up_us = session->backoff_us = 0;
    if (session->opening != NULL)
        finish_opening(session, NULL);
    for (struct list *link; (link = list_shift(&session->waiting)) != NULL;) {
        struct request *waiting = request_of(link);
        request_send(session, waiting);
    }
    link_advance(session);
}

static const struct request_kind login_kind = {.action = "log in",
                                               .operation = IGGY_OP_LOGIN,
                                               .decode = decode_login,
                                               .finish = after_greeting};
static const struct request_kind hello_kind = {
    .action = "ping", .operation = IGGY_OP_READ, .code = IGGY_PING, .finish = after_greeting};
static const struct request_kind heartbeat_kind = {
    .action = "ping", .operation = IGGY_OP_READ, .code = IGGY_PING};

static void greet(struct session *session)
{
    const struct opening *opening = session->opening;
    session->greets_for_opening = opening != NULL && opening->login != NULL;
    session->trying = session->greets_for_opening ? *opening->login : session->config.credentials;
    session->state = LINK_GREETING;
    session->was_ready = false;
    session->bound_number = session->last_number = 0;
    random_fill(&session->client_id, sizeof session->client_id);
    session->client_id.low |= 1; /* it must not be zero */

    struct request *greeting = &session->greeting;
    bool logs_in = session->trying.secret[0] != '\0';
    request_init(greeting, logs_in ? &login_kind : &hello_kind);
    if (logs_in)
        iggy_ask_login(&greeting->head, bytes_of_text("libheadrace"),
                       bytes_of_text(HEADRACE_VERSION), bytes_of_text(session->trying.username),
                       bytes_of_text(session->trying.secret));
    greeting->may_repeat = false;
    greeting->deadline_us = session->address_ends_us;
    request_send(session, greeting);
}

/* The connection. */

static void drained(void *context)
{
    (void)context;
}

static void finished(void *context)
{
    link_drop(context, HR_DISCONNECTED, "it closed the connection");
}

static void release_shutter(struct task *task)
{
    latch_open(&CONTAINER_OF(task, struct shutter, task)->latch, NULL);
}

/* By a further task, behind those of the requests that callbacks have started. */
static void release_shutters(struct session *session)
{
    for (struct list *link; (link = list_shift(&session->shutters)) != NULL;)
        runtime_post(session->runtime, &CONTAINER_OF(link, struct shutter, link)->task,
                     release_shutter);
}

static void fail_sent(struct session *session)
{
    struct list *younger = session->waiting.next; /* those to repeat go in front of it */
    for (struct list *link; (link = list_shift(&session->sent)) != NULL;) {
        struct request *request = request_of(link);
        if (request->may_repeat && session->is_open && session->cause.status == HR_DISCONNECTED) {
            request->may_repeat = false;
            list_append(younger, link);
        } else {
            request_finish(request, &session->cause);
        }
    }
    session_wake_by(session, 0); /* for their deadlines */
}

static void closed(void *context, const struct hr_error *cause)
{
    struct session *session = context;
    if (session->state != LINK_CLOSING && cause != NULL)
        set_cause(session, cause);
    session->connection = NULL;
    session->state = LINK_CLOSING;
    session->bound_number = 0;
    if (session->was_ready && !session->config.reconnects)
        session->is_open = false;
    fail_sent(session);
    if (session->was_ready || session->cause.status == HR_CANCELLED)
        session->state = LINK_DOWN;
    else
        address_failed(session);
    if (!session->is_open)
        thin_waiting(session, true);
    release_shutters(session);
    link_advance(session);
}

static const struct connection_handler handler = {.prefix_size = IGGY_HEADER_BYTES,
                                                  .measure = session_measure,
                                                  .received = session_received,
                                                  .drained = drained,
                                                  .finished = finished,
                                                  .closed = closed};

/* Tries the addresses that are left. Each gets an equal share of the time. */
static void dial(struct session *session)
{
    for (; session->address_index < session->addresses.count; session->address_index++) {
        struct hr_error err;
        if (connection_dial(runtime_loop(session->runtime),
                            &session->addresses.items[session->address_index], session->tls,
                            &handler, session, &session->connection, &err) == HR_OK) {
            uint64_t now_us = clock_steady_us();
            uint64_t left_us = session->attempt_ends_us - MIN(now_us, session->attempt_ends_us);
            session->address_ends_us =
                now_us + left_us / (session->addresses.count - session->address_index);
            greet(session);
            return;
        }
        set_cause(session, &err);
    }
    attempt_failed(session);
}

static void looked_up(void *context, const struct address_list *addresses,
                      const struct hr_error *error)
{
    struct session *session = context;
    session->lookup = NULL;
    session->address_index = 0;
    if (addresses != NULL) {
        session->addresses = *addresses;
        dial(session);
    } else {
        set_cause(session, error);
        attempt_failed(session);
    }
    link_advance(session);
}

static void begin_attempt(struct session *session, uint64_t now_us)
{
    session->state = LINK_LOOKING_UP;
    session->greets_for_opening = false;
    session->attempt_ends_us = clock_after(now_us, session->config.connect_timeout_us);
    session->next_attempt_us = now_us + BACKOFF_FIRST_US; /* should it be lost as soon as made */
    struct hr_error err;
    if (lookup_start(session->config.address, loop_executor(runtime_loop(session->runtime)),
                     looked_up, session, &session->lookup, &err) != HR_OK) {
        set_cause(session, &err);
        attempt_failed(session);
    }
}

static void keep_alive(struct session *session, uint64_t now_us)
{
    uint64_t interval_us = MAX(session->config.heartbeat_interval_us, MILLISECOND_US);
    bool is_due = now_us >= clock_after(session->last_sent_us, interval_us);
    if (is_due && list_is_empty(&session->heartbeat.link)) {
        request_init(&session->heartbeat, &heartbeat_kind);
        session->heartbeat.may_repeat = false;
        session->heartbeat.answer_us = session->config.request_timeout_us;
        request_send(session, &session->heartbeat);
    }
    session_wake_by(session, clock_after(is_due ? now_us : session->last_sent_us, interval_us));
}

static void check_opening(struct session *session, uint64_t now_us)
{
    if (now_us < session->opening->deadline_us) {
        session_wake_by(session, session->opening->deadline_us);
        return;
    }
    link_drop(session, HR_TIMEOUT, "no answer within the timeout");
    finish_opening(session, &session->cause);
}

void link_advance(struct session *session)
{
    uint64_t now_us = clock_steady_us();
    if (session->opening != NULL)
        check_opening(session, now_us);
    if (session->state == LINK_LOOKING_UP && now_us >= session->attempt_ends_us)
        link_drop(session, HR_TIMEOUT, "its name was not looked up within the timeout");
    bool is_wanted = session->opening != NULL || !list_is_empty(&session->waiting);
    if (session->state == LINK_DOWN && is_wanted && now_us >= session->next_attempt_us)
        begin_attempt(session, now_us);

    if (session->state == LINK_DOWN && is_wanted)
        session_wake_by(session, session->next_attempt_us);
    else if (session->state == LINK_LOOKING_UP)
        session_wake_by(session, session->attempt_ends_us);
    else if (session->state == LINK_READY && session->bound_number != 0)
        keep_alive(session, now_us);
}

/* Opening and shutting. */

static void begin_opening(struct task *task)
{
    struct opening *opening = CONTAINER_OF(task, struct opening, task);
    struct session *session = opening->session;
    session->opening = opening;
    session->next_attempt_us = 0;
    if (session->state == LINK_READY && opening->login == NULL) {
        finish_opening(session, NULL);
    } else if (session->state == LINK_READY && list_is_empty(&session->sent)) {
        session->address_ends_us = session->attempt_ends_us = opening->deadline_us;
        greet(session);
    } else if (session->state == LINK_READY) {
        link_drop(session, HR_DISCONNECTED, "the client logs in anew");
    } else if (session->state == LINK_GREETING && opening->login != NULL) {
        link_drop(session, HR_CANCELLED, "the client logs in anew");
    } else if (session->state == LINK_CLOSING) {
        session->was_ready = true; /* so that the attempt that is over does not count against it */
    }
    link_advance(session);
}

/* It reads files, so it runs on the thread that opens, which waits anyway. */
static enum hr_status prepare_tls(struct session *session, struct hr_error *err)
{
    const struct client_config *config = &session->config;
    if (!config->tls || session->tls != NULL)
        return HR_OK;
    return tls_context_for_client(config->tls_name,
                                  config->tls_ca_file[0] != '\0' ? config->tls_ca_file : NULL,
                                  config->tls_verifies, &session->tls, err);
}

enum hr_status session_open(struct session *session, const struct credentials *login,
                            struct hr_error *err)
{
    enum hr_status status = runtime_check_may_wait(session->runtime, err);
    if (status != HR_OK)
        return status;
    const struct client_config *config = &session->config;
    struct opening opening = {
        .session = session,
        .login = login,
        .deadline_us = clock_after(clock_steady_us(), config->connect_timeout_us),
        .patience = config->waits_for_server ? config->reconnect_retries : 0,
        .latch = LATCH_INIT(err),
    };
    pthread_mutex_lock(&session->opening_lock);
    status = prepare_tls(session, err);
    if (status == HR_OK) {
        runtime_post(session->runtime, &opening.task, begin_opening);
        status = latch_wait(&opening.latch);
    }
    pthread_mutex_unlock(&session->opening_lock);
    if (status != HR_OK)
        error_prefix(err, login != NULL ? "log in" : "connect");
    return status;
}

static void begin_shutting(struct task *task)
{
    struct shutter *shutter = CONTAINER_OF(task, struct shutter, task);
    struct session *session = shutter->session;
    session->is_open = false;
    link_drop(session, HR_DISCONNECTED, "");
    error_format(&session->cause, HR_DISCONNECTED, "the client was %s",
                 atomic_load(&session->is_ended) ? "closed" : "disconnected");
    finish_opening(session, &session->cause);
    thin_waiting(session, true);
    list_append(&session->shutters, &shutter->link);
    if (session->connection == NULL)
        release_shutters(session);
}

enum hr_status session_shut(struct session *session, bool for_good)
{
    enum hr_status status = runtime_check_may_wait(session->runtime, NULL);
    if (status != HR_OK)
        return status;
    if (for_good)
        atomic_store(&session->is_ended, true);
    struct shutter shutter = {.session = session, .latch = LATCH_INIT(NULL)};
    runtime_post(session->runtime, &shutter.task, begin_shutting);
    return latch_wait(&shutter.latch);
}

/* Credentials. */

void session_forget_login(struct session *session)
{
    explicit_bzero(&session->config.credentials, sizeof session->config.credentials);
    explicit_bzero(&session->trying, sizeof session->trying);
    session->bound_number = 0;
}

struct user_change {
    struct session *session;
    struct reference user;
    const char *name, *password;
};

static void apply_user_change(void *context)
{
    const struct user_change *change = context;
    struct credentials *kept = &change->session->config.credentials;
    bool is_own = reference_is_name(change->user)
                      ? bytes_equal(change->user.name, bytes_of_text(kept->username))
                      : change->user.id == change->session->user_id;
    if (!is_own || kept->username[0] == '\0')
        return;
    if (change->name != NULL)
        (void)snprintf(kept->username, sizeof kept->username, "%s", change->name);
    if (change->password != NULL)
        (void)snprintf(kept->secret, sizeof kept->secret, "%s", change->password);
}

void session_note_user_change(struct session *session, struct reference user, const char *new_name,
                              const char *new_password)
{
    runtime_run(session->runtime, apply_user_change,
                &(struct user_change){session, user, new_name, new_password});
}
