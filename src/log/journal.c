#include "log/journal.h"

#include <errno.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/map.h"
#include "base/random.h"
#include "log/segment.h"

#define MAGIC "HRJOURNL"
#define FILE_BYTES (16 * MIB)
#define GROUP_BYTES (4 * MIB)

enum { VERSION = 1, HEADER_BYTES = 32, RECORD_HEADER_BYTES = 32 };

static struct disk_path path_of(unsigned index)
{
    return disk_path("journal-%u", index);
}

/* How far each segment met in the replay is known to be durable without it. */
struct known_segment {
    uint64_t key[2];
    uint32_t durable_position;
    struct map_entry entry;
};

struct replay {
    struct disk *disk;
    struct u128 cluster_id;
    struct map known;
};

static enum hr_status look_up(struct replay *replay, uint64_t log_id, uint64_t base,
                              uint32_t *durable_position, struct hr_error *err)
{
    uint64_t key[2] = {log_id, base};
    struct map_entry *entry = map_find(&replay->known, MAP_KEY(key));
    if (entry != NULL) {
        *durable_position = CONTAINER_OF(entry, struct known_segment, entry)->durable_position;
        return HR_OK;
    }
    struct segment_header header = {0};
    struct disk_file *file = NULL;
    enum hr_status status =
        disk_open(replay->disk, layout_segment(log_id, base).text, DISK_EXISTING, &file, err);
    if (status == HR_OK)
        status = layout_read_header(
            file, &(struct segment_identity){replay->cluster_id, log_id, base}, &header, err);
    else if (status == HR_NOT_FOUND)
        status = disk_make_dir(replay->disk, layout_dir(log_id).text, err);
    disk_close(file);
    bool foreign = status == HR_DAMAGED || status == HR_UNSUPPORTED; /* recovery will say so */
    if (status != HR_OK && !foreign)
        return status;
    *durable_position = header.sealed || foreign ? UINT32_MAX : header.mark.position;

    struct known_segment *known = malloc(sizeof *known);
    if (known != NULL) {
        *known =
            (struct known_segment){.key = {log_id, base}, .durable_position = *durable_position};
        if (!map_add(&replay->known, &known->entry, MAP_KEY(known->key)))
            free(known);
    }
    return HR_OK;
}

static enum hr_status restore(struct replay *replay, uint64_t log_id, uint64_t base,
                              uint32_t position, struct bytes data, struct hr_error *err)
{
    uint32_t durable_position = 0;
    enum hr_status status = look_up(replay, log_id, base, &durable_position, err);
    if (status != HR_OK || position + data.size <= durable_position)
        return status;
    struct disk_file *file = NULL;
    status = disk_open(replay->disk, layout_segment(log_id, base).text, DISK_CREATE, &file, err);
    if (status == HR_OK)
        status = disk_write(file, data, position, err);
    disk_close(file);
    return status;
}

/* The first record that fails its checksum is torn, or left from the file's last turn. */
static enum hr_status replay_file(struct replay *replay, struct bytes content, struct hr_error *err)
{
    struct reader r = reader_of(content);
    const uint8_t *header = reader_bytes(&r, HEADER_BYTES).data;
    if (r.failed || load_u64(header) != checksum(header + 8, HEADER_BYTES - 8))
        return HR_OK;
    if (memcmp(header + 8, MAGIC, 8) != 0 || load_u32(header + 16) != VERSION)
        return error_set(err, HR_UNSUPPORTED, "it has a newer format");
    uint64_t salt = load_u64(header + 24);
    enum hr_status status = HR_OK;
    while (status == HR_OK) {
        uint64_t expected = reader_u64(&r);
        const uint8_t *covered = r.next;
        uint64_t log_id = reader_u64(&r);
        uint64_t base = reader_u64(&r);
        uint32_t position = reader_u32(&r);
        struct bytes data = reader_sized32(&r);
        if (r.failed || expected != checksum_seeded(covered, (size_t)(r.next - covered), salt))
            break;
        status = restore(replay, log_id, base, position, data, err);
    }
    return status;
}

enum hr_status journal_replay(struct disk *disk, struct u128 cluster_id, struct hr_error *err)
{
    struct replay replay = {.disk = disk, .cluster_id = cluster_id};
    enum hr_status status = HR_OK;
    for (unsigned i = 0; status == HR_OK && i < 2; i++) {
        struct buffer content = {0};
        status = disk_read_file(disk, path_of(i).text, 2 * FILE_BYTES, &content, err);
        if (status == HR_OK)
            status = replay_file(&replay, buffer_bytes(&content), err);
        else if (status == HR_NOT_FOUND)
            status = HR_OK;
        if (status != HR_OK)
            error_prefix(err, "replay %s", path_of(i).text);
        buffer_free(&content);
    }
    for (struct map_entry *entry; (entry = map_shift(&replay.known)) != NULL;)
        free(CONTAINER_OF(entry, struct known_segment, entry));
    return status;
}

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
    uint8_t header[HEADER_BYTES] = {0};
    memcpy(header + 8, MAGIC, 8); // NOLINT(bugprone-not-null-terminated-result)
    store_u32(header + 16, VERSION);
    store_u64(header + 24, file->salt);
    store_u64(header, checksum(header + 8, HEADER_BYTES - 8));
    buffer_put(&journal->group, header, sizeof header);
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
    if (!buffer_reserve(&journal->group, (size_t)RECORD_HEADER_BYTES + size))
        return error_no_memory(err);
    uint8_t *record = journal->group.data + journal->group.size;
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(segment, &file, err);
    if (status != HR_OK)
        return status;
    size_t found = 0;
    status = disk_read(file, record + RECORD_HEADER_BYTES, size, from, &found, err);
    segment_close_file(segment);
    if (status == HR_OK && found < size)
        status = error_set(err, HR_DAMAGED, "%s has been cut short", segment->file.path.text);
    if (status != HR_OK)
        return status;
    store_u64(record + 8, segment->log_id);
    store_u64(record + 16, segment->base);
    store_u32(record + 24, from);
    store_u32(record + 28, size);
    store_u64(record, checksum_seeded(record + 8, (size_t)RECORD_HEADER_BYTES - 8 + size,
                                      journal->files[journal->current].salt));
    journal->group.size += RECORD_HEADER_BYTES + size;
    return HR_OK;
}

static enum hr_status create_file(struct journal *journal, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status =
        disk_open(journal->disk, path_of(journal->current).text, DISK_CREATE, &file, err);
    if (status == HR_OK)
        status = disk_sync_dir(journal->disk, ".", err);
    if (status == HR_OK)
        journal->files[journal->current].file = file;
    else
        disk_close(file);
    return status;
}

enum hr_status journal_commit(struct journal *journal, uint64_t flushes_begun, struct hr_error *err)
{
    struct journal_file *file = &journal->files[journal->current];
    enum hr_status status = journal->group.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK && file->file == NULL)
        status = create_file(journal, err);
    if (status == HR_OK)
        status = disk_write(file->file, buffer_bytes(&journal->group), file->size, err);
    if (status == HR_OK)
        status = disk_sync(file->file, err);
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
        int result = journal->disk->ops->remove(journal->disk, path_of(i).text);
        removed |= result == 0;
        if (result < 0 && result != -ENOENT)
            return error_system(err, -result, "remove %s", path_of(i).text);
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
