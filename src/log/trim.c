/* Removing data from the front of a log, and from its tail. */
#include <inttypes.h>

#include "log/cursor.h"
#include "log/ends.h"
#include "log/internal.h"

/* The mark before the batch that holds `offset`, or before the damage that does. */
struct place {
    bool found;
    uint64_t segment_base;
    struct mark mark;
    uint64_t records_below; /* of that batch */
};

/* Of the cursor's batch. Those that cannot be read are not counted. */
static uint32_t count_below(struct cursor *cursor, uint32_t offset_delta)
{
    if (cursor->batch.record_count == cursor->batch.offset_span)
        return offset_delta;
    uint32_t count = 0;
    struct records records;
    enum hr_status status = cursor_open_records(cursor, &records, NULL);
    for (struct record record; records_next(&records, &record);)
        count += record.offset_delta < offset_delta;
    records_close(&records, status, NULL);
    return count;
}

static enum hr_status find_place(struct log *log, uint64_t offset, struct place *out,
                                 struct hr_error *err)
{
    *out = (struct place){0};
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, log, (struct seek){SEEK_OFFSET, offset}, true, err);
    if (status == HR_OK)
        status = cursor_next(&cursor, err);
    if (status == HR_OK && offset > cursor.batch.base_offset)
        out->records_below = count_below(&cursor, (uint32_t)(offset - cursor.batch.base_offset));
    if ((status == HR_OK || status == HR_DAMAGED) &&
        cursor.before.position >= SEGMENT_HEADER_BYTES) {
        out->found = true;
        out->segment_base = cursor.scan.segment->base;
        out->mark = cursor.before;
    }
    cursor_close(&cursor);
    return status == HR_NOT_FOUND || status == HR_DAMAGED ? HR_OK : status;
}

static enum hr_status plan_start(struct log *log, uint64_t offset, struct log_start *out,
                                 struct hr_error *err)
{
    *out = (struct log_start){.offset = offset, .segment_base = offset};
    bool inside = false;
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; !inside && i < log->segment_count && log->segments[i]->base < offset; i++) {
        inside = log->segments[i]->end.offset > offset;
        if (inside) {
            out->segment_base = log->segments[i]->base;
            out->segment_revision = log->segments[i]->revision;
        }
    }
    pthread_mutex_unlock(&log->lock);
    struct place place = {0};
    enum hr_status status = inside ? find_place(log, offset, &place, err) : HR_OK;
    if (place.found && place.segment_base == out->segment_base) {
        out->skipped_bytes = place.mark.position - SEGMENT_HEADER_BYTES;
        out->skipped_records = place.mark.records + place.records_below;
    }
    return status;
}

static void apply_start(struct log *log, const struct log_start *start)
{
    pthread_mutex_lock(&log->lock);
    log->start = *start;
    size_t gone = 0;
    for (; gone < log->segment_count && log->segments[gone]->base < start->segment_base; gone++) {
        log->segments[gone]->discarded = true;
        segment_release(log->segments[gone]);
    }
    log->segment_count -= gone;
    log->sealed_count -= MIN(gone, log->sealed_count);
    if (gone > 0)
        memmove(log->segments, log->segments + gone, log->segment_count * sizeof(struct segment *));
    log_recount(log);
    pthread_mutex_unlock(&log->lock);
}

static enum hr_status move_start(struct log *log, const struct log_start *start,
                                 struct hr_error *err)
{
    enum hr_status status = log_begin_cut(log, err);
    if (status != HR_OK)
        return status;
    status = layout_write_start(log->store->config.disk, log->config.id, start, err);
    if (status == HR_OK) {
        log_cut_is_synced(log);
        apply_start(log, start);
    } else if (status != HR_DISK_FULL) {
        log_fail(log, err); /* the disk may now hold either start */
    }
    return status;
}

enum hr_status log_renew_start(struct log *log, struct hr_error *err)
{
    struct log_start start;
    enum hr_status status = plan_start(log, log_state(log).start, &start, err);
    return status == HR_OK ? move_start(log, &start, err) : status;
}

enum hr_status log_trim(struct log *log, uint64_t offset, struct hr_error *err)
{
    struct hr_error cause;
    enum hr_status status = HR_OK;
    pthread_mutex_lock(&log->sync_lock);
    struct log_state state = log_state(log);
    offset = MIN(offset, state.committed);
    if (offset > MAX(state.start, state.pin)) {
        status =
            error_set(&cause, HR_AGAINST_POLICY,
                      "a cut or a running backup pins the partition from offset %" PRIu64 " on",
                      MAX(state.start, state.pin));
    } else if (offset > state.start) {
        /* Synced first, so that the start never points at data that a power loss could remove. */
        status = log_seal_below(log, offset, &cause);
        struct log_start start;
        if (status == HR_OK)
            status = plan_start(log, offset, &start, &cause);
        if (status == HR_OK)
            status = log_save_writers(log, UINT64_MAX, &cause);
        if (status == HR_OK)
            status = move_start(log, &start, &cause);
    }
    pthread_mutex_unlock(&log->sync_lock);
    if (status != HR_OK && err != NULL)
        *err = cause;
    return status;
}

