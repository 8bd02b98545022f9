/* Starting and stopping, and keeping the partitions in step with the catalog. */
#include <stdlib.h>

#include "broker/changes.h"
#include "broker/fetch.h"
#include "broker/internal.h"
#include "broker/keyring.h"
#include "broker/read.h"
#include "catalog/edit.h"
#include "disk/reserve.h"
#include "log/ends.h"

enum { HASHER_THREADS = 2, READER_THREADS = 4, JANITOR_THREADS = 2 };

static void run_done(struct task *task)
{
    struct broker_call *call = CONTAINER_OF(task, struct broker_call, task);
    call->done(call);
}

void call_finish(struct broker_call *call, enum hr_status status)
{
    call->status = status;
    executor_post(call->executor, &call->task, run_done);
}

static void partition_added(struct catalog_watcher *watcher, struct topic *topic, uint32_t id)
{
    struct broker *broker = CONTAINER_OF(watcher, struct broker, watcher);
    topic->partitions[id].attachment =
        partition_new(broker->store, broker->config.keyring, topic, id, false);
}

static void partition_removed(struct catalog_watcher *watcher, struct topic *topic, uint32_t id)
{
    struct partition *partition = topic->partitions[id].attachment;
    if (partition == NULL)
        return;
    struct log_state log = log_state(partition->log);
    struct traffic traffic = partition_traffic(partition, &log);
    traffic_add(&topic->past_traffic, traffic);
    traffic_add(&CONTAINER_OF(watcher, struct broker, watcher)->past_traffic, traffic);
    log_delete(partition->log);
    partition_release(partition);
}

static void group_removed(struct catalog_watcher *watcher, const struct group *group)
{
    (void)watcher;
    struct consumer_key key = consumer_key_of_group(group->item.id);
    for (uint32_t id = 0; id < group->topic->partition_count; id++) {
        struct partition *partition = group->topic->partitions[id].attachment;
        if (partition == NULL)
            continue;
        pthread_mutex_lock(&partition->lock);
        struct position *position = position_find(partition, &key);
        if (position != NULL)
            position_remove(partition, position);
        pthread_mutex_unlock(&partition->lock);
    }
}

static void topic_changed(struct catalog_watcher *watcher, const struct topic *topic)
{
    fetches_wake_topic(CONTAINER_OF(watcher, struct broker, watcher), topic);
}

static void topic_configured(struct catalog_watcher *watcher, const struct topic *topic)
{
    (void)watcher;
    uint32_t segment_bytes = (uint32_t)topic_options_get(&topic->options, TOPIC_SEGMENT_SIZE);
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        struct partition *partition = topic->partitions[id].attachment;
        if (partition != NULL)
            log_set_segment_bytes(partition->log, segment_bytes);
    }
}

static void change_log_grew(struct catalog_watcher *watcher)
{
    changes_wake_all(CONTAINER_OF(watcher, struct broker, watcher));
}

/* Each is checked again as it wakes, so a right that is lost ends a wait at once. */
static void user_changed(struct catalog_watcher *watcher)
{
    struct broker *broker = CONTAINER_OF(watcher, struct broker, watcher);
    broker->user_changes++;
    fetches_wake_topic(broker, NULL);
    reads_wake_all(broker);
}

struct beginning {
    struct catalog_job job;
    struct broker *broker;
};

static enum hr_status plan_beginning(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct broker *broker = CONTAINER_OF(job, struct beginning, job)->broker;
    const struct broker_config *config = &broker->config;
    if (txn->state->head.op > 0) {
        const struct user *root = state_user(txn->state, (struct reference){.id = ROOT_USER_ID});
        if (config->unsafe_root_password != NULL &&
            password_matches(&broker->secrets, &root->password,
                             bytes_of_text(config->unsafe_root_password)))
            return error_set(err, HR_DENIED,
                             "root still has the password of --dev, and others could connect:"
                             " change it on a loopback address first, or use a new directory");
        if (config->root_password != NULL)
            logger_info(config->logger,
                        "root keeps its password: root.password is for a new directory");
        if (!config->keeps_verifiers)
            edit_forget_verifiers(txn);
        edit_restart(txn);
        return HR_OK;
    }
    struct secret_text generated = secret_generate();
    const char *password = config->root_password != NULL ? config->root_password : generated.text;
    struct password_hash hash;
    enum hr_status status = password_hash(&broker->secrets, bytes_of_text(password), &hash, err);
    if (status == HR_OK)
        status = edit_found(txn, bytes_of_text(config->root_username), &hash, err);
    if (status == HR_OK && config->root_password == NULL)
        config->show_root_password(config->root_username, password);
    explicit_bzero(&generated, sizeof generated);
    return status;
}

