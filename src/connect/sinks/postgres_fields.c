#include "connect/sinks/postgres_fields.h"

#include <stdlib.h>

#include "base/text.h"
#include "json/scan.h"
#include "json/writer.h"

struct column_set {
    bool has[POSTGRES_COLUMNS_MAX];
};

struct postgres_fields {
    struct postgres_link *link;
    const struct postgres_table *opened;
    struct postgres_fields_config config;

    /* Read for each batch, so that a new column gets its field at once. */
    struct postgres_table table;
    struct column_set keys, without_default;
    size_t key_count, last_key;

    /* Of the message at hand. */
    struct column_set written, valued;
    size_t next_column;
    struct buffer name, key_object;

    /* The messages that the next statement takes. */
    struct {
        struct buffer objects; /* a JSON array, not yet closed */
        struct column_set written;
        bool deletes;
    } run;
    struct buffer sql;
};

/* Statements. In each, $1 is an array of objects and `r` is one of them as a row. */

/* In `pattern`, each @ stands for the column. */
static void put_columns(struct postgres_fields *writer, const struct column_set *set,
                        const char *pattern, const char *separator)
{
    size_t count = 0;
    for (size_t i = 0; i < writer->table.column_count; i++) {
        if (!set->has[i])
            continue;
        const char *name = (const char *)postgres_table_column(&writer->table, i).name.data;
        postgres_put_sql(&writer->sql, count++ > 0 ? separator : "");
        for (const char *c = pattern; *c != '\0'; c++) {
            if (*c == '@')
                postgres_put_name(&writer->sql, writer->link, name);
            else
                buffer_put(&writer->sql, c, 1);
        }
    }
}

static bool is_empty(const struct column_set *set)
{
    return bytes_are_zero((const uint8_t *)set->has, sizeof set->has);
}

static void put_rows(struct postgres_fields *writer)
{
    bool needs_order = writer->key_count > 0 && !writer->run.deletes;
    postgres_put_sql(&writer->sql,
                     needs_order ? "json_array_elements($1) WITH ORDINALITY m (object, place),"
                                   " json_populate_record(NULL::"
                                 : "json_populate_recordset(NULL::");
    postgres_put_table(&writer->sql, writer->link, &writer->table);
    postgres_put_sql(&writer->sql, needs_order ? ", m.object) r" : ", $1) r");
}

/* A statement may change a row only once, so the last message of each key wins beforehand. */
static void put_upsert_clauses(struct postgres_fields *writer)
{
    struct buffer *sql = &writer->sql;
    struct column_set updated = {0};
    for (size_t i = 0; i < writer->table.column_count; i++)
        updated.has[i] = writer->run.written.has[i] && !writer->keys.has[i];
    postgres_put_sql(sql, " ORDER BY ");
    put_columns(writer, &writer->keys, "r.@", ", ");
    postgres_put_sql(sql, ", m.place DESC ON CONFLICT (");
    put_columns(writer, &writer->keys, "@", ", ");
    postgres_put_sql(sql, is_empty(&updated) ? ") DO NOTHING" : ") DO UPDATE SET ");
    put_columns(writer, &updated, "@ = excluded.@", ", ");
}

static void put_insert(struct postgres_fields *writer)
{
    struct buffer *sql = &writer->sql;
    postgres_put_sql(sql, "INSERT INTO ");
    postgres_put_table(sql, writer->link, &writer->table);
    postgres_put_sql(sql, " AS t");
    if (!is_empty(&writer->run.written)) {
        postgres_put_sql(sql, " (");
        put_columns(writer, &writer->run.written, "@", ", ");
        postgres_put_sql(sql, ")");
    }
    postgres_put_sql(sql, " SELECT ");
    if (writer->key_count > 0) {
        postgres_put_sql(sql, "DISTINCT ON (");
        put_columns(writer, &writer->keys, "r.@", ", ");
        postgres_put_sql(sql, ") ");
    }
    put_columns(writer, &writer->run.written, "r.@", ", ");
    postgres_put_sql(sql, " FROM ");
    put_rows(writer);
    if (writer->key_count > 0)
        put_upsert_clauses(writer);
}

