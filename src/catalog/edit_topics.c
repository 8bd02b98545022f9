/* Operations on streams, topics and partitions. */
#include <inttypes.h>

#include "catalog/edit.h"
#include "catalog/kafka_names.h"
#include "catalog/notes.h"
#include "model/stream_options.h"

#define PREALLOCATED_BYTES_MAX (64 * GIB)

static enum hr_status check_stream_name(const struct txn *txn, const struct stream *renamed,
                                        struct bytes name, struct hr_error *err)
{
    if (!name_is_valid(name))
        return error_set(err, HR_INVALID_STREAM_NAME, NAME_RULE);
    const struct stream *holder = state_stream(txn->state, (struct reference){.name = name});
    if (holder != NULL && holder != renamed)
        return error_set(err, HR_STREAM_EXISTS, "stream '%.*s' exists", BYTES_TEXT(name));
    return HR_OK;
}

static void put_stream(struct txn *txn, const struct stream *stream, enum hr_change_kind kind)
{
    txn_put_stream(txn, stream);
    describe_stream(&txn->about, stream);
    txn_note(txn, kind);
}

enum hr_status edit_create_stream(struct txn *txn, struct bytes name, const struct key_wraps *wraps,
                                  struct stream *out, struct hr_error *err)
{
    enum hr_status status = check_stream_name(txn, NULL, name, err);
    if (status != HR_OK)
        return status;
    uint32_t id = item_table_lowest_free_id(&txn->state->streams);
    if (id >= STREAMS_MAX)
        return error_set(err, HR_TOO_MANY_STREAMS, "there are %d streams at most", STREAMS_MAX);
    *out = (struct stream){.item = {.id = id, .name = name},
                           .created_op = txn->head.op,
                           .created_us = txn->head.op_time_us,
                           .wraps = *wraps};
    put_stream(txn, out, HR_CHANGE_STREAM_CREATED);
    return HR_OK;
}

/* A copy of the stored fields. The rest includes one that readers change. */
static struct topic stored_fields(const struct topic *topic)
{
    return (struct topic){.item = topic->item,
                          .stream = topic->stream,
                          .created_op = topic->created_op,
                          .created_us = topic->created_us,
                          .options = topic->options,
                          .next_group_id = topic->next_group_id};
}

static void rename_for_kafka(struct txn *txn, const struct stream *stream, struct stream *renamed)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;) {
        struct topic changed = stored_fields(topic);
        struct kafka_name storage;
        changed.stream = renamed;
        if (kafka_name_choose(txn->state, &changed, &storage, NULL) == HR_OK)
            txn_put_topic(txn, &changed);
    }
}

enum hr_status edit_update_stream(struct txn *txn, const struct stream *stream, struct bytes name,
                                  struct bytes options, struct hr_error *err)
{
    bool has_key = false;
    enum hr_status status = stream_options_read(options, &has_key, NULL, err);
    if (status == HR_OK)
        status = check_stream_name(txn, stream, name, err);
    if (status == HR_OK && !bytes_equal(name, stream->item.name)) {
        struct stream changed = *stream;
        changed.item.name = name;
        put_stream(txn, &changed, HR_CHANGE_STREAM_UPDATED);
        rename_for_kafka(txn, stream, &changed);
    }
    return status;
}

void edit_rewrap_stream(struct txn *txn, const struct stream *stream, const struct key_wraps *wraps)
{
    struct stream changed = *stream;
    changed.wraps = *wraps;
    put_stream(txn, &changed, HR_CHANGE_STREAM_UPDATED);
}

static void remove_group(struct txn *txn, const struct group *group)
{
    const struct topic *topic = group->topic;
    txn_remove(
        txn, (struct row_key){ROW_GROUP, {topic->stream->item.id, topic->item.id, group->item.id}});
}

static void remove_partitions(struct txn *txn, const struct topic *topic, uint32_t kept)
{
    for (uint32_t id = topic->partition_count; id-- > kept;)
        txn_remove(txn,
                   (struct row_key){ROW_PARTITION, {topic->stream->item.id, topic->item.id, id}});
}

static void remove_topic(struct txn *txn, const struct topic *topic)
{
    for (const struct group *group = NULL; (group = state_next_group(topic, group)) != NULL;)
        remove_group(txn, group);
    remove_partitions(txn, topic, 0);
    txn_remove(txn, (struct row_key){ROW_TOPIC, {topic->stream->item.id, topic->item.id}});
}

