/* From a bucket's batches to its messages. */
#include <inttypes.h>

#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

/* The runtime wants offsets that rise, also when a bucket's go back. */
enum { RESTARTS_SHIFT = 48 };

static const char *const change_members[] = {
    [FLUSS_APPEND] = "\"_fluss_change\":\"insert\"",
    [FLUSS_INSERT] = "\"_fluss_change\":\"insert\"",
    [FLUSS_UPDATE_BEFORE] = "\"_fluss_change\":\"update_before\"",
    [FLUSS_UPDATE_AFTER] = "\"_fluss_change\":\"update_after\"",
    [FLUSS_DELETE] = "\"_fluss_change\":\"delete\"",
};

struct publisher {
    struct fluss *fluss;
    struct bucket *bucket;
    bool is_projected;
    bool is_checking; /* the next batch should be the last that was read */
    bool is_stuck;
};

/* For a fault in what Fluss has sent. */
static enum hr_status get_stuck(struct publisher *publisher, const struct hr_error *cause,
                                struct hr_error *err)
{
    publisher->is_stuck = true;
    if (cause->status != HR_UNSUPPORTED) {
        bucket_fail(publisher->fluss, publisher->bucket, cause);
        return HR_OK;
    }
    error_format(err, HR_UNSUPPORTED, "%s", cause->message);
    bucket_blame(publisher->bucket, err);
    return HR_UNSUPPORTED;
}

static void add_fields(struct fluss *fluss, const struct bucket *bucket,
                       const struct fluss_batch *batch, enum fluss_change change)
{
    struct row_json *json = &fluss->decoder.json;
    if (fluss->table->has_primary_key)
        row_json_literal(json, change_members[change]);
    if (!fluss->settings->include_metadata)
        return;
    if (fluss->table->is_partitioned) {
        row_json_literal(json, "\"_fluss_partition\":");
        row_json_text(json, bytes_of_text(bucket->partition->name));
    }
    row_json_literal(json, "\"_fluss_bucket\":");
    row_json_integer(json, bucket->number);
    row_json_literal(json, "\"_fluss_offset\":");
    row_json_integer(json, (int64_t)bucket->position.offset);
    row_json_literal(json, "\"_fluss_timestamp\":");
    row_json_integer(json, (int64_t)batch->mark.time_ms);
}

static enum hr_status put_row(struct fluss *fluss, struct bucket *bucket,
                              const struct fluss_batch *batch, struct bytes json,
                              struct hr_error *err)
{
    uint64_t offset = bucket->position.offset++;
    bucket->position.last = batch->mark;
    struct source_message message = {
        .message = {.payload = json.data,
                    .payload_size = json.size,
                    .id = {.low = offset, .high = bucket->id_high}},
        .time_us = batch->mark.time_ms * MILLISECOND_US,
        .offset = ((uint64_t)bucket->position.restarts << RESTARTS_SHIFT) + offset,
    };
    uint8_t encoded[FLUSS_POSITION_SIZE];
    enum hr_status status =
        split_put(bucket->split, &message, fluss_position_encode(&bucket->position, encoded), err);
    if (status != HR_OK || ++fluss->rows_since_commit < fluss->settings->batch_size)
        return status;
    fluss->rows_since_commit = 0;
    return source_commit(fluss->connector, err);
}

static enum hr_status put_rows(struct publisher *publisher, const struct fluss_batch *batch,
                               struct hr_error *err)
{
    struct fluss *fluss = publisher->fluss;
    struct bucket *bucket = publisher->bucket;
    struct hr_error cause;
    enum hr_status status = HR_OK;
    for (uint64_t offset = batch->base_offset; status == HR_OK && offset < batch->mark.end_offset;
         offset++) {
        enum fluss_change change = FLUSS_APPEND;
        if (fluss_decoder_next(&fluss->decoder, &change, &cause) != HR_OK)
            return get_stuck(publisher, &cause, err);
        if (offset < bucket->position.offset)
            continue;
        add_fields(fluss, bucket, batch, change);
        struct bytes json;
        if (fluss_decoder_finish(&fluss->decoder, &json, &cause) != HR_OK)
            return get_stuck(publisher, &cause, err);
        status = put_row(fluss, bucket, batch, json, err);
    }
    return status;
}

