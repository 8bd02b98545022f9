/* One HTTP connection and its deadlines. Thread: the front end's. */
#pragma once

#include <microhttpd.h>

#include "server/http/front.h"

struct http_request; /* NOLINT(bugprone-tagged-union-member-count): see its definition */

struct http_peer {
    struct http_front *front;
    struct list link, greeting_link;
    struct MHD_Connection *connection; /* NULL while it lingers */
    int socket;
    struct http_certificate *certificate; /* a reference, or NULL */
    struct address_text remote;
    struct http_request *request; /* from its first line until its reply has gone */
    struct timer *timer;          /* the deadline; or, while the request waits, the end of that */
    struct watch *watch;          /* while the library is not looking at the socket */
};

/* Takes over the socket. */
void http_peer_accept(struct http_front *front, int socket, const struct address *remote);

/* The library's callback. */
void http_peer_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                      enum MHD_ConnectionNotificationCode event);

/* The client has from now on for its next step: a short time unless it has shown a valid token. */
void http_peer_expect(struct http_peer *peer, bool is_trusted);

/* Only while the connection is suspended. Calls the request's `interrupt` if the client leaves. */
void http_peer_watch(struct http_peer *peer);
void http_peer_unwatch(struct http_peer *peer);

/* To follow each run of the library. */
void http_peers_after_run(struct http_front *front);

void http_peer_stop(struct http_peer *peer);
