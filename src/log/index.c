#include "log/index.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/checksum.h"
#include "log/internal.h"
#include "log/scan.h"

enum { ENTRY_BYTES = MARK_BYTES + 8, FILE_BYTES_MAX = 16 << 20 };

static uint32_t last_position(const struct index *index)
{
    return index->count > 0 ? index->marks[index->count - 1].position : SEGMENT_HEADER_BYTES;
}

static bool push(struct index *index, const struct mark *mark)
{
    if (!array_reserve(&index->marks, &index->capacity, index->count + 1, sizeof *mark))
        return false;
    index->marks[index->count++] = *mark;
    return true;
}

void index_add(struct index *index, const struct mark *mark)
{
    if (mark->position >= last_position(index) + INDEX_GAP_BYTES)
        push(index, mark);
}

bool index_find(struct segment *segment, struct seek seek, struct mark *out)
{
    struct index *index = &segment->index;
    index->used = true;
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (mark_is_past(&index->marks[middle], seek))
            high = middle;
        else
            low = middle + 1;
    }
    *out = low > 0 ? index->marks[low - 1] : mark_first(segment->base);
    return low > 0 || !index->partial || (seek.key == SEEK_OFFSET && seek.value <= segment->base);
}

static uint64_t entry_checksum(const struct segment *segment, const uint8_t *entry)
{
    return checksum_seeded(entry, MARK_BYTES, segment->seed ^ (segment->base << 20));
}

/* Takes the file's leading run of sound entries, and says whether that is all of it. A file that
 * cannot be read is as good as none. */
static bool read_file(struct segment *segment, uint32_t limit, struct index *loaded)
{
    struct buffer file = {0};
    struct disk_path path = layout_index(segment->log_id, segment_name(segment));
    if (disk_read_file(segment->store->config.disk, path.text, FILE_BYTES_MAX, &file, NULL) !=
        HR_OK)
        file.size = 0;
    for (size_t at = 0; at + ENTRY_BYTES <= file.size; at += ENTRY_BYTES) {
        struct mark mark = mark_decode(file.data + at);
        bool sound =
            load_u64(file.data + at + MARK_BYTES) == entry_checksum(segment, file.data + at);
        if (!sound || mark.position <= last_position(loaded) || mark.position >= limit ||
            !push(loaded, &mark))
            break;
    }
    loaded->saved = loaded->count;
    bool is_all = file.size == loaded->count * ENTRY_BYTES;
    buffer_free(&file);
    return is_all;
}

bool index_file_is_sound(struct segment *segment, uint32_t *sound_bytes)
{
    struct index loaded = {0};
    bool is_sound = read_file(segment, UINT32_MAX, &loaded);
    *sound_bytes = (uint32_t)(loaded.count * ENTRY_BYTES);
    free(loaded.marks);
    return is_sound;
}

static enum hr_status rebuild_rest(struct segment *segment, uint32_t limit, struct index *loaded,
                                   struct hr_error *err)
{
    struct mark mark =
        loaded->count > 0 ? loaded->marks[loaded->count - 1] : mark_first(segment->base);
    struct scan scan = {.may_block = true};
    scan_move(&scan, segment, limit);
    enum hr_status status = HR_OK;
    while (status == HR_OK && mark.position < limit &&
           last_position(loaded) + INDEX_GAP_BYTES < limit) {
        struct envelope batch;
        status = scan_envelope(&scan, &mark, &batch, err);
        if (status == HR_DAMAGED) { /* reported by the read that meets it */
            status = scan_skip_damage(&scan, &mark, err);
        } else if (status == HR_OK) {
            mark = mark_after(mark, &batch);
            if (mark.position < limit)
                index_add(loaded, &mark);
        }
    }
    scan_free(&scan);
    return status;
}

