#include "catalog/describe.h"

#include "model/stream_options.h"

static struct change_body *begin(struct description *out)
{
    out->body = (struct change_body){0};
    out->storage.size = 0;
    return &out->body;
}

void describe_stream(struct description *out, const struct stream *stream)
{
    struct change_body *body = begin(out);
    body->stream_id = stream->item.id;
    body->stream_created_op = stream->created_op;
    body->created_at = stream->created_us;
    body->name = stream->item.name;
    stream_options_encode_derived(&stream->wraps, &out->storage);
    body->derived_options = buffer_bytes(&out->storage);
}

void describe_partitions(struct description *out, const struct topic *topic)
{
    struct change_body *body = begin(out);
    body->stream_id = topic->stream->item.id;
    body->stream_created_op = topic->stream->created_op;
    body->topic_id = topic->item.id;
    body->topic_created_op = topic->created_op;
    body->partitions_count = topic->partition_count;
}

void describe_topic(struct description *out, const struct topic *topic)
{
    describe_partitions(out, topic);
    out->body.created_at = topic->created_us;
    out->body.name = topic->item.name;
    topic_options_encode(&topic->options, OPTIONS_SET, &out->storage);
    size_t set_size = out->storage.size;
    topic_options_encode(&topic->options, OPTIONS_LEFT_OF_0_10, &out->storage);
    struct reader both = reader_of(buffer_bytes(&out->storage));
    out->body.options = reader_bytes(&both, set_size);
    out->body.derived_options = reader_rest(&both);
}

void describe_group(struct description *out, const struct group *group)
{
    describe_partitions(out, group->topic);
    out->body.group_id = group->item.id;
    out->body.name = group->item.name;
    out->body.consumer_groups_count = item_table_count(&group->topic->groups);
    out->body.members_count = group->member_count;
}

void describe_member(struct description *out, const struct catalog_state *state,
                     const struct group *group, const struct member *member)
{
    describe_group(out, group);
    out->body.member_id = member->id;
    out->body.client_id = state_session(state, member->session)->client_id;
}

void describe_partition_range(struct description *out, uint32_t from, uint32_t to)
{
    for (uint32_t id = from; id < to; id++)
        buffer_put_u32(&out->storage, id);
    out->body.partition_ids = buffer_bytes(&out->storage);
}

void describe_owned_partitions(struct description *out, const struct group *group)
{
    for (uint32_t id = 0; id < group->share_count; id++)
        if (group->shares[id].owner == out->body.member_id)
            buffer_put_u32(&out->storage, id);
    out->body.partition_ids = buffer_bytes(&out->storage);
}

static struct change_body *begin_with_user(struct description *out, const struct user *user)
{
    struct change_body *body = begin(out);
    body->user_id = user->item.id;
    body->user_created_at = user->created_us;
    return body;
}

void describe_user(struct description *out, const struct user *user)
{
    struct change_body *body = begin_with_user(out, user);
    body->name = user->item.name;
    body->status = user->status;
    if (user->has_permissions)
        permissions_encode(&user->permissions, &out->storage);
    body->permissions = buffer_bytes(&out->storage);
}

void describe_token(struct description *out, const struct token *token)
{
    struct change_body *body = begin_with_user(out, token->user);
    body->name = token->name;
    body->expiry = token->expires_us;
}

void describe_session(struct description *out, const struct session *session)
{
    struct change_body *body = begin_with_user(out, session->user);
    body->client_id = session->client_id;
    body->session = session->id;
}
