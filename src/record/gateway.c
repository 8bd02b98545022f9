#include "record/gateway.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/pairs.h"

enum {
    PREFIX_BYTES = sizeof GATEWAY_PREFIX - 1,
    PAIR_OVERHEAD_BYTES = 10,
    FEW_HEADERS = 16,
};

/* Message to record. */

bool gateway_header_next(struct record_headers *headers, struct bytes *name, struct bytes *value)
{
    if (headers->form == HEADERS_WRAPPED)
        return carried_record_next_wrapped(&headers->encoded, name, value);
    size_t skipped = headers->form == HEADERS_PREFIXED ? PREFIX_BYTES : 0;
    for (struct pair pair; pairs_next(&headers->encoded, &pair);) {
        struct bytes key = pair.key.bytes;
        if (key.size < skipped || memcmp(key.data, GATEWAY_PREFIX, skipped) != 0 ||
            !text_is_utf8(key))
            continue;
        *name = (struct bytes){key.data + skipped, key.size - skipped};
        *value = pair.value.bytes;
        return true;
    }
    return false;
}

void gateway_read(const struct iggy_message *message, uint64_t origin_time_us,
                  uint64_t append_time_us, struct record *out)
{
    uint64_t time_us = origin_time_us + message->time_delta_us;
    *out = (struct record){.offset_delta = message->offset_delta,
                           .time_ms = (int64_t)((time_us != 0 ? time_us : append_time_us) / 1000),
                           .value = message->payload,
                           .headers = {HEADERS_IGGY, reader_of(message->headers)},
                           .encoded = message->frame};
    struct carried_record carried;
    if (message->headers.size == 0 ||
        !carried_record_read(message->headers, message->payload, &carried))
        return;
    out->key = carried.key;
    out->value = carried.value;
    out->time_ms = carried.has_time ? carried.time_ms : out->time_ms;
    out->headers.form = HEADERS_PREFIXED;
    if (carried.is_wrapped)
        out->headers = (struct record_headers){HEADERS_WRAPPED, carried.wrapped_headers};
}

bool gateway_marks_first(struct bytes frames)
{
    struct reader r = reader_of(frames);
    struct iggy_message first;
    return iggy_message_next(&r, &first) && first.headers.size > 0 &&
           carried_record_read(first.headers, first.payload, &(struct carried_record){0});
}

/* Record to message. */

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(*(const struct bytes *)left, *(const struct bytes *)right);
}

/* True too if memory runs out, which only costs an envelope. */
static bool repeats_a_name(struct record_headers headers, size_t count)
{
    struct bytes few[FEW_HEADERS];
    struct bytes *names = count <= FEW_HEADERS ? few : calloc(count, sizeof *names);
    bool repeats = names == NULL;
    size_t found = 0;
    for (struct bytes value;
         !repeats && found < count && record_next_header(&headers, &names[found], &value);)
        found++;
    if (found > 1)
        qsort(names, found, sizeof *names, compare_names);
    for (size_t i = 1; i < found; i++)
        repeats |= compare_names(&names[i - 1], &names[i]) == 0;
    if (names != few)
        free(names);
    return repeats;
}

static bool fits_a_pair(struct bytes value)
{
    return value.size >= 1 && value.size <= UINT8_MAX;
}

static size_t pair_size(size_t key_size, size_t value_size)
{
    return PAIR_OVERHEAD_BYTES + key_size + value_size;
}

/* `used` bytes of Iggy's headers are taken already. */
static bool fits_iggy_headers(const struct record *record, size_t used)
{
    if (record->key.data != NULL && !fits_a_pair(record->key))
        return false;
    used += record->key.data != NULL ? pair_size(strlen(GATEWAY_KEY), record->key.size) : 0;
    used += record->value.size == 0 ? pair_size(strlen(GATEWAY_VALUE), strlen("empty")) : 0;
    size_t count = 0;
    struct record_headers headers = record->headers;
    for (struct bytes name, value; record_next_header(&headers, &name, &value); count++) {
        if (!fits_a_pair(value) || name.size > UINT8_MAX - PREFIX_BYTES || !text_is_utf8(name))
            return false;
        used += pair_size(PREFIX_BYTES + name.size, value.size);
    }
    return used <= PAIRS_BYTES_MAX && (count < 2 || !repeats_a_name(record->headers, count));
}

