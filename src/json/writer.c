#include "json/writer.h"

#include <math.h>
#include <stdio.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/units.h"

static void put_plain(struct buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

static void begin_value(struct buffer *out, const char *key)
{
    uint8_t last = out->size > 0 ? out->data[out->size - 1] : '\n';
    if (last != '{' && last != '[' && last != ':' && last != '\n')
        buffer_put_u8(out, ',');
    if (key != NULL) {
        buffer_put_u8(out, '"');
        put_plain(out, key);
        put_plain(out, "\":");
    }
}

static void put_literal(struct buffer *out, const char *key, const char *literal)
{
    begin_value(out, key);
    put_plain(out, literal);
}

void json_begin_object(struct buffer *out, const char *key)
{
    put_literal(out, key, "{");
}

void json_end_object(struct buffer *out)
{
    buffer_put_u8(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
    put_literal(out, key, "[");
}

void json_end_array(struct buffer *out)
{
    buffer_put_u8(out, ']');
}

void json_put_key(struct buffer *out, struct bytes key)
{
    json_put_text(out, NULL, key);
    buffer_put_u8(out, ':');
}

void json_put_null(struct buffer *out, const char *key)
{
    put_literal(out, key, "null");
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
    put_literal(out, key, value ? "true" : "false");
}

void json_put_number(struct buffer *out, const char *key, uint64_t value)
{
    json_put_u128(out, key, (struct u128){.low = value});
}

void json_put_u128(struct buffer *out, const char *key, struct u128 value)
{
    put_literal(out, key, units_format_u128(value).text);
}

void json_put_written(struct buffer *out, const char *key, struct bytes json)
{
    begin_value(out, key);
    buffer_put(out, json.data, json.size);
}

void json_put_real(struct buffer *out, const char *key, double value)
{
    char text[320];
    (void)snprintf(text, sizeof text, "%.2f", value);
    put_literal(out, key, isfinite(value) ? text : "null");
}

void json_put_text(struct buffer *out, const char *key, struct bytes text)
{
    put_literal(out, key, "\"");
    for (size_t at = 0; at < text.size;) {
        uint32_t character = 0;
        size_t length = text_decode((struct bytes){text.data + at, text.size - at}, &character);
        if (length == 0) {
            put_plain(out, "\ufffd");
        } else if (character < ' ' || (character >= 0x7f && character < 0xa0)) {
            char escape[16];
            (void)snprintf(escape, sizeof escape, "\\u%04x", character);
            put_plain(out, escape);
        } else {
            if (character == '"' || character == '\\')
                buffer_put_u8(out, '\\');
            buffer_put(out, text.data + at, length);
        }
        at += MAX(length, 1U);
    }
    buffer_put_u8(out, '"');
}

void json_put_string(struct buffer *out, const char *key, const char *text)
{
    if (text != NULL)
        json_put_text(out, key, bytes_of_text(text));
    else
        json_put_null(out, key);
}

void json_put_base64(struct buffer *out, const char *key, struct bytes data)
{
    put_literal(out, key, "\"");
    if (buffer_reserve(out, BASE64_CAPACITY(data.size)))
        out->size += base64_encode(data, BASE64_STANDARD, (char *)out->data + out->size);
    buffer_put_u8(out, '"');
}
