/* The topics that a connector writes to. */
#include "connect/sources/kafka/destination.h"
#include "connect/worker.h"

enum { PARTITIONS_AT_CREATION_MAX = 1000 };

enum hr_status topic_check_writable(struct connector *connector, struct connector_topic topic,
                                    struct hr_error *err)
{
    /* It takes the right to send, and sends nothing. */
    enum hr_status status = hr_partition_sync(connector->client, topic_ref(topic), 0, err);
    bool is_missing = status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND;
    struct destination found;
    if (status == HR_OK &&
        destination_get(connector->client, topic_ref(topic), &found, NULL) == HR_OK &&
        found.mode == KAFKA_SYNC_ON)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "%s/%s is a copy of a Kafka topic, and takes no other writer",
                         topic.stream, topic.topic);
    return is_missing ? HR_OK : status;
}

static enum hr_status create(struct connector *connector, struct connector_topic topic,
                             uint32_t partitions, struct hr_error *err)
{
    struct hr_client *client = connector->client;
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partition_count =
                                           MIN(partitions, PARTITIONS_AT_CREATION_MAX)};
    struct hr_ref stream = hr_by_name(topic.stream);
    enum hr_status status = hr_topic_create(client, stream, topic.topic, &options, NULL, err);
    if (status == HR_STREAM_NOT_FOUND) {
        status = hr_stream_create(client, topic.stream, NULL, NULL, err);
        if (status == HR_OK || status == HR_STREAM_EXISTS)
            status = hr_topic_create(client, stream, topic.topic, &options, NULL, err);
    }
    if (status == HR_OK)
        connector_log(connector, LOGGER_INFO, "created the topic %s/%s", topic.stream, topic.topic);
    if (status == HR_OK && partitions > options.partition_count)
        status = hr_partitions_grow_to(client, topic_ref(topic), partitions, err);
    return status == HR_TOPIC_EXISTS ? HR_OK : status;
}

enum hr_status topic_prepare(struct connector *connector, struct connector_topic topic,
                             uint32_t partitions, const struct hr_topic_extents_info **out,
                             struct hr_error *err)
{
    enum hr_status status = hr_topic_extents(connector->client, topic_ref(topic), out, err);
    if (status == HR_TOPIC_NOT_FOUND) {
        status = create(connector, topic, MAX(partitions, 1U), err);
        if (status == HR_OK)
            status = hr_topic_extents(connector->client, topic_ref(topic), out, err);
    }
    if (status != HR_OK || (*out)->partition_count > 0)
        return status;
    hr_info_free(*out);
    *out = NULL;
    return error_set(err, HR_PARTITION_NOT_FOUND, "the topic %s/%s has no partitions", topic.stream,
                     topic.topic);
}

enum hr_status topic_claim(struct connector *connector, struct connector_topic topic,
                           struct hr_claim_options claim, const struct hr_checkpoint_info **out,
                           struct hr_error *err)
{
    claim.struct_size = sizeof claim;
    claim.epoch = connector->epoch;
    enum hr_status status =
        hr_checkpoint_claim(connector->client, topic_ref(topic), &claim, out, err);
    if (status == HR_OK)
        connector->epoch = (*out)->epoch;
    return status;
}
