#include "connect/sources/fluss/values.h"

#include <math.h>

#include "base/base64.h"
#include "base/text.h"
#include "connect/sources/fluss/digits.h"
#include "json/writer.h"

enum { ESCAPE_SIZE = sizeof "\\u0000" - 1 };

void row_json_integer(struct row_json *out, int64_t value)
{
    char *at = row_json_begin(out, DIGITS_SIZE_MAX);
    if (at != NULL)
        row_json_end(out, digits_of_integer(at, value));
}

static void put_real(struct row_json *out, double value)
{
    if (!isfinite(value) && out->key_depth > 0) { /* as null, they would be the same key */
        const char *infinity = value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
        row_json_literal(out, isnan(value) ? "\"NaN\"" : infinity);
        return;
    }
    char *at = row_json_begin(out, DIGITS_SIZE_MAX);
    if (at != NULL)
        row_json_end(out, isfinite(value) ? digits_of_double(at, value) : mempcpy(at, "null", 4));
}

void row_json_float(struct row_json *out, uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    put_real(out, value);
}

void row_json_double(struct row_json *out, uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    put_real(out, value);
}

void row_json_decimal(struct row_json *out, __int128_t unscaled, unsigned scale)
{
    char *at = row_json_begin(out, DIGITS_SIZE_MAX + 2);
    if (at == NULL)
        return;
    *at++ = '"';
    at = digits_of_decimal(at, unscaled, scale);
    *at++ = '"';
    row_json_end(out, at);
}

static bool is_plain(struct bytes text)
{
    bool plain = true;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        plain &= (c >= ' ') & (c < 0x7f) & (c != '"') & (c != '\\');
    }
    return plain;
}

static bool make_fit(struct row_json *out, size_t size)
{
    out->has_overflowed |= out->text.size + size > out->size_max;
    return !row_json_is_full(out);
}

/* As json_put_text() writes it. Counting stops beyond `most`. */
static size_t escaped_size(struct bytes text, size_t most)
{
    size_t size = 0;
    for (size_t at = 0; at < text.size && size <= most;) {
        uint32_t c = 0;
        size_t length = text_decode((struct bytes){text.data + at, text.size - at}, &c);
        if (length == 0)
            size += sizeof "\ufffd" - 1;
        else if (c < ' ' || (c >= 0x7f && c < 0xa0))
            size += ESCAPE_SIZE;
        else
            size += length + (c == '"' || c == '\\');
        at += MAX(length, 1U);
    }
    return size;
}

void row_json_text(struct row_json *out, struct bytes text)
{
    if (!make_fit(out, text.size))
        return;
    if (!is_plain(text)) {
        bool surely_fits = out->text.size + ESCAPE_SIZE * text.size <= out->size_max;
        if (surely_fits || make_fit(out, escaped_size(text, out->size_max)))
            json_put_text(&out->text, NULL, text);
        return;
    }
    char *at = row_json_begin(out, text.size + 2);
    if (at == NULL)
        return;
    *at++ = '"';
    if (text.size > 0)
        at = mempcpy(at, text.data, text.size);
    *at++ = '"';
    row_json_end(out, at);
}

void row_json_base64(struct row_json *out, struct bytes data)
{
    if (make_fit(out, BASE64_CAPACITY(data.size)))
        json_put_base64(&out->text, NULL, data);
}

size_t row_json_begin_key(struct row_json *out)
{
    out->key_depth++;
    return out->text.size;
}

void row_json_end_key(struct row_json *out, size_t begun)
{
    struct buffer *text = &out->text;
    out->key_depth--;
    if (row_json_is_full(out) || text->size == begun)
        return;
    size_t first = begun + (text->data[begun] == ',');
    if (text->data[first] != '"') {
        struct buffer value = {0};
        buffer_put(&value, text->data + first, text->size - first);
        text->size = begun;
        row_json_text(out, buffer_bytes(&value));
        text->failed |= value.failed;
        buffer_free(&value);
    }
    buffer_put_u8(text, ':');
}
