/* The store's life, its space, and the passes that sync many logs at once. */
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "disk/reserve.h"
#include "log/internal.h"
#include "support/workers.h"

enum {
    /* The journal writes data twice, so more than this is synced in its own segment. */
    JOURNAL_BYTES_PER_LOG_MAX = 128 * 1024,
    /* From this many logs on, one sync of the file system is quicker than one for each. */
    SYNC_ALL_LOGS_MIN = 64,
    /* With this much unsynced, a flush does not wait for its time, and so the disk is never idle.
     */
    EARLY_FLUSH_BYTES = 128 * MIB,
    HEAVY_FLUSH_BYTES = 64 * MIB,
};

static struct sync_request *request_of(struct list *pass_link)
{
    return CONTAINER_OF(pass_link, struct sync_request, pass_link);
}

void store_request_sync(struct log *log, enum sync_reason reason)
{
    struct sync_request *request = &log->requests[reason];
    if (request->queued)
        return;
    request->queued = true;
    log_retain(log);
    struct store *store = log->store;
    pthread_mutex_lock(&store->lock);
    list_append(&store->queues[reason], &request->queue_link);
    if (reason == SYNC_COMMIT)
        pthread_cond_signal(&store->wake[SYNC_COMMIT]);
    else if (store->queued_since_us == 0)
        store->queued_since_us = clock_steady_us();
    pthread_mutex_unlock(&store->lock);
}

/* Moves the queued logs to `pass`, noting where each one ends now. With `small`, those that suit
 * the journal go there instead. */
static void take_requests(struct store *store, enum sync_reason reason, struct list *pass,
                          struct list *small)
{
    struct list taken;
    list_init(&taken);
    pthread_mutex_lock(&store->lock);
    list_splice(&taken, &store->queues[reason]);
    if (reason == SYNC_FLUSH) {
        store->flushing_since_us = store->queued_since_us;
        store->queued_since_us = 0;
    }
    pthread_mutex_unlock(&store->lock);

    for (struct list *link; (link = list_shift(&taken)) != NULL;) {
        struct sync_request *request = CONTAINER_OF(link, struct sync_request, queue_link);
        struct log *log = request->log;
        pthread_mutex_lock(&log->lock);
        request->queued = false;
        request->point = log_sync_point(log);
        bool is_small = log->written - log->durable_written <= JOURNAL_BYTES_PER_LOG_MAX;
        pthread_mutex_unlock(&log->lock);
        list_append(small != NULL && is_small ? small : pass, &request->pass_link);
    }
}

/* An error is reported once, and may belong to a log of a later pass. So after the first, every
 * file is synced by itself for good: each keeps its own error. */
static bool sync_all(struct store *store)
{
    struct hr_error err;
    pthread_mutex_lock(&store->sync_all_lock);
    if (!store->sync_all_failed && disk_sync_all(store->config.disk, &err) != HR_OK) {
        store->sync_all_failed = true;
        logger_warn(store->config.logger, "%s; from now on each log is synced by itself",
                    err.message);
    }
    bool synced = !store->sync_all_failed;
    pthread_mutex_unlock(&store->sync_all_lock);
    return synced;
}

static uint64_t fresh_bytes(const struct sync_request *request)
{
    return request->point.written - request->log->flushed_written;
}

/* In a heavy flush, the logs share the cache by how much each has written. */
static void finish_flush(struct sync_request *request, uint64_t all_fresh_bytes)
{
    struct log *log = request->log;
    uint64_t cached_max = log->store->config.limits.cached_bytes_max;
    if (cached_max != 0 && all_fresh_bytes >= HEAVY_FLUSH_BYTES) {
        double share = (double)fresh_bytes(request) / (double)all_fresh_bytes;
        log_evict_behind(log, (uint64_t)(share * (double)cached_max), fresh_bytes(request));
    }
    log->flushed_written = request->point.written;
}

