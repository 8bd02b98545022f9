#include "maintenance/backup.h"

#include <inttypes.h>

#include "disk/posix.h"
#include "maintenance/directory.h"
#include "model/change_pages.h"

#define FILE_BYTES (32 * MIB) /* only a file of one batch is larger */

/* One run. */
struct update {
    struct backup *backup;
    struct backup_source *source;
    struct observer *observer;
    struct manifest manifest;
    struct catalog_state state;
    struct buffer unwritten; /* batches of the log at hand */
};

static bool is_of_a_backup(const char *name)
{
    return strcmp(name, MANIFEST_NAME) == 0 || manifest_is_own_name(name);
}

/* The sync is for a manifest whose writer was killed before its own. */
static enum hr_status remove_unneeded(const struct backup *backup, struct hr_error *err)
{
    struct buffer names = {0};
    enum hr_status status = disk_sync_dir(backup->disk, ".", err);
    if (status == HR_OK)
        status = disk_list(backup->disk, ".", &names, err);
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));)
        if (manifest_is_own_name(name) && !manifest_names(&backup->manifest, name))
            status = disk_remove(backup->disk, name, err);
    buffer_free(&names);
    return status;
}

enum hr_status backup_open(struct backup *backup, const char *dir, struct bytes group,
                           struct hr_error *err)
{
    static const struct directory_use use = {"the backup", is_of_a_backup};
    *backup = (struct backup){.dir = dir, .group = group};
    enum hr_status status = directory_claim(dir, &use, &backup->disk, err);
    if (status != HR_OK)
        return status;
    status = manifest_load(backup->disk, &backup->manifest, err);
    struct bytes held = backup->manifest.group;
    if (status == HR_OK && !bytes_equal(held, group))
        return error_set(err, HR_IN_USE, "%s holds a backup of %s%.*s; name another directory", dir,
                         held.size > 0 ? "the barrier group " : "everything", BYTES_TEXT(held));
    if (status == HR_OK || status == HR_NOT_FOUND)
        status = remove_unneeded(backup, err);
    if (status != HR_OK)
        error_prefix(err, "back up to %s", dir);
    return status;
}

void backup_close(struct backup *backup)
{
    manifest_free(&backup->manifest);
    disk_posix_close(backup->disk);
}

/* What to copy. */

static bool is_in_place(struct disk *disk, const struct manifest_file *file)
{
    struct disk_file *opened = NULL;
    uint64_t size = 0;
    bool found = disk_open(disk, file->name.text, DISK_EXISTING, &opened, NULL) == HR_OK &&
                 disk_size(opened, &size, NULL) == HR_OK;
    disk_close(opened);
    return found && size == file->size;
}

/* Where compaction has passed the last backup's end, it may have dropped the tombstone of a record
 * that the old files hold. False if out of memory. */
static bool keep_files(const struct backup *backup, struct manifest_log *log,
                       uint64_t rewritten_end)
{
    const struct manifest_log *old = manifest_find_log(&backup->manifest, log->id);
    if (old == NULL || rewritten_end > old->end || log->end < old->end || log->start < old->start)
        return true;
    for (size_t i = 0; i < old->file_count; i++) {
        if (old->files[i].end <= log->start)
            continue;
        if (!is_in_place(backup->disk, &old->files[i])) {
            log->file_count = 0;
            return true;
        }
        if (manifest_add_file(log, old->files[i]) == NULL)
            return false;
    }
    return true;
}

static enum hr_status plan(struct update *update, struct hr_error *err)
{
    const struct backup *backup = update->backup;
    const struct hr_backup_info *info = update->source->info;
    struct manifest *manifest = &update->manifest;
    struct u128 id = u128_of_public(info->change_log_id);
    if (backup->manifest.generation > 0 && !u128_equal(id, backup->manifest.change_log_id))
        return error_set(err, HR_IN_USE,
                         "it holds a backup of another server, or of this one before it was"
                         " restored; name another directory");
    manifest_set_generation(manifest, backup->manifest.generation + 1);
    manifest->change_log_id = id;
    manifest->epoch = info->epoch;
    manifest->time_us = info->time_us;
    manifest->group = arena_bytes(&manifest->arena, backup->group);
    uint64_t bytes = 0;
    for (const struct hr_backup_log_info *given = info->logs; given != NULL; given = given->next) {
        struct manifest_log *log = manifest_add_log(
            manifest, &(struct manifest_log){.id = given->id,
                                             .stream = bytes_of_text(given->stream),
                                             .topic = bytes_of_text(given->topic),
                                             .partition = given->partition,
                                             .start = MIN(given->start_offset, given->end_offset),
                                             .end = given->end_offset,
                                             .sources = {given->sources, given->sources_size}});
        if (log == NULL && !manifest->arena.failed)
            return error_set(err, HR_MALFORMED, "the server lists a log twice");
        if (log == NULL || !keep_files(backup, log, given->rewritten_end_offset))
            return error_no_memory(err);
        uint64_t left = given->size;
        for (size_t i = 0; i < log->file_count; i++)
            left -= MIN(left, log->files[i].size);
        bytes += left;
    }
    update->observer->begin(update->observer, bytes);
    return manifest->arena.failed ? error_no_memory(err) : HR_OK;
}

