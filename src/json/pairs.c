#include "json/pairs.h"

#include <stdio.h>

#include "model/topic_options.h"
#include "json/writer.h"

const struct shape shape_value_kind = {
    SHAPE_TEXT, "ValueKind",
    .words = (const char *const[]){"raw", "string", "bool", "int8", "int16", "int32", "int64",
                                   "int128", "uint8", "uint16", "uint32", "uint64", "uint128",
                                   "float32", "float64", NULL}};

static const struct shape option = SHAPE_OF_OBJECT(
    "Option", REQUIRED("value", &shape_text), REQUIRED("kind", &shape_value_kind),
    REQUIRED("explicit", &shape_bool, "False for a default, and for what the server computed."));

const struct shape shape_options = {SHAPE_MAP, "Options", .item = &option};

static const struct shape header_part =
    SHAPE_OF_OBJECT("HeaderPart", REQUIRED("kind", &shape_value_kind),
                    REQUIRED("value", &shape_base64, "1 to 255 bytes; numbers are little-endian."));

static const struct shape header =
    SHAPE_OF_OBJECT("Header", REQUIRED("key", &header_part), REQUIRED("value", &header_part));

const struct shape shape_headers = {
    SHAPE_EITHER, "Headers", "A list of pairs, or an opaque block such as an encrypted one.",
    .members = SHAPE_MEMBERS({.shape = ARRAY_OF(&header)}, {.shape = &shape_base64})};

static bool is_known(struct value value)
{
    return value.kind >= VALUE_RAW && value.kind <= VALUE_F64;
}

static void put_kind(struct buffer *out, uint8_t kind)
{
    json_put_string(out, "kind", shape_value_kind.words[kind - 1]);
}

/* Options are text, flags and unsigned numbers. Anything else is shown as raw, in base64. */
static void put_option_value(struct buffer *out, struct value value)
{
    struct bytes bytes = value.bytes;
    bool is_number = value.kind >= VALUE_U8 && value.kind <= VALUE_U64 &&
                     bytes.size == (size_t)1 << (value.kind - VALUE_U8);
    if (value.kind == VALUE_STRING) {
        json_put_text(out, "value", bytes);
    } else if (value.kind == VALUE_BOOL && bytes.size == 1) {
        json_put_string(out, "value", bytes.data[0] != 0 ? "true" : "false");
    } else if (is_number) {
        uint8_t wide[8] = {0};
        memcpy(wide, bytes.data, bytes.size);
        char text[24];
        (void)snprintf(text, sizeof text, "%llu", (unsigned long long)load_u64(wide));
        json_put_string(out, "value", text);
    } else {
        json_put_base64(out, "value", bytes);
        value.kind = VALUE_RAW;
    }
    put_kind(out, value.kind);
}

static void put_option_block(struct buffer *out, struct bytes block, bool is_explicit)
{
    struct reader r = reader_of(block);
    for (struct pair pair; pairs_next(&r, &pair);) {
        json_put_key(out, pair.key.bytes);
        json_begin_object(out, NULL);
        put_option_value(out, pair.value);
        json_put_bool(out, "explicit", is_explicit);
        json_end_object(out);
    }
}

void json_put_options(struct buffer *out, const char *key, struct bytes explicit,
                      struct bytes derived)
{
    json_begin_object(out, key);
    put_option_block(out, explicit, true);
    put_option_block(out, derived, false);
    json_end_object(out);
}

static void put_header_part(struct buffer *out, const char *key, struct value value)
{
    json_begin_object(out, key);
    put_kind(out, value.kind);
    json_put_base64(out, "value", value.bytes);
    json_end_object(out);
}

void json_put_headers(struct buffer *out, const char *key, struct bytes block)
{
    struct reader r = reader_of(block);
    struct pair pair;
    while (pairs_next(&r, &pair))
        reader_require(&r, is_known(pair.key) && is_known(pair.value));
    if (!reader_finish(&r)) {
        json_put_base64(out, key, block);
        return;
    }
    json_begin_array(out, key);
    for (r = reader_of(block); pairs_next(&r, &pair);) {
        json_begin_object(out, NULL);
        put_header_part(out, "key", pair.key);
        put_header_part(out, "value", pair.value);
        json_end_object(out);
    }
    json_end_array(out);
}

