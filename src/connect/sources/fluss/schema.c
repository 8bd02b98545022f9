#include "connect/sources/fluss/schema.h"

#include <strings.h>

#include "base/arena.h"
#include "json/tree.h"
#include "json/writer.h"

enum { DECIMAL_DIGITS_MAX = 38, SECOND_DIGITS_MAX = 9 };

static const struct {
    const char *name;
    enum fluss_type type;
} types[] = {
    {"BOOLEAN", FLUSS_BOOLEAN},
    {"TINYINT", FLUSS_TINYINT},
    {"SMALLINT", FLUSS_SMALLINT},
    {"INTEGER", FLUSS_INT},
    {"BIGINT", FLUSS_BIGINT},
    {"FLOAT", FLUSS_FLOAT},
    {"DOUBLE", FLUSS_DOUBLE},
    {"CHAR", FLUSS_CHAR},
    {"STRING", FLUSS_STRING},
    {"BINARY", FLUSS_BINARY},
    {"BYTES", FLUSS_BYTES},
    {"DECIMAL", FLUSS_DECIMAL},
    {"DATE", FLUSS_DATE},
    {"TIME_WITHOUT_TIME_ZONE", FLUSS_TIME},
    {"TIMESTAMP_WITHOUT_TIME_ZONE", FLUSS_TIMESTAMP},
    {"TIMESTAMP_WITH_LOCAL_TIME_ZONE", FLUSS_TIMESTAMP},
    {"ARRAY", FLUSS_ARRAY},
    {"MAP", FLUSS_MAP},
    {"ROW", FLUSS_ROW},
};

