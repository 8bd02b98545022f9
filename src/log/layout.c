#include "log/layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "disk/preamble.h"
#include "disk/reserve.h"

#define SEGMENT_MAGIC "HRSEGMNT"
#define START_MAGIC "HRLSTART"
#define ENDS_MAGIC "HRLOGEND"
#define START_NAME "start"

enum {
    VERSION = 1,
    SLOT_SPACING = SEGMENT_HEADER_BYTES / 2, /* a block each, shared with nothing */
    IDENTITY_BYTES = 40,
    MARK_AT = 32 + IDENTITY_BYTES,
    SLOT_BYTES = MARK_AT + MARK_BYTES,
    START_BYTES = 52,
    SNAPSHOT_HEADER_BYTES = 32,
    SNAPSHOT_BYTES_MAX = 16 * MIB,
    FLAG_SEALED = 1,
};

struct disk_path layout_dir(uint64_t log_id)
{
    return disk_path(LAYOUT_LOGS_DIR "/%016" PRIx64, log_id);
}

static struct disk_path path_of(uint64_t log_id, struct segment_name name, const char *suffix)
{
    struct disk_path dir = layout_dir(log_id);
    if (name.revision == 0)
        return disk_path("%s/%020" PRIu64 ".%s", dir.text, name.base, suffix);
    return disk_path("%s/%020" PRIu64 "-%" PRIu32 ".%s", dir.text, name.base, name.revision,
                     suffix);
}

struct disk_path layout_segment(uint64_t log_id, struct segment_name name)
{
    return path_of(log_id, name, "segment");
}

struct disk_path layout_index(uint64_t log_id, struct segment_name name)
{
    return path_of(log_id, name, "index");
}

struct disk_path layout_rewriting(uint64_t log_id)
{
    return disk_path("%s/" LAYOUT_REWRITING_NAME, layout_dir(log_id).text);
}

struct disk_path layout_damaged(uint64_t log_id, struct segment_name name, uint32_t position)
{
    return path_of(log_id, name, disk_path("%" PRIu32 LAYOUT_DAMAGED_SUFFIX, position).text);
}

bool layout_parse_dir(const char *name, uint64_t *log_id)
{
    *log_id = strtoull(name, NULL, 16);
    return strcmp(name, strrchr(layout_dir(*log_id).text, '/') + 1) == 0;
}

bool layout_parse_segment(const char *name, struct segment_name *out)
{
    char *rest = NULL;
    out->base = strtoull(name, &rest, 10);
    out->revision = *rest == '-' ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
    return strcmp(name, strrchr(layout_segment(0, *out).text, '/') + 1) == 0;
}

static enum hr_status check_record(const uint8_t *record, size_t size, const char *magic,
                                   uint64_t seed)
{
    uint32_t version = 0;
    if (!preamble_check((struct bytes){record, size}, magic, seed, &version))
        return HR_DAMAGED;
    return version == VERSION ? HR_OK : HR_UNSUPPORTED;
}

static void store_identity(uint8_t out[IDENTITY_BYTES], const struct segment_identity *identity)
{
    store_u128(out, identity->cluster.id);
    store_u64(out + 16, identity->cluster.salt);
    store_u64(out + 24, identity->log_id);
    store_u64(out + 32, identity->base);
}

enum hr_status layout_write_header(struct disk_file *file, const struct segment_identity *identity,
                                   const struct segment_header *header, struct hr_error *err)
{
    uint8_t slot[SEGMENT_HEADER_BYTES] = {0};
    store_u32(slot + 20, header->sealed ? FLAG_SEALED : 0);
    store_u64(slot + 24, header->sequence);
    store_identity(slot + 32, identity);
    mark_encode(&header->mark, slot + MARK_AT);
    preamble_store(slot, SLOT_BYTES, SEGMENT_MAGIC, VERSION, 0);
    /* The first write takes the other slot's block too, which a full disk could refuse later. */
    size_t size = header->sequence == 0 ? sizeof slot : SLOT_BYTES;
    return disk_write(file, (struct bytes){slot, size}, header->sequence % 2 * SLOT_SPACING, err);
}

