#include "command/document.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/text.h"
#include "command/command.h"

static const struct {
    const char *name;
    size_t size; /* or 0 for any */
} kinds[] = {
    [HR_VALUE_RAW] = {"raw", 0},    [HR_VALUE_STRING] = {"string", 0},
    [HR_VALUE_BOOL] = {"bool", 1},  [HR_VALUE_I8] = {"i8", 1},
    [HR_VALUE_I16] = {"i16", 2},    [HR_VALUE_I32] = {"i32", 4},
    [HR_VALUE_I64] = {"i64", 8},    [HR_VALUE_I128] = {"i128", 16},
    [HR_VALUE_U8] = {"u8", 1},      [HR_VALUE_U16] = {"u16", 2},
    [HR_VALUE_U32] = {"u32", 4},    [HR_VALUE_U64] = {"u64", 8},
    [HR_VALUE_U128] = {"u128", 16}, [HR_VALUE_F32] = {"f32", 4},
    [HR_VALUE_F64] = {"f64", 8},
};

static _Noreturn void give_up(void)
{
    command_complain("out of memory");
    _exit(COMMAND_FAILED);
}

void *document_checked(void *pointer)
{
    if (pointer == NULL)
        give_up();
    return pointer;
}

struct json_object *document_object(void)
{
    return document_checked(json_object_new_object());
}

struct json_object *document_array(void)
{
    return document_checked(json_object_new_array());
}

static struct json_object *new_string(const void *text, size_t size)
{
    return document_checked(json_object_new_string_len(size > 0 ? text : "", (int)size));
}

struct json_object *document_text(struct bytes text)
{
    if (text_is_utf8(text))
        return new_string(text.data, text.size);
    struct buffer mended = {0};
    for (size_t at = 0; at < text.size;) {
        uint32_t character;
        size_t length = text_decode((struct bytes){text.data + at, text.size - at}, &character);
        struct bytes part =
            length > 0 ? (struct bytes){text.data + at, length} : bytes_of_text("\ufffd");
        buffer_put(&mended, part.data, part.size);
        at += MAX(length, 1U);
    }
    if (mended.failed)
        give_up();
    struct json_object *value = new_string(mended.data, mended.size);
    buffer_free(&mended);
    return value;
}

struct json_object *document_base64(struct bytes data)
{
    char *text = document_checked(malloc(BASE64_CAPACITY(data.size)));
    struct json_object *value = new_string(text, base64_encode(data, BASE64_STANDARD, text));
    free(text);
    return value;
}

struct json_object *document_u128(struct u128 number, bool is_signed)
{
    bool is_negative = is_signed && number.high >> 63 != 0;
    __uint128_t rest = (__uint128_t)number.high << 64 | number.low;
    rest = is_negative ? -rest : rest;
    char text[40];
    size_t at = sizeof text;
    do
        text[--at] = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    if (is_negative)
        text[--at] = '-';
    return new_string(text + at, sizeof text - at);
}

/* JSON has no number for what is not finite, so that becomes a string. */
static struct json_object *new_real(double value, const char *text)
{
    return isfinite(value) ? document_checked(json_object_new_double_s(value, text))
                           : document_text(bytes_of_text(text));
}

/* With the fewest digits that read back the same. */
static struct json_object *new_float(uint64_t bits, bool is_single)
{
    double value;
    float single;
    memcpy(&value, &bits, sizeof value);
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    value = is_single ? single : value;
    char text[32];
    for (int digits = 6; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    return new_real(value, text);
}

struct json_object *document_value(struct hr_value value, const char **kind)
{
    struct bytes data = {value.data, value.size};
    bool is_sound = value.kind == HR_VALUE_STRING
                        ? text_is_utf8(data)
                        : value.kind < ARRAY_LENGTH(kinds) && data.size > 0 &&
                              kinds[value.kind].size == data.size;
    *kind = kinds[is_sound ? value.kind : HR_VALUE_RAW].name;
    if (!is_sound)
        return document_base64(data);
    if (value.kind == HR_VALUE_STRING)
        return new_string(data.data, data.size);

