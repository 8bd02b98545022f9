#include "record/kafka_body.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#include "base/big_endian.h"

enum {
    LENGTH_AT = 8,
    EPOCH_AT = 12,
    MAGIC_AT = 16,
    CRC_AT = 17,
    ATTRIBUTES_AT = 21,
    LAST_DELTA_AT = 23,
    BASE_TIME_AT = 27,
    MAX_TIME_AT = 35,
    PRODUCER_AT = 43,
    PRODUCER_EPOCH_AT = 51,
    SEQUENCE_AT = 53,
    COUNT_AT = 57,
};

enum { MAGIC = 2 };
enum { CODEC_BLOCK_BYTES_MAX = 4 << 20 }; /* lz4's */

/* A header may have only two bytes, and takes as long to check as this many take to inflate. */
enum { HEADER_COST_BYTES = 16 };
enum { CODEC_BITS = 7, APPEND_TIME_BIT = 8, TRANSACTIONAL_BIT = 16, CONTROL_BIT = 32 };

static uint32_t crc_of(struct bytes batch)
{
    return ~crc32_iscsi((uint8_t *)batch.data + ATTRIBUTES_AT, (int)(batch.size - ATTRIBUTES_AT),
                        UINT32_MAX);
}

enum codec kafka_body_codec(struct bytes body)
{
    return body.data[ATTRIBUTES_AT + 1] & CODEC_BITS;
}

/* Reading. */

enum hr_status kafka_body_open(struct records *records, struct bytes body,
                               size_t inflated_bytes_max, struct hr_error *err)
{
    if (body.size < KAFKA_HEADER_BYTES)
        return error_set(err, HR_DAMAGED, "a stored batch is malformed");
    struct bytes encoded = {body.data + KAFKA_HEADER_BYTES, body.size - KAFKA_HEADER_BYTES};
    enum hr_status status = HR_OK;
    if (kafka_body_codec(body) != CODEC_NONE) {
        status = compression_inflate(kafka_body_codec(body), encoded, inflated_bytes_max,
                                     &records->inflated, err);
        encoded = buffer_bytes(&records->inflated);
    }
    records->base_time = load_be(body.data + BASE_TIME_AT, 8);
    if (status == HR_OK)
        records->encoded = reader_of(encoded);
    return status;
}

static inline struct bytes read_nullable(struct reader *r)
{
    int64_t size = reader_varint(r);
    reader_require(r, size >= -1 && size <= (int64_t)r->left);
    if (size < 0 || r->failed)
        return (struct bytes){0};
    struct bytes bytes = {r->next, (size_t)size};
    r->next += size;
    r->left -= (size_t)size;
    return bytes;
}

bool kafka_header_next(struct reader *headers, struct bytes *name, struct bytes *value)
{
    if (!reader_has_more(headers))
        return false;
    *name = read_nullable(headers);
    *value = read_nullable(headers);
    reader_require(headers, name->data != NULL);
    return !headers->failed;
}

bool kafka_record_next(struct records *records, struct record *out)
{
    struct reader *all = &records->encoded;
    if (!reader_has_more(all))
        return false;
    out->encoded.data = all->next;
    struct reader r = reader_of(read_nullable(all));
    out->encoded.size = (size_t)(all->next - out->encoded.data);
    reader_u8(&r); /* attributes, of which there are none */
    out->time_ms = (int64_t)((uint64_t)records->base_time + (uint64_t)reader_varint(&r));
    int64_t offset_delta = reader_varint(&r);
    out->offset_delta = (uint32_t)offset_delta;
    out->key = read_nullable(&r);
    out->value = read_nullable(&r);
    int64_t header_count = reader_varint(&r);
    out->headers = (struct record_headers){HEADERS_KAFKA, r};
    reader_require(&r, offset_delta >= 0 && offset_delta <= INT32_MAX && header_count >= 0 &&
                           header_count <= RECORD_HEADERS_MAX);
    records->header_count += r.failed ? 0 : (size_t)header_count;
    for (struct bytes name, value; header_count > 0 && kafka_header_next(&r, &name, &value);)
        header_count--;
    reader_require(all, header_count == 0 && reader_finish(&r));
    return !all->failed;
}

void kafka_body_put_prefix(struct buffer *out, const struct envelope *batch)
{
    buffer_put_be(out, 8, (int64_t)batch->base_offset);
    buffer_put_be(out, 4, batch->body_size - EPOCH_AT);
    buffer_put_be(out, 4, batch->leader_epoch);
}

/* Checking. */

