#include "connect/sources/fluss/cluster.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/text.h"

/* Each may take `poll_timeout`, while no rows are read. The next call goes on with the others. */
enum { SERVERS_PER_CALL = 2 };

void fluss_cluster_free(struct fluss_cluster *cluster)
{
    for (size_t i = 0; i < cluster->server_count; i++) {
        fluss_link_close(&cluster->servers[i]->link);
        free(cluster->servers[i]);
    }
    fluss_link_close(&cluster->control);
    buffer_free(&cluster->wire.frame);
}

/* Empty past the last. */
static struct bytes choice_at(const struct fluss_cluster *cluster, size_t index)
{
    struct bytes rest = bytes_of_text(cluster->wire.settings->bootstrap_servers);
    while (rest.size > 0) {
        struct bytes address = text_trim(text_cut(&rest, ','));
        if (index-- == 0)
            return address;
    }
    for (size_t i = 0; i < cluster->server_count; i++) {
        if (cluster->servers[i]->is_listed && index-- == 0)
            return bytes_of_text(cluster->servers[i]->address);
    }
    return (struct bytes){0};
}

/* A server that is still starting refuses what another would answer. */
static bool is_settled(const struct fluss_link *link, enum hr_status status)
{
    return link->is_open
               ? status != HR_SERVER_ERROR
               : status == HR_BAD_CREDENTIALS || status == HR_UNSUPPORTED || status == HR_CANCELLED;
}

static enum hr_status ask(struct fluss_cluster *cluster, enum fluss_call call,
                          const ProtobufCMessage *request, void **out, struct hr_error *err)
{
    struct fluss_link *link = &cluster->control;
    enum hr_status status =
        link->is_open ? fluss_link_call(link, call, request, out, err) : HR_DISCONNECTED;
    if (is_settled(link, status))
        return status;
    size_t choices = 1;
    while (choice_at(cluster, choices).size > 0)
        choices++;
    /* A start has no next call to go on with, so it tries them all. */
    size_t tries = cluster->server_count > 0 ? SERVERS_PER_CALL : choices;
    for (; tries > 0 && !is_settled(link, status); tries--) {
        struct bytes address = choice_at(cluster, cluster->next_choice++ % choices);
        status = fluss_link_open(link, &cluster->wire, address, err);
        if (status == HR_OK)
            status = fluss_link_call(link, call, request, out, err);
    }
    return status;
}

static Pb__Path path_of(const struct fluss_cluster *cluster)
{
    Pb__Path path = PB__PATH__INIT;
    path.database = cluster->wire.settings->database;
    path.table = cluster->wire.settings->table;
    return path;
}

static enum hr_status ask_about_table(struct fluss_cluster *cluster, enum fluss_call call,
                                      void **out, struct hr_error *err)
{
    Pb__Path path = path_of(cluster);
    Pb__PathRequest request = PB__PATH_REQUEST__INIT;
    request.path = &path;
    return ask(cluster, call, &request.base, out, err);
}

enum hr_status fluss_cluster_table(struct fluss_cluster *cluster, Pb__TableReply **out,
                                   struct hr_error *err)
{
    void *reply = NULL;
    enum hr_status status = ask_about_table(cluster, FLUSS_CALL_TABLE, &reply, err);
    *out = reply;
    return status;
}

enum hr_status fluss_cluster_schema(struct fluss_cluster *cluster, uint16_t id,
                                    Pb__SchemaReply **out, struct hr_error *err)
{
    Pb__Path path = path_of(cluster);
    Pb__SchemaRequest request = PB__SCHEMA_REQUEST__INIT;
    request.path = &path;
    request.has_schema_id = true;
    request.schema_id = id;
    void *reply = NULL;
    enum hr_status status = ask(cluster, FLUSS_CALL_SCHEMA, &request.base, &reply, err);
    *out = reply;
    return status;
}

static struct fluss_server *find_or_add(struct fluss_cluster *cluster, int32_t id)
{
    for (size_t i = 0; i < cluster->server_count; i++) {
        if (cluster->servers[i]->id == id)
            return cluster->servers[i];
    }
    struct fluss_server *server =
        cluster->server_count < FLUSS_SERVERS_MAX ? calloc(1, sizeof *server) : NULL;
    if (server != NULL) {
        server->id = id;
        cluster->servers[cluster->server_count++] = server;
    }
    return server;
}

static enum hr_status list_servers(struct fluss_cluster *cluster, const Pb__MetadataReply *reply,
                                   struct hr_error *err)
{
    for (size_t i = 0; i < cluster->server_count; i++)
        cluster->servers[i]->is_listed = false;
    for (size_t i = 0; i < reply->n_servers; i++) {
        const Pb__Server *listed = reply->servers[i];
        struct fluss_server *server = find_or_add(cluster, listed->id);
        if (server == NULL)
            return error_set(err, HR_TOO_LARGE, "no room for more than %zu tablet servers",
                             cluster->server_count);
        bool needs_brackets = strchr(listed->host, ':') != NULL && listed->host[0] != '[';
        (void)snprintf(server->address, sizeof server->address,
                       needs_brackets ? "[%s]:%d" : "%s:%d", listed->host, listed->port);
        server->is_listed = true;
    }
    return HR_OK;
}

/* The ids go to free(). */
static enum hr_status add_partitions(struct fluss_cluster *cluster, Pb__MetadataRequest *request,
                                     struct hr_error *err)
{
    void *unpacked = NULL;
    enum hr_status status = ask_about_table(cluster, FLUSS_CALL_PARTITIONS, &unpacked, err);
    if (status != HR_OK)
        return status;
    const Pb__PartitionsReply *reply = unpacked;
    request->partition_ids = calloc(reply->n_partitions + 1, sizeof *request->partition_ids);
    for (size_t i = 0; request->partition_ids != NULL && i < reply->n_partitions; i++)
        request->partition_ids[request->n_partition_ids++] = reply->partitions[i]->id;
    arena_free(reply);
    return request->partition_ids != NULL ? HR_OK : error_no_memory(err);
}

enum hr_status fluss_cluster_leaders(struct fluss_cluster *cluster, bool is_partitioned,
                                     Pb__MetadataReply **out, struct hr_error *err)
{
    Pb__Path path = path_of(cluster), *paths = &path;
    Pb__MetadataRequest request = PB__METADATA_REQUEST__INIT;
    request.paths = &paths;
    request.n_paths = 1;
    void *unpacked = NULL;
    enum hr_status status = is_partitioned ? add_partitions(cluster, &request, err) : HR_OK;
    if (status == HR_OK)
        status = ask(cluster, FLUSS_CALL_METADATA, &request.base, &unpacked, err);
    free(request.partition_ids);
    if (status != HR_OK)
        return status;
    Pb__MetadataReply *reply = unpacked;
    /* One that is left out would count as dropped. */
    if (reply->n_partitions != request.n_partition_ids)
        status = error_set(err, HR_SERVER_ERROR, "Fluss describes %zu of the %zu partitions",
                           reply->n_partitions, request.n_partition_ids);
    else
        status = list_servers(cluster, reply, err);
    if (status == HR_OK)
        *out = reply;
    else
        arena_free(reply);
    return status;
}

struct fluss_server *fluss_cluster_server(const struct fluss_cluster *cluster, int32_t id)
{
    for (size_t i = 0; i < cluster->server_count; i++) {
        if (cluster->servers[i]->id == id && cluster->servers[i]->is_listed)
            return cluster->servers[i];
    }
    return NULL;
}
