#include "server/http/routes.h"

#include <stdio.h>

#include "base/text.h"
#include "server/http/change_query.h"
#include "server/http/shapes.h"
#include "support/metrics.h"
#include "json/changes.h"

#define READ(what, function, shape) \
    .handle = http_read, .action = (what), .show = (function), .output = (shape)
#define CHANGE(what) .handle = http_change, .action = (what)
#define UPDATE(what) .handle = http_update, .action = (what)
#define DEFERRED                                                                         \
    .handle = http_deferred_poll, .query = &http_deferred_query, .output = &http_polled, \
    .kind = REQUEST_POLL, .has_codes_of_0_10 = true
#define CUTS(what) .handle = http_barrier, .verb = (what)

#define USER "/users/{user_id}"
#define TOKENS "/personal-access-tokens"
#define STREAM "/streams/{stream_id}"
#define TOPIC STREAM "/topics/{topic_id}"
#define GROUPS TOPIC "/consumer-groups"
#define BARRIER "/barriers/{group}"

/* Searched in order, so a fixed word comes before a parameter in its place. */
// clang-format off
const struct http_route http_routes[] = {
    {"POST", TOPIC "/messages", "send_messages", "Append a batch of messages to one partition",
     .handle = http_send, .query = &http_send_query, .input = &http_send_input,
     .output = &http_confirmations, .status = MHD_HTTP_CREATED, .kind = REQUEST_SEND},
    {"GET", TOPIC "/messages", "poll_messages", "Read messages, and perhaps wait for some",
     .handle = http_poll, .query = &http_poll_query, .output = &http_polled, .kind = REQUEST_POLL},
    {"GET", TOPIC "/messages/deferred", "poll_deferred", "Wait for enough messages, and read them",
     DEFERRED},
    {"POST", TOPIC "/messages/deferred", "poll_deferred_once",
     "The same, for auto_commit: nothing on the way repeats a POST", DEFERRED},
    {"GET", TOPIC "/messages/flush/{partition_id}/{fsync}", "flush_partition",
     "Sync a partition to the disk", .handle = http_flush, .status = MHD_HTTP_OK},
    {"GET", TOPIC "/consumer-offsets", "get_consumer_offset", "Read a consumer's stored offset",
     .handle = http_get_offset, .query = &http_offset_query, .output = &http_offset},
    {"PUT", TOPIC "/consumer-offsets", "store_consumer_offset",
     "Store the last offset that a consumer has read",
     .handle = http_store_offset, .input = &http_offset_input},
    {"DELETE", TOPIC "/consumer-offsets/{consumer_id}", "delete_consumer_offset",
     "Forget a consumer's offset", .handle = http_delete_offset, .query = &http_partition_query},

    {"GET", "/ping", "ping", "Answer with pong",
     .handle = http_ping, .output = &shape_text, .media_type = "text/plain", .is_open = true},
    {"GET", "/health", "get_health", "Say that the server is serving",
     .handle = http_health, .output = &http_health_report, .is_open = true},
    {"GET", "/openapi.json", "get_openapi", "This document",
     .handle = http_openapi, .output = &http_any_object, .is_open = true},
    {"GET", "/metrics", "get_metrics", "Figures for Prometheus; a personal access token will do",
     .handle = http_metrics, .query = &http_metrics_query, .output = &shape_text,
     .media_type = METRICS_MEDIA_TYPE, .takes_any_token = true},
    {"GET", "/stats", "get_stats", "Figures of the server and its machine",
     READ(ACTION_READ_SERVER, http_show_stats, &http_stats)},
    {"POST", "/snapshot", "get_snapshot", "Always refused: there is no diagnostic snapshot",
     READ(ACTION_READ_SERVER, http_show_snapshot, NULL)},
    {"GET", "/cluster/metadata", "get_cluster_metadata", "The one node and its ports",
     READ(ACTION_READ_OWN, http_show_cluster, &http_cluster)},
    {"GET", "/options/{scope}", "describe_options", "The options of a topic, stream or user",
     READ(ACTION_READ_OWN, http_show_options, ARRAY_OF(&http_option_spec)),
     .query = &http_options_query},
    {"GET", "/clients", "get_clients", "List connections and HTTP sessions",
     READ(ACTION_READ_SERVER, http_show_clients, ARRAY_OF(&http_client))},
    {"GET", "/clients/{client_id}", "get_client", "Read a client and its memberships",
     READ(ACTION_READ_SERVER, http_show_client, &http_client_details)},
    {"GET", "/metadata/changes", "get_metadata_changes",
     "Read a page of the change log or of the present state, and perhaps wait for a change",
     .handle = http_get_changes, .query = &http_changes_query, .has_strict_query = true,
     .output = &shape_change_page},

    {"POST", "/users/login", "login_user", "Exchange a password for an access token",
     .handle = http_login, .input = &http_login_input, .output = &http_identity,
     .is_open = true, .gives_secret = true},
    {"POST", TOKENS "/login", "login_with_personal_access_token",
     "Exchange a personal access token for an access token",
     .handle = http_login_with_token, .input = &http_token, .output = &http_identity,
     .is_open = true, .gives_secret = true},
    {"POST", "/users/refresh-token", "refresh_access_token", "Replace an access token with a new one",
     .handle = http_refresh, .input = &http_token, .output = &http_identity,
     .is_open = true, .gives_secret = true},
    {"DELETE", "/users/logout", "logout_user", "End this session", .handle = http_logout},

    {"GET", "/users", "get_users", "List users",
     READ(ACTION_LIST_USERS, http_show_users, ARRAY_OF(&http_user))},
    {"POST", "/users", "create_user", "Create a user",
     CHANGE(ACTION_CREATE_USER), .input = &http_new_user, .output = &http_user_details},
    {"GET", USER, "get_user", "Read a user and its permissions",
     READ(ACTION_READ_USER, http_show_found, &http_user_details)},
    {"PUT", USER, "update_user", "Rename, activate or deactivate a user",
     UPDATE(ACTION_UPDATE_USER), .input = &http_user_update},
    {"DELETE", USER, "delete_user", "Delete a user", CHANGE(ACTION_DELETE_USER)},
    {"PUT", USER "/permissions", "update_permissions", "Replace a user's permissions",
     CHANGE(ACTION_SET_PERMISSIONS), .input = &http_permissions_update},
    {"PUT", USER "/password", "change_password", "Change a user's password",
     CHANGE(ACTION_CHANGE_PASSWORD), .input = &http_password_update},

    {"GET", TOKENS, "get_personal_access_tokens", "List this user's personal access tokens",
     READ(ACTION_READ_OWN, http_show_tokens, ARRAY_OF(&http_token_info))},
    {"POST", TOKENS, "create_personal_access_token", "Create a personal access token",
     CHANGE(ACTION_CREATE_TOKEN), .input = &http_new_token, .output = &http_token,
     .gives_secret = true},
    {"DELETE", TOKENS "/{name}", "delete_personal_access_token", "Delete a personal access token",
     CHANGE(ACTION_DELETE_TOKEN)},

    {"GET", "/streams", "get_streams", "List streams",
     READ(ACTION_LIST_STREAMS, http_show_streams, ARRAY_OF(&http_stream))},
    {"POST", "/streams", "create_stream", "Create a stream",
     CHANGE(ACTION_CREATE_STREAM), .input = &http_stream_input, .output = &http_stream_details},
    {"GET", STREAM, "get_stream", "Read a stream and its topics",
     READ(ACTION_READ_STREAM, http_show_found, &http_stream_details)},
    {"PUT", STREAM, "update_stream", "Rename a stream",
     UPDATE(ACTION_UPDATE_STREAM), .input = &http_stream_update},
    {"DELETE", STREAM, "delete_stream", "Delete a stream", CHANGE(ACTION_DELETE_STREAM)},
    {"DELETE", STREAM "/purge", "purge_stream", "Delete a stream's messages",
     CHANGE(ACTION_PURGE_STREAM)},

    {"GET", STREAM "/topics", "get_topics", "List a stream's topics",
     READ(ACTION_LIST_TOPICS, http_show_topics, ARRAY_OF(&http_topic))},
    {"POST", STREAM "/topics", "create_topic", "Create a topic",
     CHANGE(ACTION_CREATE_TOPIC), .input = &http_new_topic, .output = &http_topic_details},
    {"GET", TOPIC, "get_topic", "Read a topic and its partitions",
     READ(ACTION_READ_TOPIC, http_show_found, &http_topic_details)},
    {"PUT", TOPIC, "update_topic", "Rename a topic, or set and reset its options",
     UPDATE(ACTION_UPDATE_TOPIC), .input = &http_topic_update},
    {"DELETE", TOPIC, "delete_topic", "Delete a topic", CHANGE(ACTION_DELETE_TOPIC)},
    {"DELETE", TOPIC "/purge", "purge_topic", "Delete a topic's messages",
     CHANGE(ACTION_PURGE_TOPIC)},
    {"POST", TOPIC "/partitions", "create_partitions", "Add partitions",
     CHANGE(ACTION_CREATE_PARTITIONS), .input = &http_partitions_count, .status = MHD_HTTP_OK},
    {"DELETE", TOPIC "/partitions", "delete_partitions", "Delete the last partitions",
     CHANGE(ACTION_DELETE_PARTITIONS), .query = &http_partitions_count},
    {"DELETE", TOPIC "/partitions/{partition_id}", "delete_segments",
     "Delete a partition's oldest full segments",
     CHANGE(ACTION_DELETE_SEGMENTS), .query = &http_segments_count},

    {"GET", "/consumer-groups", "get_consumer_lags", "List Iggy's and Kafka's groups with their lag",
     .handle = http_list_lags, .query = &http_lags_query, .output = ARRAY_OF(&http_group_lag)},
    {"GET", GROUPS, "get_consumer_groups", "List a topic's consumer groups",
     READ(ACTION_READ_TOPIC, http_show_groups, ARRAY_OF(&http_group))},
    {"POST", GROUPS, "create_consumer_group", "Create a consumer group",
     CHANGE(ACTION_CREATE_GROUP), .input = &http_new_group, .output = &http_group_details},
    {"GET", GROUPS "/{group_id}", "get_consumer_group", "Read a consumer group and its members",
     READ(ACTION_READ_GROUP, http_show_found, &http_group_details)},
    {"DELETE", GROUPS "/{group_id}", "delete_consumer_group", "Delete a consumer group",
     CHANGE(ACTION_DELETE_GROUP)},

    {"GET", "/barriers", "get_barriers", "List barrier groups",
     CUTS(BARRIER_DESCRIBE), .output = ARRAY_OF(&http_barrier_group)},
    {"GET", BARRIER, "get_barrier", "Read a barrier group",
     CUTS(BARRIER_DESCRIBE), .output = &http_barrier_group},
    {"PUT", BARRIER, "define_barrier", "Create a barrier group, or replace its definition",
     CUTS(BARRIER_DEFINE), .input = &http_barrier_input, .output = &http_barrier_group},
    {"DELETE", BARRIER, "delete_barrier", "Delete a barrier group and its cuts",
     CUTS(BARRIER_DELETE)},
    {"POST", BARRIER "/cuts", "trigger_barrier", "Take a cut, and answer once it is on disk",
     CUTS(BARRIER_TRIGGER), .output = &http_cut, .status = MHD_HTTP_CREATED},
    {"GET", BARRIER "/cuts", "get_cuts", "List the retained cuts, oldest first, partial ones too",
     CUTS(BARRIER_LIST), .query = &http_cuts_query, .output = ARRAY_OF(&http_cut)},
    {"GET", TOPIC "/cuts/{group}", "locate_cut", "Read a topic's offsets in a complete cut",
     CUTS(BARRIER_LOCATE), .query = &http_locate_query, .output = &http_located_cut},
};
// clang-format on

