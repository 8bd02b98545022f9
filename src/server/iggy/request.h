/* One request, from its frame to its reply, and the connection that it came on. Thread: the loop's.
 */
#pragma once

#include "broker/barrier/backup.h"
#include "broker/barrier/barriers.h"
#include "broker/change.h"
#include "broker/changes.h"
#include "broker/gather.h"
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
    struct u128 client_id;     /* of its last request */
    enum iggy_dialect dialect; /* of its last login */

    struct list requests; /* begun and not yet answered, in order */
    unsigned request_count;
    size_t request_bytes;
    struct frame held;      /* has arrived, and may not begin yet */
    struct list parked;     /* requests that wait for news, out of that order */
    struct list woken;      /* and those that wait to begin again */
    unsigned waiting_count; /* of both */
    size_t waiting_bytes;
    struct timer *alarm; /* for the end of their waits; NULL until one has waited */
    uint64_t alarm_us;
    bool has_extensions; /* its login asked for them */
    bool advancing;
};

struct request; /* NOLINT(bugprone-tagged-union-member-count): see its definition */

/* Of a request that may wait for news. */
struct waiting {
    void (*resume)(struct request *request); /* begins it again, in its turn */
    void (*wake)(struct request *request);   /* has peer_unpark() follow soon */
};

struct changes_request {
    struct broker_call call;
    struct changes_wait wait;
};

struct update_request {
    struct broker_change change;
    struct resource_patch patch;
};

struct trim_request {
    struct broker_lookup lookup;
    struct lookup_entry entry;
};

/* NOLINTNEXTLINE(bugprone-tagged-union-member-count): the command picks the member */
struct request {
    struct iggy_peer *peer;
    struct list link;
    struct frame frame;
    struct iggy_request_header header;
    enum iggy_dialect dialect;
    const struct command *command;
    struct reader body;

    struct output reply; /* begins with room for the header, and the result section if it has one */
    uint64_t commit;
    uint64_t begun_us; /* or METER_WAITED */
    bool is_answered;
    bool ends_connection;
    bool is_silent; /* it gets no reply */
    bool is_cancelled;
    bool keeps_login;         /* even if it is refused for lack of one */
    bool asks_for_extensions; /* of a login */
    const struct waiting *waiting;
    uint64_t wait_until_us;
    size_t waiting_bytes;

    /* Each of these begins with a broker_call, so `call.err` serves every request. */
    union {
        struct broker_call call;
        struct broker_login login;
        struct broker_change change;
        struct update_request update;
        struct broker_send send;
        struct broker_poll poll;
        struct broker_fetch fetch;
        struct broker_gather gather;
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
enum resource_scope request_read_scope(struct reader *r);

/* The seat, the start, the count and `auto_commit`, with which a poll's body begins. */
void request_read_poll(struct request *request, struct broker_poll *poll);

/* By which a retry is known; 0 in a dialect that has none. */
static inline uint64_t request_retry_number(const struct request *request)
{
    return request->dialect != IGGY_0_9 ? request->header.number : 0;
}

/* True too if it has none. */
MUST_USE bool request_checksum_is_right(const struct request *request);

/* Answers that the body is malformed, unless all of it has been read without a fault. */
MUST_USE bool request_body_is_sound(struct request *request);

/* For an action that has no place. */
MUST_USE enum hr_status request_check_access(struct request *request, enum action action);

/* A `done` for a call whose reply has no content. */
void request_call_done(struct broker_call *call);

/* For request.c: the request's reply is ready to go, in its turn. */
void peer_answered(struct request *request);

/* Readies a request to wait this long, and calls its `resume`; or answers it, if too many wait.
 * `held_bytes` is what it has allocated beside its frame. */
void request_begin_waiting(struct request *request, const struct waiting *waiting, uint64_t wait_us,
                           size_t held_bytes);

/* The `asleep` and `woken` of a request's fetch. */
void request_fetch_asleep(struct broker_fetch *fetch);
void request_fetch_woken(struct broker_fetch *fetch);

/* For a `resume`. */
bool request_may_wait(const struct request *request);

/* Takes the one request that has begun out of the order of replies; and has it begin again. */
void peer_park(struct request *request);
void peer_unpark(struct request *request);

/* Wakes the requests whose waits are over by then. */
void peer_end_waits(struct iggy_peer *peer, uint64_t time_us);

/* Has that happen at this time, or before. */
void peer_set_alarm(struct iggy_peer *peer, uint64_t time_us);
