#include "server/http/request.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "server/http/errors.h"
#include "server/http/routes.h"

/* Until a handler sets its own: for a call whose reply has no content. */
static void call_done(struct broker_call *call)
{
    http_answer(http_request_of(call), call->status);
}

void *http_request_begin(void *context, const char *url, struct MHD_Connection *connection)
{
    (void)context;
    struct http_peer *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    size_t size = url != NULL ? strlen(url) : 0;
    size_t kept = size <= HTTP_URL_BYTES_MAX ? size : 0;
    struct http_request *request = calloc(1, sizeof *request + kept + 1);
    if (request == NULL)
        return NULL;
    if (kept > 0)
        memcpy(request->url, url, kept);
    request->url_is_too_long = kept < size;
    request->front = peer->front;
    request->peer = peer;
    request->call.executor = loop_executor(peer->front->loop);
    request->call.done = call_done;
    list_init(&request->wait_link);
    peer->request = request;
    return request;
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->peer->connection, MHD_HEADER_KIND, name);
}

/* While the broker has the request, another thread may be writing its reply. */
static void count_memory(struct http_request *request)
{
    request->front->held_bytes -= request->held_bytes;
    request->held_bytes = request->body.size + request->encoded.size +
                          (request->status != 0 ? request->reply.bytes.size : 0);
    request->front->held_bytes += request->held_bytes;
}

void http_wipe_and_free(struct buffer *buffer)
{
    if (buffer->size > 0)
        explicit_bzero(buffer->data, buffer->size);
    buffer_free(buffer);
}

static void drop_input(struct http_request *request)
{
    http_wipe_and_free(&request->body);
    http_wipe_and_free(&request->encoded);
    json_tree_free(request->input);
    request->input = NULL;
}

static void finish(struct http_request *request, unsigned status)
{
    request->status = status;
    drop_input(request);
    count_memory(request);
    if (request->stage != HTTP_WORKING)
        return; /* what is left of it has yet to arrive */
    request->stage = HTTP_ANSWERED;
    meter_note_request(&request->front->meter, request->route->kind, request->begun_us,
                       clock_steady_us());
    http_wait_forget(request);
    http_peer_unwatch(request->peer);
    if (request->is_suspended) {
        request->is_suspended = false;
        MHD_resume_connection(request->peer->connection);
        http_front_wake(request->front);
    }
}

/* The URL is left out, as somebody may have put a secret in it. */
static void log_refusal(struct http_request *request, bool concerns_operator, const char *cause)
{
    struct http_front *front = request->front;
    enum logger_level level =
        concerns_operator && logger_limit_allows(&front->warnings) ? LOGGER_WARN : LOGGER_DEBUG;
    logger_write(front->logger, level, "%s: HTTP %s refused: %s", request->peer->remote.text,
                 request->route != NULL ? request->route->name : "request", cause);
}

static bool has_codes_of_0_10(const struct http_request *request)
{
    return request->route != NULL && request->route->has_codes_of_0_10;
}

void http_answer(struct http_request *request, enum hr_status status)
{
    struct hr_error *err = &request->call.err;
    if (status == HR_OK && request->reply.bytes.failed)
        status = error_no_memory(err);
    if (status == HR_OK) {
        finish(request, request->status != 0 ? request->status : http_route_status(request->route));
        return;
    }
    meter_note_error(&request->front->meter, status);
    unsigned code = http_status_of(status);
    bool is_failed_login = status == HR_BAD_CREDENTIALS || status == HR_BAD_TOKEN;
    log_refusal(request, is_failed_login || code >= MHD_HTTP_INTERNAL_SERVER_ERROR, err->message);
    /* The cause would tell a stranger which users exist. */
    bool hides_cause = status == HR_BAD_CREDENTIALS && request->route->is_open;
    output_rewind(&request->reply, 0);
    request->header_name = NULL;
    http_put_error(&request->reply.bytes, status, has_codes_of_0_10(request),
                   hides_cause ? "the username or the password is wrong" : err->message,
                   request->field);
    finish(request, code);
}