    bool is_signed = value.kind >= HR_VALUE_I8 && value.kind <= HR_VALUE_I128;
    uint8_t wide[16];
    memset(wide, is_signed && data.data[data.size - 1] >= 0x80 ? 0xff : 0, sizeof wide);
    memcpy(wide, data.data, data.size);
    uint64_t bits = load_u64(wide);
    if (data.size == sizeof wide)
        return document_u128(load_u128(wide), is_signed);
    if (value.kind == HR_VALUE_F32 || value.kind == HR_VALUE_F64)
        return new_float(bits, value.kind == HR_VALUE_F32);
    if (value.kind == HR_VALUE_BOOL)
        return document_checked(json_object_new_boolean(bits != 0));
    return document_checked(is_signed ? json_object_new_int64((int64_t)bits)
                                      : json_object_new_uint64(bits));
}

struct json_object *document_option(struct hr_value value)
{
    const char *kind;
    bool is_unlimited = value.kind == HR_VALUE_U64 && value.size == sizeof(uint64_t) &&
                        load_u64(value.data) == UINT64_MAX;
    return value.size == 0 || is_unlimited ? NULL : document_value(value, &kind);
}

void put(struct json_object *object, const char *key, struct json_object *value)
{
    if (json_object_object_add(object, key, value) != 0)
        give_up();
}

void put_text(struct json_object *object, const char *key, const char *text)
{
    put(object, key, text != NULL ? document_text(bytes_of_text(text)) : NULL);
}

void put_bool(struct json_object *object, const char *key, bool value)
{
    put(object, key, document_checked(json_object_new_boolean(value)));
}

void put_real(struct json_object *object, const char *key, double value)
{
    char text[64];
    (void)snprintf(text, sizeof text, "%.6f", value);
    put(object, key, new_real(value, text));
}

void put_number(struct json_object *object, const char *key, uint64_t value)
{
    put(object, key, value != UINT64_MAX ? document_checked(json_object_new_uint64(value)) : NULL);
}

void put_options(struct json_object *object, struct hr_pairs pairs)
{
    for (struct hr_pair pair; hr_pairs_next(&pairs, &pair);) {
        const char *kind;
        struct json_object *key = document_value(pair.key, &kind);
        put(object, json_object_get_string(key), document_option(pair.value));
        json_object_put(key);
    }
}

struct json_object *put_object(struct json_object *object, const char *key)
{
    struct json_object *value = document_object();
    put(object, key, value);
    return value;
}

struct json_object *put_array(struct json_object *object, const char *key)
{
    struct json_object *value = document_array();
    put(object, key, value);
    return value;
}

void append(struct json_object *array, struct json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        give_up();
}

struct json_object *append_object(struct json_object *array)
{
    struct json_object *value = document_object();
    append(array, value);
    return value;
}

struct bytes document_format(struct json_object *value)
{
    size_t size = 0;
    const char *text =
        json_object_to_json_string_length(value, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
    if (text == NULL)
        give_up();
    return (struct bytes){(const uint8_t *)text, size};
}

void document_add(struct buffer *out, struct json_object *value)
{
    struct bytes text = document_format(value);
    size_t added = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint32_t character = 0;
        size_t length =
            text.data[at] >= 0x7f
                ? text_decode((struct bytes){text.data + at, text.size - at}, &character)
                : 0;
        if (length == 0 || !text_is_control(character))
            continue;
        char escape[16];
        buffer_put(out, text.data + added, at - added);
        buffer_put(out, escape, (size_t)snprintf(escape, sizeof escape, "\\u%04x", character));
        added = at + length;
    }
    buffer_put(out, text.data + added, text.size - added);
}

void document_print(struct json_object *value)
{
    struct buffer line = {0};
    document_add(&line, value);
    buffer_put_u8(&line, '\n');
    if (line.failed)
        give_up();
    (void)fwrite(line.data, 1, line.size, stdout);
    buffer_free(&line);
    json_object_put(value);
}
