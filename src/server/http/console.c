#include "server/http/console.h"

#include <stdio.h>

#include "base/text.h"
#include "server/http/routes.h"

static void serve(struct http_request *request)
{
    const struct console_file *file = request->file;
    const char *known = http_request_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    if (known != NULL && strstr(known, file->etag) != NULL)
        request->status = MHD_HTTP_NOT_MODIFIED;
    request->shared_reply = file->content; /* of which a 304 gives only the length */
    request->header_name = MHD_HTTP_HEADER_ETAG;
    (void)snprintf(request->header_value, sizeof request->header_value, "%s", file->etag);
    http_answer(request, HR_OK);
}

static const struct http_route route = {
    .name = "console", .handle = serve, .status = MHD_HTTP_OK, .is_open = true};

bool http_console_find(struct http_request *request, const char *method)
{
    if (!request->front->settings->http_console ||
        (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0))
        return false;
    struct bytes url = bytes_of_text(request->url);
    struct bytes path = text_cut(&url, '?');
    for (const struct console_file *file = console_files; file->path != NULL; file++) {
        if (bytes_equal(path, bytes_of_text(file->path))) {
            request->route = &route;
            request->file = file;
            return true;
        }
    }
    return false;
}
