/* The routes that read and change the catalog. */
#include "server/http/records.h"
#include "server/http/routes.h"
#include "json/pairs.h"
#include "json/permissions.h"

bool http_read_number(struct http_request *request, size_t parameter, const char *name,
                      uint32_t *out)
{
    struct reference reference = url_reference(request->parameters[parameter]);
    *out = reference.id;
    if (!reference_is_name(reference))
        return true;
    request->field = name;
    http_answer(request, error_set(&request->call.err, HR_MALFORMED, "%s must be a number", name));
    return false;
}

void http_read(struct http_request *request)
{
    struct view view;
    enum hr_status status = view_open(&view, request->call.client, request->route->action,
                                      &request->place, &request->call.err);
    if (status == HR_OK) {
        status = request->route->show(request, &view);
        view_close(&view);
    } else if (status == HR_STREAM_NOT_FOUND && request->route->action == ACTION_LIST_TOPICS) {
        request->shared_reply = bytes_of_text("[]"); /* as Iggy has it */
        status = HR_OK;
    }
    http_answer(request, status);
}

/* NULL unless the route's shape has it, so that nothing unchecked is ever read. */
static struct json_object *given(const struct http_request *request, const char *name)
{
    const struct http_route *route = request->route;
    if (route->input != NULL)
        SHAPE_EACH (member, route->input)
            if (strcmp(member->name, name) == 0)
                return json_get(request->input, name);
    return json_get(request->query, name);
}

/* Three of a topic's options are also fields of their own. Iggy 0.9's clients always send those, so
 * their defaults are not taken for choices. Any other value wins over the option. */
static void read_topic_fields(struct http_request *request, struct buffer *block)
{
    static const char *const keys[] = {"compression_algorithm", "message_expiry", "max_topic_size"};
    struct json_object *options = given(request, "options");
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        struct json_object *field = given(request, keys[i]);
        struct bytes word = json_text_of(field);
        uint8_t number[8];
        store_u64(number, json_object_get_uint64(field));
        bool is_default =
            word.size > 0 ? bytes_equal(word, bytes_of_text("none")) : load_u64(number) == 0;
        if (is_default)
            continue;
        if (options != NULL)
            json_object_object_del(options, keys[i]);
        struct value value = word.size > 0 ? (struct value){VALUE_STRING, word}
                                           : (struct value){VALUE_U64, {number, sizeof number}};
        pairs_put(block, (struct pair){{VALUE_STRING, bytes_of_text(keys[i])}, value});
    }
}

static enum hr_status encode_blocks(struct http_request *request)
{
    struct broker_change *change = &request->change;
    struct buffer *encoded = &request->encoded;
    struct json_object *permissions = given(request, "permissions");
    enum hr_status status = permissions != NULL
                                ? json_read_permissions(permissions, encoded, &change->call.err)
                                : HR_OK;
    if (status != HR_OK) {
        request->field = "permissions";
        return status;
    }
    size_t options_at = encoded->size;
    if (!buffer_reserve(encoded, 4 * KIB)) /* so that growing leaves no copy of a key behind */
        return error_no_memory(&change->call.err);
    read_topic_fields(request, encoded);
    status = json_read_options(given(request, "options"), encoded, &change->call.err);
    change->permissions = (struct bytes){encoded->data, options_at};
    change->options = (struct bytes){encoded->data + options_at, encoded->size - options_at};
    return status;
}

static struct json_object *either(const struct http_request *request, const char *name,
                                  const char *other)
{
    struct json_object *value = given(request, name);
    return value != NULL ? value : given(request, other);
}

static enum hr_status read_fields(struct http_request *request)
{
    struct broker_change *change = &request->change;
    struct json_object *name = either(request, "name", "username");
    struct json_object *count = either(request, "partitions_count", "segments_count");
    struct json_object *status = given(request, "status");
    change->name =
        change->action == ACTION_DELETE_TOKEN ? request->parameters[0] : json_text_of(name);
    change->count = count != NULL ? (uint32_t)json_object_get_uint64(count) : 1;
    change->password = json_text_of(either(request, "password", "new_password"));
    change->old_password = json_text_of(given(request, "current_password"));
    change->lifetime_us = json_object_get_uint64(given(request, "expiry"));
    change->user_status = shape_word_number(&shape_user_status, json_text_of(status));
    if (status == NULL && change->action == ACTION_CREATE_USER)
        change->user_status = USER_ACTIVE;
    return encode_blocks(request);
}

static void describe_created(struct broker_change *change, const struct found *found)
{
    struct buffer *out = &http_request_of(&change->call)->reply.bytes;
    if (change->action == ACTION_CREATE_TOKEN) {
        json_begin_object(out, NULL);
        json_put_string(out, "token", change->token.text);
        json_end_object(out);
    } else {
        http_put_found(out, found, change->op);
    }
}

static void after_change(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    explicit_bzero(&request->change.token, sizeof request->change.token);
    http_answer(request, call->status);
}

void http_change(struct http_request *request)
{
    struct broker_change *change = &request->change;
    change->action = request->route->action;
    change->place = request->place;
    if (change->action == ACTION_DELETE_SEGMENTS &&
        !http_read_number(request, 2, "partition_id", &change->partition))
        return;
    enum hr_status status = read_fields(request);
    if (status != HR_OK) {
        http_answer(request, status);
        return;
    }
    change->call.done = after_change;
    change->describe = describe_created;
    broker_change(change);
}
