/* Reading the metadata change log, and waiting for it to grow. */
#include "json/changes.h"
#include "server/http/change_query.h"
#include "server/http/routes.h"

static void read_page(struct http_request *request)
{
    struct hr_error *err = &request->call.err;
    struct http_change_query asked;
    struct change_page page;
    struct buffer storage = {0};
    enum hr_status status = http_read_change_query(request->query, &asked, &request->field, err);
    if (status == HR_OK)
        status = broker_read_changes(request->call.client, &asked.query,
                                     http_may_wait(request) ? &request->changes.wait : NULL,
                                     &storage, &page, err);
    if (status == HR_OK && !json_put_change_page(&request->reply.bytes, &page))
        status = error_set(err, HR_DAMAGED, "a record of the change log is malformed");
    buffer_free(&storage);
    if (status == HR_WOULD_BLOCK)
        request->begun_us = METER_WAITED;
    else
        http_answer(request, status);
}

static void on_woken(struct changes_wait *wait)
{
    struct http_request *request = CONTAINER_OF(wait, struct http_request, changes.wait);
    if (http_memory_allows(request))
        read_page(request);
}

static void wake(struct http_request *request)
{
    broker_wake_changes(&request->changes.wait);
}

void http_get_changes(struct http_request *request)
{
    request->changes.wait =
        (struct changes_wait){.executor = request->call.executor, .woken = on_woken};
    if (http_wait_begin(request, wake))
        read_page(request);
}
