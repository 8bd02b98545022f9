/* Segments that Fluss has moved to its remote storage. For those it sends no batches, but the names
 * of files, which its clients read themselves. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connect/sources/fluss/internal.h"

/* After so many segments, the leader is asked again. */
enum { SEGMENTS_MAX = 16, SEGMENT_ID_CAPACITY = 64 };

struct segment {
    char id[SEGMENT_ID_CAPACITY];
    uint64_t start_offset, end_offset;
};

struct tiered {
    struct segment segments[SEGMENTS_MAX];
    size_t current, count;
    uint64_t file_position;
    char directory[];
};

/* NULL if it is not on a file system. */
static const char *local_path(const char *directory)
{
    const char *path = strncmp(directory, "file:", 5) == 0 ? directory + 5 : directory;
    if (strncmp(path, "///", 3) == 0)
        path += 2;
    return path[0] == '/' && path[1] != '/' ? path : NULL;
}

enum hr_status tiered_check_directory(const char *directory, struct hr_error *err)
{
    if (local_path(directory) != NULL)
        return HR_OK;
    /* The rest of the address may hold a password. */
    int scheme = (int)MIN(strcspn(directory, ":/"), 20U);
    return error_set(err, HR_UNSUPPORTED,
                     "Fluss keeps its tiered segments in \"%.*s\" storage, and only those on a "
                     "file system can be read",
                     scheme, directory);
}

static bool copy_segment(struct segment *segment, const Pb__Segment *offered)
{
    size_t size = strlen(offered->id);
    if (size >= sizeof segment->id || strcspn(offered->id, "/.") < size ||
        offered->start_offset < 0 || offered->end_offset < offered->start_offset)
        return false;
    memcpy(segment->id, offered->id, size + 1);
    segment->start_offset = (uint64_t)offered->start_offset;
    segment->end_offset = (uint64_t)offered->end_offset;
    return true;
}

/* Moves to the segment that holds the offset. False if there is none. */
static bool seek(struct tiered *tiered, uint64_t offset)
{
    while (tiered->current < tiered->count &&
           tiered->segments[tiered->current].end_offset <= offset) {
        tiered->current++;
        tiered->file_position = 0;
    }
    return tiered->current < tiered->count &&
           tiered->segments[tiered->current].start_offset <= offset;
}

enum hr_status tiered_begin(struct fluss *fluss, struct bucket *bucket, const Pb__Tiered *offer,
                            struct hr_error *err)
{
    const char *path = local_path(offer->directory);
    if (path == NULL) {
        enum hr_status status = tiered_check_directory(offer->directory, err);
        bucket_blame(bucket, err);
        return status;
    }
    size_t size = strnlen(path, PATH_MAX);
    struct tiered *tiered = calloc(1, sizeof *tiered + size + 1);
    if (tiered == NULL)
        return error_no_memory(err);
    memcpy(tiered->directory, path, size);
    tiered->file_position = (uint32_t)offer->first_position;
    tiered->count = MIN(offer->n_segments, (size_t)SEGMENTS_MAX);
    bool is_sound = true;
    for (size_t i = 0; i < tiered->count; i++)
        is_sound &= copy_segment(&tiered->segments[i], offer->segments[i]);
    if (is_sound && seek(tiered, bucket->position.offset)) {
        bucket->tiered = tiered;
        return HR_OK;
    }
    free(tiered);
    struct hr_error cause;
    error_format(&cause, HR_MALFORMED, "Fluss names no tiered segment that holds the offset");
    bucket_fail(fluss, bucket, &cause);
    return HR_OK;
}

void tiered_end(struct bucket *bucket)
{
    free(bucket->tiered);
    bucket->tiered = NULL;
}

/* Less than `size` only at the file's end. */
static enum hr_status read_at(int fd, uint64_t position, size_t size, struct buffer *chunk,
                              struct hr_error *err)
{
    chunk->size = 0;
    if (!buffer_reserve(chunk, size)) {
        buffer_free(chunk);
        return error_no_memory(err);
    }
    while (chunk->size < size) {
        ssize_t got = pread(fd, chunk->data + chunk->size, size - chunk->size,
                            (off_t)(position + chunk->size));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_system(err, errno, "read");
        chunk->size += (size_t)MAX(got, 0);
    }
    return HR_OK;
}

/* On success the chunk starts with a whole batch. */
static enum hr_status read_batches(struct fluss *fluss, int fd, uint64_t position,
                                   struct hr_error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return error_set(err, HR_IO, "it is not a file");
    struct buffer *chunk = &fluss->file_chunk;
    enum hr_status status = read_at(fd, position, FLUSS_BUCKET_FETCH_SIZE, chunk, err);
    uint64_t size = fluss_batch_size(buffer_bytes(chunk));
    if (status != HR_OK || size <= chunk->size)
        return status;
    if (size > fluss->settings->max_batch_size)
        return error_set(err, HR_TOO_LARGE,
                         "a batch of %" PRIu64 " bytes is too large for max_batch_size", size);
    status = read_at(fd, position, size, chunk, err);
    if (status == HR_OK && fluss_batch_size(buffer_bytes(chunk)) > chunk->size)
        return error_set(err, HR_DAMAGED, "it is cut short");
    return status;
}

static enum hr_status read_chunk(struct fluss *fluss, const struct tiered *tiered,
                                 struct hr_error *err)
{
    const struct segment *segment = &tiered->segments[tiered->current];
    char path[PATH_MAX + SEGMENT_ID_CAPACITY + 32];
    (void)snprintf(path, sizeof path, "%s/%s/%020" PRIu64 ".log", tiered->directory, segment->id,
                   segment->start_offset);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    enum hr_status status = fd >= 0 ? read_batches(fluss, fd, tiered->file_position, err)
                                    : error_system(err, errno, "open");
    if (fd >= 0)
        close(fd);
    if (status != HR_OK)
        error_prefix(err, "the tiered segment %s", path);
    return status;
}

enum hr_status tiered_read(struct fluss *fluss, struct bucket *bucket, struct hr_error *err)
{
    struct tiered *tiered = bucket->tiered;
    struct hr_error cause;
    if (read_chunk(fluss, tiered, &cause) != HR_OK) {
        bucket_fail(fluss, bucket, &cause);
        tiered_end(bucket); /* it may have expired, which the leader will tell */
        return HR_OK;
    }
    struct published published;
    enum hr_status status =
        publish_batches(fluss, bucket, buffer_bytes(&fluss->file_chunk), false, &published, err);
    tiered->file_position += published.size;
    if (!published.is_stuck)
        bucket_recover(fluss, bucket);
    if (published.is_stuck || !seek(tiered, bucket->position.offset))
        tiered_end(bucket);
    return status;
}
