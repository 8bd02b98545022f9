#include "connect/sources/kafka/copies.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "connect/sources/kafka/destination.h"
#include "connect/sources/kafka/position.h"

enum { PART_CAPACITY = KAFKA_NAME_BYTES_MAX + 16 };

static void name_part(char out[PART_CAPACITY], const char *topic, uint32_t id)
{
    (void)snprintf(out, PART_CAPACITY, "%s/%" PRIu32, topic, id);
}

void copy_report(struct kafka_source *source, const char *topic, uint32_t id,
                 const struct hr_error *error)
{
    char part[PART_CAPACITY];
    name_part(part, topic, id);
    if (error != NULL)
        connector_report(source->connector, part, error);
    else
        connector_clear(source->connector, part);
}

bool copy_failure_is_general(enum hr_status status)
{
    return (status >= HR_TIMEOUT && status <= HR_UNAUTHENTICATED) || status == HR_NO_MEMORY ||
           status == HR_DISK_FULL || status == HR_FENCED || status == HR_UNSUPPORTED;
}

/* NULL if out of memory. */
static struct copy *copy_create(struct kafka_source *source, const char *name, uint32_t id)
{
    struct map_entry *entry = map_find(&source->topics, bytes_of_text(name));
    size_t size = strlen(name) + 1;
    struct copied_topic *topic = entry != NULL ? CONTAINER_OF(entry, struct copied_topic, entry)
                                               : calloc(1, sizeof *topic + size);
    struct copy *copy = calloc(1, sizeof *copy);
    if (topic != NULL && entry == NULL) {
        memcpy(topic->name, name, size);
        if (copy == NULL || !map_add(&source->topics, &topic->entry, bytes_of_text(topic->name))) {
            free(topic);
            topic = NULL;
        }
    }
    if (topic == NULL || copy == NULL) {
        free(copy);
        return NULL;
    }
    *copy = (struct copy){.topic = topic, .id = id};
    topic->copy_count++;
    list_append(&source->copies, &copy->link);
    return copy;
}

void copy_pause(struct copy *copy)
{
    split_close(copy->split);
    copy->split = NULL;
}

void copy_free(struct kafka_source *source, struct copy *copy)
{
    struct copied_topic *topic = copy->topic;
    copy_pause(copy);
    copy_report(source, topic->name, copy->id, NULL);
    list_remove(&copy->link);
    buffer_free(&copy->position);
    free(copy);
    if (--topic->copy_count > 0 || topic->was_recreated)
        return;
    connector_clear(source->connector, topic->name);
    map_remove(&source->topics, &topic->entry);
    free(topic);
}

void copy_abandon_topic(struct kafka_source *source, struct copied_topic *topic,
                        const struct hr_error *reason)
{
    if (!topic->was_recreated)
        connector_report(source->connector, topic->name, reason);
    topic->was_recreated = true;
    topic->is_ready = false;
    LIST_EACH (link, &source->copies) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (copy->topic != topic)
            continue;
        copy_pause(copy);
        (void)hr_kafka_sync_restart(source->sync, topic->name, copy->id, NULL);
    }
}

/* Starting. */

/* HR_WOULD_BLOCK stands for any failure of Kafka's. */
static enum hr_status establish(struct kafka_source *source, struct hr_topic_ref ref,
                                uint32_t partitions, struct hr_error *err)
{
    struct topic_options wanted = {0};
    if (!source->is_apart &&
        destination_check_apart(connector_client(source->connector),
                                hr_kafka_sync_cluster_id(source->sync), err) != HR_OK) {
        source->failure = *err;
        return HR_INVALID_ARGUMENT;
    }
    source->is_apart = true;
    enum hr_status status = kafka_admin_topic_options(&source->admin, ref.topic.name, &wanted, err);
    if (status == HR_DENIED || status == HR_UNKNOWN_COMMAND)
        connector_log(source->connector, LOGGER_WARN, "%s: %s; its copy keeps every record",
                      ref.topic.name, err->message);
    else if (status != HR_OK)
        return HR_WOULD_BLOCK;
    return destination_establish(connector_client(source->connector), ref, partitions, &wanted,
                                 err);
}

