#include "server/iggy/records.h"

#include "model/stream_options.h"

void store_context(uint8_t out[CONTEXT_BYTES], struct seat_context context)
{
    store_u64(out, context.fence.incarnation);
    store_u64(out + 8, context.fence.owner_generation);
    store_u64(out + 16, context.op);
}

void put_context(struct buffer *out, struct seat_context context)
{
    uint8_t *at = buffer_extend(out, CONTEXT_BYTES);
    if (at != NULL)
        store_context(at, context);
}

void put_stream(struct record_writer writer, const struct stream *stream)
{
    struct buffer *out = writer.out;
    struct usage usage = view_stream_usage(stream);
    buffer_put_u32(out, stream->item.id);
    buffer_put_u64(out, stream->created_us);
    buffer_put_u32(out, item_table_count(&stream->topics));
    buffer_put_u64(out, usage.bytes);
    buffer_put_u64(out, usage.messages);
    buffer_put_sized8(out, stream->item.name);
    if (writer.dialect != IGGY_0_9)
        buffer_put_u32(out, 0); /* none is ever set; those below are derived */
    size_t options = buffer_begin_sized32(out);
    /* To a 0.9 client, a stream without a key looks just as it does on Iggy 0.9. */
    if (stream->wraps.count > 0 || writer.dialect != IGGY_0_9)
        stream_options_encode_derived(&stream->wraps, out);
    buffer_end_sized32(out, options);
}

static void put_options(struct buffer *out, const struct topic_options *options,
                        enum option_choice choice)
{
    size_t block = buffer_begin_sized32(out);
    topic_options_encode(options, choice, out);
    buffer_end_sized32(out, block);
}

static void put_partition(struct record_writer writer, const struct topic *topic, uint32_t id)
{
    struct buffer *out = writer.out;
    uint64_t end_offset = 0;
    struct usage usage = view_partition_usage(topic, id, &end_offset);
    buffer_put_u32(out, id);
    buffer_put_u64(out, topic->partitions[id].created_us);
    buffer_put_u32(out, (uint32_t)usage.segments);
    buffer_put_u64(out, newest_offset(end_offset));
    buffer_put_u64(out, usage.bytes);
    buffer_put_u64(out, usage.messages);
    if (writer.dialect != IGGY_0_9)
        put_context(out, (struct seat_context){.fence.incarnation = topic->partitions[id].log_id,
                                               .op = writer.op});
    /* The nodes that hold it, and those of them that are in sync. */
    static const uint8_t replicas[] = {1, IGGY_REPLICA_ID, 1, IGGY_REPLICA_ID};
    if (writer.dialect == IGGY_0_10)
        buffer_put(out, replicas, sizeof replicas);
}

void put_topic(struct record_writer writer, const struct topic *topic, bool with_details)
{
    struct buffer *out = writer.out;
    struct usage usage = view_topic_usage(topic);
    buffer_put_u32(out, topic->item.id);
    buffer_put_u64(out, topic->created_us);
    buffer_put_u32(out, topic->partition_count);
    if (writer.dialect == IGGY_0_9) {
        buffer_put_u64(out, topic_options_get(&topic->options, TOPIC_EXPIRY));
        buffer_put_u8(out, (uint8_t)topic_options_get(&topic->options, TOPIC_COMPRESSION));
        buffer_put_u64(out, topic_options_get(&topic->options, TOPIC_MAX_SIZE));
    }
    buffer_put_u64(out, usage.bytes);
    buffer_put_u64(out, usage.messages);
    buffer_put_sized8(out, topic->item.name);
    put_options(out, &topic->options, OPTIONS_SET);
    put_options(out, &topic->options,
                writer.dialect == IGGY_0_9 && !writer.is_ours ? OPTIONS_LEFT_OF_0_9
                                                              : OPTIONS_LEFT_OF_0_10);
    for (uint32_t id = 0; with_details && id < topic->partition_count; id++)
        put_partition(writer, topic, id);
}

void put_partitions_of(struct buffer *out, const struct group *group, uint32_t member_id,
                       bool only_pollable)
{
    buffer_put_u32(out, 0);
    size_t first = out->size;
    for (uint32_t id = 0; id < group->share_count; id++)
        if (only_pollable ? group_may_poll(group, member_id, id)
                          : group->shares[id].owner == member_id)
            buffer_put_u32(out, id);
    if (!out->failed)
        store_u32(out->data + first - 4, (uint32_t)((out->size - first) / 4));
}

void put_group(struct buffer *out, const struct group *group, bool with_details)
{
    buffer_put_u32(out, group->item.id);
    buffer_put_u32(out, group->topic->partition_count);
    buffer_put_u32(out, group->member_count);
    buffer_put_sized8(out, group->item.name);
    for (uint32_t i = 0; with_details && i < group->member_count; i++) {
        buffer_put_u32(out, group->members[i].id);
        put_partitions_of(out, group, group->members[i].id, false);
    }
}

void put_user(struct record_writer writer, const struct user *user, bool with_details)
{
    struct buffer *out = writer.out;
    buffer_put_u32(out, user->item.id);
    buffer_put_u64(out, user->created_us);
    buffer_put_u8(out, (uint8_t)user->status);
    buffer_put_sized8(out, user->item.name);
    buffer_put_u32(out, 0); /* no options */
    if (writer.dialect != IGGY_0_9)
        buffer_put_u32(out, 0); /* and none derived */
    if (with_details && user->has_permissions) {
        buffer_put_u8(out, 1);
        size_t permissions = buffer_begin_sized32(out);
        permissions_encode(&user->permissions, out);
        buffer_end_sized32(out, permissions);
    } else if (with_details) {
        buffer_put_u32(out, 0);
    }
}
