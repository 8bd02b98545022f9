#include <headrace/kafka_groups.h>

#include "client/admin/call.h"
#include "wire/iggy/extensions.h"

_Static_assert(HR_KAFKA_NO_OFFSET == KAFKA_NO_OFFSET, "the public value is that of the wire");

static void begin(struct admin_call *call, struct hr_client *client, const char *action,
                  enum extension_code code, struct hr_error *err)
{
    admin_read(call, client, action, code, err);
    admin_require_feature(call, HR_FEATURE_KAFKA_GROUPS, "has no Kafka groups");
}

static void put_optional_topic(struct admin_call *call, const struct hr_topic_ref *topic)
{
    buffer_put_u8(&call->body, topic != NULL);
    if (topic != NULL)
        admin_put_topic(call, *topic);
}

/* So that an error says "'billing' in 'shop'/'orders'". */
static void put_group_before_topic(struct admin_call *call, const char *group, bool has_topic)
{
    admin_put_name(call, group, "group");
    if (has_topic)
        admin_mention_word(call, "in");
}

enum hr_status hr_kafka_group_list(struct hr_client *client, const struct hr_topic_ref *topic,
                                   const struct hr_kafka_group_info **out, struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, topic != NULL ? "list the Kafka groups of" : "list Kafka groups",
          EXTENSION_GET_KAFKA_GROUPS, err);
    put_optional_topic(&call, topic);
    return admin_fetch(&call, IGGY_INFO_KAFKA_GROUPS, (void *)out);
}

enum hr_status hr_kafka_group_get(struct hr_client *client, const char *group,
                                  const struct hr_topic_ref *topic,
                                  const struct hr_kafka_group_info **out, struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "get Kafka group", EXTENSION_GET_KAFKA_GROUP, err);
    put_group_before_topic(&call, group, topic != NULL);
    put_optional_topic(&call, topic);
    return admin_fetch(&call, IGGY_INFO_KAFKA_GROUP, (void *)out);
}

enum hr_status hr_kafka_group_delete(struct hr_client *client, const char *group,
                                     struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "delete Kafka group", EXTENSION_DELETE_KAFKA_GROUP, err);
    call.is_change = true;
    admin_put_name(&call, group, "group");
    return admin_finish(&call);
}

/* Returns whether the call is sound. */
static bool address_offsets(struct admin_call *call, const char *group, struct hr_topic_ref topic,
                            const void *offsets, size_t count)
{
    call->is_change = true;
    put_group_before_topic(call, group, true);
    admin_put_topic(call, topic);
    return admin_require(call, offsets != NULL || count == 0, "`offsets` is NULL") &&
           admin_require(call, count <= KAFKA_OFFSETS_PER_REQUEST_MAX,
                         "there are too many offsets");
}

static void put_offset(struct admin_call *call, struct hr_kafka_offset place)
{
    admin_require(call, place.offset <= INT64_MAX || place.offset == HR_KAFKA_NO_OFFSET,
                  "an offset is too large for Kafka");
    buffer_put_u32(&call->body, place.partition);
    buffer_put_u64(&call->body, place.offset);
}

enum hr_status hr_kafka_group_commit(struct hr_client *client, const char *group,
                                     struct hr_topic_ref topic,
                                     const struct hr_kafka_offset *offsets, size_t count,
                                     struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "commit offsets of Kafka group", EXTENSION_COMMIT_KAFKA_OFFSETS, err);
    bool is_sound = address_offsets(&call, group, topic, offsets, count);
    for (size_t i = 0; is_sound && i < count; i++)
        put_offset(&call, offsets[i]);
    return admin_finish(&call);
}

enum hr_status hr_kafka_group_copy(struct hr_client *client, const char *group,
                                   struct hr_topic_ref topic,
                                   const struct hr_kafka_copied_offset *offsets, size_t count,
                                   struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "copy offsets of Kafka group", EXTENSION_COPY_KAFKA_OFFSETS, err);
    bool is_sound = address_offsets(&call, group, topic, offsets, count);
    buffer_put_u32(&call.body, (uint32_t)count);
    for (size_t i = 0; is_sound && i < count; i++) {
        struct bytes metadata = {offsets[i].metadata, offsets[i].metadata_size};
        put_offset(&call, offsets[i].place);
        if (admin_require(&call, metadata.data != NULL || metadata.size == 0, "`metadata` is NULL"))
            buffer_put_sized32(&call.body, metadata);
    }
    return admin_finish(&call);
}

static enum hr_status decode_name(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)frame;
    struct admin_call *call = admin_call_of(request);
    if (body->left == 0)
        return admin_report_missing(call, err);
    struct bytes name = reader_sized8(body);
    reader_require(body, name.size < HR_KAFKA_NAME_CAPACITY);
    if (!body->failed)
        *(char *)mempcpy(call->result, name.data, name.size) = '\0';
    return HR_OK;
}

enum hr_status hr_topic_kafka_name(struct hr_client *client, struct hr_topic_ref topic,
                                   char out[HR_KAFKA_NAME_CAPACITY], struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "get topic", EXTENSION_GET_KAFKA_NAME, err);
    admin_require(&call, out != NULL, "`out` is NULL");
    call.missing = HR_TOPIC_NOT_FOUND;
    call.kind.decode = decode_name;
    call.result = out;
    admin_put_topic(&call, topic);
    return admin_finish(&call);
}
