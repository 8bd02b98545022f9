/* Batches as producers send them, in both encodings and every codec.
 *
 * One that is accepted has the records that its envelope claims, in order. They are the same after
 * a way through the other encoding, and compaction keeps those that it is told to. Nothing inflates
 * beyond its limit. */
#include "fuzz/samples.h"
#include "model/iggy_batch.h"
#include "record/gateway.h"
#include "record/iggy_body.h"
#include "record/kafka_body.h"
#include "record/thinning.h"

/* The input's first byte is a kind and flags. */
enum kind { IGGY, KAFKA, KAFKA_TO_COMPRESS, CODEC };
enum { KIND_BITS = 3, UNSEALED = 4, IS_COPY = 8, NEEDS_KEYS = 16 };

#define INFLATED_BYTES_MAX (256 * KIB)
#define TIME_OF_APPEND_US UINT64_C(1800000000000000)

static bool same(struct bytes a, struct bytes b)
{
    return (a.data == NULL) == (b.data == NULL) && bytes_equal(a, b);
}

static void require_same_record(struct record a, struct record b)
{
    require(a.offset_delta == b.offset_delta && same(a.key, b.key) && same(a.value, b.value));
    struct bytes names[2];
    struct bytes values[2];
    while (record_next_header(&a.headers, &names[0], &values[0])) {
        require(record_next_header(&b.headers, &names[1], &values[1]));
        require(bytes_equal(names[0], names[1]) && same(values[0], values[1]));
    }
    require(!record_next_header(&b.headers, &names[1], &values[1]));
}

static void check_as_iggy(const struct envelope *batch, const struct record *record)
{
    struct buffer frame = {0};
    gateway_put(&frame, record, (struct u128){1, 0}, (uint64_t)batch->base_record_time_us);
    struct reader r = reader_of(fuzz_copy(buffer_bytes(&frame)));
    buffer_free(&frame);
    struct iggy_message message;
    require(iggy_message_next(&r, &message) && reader_finish(&r));
    require(message.checksum == iggy_message_checksum(message.frame) && message.payload.size > 0);
    struct record back;
    gateway_read(&message, (uint64_t)batch->base_record_time_us, TIME_OF_APPEND_US, &back);
    require_same_record(*record, back);
    require(back.time_ms == record->time_ms || record->time_ms == RECORD_NO_TIME);
}

static void check_as_kafka(const struct envelope *batch, const struct record *record)
{
    struct hr_error err;
    struct buffer built = {0};
    struct kafka_builder builder;
    kafka_builder_begin(&builder, &built);
    kafka_builder_add(&builder, record);
    kafka_builder_finish(&builder, batch, envelope_end_offset(batch));
    check_kafka_batches(buffer_bytes(&built));
    struct records records;
    struct record back;
    require_ok(records_open(&records, &(struct envelope){.encoding = BODY_KAFKA, .record_count = 1},
                            buffer_bytes(&built), &err));
    require(records_next(&records, &back) && back.time_ms == record->time_ms);
    require_same_record(*record, back);
    require_ok(records_close(&records, HR_OK, &err));
    buffer_free(&built);
}

static bool keeps_odd(void *context, uint64_t offset, const struct record *record)
{
    (void)context, (void)offset;
    return record->offset_delta % 2 == 1;
}

static void check_records(const struct envelope *batch, struct bytes body)
{
    struct hr_error err;
    struct thinning thinning = {0};
    thinning_begin(&thinning, batch);
    require_ok(thinning_apply(&thinning, body, keeps_odd, NULL, &err));
    if (thinning.batch.encoding == BODY_KAFKA)
        check_kafka_batches(thinning.body);

    struct records all;
    struct records thinned;
    require_ok(records_open(&all, batch, body, &err));
    require_ok(records_open(&thinned, &thinning.batch, thinning.body, &err));
    uint32_t count = 0;
    uint32_t next_delta = 0;
    struct record kept;
    for (struct record record; records_next(&all, &record); count++) {
        require(record.offset_delta >= next_delta && record.offset_delta < batch->offset_span);
        next_delta = record.offset_delta + 1;
        if (batch->encoding == BODY_KAFKA)
            check_as_iggy(batch, &record);
        check_as_kafka(batch, &record);
        if (keeps_odd(NULL, 0, &record))
            require(records_next(&thinned, &kept) && bytes_equal(kept.encoded, record.encoded));
    }
    require(count == batch->record_count && !records_next(&thinned, &kept));
    require_ok(records_close(&all, HR_OK, &err));
    require_ok(records_close(&thinned, HR_OK, &err));
    thinning_free(&thinning);
}

static bool run_iggy(uint8_t mode, struct bytes batch)
{
    if ((mode & UNSEALED) == 0)
        seal_iggy_batch(batch);
    struct iggy_draft draft = {0};
    struct envelope envelope;
    bool is_accepted = iggy_draft_prepare(&draft, batch, &envelope, NULL) == HR_OK;
    if (is_accepted) {
        require(envelope.body_size + IGGY_BATCH_HEADER_BYTES == batch.size);
        envelope.append_time_us = TIME_OF_APPEND_US;
        check_records(&envelope, draft.body);
    }
    iggy_draft_free(&draft);
    return is_accepted;
}

