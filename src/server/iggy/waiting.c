/* What the requests that wait for news share: their bound, their deadline and their cancellation.
 */
#include "base/clock.h"
#include "server/iggy/commands.h"

enum { WAITING_REQUESTS_MAX = 1024, WAITING_BYTES_MAX = 16 * MIB }; /* on one connection */

void request_begin_waiting(struct request *request, const struct waiting *waiting, uint64_t wait_us)
{
    const struct iggy_peer *peer = request->peer;
    request->waiting = waiting;
    request->wait_until_us = clock_after(clock_steady_us(), wait_us);
    if (peer->waiting_count < WAITING_REQUESTS_MAX &&
        peer->waiting_bytes + request->frame.size <= WAITING_BYTES_MAX) {
        waiting->resume(request);
        return;
    }
    request->call.status = error_set(&request->call.err, HR_TOO_LARGE,
                                     "too many requests are waiting on this connection");
    request->call.done(&request->call);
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

void handle_cancel(struct request *request)
{
    uint64_t number = reader_u64(&request->body);
    if (!request_body_is_sound(request))
        return;
    LIST_EACH (link, &request->peer->parked) {
        struct request *parked = CONTAINER_OF(link, struct request, link);
        if (parked->header.number == number)
            parked->wait_until_us = 0;
    }
    peer_end_waits(request->peer, 0);
    request_answer(request, HR_OK);
}
