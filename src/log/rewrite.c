#include "log/rewrite.h"

#include "base/checksum.h"
#include "log/internal.h"

enum { WRITE_BYTES = 4 * MIB };

bool rewrite_choose(struct rewrite *rewrite, struct log *log, uint64_t from, uint64_t to)
{
    *rewrite = (struct rewrite){.log = log};
    uint64_t bytes = 0;
    pthread_mutex_lock(&log->sync_lock);
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->sealed_count && log->segments[i]->base < to; i++) {
        const struct segment *segment = log->segments[i];
        if (segment->end.offset <= from)
            continue;
        bytes += segment->end.position - SEGMENT_HEADER_BYTES;
        if (rewrite->segment_count > 0 && bytes > log->segment_bytes)
            break;
        if (rewrite->segment_count++ == 0)
            rewrite->base = segment->base;
        rewrite->end = segment->end.offset;
        rewrite->revision = MAX(rewrite->revision, segment->revision + 1);
    }
    pthread_mutex_unlock(&log->lock);
    pthread_mutex_unlock(&log->sync_lock);
    return rewrite->segment_count > 0;
}

struct rewrite rewrite_of_segment(const struct segment *segment, uint64_t end)
{
    return (struct rewrite){.log = segment->log,
                            .base = segment->base,
                            .end = end,
                            .segment_count = 1,
                            .revision = segment->revision + 1};
}

/* Writing. */

/* A rewrite gives space back, so it may use half of what sends may not. */
static enum hr_status check_room(const struct store *store, size_t size, struct hr_error *err)
{
    struct disk_space space;
    if (disk_space(store->config.disk, &space, NULL) != HR_OK || space.total_bytes == 0 ||
        space.free_bytes >= store->config.limits.free_bytes_min / 2 + size)
        return HR_OK;
    return error_set(err, HR_DISK_FULL, "the disk is too full to rewrite a segment");
}

static enum hr_status write_out(struct rewrite *rewrite, struct hr_error *err)
{
    struct log *log = rewrite->log;
    struct bytes data = buffer_bytes(&rewrite->unwritten);
    enum hr_status status = log_check_usable(log, err);
    if (status == HR_OK)
        status = check_room(log->store, data.size, err);
    if (status == HR_OK && rewrite->file == NULL)
        status = disk_open(log->store->config.disk, layout_rewriting(log->config.id).text,
                           DISK_CREATE_EMPTY, &rewrite->file, err);
    if (status == HR_OK)
        status = disk_write(rewrite->file, data, rewrite->segment->end.position - data.size, err);
    if (status == HR_OK) /* or the last sync would hold up the syncs that appends wait for */
        rewrite->file->disk->ops->start_writeback(rewrite->file);
    rewrite->unwritten.size = 0;
    return status;
}

/* Makes room for the batch behind the others, and counts it. `*out` lasts until the next. */
static enum hr_status extend(struct rewrite *rewrite, const struct envelope *batch, uint8_t **out,
                             struct hr_error *err)
{
    enum hr_status status =
        rewrite->unwritten.size >= WRITE_BYTES ? write_out(rewrite, err) : HR_OK;
    if (status != HR_OK)
        return status;
    if (rewrite->segment == NULL)
        rewrite->segment =
            segment_new(rewrite->log, (struct segment_name){rewrite->base, rewrite->revision});
    struct segment *segment = rewrite->segment;
    *out = buffer_extend(&rewrite->unwritten, envelope_batch_size(batch));
    if (segment == NULL || *out == NULL)
        return error_no_memory(err);
    if (envelope_batch_size(batch) > UINT32_MAX - segment->end.position)
        return error_set(err, HR_TOO_LARGE, "%s would be too large", segment->file.path.text);
    segment->end = mark_after(segment->end, batch);
    index_add(&segment->index, &segment->end);
    return HR_OK;
}

enum hr_status rewrite_add_stored(struct rewrite *rewrite, const struct envelope *batch,
                                  struct bytes stored, struct hr_error *err)
{
    uint8_t *room = NULL;
    enum hr_status status = extend(rewrite, batch, &room, err);
    if (status == HR_OK)
        memcpy(room, stored.data, stored.size);
    return status;
}