static void sync_pass(struct store *store, struct list *pass, enum sync_reason reason)
{
    unsigned steps = reason == SYNC_FLUSH ? SYNC_FILES | SYNC_RECORD : SYNC_FILES;
    uint64_t all_fresh_bytes = 0;
    size_t count = 0;
    LIST_EACH (link, pass) {
        count++;
        all_fresh_bytes += reason == SYNC_FLUSH ? fresh_bytes(request_of(link)) : 0;
    }
    struct hr_error err;
    if (count >= SYNC_ALL_LOGS_MIN && sync_all(store)) {
        steps &= ~(unsigned)SYNC_FILES;
    } else if (count > 1) {
        LIST_EACH (link, pass)
            log_start_writeback(request_of(link)->log);
    }
    for (struct list *link; (link = list_shift(pass)) != NULL;) {
        struct log *log = request_of(link)->log;
        pthread_mutex_lock(&log->sync_lock);
        if (log_sync_to(log, &request_of(link)->point, steps, &err) == HR_OK &&
            reason == SYNC_FLUSH)
            finish_flush(request_of(link), all_fresh_bytes);
        pthread_mutex_unlock(&log->sync_lock);
        log_release(log);
    }
}

static void flush_soon(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->flush_now = true;
    pthread_cond_signal(&store->wake[SYNC_FLUSH]);
    pthread_mutex_unlock(&store->lock);
}

bool store_add_unsynced(struct store *store, uint64_t size)
{
    uint64_t before = atomic_fetch_add(&store->unsynced_bytes, size);
    if (before / EARLY_FLUSH_BYTES != (before + size) / EARLY_FLUSH_BYTES)
        flush_soon(store);
    return before > store->config.limits.unsynced_bytes_max;
}

/* Commits logs from the front of `small` as one group. Those that it cannot are moved to `rest`. */
static void journal_group(struct store *store, struct list *small, struct list *rest)
{
    /* In this order: a flush that fails a log says so before it counts as finished. */
    uint64_t flushes_finished = atomic_load(&store->flushes_finished);
    if (atomic_load(&store->has_failure) || !journal_begin(&store->journal, flushes_finished)) {
        list_splice(rest, small);
        return;
    }
    struct hr_error err;
    struct list group;
    list_init(&group);
    while (!list_is_empty(small) && journal_has_room(&store->journal)) {
        struct sync_request *request = request_of(list_shift(small));
        bool added = log_journal_to(request->log, &request->point, &err) == HR_OK;
        list_append(added ? &group : rest, &request->pass_link);
    }
    if (journal_commit(&store->journal, atomic_load(&store->flushes_begun), &err) != HR_OK) {
        logger_warn(store->config.logger, "%s; syncing the logs themselves", err.message);
        list_splice(rest, &group);
    }
    for (struct list *link; (link = list_shift(&group)) != NULL;) {
        struct log *log = request_of(link)->log;
        log_reach(log, &request_of(link)->point);
        log_release(log);
    }
    if (store->journal.files[store->journal.current].spent)
        flush_soon(store);
}

void store_commit(struct store *store)
{
    struct list small;
    struct list large;
    list_init(&small);
    list_init(&large);
    pthread_mutex_lock(&store->commit_lock);
    take_requests(store, SYNC_COMMIT, &large, &small);
    bool has_work = !list_is_empty(&small) || !list_is_empty(&large);
    uint64_t begun_us = clock_steady_us();
    while (!list_is_empty(&small))
        journal_group(store, &small, &large);
    sync_pass(store, &large, SYNC_COMMIT);
    if (has_work)
        latencies_note(&store->timings.commits, clock_steady_us() - begun_us);
    pthread_mutex_unlock(&store->commit_lock);
}

