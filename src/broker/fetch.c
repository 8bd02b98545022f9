#include "broker/fetch.h"

#include "broker/internal.h"
#include "broker/view.h"

static void wake_up(struct task *task)
{
    struct broker_fetch *fetch = CONTAINER_OF(task, struct broker_fetch, wake_task);
    struct broker *broker = fetch->poll.call.client->broker;
    pthread_mutex_lock(&broker->fetches_lock);
    list_remove(&fetch->link);
    pthread_mutex_unlock(&broker->fetches_lock);
    for (struct fetch_entry *entry = fetch->entries;
         entry < fetch->entries + fetch->entry_count && entry->watched != NULL; entry++) {
        log_unwatch(entry->watched->log, &entry->watch);
        partition_release(entry->watched);
        entry->watched = NULL;
    }
    fetch->woken(fetch);
}

void broker_wake_fetch(struct broker_fetch *fetch)
{
    if (atomic_exchange(&fetch->is_asleep, false))
        executor_post(fetch->poll.call.executor, &fetch->wake_task, wake_up);
}

static void on_messages(struct log_watch *watch)
{
    broker_wake_fetch(CONTAINER_OF(watch, struct fetch_entry, watch)->fetch);
}

void fetches_wake_topic(struct broker *broker, const struct topic *topic)
{
    pthread_mutex_lock(&broker->fetches_lock);
    LIST_EACH (link, &broker->fetches) {
        struct broker_fetch *fetch = CONTAINER_OF(link, struct broker_fetch, link);
        if (topic == NULL || fetch->topic == topic)
            broker_wake_fetch(fetch);
    }
    pthread_mutex_unlock(&broker->fetches_lock);
}

/* The task that wakes it runs on this thread, and so only after this is done. */
void fetch_fall_asleep(struct broker_fetch *fetch, const struct view *view)
{
    fetch->topic = view->found.topic;
    atomic_store(&fetch->is_asleep, true);
    pthread_mutex_lock(&view->broker->fetches_lock);
    list_append(&view->broker->fetches, &fetch->link);
    pthread_mutex_unlock(&view->broker->fetches_lock);
    for (struct fetch_entry *entry = fetch->entries; entry < fetch->entries + fetch->entry_count;
         entry++) {
        if (partition_acquire(view->found.topic, entry->partition, &entry->watched, NULL) !=
            HR_OK) {
            broker_wake_fetch(fetch);
            return;
        }
        entry->fetch = fetch;
        entry->watch = (struct log_watch){.offset = entry->offset, .wake = on_messages};
        log_watch(entry->watched->log, &entry->watch);
    }
}

/* Log ids only rise, so the last partition's changes with every purge, addition and deletion. */
static uint64_t version_of(const struct view *view)
{
    const struct topic *topic = view->found.topic;
    const struct group *group = view->found.group;
    uint64_t parts[] = {
        view->state->head.leader_epoch,
        topic->created_op,
        topic->partition_count > 0 ? topic->partitions[topic->partition_count - 1].log_id : 0,
        group != NULL ? group->item.id : 0,
        group != NULL ? group->generation : 0,
    };
    return checksum(parts, sizeof parts) | 1; /* never the 0 of a client that knows none */
}

/* Moves `next_entry` to the first from there on that has messages, or to the end. */
static enum hr_status find_messages(struct broker_fetch *fetch, const struct topic *topic)
{
    for (; fetch->next_entry < fetch->entry_count; fetch->next_entry++) {
        const struct fetch_entry *entry = &fetch->entries[fetch->next_entry];
        struct partition *partition = NULL;
        enum hr_status status =
            partition_acquire(topic, entry->partition, &partition, &fetch->poll.call.err);
        if (status != HR_OK)
            return status;
        struct log_state state = log_state(partition->log);
        partition_release(partition);
        if (state.offline || state.committed > MAX(entry->offset, state.start))
            break;
        /* Or it would be woken by what retention has removed. */
        fetch->entries[fetch->next_entry].offset = MAX(entry->offset, state.start);
    }
    return HR_OK;
}

static enum hr_status look(struct broker_fetch *fetch, struct view *view)
{
    struct broker_poll *poll = &fetch->poll;
    enum hr_status status = HR_OK;
    if (poll->seat.consumer.kind == CONSUMER_GROUP)
        status = access_find_group(view->found.topic, poll->seat.consumer.reference,
                                   &view->found.group, &poll->call.err);
    if (status != HR_OK)
        return status;
    fetch->version = version_of(view);
    fetch->partition_count = view->found.topic->partition_count;
    if (fetch->version == fetch->known_version)
        return find_messages(fetch, view->found.topic);
    fetch->next_entry = fetch->entry_count;
    fetch->may_wait = false;
    return HR_OK;
}

static void after_poll(struct broker_call *call)
{
    struct broker_fetch *fetch = CONTAINER_OF(call, struct broker_fetch, poll.call);
    call->done = fetch->done;
    if (call->status == HR_OK && fetch->poll.count == 0) {
        /* There were only batches without messages. */
        struct fetch_entry *entry = &fetch->entries[fetch->next_entry];
        entry->offset = MAX(entry->offset, fetch->poll.end_offset);
        broker_fetch(fetch);
    } else if (call->status == HR_PARTITION_NOT_OWNED && fetch->refused_version != fetch->version) {
        /* If the group has changed since the look, its new version is the answer. */
        fetch->refused_version = fetch->version;
        broker_fetch(fetch);
    } else {
        call->done(call);
    }
}

void broker_fetch(struct broker_fetch *fetch)
{
    struct broker_poll *poll = &fetch->poll;
    fetch->next_entry = 0;
    struct view view;
    enum hr_status status =
        view_open(&view, poll->call.client, ACTION_CONSUME, &poll->seat.place, &poll->call.err);
    if (status == HR_OK) {
        status = look(fetch, &view);
        if (status == HR_OK && fetch->next_entry == fetch->entry_count && fetch->may_wait) {
            fetch_fall_asleep(fetch, &view);
            status = HR_WOULD_BLOCK;
        }
        view_close(&view);
    }
    if (status == HR_WOULD_BLOCK) {
        fetch->asleep(fetch);
    } else if (status != HR_OK || fetch->next_entry == fetch->entry_count) {
        poll->end_offset = poll->partition_id = poll->count = 0;
        call_finish(&poll->call, status);
    } else {
        poll->seat.has_partition = true;
        poll->seat.partition = fetch->entries[fetch->next_entry].partition;
        poll->from = POLL_FROM_OFFSET;
        poll->value = fetch->entries[fetch->next_entry].offset;
        fetch->done = poll->call.done;
        poll->call.done = after_poll;
        broker_poll(poll);
    }
}
