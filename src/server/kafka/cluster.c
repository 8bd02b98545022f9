/* The calls that tell a client where things are, which is always here. */
#include "base/base64.h"
#include "broker/change.h"
#include "server/kafka/apis.h"

enum { BROKER_ENDPOINTS = 1, CONTROLLER_ENDPOINTS = 2, GROUP_KEY = 0, TRANSACTION_KEY = 1 };

/* Of one Metadata request. A client asks again for the rest. */
enum { CREATIONS_MAX = 100 };

struct node {
    struct bytes host;
    int32_t port;
};

/* By default the address that this client has reached, which it can reach again. */
static struct node advertised_node(struct kafka_request *request)
{
    const struct front_peer *peer = &request->peer->base;
    const struct server_settings *settings = peer->front->settings;
    struct node node = {settings->kafka_advertised_host, settings->kafka_advertised_port};
    if (node.host.size == 0)
        node.host = kafka_copy(request, bytes_of_text(address_format_host(&peer->local).text));
    if (node.port == 0)
        node.port = address_port(&peer->local);
    return node;
}

static struct bytes cluster_id(struct kafka_request *request)
{
    uint8_t id[sizeof(struct u128)];
    char text[BASE64_CAPACITY(sizeof id)];
    store_u128(id, broker_identity(request->peer->base.front->broker).cluster_id);
    base64_encode((struct bytes){id, sizeof id}, BASE64_URL, text);
    return kafka_copy(request, bytes_of_text(text));
}

/* Hangs up if the session has been revoked. */
static bool open_view(struct kafka_request *request, struct view *view)
{
    struct hr_error err;
    if (view_open(view, &request->peer->base.client, ACTION_READ_OWN, NULL, &err) == HR_OK)
        return true;
    kafka_hang_up(request, &err);
    return false;
}

/* A bit for each of Kafka's operations that the client may use on the topic. */
static int32_t allowed_operations(const struct view *view)
{
    static const struct {
        int bit;
        enum action action;
    } operations[] = {
        {3, ACTION_CONSUME},           /* READ */
        {4, ACTION_SEND},              /* WRITE */
        {5, ACTION_CREATE_TOPIC},      /* CREATE */
        {6, ACTION_DELETE_TOPIC},      /* DELETE */
        {7, ACTION_CREATE_PARTITIONS}, /* ALTER */
        {8, ACTION_DESCRIBE_TOPIC},    /* DESCRIBE */
        {10, ACTION_READ_TOPIC},       /* DESCRIBE_CONFIGS */
        {11, ACTION_UPDATE_TOPIC},     /* ALTER_CONFIGS */
    };
    struct place place = place_of_topic(view->found.topic);
    struct view trial = *view;
    int32_t allowed = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(operations); i++)
        if (view_move(&trial, operations[i].action, &place, NULL) == HR_OK)
            allowed |= 1 << operations[i].bit;
    return allowed;
}

static void describe_found(struct kafka_request *request, const struct view *view,
                           struct kafka_metadata_topic *out)
{
    static const int32_t this_node = KAFKA_NODE_ID;
    const struct kafka_metadata_request *in = request->in;
    struct kafka_int32s replicas = {(int32_t *)&this_node, 1};
    out->authorized_operations =
        in->include_topic_operations ? allowed_operations(view) : KAFKA_OPERATIONS_UNTOLD;
    out->is_internal = topic_is_barrier_state(view->found.topic);
    if (!KAFKA_FILL(request, out->partitions, view->found.topic->partition_count))
        return;
    for (size_t i = 0; i < out->partitions.count; i++)
        out->partitions.items[i] = (struct kafka_metadata_partition){
            .index = (int32_t)i,
            .leader_id = KAFKA_NODE_ID,
            .leader_epoch = (int32_t)view->state->head.leader_epoch,
            .replicas = replicas,
            .in_sync_replicas = replicas};
}

static void describe_all(struct kafka_request *request, struct view *view)
{
    struct kafka_metadata_response *out = request->out;
    if (!KAFKA_FILL(request, out->topics, map_count(&view->state->kafka_names)))
        return;
    out->topics.count = 0;
    MAP_EACH (entry, &view->state->kafka_names) {
        const struct topic *topic = CONTAINER_OF(entry, struct topic, by_kafka_name);
        struct place place = place_of_topic(topic);
        if (view_move(view, ACTION_DESCRIBE_TOPIC, &place, NULL) != HR_OK)
            continue;
        struct kafka_metadata_topic *described = &out->topics.items[out->topics.count++];
        described->name = kafka_copy(request, topic->options.kafka_name);
        describe_found(request, view, described);
    }
}

static void describe_named(struct kafka_request *request, struct view *view)
{
    const struct kafka_metadata_request *in = request->in;
    struct kafka_metadata_response *out = request->out;
    if (!KAFKA_FILL(request, out->topics, in->topics.count))
        return;
    for (size_t i = 0; i < in->topics.count; i++) {
        struct kafka_metadata_topic *topic = &out->topics.items[i];
        topic->name = in->topics.items[i].name;
        enum hr_status status = kafka_name_is_valid(topic->name)
                                    ? view_move(view, ACTION_DESCRIBE_TOPIC,
                                                &(struct place){.kafka_name = topic->name}, NULL)
                                    : HR_INVALID_TOPIC_NAME;
        topic->error = kafka_error(request, status);
        topic->authorized_operations = KAFKA_OPERATIONS_UNTOLD;
        if (status == HR_OK)
            describe_found(request, view, topic);
    }
}