/* Not json_tree_parse(), whose depth four nested rows would exhaust. */
static enum hr_status parse_tree(struct bytes json, struct json_object **out, struct hr_error *err)
{
    size_t values = 0;
    for (size_t at = 0; at < json.size; at++)
        values += json.data[at] == ',' || json.data[at] == '[' || json.data[at] == '{';
    if (values > JSON_VALUES_MAX || json.size > INT32_MAX)
        return error_set(err, HR_UNSUPPORTED, "the schema has over %d values", JSON_VALUES_MAX);
    struct json_tokener *tokener = json_tokener_new_ex(FLUSS_DEPTH_MAX);
    if (tokener == NULL)
        return error_no_memory(err);
    *out = json_tokener_parse_ex(tokener, json.size > 0 ? (const char *)json.data : "",
                                 (int)json.size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (json_object_is_type(*out, json_type_object))
        return HR_OK;
    json_object_put(*out);
    if (fault == json_tokener_error_depth)
        return error_set(err, HR_UNSUPPORTED, "the schema's types are nested too deeply");
    return error_set(err, HR_MALFORMED, "the schema is not a JSON object");
}

static size_t count_of(struct json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static bool add_children(struct arena *arena, struct fluss_field *field, size_t count)
{
    field->children = arena_allocate(arena, count * sizeof *field->children);
    field->child_count = count;
    return field->children != NULL;
}

static bool set_name(struct arena *arena, struct fluss_field *field, struct bytes name)
{
    struct buffer key = {0};
    json_put_key(&key, name);
    field->name = arena_copy(arena, name);
    field->key = arena_bytes(arena, buffer_bytes(&key));
    bool named = !key.failed && !arena->failed;
    buffer_free(&key);
    return named;
}

static enum hr_status parse_sizes(struct json_object *json, struct fluss_field *field,
                                  struct hr_error *err)
{
    uint64_t length = json_get_number(json, "length");
    uint64_t precision = json_get_number(json, "precision");
    uint64_t scale = json_get_number(json, "scale");
    uint64_t digits_max = field->type == FLUSS_DECIMAL ? DECIMAL_DIGITS_MAX : SECOND_DIGITS_MAX;
    if (length > INT32_MAX || precision > digits_max || scale > precision)
        return error_set(err, HR_UNSUPPORTED, "its length, precision or scale is out of range");
    field->length = (uint32_t)length;
    field->precision = (uint32_t)precision;
    field->scale = (uint32_t)scale;
    return HR_OK;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by FLUSS_DEPTH_MAX */
static enum hr_status parse_type(struct arena *arena, struct json_object *json,
                                 struct fluss_field *field, struct hr_error *err);

static enum hr_status parse_fields(struct arena *arena, struct json_object *list,
                                   const char *type_key, struct fluss_field *row,
                                   struct hr_error *err)
{
    row->type = FLUSS_ROW;
    if (!add_children(arena, row, count_of(list)))
        return error_no_memory(err);
    for (size_t i = 0; i < row->child_count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        struct fluss_field *field = &row->children[i];
        if (!set_name(arena, field, json_get_text(item, "name")))
            return error_no_memory(err);
        enum hr_status status = parse_type(arena, json_get(item, type_key), field, err);
        if (status != HR_OK) {
            error_prefix(err, "column \"%s\"", field->name);
            return status;
        }
    }
    return HR_OK;
}

static enum hr_status parse_type(struct arena *arena, struct json_object *json,
                                 struct fluss_field *field, struct hr_error *err)
{
    struct bytes name = json_get_text(json, "type");
    size_t known = 0;
    while (known < ARRAY_LENGTH(types) && !bytes_equal(name, bytes_of_text(types[known].name)))
        known++;
    if (known == ARRAY_LENGTH(types))
        return error_set(err, HR_UNSUPPORTED, "the type \"%.*s\" is not supported",
                         BYTES_TEXT(name));
    field->type = types[known].type;
    if (field->type == FLUSS_ROW)
        return parse_fields(arena, json_get(json, "fields"), "field_type", field, err);
    if (field->type != FLUSS_ARRAY && field->type != FLUSS_MAP)
        return parse_sizes(json, field, err);
    if (!add_children(arena, field, field->type == FLUSS_MAP ? 2 : 1))
        return error_no_memory(err);
    if (field->type == FLUSS_ARRAY)
        return parse_type(arena, json_get(json, "element_type"), &field->children[0], err);
    enum hr_status status = parse_type(arena, json_get(json, "key_type"), &field->children[0], err);
    if (status != HR_OK)
        return status;
    return parse_type(arena, json_get(json, "value_type"), &field->children[1], err);
}
/* NOLINTEND(misc-no-recursion) */

static enum hr_status parse_columns(struct arena *arena, struct json_object *json,
                                    struct fluss_field *schema, struct hr_error *err)
{
    struct json_object *columns = json_get(json, "columns");
    if (count_of(columns) == 0)
        return error_set(err, HR_MALFORMED, "the schema has no columns");
    return parse_fields(arena, columns, "data_type", schema, err);
}

enum hr_status fluss_schema_parse(struct bytes json, struct fluss_field **out, struct hr_error *err)
{
    struct json_object *tree;
    enum hr_status status = parse_tree(json, &tree, err);
    if (status != HR_OK)
        return status;
    struct arena arena = {0};
    struct fluss_field *schema = arena_allocate(&arena, sizeof *schema);
    status = schema != NULL ? parse_columns(&arena, tree, schema, err) : error_no_memory(err);
    json_object_put(tree);
    if (status == HR_OK)
        *out = schema;
    else
        arena_free(schema);
    return status;
}

static enum hr_status parse_format(struct bytes name, enum fluss_format *out, struct hr_error *err)
{
    static const char *const names[] = {
        [FLUSS_ARROW] = "ARROW", [FLUSS_INDEXED] = "INDEXED", [FLUSS_COMPACTED] = "COMPACTED"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (name.size == 0 || strcasecmp((const char *)name.data, names[i]) == 0) {
            *out = (enum fluss_format)i;
            return HR_OK;
        }
    }
    return error_set(err, HR_UNSUPPORTED, "the log format \"%.*s\" is not supported",
                     BYTES_TEXT(name));
}

static enum hr_status parse_table(struct arena *arena, struct json_object *json,
                                  struct fluss_table *table, struct hr_error *err)
{
    uint64_t buckets = json_get_number(json, "bucket_count");
    if (buckets == 0 || buckets > FLUSS_BUCKETS_MAX)
        return error_set(err, HR_UNSUPPORTED, "a table must have 1 to %d buckets",
                         FLUSS_BUCKETS_MAX);
    table->bucket_count = (uint32_t)buckets;
    struct json_object *schema = json_get(json, "schema");
    table->has_primary_key = count_of(json_get(schema, "primary_key")) > 0;
    table->is_partitioned = count_of(json_get(json, "partition_key")) > 0;
    struct bytes format = json_get_text(json_get(json, "properties"), "table.log.format");
    enum hr_status status = parse_format(format, &table->format, err);
    return status == HR_OK ? parse_columns(arena, schema, &table->schema, err) : status;
}

enum hr_status fluss_table_parse(struct bytes json, struct fluss_table **out, struct hr_error *err)
{
    struct json_object *tree;
    enum hr_status status = parse_tree(json, &tree, err);
    if (status != HR_OK)
        return status;
    struct arena arena = {0};
    struct fluss_table *table = arena_allocate(&arena, sizeof *table);
    status = table != NULL ? parse_table(&arena, tree, table, err) : error_no_memory(err);
    json_object_put(tree);
    if (status == HR_OK)
        *out = table;
    else
        arena_free(table);
    return status;
}

int32_t fluss_schema_find(const struct fluss_field *schema, const char *name)
{
    for (size_t i = 0; i < schema->child_count; i++) {
        if (strcmp(schema->children[i].name, name) == 0)
            return (int32_t)i;
    }
    return -1;
}
