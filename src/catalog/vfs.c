#include "catalog/vfs.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"

struct vfs_file {
    sqlite3_file base;
    struct vfs *vfs;
    struct disk_file *file;
    bool linked; /* its name is durable */
};

static struct vfs *vfs_of(sqlite3_vfs *base)
{
    return CONTAINER_OF(base, struct vfs, base);
}

static struct vfs_file *file_of(sqlite3_file *base)
{
    return CONTAINER_OF(base, struct vfs_file, base);
}

static int result_of(enum hr_status status, int failure)
{
    if (status == HR_OK)
        return SQLITE_OK;
    return status == HR_DISK_FULL ? SQLITE_FULL : failure;
}

static int file_close(sqlite3_file *base)
{
    disk_close(file_of(base)->file);
    return SQLITE_OK;
}

static int file_read(sqlite3_file *base, void *out, int size, sqlite3_int64 position)
{
    struct vfs_file *f = file_of(base);
    size_t found = 0;
    if (disk_read(f->file, out, (size_t)size, (uint64_t)position, &found, &f->vfs->failure) !=
        HR_OK)
        return SQLITE_IOERR_READ;
    memset((uint8_t *)out + found, 0, (size_t)size - found);
    return found == (size_t)size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int file_write(sqlite3_file *base, const void *data, int size, sqlite3_int64 position)
{
    struct vfs_file *f = file_of(base);
    return result_of(disk_write(f->file, (struct bytes){data, (size_t)size}, (uint64_t)position,
                                &f->vfs->failure),
                     SQLITE_IOERR_WRITE);
}

static int file_truncate(sqlite3_file *base, sqlite3_int64 size)
{
    struct vfs_file *f = file_of(base);
    return result_of(disk_truncate(f->file, (uint64_t)size, &f->vfs->failure),
                     SQLITE_IOERR_TRUNCATE);
}

static int file_sync(sqlite3_file *base, int flags)
{
    (void)flags;
    struct vfs_file *f = file_of(base);
    if (f->vfs->sync_failed)
        return SQLITE_IOERR_FSYNC;
    enum hr_status status = disk_sync(f->file, &f->vfs->failure);
    if (status == HR_OK && !f->linked)
        status = disk_sync_dir(f->vfs->disk, ".", &f->vfs->failure);
    f->linked = status == HR_OK;
    if (status == HR_OK)
        return SQLITE_OK;
    f->vfs->sync_failed = true;
    f->vfs->disk->ops->drop_cache(f->file); /* or a restart would read pages that were lost */
    return SQLITE_IOERR_FSYNC;
}

static int file_size(sqlite3_file *base, sqlite3_int64 *out)
{
    struct vfs_file *f = file_of(base);
    uint64_t size = 0;
    enum hr_status status = disk_size(f->file, &size, &f->vfs->failure);
    *out = (sqlite3_int64)size;
    return result_of(status, SQLITE_IOERR_FSTAT);
}

/* The lock on the data directory already keeps every other process out. */
static int file_lock(sqlite3_file *base, int level)
{
    (void)base;
    (void)level;
    return SQLITE_OK;
}

static int file_check_reserved_lock(sqlite3_file *base, int *out)
{
    (void)base;
    *out = 0;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *base, int operation, void *argument)
{
    (void)base;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

static int file_sector_size(sqlite3_file *base)
{
    (void)base;
    return 4096;
}

static int file_characteristics(sqlite3_file *base)
{
    (void)base;
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static const sqlite3_io_methods file_methods = {
    .iVersion = 1,
    .xClose = file_close,
    .xRead = file_read,
    .xWrite = file_write,
    .xTruncate = file_truncate,
    .xSync = file_sync,
    .xFileSize = file_size,
    .xLock = file_lock,
    .xUnlock = file_lock,
    .xCheckReservedLock = file_check_reserved_lock,
    .xFileControl = file_control,
    .xSectorSize = file_sector_size,
    .xDeviceCharacteristics = file_characteristics,
};

static int vfs_open(sqlite3_vfs *base, const char *path, sqlite3_file *out, int flags,
                    int *out_flags)
{
    struct vfs *vfs = vfs_of(base);
    struct vfs_file *f = file_of(out);
    *f = (struct vfs_file){.vfs = vfs};
    enum disk_mode mode = flags & SQLITE_OPEN_CREATE ? DISK_CREATE : DISK_EXISTING;
    /* Temporary tables are kept in memory, so every file has a name. */
    if (path == NULL || disk_open(vfs->disk, path, mode, &f->file, &vfs->failure) != HR_OK)
        return SQLITE_CANTOPEN;
    f->base.pMethods = &file_methods;
    if (out_flags != NULL)
        *out_flags = flags;
    return SQLITE_OK;
}

static int vfs_delete(sqlite3_vfs *base, const char *path, int sync_dir)
{
    (void)sync_dir; /* always: a rollback journal that came back would undo a commit */
    struct vfs *vfs = vfs_of(base);
    enum hr_status status = disk_remove(vfs->disk, path, &vfs->failure);
    if (status == HR_OK)
        status = disk_sync_dir(vfs->disk, ".", &vfs->failure);
    return result_of(status, SQLITE_IOERR_DELETE);
}

static int vfs_access(sqlite3_vfs *base, const char *path, int flags, int *out)
{
    (void)flags;
    struct vfs *vfs = vfs_of(base);
    struct hr_error err;
    struct disk_file *file = NULL;
    uint64_t size = 0;
    enum hr_status status = disk_open(vfs->disk, path, DISK_EXISTING, &file, &err);
    if (status == HR_OK)
        status = disk_size(file, &size, &err);
    disk_close(file);
    *out = size > 0;
    if (status == HR_OK || status == HR_NOT_FOUND)
        return SQLITE_OK;
    vfs->failure = err;
    return SQLITE_IOERR_ACCESS;
}

static int vfs_full_path(sqlite3_vfs *base, const char *path, int capacity, char *out)
{
    (void)base;
    return snprintf(out, (size_t)capacity, "%s", path) < capacity ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int vfs_random(sqlite3_vfs *base, int size, char *out)
{
    (void)base;
    random_fill(out, (size_t)size);
    return size;
}

static int vfs_sleep(sqlite3_vfs *base, int microseconds)
{
    (void)base; /* only for waiting on locks, of which there are none */
    return microseconds;
}

static int vfs_julian_day(sqlite3_vfs *base, double *out)
{
    (void)base;
    *out = 2440587.5 + (double)clock_wall_us() / 86400e6;
    return SQLITE_OK;
}

enum hr_status vfs_register(struct vfs *vfs, struct disk *disk, struct hr_error *err)
{
    *vfs = (struct vfs){.disk = disk};
    (void)snprintf(vfs->name, sizeof vfs->name, "headrace-%p", (void *)vfs);
    vfs->base = (sqlite3_vfs){.iVersion = 1,
                              .szOsFile = sizeof(struct vfs_file),
                              .mxPathname = 64,
                              .zName = vfs->name,
                              .xOpen = vfs_open,
                              .xDelete = vfs_delete,
                              .xAccess = vfs_access,
                              .xFullPathname = vfs_full_path,
                              .xRandomness = vfs_random,
                              .xSleep = vfs_sleep,
                              .xCurrentTime = vfs_julian_day};
    return sqlite3_vfs_register(&vfs->base, 0) == SQLITE_OK ? HR_OK : error_no_memory(err);
}

void vfs_unregister(struct vfs *vfs)
{
    sqlite3_vfs_unregister(&vfs->base);
}
