#include "connect/sources/kafka/destination.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/base64.h"

enum { METADATA_BYTES_MAX = 4096 };

enum hr_status destination_describe(const struct hr_topic_info *info, struct destination *out,
                                    struct hr_error *err)
{
    *out =
        (struct destination){.partitions = info->partition_count, .created_us = info->created_us};
    /* Pair by pair, as a later server may have options that are unknown here. */
    struct reader block = reader_of((struct bytes){info->options.encoded, info->options.size});
    const uint8_t *first = block.next;
    for (struct pair pair; pairs_next(&block, &pair); first = block.next) {
        struct topic_options one = {0};
        struct bytes encoded = {first, (size_t)(block.next - first)};
        if (topic_options_apply(&one, encoded, true, NULL) != HR_OK)
            continue;
        for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++)
            if (one.is_set[option])
                topic_options_set(&out->options, option, one.values[option]);
    }
    out->mode = topic_options_get(&out->options, TOPIC_KAFKA_SYNC);
    return block.failed ? error_set(err, HR_MALFORMED, "a topic's options are malformed") : HR_OK;
}

enum hr_status destination_get(struct hr_client *client, struct hr_topic_ref topic,
                               struct destination *out, struct hr_error *err)
{
    const struct hr_topic_info *info = NULL;
    enum hr_status status = hr_topic_get(client, topic, &info, err);
    if (status == HR_OK)
        status = destination_describe(info, out, err);
    hr_info_free(info);
    return status;
}

/* With `partitions` it creates the topic, and with 0 it updates it. */
static enum hr_status send_options(struct hr_client *client, struct hr_topic_ref topic,
                                   uint32_t partitions, const struct topic_options *options,
                                   struct hr_error *err)
{
    struct buffer block = {0};
    topic_options_encode(options, OPTIONS_SET, &block);
    struct hr_pair extra[TOPIC_OPTION_COUNT];
    struct hr_topic_options request = {
        .struct_size = sizeof request, .partition_count = partitions, .extra = extra};
    struct hr_pairs pairs = {block.data, block.size};
    while (request.extra_count < TOPIC_OPTION_COUNT &&
           hr_pairs_next(&pairs, &extra[request.extra_count]))
        request.extra_count++;
    enum hr_status status = HR_OK;
    if (block.failed)
        status = error_no_memory(err);
    else if (partitions > 0)
        status = hr_topic_create(client, topic.stream, topic.topic.name, &request, NULL, err);
    else if (request.extra_count > 0)
        status = hr_topic_update(client, topic, NULL, &request, err);
    buffer_free(&block);
    return status;
}

static struct topic_options changes_for(const struct destination *now,
                                        const struct topic_options *wanted)
{
    struct topic_options changes = {0};
    for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++)
        if (wanted->is_set[option] && option != TOPIC_SEGMENT_SIZE &&
            wanted->values[option] != topic_options_get(&now->options, option))
            topic_options_set(&changes, option, wanted->values[option]);
    return changes;
}

bool destination_differs(const struct destination *now, const struct topic_options *wanted)
{
    struct topic_options changes = changes_for(now, wanted);
    return !topic_options_equal(&changes, &(struct topic_options){0});
}

enum hr_status destination_update(struct hr_client *client, struct hr_topic_ref topic,
                                  const struct destination *now, const struct topic_options *wanted,
                                  struct hr_error *err)
{
    struct topic_options changes = changes_for(now, wanted);
    return send_options(client, topic, 0, &changes, err);
}