/* Newest first, so that a crash leaves a log that is merely longer than asked. */
static enum hr_status remove_segments_from(struct log *log, uint64_t base, struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    enum hr_status status = HR_OK;
    while (status == HR_OK) {
        pthread_mutex_lock(&log->lock);
        struct segment *last = log_last_segment(log);
        if (last == NULL || last->base < base) {
            pthread_mutex_unlock(&log->lock);
            break;
        }
        log->segment_count--;
        log->sealed_count = MIN(log->sealed_count, log->segment_count);
        log->end = log->durable = last->base;
        pthread_mutex_unlock(&log->lock);
        status = segment_remove_files(disk, log->config.id, segment_name(last), err);
        if (status == HR_OK)
            status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
        segment_release(last);
    }
    return status;
}

/* The file is sealed short, not truncated: a socket may still hold the pages behind the cut. */
static enum hr_status seal_short(struct segment *segment, const struct mark *mark,
                                 struct hr_error *err)
{
    enum hr_status status = segment_record(segment, mark, true, err);
    struct log *log = segment->log;
    struct index *index = &segment->index;
    pthread_mutex_lock(&log->lock);
    segment->end = *mark;
    segment->durable_position = mark->position;
    segment->full = true;
    while (index->count > 0 && index->marks[index->count - 1].position > mark->position)
        index->count--;
    index->saved = MIN(index->saved, index->count);
    log->end = log->durable = mark->offset;
    pthread_mutex_unlock(&log->lock);
    return status;
}

static enum hr_status cut_at(struct log *log, const struct place *place, struct hr_error *err)
{
    bool keeps_some = place->mark.offset > place->segment_base;
    uint64_t first_removed = place->segment_base + keeps_some;
    bool held = false;
    bool rewritten = false;
    pthread_mutex_lock(&log->lock);
    bool below_start = place->mark.offset < log->start.offset;
    for (size_t i = log->segment_count; i-- > 0 && log->segments[i]->base >= first_removed;)
        held |= atomic_load(&log->segments[i]->references) > 1;
    for (size_t i = log->segment_count; i-- > 0 && log->segments[i]->base >= place->segment_base;)
        rewritten |= log->segments[i]->revision > 0;
    pthread_mutex_unlock(&log->lock);
    if (below_start)
        return error_set(err, HR_INVALID_OFFSET, "the cut would fall below the log's start");
    if (rewritten)
        return error_set(err, HR_INVALID_OFFSET, "the cut would remove what has been compacted");
    if (held)
        return error_set(err, HR_IN_USE, "a reader still holds a segment behind the cut");

    log->compacted = (struct compacted){0};
    enum hr_status status =
        layout_remove_snapshot(log->store->config.disk, log->config.id, SNAPSHOT_COMPACTED, err);
    if (status == HR_OK && place->mark.offset < ends_find(log->store, log->config.id))
        status = ends_forget(log->store, err);
    if (status == HR_OK)
        status = log_save_writers(log, place->mark.offset, err);
    if (status == HR_OK)
        status = log_begin_cut(log, err);
    if (status == HR_OK)
        status = remove_segments_from(log, first_removed, err);
    if (status == HR_OK && keeps_some)
        status = seal_short(log_segment_at(log, log_state(log).segments - 1), &place->mark, err);
    if (status == HR_OK)
        status = log_end_cut(log, err);
    pthread_mutex_lock(&log->lock);
    memset(log->hints, 0, sizeof log->hints);
    log_recount(log);
    pthread_mutex_unlock(&log->lock);
    if (status != HR_OK)
        log_fail(log, err);
    return status;
}

enum hr_status log_cut_tail(struct log *log, uint64_t offset, struct hr_error *err)
{
    struct store *store = log->store;
    struct hr_error cause;
    struct place place = {0};
    pthread_mutex_lock(&store->commit_lock);
    enum hr_status status = store_drain_journal(store, &cause); /* or a replay would undo the cut */
    pthread_mutex_lock(&log->sync_lock);
    if (status == HR_OK)
        status = log_check_usable(log, &cause);
    if (status == HR_OK && offset < log_state(log).start)
        status = error_set(&cause, HR_INVALID_OFFSET, "the cut would fall below the log's start");
    if (status == HR_OK)
        status = find_place(log, offset, &place, &cause);
    if (status == HR_OK && place.found)
        status = cut_at(log, &place, &cause);
    pthread_mutex_unlock(&log->sync_lock);
    pthread_mutex_unlock(&store->commit_lock);
    if (status != HR_OK && err != NULL)
        *err = cause;
    return status;
}
