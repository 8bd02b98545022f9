#include "log/compaction.h"

#include <inttypes.h>

#include "base/clock.h"
#include "log/cursor.h"
#include "log/internal.h"
#include "log/key_table.h"
#include "log/rewrite.h"
#include "record/thinning.h"

#define PAUSE_AFTER_FAILURE_US (300 * SECOND_US)
#define NO_TOMBSTONE UINT64_MAX

/* One filling of the table, and the rewrites that follow from it. */
struct round {
    struct log *log;
    const struct compaction_policy *policy;
    struct key_table keys;
    uint64_t end;               /* of the records that the table knows */
    uint64_t tombstone_time_us; /* of the oldest that stays */

    /* Of the batch at hand. */
    uint64_t start;
    bool tombstones_expired;
    struct thinning thinning;
};

static bool has_passed(uint64_t since_us, uint64_t duration_us, uint64_t now_us)
{
    return since_us <= now_us && now_us - since_us >= duration_us;
}

static enum hr_status next_batch(const struct round *round, struct cursor *cursor, uint64_t end,
                                 struct hr_error *err)
{
    if (*round->policy->stopping)
        return error_set(err, HR_CANCELLED, "the server is stopping");
    if (cursor->next.offset >= end)
        return HR_NOT_FOUND;
    enum hr_status status = cursor_next(cursor, err);
    if (status == HR_OK && cursor->batch.base_offset >= end)
        return HR_NOT_FOUND;
    if (status == HR_OK && !envelope_is_understood(&cursor->batch))
        return error_set(err, HR_UNSUPPORTED, "the batch at offset %" PRIu64 " has a newer format",
                         cursor->batch.base_offset);
    return status;
}

/* Notes keys from `from` on, and brings the round's end forward if the table fills up. */
static enum hr_status read_keys(struct round *round, uint64_t from, struct hr_error *err)
{
    if (from >= round->end)
        return HR_OK;
    if (!key_table_init(&round->keys, round->end - from, round->policy->key_table_bytes))
        return error_no_memory(err);
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, round->log, (struct seek){SEEK_OFFSET, from}, true, err);
    while (status == HR_OK && (status = next_batch(round, &cursor, round->end, err)) == HR_OK) {
        struct records records;
        status = cursor_open_records(&cursor, &records, err);
        for (struct record record; records_next(&records, &record);) {
            uint64_t offset = cursor.batch.base_offset + record.offset_delta;
            if (offset >= from && offset < round->end && record.key.data != NULL &&
                !key_table_note(&round->keys, record.key, offset))
                round->end = offset;
        }
        status = records_close(&records, status, err);
    }
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

/* One without a key is from before the topic was compacted, and nothing can supersede it. */
static bool keeps(void *context, uint64_t offset, const struct record *record)
{
    const struct round *round = context;
    if (offset < round->start || (round->tombstones_expired && record_is_tombstone(record)))
        return false;
    return record->key.data == NULL || !key_table_has_newer(&round->keys, record->key, offset);
}

/* Leaves what is to stay of the cursor's batch in the round's `thinning`. */
static enum hr_status thin(struct round *round, struct cursor *cursor, bool *out_changed,
                           struct hr_error *err)
{
    const struct compaction_policy *policy = round->policy;
    struct thinning *thinning = &round->thinning;
    struct bytes stamp = envelope_find_extension(&cursor->batch, EXTENSION_TOMBSTONE_TIME);
    uint64_t time_us = stamp.size == sizeof time_us ? load_u64(stamp.data) : NO_TOMBSTONE;
    bool is_covered = envelope_end_offset(&cursor->batch) <= round->end;
    round->start = cursor->start;
    round->tombstones_expired =
        is_covered && has_passed(time_us, policy->tombstone_retention_us, policy->now_us);

