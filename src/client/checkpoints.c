#include <headrace/checkpoints.h>

#include <stdlib.h>

#include "base/arena.h"
#include "client/admin/call.h"
#include "client/send.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/fields.h"

#define LACK "stores no checkpoints"

enum { EXTENT_BYTES = 32 };

static void begin(struct admin_call *call, struct hr_client *client, const char *action,
                  enum extension_code code, struct hr_topic_ref topic, struct hr_error *err)
{
    admin_read(call, client, action, code, err);
    admin_require_feature(call, HR_FEATURE_CHECKPOINTS, LACK);
    admin_put_topic(call, topic);
}

static enum hr_status hand_over(struct request *request, const struct reader *body,
                                const void *info, const struct arena *arena, struct hr_error *err)
{
    if (!arena->failed && reader_finish(body))
        *(const void **)admin_call_of(request)->result = info;
    else
        arena_free(arena->any);
    return arena->failed ? error_no_memory(err) : HR_OK;
}

/* Claims. */

static enum hr_status decode_checkpoint(struct request *request, struct reader *body,
                                        struct frame *frame, struct hr_error *err)
{
    (void)frame;
    struct arena arena = {0};
    struct hr_checkpoint_info *info = arena_allocate(&arena, sizeof *info);
    if (info == NULL)
        return error_no_memory(err);
    info->epoch = reader_u64(body);
    info->ticket = reader_u64(body);
    info->end_offset = reader_u64(body);
    struct bytes position = reader_rest(body);
    reader_require(body, position.size <= HR_POSITION_SIZE_MAX);
    info->position = position.size > 0 ? arena_copy(&arena, position) : NULL;
    info->position_size = position.size;
    return hand_over(request, body, info, &arena, err);
}

static enum hr_status ask_for_checkpoint(struct admin_call *call,
                                         const struct hr_claim_options *claim, bool claims,
                                         const struct hr_checkpoint_info **out)
{
    admin_put_partition(call, claim->partition);
    admin_put_new_name(call, claim->source, "source");
    buffer_put_u8(&call->body, claims);
    buffer_put_u64(&call->body, claim->epoch);
    buffer_put_u64(&call->body, claim->peer);
    admin_require(call, out != NULL, "`out` is NULL");
    call->kind.decode = decode_checkpoint;
    call->result = (void *)out;
    return admin_finish(call);
}

enum hr_status hr_checkpoint_claim(struct hr_client *client, struct hr_topic_ref topic,
                                   const struct hr_claim_options *claim,
                                   const struct hr_checkpoint_info **out, struct hr_error *err)
{
    struct admin_call call;
    struct hr_claim_options chosen;
    begin(&call, client, "claim a source in", EXTENSION_CLAIM, topic, err);
    admin_read_struct(&call, &chosen, sizeof chosen, claim);
    return ask_for_checkpoint(&call, &chosen, true, out);
}

enum hr_status hr_checkpoint_get(struct hr_client *client, struct hr_topic_ref topic,
                                 uint32_t partition, const char *source,
                                 const struct hr_checkpoint_info **out, struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "get a checkpoint of", EXTENSION_CLAIM, topic, err);
    return ask_for_checkpoint(
        &call, &(struct hr_claim_options){.source = source, .partition = partition}, false, out);
}

/* Appends. */

struct append {
    struct request request;
    struct hr_batch *batch; /* lent, or NULL */
    hr_append_callback *callback;
    void *context;
};

static void finish_append(struct request *request, const struct hr_error *error)
{
    struct append *append = CONTAINER_OF(request, struct append, request);
    hr_batch_free(append->batch);
    append->callback(append->context, error);
    free(append);
}

static const struct request_kind append_kind = {.action = "append",
                                                .operation = IGGY_OP_READ,
                                                .code = EXTENSION_APPEND,
                                                .finish = finish_append};

static enum hr_status check_append(const struct hr_append_options *given, struct hr_error *err)
{
    int loads = (given->batch != NULL) + (given->kafka_batch_size > 0) + (given->end_offset > 0);
    if (given->position_size > HR_POSITION_SIZE_MAX || (given->position_size == 0 && loads > 0))
        return error_set(err, HR_INVALID_ARGUMENT, "a position must have 1 to %d bytes",
                         HR_POSITION_SIZE_MAX);
    if (loads > 1)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "an append has only one of `batch`, `kafka_batch` and `end_offset`");
    if ((given->kafka_batch_size > 0 && given->kafka_batch == NULL) ||
        (given->position_size > 0 && given->position == NULL))
        return error_null_argument(err);
    return HR_OK;
}

static enum hr_status put_messages(struct append *append, const struct hr_append_options *given,
                                   struct hr_error *err)
{
    struct request *request = &append->request;
    request->tail = (struct bytes){given->kafka_batch, given->kafka_batch_size};
    if (given->batch != NULL && hr_batch_count(given->batch) > 0) {
        append->batch = given->batch;
        send_put_batch(request, given->batch);
    }
    if (request->tail.size <= IGGY_FRAME_BYTES_MAX - request->head.size)
        return HR_OK;
    buffer_free(&request->head);
    return error_set(err, HR_TOO_LARGE, "an append must fit into a frame of 64 MiB");
}

