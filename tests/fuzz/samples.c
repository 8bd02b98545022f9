#include "fuzz/samples.h"

#include <isa-l/crc.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/checksum.h"
#include "base/text.h"
#include "model/iggy_batch.h"
#include "model/pairs.h"
#include "record/kafka_body.h"

enum { IGGY_SIZE_AT = 32, IGGY_CHECKSUM_AT = 40 };
enum { KAFKA_LENGTH_AT = 8, KAFKA_LENGTH_END = 12, KAFKA_CRC_AT = 17, KAFKA_CRC_END = 21 };
enum { KAFKA_CODEC_AT = 22, KAFKA_COUNT_AT = 57 };

#define TIME_MS INT64_C(1700000000000)

static void put_pair(struct buffer *out, struct bytes key, struct bytes value)
{
    pairs_put(out, (struct pair){{VALUE_STRING, key}, {VALUE_STRING, value}});
}

void sample_iggy_batch(struct buffer *out)
{
    static const char *const texts[] = {"", "a=b,colour=red",
                                        "kafka.v=\1,kafka.key=k,kafka.h.a=b,kafka.ts=12345678"};
    size_t start = out->size;
    buffer_put_zeros(out, IGGY_BATCH_HEADER_BYTES);
    for (uint32_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct buffer headers = {0};
        for (struct bytes rest = bytes_of_text(texts[i]); rest.size > 0;) {
            struct bytes value = text_cut(&rest, ',');
            struct bytes key = text_cut(&value, '=');
            put_pair(&headers, key, value);
        }
        iggy_message_put(out, &(struct iggy_message){.id.low = i + 1,
                                                     .offset_delta = i,
                                                     .time_delta_us = i * 1000,
                                                     .payload = bytes_of_text("payload"),
                                                     .headers = buffer_bytes(&headers)});
        buffer_free(&headers);
    }
    require(!out->failed);
    iggy_batch_header_encode(
        &(struct iggy_batch_header){.origin_time_us = TIME_MS * 1000, .count = ARRAY_LENGTH(texts)},
        out->data + start);
    seal_iggy_batch((struct bytes){out->data + start, out->size - start});
}

void sample_kafka_batch(enum codec codec, struct buffer *out)
{
    static const char *const headers[] = {"\2a\2b\2c\4de", "\2a\2b\2a\1", ""};
    struct buffer plain = {0};
    struct kafka_builder builder;
    kafka_builder_begin(&builder, &plain);
    for (uint32_t i = 0; i < ARRAY_LENGTH(headers); i++) {
        struct record record = {.offset_delta = i,
                                .time_ms = TIME_MS + i,
                                .key = bytes_of_text("key"),
                                .value = i < 2 ? bytes_of_text("value") : (struct bytes){0},
                                .headers = {HEADERS_KAFKA, reader_of(bytes_of_text(headers[i]))}};
        kafka_builder_add(&builder, &record);
    }
    kafka_builder_finish(&builder, &(struct envelope){0}, builder.count);
    require(!plain.failed);
    plain.data[KAFKA_CODEC_AT] = (uint8_t)codec;
    struct bytes records = {plain.data + KAFKA_HEADER_BYTES, plain.size - KAFKA_HEADER_BYTES};
    kafka_body_refill(buffer_bytes(&plain), records, builder.count, builder.max_time_ms, out);
    buffer_free(&plain);
}

static void spell_number(struct buffer *out, const char *word)
{
    char *colon = NULL;
    unsigned long size = strtoul(word, &colon, 10);
    require(*colon == ':' && size <= 32);
    uint8_t number[32] = {0};
    store_u64(number, (uint64_t)strtoll(colon + 1, NULL, 0));
    buffer_put(out, number, size);
}

