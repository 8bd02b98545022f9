#include "connect/sinks/postgres_messages.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/units.h"
#include "connect/sinks/message_json.h"

/* There is no primary key, as offsets come again after a purge. */
#define COLUMNS(payload_type)                                                              \
    " (stream text NOT NULL, topic text NOT NULL, partition integer NOT NULL,"             \
    " message_offset bigint NOT NULL, id numeric(39) NOT NULL, time timestamptz NOT NULL," \
    " key bytea, headers jsonb NOT NULL, payload " payload_type ")"

static const char copy[] = " (stream, topic, partition, message_offset, id, time, key, headers,"
                           " payload) FROM STDIN";

const char *postgres_messages_columns(enum postgres_payload payload)
{
    static const char *const columns[] = {
        [POSTGRES_BYTEA] = COLUMNS("bytea"),
        [POSTGRES_TEXT] = COLUMNS("text"),
        [POSTGRES_JSONB] = COLUMNS("jsonb"),
    };
    return columns[payload];
}

static bool is_bytea(const struct postgres_table *table, const char *name)
{
    size_t index = postgres_table_index(table, bytes_of_text(name), 0);
    return index < table->column_count && postgres_table_column(table, index).is_bytea;
}

enum hr_status postgres_messages_open(struct postgres_messages *writer, struct postgres_link *link,
                                      const struct postgres_table *table, struct hr_error *err)
{
    writer->link = link;
    writer->key_is_bytea = is_bytea(table, "key");
    writer->payload_is_bytea = is_bytea(table, "payload");
    postgres_put_sql(&writer->sql, "COPY ");
    postgres_put_table(&writer->sql, link, table);
    postgres_put_sql(&writer->sql, copy);
    return postgres_copy(link, postgres_text(&writer->sql), (struct bytes){0}, err);
}

/* Each of these writes a field of COPY's text format, and a tab. */

static void put_text(struct buffer *rows, struct bytes text)
{
    /* A zero byte is escaped for PostgreSQL to refuse, as it does what is not UTF-8. */
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\0'] = "\\000", ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['\\'] = "\\\\"};
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (escapes[text.data[at]] == NULL)
            continue;
        buffer_put(rows, text.data + start, at - start);
        postgres_put_sql(rows, escapes[text.data[at]]);
        start = at + 1;
    }
    if (start < text.size)
        buffer_put(rows, text.data + start, text.size - start);
    buffer_put_u8(rows, '\t');
}

static void put_bytea(struct buffer *rows, struct bytes data)
{
    static const uint8_t digits[] = "0123456789abcdef";
    postgres_put_sql(rows, "\\\\x");
    uint8_t *hex = buffer_extend(rows, 2 * data.size);
    for (size_t i = 0; hex != NULL && i < data.size; i++) {
        hex[2 * i] = digits[data.data[i] >> 4];
        hex[2 * i + 1] = digits[data.data[i] & 0xf];
    }
    buffer_put_u8(rows, '\t');
}

static void put_nullable(struct buffer *rows, struct bytes value, bool as_bytea)
{
    if (value.data == NULL)
        postgres_put_sql(rows, "\\N\t");
    else if (as_bytea)
        put_bytea(rows, value);
    else
        put_text(rows, value);
}

static void put_time(struct buffer *rows, uint64_t time_us)
{
    struct tm parts = {0};
    (void)gmtime_r(&(time_t){(time_t)(time_us / SECOND_US)}, &parts);
    char text[96];
    (void)snprintf(text, sizeof text, "%d-%02d-%02d %02d:%02d:%02d.%06" PRIu64 "+00\t",
                   parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
                   parts.tm_min, parts.tm_sec, time_us % SECOND_US);
    postgres_put_sql(rows, text);
}

static void put_number(struct buffer *rows, struct u128 number)
{
    postgres_put_sql(rows, units_format_u128(number).text);
    buffer_put_u8(rows, '\t');
}

enum hr_status postgres_messages_write(struct postgres_messages *writer,
                                       const struct sink_batch *batch, struct hr_error *err)
{
    struct connector_topic topic = connector_topic(writer->link->connector);
    struct buffer *rows = &writer->rows;
    rows->size = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct sink_message *message = &batch->messages[i];
        put_text(rows, bytes_of_text(topic.stream));
        put_text(rows, bytes_of_text(topic.topic));
        put_number(rows, (struct u128){.low = batch->partition});
        put_number(rows, (struct u128){.low = message->stored->offset});
        put_number(rows, (struct u128){message->stored->id.low, message->stored->id.high});
        put_time(rows, message->time_us);
        put_nullable(rows, message->key, writer->key_is_bytea);
        writer->headers.size = 0;
        message_json_put_headers(&writer->headers, NULL, message->stored);
        put_text(rows, buffer_bytes(&writer->headers));
        put_nullable(rows, message->payload, writer->payload_is_bytea);
        if (rows->failed || writer->headers.failed)
            return error_no_memory(err);
        rows->data[rows->size - 1] = '\n';
    }
    return postgres_copy(writer->link, postgres_text(&writer->sql), buffer_bytes(rows), err);
}

void postgres_messages_free(struct postgres_messages *writer)
{
    buffer_free(&writer->sql);
    buffer_free(&writer->rows);
    buffer_free(&writer->headers);
}
