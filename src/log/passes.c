/* The passes that sync many logs at once: a commit for the appends that wait, and a flush for all
 * that has changed. */
#include "base/clock.h"
#include "log/internal.h"

enum {
    /* The journal writes data twice, so more than this is synced in its own segment. */
    JOURNAL_BYTES_PER_LOG_MAX = 128 * 1024,
    /* From this many logs on, one sync of the file system is quicker than one for each. */
    SYNC_ALL_LOGS_MIN = 64,
    /* With this much unsynced, a flush does not wait for its time, so the disk never idles. */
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
