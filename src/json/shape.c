#include "json/shape.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "json/writer.h"

const struct shape shape_bool = {.kind = SHAPE_BOOL};
const struct shape shape_u32 = {SHAPE_INTEGER, .max = UINT32_MAX};
const struct shape shape_u64 = {SHAPE_INTEGER, .max = UINT64_MAX};
const struct shape shape_real = {.kind = SHAPE_REAL};
const struct shape shape_text = {.kind = SHAPE_TEXT};
const struct shape shape_base64 = {SHAPE_TEXT, "Base64", .about = "Standard base64, with padding."};

static const struct {
    enum json_type type;
    const char *name, *phrase;
} kinds[] = {
    [SHAPE_BOOL] = {json_type_boolean, "boolean", "true or false"},
    [SHAPE_INTEGER] = {json_type_int, "integer", "a whole number"},
    [SHAPE_REAL] = {json_type_double, "number", "a number"},
    [SHAPE_TEXT] = {json_type_string, "string", "a string"},
    [SHAPE_ARRAY] = {json_type_array, "array", "an array"},
    [SHAPE_MAP] = {json_type_object, "object", "an object"},
    [SHAPE_OBJECT] = {json_type_object, "object", "an object"},
};

unsigned shape_word_number(const struct shape *shape, struct bytes text)
{
    for (unsigned i = 0; shape->words[i] != NULL; i++)
        if (bytes_equal(text, bytes_of_text(shape->words[i])))
            return i + 1;
    return 0;
}

static enum hr_status check_word(const struct shape *shape, struct bytes text, const char *field,
                                 struct hr_error *err)
{
    if (shape_word_number(shape, text) != 0)
        return HR_OK;
    char list[256] = "";
    for (const char *const *word = shape->words; *word != NULL; word++) {
        size_t used = strlen(list);
        (void)snprintf(list + used, sizeof list - used, "%s%s", used > 0 ? ", " : "", *word);
    }
    return error_set(err, HR_MALFORMED, "%s must be one of: %s", field, list);
}

static bool lists(const struct shape *shape, const char *name)
{
    SHAPE_EACH (member, shape)
        if (strcmp(member->name, name) == 0)
            return true;
    return false;
}

