#include "log/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "log/internal.h"
#include "log/rewrite.h"
#include "log/scan.h"

enum { COPY_BYTES = 256 * KIB };

/* One segment, with the offsets up to the next one's. */
struct survey {
    struct log_checker *checker;
    struct segment *segment;
    uint64_t start, end_offset;
    struct flaw *flaws;
    size_t flaw_count, flaw_capacity;
};

static enum hr_status add_flaw(struct survey *survey, struct flaw flaw, struct hr_error *err)
{
    flaw.from_offset = MAX(flaw.from_offset, survey->start);
    flaw.to_offset = MAX(flaw.to_offset, flaw.from_offset);
    struct flaw *last = survey->flaw_count > 0 ? &survey->flaws[survey->flaw_count - 1] : NULL;
    if (last != NULL && flaw.kind == FLAW_BATCHES && last->to_byte == flaw.from_byte) {
        last->to_byte = flaw.to_byte;
        last->to_offset = flaw.to_offset;
        return HR_OK;
    }
    if (!array_reserve(&survey->flaws, &survey->flaw_capacity, survey->flaw_count + 1, sizeof flaw))
        return error_no_memory(err);
    survey->flaws[survey->flaw_count++] = flaw;
    return HR_OK;
}

/* Moves `mark` over one batch, or with HR_DAMAGED over what `flaw` then describes. */
static enum hr_status step(struct scan *scan, struct mark *mark, struct envelope *batch,
                           struct flaw *flaw, struct hr_error *err)
{
    const struct segment *segment = scan->segment;
    *flaw = (struct flaw){
        .file = segment->file.path, .from_byte = mark->position, .from_offset = mark->offset};
    enum hr_status status = scan_envelope(scan, mark, batch, err);
    if (status == HR_OK) {
        flaw->from_offset = batch->base_offset;
        status = scan_verify(scan, mark, batch, err);
        *mark = mark_after(*mark, batch);
    } else if (status == HR_DAMAGED) {
        enum hr_status skipped = scan_skip_damage(scan, mark, err);
        status = skipped != HR_OK ? skipped : status;
        mark->offset = mark->position < scan->limit ? mark->offset : segment->end.offset;
    }
    flaw->to_byte = mark->position;
    flaw->to_offset = mark->offset;
    if (status != HR_OK && status != HR_DAMAGED)
        error_prefix(err, "at byte %" PRIu32 " and offset %" PRIu64, flaw->from_byte,
                     flaw->from_offset);
    return status;
}

/* Notes the flaws; or, with a rewrite, gives it all that is sound. */
static enum hr_status walk(struct survey *survey, struct rewrite *rewrite, struct hr_error *err)
{
    struct segment *segment = survey->segment;
    struct scan scan = {.may_block = true};
    scan_move(&scan, segment, segment->end.position);
    enum hr_status status = HR_OK;
    for (struct mark mark = mark_first(segment->base);
         status == HR_OK && mark.position < scan.limit;) {
        struct envelope batch = {0};
        struct flaw span;
        status = step(&scan, &mark, &batch, &span, err);
        uint32_t size = span.to_byte - span.from_byte;
        if (rewrite == NULL)
            survey->checker->advance(survey->checker, size,
                                     status == HR_OK ? batch.record_count : 0);
        if (status == HR_DAMAGED) {
            status = rewrite == NULL ? add_flaw(survey, span, err) : HR_OK;
        } else if (status == HR_OK && rewrite != NULL) {
            struct bytes stored = {0};
            status = scan_bytes(&scan, span.from_byte, size, &stored, err);
            if (status == HR_OK)
                status = rewrite_add_stored(rewrite, &batch, stored, err);
        }
    }
    scan_free(&scan);
    return status;
}

/* As far as the file goes, which may have been cut short. */
static enum hr_status copy_bytes(struct disk_file *from, struct disk_file *to,
                                 const struct flaw *flaw, struct hr_error *err)
{
    uint8_t *part = malloc(COPY_BYTES);
    enum hr_status status = part != NULL ? HR_OK : error_no_memory(err);
    size_t size = COPY_BYTES;
    for (uint64_t at = flaw->from_byte; status == HR_OK && size == COPY_BYTES; at += size) {
        status = disk_read(from, part, (size_t)MIN(flaw->to_byte - at, COPY_BYTES), at, &size, err);
        if (status == HR_OK && size > 0)
            status = disk_write(to, (struct bytes){part, size}, at - flaw->from_byte, err);
    }
    free(part);
    return status;
}

