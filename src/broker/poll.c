/* Polls. One begins on the caller's loop, and goes on on a worker if it meets the disk or is long.
 */
#include "broker/internal.h"
#include "broker/seat.h"

/* Of what is copied into the reply, as opposed to sent from a file. */
#define COPIED_BYTES_ON_LOOP_MAX (2 * MIB)
#define COPIED_BYTES_MAX (16 * MIB)

static void read_on(struct broker_poll *poll, bool may_block);

/* Needs the partition's lock. */
static void rewind_poll(struct broker_poll *poll, const struct position *position)
{
    poll->count = 0;
    poll->bytes_added = 0;
    poll->is_full = poll->count_max == 0;
    poll->position_version = position != NULL ? position->version : 0;
    poll->seek = (struct seek){SEEK_OFFSET, 0};
    if (poll->from == POLL_FROM_NEXT && position != NULL && position->stored.exists)
        poll->seek.value = position->stored.next;
    else if (poll->from == POLL_FROM_OFFSET)
        poll->seek.value = poll->value;
    else if (poll->from == POLL_FROM_TIME)
        poll->seek = (struct seek){SEEK_APPEND_TIME, poll->value};
}

/* Whether what follows the messages gathered so far has been removed meanwhile. The reply must end
 * there: a gap inside it would pass for a compaction's, but the next poll meets the new start. */
static bool was_overtaken(const struct broker_poll *poll, const struct cursor *cursor)
{
    return poll->count > 0 && MAX(cursor->start, cursor->batch.base_offset) > poll->seek.value &&
           log_state(poll->taken.partition->log).start > poll->seek.value;
}

static enum hr_status take_portion(struct broker_poll *poll, struct cursor *cursor)
{
    if (was_overtaken(poll, cursor)) {
        poll->is_full = true;
        return HR_OK;
    }
    if (!envelope_is_understood(&cursor->batch))
        return error_set(&poll->call.err, HR_UNSUPPORTED, "a batch has a newer format");
    size_t used = output_size(poll->out);
    struct portion portion = {
        .from_offset = MAX(cursor->start, poll->seek.key == SEEK_OFFSET ? poll->seek.value : 0),
        .count_max = poll->count_max - poll->count,
        .bytes_max = poll->bytes_max - MIN(used, poll->bytes_max),
        .must_progress = poll->count == 0 && !poll->has_progressed,
        .next_offset = envelope_end_offset(&cursor->batch),
    };
    /* An empty batch is read too, or a forged count would hide encrypted messages. */
    enum hr_status status = cursor->batch.record_count > 0 || poll->wants_empty_batches
                                ? poll->encode(poll, cursor, &portion)
                                : cursor_read(cursor, 0, 0, &(struct bytes){0}, &poll->call.err);
    if (status != HR_OK)
        return status;
    if (poll->out->bytes.failed)
        return error_no_memory(&poll->call.err);
    poll->count += portion.count;
    poll->bytes_added += output_size(poll->out) - used;
    poll->seek = (struct seek){SEEK_OFFSET, portion.next_offset};
    poll->is_full = poll->count == poll->count_max || poll->out->bytes.size >= COPIED_BYTES_MAX ||
                    portion.next_offset < envelope_end_offset(&cursor->batch);
    return HR_OK;
}

static enum hr_status gather(struct broker_poll *poll, bool may_block)
{
    struct hr_error *err = &poll->call.err;
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, poll->taken.partition->log, poll->seek, may_block, err);
    poll->end_offset = cursor.committed;
    while (status == HR_OK && !poll->is_full) {
        if (!may_block && poll->out->bytes.size >= COPIED_BYTES_ON_LOOP_MAX)
            status = HR_WOULD_BLOCK;
        else
            status = cursor_next(&cursor, err);
        if (status == HR_OK)
            status = take_portion(poll, &cursor);
    }
    if (poll->count > 0)
        cursor_expect(&cursor, poll->seek.value);
    cursor_close(&cursor);
    /* What was read before a fault is delivered, and the next poll meets the fault. */
    bool has_some = poll->count > 0 && status != HR_WOULD_BLOCK && !poll->out->bytes.failed;
    return status == HR_NOT_FOUND || has_some ? HR_OK : status;
}

