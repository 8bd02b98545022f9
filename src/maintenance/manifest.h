/* A backup's manifest, and the files that it names. docs/backups.md gives the format.
 *
 * Those files never change. Each run of a backup has a higher generation, which is in the names of
 * the files that it writes, so that it disturbs none that the last manifest names. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "disk/disk.h"

#define MANIFEST_NAME "manifest"

struct manifest_file {
    struct disk_path name;
    uint64_t size, checksum;
    uint32_t generation;
    uint64_t from, end; /* of batches: the offsets that the file accounts for */
};

struct manifest_log {
    struct map_entry by_id;
    uint64_t id;
    struct bytes stream, topic;
    uint32_t partition;
    uint64_t start, end;
    struct bytes sources;        /* as from log_export_sources() */
    struct manifest_file *files; /* each from where the one before ends */
    size_t file_count, file_capacity;
};

/* Zeroed memory is that of a directory with no backup yet. */
struct manifest {
    uint32_t generation;
    struct u128 change_log_id;
    uint64_t epoch, time_us;
    struct bytes group; /* empty for everything */
    struct manifest_file catalog, offsets;
    struct map logs;
    struct arena arena;
};

void manifest_free(struct manifest *manifest);

/* Copies all but the files. NULL if the id is taken, or if the arena has failed. */
struct manifest_log *manifest_add_log(struct manifest *manifest, const struct manifest_log *log);

/* NULL if there is none. */
struct manifest_log *manifest_find_log(const struct manifest *manifest, uint64_t id);

static inline struct manifest_log *manifest_log_of(struct map_entry *entry)
{
    return CONTAINER_OF(entry, struct manifest_log, by_id);
}

/* Names the file too. NULL if out of memory. */
MUST_USE struct manifest_file *manifest_add_file(struct manifest_log *log,
                                                 struct manifest_file file);

/* Sets the generation, and with it the names of the catalog's file and the offsets'. */
void manifest_set_generation(struct manifest *manifest, uint32_t generation);

/* Whether a backup could have written a file of that name, the manifest apart. */
bool manifest_is_own_name(const char *name);

/* Whether the file is needed. */
bool manifest_names(const struct manifest *manifest, const char *name);

/* Of all the files that it names. */
uint64_t manifest_bytes(const struct manifest *manifest);

/* HR_NOT_FOUND, HR_DAMAGED or HR_UNSUPPORTED. Free `out` even after a failure. */
MUST_USE enum hr_status manifest_load(struct disk *disk, struct manifest *out,
                                      struct hr_error *err);

/* Durably. A crash leaves the old one or the new. */
MUST_USE enum hr_status manifest_store(struct disk *disk, const struct manifest *manifest,
                                       struct hr_error *err);

/* Notes the size and checksum in `file`. */
MUST_USE enum hr_status manifest_write_file(struct disk *disk, struct manifest_file *file,
                                            struct bytes content, struct hr_error *err);

/* Makes the files of its own generation durable, and their names. */
MUST_USE enum hr_status manifest_sync_files(struct disk *disk, const struct manifest *manifest,
                                            struct hr_error *err);

/* Replaces what `out` holds. HR_DAMAGED if the file is missing or not as it was written. */
MUST_USE enum hr_status manifest_read_file(struct disk *disk, const struct manifest_file *file,
                                           struct buffer *out, struct hr_error *err);
