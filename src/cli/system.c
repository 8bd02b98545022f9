/* `headrace client`, `headrace stats` and `headrace ping`. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"
#include "command/show.h"

static const struct field client_columns[] = {
    {"id", "id", AS_NUMBER},
    {"user", "user", AS_TEXT},
    {"address", "address", AS_TEXT},
    {"transport", "transport", AS_TEXT},
    {"groups", "group_count", AS_NUMBER},
    {0},
};

/* `users` has those whose names are known. Any other goes by its id. */
static void describe_client(struct json_object *out, const struct hr_connection_info *client,
                            const struct hr_user_info *users)
{
    while (users != NULL && users->id != client->user_id)
        users = users->next;
    struct name_path id = name_path(hr_by_id(client->user_id), NULL);
    const char *name = users != NULL ? users->name : id.text;
    put_number(out, "id", client->id);
    put_number(out, "user_id", client->is_logged_in ? client->user_id : UINT64_MAX);
    put_text(out, "user", client->is_logged_in ? name : NULL);
    put_text(out, "address", client->address);
    put_text(out, "transport", client->transport);
    put_number(out, "group_count", client->group_count);
}

static enum hr_status list_clients(struct call *call, struct hr_error *err)
{
    const struct hr_connection_info *clients;
    enum hr_status status = hr_connection_list(call->client, &clients, err);
    if (status != HR_OK)
        return status;
    const struct hr_user_info *users = NULL;
    (void)hr_user_list(call->client, &users, NULL);
    struct json_object *rows = document_array();
    for (const struct hr_connection_info *client = clients; client != NULL; client = client->next)
        describe_client(append_object(rows), client, users);
    hr_info_free(users);
    hr_info_free(clients);
    show_table(call, rows, client_columns);
    return HR_OK;
}

/* Frees `client`. */
static void show_client(const struct call *call, const struct hr_connection_info *client)
{
    static const struct field columns[] = {{"stream-id", "stream_id", AS_NUMBER},
                                           {"topic-id", "topic_id", AS_NUMBER},
                                           {"group-id", "group_id", AS_NUMBER},
                                           {0}};
    const struct hr_user_info *user = NULL;
    (void)hr_user_get(call->client, hr_by_id(client->user_id), &user, NULL);
    struct json_object *record = document_object();
    describe_client(record, client, user);
    struct json_object *rows = put_array(record, "groups");
    for (const struct hr_membership_info *at = client->groups; at != NULL; at = at->next) {
        struct json_object *row = append_object(rows);
        put_number(row, "stream_id", at->stream_id);
        put_number(row, "topic_id", at->topic_id);
        put_number(row, "group_id", at->group_id);
    }
    hr_info_free(user);
    hr_info_free(client);
    show_record(call, record, client_columns, "groups", columns);
}

static enum hr_status get_client(struct call *call, struct hr_error *err)
{
    const char *word = call->operands[0];
    uint64_t id = 0;
    if (word != NULL &&
        (!units_parse_count(bytes_of_text(word + (word[0] == '@')), &id) || id > UINT32_MAX))
        return error_set(err, HR_INVALID_ARGUMENT, "expected an id from `headrace client list`");
    const struct hr_connection_info *client;
    enum hr_status status = word != NULL
                                ? hr_connection_get(call->client, (uint32_t)id, &client, err)
                                : hr_connection_get_own(call->client, &client, err);
    if (status == HR_NOT_FOUND)
        error_format(err, status, "there is no client %" PRIu64 "; see `headrace client list`", id);
    if (status == HR_OK)
        show_client(call, client);
    return status;
}

