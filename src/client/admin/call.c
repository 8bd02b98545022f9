#include "client/admin/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/pairs.h"
#include "model/pairs.h"
#include "wire/iggy/fields.h"

/* Of a name in an error: three whole ones would leave no room for the cause. */
enum { SHOWN_NAME_BYTES = 80 };

static void begin(struct admin_call *call, struct hr_client *client, const char *action,
                  struct request_kind kind, struct hr_error *err)
{
    *call = (struct admin_call){.client = client, .kind = kind, .err = err};
    call->kind.action = call->action;
    (void)snprintf(call->action, sizeof call->action, "%s", action);
    admin_require(call, client != NULL, "the client is NULL");
}

void admin_read(struct admin_call *call, struct hr_client *client, const char *action,
                uint32_t code, struct hr_error *err)
{
    begin(call, client, action, (struct request_kind){.operation = IGGY_OP_READ, .code = code},
          err);
}

void admin_change(struct admin_call *call, struct hr_client *client, const char *action,
                  enum iggy_operation operation, struct hr_error *err)
{
    begin(call, client, action, (struct request_kind){.operation = operation}, err);
}

/* Arguments. */

void admin_require_feature(struct admin_call *call, enum hr_feature feature, const char *lack)
{
    if (call->status == HR_OK)
        call->status = session_check_feature(call->client->session, feature, lack, call->err);
}

void admin_read_struct(struct admin_call *call, void *out, size_t size, const void *given)
{
    memset(out, 0, size);
    if (call->status == HR_OK)
        call->status = argument_read_struct(out, size, given, call->err);
}

void admin_mention(struct admin_call *call, struct reference subject)
{
    if (call->status != HR_OK)
        return;
    char shown[SHOWN_NAME_BYTES];
    bool is_cut = text_escape(shown, sizeof shown, subject.name) < subject.name.size;
    size_t used = strlen(call->action);
    char *end = call->action + used;
    char separator = call->has_subject ? '/' : ' ';
    if (reference_is_name(subject))
        (void)snprintf(end, sizeof call->action - used, "%c'%s%s'", separator, shown,
                       is_cut ? "..." : "");
    else
        (void)snprintf(end, sizeof call->action - used, "%c%" PRIu32, separator, subject.id);
    call->has_subject = true;
}

void admin_mention_word(struct admin_call *call, const char *word)
{
    size_t used = strlen(call->action);
    if (call->status == HR_OK)
        (void)snprintf(call->action + used, sizeof call->action - used, " %s", word);
    call->has_subject = false;
}

void admin_mention_partition(struct admin_call *call, uint32_t partition)
{
    size_t used = strlen(call->action);
    if (call->status == HR_OK)
        (void)snprintf(call->action + used, sizeof call->action - used, ", partition %" PRIu32,
                       partition);
}

static struct reference checked(struct admin_call *call, struct hr_ref ref, const char *kind)
{
    struct reference reference = {0};
    if (call->status == HR_OK)
        call->status = argument_read_ref(ref, kind, &reference, call->err);
    return call->status == HR_OK ? reference : (struct reference){0};
}

void admin_put_ref(struct admin_call *call, struct hr_ref ref, const char *kind)
{
    struct reference reference = checked(call, ref, kind);
    admin_mention(call, reference);
    iggy_put_reference(&call->body, reference);
}

void admin_put_topic(struct admin_call *call, struct hr_topic_ref topic)
{
    admin_put_ref(call, topic.stream, "stream");
    admin_put_ref(call, topic.topic, "topic");
}

void admin_put_partition(struct admin_call *call, uint32_t partition)
{
    admin_mention_partition(call, partition);
    buffer_put_u32(&call->body, partition);
}

void admin_put_name(struct admin_call *call, const char *name, const char *kind)
{
    struct reference reference = checked(call, hr_by_name(name), kind);
    admin_mention(call, reference);
    buffer_put_sized8(&call->body, reference.name);
}

void admin_put_new_name(struct admin_call *call, const char *name, const char *kind)
{
    buffer_put_sized8(&call->body, checked(call, hr_by_name(name), kind).name);
}

