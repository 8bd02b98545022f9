#include "client/admin/call.h"
#include "wire/iggy/fields.h"

enum { ACKNOWLEDGED_BY_QUORUM = 1 };

static void put_target(struct admin_call *call, struct hr_topic_ref topic,
                       struct hr_consumer_ref consumer, uint32_t partition)
{
    struct iggy_target target = {.has_partition = true, .partition = partition};
    if (call->status == HR_OK)
        call->status = argument_read_topic(topic, &target.stream, &target.topic, call->err);
    if (call->status == HR_OK)
        call->status = argument_read_consumer(consumer, &target.consumer, call->err);
    if (call->status != HR_OK)
        return;
    admin_mention(call, target.stream);
    admin_mention(call, target.topic);
    admin_mention(call, target.consumer.reference);
    admin_mention_partition(call, partition);
    iggy_put_target(&call->body, &target);
}

static enum hr_status decode_offset(struct request *request, struct reader *body,
                                    struct frame *frame, struct hr_error *err)
{
    (void)frame;
    struct admin_call *call = admin_call_of(request);
    if (body->left == 0)
        return admin_report_missing(call, err);
    reader_u32(body); /* the partition */
    reader_u64(body); /* its newest offset */
    uint64_t offset = reader_u64(body);
    reader_rest(body);
    if (!body->failed)
        *(uint64_t *)call->result = offset;
    return HR_OK;
}

enum hr_status hr_offset_get(struct hr_client *client, struct hr_topic_ref topic,
                             struct hr_consumer_ref consumer, uint32_t partition, uint64_t *out,
                             struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get offset", IGGY_GET_OFFSET, err);
    call.missing = HR_OFFSET_NOT_FOUND;
    call.kind.decode = decode_offset;
    call.result = out;
    put_target(&call, topic, consumer, partition);
    admin_require(&call, out != NULL, "`out` is NULL");
    return admin_finish(&call);
}

enum hr_status hr_offset_store(struct hr_client *client, struct hr_topic_ref topic,
                               struct hr_consumer_ref consumer, uint32_t partition, uint64_t offset,
                               struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "store offset", IGGY_OP_STORE_OFFSET, err);
    put_target(&call, topic, consumer, partition);
    buffer_put_u64(&call.body, offset);
    buffer_put_u8(&call.body, ACKNOWLEDGED_BY_QUORUM);
    return admin_finish(&call);
}

enum hr_status hr_offset_delete(struct hr_client *client, struct hr_topic_ref topic,
                                struct hr_consumer_ref consumer, uint32_t partition,
                                struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete offset", IGGY_OP_DELETE_OFFSET, err);
    put_target(&call, topic, consumer, partition);
    buffer_put_u8(&call.body, ACKNOWLEDGED_BY_QUORUM);
    return admin_finish(&call);
}
