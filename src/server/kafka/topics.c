/* CreateTopics, DeleteTopics and CreatePartitions. Each is done when it is answered, so their
 * timeouts are of no use. */
#include <stdlib.h>

#include "server/kafka/apis.h"
#include "server/kafka/config_table.h"
#include "server/kafka/errands.h"

enum { SERVERS_CHOICE = -1 };

static enum hr_status check_brokers(struct errand *errand, struct kafka_int32s brokers,
                                    struct hr_error *err)
{
    if (brokers.count == 1 && brokers.items[0] == KAFKA_NODE_ID)
        return HR_OK;
    return errand_refuse(errand, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                         "a partition's one replica must be on broker 1, the only one", err);
}

static enum hr_status check_replicas(struct errand *errand, struct hr_error *err)
{
    const struct kafka_new_topic *topic = errand->asked;
    const struct kafka_placed_partition_array *placed = &topic->assignments;
    if (placed->count > 0 &&
        (topic->partition_count != SERVERS_CHOICE || topic->replication_factor != SERVERS_CHOICE))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "with assignments, the partition count and replication factor must be -1");
    if (topic->replication_factor != SERVERS_CHOICE && topic->replication_factor != 1)
        return errand_refuse(errand, KAFKA_INVALID_REPLICATION_FACTOR,
                             "the replication factor must be 1 or -1, as there is one broker", err);
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < placed->count && status == HR_OK; i++)
        status = placed->items[i].index == (int32_t)i
                     ? check_brokers(errand, placed->items[i].brokers, err)
                     : errand_refuse(errand, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                                     "assignments must name each partition from 0 up, once", err);
    return status;
}

/* All is checked here, after the broker's checks: a client that only makes sure of its topic must
 * hear that it exists, whatever it asks for. */
static enum hr_status adjust_creation(struct broker_change *change, struct topic_options *options,
                                      struct hr_error *err)
{
    struct errands *errands = CONTAINER_OF(change, struct errands, change);
    struct errand *errand = &errands->items[errands->current];
    const struct kafka_new_topic *topic = errand->asked;
    enum hr_status status = config_table_replace(errands->request->peer->base.front->settings,
                                                 topic->configs, true, options, err);
    if (status == HR_OK)
        status = check_replicas(errand, err);
    if (status == HR_OK && change->count == 0)
        return error_set(err, HR_INVALID_PARTITION_COUNT, "a topic needs 1 partition at least");
    errands->options = *options;
    return status;
}

