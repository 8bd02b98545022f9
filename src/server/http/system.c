/* The routes about the server itself and its clients. */
#include "model/resource_options.h"
#include "server/http/records.h"
#include "server/http/routes.h"
#include "server/iggy_terms.h"
#include "json/pairs.h"

void http_ping(struct http_request *request)
{
    request->shared_reply = bytes_of_text("pong");
    http_answer(request, HR_OK);
}

/* Nothing is answered before the data is recovered, or once the server has begun to stop. */
void http_health(struct http_request *request)
{
    request->shared_reply = bytes_of_text("{\"status\":\"ok\"}");
    http_answer(request, HR_OK);
}

enum hr_status http_show_stats(struct http_request *request, const struct view *view)
{
    struct buffer *out = &request->reply.bytes;
    struct totals totals = view_totals(view);
    struct process *process = request->front->process;
    struct process_figures now = process_measure(process);
    json_begin_object(out, NULL);
    json_put_number(out, "process_id", process->id);
    json_put_real(out, "cpu_usage", now.cpu_percent);
    json_put_real(out, "total_cpu_usage", now.machine_cpu_percent);
    http_put_size(out, "memory_usage", now.resident_bytes);
    http_put_size(out, "total_memory", now.machine_bytes);
    http_put_size(out, "available_memory", now.available_bytes);
    json_put_number(out, "run_time", now.running_us);
    json_put_number(out, "start_time", process->started_us);
    http_put_size(out, "read_bytes", now.read_bytes);
    http_put_size(out, "written_bytes", now.written_bytes);
    http_put_size(out, "messages_size_bytes", totals.usage.bytes);
    json_put_number(out, "streams_count", totals.streams);
    json_put_number(out, "topics_count", totals.topics);
    json_put_number(out, "partitions_count", MIN(totals.usage.partitions, UINT32_MAX));
    json_put_number(out, "segments_count", MIN(totals.usage.segments, UINT32_MAX));
    json_put_number(out, "messages_count", totals.usage.messages);
    json_put_number(out, "clients_count", totals.clients);
    json_put_number(out, "consumer_groups_count", totals.groups);
    json_put_string(out, "hostname", process->machine.nodename);
    json_put_string(out, "os_name", process->os_name);
    json_put_string(out, "os_version", process->os_version);
    json_put_string(out, "kernel_version", process->machine.release);
    json_put_string(out, "iggy_server_version", IGGY_SERVER_VERSION);
    json_put_number(out, "iggy_server_semver", IGGY_SERVER_SEMVER);
    json_begin_object(out, "cache_metrics");
    json_end_object(out);
    json_put_number(out, "threads_count", now.threads);
    http_put_size(out, "free_disk_space", totals.space.free_bytes);
    http_put_size(out, "total_disk_space", totals.space.total_bytes);
    json_put_number(out, "open_files_count", now.open_files);
    json_put_number(out, "open_files_limit", now.open_files_max);
    json_end_object(out);
    return HR_OK;
}

enum hr_status http_show_snapshot(struct http_request *request, const struct view *view)
{
    (void)view;
    return error_set(&request->call.err, HR_UNSUPPORTED, "there is no diagnostic snapshot");
}

enum hr_status http_show_cluster(struct http_request *request, const struct view *view)
{
    (void)view;
    struct buffer *out = &request->reply.bytes;
    struct address local = {.size = sizeof local.storage};
    if (getsockname(request->peer->socket, (struct sockaddr *)&local.storage, &local.size) != 0)
        local = request->front->address;
    json_begin_object(out, NULL);
    json_put_string(out, "name", IGGY_CLUSTER_NAME);
    json_begin_array(out, "nodes");
    json_begin_object(out, NULL);
    json_put_number(out, "replica_id", IGGY_REPLICA_ID);
    json_put_string(out, "name", IGGY_NODE_NAME);
    json_put_string(out, "ip", address_format_host(&local).text);
    json_begin_object(out, "endpoints");
    json_put_number(out, "tcp", request->front->iggy_port);
    json_put_number(out, "quic", 0);
    json_put_number(out, "http", address_port(&local));
    json_put_number(out, "websocket", 0);
    json_end_object(out);
    json_put_string(out, "role", "leader");
    json_put_string(out, "status", "healthy");
    json_end_object(out);
    json_end_array(out);
    json_end_object(out);
    return HR_OK;
}