/* A later time alone proves nothing, because either time may have been damaged. */
static bool is_replaced(const struct fluss_position *position, const struct fluss_batch *batch)
{
    const struct fluss_mark *last = &position->last;
    bool is_later = batch->mark.time_ms > last->time_ms;
    if (batch->base_offset >= position->offset)
        return false;
    if (last->crc == 0)
        return is_later;
    return batch->mark.crc != last->crc || (is_later && batch->mark.end_offset != last->end_offset);
}

/* No checksum covers the base offset. But a batch starts where the last has ended, and one that was
 * read in part ends where it did before. */
static bool is_in_place(const struct fluss_position *position, const struct fluss_batch *batch)
{
    if (position->last.end_offset == position->offset)
        return batch->base_offset == position->offset;
    return batch->base_offset <= position->offset &&
           (position->last.end_offset == 0 || position->last.end_offset == batch->mark.end_offset);
}

static enum hr_status publish_batch(struct publisher *publisher, struct bytes bytes,
                                    struct hr_error *err)
{
    struct fluss *fluss = publisher->fluss;
    struct bucket *bucket = publisher->bucket;
    struct hr_error cause;
    struct fluss_batch batch;
    if (fluss_batch_parse(bytes, publisher->is_projected, &batch, &cause) != HR_OK)
        return get_stuck(publisher, &cause, err);
    if (publisher->is_checking && is_replaced(&bucket->position, &batch)) {
        bucket->need = NEEDS_FORK;
        publisher->is_stuck = true;
        return HR_OK;
    }
    publisher->is_checking = false;
    if (batch.mark.end_offset <= bucket->position.offset)
        return HR_OK;
    if (!is_in_place(&bucket->position, &batch)) {
        error_format(&cause, HR_DAMAGED, "the next batch claims to start at offset %" PRIu64,
                     batch.base_offset);
        return get_stuck(publisher, &cause, err);
    }
    if (batch.row_count == 0) {
        bucket->position.last = batch.mark;
        return bucket_advance(bucket, batch.mark.end_offset, err);
    }

    struct fluss_layout *layout;
    if (schemas_layout(fluss, batch.schema_id, &layout, &cause) != HR_OK)
        return get_stuck(publisher, &cause, err);
    bucket->wants_all_columns = !fluss_layout_allows_projection(layout);
    if (publisher->is_projected && bucket->wants_all_columns) {
        publisher->is_stuck = true;
        return HR_OK;
    }
    if (fluss_decoder_begin(&fluss->decoder, layout, &batch, publisher->is_projected, &cause) !=
        HR_OK)
        return get_stuck(publisher, &cause, err);
    return put_rows(publisher, &batch, err);
}

enum hr_status publish_batches(struct fluss *fluss, struct bucket *bucket, struct bytes batches,
                               bool is_projected, struct published *out, struct hr_error *err)
{
    struct publisher publisher = {.fluss = fluss,
                                  .bucket = bucket,
                                  .is_projected = is_projected,
                                  .is_checking = bucket->is_checking};
    uint64_t first = bucket->position.offset;
    struct bytes rest = batches;
    enum hr_status status = HR_OK;
    while (status == HR_OK && !publisher.is_stuck) {
        uint64_t size = fluss_batch_size(rest);
        if (size > rest.size)
            break;
        status = publish_batch(&publisher, (struct bytes){rest.data, size}, err);
        rest = (struct bytes){rest.data + size, rest.size - size};
        publisher.is_stuck |= connector_is_stopping(fluss->connector);
    }
    *out = (struct published){.size = batches.size - rest.size, .is_stuck = publisher.is_stuck};
    if (status != HR_OK)
        return status;
    bucket_update_lag(bucket);
    if (fluss->settings->verbose_logging && bucket->position.offset > first)
        connector_log(fluss->connector, LOGGER_INFO, "%s: read offsets %" PRIu64 " to %" PRIu64,
                      bucket_name(bucket).text, first, bucket->position.offset - 1);
    return HR_OK;
}
