/* An answered request's status, headers and content, handed to the library. */
#include "server/http/request.h"
#include "server/http/routes.h"

struct reply {
    struct MHD_Response *response;
    bool failed;
};

static void add(struct reply *reply, const char *name, const char *value)
{
    reply->failed |= MHD_add_response_header(reply->response, name, value) != MHD_YES;
}

static void add_cross_origin(struct reply *reply, const struct http_request *request)
{
    add(reply, "Access-Control-Allow-Origin", request->origin);
    add(reply, "Access-Control-Expose-Headers", "Iggy-Durability, Retry-After");
    if (request->route == NULL && request->status == MHD_HTTP_NO_CONTENT) { /* a preflight */
        add(reply, "Access-Control-Allow-Methods", request->header_value);
        add(reply, "Access-Control-Allow-Headers", "Authorization, Content-Type");
        add(reply, "Access-Control-Max-Age", "600");
    }
}

/* A browser asks each time whether its copy is current, so an upgrade never mixes two consoles. */
static void add_for_console(struct reply *reply, const struct console_file *file)
{
    add(reply, "Content-Type", file->media_type);
    add(reply, "Cache-Control", "no-cache");
    add(reply, "Content-Security-Policy", CONSOLE_POLICY);
}

enum MHD_Result http_reply_queue(struct http_request *request)
{
    bool is_success = request->status < MHD_HTTP_BAD_REQUEST;
    struct bytes content = is_success && request->shared_reply.size > 0
                               ? request->shared_reply
                               : buffer_bytes(&request->reply.bytes);
    /* The library is done with the content by the time that it ends the request. */
    struct reply reply = {
        MHD_create_response_from_buffer(content.size, (void *)content.data, MHD_RESPMEM_PERSISTENT),
        request->reply.bytes.failed};
    if (reply.response == NULL)
        return MHD_NO;
    if (is_success && request->file != NULL) {
        add_for_console(&reply, request->file);
    } else {
        if (content.size > 0)
            add(&reply, "Content-Type",
                is_success ? http_route_media_type(request->route) : HTTP_JSON_TYPE);
        add(&reply, "Cache-Control", "no-store");
    }
    add(&reply, "X-Content-Type-Options", "nosniff");
    if (request->header_name != NULL)
        add(&reply, request->header_name, request->header_value);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        add(&reply, "WWW-Authenticate", "Bearer");
    if (request->status == MHD_HTTP_TOO_MANY_REQUESTS)
        add(&reply, "Retry-After", "1");
    if (request->origin != NULL)
        add_cross_origin(&reply, request);
    if (request->front->stopping)
        add(&reply, "Connection", "close");
    enum MHD_Result result = reply.failed ? MHD_NO
                                          : MHD_queue_response(request->peer->connection,
                                                               request->status, reply.response);
    MHD_destroy_response(reply.response);
    return result;
}
