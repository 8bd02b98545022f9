/* The fields of JSON payloads as the like-named columns of a table. PostgreSQL converts the values.
 *
 * One statement takes a run of messages. A run ends where tombstones begin or end, and where a
 * field comes or goes whose column has a default. */
#pragma once

#include "connect/sink.h"
#include "connect/sinks/postgres_table.h"

struct postgres_fields_config {
    const char *key_columns; /* between commas; or NULL, for inserts alone */
    bool ignores_unknown, deletes;
};

struct postgres_fields;

/* Borrows the link and the table. It tries each kind of statement on no rows. */
MUST_USE enum hr_status postgres_fields_open(struct postgres_link *link,
                                             const struct postgres_table *table,
                                             struct postgres_fields_config config,
                                             struct postgres_fields **out, struct hr_error *err);

MUST_USE enum hr_status postgres_fields_write(struct postgres_fields *writer,
                                              const struct sink_batch *batch, struct hr_error *err);

/* Accepts NULL. */
void postgres_fields_free(struct postgres_fields *writer);
