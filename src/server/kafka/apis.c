#include "server/kafka/apis.h"

#include "base/big_endian.h"

enum { API_VERSIONS_KEY = 18, NEVER = INT16_MAX };

static void kafka_api_versions(struct kafka_request *request);

#define HANDLED_BY(name)                                                                    \
    .request = &kafka_##name##_request_layout, .response = &kafka_##name##_response_layout, \
    .handle = kafka_##name

/* Searched in order, so the busiest come first. Produce is offered from version 0, without which
 * librdkafka does not compress. */
// clang-format off
static const struct kafka_api apis[] = {
    /* key, name,                 versions, flexible */
    { 0, "Produce",                 0,  9,  9, HANDLED_BY(produce), .kind = REQUEST_SEND},
    { 1, "Fetch",                   4, 12, 12, HANDLED_BY(fetch), .kind = REQUEST_POLL},
    { 2, "ListOffsets",             1,  7,  6, HANDLED_BY(list_offsets)},
    { 3, "Metadata",                0,  9,  9, HANDLED_BY(metadata)},
    { 8, "OffsetCommit",            2,  8,  8, HANDLED_BY(offset_commit)},
    { 9, "OffsetFetch",             1,  8,  6, HANDLED_BY(offset_fetch)},
    {10, "FindCoordinator",         0,  4,  3, HANDLED_BY(find_coordinator)},
    {11, "JoinGroup",               0,  9,  6, HANDLED_BY(join_group)},
    {12, "Heartbeat",               0,  4,  4, HANDLED_BY(heartbeat)},
    {13, "LeaveGroup",              0,  5,  4, HANDLED_BY(leave_group)},
    {14, "SyncGroup",               0,  5,  4, HANDLED_BY(sync_group)},
    {15, "DescribeGroups",          0,  5,  5, HANDLED_BY(describe_groups)},
    {16, "ListGroups",              0,  5,  3, HANDLED_BY(list_groups)},
    {17, "SaslHandshake",           0,  1, NEVER, HANDLED_BY(sasl_handshake), .before_login = true},
    {18, "ApiVersions",             0,  4,  3, HANDLED_BY(api_versions), .before_login = true},
    {19, "CreateTopics",            2,  5,  5, HANDLED_BY(create_topics)},
    {20, "DeleteTopics",            1,  5,  4, HANDLED_BY(delete_topics)},
    {21, "DeleteRecords",           0,  2,  2, HANDLED_BY(delete_records)},
    {22, "InitProducerId",          0,  4,  2, HANDLED_BY(init_producer_id)},
    {23, "OffsetForLeaderEpoch",    2,  4,  4, HANDLED_BY(offset_for_leader_epoch)},
    {32, "DescribeConfigs",         1,  4,  4, HANDLED_BY(describe_configs)},
    {33, "AlterConfigs",            0,  2,  2, HANDLED_BY(alter_configs)},
    {36, "SaslAuthenticate",        0,  2,  2, HANDLED_BY(sasl_authenticate), .before_login = true,
                                               .holds_secret = true},
    {37, "CreatePartitions",        0,  3,  2, HANDLED_BY(create_partitions)},
    {42, "DeleteGroups",            0,  2,  2, HANDLED_BY(delete_groups)},
    {44, "IncrementalAlterConfigs", 0,  1,  1, .request = &kafka_incremental_alter_configs_request_layout,
     .response = &kafka_alter_configs_response_layout, .handle = kafka_incremental_alter_configs},
    {47, "OffsetDelete",            0,  0, NEVER, HANDLED_BY(offset_delete)},
    {60, "DescribeCluster",         0,  2,  0, HANDLED_BY(describe_cluster)},
};
// clang-format on

static void kafka_api_versions(struct kafka_request *request)
{
    struct kafka_api_versions_response *out = request->out;
    if (KAFKA_FILL(request, out->apis, ARRAY_LENGTH(apis)))
        for (size_t i = 0; i < ARRAY_LENGTH(apis); i++)
            out->apis.items[i] =
                (struct kafka_api_range){apis[i].key, apis[i].min_version, apis[i].max_version};
    kafka_answer(request);
}

static const struct kafka_api *find_api(int64_t key)
{
    for (const struct kafka_api *api = apis; api < apis + ARRAY_LENGTH(apis); api++)
        if (api->key == key)
            return api;
    return NULL;
}

static bool allocate_messages(struct kafka_request *request)
{
    request->in = kafka_allocate(request, 1, request->api->request->size);
    request->out = kafka_allocate(request, 1, request->api->response->size);
    return !request->arena.failed;
}

static enum hr_status decode_bare(struct kafka_request *request, struct hr_error *err)
{
    request->api = find_api(KAFKA_SASL_AUTHENTICATE_KEY);
    if (!allocate_messages(request))
        return error_no_memory(err);
    struct kafka_sasl_authenticate_request *in = request->in;
    in->token = (struct bytes){request->frame.data + 4, request->frame.size - 4};
    return HR_OK;
}

static enum hr_status decode(struct kafka_request *request, struct hr_error *err)
{
    struct reader r = reader_of((struct bytes){request->frame.data + 4, request->frame.size - 4});
    int64_t key = reader_be(&r, 2);
    int16_t version = (int16_t)reader_be(&r, 2);
    request->correlation_id = (int32_t)reader_be(&r, 4);
    int64_t client_id_size = reader_be(&r, 2);
    request->client_id = reader_bytes(&r, (size_t)MAX(client_id_size, 0));
    if (r.failed)
        return error_set(err, HR_MALFORMED, "the header is malformed");
    const struct kafka_api *api = request->api = find_api(key);
    bool is_served = api != NULL && version >= api->min_version && version <= api->max_version;
    if (api == NULL || (!is_served && key != API_VERSIONS_KEY))
        return error_set(err, HR_INCOMPATIBLE_VERSION,
                         "version %d of Kafka's call %d is not served", version, (int)key);
    if (!allocate_messages(request))
        return error_no_memory(err);
    if (!is_served) { /* answered in version 0, which tells the client what to try */
        ((struct kafka_api_versions_response *)request->out)->error = KAFKA_UNSUPPORTED_VERSION;
        return HR_OK;
    }
    request->dialect = (struct kafka_dialect){version, version >= api->first_flexible_version};
    if (request->dialect.is_flexible)
        kafka_skip_tagged_fields(&r);
    /* Bytes that are left over do no harm, and some clients send them. */
    kafka_decode(&r, api->request, request->dialect, &request->arena, request->in);
    return r.failed ? error_set(err, HR_MALFORMED, "the body is malformed, or has too many items")
                    : HR_OK;
}

static void begin(struct kafka_request *request)
{
    request->is_begun = true;
    request->api->handle(request);
}

void kafka_dispatch(struct kafka_request *request)
{
    const struct kafka_peer *peer = request->peer;
    struct hr_error err;
    request->is_bare = peer->login.is_bare && kafka_login_awaits_token(&peer->login);
    if ((request->is_bare ? decode_bare(request, &err) : decode(request, &err)) != HR_OK)
        kafka_hang_up(request, &err);
    else if (request->api->before_login || peer->base.client.session != 0)
        begin(request);
    else
        kafka_log_in_anonymously(request, begin);
}
