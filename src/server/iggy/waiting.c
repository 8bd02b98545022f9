/* What the requests that wait for news share: their bound, their deadline and their cancellation.
 */
#include "base/clock.h"
#include "server/iggy/commands.h"

enum { WAITING_REQUESTS_MAX = 1024, WAITING_BYTES_MAX = 16 * MIB }; /* on one connection */

#define ALARM_US_MAX (10 * SECOND_US) /* a longer wait is left to the patrol */

void request_begin_waiting(struct request *request, const struct waiting *waiting, uint64_t wait_us,
                           size_t held_bytes)
{
    const struct iggy_peer *peer = request->peer;
    request->waiting = waiting;
    request->wait_until_us = clock_after(clock_steady_us(), wait_us);
    request->waiting_bytes = request->frame.size + held_bytes;
    if (peer->waiting_count < WAITING_REQUESTS_MAX &&
        peer->waiting_bytes + request->waiting_bytes <= WAITING_BYTES_MAX) {
        waiting->resume(request);
        return;
    }
    enum hr_status status = request->dialect == IGGY_0_9 ? HR_TOO_LARGE : HR_BUSY;
    request->call.status =
        error_set(&request->call.err, status, "too many requests are waiting on this connection");
    request->call.done(&request->call);
}

void request_fetch_asleep(struct broker_fetch *fetch)
{
    peer_park(request_of(&fetch->poll.call));
}

void request_fetch_woken(struct broker_fetch *fetch)
{
    peer_unpark(request_of(&fetch->poll.call));
}

bool request_may_wait(const struct request *request)
{
    const struct iggy_peer *peer = request->peer;
    return clock_steady_us() < request->wait_until_us && !peer->base.input_ended &&
           peer->base.connection != NULL;
}

void peer_end_waits(struct iggy_peer *peer, uint64_t time_us)
{
    LIST_EACH (link, &peer->parked) {
        struct request *parked = CONTAINER_OF(link, struct request, link);
        if (parked->wait_until_us <= time_us)
            parked->waiting->wake(parked);
    }
}

static void ring(void *context)
{
    struct iggy_peer *peer = context;
    uint64_t now_us = clock_steady_us();
    uint64_t next_us = UINT64_MAX;
    LIST_EACH (link, &peer->parked) {
        uint64_t until_us = CONTAINER_OF(link, struct request, link)->wait_until_us;
        next_us = until_us > now_us ? MIN(next_us, until_us) : next_us;
    }
    peer->alarm_us = 0;
    peer_set_alarm(peer, next_us);
    peer_end_waits(peer, now_us);
}

/* Without a timer, the patrol comes a little later. */
void peer_set_alarm(struct iggy_peer *peer, uint64_t time_us)
{
    if (time_us > clock_after(clock_steady_us(), ALARM_US_MAX) ||
        (peer->alarm_us != 0 && peer->alarm_us <= time_us))
        return;
    if (peer->alarm == NULL &&
        timer_open(peer->base.front->loop, ring, peer, &peer->alarm, NULL) != HR_OK)
        return;
    peer->alarm_us = time_us;
    timer_start_at(peer->alarm, time_us);
}

static void cut_short(struct list *requests, uint64_t number, bool cancels)
{
    LIST_EACH (link, requests) {
        struct request *waiting = CONTAINER_OF(link, struct request, link);
        if (waiting->header.number == number) {
            waiting->wait_until_us = 0;
            waiting->is_cancelled = cancels;
        }
    }
}

void handle_cancel(struct request *request)
{
    /* Ours names the request in its body, and Iggy's has the same number. */
    bool is_iggys = request->header.code == IGGY_CANCEL;
    uint64_t number = is_iggys ? request->header.number : reader_u64(&request->body);
    if (!request_body_is_sound(request))
        return;
    cut_short(&request->peer->parked, number, is_iggys);
    cut_short(&request->peer->woken, number, is_iggys);
    peer_end_waits(request->peer, 0);
    request->is_silent = is_iggys;
    request_answer(request, HR_OK);
}
