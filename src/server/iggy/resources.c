/* The commands that read and change the catalog. */
#include "server/iggy/commands.h"
#include "server/iggy/records.h"

static void read_field(struct reader *r, char field, struct broker_change *out)
{
    switch (field) {
    case 'S':
        out->place.stream = iggy_read_reference(r);
        break;
    case 'T':
        out->place.topic = iggy_read_reference(r);
        break;
    case 'G':
        out->place.group = iggy_read_reference(r);
        break;
    case 'U':
        out->place.user = iggy_read_reference(r);
        break;
    case 'n':
        out->name = iggy_read_name(r);
        break;
    case 'o':
        out->options = reader_rest(r);
        break;
    case 'c':
    case 'C':
        out->count = reader_u32(r);
        out->is_kafka = field == 'C';
        break;
    case 'p':
        out->partition = reader_u32(r);
        break;
    case 'l':
        out->lifetime_us = reader_u64(r);
        break;
    case 'w':
        out->password = reader_sized8(r);
        break;
    case 'W':
        out->old_password = reader_sized8(r);
        break;
    case 's':
        out->user_status = reader_u8(r);
        reader_require(r, out->user_status != 0);
        break;
    default:
        out->permissions = reader_sized32(r);
        reader_require(r, out->permissions.size > 0);
    }
}

static struct broker_change change_of(const struct request *request)
{
    return (struct broker_change){.call = request->call,
                                  .action = request->command->action,
                                  .request_number = request_retry_number(request),
                                  .request_kind = request->header.operation};
}

/* Reads too leave their fields in `request->change`. */
static bool read_fields(struct request *request)
{
    request->change = change_of(request);
    for (const char *field = request->command->fields; *field != '\0'; field++) {
        bool is_optional = *field == '?';
        field += is_optional;
        if (!is_optional || reader_flag(&request->body))
            read_field(&request->body, *field, &request->change);
    }
    return request_body_is_sound(request);
}

static void describe_created(struct broker_change *change, const struct found *found)
{
    struct request *request = request_of(&change->call);
    struct buffer *out = &request->reply.bytes;
    struct record_writer writer = {out, request->dialect, change->op,
                                   request->peer->has_extensions};
    if (found->stream != NULL)
        put_stream(writer, found->stream);
    else if (found->topic != NULL)
        put_topic(writer, found->topic, true);
    else if (found->group != NULL)
        put_group(out, found->group, true);
    else if (found->user != NULL)
        put_user(writer, found->user, true);
    else if (change->action == ACTION_CREATE_TOKEN)
        buffer_put_sized8(out, bytes_of_text(change->token.text));
}

static void after_change(struct broker_call *call)
{
    struct request *request = request_of(call);
    request->commit = request->change.op;
    explicit_bzero(&request->change.token, sizeof request->change.token);
    request_answer(request, call->status);
}

void handle_change(struct request *request)
{
    if (!read_fields(request))
        return;
    request->call.done = after_change;
    request->change.describe = describe_created;
    broker_change(&request->change);
}

static void after_update(struct broker_call *call)
{
    buffer_free(&request_of(call)->update.patch.topic_options);
    after_change(call);
}

static struct bytes read_resets(struct reader *body)
{
    uint8_t count = reader_u8(body);
    struct reader from = *body;
    while (count-- > 0)
        reader_sized8(body);
    return (struct bytes){from.next, from.left - body->left};
}

void handle_update_resource(struct request *request)
{
    struct reader *body = &request->body;
    struct broker_change *change = &request->update.change;
    struct resource_patch *patch = &request->update.patch;
    enum resource_scope scope = request_read_scope(body);
    *change = change_of(request);
    read_field(body, scope == RESOURCE_USER ? 'U' : 'S', change);
    if (scope == RESOURCE_TOPIC) {
        read_field(body, 'T', change);
        change->action = ACTION_UPDATE_TOPIC;
    } else {
        change->action = scope == RESOURCE_USER ? ACTION_UPDATE_USER : ACTION_UPDATE_STREAM;
    }
    struct bytes resets = read_resets(body);
    struct bytes set = reader_rest(body);
    if (!request_body_is_sound(request))
        return;
    change->refusal = resource_patch_read(scope, set, resets, patch, &change->call.err);
    change->call.done = after_update;
    broker_change_take_patch(change, patch);
    broker_change(change);
}

