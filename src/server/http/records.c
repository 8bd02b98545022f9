#include "server/http/records.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/stream_options.h"
#include "server/http/context.h"
#include "server/http/routes.h"
#include "server/http/shapes.h"
#include "server/iggy_terms.h"
#include "json/pairs.h"
#include "json/permissions.h"

void http_put_size(struct buffer *out, const char *key, uint64_t bytes)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%" PRIu64 " B", bytes);
    json_put_string(out, key, text);
}

static void put_usage(struct buffer *out, uint64_t created_us, struct usage usage)
{
    json_put_number(out, "created_at", created_us);
    http_put_size(out, "size", usage.bytes);
    json_put_number(out, "messages_count", usage.messages);
}

static void begin_item(struct buffer *out, const struct item *item, const char *name_key)
{
    json_begin_object(out, NULL);
    json_put_number(out, "id", item->id);
    json_put_text(out, name_key, item->name);
}

/* Frees both blocks. */
static void put_options(struct buffer *out, struct buffer *explicit, struct buffer *derived)
{
    json_put_options(out, "options", buffer_bytes(explicit), buffer_bytes(derived));
    out->failed |= explicit->failed || derived->failed;
    buffer_free(explicit);
    buffer_free(derived);
}

static void put_nodes(struct buffer *out, const char *key)
{
    json_begin_array(out, key);
    json_put_number(out, NULL, IGGY_REPLICA_ID);
    json_end_array(out);
}

static void put_partitions(struct buffer *out, const struct topic *topic, uint64_t op)
{
    json_begin_array(out, "partitions");
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        uint64_t end_offset = 0;
        struct usage usage = view_partition_usage(topic, id, &end_offset);
        json_begin_object(out, NULL);
        json_put_number(out, "id", id);
        put_usage(out, topic->partitions[id].created_us, usage);
        json_put_number(out, "segments_count", usage.segments);
        json_put_number(out, "current_offset", newest_offset(end_offset));
        http_put_context(out, (struct seat_context){
                                  .fence.incarnation = topic->partitions[id].log_id, .op = op});
        put_nodes(out, "members");
        put_nodes(out, "in_sync_members");
        json_end_object(out);
    }
    json_end_array(out);
}

static void begin_topic(struct buffer *out, const struct topic *topic)
{
    const struct topic_options *options = &topic->options;
    begin_item(out, &topic->item, "name");
    put_usage(out, topic->created_us, view_topic_usage(topic));
    json_put_number(out, "message_expiry", topic_options_get(options, TOPIC_EXPIRY));
    json_put_string(out, "compression_algorithm",
                    http_compression.words[topic_options_get(options, TOPIC_COMPRESSION) - 1]);
    json_put_number(out, "max_topic_size", topic_options_get(options, TOPIC_MAX_SIZE));
    json_put_number(out, "partitions_count", topic->partition_count);
    struct buffer explicit = {0};
    struct buffer derived = {0};
    topic_options_encode(options, OPTIONS_SET, &explicit);
    topic_options_encode(options, OPTIONS_LEFT_OF_0_10, &derived);
    put_options(out, &explicit, &derived);
}

static void put_topic_details(struct buffer *out, const struct topic *topic, uint64_t op)
{
    begin_topic(out, topic);
    put_partitions(out, topic, op);
    json_end_object(out);
}

static void put_topics(struct buffer *out, const char *key, const struct stream *stream)
{
    json_begin_array(out, key);
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;) {
        begin_topic(out, topic);
        json_end_object(out);
    }
    json_end_array(out);
}

static void put_stream(struct buffer *out, const struct stream *stream, bool with_details)
{
    begin_item(out, &stream->item, "name");
    put_usage(out, stream->created_us, view_stream_usage(stream));
    json_put_number(out, "topics_count", item_table_count(&stream->topics));
    struct buffer derived = {0};
    stream_options_encode_derived(&stream->wraps, &derived);
    put_options(out, &(struct buffer){0}, &derived);
    if (with_details)
        put_topics(out, "topics", stream);
    json_end_object(out);
}

