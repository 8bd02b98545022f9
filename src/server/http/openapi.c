/* The OpenAPI document, made from the table of routes. */
#include <stdio.h>

#include "base/text.h"
#include "server/http/errors.h"
#include "server/http/routes.h"

static void put_content(struct schema_writer *writer, const char *media_type,
                        const struct shape *shape)
{
    json_begin_object(writer->out, "content");
    json_begin_object(writer->out, media_type);
    schema_put(writer, "schema", shape);
    json_end_object(writer->out);
    json_end_object(writer->out);
}

static void put_parameter(struct schema_writer *writer, struct bytes name, const char *place,
                          const struct shape_member *member)
{
    struct buffer *out = writer->out;
    json_begin_object(out, NULL);
    json_put_text(out, "name", name);
    json_put_string(out, "in", place);
    json_put_bool(out, "required", member->presence == MEMBER_REQUIRED);
    if (member->about != NULL)
        json_put_string(out, "description", member->about);
    schema_put(writer, "schema", member->shape);
    json_end_object(out);
}

static void put_parameters(struct schema_writer *writer, const struct http_route *route)
{
    json_begin_array(writer->out, "parameters");
    for (struct bytes path = bytes_of_text(route->path + 1); path.size > 0;) {
        struct bytes word = text_cut(&path, '/');
        if (word.data[0] == '{')
            put_parameter(writer, (struct bytes){word.data + 1, word.size - 2}, "path",
                          &(struct shape_member){.shape = &shape_text});
    }
    if (route->query != NULL)
        SHAPE_EACH (member, route->query)
            put_parameter(writer, bytes_of_text(member->name), "query", member);
    json_end_array(writer->out);
}

static void put_response(struct schema_writer *writer, const char *key, const char *about,
                         const char *media_type, const struct shape *shape)
{
    json_begin_object(writer->out, key);
    json_put_string(writer->out, "description", about);
    if (shape != NULL)
        put_content(writer, media_type, shape);
    json_end_object(writer->out);
}

static void put_operation(struct schema_writer *writer, const struct http_route *route)
{
    struct buffer *out = writer->out;
    char key[16] = "";
    for (size_t i = 0; route->method[i] != '\0'; i++)
        key[i] = (char)(route->method[i] - 'A' + 'a');
    json_begin_object(out, key);
    json_put_string(out, "operationId", route->name);
    json_put_string(out, "summary", route->summary);
    json_begin_array(out, "security");
    if (!route->is_open) {
        json_begin_object(out, NULL);
        json_begin_array(out, "bearer");
        json_end_array(out);
        json_end_object(out);
    }
    json_end_array(out);
    put_parameters(writer, route);
    if (route->input != NULL) {
        json_begin_object(out, "requestBody");
        json_put_bool(out, "required", true);
        put_content(writer, HTTP_JSON_TYPE, route->input);
        json_end_object(out);
    }
    json_begin_object(out, "responses");
    (void)snprintf(key, sizeof key, "%u", http_route_status(route));
    put_response(writer, key, "Done", http_route_media_type(route), route->output);
    if (route->handle == http_send)
        put_response(writer, "202", "Done, with ack=none", NULL, NULL);
    put_response(writer, "4XX", "Refused", HTTP_JSON_TYPE, &http_error_shape);
    put_response(writer, "5XX", "Failed", HTTP_JSON_TYPE, &http_error_shape);
    json_end_object(out);
    json_end_object(out);
}

static void put_paths(struct schema_writer *writer)
{
    const struct http_route *end = http_routes + http_route_count;
    json_begin_object(writer->out, "paths");
    for (const struct http_route *route = http_routes; route < end; route++) {
        const struct http_route *first = http_routes;
        while (strcmp(first->path, route->path) != 0)
            first++;
        if (first != route)
            continue;
        json_begin_object(writer->out, route->path);
        for (const struct http_route *same = route; same < end; same++)
            if (strcmp(same->path, route->path) == 0)
                put_operation(writer, same);
        json_end_object(writer->out);
    }
    json_end_object(writer->out);
}

static void put_document(struct buffer *out)
{
    struct schema_writer writer = {.out = out};
    json_begin_object(out, NULL);
    json_put_string(out, "openapi", "3.1.0");
    json_begin_object(out, "info");
    json_put_string(out, "title", "Headrace");
    json_put_string(out, "version", HEADRACE_VERSION);
    json_put_string(out, "description",
                    "The HTTP API of Apache Iggy 0.9 and 0.10, and more. In a path, a stream, "
                    "topic, group, user or consumer is its id if that is a number, and else its "
                    "name.");
    json_end_object(out);
    put_paths(&writer);
    json_begin_object(out, "components");
    json_begin_object(out, "securitySchemes");
    json_begin_object(out, "bearer");
    json_put_string(out, "type", "http");
    json_put_string(out, "scheme", "bearer");
    json_end_object(out);
    json_end_object(out);
    json_begin_object(out, "schemas");
    schema_put_named(&writer);
    json_end_object(out);
    json_end_object(out);
    json_end_object(out);
}

void http_openapi(struct http_request *request)
{
    struct buffer *document = &request->front->document;
    if (document->size == 0)
        put_document(document);
    if (document->failed) {
        buffer_free(document);
        http_answer(request, error_no_memory(&request->call.err));
        return;
    }
    request->shared_reply = buffer_bytes(document);
    http_answer(request, HR_OK);
}