static const struct field stats_fields[] = {
    {"version", "server_version", AS_TEXT},
    {"host", "host", AS_TEXT},
    {"process", "process_id", AS_NUMBER},
    {"started", "started_us", AS_TIME},
    {"streams", "stream_count", AS_NUMBER},
    {"topics", "topic_count", AS_NUMBER},
    {"partitions", "partition_count", AS_NUMBER},
    {"segments", "segment_count", AS_NUMBER},
    {"messages", "message_count", AS_NUMBER},
    {"size", "message_bytes", AS_SIZE},
    {"groups", "group_count", AS_NUMBER},
    {"clients", "client_count", AS_NUMBER},
    {"cpu", "cpu_percent", AS_PERCENT},
    {"memory", "memory", AS_SIZE},
    {"threads", "thread_count", AS_NUMBER},
    {"disk read", "bytes_read", AS_SIZE},
    {"disk written", "bytes_written", AS_SIZE},
    {"disk free", "disk_free", AS_SIZE},
    {0},
};

static enum hr_status show_stats(struct call *call, struct hr_error *err)
{
    const struct hr_stats_info *stats;
    enum hr_status status = hr_server_stats(call->client, &stats, err);
    if (status != HR_OK)
        return status;
    struct json_object *out = document_object();
    put_text(out, "server_version", stats->server_version);
    put_text(out, "host", stats->host);
    put_text(out, "os", stats->os);
    put_text(out, "os_version", stats->os_version);
    put_text(out, "kernel_version", stats->kernel_version);
    put_number(out, "process_id", stats->process_id);
    put_number(out, "started_us", stats->started_us);
    put_number(out, "run_time_us", stats->run_time_us);
    put_number(out, "stream_count", stats->stream_count);
    put_number(out, "topic_count", stats->topic_count);
    put_number(out, "partition_count", stats->partition_count);
    put_number(out, "segment_count", stats->segment_count);
    put_number(out, "message_count", stats->message_count);
    put_number(out, "message_bytes", stats->message_bytes);
    put_number(out, "group_count", stats->group_count);
    put_number(out, "client_count", stats->client_count);
    put_real(out, "cpu_percent", stats->cpu_percent);
    put_real(out, "machine_cpu_percent", stats->machine_cpu_percent);
    put_number(out, "memory", stats->memory);
    put_number(out, "machine_memory", stats->machine_memory);
    put_number(out, "machine_memory_available", stats->machine_memory_available);
    put_number(out, "thread_count", stats->thread_count);
    put_number(out, "bytes_read", stats->bytes_read);
    put_number(out, "bytes_written", stats->bytes_written);
    put_number(out, "disk_free", stats->disk_free);
    put_number(out, "disk_size", stats->disk_size);
    hr_info_free(stats);
    show_record(call, out, stats_fields, NULL, NULL);
    return HR_OK;
}

static enum hr_status ping(struct call *call, struct hr_error *err)
{
    uint64_t started_us = clock_steady_us();
    enum hr_status status = hr_ping(call->client, err);
    uint64_t elapsed_us = clock_steady_us() - started_us;
    if (status != HR_OK)
        return status;
    if (call->json) {
        struct json_object *record = document_object();
        put_number(record, "round_trip_us", elapsed_us);
        document_print(record);
    } else {
        (void)printf("The server answered in %.3f ms.\n", (double)elapsed_us / MILLISECOND_US);
    }
    return HR_OK;
}

/* clang-format off */
static const struct command client_verbs[] = {
    {"list", "", "List the server's connections", list_clients, LIST_SYNONYMS,
     .examples = "headrace client list"},
    {"get", "[ID]", "Show a connection and its groups; by default this one", get_client,
     SYNONYMS("describe", "show", "me"),
     .examples = "headrace client get"},
    {0},
};

const struct command client_command = {
    "client", .summary = "See who is connected", .verbs = client_verbs};

const struct command stats_command = {
    "stats", "", "Show what the server holds and uses", show_stats, SYNONYMS("status", "info"),
    .examples = "headrace stats\n"
                "headrace stats --json"};

const struct command ping_command = {
    "ping", "", "Check that the server answers and accepts the login", ping, SYNONYMS("health"),
    .examples = "headrace ping --timeout 2s"};
/* clang-format on */