static enum hr_status check_header(const struct kafka_draft *draft, struct bytes batch,
                                   struct hr_error *err)
{
    const uint8_t *at = batch.data;
    if (batch.size > MAGIC_AT && at[MAGIC_AT] != MAGIC)
        return error_set(err, HR_INVALID_RECORD, "only batches of magic 2 are accepted");
    int64_t size = batch.size >= KAFKA_HEADER_BYTES ? load_be(at + LENGTH_AT, 4) + EPOCH_AT : -1;
    if (size != (int64_t)batch.size)
        return error_set(err, HR_INVALID_RECORD, "a partition takes exactly one whole batch");
    if (batch.size > draft->bytes_max)
        return error_set(err, HR_TOO_LARGE, "the topic takes batches of %zu bytes at most",
                         draft->bytes_max);
    if (crc_of(batch) != (uint32_t)load_be(at + CRC_AT, 4))
        return error_set(err, HR_BAD_BATCH_CHECKSUM, "the batch fails its CRC");
    uint8_t attributes = at[ATTRIBUTES_AT + 1];
    if ((attributes & CONTROL_BIT) != 0)
        return error_set(err, HR_INVALID_RECORD, "a client may not write control batches");
    if ((attributes & TRANSACTIONAL_BIT) != 0)
        return error_set(err, HR_UNSUPPORTED, "this server has no transactions");
    if ((attributes & APPEND_TIME_BIT) != 0)
        return error_set(err, HR_INVALID_TIME, "a client may not set the log's append time");
    int64_t count = load_be(at + COUNT_AT, 4);
    int64_t span = load_be(at + LAST_DELTA_AT, 4) + 1;
    if (count <= 0 || span < count || (span > count && !draft->is_copy))
        return error_set(err, HR_INVALID_RECORD, "the batch's count and last offset disagree");
    if (draft->is_copy && (load_be(at, 8) < 0 || load_be(at, 8) > INT64_MAX - span))
        return error_set(err, HR_INVALID_OFFSET, "the batch's offsets are out of range");
    if (draft->is_copy && load_be(at + PRODUCER_AT, 8) >= 0)
        return error_set(err, HR_INVALID_RECORD, "a copied batch may not name a producer");
    if (load_be(at + PRODUCER_AT, 8) >= 0 &&
        (load_be(at + SEQUENCE_AT, 4) < 0 || load_be(at + PRODUCER_EPOCH_AT, 2) < 0))
        return error_set(err, HR_INVALID_RECORD, "a producer's sequence or epoch is negative");
    return HR_OK;
}

static enum hr_status check_records(const struct kafka_draft *draft, struct records *records,
                                    struct envelope *envelope, struct hr_error *err)
{
    uint32_t count = 0;
    uint32_t next_delta = 0;
    int64_t earliest_ms = 0;
    int64_t latest_ms = RECORD_NO_TIME;
    for (struct record record; kafka_record_next(records, &record); count++) {
        if (record.offset_delta < next_delta || record.offset_delta >= envelope->offset_span ||
            (record.offset_delta > count && !draft->is_copy))
            return error_set(err, HR_INVALID_RECORD, "record %" PRIu32 " has offset delta %" PRIu32,
                             count, record.offset_delta);
        next_delta = record.offset_delta + 1;
        if (draft->needs_keys && record.key.data == NULL)
            return error_set(err, HR_KEY_REQUIRED,
                             "the topic is compacted, and record %" PRIu32 " has no key", count);
        if (record.time_ms > 0 && (earliest_ms == 0 || record.time_ms < earliest_ms))
            earliest_ms = record.time_ms;
        latest_ms = MAX(latest_ms, record.time_ms);
    }
    if (records->encoded.failed)
        return error_set(err, HR_INVALID_RECORD, "record %" PRIu32 " is malformed", count);
    if (count != envelope->record_count)
        return error_set(err, HR_INVALID_RECORD,
                         "the batch claims %" PRIu32 " records and holds %" PRIu32,
                         envelope->record_count, count);
    envelope->base_record_time_us = record_time_us(earliest_ms);
    envelope->max_record_time_us = record_time_us(latest_ms);
    return HR_OK;
}

enum hr_status kafka_draft_prepare(const struct kafka_draft *draft, struct bytes batch,
                                   struct envelope *envelope, struct hr_error *err)
{
    enum hr_status status = check_header(draft, batch, err);
    if (status != HR_OK)
        return status;
    *envelope =
        (struct envelope){.encoding = BODY_KAFKA,
                          .body_size = (uint32_t)batch.size,
                          .base_offset = draft->is_copy ? (uint64_t)load_be(batch.data, 8) : 0,
                          .offset_span = (uint32_t)load_be(batch.data + LAST_DELTA_AT, 4) + 1,
                          .record_count = (uint32_t)load_be(batch.data + COUNT_AT, 4)};
    int64_t producer_id = load_be(batch.data + PRODUCER_AT, 8);
    if (producer_id > 0) {
        envelope->producer_id = (uint64_t)producer_id;
        envelope->producer_epoch = (uint32_t)load_be(batch.data + PRODUCER_EPOCH_AT, 2);
        envelope->producer_sequence = (uint32_t)load_be(batch.data + SEQUENCE_AT, 4);
    }
    struct records records = {0};
    size_t *budget = draft->inflation_budget;
    if (*budget == 0 && kafka_body_codec(batch) != CODEC_NONE)
        return error_set(err, HR_TOO_LARGE, "the request's batches inflate to too much together");
    status = kafka_body_open(&records, batch, MIN(*budget, (size_t)KAFKA_BATCH_BYTES_MAX), err);
    /* A decoder that fails may have inflated a block of which it gave nothing out. */
    *budget -= MIN(*budget, records.inflated.size + (status != HR_OK ? CODEC_BLOCK_BYTES_MAX : 0));
    if (status == HR_OK)
        status = check_records(draft, &records, envelope, err);
    if (records.inflated.size > 0)
        *budget -= MIN(*budget, records.header_count * HEADER_COST_BYTES);
    buffer_free(&records.inflated);
    return status;
}