static enum hr_status set_aside(struct log *log, struct flaw *flaw, struct disk_path path,
                                struct hr_error *err)
{
    struct disk *disk = log->store->config.disk;
    struct disk_file *from = NULL;
    struct disk_file *to = NULL;
    enum hr_status status = disk_open(disk, flaw->file.text, DISK_EXISTING, &from, err);
    if (status == HR_OK)
        status = disk_open(disk, path.text, DISK_CREATE_EMPTY, &to, err);
    if (status == HR_OK)
        status = copy_bytes(from, to, flaw, err);
    if (status == HR_OK)
        status = disk_sync(to, err);
    if (status == HR_OK)
        status = disk_sync_dir(disk, layout_dir(log->config.id).text, err);
    disk_close(from);
    disk_close(to);
    if (status == HR_OK)
        flaw->kept_in = path;
    return status;
}

/* A segment ends with a batch. This one has no seal even in an encrypted log; see cursor_next(). */
static enum hr_status add_end(struct rewrite *rewrite, const struct segment *old,
                              struct hr_error *err)
{
    if (rewrite->segment != NULL && rewrite->segment->end.offset == rewrite->end)
        return HR_OK;
    struct envelope batch = {.body_checksum = checksum("", 0),
                             .base_offset = rewrite->end - 1,
                             .offset_span = 1,
                             .leader_epoch = old->end.leader_epoch,
                             .append_time_us = old->end.append_time_us};
    uint8_t stored[ENVELOPE_FIXED_BYTES];
    envelope_encode(&batch, old->seed, stored);
    return rewrite_add_stored(rewrite, &batch, (struct bytes){stored, sizeof stored}, err);
}

static enum hr_status replace_segment(struct survey *survey, struct hr_error *err)
{
    const struct segment *segment = survey->segment;
    struct log *log = segment->log;
    pthread_mutex_lock(&log->sync_lock);
    enum hr_status status = log_seal_below(log, segment->base + 1, err);
    pthread_mutex_unlock(&log->sync_lock);
    for (size_t i = 0; status == HR_OK && i < survey->flaw_count; i++) {
        struct flaw *flaw = &survey->flaws[i];
        if (flaw->kind == FLAW_BATCHES)
            status = set_aside(
                log, flaw, layout_damaged(log->config.id, segment_name(segment), flaw->from_byte),
                err);
    }
    struct rewrite rewrite = rewrite_of_segment(segment, survey->end_offset);
    if (status == HR_OK)
        status = walk(survey, &rewrite, err);
    if (status == HR_OK)
        status = add_end(&rewrite, segment, err);
    if (status == HR_OK)
        status = rewrite_commit(&rewrite, 0, 0, err);
    rewrite_close(&rewrite);
    return status;
}

static void check_index(struct segment *segment, struct log_checker *checker)
{
    struct flaw flaw = {.kind = FLAW_INDEX,
                        .file = layout_index(segment->log_id, segment_name(segment))};
    if (index_file_is_sound(segment, &flaw.from_byte))
        return;
    flaw.is_repaired = checker->repairs;
    checker->found(checker, &flaw);
}

static enum hr_status rebuild_index(struct segment *segment, struct hr_error *err)
{
    pthread_mutex_lock(&segment->log->sync_lock);
    enum hr_status status = index_rebuild(segment, err);
    pthread_mutex_unlock(&segment->log->sync_lock);
    return status;
}

static enum hr_status check_segment(struct log *log, size_t index, struct log_checker *checker,
                                    struct hr_error *err)
{
    struct segment *segment = log_segment_at(log, index);
    const struct segment *next = log_segment_at(log, index + 1);
    struct survey survey = {.checker = checker,
                            .segment = segment,
                            .start = log_state(log).start,
                            .end_offset = next != NULL ? next->base : segment->end.offset};
    enum hr_status status = walk(&survey, NULL, err);
    if (status == HR_OK && next != NULL && next->base > segment->end.offset)
        status = add_flaw(&survey,
                          (struct flaw){.kind = FLAW_GAP,
                                        .file = next->file.path,
                                        .from_offset = segment->end.offset,
                                        .to_offset = next->base},
                          err);
    bool repairs = status == HR_OK && checker->repairs;
    if (status == HR_OK)
        check_index(segment, checker);
    if (repairs)
        status =
            survey.flaw_count > 0 ? replace_segment(&survey, err) : rebuild_index(segment, err);
    for (size_t i = 0; i < survey.flaw_count; i++) {
        survey.flaws[i].is_repaired = repairs && status == HR_OK;
        checker->found(checker, &survey.flaws[i]);
    }
    free(survey.flaws);
    return status;
}

