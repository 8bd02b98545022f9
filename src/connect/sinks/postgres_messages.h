/* Whole messages as rows, by one COPY a batch. */
#pragma once

#include "connect/sink.h"
#include "connect/sinks/postgres_table.h"

enum postgres_payload { POSTGRES_BYTEA, POSTGRES_TEXT, POSTGRES_JSONB };

struct postgres_messages {
    struct postgres_link *link;
    bool key_is_bytea, payload_is_bytea;
    struct buffer sql, rows, headers;
};

/* For postgres_table_provide(). */
const char *postgres_messages_columns(enum postgres_payload payload);

/* Takes zeroed memory, to be freed whatever the result. It tries a COPY of no rows. */
MUST_USE enum hr_status postgres_messages_open(struct postgres_messages *writer,
                                               struct postgres_link *link,
                                               const struct postgres_table *table,
                                               struct hr_error *err);

MUST_USE enum hr_status postgres_messages_write(struct postgres_messages *writer,
                                                const struct sink_batch *batch,
                                                struct hr_error *err);

void postgres_messages_free(struct postgres_messages *writer);
