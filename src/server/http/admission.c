/* What a request must pass before its handler sees it. All but the body is judged on its head. */
#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "server/http/routes.h"
#include "server/http/url.h"

static bool equal_caseless(struct bytes a, struct bytes b)
{
    return a.size == b.size &&
           (a.size == 0 || strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0);
}

static bool is_listed(const char *list, struct bytes wanted)
{
    for (struct bytes rest = bytes_of_text(list != NULL ? list : ""); rest.size > 0;)
        if (equal_caseless(text_trim(text_cut(&rest, ',')), wanted))
            return true;
    return false;
}

/* A web page can point its own name at this machine, and so reach a server that only listens on
 * loopback and may have the password of --dev. It cannot choose the name that the browser sends. */
static bool host_is_ours(const struct http_front *front, const char *host)
{
    const char *names = front->settings->http_hosts;
    if (host == NULL || host[0] == '[' || (names == NULL && !address_is_loopback(&front->address)))
        return true;
    char name[256];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    struct in_addr number;
    return inet_pton(AF_INET, name, &number) == 1 || strcasecmp(name, "localhost") == 0 ||
           is_listed(names, bytes_of_text(name));
}

/* The scheme is not compared, as a proxy in front may have ended the TLS. */
static bool is_same_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return authority != NULL && host != NULL && strcasecmp(authority + 3, host) == 0;
}

static bool check_sender(struct http_request *request)
{
    const char *host = http_request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = http_request_header(request, "Origin");
    if (origin != NULL && is_listed(request->front->settings->http_origins, bytes_of_text(origin)))
        request->origin = origin;
    if (!host_is_ours(request->front, host))
        http_refuse(request, MHD_HTTP_MISDIRECTED_REQUEST,
                    "this server does not answer to that host name (http.hosts)");
    else if (origin != NULL && request->origin == NULL && !is_same_origin(origin, host))
        http_refuse(request, MHD_HTTP_FORBIDDEN,
                    "pages of that origin may not use this server (http.origins)");
    return request->status == 0;
}

static bool check_sizes(struct http_request *request)
{
    const union MHD_ConnectionInfo *head =
        MHD_get_connection_info(request->peer->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (request->url_is_too_long)
        http_refuse(request, MHD_HTTP_URI_TOO_LONG, "the URL is over %d bytes", HTTP_URL_BYTES_MAX);
    else if (head != NULL && head->header_size > HTTP_HEAD_BYTES_MAX)
        http_refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                    "the URL and the headers are over %d bytes", HTTP_HEAD_BYTES_MAX);
    return request->status == 0;
}

static bool find_route(struct http_request *request, const char *method)
{
    if (http_console_find(request, method))
        return true;
    struct url url;
    if (!url_split(request->url, &url)) {
        http_refuse(request, MHD_HTTP_BAD_REQUEST, "the path has a bad %%-escape");
        return false;
    }
    request->raw_query = url.query;
    if (http_route_find(request, method, &url))
        return true;
    if (!http_route_list_methods(&url, request->header_value, sizeof request->header_value)) {
        http_refuse(request, MHD_HTTP_NOT_FOUND, "there is no such route; see /openapi.json");
        return false;
    }
    request->header_name = MHD_HTTP_HEADER_ALLOW;
    if (strcmp(method, MHD_HTTP_METHOD_OPTIONS) == 0)
        request->status = MHD_HTTP_NO_CONTENT;
    else
        http_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s",
                    request->header_value);
    return false;
}

static bool authenticate(struct http_request *request)
{
    const char *header = http_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    struct bytes token = bytes_of_text(header != NULL ? header : "");
    bool is_bearer = equal_caseless(text_cut(&token, ' '), bytes_of_text("Bearer"));
    struct hr_error *err = &request->call.err;
    enum hr_status status = HR_OK;
    if (!request->route->is_open && is_bearer) {
        token_hash(text_trim(token), request->token_hash);
        status = http_session_find(request->front, request->token_hash, &request->session, err);
    } else if (!request->route->is_open) {
        status = error_set(err, HR_UNAUTHENTICATED,
                           "log in at /users/login, and send Authorization: Bearer TOKEN");
    }
    if (request->route->takes_any_token)
        status = HR_OK;
    if (token.size > 0)
        explicit_bzero((uint8_t *)token.data, token.size); /* the library's copy */
    if (status != HR_OK)
        http_answer(request, status);
    else if (request->session != NULL)
        request->call.client = &request->session->client;
    return status == HR_OK;
}

size_t http_body_bytes_max(const struct http_request *request)
{
    return request->session != NULL && request->route->input != NULL
               ? (size_t)request->front->settings->http_max_body_bytes
               : HTTP_ANONYMOUS_BODY_BYTES_MAX;
}

/* A page of another origin can send a form or plain text without asking, but not JSON. */
static bool check_body(struct http_request *request)
{
    const char *type = http_request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    const char *length = http_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *transfer = http_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    struct bytes parameters = bytes_of_text(type != NULL ? type : "");
    struct bytes media_type = text_trim(text_cut(&parameters, ';'));
    size_t limit = http_body_bytes_max(request);
    uint64_t size = transfer != NULL ? limit : 0;
    if (transfer != NULL && length != NULL)
        http_refuse(request, MHD_HTTP_BAD_REQUEST, "a body has a length or is chunked, not both");
    else if (transfer != NULL && strcasecmp(transfer, "chunked") != 0)
        http_refuse(request, MHD_HTTP_NOT_IMPLEMENTED, "the only transfer coding is chunked");
    else if (length != NULL && (!units_parse_count(bytes_of_text(length), &size) || size > limit))
        http_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over %zu bytes", limit);
    else if (request->route->input != NULL &&
             (!equal_caseless(media_type, bytes_of_text(HTTP_JSON_TYPE)) ||
              http_request_header(request, MHD_HTTP_HEADER_CONTENT_ENCODING) != NULL))
        http_refuse(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                    "the body must be uncompressed, with Content-Type: " HTTP_JSON_TYPE);
    /* At once, as a buffer that grew would leave copies of a secret. Pages come as they fill. */
    else if (size > 0 && !buffer_reserve(&request->body, (size_t)size))
        http_answer(request, error_no_memory(&request->call.err));
    return request->status == 0;
}

bool http_admit(struct http_request *request, const char *method)
{
    return check_sender(request) && check_sizes(request) && find_route(request, method) &&
           authenticate(request) && http_memory_allows(request) && check_body(request);
}

bool http_read_input(struct http_request *request)
{
    const struct http_route *route = request->route;
    struct hr_error *err = &request->call.err;
    enum hr_status status = HR_OK;
    if (route->query != NULL)
        status = url_read_query(request->raw_query, route->query, route->has_strict_query,
                                &request->query, &request->field, err);
    if (status == HR_MALFORMED && route->has_strict_query)
        status = HR_INVALID_QUERY;
    if (status == HR_OK && route->input != NULL)
        status = json_tree_parse(buffer_bytes(&request->body), &request->input, err);
    /* Otherwise the last one counts. */
    if (status == HR_OK && route->input != NULL &&
        (route->handle == http_update || route->handle == http_change))
        status = json_tree_refuse_repeats(buffer_bytes(&request->body), request->input, err);
    if (status == HR_OK && route->input != NULL)
        status = shape_check(route->input, request->input, &request->field, err);
    if (status != HR_OK)
        http_answer(request, status);
    return status == HR_OK;
}
