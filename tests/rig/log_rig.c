#include "rig/log_rig.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "log/layout.h"
#include "rig/check.h"

struct log_rig *log_rig_create(size_t log_count, uint32_t segment_bytes, bool persisted)
{
    struct log_rig *rig = calloc(1, sizeof *rig);
    assert(rig != NULL && log_count <= RIG_LOGS_MAX);
    rig->sim = sim_create();
    inbox_init(&rig->inbox);
    transcript_init(&rig->transcript);
    rig->limits = (struct store_limits){SECOND_US, GIB, MIB, 512, GIB};
    rig->log_count = log_count;
    for (size_t i = 0; i < log_count; i++)
        rig->configs[i] = (struct log_config){
            .id = RIG_FIRST_LOG_ID + i, .segment_bytes = segment_bytes, .persisted = persisted};
    return rig;
}

void log_rig_free(struct log_rig *rig)
{
    log_rig_close(rig);
    sim_free(rig->sim);
    inbox_destroy(&rig->inbox);
    transcript_destroy(&rig->transcript);
    free(rig);
}

enum hr_status log_rig_open(struct log_rig *rig, struct hr_error *err)
{
    struct store_config config = {.disk = sim_disk(rig->sim),
                                  .logger = &rig->transcript.logger,
                                  .remover = &rig->inbox.executor,
                                  .reader = &rig->inbox.executor,
                                  .cluster = {{7, 9}, rig->salt},
                                  .leader_epoch = ++rig->epoch,
                                  .limits = rig->limits};
    enum hr_status status = store_open(&config, &rig->store, err);
    if (status != HR_OK)
        return status;
    for (size_t i = 0; i < rig->log_count; i++)
        rig->logs[i] = log_open(rig->store, &rig->configs[i]);
    return store_finish_recovery(rig->store, err);
}

void log_rig_close(struct log_rig *rig)
{
    if (rig->store == NULL)
        return;
    inbox_drain(&rig->inbox);
    struct hr_error err;
    enum hr_status status = store_stop(rig->store, &err);
    assert(status == HR_OK || status == HR_IO);
    for (size_t i = 0; i < rig->log_count; i++) {
        log_release(rig->logs[i]);
        rig->logs[i] = NULL;
    }
    inbox_drain(&rig->inbox);
    store_close(rig->store);
    rig->store = NULL;
}

void log_rig_kill(struct log_rig *rig)
{
    sim_die_after(rig->sim, 0);
    log_rig_close(rig);
    sim_revive(rig->sim);
    transcript_clear(&rig->transcript);
}

void rig_body(uint64_t tag, uint32_t size, struct buffer *out)
{
    out->size = 0;
    uint8_t *bytes = buffer_extend(out, (size_t)size + 8);
    assert(bytes != NULL);
    for (uint32_t at = 0; at < size; at += 8)
        store_u64(bytes + at, (tag << 32 | at) * UINT64_C(0x9e3779b97f4a7c15));
    out->size = size;
}

static void note_done(struct log_append *append)
{
    struct rig_batch *batch = CONTAINER_OF(append, struct rig_batch, append);
    batch->done = true;
    buffer_free(&batch->body);
}

void rig_batch_init(struct rig_batch *batch, struct log_rig *rig, uint64_t tag, uint32_t records,
                    uint32_t size)
{
    *batch = (struct rig_batch){0};
    rig_body(tag, size, &batch->body);
    batch->append = (struct log_append){
        .envelope = {.body_size = size,
                     .body_checksum = checksum(batch->body.data, size),
                     .offset_span = records,
                     .record_count = records,
                     .producer_id = tag,
                     .producer_sequence = ++rig->sequence},
        .body = buffer_bytes(&batch->body),
        .executor = &rig->inbox.executor,
        .done = note_done,
        .err = &batch->err,
    };
}

enum hr_status log_rig_finish(struct log_rig *rig, size_t log, struct rig_batch *batch)
{
    log_append(rig->logs[log], &batch->append);
    inbox_drain(&rig->inbox);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert(batch->done);
    return batch->append.status;
}