void store_flush(struct store *store)
{
    struct list pass;
    list_init(&pass);
    pthread_mutex_lock(&store->flush_lock);
    atomic_fetch_add(&store->flushes_begun, 1);
    take_requests(store, SYNC_FLUSH, &pass, NULL);
    bool has_work = !list_is_empty(&pass);
    uint64_t begun_us = clock_steady_us();
    sync_pass(store, &pass, SYNC_FLUSH);
    if (has_work)
        latencies_note(&store->timings.flushes, clock_steady_us() - begun_us);
    atomic_fetch_add(&store->flushes_finished, 1);
    pthread_mutex_lock(&store->lock);
    store->flushing_since_us = 0;
    pthread_cond_broadcast(&store->flushed);
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->flush_lock);
}

/* By the thread, so that this flush stands in for its next one. */
void store_await_flush(struct store *store)
{
    uint64_t begun = atomic_load(&store->flushes_begun);
    flush_soon(store);
    pthread_mutex_lock(&store->lock);
    while (atomic_load(&store->flushes_finished) <= begun)
        pthread_cond_wait(&store->flushed, &store->lock);
    pthread_mutex_unlock(&store->lock);
}

uint64_t store_generation(struct store *store)
{
    return atomic_load(&store->generation);
}

void store_raise_generation(struct store *store)
{
    atomic_fetch_add(&store->generation, 1);
}

enum hr_status store_drain_journal(struct store *store, struct hr_error *err)
{
    store_flush(store);
    if (atomic_load(&store->has_failure))
        return error_set(err, HR_IO, "a log has failed, as logged before, and may not be synced");
    return journal_clear(&store->journal, err);
}

struct store_lag store_lag(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t since_us =
        store->flushing_since_us != 0 ? store->flushing_since_us : store->queued_since_us;
    pthread_mutex_unlock(&store->lock);
    return (struct store_lag){atomic_load(&store->unsynced_bytes),
                              since_us != 0 ? clock_steady_us() - since_us : 0};
}

const struct store_timings *store_timings(const struct store *store)
{
    return &store->timings;
}

bool store_has_room(struct store *store, uint64_t size)
{
    /* The file system is asked only when the estimate says no, or has wrapped below zero. */
    uint64_t floor = store->config.limits.free_bytes_min;
    uint64_t estimate = atomic_fetch_sub(&store->free_bytes, size);
    if (estimate <= INT64_MAX && estimate >= floor && estimate - floor >= size)
        return true;
    struct disk_space space;
    if (disk_space(store->config.disk, &space, NULL) != HR_OK || space.total_bytes == 0)
        return true;
    bool room = space.free_bytes >= floor && space.free_bytes - floor >= size;
    atomic_store(&store->free_bytes, room ? space.free_bytes - size : 0);
    return room;
}

