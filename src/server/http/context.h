/* A partition's context: what a client is told with a reply, and hands back so that its position
 * counts only in the history that it came from. */
#pragma once

#include "server/http/request.h"

void http_put_context(struct buffer *out, struct seat_context context);

/* From the member `context` of a body, or of a query, where it is JSON in a text. Without one,
 * nothing is fenced. */
MUST_USE enum hr_status http_read_fence(struct http_request *request, struct json_object *fields,
                                        struct seat_fence *out);
