/* Opening a log after any kind of stop.
 *
 * Only what lies above each segment's durable mark is read. A bad batch there is a torn tail, and
 * is set aside. One below a mark, of its own segment or a later one, or below the end that the last
 * clean stop noted, is damage: it stays where it is, and the read that meets it reports it. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "log/ends.h"
#include "log/internal.h"
#include "log/scan.h"

enum { COPY_BYTES = 256 * 1024 };

struct listing {
    struct segment_name *items;
    size_t count, capacity;
};

/* A rewrite comes before all that it replaces. */
static int compare_names(const void *left, const void *right)
{
    const struct segment_name *a = left;
    const struct segment_name *b = right;
    if (a->base != b->base)
        return a->base < b->base ? -1 : 1;
    return (a->revision < b->revision) - (a->revision > b->revision);
}

static enum hr_status list_segments(struct log *log, struct listing *out, bool *has_files,
                                    struct hr_error *err)
{
    struct buffer names = {0};
    enum hr_status status =
        disk_list(log->store->config.disk, layout_dir(log->config.id).text, &names, err);
    *has_files = names.size > 0;
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));) {
        struct segment_name found;
        log->is_cutting |= strcmp(name, LAYOUT_CUTTING_NAME) == 0;
        if (strcmp(name, LAYOUT_REWRITING_NAME) == 0)
            status =
                disk_remove(log->store->config.disk, layout_rewriting(log->config.id).text, err);
        if (!layout_parse_segment(name, &found))
            continue;
        if (array_reserve(&out->items, &out->capacity, out->count + 1, sizeof found))
            out->items[out->count++] = found;
        else
            status = error_no_memory(err);
    }
    buffer_free(&names);
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, compare_names);
    return status;
}

static enum hr_status read_header(struct segment *segment, bool *is_empty, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    uint64_t size = 0;
    struct segment_identity identity = segment_identity(segment);
    status = layout_read_header(file, &identity, &segment->recorded, err);
    if (status == HR_OK)
        status = disk_size(file, &size, err);
    segment_close_file(segment);
    *is_empty =
        size <= SEGMENT_HEADER_BYTES && segment->recorded.mark.position == SEGMENT_HEADER_BYTES;
    return status;
}

static enum hr_status load_segment(struct log *log, struct segment_name name, struct hr_error *err)
{
    struct segment *segment = segment_new(log, name);
    bool is_empty = false;
    enum hr_status status =
        segment != NULL ? read_header(segment, &is_empty, err) : error_no_memory(err);
    if (status == HR_OK && !is_empty && !log_add_segment(log, segment))
        status = error_no_memory(err);
    if (status != HR_OK || is_empty) {
        segment_release(segment);
        /* An empty one, left by a failed write, says nothing about where its neighbours end. */
        return status == HR_OK
                   ? segment_remove_files(log->store->config.disk, log->config.id, name, err)
                   : status;
    }
    segment->end = segment->recorded.mark;
    segment->durable_position = segment->end.position;
    segment->full = segment->recorded.sealed;
    segment->linked = segment->end.position > SEGMENT_HEADER_BYTES;
    log->linked |= segment->linked;
    segment->index.partial = segment->end.position >= SEGMENT_HEADER_BYTES + INDEX_GAP_BYTES;
    if (!segment->full)
        index_add(&segment->index, &segment->end);
    return status;
}

/* Left from a trim or a rewrite, or brought back by the journal. */
static bool is_leftover(const struct log *log, struct segment_name name)
{
    const struct segment *last = log_last_segment(log);
    return name.base < log->start.segment_base ||
           (last != NULL && name.revision < last->revision &&
            name.base < MAX(last->end.offset, last->base + 1));
}

static enum hr_status load_segments(struct log *log, const struct listing *listing,
                                    struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    enum hr_status status = HR_OK;
    bool is_synced = false;
    for (size_t i = 0; status == HR_OK && i < listing->count; i++) {
        if (!is_leftover(log, listing->items[i])) {
            status = load_segment(log, listing->items[i], err);
            continue;
        }
        if (!is_synced) /* first what makes it a leftover */
            status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
        is_synced = true;
        if (status == HR_OK)
            status = segment_remove_files(disk, log->config.id, listing->items[i], err);
    }
    return status;
}

static struct disk_path torn_path(const struct segment *segment)
{
    return disk_path("%s/%020" PRIu64 "-%" PRIu32 ".torn", layout_dir(segment->log_id).text,
                     segment->base, segment->store->config.leader_epoch);
}

