/* One connection: which of its requests may begin, and the order of their replies.
 *
 * Sends may follow each other without waiting, up to a bound. Any other request runs alone, so each
 * sees the effects of all before it. One that has to wait steps out of that order, and comes
 * back into it once it is woken. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "broker/session.h"
#include "server/iggy/commands.h"

static struct iggy_peer *peer_of(struct front_peer *base)
{
    return CONTAINER_OF(base, struct iggy_peer, base);
}

static struct request *oldest_request(const struct iggy_peer *peer)
{
    return peer->request_count > 0 ? CONTAINER_OF(peer->requests.next, struct request, link) : NULL;
}

static bool is_send(struct iggy_request_header header)
{
    return header.operation == IGGY_OP_SEND ||
           (header.operation == IGGY_OP_READ &&
            (header.code == EXTENSION_PRODUCE || header.code == EXTENSION_APPEND));
}

static bool may_begin(const struct iggy_peer *peer, bool sends)
{
    if (!front_peer_has_room(&peer->base))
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
                                    .dialect = peer->dialect,
                                    .begun_us = clock_steady_us(),
                                    .call = {.client = &peer->base.client,
                                             .executor = loop_executor(peer->base.front->loop),
                                             .done = request_call_done}};
        size_t result_bytes = iggy_reply_has_result(request->header.operation) ? 4 : 0;
        buffer_put_zeros(&request->reply.bytes, IGGY_HEADER_BYTES + result_bytes);
    }
    if (request == NULL || request->reply.bytes.failed) {
        free(request);
        frame_free(frame);
        connection_close(peer->base.connection);
        peer->base.input_ended = true;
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
        if (peer->base.connection != NULL && !request->is_silent)
            connection_send(peer->base.connection, &request->reply);
        if (request->ends_connection) {
            peer->base.input_ended = true;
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
           (peer->base.connection != NULL ? may_begin(peer, false) : peer->request_count == 0)) {
        struct request *request = CONTAINER_OF(list_shift(&peer->woken), struct request, link);
        peer->waiting_count--;
        peer->waiting_bytes -= request->waiting_bytes;
        enter(peer, request);
        request->waiting->resume(request);
        send_answers(peer);
    }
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

    if (peer->base.connection == NULL || peer->base.input_ended)
        peer_end_waits(peer, UINT64_MAX);
    bool is_done = peer->request_count == 0 && peer->waiting_count == 0;
    bool is_idle = is_done && peer->held.data == NULL;
    if (peer->base.connection != NULL) {
        front_peer_steer(&peer->base, is_idle, peer->held.data == NULL && may_begin(peer, true));
    } else if (is_done) {
        drop_held(peer);
        timer_close(peer->alarm);
        front_peer_free(&peer->base);
    }
}

void peer_answered(struct request *request)
{
    struct iggy_peer *peer = request->peer;
    request->is_answered = true;
    peer->base.heard_us = clock_steady_us();
    meter_note_request(front_peer_meter(&peer->base),
                       request->command != NULL ? request->command->kind : REQUEST_OTHER,
                       request->begun_us, peer->base.heard_us);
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
    peer->waiting_bytes += request->waiting_bytes;
    peer_set_alarm(peer, request->wait_until_us);
    request->begun_us = METER_WAITED;
    peer->base.heard_us = clock_steady_us();
    advance(peer);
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
    peer->base.input_ended = true;
    connection_pause(peer->base.connection);
    struct request *request = add_request(peer, header, &(struct frame){0});
    if (request == NULL)
        return;
    front_peer_warn_of_tls(&peer->base, header);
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
    if (is_sound && (size <= ANONYMOUS_FRAME_BYTES_MAX || !front_peer_is_anonymous(&peer->base)))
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

static void open_peer(struct front_peer *base)
{
    struct iggy_peer *peer = peer_of(base);
    peer->dialect = IGGY_0_9;
    list_init(&peer->requests);
    list_init(&peer->parked);
    list_init(&peer->woken);
}

static void advance_peer(struct front_peer *base)
{
    advance(peer_of(base));
}

static bool is_busy(const struct front_peer *base)
{
    return CONTAINER_OF(base, const struct iggy_peer, base)->request_count > 0;
}

static void end_input(struct front_peer *base)
{
    base->input_ended = true;
    drop_held(peer_of(base));
    advance(peer_of(base));
}

static void evict_for_silence(struct iggy_peer *peer)
{
    logger_info(peer->base.front->logger, "%s: evicted from its groups, for sending no heartbeat",
                peer->base.client.address);
    struct output eviction = {0};
    uint8_t *header = buffer_extend(&eviction.bytes, IGGY_HEADER_BYTES);
    if (header != NULL)
        iggy_eviction_encode(peer->client_id, IGGY_EVICT_STALE_CLIENT, header);
    connection_send(peer->base.connection, &eviction);
    broker_leave_session(&peer->base.client, peer->base.heard_us);
    end_input(&peer->base);
}

static void patrol(struct front_peer *base, uint64_t now_us)
{
    struct iggy_peer *peer = peer_of(base);
    peer_end_waits(peer, now_us);
    /* So that it must log in again in time, even if it asks for nothing. */
    if (!front_peer_is_anonymous(base) && broker_session_is_revoked(&base->client))
        front_peer_set_logged_in(base, false);
    if (peer->request_count == 0 &&
        now_us >= base->heard_us + base->front->settings->groups_heartbeat_timeout_us &&
        view_is_member(&base->client))
        evict_for_silence(peer);
}

const struct protocol iggy_protocol = {
    .id = PROTOCOL_IGGY,
    .peer_size = sizeof(struct iggy_peer),
    .handler = {IGGY_HEADER_BYTES, measure, received, front_peer_drained, front_peer_finished,
                front_peer_closed},
    .open = open_peer,
    .advance = advance_peer,
    .is_busy = is_busy,
    .patrol = patrol,
    .end_input = end_input,
};
