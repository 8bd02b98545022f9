#include "catalog/catalog.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/clock.h"
#include "catalog/apply.h"
#include "catalog/database.h"
#include "catalog/dump.h"
#include "catalog/notes.h"
#include "catalog/spare.h"
#include "catalog/witness.h"
#include "disk/reserve.h"
#include "support/workers.h"

struct catalog {
    struct disk *disk;
    const struct logger *logger;
    struct database *database;
    struct disk_file *witness;
    struct workers *thread;
    struct catalog_watcher *watcher;
    uint64_t capacities[RING_COUNT];
    bool is_sound, is_failing;
    /* What was loaded may be only in the page cache, and a spare must never get ahead of the disk.
     */
    bool is_durable;
    pthread_rwlock_t lock;
    struct catalog_state state;
};

static enum hr_status load(struct catalog *catalog, struct hr_error *err)
{
    enum hr_status status;
    do
        status = database_open(catalog->disk, &catalog->database, err);
    while (reserve_spend(catalog->disk, status));
    return status == HR_OK ? database_load(catalog->database, &catalog->state, err) : status;
}

struct refounding {
    struct catalog_job job;
    const struct spare *spare;
};

static enum hr_status plan_refounding(struct catalog_job *job, struct txn *txn,
                                      struct hr_error *err)
{
    (void)err;
    const struct spare *spare = CONTAINER_OF(job, struct refounding, job)->spare;
    catalog_refound(txn, &spare->head, spare->rows);
    return HR_OK;
}

/* The spare stays until this is done, so after a crash it begins again. */
static enum hr_status rebuild(struct catalog *catalog, const struct spare *spare,
                              const struct hr_error *cause, struct hr_error *err)
{
    database_close(catalog->database);
    catalog->database = NULL;
    state_free(&catalog->state);
    state_init(&catalog->state);
    struct disk_path kept;
    struct refounding refounding = {{.plan = plan_refounding, .err = err}, spare};
    enum hr_status status = database_set_aside(catalog->disk, &kept, err);
    if (status == HR_OK)
        status = load(catalog, err);
    if (status == HR_OK)
        status = catalog_run(catalog, &refounding.job);
    if (status == HR_OK)
        logger_error(catalog->logger,
                     "%s. It is made anew from " SPARE_PATH ", and the old is kept as %s. Only the"
                     " change log, sessions and groups' members are lost",
                     cause->message, kept.text);
    return status;
}

static enum hr_status load_or_rebuild(struct catalog *catalog, struct hr_error *err)
{
    struct hr_error cause;
    uint64_t committed = 0;
    enum hr_status status = load(catalog, &cause);
    if (status == HR_OK || status == HR_DAMAGED) {
        enum hr_status witnessed = witness_open(catalog->disk, &catalog->witness, &committed, err);
        if (witnessed != HR_OK)
            return witnessed;
    }
    uint64_t op = catalog->state.head.op;
    uint64_t spare_op = spare_peek_op(catalog->disk);
    uint64_t latest = MAX(committed, spare_op);
    catalog->is_durable = op == spare_op;
    bool is_behind = status == HR_OK && op < latest;
    if (is_behind)
        error_format(&cause, HR_DAMAGED,
                     DATABASE_PATH " ends at operation %" PRIu64 ", but %" PRIu64
                                   " were committed: it or " DATABASE_PATH
                                   "-wal is damaged, lost or an older copy",
                     op, latest);
    struct spare spare = {0};
    if ((status == HR_DAMAGED || is_behind) && spare_load(catalog->disk, &spare) &&
        spare.head.op >= committed)
        status = rebuild(catalog, &spare, &cause, err);
    else if (is_behind && op < committed)
        status = error_set(err, HR_DAMAGED,
                           "%s. To start without the later changes, delete " WITNESS_PATH,
                           cause.message);
    else if (status != HR_OK && err != NULL)
        *err = cause;
    buffer_free(&spare.file);
    return status;
}

enum hr_status catalog_open(struct disk *disk, const struct logger *logger,
                            const uint64_t capacities[RING_COUNT], struct catalog **out,
                            struct hr_error *err)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (catalog == NULL)
        return error_no_memory(err);
    catalog->disk = disk;
    catalog->logger = logger;
    memcpy(catalog->capacities, capacities, sizeof catalog->capacities);
    state_init(&catalog->state);
    pthread_rwlockattr_t preference;
    pthread_rwlockattr_init(&preference);
    pthread_rwlockattr_setkind_np(&preference, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&catalog->lock, &preference);
    pthread_rwlockattr_destroy(&preference);

    enum hr_status status = load_or_rebuild(catalog, err);
    if (status == HR_OK)
        status = disk_remove(disk, SPARE_PATH, err); /* the first commit syncs that */
    catalog->is_sound = status == HR_OK;
    if (status == HR_OK)
        database_accept(catalog->database);
    if (status == HR_OK)
        status = workers_start("catalog", 1, &catalog->thread, err);
    if (status == HR_OK)
        *out = catalog;
    else
        catalog_close(catalog);
    return status;
}

