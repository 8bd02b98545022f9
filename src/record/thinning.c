#include "record/thinning.h"

#include "record/iggy_body.h"
#include "record/kafka_body.h"

void thinning_begin(struct thinning *thinning, const struct envelope *batch)
{
    thinning->batch = *batch;
    thinning->batch.extensions = (struct bytes){0};
    thinning->has_tombstones = false;
    thinning->extensions.size = thinning->kept.size = thinning->refilled.size = 0;
    buffer_put(&thinning->extensions, batch->extensions.data, batch->extensions.size);
}

static void replace_body(struct thinning *thinning, uint32_t count, int64_t max_time_ms)
{
    struct envelope *batch = &thinning->batch;
    bool had_landmarks = envelope_find_extension(
                             &(struct envelope){.extensions = buffer_bytes(&thinning->extensions)},
                             EXTENSION_LANDMARKS)
                             .size > 0;
    envelope_remove_extension(&thinning->extensions, EXTENSION_IGGY_CHECKSUM);
    envelope_remove_extension(&thinning->extensions, EXTENSION_LANDMARKS);
    if (count == 0) {
        batch->encoding = BODY_NONE;
        thinning->body = (struct bytes){0};
    } else if (batch->encoding == BODY_KAFKA) {
        kafka_body_refill(thinning->body, buffer_bytes(&thinning->kept), count, max_time_ms,
                          &thinning->refilled);
        thinning->body = buffer_bytes(&thinning->refilled);
    } else {
        thinning->body = buffer_bytes(&thinning->kept);
    }
    if (had_landmarks)
        iggy_body_put_landmarks(thinning->body, &thinning->extensions);
    batch->body_size = (uint32_t)thinning->body.size;
    batch->record_count = count;
    batch->max_record_time_us = record_time_us(max_time_ms);
}

enum hr_status thinning_apply(struct thinning *thinning, struct bytes body, record_filter *keeps,
                              void *context, struct hr_error *err)
{
    const struct envelope *batch = &thinning->batch;
    thinning->body = body;
    envelope_remove_extension(&thinning->extensions, EXTENSION_ENCRYPTION);
    uint32_t count = 0;
    int64_t max_time_ms = RECORD_NO_TIME;
    struct records records;
    enum hr_status status = records_open(&records, batch, body, err);
    for (struct record record; records_next(&records, &record);) {
        if (!keeps(context, batch->base_offset + record.offset_delta, &record))
            continue;
        count++;
        max_time_ms = MAX(max_time_ms, record.time_ms);
        thinning->has_tombstones |= record_is_tombstone(&record);
        buffer_put(&thinning->kept, record.encoded.data, record.encoded.size);
    }
    status = records_close(&records, status, err);
    if (status == HR_OK && count < batch->record_count)
        replace_body(thinning, count, max_time_ms);
    bool failed = thinning->extensions.failed || thinning->kept.failed || thinning->refilled.failed;
    return failed ? error_no_memory(err) : status;
}

void thinning_free(struct thinning *thinning)
{
    buffer_free(&thinning->extensions);
    buffer_free(&thinning->kept);
    buffer_free(&thinning->refilled);
}