/* The ids of the logs that have files, and whether the catalog has each. */
struct on_disk {
    uint64_t *ids;
    size_t count;
    bool *claimed;
};

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static enum hr_status list_logs(struct broker *broker, struct on_disk *out, struct hr_error *err)
{
    free(out->ids);
    enum hr_status status = store_list(broker->config.disk, &out->ids, &out->count, err);
    if (status == HR_OK && out->count > 0)
        qsort(out->ids, out->count, sizeof *out->ids, compare_ids);
    return status;
}

static bool claim(struct on_disk *logs, uint64_t id)
{
    const uint64_t *found =
        logs->count > 0 ? bsearch(&id, logs->ids, logs->count, sizeof id, compare_ids) : NULL;
    if (found != NULL)
        logs->claimed[found - logs->ids] = true;
    return found != NULL;
}

static enum hr_status open_partitions(struct broker *broker, struct on_disk *logs,
                                      struct hr_error *err)
{
    const struct catalog_state *state = catalog_state(broker->catalog);
    logs->claimed = calloc(logs->count + 1, sizeof *logs->claimed);
    if (logs->claimed == NULL)
        return error_no_memory(err);
    for (struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic)) != NULL;) {
        for (uint32_t id = 0; id < topic->partition_count; id++) {
            struct partition_entry *entry = &topic->partitions[id];
            bool has_past =
                claim(logs, entry->log_id) || ends_find(broker->store, entry->log_id) > 0;
            entry->attachment =
                partition_new(broker->store, broker->config.keyring, topic, id, has_past);
            if (entry->attachment == NULL)
                return error_no_memory(err);
        }
    }
    for (size_t i = 0; i < logs->count; i++)
        if (!logs->claimed[i] && logs->ids[i] >= FIRST_PARTITION_LOG_ID)
            store_remove(broker->store, logs->ids[i]);
    return HR_OK;
}

static enum hr_status open_store(struct broker *broker, struct hr_error *err)
{
    const struct catalog_head *head = &catalog_state(broker->catalog)->head;
    broker->identity = (struct broker_identity){head->cluster_id, head->leader_epoch};
    struct store_config config = {.disk = broker->config.disk,
                                  .logger = broker->config.logger,
                                  .remover = workers_executor(broker->remover),
                                  .reader = workers_executor(broker->readers),
                                  .cluster = {head->cluster_id, head->cluster_salt},
                                  .leader_epoch = head->leader_epoch,
                                  .limits = broker->config.limits};
    return store_open(&config, &broker->store, err);
}

static enum hr_status recover(struct broker *broker, struct hr_error *err)
{
    const struct catalog_state *state = catalog_state(broker->catalog);
    struct beginning beginning = {{.plan = plan_beginning, .err = err}, broker};
    struct on_disk logs = {0};
    enum hr_status status = list_logs(broker, &logs, err);
    if (status == HR_OK)
        status = state_check_covers(state, logs.ids, logs.count, err);
    if (status == HR_OK)
        status = keyring_check(broker->config.keyring, state, err);
    if (status == HR_OK)
        status = catalog_run(broker->catalog, &beginning.job);
    if (status == HR_OK)
        status =
            keyring_rotate(broker->config.keyring, broker->catalog, broker->config.logger, err);
    if (status == HR_OK)
        status = open_store(broker, err);
    if (status == HR_OK)
        status = list_logs(broker, &logs, err); /* the journal may have brought some back */
    if (status == HR_OK)
        status = state_check_covers(state, logs.ids, logs.count, err);
    if (status == HR_OK)
        status = ends_check(broker->store, state->head.next_log_id, err);
    if (status == HR_OK)
        status = open_partitions(broker, &logs, err);
    free(logs.ids);
    free(logs.claimed);
    if (status == HR_OK)
        status = offset_log_open(&broker->offsets, broker->store, broker->config.logger, err);
    if (status == HR_OK)
        status = store_finish_recovery(broker->store, err);
    if (status == HR_OK)
        status = store_start(broker->store, err);
    if (status == HR_OK)
        status = offset_log_replay(&broker->offsets, state, err);
    return status == HR_OK ? roster_load(&broker->roster, state, err) : status;
}

static enum hr_status start_workers(struct broker *broker, struct hr_error *err)
{
    const struct {
        const char *name;
        unsigned threads;
        struct workers **out;
    } pools[] = {{"hasher", HASHER_THREADS, &broker->hashers},
                 {"reader", READER_THREADS, &broker->readers},
                 {"janitor", JANITOR_THREADS, &broker->janitor},
                 {"compactor", 1, &broker->compactor},
                 {"remover", 1, &broker->remover}};
    for (size_t i = 0; i < ARRAY_LENGTH(pools); i++) {
        enum hr_status status = workers_start(pools[i].name, pools[i].threads, pools[i].out, err);
        if (status != HR_OK)
            return status;
        workers_give_way(*pools[i].out);
    }
    turns_init(&broker->hashes, workers_executor(broker->hashers), HASHER_THREADS);
    return HR_OK;
}

