#include "connect/sinks/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOP_CHECK_MS = 200 };

static const char *name_of(const struct line_file *file)
{
    return file->path != NULL ? file->path : "standard output";
}

/* For the errors that waiting does not cure. */
static enum hr_status refuse_path(const char *path, int errnum, struct hr_error *err)
{
    enum hr_status status = error_system(err, errnum, "cannot write %s", path);
    if (errnum == ENOENT || errnum == ENOTDIR || errnum == EISDIR || errnum == ENAMETOOLONG)
        status = HR_INVALID_ARGUMENT;
    else if (errnum == EACCES || errnum == EPERM)
        status = HR_DENIED;
    if (err != NULL)
        err->status = status;
    return status;
}

static const char *directory_of(const char *path, char room[PATH_MAX])
{
    (void)snprintf(room, PATH_MAX, "%s", path);
    return dirname(room); /* NOLINT(concurrency-mt-unsafe): glibc's uses only its argument */
}

static enum hr_status check_path(const char *path, struct hr_error *err)
{
    struct stat found;
    char room[PATH_MAX];
    if (stat(path, &found) != 0) {
        bool can_create = errno == ENOENT && access(directory_of(path, room), W_OK | X_OK) == 0;
        return can_create ? HR_OK : refuse_path(path, errno, err);
    }
    if (!S_ISREG(found.st_mode))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "%s is not a regular file; for standard output, leave `path` out", path);
    return access(path, R_OK | W_OK) == 0 ? HR_OK : refuse_path(path, errno, err);
}

static enum hr_status sync_directory(const char *path, struct hr_error *err)
{
    char room[PATH_MAX];
    int fd = open(directory_of(path, room), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum hr_status status = HR_OK;
    if (fd < 0 || fsync(fd) != 0)
        status = error_system(err, errno, "cannot sync the directory of %s", path);
    if (fd >= 0)
        (void)close(fd);
    return status;
}

static enum hr_status remove_torn_line(struct line_file *file, struct hr_error *err)
{
    off_t size = lseek(file->fd, 0, SEEK_END);
    off_t keep = size;
    for (const char *line_end = NULL; keep > 0 && line_end == NULL;) {
        char block[8192];
        size_t length = MIN((size_t)keep, sizeof block);
        keep -= (off_t)length;
        ssize_t got = pread(file->fd, block, length, keep);
        if (got != (ssize_t)length)
            return error_system(err, got < 0 ? errno : EIO, "cannot read %s", file->path);
        line_end = memrchr(block, '\n', length);
        keep += line_end != NULL ? line_end + 1 - block : 0;
    }
    if (keep == size)
        return HR_OK;
    if (ftruncate(file->fd, keep) != 0)
        return error_system(err, errno, "cannot remove the unfinished line of %s", file->path);
    connector_log(file->connector, LOGGER_WARN, "removed an unfinished line of %jd bytes from %s",
                  (intmax_t)(size - keep), file->path);
    return HR_OK;
}

static enum hr_status open_path(struct line_file *file, struct hr_error *err)
{
    file->fd = open(file->path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (file->fd < 0)
        return refuse_path(file->path, errno, err);
    enum hr_status status = HR_OK;
    if (flock(file->fd, LOCK_EX | LOCK_NB) != 0)
        status = errno == EWOULDBLOCK
                     ? error_set(err, HR_IN_USE, "another connector is writing %s", file->path)
                     : error_system(err, errno, "cannot lock %s", file->path);
    if (status == HR_OK)
        status = remove_torn_line(file, err);
    if (status == HR_OK)
        status = sync_directory(file->path, err);
    if (status != HR_OK)
        line_file_close(file);
    return status;
}

enum hr_status line_file_open(struct line_file *file, struct connector *connector, const char *path,
                              struct hr_error *err)
{
    *file = (struct line_file){connector, path, .fd = -1};
    if (path == NULL)
        return HR_OK;
    enum hr_status status = check_path(path, err);
    return status == HR_OK && !connector_is_checking(connector) ? open_path(file, err) : status;
}

void line_file_close(struct line_file *file)
{
    if (file->fd >= 0)
        (void)close(file->fd);
    file->fd = -1;
}

static enum hr_status append_durably(const struct line_file *file, int fd, struct bytes rest,
                                     struct hr_error *err)
{
    off_t before = lseek(fd, 0, SEEK_END);
    if (before < 0)
        return error_system(err, errno, "cannot find the end of %s", name_of(file));
    for (ssize_t written; rest.size > 0 && (written = write(fd, rest.data, rest.size)) > 0;)
        rest = (struct bytes){rest.data + written, rest.size - (size_t)written};
    if (rest.size == 0 && fdatasync(fd) == 0)
        return HR_OK;
    enum hr_status status = error_system(err, errno, "cannot write %s", name_of(file));
    /* After a failed sync too, as a second one would succeed without the data. */
    if (ftruncate(fd, before) != 0)
        error_prefix(err, "part of a batch is left");
    return status;
}

/* A pipe takes PIPE_BUF bytes at once or not at all, so neither a stop nor a kill finds a line of
 * that size half written. */
static enum hr_status append_to_stream(const struct line_file *file, struct bytes rest,
                                       struct hr_error *err)
{
    while (rest.size > 0) {
        if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, STOP_CHECK_MS) <= 0) {
            if (connector_is_stopping(file->connector))
                return error_set(err, HR_CANCELLED, "standard output is not being read");
            continue;
        }
        size_t length = MIN(rest.size, (size_t)PIPE_BUF);
        const uint8_t *line_end = memrchr(rest.data, '\n', length);
        length = line_end != NULL ? (size_t)(line_end + 1 - rest.data) : length;
        ssize_t written = write(STDOUT_FILENO, rest.data, length);
        if (written >= 0)
            rest = (struct bytes){rest.data + written, rest.size - (size_t)written};
        else if (errno == EPIPE || errno == EBADF)
            return error_set(err, HR_INVALID_ARGUMENT, "standard output has been closed");
        else if (errno != EAGAIN && errno != EINTR)
            return error_system(err, errno, "cannot write standard output");
    }
    return HR_OK;
}

static enum hr_status append_to_stdout(const struct line_file *file, struct bytes lines,
                                       struct hr_error *err)
{
    struct stat found;
    bool is_file = fstat(STDOUT_FILENO, &found) == 0 && S_ISREG(found.st_mode);
    flockfile(stdout); /* against other connectors */
    enum hr_status status = is_file ? append_durably(file, STDOUT_FILENO, lines, err)
                                    : append_to_stream(file, lines, err);
    funlockfile(stdout);
    return status;
}

static bool is_in_place(const struct line_file *file)
{
    struct stat held;
    struct stat named;
    return file->fd >= 0 && fstat(file->fd, &held) == 0 && stat(file->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

enum hr_status line_file_append(struct line_file *file, struct bytes lines, struct hr_error *err)
{
    if (file->path == NULL)
        return append_to_stdout(file, lines, err);
    enum hr_status status = HR_OK;
    if (!is_in_place(file)) {
        line_file_close(file);
        status = line_file_open(file, file->connector, file->path, err);
    }
    return file->fd >= 0 ? append_durably(file, file->fd, lines, err) : status;
}