/* Whether all that was appended after `start` is pairs. */
static bool holds_pairs(const struct buffer *block, size_t start)
{
    if (block->size == start)
        return true;
    struct reader r = reader_of((struct bytes){block->data + start, block->size - start});
    for (struct pair pair; pairs_next(&r, &pair);)
        continue;
    return reader_finish(&r);
}

static bool is_u32(struct bytes key)
{
    enum topic_option found = topic_option_find(key);
    struct option_description description = {0};
    if (found != TOPIC_OPTION_COUNT)
        topic_options_describe(found, &description);
    return description.default_value.kind == VALUE_U32;
}

/* A text that fits no pair becomes a value that no option takes, so that it gets its key's error.
 */
static struct value option_value_of(struct bytes key, struct json_object *given, uint8_t storage[8])
{
    struct bytes text = json_text_of(given);
    if (text.size > 0 && text.size <= UINT8_MAX)
        return (struct value){VALUE_STRING, text};
    bool is_text = json_object_is_type(given, json_type_string);
    uint64_t number = is_text ? 0 : json_object_get_uint64(given);
    store_u64(storage, number);
    if (!json_object_is_type(given, json_type_int))
        return (struct value){is_text ? VALUE_RAW : VALUE_BOOL, {storage, 1}};
    return number <= UINT32_MAX && is_u32(key) ? (struct value){VALUE_U32, {storage, 4}}
                                               : (struct value){VALUE_U64, {storage, 8}};
}

enum hr_status json_read_option(const char *key, struct json_object *value, struct buffer *block,
                                struct hr_error *err)
{
    struct bytes name = bytes_of_text(key);
    uint8_t storage[8];
    if (name.size == 0 || name.size > UINT8_MAX)
        return error_set(err, HR_UNKNOWN_OPTION, "an option's key is 1 to 255 bytes");
    pairs_put(block, (struct pair){{VALUE_STRING, name}, option_value_of(name, value, storage)});
    return block->failed ? error_no_memory(err) : HR_OK;
}

enum hr_status json_read_options(struct json_object *value, struct buffer *block,
                                 struct hr_error *err)
{
    JSON_EACH (entry, value) {
        enum hr_status status =
            json_read_option(json_entry_key(entry), json_entry_value(entry), block, err);
        if (status != HR_OK)
            return status;
    }
    return block->failed ? error_no_memory(err) : HR_OK;
}

static bool read_header_part(struct json_object *part, struct buffer *block)
{
    buffer_put_u8(block,
                  (uint8_t)shape_word_number(&shape_value_kind, json_get_text(part, "kind")));
    size_t begun = buffer_begin_sized32(block);
    bool is_base64 = json_decode_base64(json_get(part, "value"), block);
    buffer_end_sized32(block, begun);
    return is_base64;
}

enum hr_status json_read_headers(struct json_object *value, struct buffer *block,
                                 struct hr_error *err)
{
    size_t start = block->size;
    bool is_list = json_object_is_type(value, json_type_array);
    bool is_base64 = is_list || value == NULL || json_decode_base64(value, block);
    for (size_t i = 0; is_list && is_base64 && i < json_object_array_length(value); i++) {
        struct json_object *pair = json_object_array_get_idx(value, i);
        is_base64 = read_header_part(json_get(pair, "key"), block) &&
                    read_header_part(json_get(pair, "value"), block);
    }
    if (block->failed)
        return error_no_memory(err);
    if (!is_base64)
        return error_set(err, HR_MALFORMED, "a header is not in base64");
    if (is_list && !holds_pairs(block, start))
        return error_set(err, HR_MALFORMED, "a header's key and value are 1 to 255 bytes");
    return HR_OK;
}
