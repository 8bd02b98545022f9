#include "log/segment.h"

#include <errno.h>
#include <stdlib.h>

#include "log/internal.h"

static struct segment *segment_of(struct source *source)
{
    return CONTAINER_OF(source, struct segment, source);
}

/* The file is opened for each call, so that slow readers hold no descriptors. */
static ssize_t move_bytes(struct segment *segment, int socket, void *out, uint64_t position,
                          size_t size)
{
    struct disk_file *file = NULL;
    if (segment_open_file(segment, &file, NULL) != HR_OK)
        return -EIO;
    const struct disk_ops *ops = file->disk->ops;
    ssize_t count = out != NULL ? ops->read(file, out, size, position)
                                : ops->send(file, socket, position, size);
    segment_close_file(segment);
    return count == 0 ? -EIO : count;
}

static ssize_t source_send(struct source *source, int socket, uint64_t position, size_t size)
{
    return move_bytes(segment_of(source), socket, NULL, position, size);
}

static ssize_t source_read(struct source *source, void *out, uint64_t position, size_t size)
{
    return move_bytes(segment_of(source), -1, out, position, size);
}

static void source_release(struct source *source)
{
    struct log *log = segment_of(source)->log;
    segment_release(segment_of(source));
    log_release(log);
}

static const struct source_ops source_ops = {source_send, source_read, source_release};

struct segment *segment_new(struct log *log, uint64_t base)
{
    struct segment *segment = calloc(1, sizeof *segment);
    if (segment == NULL)
        return NULL;
    segment->source.ops = &source_ops;
    segment->store = log->store;
    segment->log = log;
    segment->log_id = log->config.id;
    segment->base = base;
    atomic_init(&segment->references, 1);
    cached_file_init(&segment->file, layout_segment(log->config.id, base));
    segment->end = segment->recorded.mark = mark_first(base);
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
    if (segment_remove_files(config->disk, segment->log_id, segment->base, &err) != HR_OK)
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

struct source *segment_source(struct segment *segment)
{
    log_retain(segment->log);
    segment_retain(segment);
    return &segment->source;
}

struct segment_identity segment_identity(const struct segment *segment)
{
    return (struct segment_identity){segment->store->config.cluster_id, segment->log_id,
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
    const struct log_config *config = &segment->log->config;
    if (status == HR_OK && config->preallocate && store_has_room(store, config->segment_bytes))
        disk->ops->allocate(segment->file.file, config->segment_bytes);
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

enum hr_status segment_remove_files(struct disk *disk, uint64_t log_id, uint64_t base,
                                    struct hr_error *err)
{
    enum hr_status status = disk_remove(disk, layout_index(log_id, base).text, err);
    return status == HR_OK ? disk_remove(disk, layout_segment(log_id, base).text, err) : status;
}