/* Finds out whether the topic is to be copied. */
static enum hr_status prepare(struct kafka_source *source, struct copied_topic *topic,
                              uint32_t partitions, struct hr_error *err)
{
    struct hr_client *client = connector_client(source->connector);
    struct hr_topic_ref ref = hr_topic_by_name(source->stream, topic->name);
    struct destination now = {0};
    topic->is_ready = false;
    enum hr_status status = destination_get(client, ref, &now, err);
    if (status == HR_TOPIC_NOT_FOUND || (status == HR_OK && now.mode == KAFKA_SYNC_OFF)) {
        status = establish(source, ref, partitions, err);
        if (status == HR_OK)
            status = destination_get(client, ref, &now, err);
    }
    if (status != HR_OK)
        return status;
    topic->was_recreated &= now.created_us == topic->created_us && now.mode == KAFKA_SYNC_ON;
    topic->created_us = now.created_us;
    if (topic->was_recreated)
        return HR_OK;
    if (now.mode == KAFKA_SYNC_ON && now.partitions < partitions)
        status = hr_partitions_grow_to(client, ref, partitions, err);
    topic->is_ready = status == HR_OK && now.mode == KAFKA_SYNC_ON;
    if (status == HR_OK)
        connector_clear(source->connector, topic->name);
    return status;
}

/* HR_AGAINST_POLICY says that what is stored cannot be gone on from. */
static enum hr_status read_position(struct kafka_source *source, struct copy *copy,
                                    struct copy_position *out, struct hr_error *err)
{
    const char *cluster_id = hr_kafka_sync_cluster_id(source->sync);
    struct bytes stored = split_position(copy->split);
    uint64_t end = split_opened_end(copy->split);
    *out = (struct copy_position){.kafka.offset = HR_KAFKA_SYNC_OLDEST};
    enum hr_status status = stored.size > 0 ? copy_position_decode(stored, out, err) : HR_OK;
    if (status == HR_OK)
        status = copy_position_check_cluster(out, cluster_id, err);
    if (status == HR_OK && end != (stored.size > 0 ? out->kafka.offset : 0))
        status = error_set(err, HR_AGAINST_POLICY,
                           "partition %" PRIu32 " has messages that no sync has copied", copy->id);
    out->cluster_id = bytes_of_text(cluster_id);
    out->broker = bytes_of_text(source->settings->broker);
    return status;
}

static enum hr_status open_split(struct kafka_source *source, struct copy *copy,
                                 struct hr_kafka_sync_position *out, struct hr_error *err)
{
    char name[PART_CAPACITY];
    name_part(name, copy->topic->name, copy->id);
    struct split_spec spec = {.name = name,
                              .context = copy,
                              .partition = copy->id,
                              .copy_stream = source->stream,
                              .copy_topic = copy->topic->name,
                              /* The id of -1, for all brokers, becomes 1. */
                              .peer =
                                  (uint64_t)((int64_t)hr_kafka_sync_broker_id(source->sync) + 2)};
    enum hr_status status = split_open(source->connector, &spec, &copy->split, err);
    if (status != HR_OK)
        return status;
    struct copy_position position;
    status = read_position(source, copy, &position, err);
    if (status == HR_AGAINST_POLICY)
        copy_abandon_topic(source, copy->topic, err);
    if (status != HR_OK)
        return HR_OK;
    copy_position_encode(&position, &copy->position);
    copy->is_first = position.kafka.offset == HR_KAFKA_SYNC_OLDEST;
    copy->next = split_opened_end(copy->split);
    copy->origin = position.origin;
    copy->needs_trim = position.origin > 0; /* in case the first run ended before that */
    source->has_trims |= copy->needs_trim;
    *out = position.kafka;
    return copy->position.failed ? error_no_memory(err) : HR_OK;
}

bool copy_start(void *context, const struct hr_kafka_sync_partition *partition,
                struct hr_kafka_sync_position *position, void **partition_context)
{
    struct kafka_source *source = context;
    if (*partition_context == NULL)
        *partition_context = copy_create(source, partition->topic, partition->id);
    struct copy *copy = *partition_context;
    if (copy == NULL)
        (void)error_no_memory(&source->failure);
    if (copy == NULL || source->failure.status != HR_OK || clock_steady_us() < copy->resume_us ||
        connector_is_stopping(source->connector))
        return false;
    copy_pause(copy);
    struct copied_topic *topic = copy->topic;
    struct hr_error error;
    enum hr_status status = HR_OK;
    if (topic->prepared_in != source->reads)
        status = prepare(source, topic, partition->topic_partitions, &error);
    topic->prepared_in = source->reads;
    if (status == HR_OK && topic->is_ready)
        status = open_split(source, copy, position, &error);
    if (copy_failure_is_general(status))
        source->failure = error;
    else if (status != HR_OK)
        connector_report(source->connector, topic->name, &error);
    return status == HR_OK && copy->split != NULL;
}