void catalog_stop(struct catalog *catalog)
{
    workers_stop(catalog->thread);
    catalog->thread = NULL;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog == NULL)
        return;
    catalog_stop(catalog);
    struct hr_error err;
    if (catalog->is_sound && catalog->is_durable && catalog->state.head.op > 0 &&
        spare_save(catalog->disk, &catalog->state, &err) != HR_OK)
        logger_info(catalog->logger, "the catalog is left without a spare: %s", err.message);
    database_close(catalog->database);
    disk_close(catalog->witness);
    state_free(&catalog->state);
    pthread_rwlock_destroy(&catalog->lock);
    free(catalog);
}

void catalog_watch(struct catalog *catalog, struct catalog_watcher *watcher)
{
    catalog->watcher = watcher;
}

static enum hr_status commit(struct catalog *catalog, struct bytes rows, struct hr_error *err)
{
    struct hr_error cause;
    enum hr_status status;
    do
        status = database_commit(catalog->database, rows, &cause);
    while (reserve_spend(catalog->disk, status));
    if (status != HR_OK && !catalog->is_failing)
        logger_error(catalog->logger, "the catalog cannot be changed: %s", cause.message);
    catalog->is_failing = status != HR_OK;
    catalog->is_durable |= status == HR_OK;
    if (status != HR_OK && err != NULL)
        *err = cause;
    return status;
}

static void apply(struct catalog *catalog, const struct txn *txn)
{
    struct reader r = reader_of(buffer_bytes(&txn->rows));
    pthread_rwlock_wrlock(&catalog->lock);
    for (struct row row; txn_next_row(&r, &row);) {
        if (!state_apply(&catalog->state, &row, catalog->watcher)) {
            /* It is on disk and cannot be undone. A restart loads it; going on would serve a lie.
             */
            logger_error(catalog->logger, "out of memory while applying a committed operation");
            abort();
        }
    }
    if (catalog->watcher != NULL && txn->notes.size + txn->handovers.size > 0)
        catalog->watcher->change_log_grew(catalog->watcher);
    pthread_rwlock_unlock(&catalog->lock);
}

enum hr_status catalog_run(struct catalog *catalog, struct catalog_job *job)
{
    struct txn txn = {.state = &catalog->state, .head = catalog->state.head};
    txn.head.op++;
    /* Always later than the last, as it tells two users with one id apart. */
    txn.head.op_time_us = MAX(txn.head.op_time_us + 1, clock_wall_us());
    job->op = 0;
    enum hr_status status = job->plan(job, &txn, job->err);
    bool changes = !job->is_trial && (txn.rows.size > 0 || txn.rows.failed);
    if (status == HR_OK && changes) {
        txn_put_notes(&txn, catalog->capacities);
        txn_put_head(&txn);
        status = txn.rows.failed ? error_no_memory(job->err)
                                 : commit(catalog, buffer_bytes(&txn.rows), job->err);
    }
    if (status == HR_OK && changes) {
        witness_note(catalog->witness, txn.head.op);
        apply(catalog, &txn);
        job->op = txn.head.op;
    }
    txn_free(&txn);
    return status;
}

static void run_submitted(struct task *task)
{
    struct catalog_job *job = CONTAINER_OF(task, struct catalog_job, task);
    job->done(job, catalog_run(job->catalog, job));
}

void catalog_submit(struct catalog *catalog, struct catalog_job *job)
{
    job->catalog = catalog;
    executor_post(workers_executor(catalog->thread), &job->task, run_submitted);
}

struct awaited_job {
    struct task task;
    struct catalog_job *job;
    enum hr_status status;
    sem_t done;
};

static void run_awaited(struct task *task)
{
    struct awaited_job *awaited = CONTAINER_OF(task, struct awaited_job, task);
    awaited->status = catalog_run(awaited->job->catalog, awaited->job);
    sem_post(&awaited->done);
}

enum hr_status catalog_run_and_wait(struct catalog *catalog, struct catalog_job *job)
{
    struct awaited_job awaited = {.job = job};
    job->catalog = catalog;
    sem_init(&awaited.done, 0, 0);
    executor_post(workers_executor(catalog->thread), &awaited.task, run_awaited);
    while (sem_wait(&awaited.done) != 0)
        continue;
    sem_destroy(&awaited.done);
    return awaited.status;
}

const struct catalog_state *catalog_read_begin(struct catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->lock);
    return &catalog->state;
}

void catalog_read_end(struct catalog *catalog)
{
    pthread_rwlock_unlock(&catalog->lock);
}

const struct catalog_state *catalog_state(struct catalog *catalog)
{
    return &catalog->state;
}