enum hr_status broker_open(const struct broker_config *config, struct broker **out,
                           struct hr_error *err)
{
    struct broker *broker = calloc(1, sizeof *broker);
    if (broker == NULL)
        return error_no_memory(err);
    broker->config = *config;
    broker->watcher =
        (struct catalog_watcher){partition_added,  partition_removed, group_removed, topic_changed,
                                 topic_configured, change_log_grew,   user_changed};
    pthread_mutex_init(&broker->fetches_lock, NULL);
    list_init(&broker->fetches);
    list_init(&broker->reads);
    list_init(&broker->changes_waits);
    pthread_mutex_init(&broker->clients_lock, NULL);
    list_init(&broker->clients);
    list_init(&broker->failed_endings);
    broker->user_changes = 1; /* a crash may have come between a change and its review */
    roster_init(&broker->roster, broker);

    uint64_t capacities[RING_COUNT] = {[RING_RESOURCES] = config->resource_changes_max,
                                       [RING_ACTIVITY] = config->activity_changes_max};
    enum hr_status status = secrets_init(&broker->secrets, config->keeps_verifiers, err);
    if (status == HR_OK)
        status = start_workers(broker, err);
    if (status == HR_OK)
        status = catalog_open(config->disk, config->logger, capacities, &broker->catalog, err);
    if (status == HR_OK) {
        reserve_refill(config->disk); /* only now, as a directory that is refused stays untouched */
        status = recover(broker, err);
    }
    if (status == HR_OK)
        status = coordinator_start(&broker->coordinator, broker, err);
    if (status == HR_OK) {
        catalog_watch(broker->catalog, &broker->watcher);
        status = upkeep_start(broker, err);
    }
    if (status == HR_OK)
        *out = broker;
    else if (broker_close(broker, NULL) != HR_OK)
        logger_debug(config->logger, "what was recovered so far could not be synced");
    return status;
}

struct broker_identity broker_identity(const struct broker *broker)
{
    return broker->identity;
}

uint64_t broker_grant_producer_id(struct broker *broker)
{
    return (uint64_t)broker->identity.leader_epoch << 32 |
           atomic_fetch_add(&broker->producer_ids, 1);
}

bool broker_can_encrypt(const struct broker *broker)
{
    return broker->config.keyring->kek_count > 0;
}

static void note_ends(struct broker *broker)
{
    const struct catalog_state *state = catalog_state(broker->catalog);
    struct buffer rows = {0};
    ends_add(&rows, broker->offsets.log);
    for (struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic)) != NULL;) {
        for (uint32_t id = 0; id < topic->partition_count; id++) {
            const struct partition *partition = topic->partitions[id].attachment;
            if (partition != NULL)
                ends_add(&rows, partition->log);
        }
    }
    ends_save(broker->store, &rows);
}

static void release_partitions(const struct catalog_state *state)
{
    for (struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic)) != NULL;)
        for (uint32_t id = 0; id < topic->partition_count; id++)
            partition_release(topic->partitions[id].attachment);
}

enum hr_status broker_close(struct broker *broker, struct hr_error *err)
{
    bool has_run = broker->upkeep.started; /* and so has every log open */
    upkeep_stop(broker);
    coordinator_stop(&broker->coordinator);
    workers_stop(broker->hashers);
    if (broker->hashes.pool != NULL)
        turns_destroy(&broker->hashes);
    workers_stop(broker->readers);
    workers_stop(broker->janitor);
    workers_stop(broker->compactor);
    if (broker->catalog != NULL)
        catalog_stop(broker->catalog);
    sessions_retry_endings(broker, true);
    enum hr_status status = broker->store != NULL ? store_stop(broker->store, err) : HR_OK;
    if (status == HR_OK && has_run)
        note_ends(broker);
    if (broker->catalog != NULL)
        release_partitions(catalog_state(broker->catalog));
    log_release(broker->offsets.log);
    workers_stop(broker->remover);
    store_close(broker->store);
    catalog_close(broker->catalog);
    roster_destroy(&broker->roster);
    secrets_destroy(&broker->secrets);
    pthread_mutex_destroy(&broker->clients_lock);
    pthread_mutex_destroy(&broker->fetches_lock);
    free(broker);
    return status;
}