static void answer_metadata(struct kafka_request *request)
{
    const struct kafka_metadata_request *in = request->in;
    struct kafka_metadata_response *out = request->out;
    struct view view;
    if (!open_view(request, &view))
        return;
    if (in->topics.items == NULL || (in->topics.count == 0 && request->dialect.version == 0))
        describe_all(request, &view);
    else
        describe_named(request, &view);
    view_close(&view);
    struct node node = advertised_node(request);
    if (KAFKA_FILL(request, out->brokers, 1))
        out->brokers.items[0] = (struct kafka_metadata_broker){
            .node_id = KAFKA_NODE_ID, .host = node.host, .port = node.port};
    out->cluster_id = cluster_id(request);
    out->controller_id = KAFKA_NODE_ID;
    out->authorized_operations = KAFKA_OPERATIONS_UNTOLD;
    kafka_answer(request);
}

struct creation {
    struct broker_change change;
    struct kafka_request *request;
    size_t next, count;
};

/* The name of the next topic to create, if there is one. */
static struct bytes next_missing(struct creation *creation)
{
    const struct kafka_metadata_request *in = creation->request->in;
    struct bytes missing = {0};
    struct view view;
    if (view_open(&view, &creation->request->peer->base.client, ACTION_CREATE_KAFKA_TOPIC, NULL,
                  NULL) != HR_OK)
        return missing;
    while (missing.data == NULL && creation->next < in->topics.count) {
        struct bytes name = in->topics.items[creation->next++].name;
        if (kafka_name_is_valid(name) && state_topic_by_kafka_name(view.state, name) == NULL)
            missing = name;
    }
    view_close(&view);
    return missing;
}

/* One that fails is then simply not found. */
static void create_next(struct broker_call *call)
{
    struct creation *creation = CONTAINER_OF(call, struct creation, change.call);
    struct kafka_request *request = creation->request;
    struct bytes name =
        creation->count++ < CREATIONS_MAX ? next_missing(creation) : (struct bytes){0};
    if (name.data == NULL) {
        answer_metadata(request);
        return;
    }
    creation->change = (struct broker_change){
        .call = kafka_call(request, create_next),
        .action = ACTION_CREATE_KAFKA_TOPIC,
        .name = name,
        .count = (uint32_t)request->peer->base.front->settings->kafka_default_partitions,
        .is_kafka = true};
    broker_change(&creation->change);
}

void kafka_metadata(struct kafka_request *request)
{
    struct kafka_metadata_request *in = request->in;
    in->topics.count =
        kafka_drop_repeats(in->topics.items, in->topics.count, sizeof *in->topics.items);
    bool creates = in->allow_auto_topic_creation &&
                   request->peer->base.front->settings->kafka_auto_create_topics;
    struct creation *creation = creates ? kafka_allocate(request, 1, sizeof *creation) : NULL;
    if (creation == NULL) {
        answer_metadata(request);
        return;
    }
    creation->request = request;
    create_next(&creation->change.call);
}

void kafka_describe_cluster(struct kafka_request *request)
{
    const struct kafka_describe_cluster_request *in = request->in;
    struct kafka_describe_cluster_response *out = request->out;
    struct view view;
    if (!open_view(request, &view))
        return;
    view_close(&view);
    struct node node = advertised_node(request);
    *out =
        (struct kafka_describe_cluster_response){.endpoint_type = BROKER_ENDPOINTS,
                                                 .controller_id = -1,
                                                 .authorized_operations = KAFKA_OPERATIONS_UNTOLD};
    if (in->endpoint_type != BROKER_ENDPOINTS) {
        out->error = in->endpoint_type == CONTROLLER_ENDPOINTS ? KAFKA_MISMATCHED_ENDPOINT_TYPE
                                                               : KAFKA_UNSUPPORTED_ENDPOINT_TYPE;
        out->message = bytes_of_text("this is a broker, and there are no controllers");
    } else if (KAFKA_FILL(request, out->brokers, 1)) {
        out->cluster_id = cluster_id(request);
        out->controller_id = KAFKA_NODE_ID;
        out->brokers.items[0] = (struct kafka_cluster_broker){
            .node_id = KAFKA_NODE_ID, .host = node.host, .port = node.port};
    }
    kafka_answer(request);
}

/* Any other refusal of a transaction would be retried for ever by some client. */
static struct kafka_coordinator find_coordinator(struct kafka_request *request, int8_t key_type)
{
    struct kafka_coordinator refusal = {.node_id = -1, .port = -1};
    if (key_type != GROUP_KEY) {
        refusal.error =
            kafka_error_as(request, HR_UNSUPPORTED,
                           key_type == TRANSACTION_KEY ? KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED
                                                       : KAFKA_INVALID_REQUEST);
        refusal.message = bytes_of_text("Headrace has no transactions and no share groups");
        return refusal;
    }
    enum hr_status status =
        view_check(&request->peer->base.client, ACTION_USE_KAFKA_GROUPS, NULL, NULL);
    refusal.error = kafka_group_error(request, status);
    if (status != HR_OK)
        return refusal;
    struct node node = advertised_node(request);
    return (struct kafka_coordinator){
        .node_id = KAFKA_NODE_ID, .host = node.host, .port = node.port};
}

void kafka_find_coordinator(struct kafka_request *request)
{
    const struct kafka_find_coordinator_request *in = request->in;
    struct kafka_find_coordinator_response *out = request->out;
    struct kafka_coordinator found = find_coordinator(request, in->key_type);
    *out = (struct kafka_find_coordinator_response){.error = found.error,
                                                    .message = found.message,
                                                    .node_id = found.node_id,
                                                    .host = found.host,
                                                    .port = found.port};
    if (KAFKA_FILL(request, out->coordinators, in->keys.count)) {
        for (size_t i = 0; i < in->keys.count; i++) {
            found.key = in->keys.items[i];
            out->coordinators.items[i] = found;
        }
    }
    kafka_answer(request);
}
