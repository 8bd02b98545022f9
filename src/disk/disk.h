/* The file layer. Every call on the data directory goes through it, SQLite's too, so that tests can
 * lose unsynced writes, tear them and fail any call.
 *
 * Thread: any. Paths are relative to the data directory, which is ".". */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/error.h"

struct disk_path {
    char text[96];
};

struct disk_path disk_path(const char *format, ...) PRINTF_LIKE(1);

/* Each of the two is the first member of an implementation's own struct. */
struct disk {
    const struct disk_ops *ops;
};

struct disk_file {
    struct disk *disk;
    struct disk_path path;
};

enum disk_mode { DISK_EXISTING, DISK_CREATE /* or open */, DISK_CREATE_EMPTY };

struct disk_space {
    uint64_t free_bytes, total_bytes;
};

/* Returns false to fail the listing for lack of memory. */
typedef bool disk_visit(void *context, const char *name);

/* Failures are -errno. A read or write may move fewer bytes than asked. */
struct disk_ops {
    int (*open)(struct disk *disk, const char *path, enum disk_mode mode, struct disk_file **out);
    void (*close)(struct disk_file *file);
    ssize_t (*read)(struct disk_file *file, void *out, size_t size, uint64_t position);
    /* Stops short of the first byte that is not in memory. */
    ssize_t (*read_cached)(struct disk_file *file, void *out, size_t size, uint64_t position);
    bool (*is_cached)(struct disk_file *file, uint64_t position, size_t size);
    ssize_t (*write)(struct disk_file *file, const struct iovec *parts, int count,
                     uint64_t position);
    ssize_t (*send)(struct disk_file *file, int socket, uint64_t position, size_t size);
    int64_t (*size)(struct disk_file *file);
    int (*truncate)(struct disk_file *file, uint64_t size);
    /* Reserves blocks and leaves the size alone. */
    int (*allocate)(struct disk_file *file, uint64_t size);
    int (*sync)(struct disk_file *file);
    /* Two hints that promise nothing. The second frees the memory of what is synced in a range. */
    void (*start_writeback)(struct disk_file *file);
    void (*evict)(struct disk_file *file, uint64_t position, size_t size);
    /* Makes later reads see what the disk really holds. */
    void (*drop_cache)(struct disk_file *file);

    int (*make_dir)(struct disk *disk, const char *path);
    int (*list)(struct disk *disk, const char *path, disk_visit *visit, void *context);
    int (*rename)(struct disk *disk, const char *from, const char *to);
    /* A file or an empty directory. */
    int (*remove)(struct disk *disk, const char *path);
    int (*sync_dir)(struct disk *disk, const char *path);
    int (*sync_all)(struct disk *disk);
    int (*space)(struct disk *disk, struct disk_space *out);
};

/* A missing file gives HR_NOT_FOUND and a full disk HR_DISK_FULL. Errors name the path. */

MUST_USE enum hr_status disk_open(struct disk *disk, const char *path, enum disk_mode mode,
                                  struct disk_file **out, struct hr_error *err);

/* Accepts NULL. */
void disk_close(struct disk_file *file);

/* Reads fewer than `size` bytes only at the end of the file. */
MUST_USE enum hr_status disk_read(struct disk_file *file, void *out, size_t size, uint64_t position,
                                  size_t *out_size, struct hr_error *err);

/* Writes all or fails. The first uses up `parts`. */
MUST_USE enum hr_status disk_write_parts(struct disk_file *file, struct iovec *parts, int count,
                                         uint64_t position, struct hr_error *err);
MUST_USE enum hr_status disk_write(struct disk_file *file, struct bytes data, uint64_t position,
                                   struct hr_error *err);

MUST_USE enum hr_status disk_size(struct disk_file *file, uint64_t *out, struct hr_error *err);
MUST_USE enum hr_status disk_truncate(struct disk_file *file, uint64_t size, struct hr_error *err);

/* Makes the content and size durable, but not the name: that takes disk_sync_dir(). */
MUST_USE enum hr_status disk_sync(struct disk_file *file, struct hr_error *err);
MUST_USE enum hr_status disk_sync_dir(struct disk *disk, const char *path, struct hr_error *err);

/* Every file and directory, in one call. */
MUST_USE enum hr_status disk_sync_all(struct disk *disk, struct hr_error *err);

/* These succeed if there is nothing to do. */
MUST_USE enum hr_status disk_make_dir(struct disk *disk, const char *path, struct hr_error *err);
MUST_USE enum hr_status disk_remove(struct disk *disk, const char *path, struct hr_error *err);

/* Removes a directory and the files in it. */
MUST_USE enum hr_status disk_remove_dir(struct disk *disk, const char *path, struct hr_error *err);

MUST_USE enum hr_status disk_rename(struct disk *disk, const char *from, const char *to,
                                    struct hr_error *err);

/* Appends each name to `out`, terminated, in no order. A missing directory lists as empty. */
MUST_USE enum hr_status disk_list(struct disk *disk, const char *path, struct buffer *out,
                                  struct hr_error *err);

/* The name after `name` in such a listing, the first for NULL, and NULL after the last. */
const char *disk_list_next(const struct buffer *names, const char *name);

MUST_USE enum hr_status disk_space(struct disk *disk, struct disk_space *out, struct hr_error *err);

/* Appends a whole file to `out`, or its first `size_max` bytes. */
MUST_USE enum hr_status disk_read_file(struct disk *disk, const char *path, size_t size_max,
                                       struct buffer *out, struct hr_error *err);

/* Durably gives the file `dir`/`name` this content. A crash leaves the old or the new, and
 * so does a failure; but after HR_DISK_FULL it is the old. */
MUST_USE enum hr_status disk_replace_file(struct disk *disk, const char *dir, const char *name,
                                          struct bytes content, struct hr_error *err);
