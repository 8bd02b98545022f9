/* One pass polls each entry that has something. A later pass goes on where that stopped. */
#include "broker/read.h"

#include "broker/internal.h"
#include "broker/view.h"

#define READ_BYTES_MAX (32 * MIB)

/* An answer that has copied this much takes in no more partitions. A larger one would have left the
 * processor's cache, and its reader idle, before the first byte of it was sent. */
#define COPIED_BYTES_ENOUGH (2 * MIB)

static void go_on(struct broker_read *read);

static void let_go(struct broker_read *read)
{
    for (struct read_entry *entry = read->entries; entry < read->entries + read->entry_count;
         entry++) {
        if (entry->watch.wake != NULL)
            log_unwatch(entry->watched->log, &entry->watch);
        partition_release(entry->watched);
        entry->watch.wake = NULL;
        entry->watched = NULL;
    }
}

static void wake_up(struct task *task)
{
    struct broker_read *read = CONTAINER_OF(task, struct broker_read, wake_task);
    struct broker *broker = read->poll.call.client->broker;
    pthread_mutex_lock(&broker->fetches_lock);
    list_remove(&read->link);
    pthread_mutex_unlock(&broker->fetches_lock);
    let_go(read);
    read->next_entry = 0;
    read->user_changes = broker->user_changes;
    go_on(read);
}

static void wake(struct broker_read *read)
{
    if (atomic_exchange(&read->is_asleep, false))
        executor_post(read->poll.call.executor, &read->wake_task, wake_up);
}

static void on_messages(struct log_watch *watch)
{
    wake(CONTAINER_OF(watch, struct read_entry, watch)->read);
}

void broker_end_read_wait(struct broker_read *read)
{
    read->may_wait = false;
    wake(read);
}

void reads_wake_all(struct broker *broker)
{
    pthread_mutex_lock(&broker->fetches_lock);
    LIST_EACH (link, &broker->reads)
        wake(CONTAINER_OF(link, struct broker_read, link));
    pthread_mutex_unlock(&broker->fetches_lock);
}

/* The task that wakes it runs on this thread, and so only after this is done. */
static void fall_asleep(struct broker_read *read)
{
    struct broker *broker = read->poll.call.client->broker;
    atomic_store(&read->is_asleep, true);
    pthread_mutex_lock(&broker->fetches_lock);
    list_append(&broker->reads, &read->link);
    pthread_mutex_unlock(&broker->fetches_lock);
    if (read->user_changes != broker->user_changes) /* since its rights were checked */
        wake(read);
    for (struct read_entry *entry = read->entries; entry < read->entries + read->entry_count;
         entry++) {
        entry->read = read;
        entry->watch = (struct log_watch){.offset = entry->offset, .wake = on_messages};
        log_watch(entry->watched->log, &entry->watch);
    }
    read->asleep(read);
}

static void fail_entry(struct broker_read *read, struct read_entry *entry, enum hr_status status)
{
    entry->status = status;
    read->has_failed = true;
    read->bytes -= output_size(&entry->out);
    output_free(&entry->out);
}

static enum hr_status look(struct broker_read *read, struct read_entry *entry)
{
    enum hr_status status =
        view_acquire_partition(read->poll.call.client, ACTION_CONSUME, &entry->place,
                               entry->partition, &entry->watched, NULL);
    if (status != HR_OK)
        return status;
    struct log_state state = log_state(entry->watched->log);
    entry->start = state.start;
    entry->end = state.committed;
    if (state.offline)
        return HR_IO;
    return entry->offset < state.start || entry->offset > state.end ? HR_INVALID_OFFSET : HR_OK;
}

static void after_poll(struct broker_call *call)
{
    struct broker_read *read = CONTAINER_OF(call, struct broker_read, poll.call);
    struct read_entry *entry = &read->entries[read->next_entry++];
    read->bytes += output_size(&entry->out);
    read->copied_bytes += entry->out.bytes.size - read->poll.out_start;
    if (call->status == HR_OK) {
        entry->offset = read->poll.seek.value;
        entry->end = read->poll.end_offset;
        /* What is left did not fit, or lies behind a fault: waiting would bring no more of it. */
        read->is_full |= entry->offset < entry->end;
    } else {
        fail_entry(read, entry, call->status);
    }
    go_on(read);
}

static void poll_entry(struct broker_read *read, struct read_entry *entry)
{
    struct broker_poll *poll = &read->poll;
    size_t own = output_size(&entry->out);
    read->bytes -= own;
    size_t room = read->bytes_max - MIN(read->bytes_max, read->bytes);
    poll->seat = (struct seat){.place = entry->place,
                               .consumer.kind = CONSUMER_SINGLE,
                               .has_partition = true,
                               .partition = entry->partition};
    poll->from = POLL_FROM_OFFSET;
    poll->value = entry->offset;
    poll->count_max = UINT32_MAX;
    poll->out = &entry->out;
    poll->bytes_max = MIN(entry->bytes_max, room);
    poll->wants_empty_batches = true;
    poll->has_progressed = read->bytes + own > 0;
    poll->call.done = after_poll;
    broker_poll(poll);
}

static void go_on(struct broker_read *read)
{
    for (; read->next_entry < read->entry_count; read->next_entry++) {
        struct read_entry *entry = &read->entries[read->next_entry];
        enum hr_status status = entry->status == HR_OK ? look(read, entry) : entry->status;
        if (status != HR_OK) {
            fail_entry(read, entry, status);
        } else if (read->poll.call.client->is_gone ||
                   (read->copied_bytes >= COPIED_BYTES_ENOUGH && read->bytes >= read->bytes_min)) {
            read->is_full = true; /* nothing more is read or waited for */
        } else if (entry->offset < entry->end) {
            poll_entry(read, entry);
            return;
        }
    }
    if (read->may_wait && read->entry_count > 0 && read->bytes < read->bytes_min &&
        !read->has_failed && !read->is_full) {
        fall_asleep(read);
        return;
    }
    let_go(read);
    read->poll.call.done = read->done;
    call_finish(&read->poll.call, HR_OK);
}

void broker_read(struct broker_read *read)
{
    read->done = read->poll.call.done;
    read->bytes_max = MIN(read->bytes_max, READ_BYTES_MAX);
    read->user_changes = read->poll.call.client->broker->user_changes;
    go_on(read);
}