void edit_delete_stream(struct txn *txn, const struct stream *stream)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
        remove_topic(txn, topic);
    txn_remove(txn, (struct row_key){ROW_STREAM, {stream->item.id}});
    describe_stream(&txn->about, stream);
    txn_note(txn, HR_CHANGE_STREAM_DELETED);
    edit_forget_grants(txn, stream->item.id, SCOPE_WHOLE);
}

void edit_purge_stream(struct txn *txn, const struct stream *stream)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
        if (!topic_is_barrier_state(topic))
            edit_purge_topic(txn, topic);
}

static enum hr_status check_topic_name(const struct stream *stream, const struct topic *renamed,
                                       struct bytes name, struct hr_error *err)
{
    if (!name_is_valid(name))
        return error_set(err, HR_INVALID_TOPIC_NAME, NAME_RULE);
    const struct topic *holder = state_topic(stream, (struct reference){.name = name});
    if (holder != NULL && holder != renamed)
        return error_set(err, HR_TOPIC_EXISTS, "topic '%.*s' exists", BYTES_TEXT(name));
    return HR_OK;
}

static enum hr_status check_preallocation(const struct topic_options *options, uint32_t partitions,
                                          struct hr_error *err)
{
    if (topic_options_get(options, TOPIC_PREALLOCATE) &&
        partitions * topic_options_get(options, TOPIC_SEGMENT_SIZE) > PREALLOCATED_BYTES_MAX)
        return error_set(err, HR_INVALID_OPTION, "preallocate_segments would take over 64 GiB");
    return HR_OK;
}

static enum hr_status add_partitions(struct txn *txn, const struct topic *topic, uint32_t count,
                                     struct hr_error *err)
{
    if (count > PARTITIONS_PER_REQUEST_MAX ||
        topic->partition_count + count > PARTITIONS_PER_TOPIC_MAX)
        return error_set(err, HR_TOO_MANY_PARTITIONS,
                         "a request adds %d partitions at most, and a topic has %d at most",
                         PARTITIONS_PER_REQUEST_MAX, PARTITIONS_PER_TOPIC_MAX);
    uint32_t total = topic->partition_count + count;
    enum hr_status status = check_preallocation(&topic->options, total, err);
    for (uint32_t id = topic->partition_count; status == HR_OK && id < total; id++)
        txn_put_partition(txn, topic, id, txn->head.op_time_us);
    return status;
}

static void note_topic(struct txn *txn, const struct topic *topic, uint32_t partition_count,
                       enum hr_change_kind kind)
{
    describe_topic(&txn->about, topic);
    txn->about.body.partitions_count = partition_count;
    txn_note(txn, kind);
}

enum hr_status edit_create_topic(struct txn *txn, struct stream *stream, struct bytes name,
                                 uint32_t partitions, const struct topic_options *options,
                                 struct hr_error *err)
{
    struct topic topic = {.item = {.id = item_table_lowest_free_id(&stream->topics), .name = name},
                          .stream = stream,
                          .created_op = txn->head.op,
                          .created_us = txn->head.op_time_us,
                          .options = *options};
    struct kafka_name storage;
    enum hr_status status = check_topic_name(stream, NULL, name, err);
    if (status == HR_OK)
        status = kafka_name_choose(txn->state, &topic, &storage, err);
    if (status != HR_OK)
        return status;
    if (topic.item.id >= TOPICS_PER_STREAM_MAX)
        return error_set(err, HR_TOO_MANY_TOPICS, "a stream has %d topics at most",
                         TOPICS_PER_STREAM_MAX);
    txn_put_topic(txn, &topic);
    note_topic(txn, &topic, partitions, HR_CHANGE_TOPIC_CREATED);
    return add_partitions(txn, &topic, partitions, err);
}

