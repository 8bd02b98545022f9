#include "server/iggy/front.h"

#include "base/clock.h"
#include "server/iggy/request.h"

#define PATROL_US (250 * MILLISECOND_US)
#define STOP_GRACE_US (5 * SECOND_US)

/* Peers go only when their connection says so, which is never from inside these loops. */

static void patrol(void *context)
{
    struct iggy_front *front = context;
    uint64_t now_us = clock_steady_us();
    LIST_EACH (link, &front->peers) {
        struct iggy_peer *peer = CONTAINER_OF(link, struct iggy_peer, link);
        if (front->stopping && now_us >= front->stop_deadline_us && peer->connection != NULL)
            connection_close(peer->connection);
        else
            peer_patrol(peer, now_us);
    }
}

enum hr_status iggy_front_open(struct iggy_front *front, struct hr_error *err)
{
    list_init(&front->peers);
    return timer_open(front->loop, patrol, front, &front->patrol, err);
}

void iggy_front_adopt(struct iggy_front *front, int socket, const struct address *remote)
{
    if (list_is_empty(&front->peers))
        timer_start(front->patrol, PATROL_US, PATROL_US);
    peer_open(front, socket, remote);
}

static void rest_if_empty(struct iggy_front *front)
{
    if (!list_is_empty(&front->peers))
        return;
    timer_stop(front->patrol);
    if (front->stopping) {
        timer_close(front->patrol);
        front->stopped(front);
    }
}

void front_peer_gone(struct iggy_front *front)
{
    front->departed(front);
    rest_if_empty(front);
}

void iggy_front_stop(struct iggy_front *front)
{
    front->stopping = true;
    front->stop_deadline_us = clock_steady_us() + STOP_GRACE_US;
    LIST_EACH (link, &front->peers)
        peer_stop(CONTAINER_OF(link, struct iggy_peer, link));
    rest_if_empty(front);
}
