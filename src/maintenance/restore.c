#include "maintenance/restore.h"

#include <stdlib.h>

#include "catalog/catalog.h"
#include "catalog/dump.h"
#include "disk/posix.h"
#include "log/layout.h"
#include "log/log.h"
#include "maintenance/directory.h"
#include "support/inbox.h"
#include "support/workers.h"

enum {
    /* The original may have restarted since, and its clients remember epochs and producer ids. */
    LEADER_EPOCH_LEAP = 1000,
    APPENDS_PER_PASS = 1024,
    OFFSETS_BATCH_BYTES = 1 << 20,
};

static const struct directory_use target_use = {"the data directory", NULL};

/* Verifying. */

static enum hr_status read_batches(struct restore *restore, const struct manifest_log *log,
                                   const struct manifest_file *file, struct batch_walk *out,
                                   struct hr_error *err)
{
    enum hr_status status = manifest_read_file(restore->disk, file, &restore->batches, err);
    *out = batch_walk_of(buffer_bytes(&restore->batches), &restore->state, log->id, file->from,
                         file->end);
    return status;
}

static enum hr_status verify_log(struct restore *restore, const struct manifest_log *log,
                                 struct hr_error *err)
{
    for (size_t i = 0; i < log->file_count; i++) {
        struct batch_walk walk;
        enum hr_status status = read_batches(restore, log, &log->files[i], &walk, err);
        if (status != HR_OK)
            return status;
        status = batch_walk_finish(&walk, err);
        if (status != HR_OK) {
            error_prefix(err, "%s", log->files[i].name.text);
            return status;
        }
        restore->observer->advance(restore->observer, log->files[i].size, walk.records);
    }
    return HR_OK;
}

static enum hr_status verify(struct restore *restore, struct hr_error *err)
{
    struct manifest *manifest = &restore->manifest;
    enum hr_status status = manifest_load(restore->disk, manifest, err);
    if (status == HR_NOT_FOUND)
        return error_set(err, HR_DAMAGED,
                         MANIFEST_NAME " is missing: this is no backup, or it was never finished");
    if (status == HR_OK)
        status = manifest_read_file(restore->disk, &manifest->catalog, &restore->rows, err);
    if (status == HR_OK)
        status = manifest_read_file(restore->disk, &manifest->offsets, &restore->offsets, err);
    if (status != HR_OK)
        return status;
    status = contents_load_catalog(buffer_bytes(&restore->rows), manifest, &restore->state, err);
    if (status != HR_OK) {
        error_prefix(err, "%s", manifest->catalog.name.text);
        return status;
    }
    struct reader records = reader_of(buffer_bytes(&restore->offsets));
    while (reader_has_more(&records))
        reader_sized32(&records);
    if (records.failed)
        return error_set(err, HR_DAMAGED, "%s: a record is malformed", manifest->offsets.name.text);
    restore->needs_key = contents_need_key(&restore->state);
    restore->observer->begin(restore->observer, manifest_bytes(manifest));
    MAP_EACH (entry, &manifest->logs)
        if (status == HR_OK)
            status = verify_log(restore, manifest_log_of(entry), err);
    return status;
}

enum hr_status restore_open(struct restore *restore, const char *dir, struct observer *observer,
                            struct hr_error *err)
{
    *restore = (struct restore){.dir = dir, .observer = observer};
    state_init(&restore->state);
    enum hr_status status =
        disk_posix_open_as(dir, "the backup", DISK_READ_ONLY, &restore->disk, err);
    if (status != HR_OK)
        return status;
    status = verify(restore, err);
    if (status != HR_OK)
        error_prefix(err, "the backup %s", dir);
    return status;
}

void restore_close(struct restore *restore)
{
    manifest_free(&restore->manifest);
    state_free(&restore->state);
    buffer_free(&restore->rows);
    buffer_free(&restore->offsets);
    buffer_free(&restore->batches);
    disk_posix_close(restore->disk);
}

/* The logs. */

/* Appends that are queued together, so that they share their writes. */
struct pass {
    struct inbox inbox;
    struct hr_error err;
    size_t count, waiting;
    bool is_done;
    struct log_append appends[APPENDS_PER_PASS];
};

static void note_done(struct log_append *append)
{
    struct pass *pass = CONTAINER_OF(append->executor, struct pass, inbox.executor);
    pass->is_done = --pass->waiting == 0;
}

