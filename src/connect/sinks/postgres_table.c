#include "connect/sinks/postgres_table.h"

enum { FIELD_SCHEMA, FIELD_TABLE, FIELD_COLUMN, FIELD_HAS_DEFAULT, FIELD_IS_BYTEA };

/* A row for each column; or one without a column, if the table has none. */
static const char describe[] =
    "SELECT n.nspname, c.relname, a.attname,"
    "  a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL,"
    "  'pg_catalog.bytea'::regtype IN (t.oid, t.typbasetype) "
    "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    "  LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0"
    "    AND NOT a.attisdropped AND a.attgenerated = '' AND a.attidentity <> 'a'"
    "  LEFT JOIN pg_catalog.pg_type t ON t.oid = a.atttypid "
    "WHERE c.relname = $2 AND c.relkind IN ('r', 'p', 'v', 'f')"
    "  AND coalesce(n.nspname = $1, pg_catalog.pg_table_is_visible(c.oid)) "
    "ORDER BY a.attnum";

enum hr_status postgres_table_find(struct postgres_link *link, const char *schema, const char *name,
                                   struct postgres_table *out, struct hr_error *err)
{
    *out = (struct postgres_table){0};
    PGresult *rows = NULL;
    enum hr_status status = postgres_run(link, describe, POSTGRES_VALUES(schema, name), &rows, err);
    if (status != HR_OK || PQntuples(rows) == 0) {
        PQclear(rows);
        return status;
    }
    *out = (struct postgres_table){
        .catalog = rows,
        .schema = PQgetvalue(rows, 0, FIELD_SCHEMA),
        .name = PQgetvalue(rows, 0, FIELD_TABLE),
        .column_count = PQgetisnull(rows, 0, FIELD_COLUMN)
                            ? 0
                            : (size_t)MIN(PQntuples(rows), POSTGRES_COLUMNS_MAX),
    };
    return HR_OK;
}

static void put_qualified(struct buffer *sql, const struct postgres_link *link, const char *schema,
                          const char *name)
{
    if (schema != NULL) {
        postgres_put_name(sql, link, schema);
        postgres_put_sql(sql, ".");
    }
    postgres_put_name(sql, link, name);
}

enum hr_status postgres_table_provide(struct postgres_link *link, const char *schema,
                                      const char *name, const char *columns,
                                      struct postgres_table *out, struct hr_error *err)
{
    /* Creating needs a privilege even with IF NOT EXISTS, and fails if two do it at once. The
     * lock's number spells "headrace". */
    static const char lock[] = "SELECT pg_advisory_xact_lock(x'6865616472616365'::bigint)";
    enum hr_status status = postgres_table_find(link, schema, name, out, err);
    if (status != HR_OK || out->name != NULL)
        return status;
    struct buffer sql = {0};
    postgres_put_sql(&sql, "CREATE TABLE IF NOT EXISTS ");
    put_qualified(&sql, link, schema, name);
    postgres_put_sql(&sql, columns);
    status = postgres_run(link, lock, POSTGRES_NO_VALUES, NULL, err);
    if (status == HR_OK)
        status = postgres_run(link, postgres_text(&sql), POSTGRES_NO_VALUES, NULL, err);
    buffer_free(&sql);
    if (status == HR_OK)
        status = postgres_table_find(link, schema, name, out, err);
    if (status == HR_OK && out->name == NULL)
        status = error_set(err, HR_INVALID_ARGUMENT, "something else has that name");
    if (status != HR_OK)
        error_prefix(err, "create the table \"%s\"", name);
    return status;
}

void postgres_table_free(struct postgres_table *table)
{
    PQclear(table->catalog);
    *table = (struct postgres_table){0};
}

static struct bytes column_name(const struct postgres_table *table, size_t index)
{
    return (struct bytes){(const uint8_t *)PQgetvalue(table->catalog, (int)index, FIELD_COLUMN),
                          (size_t)PQgetlength(table->catalog, (int)index, FIELD_COLUMN)};
}

struct postgres_column postgres_table_column(const struct postgres_table *table, size_t index)
{
    return (struct postgres_column){
        .name = column_name(table, index),
        .has_default = *PQgetvalue(table->catalog, (int)index, FIELD_HAS_DEFAULT) == 't',
        .is_bytea = *PQgetvalue(table->catalog, (int)index, FIELD_IS_BYTEA) == 't',
    };
}

size_t postgres_table_index(const struct postgres_table *table, struct bytes name, size_t guess)
{
    for (size_t i = 0; i < table->column_count; i++) {
        size_t index = (guess + i) % table->column_count;
        if (bytes_equal(column_name(table, index), name))
            return index;
    }
    return table->column_count;
}

void postgres_put_table(struct buffer *sql, const struct postgres_link *link,
                        const struct postgres_table *table)
{
    put_qualified(sql, link, table->schema, table->name);
}
