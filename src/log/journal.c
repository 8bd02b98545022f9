#include "log/journal.h"

#include <errno.h>
#include <stdlib.h>

#include "base/random.h"
#include "log/journal_format.h"
#include "log/segment.h"

#define FILE_BYTES (16 * MIB)
#define GROUP_BYTES (4 * MIB)
#define GROWTH_BYTES (256 * KIB)

bool journal_begin(struct journal *journal, uint64_t flushes_finished)
{
    struct journal_file *file = &journal->files[journal->current];
    if (file->spent) {
        file = &journal->files[!journal->current];
        if (flushes_finished < file->flushes_needed)
            return false;
        journal->current = !journal->current;
        file->spent = false;
        file->size = 0;
    }
    journal->group.size = 0;
    journal->group.failed = false;
    if (file->size > 0)
        return true;
    random_fill(&file->salt, sizeof file->salt);
    journal_put_header(&journal->group, file->salt);
    return true;
}

bool journal_has_room(const struct journal *journal)
{
    return journal->group.size < GROUP_BYTES;
}

enum hr_status journal_add(struct journal *journal, struct segment *segment, uint32_t from,
                           uint32_t to, struct hr_error *err)
{
    uint32_t size = to - from;
    if (!buffer_reserve(&journal->group, (size_t)JOURNAL_RECORD_HEADER_BYTES + size))
        return error_no_memory(err);
    uint8_t *record = journal->group.data + journal->group.size;
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    size_t found = 0;
    status = disk_read(file, record + JOURNAL_RECORD_HEADER_BYTES, size, from, &found, err);
    segment_close_file(segment);
    if (status == HR_OK && found < size)
        status = error_set(err, HR_DAMAGED, "%s has been cut short", segment->file.path.text);
    if (status != HR_OK)
        return status;
    journal_seal_record(
        record, &(struct journal_record){segment->log_id, segment->base, from, {.size = size}},
        journal->files[journal->current].salt);
    journal->group.size += JOURNAL_RECORD_HEADER_BYTES + size;
    return HR_OK;
}

static enum hr_status create_file(struct journal *journal, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status =
        disk_open(journal->disk, journal_path(journal->current).text, DISK_CREATE, &file, err);
    if (status == HR_OK)
        status = disk_sync_dir(journal->disk, ".", err);
    if (status == HR_OK)
        journal->files[journal->current].file = file;
    else
        disk_close(file);
    return status;
}

/* A sync that finds the file's length and blocks unchanged has no metadata to write. */
static void grow_ahead(struct journal_file *file, uint64_t end)
{
    if (end <= file->length)
        return;
    struct bytes zeros = {calloc(1, GROWTH_BYTES), GROWTH_BYTES};
    bool has_grown = zeros.data != NULL && disk_write(file->file, zeros, end, NULL) == HR_OK;
    file->length = has_grown ? end + zeros.size : end;
    free((void *)zeros.data);
}

enum hr_status journal_commit(struct journal *journal, uint64_t flushes_begun, struct hr_error *err)
{
    struct journal_file *file = &journal->files[journal->current];
    enum hr_status status = journal->group.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK && file->file == NULL)
        status = create_file(journal, err);
    if (status == HR_OK)
        status = disk_write(file->file, buffer_bytes(&journal->group), file->size, err);
    if (status == HR_OK) {
        grow_ahead(file, file->size + journal->group.size);
        status = disk_sync(file->file, err);
    }
    file->size += journal->group.size;
    file->flushes_needed = flushes_begun + 1;
    /* Replay stops at a bad record, so nothing may follow a failure. */
    file->spent = status != HR_OK || file->size >= FILE_BYTES;
    return status;
}

enum hr_status journal_clear(struct journal *journal, struct hr_error *err)
{
    journal_close(journal);
    bool removed = false;
    for (unsigned i = 0; i < 2; i++) {
        int result = journal->disk->ops->remove(journal->disk, journal_path(i).text);
        removed |= result == 0;
        if (result < 0 && result != -ENOENT)
            return error_system(err, -result, "remove %s", journal_path(i).text);
    }
    return removed ? disk_sync_dir(journal->disk, ".", err) : HR_OK;
}

void journal_close(struct journal *journal)
{
    disk_close(journal->files[0].file);
    disk_close(journal->files[1].file);
    buffer_free(&journal->group);
    *journal = (struct journal){.disk = journal->disk};
}