static enum hr_status pass_finish(struct pass *pass, struct hr_error *err)
{
    pass->is_done = pass->waiting == 0;
    inbox_run_until(&pass->inbox, &pass->is_done);
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < pass->count && status == HR_OK; i++)
        status = pass->appends[i].status;
    pass->count = 0;
    return status == HR_OK ? HR_OK : error_set(err, status, "%s", pass->err.message);
}

/* Borrows the batch's bytes until the pass is finished. */
static enum hr_status pass_add(struct pass *pass, struct log *log, const struct batch_walk *walk,
                               struct hr_error *err)
{
    struct log_append *append = &pass->appends[pass->count++];
    *append = (struct log_append){.envelope = walk->envelope,
                                  .body = walk->body,
                                  .is_copy = true,
                                  .executor = &pass->inbox.executor,
                                  .done = note_done,
                                  .err = &pass->err};
    pass->waiting++;
    log_append(log, append);
    return pass->count == APPENDS_PER_PASS ? pass_finish(pass, err) : HR_OK;
}

static enum hr_status append_file(struct restore *restore, struct pass *pass, struct log *log,
                                  const struct manifest_log *saved, size_t index,
                                  struct hr_error *err)
{
    struct batch_walk walk;
    enum hr_status status = read_batches(restore, saved, &saved->files[index], &walk, err);
    while (status == HR_OK && walk.rest.size > 0) {
        status = batch_walk_next(&walk, err);
        if (status == HR_OK && walk.reached > saved->start)
            status = pass_add(pass, log, &walk, err);
    }
    enum hr_status last = pass_finish(pass, status == HR_OK ? err : NULL);
    restore->observer->advance(restore->observer, saved->files[index].size, walk.records);
    return status == HR_OK ? last : status;
}

/* Of a body that the store is to give its time and epoch. */
static enum hr_status append_new(struct log *log, struct log_append append, struct hr_error *err)
{
    append.envelope.body_size = (uint32_t)append.body.size;
    append.envelope.body_checksum = checksum(append.body.data, append.body.size);
    append.envelope.offset_span = MAX(append.envelope.record_count, 1U);
    append.err = err;
    return log_append_and_wait(log, &append);
}

static enum hr_status write_log(struct restore *restore, struct store *store, struct pass *pass,
                                const struct log_config *config, struct hr_error *err)
{
    const struct manifest_log *saved = manifest_find_log(&restore->manifest, config->id);
    struct log *log = log_create(store, config);
    if (log == NULL)
        return error_no_memory(err);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < saved->file_count; i++)
        status = append_file(restore, pass, log, saved, i, err);
    /* Where the last batches have been removed, an empty one says how far the offsets had come. */
    if (status == HR_OK && log_state(log).end < saved->end)
        status = append_new(
            log, (struct log_append){.envelope.base_offset = saved->end - 1, .keep_offset = true},
            err);
    if (status == HR_OK)
        status = log_trim(log, saved->start, err);
    if (status == HR_OK && saved->end > 0)
        status = log_import_sources(log, saved->sources, err);
    log_release(log);
    return status;
}

/* Even if there are none, as any log keeps a server from taking the directory for a new one. */
static enum hr_status write_offsets(struct restore *restore, struct store *store,
                                    struct hr_error *err)
{
    struct log *log = log_create(
        store, &(struct log_config){.id = OFFSET_LOG_ID, .segment_bytes = OFFSET_SEGMENT_BYTES});
    if (log == NULL)
        return error_no_memory(err);
    struct reader records = reader_of(buffer_bytes(&restore->offsets));
    enum hr_status status;
    do {
        struct log_append append = {
            .envelope.encoding = BODY_CONSUMER_OFFSETS, .body.data = records.next, .durable = true};
        while (reader_has_more(&records) && append.body.size < OFFSETS_BATCH_BYTES) {
            append.body.size += sizeof(uint32_t) + reader_sized32(&records).size;
            append.envelope.record_count++;
        }
        status = append_new(log, append, err);
    } while (status == HR_OK && reader_has_more(&records));
    log_release(log);
    return status;
}