    thinning_begin(thinning, &cursor->batch);
    struct bytes body = {0};
    enum hr_status status = cursor_read(cursor, 0, cursor->batch.body_size, &body, err);
    if (status == HR_OK)
        status = thinning_apply(thinning, body, keeps, round, err);
    *out_changed = thinning->batch.record_count != cursor->batch.record_count;
    if (!thinning->has_tombstones) {
        envelope_remove_extension(&thinning->extensions, EXTENSION_TOMBSTONE_TIME);
        return status;
    }
    if (time_us == NO_TOMBSTONE && is_covered) {
        uint8_t encoded[sizeof time_us];
        store_u64(encoded, time_us = policy->now_us);
        envelope_put_extension(&thinning->extensions, EXTENSION_TOMBSTONE_TIME,
                               (struct bytes){encoded, sizeof encoded});
        *out_changed = true;
    }
    round->tombstone_time_us = MIN(round->tombstone_time_us, time_us);
    return status;
}

/* Reads only as far as the first batch that would change. */
static enum hr_status look_for_change(struct round *round, const struct rewrite *rewrite,
                                      bool *out_found, struct hr_error *err)
{
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, round->log, (struct seek){SEEK_OFFSET, rewrite->base}, true, err);
    while (status == HR_OK && !*out_found &&
           (status = next_batch(round, &cursor, MIN(rewrite->end, round->end), err)) == HR_OK)
        status = thin(round, &cursor, out_found, err);
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

static enum hr_status rewrite_run(struct round *round, struct rewrite *rewrite,
                                  struct hr_error *err)
{
    struct thinning *thinning = &round->thinning;
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, round->log, (struct seek){SEEK_OFFSET, rewrite->base}, true, err);
    while (status == HR_OK && (status = next_batch(round, &cursor, rewrite->end, err)) == HR_OK) {
        bool changed = false;
        status = thin(round, &cursor, &changed, err);
        /* The last stays even if empty: it says where the segment ends, and moves readers there. */
        if (status == HR_OK && (thinning->batch.record_count > 0 ||
                                envelope_end_offset(&thinning->batch) == rewrite->end))
            status =
                rewrite_add(rewrite, thinning->batch, &thinning->extensions, thinning->body, err);
    }
    uint64_t start = cursor.start;
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? rewrite_commit(rewrite, start, round->end, err) : status;
}

static enum hr_status rewrite_all(struct round *round, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    struct rewrite rewrite;
    for (uint64_t from = 0;
         status == HR_OK && rewrite_choose(&rewrite, round->log, from, round->end);
         from = rewrite.end) {
        bool is_needed = rewrite.segment_count > 1; /* small segments are joined in any case */
        if (!is_needed)
            status = look_for_change(round, &rewrite, &is_needed, err);
        if (status == HR_OK && is_needed)
            status = rewrite_run(round, &rewrite, err);
        rewrite_close(&rewrite);
    }
    return status;
}

/* The file is never synced. An older one, or none, only makes a pass do its work again. */
static void save_progress(struct log *log)
{
    uint8_t table[sizeof(uint64_t)];
    store_u64(table, log->compacted.tombstone_time_us);
    struct hr_error err;
    if (layout_write_snapshot(log->store->config.disk, log->config.id, SNAPSHOT_COMPACTED,
                              log->compacted.end, (struct bytes){table, sizeof table},
                              &err) != HR_OK)
        logger_debug(log->store->config.logger, "%s", err.message);
}

static void load_progress(struct log *log)
{
    struct buffer file = {0};
    struct bytes table = {0};
    uint64_t end = 0;
    bool is_sound = layout_read_snapshot(log->store->config.disk, log->config.id,
                                         SNAPSHOT_COMPACTED, &file, &end, &table) == HR_OK &&
                    table.size == sizeof(uint64_t) && end <= log_state(log).durable;
    log->compacted =
        (struct compacted){.is_loaded = true,
                           .end = is_sound ? end : 0,
                           .tombstone_time_us = is_sound ? load_u64(table.data) : NO_TOMBSTONE};
    buffer_free(&file);
}

static enum hr_status run_round(struct log *log, const struct compaction_policy *policy,
                                uint64_t end, struct hr_error *err)
{
    struct round round = {
        .log = log, .policy = policy, .end = end, .tombstone_time_us = NO_TOMBSTONE};
    enum hr_status status = read_keys(&round, log->compacted.end, err);
    if (status == HR_OK)
        status = rewrite_all(&round, err);
    key_table_free(&round.keys);
    thinning_free(&round.thinning);
    if (status == HR_OK) {
        log->compacted.end = round.end;
        log->compacted.tombstone_time_us = round.tombstone_time_us;
        save_progress(log);
    }
    return status;
}

