#include <stdlib.h>

#include "client/arguments.h"
#include "client/batch.h"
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

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    (void)frame;
    (void)err;
    struct send *send = CONTAINER_OF(request, struct send, request);
    struct iggy_confirmation confirmation = iggy_hear_send(body);
    if (confirmation.present && send->partitioning.kind == PARTITIONING_ID)
        reader_require(body, confirmation.partition == send->partitioning.id);
    send->receipt = (struct hr_receipt){.count = hr_batch_count(send->batch),
                                        .known = confirmation.present,
                                        .partition = confirmation.partition,
                                        .first_offset = confirmation.base_offset};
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

static enum hr_status convert_partitioning(const struct hr_send_options *options,
                                           struct partitioning *out, struct hr_error *err)
{
    /* Ignoring either would send the batch where the caller did not mean it to go. */
    if ((options->partition != 0 && options->partitioning != HR_PARTITION_BY_ID) ||
        (options->key_size != 0 && options->partitioning != HR_PARTITION_BY_KEY))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a partition or key is given that `partitioning` does not use");
    switch (options->partitioning) {
    case HR_PARTITION_BALANCED:
        *out = (struct partitioning){.kind = PARTITIONING_BALANCED};
        return HR_OK;
    case HR_PARTITION_BY_ID:
        *out = (struct partitioning){.kind = PARTITIONING_ID, .id = options->partition};
        return HR_OK;
    case HR_PARTITION_BY_KEY:
        if (options->key == NULL || options->key_size == 0 || options->key_size > UINT8_MAX)
            return error_set(err, HR_INVALID_ARGUMENT, "a key must have 1 to 255 bytes");
        *out = (struct partitioning){.kind = PARTITIONING_KEY,
                                     .key = {options->key, options->key_size}};
        return HR_OK;
    }
    return error_set(err, HR_INVALID_ARGUMENT, "partitioning is not an enum hr_partitioning");
}

static enum hr_status build(struct send *send, struct hr_topic_ref ref,
                            const struct hr_send_options *options, struct hr_batch *batch,
                            struct hr_error *err)
{
    if (hr_batch_count(batch) == 0)
        return error_set(err, HR_INVALID_MESSAGE_COUNT, "an empty batch cannot be sent");
    struct hr_send_options chosen;
    struct reference stream;
    struct reference topic;
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, err);
    if (status == HR_OK)
        status = convert_partitioning(&chosen, &send->partitioning, err);
    if (status == HR_OK)
        status = argument_read_topic(ref, &stream, &topic, err);
    if (status != HR_OK)
        return status;
    request_init(&send->request, &send_kind);
    iggy_ask_send(&send->request.head, stream, topic, send->partitioning, hr_batch_count(batch));
    send->request.tail = batch_lend(batch, &send->request.head);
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
        status = session_call(client->session, &send.request, 0, err);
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
