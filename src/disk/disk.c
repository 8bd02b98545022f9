#include "disk/disk.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct disk_path disk_path(const char *format, ...)
{
    struct disk_path path;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

static enum hr_status checked(int64_t result, const char *action, const char *path,
                              struct hr_error *err)
{
    return result >= 0 ? HR_OK : error_system(err, (int)-result, "%s %s", action, path);
}

enum hr_status disk_open(struct disk *disk, const char *path, enum disk_mode mode,
                         struct disk_file **out, struct hr_error *err)
{
    int result = disk->ops->open(disk, path, mode, out);
    if (result == 0)
        **out = (struct disk_file){disk, disk_path("%s", path)};
    return checked(result, "open", path, err);
}

void disk_close(struct disk_file *file)
{
    if (file != NULL)
        file->disk->ops->close(file);
}

enum hr_status disk_read(struct disk_file *file, void *out, size_t size, uint64_t position,
                         size_t *out_size, struct hr_error *err)
{
    size_t done = 0;
    ssize_t count = 1;
    while (done < size && count > 0) {
        count = file->disk->ops->read(file, (uint8_t *)out + done, size - done, position + done);
        done += count > 0 ? (size_t)count : 0;
    }
    *out_size = done;
    return checked(count, "read", file->path.text, err);
}

enum hr_status disk_write_parts(struct disk_file *file, struct iovec *parts, int count,
                                uint64_t position, struct hr_error *err)
{
    size_t done = 0;
    for (;;) {
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            return HR_OK;
        parts->iov_base = (uint8_t *)parts->iov_base + done;
        parts->iov_len -= done;
        ssize_t written = file->disk->ops->write(file, parts, count, position);
        if (written <= 0)
            return checked(written == 0 ? -EIO : written, "write", file->path.text, err);
        done = (size_t)written;
        position += done;
    }
}

enum hr_status disk_write(struct disk_file *file, struct bytes data, uint64_t position,
                          struct hr_error *err)
{
    struct iovec part = {(void *)data.data, data.size};
    return disk_write_parts(file, &part, 1, position, err);
}

enum hr_status disk_size(struct disk_file *file, uint64_t *out, struct hr_error *err)
{
    int64_t size = file->disk->ops->size(file);
    *out = size > 0 ? (uint64_t)size : 0;
    return checked(size, "measure", file->path.text, err);
}

enum hr_status disk_truncate(struct disk_file *file, uint64_t size, struct hr_error *err)
{
    return checked(file->disk->ops->truncate(file, size), "truncate", file->path.text, err);
}

enum hr_status disk_sync(struct disk_file *file, struct hr_error *err)
{
    return checked(file->disk->ops->sync(file), "sync", file->path.text, err);
}

enum hr_status disk_sync_dir(struct disk *disk, const char *path, struct hr_error *err)
{
    return checked(disk->ops->sync_dir(disk, path), "sync directory", path, err);
}

enum hr_status disk_sync_all(struct disk *disk, struct hr_error *err)
{
    return checked(disk->ops->sync_all(disk), "sync", "the file system", err);
}

enum hr_status disk_make_dir(struct disk *disk, const char *path, struct hr_error *err)
{
    int result = disk->ops->make_dir(disk, path);
    return checked(result == -EEXIST ? 0 : result, "create directory", path, err);
}

enum hr_status disk_remove(struct disk *disk, const char *path, struct hr_error *err)
{
    int result = disk->ops->remove(disk, path);
    return checked(result == -ENOENT ? 0 : result, "remove", path, err);
}

enum hr_status disk_remove_dir(struct disk *disk, const char *path, struct hr_error *err)
{
    struct buffer names = {0};
    enum hr_status status = disk_list(disk, path, &names, err);
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));)
        status = disk_remove(disk, disk_path("%s/%s", path, name).text, err);
    buffer_free(&names);
    return status == HR_OK ? disk_remove(disk, path, err) : status;
}

enum hr_status disk_rename(struct disk *disk, const char *from, const char *to,
                           struct hr_error *err)
{
    return checked(disk->ops->rename(disk, from, to), "rename", from, err);
}

static bool collect_name(void *context, const char *name)
{
    struct buffer *names = context;
    buffer_put(names, name, strlen(name) + 1);
    return !names->failed;
}

enum hr_status disk_list(struct disk *disk, const char *path, struct buffer *out,
                         struct hr_error *err)
{
    int result = disk->ops->list(disk, path, collect_name, out);
    return checked(result == -ENOENT ? 0 : result, "list", path, err);
}

const char *disk_list_next(const struct buffer *names, const char *name)
{
    const char *first = (const char *)names->data;
    size_t at = name == NULL ? 0 : (size_t)(name - first) + strlen(name) + 1;
    return at < names->size ? first + at : NULL;
}

enum hr_status disk_space(struct disk *disk, struct disk_space *out, struct hr_error *err)
{
    return checked(disk->ops->space(disk, out), "measure", "the free space", err);
}

enum hr_status disk_read_file(struct disk *disk, const char *path, size_t size_max,
                              struct buffer *out, struct hr_error *err)
{
    struct disk_file *file = NULL;
    enum hr_status status = disk_open(disk, path, DISK_EXISTING, &file, err);
    if (status != HR_OK)
        return status;
    uint64_t file_size = 0;
    status = disk_size(file, &file_size, err);
    size_t size = (size_t)MIN(file_size, size_max);
    if (status == HR_OK && !buffer_reserve(out, size))
        status = error_no_memory(err);
    if (status == HR_OK)
        status = disk_read(file, out->data + out->size, size, 0, &size, err);
    if (status == HR_OK)
        out->size += size;
    disk_close(file);
    return status;
}

enum hr_status disk_replace_file(struct disk *disk, const char *dir, const char *name,
                                 struct bytes content, struct hr_error *err)
{
    bool is_root = strcmp(dir, ".") == 0;
    struct disk_path path = is_root ? disk_path("%s", name) : disk_path("%s/%s", dir, name);
    struct disk_path draft = disk_path("%s.new", path.text);
    struct disk_file *file = NULL;
    enum hr_status status = disk_open(disk, draft.text, DISK_CREATE_EMPTY, &file, err);
    if (status == HR_OK)
        status = disk_write(file, content, 0, err);
    if (status == HR_OK)
        status = disk_sync(file, err);
    disk_close(file);
    if (status == HR_OK)
        status = disk_rename(disk, draft.text, path.text, err);
    if (status != HR_OK || disk_sync_dir(disk, dir, err) == HR_OK)
        return status;
    if (err != NULL)
        err->status = HR_IO;
    return HR_IO;
}
