/* The table of routes, and their handlers. A handler finds the query and the body checked against
 * its row's shapes, calls the broker, and sees to it that the request is answered, now or later.
 * The OpenAPI document is made from the same rows. */
#pragma once

#include "server/http/request.h"
#include "server/http/url.h"

#define HTTP_JSON_TYPE "application/json"

struct http_route {
    const char *method;
    const char *path;
    const char *name; /* OpenAPI's operationId */
    const char *summary;
    void (*handle)(struct http_request *request);
    enum action action; /* for the handlers that serve several routes */
    enum barrier_verb verb;
    /* For the read handler: writes the reply while the catalog holds still. */
    enum hr_status (*show)(struct http_request *request, const struct view *view);
    const struct shape *query, *input, *output;
    unsigned status;        /* of a success; by default 200 with an output, and 204 without */
    const char *media_type; /* of the output; by default JSON */
    bool is_open;           /* to those who have not logged in */
    bool takes_any_token;   /* a personal access token too, or none: its handler has that checked */
    enum request_kind kind;
    bool gives_secret;
    bool has_strict_query;  /* any fault in it, even an unknown key, is an invalid command */
    bool has_codes_of_0_10; /* by which its clients tell that a refusal committed nothing */
};

extern const struct http_route http_routes[];
extern const size_t http_route_count;

/* Sets the request's route, place and parameters. */
MUST_USE bool http_route_find(struct http_request *request, const char *method,
                              const struct url *url);

/* Sets the request's route and file, if it asks for one of the console's and that is on. The URL
 * must be as it came. */
MUST_USE bool http_console_find(struct http_request *request, const char *method);

/* As an Allow header has them. False if there are none. */
MUST_USE bool http_route_list_methods(const struct url *url, char *out, size_t capacity);

unsigned http_route_status(const struct http_route *route);
const char *http_route_media_type(const struct http_route *route);

void http_ping(struct http_request *request);
void http_health(struct http_request *request);
void http_openapi(struct http_request *request);
void http_metrics(struct http_request *request);

void http_login(struct http_request *request);
void http_login_with_token(struct http_request *request);
void http_refresh(struct http_request *request);
void http_logout(struct http_request *request);

void http_read(struct http_request *request);
void http_change(struct http_request *request);
void http_update(struct http_request *request);
void http_get_changes(struct http_request *request);
void http_list_lags(struct http_request *request);
void http_barrier(struct http_request *request);

void http_send(struct http_request *request);
void http_flush(struct http_request *request);
void http_poll(struct http_request *request);
void http_deferred_poll(struct http_request *request);
void http_get_offset(struct http_request *request);
void http_store_offset(struct http_request *request);
void http_delete_offset(struct http_request *request);

enum hr_status http_show_stats(struct http_request *request, const struct view *view);
enum hr_status http_show_snapshot(struct http_request *request, const struct view *view);
enum hr_status http_show_cluster(struct http_request *request, const struct view *view);
enum hr_status http_show_options(struct http_request *request, const struct view *view);
enum hr_status http_show_client(struct http_request *request, const struct view *view);
enum hr_status http_show_clients(struct http_request *request, const struct view *view);

/* The one thing that was found, with its details. */
enum hr_status http_show_found(struct http_request *request, const struct view *view);
enum hr_status http_show_users(struct http_request *request, const struct view *view);
enum hr_status http_show_tokens(struct http_request *request, const struct view *view);
enum hr_status http_show_streams(struct http_request *request, const struct view *view);
enum hr_status http_show_topics(struct http_request *request, const struct view *view);
enum hr_status http_show_groups(struct http_request *request, const struct view *view);

/* For the handlers. Each answers the request if it is at fault, and then returns false. */
MUST_USE bool http_read_number(struct http_request *request, size_t parameter, const char *name,
                               uint32_t *out);
MUST_USE bool http_read_seat(struct http_request *request, struct json_object *fields,
                             struct seat *out);