static enum hr_status nearest_status(unsigned http_status)
{
    switch (http_status) {
    case MHD_HTTP_NOT_FOUND:
    case MHD_HTTP_METHOD_NOT_ALLOWED:
        return HR_UNKNOWN_COMMAND;
    case MHD_HTTP_FORBIDDEN:
    case MHD_HTTP_MISDIRECTED_REQUEST:
        return HR_DENIED;
    case MHD_HTTP_CONTENT_TOO_LARGE:
    case MHD_HTTP_URI_TOO_LONG:
    case MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE:
        return HR_TOO_LARGE;
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return HR_BUSY;
    default:
        return HR_MALFORMED;
    }
}

void http_refuse(struct http_request *request, unsigned status, const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    meter_note_error(&request->front->meter, nearest_status(status));
    log_refusal(request, status == MHD_HTTP_TOO_MANY_REQUESTS, reason);
    output_rewind(&request->reply, 0);
    if (status == MHD_HTTP_TOO_MANY_REQUESTS && has_codes_of_0_10(request))
        http_put_error(&request->reply.bytes, HR_BUSY, true, reason, NULL);
    else
        http_put_refusal(&request->reply.bytes, status, reason);
    finish(request, status);
}

bool http_memory_allows(struct http_request *request)
{
    /* A stranger's requests are small, and logging in must go on working. */
    bool is_small = request->session == NULL && !request->route->takes_any_token;
    if (is_small || request->front->held_bytes < HTTP_HELD_BYTES_MAX)
        return true;
    http_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                "too many large requests and replies are under way");
    return false;
}

/* The library cannot answer in the middle of a body, so the rest of a refused one is dropped. */
static void take_body(struct http_request *request, const char *data, size_t size)
{
    size_t limit = request->status == 0 ? http_body_bytes_max(request) : 0;
    if (request->status == 0 && size > limit - request->body.size)
        http_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over %zu bytes", limit);
    if (request->status == 0 && http_memory_allows(request)) {
        buffer_put(&request->body, data, size);
        count_memory(request);
    }
    explicit_bzero((char *)data, size); /* the library's copy */
}

static void work(struct http_request *request)
{
    request->stage = HTTP_WORKING;
    request->begun_us = clock_steady_us();
    timer_stop(request->peer->timer);
    if (!http_read_input(request))
        return;
    http_wipe_and_free(&request->body);
    request->route->handle(request);
    if (request->stage == HTTP_WORKING) {
        count_memory(request);
        request->is_suspended = true;
        MHD_suspend_connection(request->peer->connection);
    }
}

static bool has_body(const struct http_request *request)
{
    const char *length = http_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return (length != NULL && strcmp(length, "0") != 0) ||
           http_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;
}

/* Called for the head, for each piece of the body, at its end, and again after being resumed. */
enum MHD_Result http_request_advance(void *context, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *data, size_t *size, void **slot)
{
    (void)context, (void)connection, (void)path, (void)version;
    struct http_request *request = *slot;
    if (request == NULL || (request->front->stopping && request->stage < HTTP_WORKING))
        return MHD_NO;
    if (request->stage == HTTP_HEAD) {
        request->stage = HTTP_BODY;
        bool is_admitted = http_admit(request, method);
        if (is_admitted && request->session != NULL)
            http_peer_expect(request->peer, true);
        /* An answer at this point closes the connection, so it is given only to spare a body. */
        if (is_admitted || !has_body(request))
            return MHD_YES;
    } else if (*size > 0) {
        take_body(request, data, *size);
        *size = 0;
        return MHD_YES;
    } else if (request->stage == HTTP_BODY && request->status == 0) {
        work(request);
    }
    if (request->stage == HTTP_WORKING)
        return MHD_YES;
    request->stage = HTTP_ANSWERED;
    http_peer_expect(request->peer, request->session != NULL);
    return http_reply_queue(request);
}

void http_request_end(void *context, struct MHD_Connection *connection, void **slot,
                      enum MHD_RequestTerminationCode cause)
{
    (void)context, (void)connection, (void)cause;
    struct http_request *request = *slot;
    if (request == NULL)
        return;
    assert(request->stage != HTTP_WORKING); /* a suspended connection is never closed */
    *slot = NULL;
    request->peer->request = NULL;
    http_peer_expect(request->peer, request->session != NULL);
    drop_input(request);
    if (request->route != NULL && request->route->gives_secret)
        http_wipe_and_free(&request->reply.bytes);
    output_free(&request->reply);
    count_memory(request);
    json_object_put(request->query);
    http_session_release(request->session);
    free(request);
}
