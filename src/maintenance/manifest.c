#include "maintenance/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/checksum.h"
#include "base/reader.h"
#include "disk/preamble.h"

#define MAGIC "HRBACKUP"

enum { VERSION = 1 };

/* Smaller ones are synced together at the end, when they can share a commit of the file system. */
#define SMALL_FILE_BYTES MIB

void manifest_free(struct manifest *manifest)
{
    for (struct map_entry *entry; (entry = map_shift(&manifest->logs)) != NULL;)
        free(manifest_log_of(entry)->files);
    arena_free(manifest->arena.any);
    *manifest = (struct manifest){0};
}

struct manifest_log *manifest_find_log(const struct manifest *manifest, uint64_t id)
{
    struct map_entry *entry = map_find(&manifest->logs, MAP_KEY(id));
    return entry != NULL ? manifest_log_of(entry) : NULL;
}

struct manifest_log *manifest_add_log(struct manifest *manifest, const struct manifest_log *log)
{
    struct arena *arena = &manifest->arena;
    struct manifest_log *copy =
        manifest_find_log(manifest, log->id) == NULL ? arena_allocate(arena, sizeof *copy) : NULL;
    if (copy == NULL)
        return NULL;
    *copy = (struct manifest_log){.id = log->id,
                                  .stream = arena_bytes(arena, log->stream),
                                  .topic = arena_bytes(arena, log->topic),
                                  .partition = log->partition,
                                  .start = log->start,
                                  .end = log->end,
                                  .sources = arena_bytes(arena, log->sources)};
    arena->failed |= !map_add(&manifest->logs, &copy->by_id, MAP_KEY(copy->id));
    return arena->failed ? NULL : copy;
}

uint64_t manifest_bytes(const struct manifest *manifest)
{
    uint64_t bytes = manifest->catalog.size + manifest->offsets.size;
    MAP_EACH (entry, &manifest->logs)
        for (size_t i = 0; i < manifest_log_of(entry)->file_count; i++)
            bytes += manifest_log_of(entry)->files[i].size;
    return bytes;
}

/* Names. */

static struct disk_path name_of(uint32_t generation, const char *suffix)
{
    return disk_path("%06" PRIu32 ".%s", generation, suffix);
}

static struct disk_path name_of_batches(uint32_t generation, uint64_t log_id, uint64_t from)
{
    return disk_path("%06" PRIu32 "-%016" PRIx64 "-%020" PRIu64 ".batches", generation, log_id,
                     from);
}

struct manifest_file *manifest_add_file(struct manifest_log *log, struct manifest_file file)
{
    if (!array_reserve(&log->files, &log->file_capacity, log->file_count + 1, sizeof file))
        return NULL;
    file.name = name_of_batches(file.generation, log->id, file.from);
    log->files[log->file_count] = file;
    return &log->files[log->file_count++];
}

void manifest_set_generation(struct manifest *manifest, uint32_t generation)
{
    manifest->generation = generation;
    manifest->catalog.name = name_of(generation, "catalog");
    manifest->offsets.name = name_of(generation, "offsets");
}

static bool parse_batches(const char *name, uint64_t *log_id, uint64_t *from)
{
    char *rest = NULL;
    uint32_t generation = (uint32_t)strtoul(name, &rest, 10);
    *log_id = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    *from = *rest == '-' ? strtoull(rest + 1, NULL, 10) : 0;
    return strcmp(name, name_of_batches(generation, *log_id, *from).text) == 0;
}

bool manifest_is_own_name(const char *name)
{
    uint64_t log_id = 0;
    uint64_t from = 0;
    uint32_t generation = (uint32_t)strtoul(name, NULL, 10);
    return parse_batches(name, &log_id, &from) || strcmp(name, MANIFEST_NAME ".new") == 0 ||
           strcmp(name, name_of(generation, "catalog").text) == 0 ||
           strcmp(name, name_of(generation, "offsets").text) == 0;
}

static int compare_froms(const void *left, const void *right)
{
    uint64_t a = ((const struct manifest_file *)left)->from;
    uint64_t b = ((const struct manifest_file *)right)->from;
    return (a > b) - (a < b);
}