static void put_delete(struct postgres_fields *writer)
{
    postgres_put_sql(&writer->sql, "DELETE FROM ");
    postgres_put_table(&writer->sql, writer->link, &writer->table);
    postgres_put_sql(&writer->sql, " t USING ");
    put_rows(writer);
    postgres_put_sql(&writer->sql, " WHERE ");
    put_columns(writer, &writer->keys, "t.@ = r.@", " AND ");
}

static void begin_run(struct postgres_fields *writer, const struct column_set *written,
                      bool deletes)
{
    writer->run.written = *written;
    writer->run.deletes = deletes;
    json_begin_array(&writer->run.objects, NULL);
}

static enum hr_status finish_run(struct postgres_fields *writer, struct hr_error *err)
{
    writer->sql.size = 0;
    if (writer->run.deletes)
        put_delete(writer);
    else
        put_insert(writer);
    json_end_array(&writer->run.objects);
    const char *objects = postgres_text(&writer->run.objects);
    writer->run.objects.size = 0;
    if (objects == NULL)
        return error_no_memory(err);
    return postgres_run(writer->link, postgres_text(&writer->sql), POSTGRES_VALUES(objects), NULL,
                        err);
}

/* The table */

static enum hr_status read_table(struct postgres_fields *writer, struct hr_error *err)
{
    struct postgres_table *table = &writer->table;
    postgres_table_free(table);
    enum hr_status status =
        postgres_table_find(writer->link, writer->opened->schema, writer->opened->name, table, err);
    if (status != HR_OK)
        return status;
    if (table->name == NULL)
        return error_set(err, HR_NOT_FOUND, "the table \"%s\" is gone", writer->opened->name);
    writer->keys = writer->without_default = (struct column_set){0};
    for (size_t i = 0; i < table->column_count; i++)
        writer->without_default.has[i] = !postgres_table_column(table, i).has_default;
    writer->key_count = 0;
    const char *list = writer->config.key_columns;
    for (struct bytes rest = bytes_of_text(list != NULL ? list : ""); rest.size > 0;) {
        struct bytes name = text_trim(text_cut(&rest, ','));
        writer->last_key = postgres_table_index(table, name, 0);
        if (writer->last_key == table->column_count)
            return error_set(
                err, HR_NOT_FOUND,
                "key_columns: the table \"%s\" has no column \"%.*s\" that takes values",
                table->name, BYTES_TEXT(name));
        writer->keys.has[writer->last_key] = true;
        writer->key_count++;
    }
    return HR_OK;
}

static enum hr_status rehearse(struct postgres_fields *writer, struct hr_error *err)
{
    struct column_set least = writer->without_default;
    for (size_t i = 0; i < writer->table.column_count; i++)
        least.has[i] |= writer->keys.has[i];
    begin_run(writer, &least, false);
    enum hr_status status = finish_run(writer, err);
    if (status != HR_OK || !writer->config.deletes)
        return status;
    begin_run(writer, &least, true);
    return finish_run(writer, err);
}

enum hr_status postgres_fields_open(struct postgres_link *link, const struct postgres_table *table,
                                    struct postgres_fields_config config,
                                    struct postgres_fields **out, struct hr_error *err)
{
    struct postgres_fields *writer = malloc(sizeof *writer);
    if (writer == NULL)
        return error_no_memory(err);
    *writer = (struct postgres_fields){.link = link, .opened = table, .config = config};
    enum hr_status status = read_table(writer, err);
    if (status == HR_OK)
        status = rehearse(writer, err);
    if (status == HR_OK)
        *out = writer;
    else
        postgres_fields_free(writer);
    return status;
}

void postgres_fields_free(struct postgres_fields *writer)
{
    if (writer == NULL)
        return;
    postgres_table_free(&writer->table);
    buffer_free(&writer->name);
    buffer_free(&writer->key_object);
    buffer_free(&writer->run.objects);
    buffer_free(&writer->sql);
    free(writer);
}

/* Messages */

