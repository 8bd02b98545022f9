/* One connection: which of its requests may begin, and the order of their replies.
 *
 * Sends may follow each other without waiting, up to a bound. Any other request runs alone, so each
 * sees the effects of all before it. One that has to wait steps out of that order, and comes
 * back into it once it is woken. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/iggy/commands.h"

enum {
    ANONYMOUS_FRAME_BYTES_MAX = 8 * 1024,
    ANONYMOUS_BUFFER_BYTES_MAX = 2 * 1024, /* of input, and of unsent replies */
    PIPELINED_SENDS_MAX = 256,
    PIPELINED_BYTES_MAX = 8 << 20,
    UNSENT_BYTES_MAX = 1 << 20, /* no request begins beyond it */
};

enum { TLS_HANDSHAKE = 0x16, TLS_MAJOR_VERSION = 3 }; /* the first two bytes of its greeting */

void peer_set_logged_in(struct iggy_peer *peer, bool logged_in)
{
    if (peer->connection != NULL)
        connection_limit_reads(peer->connection, logged_in ? 0 : ANONYMOUS_BUFFER_BYTES_MAX);
    if (logged_in)
        peer->login_deadline_us = 0;
    else if (peer->login_deadline_us == 0)
        peer->login_deadline_us =
            clock_steady_us() + peer->front->settings->connections_login_timeout_us;
}

static bool is_anonymous(const struct iggy_peer *peer)
{
    return peer->login_deadline_us != 0;
}

static struct request *oldest_request(const struct iggy_peer *peer)
{
    return peer->request_count > 0 ? CONTAINER_OF(peer->requests.next, struct request, link) : NULL;
}

static bool is_send(struct iggy_request_header header)
{
    return header.operation == IGGY_OP_SEND ||
           (header.operation == IGGY_OP_READ && header.code == EXTENSION_PRODUCE);
}

static bool may_begin(const struct iggy_peer *peer, bool sends)
{
    size_t unsent_max = is_anonymous(peer) ? ANONYMOUS_BUFFER_BYTES_MAX : UNSENT_BYTES_MAX;
    if (peer->connection == NULL || connection_unsent(peer->connection) >= unsent_max)
        return false;
    const struct request *oldest = oldest_request(peer);
    return oldest == NULL ||
           (sends && is_send(oldest->header) && list_is_empty(&peer->woken) &&
            peer->request_count < PIPELINED_SENDS_MAX && peer->request_bytes < PIPELINED_BYTES_MAX);
}

static void enter(struct iggy_peer *peer, struct request *request)
{
    list_append(&peer->requests, &request->link);
    peer->request_count++;
    peer->request_bytes += request->frame.size;
}

/* Takes over the frame, of which only the header need be there. NULL if out of memory. */
static struct request *add_request(struct iggy_peer *peer, const uint8_t *header,
                                   struct frame *frame)
{
    struct request *request = malloc(sizeof *request);
    if (request != NULL) {
        *request = (struct request){.peer = peer,
                                    .frame = *frame,
                                    .header = iggy_request_header_decode(header),
                                    .call = {.client = &peer->client,
                                             .executor = loop_executor(peer->front->loop),
                                             .done = request_call_done}};
        size_t result_bytes = iggy_reply_has_result(request->header.operation) ? 4 : 0;
        buffer_put_zeros(&request->reply.bytes, IGGY_HEADER_BYTES + result_bytes);
    }
    if (request == NULL || request->reply.bytes.failed) {
        free(request);
        frame_free(frame);
        connection_close(peer->connection);
        peer->input_ended = true;
        return NULL;
    }
    *frame = (struct frame){0};
    peer->client_id = request->header.client;
    enter(peer, request);
    return request;
}

static void begin_held(struct iggy_peer *peer)
{
    struct request *request = add_request(peer, peer->held.data, &peer->held);
    peer->held = (struct frame){0};
    if (request == NULL)
        return;
    request->body = reader_of((struct bytes){request->frame.data + IGGY_HEADER_BYTES,
                                             request->frame.size - IGGY_HEADER_BYTES});
    command_dispatch(request);
}

static void drop_held(struct iggy_peer *peer)
{
    if (peer->held.data != NULL)
        frame_free(&peer->held);
    peer->held = (struct frame){0};
}

