#include "log/segment.h"

#include <stdlib.h>

#include "log/internal.h"

struct segment *segment_new(struct log *log, struct segment_name name)
{
    struct segment *segment = calloc(1, sizeof *segment);
    if (segment == NULL)
        return NULL;
    segment->store = log->store;
    segment->log = log;
    segment->log_id = log->config.id;
    segment->seed = cluster_seed(log->store->config.cluster.salt, log->config.id);
    segment->base = name.base;
    segment->revision = name.revision;
    atomic_init(&segment->references, 1);
    cached_file_init(&segment->file, layout_segment(log->config.id, name));
    segment->end = segment->recorded.mark = mark_first(name.base);
    segment->durable_position = SEGMENT_HEADER_BYTES;
    return segment;
}

void segment_retain(struct segment *segment)
{
    atomic_fetch_add(&segment->references, 1);
}

static void remove_discarded(struct task *task)
{
    struct segment *segment = CONTAINER_OF(task, struct segment, removal);
    const struct store_config *config = &segment->store->config;
    struct hr_error err;
    if (segment_remove_files(config->disk, segment->log_id, segment_name(segment), &err) != HR_OK)
        logger_warn(config->logger, "%s; the next start tries again", err.message);
    free(segment);
}

void segment_release(struct segment *segment)
{
    if (segment == NULL || atomic_fetch_sub(&segment->references, 1) > 1)
        return;
    file_cache_forget(&segment->store->files, &segment->file);
    free(segment->index.marks);
    if (segment->discarded)
        executor_post(segment->store->config.remover, &segment->removal, remove_discarded);
    else
        free(segment);
}

void segment_trust(struct segment *segment, uint32_t from, uint32_t to)
{
    pthread_mutex_lock(&segment->log->lock);
    trust_add(&segment->trust, from, to);
    pthread_mutex_unlock(&segment->log->lock);
}

bool segment_is_trusted(struct segment *segment, uint32_t from, uint32_t to, bool must_be_cached)
{
    struct disk_file *file = NULL;
    bool cached = !must_be_cached;
    if (must_be_cached && segment_open_file(segment, &file, NULL) == HR_OK) {
        cached = file->disk->ops->is_cached(file, from, to - from);
        segment_close_file(segment);
    }
    pthread_mutex_lock(&segment->log->lock);
    if (!cached)
        trust_withdraw(&segment->trust, from);
    bool trusted = trust_covers(&segment->trust, from, to);
    pthread_mutex_unlock(&segment->log->lock);
    return trusted;
}

struct segment_identity segment_identity(const struct segment *segment)
{
    return (struct segment_identity){segment->store->config.cluster, segment->log_id,
                                     segment->base};
}

enum hr_status segment_open_file(struct segment *segment, struct disk_file **out,
                                 struct hr_error *err)
{
    enum hr_status status =
        file_cache_acquire(&segment->store->files, &segment->file, DISK_EXISTING, err);
    if (status == HR_NOT_FOUND)
        return error_set(err, HR_DAMAGED, "%s is missing", segment->file.path.text);
    if (status == HR_OK)
        *out = segment->file.file;
    return status;
}

void segment_close_file(struct segment *segment)
{
    file_cache_release(&segment->store->files, &segment->file);
}

enum hr_status segment_create_file(struct segment *segment, struct hr_error *err)
{
    struct store *store = segment->store;
    struct disk *disk = store->config.disk;
    enum hr_status status = disk_make_dir(disk, layout_dir(segment->log_id).text, err);
    if (status == HR_OK)
        status = file_cache_acquire(&store->files, &segment->file, DISK_CREATE_EMPTY, err);
    if (status != HR_OK)
        return status;
    struct segment_identity identity = segment_identity(segment);
    status = layout_write_header(segment->file.file, &identity, &segment->recorded, err);
    uint32_t size = segment->log->segment_bytes;
    if (status == HR_OK && segment->log->config.preallocate && store_has_room(store, size))
        disk->ops->allocate(segment->file.file, size);
    segment_close_file(segment);
    return status;
}

enum hr_status segment_record(struct segment *segment, const struct mark *mark, bool sealed,
                              struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    struct segment_identity identity = segment_identity(segment);
    struct segment_header header = {segment->recorded.sequence + 1, *mark, sealed};
    status = layout_write_header(file, &identity, &header, err);
    if (status == HR_OK)
        segment->recorded = header;
    if (status == HR_OK && sealed && segment->log->config.preallocate) {
        int64_t size = file->disk->ops->size(file);
        if (size > 0) /* gives back the blocks beyond the end */
            file->disk->ops->truncate(file, (uint64_t)size);
    }
    segment_close_file(segment);
    return status;
}

enum hr_status segment_remove_files(struct disk *disk, uint64_t log_id, struct segment_name name,
                                    struct hr_error *err)
{
    enum hr_status status = disk_remove(disk, layout_index(log_id, name).text, err);
    return status == HR_OK ? disk_remove(disk, layout_segment(log_id, name).text, err) : status;
}
