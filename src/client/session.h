/* One connection to a server and the requests in flight on it: numbering, matching replies,
 * resending and timeouts. Any thread, unless a comment says otherwise. */
#pragma once

#include "base/list.h"
#include "base/output.h"
#include "base/reader.h"
#include "client/runtime.h"
#include "net/address.h"
#include "net/frame.h"
#include "wire/iggy/frame.h"

struct request;

/* Both run on the runtime's thread. */
struct request_kind {
    const char *action; /* "create stream", for errors */
    enum iggy_operation operation;
    uint32_t code; /* an enum iggy_code with IGGY_OP_READ, else 0 */

    /* Optional. Decodes a reply of success, all of `body`, and may move `frame` away to keep it.
     * Failing the reader ends the session, as the server has broken the protocol; returning an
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

    /* The session's. */
    struct session *session;
    struct latch *latch;
    struct task task;
    struct list link;
    struct source tail_source;
    bool tail_lent; /* the connection has yet to send it */
    uint64_t number;
    uint64_t deadline_us;
    uint64_t resend_us; /* when to send it again, or 0 */
};

/* The caller then adds the body to `head`. */
void request_init(struct request *request, const struct request_kind *kind);

struct session;

struct session_limits {
    uint64_t timeout_us;
    uint64_t max_in_flight;
};

/* Starts to connect; a failure shows in the first request. Retains `runtime`. */
MUST_USE enum hr_status session_open(struct hr_runtime *runtime, const struct address *address,
                                     struct session_limits limits, struct session **out,
                                     struct hr_error *err);

/* As hr_client_close(). */
enum hr_status session_close(struct session *session);

/* For the `decode` of a login: later requests carry this number. */
void session_bind(struct session *session, uint64_t number);

/* Both take over `head`. The first waits, for `timeout_us` or with 0 the session's own timeout. The
 * second calls `finish` later if it succeeds, and not at all if it fails. */
MUST_USE enum hr_status session_call(struct session *session, struct request *request,
                                     uint64_t timeout_us, struct hr_error *err);
MUST_USE enum hr_status session_start(struct session *session, struct request *request,
                                      struct hr_error *err);

struct hr_client {
    struct session *session;
};
