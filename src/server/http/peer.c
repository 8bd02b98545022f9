#include "server/http/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/watch.h"
#include "server/http/certificate.h"
#include "server/http/errors.h"
#include "server/http/request.h"

#define LINGER_US (2 * SECOND_US)
#define STOP_GRACE_US (5 * SECOND_US)

/* For when the library cannot be made to answer. It owns the TLS session, so then none is sent. */
static void send_refusal(const struct http_front *front, int socket, unsigned status,
                         const char *reason)
{
    struct buffer body = {0};
    http_put_refusal(&body, status, reason);
    char text[512];
    int size = snprintf(text, sizeof text,
                        "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%.*s",
                        status, MHD_get_reason_phrase_for(status), body.size,
                        BYTES_TEXT(buffer_bytes(&body)));
    if (front->tls == NULL && !body.failed)
        (void)send(socket, text, MIN((size_t)size, sizeof text - 1), MSG_NOSIGNAL);
    buffer_free(&body);
}

static void free_peer(struct http_peer *peer)
{
    struct http_front *front = peer->front;
    timer_close(peer->timer);
    list_remove(&peer->link);
    http_certificate_release(peer->certificate);
    free(peer);
    front->meter.connections--;
    front->departed(front);
    if (front->stopping)
        http_front_wake(front);
}

static void end_lingering(struct http_peer *peer)
{
    watch_close(peer->watch);
    close(peer->socket);
    free_peer(peer);
}

/* Drops some of what has arrived. False once no more can come. */
static bool drain(int socket)
{
    ssize_t size = recv(socket, NULL, MIB, MSG_DONTWAIT | MSG_TRUNC);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void on_leftovers(void *context, unsigned events)
{
    struct http_peer *peer = context;
    if ((events & WATCH_ERROR) != 0 || !drain(peer->socket))
        end_lingering(peer);
}

/* Closing a socket on a client that is still sending resets it, and the client would never see why
 * it was refused. So the socket outlives the library's hold on it for a moment. */
static void linger(struct http_peer *peer)
{
    struct http_front *front = peer->front;
    peer->connection = NULL;
    list_remove(&peer->greeting_link);
    bool is_open = drain(peer->socket) && !front->stopping;
    peer->socket = is_open ? fcntl(peer->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (peer->socket < 0) {
        free_peer(peer);
    } else if (watch_open(front->loop, peer->socket, on_leftovers, peer, &peer->watch, NULL) ==
               HR_OK) {
        watch_set(peer->watch, WATCH_READ);
        timer_start(peer->timer, LINGER_US, 0);
    } else {
        end_lingering(peer);
    }
}

static void on_deadline(void *context)
{
    struct http_peer *peer = context;
    struct http_request *request = peer->request;
    if (peer->connection == NULL) {
        end_lingering(peer);
    } else if (request != NULL && request->stage == HTTP_WORKING) {
        http_wait_end(request);
    } else {
        if (request != NULL && request->stage < HTTP_WORKING)
            send_refusal(peer->front, peer->socket, MHD_HTTP_REQUEST_TIMEOUT,
                         "the request took too long to arrive");
        shutdown(peer->socket, SHUT_RDWR); /* the library sees that, and closes it */
    }
}

void http_peer_accept(struct http_front *front, int socket, const struct address *remote)
{
    if (!front->admit(front, remote)) {
        send_refusal(front, socket, MHD_HTTP_TOO_MANY_REQUESTS, "too many connections are open");
        close(socket);
        return;
    }
    struct http_peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL || timer_open(front->loop, on_deadline, peer, &peer->timer, NULL) != HR_OK) {
        free(peer);
        close(socket);
        front->departed(front);
        return;
    }
    front->meter.connections++;
    peer->front = front;
    peer->socket = socket;
    peer->remote = address_format(remote);
    list_init(&peer->greeting_link);
    list_append(&front->arrivals, &peer->link);
    /* Releases differ in whether they announce it now or in their next run. They close it if they
     * fail, and it is then left among the arrivals. */
    (void)MHD_add_connection(front->daemon, socket, (const struct sockaddr *)&remote->storage,
                             remote->size);
    http_front_wake(front);
}

static void begin_greeting(struct http_peer *peer)
{
    struct http_front *front = peer->front;
    struct http_certificate *renewed = atomic_exchange(&front->next_certificate, NULL);
    if (renewed != NULL) {
        http_certificate_release(front->certificate);
        front->certificate = renewed;
    }
    if (front->certificate != NULL)
        peer->certificate = http_certificate_give(front->certificate, peer->connection);
    list_append(&front->greeting, &peer->greeting_link);
}

/* The newest comes first, as one that the library closed may have had the same descriptor. */
static struct http_peer *take_arrival(struct http_front *front, struct MHD_Connection *connection)
{
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct list *link = front->arrivals.previous;
    while (CONTAINER_OF(link, struct http_peer, link)->socket != socket)
        link = link->previous;
    struct http_peer *peer = CONTAINER_OF(link, struct http_peer, link);
    peer->connection = connection;
    list_remove(link);
    list_append(&front->peers, link);
    if (front->tls != NULL)
        begin_greeting(peer);
    http_peer_expect(peer, false);
    return peer;
}

void http_peer_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                      enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *socket_context = take_arrival(context, connection);
    else
        linger(*socket_context);
}