static void put_member(struct buffer *out, const struct group *group, uint32_t member_id)
{
    uint32_t count = 0;
    json_begin_object(out, NULL);
    json_put_number(out, "id", member_id);
    json_begin_array(out, "partitions");
    for (uint32_t id = 0; id < group->share_count; id++) {
        if (group->shares[id].owner == member_id) {
            json_put_number(out, NULL, id);
            count++;
        }
    }
    json_end_array(out);
    json_put_number(out, "partitions_count", count);
    json_end_object(out);
}

static void put_group(struct buffer *out, const struct group *group, bool with_details)
{
    begin_item(out, &group->item, "name");
    json_put_number(out, "partitions_count", group->topic->partition_count);
    json_put_number(out, "members_count", group->member_count);
    if (with_details) {
        json_begin_array(out, "members");
        for (uint32_t i = 0; i < group->member_count; i++)
            put_member(out, group, group->members[i].id);
        json_end_array(out);
    }
    json_end_object(out);
}

static void put_user(struct buffer *out, const struct user *user, bool with_details)
{
    begin_item(out, &user->item, "username");
    json_put_number(out, "created_at", user->created_us);
    json_put_string(out, "status", shape_user_status.words[user->status - 1]);
    json_put_options(out, "options", (struct bytes){0}, (struct bytes){0});
    if (with_details)
        json_put_permissions(out, "permissions", user->has_permissions ? &user->permissions : NULL);
    json_end_object(out);
}

void http_put_found(struct buffer *out, const struct found *found, uint64_t op)
{
    if (found->group != NULL)
        put_group(out, found->group, true);
    else if (found->topic != NULL)
        put_topic_details(out, found->topic, op);
    else if (found->stream != NULL)
        put_stream(out, found->stream, true);
    else if (found->user != NULL)
        put_user(out, found->user, true);
}

enum hr_status http_show_found(struct http_request *request, const struct view *view)
{
    http_put_found(&request->reply.bytes, &view->found, view->state->head.op);
    return HR_OK;
}

enum hr_status http_show_streams(struct http_request *request, const struct view *view)
{
    json_begin_array(&request->reply.bytes, NULL);
    for (const struct stream *stream = NULL; (stream = state_next_stream(view->state, stream));)
        put_stream(&request->reply.bytes, stream, false);
    json_end_array(&request->reply.bytes);
    return HR_OK;
}

enum hr_status http_show_topics(struct http_request *request, const struct view *view)
{
    put_topics(&request->reply.bytes, NULL, view->found.stream);
    return HR_OK;
}

enum hr_status http_show_groups(struct http_request *request, const struct view *view)
{
    json_begin_array(&request->reply.bytes, NULL);
    for (const struct group *group = NULL; (group = state_next_group(view->found.topic, group));)
        put_group(&request->reply.bytes, group, false);
    json_end_array(&request->reply.bytes);
    return HR_OK;
}

enum hr_status http_show_users(struct http_request *request, const struct view *view)
{
    json_begin_array(&request->reply.bytes, NULL);
    for (const struct user *user = NULL; (user = state_next_user(view->state, user)) != NULL;)
        put_user(&request->reply.bytes, user, false);
    json_end_array(&request->reply.bytes);
    return HR_OK;
}

enum hr_status http_show_tokens(struct http_request *request, const struct view *view)
{
    struct buffer *out = &request->reply.bytes;
    json_begin_array(out, NULL);
    MAP_EACH (entry, &view->found.session->user->tokens) {
        const struct token *token = CONTAINER_OF(entry, struct token, by_name);
        json_begin_object(out, NULL);
        json_put_text(out, "name", token->name);
        if (token->expires_us != 0)
            json_put_number(out, "expiry_at", token->expires_us);
        else
            json_put_null(out, "expiry_at");
        json_end_object(out);
    }
    json_end_array(out);
    return HR_OK;
}
