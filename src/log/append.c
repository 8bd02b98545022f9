/* Appends. Callers only queue; one task at a time writes the queue, on the executor of the request
 * at its front. So no loop waits for another's write, and small appends share a system call. */
#include <assert.h>
#include <inttypes.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "disk/reserve.h"
#include "log/internal.h"
#include "support/inbox.h"

enum { RUN_BATCHES_MAX = 256 };

/* Consecutive appends that go into one segment with one write. */
struct run {
    struct segment *segment;
    struct mark before, after;
    struct log_append *appends[RUN_BATCHES_MAX];
    size_t count;
    size_t envelope_bytes;
};

static struct log_append *first_of(struct list *appends)
{
    return CONTAINER_OF(appends->next, struct log_append, link);
}

static void run_done(struct task *task)
{
    struct log_append *append = CONTAINER_OF(task, struct log_append, task);
    append->done(append);
}

void log_finish_append(struct log_append *append, enum hr_status status)
{
    append->status = status;
    executor_post(append->executor, &append->task, run_done);
}

/* Needs the lock. */
static void finish_when_durable(struct log *log, struct log_append *append)
{
    enum hr_status status = log_failure(log, append->err);
    append->ticket = log->written;
    if (status != HR_OK || append->ticket <= log->durable_written) {
        log_finish_append(append, status);
        return;
    }
    list_append(&log->waiters, &append->link);
    store_request_sync(log, SYNC_COMMIT);
}

/* As in Iggy, the batch that fills a segment is its last, unless it would fill one alone. */
static bool fits(const struct log *log, const struct mark *end, const struct log_append *append)
{
    uint32_t used = end->position - SEGMENT_HEADER_BYTES;
    uint32_t bytes_max = log->segment_bytes;
    return used == 0 || (used < bytes_max && envelope_batch_size(&append->envelope) <= bytes_max);
}

static bool has_checkpoint(const struct log_append *append)
{
    struct checkpoint checkpoint;
    return !append->is_copy && checkpoint_find(&append->envelope, &checkpoint);
}

static enum hr_status admit(struct log *log, const struct log_append *append, uint64_t end_offset)
{
    const struct envelope *batch = &append->envelope;
    if (has_checkpoint(append)) {
        enum hr_status status = sources_admit(&log->sources, batch, append->turn, append->err);
        if (status != HR_OK)
            return status;
    }
    if ((append->keep_offset || append->is_copy) &&
        (batch->base_offset < end_offset || batch->base_offset > INT64_MAX))
        return error_set(append->err, HR_INVALID_OFFSET,
                         "cannot append at offset %" PRIu64 " to a log that ends at %" PRIu64,
                         batch->base_offset, end_offset);
    if (!log->config.internal && !store_has_room(log->store, envelope_batch_size(batch)))
        return error_set(append->err, HR_DISK_FULL, "the disk is nearly full (storage.min_free)");
    if (batch->producer_id != 0 && !producers_make_room(&log->producers, batch->producer_id))
        return error_no_memory(append->err);
    return HR_OK;
}

static bool may_try_again(const struct log *log, enum hr_status status)
{
    return log->config.internal && reserve_spend(log->store->config.disk, status);
}

/* Finds or creates the segment for the next batch. */
static enum hr_status begin_run(struct log *log, const struct log_append *append, struct run *run)
{
    pthread_mutex_lock(&log->lock);
    enum hr_status status = log_failure(log, append->err);
    struct segment *last = log_last_segment(log);
    bool usable = last != NULL && !last->full && fits(log, &last->end, append);
    run->segment = usable ? last : NULL;
    run->before = usable ? last->end : mark_first(log->end);
    pthread_mutex_unlock(&log->lock);
    run->after = run->before;
    run->count = run->envelope_bytes = 0;
    if (status == HR_OK)
        status = admit(log, append, run->before.offset);
    if (status != HR_OK || usable)
        return status;

