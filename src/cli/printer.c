#include "cli/printer.h"

#include "base/text.h"
#include "cli/keys.h"
#include "command/show.h"
#include "command/standard_output.h"

static void put_value(struct json_object *object, const char *key, const char *kind_key,
                      struct hr_value value)
{
    const char *kind;
    put(object, key, document_value(value, &kind));
    put_text(object, kind_key, kind);
}

static void put_bytes(struct json_object *object, const char *key, const char *encoding_key,
                      struct bytes bytes)
{
    bool is_text = text_is_utf8(bytes);
    put_text(object, encoding_key, is_text ? "utf-8" : "base64");
    put(object, key, is_text ? document_text(bytes) : document_base64(bytes));
}

static void add_record(struct buffer *out, const struct hr_polled_message *message)
{
    struct json_object *record = document_object();
    put_number(record, "partition", message->partition);
    put_number(record, "offset", message->offset);
    put(record, "id", document_u128((struct u128){message->id.low, message->id.high}, false));
    put_number(record, "append_time_us", message->append_time_us);
    put_number(record, "origin_time_us", message->origin_time_us);

    struct json_object *headers = put_array(record, "headers");
    struct hr_pairs pairs = message->headers;
    for (struct hr_pair pair; hr_pairs_next(&pairs, &pair);) {
        struct json_object *header = append_object(headers);
        put_value(header, "key", "key_kind", pair.key);
        put_value(header, "value", "kind", pair.value);
    }
    /* Such as those that a client has encrypted. */
    if (pairs.size > 0)
        put(record, "unparsed_headers", document_base64((struct bytes){pairs.encoded, pairs.size}));

    struct bytes key = key_and_value_of(message).key;
    if (key.data != NULL)
        put_bytes(record, "key", "key_encoding", key);
    put_bytes(record, "payload", "encoding",
              (struct bytes){message->payload, message->payload_size});
    document_add(out, record);
    json_object_put(record);
}

/* Tabs and line breaks are harmless, and stay. */
static void add_escaped(struct buffer *out, struct bytes text)
{
    for (size_t at = 0, end = 0; at < text.size; at = ++end) {
        while (end < text.size && text.data[end] != '\t' && text.data[end] != '\n')
            end++;
        show_escaped(out, (struct bytes){text.data + at, end - at});
        if (end < text.size)
            buffer_put_u8(out, text.data[end]);
    }
}

static void add_bytes(struct printer *printer, struct bytes text)
{
    if (printer->escapes)
        add_escaped(&printer->pending, text);
    else
        buffer_put(&printer->pending, text.data, text.size);
}

void printer_add(struct printer *printer, const struct hr_polled_message *message)
{
    if (printer->json) {
        add_record(&printer->pending, message);
    } else {
        struct record record = key_and_value_of(message);
        if (printer->separator.size > 0) {
            add_bytes(printer, record.key);
            add_bytes(printer, printer->separator);
        }
        add_bytes(printer, record.value);
    }
    buffer_put_u8(&printer->pending, '\n');
}

enum hr_status printer_flush(struct printer *printer, struct hr_error *err)
{
    if (printer->pending.failed)
        return error_no_memory(err);
    struct bytes rest = buffer_bytes(&printer->pending);
    printer->pending.size = 0;
    return standard_output_write(rest, err);
}