static enum hr_status build(struct append *append, struct hr_client *client,
                            struct hr_topic_ref ref, const struct hr_append_options *options,
                            struct hr_error *err)
{
    struct hr_append_options given;
    struct reference stream;
    struct reference topic;
    struct reference source;
    enum hr_status status =
        session_check_feature(client->session, HR_FEATURE_CHECKPOINTS, LACK, err);
    if (status == HR_OK)
        status = argument_read_struct(&given, sizeof given, options, err);
    if (status == HR_OK)
        status = argument_read_topic(ref, &stream, &topic, err);
    if (status == HR_OK)
        status = argument_read_ref(hr_by_name(given.source), "source", &source, err);
    if (status == HR_OK)
        status = check_append(&given, err);
    if (status != HR_OK)
        return status;
    request_init(&append->request, &append_kind);
    append->request.may_repeat = false;
    struct buffer *out = &append->request.head;
    iggy_put_reference(out, stream);
    iggy_put_reference(out, topic);
    buffer_put_u32(out, given.partition);
    buffer_put_sized8(out, source.name);
    buffer_put_u64(out, given.ticket);
    buffer_put_u64(out, given.sequence);
    buffer_put_sized32(out, (struct bytes){given.position, given.position_size});
    buffer_put_u8(out, given.durable);
    buffer_put_u8(out, given.kafka_batch_size > 0 || given.end_offset > 0);
    buffer_put_u64(out, given.end_offset);
    return put_messages(append, &given, err);
}

enum hr_status hr_append(struct hr_client *client, struct hr_topic_ref topic,
                         const struct hr_append_options *append, struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct append built = {0};
    enum hr_status status = build(&built, client, topic, append, err);
    if (status == HR_OK)
        status = session_call(client->session, &built.request, err);
    hr_batch_free(built.batch);
    return status;
}

enum hr_status hr_append_async(struct hr_client *client, struct hr_topic_ref topic,
                               const struct hr_append_options *append, hr_append_callback *callback,
                               void *context, struct hr_error *err)
{
    if (client == NULL || callback == NULL)
        return error_null_argument(err);
    struct append *built = malloc(sizeof *built);
    if (built == NULL)
        return error_no_memory(err);
    *built = (struct append){.callback = callback, .context = context};
    enum hr_status status = build(built, client, topic, append, err);
    if (status == HR_OK)
        status = session_start(client->session, &built->request, err);
    if (status != HR_OK) {
        hr_batch_free(built->batch);
        free(built);
    }
    return status;
}

/* Partitions. */

static enum hr_status decode_extents(struct request *request, struct reader *body,
                                     struct frame *frame, struct hr_error *err)
{
    (void)frame;
    if (body->left == 0)
        return admin_report_missing(admin_call_of(request), err);
    uint64_t server_id = reader_u64(body);
    size_t count = body->left / EXTENT_BYTES;
    struct arena arena = {0};
    struct hr_topic_extents_info *info = arena_allocate(&arena, sizeof *info);
    struct hr_extent *extents = arena_allocate(&arena, count * sizeof *extents);
    const struct hr_extent **partitions =
        (const struct hr_extent **)arena_allocate(&arena, count * sizeof(struct hr_extent *));
    for (size_t i = 0; i < count && !arena.failed; i++) {
        extents[i].identity = reader_u64(body);
        extents[i].start_offset = reader_u64(body);
        extents[i].durable_end_offset = reader_u64(body);
        extents[i].end_offset = reader_u64(body);
        partitions[i] = extents[i].identity != 0 ? &extents[i] : NULL;
    }
    if (!arena.failed)
        *info = (struct hr_topic_extents_info){server_id, (uint32_t)count, partitions};
    return hand_over(request, body, info, &arena, err);
}

enum hr_status hr_topic_extents(struct hr_client *client, struct hr_topic_ref topic,
                                const struct hr_topic_extents_info **out, struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "get topic", EXTENSION_GET_EXTENTS, topic, err);
    admin_require(&call, out != NULL, "`out` is NULL");
    call.missing = HR_TOPIC_NOT_FOUND;
    call.kind.decode = decode_extents;
    call.result = (void *)out;
    return admin_finish(&call);
}

enum hr_status hr_partition_trim(struct hr_client *client, struct hr_topic_ref topic,
                                 uint32_t partition, uint64_t offset, struct hr_error *err)
{
    struct admin_call call;
    begin(&call, client, "trim", EXTENSION_TRIM, topic, err);
    call.is_change = true;
    admin_put_partition(&call, partition);
    admin_require(&call, offset <= INT64_MAX, "the offset is too large");
    buffer_put_u64(&call.body, offset);
    return admin_finish(&call);
}

enum hr_status hr_partitions_grow_to(struct hr_client *client, struct hr_topic_ref topic,
                                     uint32_t total, struct hr_error *err)
{
    struct admin_call call;
    struct hr_error cause; /* a refusal that counts as success leaves `err` alone */
    begin(&call, client, "add partitions to", EXTENSION_GROW, topic, &cause);
    buffer_put_u32(&call.body, total);
    enum hr_status status = admin_finish(&call);
    if (status == HR_OK || status == HR_INVALID_PARTITION_COUNT)
        return HR_OK;
    if (err != NULL)
        *err = cause;
    return status;
}