const size_t http_route_count = ARRAY_LENGTH(http_routes);

static bool has_path(const struct http_route *route, const struct url *url)
{
    struct bytes pattern = bytes_of_text(route->path + 1);
    for (size_t i = 0; i < url->segment_count; i++) {
        struct bytes word = text_cut(&pattern, '/');
        if (word.size == 0 || url->segments[i].size == 0 ||
            (word.data[0] != '{' && !bytes_equal(word, url->segments[i])))
            return false;
    }
    return pattern.size == 0;
}

static void take_parameters(struct http_request *request, const struct url *url)
{
    struct bytes pattern = bytes_of_text(request->route->path + 1);
    struct bytes *next = request->parameters;
    for (size_t i = 0; i < url->segment_count; i++) {
        struct bytes word = text_cut(&pattern, '/');
        struct reference reference = url_reference(url->segments[i]);
        if (word.data[0] == '{')
            *next++ = url->segments[i];
        if (bytes_equal(word, bytes_of_text("{stream_id}")))
            request->place.stream = reference;
        else if (bytes_equal(word, bytes_of_text("{topic_id}")))
            request->place.topic = reference;
        else if (bytes_equal(word, bytes_of_text("{group_id}")))
            request->place.group = reference;
        else if (bytes_equal(word, bytes_of_text("{user_id}")))
            request->place.user = reference;
    }
}

