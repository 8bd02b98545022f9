#include "log/loan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "log/internal.h"
#include "log/scan.h"

enum loan_state { LOAN_READY, LOAN_VERIFYING, LOAN_FAILED };

struct loan {
    struct source source;
    struct segment *segment;
    struct mark before;
    uint32_t end_position;
    atomic_uint references; /* the connection's, and the reader's while it verifies */
    atomic_int state;
    uint64_t checked_us; /* the reader's while it verifies */
    struct task task;
};

static struct loan *loan_of(struct source *source)
{
    return CONTAINER_OF(source, struct loan, source);
}

static void release(struct source *source)
{
    struct loan *loan = loan_of(source);
    if (atomic_fetch_sub(&loan->references, 1) > 1)
        return;
    struct log *log = loan->segment->log;
    segment_release(loan->segment);
    log_release(log);
    free(loan);
}

static void verify(struct task *task)
{
    struct loan *loan = CONTAINER_OF(task, struct loan, task);
    struct segment *segment = loan->segment;
    struct scan scan = {.may_block = true};
    struct envelope batch;
    scan_move(&scan, segment, loan->end_position);
    enum hr_status status = scan_envelope(&scan, &loan->before, &batch, NULL);
    if (status == HR_OK)
        status = scan_verify(&scan, &loan->before, &batch, NULL);
    scan_free(&scan);
    if (status == HR_OK)
        segment_trust(segment, loan->before.position, loan->end_position);
    else
        logger_error(segment->store->config.logger,
                     "%s, byte %" PRIu32 ": the batch at offset %" PRIu64
                     " became unreadable (%s) while it was being sent",
                     segment->file.path.text, loan->before.position, loan->before.offset,
                     hr_status_name(status));
    loan->checked_us = clock_steady_us();
    loan->state = status == HR_OK ? LOAN_READY : LOAN_FAILED;
    release(&loan->source);
}

static int check(struct loan *loan)
{
    int state = loan->state;
    if (state != LOAN_READY)
        return state == LOAN_FAILED ? -EIO : -EINPROGRESS;
    uint64_t now_us = clock_steady_us();
    if (now_us - loan->checked_us < LOAN_CHECK_HOLDS_US)
        return 0;
    loan->checked_us = now_us;
    if (segment_is_trusted(loan->segment, loan->before.position, loan->end_position, true))
        return 0;
    loan->state = LOAN_VERIFYING;
    atomic_fetch_add(&loan->references, 1);
    executor_post(loan->segment->store->config.reader, &loan->task, verify);
    return -EINPROGRESS;
}

/* The file is opened for each call, so that slow readers hold no descriptors. */
static ssize_t move_bytes(struct loan *loan, int socket, void *out, uint64_t position, size_t size)
{
    int failure = check(loan);
    if (failure != 0)
        return failure;
    struct disk_file *file = NULL;
    if (segment_open_file(loan->segment, &file, NULL) != HR_OK)
        return -EIO;
    const struct disk_ops *ops = file->disk->ops;
    ssize_t count = out != NULL ? ops->read(file, out, size, position)
                                : ops->send(file, socket, position, size);
    segment_close_file(loan->segment);
    return count == 0 ? -EIO : count;
}

static ssize_t send_part(struct source *source, int socket, uint64_t position, size_t size)
{
    return move_bytes(loan_of(source), socket, NULL, position, size);
}

static ssize_t read_part(struct source *source, void *out, uint64_t position, size_t size)
{
    return move_bytes(loan_of(source), -1, out, position, size);
}

struct source *loan_new(struct segment *segment, const struct mark *before,
                        const struct mark *after)
{
    static const struct source_ops ops = {send_part, read_part, release};
    struct loan *loan = malloc(sizeof *loan);
    if (loan == NULL)
        return NULL;
    *loan = (struct loan){.source.ops = &ops,
                          .segment = segment,
                          .before = *before,
                          .end_position = after->position,
                          .references = 1,
                          .checked_us = clock_steady_us()};
    log_retain(segment->log);
    segment_retain(segment);
    return &loan->source;
}
