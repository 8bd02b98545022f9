/* What the requests that can wait have in common: how long, how many, and what ends it early. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "server/http/request.h"

#define WAIT_US_MAX (300 * SECOND_US)

static void abandon(struct http_request *request)
{
    request->is_abandoned = true;
    http_wait_end(request);
}

bool http_wait_begin(struct http_request *request, void (*wake)(struct http_request *request))
{
    struct json_object *wait = json_get(request->query, "wait");
    uint64_t wait_us = 0;
    if (wait != NULL &&
        (!units_parse_duration(json_text_of(wait), &wait_us) || wait_us > WAIT_US_MAX)) {
        request->field = "wait";
        http_answer(request, error_set(&request->call.err, HR_MALFORMED,
                                       "wait is a time such as 500ms or 30s, and 5m at most"));
        return false;
    }
    return http_wait_begin_for(request, wait_us, wake);
}

bool http_wait_begin_for(struct http_request *request, uint64_t wait_us,
                         void (*wake)(struct http_request *request))
{
    struct http_front *front = request->front;
    wait_us = MIN(wait_us, WAIT_US_MAX);
    if (wait_us == 0)
        return true;
    if (front->waiting_count >= front->settings->http_max_waiting) {
        http_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                    "%u requests are waiting already (http.max_waiting)", front->waiting_count);
        return false;
    }
    front->waiting_count++;
    list_append(&front->waiting, &request->wait_link);
    request->wait_until_us = clock_steady_us() + wait_us;
    request->wake = wake;
    request->interrupt = abandon;
    timer_start(request->peer->timer, wait_us, 0);
    http_peer_watch(request->peer);
    return true;
}

bool http_may_wait(const struct http_request *request)
{
    return clock_steady_us() < request->wait_until_us;
}

void http_wait_end(struct http_request *request)
{
    request->wait_until_us = 0;
    request->wake(request);
}

void http_wait_forget(struct http_request *request)
{
    if (list_is_empty(&request->wait_link))
        return;
    list_remove(&request->wait_link);
    request->front->waiting_count--;
    timer_stop(request->peer->timer);
}

/* A request that is woken is answered later, so the list holds still. */
void http_waits_end(const struct http_session *session)
{
    LIST_EACH (link, &session->front->waiting) {
        struct http_request *request = CONTAINER_OF(link, struct http_request, wait_link);
        if (request->session == session)
            http_wait_end(request);
    }
}