static enum hr_status check_start(struct log *log, struct log_checker *checker,
                                  struct hr_error *err)
{
    const struct segment *first = log_segment_at(log, 0);
    uint64_t start = log_state(log).start;
    if (first == NULL || first->base <= start)
        return HR_OK;
    struct flaw flaw = {
        .kind = FLAW_GAP, .file = first->file.path, .from_offset = start, .to_offset = first->base};
    enum hr_status status = checker->repairs ? log_trim(log, first->base, err) : HR_OK;
    flaw.is_repaired = checker->repairs && status == HR_OK;
    checker->found(checker, &flaw);
    return status;
}

/* What takes the file's place says which producers and sources are in doubt. */
static enum hr_status replace_writers(struct log *log, struct flaw *flaw, struct hr_error *err)
{
    struct disk_path path = disk_path("%s-%" PRIu32 LAYOUT_DAMAGED_SUFFIX, flaw->file.text,
                                      log->store->config.leader_epoch);
    pthread_mutex_lock(&log->sync_lock);
    enum hr_status status = set_aside(log, flaw, path, err);
    if (status == HR_OK)
        status = log_save_writers(log, UINT64_MAX, err);
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

static enum hr_status read_writers(const struct log *log)
{
    struct buffer file = {0};
    uint64_t offset = 0;
    struct bytes table;
    enum hr_status status = layout_read_snapshot(log->store->config.disk, log->config.id,
                                                 SNAPSHOT_SAVED, &file, &offset, &table);
    buffer_free(&file);
    return status;
}

static enum hr_status check_writers(struct log *log, struct log_checker *checker,
                                    struct hr_error *err)
{
    struct flaw flaw = {.kind = FLAW_WRITERS,
                        .file = layout_snapshot(log->config.id, SNAPSHOT_SAVED),
                        .to_byte = UINT32_MAX};
    enum hr_status status = read_writers(log);
    if (status == HR_OK || status == HR_NOT_FOUND)
        return HR_OK;
    if (status != HR_DAMAGED)
        return error_set(err, status, "%s %s", flaw.file.text,
                         status == HR_UNSUPPORTED ? "has a newer format" : "cannot be read");
    status = checker->repairs ? replace_writers(log, &flaw, err) : HR_OK;
    /* With nothing to remember and nothing in doubt, none has been saved. */
    if (checker->repairs && status == HR_OK && read_writers(log) == HR_DAMAGED)
        status =
            layout_remove_snapshot(log->store->config.disk, log->config.id, SNAPSHOT_SAVED, err);
    flaw.is_repaired = checker->repairs && status == HR_OK;
    checker->found(checker, &flaw);
    return status;
}

/* A crash in an earlier repair may have left the start with counts of the segment it replaced. */
static enum hr_status recount_start(struct log *log, struct hr_error *err)
{
    pthread_mutex_lock(&log->sync_lock);
    const struct segment *first = log_segment_at(log, 0);
    bool is_stale = first != NULL && first->base < log->start.offset &&
                    first->revision != log->start.segment_revision;
    enum hr_status status = is_stale ? log_renew_start(log, err) : HR_OK;
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

/* Of the segment after the one that was at `index`. A repair may have dropped some below the start.
 */
static size_t index_after(struct log *log, uint64_t base, size_t index)
{
    const struct segment *there = log_segment_at(log, index);
    if (there != NULL && there->base == base)
        return index + 1;
    for (index = 0; (there = log_segment_at(log, index)) != NULL && there->base <= base;)
        index++;
    return index;
}

enum hr_status log_check(struct log *log, struct log_checker *checker, struct hr_error *err)
{
    pthread_mutex_lock(&log->lock);
    enum hr_status status = log->failure;
    if (status != HR_OK)
        error_format(err, status, "%s",
                     log->failure_message != NULL ? log->failure_message : "it cannot be opened");
    pthread_mutex_unlock(&log->lock);
    if (status == HR_OK)
        status = check_writers(log, checker, err);
    if (status == HR_OK)
        status = check_start(log, checker, err);
    for (size_t i = 0; status == HR_OK && log_segment_at(log, i) != NULL;) {
        uint64_t base = log_segment_at(log, i)->base;
        status = check_segment(log, i, checker, err);
        i = index_after(log, base, i);
    }
    if (status == HR_OK && checker->repairs) /* dropping segments may have put a gap in front */
        status = check_start(log, checker, err);
    return status == HR_OK && checker->repairs ? recount_start(log, err) : status;
}