void http_peer_expect(struct http_peer *peer, bool is_trusted)
{
    const struct server_settings *settings = peer->front->settings;
    uint64_t allowed_us = is_trusted ? settings->connections_stall_timeout_us
                                     : settings->connections_login_timeout_us;
    if (peer->front->stopping)
        allowed_us = peer->request != NULL ? STOP_GRACE_US : 0;
    timer_start(peer->timer, allowed_us, 0);
}

/* Under TLS a farewell looks like any other bytes, so whatever arrives counts. */
static void on_stirring(void *context, unsigned events)
{
    (void)events;
    struct http_peer *peer = context;
    http_peer_unwatch(peer);
    peer->request->interrupt(peer->request);
}

void http_peer_watch(struct http_peer *peer)
{
    if (peer->watch == NULL &&
        watch_open(peer->front->loop, peer->socket, on_stirring, peer, &peer->watch, NULL) == HR_OK)
        watch_set(peer->watch, WATCH_READ);
}

void http_peer_unwatch(struct http_peer *peer)
{
    watch_close(peer->watch);
    peer->watch = NULL;
}

static void on_greeting(void *context, unsigned events)
{
    (void)events;
    struct http_peer *peer = context;
    http_peer_unwatch(peer);
    list_append(&peer->front->greeting, &peer->greeting_link);
    MHD_resume_connection(peer->connection);
    http_front_wake(peer->front);
}

/* The library spins on a TLS handshake that has to wait, for as long as the client likes. So those
 * are suspended until their socket is ready. */
static void await_greetings(struct http_front *front)
{
    for (struct list *link; (link = list_shift(&front->greeting)) != NULL;) {
        struct http_peer *peer = CONTAINER_OF(link, struct http_peer, greeting_link);
        gnutls_session_t session =
            MHD_get_connection_info(peer->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                ->tls_session;
        char *agreed = gnutls_session_get_desc(session); /* NULL until the handshake is over */
        if (agreed != NULL) {
            gnutls_free(agreed);
        } else if (watch_open(front->loop, peer->socket, on_greeting, peer, &peer->watch, NULL) ==
                   HR_OK) {
            MHD_suspend_connection(peer->connection);
            watch_set(peer->watch, gnutls_record_get_direction(session) ? WATCH_WRITE : WATCH_READ);
        }
    }
}

void http_peers_after_run(struct http_front *front)
{
    for (struct list *link; (link = list_shift(&front->arrivals)) != NULL;)
        free_peer(CONTAINER_OF(link, struct http_peer, link));
    await_greetings(front);
}

void http_peer_stop(struct http_peer *peer)
{
    if (peer->request == NULL || peer->request->stage < HTTP_WORKING) {
        shutdown(peer->socket, SHUT_RDWR);
        timer_start(peer->timer, 0, 0);
    } else if (peer->request->stage != HTTP_WORKING) {
        http_peer_expect(peer, true);
    } else if (peer->request->interrupt != NULL) {
        peer->request->interrupt(peer->request);
    }
}