/* For most reads, what is missing is an empty success. */
static bool is_empty_success(const struct request *request, enum hr_status status)
{
    uint32_t code = request->command->code;
    if (status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND)
        return code != IGGY_GET_GROUP && code != IGGY_GET_GROUPS && code != IGGY_SYNC_GROUP &&
               code != EXTENSION_ROUTE && code != IGGY_GET_ROUTE;
    return status == HR_USER_NOT_FOUND || status == HR_GROUP_NOT_FOUND;
}

void handle_read(struct request *request)
{
    if (!read_fields(request))
        return;
    struct view view;
    enum hr_status status = view_open(&view, &request->peer->base.client, request->command->action,
                                      &request->change.place, &request->call.err);
    if (status == HR_OK) {
        request->command->show(request, &view);
        view_close(&view);
        status = request->call.status;
    } else if (is_empty_success(request, status)) {
        status = HR_OK;
        if (request->command->code == IGGY_GET_TOPICS)
            buffer_put_u32(&request->reply.bytes, 0);
    }
    request_answer(request, status);
}

static struct record_writer writer_of(struct request *request, const struct view *view)
{
    return (struct record_writer){&request->reply.bytes, request->dialect, view->state->head.op,
                                  request->peer->has_extensions};
}

void show_user(struct request *request, const struct view *view)
{
    put_user(writer_of(request, view), view->found.user, true);
}

void show_users(struct request *request, const struct view *view)
{
    for (const struct user *user = NULL; (user = state_next_user(view->state, user)) != NULL;)
        put_user(writer_of(request, view), user, false);
}

void show_tokens(struct request *request, const struct view *view)
{
    MAP_EACH (entry, &view->found.session->user->tokens) {
        const struct token *token = CONTAINER_OF(entry, struct token, by_name);
        buffer_put_sized8(&request->reply.bytes, token->name);
        buffer_put_u64(&request->reply.bytes, token->expires_us);
    }
}

static void put_topics(struct record_writer writer, const struct stream *stream)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
        put_topic(writer, topic, false);
}

void show_stream(struct request *request, const struct view *view)
{
    put_stream(writer_of(request, view), view->found.stream);
    put_topics(writer_of(request, view), view->found.stream);
}

void show_streams(struct request *request, const struct view *view)
{
    for (const struct stream *stream = NULL; (stream = state_next_stream(view->state, stream));)
        put_stream(writer_of(request, view), stream);
}

void show_topic(struct request *request, const struct view *view)
{
    put_topic(writer_of(request, view), view->found.topic, true);
}

void show_kafka_name(struct request *request, const struct view *view)
{
    buffer_put_sized8(&request->reply.bytes, view->found.topic->options.kafka_name);
}

void show_topics(struct request *request, const struct view *view)
{
    buffer_put_u32(&request->reply.bytes, item_table_count(&view->found.stream->topics));
    put_topics(writer_of(request, view), view->found.stream);
}

void show_group(struct request *request, const struct view *view)
{
    put_group(&request->reply.bytes, view->found.group, true);
}

void show_groups(struct request *request, const struct view *view)
{
    for (const struct group *group = NULL; (group = state_next_group(view->found.topic, group));)
        put_group(&request->reply.bytes, group, false);
}

void show_assignment(struct request *request, const struct view *view)
{
    const struct group *group = view->found.group;
    const struct member *member = state_member(group, view->found.session->id);
    if (member == NULL)
        return;
    buffer_put_u64(&request->reply.bytes, group->generation);
    put_partitions_of(&request->reply.bytes, group, member->id, true);
}