static enum hr_status adopt(struct hr_client *client, struct hr_topic_ref topic,
                            uint32_t partitions, const struct topic_options *wanted,
                            struct hr_error *err)
{
    /* In this order, so that what another sync has just copied is not taken for other use. */
    const struct hr_topic_extents_info *extents = NULL;
    enum hr_status status = hr_topic_extents(client, topic, &extents, err);
    bool was_used = false;
    for (uint32_t i = 0; status == HR_OK && i < extents->partition_count; i++)
        was_used |= extents->partitions[i] == NULL || extents->partitions[i]->end_offset > 0;
    hr_info_free(extents);
    struct destination now;
    if (status == HR_OK)
        status = destination_get(client, topic, &now, err);
    if (status != HR_OK || now.mode != KAFKA_SYNC_OFF)
        return status;
    if (was_used)
        return error_set(err, HR_AGAINST_POLICY,
                         "a topic of that name has had messages of its own; delete it, or copy "
                         "into another stream");
    if (now.partitions > partitions)
        return error_set(err, HR_AGAINST_POLICY,
                         "a topic of that name has %" PRIu32 " partitions, and Kafka's %" PRIu32,
                         now.partitions, partitions);
    return destination_update(client, topic, &now, wanted, err);
}

enum hr_status destination_establish(struct hr_client *client, struct hr_topic_ref topic,
                                     uint32_t partitions, const struct topic_options *wanted,
                                     struct hr_error *err)
{
    struct topic_options options = *wanted;
    topic_options_set(&options, TOPIC_KAFKA_SYNC, KAFKA_SYNC_ON);
    struct destination now;
    enum hr_status status = destination_get(client, topic, &now, err);
    if (status == HR_TOPIC_NOT_FOUND)
        status = send_options(client, topic, partitions, &options, err);
    else if (status == HR_OK)
        status = HR_TOPIC_EXISTS;
    if (status == HR_STREAM_NOT_FOUND) {
        status = hr_stream_create(client, topic.stream.name, NULL, NULL, err);
        if (status == HR_OK || status == HR_STREAM_EXISTS)
            status = send_options(client, topic, partitions, &options, err);
    }
    return status == HR_TOPIC_EXISTS ? adopt(client, topic, partitions, &options, err) : status;
}

/* 0 if it shows no topic. */
static uint64_t server_id_of(struct hr_client *client)
{
    const struct hr_stream_info *streams = NULL;
    const struct hr_topic_info *topics = NULL;
    const struct hr_topic_extents_info *extents = NULL;
    (void)hr_stream_list(client, &streams, NULL);
    const struct hr_stream_info *stream = streams;
    while (stream != NULL && stream->topic_count == 0)
        stream = stream->next;
    if (stream != NULL && hr_topic_list(client, hr_by_id(stream->id), &topics, NULL) == HR_OK &&
        topics != NULL)
        (void)hr_topic_extents(client,
                               (struct hr_topic_ref){hr_by_id(stream->id), hr_by_id(topics->id)},
                               &extents, NULL);
    uint64_t id = extents != NULL ? extents->server_id : 0;
    hr_info_free(extents);
    hr_info_free(topics);
    hr_info_free(streams);
    return id;
}

enum hr_status destination_check_apart(struct hr_client *client, const char *cluster_id,
                                       struct hr_error *err)
{
    enum { DIGITS = 10 }; /* that a server's id fills, at the start of its cluster's */
    uint8_t id[8];
    store_u64(id, server_id_of(client));
    char text[BASE64_CAPACITY(sizeof id)];
    base64_encode((struct bytes){id, sizeof id}, BASE64_URL, text);
    if (!bytes_are_zero(id, sizeof id) && strncmp(cluster_id, text, DIGITS) == 0)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "the broker is the Kafka port of the server that it would copy into");
    return HR_OK;
}

enum hr_status destination_commit(struct hr_client *client, const char *stream,
                                  const struct group_offset *offsets, size_t count,
                                  struct hr_error *err)
{
    struct hr_kafka_copied_offset *list = calloc(count, sizeof *list);
    if (list == NULL)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct group_offset *item = &offsets[i];
        /* A broker can be set to allow more, and the offset matters most. */
        struct bytes metadata =
            item->metadata.size <= METADATA_BYTES_MAX ? item->metadata : (struct bytes){0};
        list[i] = (struct hr_kafka_copied_offset){
            {item->partition, item->offset}, metadata.data, metadata.size};
    }
    enum hr_status status = hr_kafka_group_copy(
        client, offsets->group, hr_topic_by_name(stream, offsets->topic), list, count, err);
    free(list);
    if (status != HR_OK)
        error_prefix(err, "group '%.200s'", offsets->group);
    return status;
}
