/* A log's life and its state in memory. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "log/internal.h"

struct log *log_create(struct store *store, const struct log_config *config)
{
    struct log *log = calloc(1, sizeof *log);
    if (log == NULL)
        return NULL;
    log->store = store;
    log->config = *config;
    if (config->key != NULL) {
        log->key = (struct cipher_key){*config->key, store->config.cluster.id, config->id};
        log->config.key = &log->key.key;
    }
    atomic_init(&log->references, 1);
    atomic_init(&log->segment_bytes, config->segment_bytes);
    pthread_mutex_init(&log->sync_lock, NULL);
    pthread_mutex_init(&log->write_lock, NULL);
    pthread_mutex_init(&log->lock, NULL);
    list_init(&log->queue);
    list_init(&log->waiters);
    list_init(&log->watches);
    list_init(&log->pins);
    atomic_init(&log->knows_writers, true);
    log->writers_cache.due_written = BYTES_BETWEEN_CACHES;
    log->requests[SYNC_COMMIT].log = log->requests[SYNC_FLUSH].log = log;
    return log;
}

void log_retain(struct log *log)
{
    atomic_fetch_add(&log->references, 1);
}

static void remove_deleted(struct task *task)
{
    struct log *log = CONTAINER_OF(task, struct log, task);
    store_remove(log->store, log->config.id);
    free(log);
}

void log_release(struct log *log)
{
    if (log == NULL || atomic_fetch_sub(&log->references, 1) > 1)
        return;
    atomic_fetch_sub(&log->store->unsynced_bytes, log->written - log->durable_written);
    for (size_t i = 0; i < log->segment_count; i++)
        segment_release(log->segments[i]);
    free(log->segments);
    cipher_free(&log->cipher);
    secret_key_wipe(&log->key.key);
    producers_free(&log->producers);
    sources_free(&log->sources);
    buffer_free(&log->writers_cache.table);
    free(log->failure_message);
    pthread_mutex_destroy(&log->lock);
    pthread_mutex_destroy(&log->write_lock);
    pthread_mutex_destroy(&log->sync_lock);
    if (log->deleted)
        executor_post(log->store->config.remover, &log->task, remove_deleted);
    else
        free(log);
}

/* Needs the lock. */
static void fail_waiters(struct log *log)
{
    for (struct list *link; (link = list_shift(&log->waiters)) != NULL;) {
        struct log_append *append = CONTAINER_OF(link, struct log_append, link);
        log_finish_append(append, log_failure(log, append->err));
    }
}

void log_delete(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    log->deleted = true;
    fail_waiters(log);
    log_wake_watches(log);
    pthread_mutex_unlock(&log->lock);
}

/* A full disk would tell a sender that nothing was stored, and that it will pass. */
static enum hr_status lasting_status(enum hr_status cause)
{
    if (cause == HR_NOT_FOUND)
        return HR_DAMAGED;
    return cause == HR_DISK_FULL ? HR_IO : cause;
}

void log_fail(struct log *log, const struct hr_error *cause)
{
    if (log->store->recovered)
        atomic_store(&log->store->has_failure, true);
    else
        log_ids_add(&log->store->failed_at_start, log->config.id);
    pthread_mutex_lock(&log->lock);
    bool first = log->failure == HR_OK;
    bool offline = log->offline;
    if (first) {
        log->failure = lasting_status(cause->status);
        log->failure_message = strdup(cause->message);
        /* It will never be synced, and must not hold the other logs back. */
        atomic_fetch_sub(&log->store->unsynced_bytes, log->written - log->durable_written);
        log->durable_written = log->written;
    }
    fail_waiters(log);
    pthread_mutex_unlock(&log->lock);
    if (first)
        logger_error(log->store->config.logger, "%s is %s until the server restarts: %s",
                     layout_dir(log->config.id).text, offline ? "offline" : "read-only",
                     cause->message);
}

enum hr_status log_failure(const struct log *log, struct hr_error *err)
{
    if (log->deleted)
        return error_set(err, HR_PARTITION_NOT_FOUND, "the partition was deleted or purged");
    if (log->failure == HR_OK)
        return HR_OK;
    return error_set(err, log->failure, "the partition is %s until the server restarts: %s",
                     log->offline ? "offline" : "read-only",
                     log->failure_message != NULL ? log->failure_message : "see the server's log");
}

enum hr_status log_check_usable(struct log *log, struct hr_error *err)
{
    pthread_mutex_lock(&log->lock);
    enum hr_status status = log_failure(log, err);
    pthread_mutex_unlock(&log->lock);
    return status;
}

uint64_t log_committed(const struct log *log)
{
    return log->config.persisted ? log->durable : log->end;
}

void log_wake_watches(struct log *log)
{
    uint64_t committed = log_committed(log);
    for (struct list *link = log->watches.next; link != &log->watches;) {
        struct log_watch *watch = CONTAINER_OF(link, struct log_watch, link);
        link = link->next;
        if (committed > watch->offset || log->deleted) {
            list_remove(&watch->link);
            watch->wake(watch);
        }
    }
}

void log_watch(struct log *log, struct log_watch *watch)
{
    pthread_mutex_lock(&log->lock);
    list_init(&watch->link);
    if (log_committed(log) > watch->offset || log->deleted)
        watch->wake(watch);
    else
        list_append(&log->watches, &watch->link);
    pthread_mutex_unlock(&log->lock);
}

void log_unwatch(struct log *log, struct log_watch *watch)
{
    pthread_mutex_lock(&log->lock);
    list_remove(&watch->link);
    pthread_mutex_unlock(&log->lock);
}

