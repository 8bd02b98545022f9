/* Making one log durable: by syncing its files, or by copying its tail to the journal; and making
 * a removal from it durable. */
#include "disk/reserve.h"
#include "log/internal.h"

enum { INDEX_MARKS_PER_SAVE = 64 };

struct sync_point log_sync_point(const struct log *log)
{
    const struct segment *last = log_last_segment(log);
    if (last == NULL)
        return (struct sync_point){log->written, log->end, mark_first(log->end), false};
    return (struct sync_point){log->written, last->base, last->end, last->full};
}

/* Where `point` leaves a segment that is not newer than it. An older one's end is final. */
static struct mark end_at(const struct segment *segment, const struct sync_point *point)
{
    return segment->base == point->segment_base ? point->mark : segment->end;
}

void log_reach(struct log *log, const struct sync_point *point)
{
    pthread_mutex_lock(&log->lock);
    if (log->failure != HR_OK || point->written <= log->durable_written) {
        pthread_mutex_unlock(&log->lock);
        return;
    }
    atomic_fetch_sub(&log->store->unsynced_bytes, point->written - log->durable_written);
    log->durable_written = point->written;
    uint64_t previous = log->durable;
    log->durable = MAX(previous, point->mark.offset);
    log_wake_watches(log);
    for (size_t i = log->segment_count; i-- > 0;) {
        struct segment *segment = log->segments[i];
        if (segment->base <= point->segment_base)
            segment->durable_position = end_at(segment, point).position;
        if (segment->base < previous)
            break;
    }
    while (!list_is_empty(&log->waiters)) {
        struct log_append *append = CONTAINER_OF(log->waiters.next, struct log_append, link);
        if (append->ticket > point->written)
            break;
        list_shift(&log->waiters);
        log_finish_append(append, HR_OK);
    }
    pthread_mutex_unlock(&log->lock);
}

static enum hr_status sync_file(struct segment *segment, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    status = disk_sync(file, err);
    if (status != HR_OK) {
        /* The kernel now counts the lost pages as clean. Left in memory, they would pass recovery
         * and its sync after a restart. Fail first, so that the journal does not copy the gap. */
        log_fail(segment->log, err);
        file->disk->ops->drop_cache(file);
    }
    segment_close_file(segment);
    return status;
}

static enum hr_status sync_names(struct log *log, struct segment *segment, struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    enum hr_status status = HR_OK;
    if (!segment->linked)
        status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
    if (status == HR_OK && !log->linked)
        status = disk_sync_dir(disk, LAYOUT_LOGS_DIR, err);
    return status;
}

static enum hr_status sync_segment(struct log *log, struct segment *segment,
                                   const struct sync_point *point, unsigned steps,
                                   struct hr_error *err)
{
    struct mark end = end_at(segment, point);
    bool seal = segment->base < point->segment_base || point->segment_is_full;
    if (segment->recorded.sealed || (!seal && end.position <= segment->recorded.mark.position))
        return HR_OK;
    enum hr_status status = HR_OK;
    if (steps & SYNC_FILES) {
        status = sync_file(segment, err);
        if (status == HR_OK)
            status = sync_names(log, segment, err);
    }
    if (status != HR_OK)
        return status;
    segment->linked = log->linked = true;
    /* The data is safe, so a note that cannot be written is no failure of the log. */
    struct hr_error cause;
    if ((steps & SYNC_RECORD) && segment_record(segment, &end, seal, &cause) != HR_OK)
        logger_warn(log->store->config.logger, "%s", cause.message);
    return HR_OK;
}

enum hr_status log_sync_to(struct log *log, const struct sync_point *point, unsigned steps,
                           struct hr_error *err)
{
    enum hr_status status = log_check_usable(log, err);
    if (status != HR_OK)
        return status;

    size_t end = log->sealed_count;
    for (struct segment *segment;
         (segment = log_segment_at(log, end)) != NULL && segment->base <= point->segment_base;
         end++) {
        status = sync_segment(log, segment, point, steps, err);
        if (status != HR_OK) {
            log_fail(log, err);
            return status;
        }
    }
    log_reach(log, point);

    for (size_t i = log->sealed_count; (steps & SYNC_RECORD) && i < end; i++) {
        struct segment *segment = log_segment_at(log, i);
        index_save(segment, segment->recorded.sealed ? 1 : INDEX_MARKS_PER_SAVE);
        log->sealed_count += i == log->sealed_count && segment->recorded.sealed;
    }
    if (steps & SYNC_RECORD)
        log_cache_writers(log, point->written);
    return HR_OK;
}