static void send_answers(struct iggy_peer *peer)
{
    while (peer->request_count > 0 && oldest_request(peer)->is_answered) {
        struct request *request = CONTAINER_OF(list_shift(&peer->requests), struct request, link);
        peer->request_count--;
        peer->request_bytes -= request->frame.size;
        if (peer->connection != NULL)
            connection_send(peer->connection, &request->reply);
        if (request->ends_connection) {
            peer->input_ended = true;
            drop_held(peer);
        }
        if (request->command != NULL && request->command->holds_secret)
            explicit_bzero(request->frame.data, request->frame.size);
        if (request->frame.data != NULL)
            frame_free(&request->frame);
        output_free(&request->reply);
        free(request);
    }
}

/* Without a connection, this only ends them. */
static void resume_woken(struct iggy_peer *peer)
{
    while (!list_is_empty(&peer->woken) &&
           (peer->connection != NULL ? may_begin(peer, false) : peer->request_count == 0)) {
        struct request *request = CONTAINER_OF(list_shift(&peer->woken), struct request, link);
        peer->waiting_count--;
        peer->waiting_bytes -= request->frame.size;
        enter(peer, request);
        request->waiting->resume(request);
        send_answers(peer);
    }
}

static void free_peer(struct iggy_peer *peer)
{
    struct iggy_front *front = peer->front;
    drop_held(peer);
    broker_disconnect(&peer->client);
    list_remove(&peer->link);
    free(peer);
    front_peer_gone(front);
}

/* Does all that has become possible. The peer may be gone afterwards. */
static void advance(struct iggy_peer *peer)
{
    if (peer->advancing) /* a handler has answered at once, and the loop below goes on */
        return;
    peer->advancing = true;
    send_answers(peer);
    resume_woken(peer);
    if (peer->held.data != NULL &&
        may_begin(peer, is_send(iggy_request_header_decode(peer->held.data)))) {
        begin_held(peer);
        send_answers(peer);
    }
    peer->advancing = false;

    if (peer->connection == NULL || peer->input_ended)
        peer_end_waits(peer, UINT64_MAX);
    bool is_done = peer->request_count == 0 && peer->waiting_count == 0;
    bool is_idle = is_done && peer->held.data == NULL;
    if (peer->connection == NULL) {
        if (is_done)
            free_peer(peer);
    } else if (peer->input_ended && is_idle && connection_unsent(peer->connection) == 0) {
        connection_end(peer->connection);
    } else if (!peer->input_ended && peer->held.data == NULL && may_begin(peer, true)) {
        connection_resume(peer->connection);
    } else {
        connection_pause(peer->connection);
    }
}

void peer_answered(struct iggy_peer *peer)
{
    peer->heard_us = clock_steady_us();
    advance(peer);
}

void peer_park(struct request *request)
{
    struct iggy_peer *peer = request->peer;
    list_remove(&request->link);
    peer->request_count--;
    peer->request_bytes -= request->frame.size;
    list_append(&peer->parked, &request->link);
    peer->waiting_count++;
    peer->waiting_bytes += request->frame.size;
    peer_answered(peer);
}

void peer_unpark(struct request *request)
{
    list_remove(&request->link);
    list_append(&request->peer->woken, &request->link);
    advance(request->peer);
}

/* Nothing after a bad header can be trusted to be a frame, so it is answered and then we close. */
static void refuse_frame(struct iggy_peer *peer, const uint8_t *header, bool for_lack_of_login)
{
    peer->input_ended = true;
    connection_pause(peer->connection);
    struct request *request = add_request(peer, header, &(struct frame){0});
    if (request == NULL)
        return;
    if (header[0] == TLS_HANDSHAKE && header[1] == TLS_MAJOR_VERSION && is_anonymous(peer) &&
        logger_limit_allows(&peer->front->warnings))
        logger_warn(peer->front->logger, "%s: the client speaks TLS, but tls.cert_file is not set",
                    peer->client.address);
    enum hr_status status = for_lack_of_login ? HR_UNAUTHENTICATED : HR_MALFORMED;
    request_answer(request, error_set(&request->call.err, status,
                                      "a frame of kind %u and %" PRIu32 " bytes is not accepted%s",
                                      iggy_frame_kind(header), iggy_frame_size(header),
                                      for_lack_of_login ? " before the login" : ""));
}

static size_t measure(void *context, const uint8_t *header)
{
    struct iggy_peer *peer = context;
    uint32_t size = iggy_frame_size(header);
    bool is_sound = iggy_frame_kind(header) == IGGY_FRAME_REQUEST && size >= IGGY_HEADER_BYTES &&
                    size <= IGGY_FRAME_BYTES_MAX;
    if (is_sound && (size <= ANONYMOUS_FRAME_BYTES_MAX || !is_anonymous(peer)))
        return size;
    refuse_frame(peer, header, is_sound);
    return 0;
}

static void received(void *context, struct frame *frame)
{
    struct iggy_peer *peer = context;
    peer->held = *frame;
    advance(peer);
}

