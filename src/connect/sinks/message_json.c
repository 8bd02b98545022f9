#include "connect/sinks/message_json.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "model/pairs.h"
#include "record/gateway.h"
#include "json/scan.h"
#include "json/writer.h"

enum { SCALAR_CAPACITY = 48 };

/* Takes valid JSON, in which no byte up to a space lies outside a string unless it is white. */
static void put_compact(struct buffer *out, struct bytes json)
{
    if (!buffer_reserve(out, json.size))
        return;
    uint8_t *next = out->data + out->size;
    bool in_string = false;
    for (size_t at = 0; at < json.size; at++) {
        uint8_t c = json.data[at];
        if (c > ' ' || in_string)
            *next++ = c;
        if (c == '\\')
            *next++ = json.data[++at];
        in_string ^= c == '"';
    }
    out->size = (size_t)(next - out->data);
}

bool message_json_put_embedded(struct buffer *out, struct bytes payload)
{
    bool is_json = json_scan_value(payload, NULL) == HR_OK;
    if (is_json)
        put_compact(out, payload);
    return is_json;
}

/* The names of a member, and of the one before it that says how to read it. */
struct member {
    const char *name, *encoding;
};

static const struct member key_member = {"key", "key_encoding"};
static const struct member value_member = {"value", "encoding"};
static const struct member payload_member = {"payload", "encoding"};

static void put_json(struct buffer *out, struct member member, struct bytes json)
{
    json_put_string(out, member.encoding, "json");
    json_put_key(out, bytes_of_text(member.name));
    put_compact(out, json);
}

static void put_bytes(struct buffer *out, struct member member, struct bytes value, bool is_text)
{
    json_put_string(out, member.encoding, value.data == NULL ? NULL : is_text ? "utf-8" : "base64");
    if (value.data == NULL)
        json_put_null(out, member.name);
    else if (is_text)
        json_put_text(out, member.name, value);
    else
        json_put_base64(out, member.name, value);
}

/* A zero byte marks a binary number, as is common in headers; and jsonb refuses \u0000. */
static void put_header_bytes(struct buffer *out, struct member member, struct bytes value)
{
    bool has_zero = value.size > 0 && memchr(value.data, 0, value.size) != NULL;
    put_bytes(out, member, value, !has_zero && text_is_utf8(value));
}

/* Empty unless the value is a sound flag or number that JSON has. */
static struct bytes format_scalar(struct value value, char room[SCALAR_CAPACITY])
{
    struct bytes data = value.bytes;
    int length = 0;
    if (value.kind == VALUE_BOOL && data.size == 1) {
        length = snprintf(room, SCALAR_CAPACITY, "%s", data.data[0] != 0 ? "true" : "false");
    } else if (value.kind == VALUE_F32 && data.size == sizeof(float)) {
        float real;
        memcpy(&real, &(uint32_t){load_u32(data.data)}, sizeof real);
        length = isfinite(real) ? snprintf(room, SCALAR_CAPACITY, "%.9g", (double)real) : 0;
    } else if (value.kind == VALUE_F64 && data.size == sizeof(double)) {
        double real;
        memcpy(&real, &(uint64_t){load_u64(data.data)}, sizeof real);
        length = isfinite(real) ? snprintf(room, SCALAR_CAPACITY, "%.17g", real) : 0;
    }
    return (struct bytes){(const uint8_t *)room, (size_t)length};
}

static bool is_integer(struct value value)
{
    enum { WIDTHS = VALUE_U8 - VALUE_I8 };
    return value.kind >= VALUE_I8 && value.kind <= VALUE_U128 &&
           value.bytes.size == (size_t)1 << (value.kind - VALUE_I8) % WIDTHS;
}

static void put_integer(struct buffer *out, struct member member, struct value value)
{
    bool is_negative = value.kind <= VALUE_I128 && value.bytes.data[value.bytes.size - 1] >= 0x80;
    uint8_t wide[sizeof(struct u128)];
    memset(wide, is_negative ? 0xff : 0, sizeof wide);
    memcpy(wide, value.bytes.data, value.bytes.size);
    struct u128 number = load_u128(wide);
    if (is_negative)
        number = (struct u128){0 - number.low, ~number.high + (number.low == 0)};
    char text[SCALAR_CAPACITY];
    (void)snprintf(text, sizeof text, "%s%s", is_negative ? "-" : "",
                   units_format_u128(number).text);
    put_json(out, member, bytes_of_text(text));
}

static void put_typed(struct buffer *out, struct member member, struct value value)
{
    char room[SCALAR_CAPACITY];
    struct bytes scalar = format_scalar(value, room);
    if (scalar.size > 0)
        put_json(out, member, scalar);
    else if (is_integer(value))
        put_integer(out, member, value);
    else if (value.kind == VALUE_RAW || value.kind == VALUE_STRING)
        put_header_bytes(out, member, value.bytes);
    else
        put_bytes(out, member, value.bytes, false);
}

static void put_kafka_headers(struct buffer *out, struct record_headers headers)
{
    for (struct bytes name, value; record_next_header(&headers, &name, &value);) {
        json_begin_object(out, NULL);
        put_header_bytes(out, key_member, name);
        put_header_bytes(out, value_member, value);
        json_end_object(out);
    }
}

static void put_iggy_headers(struct buffer *out, struct bytes rest)
{
    struct reader pairs = reader_of(rest);
    for (struct pair pair; pairs_next(&pairs, &pair);) {
        json_begin_object(out, NULL);
        put_typed(out, key_member, pair.key);
        put_typed(out, value_member, pair.value);
        json_end_object(out);
        rest = (struct bytes){pairs.next, pairs.left};
    }
    /* What is no pair, such as a block that a client has encrypted, is a value without a key. */
    if (rest.size > 0) {
        json_begin_object(out, NULL);
        put_bytes(out, key_member, (struct bytes){0}, false);
        put_bytes(out, value_member, rest, false);
        json_end_object(out);
    }
}

void message_json_put_headers(struct buffer *out, const char *key,
                              const struct hr_polled_message *message)
{
    struct iggy_message frame = {.payload = {message->payload, message->payload_size},
                                 .headers = {message->headers.encoded, message->headers.size}};
    struct record record;
    gateway_read(&frame, 0, 0, &record);
    json_begin_array(out, key);
    if (record.headers.form == HEADERS_IGGY)
        put_iggy_headers(out, frame.headers);
    else
        put_kafka_headers(out, record.headers);
    json_end_array(out);
}

void message_json_put(struct buffer *out, struct connector_topic topic, uint32_t partition,
                      const struct sink_message *message)
{
    json_begin_object(out, NULL);
    json_put_string(out, "stream", topic.stream);
    json_put_string(out, "topic", topic.topic);
    json_put_number(out, "partition", partition);
    json_put_number(out, "offset", message->stored->offset);
    struct hr_message_id id = message->stored->id; /* as text: few readers keep 128 bits */
    json_put_string(out, "id", units_format_u128((struct u128){id.low, id.high}).text);
    json_put_number(out, "time_us", message->time_us);
    put_bytes(out, key_member, message->key, text_is_utf8(message->key));
    message_json_put_headers(out, "headers", message->stored);
    if (json_scan_value(message->payload, NULL) == HR_OK)
        put_json(out, payload_member, message->payload);
    else
        put_bytes(out, payload_member, message->payload, text_is_utf8(message->payload));
    json_end_object(out);
}