static bool run_kafka(uint8_t mode, struct bytes batch)
{
    if ((mode & UNSEALED) == 0)
        seal_kafka_batch(batch);
    size_t budget = INFLATED_BYTES_MAX;
    struct kafka_draft draft = {.bytes_max = MIB,
                                .inflation_budget = &budget,
                                .needs_keys = (mode & NEEDS_KEYS) != 0,
                                .is_copy = (mode & IS_COPY) != 0};
    struct envelope envelope;
    if (kafka_draft_prepare(&draft, batch, &envelope, NULL) != HR_OK)
        return false;
    require(budget <= INFLATED_BYTES_MAX && envelope_end_offset(&envelope) <= INT64_MAX);
    check_kafka_batches(batch);
    check_records(&envelope, batch);
    return true;
}

/* The fuzzer changes the records, and they are then put in the codec that the header names. */
static bool run_compressed(uint8_t mode, struct bytes plain)
{
    if (plain.size < KAFKA_HEADER_BYTES || kafka_body_codec(plain) > CODEC_ZSTD)
        return false;
    struct buffer batch = {0};
    buffer_put(&batch, plain.data, KAFKA_HEADER_BYTES);
    compression_deflate(
        kafka_body_codec(plain),
        (struct bytes){plain.data + KAFKA_HEADER_BYTES, plain.size - KAFKA_HEADER_BYTES}, &batch);
    bool is_accepted = run_kafka(mode, fuzz_copy(buffer_bytes(&batch)));
    buffer_free(&batch);
    return is_accepted;
}

static bool run_codec(struct bytes input)
{
    struct hr_error err;
    enum codec codec = fuzz_byte(&input) % CODEC_ZSTD + 1;
    size_t size_max = (size_t)fuzz_byte(&input) * 256;
    struct buffer inflated = {0};
    bool is_accepted = compression_inflate(codec, input, size_max, &inflated, NULL) == HR_OK;
    require(inflated.size <= size_max + !is_accepted && inflated.capacity <= 2 * size_max + KIB);
    if (is_accepted) {
        struct buffer deflated = {0};
        struct buffer again = {0};
        compression_deflate(codec, buffer_bytes(&inflated), &deflated);
        require_ok(compression_inflate(codec, buffer_bytes(&deflated), size_max, &again, &err));
        require(fuzz_encoded_as(&again, buffer_bytes(&inflated)));
        buffer_free(&deflated);
    }
    buffer_free(&inflated);
    return is_accepted;
}

bool fuzz_run(struct bytes input)
{
    uint8_t mode = fuzz_byte(&input);
    switch (mode & KIND_BITS) {
    case IGGY:
        return run_iggy(mode, input);
    case KAFKA:
        return run_kafka(mode, input);
    case KAFKA_TO_COMPRESS:
        return run_compressed(mode, input);
    default:
        return run_codec(input);
    }
}

/* The records of a Kafka batch as Iggy's clients get them, one of them in the gateway's envelope.
 */
static void put_converted(struct buffer *out)
{
    struct hr_error err;
    struct buffer kafka = {0};
    sample_kafka_batch(CODEC_NONE, &kafka);
    struct envelope envelope = {.encoding = BODY_KAFKA, .record_count = 3};
    uint8_t header[IGGY_BATCH_HEADER_BYTES];
    iggy_batch_header_encode(&(struct iggy_batch_header){.count = envelope.record_count}, header);
    buffer_put(out, header, sizeof header);
    struct records records;
    require_ok(records_open(&records, &envelope, buffer_bytes(&kafka), &err));
    for (struct record record; records_next(&records, &record);)
        gateway_put(out, &record, (struct u128){0}, 0);
    require_ok(records_close(&records, HR_OK, &err));
    buffer_free(&kafka);
}

void fuzz_sow(struct seeds *seeds)
{
    enum { CODEC_AT = 22 };
    sample_iggy_batch(seed_add(seeds, IGGY | UNSEALED));
    sample_iggy_batch(seed_add(seeds, IGGY));
    put_converted(seed_add(seeds, IGGY));
    sample_kafka_batch(CODEC_NONE, seed_add(seeds, KAFKA | UNSEALED));
    sample_kafka_batch(CODEC_NONE, seed_add(seeds, KAFKA | IS_COPY | NEEDS_KEYS));
    for (enum codec codec = CODEC_GZIP; codec <= CODEC_ZSTD; codec++) {
        sample_kafka_batch(codec, seed_add(seeds, KAFKA));
        struct buffer *seed = seed_add(seeds, KAFKA_TO_COMPRESS);
        sample_kafka_batch(CODEC_NONE, seed);
        seed->data[1 + CODEC_AT] = (uint8_t)codec;
        seed = seed_add(seeds, CODEC);
        buffer_put_u8(seed, (uint8_t)(codec - 1));
        buffer_put_u8(seed, 1);
        compression_deflate(codec, bytes_of_text("again and again and again and again"), seed);
    }
}
