#include "connect/status.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "net/listener.h"
#include "support/metrics.h"

enum { CONNECTIONS_MAX = 64, IDLE_SECONDS_MAX = 5 };

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct status_listener {
    struct address address;
    int socket; /* until the daemon has it */
    struct MHD_Daemon *daemon;
    struct runtime *runtime;
    struct connector_status *statuses; /* the daemon's thread fills it for each request */
    size_t count;
};

static const struct page {
    const char *path, *type;
    unsigned (*write)(const struct connector_status *all, size_t count, struct buffer *out);
} pages[] = {
    {"/status", "application/json", status_write_json},
    {"/metrics", METRICS_MEDIA_TYPE, status_write_metrics},
    {"/health", PLAIN_TEXT, status_write_health},
};

bool status_is_off(const char *address)
{
    return address != NULL && strcasecmp(address, "off") == 0;
}

enum hr_status status_check_address(const char *address, struct hr_error *err)
{
    struct address resolved;
    return address == NULL || status_is_off(address) ? HR_OK
                                                     : address_resolve(address, &resolved, err);
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned code, const char *type,
                             struct bytes body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (response == NULL)
        return MHD_NO;
    enum MHD_Result result = MHD_add_response_header(response, "Content-Type", type);
    if (result == MHD_YES && code == MHD_HTTP_METHOD_NOT_ALLOWED)
        result = MHD_add_response_header(response, "Allow", "GET, HEAD");
    if (result == MHD_YES)
        result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

/* It replies before any body is read, which also closes the connection. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **request)
{
    (void)version, (void)body, (void)body_size, (void)request;
    struct status_listener *listener = context;
    const struct page *page = pages;
    while (page < pages + ARRAY_LENGTH(pages) && strcmp(page->path, path) != 0)
        page++;
    if (page == pages + ARRAY_LENGTH(pages))
        return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
                     bytes_of_text("The pages are /status, /metrics and /health.\n"));
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
                     bytes_of_text("This page can only be read.\n"));

    for (size_t i = 0; i < listener->count; i++)
        listener->statuses[i] = runtime_status(listener->runtime, i);
    struct buffer text = {0};
    unsigned code = page->write(listener->statuses, listener->count, &text);
    enum MHD_Result result =
        text.failed ? MHD_NO : reply(connection, code, page->type, buffer_bytes(&text));
    buffer_free(&text);
    return result;
}

enum hr_status status_listener_open(const char *address, struct status_listener **out,
                                    struct hr_error *err)
{
    struct status_listener *listener = malloc(sizeof *listener);
    if (listener == NULL)
        return error_no_memory(err);
    *listener = (struct status_listener){.socket = -1};
    enum hr_status status = address_resolve(address, &listener->address, err);
    if (status == HR_OK)
        status = listener_bind(&listener->address, &listener->socket, err);
    if (status == HR_OK)
        *out = listener;
    else
        status_listener_close(listener);
    return status;
}

enum hr_status status_listener_serve(struct status_listener *listener, struct runtime *runtime,
                                     const struct runtime_config *config, struct hr_error *err)
{
    listener->runtime = runtime;
    listener->count = config->connector_count;
    listener->statuses = calloc(listener->count, sizeof *listener->statuses);
    if (listener->statuses == NULL)
        return error_no_memory(err);
    /* clang-format off */
    listener->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, listener,
        MHD_OPTION_LISTEN_SOCKET, listener->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX,
        MHD_OPTION_END);
    /* clang-format on */
    listener->socket = -1;
    if (listener->daemon == NULL)
        return error_set(err, HR_IO, "status and metrics: libmicrohttpd cannot start");
    logger_info(config->logger, "status and metrics are at http://%s/status and /metrics",
                address_format(&listener->address).text);
    return HR_OK;
}

void status_listener_close(struct status_listener *listener)
{
    if (listener == NULL)
        return;
    if (listener->daemon != NULL)
        MHD_stop_daemon(listener->daemon);
    if (listener->socket >= 0)
        close(listener->socket);
    free(listener->statuses);
    free(listener);
}