/* The first, if none has the value's type. */
static const struct shape *choose(const struct shape *either, struct json_object *value)
{
    SHAPE_EACH (choice, either)
        if (json_object_is_type(value, kinds[choice->shape->kind].type))
            return choice->shape;
    return either->members[0].shape;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the constant shapes */

static enum hr_status check_others(const struct shape *shape, struct json_object *object,
                                   struct hr_error *err)
{
    JSON_EACH (entry, object) {
        const char *field = "any other member";
        struct json_object *value = json_entry_value(entry);
        if (value != NULL && !lists(shape, json_entry_key(entry)) &&
            shape_check(shape->item, value, &field, err) != HR_OK)
            return HR_MALFORMED;
    }
    return HR_OK;
}

static enum hr_status check_members(const struct shape *shape, struct json_object *object,
                                    const char **field, struct hr_error *err)
{
    const char *own = *field;
    SHAPE_EACH (member, shape) {
        struct json_object *value = json_get(object, member->name);
        *field = member->name;
        if (value == NULL && member->presence == MEMBER_REQUIRED)
            return error_set(err, HR_MALFORMED, "%s is missing", member->name);
        if (value != NULL && shape_check(member->shape, value, field, err) != HR_OK) {
            if (member->shape->kind == SHAPE_OBJECT && json_object_is_type(value, json_type_object))
                error_prefix(err, "%s", member->name);
            return HR_MALFORMED;
        }
    }
    *field = own;
    return shape->item != NULL ? check_others(shape, object, err) : HR_OK;
}

static enum hr_status check_items(const struct shape *shape, struct json_object *value,
                                  const char **field, struct hr_error *err)
{
    const char *own = *field;
    if (shape->kind == SHAPE_MAP) {
        JSON_EACH (entry, value) {
            if (shape_check(shape->item, json_entry_value(entry), field, err) != HR_OK) {
                error_prefix(err, "an entry of %s", own);
                return HR_MALFORMED;
            }
        }
        return HR_OK;
    }
    for (size_t i = 0; i < json_object_array_length(value); i++) {
        if (shape_check(shape->item, json_object_array_get_idx(value, i), field, err) != HR_OK) {
            error_prefix(err, "%s[%zu]", own, i);
            return HR_MALFORMED;
        }
    }
    return HR_OK;
}

enum hr_status shape_check(const struct shape *shape, struct json_object *value, const char **field,
                           struct hr_error *err)
{
    if (shape->kind == SHAPE_EITHER)
        shape = choose(shape, value);
    if (!json_object_is_type(value, kinds[shape->kind].type))
        return error_set(err, HR_MALFORMED, "%s must be %s", *field, kinds[shape->kind].phrase);
    if (shape->kind == SHAPE_INTEGER &&
        (json_object_get_int64(value) < 0 || json_object_get_uint64(value) > shape->max))
        return error_set(err, HR_MALFORMED, "%s must be 0 to %" PRIu64, *field, shape->max);
    if (shape->words != NULL)
        return check_word(shape, json_text_of(value), *field, err);
    if (shape->kind == SHAPE_OBJECT)
        return check_members(shape, value, field, err);
    return shape->item != NULL ? check_items(shape, value, field, err) : HR_OK;
}

static void put_reference_or_content(struct schema_writer *writer, const struct shape *shape);

static void put_nullable(struct schema_writer *writer, const struct shape *shape)
{
    json_begin_array(writer->out, "anyOf");
    schema_put(writer, NULL, shape);
    json_begin_object(writer->out, NULL);
    json_put_string(writer->out, "type", "null");
    json_end_object(writer->out);
    json_end_array(writer->out);
}

static void put_properties(struct schema_writer *writer, const struct shape *shape)
{
    struct buffer *out = writer->out;
    json_begin_array(out, "required");
    SHAPE_EACH (member, shape)
        if (member->presence == MEMBER_REQUIRED)
            json_put_string(out, NULL, member->name);
    json_end_array(out);
    json_begin_object(out, "properties");
    SHAPE_EACH (member, shape) {
        json_begin_object(out, member->name);
        if (member->about != NULL)
            json_put_string(out, "description", member->about);
        if (member->presence == MEMBER_NULLABLE)
            put_nullable(writer, member->shape);
        else
            put_reference_or_content(writer, member->shape);
        json_end_object(out);
    }
    json_end_object(out);
    if (shape->item != NULL) {
        json_begin_object(out, "additionalProperties");
        put_nullable(writer, shape->item);
        json_end_object(out);
    }
}

static void put_content(struct schema_writer *writer, const struct shape *shape)
{
    struct buffer *out = writer->out;
    if (shape->about != NULL)
        json_put_string(out, "description", shape->about);
    if (shape->kind == SHAPE_EITHER) {
        json_begin_array(out, "anyOf");
        SHAPE_EACH (choice, shape)
            schema_put(writer, NULL, choice->shape);
        json_end_array(out);
        return;
    }
    json_put_string(out, "type", kinds[shape->kind].name);
    if (shape->kind == SHAPE_INTEGER)
        json_put_number(out, "minimum", 0);
    if (shape->max != 0)
        json_put_number(out, "maximum", shape->max);
    if (shape->words != NULL) {
        json_begin_array(out, "enum");
        for (const char *const *word = shape->words; *word != NULL; word++)
            json_put_string(out, NULL, *word);
        json_end_array(out);
    }
    if (shape->members != NULL)
        put_properties(writer, shape);
    else if (shape->item != NULL)
        schema_put(writer, shape->kind == SHAPE_MAP ? "additionalProperties" : "items",
                   shape->item);
}

static void put_reference_or_content(struct schema_writer *writer, const struct shape *shape)
{
    if (shape->name == NULL) {
        put_content(writer, shape);
        return;
    }
    size_t index = 0;
    while (index < writer->named_count && writer->named[index] != shape)
        index++;
    assert(index < ARRAY_LENGTH(writer->named));
    writer->named[index] = shape;
    writer->named_count = MAX(writer->named_count, index + 1);
    char reference[96];
    (void)snprintf(reference, sizeof reference, "#/components/schemas/%s", shape->name);
    json_put_string(writer->out, "$ref", reference);
}

void schema_put(struct schema_writer *writer, const char *key, const struct shape *shape)
{
    json_begin_object(writer->out, key);
    put_reference_or_content(writer, shape);
    json_end_object(writer->out);
}

/* NOLINTEND(misc-no-recursion) */

void schema_put_named(struct schema_writer *writer)
{
    for (size_t i = 0; i < writer->named_count; i++) { /* each may add more */
        json_begin_object(writer->out, writer->named[i]->name);
        put_content(writer, writer->named[i]);
        json_end_object(writer->out);
    }
}