static void drained(void *context)
{
    struct iggy_peer *peer = context;
    peer->heard_us = clock_steady_us(); /* it cannot be silent while it waits for us */
    advance(peer);
}

static void finished(void *context)
{
    struct iggy_peer *peer = context;
    peer->input_ended = true;
    advance(peer);
}

static void closed(void *context, const struct hr_error *cause)
{
    struct iggy_peer *peer = context;
    struct iggy_front *front = peer->front;
    bool is_notable =
        cause != NULL && cause->status == HR_TLS && logger_limit_allows(&front->warnings);
    logger_write(front->logger, is_notable ? LOGGER_WARN : LOGGER_DEBUG, "%s: disconnected%s%s",
                 peer->client.address, cause != NULL ? ": " : "",
                 cause != NULL ? cause->message : "");
    peer->connection = NULL;
    peer->client.is_gone = true;
    advance(peer);
}

static const struct connection_handler handler = {
    .prefix_size = IGGY_HEADER_BYTES,
    .measure = measure,
    .received = received,
    .drained = drained,
    .finished = finished,
    .closed = closed,
};

void peer_open(struct iggy_front *front, int socket, const struct address *remote)
{
    struct hr_error err;
    struct iggy_peer *peer = calloc(1, sizeof *peer);
    enum hr_status status = HR_OK;
    if (peer == NULL) {
        close(socket);
        status = error_no_memory(&err);
    } else {
        peer->local.size = sizeof peer->local.storage;
        getsockname(socket, (struct sockaddr *)&peer->local.storage, &peer->local.size);
        status = connection_accept(front->loop, socket, front->tls, &handler, peer,
                                   &peer->connection, &err);
    }
    if (status != HR_OK) {
        if (logger_limit_allows(&front->warnings))
            logger_warn(front->logger, "%s: not accepted: %s", address_format(remote).text,
                        err.message);
        free(peer);
        front_peer_gone(front);
        return;
    }
    peer->front = front;
    list_init(&peer->requests);
    list_init(&peer->parked);
    list_init(&peer->woken);
    list_append(&front->peers, &peer->link);
    peer_set_logged_in(peer, false);
    broker_connect(front->broker, &peer->client, TRANSPORT_TCP, address_format(remote).text);
    logger_debug(front->logger, "%s: connected", peer->client.address);
}

static void end_input(struct iggy_peer *peer)
{
    peer->input_ended = true;
    drop_held(peer);
    advance(peer);
}

void peer_stop(struct iggy_peer *peer)
{
    if (peer->connection == NULL)
        return;
    peer->client.is_gone = true;
    /* Waiting for the client to close protects its last reply, which a quiet one has long had. */
    bool is_quiet = peer->request_count == 0 && connection_unsent(peer->connection) == 0 &&
                    clock_steady_us() - peer->heard_us >= SECOND_US / 2;
    if (is_quiet)
        connection_close(peer->connection);
    end_input(peer);
}

static void evict_for_silence(struct iggy_peer *peer)
{
    logger_info(peer->front->logger, "%s: evicted from its groups, for sending no heartbeat",
                peer->client.address);
    struct output eviction = {0};
    uint8_t *header = buffer_extend(&eviction.bytes, IGGY_HEADER_BYTES);
    if (header != NULL)
        iggy_eviction_encode(peer->client_id, IGGY_EVICT_STALE_CLIENT, header);
    connection_send(peer->connection, &eviction);
    broker_end_session(&peer->client);
    end_input(peer);
}

void peer_patrol(struct iggy_peer *peer, uint64_t now_us)
{
    const struct server_settings *settings = peer->front->settings;
    peer_end_waits(peer, now_us);
    if (peer->connection == NULL || (peer->request_count > 0 && !is_anonymous(peer)))
        return;
    uint64_t stalled_since_us = connection_stalled_since_us(peer->connection);
    uint64_t patience_us =
        peer->front->stopping ? SECOND_US : settings->connections_stall_timeout_us;
    bool is_stalled = stalled_since_us != 0 && now_us >= stalled_since_us + patience_us;
    if (is_stalled || (is_anonymous(peer) && now_us >= peer->login_deadline_us)) {
        logger_debug(peer->front->logger, "%s: closed, as it %s", peer->client.address,
                     is_stalled ? "has stalled" : "did not log in");
        connection_close(peer->connection);
    } else if (peer->request_count == 0 &&
               now_us >= peer->heard_us + settings->groups_heartbeat_timeout_us &&
               view_is_member(&peer->client)) {
        evict_for_silence(peer);
    }
}