static enum hr_status copy_tail(struct scan *scan, struct hr_error *err)
{
    struct segment *segment = scan->segment;
    struct disk_file *copy = NULL;
    enum hr_status status = disk_open(segment->store->config.disk, torn_path(segment).text,
                                      DISK_CREATE_EMPTY, &copy, err);
    uint32_t from = segment->end.position;
    for (uint32_t at = from; status == HR_OK && at < scan->limit;) {
        struct bytes part = {0};
        status = scan_bytes(scan, at, MIN(scan->limit - at, (uint32_t)COPY_BYTES), &part, err);
        if (status == HR_OK)
            status = disk_write(copy, part, at - from, err);
        at += (uint32_t)part.size;
    }
    if (status == HR_OK)
        status = disk_sync(copy, err);
    disk_close(copy);
    return status;
}

static enum hr_status set_tail_aside(struct scan *scan, struct disk_file *file,
                                     struct hr_error *err)
{
    struct segment *segment = scan->segment;
    bool copied = copy_tail(scan, err) == HR_OK;
    logger_warn(segment->store->config.logger,
                "%s: a torn tail of %" PRIu32 " bytes at offset %" PRIu64 " is %s%s",
                file->path.text, scan->limit - segment->end.position, segment->end.offset,
                copied ? "set aside in " : "left in the file, which takes no more appends",
                copied ? torn_path(segment).text : "");
    if (!copied) {
        segment->full = true;
        return disk_remove(file->disk, torn_path(segment).text, err);
    }
    segment->log->is_cutting = true;
    enum hr_status status = log_begin_cut(segment->log, err);
    return status == HR_OK ? disk_truncate(file, segment->end.position, err) : status;
}

/* What the segments after one say about it. */
struct sequel {
    uint64_t base;
    bool is_durable; /* and so, then, is all before */
};

/* Moves the segment's end over the sound batches that follow it. */
static enum hr_status take_batches(struct scan *scan, struct sequel sequel, struct hr_error *err)
{
    struct segment *segment = scan->segment;
    struct mark mark = segment->end;
    uint64_t noted_end = ends_find(segment->store, segment->log_id);
    enum hr_status status = HR_OK;
    while (status == HR_OK && mark.position < scan->limit) {
        bool is_durable = sequel.is_durable || mark.offset < noted_end;
        struct envelope batch;
        status = scan_envelope(scan, &mark, &batch, err);
        if (status == HR_OK && envelope_end_offset(&batch) > sequel.base)
            break; /* of a torn tail that had to be left in the file */
        if (status == HR_OK && !is_durable)
            status = scan_verify(scan, &mark, &batch, err);
        if (status == HR_OK) {
            segment->end = mark = mark_after(mark, &batch);
            index_add(&segment->index, &mark);
        } else if (status == HR_DAMAGED && is_durable) {
            status = scan_skip_damage(scan, &mark, err);
        }
    }
    return status == HR_DAMAGED ? HR_OK : status;
}

static enum hr_status recover_tail(struct segment *segment, struct sequel sequel,
                                   struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    uint64_t size = 0;
    status = disk_size(file, &size, err);
    if (status == HR_OK && size < segment->end.position && segment->linked) {
        logger_error(segment->store->config.logger,
                     "%s is damaged: it has %" PRIu64 " bytes, but %" PRIu32
                     " were synced, up to offset %" PRIu64,
                     file->path.text, size, segment->end.position, segment->end.offset);
        segment->full = true;
        segment->log->has_met_damage = true;
    }
    if (status == HR_OK && !segment->recorded.sealed && size > segment->end.position) {
        struct scan scan = {.may_block = true};
        scan_move(&scan, segment, (uint32_t)MIN(size, (uint64_t)UINT32_MAX));
        status = take_batches(&scan, sequel, err);
        bool has_batches = segment->end.position > SEGMENT_HEADER_BYTES;
        if (status == HR_OK && !sequel.is_durable && has_batches && segment->end.position < size)
            status = set_tail_aside(&scan, file, err);
        scan_free(&scan);
    }
    segment_close_file(segment);
    return status;
}

/* Takes the segments from `first` on out of the log. They follow a loss, or hold no batch. */
static enum hr_status set_segments_aside(struct log *log, size_t first, struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    log->is_cutting = true;
    enum hr_status status = log_begin_cut(log, err);
    while (status == HR_OK && log->segment_count > first) {
        struct segment *segment = log->segments[--log->segment_count];
        const char *path = segment->file.path.text;
        logger_warn(log->store->config.logger, "%s: a torn tail is set aside in %s", path,
                    torn_path(segment).text);
        status = disk_rename(disk, path, torn_path(segment).text, err);
        if (status == HR_OK)
            status = segment_remove_files(disk, log->config.id, segment_name(segment), err);
        segment_release(segment);
    }
    return status;
}

static void report_missing(struct log *log, uint64_t from, uint64_t end)
{
    log->has_met_damage = true;
    logger_error(log->store->config.logger,
                 "%s is damaged: offsets %" PRIu64 " to %" PRIu64 " are missing",
                 layout_dir(log->config.id).text, from, end - 1);
}