    struct segment *segment = segment_new(log, (struct segment_name){.base = run->before.offset});
    if (segment == NULL)
        return error_no_memory(append->err);
    do
        status = segment_create_file(segment, append->err);
    while (may_try_again(log, status));
    pthread_mutex_lock(&log->lock);
    if (status == HR_OK && !log_add_segment(log, segment))
        status = error_no_memory(append->err);
    if (status != HR_OK && log->segment_count > 0)
        log_last_segment(log)->full = true; /* a file with the next name may exist now */
    pthread_mutex_unlock(&log->lock);
    if (status == HR_OK)
        run->segment = segment;
    else
        segment_release(segment);
    return status;
}

/* Whether a batch behind the first can be written with the run. The tables do not know the run's
 * own batches yet. */
static bool may_join(struct log *log, const struct run *run, const struct log_append *append)
{
    if (run->count == RUN_BATCHES_MAX || append->is_barrier || !fits(log, &run->after, append))
        return false;
    for (size_t i = has_checkpoint(append) ? run->count : 0; i-- > 0;)
        if (has_checkpoint(run->appends[i]))
            return false;
    uint64_t producer_id = append->is_copy ? 0 : append->envelope.producer_id;
    for (size_t i = run->count; producer_id != 0 && i-- > 0;)
        if (run->appends[i]->envelope.producer_id == producer_id)
            return producers_is_next(&run->appends[i]->envelope, &append->envelope) &&
                   admit(log, append, run->after.offset) == HR_OK;
    uint64_t stored_at = UINT64_MAX;
    if (producer_id != 0 && (producers_judge(&log->producers, &append->envelope,
                                             append->not_before_us, &stored_at, NULL) != HR_OK ||
                             stored_at != UINT64_MAX))
        return false;
    return admit(log, append, run->after.offset) == HR_OK;
}

static void fill_run(struct log *log, struct list *appends, struct run *run)
{
    uint64_t now_us = MAX(clock_wall_us(), log->append_time_us); /* only writers change it */
    struct log_append *append = first_of(appends);
    do {
        list_shift(appends);
        struct envelope *batch = &append->envelope;
        if (!append->keep_offset && !append->is_copy)
            batch->base_offset = run->after.offset;
        if (!append->is_copy) {
            batch->append_time_us = now_us;
            batch->leader_epoch = log->store->config.leader_epoch;
        }
        if (append->stamp != NULL)
            append->stamp(append);
        run->after = mark_after(run->after, batch);
        run->envelope_bytes += envelope_size(batch);
        run->appends[run->count++] = append;
        append = list_is_empty(appends) ? NULL : first_of(appends);
    } while (append != NULL && may_join(log, run, append));
}

/* Only now, as the tag covers the offset. */
static enum hr_status encrypt_run(struct log *log, const struct run *run, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; log_is_encrypted(log) && status == HR_OK && i < run->count; i++)
        if (!run->appends[i]->is_copy)
            status = cipher_encrypt(&log->cipher, &log->key, &run->appends[i]->envelope,
                                    (uint8_t *)run->appends[i]->body.data, err);
    return status;
}

static enum hr_status write_run(struct log *log, const struct run *run, struct hr_error *err)
{
    struct buffer envelopes = {0};
    if (!buffer_reserve(&envelopes, run->envelope_bytes))
        return error_no_memory(err);
    struct iovec parts[2 * RUN_BATCHES_MAX];
    uint8_t *at = envelopes.data;
    for (size_t i = 0; i < run->count; i++) {
        const struct log_append *append = run->appends[i];
        envelope_encode(&append->envelope, run->segment->seed, at);
        parts[2 * i] = (struct iovec){at, envelope_size(&append->envelope)};
        parts[2 * i + 1] = (struct iovec){(void *)append->body.data, append->body.size};
        at += parts[2 * i].iov_len;
    }
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(run->segment, &file, err);
    if (status == HR_OK) {
        status = disk_write_parts(file, parts, (int)(2 * run->count), run->before.position, err);
        /* Refused batches that were written whole would otherwise come back after a restart. */
        struct hr_error cause;
        if (status != HR_OK && disk_truncate(file, run->before.position, &cause) != HR_OK)
            log_fail(log, &cause);
        segment_close_file(run->segment);
    }
    buffer_free(&envelopes);
    return status;
}