bool manifest_names(const struct manifest *manifest, const char *name)
{
    uint64_t log_id = 0;
    struct manifest_file wanted = {0};
    if (!parse_batches(name, &log_id, &wanted.from))
        return strcmp(name, manifest->catalog.name.text) == 0 ||
               strcmp(name, manifest->offsets.name.text) == 0;
    const struct manifest_log *log = manifest_find_log(manifest, log_id);
    const struct manifest_file *file =
        log != NULL && log->file_count > 0
            ? bsearch(&wanted, log->files, log->file_count, sizeof wanted, compare_froms)
            : NULL;
    return file != NULL && strcmp(name, file->name.text) == 0;
}

/* The manifest's own file. */

static void put_sum(struct buffer *out, const struct manifest_file *file)
{
    buffer_put_u64(out, file->size);
    buffer_put_u64(out, file->checksum);
}

static void read_sum(struct reader *r, struct manifest_file *file)
{
    file->size = reader_u64(r);
    file->checksum = reader_u64(r);
}

static void put_log(struct buffer *out, const struct manifest_log *log)
{
    buffer_put_u64(out, log->id);
    buffer_put_sized8(out, log->stream);
    buffer_put_sized8(out, log->topic);
    buffer_put_u32(out, log->partition);
    buffer_put_u64(out, log->start);
    buffer_put_u64(out, log->end);
    buffer_put_u32(out, (uint32_t)log->file_count);
    for (size_t i = 0; i < log->file_count; i++) {
        buffer_put_u32(out, log->files[i].generation);
        buffer_put_u64(out, log->files[i].from);
        buffer_put_u64(out, log->files[i].end);
        put_sum(out, &log->files[i]);
    }
}

static void read_log(struct reader *r, struct manifest *manifest)
{
    struct manifest_log head = {.id = reader_u64(r)};
    head.stream = reader_sized8(r);
    head.topic = reader_sized8(r);
    head.partition = reader_u32(r);
    head.start = reader_u64(r);
    head.end = reader_u64(r);
    struct manifest_log *log = manifest_add_log(manifest, &head);
    reader_require(r, log != NULL && head.start <= head.end && head.end <= INT64_MAX);
    uint64_t reached = head.start;
    for (uint32_t count = reader_u32(r); log != NULL && count > 0 && !r->failed; count--) {
        struct manifest_file file = {.generation = reader_u32(r)};
        file.from = reader_u64(r);
        file.end = reader_u64(r);
        read_sum(r, &file);
        reader_require(r, log->file_count > 0 ? file.from == reached : file.from <= reached);
        reader_require(r, file.end > reached && file.generation <= manifest->generation);
        reached = file.end;
        manifest->arena.failed |= manifest_add_file(log, file) == NULL;
    }
    reader_require(r, reached == head.end);
}

enum hr_status manifest_store(struct disk *disk, const struct manifest *manifest,
                              struct hr_error *err)
{
    struct buffer out = {0};
    buffer_put_zeros(&out, PREAMBLE_BYTES);
    buffer_put_u32(&out, manifest->generation);
    buffer_put_u128(&out, manifest->change_log_id);
    buffer_put_u64(&out, manifest->epoch);
    buffer_put_u64(&out, manifest->time_us);
    buffer_put_sized8(&out, manifest->group);
    put_sum(&out, &manifest->catalog);
    put_sum(&out, &manifest->offsets);
    buffer_put_u32(&out, (uint32_t)map_count(&manifest->logs));
    MAP_EACH (entry, &manifest->logs)
        put_log(&out, manifest_log_of(entry));
    MAP_EACH (entry, &manifest->logs) {
        const struct manifest_log *log = manifest_log_of(entry);
        if (log->sources.size > 0) {
            buffer_put_u64(&out, log->id);
            buffer_put_sized32(&out, log->sources);
        }
    }
    enum hr_status status = out.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK) {
        preamble_store(out.data, out.size, MAGIC, VERSION, 0);
        status = disk_replace_file(disk, ".", MANIFEST_NAME, buffer_bytes(&out), err);
    }
    buffer_free(&out);
    return status;
}

