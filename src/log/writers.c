/* Keeping a log's tables of producers and of sources across restarts.
 *
 * The batches themselves are the record. A snapshot holds the tables as of an offset below which
 * all is durable, and the envelopes behind it give the rest. One snapshot is saved durably before
 * a trim removes batches. Another, never synced, only keeps that reading short. Nothing is read
 * until a table is needed. */
#include "base/clock.h"
#include "log/cursor.h"
#include "log/internal.h"

struct tables {
    struct producers producers;
    struct sources sources;
    uint64_t offset; /* that they are as of */
    bool lacks_memory;
};

static void free_tables(struct tables *tables)
{
    producers_free(&tables->producers);
    sources_free(&tables->sources);
}

/* Takes it in place of `tables` if it is sound and newer. One that does not exist is no failure. */
static enum hr_status read_snapshot(struct log *log, enum layout_snapshot which,
                                    struct tables *tables)
{
    struct buffer file = {0};
    struct bytes body = {0};
    uint64_t as_of = 0;
    enum hr_status status =
        layout_read_snapshot(log->store->config.disk, log->config.id, which, &file, &as_of, &body);
    if (status == HR_OK && as_of >= tables->offset && as_of <= log_state(log).committed) {
        struct reader encoded = reader_of(body);
        free_tables(tables);
        tables->lacks_memory = !producers_decode(&tables->producers, &encoded) ||
                               !sources_decode(&tables->sources, &encoded);
        tables->offset = as_of;
    }
    buffer_free(&file);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

/* HR_DAMAGED if it has passed over some batch. */
static enum hr_status replay(struct log *log, struct tables *tables)
{
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, log, (struct seek){SEEK_OFFSET, tables->offset}, true, NULL);
    enum hr_status result = HR_OK;
    while (status == HR_OK || status == HR_DAMAGED) {
        status = cursor_next(&cursor, NULL);
        if (status == HR_DAMAGED) {
            result = HR_DAMAGED;
            sources_doubt(&tables->sources);
        }
        if (status == HR_OK && cursor.batch.producer_id != 0)
            tables->lacks_memory |= !producers_note(&tables->producers, &cursor.batch);
        if (status == HR_OK)
            tables->lacks_memory |= !sources_note(&tables->sources, &cursor.batch, 0);
    }
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? result : status;
}

static bool has_every_batch_from(struct log *log, uint64_t offset)
{
    pthread_mutex_lock(&log->lock);
    bool has_all = offset >= log->start.offset;
    for (size_t i = 0; i < log->segment_count; i++)
        has_all &= log->segments[i]->revision == 0 || log->segments[i]->end.offset <= offset;
    pthread_mutex_unlock(&log->lock);
    return has_all;
}

static bool may_pass(enum hr_status status)
{
    return status != HR_OK && status != HR_DAMAGED && status != HR_UNSUPPORTED;
}

/* A doubt stops a source for good, and lets a Kafka producer's retry in twice. So it is only for
 * damage. */
static enum hr_status read_tables(struct log *log, struct tables *tables)
{
    enum hr_status saved = read_snapshot(log, SNAPSHOT_SAVED, tables);
    read_snapshot(log, SNAPSHOT_CACHED, tables);
    bool has_lost_some = saved != HR_OK && !has_every_batch_from(log, tables->offset);
    if (has_lost_some && may_pass(saved))
        return saved;
    enum hr_status replayed = replay(log, tables);
    if (tables->lacks_memory)
        return HR_NO_MEMORY;
    if (may_pass(replayed))
        return replayed;
    if (has_lost_some || replayed != HR_OK)
        producers_doubt(&tables->producers, clock_wall_us());
    if (has_lost_some)
        sources_doubt(&tables->sources);
    return HR_OK;
}

