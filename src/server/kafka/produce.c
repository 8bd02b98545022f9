#include "broker/send.h"
#include "broker/session.h"
#include "server/kafka/apis.h"

enum {
    FIRST_VERSION = 3, /* the earlier ones carry older kinds of batch */
    ZSTD_VERSION = 7,
    PARTITIONS_MAX = 32768,
    INFLATED_BYTES_MAX = 256 << 20, /* of one request's batches together */
};

struct production {
    size_t pending;
    size_t inflation_budget;
    struct delivery {
        struct broker_send send;
        struct kafka_request *request;
        struct kafka_produced *result;
    } deliveries[];
};

static void settle(struct kafka_request *request)
{
    if (--((struct production *)request->work)->pending == 0)
        kafka_answer(request);
}

/* A producer that wants no answer learns of a failure by losing its connection. */
static void refuse(struct kafka_request *request, struct kafka_produced *result, int16_t error)
{
    result->error = error;
    request->ends_connection |= request->is_silent;
}

static void after_send(struct broker_call *call)
{
    struct delivery *delivery = CONTAINER_OF(call, struct delivery, send.call);
    struct kafka_request *request = delivery->request;
    struct kafka_produced *result = delivery->result;
    result->log_start_offset = delivery->send.start_offset;
    if (call->status == HR_OK) {
        result->base_offset = (int64_t)delivery->send.base_offset;
    } else {
        refuse(request, result,
               call->status == HR_UNSUPPORTED
                   ? kafka_error_as(request, HR_UNSUPPORTED,
                                    KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
                   : kafka_error(request, call->status));
        result->message = kafka_message(request, &call->err);
        front_peer_log_refusal(&request->peer->base, "Produce", call->status, &call->err);
    }
    settle(request);
}

static int16_t check(const struct kafka_request *request, struct bytes batch)
{
    const struct kafka_produce_request *in = request->in;
    if (request->dialect.version < FIRST_VERSION)
        return KAFKA_UNSUPPORTED_VERSION;
    if (in->transactional_id.data != NULL)
        return KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    if (in->acks < -1 || in->acks > 1)
        return KAFKA_INVALID_REQUIRED_ACKS;
    bool is_zstd = batch.size >= KAFKA_HEADER_BYTES && kafka_body_codec(batch) == CODEC_ZSTD;
    return is_zstd && request->dialect.version < ZSTD_VERSION ? KAFKA_UNSUPPORTED_COMPRESSION_TYPE
                                                              : KAFKA_NO_ERROR;
}

static void deliver(struct kafka_request *request, struct bytes topic,
                    const struct kafka_produce_partition *partition, struct kafka_produced *result)
{
    struct production *production = request->work;
    *result = (struct kafka_produced){.index = partition->index,
                                      .base_offset = -1,
                                      .log_append_time_ms = -1,
                                      .log_start_offset = -1};
    int16_t error = check(request, partition->records);
    if (error != KAFKA_NO_ERROR) {
        refuse(request, result, kafka_error_as(request, HR_UNSUPPORTED, error));
        return;
    }
    struct delivery *delivery = &production->deliveries[production->pending++ - 1];
    delivery->request = request;
    delivery->result = result;
    struct broker_send *send = &delivery->send;
    send->call = kafka_call(request, after_send);
    send->place.kafka_name = topic;
    send->partitioning =
        (struct partitioning){.kind = PARTITIONING_ID, .id = (uint32_t)partition->index};
    send->batch = partition->records;
    send->inflation_budget = &production->inflation_budget;
    broker_send(send);
}

void kafka_produce(struct kafka_request *request)
{
    const struct kafka_produce_request *in = request->in;
    struct kafka_produce_response *out = request->out;
    request->is_silent = in->acks == 0;
    size_t count =
        kafka_mirror_topics(request, &in->topics, &out->topics, sizeof(struct kafka_produced));
    struct production *production =
        count <= PARTITIONS_MAX
            ? kafka_allocate(request, 1, sizeof *production + count * sizeof(struct delivery))
            : NULL;
    if (production == NULL) {
        kafka_hang_up(request,
                      &(struct hr_error){.status = HR_TOO_LARGE,
                                         .message = "the request has too many partitions"});
        return;
    }
    request->work = production;
    production->pending = 1; /* no send is done before this function is */
    production->inflation_budget = INFLATED_BYTES_MAX;
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct kafka_produce_partition_topic *topic = &in->topics.items[t];
        for (size_t p = 0; p < topic->partitions.count; p++)
            deliver(request, topic->name, &topic->partitions.items[p],
                    &out->topics.items[t].partitions.items[p]);
    }
    settle(request);
}

void kafka_init_producer_id(struct kafka_request *request)
{
    const struct kafka_init_producer_id_request *in = request->in;
    struct kafka_init_producer_id_response *out = request->out;
    if (broker_session_is_revoked(&request->peer->base.client))
        out->error = kafka_error(request, HR_UNAUTHENTICATED);
    else if (in->transactional_id.size > 0)
        out->error =
            kafka_error_as(request, HR_UNSUPPORTED, KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    else if (in->transactional_id.data != NULL ||
             (in->producer_id == -1) != (in->producer_epoch == -1))
        out->error = kafka_error_as(request, HR_INVALID_ARGUMENT, KAFKA_INVALID_REQUEST);
    if (out->error == KAFKA_NO_ERROR)
        out->producer_id = (int64_t)broker_grant_producer_id(request->peer->base.front->broker);
    else
        out->producer_id = out->producer_epoch = -1;
    kafka_answer(request);
}
