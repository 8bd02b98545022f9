/* What PostgreSQL's catalog says of a table. */
#pragma once

#include "connect/sinks/postgres_link.h"

enum { POSTGRES_NAME_BYTES_MAX = 63, POSTGRES_COLUMNS_MAX = 1600 };

/* Zeroed memory is a table that does not exist. */
struct postgres_table {
    PGresult *catalog; /* which holds the names */
    const char *schema, *name;
    size_t column_count;
};

struct postgres_column {
    struct bytes name; /* terminated */
    bool has_default, is_bytea;
};

/* Without a schema it follows the search path. `out->name` is NULL if there is no such table. Of
 * the columns it has only those that take values. */
MUST_USE enum hr_status postgres_table_find(struct postgres_link *link, const char *schema,
                                            const char *name, struct postgres_table *out,
                                            struct hr_error *err);

/* Finds it, having created it if it was missing. `columns` are our own words. */
MUST_USE enum hr_status postgres_table_provide(struct postgres_link *link, const char *schema,
                                               const char *name, const char *columns,
                                               struct postgres_table *out, struct hr_error *err);

void postgres_table_free(struct postgres_table *table);

struct postgres_column postgres_table_column(const struct postgres_table *table, size_t index);

/* The index of the column, or `column_count`. The search begins at `guess`. */
size_t postgres_table_index(const struct postgres_table *table, struct bytes name, size_t guess);

/* With its schema. */
void postgres_put_table(struct buffer *sql, const struct postgres_link *link,
                        const struct postgres_table *table);