enum hr_status log_recall_writers(struct log *log, struct hr_error *err)
{
    if (atomic_load(&log->knows_writers))
        return HR_OK;
    struct tables tables = {0};
    enum hr_status status = read_tables(log, &tables);
    if (status != HR_OK) {
        free_tables(&tables);
        return error_set(err, status, "%s: its producers and sources cannot be read: %s",
                         layout_dir(log->config.id).text,
                         status == HR_NO_MEMORY ? "out of memory" : "the disk has failed");
    }
    producers_expire(&tables.producers, clock_wall_us());
    producers_allow_gaps(&tables.producers);
    pthread_mutex_lock(&log->write_lock);
    tables.producers.refusals = log->producers.refusals;
    log->producers = tables.producers;
    log->sources = tables.sources;
    pthread_mutex_unlock(&log->write_lock);
    atomic_store(&log->knows_writers, true);
    return HR_OK;
}

static enum hr_status need_sources(struct log *log, struct hr_error *err)
{
    enum hr_status status = log_check_usable(log, err);
    if (status != HR_OK || atomic_load(&log->knows_writers))
        return status;
    pthread_mutex_lock(&log->sync_lock);
    status = log_recall_writers(log, err);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

enum hr_status log_claim(struct log *log, struct source_claim *claim, struct hr_error *err)
{
    enum hr_status status = need_sources(log, err);
    if (status != HR_OK)
        return status;
    pthread_mutex_lock(&log->write_lock);
    status = sources_claim(&log->sources, claim, err);
    claim->end = log_state(log).end;
    pthread_mutex_unlock(&log->write_lock);
    return status;
}

enum hr_status log_export_sources(struct log *log, uint64_t boundary, struct buffer *out,
                                  struct hr_error *err)
{
    if (has_every_batch_from(log, 0))
        return HR_OK;
    pthread_mutex_lock(&log->sync_lock);
    enum hr_status status = log_recall_writers(log, err);
    pthread_mutex_lock(&log->write_lock);
    sources_encode(&log->sources, boundary, out);
    pthread_mutex_unlock(&log->write_lock);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

enum hr_status log_import_sources(struct log *log, struct bytes exported, struct hr_error *err)
{
    if (exported.size == 0)
        return HR_OK;
    struct reader encoded = reader_of(exported);
    pthread_mutex_lock(&log->sync_lock);
    pthread_mutex_lock(&log->write_lock);
    sources_free(&log->sources);
    enum hr_status status = sources_decode(&log->sources, &encoded) ? HR_OK : error_no_memory(err);
    pthread_mutex_unlock(&log->write_lock);
    buffer_free(&log->writers_cache.table);
    if (status == HR_OK)
        status =
            layout_remove_snapshot(log->store->config.disk, log->config.id, SNAPSHOT_CACHED, err);
    if (status == HR_OK)
        status = log_save_writers(log, UINT64_MAX, err);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

/* Returns the offset that the tables are as of. */
static uint64_t capture(struct log *log, struct buffer *out, bool *is_empty)
{
    pthread_mutex_lock(&log->write_lock);
    producers_expire(&log->producers, clock_wall_us());
    producers_encode(&log->producers, out);
    size_t size_without_sources = out->size;
    sources_encode(&log->sources, UINT64_MAX, out);
    *is_empty = producers_is_empty(&log->producers) && out->size == size_without_sources;
    uint64_t end = log_state(log).end;
    pthread_mutex_unlock(&log->write_lock);
    return end;
}

void log_cache_writers(struct log *log, uint64_t written)
{
    if (log->config.internal)
        return;
    struct writers_cache *cache = &log->writers_cache;
    if (cache->table.size == 0 && written >= cache->due_written) {
        bool is_empty = false;
        if (log_recall_writers(log, NULL) == HR_OK)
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

enum hr_status log_save_writers(struct log *log, uint64_t cut_offset, struct hr_error *err)
{
    if (log->config.internal)
        return HR_OK;
    enum hr_status status = log_recall_writers(log, err);
    if (status != HR_OK)
        return status;
    struct disk *disk = log->store->config.disk;
    bool is_cut = cut_offset != UINT64_MAX;
    if (is_cut) {
        pthread_mutex_lock(&log->write_lock);
        producers_forget_from(&log->producers, cut_offset);
        sources_forget_from(&log->sources, cut_offset);
        pthread_mutex_unlock(&log->write_lock);
        buffer_free(&log->writers_cache.table);
    }
    struct buffer table = {0};
    bool is_empty = false;
    uint64_t offset = capture(log, &table, &is_empty);
    status = table.failed ? error_no_memory(err) : HR_OK;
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