bool http_route_find(struct http_request *request, const char *method, const struct url *url)
{
    /* HEAD is for probes. Elsewhere it could commit a poll whose messages nobody gets. */
    bool is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    for (const struct http_route *route = http_routes; route < http_routes + http_route_count;
         route++) {
        if (strcmp(route->method, is_head && route->is_open ? "GET" : method) == 0 &&
            has_path(route, url)) {
            request->route = route;
            take_parameters(request, url);
            return true;
        }
    }
    return false;
}

bool http_route_list_methods(const struct url *url, char *out, size_t capacity)
{
    out[0] = '\0';
    for (size_t i = 0; i < http_route_count; i++) {
        size_t used = strlen(out);
        if (has_path(&http_routes[i], url) && strstr(out, http_routes[i].method) == NULL)
            (void)snprintf(out + used, capacity - used, "%s%s", used > 0 ? ", " : "",
                           http_routes[i].method);
    }
    return out[0] != '\0';
}

unsigned http_route_status(const struct http_route *route)
{
    if (route->status != 0)
        return route->status;
    return route->output != NULL ? MHD_HTTP_OK : MHD_HTTP_NO_CONTENT;
}

const char *http_route_media_type(const struct http_route *route)
{
    return route->media_type != NULL ? route->media_type : HTTP_JSON_TYPE;
}
