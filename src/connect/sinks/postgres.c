/* The sink `postgres`: exactly once, as a batch's rows and its position are one transaction. */
#include <stdlib.h>

#include "base/clock.h"
#include "connect/sinks/postgres_fields.h"
#include "connect/sinks/postgres_messages.h"
#include "connect/sinks/postgres_positions.h"
#include "connect/sinks/sinks.h"

enum mode { MODE_MESSAGES, MODE_FIELDS };

struct postgres_settings {
    char *url, *password, *schema, *table;
    uint64_t timeout_us;
    unsigned mode;

    bool create_table;
    unsigned payload_type;

    char *key_columns;
    bool ignore_unknown_fields, delete_on_tombstone;
};

#define FIELD(name) offsetof(struct postgres_settings, name)

static const char *const modes[] = {[MODE_MESSAGES] = "messages", [MODE_FIELDS] = "fields", NULL};
static const char *const payload_types[] = {
    [POSTGRES_BYTEA] = "bytea", [POSTGRES_TEXT] = "text", [POSTGRES_JSONB] = "jsonb", NULL};

/* clang-format off */
static const struct setting rows[] = {
    {"url", FIELD(url), .type = SETTING_TEXT, .required = true, .secret = true,
     .help = "The database, as a postgres:// URL or as libpq's KEYWORD=VALUE pairs."},
    {"password", FIELD(password), .type = SETTING_TEXT, .secret = true,
     .help = "Replaces the one in the URL."},
    {"table", FIELD(table), .type = SETTING_TEXT, .required = true,
     .help = "NAME or SCHEMA.NAME, spelled exactly and without quotes."},
    {"schema", FIELD(schema), .type = SETTING_TEXT,
     .help = "The table's schema. With it, a dot in `table` is part of the name."},
    {"timeout", FIELD(timeout_us), "30s", .type = SETTING_DURATION, .min = 100 * MILLISECOND_US,
     .max = 3600 * SECOND_US, .help = "How long connecting may take, and each statement."},
    {"mode", FIELD(mode), "messages", .type = SETTING_CHOICE, .choices = modes,
     .help = "What a row holds: a whole message, or the fields of its JSON payload."},
    {"create_table", FIELD(create_table), "true", .type = SETTING_BOOL,
     .help = "For `messages`: create the table if it is missing."},
    {"payload_type", FIELD(payload_type), "bytea", .type = SETTING_CHOICE, .choices = payload_types,
     .help = "For `messages`: the type of the payload's column in a table that is created."},
    {"key_columns", FIELD(key_columns), .type = SETTING_TEXT, .several = true,
     .help = "For `fields`: a message replaces the row that has its values in these columns."},
    {"ignore_unknown_fields", FIELD(ignore_unknown_fields), .type = SETTING_BOOL,
     .help = "For `fields`: drop a field that has no column, and do not refuse its message."},
    {"delete_on_tombstone", FIELD(delete_on_tombstone), .type = SETTING_BOOL,
     .help = "For `fields` with key_columns: a tombstone deletes its key's row, and is not refused."},
};
/* clang-format on */

static const struct {
    const char *key;
    enum mode mode;
} keys_of_one_mode[] = {
    {"create_table", MODE_MESSAGES},      {"payload_type", MODE_MESSAGES},
    {"key_columns", MODE_FIELDS},         {"ignore_unknown_fields", MODE_FIELDS},
    {"delete_on_tombstone", MODE_FIELDS},
};

static enum hr_status split_table_name(struct postgres_settings *settings, struct hr_error *err)
{
    char *dot = settings->schema == NULL ? strchr(settings->table, '.') : NULL;
    if (dot != NULL) {
        settings->schema = strndup(settings->table, (size_t)(dot - settings->table));
        if (settings->schema == NULL)
            return error_no_memory(err);
        memmove(settings->table, dot + 1, strlen(dot));
    }
    /* PostgreSQL would cut a longer one, which may then name another table. */
    const char *names[] = {settings->table, settings->schema};
    for (size_t i = 0; i < ARRAY_LENGTH(names) && names[i] != NULL; i++) {
        if (names[i][0] == '\0' || strlen(names[i]) > POSTGRES_NAME_BYTES_MAX)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "a table's or schema's name has 1 to %d bytes",
                             POSTGRES_NAME_BYTES_MAX);
    }
    return HR_OK;
}

