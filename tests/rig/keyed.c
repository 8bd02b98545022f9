#include "rig/keyed.h"

#include "base/big_endian.h"
#include "base/checksum.h"
#include "record/gateway.h"
#include "record/iggy_body.h"
#include "record/kafka_body.h"
#include "rig/check.h"

enum { FIRST_TIME_MS = 1000000, CODEC_AT = 22, CRC_AT = 17 };

static struct record make_record(const struct keyed *keyed, struct buffer *value)
{
    rig_body(keyed->serial, keyed->value_size, value);
    struct record record = {.time_ms = FIRST_TIME_MS + keyed->serial};
    if (keyed->key != KEYED_NO_KEY)
        record.key = (struct bytes){(const uint8_t *)&keyed->key, sizeof keyed->key};
    if (keyed->value_size > 0)
        record.value = buffer_bytes(value);
    return record;
}

static void put_kafka(enum codec codec, const struct keyed *records, uint32_t count,
                      struct buffer *out)
{
    struct buffer plain = {0};
    struct buffer value = {0};
    struct kafka_builder builder;
    kafka_builder_begin(&builder, &plain);
    for (uint32_t i = 0; i < count; i++) {
        struct record record = make_record(&records[i], &value);
        record.offset_delta = i;
        kafka_builder_add(&builder, &record);
    }
    kafka_builder_finish(&builder, &(struct envelope){0}, count);
    plain.data[CODEC_AT] = (uint8_t)codec;
    kafka_body_refill(
        buffer_bytes(&plain),
        (struct bytes){plain.data + KAFKA_HEADER_BYTES, plain.size - KAFKA_HEADER_BYTES}, count,
        builder.max_time_ms, out);
    buffer_free(&value);
    buffer_free(&plain);
}

static void put_iggy(const struct keyed *records, uint32_t count, struct buffer *out)
{
    struct buffer value = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct record record = make_record(&records[i], &value);
        record.offset_delta = i;
        gateway_put(out, &record, (struct u128){records[i].serial, 0}, FIRST_TIME_MS * 1000);
    }
    buffer_free(&value);
}

enum hr_status keyed_append(struct log_rig *rig, unsigned form, const struct keyed *records,
                            uint32_t count, uint64_t producer_id)
{
    struct rig_batch batch;
    struct buffer extensions = {0};
    rig_batch_init(&batch, rig, producer_id, count, 0);
    if (form == KEYED_AS_IGGY)
        put_iggy(records, count, &batch.body);
    else
        put_kafka(form, records, count, &batch.body);
    batch.append.body = buffer_bytes(&batch.body);
    if (log_is_encrypted(rig->logs[0]))
        cipher_reserve(&extensions);
    else if (form == KEYED_AS_IGGY)
        iggy_body_put_landmarks(batch.append.body, &extensions);
    struct envelope *envelope = &batch.append.envelope;
    envelope->encoding = form == KEYED_AS_IGGY ? BODY_IGGY : BODY_KAFKA;
    envelope->body_size = (uint32_t)batch.body.size;
    envelope->body_checksum = checksum(batch.body.data, batch.body.size);
    envelope->base_record_time_us = record_time_us(FIRST_TIME_MS);
    envelope->max_record_time_us = record_time_us(FIRST_TIME_MS + records[count - 1].serial);
    envelope->extensions = buffer_bytes(&extensions);
    enum hr_status status = log_rig_finish(rig, 0, &batch);
    buffer_free(&extensions);
    return status;
}

bool keyed_matches(const struct keyed *expected, const struct record *record)
{
    struct buffer value = {0};
    struct record made = make_record(expected, &value);
    bool matches = made.time_ms == record->time_ms && bytes_equal(made.key, record->key) &&
                   bytes_equal(made.value, record->value) &&
                   (made.value.data == NULL) == (record->value.data == NULL);
    buffer_free(&value);
    return matches;
}

/* Bit by bit, so as to share nothing with the server's. */
static uint32_t crc32c(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return ~crc;
}

unsigned keyed_form(struct cursor *cursor)
{
    if (cursor->batch.encoding == BODY_IGGY)
        return KEYED_AS_IGGY;
    struct hr_error err;
    struct bytes body = {0};
    assert_ok(cursor_read(cursor, 0, cursor->batch.body_size, &body, &err));
    assert_int_equal((uint32_t)load_be(body.data + CRC_AT, 4),
                     crc32c(body.data + CRC_AT + 4, body.size - CRC_AT - 4));
    return kafka_body_codec(body);
}