enum hr_status layout_read_header(struct disk_file *file, const struct segment_identity *identity,
                                  struct segment_header *out, struct hr_error *err)
{
    uint8_t slots[SEGMENT_HEADER_BYTES] = {0};
    size_t size = 0;
    enum hr_status status = disk_read(file, slots, sizeof slots, 0, &size, err);
    if (status != HR_OK)
        return status;
    uint8_t expected[IDENTITY_BYTES];
    store_identity(expected, identity);
    *out = (struct segment_header){.mark = mark_first(identity->base)};
    for (const uint8_t *slot = slots; slot < slots + sizeof slots; slot += SLOT_SPACING) {
        status = check_record(slot, SLOT_BYTES, SEGMENT_MAGIC, 0);
        if (status == HR_UNSUPPORTED)
            return error_set(err, HR_UNSUPPORTED, "%s has a newer format", file->path.text);
        if (status != HR_OK || load_u64(slot + 24) < out->sequence)
            continue;
        if (memcmp(slot + 32, expected, sizeof expected) != 0)
            return error_set(err, HR_DAMAGED, "%s belongs to another log or server",
                             file->path.text);
        struct mark mark = mark_decode(slot + MARK_AT);
        if (!mark_is_possible(&mark, identity->base))
            return error_set(err, HR_DAMAGED, "%s has an impossible header", file->path.text);
        *out = (struct segment_header){.sequence = load_u64(slot + 24),
                                       .mark = mark,
                                       .sealed = load_u32(slot + 20) & FLAG_SEALED};
    }
    return HR_OK;
}

enum hr_status layout_write_start(struct disk *disk, uint64_t log_id, const struct log_start *start,
                                  struct hr_error *err)
{
    /* Twice, because it may be all that is left to say where the log's offsets go on. */
    uint8_t copies[2 * START_BYTES];
    store_u32(copies + 20, start->skipped_bytes);
    store_u64(copies + 24, start->offset);
    store_u64(copies + 32, start->segment_base);
    store_u64(copies + 40, start->skipped_records);
    store_u32(copies + 48, start->segment_revision);
    preamble_store(copies, START_BYTES, START_MAGIC, VERSION, log_id);
    memcpy(copies + START_BYTES, copies, START_BYTES);
    enum hr_status status;
    do
        status = disk_replace_file(disk, layout_dir(log_id).text, START_NAME,
                                   (struct bytes){copies, sizeof copies}, err);
    while (reserve_spend(disk, status));
    return status;
}

enum hr_status layout_read_start(struct disk *disk, uint64_t log_id, struct log_start *out,
                                 struct hr_error *err)
{
    *out = (struct log_start){0};
    struct disk_path path = disk_path("%s/" START_NAME, layout_dir(log_id).text);
    struct buffer file = {0};
    enum hr_status status = disk_read_file(disk, path.text, (size_t)2 * START_BYTES, &file, err);
    if (status != HR_OK) {
        buffer_free(&file);
        return status == HR_NOT_FOUND ? HR_OK : status;
    }
    status = HR_DAMAGED;
    for (size_t at = 0; status == HR_DAMAGED && at + START_BYTES <= file.size; at += START_BYTES) {
        const uint8_t *copy = file.data + at;
        status = check_record(copy, START_BYTES, START_MAGIC, log_id);
        *out = (struct log_start){.skipped_bytes = load_u32(copy + 20),
                                  .offset = load_u64(copy + 24),
                                  .segment_base = load_u64(copy + 32),
                                  .skipped_records = load_u64(copy + 40),
                                  .segment_revision = load_u32(copy + 48)};
        if (status == HR_OK && (out->offset > LOG_END_MAX || out->segment_base > out->offset))
            status = HR_DAMAGED;
    }
    buffer_free(&file);
    if (status == HR_OK)
        return HR_OK;
    return error_set(err, status, "%s %s", path.text,
                     status == HR_DAMAGED ? "is damaged" : "has a newer format");
}

enum hr_status layout_write_ends(struct disk *disk, struct cluster cluster, struct bytes rows,
                                 struct hr_error *err)
{
    struct buffer record = {0};
    buffer_put_zeros(&record, PREAMBLE_BYTES);
    buffer_put(&record, rows.data, rows.size);
    enum hr_status status = record.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK) {
        preamble_store(record.data, record.size, ENDS_MAGIC, VERSION, cluster.salt);
        status = disk_replace_file(disk, ".", LAYOUT_ENDS_NAME, buffer_bytes(&record), err);
    }
    buffer_free(&record);
    return status;
}