/* Copying. */

static uint64_t reached_by_files(const struct manifest_log *log)
{
    return log->file_count > 0 ? log->files[log->file_count - 1].end : log->start;
}

static enum hr_status write_file(struct update *update, struct manifest_file *file,
                                 struct bytes content, struct hr_error *err)
{
    update->backup->copied_bytes += content.size;
    return manifest_write_file(update->backup->disk, file, content, err);
}

static enum hr_status write_batches(struct update *update, struct manifest_log *log, uint64_t end,
                                    struct hr_error *err)
{
    struct manifest_file *file =
        manifest_add_file(log, (struct manifest_file){.generation = update->manifest.generation,
                                                      .from = reached_by_files(log),
                                                      .end = end});
    if (file == NULL || update->unwritten.failed)
        return error_no_memory(err);
    enum hr_status status = write_file(update, file, buffer_bytes(&update->unwritten), err);
    update->unwritten.size = 0;
    return status;
}

static enum hr_status copy_some(struct update *update, struct manifest_log *log, uint64_t *offset,
                                struct hr_error *err)
{
    uint64_t from = *offset;
    struct bytes batches = {0};
    enum hr_status status = update->source->read(update->source, log->id, offset, &batches, err);
    if (status == HR_OK && (*offset <= from || *offset > log->end))
        status = error_set(err, HR_MALFORMED, "the server's reply is out of order");
    struct batch_walk walk = batch_walk_of(batches, &update->state, log->id, from, *offset);
    if (status == HR_OK)
        status = batch_walk_finish(&walk, err);
    struct buffer *unwritten = &update->unwritten;
    if (status == HR_OK && unwritten->size > 0 && unwritten->size + batches.size > FILE_BYTES)
        status = write_batches(update, log, from, err);
    if (status != HR_OK)
        return status;
    buffer_put(unwritten, batches.data, batches.size);
    update->observer->advance(update->observer, batches.size, walk.records);
    return *offset == log->end ? write_batches(update, log, log->end, err) : HR_OK;
}

static enum hr_status copy_log(struct update *update, struct manifest_log *log,
                               struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (uint64_t offset = reached_by_files(log); status == HR_OK && offset < log->end;)
        status = copy_some(update, log, &offset, err);
    if (status != HR_OK)
        error_prefix(err, "%.*s/%.*s, partition %" PRIu32, BYTES_TEXT(log->stream),
                     BYTES_TEXT(log->topic), log->partition);
    return status;
}

static enum hr_status copy_all(struct update *update, struct hr_error *err)
{
    const struct hr_backup_info *info = update->source->info;
    struct manifest *manifest = &update->manifest;
    struct bytes rows = {info->catalog, info->catalog_size};
    struct bytes offsets = {info->offsets, info->offsets_size};
    enum hr_status status = contents_load_catalog(rows, manifest, &update->state, err);
    if (status != HR_OK) {
        error_prefix(err, "the server's catalog");
        return status;
    }
    status = write_file(update, &manifest->catalog, rows, err);
    if (status == HR_OK)
        status = write_file(update, &manifest->offsets, offsets, err);
    MAP_EACH (entry, &manifest->logs)
        if (status == HR_OK)
            status = copy_log(update, manifest_log_of(entry), err);
    return status == HR_OK ? manifest_sync_files(update->backup->disk, manifest, err) : status;
}

enum hr_status backup_update(struct backup *backup, struct backup_source *source,
                             struct observer *observer, struct hr_error *err)
{
    struct update update = {.backup = backup, .source = source, .observer = observer};
    state_init(&update.state);
    enum hr_status status = plan(&update, err);
    if (status == HR_OK)
        status = copy_all(&update, err);
    /* If storing fails, either manifest may be in force, so nothing is removed. */
    if (status == HR_OK)
        status = manifest_store(backup->disk, &update.manifest, err);
    else
        (void)remove_unneeded(backup, NULL);
    if (status == HR_OK) {
        manifest_free(&backup->manifest);
        backup->manifest = update.manifest;
        backup->needs_key = contents_need_key(&update.state);
        status = remove_unneeded(backup, err);
    } else {
        manifest_free(&update.manifest);
    }
    state_free(&update.state);
    buffer_free(&update.unwritten);
    if (status != HR_OK)
        error_prefix(err, "back up to %s", backup->dir);
    return status;
}
