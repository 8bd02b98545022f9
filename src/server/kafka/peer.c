/* One Kafka connection. Replies keep the order of the requests. Produce requests may follow each
 * other without waiting, up to a bound; any other runs alone. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/clock.h"
#include "broker/session.h"
#include "server/kafka/apis.h"

enum { SIZE_BYTES = 4, FRAME_BYTES_MAX = 100 << 20 };

static struct kafka_peer *peer_of(struct front_peer *base)
{
    return CONTAINER_OF(base, struct kafka_peer, base);
}

static struct kafka_request *oldest_request(const struct kafka_peer *peer)
{
    return peer->request_count > 0 ? CONTAINER_OF(peer->requests.next, struct kafka_request, link)
                                   : NULL;
}

static bool has_key(const struct frame *frame, int64_t key)
{
    return frame->size >= SIZE_BYTES + 2 && load_be(frame->data + SIZE_BYTES, 2) == key;
}

static bool may_begin(const struct kafka_peer *peer, bool produces)
{
    const struct kafka_request *oldest = oldest_request(peer);
    return front_peer_has_room(&peer->base) &&
           (oldest == NULL ||
            (produces && oldest->is_begun && oldest->api->key == KAFKA_PRODUCE_KEY &&
             peer->request_count < PIPELINED_SENDS_MAX &&
             peer->request_bytes < PIPELINED_BYTES_MAX));
}

/* It was never decoded, so it may be a token. */
static void drop_held(struct kafka_peer *peer)
{
    if (peer->held.data != NULL &&
        (peer->base.client.session == 0 || has_key(&peer->held, KAFKA_SASL_AUTHENTICATE_KEY)))
        explicit_bzero(peer->held.data, peer->held.size);
    frame_free(&peer->held);
}

static void end_input(struct kafka_peer *peer)
{
    peer->base.input_ended = true;
    drop_held(peer);
}

static void begin_held(struct kafka_peer *peer)
{
    struct kafka_request *request = malloc(sizeof *request);
    if (request == NULL) {
        connection_close(peer->base.connection);
        end_input(peer);
        return;
    }
    *request =
        (struct kafka_request){.peer = peer, .frame = peer->held, .begun_us = clock_steady_us()};
    peer->held = (struct frame){0};
    list_append(&peer->requests, &request->link);
    peer->request_count++;
    peer->request_bytes += request->frame.size;
    kafka_dispatch(request);
}

static void send_answers(struct kafka_peer *peer)
{
    while (peer->request_count > 0 && oldest_request(peer)->is_answered) {
        struct kafka_request *request =
            CONTAINER_OF(list_shift(&peer->requests), struct kafka_request, link);
        peer->request_count--;
        peer->request_bytes -= request->frame.size;
        if (peer->base.connection != NULL && !request->is_silent)
            connection_send(peer->base.connection, &request->reply);
        if (request->ends_connection)
            end_input(peer);
        if (request->api == NULL || request->api->holds_secret)
            explicit_bzero(request->frame.data, request->frame.size);
        if (request->release != NULL)
            request->release(request);
        frame_free(&request->frame);
        output_free(&request->reply);
        arena_free(request->arena.any);
        free(request);
    }
}

static void stop_waiting(void *context)
{
    struct kafka_request *oldest = oldest_request(context);
    if (oldest != NULL && oldest->stop_waiting != NULL)
        oldest->stop_waiting(oldest);
}

void kafka_peer_limit_wait(struct kafka_request *request, uint64_t deadline_us)
{
    struct kafka_peer *peer = request->peer;
    request->begun_us = METER_WAITED;
    bool is_leaving = peer->base.input_ended || peer->base.connection == NULL;
    if (!is_leaving && deadline_us == UINT64_MAX)
        return;
    if (is_leaving || (peer->timer == NULL && timer_open(peer->base.front->loop, stop_waiting, peer,
                                                         &peer->timer, NULL) != HR_OK))
        request->stop_waiting(request);
    else
        timer_start_at(peer->timer, deadline_us);
}

static void advance(struct front_peer *base)
{
    struct kafka_peer *peer = peer_of(base);
    if (peer->advancing) /* a handler has answered at once, and the code below goes on */
        return;
    peer->advancing = true;
    send_answers(peer);
    if (peer->held.data != NULL && may_begin(peer, has_key(&peer->held, KAFKA_PRODUCE_KEY))) {
        begin_held(peer);
        send_answers(peer);
    }
    peer->advancing = false;

    if (base->connection == NULL || base->input_ended)
        stop_waiting(peer);
    if (base->connection != NULL) {
        /* It reads on behind a waiting request, to notice a client that has gone. */
        front_peer_steer(base, peer->request_count == 0 && peer->held.data == NULL,
                         peer->held.data == NULL && front_peer_has_room(base) &&
                             (peer->request_count == 0 || !front_peer_is_anonymous(base)));
    } else if (peer->request_count == 0) {
        drop_held(peer);
        scram_exchange_free(&peer->login.scram);
        timer_close(peer->timer);
        front_peer_free(base);
    }
}

void kafka_peer_answered(struct kafka_request *request)
{
    struct kafka_peer *peer = request->peer;
    request->stop_waiting = NULL;
    request->is_answered = true;
    if (peer->timer != NULL)
        timer_stop(peer->timer);
    peer->base.heard_us = clock_steady_us();
    meter_note_request(front_peer_meter(&peer->base),
                       request->api != NULL ? request->api->kind : REQUEST_OTHER, request->begun_us,
                       peer->base.heard_us);
    advance(&peer->base);
}

static size_t measure(void *context, const uint8_t *prefix)
{
    struct front_peer *base = context;
    int64_t size = load_be(prefix, SIZE_BYTES);
    bool is_anonymous = front_peer_is_anonymous(base);
    if (size > 0 && size <= (is_anonymous ? ANONYMOUS_FRAME_BYTES_MAX : FRAME_BYTES_MAX))
        return SIZE_BYTES + (size_t)size;
    front_peer_warn_of_tls(base, prefix);
    logger_debug(base->front->logger, "%s: a request of %" PRId64 " bytes is not accepted%s",
                 base->client.address, size, is_anonymous ? " before the login" : "");
    base->input_ended = true;
    connection_pause(base->connection);
    advance(base);
    return 0;
}

static void received(void *context, struct frame *frame)
{
    peer_of(context)->held = *frame;
    advance(context);
}

static void open_peer(struct front_peer *base)
{
    list_init(&peer_of(base)->requests);
    /* Unless it asks for SASL, its session is opened by the first request that needs one. */
    front_peer_set_logged_in(base, kafka_allows_anonymous(base->front->settings));
}

static bool is_busy(const struct front_peer *base)
{
    return CONTAINER_OF(base, const struct kafka_peer, base)->request_count > 0;
}

static void end_input_now(struct front_peer *base)
{
    end_input(peer_of(base));
    advance(base);
}

/* A revoked session ends its connection even if that is idle, or waits in a group. */
static void patrol(struct front_peer *base, uint64_t now_us)
{
    (void)now_us;
    if (!base->input_ended && broker_session_is_revoked(&base->client))
        end_input_now(base);
}

const struct protocol kafka_protocol = {
    .id = PROTOCOL_KAFKA,
    .peer_size = sizeof(struct kafka_peer),
    .handler = {SIZE_BYTES, measure, received, front_peer_drained, front_peer_finished,
                front_peer_closed},
    .open = open_peer,
    .advance = advance,
    .is_busy = is_busy,
    .patrol = patrol,
    .end_input = end_input_now,
};
