/* Peers go only when their connection says so, which is never from inside the loops here. */
#include "server/front.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define PATROL_US (250 * MILLISECOND_US)
#define STOP_GRACE_US (5 * SECOND_US)

enum {
    ANONYMOUS_BUFFER_BYTES_MAX = 2 * 1024, /* of input, and of unsent replies */
    UNSENT_BYTES_MAX = 1 << 20,
};

enum { TLS_HANDSHAKE = 0x16, TLS_MAJOR_VERSION = 3 }; /* the first two bytes of its greeting */

static void close_if_overdue(struct front_peer *peer, uint64_t now_us)
{
    struct front *front = peer->front;
    bool is_anonymous = front_peer_is_anonymous(peer);
    if (front->stopping && now_us >= front->stop_deadline_us) {
        connection_close(peer->connection);
        return;
    }
    if (peer->protocol->is_busy(peer) && !is_anonymous)
        return;
    uint64_t stalled_since_us = connection_stalled_since_us(peer->connection);
    uint64_t patience_us =
        front->stopping ? SECOND_US : front->settings->connections_stall_timeout_us;
    bool is_stalled = stalled_since_us != 0 && now_us >= stalled_since_us + patience_us;
    if (is_stalled || (is_anonymous && now_us >= peer->login_deadline_us)) {
        logger_debug(front->logger, "%s: closed, as it %s", peer->client.address,
                     is_stalled ? "has stalled" : "did not log in");
        connection_close(peer->connection);
    }
}

static void patrol(void *context)
{
    struct front *front = context;
    uint64_t now_us = clock_steady_us();
    LIST_EACH (link, &front->peers) {
        struct front_peer *peer = CONTAINER_OF(link, struct front_peer, link);
        if (peer->connection == NULL)
            continue;
        close_if_overdue(peer, now_us);
        if (peer->protocol->patrol != NULL)
            peer->protocol->patrol(peer, now_us);
    }
}

enum hr_status front_open(struct front *front, struct hr_error *err)
{
    list_init(&front->peers);
    return timer_open(front->loop, patrol, front, &front->patrol, err);
}

static void rest_if_empty(struct front *front)
{
    if (!list_is_empty(&front->peers))
        return;
    timer_stop(front->patrol);
    if (front->stopping) {
        timer_close(front->patrol);
        front->stopped(front);
    }
}

void front_adopt(struct front *front, const struct protocol *protocol, int socket,
                 const struct address *remote)
{
    struct hr_error err;
    struct front_peer *peer = calloc(1, protocol->peer_size);
    enum hr_status status = HR_OK;
    if (peer == NULL) {
        close(socket);
        status = error_no_memory(&err);
    } else {
        peer->local.size = sizeof peer->local.storage;
        getsockname(socket, (struct sockaddr *)&peer->local.storage, &peer->local.size);
        status = connection_accept(front->loop, socket, front->tls, &protocol->handler, peer,
                                   &peer->connection, &err);
    }
    if (status != HR_OK) {
        if (logger_limit_allows(&front->warnings))
            logger_warn(front->logger, "%s: not accepted: %s", address_format(remote).text,
                        err.message);
        free(peer);
        front->departed(front);
        return;
    }
    if (list_is_empty(&front->peers))
        timer_start(front->patrol, PATROL_US, PATROL_US);
    peer->front = front;
    peer->protocol = protocol;
    list_append(&front->peers, &peer->link);
    front_peer_meter(peer)->connections++;
    front_peer_set_logged_in(peer, false);
    broker_connect(front->broker, &peer->client, TRANSPORT_TCP, address_format(remote).text);
    protocol->open(peer);
    logger_debug(front->logger, "%s: connected", peer->client.address);
}

void front_peer_free(struct front_peer *peer)
{
    struct front *front = peer->front;
    broker_disconnect(&peer->client);
    front_peer_meter(peer)->connections--;
    list_remove(&peer->link);
    free(peer);
    front->departed(front);
    rest_if_empty(front);
}

