/* What the steps share. */
#include "connect/transforms/step.h"

#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "json/scan.h"
#include "json/writer.h"

enum { FIELDS_MAX = 100000 };

enum hr_status fields_append(struct json_fields *fields, struct json_field field,
                             struct hr_error *err)
{
    if (fields->count == FIELDS_MAX)
        return error_set(err, HR_INVALID_RECORD, "an object with more than %d fields", FIELDS_MAX);
    if (!array_reserve(&fields->items, &fields->capacity, fields->count + 1, sizeof field))
        return error_no_memory(err);
    fields->items[fields->count++] = field;
    return HR_OK;
}

struct bytes fields_unquote(struct json_fields *fields, struct bytes string)
{
    if (memchr(string.data, '\\', string.size) == NULL)
        return (struct bytes){string.data + 1, string.size - 2};
    fields->scratch.size = 0;
    json_scan_unquote(string, &fields->scratch);
    return buffer_bytes(&fields->scratch);
}

static struct bytes keep(struct arena *arena, struct buffer *json)
{
    arena->failed |= json->failed;
    struct bytes kept = arena_bytes(arena, buffer_bytes(json));
    buffer_free(json);
    return kept;
}

struct json_field fields_named(struct arena *arena, struct bytes name)
{
    struct buffer key = {0};
    json_put_text(&key, NULL, name);
    return (struct json_field){.name = arena_bytes(arena, name), .key = keep(arena, &key)};
}

static enum hr_status put_scalar(struct config_tree *tree, const struct config_node *node,
                                 struct buffer *out, struct hr_error *err)
{
    struct bytes text;
    enum hr_status status = config_resolve(tree, node, &text, err);
    if (status != HR_OK)
        return status;
    if (!text_is_utf8(text))
        return config_refuse(tree, node, err, "the value is not UTF-8");
    /* A variable always gives a string, or a field's type would depend on its content. */
    bool is_plain = !node->is_quoted && !config_is_indirect(node);
    bool is_true = strcasecmp((const char *)text.data, "true") == 0;
    if (node->shape == CONFIG_NULL) {
        json_put_null(out, NULL);
    } else if (is_plain && (is_true || strcasecmp((const char *)text.data, "false") == 0)) {
        json_put_bool(out, NULL, is_true);
    } else if (is_plain && json_scan_is_number(text)) {
        json_put_written(out, NULL, text);
    } else {
        json_put_text(out, NULL, text);
    }
    return HR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): the config's depth is bounded */
static enum hr_status put_value(struct config_tree *tree, const struct config_node *node,
                                struct buffer *out, struct hr_error *err)
{
    /* Quotes around its key make {"env": x} an object like any other. */
    bool is_object =
        node->shape == CONFIG_MAP && (!config_is_reference(node) || node->first->is_key_quoted);
    if (!is_object && node->shape != CONFIG_LIST)
        return put_scalar(tree, node, out, err);
    (is_object ? json_begin_object : json_begin_array)(out, NULL);
    CONFIG_EACH (item, node) {
        if (is_object)
            json_put_key(out, bytes_of_text(item->key));
        enum hr_status status = put_value(tree, item, out, err);
        if (status != HR_OK)
            return status;
    }
    (is_object ? json_end_object : json_end_array)(out);
    return HR_OK;
}

enum hr_status fields_read_value(struct config_tree *tree, const struct config_node *node,
                                 struct arena *arena, struct bytes *out, struct hr_error *err)
{
    struct buffer json = {0};
    enum hr_status status = put_value(tree, node, &json, err);
    *out = keep(arena, &json);
    return status == HR_OK && arena->failed ? error_no_memory(err) : status;
}

enum hr_status fields_read_scalar(struct config_tree *tree, const struct config_node *node,
                                  struct arena *arena, struct bytes *out, struct hr_error *err)
{
    struct buffer json = {0};
    enum hr_status status = put_scalar(tree, node, &json, err);
    *out = keep(arena, &json);
    return status == HR_OK && arena->failed ? error_no_memory(err) : status;
}