/* Whether a pass is due. */

/* Where a batch begins, or the log ends. */
struct spot {
    uint64_t offset;
    uint64_t bytes_before;
    uint64_t append_time_us;
};

static enum hr_status locate(struct log *log, struct seek seek, struct spot *out,
                             struct hr_error *err)
{
    struct cursor cursor;
    enum hr_status status = cursor_open(&cursor, log, seek, true, err);
    if (status == HR_OK)
        status = cursor_next(&cursor, err);
    *out = (struct spot){cursor.committed, 0, UINT64_MAX};
    if (status == HR_OK)
        *out =
            (struct spot){cursor.batch.base_offset, cursor.before.position - SEGMENT_HEADER_BYTES,
                          cursor.batch.append_time_us};
    uint64_t base = status == HR_OK ? cursor.scan.segment->base : UINT64_MAX;
    cursor_close(&cursor);
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count && log->segments[i]->base < base; i++)
        out->bytes_before += log->segments[i]->end.position - SEGMENT_HEADER_BYTES;
    pthread_mutex_unlock(&log->lock);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

/* Gives the offset up to which keys are to be read. */
static enum hr_status plan(struct log *log, const struct compaction_policy *policy,
                           bool *out_is_due, uint64_t *out_end, struct hr_error *err)
{
    const struct compacted *compacted = &log->compacted;
    struct log_state state = log_state(log);
    *out_is_due =
        state.pin >= compacted->end &&
        has_passed(compacted->tombstone_time_us, policy->tombstone_retention_us, policy->now_us);
    *out_end = compacted->end;
    if (MAX(compacted->end, state.start) >= MIN(state.committed, state.pin) ||
        policy->min_lag_us > policy->now_us)
        return HR_OK;
    struct spot dirty;
    struct spot young;
    enum hr_status status = locate(log, (struct seek){SEEK_OFFSET, compacted->end}, &dirty, err);
    if (status == HR_OK)
        status =
            locate(log, (struct seek){SEEK_APPEND_TIME, policy->now_us - policy->min_lag_us + 1},
                   &young, err);
    if (status == HR_OK && young.offset > state.pin) {
        status = locate(log, (struct seek){SEEK_OFFSET, state.pin}, &young, err);
        young.offset = state.pin;
    }
    if (status != HR_OK || young.offset <= MAX(compacted->end, state.start))
        return status;
    uint64_t dirty_bytes = young.bytes_before - MIN(young.bytes_before, dirty.bytes_before);
    *out_is_due |= dirty_bytes * 100 >= young.bytes_before * policy->dirty_percent ||
                   has_passed(dirty.append_time_us, policy->max_lag_us, policy->now_us);
    *out_end = young.offset;
    return HR_OK;
}

/* Lowers `end` to where the sealed segments end, should one have failed to be sealed. */
static enum hr_status seal(struct log *log, uint64_t *end, struct hr_error *err)
{
    pthread_mutex_lock(&log->sync_lock);
    enum hr_status status = log_seal_below(log, *end, err);
    const struct segment *unsealed = log_segment_at(log, log->sealed_count);
    if (unsealed != NULL)
        *end = MAX(MIN(*end, unsealed->base), log->compacted.end);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

enum hr_status log_compact(struct log *log, const struct compaction_policy *policy,
                           struct hr_error *err)
{
    struct compacted *compacted = &log->compacted;
    if (policy->now_us < compacted->resume_us || log_state(log).segments == 0)
        return HR_OK;
    if (!compacted->is_loaded)
        load_progress(log);
    struct hr_error cause;
    bool is_due = false;
    uint64_t end = 0;
    enum hr_status status = plan(log, policy, &is_due, &end, &cause);
    if (status == HR_OK && is_due)
        status = seal(log, &end, &cause);
    for (; status == HR_OK && is_due; is_due = compacted->end < end)
        status = run_round(log, policy, end, &cause);
    if (status != HR_OK && err != NULL)
        *err = cause;
    if (status != HR_OK && status != HR_CANCELLED)
        compacted->resume_us = policy->now_us + PAUSE_AFTER_FAILURE_US;
    return status;
}