enum hr_status rewrite_add(struct rewrite *rewrite, struct envelope batch,
                           struct buffer *extensions, struct bytes body, struct hr_error *err)
{
    struct log *log = rewrite->log;
    if (log_is_encrypted(log))
        cipher_reserve(extensions);
    batch.extensions = buffer_bytes(extensions);
    uint8_t *stored = NULL;
    enum hr_status status =
        extensions->failed ? error_no_memory(err) : extend(rewrite, &batch, &stored, err);
    if (status != HR_OK)
        return status;
    if (body.size > 0)
        memcpy(stored + envelope_size(&batch), body.data, body.size);
    if (log_is_encrypted(log))
        status = cipher_encrypt(&rewrite->cipher, &log->key, &batch, stored + envelope_size(&batch),
                                err);
    else
        batch.body_checksum = checksum(body.data, body.size);
    envelope_encode(&batch, rewrite->segment->seed, stored);
    return status;
}

static enum hr_status finish_file(struct rewrite *rewrite, struct hr_error *err)
{
    struct segment *segment = rewrite->segment;
    struct segment_identity identity = segment_identity(segment);
    enum hr_status status = write_out(rewrite, err);
    for (uint64_t slot = 0; status == HR_OK && slot < 2; slot++) {
        segment->recorded = (struct segment_header){slot, segment->end, true};
        status = layout_write_header(rewrite->file, &identity, &segment->recorded, err);
    }
    segment->durable_position = segment->end.position;
    segment->full = segment->linked = true;
    return status == HR_OK ? disk_sync(rewrite->file, err) : status;
}

/* Taking the run's place. These need the sync lock. */

static enum hr_status find_run(const struct rewrite *rewrite, size_t *out, struct hr_error *err)
{
    struct log *log = rewrite->log;
    pthread_mutex_lock(&log->lock);
    enum hr_status status = log_failure(log, err);
    size_t first = 0;
    while (first < log->segment_count && log->segments[first]->base != rewrite->base)
        first++;
    if (status == HR_OK && first == log->segment_count)
        status = error_set(err, HR_CANCELLED, "the segment was removed meanwhile");
    pthread_mutex_unlock(&log->lock);
    *out = first;
    return status;
}

static enum hr_status give_name(struct rewrite *rewrite, struct hr_error *err)
{
    struct log *log = rewrite->log;
    struct disk *disk = log->store->config.disk;
    enum hr_status status = disk_rename(disk, layout_rewriting(log->config.id).text,
                                        rewrite->segment->file.path.text, err);
    if (status == HR_DISK_FULL)
        return status;
    if (status == HR_OK)
        status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
    if (status != HR_OK)
        log_fail(log, err); /* the disk may now hold either, and only recovery can tell */
    return status;
}

static void swap_in(struct rewrite *rewrite, size_t first)
{
    struct log *log = rewrite->log;
    size_t end = first + rewrite->segment_count;
    pthread_mutex_lock(&log->lock);
    for (size_t i = first; i < end; i++) {
        log->segments[i]->discarded = true;
        segment_release(log->segments[i]);
    }
    segment_retain(rewrite->segment);
    log->segments[first] = rewrite->segment;
    memmove(log->segments + first + 1, log->segments + end,
            (log->segment_count - end) * sizeof(struct segment *));
    log->segment_count -= rewrite->segment_count - 1;
    log->sealed_count -= rewrite->segment_count - 1;
    memset(log->hints, 0, sizeof log->hints);
    log_recount(log);
    pthread_mutex_unlock(&log->lock);
    index_save(rewrite->segment, 1);
}

enum hr_status rewrite_commit(struct rewrite *rewrite, uint64_t start, uint64_t horizon,
                              struct hr_error *err)
{
    struct log *log = rewrite->log;
    if (rewrite->segment == NULL || rewrite->segment->end.offset != rewrite->end)
        return error_set(err, HR_CANCELLED, "the segment was removed meanwhile");
    enum hr_status status = finish_file(rewrite, err);
    if (status != HR_OK)
        return status;
    size_t first = 0;
    pthread_mutex_lock(&log->sync_lock);
    status = log_state(log).pin < horizon ? error_set(err, HR_CANCELLED, "it was pinned meanwhile")
                                          : find_run(rewrite, &first, err);
    if (status == HR_OK)
        status = log_save_writers(log, UINT64_MAX, err);
    if (status == HR_OK)
        status = give_name(rewrite, err);
    if (status == HR_OK)
        swap_in(rewrite, first);
    if (status == HR_OK && first == 0 && log_state(log).start != start)
        status = log_renew_start(log, err);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

void rewrite_close(struct rewrite *rewrite)
{
    if (rewrite->file != NULL) {
        struct disk *disk = rewrite->file->disk;
        disk_close(rewrite->file);
        disk->ops->remove(disk, layout_rewriting(rewrite->log->config.id).text);
    }
    segment_release(rewrite->segment);
    buffer_free(&rewrite->unwritten);
    cipher_free(&rewrite->cipher);
}
