/* The commands about the server itself and its clients. */
#include "model/stream_options.h"
#include "server/iggy/commands.h"

enum { ROLE_LEADER = 0, NODE_HEALTHY = 0 };

static void put_text(struct buffer *out, const char *text)
{
    buffer_put_sized32(out, bytes_of_text(text));
}

static void put_float(struct buffer *out, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    buffer_put_u32(out, bits);
}

static uint32_t capped(uint64_t value)
{
    return (uint32_t)MIN(value, UINT32_MAX);
}

void show_stats(struct request *request, const struct view *view)
{
    struct buffer *out = &request->reply.bytes;
    struct totals totals = view_totals(view);
    struct process *process = request->peer->base.front->process;
    struct process_figures now = process_measure(process);
    buffer_put_u32(out, process->id);
    put_float(out, now.cpu_percent);
    put_float(out, now.machine_cpu_percent);
    buffer_put_u64(out, now.resident_bytes);
    buffer_put_u64(out, now.machine_bytes);
    buffer_put_u64(out, now.available_bytes);
    buffer_put_u64(out, now.running_us);
    buffer_put_u64(out, process->started_us);
    buffer_put_u64(out, now.read_bytes);
    buffer_put_u64(out, now.written_bytes);
    buffer_put_u64(out, totals.usage.bytes);
    buffer_put_u32(out, totals.streams);
    buffer_put_u32(out, totals.topics);
    buffer_put_u32(out, capped(totals.usage.partitions));
    buffer_put_u32(out, capped(totals.usage.segments));
    buffer_put_u64(out, totals.usage.messages);
    buffer_put_u32(out, totals.clients);
    buffer_put_u32(out, totals.groups);
    put_text(out, process->machine.nodename);
    put_text(out, process->os_name);
    put_text(out, process->os_version);
    put_text(out, process->machine.release);
    bool is_0_9 = request->dialect == IGGY_0_9;
    put_text(out, is_0_9 ? IGGY_SERVER_VERSION : IGGY_0_10_SERVER_VERSION);
    buffer_put_u32(out, is_0_9 ? IGGY_SERVER_SEMVER : IGGY_0_10_SERVER_SEMVER);
    buffer_put_u32(out, 0); /* cache entries: the only cache is the kernel's */
    buffer_put_u32(out, now.threads);
    buffer_put_u64(out, totals.space.free_bytes);
    buffer_put_u64(out, totals.space.total_bytes);
    if (!is_0_9) {
        buffer_put_u64(out, now.open_files);
        buffer_put_u64(out, now.open_files_max);
    }
}

void show_cluster(struct request *request, const struct view *view)
{
    (void)view;
    struct buffer *out = &request->reply.bytes;
    put_text(out, IGGY_CLUSTER_NAME);
    buffer_put_u32(out, 1);
    if (request->dialect != IGGY_0_9)
        buffer_put_u8(out, IGGY_REPLICA_ID);
    put_text(out, IGGY_NODE_NAME);
    put_text(out, address_format_host(&request->peer->base.local).text);
    buffer_put_u16(out, address_port(&request->peer->base.local));
    buffer_put_u16(out, 0); /* QUIC is off */
    buffer_put_u16(out, request->peer->base.front->http_port);
    buffer_put_u16(out, 0); /* and so is WebSocket */
    buffer_put_u8(out, ROLE_LEADER);
    buffer_put_u8(out, NODE_HEALTHY);
}

static void put_client(void *out, const struct broker_client *client, const struct session *session)
{
    buffer_put_u32(out, client->id);
    buffer_put_u32(out, session != NULL ? session->user->item.id : UINT32_MAX);
    buffer_put_u8(out, (uint8_t)client->transport);
    put_text(out, client->address);
    buffer_put_u32(out, session != NULL ? session->membership_count : 0);
}

struct wanted_client {
    uint32_t id;
    struct buffer *out;
    const struct catalog_state *state;
};

static void put_client_if_wanted(void *context, const struct broker_client *client,
                                 const struct session *session)
{
    const struct wanted_client *wanted = context;
    if (client->id != wanted->id)
        return;
    put_client(wanted->out, client, session);
    LIST_EACH (link, &wanted->state->active_groups) {
        const struct group *group = CONTAINER_OF(link, struct group, active_link);
        if (session == NULL || state_member(group, session->id) == NULL)
            continue;
        buffer_put_u32(wanted->out, group->topic->stream->item.id);
        buffer_put_u32(wanted->out, group->topic->item.id);
        buffer_put_u32(wanted->out, group->item.id);
    }
}

void show_me(struct request *request, const struct view *view)
{
    const struct broker_client *client = &request->peer->base.client;
    put_client_if_wanted(&(struct wanted_client){client->id, &request->reply.bytes, view->state},
                         client, view->found.session);
}

void show_client(struct request *request, const struct view *view)
{
    view_clients(
        view, put_client_if_wanted,
        &(struct wanted_client){request->change.count, &request->reply.bytes, view->state});
}

void show_clients(struct request *request, const struct view *view)
{
    view_clients(view, put_client, &request->reply.bytes);
}

void handle_snapshot(struct request *request)
{
    enum hr_status status = request_check_access(request, ACTION_READ_SERVER);
    if (status == HR_OK)
        status = error_set(&request->call.err, HR_UNSUPPORTED, "there is no diagnostic snapshot");
    request_answer(request, status);
}

/* False after the last. */
static bool describe_option(const struct request *request, enum resource_scope scope, size_t index,
                            struct option_description *out, unsigned *out_flags)
{
    if (request->dialect != IGGY_0_9)
        return resource_options_describe(scope, index, out, out_flags);
    if (scope == RESOURCE_TOPIC && index < TOPIC_OPTION_COUNT)
        topic_options_describe((enum topic_option)index, out);
    else if (scope == RESOURCE_STREAM && index < STREAM_OPTION_COUNT &&
             broker_can_encrypt(request->peer->base.front->broker))
        stream_options_describe(index, out);
    else
        return false;
    return true;
}

void handle_describe_options(struct request *request)
{
    enum resource_scope scope = request_read_scope(&request->body);
    if (!request_body_is_sound(request))
        return;
    struct buffer *out = &request->reply.bytes;
    uint32_t count = 0;
    unsigned flags = 0;
    buffer_put_u32(out, count);
    for (struct option_description option; describe_option(request, scope, count, &option, &flags);
         count++) {
        buffer_put_sized8(out, bytes_of_text(option.key));
        buffer_put_u8(out, option.default_value.kind);
        if (request->dialect != IGGY_0_9)
            buffer_put_u8(out, (uint8_t)flags);
        buffer_put_sized32(out, option.default_value.bytes);
        put_text(out, option.meaning);
    }
    if (!out->failed)
        store_u32(out->data + IGGY_HEADER_BYTES, count);
    request_answer(request, request_check_access(request, ACTION_READ_OWN));
}