static enum hr_status note_field(void *context, struct json_member field, struct hr_error *err)
{
    struct postgres_fields *writer = context;
    writer->name.size = 0;
    json_scan_unquote(field.key, &writer->name);
    if (writer->name.failed)
        return error_no_memory(err);
    size_t index =
        postgres_table_index(&writer->table, buffer_bytes(&writer->name), writer->next_column);
    if (index < writer->table.column_count) {
        writer->written.has[index] = true;
        writer->valued.has[index] = !bytes_equal(field.value, bytes_of_text("null"));
        writer->next_column = index + 1;
    } else if (!writer->config.ignores_unknown) {
        char shown[100];
        text_escape(shown, sizeof shown, buffer_bytes(&writer->name));
        return error_set(err, HR_INVALID_RECORD,
                         "the table has no column for the field \"%s\"; add one, or set "
                         "ignore_unknown_fields",
                         shown);
    }
    return HR_OK;
}

static enum hr_status survey_object(struct postgres_fields *writer, struct bytes object,
                                    struct hr_error *err)
{
    size_t count = writer->table.column_count;
    memcpy(writer->written.has, writer->without_default.has, count);
    memset(writer->valued.has, 0, count);
    enum hr_status status = json_scan_object(object, note_field, writer, err);
    if (status == HR_MALFORMED)
        status = err->status = HR_INVALID_RECORD;
    /* Rows with null in a key would never replace each other. */
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        if (writer->keys.has[i] && !writer->valued.has[i])
            status =
                error_set(err, HR_INVALID_RECORD, "it has no value for the key column \"%.*s\"",
                          BYTES_TEXT(postgres_table_column(&writer->table, i).name));
    }
    return status;
}

/* The key is an object with the key columns, or the text of the only one. */
static enum hr_status object_of_tombstone(struct postgres_fields *writer, struct bytes key,
                                          struct bytes *out, struct hr_error *err)
{
    if (!writer->config.deletes)
        return error_set(err, HR_INVALID_RECORD,
                         "a tombstone has no fields; with key_columns, delete_on_tombstone "
                         "makes it delete its row");
    if (key.data == NULL || !text_is_utf8(key))
        return error_set(err, HR_INVALID_RECORD, "the tombstone has no key of UTF-8");
    *out = key;
    if (writer->key_count > 1 ||
        (key.size > 0 && key.data[0] == '{' && json_scan_value(key, NULL) == HR_OK))
        return HR_OK;
    struct buffer *object = &writer->key_object;
    object->size = 0;
    json_begin_object(object, NULL);
    json_put_key(object, postgres_table_column(&writer->table, writer->last_key).name);
    json_put_text(object, NULL, key);
    json_end_object(object);
    *out = buffer_bytes(object);
    return object->failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status add_message(struct postgres_fields *writer,
                                  const struct sink_message *message, struct hr_error *err)
{
    struct bytes object = message->payload;
    bool deletes = object.data == NULL;
    enum hr_status status =
        deletes ? object_of_tombstone(writer, message->key, &object, err) : HR_OK;
    if (status != HR_OK)
        return status;
    status = survey_object(writer, object, err);
    if (status != HR_OK) {
        error_prefix(err, "%s", deletes ? "the tombstone's key" : "the payload");
        return status;
    }
    struct buffer *objects = &writer->run.objects;
    bool fits = deletes == writer->run.deletes &&
                (deletes || memcmp(writer->written.has, writer->run.written.has,
                                   writer->table.column_count) == 0);
    if (objects->size > 0 && !fits)
        status = finish_run(writer, err);
    if (status != HR_OK)
        return status;
    if (objects->size == 0)
        begin_run(writer, &writer->written, deletes);
    else
        buffer_put_u8(objects, ',');
    buffer_put(objects, object.data, object.size);
    return HR_OK;
}

enum hr_status postgres_fields_write(struct postgres_fields *writer, const struct sink_batch *batch,
                                     struct hr_error *err)
{
    writer->run.objects.size = 0;
    writer->written = (struct column_set){0};
    enum hr_status status = read_table(writer, err);
    for (size_t i = 0; status == HR_OK && i < batch->count; i++)
        status = add_message(writer, &batch->messages[i], err);
    return status == HR_OK ? finish_run(writer, err) : status;
}
