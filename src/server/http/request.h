/* One request, from its first line until its reply has gone. Thread: the front end's. */
#pragma once

#include "broker/barrier/barriers.h"
#include "broker/change.h"
#include "broker/changes.h"
#include "broker/gather.h"
#include "broker/send.h"
#include "broker/session.h"
#include "broker/view.h"
#include "server/http/console.h"
#include "server/http/peer.h"
#include "server/http/session.h"
#include "json/tree.h"
#include "json/writer.h"

enum {
    HTTP_URL_BYTES_MAX = 4 * KIB,
    HTTP_HEAD_BYTES_MAX = 8 * KIB,
    HTTP_ANONYMOUS_BODY_BYTES_MAX = 2 * KIB,
    HTTP_HELD_BYTES_MAX = 256 * MIB, /* of all bodies and replies */
};

enum http_stage {
    HTTP_HEAD,
    HTTP_BODY,
    HTTP_WORKING, /* the connection is suspended, unless the handler is still running */
    HTTP_ANSWERED,
};

/* A poll, and the fetch with which it waits. */
struct http_poll {
    struct broker_poll poll;
    struct broker_fetch fetch;
    struct fetch_entry entry;
};

struct http_deferred {
    struct broker_gather gather;
    struct fetch_entry entry;
    struct gather_target target;
    size_t frame_bytes_left;
};

struct http_update {
    struct broker_change change;
    struct resource_patch patch;
};

struct http_changes {
    struct broker_call call;
    struct changes_wait wait;
};

/* NOLINTNEXTLINE(bugprone-tagged-union-member-count): the route picks the member, not the stage */
struct http_request {
    struct http_front *front;
    struct http_peer *peer;
    enum http_stage stage;
    bool is_suspended;
    const struct http_route *route;
    const struct console_file *file;      /* if that is what it asks for */
    struct http_session *session;         /* holds a reference */
    uint8_t token_hash[TOKEN_HASH_BYTES]; /* of the bearer's token */
    uint64_t begun_us;                    /* or METER_WAITED */

    /* What arrived. The query and the input have the route's shapes. */
    struct place place;
    struct bytes parameters[4]; /* of the path, in order */
    struct bytes raw_query;
    struct json_object *query;
    struct buffer body;
    struct json_object *input;
    struct buffer encoded; /* what the broker gets in binary; wiped, like the body */
    size_t held_bytes;

    /* What goes back. */
    unsigned status;    /* 0 until it is known */
    const char *field;  /* at fault, if one is */
    const char *origin; /* that may read the reply */
    struct output reply;
    struct bytes shared_reply; /* in its place, if that outlives the request */
    const char *header_name;   /* one more, if it is set */
    char header_value[48];

    /* While it waits. */
    struct list wait_link;
    uint64_t wait_until_us;
    bool is_abandoned;
    void (*wake)(struct http_request *request);      /* makes the broker's call end soon */
    void (*interrupt)(struct http_request *request); /* the client has left, or the server stops */

    /* While it is a poll in the queue. */
    struct list queue_link;
    void (*run)(struct http_request *request);

    /* Each of these begins with a broker_call, so `call.err` serves every request. */
    union {
        struct broker_call call;
        struct broker_login login;
        struct broker_change change;
        struct broker_send send;
        struct http_update update;
        struct http_poll polling;
        struct http_deferred deferred;
        struct broker_commit commit;
        struct http_changes changes;
        struct broker_barrier barrier;
    };

    bool url_is_too_long;
    char url[]; /* as it came; its parts are then decoded in place */
};

static inline struct http_request *http_request_of(struct broker_call *call)
{
    return CONTAINER_OF(call, struct http_request, call);
}

/* NULL if there is none. */
const char *http_request_header(const struct http_request *request, const char *name);

/* One of these two ends every request. A failure drops what was written to the reply, and gives
 * `call.err` as its reason. The second is for what is HTTP's own and has no number in Iggy. */
void http_answer(struct http_request *request, enum hr_status status);
void http_refuse(struct http_request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3);

void http_wipe_and_free(struct buffer *buffer);

/* Refuses the request if bodies and replies take too much memory already. */
MUST_USE bool http_memory_allows(struct http_request *request);

/* The library's callbacks. */
void *http_request_begin(void *context, const char *url, struct MHD_Connection *connection);
enum MHD_Result http_request_advance(void *context, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *data, size_t *size, void **slot);
void http_request_end(void *context, struct MHD_Connection *connection, void **slot,
                      enum MHD_RequestTerminationCode cause);

/* admission.c. Both answer a request that may not go on, and then return false. */
MUST_USE bool http_admit(struct http_request *request, const char *method);
MUST_USE bool http_read_input(struct http_request *request);
size_t http_body_bytes_max(const struct http_request *request);

/* reply.c */
MUST_USE enum MHD_Result http_reply_queue(struct http_request *request);

/* wait.c. Reads the query's `wait`, and counts the request among those that do until it is
 * answered. False if it has refused it. */
MUST_USE bool http_wait_begin(struct http_request *request,
                              void (*wake)(struct http_request *request));
/* The same for a time from elsewhere, which is shortened to the longest wait. */
MUST_USE bool http_wait_begin_for(struct http_request *request, uint64_t wait_us,
                                  void (*wake)(struct http_request *request));
bool http_may_wait(const struct http_request *request);
void http_wait_end(struct http_request *request);
void http_wait_forget(struct http_request *request);
void http_waits_end(const struct http_session *session);
