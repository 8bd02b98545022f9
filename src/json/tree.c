#include "json/tree.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/units.h"

/* Returns the index of the quote that ends the string which begins at `at`. */
static size_t skip_string(struct bytes text, size_t at)
{
    for (at++; at < text.size && text.data[at] != '"'; at++)
        at += text.data[at] == '\\';
    return at;
}

/* What json-c would not notice: how many values there are, and an integer that it would clip. */
static enum hr_status survey(struct bytes text, struct hr_error *err)
{
    size_t values = 1;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t c = text.data[at];
        values += c == ',' || c == '[' || c == '{';
        if (c == '"') {
            at = skip_string(text, at);
        } else if (c == '\'') {
            return error_set(err, HR_MALFORMED, "not JSON: a string needs double quotes");
        } else if (isdigit(c)) {
            size_t first = at;
            while (at + 1 < text.size && isdigit(text.data[at + 1]))
                at++;
            uint64_t number;
            if (!units_parse_count((struct bytes){text.data + first, at + 1 - first}, &number))
                return error_set(err, HR_MALFORMED, "the number at byte %zu needs over 64 bits",
                                 first);
        }
    }
    if (values > JSON_VALUES_MAX)
        return error_set(err, HR_TOO_LARGE, "the JSON has more than %d values", JSON_VALUES_MAX);
    return HR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_DEPTH_MAX */
static void wipe(struct json_object *value)
{
    struct bytes text = json_text_of(value);
    if (text.size > 0) {
        explicit_bzero((uint8_t *)text.data, text.size);
    } else if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            wipe(json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        JSON_EACH (entry, value)
            wipe(json_entry_value(entry));
    }
}

static enum hr_status run_tokener(struct json_tokener *tokener, struct bytes text,
                                  struct json_object **out, struct hr_error *err)
{
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    *out = json_tokener_parse_ex(tokener, text.size > 0 ? (const char *)text.data : "",
                                 (int)text.size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    if (end == text.size && json_object_is_type(*out, json_type_object))
        return HR_OK;
    json_tree_free(*out);
    *out = NULL;
    if (fault == json_tokener_error_depth)
        return error_set(err, HR_MALFORMED, "the JSON nests more than %d deep", JSON_DEPTH_MAX);
    if (fault == json_tokener_success || fault == json_tokener_continue)
        return error_set(err, HR_MALFORMED, "one whole JSON object is expected");
    return error_set(err, HR_MALFORMED, "not JSON at byte %zu: %s", end,
                     json_tokener_error_desc(fault));
}

enum hr_status json_tree_parse(struct bytes text, struct json_object **out, struct hr_error *err)
{
    *out = NULL;
    enum hr_status status = survey(text, err);
    if (status != HR_OK)
        return status;
    struct json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_MAX);
    if (tokener == NULL)
        return error_no_memory(err);
    /* Every string passes through this buffer, which would leave copies behind if it grew. */
    struct printbuf *scratch = tokener->pb;
    if (text.size > INT32_MAX / 2 || printbuf_memset(scratch, 0, 0, (int)text.size + 8) != 0)
        status = error_no_memory(err);
    else
        status = run_tokener(tokener, text, out, err);
    explicit_bzero(scratch->buf, (size_t)scratch->size);
    for (int depth = 0; depth <= tokener->depth; depth++)
        wipe(tokener->stack[depth].current); /* what a failure left half built */
    json_tokener_free(tokener);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_DEPTH_MAX */
static size_t count_members(struct json_object *value)
{
    size_t count = 0;
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            count += count_members(json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        JSON_EACH (entry, value)
            count += 1 + count_members(json_entry_value(entry));
    }
    return count;
}

enum hr_status json_tree_refuse_repeats(struct bytes text, struct json_object *tree,
                                        struct hr_error *err)
{
    size_t written = 0;
    for (size_t at = 0; at < text.size; at++) {
        written += text.data[at] == ':';
        if (text.data[at] == '"')
            at = skip_string(text, at);
    }
    return written == count_members(tree) ? HR_OK
                                          : error_set(err, HR_MALFORMED, "a key is given twice");
}

void json_tree_free(struct json_object *tree)
{
    wipe(tree);
    json_object_put(tree);
}

struct json_object *json_get(struct json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

struct bytes json_text_of(struct json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return (struct bytes){0};
    return (struct bytes){(const uint8_t *)json_object_get_string(value),
                          (size_t)json_object_get_string_len(value)};
}

struct bytes json_get_text(struct json_object *object, const char *key)
{
    return json_text_of(json_get(object, key));
}

uint64_t json_get_number(struct json_object *object, const char *key)
{
    return json_object_get_uint64(json_get(object, key));
}

uint64_t json_get_number_or(struct json_object *object, const char *key, uint64_t otherwise)
{
    struct json_object *value = json_get(object, key);
    return value != NULL ? json_object_get_uint64(value) : otherwise;
}

bool json_get_bool(struct json_object *object, const char *key)
{
    return json_object_get_boolean(json_get(object, key));
}

bool json_decode_base64(struct json_object *value, struct buffer *out)
{
    struct bytes text = json_text_of(value);
    size_t size = 0;
    if (!buffer_reserve(out, text.size))
        return true;
    bool is_base64 = base64_decode(text, BASE64_STANDARD, out->data + out->size, text.size, &size);
    out->size += size;
    return is_base64;
}