enum hr_status edit_update_topic(struct txn *txn, const struct topic *topic, struct bytes name,
                                 const struct topic_options *options, struct hr_error *err)
{
    struct topic changed = stored_fields(topic);
    changed.item.name = name;
    changed.options = *options;
    struct kafka_name storage;
    enum hr_status status = check_topic_name(topic->stream, topic, name, err);
    if (status == HR_OK)
        status = check_preallocation(options, topic->partition_count, err);
    if (status == HR_OK &&
        (options->is_set[TOPIC_KAFKA_NAME] || topic->options.is_set[TOPIC_KAFKA_NAME] ||
         !bytes_equal(name, topic->item.name)))
        status = kafka_name_choose(txn->state, &changed, &storage, err);
    if (status == HR_OK && (!bytes_equal(name, topic->item.name) ||
                            !topic_options_equal(&changed.options, &topic->options))) {
        txn_put_topic(txn, &changed);
        note_topic(txn, &changed, topic->partition_count, HR_CHANGE_TOPIC_UPDATED);
    }
    return status;
}

void edit_delete_topic(struct txn *txn, const struct topic *topic)
{
    remove_topic(txn, topic);
    note_topic(txn, topic, 0, HR_CHANGE_TOPIC_DELETED);
    edit_forget_grants(txn, topic->stream->item.id, topic->item.id);
}

void edit_purge_topic(struct txn *txn, const struct topic *topic)
{
    for (uint32_t id = 0; id < topic->partition_count; id++)
        txn_put_partition(txn, topic, id, topic->partitions[id].created_us);
}

static void resize(struct txn *txn, const struct topic *topic, uint32_t partition_count)
{
    describe_partitions(&txn->about, topic);
    describe_partition_range(&txn->about, partition_count, topic->partition_count);
    txn->about.body.partitions_count = partition_count;
    txn_note(txn, HR_CHANGE_PARTITIONS_CHANGED);
    for (const struct group *group = NULL; (group = state_next_group(topic, group)) != NULL;)
        edit_resize_group(txn, group, partition_count);
}

enum hr_status edit_create_partitions(struct txn *txn, const struct topic *topic, uint32_t count,
                                      struct hr_error *err)
{
    if (count == 0)
        return error_set(err, HR_TOO_MANY_PARTITIONS, "the count of partitions cannot be 0");
    enum hr_status status = add_partitions(txn, topic, count, err);
    if (status == HR_OK)
        resize(txn, topic, topic->partition_count + count);
    return status;
}

enum hr_status edit_delete_partitions(struct txn *txn, const struct topic *topic, uint32_t count,
                                      struct hr_error *err)
{
    if (count == 0 || count > PARTITIONS_PER_REQUEST_MAX)
        return error_set(err, HR_TOO_MANY_PARTITIONS, "a request deletes 1 to %d partitions",
                         PARTITIONS_PER_REQUEST_MAX);
    if (count > topic->partition_count)
        return error_set(err, HR_INVALID_PARTITION_COUNT,
                         "the topic has only %" PRIu32 " partitions", topic->partition_count);
    resize(txn, topic, topic->partition_count - count);
    remove_partitions(txn, topic, topic->partition_count - count);
    return HR_OK;
}

enum hr_status edit_create_group(struct txn *txn, struct topic *topic, struct bytes name,
                                 struct hr_error *err)
{
    if (!name_is_valid(name))
        return error_set(err, HR_INVALID_GROUP_NAME, NAME_RULE);
    if (state_group(topic, (struct reference){.name = name}) != NULL)
        return error_set(err, HR_GROUP_EXISTS, "group '%.*s' exists", BYTES_TEXT(name));
    if (item_table_count(&topic->groups) >= GROUPS_PER_TOPIC_MAX ||
        topic->next_group_id == UINT32_MAX)
        return error_set(err, HR_TOO_LARGE, "a topic has %d groups at most", GROUPS_PER_TOPIC_MAX);
    struct topic changed = stored_fields(topic);
    changed.next_group_id++;
    txn_put_topic(txn, &changed);
    struct group group = {.item = {.id = topic->next_group_id, .name = name},
                          .topic = topic,
                          .created_op = txn->head.op};
    txn_put_group(txn, &group);
    describe_group(&txn->about, &group);
    txn->about.body.consumer_groups_count++;
    txn_note(txn, HR_CHANGE_CONSUMER_GROUP_CREATED);
    return HR_OK;
}

void edit_delete_group(struct txn *txn, const struct group *group)
{
    remove_group(txn, group);
    describe_group(&txn->about, group);
    txn->about.body.consumer_groups_count--;
    txn_note(txn, HR_CHANGE_CONSUMER_GROUP_DELETED);
}
