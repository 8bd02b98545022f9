/* The store's life, its threads and its space. */
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "disk/reserve.h"
#include "log/internal.h"
#include "support/workers.h"

uint64_t store_generation(struct store *store)
{
    return atomic_load(&store->generation);
}

void store_raise_generation(struct store *store)
{
    atomic_fetch_add(&store->generation, 1);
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
