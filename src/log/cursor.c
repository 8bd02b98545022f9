#include "log/cursor.h"

#include <assert.h>
#include <inttypes.h>

#include "log/internal.h"
#include "log/loan.h"

/* A smaller batch is read whole and verified every time, which costs less than knowing better. */
enum { TRUSTED_BODY_BYTES_MIN = 32 * 1024 };

enum { QUICK_READ_BYTES_MAX = 2 << 20 };

/* The position in `segments` of the first that begins above `offset`. Needs the lock. */
static size_t count_segments_up_to(const struct log *log, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = log->segment_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (log->segments[middle]->base > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* NULL if what is sought lies before every segment, or nowhere. Needs the lock. */
static struct segment *find_segment(struct cursor *cursor)
{
    const struct log *log = cursor->log;
    if (cursor->seek.key == SEEK_OFFSET) {
        cursor->seek.value = MAX(cursor->seek.value, cursor->start);
        cursor->next.offset = MIN(cursor->seek.value, cursor->committed);
        if (cursor->seek.value >= cursor->committed)
            return NULL;
        size_t count = count_segments_up_to(log, cursor->seek.value);
        return count > 0 ? log->segments[count - 1] : NULL;
    }
    for (size_t i = 0; i < log->segment_count; i++)
        if (mark_is_past(&log->segments[i]->end, cursor->seek))
            return log->segments[i];
    cursor->next.offset = cursor->committed;
    return NULL;
}

/* Needs the lock. False if the index has to be loaded first. */
static bool find_mark(struct cursor *cursor, struct segment *segment)
{
    const struct log *log = cursor->log;
    for (size_t i = 0; cursor->seek.key == SEEK_OFFSET && i < ARRAY_LENGTH(log->hints); i++) {
        const struct hint *hint = &log->hints[i];
        if (hint->offset == cursor->seek.value && hint->segment.base == segment->base &&
            hint->segment.revision == segment->revision && hint->mark.position != 0) {
            cursor->next = hint->mark;
            return true;
        }
    }
    return index_find(segment, cursor->seek, &cursor->next);
}

enum hr_status cursor_open(struct cursor *cursor, struct log *log, struct seek seek, bool may_block,
                           struct hr_error *err)
{
    *cursor = (struct cursor){
        .log = log, .scan = {.may_block = may_block}, .seek = seek, .seeking = true};
    pthread_mutex_lock(&log->lock);
    enum hr_status status = log->offline ? log_failure(log, err) : HR_OK;
    cursor->start = log->start.offset;
    cursor->committed = log_committed(log);
    struct segment *segment = status == HR_OK ? find_segment(cursor) : NULL;
    if (segment != NULL)
        scan_move(&cursor->scan, segment, segment->end.position);
    while (status == HR_OK && segment != NULL && !find_mark(cursor, segment)) {
        pthread_mutex_unlock(&log->lock);
        status = may_block ? index_load(segment, err) : HR_WOULD_BLOCK;
        pthread_mutex_lock(&log->lock);
    }
    pthread_mutex_unlock(&log->lock);
    return status;
}

void cursor_close(struct cursor *cursor)
{
    scan_free(&cursor->scan);
    cipher_free(&cursor->cipher);
    buffer_free(&cursor->plaintext);
}

/* The offsets from `before` up to `next` cannot be read. */
static enum hr_status report_damage(struct cursor *cursor, struct segment *segment,
                                    const char *what, struct hr_error *err)
{
    uint32_t place = cursor->before.position + 1;
    struct hr_error damage;
    error_format(&damage, HR_DAMAGED,
                 "%s, byte %" PRIu32 ": %s; offsets %" PRIu64 " to %" PRIu64 " cannot be read",
                 segment->file.path.text, cursor->before.position, what, cursor->before.offset,
                 MAX(cursor->next.offset, cursor->before.offset + 1) - 1);
    pthread_mutex_lock(&cursor->log->lock);
    bool is_news = segment->reported_place != place;
    segment->reported_place = place;
    pthread_mutex_unlock(&cursor->log->lock);
    cursor->log->has_met_damage = true;
    if (is_news)
        logger_error(cursor->log->store->config.logger, "%s", damage.message);
    if (err != NULL)
        *err = damage;
    return HR_DAMAGED;
}

/* The position in `segments` to go on at. Needs the lock. */
static size_t find_next_segment(const struct cursor *cursor)
{
    const struct log *log = cursor->log;
    const struct segment *left = cursor->scan.segment;
    size_t index = left != NULL ? count_segments_up_to(log, left->base) : 0;
    /* A rewrite may have joined the one that was left with those behind it. */
    const struct segment *joined = index > 0 ? log->segments[index - 1] : NULL;
    return index - (joined != NULL && joined != left && joined->end.offset > cursor->next.offset);
}

static enum hr_status enter_next_segment(struct cursor *cursor, struct hr_error *err)
{
    struct log *log = cursor->log;
    pthread_mutex_lock(&log->lock);
    size_t index = find_next_segment(cursor);
    struct segment *segment = index < log->segment_count ? log->segments[index] : NULL;
    if (segment == NULL) {
        pthread_mutex_unlock(&log->lock);
        return HR_NOT_FOUND;
    }
    uint32_t limit = segment->end.position;
    segment_retain(segment);
    uint64_t expected = MAX(cursor->next.offset, log->start.offset);
    struct seek here = {SEEK_OFFSET, cursor->next.offset};
    if (segment->base >= here.value || !index_find(segment, here, &cursor->next))
        cursor->next = mark_first(segment->base);
    if (segment->base < here.value && !cursor->seeking) {
        cursor->seek = here;
        cursor->seeking = true;
    }
    pthread_mutex_unlock(&log->lock);

    scan_move(&cursor->scan, segment, limit);
    segment_release(segment);
    if (segment->base <= expected)
        return HR_OK;
    cursor->before = (struct mark){.offset = expected};
    return report_damage(cursor, segment, "the data before this file is missing", err);
}

static enum hr_status skip_damage(struct cursor *cursor, struct hr_error *err)
{
    struct segment *segment = cursor->scan.segment;
    enum hr_status status = scan_skip_damage(&cursor->scan, &cursor->next, err);
    if (status != HR_OK)
        return status;
    pthread_mutex_lock(&cursor->log->lock);
    struct mark behind = segment->end;
    pthread_mutex_unlock(&cursor->log->lock);
    if (cursor->next.position == cursor->scan.limit) {
        cursor->next.offset = MIN(behind.offset, cursor->committed);
    } else {
        struct envelope batch;
        status = scan_envelope(&cursor->scan, &cursor->next, &batch, err);
        if (status != HR_OK)
            return status;
        behind = mark_after(cursor->next, &batch);
    }
    /* Only the batch behind the damage can tell that a time or an epoch was not inside it. */
    behind.offset = cursor->next.offset;
    status = report_damage(cursor, segment, "a batch is damaged", err);
    bool in_the_way = !cursor->seeking || mark_is_past(&behind, cursor->seek);
    return in_the_way && cursor->next.offset > cursor->start ? status : HR_OK;
}

/* In a log with a key, a batch that does not say so is not taken for plaintext. The exception is
 * what a repair ends a segment with, which says no more than a hole in the offsets would. */
static bool is_encrypted(const struct log *log, const struct envelope *batch)
{
    bool is_blank = envelope_batch_size(batch) == ENVELOPE_FIXED_BYTES && batch->record_count == 0;
    return !is_blank &&
           (log_is_encrypted(log) || envelope_find_extension(batch, EXTENSION_ENCRYPTION).size > 0);
}

enum hr_status cursor_next(struct cursor *cursor, struct hr_error *err)
{
    while (cursor->next.offset < cursor->committed) {
        enum hr_status status;
        if (cursor->scan.segment == NULL || cursor->next.position >= cursor->scan.limit) {
            status = enter_next_segment(cursor, err);
            if (status != HR_OK)
                return status;
            continue;
        }
        cursor->before = cursor->next;
        status = scan_envelope(&cursor->scan, &cursor->before, &cursor->batch, err);
        if (status == HR_DAMAGED) {
            status = skip_damage(cursor, err);
            if (status == HR_OK)
                continue;
        }
        if (status != HR_OK)
            return status;
        if (cursor->batch.base_offset >= cursor->committed)
            break;
        cursor->next = mark_after(cursor->before, &cursor->batch);
        cursor->seeking = cursor->seeking && (cursor->next.offset <= cursor->start ||
                                              !mark_is_past(&cursor->next, cursor->seek));
        cursor->checked = cursor->decrypted = false;
        cursor->encrypted = is_encrypted(cursor->log, &cursor->batch);
        if (!cursor->seeking)
            return HR_OK;
    }
    return HR_NOT_FOUND;
}

static uint32_t body_position(const struct cursor *cursor)
{
    return cursor->before.position + envelope_size(&cursor->batch);
}

/* Whether the batch can be used without verifying it. */
static bool is_trusted(const struct cursor *cursor, bool must_be_cached)
{
    return cursor->batch.body_size >= TRUSTED_BODY_BYTES_MIN &&
           segment_is_trusted(cursor->scan.segment, cursor->before.position, cursor->next.position,
                              must_be_cached);
}

static enum hr_status verify(struct cursor *cursor, struct hr_error *err)
{
    struct segment *segment = cursor->scan.segment;
    bool is_large = cursor->batch.body_size >= TRUSTED_BODY_BYTES_MIN;
    if (is_large && !cursor->scan.may_block)
        return HR_WOULD_BLOCK;
    enum hr_status status = scan_verify(&cursor->scan, &cursor->before, &cursor->batch, err);
    if (status == HR_DAMAGED) {
        cursor->before.offset = cursor->batch.base_offset;
        return report_damage(cursor, segment, "a batch is damaged", err);
    }
    cursor->checked = status == HR_OK;
    if (status == HR_OK && is_large)
        segment_trust(segment, cursor->before.position, cursor->next.position);
    return status;
}

static enum hr_status read_stored(struct cursor *cursor, uint32_t from, uint32_t size,
                                  struct bytes *out, struct hr_error *err)
{
    if (size > QUICK_READ_BYTES_MAX && !cursor->scan.may_block)
        return HR_WOULD_BLOCK;
    uint32_t position = body_position(cursor) + from;
    if (!cursor->checked && is_trusted(cursor, false)) {
        /* A read that finds the bytes gone from memory withdraws the trust, so ask again. */
        enum hr_status status = scan_bytes(&cursor->scan, position, size, out, err);
        if (status != HR_DAMAGED && (status != HR_OK || is_trusted(cursor, false)))
            return status;
    }
    enum hr_status status = cursor->checked ? HR_OK : verify(cursor, err);
    return status == HR_OK ? scan_bytes(&cursor->scan, position, size, out, err) : status;
}

static enum hr_status decrypt(struct cursor *cursor, struct hr_error *err)
{
    /* Reading the body may move the window that the extensions lie in. */
    struct envelope batch = cursor->batch;
    struct buffer *plaintext = &cursor->plaintext;
    plaintext->size = 0;
    if (!buffer_reserve(plaintext, envelope_batch_size(&batch)))
        return error_no_memory(err);
    if (batch.extensions.size > 0)
        batch.extensions.data = memmove(plaintext->data + batch.body_size, batch.extensions.data,
                                        batch.extensions.size);
    struct bytes stored = {0};
    enum hr_status status = read_stored(cursor, 0, batch.body_size, &stored, err);
    cursor->batch.extensions = batch.extensions;
    if (status == HR_OK)
        status = cipher_decrypt(&cursor->cipher, &cursor->log->key, &batch, stored.data,
                                plaintext->data, err);
    cursor->decrypted = status == HR_OK;
    if (status == HR_CANNOT_DECRYPT) {
        cursor->before.offset = batch.base_offset;
        report_damage(cursor, cursor->scan.segment, "a batch fails its authentication", err);
        if (err != NULL)
            err->status = status;
    }
    return status;
}

enum hr_status cursor_read(struct cursor *cursor, uint32_t from, uint32_t size, struct bytes *out,
                           struct hr_error *err)
{
    assert((uint64_t)from + size <= cursor->batch.body_size);
    if (!cursor->encrypted)
        return read_stored(cursor, from, size, out, err);
    enum hr_status status = cursor->decrypted ? HR_OK : decrypt(cursor, err);
    if (status == HR_OK)
        *out = (struct bytes){cursor->plaintext.data + from, size};
    return status;
}

enum hr_status cursor_open_records(struct cursor *cursor, struct records *out, struct hr_error *err)
{
    *out = (struct records){0};
    struct bytes body = {0};
    enum hr_status status = cursor_read(cursor, 0, cursor->batch.body_size, &body, err);
    return status == HR_OK ? records_open(out, &cursor->batch, body, err) : status;
}

static enum hr_status put_copy(struct cursor *cursor, uint32_t from, uint32_t size,
                               struct output *out, struct hr_error *err)
{
    struct bytes part = {0};
    enum hr_status status = cursor_read(cursor, from, size, &part, err);
    buffer_put(&out->bytes, part.data, part.size);
    return status;
}

enum hr_status cursor_put(struct cursor *cursor, uint32_t from, uint32_t size, struct output *out,
                          struct hr_error *err)
{
    return (size < TRUSTED_BODY_BYTES_MIN ? put_copy : cursor_put_extent)(cursor, from, size, out,
                                                                          err);
}

static enum hr_status lend(struct cursor *cursor, uint32_t position, uint32_t size,
                           struct output *out, struct hr_error *err)
{
    if (!cursor->checked && !is_trusted(cursor, true)) {
        enum hr_status status = verify(cursor, err);
        if (status != HR_OK)
            return status;
    }
    struct source *loan = loan_new(cursor->scan.segment, &cursor->before, &cursor->next);
    if (loan == NULL)
        return error_no_memory(err);
    output_put_extent(out, loan, position, size);
    return HR_OK;
}

enum hr_status cursor_put_extent(struct cursor *cursor, uint32_t from, uint32_t size,
                                 struct output *out, struct hr_error *err)
{
    assert((uint64_t)from + size <= cursor->batch.body_size);
    return cursor->encrypted ? put_copy(cursor, from, size, out, err)
                             : lend(cursor, body_position(cursor) + from, size, out, err);
}

enum hr_status cursor_put_stored(struct cursor *cursor, struct output *out, struct hr_error *err)
{
    uint32_t size = envelope_batch_size(&cursor->batch);
    if (cursor->batch.body_size >= TRUSTED_BODY_BYTES_MIN)
        return lend(cursor, cursor->before.position, size, out, err);
    struct bytes stored = {0};
    enum hr_status status = verify(cursor, err);
    if (status == HR_OK)
        status = scan_bytes(&cursor->scan, cursor->before.position, size, &stored, err);
    buffer_put(&out->bytes, stored.data, stored.size);
    return status;
}

void cursor_expect(struct cursor *cursor, uint64_t offset)
{
    const struct mark *mark = offset >= cursor->next.offset ? &cursor->next : &cursor->before;
    if (cursor->scan.segment == NULL || mark->position < SEGMENT_HEADER_BYTES ||
        mark->offset > offset)
        return;
    struct log *log = cursor->log;
    pthread_mutex_lock(&log->lock);
    log_note_read(log, cursor->scan.segment, mark->position);
    bool known = false;
    for (size_t i = 0; i < ARRAY_LENGTH(log->hints); i++)
        known |= log->hints[i].offset == offset;
    if (!known)
        log->hints[log->next_hint++ % ARRAY_LENGTH(log->hints)] =
            (struct hint){offset, segment_name(cursor->scan.segment), *mark};
    pthread_mutex_unlock(&log->lock);
}

enum hr_status log_find(struct log *log, struct seek seek, uint64_t *out, struct hr_error *err)
{
    struct cursor cursor;
    enum hr_status status = cursor_open(&cursor, log, seek, true, err);
    if (status == HR_OK) {
        status = cursor_next(&cursor, err);
        uint64_t found = status == HR_OK ? cursor.batch.base_offset : cursor.before.offset;
        *out = status == HR_NOT_FOUND ? cursor.committed : MAX(found, cursor.start);
        if (status == HR_NOT_FOUND || status == HR_DAMAGED)
            status = HR_OK;
    }
    cursor_close(&cursor);
    return status;
}
