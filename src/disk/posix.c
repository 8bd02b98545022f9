#include "disk/posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifndef SYS_cachestat
#define SYS_cachestat 451 /* Linux 6.5; the same number on every architecture */
#endif

struct posix_disk {
    struct disk disk;
    int root, lock;
    int access; /* O_RDWR or O_RDONLY */
    uint64_t page_bytes;
    atomic_bool lacks_cachestat;
};

struct posix_file {
    struct disk_file file;
    int fd;
};

static struct posix_disk *posix_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct posix_disk, disk);
}

static int fd_of(struct disk_file *file)
{
    return CONTAINER_OF(file, struct posix_file, file)->fd;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static ssize_t count_or_errno(ssize_t count)
{
    return count < 0 ? -errno : count;
}

static int posix_open(struct disk *disk, const char *path, enum disk_mode mode,
                      struct disk_file **out)
{
    int flags = posix_of(disk)->access | O_CLOEXEC | (mode != DISK_EXISTING ? O_CREAT : 0) |
                (mode == DISK_CREATE_EMPTY ? O_TRUNC : 0);
    int fd = or_errno(openat(posix_of(disk)->root, path, flags, 0600));
    if (fd < 0)
        return fd;
    struct posix_file *file = malloc(sizeof *file);
    if (file == NULL) {
        close(fd);
        return -ENOMEM;
    }
    file->fd = fd;
    *out = &file->file;
    return 0;
}

static void posix_close(struct disk_file *file)
{
    close(fd_of(file));
    free(CONTAINER_OF(file, struct posix_file, file));
}

static ssize_t posix_read(struct disk_file *file, void *out, size_t size, uint64_t position)
{
    return count_or_errno(TEMP_FAILURE_RETRY(pread(fd_of(file), out, size, (off_t)position)));
}

static bool is_cached_by_mincore(struct disk_file *file, uint64_t first_page, size_t pages)
{
    uint64_t page_bytes = posix_of(file->disk)->page_bytes;
    size_t size = (size_t)(pages * page_bytes);
    uint8_t *map =
        mmap(NULL, size, PROT_READ, MAP_SHARED, fd_of(file), (off_t)(first_page * page_bytes));
    if (map == MAP_FAILED)
        return false;
    bool cached = true;
    unsigned char resident[512];
    for (size_t done = 0; cached && done < pages; done += sizeof resident) {
        size_t step = MIN(pages - done, sizeof resident);
        cached = mincore(map + done * page_bytes, (size_t)(step * page_bytes), resident) == 0;
        for (size_t i = 0; cached && i < step; i++)
            cached = resident[i] & 1;
    }
    munmap(map, size);
    return cached;
}

static bool posix_is_cached(struct disk_file *file, uint64_t position, size_t size)
{
    if (size == 0)
        return true;
    struct posix_disk *disk = posix_of(file->disk);
    uint64_t first_page = position / disk->page_bytes;
    size_t pages = (size_t)((position + size - 1) / disk->page_bytes - first_page + 1);
    if (atomic_load_explicit(&disk->lacks_cachestat, memory_order_relaxed))
        return is_cached_by_mincore(file, first_page, pages);

    uint64_t range[2] = {position, size};
    uint64_t counts[5] = {0}; /* the first is the pages in memory */
    bool answered = syscall(SYS_cachestat, fd_of(file), range, counts, 0) == 0;
    if (answered && counts[0] >= pages)
        return true;
    /* On an overlay the call succeeds, but looks at the wrong inode and counts nothing. */
    bool cached = counts[0] == 0 && is_cached_by_mincore(file, first_page, pages);
    if (!answered || cached)
        atomic_store_explicit(&disk->lacks_cachestat, true, memory_order_relaxed);
    return cached;
}

static ssize_t posix_read_cached(struct disk_file *file, void *out, size_t size, uint64_t position)
{
    struct iovec part = {out, size};
    ssize_t count = count_or_errno(preadv2(fd_of(file), &part, 1, (off_t)position, RWF_NOWAIT));
    if (count == -EOPNOTSUPP || count == -ENOSYS || count == -EINVAL)
        return posix_is_cached(file, position, size) ? posix_read(file, out, size, position) : 0;
    return count == -EAGAIN || count == -EINTR ? 0 : count;
}

static ssize_t posix_write(struct disk_file *file, const struct iovec *parts, int count,
                           uint64_t position)
{
    return count_or_errno(
        TEMP_FAILURE_RETRY(pwritev(fd_of(file), parts, MIN(count, IOV_MAX), (off_t)position)));
}

static ssize_t posix_send(struct disk_file *file, int socket, uint64_t position, size_t size)
{
    off_t from = (off_t)position;
    return count_or_errno(TEMP_FAILURE_RETRY(sendfile(socket, fd_of(file), &from, size)));
}

static int64_t posix_size(struct disk_file *file)
{
    struct stat status;
    return fstat(fd_of(file), &status) == 0 ? status.st_size : -errno;
}

static int posix_truncate(struct disk_file *file, uint64_t size)
{
    return or_errno(ftruncate(fd_of(file), (off_t)size));
}

static int posix_allocate(struct disk_file *file, uint64_t size)
{
    return or_errno(fallocate(fd_of(file), FALLOC_FL_KEEP_SIZE, 0, (off_t)size));
}

static int posix_sync(struct disk_file *file)
{
    return or_errno(fdatasync(fd_of(file)));
}

static void posix_start_writeback(struct disk_file *file)
{
    sync_file_range(fd_of(file), 0, 0, SYNC_FILE_RANGE_WRITE);
}

static void posix_evict(struct disk_file *file, uint64_t position, size_t size)
{
    (void)posix_fadvise(fd_of(file), (off_t)position, (off_t)size, POSIX_FADV_DONTNEED);
}

static void posix_drop_cache(struct disk_file *file)
{
    (void)posix_fadvise(fd_of(file), 0, 0, POSIX_FADV_DONTNEED);
}

static int posix_make_dir(struct disk *disk, const char *path)
{
    return or_errno(mkdirat(posix_of(disk)->root, path, 0700));
}

static int open_dir(int parent, const char *path)
{
    return or_errno(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int posix_list(struct disk *disk, const char *path, disk_visit *visit, void *context)
{
    int fd = open_dir(posix_of(disk)->root, path);
    if (fd < 0)
        return fd;
    DIR *dir = fdopendir(fd);
    if (dir == NULL) {
        close(fd);
        return -ENOMEM;
    }
    int result = 0;
    while (result == 0) {
        errno = 0;
        const struct dirent *entry = readdir(dir); // NOLINT(concurrency-mt-unsafe): our own DIR
        if (entry == NULL) {
            result = -errno;
            break;
        }
        bool is_dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        if (!is_dots && !visit(context, entry->d_name))
            result = -ENOMEM;
    }
    closedir(dir);
    return result;
}

static int posix_rename(struct disk *disk, const char *from, const char *to)
{
    return or_errno(renameat(posix_of(disk)->root, from, posix_of(disk)->root, to));
}

static int posix_remove(struct disk *disk, const char *path)
{
    int result = or_errno(unlinkat(posix_of(disk)->root, path, 0));
    return result == -EISDIR ? or_errno(unlinkat(posix_of(disk)->root, path, AT_REMOVEDIR))
                             : result;
}

static int sync_dir_at(int parent, const char *path)
{
    int fd = open_dir(parent, path);
    if (fd < 0)
        return fd;
    int result = or_errno(fsync(fd));
    close(fd);
    return result;
}

static int posix_sync_dir(struct disk *disk, const char *path)
{
    return sync_dir_at(posix_of(disk)->root, path);
}

static int posix_sync_all(struct disk *disk)
{
    /* Before Linux 5.8, syncfs() reports success whatever became of the data. */
    struct utsname kernel;
    if (uname(&kernel) != 0 || strverscmp(kernel.release, "5.8") < 0)
        return -ENOSYS;
    return or_errno(syncfs(posix_of(disk)->root));
}

static int posix_space(struct disk *disk, struct disk_space *out)
{
    struct statvfs status;
    if (fstatvfs(posix_of(disk)->root, &status) != 0)
        return -errno;
    out->free_bytes = (uint64_t)status.f_bavail * status.f_frsize;
    out->total_bytes = (uint64_t)status.f_blocks * status.f_frsize;
    return 0;
}

static const struct disk_ops posix_ops = {
    .open = posix_open,
    .close = posix_close,
    .read = posix_read,
    .read_cached = posix_read_cached,
    .is_cached = posix_is_cached,
    .write = posix_write,
    .send = posix_send,
    .size = posix_size,
    .truncate = posix_truncate,
    .allocate = posix_allocate,
    .sync = posix_sync,
    .start_writeback = posix_start_writeback,
    .evict = posix_evict,
    .drop_cache = posix_drop_cache,
    .make_dir = posix_make_dir,
    .list = posix_list,
    .rename = posix_rename,
    .remove = posix_remove,
    .sync_dir = posix_sync_dir,
    .sync_all = posix_sync_all,
    .space = posix_space,
};

/* Like mkdir -p, and durable: acknowledged data must not vanish with a parent's entry. */
static int make_dirs(const char *dir)
{
    char path[PATH_MAX];
    size_t length = strlen(dir);
    if (length + sizeof "/.." > sizeof path)
        return -ENAMETOOLONG;
    for (size_t end = 1; end <= length; end++) {
        if (dir[end] != '/' && dir[end] != '\0')
            continue;
        (void)snprintf(path, sizeof path, "%.*s", (int)end, dir);
        if (access(path, F_OK) == 0)
            continue;
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return -errno;
        memcpy(path + end, "/..", sizeof "/..");
        int result = sync_dir_at(AT_FDCWD, path);
        if (result < 0)
            return result;
    }
    return 0;
}

static enum hr_status open_and_lock(struct posix_disk *disk, const char *dir, const char *noun,
                                    struct hr_error *err)
{
    bool writes = disk->access == O_RDWR;
    int result = writes ? make_dirs(dir) : 0;
    if (result < 0)
        return error_system(err, -result, "create %s %s", noun, dir);
    disk->root = open_dir(AT_FDCWD, dir);
    if (disk->root < 0)
        return error_system(err, -disk->root, "open %s %s", noun, dir);
    disk->lock =
        openat(disk->root, DISK_LOCK_NAME, disk->access | (writes ? O_CREAT : 0) | O_CLOEXEC, 0600);
    if (disk->lock >= 0 ? flock(disk->lock, (writes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0
                        : !writes && errno == ENOENT)
        return HR_OK;
    if (errno == EWOULDBLOCK)
        return error_set(err, HR_IN_USE, "%s %s is in use by another server or command", noun, dir);
    return error_system(err, errno, "lock %s %s", noun, dir);
}

enum hr_status disk_posix_open(const char *dir, struct disk **out, struct hr_error *err)
{
    return disk_posix_open_as(dir, "the data directory", DISK_READ_WRITE, out, err);
}

enum hr_status disk_posix_open_as(const char *dir, const char *noun, enum disk_access access,
                                  struct disk **out, struct hr_error *err)
{
    struct posix_disk *disk = calloc(1, sizeof *disk);
    if (disk == NULL)
        return error_no_memory(err);
    disk->disk.ops = &posix_ops;
    disk->root = disk->lock = -1;
    disk->access = access == DISK_READ_WRITE ? O_RDWR : O_RDONLY;
    disk->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    enum hr_status status = open_and_lock(disk, dir, noun, err);
    if (status == HR_OK)
        *out = &disk->disk;
    else
        disk_posix_close(&disk->disk);
    return status;
}

void disk_posix_close(struct disk *disk)
{
    if (disk == NULL)
        return;
    struct posix_disk *posix = posix_of(disk);
    if (posix->lock >= 0)
        close(posix->lock);
    if (posix->root >= 0)
        close(posix->root);
    free(posix);
}
