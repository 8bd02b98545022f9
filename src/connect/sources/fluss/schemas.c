/* The table's schemas. Each is asked for once, when a batch first names it. */
#include "base/arena.h"
#include "connect/sources/fluss/internal.h"

static bool is_added_to_rows(const struct fluss *fluss, const char *name)
{
    if (strcmp(name, "_fluss_change") == 0)
        return fluss->table->has_primary_key;
    if (strcmp(name, "_fluss_partition") == 0)
        return fluss->settings->include_metadata && fluss->table->is_partitioned;
    return fluss->settings->include_metadata &&
           (strcmp(name, "_fluss_bucket") == 0 || strcmp(name, "_fluss_offset") == 0 ||
            strcmp(name, "_fluss_timestamp") == 0);
}

static enum hr_status check_names(const struct fluss *fluss, const struct fluss_field *schema,
                                  struct hr_error *err)
{
    const struct fluss_selection *selection = fluss->selection;
    size_t count = selection->count > 0 ? selection->count : schema->child_count;
    for (size_t i = 0; i < count; i++) {
        const char *name = selection->count > 0 ? selection->names[i] : schema->children[i].name;
        if (is_added_to_rows(fluss, name))
            return error_set(err, HR_UNSUPPORTED,
                             "the column \"%s\" has the name of a field that is added to each row; "
                             "leave it out of `columns`",
                             name);
    }
    return HR_OK;
}

/* `owned` is `schema` or NULL, and is taken over on success. */
static enum hr_status add(struct fluss *fluss, uint16_t id, const struct fluss_field *schema,
                          struct fluss_field *owned, struct hr_error *err)
{
    enum hr_status status = check_names(fluss, schema, err);
    if (status != HR_OK)
        return status;
    struct fluss_layout *layout = fluss_layout_create(schema, fluss->selection);
    if (layout == NULL)
        return error_no_memory(err);
    if (fluss->schema_count == KNOWN_SCHEMAS_MAX)
        schemas_free(fluss);
    fluss->schemas[fluss->schema_count++] = (struct known_schema){id, owned, layout};
    return HR_OK;
}

enum hr_status schemas_add_latest(struct fluss *fluss, uint16_t id, struct hr_error *err)
{
    return add(fluss, id, &fluss->table->schema, NULL, err);
}

/* A schema is asked for by the table's name, which another table may have taken. */
static enum hr_status check_same_table(struct fluss *fluss, struct hr_error *err)
{
    Pb__TableReply *table;
    enum hr_status status = fluss_cluster_table(&fluss->cluster, &table, err);
    if (status != HR_OK)
        return status;
    struct fluss_identity identity = {table->table_id, table->created_ms};
    arena_free(table);
    if (!fluss_identity_equal(identity, fluss->identity))
        return error_set(err, HR_NOT_FOUND, "the table was dropped");
    return HR_OK;
}

static enum hr_status learn(struct fluss *fluss, uint16_t id, struct hr_error *err)
{
    Pb__SchemaReply *reply;
    enum hr_status status = fluss_cluster_schema(&fluss->cluster, id, &reply, err);
    if (status != HR_OK)
        return status;
    struct fluss_field *schema = NULL;
    status = check_same_table(fluss, err);
    if (status == HR_OK)
        status =
            fluss_schema_parse((struct bytes){reply->json.data, reply->json.len}, &schema, err);
    arena_free(reply);
    if (status == HR_OK)
        status = add(fluss, id, schema, schema, err);
    if (status != HR_OK)
        arena_free(schema);
    return status;
}

enum hr_status schemas_layout(struct fluss *fluss, uint16_t id, struct fluss_layout **out,
                              struct hr_error *err)
{
    for (size_t i = 0; i < fluss->schema_count; i++) {
        if (fluss->schemas[i].id == id) {
            *out = fluss->schemas[i].layout;
            return HR_OK;
        }
    }
    enum hr_status status = learn(fluss, id, err);
    if (status == HR_OK)
        *out = fluss->schemas[fluss->schema_count - 1].layout;
    else
        error_prefix(err, "schema %u", id);
    return status;
}

void schemas_free(struct fluss *fluss)
{
    for (size_t i = 0; i < fluss->schema_count; i++) {
        arena_free(fluss->schemas[i].layout);
        arena_free(fluss->schemas[i].schema);
    }
    fluss->schema_count = 0;
}