static void *commit_thread(void *argument)
{
    struct store *store = argument;
    pthread_mutex_lock(&store->lock);
    while (!store->stopping) {
        if (list_is_empty(&store->queues[SYNC_COMMIT])) {
            pthread_cond_wait(&store->wake[SYNC_COMMIT], &store->lock);
            continue;
        }
        pthread_mutex_unlock(&store->lock);
        store_commit(store);
        pthread_mutex_lock(&store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

static void *flush_thread(void *argument)
{
    struct store *store = argument;
    uint64_t interval_us = store->config.limits.sync_interval_us;
    uint64_t due_us = clock_steady_us() + interval_us;
    pthread_mutex_lock(&store->lock);
    while (!store->stopping) {
        if (!store->flush_now && clock_steady_us() < due_us) {
            clock_wait_until(&store->wake[SYNC_FLUSH], &store->lock, due_us);
            continue;
        }
        store->flush_now = false;
        pthread_mutex_unlock(&store->lock);
        due_us = clock_steady_us() + interval_us;
        store_flush(store);
        reserve_refill(store->config.disk);
        atomic_store(&store->free_bytes, 0); /* so that the next append asks */
        pthread_mutex_lock(&store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

enum hr_status store_open(const struct store_config *config, struct store **out,
                          struct hr_error *err)
{
    struct store *store = calloc(1, sizeof *store);
    if (store == NULL)
        return error_no_memory(err);
    store->config = *config;
    store->journal.disk = config->disk;
    file_cache_init(&store->files, config->disk, config->limits.open_files_max);
    pthread_mutex_init(&store->commit_lock, NULL);
    pthread_mutex_init(&store->sync_all_lock, NULL);
    pthread_mutex_init(&store->flush_lock, NULL);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->flushed, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(store->queues); i++) {
        list_init(&store->queues[i]);
        pthread_cond_init(&store->wake[i], NULL);
    }
    enum hr_status status = disk_make_dir(config->disk, LAYOUT_LOGS_DIR, err);
    if (status == HR_OK)
        status = disk_sync_dir(config->disk, ".", err);
    if (status == HR_OK)
        status = ends_load(store, err);
    if (status == HR_OK)
        status = journal_replay(config, &store->failed_at_start, err);
    if (status == HR_OK)
        *out = store;
    else
        store_close(store);
    return status;
}

enum hr_status store_list(struct disk *disk, uint64_t **out, size_t *out_count,
                          struct hr_error *err)
{
    *out = NULL;
    *out_count = 0;
    size_t capacity = 0;
    struct buffer names = {0};
    enum hr_status status = disk_list(disk, LAYOUT_LOGS_DIR, &names, err);
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));) {
        uint64_t id = 0;
        if (!layout_parse_dir(name, &id))
            continue;
        if (array_reserve(out, &capacity, *out_count + 1, sizeof id))
            (*out)[(*out_count)++] = id;
        else
            status = error_no_memory(err);
    }
    buffer_free(&names);
    return status;
}

void store_remove(struct store *store, uint64_t log_id)
{
    struct hr_error err;
    if (disk_remove_dir(store->config.disk, layout_dir(log_id).text, &err) != HR_OK)
        logger_warn(store->config.logger, "%s; the next start tries again", err.message);
}

enum hr_status store_finish_recovery(struct store *store, struct hr_error *err)
{
    store_flush(store);
    enum hr_status status = journal_keep(store->config.disk, &store->failed_at_start, err);
    if (status == HR_OK)
        status = journal_clear(&store->journal, err);
    store->recovered = status == HR_OK;
    return status;
}

enum hr_status store_start(struct store *store, struct hr_error *err)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } threads[] = {{"commit", commit_thread}, {"flush", flush_thread}};
    for (; store->thread_count < ARRAY_LENGTH(threads); store->thread_count++) {
        unsigned i = store->thread_count;
        enum hr_status status =
            workers_start_thread(threads[i].name, threads[i].run, store, &store->threads[i], err);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

enum hr_status store_stop(struct store *store, struct hr_error *err)
{
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->wake[SYNC_COMMIT]);
    pthread_cond_signal(&store->wake[SYNC_FLUSH]);
    pthread_mutex_unlock(&store->lock);
    for (; store->thread_count > 0; store->thread_count--)
        pthread_join(store->threads[store->thread_count - 1], NULL);

    store_commit(store);
    pthread_mutex_lock(&store->commit_lock);
    enum hr_status status = HR_OK;
    if (store->recovered)
        status = store_drain_journal(store, err);
    else
        store_flush(store);
    pthread_mutex_unlock(&store->commit_lock);
    return status;
}

void store_close(struct store *store)
{
    if (store == NULL)
        return;
    journal_close(&store->journal);
    buffer_free(&store->failed_at_start.ids);
    buffer_free(&store->ends);
    pthread_mutex_destroy(&store->sync_all_lock);
    file_cache_destroy(&store->files);
    for (size_t i = 0; i < ARRAY_LENGTH(store->wake); i++)
        pthread_cond_destroy(&store->wake[i]);
    pthread_cond_destroy(&store->flushed);
    pthread_mutex_destroy(&store->lock);
    pthread_mutex_destroy(&store->flush_lock);
    pthread_mutex_destroy(&store->commit_lock);
    free(store);
}
