#include "client/mirror/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC "HRMIRROR"

enum { VERSION = 1, CHECKSUM_BYTES = 8, READ_BYTES = 64 * 1024 };

static void put_item(void *out, const struct change *item)
{
    change_put_item(out, item);
}

void saved_encode(const struct replica *replica, struct buffer *out)
{
    buffer_put_zeros(out, CHECKSUM_BYTES);
    buffer_put(out, MAGIC, strlen(MAGIC));
    buffer_put_u32(out, VERSION);
    buffer_put_u8(out, (uint8_t)replica->groups);
    change_cursor_put(out, &replica->cursor);
    out->failed |= !replica_list(replica, CHANGES_ALL_GROUPS, put_item, out);
    if (!out->failed)
        store_u64(out->data, checksum(out->data + CHECKSUM_BYTES, out->size - CHECKSUM_BYTES));
}

enum hr_status saved_decode(struct bytes saved, struct replica *replica, struct hr_error *err)
{
    struct reader r = reader_of(saved);
    uint64_t expected = reader_u64(&r);
    reader_require(&r, !r.failed && checksum(r.next, r.left) == expected);
    reader_require(&r, bytes_equal(reader_bytes(&r, strlen(MAGIC)), bytes_of_text(MAGIC)));
    if (reader_u32(&r) != VERSION && !r.failed)
        return error_set(err, HR_UNSUPPORTED, "the saved state is of a later release");
    if (reader_u8(&r) != replica->groups && !r.failed)
        return HR_NOT_FOUND;
    replica->cursor = change_cursor_read(&r);
    for (struct change item; reader_has_more(&r);) {
        change_read_item(&r, &item);
        reader_require(&r, item.is_known);
        if (!r.failed && !replica_apply(replica, &item))
            return error_no_memory(err);
    }
    return r.failed ? error_set(err, HR_DAMAGED, "the saved state is damaged, or not a mirror's")
                    : HR_OK;
}

enum hr_status saved_read_file(const char *path, struct buffer *out, struct hr_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return HR_NOT_FOUND;
    ssize_t count = fd < 0 ? -1 : 1;
    while (count > 0 && buffer_reserve(out, READ_BYTES)) {
        count = TEMP_FAILURE_RETRY(read(fd, out->data + out->size, READ_BYTES));
        out->size += (size_t)MAX(count, 0);
    }
    enum hr_status status = count < 0 ? error_system(err, errno, "read") : HR_OK;
    if (fd >= 0)
        close(fd);
    return out->failed ? error_no_memory(err) : status;
}

static bool write_and_sync(int fd, struct bytes content)
{
    for (size_t at = 0; at < content.size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, content.data + at, content.size - at));
        if (count < 0)
            return false;
        at += (size_t)count;
    }
    return fsync(fd) == 0;
}

enum hr_status saved_write_file(const char *path, struct bytes saved, struct hr_error *err)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return error_system(err, ENAMETOOLONG, "write");
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "write");
    enum hr_status status = HR_OK;
    if (!write_and_sync(fd, saved) || rename(temporary, path) != 0) {
        status = error_system(err, errno, "write");
        unlink(temporary);
    }
    close(fd);
    fd = status == HR_OK ? open(dirname(temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (status == HR_OK && (fd < 0 || fsync(fd) != 0))
        status = error_system(err, errno, "sync its directory");
    if (fd >= 0)
        close(fd);
    return status;
}
