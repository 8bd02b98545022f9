#include <headrace/admin.h>

#include "client/arguments.h"
#include "client/session.h"
#include "wire/iggy/client_codec.h"

struct creation {
    struct request request;
    uint32_t id;
};

static enum hr_status decode_created(struct request *request, struct reader *body,
                                     struct frame *frame, struct hr_error *err)
{
    (void)frame;
    (void)err;
    CONTAINER_OF(request, struct creation, request)->id = iggy_hear_created(body);
    return HR_OK;
}

static const struct request_kind create_stream_kind = {
    .action = "create stream", .operation = IGGY_OP_CREATE_STREAM, .decode = decode_created};
static const struct request_kind delete_stream_kind = {.action = "delete stream",
                                                       .operation = IGGY_OP_DELETE_STREAM};
static const struct request_kind create_topic_kind = {
    .action = "create topic", .operation = IGGY_OP_CREATE_TOPIC, .decode = decode_created};
static const struct request_kind delete_topic_kind = {.action = "delete topic",
                                                      .operation = IGGY_OP_DELETE_TOPIC};

static enum hr_status create(struct hr_client *client, struct creation *creation, uint32_t *out_id,
                             struct hr_error *err)
{
    enum hr_status status = session_call(client->session, &creation->request, 0, err);
    if (status == HR_OK && out_id != NULL)
        *out_id = creation->id;
    return status;
}

enum hr_status hr_stream_create(struct hr_client *client, const char *name,
                                const struct hr_stream_options *options, uint32_t *out_id,
                                struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct hr_stream_options chosen;
    struct reference stream;
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, err);
    if (status == HR_OK)
        status = argument_read_ref(hr_by_name(name), "stream", &stream, err);
    if (status != HR_OK)
        return status;
    struct creation creation = {0};
    request_init(&creation.request, &create_stream_kind);
    iggy_ask_create_stream(&creation.request.head, stream.name);
    return create(client, &creation, out_id, err);
}

enum hr_status hr_stream_delete(struct hr_client *client, struct hr_ref stream,
                                struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct reference reference;
    enum hr_status status = argument_read_ref(stream, "stream", &reference, err);
    if (status != HR_OK)
        return status;
    struct request request;
    request_init(&request, &delete_stream_kind);
    iggy_ask_delete_stream(&request.head, reference);
    return session_call(client->session, &request, 0, err);
}

static enum hr_status convert_options(const struct hr_topic_options *options,
                                      struct topic_options *out, struct hr_error *err)
{
    *out = (struct topic_options){0};
    switch (options->durability) {
    case HR_DURABILITY_DEFAULT:
        return HR_OK;
    case HR_DURABILITY_REPLICATED:
        topic_options_set(out, TOPIC_DURABILITY, DURABILITY_REPLICATED);
        return HR_OK;
    case HR_DURABILITY_PERSISTED:
        topic_options_set(out, TOPIC_DURABILITY, DURABILITY_PERSISTED);
        return HR_OK;
    }
    return error_set(err, HR_INVALID_ARGUMENT, "durability is not an enum hr_durability");
}

enum hr_status hr_topic_create(struct hr_client *client, struct hr_ref stream, const char *name,
                               const struct hr_topic_options *options, uint32_t *out_id,
                               struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct hr_topic_options chosen;
    struct topic_options converted;
    struct reference parent;
    struct reference topic;
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, err);
    if (status == HR_OK)
        status = convert_options(&chosen, &converted, err);
    if (status == HR_OK)
        status = argument_read_topic((struct hr_topic_ref){stream, hr_by_name(name)}, &parent,
                                     &topic, err);
    if (status != HR_OK)
        return status;
    struct creation creation = {0};
    request_init(&creation.request, &create_topic_kind);
    iggy_ask_create_topic(&creation.request.head, parent, topic.name,
                          (uint32_t)MAX(chosen.partitions, 1), &converted);
    return create(client, &creation, out_id, err);
}

enum hr_status hr_topic_delete(struct hr_client *client, struct hr_topic_ref topic,
                               struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct reference parent;
    struct reference reference;
    enum hr_status status = argument_read_topic(topic, &parent, &reference, err);
    if (status != HR_OK)
        return status;
    struct request request;
    request_init(&request, &delete_topic_kind);
    iggy_ask_delete_topic(&request.head, parent, reference);
    return session_call(client->session, &request, 0, err);
}