static int compare_indexes(const void *left, const void *right)
{
    const struct kafka_placed_partition *a = left;
    const struct kafka_placed_partition *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static enum hr_status prepare_creation(struct errands *errands, struct errand *errand,
                                       struct hr_error *err)
{
    (void)err;
    const struct kafka_new_topic *topic = errand->asked;
    struct broker_change *change = &errands->change;
    change->action = ACTION_CREATE_KAFKA_TOPIC;
    change->name = topic->name;
    change->adjust = adjust_creation;
    qsort(topic->assignments.items, topic->assignments.count, sizeof *topic->assignments.items,
          compare_indexes);
    if (topic->assignments.count > 0)
        change->count = (uint32_t)topic->assignments.count;
    else if (topic->partition_count == SERVERS_CHOICE)
        change->count =
            (uint32_t)errands->request->peer->base.front->settings->kafka_default_partitions;
    else
        change->count = (uint32_t)MAX(topic->partition_count, 0);
    return HR_OK;
}

static void report_creation(struct errands *errands, const struct errand *errand)
{
    struct kafka_request *request = errands->request;
    const struct front *front = request->peer->base.front;
    struct kafka_create_topics_response *out = request->out;
    struct kafka_created_topic *created = &out->topics.items[errands->current];
    *created =
        (struct kafka_created_topic){errand->name, errand->error, errand->message, -1, -1, {0}};
    if (errand->error != KAFKA_NO_ERROR)
        return;
    const struct kafka_new_topic *topic = errand->asked;
    for (size_t i = 0; i < topic->configs.count && !errands->is_trial; i++)
        config_table_log_if_idle(front->logger, topic->name, topic->configs.items[i].name);
    created->partition_count = (int32_t)errands->change.count;
    created->replication_factor = 1;
    struct config_shown *shown = kafka_allocate(request, TOPIC_CONFIG_COUNT, sizeof *shown);
    if (shown == NULL || !KAFKA_FILL(request, created->configs, TOPIC_CONFIG_COUNT))
        return;
    config_table_show_topic(front->settings, &errands->options, shown);
    for (size_t i = 0; i < TOPIC_CONFIG_COUNT; i++)
        created->configs.items[i] =
            (struct kafka_created_config){.name = bytes_of_text(shown[i].name),
                                          .value = bytes_of_text(shown[i].value.text),
                                          .is_read_only = shown[i].is_read_only,
                                          .source = (int8_t)shown[i].source};
}

void kafka_create_topics(struct kafka_request *request)
{
    const struct kafka_create_topics_request *in = request->in;
    struct kafka_create_topics_response *out = request->out;
    struct errands *errands = errands_new(request, in->topics.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++)
        errands->items[i] =
            (struct errand){.name = in->topics.items[i].name, .asked = &in->topics.items[i]};
    errands_merge_repeats(errands);
    (void)KAFKA_FILL(request, out->topics, errands->count);
    errands->is_trial = in->validate_only;
    errands_run(errands, prepare_creation, report_creation);
}

static enum hr_status prepare_deletion(struct errands *errands, struct errand *errand,
                                       struct hr_error *err)
{
    (void)errand;
    (void)err;
    errands->change.action = ACTION_DELETE_TOPIC;
    return HR_OK;
}

static void report_deletion(struct errands *errands, const struct errand *errand)
{
    struct kafka_delete_topics_response *out = errands->request->out;
    out->topics.items[errands->current] =
        (struct kafka_deleted_topic){errand->name, errand->error, errand->message};
}

void kafka_delete_topics(struct kafka_request *request)
{
    const struct kafka_delete_topics_request *in = request->in;
    struct kafka_delete_topics_response *out = request->out;
    struct errands *errands = errands_new(request, in->names.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++)
        errands->items[i].name = in->names.items[i];
    errands_merge_repeats(errands);
    (void)KAFKA_FILL(request, out->topics, errands->count);
    errands_run(errands, prepare_deletion, report_deletion);
}

static enum hr_status prepare_growth(struct errands *errands, struct errand *errand,
                                     struct hr_error *err)
{
    const struct kafka_growing_topic *topic = errand->asked;
    struct broker_change *change = &errands->change;
    change->action = ACTION_CREATE_PARTITIONS;
    change->count = (uint32_t)MAX(topic->partition_count, 0);
    if (topic->assignments.items == NULL)
        return HR_OK;
    struct view view;
    enum hr_status status =
        view_open(&view, change->call.client, change->action, &change->place, err);
    if (status != HR_OK)
        return status;
    uint32_t present = view.found.topic->partition_count;
    view_close(&view);
    if (change->count > present && change->count - present != topic->assignments.count)
        return errand_refuse(errand, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                             "there must be one assignment for each new partition", err);
    for (size_t i = 0; i < topic->assignments.count && status == HR_OK; i++)
        status = check_brokers(errand, topic->assignments.items[i].brokers, err);
    return status;
}

static void report_growth(struct errands *errands, const struct errand *errand)
{
    struct kafka_create_partitions_response *out = errands->request->out;
    out->topics.items[errands->current] =
        (struct kafka_grown_topic){errand->name, errand->error, errand->message};
}

void kafka_create_partitions(struct kafka_request *request)
{
    const struct kafka_create_partitions_request *in = request->in;
    struct kafka_create_partitions_response *out = request->out;
    struct errands *errands = errands_new(request, in->topics.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++)
        errands->items[i] =
            (struct errand){.name = in->topics.items[i].name, .asked = &in->topics.items[i]};
    errands_merge_repeats(errands);
    (void)KAFKA_FILL(request, out->topics, errands->count);
    errands->is_trial = in->validate_only;
    errands_run(errands, prepare_growth, report_growth);
}