enum hr_status log_sync(struct log *log, struct hr_error *err)
{
    struct hr_error cause;
    pthread_mutex_lock(&log->sync_lock);
    pthread_mutex_lock(&log->lock);
    struct sync_point point = log_sync_point(log);
    pthread_mutex_unlock(&log->lock);
    enum hr_status status = log_sync_to(log, &point, SYNC_FILES | SYNC_RECORD, &cause);
    pthread_mutex_unlock(&log->sync_lock);
    if (status != HR_OK && err != NULL)
        *err = cause;
    return status;
}

enum hr_status log_seal_below(struct log *log, uint64_t offset, struct hr_error *err)
{
    pthread_mutex_lock(&log->write_lock);
    pthread_mutex_lock(&log->lock);
    struct segment *last = log_last_segment(log);
    if (last != NULL && last->base < offset)
        last->full = true;
    struct sync_point point = log_sync_point(log);
    pthread_mutex_unlock(&log->lock);
    pthread_mutex_unlock(&log->write_lock);
    return log_sync_to(log, &point, SYNC_FILES | SYNC_RECORD, err);
}

static struct disk_path cutting_path(const struct log *log)
{
    return disk_path("%s/" LAYOUT_CUTTING_NAME, layout_dir(log->config.id).text);
}

enum hr_status log_begin_cut(struct log *log, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status;
    do
        status =
            disk_open(log->store->config.disk, cutting_path(log).text, DISK_CREATE, &file, err);
    while (reserve_spend(log->store->config.disk, status));
    disk_close(file);
    return status;
}

void log_cut_is_synced(struct log *log)
{
    struct disk *disk = log->store->config.disk;
    disk->ops->remove(disk, cutting_path(log).text); /* left behind, it only costs a sync */
}

enum hr_status log_end_cut(struct log *log, struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    pthread_mutex_lock(&log->lock);
    struct segment *last = log_last_segment(log);
    pthread_mutex_unlock(&log->lock);
    enum hr_status status = last != NULL ? sync_file(last, err) : HR_OK;
    /* A seal goes into both slots, so that losing one cannot bring the tail back. */
    if (status == HR_OK && last != NULL && last->recorded.sealed) {
        status = segment_record(last, &last->end, true, err);
        if (status == HR_OK)
            status = sync_file(last, err);
    }
    if (status == HR_OK)
        status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
    if (status == HR_OK)
        log_cut_is_synced(log);
    return status;
}

/* The oldest segment, from `base` on, with bytes that are not durable. Takes a reference. */
static struct segment *next_undurable(struct log *log, uint64_t base, uint32_t *durable_position)
{
    struct segment *found = NULL;
    pthread_mutex_lock(&log->lock);
    for (size_t i = log->segment_count; i-- > 0 && log->segments[i]->base >= base;) {
        struct segment *segment = log->segments[i];
        if (segment->durable_position < segment->end.position)
            found = segment;
        if (segment->base < log->durable)
            break;
    }
    if (found != NULL) {
        segment_retain(found);
        *durable_position = found->durable_position;
    }
    pthread_mutex_unlock(&log->lock);
    return found;
}

void log_start_writeback(struct log *log)
{
    uint32_t from = 0;
    uint64_t base = 0;
    for (struct segment *segment; (segment = next_undurable(log, base, &from)) != NULL;) {
        struct disk_file *file = NULL;
        if (segment_open_file(segment, &file, NULL) == HR_OK) {
            file->disk->ops->start_writeback(file);
            segment_close_file(segment);
        }
        base = segment->base + 1;
        segment_release(segment);
    }
}

enum hr_status log_journal_to(struct log *log, const struct sync_point *point, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    uint32_t from = 0;
    uint64_t base = 0;
    for (struct segment *segment; status == HR_OK && base <= point->segment_base &&
                                  (segment = next_undurable(log, base, &from)) != NULL;) {
        if (segment->base <= point->segment_base && from < end_at(segment, point).position)
            status = journal_add(&log->store->journal, segment, from,
                                 end_at(segment, point).position, err);
        base = segment->base + 1;
        segment_release(segment);
    }
    return status;
}
