/* The HTTP front end: libmicrohttpd, driven by an event loop that serves nothing else, so that JSON
 * holds up no other protocol. Thread: that loop's. */
#pragma once

#include "base/map.h"
#include "broker/broker.h"
#include "net/listener.h"
#include "net/tls.h"
#include "server/meter.h"
#include "server/process.h"
#include "server/settings.h"

struct http_front {
    /* Set by the server, and borrowed until `stopped`. The broker may come after opening. */
    struct loop *loop;
    struct broker *broker;
    struct tls_context *tls; /* NULL for plain HTTP */
    struct process *process;
    const struct server_settings *settings;
    const struct logger *logger;
    uint16_t iggy_port;
    const struct front *others; /* the first loop's, whose meters it reads; or NULL */
    uint64_t connections_max;
    const _Atomic uint64_t *turned_away; /* connections, by every front end */
    /* False if there are too many connections. Each true is followed by one `departed`. */
    bool (*admit)(struct http_front *front, const struct address *remote);
    void (*departed)(struct http_front *front);
    void (*stopped)(struct http_front *front);

    struct address address; /* with the real port, once it is open */

    /* The front end's own. */
    struct listener *listener;
    struct MHD_Daemon *daemon;
    struct watch *watch;
    struct task drive;
    bool will_drive;
    struct list arrivals; /* of peers that the library has been given, and has yet to announce */
    struct list peers;
    struct list greeting;     /* of peers whose TLS handshake the library is about to go on with */
    struct list waiting;      /* of requests */
    struct list queued_polls; /* of requests */
    unsigned waiting_count, running_polls;
    bool is_running_queue;
    size_t held_bytes;      /* of bodies and replies */
    struct map sessions;    /* by the hash of their token */
    struct map holders;     /* of sessions, by user */
    struct buffer document; /* the OpenAPI one, once it has been asked for */
    struct meter meter;
    struct http_certificate *certificate; /* NULL while the library's own is current */
    _Atomic(struct http_certificate *) next_certificate; /* on its way from another thread */
    struct logger_limit warnings;
    bool stopping;
};

/* Listens. On failure there is nothing to stop. */
MUST_USE enum hr_status http_front_open(struct http_front *front, const struct address *address,
                                        struct hr_error *err);

/* Has later connections use this context's certificate. Any thread, before the stop. */
MUST_USE enum hr_status http_front_renew_certificate(struct http_front *front,
                                                     struct tls_context *tls, struct hr_error *err);

/* Answers the requests that have arrived, closes every connection, ends every session, and then
 * calls `stopped`. */
void http_front_stop(struct http_front *front);

/* For the front end's other files: has libmicrohttpd do what is due, soon. */
void http_front_wake(struct http_front *front);