static void put_pair(struct buffer *out, const char *key, uint8_t kind, struct bytes value)
{
    pairs_put(out, (struct pair){{VALUE_STRING, bytes_of_text(key)}, {kind, value}});
}

static void put_wrapped(struct buffer *out, const struct record *record)
{
    buffer_put_u8(out, (record->key.data != NULL ? WRAPPED_HAS_KEY : 0) |
                           (record->value.data != NULL ? WRAPPED_HAS_VALUE : 0));
    buffer_put_sized32(out, record->key);
    buffer_put_sized32(out, record->value);
    size_t count_at = out->size;
    uint32_t count = 0;
    buffer_put_u32(out, 0);
    struct record_headers headers = record->headers;
    for (struct bytes name, value; record_next_header(&headers, &name, &value); count++) {
        buffer_put_sized32(out, name);
        buffer_put_u8(out, value.data != NULL);
        buffer_put_sized32(out, value);
    }
    if (!out->failed)
        store_u32(out->data + count_at, count);
}

static void put_headers(struct buffer *out, const struct record *record)
{
    struct record_headers headers = record->headers;
    for (struct bytes name, value; record_next_header(&headers, &name, &value);) {
        uint8_t key[UINT8_MAX] = GATEWAY_PREFIX;
        memcpy(key + PREFIX_BYTES, name.data, name.size);
        pairs_put(out, (struct pair){{VALUE_STRING, {key, PREFIX_BYTES + name.size}},
                                     {VALUE_RAW, value}});
    }
    if (record->key.data != NULL)
        put_pair(out, GATEWAY_KEY, VALUE_RAW, record->key);
    if (record->value.size == 0)
        put_pair(out, GATEWAY_VALUE, VALUE_RAW,
                 bytes_of_text(record->value.data != NULL ? "empty" : "null"));
}

/* The nearest time that Iggy's encoding can hold. False unless reading it gives the true one. */
static bool fit_time(int64_t time_ms, uint64_t origin_time_us, uint32_t *out_delta_us)
{
    int64_t origin_ms = (int64_t)(origin_time_us / 1000);
    bool is_early = time_ms < origin_ms || time_ms == 0;
    bool is_late = !is_early && time_ms - origin_ms > UINT32_MAX / 1000;
    *out_delta_us = is_early ? 0 : is_late ? UINT32_MAX : (uint32_t)(time_ms - origin_ms) * 1000;
    return !(is_early || is_late) || (time_ms == RECORD_NO_TIME && origin_time_us == 0);
}

void gateway_put(struct buffer *frames, const struct record *record, struct u128 id,
                 uint64_t origin_time_us)
{
    uint32_t time_delta_us = 0;
    bool time_fits = fit_time(record->time_ms, origin_time_us, &time_delta_us);
    bool is_plain =
        fits_iggy_headers(record, pair_size(strlen(GATEWAY_MARKER), 1) +
                                      (time_fits ? 0 : pair_size(strlen(GATEWAY_TIME), 8)));
    size_t start = frames->size;
    buffer_put_zeros(frames, IGGY_MESSAGE_HEADER_BYTES);
    if (!is_plain)
        put_wrapped(frames, record);
    else if (record->value.size > 0)
        buffer_put(frames, record->value.data, record->value.size);
    else
        buffer_put_u8(frames, 0);
    size_t payload_end = frames->size;

    put_pair(frames, GATEWAY_MARKER, VALUE_RAW, bytes_of_text(GATEWAY_ONE));
    if (is_plain)
        put_headers(frames, record);
    else
        put_pair(frames, GATEWAY_WRAPPED, VALUE_RAW, bytes_of_text(GATEWAY_ONE));
    uint8_t time[sizeof(int64_t)];
    store_u64(time, (uint64_t)record->time_ms);
    if (!time_fits)
        put_pair(frames, GATEWAY_TIME, VALUE_I64, (struct bytes){time, sizeof time});
    if (frames->failed)
        return;
    uint8_t *frame = frames->data + start;
    iggy_message_describe(frame, id, payload_end - start - IGGY_MESSAGE_HEADER_BYTES,
                          frames->size - payload_end);
    iggy_message_seal(frame, frames->size - start, record->offset_delta, time_delta_us);
}
