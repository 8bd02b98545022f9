/* The metadata change log: Iggy's read of it, and ours that waits. */
#include "server/iggy/commands.h"

static void on_woken(struct changes_wait *wait)
{
    peer_unpark(CONTAINER_OF(wait, struct request, changes.wait));
}

static void wake(struct request *request)
{
    broker_wake_changes(&request->changes.wait);
}

static void read_page(struct request *request)
{
    struct hr_error *err = &request->call.err;
    struct changes_wait *wait = &request->changes.wait;
    *wait = (struct changes_wait){.executor = request->call.executor, .woken = on_woken};
    struct change_query query;
    struct change_page page;
    struct buffer storage = {0};
    enum hr_status status = request_check_access(request, ACTION_READ_CHANGES);
    if (status == HR_OK)
        status = change_query_decode((struct bytes){request->body.next, request->body.left}, &query,
                                     err);
    if (status == HR_OK)
        status = broker_read_changes(&request->peer->base.client, &query,
                                     request_may_wait(request) ? wait : NULL, &storage, &page, err);
    if (status == HR_OK)
        change_page_encode(&page, &request->reply.bytes);
    buffer_free(&storage);
    if (status == HR_WOULD_BLOCK)
        peer_park(request);
    else
        request_answer(request, status);
}

void handle_get_changes(struct request *request)
{
    read_page(request);
}

void handle_await_changes(struct request *request)
{
    static const struct waiting waiting = {read_page, wake};
    request_begin_waiting(request, &waiting, reader_u64(&request->body), 0);
}
