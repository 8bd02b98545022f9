/* One request, from its frame to its reply, and the connection that it came on. Thread: the loop's.
 */
#pragma once

#include "broker/barrier/backup.h"
#include "broker/barrier/barriers.h"
#include "broker/change.h"
#include "broker/changes.h"
#include "broker/fetch.h"
#include "broker/kafka/offsets.h"
#include "broker/lookup.h"
#include "broker/send.h"
#include "broker/session.h"
#include "broker/sources.h"
#include "broker/view.h"
#include "server/front.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/fields.h"
#include "wire/iggy/frame.h"

struct iggy_peer {
    struct front_peer base;
    struct u128 client_id; /* of its last request */

    struct list requests; /* begun and not yet answered, in order */
    unsigned request_count;
    size_t request_bytes;
    struct frame held;      /* has arrived, and may not begin yet */
    struct list parked;     /* requests that wait for news, out of that order */
    struct list woken;      /* and those that wait to begin again */
    unsigned waiting_count; /* of both */
    size_t waiting_bytes;
    bool has_extensions; /* its login asked for them */
    bool advancing;
};

struct request;

/* Of a request that may wait for news. */
struct waiting {
    void (*resume)(struct request *request); /* begins it again, in its turn */
    void (*wake)(struct request *request);   /* has peer_unpark() follow soon */
};

struct changes_request {
    struct broker_call call;
    struct changes_wait wait;
};

struct trim_request {
    struct broker_lookup lookup;
    struct lookup_entry entry;
};

struct request {
    struct iggy_peer *peer;
    struct list link;
    struct frame frame;
    struct iggy_request_header header;
    const struct command *command;
    struct reader body;

    struct output reply; /* begins with room for the header, and the result section if it has one */
    uint64_t commit;
    bool is_answered;
    bool ends_connection;
    bool asks_for_extensions; /* of a login */
    const struct waiting *waiting;
    uint64_t wait_until_us;

    /* Each of these begins with a broker_call, so `call.err` serves every request. */
    union {
        struct broker_call call;
        struct broker_login login;
        struct broker_change change;
        struct broker_send send;
        struct broker_poll poll;
        struct broker_fetch fetch;
        struct broker_commit commit_offset;
        struct changes_request changes;
        struct broker_barrier barrier;
        struct broker_backup backup;
        struct group_deletion kafka_deletion;
        struct group_commit kafka_commit;
        struct broker_claim claim;
        struct trim_request trim;
    };
};

static inline struct request *request_of(struct broker_call *call)
{
    return CONTAINER_OF(call, struct request, call);
}

/* One of these two ends every request, which is gone afterwards. A failure drops what was written
 * to the reply, and logs `call.err`. */
void request_answer(struct request *request, enum hr_status status);
void request_evict(struct request *request, enum iggy_eviction reason);

/* A stream and a topic. */
struct place request_read_topic(struct reader *r);

/* True too if it has none. */
MUST_USE bool request_checksum_is_right(const struct request *request);

/* Answers that the body is malformed, unless all of it has been read without a fault. */
MUST_USE bool request_body_is_sound(struct request *request);

/* For an action that has no place. */
MUST_USE enum hr_status request_check_access(struct request *request, enum action action);

/* A `done` for a call whose reply has no content. */
void request_call_done(struct broker_call *call);

/* For request.c: the request's reply is ready to go, in its turn. */
void peer_answered(struct iggy_peer *peer);

/* Readies a request to wait this long, and calls its `resume`; or answers it, if too many wait. */
void request_begin_waiting(struct request *request, const struct waiting *waiting,
                           uint64_t wait_us);

/* For a `resume`. */
bool request_may_wait(const struct request *request);

/* Takes the one request that has begun out of the order of replies; and has it begin again. */
void peer_park(struct request *request);
void peer_unpark(struct request *request);

/* Wakes the requests whose waits are over by then. */
void peer_end_waits(struct iggy_peer *peer, uint64_t time_us);