enum hr_status log_rig_append(struct log_rig *rig, size_t log, uint64_t tag, uint32_t records,
                              uint32_t size, struct hr_error *err)
{
    struct rig_batch batch;
    rig_batch_init(&batch, rig, tag, records, size);
    enum hr_status status = log_rig_finish(rig, log, &batch);
    *err = batch.err;
    return status;
}

ssize_t rig_read_extent(struct log_rig *rig, const struct extent *extent, uint8_t *out)
{
    for (;; inbox_drain(&rig->inbox)) {
        ssize_t size =
            extent->source->ops->read(extent->source, out, extent->position, extent->size);
        if (size != -EINPROGRESS)
            return size;
    }
}

enum hr_status rig_check_body(struct log_rig *rig, struct cursor *cursor, bool by_extent,
                              bool *intact, struct hr_error *err)
{
    uint32_t size = cursor->batch.body_size;
    struct buffer expected = {0};
    rig_body(cursor->batch.producer_id, size, &expected);
    struct output out = {0};
    struct bytes body = {0};
    enum hr_status status = by_extent ? cursor_put_extent(cursor, 0, size, &out, err)
                                      : cursor_read(cursor, 0, size, &body, err);
    if (status == HR_OK && by_extent && size > 0) {
        uint8_t *bytes = buffer_extend(&out.bytes, size);
        if (rig_read_extent(rig, &out.extents[0], bytes) != (ssize_t)size)
            status = error_set(err, HR_IO, "the extent cannot be read");
        body = buffer_bytes(&out.bytes);
    }
    *intact = status == HR_OK && bytes_equal(body, buffer_bytes(&expected));
    output_free(&out);
    buffer_free(&expected);
    return status;
}

struct rig_reading log_rig_read(struct log_rig *rig, size_t log, uint64_t from_offset)
{
    struct rig_reading reading = {0};
    struct hr_error err;
    struct cursor cursor;
    assert_ok(
        cursor_open(&cursor, rig->logs[log], (struct seek){SEEK_OFFSET, from_offset}, true, &err));
    for (enum hr_status status; (status = cursor_next(&cursor, &err)) != HR_NOT_FOUND;) {
        bool intact = false;
        if (status == HR_OK)
            status = rig_check_body(rig, &cursor, reading.batches % 2 == 0, &intact, &err);
        if (status == HR_DAMAGED) {
            reading.damaged++;
            reading.last_damage = err;
            continue;
        }
        assert_ok(status);
        assert_true(intact);
        if (reading.batches < ARRAY_LENGTH(reading.tags))
            reading.tags[reading.batches] = cursor.batch.producer_id;
        reading.batches++;
    }
    cursor_close(&cursor);
    return reading;
}

struct disk_path rig_segment_path(size_t log, uint64_t base)
{
    return layout_segment(RIG_FIRST_LOG_ID + log, (struct segment_name){.base = base});
}

struct log_rig *log_rig_start(size_t logs, uint32_t segment_bytes, bool persisted)
{
    struct hr_error err;
    struct log_rig *rig = log_rig_create(logs, segment_bytes, persisted);
    assert_ok(log_rig_open(rig, &err));
    return rig;
}

void log_rig_fill(struct log_rig *rig, unsigned batches, uint32_t records, uint32_t size)
{
    struct hr_error err;
    for (unsigned tag = 1; tag <= batches; tag++)
        assert_ok(log_rig_append(rig, 0, tag, records, size, &err));
}

void log_rig_reopen(struct log_rig *rig)
{
    struct hr_error err;
    log_rig_close(rig);
    assert_ok(log_rig_open(rig, &err));
}

void log_rig_reopen_after_power_loss(struct log_rig *rig)
{
    struct hr_error err;
    log_rig_kill(rig);
    sim_lose_unsynced(rig->sim);
    assert_ok(log_rig_open(rig, &err));
}
