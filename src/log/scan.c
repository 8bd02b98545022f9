#include "log/scan.h"

#include "base/checksum.h"
#include "log/internal.h"

enum { AHEAD_BYTES_MIN = 4 * 1024, AHEAD_BYTES_MAX = 256 * 1024, BELIEVED_BYTES_MAX = 16 << 20 };

void scan_move(struct scan *scan, struct segment *segment, uint32_t limit)
{
    segment_retain(segment);
    segment_release(scan->segment);
    scan->segment = segment;
    scan->limit = limit;
    scan->window.size = 0;
}

void scan_free(struct scan *scan)
{
    segment_release(scan->segment);
    scan->segment = NULL;
    buffer_free(&scan->window);
}

/* Always tries memory first, to learn whether the bytes had left it. */
static enum hr_status read_window(struct scan *scan, struct disk_file *file, uint32_t needed,
                                  uint32_t wanted, struct hr_error *err)
{
    uint8_t *out = scan->window.data;
    ssize_t count = file->disk->ops->read_cached(file, out, wanted, scan->window_position);
    size_t cached = count > 0 ? (size_t)count : 0;
    scan->window.size = cached;
    if (cached == wanted)
        return HR_OK;

    struct segment *segment = scan->segment;
    pthread_mutex_lock(&segment->log->lock);
    trust_withdraw(&segment->trust, scan->window_position + (uint32_t)cached);
    pthread_mutex_unlock(&segment->log->lock);
    if (cached >= needed)
        return HR_OK;
    if (!scan->may_block)
        return HR_WOULD_BLOCK;
    size_t more = 0;
    enum hr_status status =
        disk_read(file, out + cached, wanted - cached, scan->window_position + cached, &more, err);
    scan->window.size += more;
    if (scan->window.size >= needed) /* whatever became of the read-ahead */
        return HR_OK;
    return status == HR_OK ? HR_DAMAGED : status;
}

static enum hr_status make_room(struct scan *scan, struct disk_file *file, uint32_t wanted,
                                struct hr_error *err)
{
    /* Only the file itself can say that a huge batch is really there. */
    uint64_t file_size = UINT64_MAX;
    enum hr_status status = wanted > BELIEVED_BYTES_MAX ? disk_size(file, &file_size, err) : HR_OK;
    if (status != HR_OK)
        return status;
    if ((uint64_t)scan->window_position + wanted > file_size)
        return HR_DAMAGED;
    if (wanted > scan->window.capacity)
        buffer_free(&scan->window); /* spares realloc a copy */
    return buffer_reserve(&scan->window, wanted) ? HR_OK : error_no_memory(err);
}

static enum hr_status fill(struct scan *scan, uint32_t position, uint32_t size,
                           struct hr_error *err)
{
    /* Read further ahead while small reads follow each other, and hardly at all after a jump. */
    bool follows = scan->window.size > 0 && position >= scan->window_position &&
                   position <= scan->window_position + scan->window.size &&
                   size <= AHEAD_BYTES_MAX / 8;
    scan->ahead_bytes =
        follows ? MIN(scan->ahead_bytes * 4, (uint32_t)AHEAD_BYTES_MAX) : (uint32_t)AHEAD_BYTES_MIN;
    uint32_t wanted = MIN(MAX(size, scan->ahead_bytes), scan->limit - position);
    scan->window.size = 0;
    scan->window_position = position;
    struct disk_file *file = NULL;
    enum hr_status status = segment_open_file(scan->segment, &file, err);
    if (status != HR_OK)
        return status;
    status = make_room(scan, file, wanted, err);
    if (status == HR_OK)
        status = read_window(scan, file, size, wanted, err);
    segment_close_file(scan->segment);
    return status;
}

enum hr_status scan_bytes(struct scan *scan, uint32_t position, uint32_t size, struct bytes *out,
                          struct hr_error *err)
{
    uint64_t end = (uint64_t)position + size;
    if (end > scan->limit)
        return HR_DAMAGED;
    if (scan->window.size == 0 || position < scan->window_position ||
        end > scan->window_position + scan->window.size) {
        enum hr_status status = fill(scan, position, size, err);
        if (status != HR_OK)
            return status;
    }
    *out = (struct bytes){scan->window.data + (position - scan->window_position), size};
    return HR_OK;
}

enum hr_status scan_envelope(struct scan *scan, const struct mark *mark, struct envelope *out,
                             struct hr_error *err)
{
    struct bytes encoded;
    enum hr_status status = scan_bytes(scan, mark->position, ENVELOPE_FIXED_BYTES, &encoded, err);
    if (status != HR_OK)
        return status;
    uint32_t size = envelope_peek_size(encoded.data);
    status = size > 0 ? scan_bytes(scan, mark->position, size, &encoded, err) : HR_DAMAGED;
    if (status != HR_OK)
        return status;
    status = envelope_decode(encoded, scan->segment->seed, out);
    if (status == HR_UNSUPPORTED)
        return error_set(err, HR_UNSUPPORTED, "%s holds a batch of a newer format",
                         scan->segment->file.path.text);
    if (status != HR_OK || out->base_offset < mark->offset ||
        envelope_batch_size(out) > scan->limit - mark->position)
        return HR_DAMAGED;
    return HR_OK;
}

enum hr_status scan_verify(struct scan *scan, const struct mark *mark, struct envelope *batch,
                           struct hr_error *err)
{
    struct bytes stored;
    enum hr_status status =
        scan_bytes(scan, mark->position, envelope_batch_size(batch), &stored, err);
    if (status != HR_OK)
        return status;
    batch->extensions.data = stored.data + ENVELOPE_FIXED_BYTES;
    uint64_t found = checksum(stored.data + envelope_size(batch), batch->body_size);
    return found == batch->body_checksum ? HR_OK : HR_DAMAGED;
}

static enum hr_status find_next_envelope(struct scan *scan, struct mark *mark, struct hr_error *err)
{
    struct mark candidate = *mark;
    for (candidate.position++;; candidate.position++) {
        struct bytes ahead;
        enum hr_status status =
            scan_bytes(scan, candidate.position, ENVELOPE_FIXED_BYTES, &ahead, err);
        if (status == HR_DAMAGED) { /* the file ends here */
            mark->position = scan->limit;
            return HR_OK;
        }
        if (status != HR_OK)
            return status;
        ahead.size = scan->window_position + scan->window.size - candidate.position;
        candidate.position += (uint32_t)envelope_skip_to_likely(ahead);
        struct envelope batch = {0};
        status = scan_envelope(scan, &candidate, &batch, err);
        if (status == HR_OK) {
            mark->position = candidate.position;
            mark->offset = batch.base_offset;
        }
        if (status != HR_DAMAGED)
            return status;
    }
}

enum hr_status scan_skip_damage(struct scan *scan, struct mark *mark, struct hr_error *err)
{
    struct segment *segment = scan->segment;
    pthread_mutex_lock(&segment->log->lock);
    struct damage known = segment->damage;
    pthread_mutex_unlock(&segment->log->lock);
    if (known.from == mark->position && known.to < scan->limit) {
        mark->position = known.to;
        mark->offset = known.next_offset;
        return HR_OK;
    }
    uint32_t from = mark->position;
    enum hr_status status = scan->may_block ? find_next_envelope(scan, mark, err) : HR_WOULD_BLOCK;
    if (status == HR_OK && mark->position < scan->limit) {
        pthread_mutex_lock(&segment->log->lock);
        segment->damage = (struct damage){from, mark->position, mark->offset};
        pthread_mutex_unlock(&segment->log->lock);
    }
    return status;
}
