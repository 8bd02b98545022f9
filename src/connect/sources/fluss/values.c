#include "connect/sources/fluss/values.h"

#include <math.h>

#include "connect/sources/fluss/digits.h"
#include "json/writer.h"

void row_json_integer(struct row_json *out, int64_t value)
{
    char *at = row_json_begin(out, DIGITS_SIZE_MAX);
    if (at != NULL)
        row_json_end(out, digits_of_integer(at, value));
}

static void put_real(struct row_json *out, double value)
{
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

void row_json_text(struct row_json *out, struct bytes text)
{
    if (!is_plain(text)) {
        if (!row_json_is_full(out))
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
    if (!row_json_is_full(out))
        json_put_base64(&out->text, NULL, data);
}

void row_json_make_key(struct row_json *out, size_t size_before)
{
    struct buffer *text = &out->text;
    if (row_json_is_full(out) || text->size == size_before)
        return;
    size_t first = size_before + (text->data[size_before] == ',');
    if (text->data[first] == '"') {
        buffer_put_u8(text, ':');
        return;
    }
    struct buffer value = {0};
    buffer_put(&value, text->data + first, text->size - first);
    text->size = size_before;
    json_put_key(text, buffer_bytes(&value));
    text->failed |= value.failed;
    buffer_free(&value);
}