static enum hr_status recover_segments(struct log *log, struct hr_error *err)
{
    size_t marked_count = log->segment_count; /* up to the last with a durable mark */
    while (marked_count > 0 && !log->segments[marked_count - 1]->linked)
        marked_count--;
    uint64_t end = log->start.segment_base;
    for (size_t i = 0; i < log->segment_count; i++) {
        struct segment *segment = log->segments[i];
        /* Nothing is missed below the start, where a log that has lost its segments goes on. */
        if (segment->base > end && segment->base <= log->start.offset)
            end = segment->base;
        if (segment->base != end && i >= marked_count)
            return set_segments_aside(log, i, err);
        if (segment->base < end)
            return error_set(err, HR_DAMAGED, "%s overlaps the segment before it",
                             segment->file.path.text);
        if (segment->base > end)
            report_missing(log, end, segment->base);
        struct sequel sequel = {i + 1 < log->segment_count ? log->segments[i + 1]->base
                                                           : UINT64_MAX,
                                i + 1 < marked_count};
        enum hr_status status = recover_tail(segment, sequel, err);
        if (status != HR_OK)
            return status;
        if (segment->end.position == SEGMENT_HEADER_BYTES && i >= marked_count)
            return set_segments_aside(log, i, err);
        end = segment->end.offset;
    }
    return HR_OK;
}

/* Offsets that were durable and have no files any more get a segment that holds nothing of what its
 * header says. So they are damage like any other, and are not given out again. */
static enum hr_status mark_lost_end(struct log *log, struct hr_error *err)
{
    const struct segment *last = log_last_segment(log);
    uint64_t base = MAX(last != NULL ? last->end.offset : 0, log->start.offset);
    struct mark end = mark_first(ends_find(log->store, log->config.id));
    if (base >= end.offset)
        return HR_OK;
    end.position += ENVELOPE_FIXED_BYTES;
    if (last != NULL) {
        end.append_time_us = last->end.append_time_us;
        end.leader_epoch = last->end.leader_epoch;
    }
    report_missing(log, base, end.offset);
    struct segment *segment = segment_new(log, (struct segment_name){.base = base});
    enum hr_status status =
        segment != NULL ? segment_create_file(segment, err) : error_no_memory(err);
    if (status == HR_OK && !log_add_segment(log, segment))
        status = error_no_memory(err);
    if (status != HR_OK) {
        segment_release(segment);
        return status;
    }
    segment->end = end; /* for the first flush to record */
    segment->full = true;
    return HR_OK;
}

/* Leaves what was found above the marks for the store's first flush to sync. */
static void settle(struct log *log)
{
    const struct segment *last = log_last_segment(log);
    log->end = MAX(last != NULL ? last->end.offset : 0, log->start.offset);
    log->durable = log->end;
    bool needs_flush = false;
    for (size_t i = log->segment_count; i-- > 0;) {
        struct segment *segment = log->segments[i];
        uint32_t unsynced = segment->end.position - segment->durable_position;
        if (unsynced > 0)
            log->durable = MAX(segment->recorded.mark.offset, log->start.offset);
        log->written += unsynced;
        segment->full |= segment != last || segment->end.offset < log->end;
        needs_flush |= unsynced > 0 || segment->full != segment->recorded.sealed;
    }
    while (log->sealed_count < log->segment_count &&
           log->segments[log->sealed_count]->recorded.sealed)
        log->sealed_count++;
    log_recount(log);
    atomic_fetch_add(&log->store->unsynced_bytes, log->written);
    if (needs_flush)
        store_request_sync(log, SYNC_FLUSH);
}

struct log *log_open(struct store *store, const struct log_config *config)
{
    struct log *log = log_create(store, config);
    if (log == NULL)
        return NULL;
    struct hr_error err;
    struct listing listing = {0};
    bool has_files = false;
    enum hr_status status =
        log_ids_has(&store->failed_at_start, config->id)
            ? error_set(&err, HR_IO, "the journal could not be replayed into it")
            : list_segments(log, &listing, &has_files, &err);
    if (status == HR_OK && has_files)
        status = layout_read_start(store->config.disk, config->id, &log->start, &err);
    if (status == HR_OK)
        status = load_segments(log, &listing, &err);
    if (status == HR_OK)
        status = recover_segments(log, &err);
    if (status == HR_OK && log->is_cutting)
        status = log_end_cut(log, &err);
    if (status == HR_OK)
        status = mark_lost_end(log, &err);
    free(listing.items);

    pthread_mutex_lock(&log->lock);
    if (status == HR_OK)
        settle(log);
    log->offline = status != HR_OK;
    atomic_store(&log->knows_writers, log->offline || log->end == 0);
    /* Runs that each write little must not add up to a long way behind the last snapshot. */
    if (log->bytes >= BYTES_BETWEEN_CACHES)
        log->writers_cache.due_written = log->written + MIB;
    if (log->offline)
        log->start = (struct log_start){0};
    pthread_mutex_unlock(&log->lock);
    if (status != HR_OK)
        log_fail(log, &err);
    return log;
}