static void publish_run(struct log *log, const struct run *run)
{
    struct segment *segment = run->segment;
    uint32_t size = run->after.position - run->before.position;
    for (size_t i = 0; i < run->count; i++)
        if (run->appends[i]->envelope.producer_id != 0)
            producers_note(&log->producers, &run->appends[i]->envelope);
    pthread_mutex_lock(&log->lock);
    log_note_boundary(log);
    log->written += size;
    log->bytes += size;
    log->records += run->after.records - run->before.records;
    log->appended_bytes += size;
    log->appended_records += run->after.records - run->before.records;
    log->end = run->after.offset;
    log->append_time_us = run->after.append_time_us;
    trust_add(&segment->trust, run->before.position, run->after.position);
    store_request_sync(log, SYNC_FLUSH);
    bool behind = store_add_unsynced(log->store, size);
    for (size_t i = 0; i < run->count; i++) {
        struct log_append *append = run->appends[i];
        segment->end = mark_after(segment->end, &append->envelope);
        index_add(&segment->index, &segment->end);
        sources_note(&log->sources, &append->envelope, log->boundary);
        if (log->config.persisted || append->durable || behind)
            finish_when_durable(log, append);
        else
            log_finish_append(append, log_failure(log, append->err));
    }
    log_wake_watches(log);
    pthread_mutex_unlock(&log->lock);
}

/* Ends the first append if there is nothing to write for it. */
static bool finish_without_writing(struct log *log, struct list *appends)
{
    struct log_append *append = first_of(appends);
    uint64_t stored_at = UINT64_MAX;
    enum hr_status status = HR_OK;
    if (!append->is_barrier && !append->is_copy && append->envelope.producer_id != 0)
        status = producers_judge(&log->producers, &append->envelope, append->not_before_us,
                                 &stored_at, append->err);
    if (!append->is_barrier && status == HR_OK && stored_at == UINT64_MAX)
        return false;
    list_shift(appends);
    append->envelope.base_offset = stored_at;
    pthread_mutex_lock(&log->lock);
    if (status == HR_OK && (append->is_barrier || append->durable || log->config.persisted))
        finish_when_durable(log, append);
    else
        log_finish_append(append, status != HR_OK ? status : log_failure(log, append->err));
    pthread_mutex_unlock(&log->lock);
    return true;
}

/* Needs the write lock. */
static void refuse(struct log *log, struct log_append *append, enum hr_status status)
{
    if (append->envelope.producer_id != 0 && !append->is_copy)
        producers_note_refusal(&log->producers, &append->envelope);
    log_finish_append(append, status);
}

/* Takes at least one append off the list, and sees it on its way. */
static void write_some(struct log *log, struct list *appends)
{
    struct log_append *first = first_of(appends);
    if (finish_without_writing(log, appends))
        return;
    struct run run;
    enum hr_status status = begin_run(log, first, &run);
    if (status != HR_OK) {
        list_shift(appends);
        refuse(log, first, status);
        return;
    }
    fill_run(log, appends, &run);
    struct hr_error err;
    status = encrypt_run(log, &run, &err);
    if (status == HR_OK) {
        do
            status = write_run(log, &run, &err);
        while (may_try_again(log, status));
    }
    if (status == HR_OK) {
        publish_run(log, &run);
        return;
    }
    for (size_t i = 0; i < run.count; i++) {
        if (run.appends[i]->err != NULL)
            *run.appends[i]->err = err;
        refuse(log, run.appends[i], status);
    }
}

static void write_queue(struct task *task);

/* Needs both locks. Stored blindly, a retry could be stored twice. */
static void refuse_producers(struct log *log, enum hr_status status, const struct hr_error *cause)
{
    struct list appends;
    list_init(&appends);
    list_splice(&appends, &log->queue);
    while (!list_is_empty(&appends)) {
        struct log_append *append = first_of(&appends);
        list_shift(&appends);
        if (append->envelope.producer_id == 0)
            list_append(&log->queue, &append->link);
        else
            refuse(log, append, error_set(append->err, status, "%s", cause->message));
    }
}