void log_note_boundary(struct log *log)
{
    uint64_t generation = store_generation(log->store);
    if (log->boundary_generation != generation)
        log->boundary = log->end;
    log->boundary_generation = generation;
}

uint64_t log_boundary(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    log_note_boundary(log);
    uint64_t boundary = log->boundary;
    pthread_mutex_unlock(&log->lock);
    return boundary;
}

void log_pin(struct log *log, struct log_pin *pin, uint64_t offset)
{
    pthread_mutex_lock(&log->lock);
    pin->offset = offset;
    list_append(&log->pins, &pin->link);
    pthread_mutex_unlock(&log->lock);
}

void log_unpin(struct log *log, struct log_pin *pin)
{
    pthread_mutex_lock(&log->lock);
    list_remove(&pin->link);
    pthread_mutex_unlock(&log->lock);
}

struct log_survey log_survey(struct log *log)
{
    pthread_mutex_lock(&log->sync_lock);
    struct log_state state = log_state(log);
    struct log_survey survey = {.start = state.start, .bytes = state.bytes};
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count; i++)
        if (log->segments[i]->revision > 0)
            survey.rewritten_end = log->segments[i]->end.offset;
    pthread_mutex_unlock(&log->lock);
    pthread_mutex_unlock(&log->sync_lock);
    return survey;
}

struct segment *log_last_segment(const struct log *log)
{
    return log->segment_count > 0 ? log->segments[log->segment_count - 1] : NULL;
}

struct segment *log_segment_at(struct log *log, size_t index)
{
    pthread_mutex_lock(&log->lock);
    struct segment *segment = index < log->segment_count ? log->segments[index] : NULL;
    pthread_mutex_unlock(&log->lock);
    return segment;
}

bool log_add_segment(struct log *log, struct segment *segment)
{
    if (!array_reserve(&log->segments, &log->segment_capacity, log->segment_count + 1,
                       sizeof(struct segment *)))
        return false;
    if (log->segment_count > 0)
        log_last_segment(log)->full = true;
    log->segments[log->segment_count++] = segment;
    return true;
}

void log_recount(struct log *log)
{
    if (log->segment_count > 0 && log->segments[0]->revision != log->start.segment_revision)
        log->start.skipped_records = log->start.skipped_bytes = 0;
    log->records = log->bytes = 0;
    for (size_t i = 0; i < log->segment_count; i++) {
        const struct mark *end = &log->segments[i]->end;
        log->records += end->records;
        log->bytes += end->position - SEGMENT_HEADER_BYTES;
        /* True only in recovery. Later, appends read it without the lock that is held here. */
        if (end->append_time_us > log->append_time_us)
            log->append_time_us = end->append_time_us;
    }
}

uint64_t log_id(const struct log *log)
{
    return log->config.id;
}

void log_set_segment_bytes(struct log *log, uint32_t segment_bytes)
{
    log->segment_bytes = segment_bytes;
}

int64_t log_max_record_time_us(struct log *log)
{
    int64_t latest_us = INT64_MIN;
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count; i++)
        latest_us = MAX(latest_us, log->segments[i]->end.max_record_time_us);
    pthread_mutex_unlock(&log->lock);
    return latest_us;
}

bool log_is_encrypted(const struct log *log)
{
    return log->config.key != NULL;
}

struct log_state log_state(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    struct log_state state = {
        .start = log->start.offset,
        .committed = log_committed(log),
        .durable = log->durable,
        .end = log->end,
        .records = log->records - MIN(log->records, log->start.skipped_records),
        .bytes = log->bytes - MIN(log->bytes, log->start.skipped_bytes),
        .appended_records = log->appended_records,
        .appended_bytes = log->appended_bytes,
        .append_time_us = log->append_time_us,
        .segments = (uint32_t)log->segment_count,
        .pin = LOG_NO_PIN,
        .deleted = log->deleted,
        .has_met_damage = log->has_met_damage,
        .failed = log->failure != HR_OK,
        .offline = log->offline,
    };
    LIST_EACH (link, &log->pins)
        state.pin = MIN(state.pin, CONTAINER_OF(link, struct log_pin, link)->offset);
    pthread_mutex_unlock(&log->lock);
    return state;
}

bool log_full_segment(struct log *log, size_t index, struct segment_summary *out)
{
    pthread_mutex_lock(&log->lock);
    const struct segment *segment = index < log->segment_count ? log->segments[index] : NULL;
    bool found = segment != NULL && segment->full;
    if (found) {
        uint32_t bytes = segment->end.position - SEGMENT_HEADER_BYTES;
        *out = (struct segment_summary){
            .end_offset =
                index + 1 < log->segment_count ? log->segments[index + 1]->base : log->end,
            .bytes = bytes - (index == 0 ? MIN(bytes, log->start.skipped_bytes) : 0),
            .append_time_us = segment->end.append_time_us,
        };
    }
    pthread_mutex_unlock(&log->lock);
    return found;
}

void log_tidy(struct log *log)
{
    pthread_mutex_lock(&log->sync_lock);
    for (size_t i = 0; i < log->sealed_count; i++)
        index_tidy(log_segment_at(log, i));
    if (atomic_load(&log->knows_writers)) {
        pthread_mutex_lock(&log->write_lock);
        producers_expire(&log->producers, clock_wall_us());
        pthread_mutex_unlock(&log->write_lock);
    }
    pthread_mutex_unlock(&log->sync_lock);
}