enum hr_status index_load(struct segment *segment, struct hr_error *err)
{
    struct log *log = segment->log;
    struct index *index = &segment->index;
    pthread_mutex_lock(&log->lock);
    bool partial = index->partial;
    uint32_t limit = index->count > 0 ? index->marks[0].position : segment->end.position;
    pthread_mutex_unlock(&log->lock);
    if (!partial)
        return HR_OK;

    struct index loaded = {.used = true};
    read_file(segment, limit, &loaded);
    enum hr_status status = rebuild_rest(segment, limit, &loaded, err);

    pthread_mutex_lock(&log->lock);
    if (status == HR_OK && index->partial) {
        for (size_t i = 0; i < index->count; i++)
            push(&loaded, &index->marks[i]);
        struct index replaced = *index;
        *index = loaded;
        loaded = replaced;
    }
    pthread_mutex_unlock(&log->lock);
    free(loaded.marks);
    return status;
}

/* Needs the log's lock. */
static size_t count_unsaved(const struct segment *segment)
{
    const struct index *index = &segment->index;
    size_t end = index->count;
    while (end > index->saved && index->marks[end - 1].position > segment->recorded.mark.position)
        end--;
    return end - index->saved;
}

static enum hr_status write_entries(struct segment *segment, const struct buffer *entries,
                                    size_t first, struct hr_error *err)
{
    if (entries->failed)
        return error_no_memory(err);
    struct disk_file *file = NULL;
    struct disk_path path = layout_index(segment->log_id, segment_name(segment));
    enum hr_status status = disk_open(segment->store->config.disk, path.text,
                                      first == 0 ? DISK_CREATE_EMPTY : DISK_CREATE, &file, err);
    if (status == HR_OK)
        status = disk_write(file, buffer_bytes(entries), first * ENTRY_BYTES, err);
    disk_close(file);
    return status;
}

void index_save(struct segment *segment, size_t at_least)
{
    struct log *log = segment->log;
    struct index *index = &segment->index;
    struct hr_error err;
    pthread_mutex_lock(&log->lock);
    /* A partial index begins with the mark that recovery started from, which is nothing new. */
    bool due = count_unsaved(segment) >= at_least + index->partial;
    pthread_mutex_unlock(&log->lock);
    if (!due || index_load(segment, &err) != HR_OK)
        return;

    struct buffer entries = {0};
    pthread_mutex_lock(&log->lock);
    size_t first = index->saved;
    size_t count = count_unsaved(segment);
    for (size_t i = 0; i < count; i++) {
        uint8_t entry[ENTRY_BYTES];
        mark_encode(&index->marks[first + i], entry);
        store_u64(entry + MARK_BYTES, entry_checksum(segment, entry));
        buffer_put(&entries, entry, sizeof entry);
    }
    pthread_mutex_unlock(&log->lock);

    if (write_entries(segment, &entries, first, &err) == HR_OK) {
        pthread_mutex_lock(&log->lock);
        index->saved = first + count;
        pthread_mutex_unlock(&log->lock);
    } else {
        logger_debug(segment->store->config.logger, "index not saved: %s", err.message);
    }
    buffer_free(&entries);
}

enum hr_status index_rebuild(struct segment *segment, struct hr_error *err)
{
    pthread_mutex_lock(&segment->log->lock);
    free(segment->index.marks);
    segment->index = (struct index){.partial = true};
    pthread_mutex_unlock(&segment->log->lock);
    struct disk_path path = layout_index(segment->log_id, segment_name(segment));
    enum hr_status status = disk_remove(segment->store->config.disk, path.text, err);
    if (status == HR_OK)
        status = index_load(segment, err);
    if (status == HR_OK) {
        segment->index.used = false;
        index_tidy(segment);
    }
    return status;
}

void index_tidy(struct segment *segment)
{
    index_save(segment, 1); /* it may have been rebuilt */
    struct index *index = &segment->index;
    pthread_mutex_lock(&segment->log->lock);
    if (!index->used && index->count > 0) {
        free(index->marks);
        *index = (struct index){.partial = true};
    }
    index->used = false;
    pthread_mutex_unlock(&segment->log->lock);
}
