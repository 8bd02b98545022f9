/* Keeping a log's table of producers across restarts.
 *
 * The batches themselves are the record. A snapshot holds the table as of an offset below which all
 * is durable, and the envelopes behind it give the rest. One snapshot is saved durably before a
 * trim removes batches. Another, never synced, only keeps that reading short. Nothing is read until
 * the table is needed. */
#include "base/clock.h"
#include "log/cursor.h"
#include "log/internal.h"

/* Takes it in place of `*table` if it is sound and newer. False only if it exists but is of no use.
 */
static bool read_snapshot(struct log *log, enum layout_snapshot which, struct producers *table,
                          uint64_t *offset)
{
    struct buffer file = {0};
    struct bytes body = {0};
    uint64_t as_of = 0;
    enum hr_status status =
        layout_read_snapshot(log->store->config.disk, log->config.id, which, &file, &as_of, &body);
    if (status == HR_OK && as_of >= *offset && as_of <= log_state(log).committed) {
        struct reader encoded = reader_of(body);
        producers_free(table);
        producers_decode(table, &encoded);
        *offset = as_of;
    }
    buffer_free(&file);
    return status == HR_OK || status == HR_NOT_FOUND;
}

/* False if some batch could not be read. */
static bool replay(struct log *log, uint64_t offset, struct producers *table)
{
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, log, (struct seek){SEEK_OFFSET, offset}, true, NULL);
    bool is_whole = true;
    while (status == HR_OK || status == HR_DAMAGED) {
        status = cursor_next(&cursor, NULL);
        is_whole &= status != HR_DAMAGED;
        if (status == HR_OK && cursor.batch.producer_id != 0)
            producers_note(table, &cursor.batch);
    }
    cursor_close(&cursor);
    return is_whole && status == HR_NOT_FOUND;
}

void log_recall_producers(struct log *log)
{
    if (atomic_load(&log->knows_producers))
        return;
    struct producers table = {0};
    uint64_t offset = 0;
    bool saved_is_sound = read_snapshot(log, SNAPSHOT_SAVED, &table, &offset);
    read_snapshot(log, SNAPSHOT_CACHED, &table, &offset);
    bool is_whole =
        replay(log, offset, &table) && (saved_is_sound || offset >= log_state(log).start);
    if (!is_whole)
        producers_doubt(&table, clock_wall_us());
    producers_expire(&table, clock_wall_us());
    producers_allow_gaps(&table);
    log->producers = table; /* no append touches it until the flag is set */
    atomic_store(&log->knows_producers, true);
}

/* Returns the offset that the table is as of. */
static uint64_t capture(struct log *log, struct buffer *out, bool *is_empty)
{
    log_recall_producers(log);
    pthread_mutex_lock(&log->write_lock);
    producers_expire(&log->producers, clock_wall_us());
    producers_encode(&log->producers, out);
    *is_empty = producers_is_empty(&log->producers);
    uint64_t end = log_state(log).end;
    pthread_mutex_unlock(&log->write_lock);
    return end;
}

void log_cache_producers(struct log *log, uint64_t written)
{
    if (log->config.internal)
        return;
    struct producers_cache *cache = &log->producers_cache;
    if (cache->table.size == 0 && written >= cache->due_written) {
        bool is_empty = false;
        cache->offset = capture(log, &cache->table, &is_empty);
        cache->due_written = written + BYTES_BETWEEN_CACHES;
    }
    /* What was appended since the sync waits for the next. */
    if (cache->table.size == 0 || log_state(log).durable < cache->offset)
        return;
    struct hr_error err;
    if (!cache->table.failed &&
        layout_write_snapshot(log->store->config.disk, log->config.id, SNAPSHOT_CACHED,
                              cache->offset, buffer_bytes(&cache->table), &err) != HR_OK)
        logger_debug(log->store->config.logger, "%s", err.message);
    buffer_free(&cache->table);
}

enum hr_status log_save_producers(struct log *log, uint64_t cut_offset, struct hr_error *err)
{
    if (log->config.internal)
        return HR_OK;
    struct disk *disk = log->store->config.disk;
    bool is_cut = cut_offset != UINT64_MAX;
    if (is_cut) {
        log_recall_producers(log);
        pthread_mutex_lock(&log->write_lock);
        producers_forget_from(&log->producers, cut_offset);
        pthread_mutex_unlock(&log->write_lock);
        buffer_free(&log->producers_cache.table);
    }
    struct buffer table = {0};
    bool is_empty = false;
    uint64_t offset = capture(log, &table, &is_empty);
    enum hr_status status = table.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK && is_cut)
        status = layout_remove_snapshot(disk, log->config.id, SNAPSHOT_CACHED, err);
    if (status == HR_OK && !is_empty && log_state(log).durable < offset) {
        pthread_mutex_lock(&log->lock);
        struct sync_point point = log_sync_point(log);
        pthread_mutex_unlock(&log->lock);
        status = log_sync_to(log, &point, SYNC_FILES, err);
    }
    if (status == HR_OK && !is_empty)
        status = layout_write_snapshot(disk, log->config.id, SNAPSHOT_SAVED,
                                       MIN(offset, cut_offset), buffer_bytes(&table), err);
    buffer_free(&table);
    return status;
}