/* Needs the lock, and gives it up. Passing the turn on keeps any loop from writing for the others.
 */
static void pass_turn_on(struct log *log)
{
    bool more = !list_is_empty(&log->queue);
    log->write_posted = more;
    if (more)
        executor_post(first_of(&log->queue)->executor, &log->task, write_queue);
    pthread_mutex_unlock(&log->lock);
    if (!more)
        log_release(log);
}

/* Holds the turn to write, so that the appends keep their order. */
static void recall_writers(struct task *task)
{
    struct log *log = CONTAINER_OF(task, struct log, task);
    pthread_mutex_lock(&log->sync_lock);
    struct hr_error err;
    enum hr_status status = log_recall_writers(log, &err);
    pthread_mutex_unlock(&log->sync_lock);
    pthread_mutex_lock(&log->write_lock);
    pthread_mutex_lock(&log->lock);
    if (status != HR_OK)
        refuse_producers(log, status, &err);
    pthread_mutex_unlock(&log->write_lock);
    pass_turn_on(log);
}

/* Needs the lock. */
static bool lacks_producers(struct log *log)
{
    if (atomic_load(&log->knows_writers))
        return false;
    LIST_EACH (link, &log->queue)
        if (CONTAINER_OF(link, struct log_append, link)->envelope.producer_id != 0)
            return true;
    return false;
}

static void write_queue(struct task *task)
{
    struct log *log = CONTAINER_OF(task, struct log, task);
    struct list appends;
    list_init(&appends);
    pthread_mutex_lock(&log->write_lock);
    pthread_mutex_lock(&log->lock);
    bool must_recall = lacks_producers(log);
    if (!must_recall)
        list_splice(&appends, &log->queue);
    pthread_mutex_unlock(&log->lock);
    while (!list_is_empty(&appends))
        write_some(log, &appends);
    pthread_mutex_unlock(&log->write_lock);
    if (must_recall) {
        executor_post(log->store->config.reader, &log->task, recall_writers);
        return;
    }
    pthread_mutex_lock(&log->lock);
    pass_turn_on(log);
}

static void enqueue(struct log *log, struct log_append *append)
{
    pthread_mutex_lock(&log->lock);
    list_append(&log->queue, &append->link);
    if (!log->write_posted) {
        log->write_posted = true;
        log_retain(log);
        executor_post(append->executor, &log->task, write_queue);
    }
    pthread_mutex_unlock(&log->lock);
}

void log_append(struct log *log, struct log_append *append)
{
    assert(append->body.size == append->envelope.body_size);
    append->is_barrier = false;
    enqueue(log, append);
}

void log_barrier(struct log *log, struct log_append *append)
{
    append->is_barrier = true;
    enqueue(log, append);
}

struct awaited_append {
    struct log_append append;
    bool done;
};

static void note_done(struct log_append *append)
{
    CONTAINER_OF(append, struct awaited_append, append)->done = true;
}

enum hr_status log_append_and_wait(struct log *log, struct log_append *append)
{
    struct inbox inbox;
    inbox_init(&inbox);
    struct awaited_append awaited = {.append = *append};
    awaited.append.executor = &inbox.executor;
    awaited.append.done = note_done;
    log_append(log, &awaited.append);
    inbox_run_until(&inbox, &awaited.done);
    inbox_destroy(&inbox);
    append->envelope = awaited.append.envelope;
    return awaited.append.status;
}

enum hr_status log_prepare_body(const struct log *log, struct log_append *append,
                                struct buffer *extensions, struct hr_error *err)
{
    if (log_is_encrypted(log))
        cipher_reserve(extensions);
    else
        append->envelope.body_checksum = checksum(append->body.data, append->body.size);
    append->envelope.extensions = buffer_bytes(extensions);
    return extensions->failed ? error_no_memory(err) : HR_OK;
}