void sample_spell(struct buffer *out, const char *words)
{
    size_t begun = 0;
    for (struct bytes rest = bytes_of_text(words); rest.size > 0;) {
        struct bytes word = text_cut(&rest, ' ');
        struct bytes tail = {word.data + 1, word.size - 1};
        if (word.data[0] == '@')
            buffer_put_u8(out, 2);
        if (word.data[0] == '@' || word.data[0] == '\'') {
            buffer_put_sized8(out, tail);
        } else if (word.data[0] == '$') {
            buffer_put_sized32(out, tail);
        } else if (word.data[0] == '(') {
            begun = buffer_begin_sized32(out);
        } else if (word.data[0] == ')') {
            buffer_end_sized32(out, begun);
        } else if (bytes_equal(word, bytes_of_text("iggy"))) {
            sample_iggy_batch(out);
        } else if (bytes_equal(word, bytes_of_text("kafka"))) {
            sample_kafka_batch(CODEC_NONE, out);
        } else if (memchr(word.data, '=', word.size) != NULL) {
            struct bytes key = text_cut(&word, '=');
            put_pair(out, key, word);
        } else {
            spell_number(out, (const char *)word.data);
        }
    }
}

struct bytes seal_iggy_batch(struct bytes batch)
{
    if (batch.size < IGGY_BATCH_HEADER_BYTES)
        return (struct bytes){0};
    uint8_t *data = (uint8_t *)batch.data;
    uint64_t size = load_u64(data + IGGY_SIZE_AT);
    if (size < IGGY_BATCH_HEADER_BYTES || size > batch.size)
        store_u64(data + IGGY_SIZE_AT, batch.size);

    struct reader r = reader_of(batch);
    struct iggy_batch_header header;
    struct iggy_producer producer;
    struct iggy_digest digest = {0};
    struct reader frames = reader_of(iggy_batch_read_with_producer(&r, &header, &producer));
    for (struct iggy_message message; iggy_message_next(&frames, &message);) {
        uint64_t sum = iggy_message_checksum(message.frame);
        store_u64((uint8_t *)message.frame.data, sum);
        iggy_digest_add(&digest, sum);
    }
    store_u64(data + IGGY_CHECKSUM_AT, producer.is_present
                                           ? iggy_digest_checksum_with(&digest, &header, &producer)
                                           : iggy_digest_checksum(&digest, &header));
    buffer_free(&digest.input);
    return reader_rest(&r);
}

static uint32_t kafka_crc(struct bytes batch)
{
    return ~crc32_iscsi((uint8_t *)batch.data + KAFKA_CRC_END, (int)batch.size - KAFKA_CRC_END,
                        UINT32_MAX);
}

void seal_kafka_batch(struct bytes batch)
{
    if (batch.size < KAFKA_HEADER_BYTES)
        return;
    store_be((uint8_t *)batch.data + KAFKA_LENGTH_AT, 4, (int64_t)batch.size - KAFKA_LENGTH_END);
    store_be((uint8_t *)batch.data + KAFKA_CRC_AT, 4, kafka_crc(batch));
}

void seal_file(struct bytes file, uint64_t seed)
{
    if (file.size >= 8)
        store_u64((uint8_t *)file.data, checksum_seeded(file.data + 8, file.size - 8, seed));
}

void check_kafka_batches(struct bytes batches)
{
    struct hr_error err;
    for (struct reader r = reader_of(batches); r.left > 0;) {
        require(r.left >= KAFKA_HEADER_BYTES);
        size_t length = (uint32_t)load_be(r.next + KAFKA_LENGTH_AT, 4);
        struct bytes batch = reader_bytes(&r, KAFKA_LENGTH_END + length);
        require(batch.size >= KAFKA_HEADER_BYTES);
        require((uint32_t)load_be(batch.data + KAFKA_CRC_AT, 4) == kafka_crc(batch));
        uint32_t left = (uint32_t)load_be(batch.data + KAFKA_COUNT_AT, 4);
        struct envelope envelope = {.encoding = BODY_KAFKA, .record_count = left};
        struct records records;
        require_ok(records_open(&records, &envelope, batch, &err));
        for (struct record record; records_next(&records, &record);)
            left--;
        require_ok(records_close(&records, HR_OK, &err));
        require(left == 0);
    }
}
