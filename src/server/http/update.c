/* Updates of a stream, topic or user. Iggy 0.10's body is flat: keys to set, and `reset`. That of
 * 0.9 reads as one too, apart from its `options` and its compression, which keep their own rules.
 */
#include "server/http/routes.h"
#include "json/pairs.h"

static bool is(const char *key, const char *text)
{
    return strcmp(key, text) == 0;
}

static enum resource_scope scope_of(const struct http_request *request)
{
    if (request->route->action == ACTION_UPDATE_USER)
        return RESOURCE_USER;
    return request->route->action == ACTION_UPDATE_STREAM ? RESOURCE_STREAM : RESOURCE_TOPIC;
}

/* Iggy 0.9's clients send 0 for a limit that is to stay. */
static bool changes_nothing(const char *key, struct json_object *value)
{
    return value == NULL ||
           ((is(key, "message_expiry") || is(key, "max_topic_size")) &&
            json_object_is_type(value, json_type_int) && json_object_get_uint64(value) == 0);
}

/* In 0.10 the compression is fixed. An update of 0.9 may change it, and always has the name. */
static bool is_of_0_9(const struct http_request *request, const char *key)
{
    return scope_of(request) == RESOURCE_TOPIC && is(key, "compression_algorithm") &&
           json_get(request->input, "name") != NULL;
}

static enum hr_status encode_resets(struct http_request *request, struct buffer *out)
{
    struct json_object *resets = json_get(request->input, "reset");
    for (size_t i = 0; resets != NULL && i < json_object_array_length(resets); i++) {
        struct bytes key = json_text_of(json_object_array_get_idx(resets, i));
        if (key.size == 0 || key.size > UINT8_MAX)
            return error_set(&request->call.err, HR_UNKNOWN_OPTION,
                             "an option's key is 1 to 255 bytes");
        buffer_put_sized8(out, key);
    }
    if (resets != NULL && json_get(request->input, "options") != NULL)
        return error_set(&request->call.err, HR_INVALID_QUERY,
                         "with reset, options are members of the body itself");
    return HR_OK;
}

/* A key of the body itself wins over the same one in `options`. */
static enum hr_status encode_keys(struct http_request *request, bool of_0_9, struct buffer *out)
{
    struct json_object *options = json_get(request->input, "options");
    enum hr_status status = HR_OK;
    JSON_EACH (entry, request->input) {
        const char *key = json_entry_key(entry);
        struct json_object *value = json_entry_value(entry);
        if (status != HR_OK || is(key, "reset") || is(key, "options") ||
            changes_nothing(key, value) || is_of_0_9(request, key) != of_0_9)
            continue;
        if (options != NULL && scope_of(request) == RESOURCE_TOPIC)
            json_object_object_del(options, key);
        status = json_read_option(key, value, out, &request->call.err);
    }
    return status;
}

static enum hr_status read_patch(struct http_request *request, struct resource_patch *patch)
{
    struct buffer *encoded = &request->encoded;
    struct hr_error *err = &request->call.err;
    if (!buffer_reserve(encoded, 4 * KIB)) /* so that growing leaves no copy of a key behind */
        return error_no_memory(err);
    enum hr_status status = encode_resets(request, encoded);
    size_t set_at = encoded->size;
    if (status == HR_OK)
        status = encode_keys(request, false, encoded);
    size_t older_at = encoded->size;
    if (status == HR_OK)
        status = encode_keys(request, true, encoded);
    if (status == HR_OK)
        status = json_read_options(json_get(request->input, "options"), encoded, err);
    if (status != HR_OK)
        return status;
    /* In 0.9 a user's update may be empty. */
    if (older_at > 0 || scope_of(request) != RESOURCE_USER)
        status = resource_patch_read(scope_of(request),
                                     (struct bytes){encoded->data + set_at, older_at - set_at},
                                     (struct bytes){encoded->data, set_at}, patch, err);
    if (status == HR_OK)
        buffer_put(&patch->topic_options, encoded->data + older_at, encoded->size - older_at);
    return patch->topic_options.failed ? error_no_memory(err) : status;
}

static void after_update(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    http_wipe_and_free(&request->update.patch.topic_options);
    http_answer(request, call->status);
}

void http_update(struct http_request *request)
{
    struct broker_change *change = &request->update.change;
    change->action = request->route->action;
    change->place = request->place;
    change->call.done = after_update;
    change->call.status = read_patch(request, &request->update.patch);
    broker_change_take_patch(change, &request->update.patch);
    if (change->call.status == HR_OK)
        broker_change(change);
    else
        after_update(&change->call);
}
