/* A client's connection and the requests on it: connecting, numbering, matching replies, resending
 * and timeouts. Any thread, unless a comment says otherwise. */
#pragma once

#include "base/list.h"
#include "base/output.h"
#include "base/reader.h"
#include "client/config.h"
#include "client/runtime.h"
#include "model/reference.h"
#include "net/frame.h"
#include "wire/iggy/frame.h"

struct request;

/* Both functions run on the runtime's thread. */
struct request_kind {
    const char *action; /* "create stream", for errors */
    enum iggy_operation operation;
    uint32_t code; /* an enum iggy_code with IGGY_OP_READ, else 0 */

    /* Optional. Decodes a reply of success, all of `body`, and may move `frame` away to keep it.
     * Failing the reader ends the connection, as the server has broken the protocol; returning an
     * error fails this request alone. */
    enum hr_status (*decode)(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err);

    /* Optional; for a request that nobody waits for. The last call, with NULL for success. */
    void (*finish)(struct request *request, const struct hr_error *error);
};

/* Embedded in what its kind needs to remember. */
struct request {
    const struct request_kind *kind;
    struct buffer head; /* room for the header, then the body or its start */
    struct bytes tail;  /* the rest of the body, borrowed until the request is over */

    /* May be changed after request_init(). */
    bool may_repeat;      /* once, if the connection is lost; set for IGGY_OP_READ */
    bool is_impatient;    /* the first failed attempt to connect fails it */
    uint64_t deadline_us; /* by default the request timeout from the call */
    uint64_t answer_us;   /* if set, the time that it has once it is sent, in place of that */

    bool is_unanswered; /* a result: it was sent, and the server may have carried it out */

    /* The session's. */
    struct session *session;
    struct latch *latch;
    struct task task;
    struct list link;
    struct source tail_source;
    bool tail_lent; /* the connection has yet to send it */
    bool is_counted, is_withdrawn;
    uint64_t number;
    uint64_t patience;  /* failed attempts to connect that it will still wait out */
    uint64_t resend_us; /* when to send it again, or 0 */
};

/* The caller then adds the body to `head`. */
void request_init(struct request *request, const struct request_kind *kind);

struct session;

/* Does not connect. The caller gets one reference. Retains `runtime`. */
MUST_USE enum hr_status session_create(struct hr_runtime *runtime,
                                       const struct client_config *config, struct session **out,
                                       struct hr_error *err);

/* Producers and consumers hold a reference too. The last goes only after the session was shut for
 * good, and never on the runtime's thread. */
void session_retain(struct session *session);
void session_release(struct session *session);

/* As hr_client_open(), or with `login` as hr_login(). */
MUST_USE enum hr_status session_open(struct session *session, const struct credentials *login,
                                     struct hr_error *err);

/* As hr_client_disconnect(); waits for the callbacks of the requests that it fails. */
enum hr_status session_shut(struct session *session, bool for_good);

/* These three take over `head`. The first waits. The second, for a caller's own requests, counts
 * towards `max_in_flight`, and calls `finish` later only if it succeeds. The third always calls
 * `finish`, later. */
MUST_USE enum hr_status session_call(struct session *session, struct request *request,
                                     struct hr_error *err);
MUST_USE enum hr_status session_start(struct session *session, struct request *request,
                                      struct hr_error *err);
void session_submit(struct session *session, struct request *request);

/* After a change to `user`: if that is who is logged in, reconnecting uses these. NULL keeps one.
 */
void session_note_user_change(struct session *session, struct reference user, const char *new_name,
                              const char *new_password);

struct hr_runtime *session_runtime(const struct session *session);
uint64_t session_timeout_us(const struct session *session);
uint64_t session_features(const struct session *session);

static inline bool session_has_feature(const struct session *session, enum hr_feature feature)
{
    return (session_features(session) & feature) != 0;
}

/* HR_UNSUPPORTED without it. `lack` is such as "has no cuts". */
MUST_USE enum hr_status session_check_feature(const struct session *session,
                                              enum hr_feature feature, const char *lack,
                                              struct hr_error *err);

/* The runtime's thread only. */

/* Fails a submitted request with HR_CANCELLED, later, unless it has been sent. */
void session_withdraw(struct request *request);

/* The same, or has the server answer it now if it is holding it. */
void session_recall(struct request *waiting);

struct session_facts {
    bool is_connected;
    uint64_t gave_up_us;     /* when a request last waited in vain; 0 if it has connected since */
    uint64_t server_time_us; /* in the last reply */
};

struct session_facts session_facts(const struct session *session);

/* For the `decode` of a logout. */
void session_forget_login(struct session *session);

struct hr_client {
    struct session *session;
};