static enum hr_status finish_settings(const struct settings_loader *loader, void *values,
                                      struct hr_error *err)
{
    struct postgres_settings *settings = values;
    const char *key = "url";
    enum hr_status status = postgres_check_url(settings->url, err);
    if (status == HR_OK) {
        key = "table";
        status = split_table_name(settings, err);
    }
    for (size_t i = 0; status == HR_OK && i < ARRAY_LENGTH(keys_of_one_mode); i++) {
        key = keys_of_one_mode[i].key;
        if (keys_of_one_mode[i].mode != settings->mode && settings_was_given(loader, key))
            status = error_set(err, HR_INVALID_ARGUMENT, "it needs `mode: %s`",
                               modes[keys_of_one_mode[i].mode]);
    }
    if (status == HR_OK && settings->delete_on_tombstone && settings->key_columns == NULL) {
        key = "delete_on_tombstone";
        status = error_set(err, HR_INVALID_ARGUMENT, "it needs `key_columns`");
    }
    if (status != HR_OK)
        settings_blame(loader, key, err);
    return status;
}

struct postgres {
    struct postgres_link link;
    struct postgres_table table;
    struct postgres_positions positions;
    struct postgres_messages messages;
    struct postgres_fields *fields; /* in its place, or NULL */
};

static void postgres_close(void *state)
{
    struct postgres *sink = state;
    postgres_fields_free(sink->fields);
    postgres_messages_free(&sink->messages);
    postgres_positions_free(&sink->positions);
    postgres_table_free(&sink->table);
    postgres_disconnect(&sink->link);
    free(sink);
}

static enum hr_status open_table(struct postgres *sink, const struct postgres_settings *settings,
                                 struct hr_error *err)
{
    struct postgres_link *link = &sink->link;
    enum hr_status status =
        settings->mode == MODE_MESSAGES && settings->create_table
            ? postgres_table_provide(link, settings->schema, settings->table,
                                     postgres_messages_columns(settings->payload_type),
                                     &sink->table, err)
            : postgres_table_find(link, settings->schema, settings->table, &sink->table, err);
    if (status != HR_OK)
        return status;
    if (sink->table.name == NULL)
        return error_set(err, HR_NOT_FOUND, "there is no table \"%s\" in %s%s", settings->table,
                         settings->schema != NULL ? "the schema " : "the search path",
                         settings->schema != NULL ? settings->schema : "");
    struct postgres_fields_config fields = {settings->key_columns, settings->ignore_unknown_fields,
                                            settings->delete_on_tombstone};
    return settings->mode == MODE_MESSAGES
               ? postgres_messages_open(&sink->messages, link, &sink->table, err)
               : postgres_fields_open(link, &sink->table, fields, &sink->fields, err);
}

static enum hr_status postgres_open(struct connector *connector, const void *values,
                                    void **out_state, struct hr_error *err)
{
    const struct postgres_settings *settings = values;
    struct postgres *sink = malloc(sizeof *sink);
    if (sink == NULL)
        return error_no_memory(err);
    *sink = (struct postgres){.link = {connector, .timeout_us = settings->timeout_us}};
    struct postgres_link *link = &sink->link;
    enum hr_status status = postgres_connect(link, settings->url, settings->password, err);
    if (status == HR_OK)
        status = postgres_begin(link, err);
    if (status == HR_OK)
        status = open_table(sink, settings, err);
    if (status == HR_OK)
        status = postgres_positions_open(&sink->positions, link, sink->table.schema, err);
    /* Under --check the transaction dies with the connection. */
    if (status == HR_OK && !connector_is_checking(connector))
        status = postgres_end(link, status, err);
    if (status == HR_OK) {
        *out_state = sink;
        return HR_OK;
    }
    postgres_close(sink);
    if (status == HR_NOT_FOUND || status == HR_INVALID_RECORD)
        status = err->status = HR_INVALID_ARGUMENT;
    return status;
}

static enum hr_status postgres_find_position(void *state, uint32_t partition,
                                             struct sink_position *out, struct hr_error *err)
{
    struct postgres *sink = state;
    enum hr_status status = postgres_begin(&sink->link, err);
    if (status == HR_OK)
        status = postgres_positions_find(&sink->positions, partition, out, err);
    return postgres_end(&sink->link, status, err);
}

static enum hr_status postgres_deliver(void *state, const struct sink_batch *batch,
                                       struct sink_outcome *outcome, struct hr_error *err)
{
    (void)outcome;
    struct postgres *sink = state;
    enum hr_status status = postgres_begin(&sink->link, err);
    /* First, or a second instance would break a unique index and blame its messages. */
    if (status == HR_OK)
        status = postgres_positions_move(&sink->positions, batch, err);
    if (status == HR_OK && batch->count > 0)
        status = sink->fields != NULL ? postgres_fields_write(sink->fields, batch, err)
                                      : postgres_messages_write(&sink->messages, batch, err);
    return postgres_end(&sink->link, status, err);
}

static const struct settings_table table = {
    .summary = "Writes a row for each message to PostgreSQL, exactly once.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .finish = finish_settings};

const struct sink_kind postgres_sink = {
    {"postgres", &table, sizeof(struct postgres_settings), postgres_open, postgres_close},
    .deliver = postgres_deliver,
    .find_position = postgres_find_position,
};