static struct bytes key_of(const struct hr_pair *pair)
{
    return (struct bytes){pair->key.data, pair->key.size};
}

static bool has_key(struct bytes block, struct bytes key)
{
    struct reader r = reader_of(block);
    for (struct pair pair; pairs_next(&r, &pair);)
        if (bytes_equal(pair.key.bytes, key))
            return true;
    return false;
}

void admin_put_options(struct admin_call *call, struct bytes typed, const struct hr_pair *extra,
                       size_t extra_count)
{
    size_t size = 0;
    if (call->status == HR_OK)
        call->status = pairs_measure(extra, extra_count, "option", &size, call->err);
    if (call->status == HR_HEADERS_TOO_LARGE)
        call->status = error_set(call->err, HR_TOO_LARGE, "the options take more than %d bytes",
                                 PAIRS_BYTES_MAX);
    buffer_put(&call->body, typed.data, typed.size);
    for (size_t i = 0; call->status == HR_OK && i < extra_count; i++) {
        admin_require(call, extra[i].key.kind == HR_VALUE_STRING, "an option's key must be text");
        for (size_t earlier = 0; earlier < i; earlier++)
            admin_require(call, !bytes_equal(key_of(&extra[earlier]), key_of(&extra[i])),
                          "two options have the same key");
        if (!has_key(typed, key_of(&extra[i])))
            pairs_encode(&extra[i], 1, &call->body);
    }
}

/* Results. */

static enum hr_status send_and_wait(struct admin_call *call)
{
    request_init(&call->request, &call->kind);
    call->request.tail = buffer_bytes(&call->body);
    call->request.may_repeat &= !call->is_change;
    call->request.is_impatient = call->is_impatient;
    if (call->wait_us > 0)
        call->request.answer_us =
            clock_after(session_timeout_us(call->client->session), call->wait_us);
    enum hr_status status = session_call(call->client->session, &call->request, call->err);
    if (status != HR_NOT_FOUND || call->missing == HR_OK)
        return status;
    status = admin_report_missing(call, call->err);
    error_prefix(call->err, "%s", call->action);
    return status;
}

enum hr_status admin_finish(struct admin_call *call)
{
    enum hr_status status = call->status;
    if (status == HR_OK && call->body.failed)
        status = error_no_memory(call->err);
    if (status == HR_OK && call->body.size > IGGY_FRAME_BYTES_MAX - IGGY_HEADER_BYTES)
        status = error_set(call->err, HR_TOO_LARGE, "the request is larger than a frame's 64 MiB");
    if (status == HR_OK)
        status = send_and_wait(call);
    else
        error_prefix(call->err, "%s", call->action);
    if (call->body.data != NULL)
        explicit_bzero(call->body.data, call->body.size);
    buffer_free(&call->body);
    return status;
}

static enum hr_status decode_id(struct request *request, struct reader *body, struct frame *frame,
                                struct hr_error *err)
{
    (void)frame;
    (void)err;
    *(uint32_t *)admin_call_of(request)->result = reader_u32(body);
    reader_rest(body); /* the rest of the new record */
    return HR_OK;
}

enum hr_status admin_create(struct admin_call *call, uint32_t *out_id)
{
    uint32_t id = 0;
    call->kind.decode = decode_id;
    call->result = &id;
    enum hr_status status = admin_finish(call);
    call->result = NULL;
    if (status == HR_OK && out_id != NULL)
        *out_id = id;
    return status;
}

static enum hr_status decode_info(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)frame;
    struct admin_call *call = admin_call_of(request);
    if (body->left == 0 && call->missing != HR_OK)
        return admin_report_missing(call, err);
    return iggy_hear_info(call->info, body, call->result, err);
}

enum hr_status admin_fetch(struct admin_call *call, enum iggy_info info, void *out)
{
    admin_require(call, out != NULL, "`out` is NULL");
    call->kind.decode = decode_info;
    call->info = info;
    call->result = out;
    return admin_finish(call);
}

void hr_info_free(const void *info)
{
    arena_free(info);
}
