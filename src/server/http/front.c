#include "server/http/front.h"

#include <microhttpd.h>

#include "net/watch.h"
#include "server/http/certificate.h"
#include "server/http/request.h"

/* For a request's head, and the part of its body that is being read. */
#define CONNECTION_MEMORY_BYTES ((size_t)HTTP_HEAD_BYTES_MAX * 2 + 4096)

static void close_all(struct http_front *front)
{
    listener_close(front->listener);
    watch_close(front->watch);
    if (front->daemon != NULL)
        MHD_stop_daemon(front->daemon);
    buffer_free(&front->document);
    http_certificate_release(front->certificate);
    http_certificate_release(front->next_certificate);
}

/* The library has no timeouts of its own to keep, so the only one that it names is "at once". */
static void drive(struct task *task)
{
    struct http_front *front = CONTAINER_OF(task, struct http_front, drive);
    MHD_run(front->daemon);
    http_peers_after_run(front);
    front->will_drive = false;
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (front->stopping && list_is_empty(&front->peers)) {
        http_sessions_end_all(front);
        close_all(front);
        front->stopped(front);
    } else if (MHD_get_timeout(front->daemon, &timeout_ms) == MHD_YES) {
        http_front_wake(front);
    }
}

void http_front_wake(struct http_front *front)
{
    if (!front->will_drive)
        executor_post(loop_executor(front->loop), &front->drive, drive);
    front->will_drive = true;
}

static void on_ready(void *front, unsigned events)
{
    (void)events;
    http_front_wake(front);
}

static void accepted(void *front, int socket, const struct address *remote)
{
    http_peer_accept(front, socket, remote);
}

static void accept_failed(void *context, const struct hr_error *err)
{
    struct http_front *front = context;
    if (logger_limit_allows(&front->warnings))
        logger_warn(front->logger, "%s", err->message);
}

static const struct listener_handler listener_handler = {accepted, accept_failed};

/* url.c decodes each part by itself. Some releases would refuse a name that holds a zero byte. */
static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

static enum hr_status start_daemon(struct http_front *front, struct hr_error *err)
{
    char *chain = NULL;
    char *key = NULL;
    enum hr_status status =
        front->tls != NULL ? tls_context_export(front->tls, &chain, &key, err) : HR_OK;
    if (status != HR_OK)
        return status;
    struct MHD_OptionItem tls_options[] = {
        {front->tls != NULL ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, chain},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     (front->tls != NULL ? MHD_USE_TLS : 0);
    // clang-format off
    front->daemon = MHD_start_daemon(flags, 0, NULL, NULL, http_request_advance, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)front->settings->connections_max,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES,
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, http_peer_notify, front,
        MHD_OPTION_URI_LOG_CALLBACK, http_request_begin, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, http_request_end, NULL,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    // clang-format on
    tls_export_free(chain);
    tls_export_free(key);
    if (front->daemon == NULL)
        return error_set(err, HR_IO, "libmicrohttpd cannot start%s",
                         front->tls != NULL ? " with this TLS certificate and key" : "");
    int events = MHD_get_daemon_info(front->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    return watch_open(front->loop, events, on_ready, front, &front->watch, err);
}

enum hr_status http_front_open(struct http_front *front, const struct address *address,
                               struct hr_error *err)
{
    list_init(&front->arrivals);
    list_init(&front->peers);
    list_init(&front->greeting);
    list_init(&front->waiting);
    list_init(&front->queued_polls);
    enum hr_status status =
        listener_open(front->loop, address, &listener_handler, front, &front->listener, err);
    if (status == HR_OK)
        status = start_daemon(front, err);
    if (status != HR_OK) {
        close_all(front);
        error_prefix(err, "serve HTTP (--http-listen)");
        return status;
    }
    front->address = *listener_address(front->listener);
    watch_set(front->watch, WATCH_READ);
    return HR_OK;
}

enum hr_status http_front_renew_certificate(struct http_front *front, struct tls_context *tls,
                                            struct hr_error *err)
{
    struct http_certificate *certificate = NULL;
    enum hr_status status = http_certificate_copy(tls, &certificate, err);
    if (status == HR_OK)
        http_certificate_release(atomic_exchange(&front->next_certificate, certificate));
    return status;
}

void http_front_stop(struct http_front *front)
{
    front->stopping = true;
    listener_close(front->listener);
    front->listener = NULL;
    LIST_EACH (link, &front->peers)
        http_peer_stop(CONTAINER_OF(link, struct http_peer, link));
    http_front_wake(front);
}