void front_stop(struct front *front)
{
    uint64_t now_us = clock_steady_us();
    front->stopping = true;
    front->stop_deadline_us = now_us + STOP_GRACE_US;
    LIST_EACH (link, &front->peers) {
        struct front_peer *peer = CONTAINER_OF(link, struct front_peer, link);
        if (peer->connection == NULL)
            continue;
        peer->client.is_gone = true;
        /* Waiting for the client to close protects its last reply, which a quiet one has long had.
         */
        if (!peer->protocol->is_busy(peer) && connection_unsent(peer->connection) == 0 &&
            now_us - peer->heard_us >= SECOND_US / 2)
            connection_close(peer->connection);
        peer->protocol->end_input(peer);
    }
    rest_if_empty(front);
}

void front_peer_drained(void *peer)
{
    struct front_peer *drained = peer;
    drained->heard_us = clock_steady_us(); /* it cannot be silent while it waits for us */
    drained->protocol->advance(drained);
}

void front_peer_finished(void *peer)
{
    struct front_peer *finished = peer;
    finished->input_ended = true;
    finished->protocol->advance(finished);
}

void front_peer_closed(void *peer, const struct hr_error *cause)
{
    struct front_peer *closed = peer;
    struct front *front = closed->front;
    bool is_notable =
        cause != NULL && cause->status == HR_TLS && logger_limit_allows(&front->warnings);
    logger_write(front->logger, is_notable ? LOGGER_WARN : LOGGER_DEBUG, "%s: disconnected%s%s",
                 closed->client.address, cause != NULL ? ": " : "",
                 cause != NULL ? cause->message : "");
    closed->connection = NULL;
    closed->client.is_gone = true;
    closed->protocol->advance(closed);
}

void front_peer_set_logged_in(struct front_peer *peer, bool logged_in)
{
    if (peer->connection != NULL)
        connection_limit_reads(peer->connection, logged_in ? 0 : ANONYMOUS_BUFFER_BYTES_MAX);
    if (logged_in)
        peer->login_deadline_us = 0;
    else if (peer->login_deadline_us == 0)
        peer->login_deadline_us =
            clock_steady_us() + peer->front->settings->connections_login_timeout_us;
}

bool front_peer_has_room(const struct front_peer *peer)
{
    size_t unsent_max =
        front_peer_is_anonymous(peer) ? ANONYMOUS_BUFFER_BYTES_MAX : UNSENT_BYTES_MAX;
    return peer->connection != NULL && connection_unsent(peer->connection) < unsent_max;
}

void front_peer_steer(struct front_peer *peer, bool is_idle, bool wants_frame)
{
    if (peer->input_ended && is_idle && connection_unsent(peer->connection) == 0)
        connection_end(peer->connection);
    else if (!peer->input_ended && wants_frame)
        connection_resume(peer->connection);
    else
        connection_pause(peer->connection);
}

void front_peer_warn_of_tls(struct front_peer *peer, const uint8_t *first)
{
    if (first[0] == TLS_HANDSHAKE && first[1] == TLS_MAJOR_VERSION && peer->client.session == 0 &&
        logger_limit_allows(&peer->front->warnings))
        logger_warn(peer->front->logger, "%s: the client speaks TLS, but tls.cert_file is not set",
                    peer->client.address);
}

/* Often only a number reaches the client, so the log is the one place that has the cause. */
void front_peer_log_refusal(struct front_peer *peer, const char *request, enum hr_status status,
                            const struct hr_error *cause)
{
    struct front *front = peer->front;
    bool concerns_operator = status == HR_IO || status == HR_DISK_FULL || status == HR_NO_MEMORY ||
                             status == HR_DAMAGED || status == HR_BAD_CREDENTIALS ||
                             status == HR_BAD_TOKEN || status == HR_INCOMPATIBLE_VERSION;
    enum logger_level level =
        concerns_operator && logger_limit_allows(&front->warnings) ? LOGGER_WARN : LOGGER_DEBUG;
    logger_write(front->logger, level, "%s: %s refused: %s", peer->client.address, request,
                 cause->message);
}
