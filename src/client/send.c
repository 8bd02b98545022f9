#include <stdlib.h>

#include "client/arguments.h"
#include "client/batch.h"
#include "client/message.h"
#include "client/send.h"
#include "client/session.h"
#include "wire/iggy/client_codec.h"

struct send {
    struct request request;
    struct hr_batch *batch;           /* lent */
    struct partitioning partitioning; /* its key is gone once the request is built */
    struct hr_receipt receipt;
    hr_send_callback *callback;
    void *context;
};

void send_put_batch(struct request *request, struct hr_batch *batch)
{
    struct iggy_batch_header header;
    request->tail = batch_lend(batch, &header);
    uint8_t *encoded = buffer_extend(&request->head, IGGY_BATCH_HEADER_BYTES);
    if (encoded != NULL)
        iggy_batch_header_encode(&header, encoded);
}

void send_ask(struct request *request, struct reference stream, struct reference topic,
              struct partitioning partitioning, struct hr_batch *batch)
{
    iggy_ask_send(&request->head, stream, topic, partitioning, hr_batch_count(batch));
    send_put_batch(request, batch);
}

struct hr_receipt send_hear_receipt(struct reader *body, const struct hr_batch *batch,
                                    struct partitioning asked)
{
    struct iggy_confirmation confirmation = iggy_hear_send(body);
    if (confirmation.present && asked.kind == PARTITIONING_ID)
        reader_require(body, confirmation.partition == asked.id);
    return (struct hr_receipt){.count = hr_batch_count(batch),
                               .is_known = confirmation.present,
                               .stream_id = confirmation.stream_id,
                               .topic_id = confirmation.topic_id,
                               .partition = confirmation.partition,
                               .first_offset = confirmation.base_offset};
}

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    (void)frame;
    (void)err;
    struct send *send = CONTAINER_OF(request, struct send, request);
    send->receipt = send_hear_receipt(body, send->batch, send->partitioning);
    return HR_OK;
}

static void finish(struct request *request, const struct hr_error *error)
{
    struct send *send = CONTAINER_OF(request, struct send, request);
    hr_batch_free(send->batch);
    send->callback(send->context, error == NULL ? &send->receipt : NULL, error);
    free(send);
}

static const struct request_kind send_kind = {
    .action = "send", .operation = IGGY_OP_SEND, .decode = decode, .finish = finish};

static enum hr_status build(struct send *send, struct hr_topic_ref ref,
                            const struct hr_send_options *options, struct hr_batch *batch,
                            struct hr_error *err)
{
    if (hr_batch_count(batch) == 0)
        return error_set(err, HR_INVALID_MESSAGE_COUNT, "an empty batch cannot be sent");
    struct reference stream;
    struct reference topic;
    enum hr_status status = message_read_partitioning(options, &send->partitioning, err);
    if (status == HR_OK)
        status = argument_read_topic(ref, &stream, &topic, err);
    if (status != HR_OK)
        return status;
    request_init(&send->request, &send_kind);
    send_ask(&send->request, stream, topic, send->partitioning, batch);
    send->batch = batch;
    return HR_OK;
}

enum hr_status hr_send(struct hr_client *client, struct hr_topic_ref topic,
                       const struct hr_send_options *options, struct hr_batch *batch,
                       struct hr_receipt *receipt, struct hr_error *err)
{
    if (client == NULL || batch == NULL)
        return error_null_argument(err);
    struct send send = {0};
    enum hr_status status = build(&send, topic, options, batch, err);
    if (status == HR_OK)
        status = session_call(client->session, &send.request, err);
    hr_batch_free(send.batch);
    if (status == HR_OK && receipt != NULL)
        *receipt = send.receipt;
    return status;
}

enum hr_status hr_send_async(struct hr_client *client, struct hr_topic_ref topic,
                             const struct hr_send_options *options, struct hr_batch *batch,
                             hr_send_callback *callback, void *context, struct hr_error *err)
{
    if (client == NULL || batch == NULL || callback == NULL)
        return error_null_argument(err);
    struct send *send = malloc(sizeof *send);
    if (send == NULL)
        return error_no_memory(err);
    *send = (struct send){.callback = callback, .context = context};
    enum hr_status status = build(send, topic, options, batch, err);
    if (status == HR_OK)
        status = session_start(client->session, &send->request, err);
    if (status != HR_OK) {
        hr_batch_free(send->batch);
        free(send);
    }
    return status;
}
