/* The Iggy and Kafka connections of one event loop, and what the two front ends do alike:
 * accepting, timeouts and stopping. Thread: that loop's. */
#pragma once

#include "broker/broker.h"
#include "net/connection.h"
#include "server/meter.h"
#include "server/process.h"
#include "server/settings.h"

struct front {
    /* Set by the server, and borrowed until `stopped`. */
    struct loop *loop;
    struct broker *broker;
    struct tls_context *tls; /* NULL for plain TCP */
    struct process *process;
    const struct server_settings *settings;
    const struct logger *logger;
    uint16_t http_port;                    /* 0 if it is off */
    void (*departed)(struct front *front); /* once for each socket adopted */
    void (*stopped)(struct front *front);
    const struct front *next; /* another loop's, or NULL */

    /* Its own. */
    struct meter meters[PROTOCOL_HTTP]; /* of the protocols before that one */
    struct list peers;
    struct timer *patrol;
    struct logger_limit warnings;
    bool stopping;
    uint64_t stop_deadline_us;
};

/* What a front end's record of a connection begins with. */
struct front_peer {
    struct broker_client client;
    struct front *front;
    const struct protocol *protocol;
    struct list link;
    struct connection *connection; /* NULL once it has closed */
    struct address local;
    uint64_t heard_us;
    uint64_t login_deadline_us; /* 0 while logged in */
    bool input_ended;           /* close once all is answered */
};

struct protocol {
    enum protocol_id id;
    size_t peer_size;
    struct connection_handler handler; /* whose last three are those below */
    void (*open)(struct front_peer *peer);
    /* Does all that has become possible, and at last calls front_peer_free(). */
    void (*advance)(struct front_peer *peer);
    bool (*is_busy)(const struct front_peer *peer);           /* with a request */
    void (*patrol)(struct front_peer *peer, uint64_t now_us); /* optional */
    void (*end_input)(struct front_peer *peer);               /* and begin no more requests */
};

extern const struct protocol iggy_protocol, kafka_protocol;

MUST_USE enum hr_status front_open(struct front *front, struct hr_error *err);

/* Takes over the socket. */
void front_adopt(struct front *front, const struct protocol *protocol, int socket,
                 const struct address *remote);

/* Answers the requests that have begun, closes every connection, and then calls `stopped`. */
void front_stop(struct front *front);

/* For the front ends. */

enum {
    ANONYMOUS_FRAME_BYTES_MAX = 8 * 1024,
    PIPELINED_SENDS_MAX = 256,
    PIPELINED_BYTES_MAX = 8 << 20,
};

void front_peer_drained(void *peer);
void front_peer_finished(void *peer);
void front_peer_closed(void *peer, const struct hr_error *cause);

void front_peer_set_logged_in(struct front_peer *peer, bool logged_in);

static inline struct meter *front_peer_meter(const struct front_peer *peer)
{
    return &peer->front->meters[peer->protocol->id];
}

static inline bool front_peer_is_anonymous(const struct front_peer *peer)
{
    return peer->login_deadline_us != 0;
}

/* False without a connection, and while too many replies are unsent: no request begins then. */
bool front_peer_has_room(const struct front_peer *peer);

/* Ends the connection if its input has ended and it is idle, and else reads on or pauses. */
void front_peer_steer(struct front_peer *peer, bool is_idle, bool wants_frame);

/* Tells the operator if these first bytes, which were refused, are TLS. */
void front_peer_warn_of_tls(struct front_peer *peer, const uint8_t *first);

void front_peer_log_refusal(struct front_peer *peer, const char *request, enum hr_status status,
                            const struct hr_error *cause);

/* Once it has no connection and no request. */
void front_peer_free(struct front_peer *peer);
