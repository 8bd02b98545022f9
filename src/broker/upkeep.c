#include "broker/upkeep.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "broker/compactor.h"
#include "broker/internal.h"
#include "broker/retention.h"
#include "catalog/edit.h"

#define TICK_US (250 * MILLISECOND_US)
#define INDEX_IDLE_US (60 * SECOND_US)
#define MEMORY_RETURN_US (10 * SECOND_US)
#define LAG_WARNING_US (5 * SECOND_US)

static enum hr_status plan_token_sweep(struct catalog_job *job, struct txn *txn,
                                       struct hr_error *err)
{
    (void)job;
    (void)err;
    edit_delete_expired_tokens(txn);
    return HR_OK;
}

static enum hr_status plan_session_sweep(struct catalog_job *job, struct txn *txn,
                                         struct hr_error *err)
{
    (void)err;
    uint64_t timeout_us = CONTAINER_OF(job, struct chore, job)->broker->config.session_timeout_us;
    uint64_t now_us = clock_steady_us();
    edit_expire_sessions(txn, now_us - MIN(now_us, timeout_us));
    return HR_OK;
}

static void finish_catalog_chore(struct catalog_job *job, enum hr_status status)
{
    (void)status;
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct chore sweep = {.broker = chore->broker, .job.plan = plan_session_sweep};
    if (catalog_run(chore->broker->catalog, &sweep.job) != HR_OK)
        logger_debug(chore->broker->config.logger, "the end of some sessions is put off");
    sessions_retry_endings(chore->broker, false);
    sessions_review_members(chore->broker);
    handover_run(chore->broker);
    chore->busy = false;
}

static void compact_offsets(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    offset_log_compact(&chore->broker->offsets, chore->broker->catalog);
    chore->busy = false;
}

static void apply_retention(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    retention_run(chore->broker);
    chore->busy = false;
}

static void compact_topics(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    compactor_run(chore->broker);
    chore->busy = false;
}

static void tend_barriers(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    coordinator_tick(&chore->broker->coordinator);
    chore->busy = false;
}

static void free_idle_indexes(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    struct partition_list partitions = {0};
    bool listed = partition_list_add_all(&partitions, catalog_read_begin(chore->broker->catalog));
    catalog_read_end(chore->broker->catalog);
    for (size_t i = 0; listed && i < partitions.count; i++)
        log_tidy(partitions.items[i]->log);
    partition_list_free(&partitions);
    chore->busy = false;
}

/* Or each of glibc's arenas would keep the pages of its own worst moment for good. */
static void return_memory(struct task *task)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    CONTAINER_OF(task, struct chore, task)->busy = false;
}

static bool is_due(struct chore *chore, uint64_t now_us, uint64_t interval_us)
{
    if (now_us < chore->due_us || atomic_exchange(&chore->busy, true))
        return false;
    chore->due_us = now_us + interval_us;
    return true;
}

static void watch_lag(struct broker *broker)
{
    struct store_lag lag = store_lag(broker->store);
    bool lagging = lag.oldest_us >= (broker->upkeep.lagging ? 2 * SECOND_US : LAG_WARNING_US);
    if (lagging && !broker->upkeep.lagging)
        logger_warn(broker->config.logger,
                    "the disk is behind: %" PRIu64 " MiB are not synced, the oldest for %" PRIu64
                    " s",
                    lag.unsynced_bytes / MIB, lag.oldest_us / SECOND_US);
    else if (!lagging && broker->upkeep.lagging)
        logger_info(broker->config.logger, "the disk has caught up");
    broker->upkeep.lagging = lagging;
}

static void tick(struct broker *broker, uint64_t now_us)
{
    struct upkeep *upkeep = &broker->upkeep;
    struct executor *janitor = workers_executor(broker->janitor);
    if (is_due(&upkeep->catalog, now_us, 0))
        catalog_submit(broker->catalog, &upkeep->catalog.job);
    if (is_due(&upkeep->offsets, now_us, SECOND_US))
        executor_post(janitor, &upkeep->offsets.task, compact_offsets);
    if (is_due(&upkeep->retention, now_us, broker->config.retention_interval_us))
        executor_post(janitor, &upkeep->retention.task, apply_retention);
    if (is_due(&upkeep->compaction, now_us, broker->config.retention_interval_us))
        executor_post(workers_executor(broker->compactor), &upkeep->compaction.task,
                      compact_topics);
    if (is_due(&upkeep->indexes, now_us, INDEX_IDLE_US))
        executor_post(janitor, &upkeep->indexes.task, free_idle_indexes);
    if (is_due(&upkeep->memory, now_us, MEMORY_RETURN_US))
        executor_post(janitor, &upkeep->memory.task, return_memory);
    if (broker->coordinator.has_groups && is_due(&upkeep->barriers, now_us, 0))
        executor_post(workers_executor(broker->coordinator.thread), &upkeep->barriers.task,
                      tend_barriers);
    roster_tick(&broker->roster, now_us);
    watch_lag(broker);
}

static void *keep_time(void *argument)
{
    struct broker *broker = argument;
    struct upkeep *upkeep = &broker->upkeep;
    uint64_t tick_us = MIN(TICK_US, broker->config.retention_interval_us);
    pthread_mutex_lock(&upkeep->lock);
    while (!broker->stopping) {
        uint64_t now_us = clock_steady_us();
        tick(broker, now_us);
        clock_wait_until(&upkeep->wake, &upkeep->lock, now_us + tick_us);
    }
    pthread_mutex_unlock(&upkeep->lock);
    return NULL;
}

enum hr_status upkeep_start(struct broker *broker, struct hr_error *err)
{
    struct upkeep *upkeep = &broker->upkeep;
    upkeep->catalog.broker = upkeep->barriers.broker = upkeep->offsets.broker = broker;
    upkeep->retention.broker = upkeep->compaction.broker = upkeep->indexes.broker = broker;
    upkeep->memory.broker = broker;
    upkeep->catalog.job =
        (struct catalog_job){.plan = plan_token_sweep, .done = finish_catalog_chore};
    pthread_mutex_init(&upkeep->lock, NULL);
    pthread_cond_init(&upkeep->wake, NULL);
    enum hr_status status = workers_start_thread("upkeep", keep_time, broker, &upkeep->thread, err);
    upkeep->started = status == HR_OK;
    return status;
}

void upkeep_stop(struct broker *broker)
{
    struct upkeep *upkeep = &broker->upkeep;
    if (!upkeep->started)
        return;
    pthread_mutex_lock(&upkeep->lock);
    broker->stopping = true;
    pthread_cond_signal(&upkeep->wake);
    pthread_mutex_unlock(&upkeep->lock);
    pthread_join(upkeep->thread, NULL);
    pthread_cond_destroy(&upkeep->wake);
    pthread_mutex_destroy(&upkeep->lock);
}
