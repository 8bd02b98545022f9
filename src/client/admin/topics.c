/* Topics and their partitions. */
#include "client/admin/call.h"
#include "model/topic_options.h"

static void set_durability(struct admin_call *call, struct topic_options *options,
                           enum topic_option option, enum hr_durability given)
{
    if (given == HR_DURABILITY_REPLICATED)
        topic_options_set(options, option, DURABILITY_REPLICATED);
    else if (given == HR_DURABILITY_PERSISTED)
        topic_options_set(options, option, DURABILITY_PERSISTED);
    else
        admin_require(call, given == HR_DURABILITY_DEFAULT,
                      "a durability is not an enum hr_durability");
}

static void put_options(struct admin_call *call, const struct hr_topic_options *given)
{
    struct topic_options options = {0};
    set_durability(call, &options, TOPIC_DURABILITY, given->durability);
    set_durability(call, &options, TOPIC_OFFSET_DURABILITY, given->offset_durability);
    topic_options_set(&options, TOPIC_EXPIRY, given->message_expiry_us);
    topic_options_set(&options, TOPIC_MAX_SIZE, given->max_size);
    topic_options_set(&options, TOPIC_SEGMENT_SIZE, given->segment_size);

    struct buffer typed = {0};
    topic_options_encode(&options, OPTIONS_SET, &typed);
    call->body.failed |= typed.failed;
    admin_put_options(call, buffer_bytes(&typed), given->extra, given->extra_count);
    buffer_free(&typed);
}

enum hr_status hr_topic_create(struct hr_client *client, struct hr_ref stream, const char *name,
                               const struct hr_topic_options *options, uint32_t *out_id,
                               struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "create topic", IGGY_OP_CREATE_TOPIC, err);
    struct hr_topic_options chosen;
    admin_read_struct(&call, &chosen, sizeof chosen, options);
    uint64_t partitions = argument_or(chosen.partition_count, 1);
    admin_put_ref(&call, stream, "stream");
    buffer_put_u32(&call.body, (uint32_t)partitions);
    admin_put_name(&call, name, "topic");
    admin_require(&call, partitions <= UINT32_MAX, "the number of partitions must fit in 32 bits");
    put_options(&call, &chosen);
    return admin_create(&call, out_id);
}

enum hr_status hr_topic_get(struct hr_client *client, struct hr_topic_ref topic,
                            const struct hr_topic_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get topic", IGGY_GET_TOPIC, err);
    call.missing = HR_TOPIC_NOT_FOUND;
    admin_put_topic(&call, topic);
    return admin_fetch(&call, IGGY_INFO_TOPIC, (void *)out);
}

enum hr_status hr_topic_list(struct hr_client *client, struct hr_ref stream,
                             const struct hr_topic_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list the topics of", IGGY_GET_TOPICS, err);
    admin_put_ref(&call, stream, "stream");
    return admin_fetch(&call, IGGY_INFO_TOPICS, (void *)out);
}

enum hr_status hr_topic_update(struct hr_client *client, struct hr_topic_ref topic,
                               const char *name, const struct hr_topic_options *options,
                               struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "update topic", IGGY_OP_UPDATE_TOPIC, err);
    admin_put_topic(&call, topic);
    struct hr_topic_options chosen;
    admin_read_struct(&call, &chosen, sizeof chosen, options);
    admin_require(&call, chosen.partition_count == 0,
                  "hr_partitions_add() and hr_partitions_delete() change the partitions");

    /* Iggy's request always carries a name. */
    const struct hr_topic_info *now = NULL;
    name = name != NULL ? name : topic.topic.name;
    if (name == NULL && call.status == HR_OK)
        call.status = hr_topic_get(client, topic, &now, err);
    admin_put_new_name(&call, now != NULL ? now->name : name, "topic");
    hr_info_free(now);

    put_options(&call, &chosen);
    return admin_finish(&call);
}

enum hr_status hr_topic_purge(struct hr_client *client, struct hr_topic_ref topic,
                              struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "purge topic", IGGY_OP_PURGE_TOPIC, err);
    admin_put_topic(&call, topic);
    return admin_finish(&call);
}

enum hr_status hr_topic_delete(struct hr_client *client, struct hr_topic_ref topic,
                               struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete topic", IGGY_OP_DELETE_TOPIC, err);
    admin_put_topic(&call, topic);
    return admin_finish(&call);
}

enum hr_status hr_partitions_add(struct hr_client *client, struct hr_topic_ref topic,
                                 uint32_t count, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "add partitions to", IGGY_OP_CREATE_PARTITIONS, err);
    admin_put_topic(&call, topic);
    buffer_put_u32(&call.body, count);
    return admin_finish(&call);
}

enum hr_status hr_partitions_delete(struct hr_client *client, struct hr_topic_ref topic,
                                    uint32_t count, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete partitions of", IGGY_OP_DELETE_PARTITIONS, err);
    admin_put_topic(&call, topic);
    buffer_put_u32(&call.body, count);
    return admin_finish(&call);
}

enum hr_status hr_partition_delete_segments(struct hr_client *client, struct hr_topic_ref topic,
                                            uint32_t partition, uint32_t count,
                                            struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete segments of", IGGY_OP_DELETE_SEGMENTS, err);
    admin_put_topic(&call, topic);
    admin_put_partition(&call, partition);
    buffer_put_u32(&call.body, count);
    return admin_finish(&call);
}

enum hr_status hr_partition_sync(struct hr_client *client, struct hr_topic_ref topic,
                                 uint32_t partition, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "sync", IGGY_FLUSH, err);
    admin_put_topic(&call, topic);
    admin_put_partition(&call, partition);
    buffer_put_u8(&call.body, true); /* to the disk, and not only to the kernel */
    return admin_finish(&call);
}