enum hr_status layout_read_ends(struct disk *disk, struct cluster cluster, struct buffer *rows,
                                struct hr_error *err)
{
    enum hr_status status = disk_read_file(disk, LAYOUT_ENDS_NAME, 2 * GIB, rows, err);
    if (status != HR_OK)
        return status;
    status = rows->size >= PREAMBLE_BYTES
                 ? check_record(rows->data, rows->size, ENDS_MAGIC, cluster.salt)
                 : HR_DAMAGED;
    if (status == HR_UNSUPPORTED)
        return error_set(err, status, LAYOUT_ENDS_NAME " has a newer format");
    if (status == HR_OK) {
        rows->size -= PREAMBLE_BYTES;
        memmove(rows->data, rows->data + PREAMBLE_BYTES, rows->size);
    }
    return status;
}

static const struct {
    const char *name, *magic;
} snapshots[] = {
    [SNAPSHOT_SAVED] = {"producers", "HRPRODUC"},
    [SNAPSHOT_CACHED] = {"producers.cache", "HRPRODUC"},
    [SNAPSHOT_COMPACTED] = {"compacted.cache", "HRCOMPCT"},
};

struct disk_path layout_snapshot(uint64_t log_id, enum layout_snapshot which)
{
    return disk_path("%s/%s", layout_dir(log_id).text, snapshots[which].name);
}

/* In place: the record has its own size, so what is left of a longer one does no harm. */
static enum hr_status overwrite(struct disk *disk, const char *path, struct bytes content,
                                struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = disk_open(disk, path, DISK_CREATE, &file, err);
    if (status == HR_OK)
        status = disk_write(file, content, 0, err);
    disk_close(file);
    return status;
}

enum hr_status layout_write_snapshot(struct disk *disk, uint64_t log_id, enum layout_snapshot which,
                                     uint64_t offset, struct bytes table, struct hr_error *err)
{
    struct buffer record = {0};
    buffer_put_zeros(&record, PREAMBLE_BYTES);
    buffer_put_u32(&record, (uint32_t)table.size);
    buffer_put_u64(&record, offset);
    buffer_put(&record, table.data, table.size);
    enum hr_status status = record.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK)
        preamble_store(record.data, record.size, snapshots[which].magic, VERSION, log_id);
    if (status == HR_OK && which != SNAPSHOT_SAVED) {
        status = overwrite(disk, layout_snapshot(log_id, which).text, buffer_bytes(&record), err);
    } else if (status == HR_OK) {
        do
            status = disk_replace_file(disk, layout_dir(log_id).text, snapshots[which].name,
                                       buffer_bytes(&record), err);
        while (reserve_spend(disk, status));
    }
    buffer_free(&record);
    return status;
}

enum hr_status layout_read_snapshot(struct disk *disk, uint64_t log_id, enum layout_snapshot which,
                                    struct buffer *file, uint64_t *out_offset,
                                    struct bytes *out_table)
{
    enum hr_status status =
        disk_read_file(disk, layout_snapshot(log_id, which).text, SNAPSHOT_BYTES_MAX, file, NULL);
    if (status != HR_OK)
        return status;
    struct reader record = reader_of(buffer_bytes(file));
    reader_bytes(&record, PREAMBLE_BYTES);
    uint32_t size = reader_u32(&record);
    *out_offset = reader_u64(&record);
    *out_table = reader_bytes(&record, size);
    return record.failed ? HR_DAMAGED
                         : check_record(file->data, SNAPSHOT_HEADER_BYTES + size,
                                        snapshots[which].magic, log_id);
}

enum hr_status layout_remove_snapshot(struct disk *disk, uint64_t log_id,
                                      enum layout_snapshot which, struct hr_error *err)
{
    enum hr_status status = disk_remove(disk, layout_snapshot(log_id, which).text, err);
    return status == HR_OK ? disk_sync_dir(disk, layout_dir(log_id).text, err) : status;
}