static void after_commit(struct offset_write *write, enum hr_status status)
{
    struct broker_poll *poll = CONTAINER_OF(write, struct broker_poll, write);
    partition_release(poll->taken.partition);
    poll->call.status = status;
    poll->call.done(&poll->call);
}

/* A poll that only looks whether there is a message adds no bytes. */
static void count_delivery(const struct broker_poll *poll, bool delivers)
{
    if (!delivers || poll->bytes_added == 0)
        return;
    poll->taken.partition->messages_out += poll->count;
    poll->taken.partition->bytes_out += poll->bytes_added;
}

/* Commits if asked to, and notes what a group's member now holds. False if another poll of the same
 * consumer took these messages meanwhile. */
static bool settle(struct broker_poll *poll, enum hr_status status)
{
    struct partition *partition = poll->taken.partition;
    bool delivers = status == HR_OK && poll->count > 0;
    bool commits = delivers && poll->auto_commit;
    if (commits || poll->taken.in_group) {
        pthread_mutex_lock(&partition->lock);
        struct position *position = position_find(partition, &poll->taken.key);
        if (commits && poll->from == POLL_FROM_NEXT && position != NULL &&
            position->version != poll->position_version) {
            rewind_poll(poll, position);
            pthread_mutex_unlock(&partition->lock);
            return false;
        }
        count_delivery(poll, delivers);
        if (position != NULL && poll->taken.in_group) {
            position->polls -= position->polls > 0;
            position->polled_by = delivers ? poll->call.client->session : position->polled_by;
            position->polled_next = delivers ? poll->seek.value : position->polled_next;
        }
        commits &= position == NULL || position->stored.next < poll->seek.value;
        /* Once the write is queued, the poll belongs to it, and may be gone at any moment. */
        atomic_fetch_add(&partition->references, 1);
        if (commits)
            status = offset_log_write(
                &poll->call.client->broker->offsets, &poll->write, partition, &poll->taken.key,
                (struct stored_offset){.exists = true, .next = poll->seek.value});
        pthread_mutex_unlock(&partition->lock);
        partition_release(partition);
    } else {
        count_delivery(poll, delivers);
    }
    if (!commits || status != HR_OK) {
        partition_release(partition);
        call_finish(&poll->call, status);
    }
    return true;
}

static void read_on_worker(struct task *task)
{
    read_on(CONTAINER_OF(task, struct broker_poll, call.task), true);
}

static void read_on(struct broker_poll *poll, bool may_block)
{
    for (;;) {
        enum hr_status status = gather(poll, may_block);
        if (status == HR_WOULD_BLOCK && !may_block) {
            executor_post(workers_executor(poll->call.client->broker->readers), &poll->call.task,
                          read_on_worker);
            return;
        }
        if (settle(poll, status))
            return;
        output_rewind(poll->out, poll->out_start);
    }
}

void broker_poll(struct broker_poll *poll)
{
    struct broker_call *call = &poll->call;
    struct view view;
    enum hr_status status =
        seat_take(call->client, &poll->seat, SEAT_TO_POLL, &view, &poll->taken, &call->err);
    if (status != HR_OK) {
        call_finish(call, status);
        return;
    }
    struct partition *partition = poll->taken.partition;
    pthread_mutex_lock(&partition->lock);
    struct position *position = position_find(partition, &poll->taken.key);
    if (poll->taken.in_group)
        status = position_find_or_add(partition, &poll->taken.key, &position, &call->err);
    if (poll->taken.in_group && status == HR_OK)
        position->polls++;
    rewind_poll(poll, position);
    pthread_mutex_unlock(&partition->lock);
    view_close(&view);
    if (status != HR_OK) {
        partition_release(partition);
        call_finish(call, status);
        return;
    }

    if (poll->from == POLL_FROM_LAST) {
        uint64_t end = log_state(partition->log).committed;
        poll->seek.value = end - MIN(end, poll->count_max);
    }
    poll->partition_id = partition->id;
    poll->out_start = poll->out->bytes.size;
    poll->write.executor = call->executor;
    poll->write.done = after_commit;
    poll->write.err = &call->err;
    read_on(poll, false);
}