static enum hr_status write_partitions(struct restore *restore, struct store *store,
                                       struct hr_error *err)
{
    struct pass *pass = calloc(1, sizeof *pass);
    if (pass == NULL)
        return error_no_memory(err);
    inbox_init(&pass->inbox);
    enum hr_status status = HR_OK;
    for (const struct topic *topic = NULL;
         status == HR_OK && (topic = state_next_topic_anywhere(&restore->state, topic)) != NULL;) {
        struct log_config config = {
            .segment_bytes = (uint32_t)topic_options_get(&topic->options, TOPIC_SEGMENT_SIZE)};
        for (uint32_t id = 0; status == HR_OK && id < topic->partition_count; id++) {
            config.id = topic->partitions[id].log_id;
            status = write_log(restore, store, pass, &config, err);
        }
    }
    inbox_destroy(&pass->inbox);
    free(pass);
    return status;
}

/* Checksums and seals are bound to the cluster's id and salt, so those stay. */
static enum hr_status write_logs(struct restore *restore, struct disk *disk,
                                 const struct logger *logger, struct hr_error *err)
{
    struct workers *helper = NULL;
    enum hr_status status = workers_start("remover", 1, &helper, err);
    if (status != HR_OK)
        return status;
    struct store_config config =
        directory_store_config(disk, logger, workers_executor(helper), &restore->state.head);
    struct store *store = NULL;
    status = store_open(&config, &store, err);
    if (status == HR_OK)
        status = store_finish_recovery(store, err);
    if (status == HR_OK)
        status = store_start(store, err);
    if (status == HR_OK)
        status = write_offsets(restore, store, err);
    if (status == HR_OK)
        status = write_partitions(restore, store, err);
    enum hr_status last = store != NULL ? store_stop(store, status == HR_OK ? err : NULL) : HR_OK;
    workers_stop(helper);
    store_close(store);
    return status == HR_OK ? last : status;
}

/* The catalog. */

struct founding {
    struct catalog_job job;
    const struct restore *restore;
};

static enum hr_status plan_founding(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    const struct restore *restore = CONTAINER_OF(job, struct founding, job)->restore;
    catalog_refound(txn, &restore->state.head, buffer_bytes(&restore->rows));
    txn->head.leader_epoch += LEADER_EPOCH_LEAP;
    return HR_OK;
}

static enum hr_status write_catalog(const struct restore *restore, struct disk *disk,
                                    const struct logger *logger, struct hr_error *err)
{
    static const uint64_t capacities[RING_COUNT] = {1, 1}; /* no record is written */
    struct founding founding = {{.plan = plan_founding, .err = err}, restore};
    struct catalog *catalog = NULL;
    enum hr_status status = catalog_open(disk, logger, capacities, &catalog, err);
    if (status == HR_OK)
        status = catalog_run(catalog, &founding.job);
    catalog_close(catalog);
    return status == HR_OK ? disk_sync_dir(disk, ".", err) : status;
}

/* All in the directory is this run's, as it was empty under the lock. The catalog goes first, so
 * that it is never there without its logs. */
static enum hr_status remove_all(struct disk *disk)
{
    struct buffer names = {0};
    enum hr_status status = disk_list(disk, ".", &names, NULL);
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));)
        if (!directory_ignores(name) && strcmp(name, LAYOUT_LOGS_DIR) != 0)
            status = disk_remove(disk, name, NULL);
    buffer_free(&names);
    uint64_t *ids = NULL;
    size_t count = 0;
    if (status == HR_OK)
        status = store_list(disk, &ids, &count, NULL);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = disk_remove_dir(disk, layout_dir(ids[i]).text, NULL);
    free(ids);
    return status == HR_OK ? disk_remove(disk, LAYOUT_LOGS_DIR, NULL) : status;
}

enum hr_status restore_inspect_target(const char *data_dir, struct hr_error *err)
{
    return directory_inspect(data_dir, &target_use, err);
}

enum hr_status restore_into(struct restore *restore, const char *data_dir,
                            const struct logger *logger, struct hr_error *err)
{
    struct disk *disk = NULL;
    enum hr_status status = directory_claim(data_dir, &target_use, &disk, err);
    if (status != HR_OK)
        return status;
    restore->observer->begin(restore->observer, manifest_bytes(&restore->manifest));
    status = write_logs(restore, disk, logger, err);
    if (status == HR_OK)
        status = write_catalog(restore, disk, logger, err);
    if (status != HR_OK)
        error_prefix(err, "restore %s to %s%s", restore->dir, data_dir,
                     remove_all(disk) == HR_OK ? "" : ", which must now be emptied");
    disk_posix_close(disk);
    return status;
}