static enum hr_status decode(struct bytes encoded, struct manifest *out, struct hr_error *err)
{
    struct reader r = reader_of(encoded);
    uint32_t version = 0;
    reader_require(&r, preamble_check(encoded, MAGIC, 0, &version));
    reader_bytes(&r, PREAMBLE_BYTES);
    if (!r.failed && version != VERSION)
        return error_set(err, HR_UNSUPPORTED,
                         MANIFEST_NAME " has format %" PRIu32 ", and this release knows format %d",
                         version, VERSION);
    manifest_set_generation(out, reader_u32(&r));
    out->change_log_id = reader_u128(&r);
    out->epoch = reader_u64(&r);
    out->time_us = reader_u64(&r);
    out->group = arena_bytes(&out->arena, reader_sized8(&r));
    read_sum(&r, &out->catalog);
    read_sum(&r, &out->offsets);
    for (uint32_t count = reader_u32(&r); count > 0 && !r.failed; count--)
        read_log(&r, out);
    while (reader_has_more(&r)) {
        struct manifest_log *log = manifest_find_log(out, reader_u64(&r));
        reader_require(&r, log != NULL);
        if (log != NULL)
            log->sources = arena_bytes(&out->arena, reader_sized32(&r));
    }
    if (out->arena.failed)
        return error_no_memory(err);
    return reader_finish(&r) ? HR_OK : error_set(err, HR_DAMAGED, MANIFEST_NAME " is damaged");
}

enum hr_status manifest_load(struct disk *disk, struct manifest *out, struct hr_error *err)
{
    struct buffer file = {0};
    enum hr_status status = disk_read_file(disk, MANIFEST_NAME, GIB, &file, err);
    if (status == HR_OK)
        status = decode(buffer_bytes(&file), out, err);
    buffer_free(&file);
    return status;
}

/* The files that it names. */

enum hr_status manifest_write_file(struct disk *disk, struct manifest_file *file,
                                   struct bytes content, struct hr_error *err)
{
    file->size = content.size;
    file->checksum = checksum(content.data, content.size);
    struct disk_file *written = NULL;
    enum hr_status status = disk_open(disk, file->name.text, DISK_CREATE_EMPTY, &written, err);
    if (status == HR_OK)
        status = disk_write(written, content, 0, err);
    if (status == HR_OK && file->size < SMALL_FILE_BYTES) {
        disk->ops->start_writeback(written);
    } else if (status == HR_OK) {
        status = disk_sync(written, err);
        disk->ops->drop_cache(written); /* or it would push the server's own pages out of memory */
    }
    disk_close(written);
    return status;
}

static enum hr_status sync_if_small(struct disk *disk, const struct manifest_file *file,
                                    struct hr_error *err)
{
    if (file->size >= SMALL_FILE_BYTES)
        return HR_OK;
    struct disk_file *opened = NULL;
    enum hr_status status = disk_open(disk, file->name.text, DISK_EXISTING, &opened, err);
    if (status == HR_OK)
        status = disk_sync(opened, err);
    disk_close(opened);
    return status;
}

enum hr_status manifest_sync_files(struct disk *disk, const struct manifest *manifest,
                                   struct hr_error *err)
{
    enum hr_status status = sync_if_small(disk, &manifest->catalog, err);
    if (status == HR_OK)
        status = sync_if_small(disk, &manifest->offsets, err);
    MAP_EACH (entry, &manifest->logs) {
        const struct manifest_log *log = manifest_log_of(entry);
        for (size_t i = 0; status == HR_OK && i < log->file_count; i++)
            if (log->files[i].generation == manifest->generation)
                status = sync_if_small(disk, &log->files[i], err);
    }
    return status == HR_OK ? disk_sync_dir(disk, ".", err) : status;
}

enum hr_status manifest_read_file(struct disk *disk, const struct manifest_file *file,
                                  struct buffer *out, struct hr_error *err)
{
    const char *name = file->name.text;
    out->size = 0;
    enum hr_status status = disk_read_file(disk, name, (size_t)file->size + 1, out, err);
    if (status == HR_NOT_FOUND)
        return error_set(err, HR_DAMAGED, "%s is missing", name);
    if (status == HR_OK && out->size != file->size)
        return error_set(err, HR_DAMAGED, "%s is damaged: it is %s than its %" PRIu64 " bytes",
                         name, out->size < file->size ? "shorter" : "longer", file->size);
    if (status == HR_OK && checksum(out->data, out->size) != file->checksum)
        return error_set(err, HR_DAMAGED, "%s is damaged: it fails its checksum", name);
    return status;
}