/* Building. */

void kafka_builder_begin(struct kafka_builder *builder, struct buffer *out)
{
    *builder = (struct kafka_builder){.out = out,
                                      .start = out->size,
                                      .base_time_ms = RECORD_NO_TIME,
                                      .max_time_ms = RECORD_NO_TIME};
    buffer_put_zeros(out, KAFKA_HEADER_BYTES);
}

static size_t nullable_size(struct bytes bytes)
{
    return varint_size(bytes.data != NULL ? (int64_t)bytes.size : -1) + bytes.size;
}

static uint8_t *store_nullable(uint8_t *at, struct bytes bytes)
{
    at = store_varint(at, bytes.data != NULL ? (int64_t)bytes.size : -1);
    return bytes.data != NULL ? mempcpy(at, bytes.data, bytes.size) : at;
}

void kafka_builder_add(struct kafka_builder *builder, const struct record *record)
{
    if (builder->count++ == 0)
        builder->base_time_ms = record->time_ms;
    builder->max_time_ms = MAX(builder->max_time_ms, record->time_ms);
    int64_t time_delta = (int64_t)((uint64_t)record->time_ms - (uint64_t)builder->base_time_ms);
    size_t size = 1 + varint_size(time_delta) + varint_size(record->offset_delta) +
                  nullable_size(record->key) + nullable_size(record->value);
    int64_t header_count = 0;
    struct record_headers headers = record->headers;
    for (struct bytes name, value; record_next_header(&headers, &name, &value); header_count++)
        size += nullable_size(name) + nullable_size(value);
    size += varint_size(header_count);

    uint8_t *at = buffer_extend(builder->out, varint_size((int64_t)size) + size);
    if (at == NULL)
        return;
    at = store_varint(at, (int64_t)size);
    *at++ = 0;
    at = store_varint(store_varint(at, time_delta), record->offset_delta);
    at = store_varint(store_nullable(store_nullable(at, record->key), record->value), header_count);
    headers = record->headers;
    for (struct bytes name, value; header_count > 0 && record_next_header(&headers, &name, &value);)
        at = store_nullable(store_nullable(at, name), value);
}

/* Completes the batch from `start` to the buffer's end. */
static void close_batch(struct buffer *out, size_t start, uint32_t count, int64_t max_time_ms)
{
    uint8_t *at = out->data + start;
    size_t size = out->size - start;
    store_be(at + LENGTH_AT, 4, (int64_t)size - EPOCH_AT);
    store_be(at + MAX_TIME_AT, 8, max_time_ms);
    store_be(at + COUNT_AT, 4, count);
    store_be(at + CRC_AT, 4, crc_of((struct bytes){at, size}));
}

void kafka_builder_finish(struct kafka_builder *builder, const struct envelope *batch,
                          uint64_t end_offset)
{
    if (builder->out->failed)
        return;
    uint8_t *at = builder->out->data + builder->start;
    store_be(at, 8, (int64_t)batch->base_offset);
    store_be(at + EPOCH_AT, 4, batch->leader_epoch);
    at[MAGIC_AT] = MAGIC;
    store_be(at + LAST_DELTA_AT, 4, (int64_t)(end_offset - batch->base_offset) - 1);
    store_be(at + BASE_TIME_AT, 8, builder->base_time_ms);
    memset(at + PRODUCER_AT, 0xff, COUNT_AT - PRODUCER_AT);
    close_batch(builder->out, builder->start, builder->count, builder->max_time_ms);
}

void kafka_body_refill(struct bytes body, struct bytes records, uint32_t count, int64_t max_time_ms,
                       struct buffer *out)
{
    size_t start = out->size;
    buffer_put(out, body.data, KAFKA_HEADER_BYTES);
    compression_deflate(kafka_body_codec(body), records, out);
    if (!out->failed)
        close_batch(out, start, count, max_time_ms);
}