static void put_option_spec(struct buffer *out, const struct option_description *option,
                            unsigned flags)
{
    json_begin_object(out, NULL);
    json_put_string(out, "key", option->key);
    json_put_string(out, "kind", shape_value_kind.words[option->default_value.kind - 1]);
    json_put_bool(out, "updatable", (flags & OPTION_UPDATABLE) != 0);
    json_put_bool(out, "resettable", (flags & OPTION_RESETTABLE) != 0);
    json_put_bool(out, "secret", (flags & OPTION_SECRET) != 0);
    json_put_bool(out, "read_only", (flags & OPTION_READ_ONLY) != 0);
    json_put_bool(out, "critical", (flags & OPTION_CRITICAL) != 0);
    json_begin_array(out, "default_value");
    for (size_t i = 0; i < option->default_value.bytes.size; i++)
        json_put_number(out, NULL, option->default_value.bytes.data[i]);
    json_end_array(out);
    json_put_string(out, "description", option->meaning);
    json_end_object(out);
}

static bool is_in_catalog(const char *key)
{
    struct option_description option;
    unsigned flags = 0;
    for (size_t i = 0; resource_options_describe(RESOURCE_TOPIC, i, &option, &flags); i++)
        if (strcmp(option.key, key) == 0)
            return true;
    return false;
}

static void put_other_topic_options(struct buffer *out)
{
    for (enum topic_option i = 0; i < TOPIC_OPTION_COUNT; i++) {
        struct option_description option;
        topic_options_describe(i, &option);
        if (!is_in_catalog(option.key))
            put_option_spec(out, &option,
                            resource_option_flags(RESOURCE_TOPIC, bytes_of_text(option.key)));
    }
}

/* Iggy 0.10's clients expect exactly its catalog, so our own options have to be asked for. */
enum hr_status http_show_options(struct http_request *request, const struct view *view)
{
    (void)view;
    const struct shape scopes = SHAPE_OF_WORDS("topic", "stream", "user");
    unsigned scope = shape_word_number(&scopes, request->parameters[0]);
    if (scope == 0) {
        request->field = "scope";
        return error_set(&request->call.err, HR_MALFORMED, "scope is topic, stream or user");
    }
    struct buffer *out = &request->reply.bytes;
    json_begin_array(out, NULL);
    struct option_description option;
    unsigned flags = 0;
    for (size_t i = 0; resource_options_describe(scope, i, &option, &flags); i++)
        put_option_spec(out, &option, flags);
    if (scope == RESOURCE_TOPIC && json_get_bool(request->query, "all"))
        put_other_topic_options(out);
    json_end_array(out);
    return HR_OK;
}

static void begin_client(struct buffer *out, const struct broker_client *client,
                         const struct session *session)
{
    json_begin_object(out, NULL);
    json_put_number(out, "client_id", client->id);
    if (session != NULL)
        json_put_number(out, "user_id", session->user->item.id);
    else
        json_put_null(out, "user_id");
    json_put_string(out, "address", client->address);
    json_put_string(out, "transport", client->transport == TRANSPORT_HTTP ? "HTTP" : "TCP");
    json_put_number(out, "consumer_groups_count", session != NULL ? session->membership_count : 0);
}

static void put_client(void *out, const struct broker_client *client, const struct session *session)
{
    begin_client(out, client, session);
    json_end_object(out);
}

enum hr_status http_show_clients(struct http_request *request, const struct view *view)
{
    json_begin_array(&request->reply.bytes, NULL);
    view_clients(view, put_client, &request->reply.bytes);
    json_end_array(&request->reply.bytes);
    return HR_OK;
}

struct wanted_client {
    uint32_t id;
    struct buffer *out;
    const struct catalog_state *state;
    bool is_found;
};

static void put_client_if_wanted(void *context, const struct broker_client *client,
                                 const struct session *session)
{
    struct wanted_client *wanted = context;
    struct buffer *out = wanted->out;
    if (client->id != wanted->id)
        return;
    wanted->is_found = true;
    begin_client(out, client, session);
    json_begin_array(out, "consumer_groups");
    LIST_EACH (link, &wanted->state->active_groups) {
        const struct group *group = CONTAINER_OF(link, struct group, active_link);
        if (session == NULL || state_member(group, session->id) == NULL)
            continue;
        json_begin_object(out, NULL);
        json_put_number(out, "stream_id", group->topic->stream->item.id);
        json_put_number(out, "topic_id", group->topic->item.id);
        json_put_number(out, "group_id", group->item.id);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

enum hr_status http_show_client(struct http_request *request, const struct view *view)
{
    struct reference client = url_reference(request->parameters[0]);
    struct wanted_client wanted = {client.id, &request->reply.bytes, view->state, false};
    if (!reference_is_name(client))
        view_clients(view, put_client_if_wanted, &wanted);
    if (wanted.is_found)
        return HR_OK;
    request->field = "client_id";
    return error_set(&request->call.err, HR_NOT_FOUND, "there is no client %s",
                     reference_format(client).text);
}
