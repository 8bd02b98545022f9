#include "broker/kafka/offsets.h"

#include "base/big_endian.h"
#include "broker/internal.h"

static struct consumer_key key_of(uint32_t group_id)
{
    return consumer_key_of_id(KEY_KAFKA_GROUP, group_id);
}

struct committed_offset kafka_offset_read(const struct view *view, struct bytes group,
                                          uint32_t partition_id, struct arena *arena)
{
    struct committed_offset offset = {.next = -1, .leader_epoch = -1};
    const struct kafka_group_entry *row =
        group.size > 0 ? state_kafka_group(view->state, (struct reference){.name = group}) : NULL;
    const struct topic *topic = view->found.topic;
    struct partition *partition =
        partition_id < topic->partition_count ? topic->partitions[partition_id].attachment : NULL;
    if (row == NULL || partition == NULL)
        return offset;
    struct consumer_key key = key_of(row->item.id);
    pthread_mutex_lock(&partition->lock);
    const struct position *position = position_find(partition, &key);
    if (position != NULL && position->stored.exists) {
        const struct offset_note *note = position->stored.note;
        offset.next = (int64_t)position->stored.next;
        offset.leader_epoch = note != NULL ? note->leader_epoch : -1;
        if (note != NULL && note->size > 0)
            offset.metadata = arena_bytes(arena, (struct bytes){note->metadata, note->size});
    }
    pthread_mutex_unlock(&partition->lock);
    return offset;
}

/* Whether the topic has any of the group's offsets; with `drops`, no longer. */
static bool look_in(const struct topic *topic, uint32_t group_id, bool drops)
{
    struct consumer_key key = key_of(group_id);
    bool has_any = false;
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        struct partition *partition = topic->partitions[id].attachment;
        if (partition == NULL)
            continue;
        pthread_mutex_lock(&partition->lock);
        struct position *position = position_find(partition, &key);
        has_any |= position != NULL;
        if (position != NULL && drops)
            position_remove(partition, position);
        pthread_mutex_unlock(&partition->lock);
    }
    return has_any;
}

void kafka_offsets_drop(const struct catalog_state *state, uint32_t group_id)
{
    for (const struct topic *topic = NULL;
         (topic = state_next_topic_anywhere(state, topic)) != NULL;)
        look_in(topic, group_id, true);
}

enum hr_status kafka_offsets_check_all(const struct catalog_state *state, uint64_t session,
                                       uint32_t group_id, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (const struct topic *topic = NULL;
         status == HR_OK && (topic = state_next_topic_anywhere(state, topic)) != NULL;) {
        struct place place = place_of_topic(topic);
        struct found found;
        if (look_in(topic, group_id, false))
            status = access_check(state, session, ACTION_CONSUME, &place, &found, err);
    }
    return status;
}

/* Committing. */

static void settle(struct group_commit *commit)
{
    if (--commit->pending == 0)
        call_finish(&commit->call, HR_OK);
}

static void after_write(struct offset_write *write, enum hr_status status)
{
    struct commit_entry *entry = CONTAINER_OF(write, struct commit_entry, write);
    entry->status = status;
    partition_release(entry->partition);
    settle(entry->commit);
}

static enum hr_status write_entry(struct group_commit *commit, struct commit_entry *entry,
                                  uint32_t group_id)
{
    struct stored_offset value = {0};
    const struct committed_offset *offset = &entry->offset;
    if (!commit->deletes && offset->next >= 0) {
        if (offset->metadata.size > KAFKA_OFFSET_METADATA_BYTES_MAX)
            return HR_TOO_LARGE;
        value = (struct stored_offset){true, (uint64_t)offset->next,
                                       offset_note_new(offset->leader_epoch, offset->metadata)};
        if (value.note == NULL)
            return HR_NO_MEMORY;
    }
    struct consumer_key key = key_of(group_id);
    entry->commit = commit;
    entry->write = (struct offset_write){.executor = commit->call.executor, .done = after_write};
    pthread_mutex_lock(&entry->partition->lock);
    enum hr_status status = offset_log_write(&commit->call.client->broker->offsets, &entry->write,
                                             entry->partition, &key, value);
    stored_offset_assign(&value, (struct stored_offset){0});
    pthread_mutex_unlock(&entry->partition->lock);
    return status;
}

/* The topics that a group's members subscribe to, by Kafka name. It needs the view. */
struct subscriptions {
    struct map topics;
    struct arena arena;
    bool may_be_any;
};

/* A consumer's metadata begins with a version and the names of its topics. */
static void note_subscription(struct subscriptions *out, const struct view *view,
                              struct bytes metadata)
{
    struct reader r = reader_of(metadata);
    reader_be(&r, 2);
    for (int64_t count = reader_be(&r, 4); count > 0 && !r.failed; count--) {
        struct bytes name = reader_bytes(&r, (size_t)reader_be(&r, 2));
        if (name.size == 0 || state_topic_by_kafka_name(view->state, name) == NULL ||
            map_find(&out->topics, name) != NULL)
            continue;
        struct map_entry *entry = arena_allocate(&out->arena, sizeof *entry);
        out->may_be_any |= entry == NULL || !map_add(&out->topics, entry, name);
    }
    out->may_be_any |= r.failed;
}

static void note_subscriptions(struct subscriptions *out, const struct view *view,
                               const struct kafka_group *group)
{
    MAP_EACH (entry, &group->members) {
        struct reader protocols = reader_of(buffer_bytes(&member_of(entry)->protocols));
        for (struct group_item protocol; member_next_protocol(&protocols, &protocol);)
            note_subscription(out, view, protocol.bytes);
    }
}

static bool is_subscribed(const struct subscriptions *subscriptions, struct bytes topic)
{
    return subscriptions->may_be_any ||
           (topic.size > 0 && map_find(&subscriptions->topics, topic) != NULL);
}

static enum hr_status check_entry(const struct group_commit *commit,
                                  const struct commit_entry *entry, struct view *view)
{
    enum hr_status status = view_move(view, ACTION_CONSUME, &entry->place, NULL);
    if (status != HR_OK)
        return status;
    const struct topic *topic = view->found.topic;
    if (entry->partition_id >= topic->partition_count)
        return HR_PARTITION_NOT_FOUND;
    return commit->is_copy && topic_options_get(&topic->options, TOPIC_KAFKA_SYNC) != KAFKA_SYNC_ON
               ? HR_AGAINST_POLICY
               : HR_OK;
}

static bool refuses_every_entry(struct group_commit *commit, struct view *view)
{
    for (size_t i = 0; i < commit->entry_count; i++) {
        commit->entries[i].status = check_entry(commit, &commit->entries[i], view);
        if (commit->entries[i].status == HR_OK)
            return false;
    }
    return commit->entry_count > 0;
}

/* Their completions come on this thread, and so only after this is done. */
static void write_entries(struct group_commit *commit, struct view *view, struct kafka_group *group,
                          uint32_t group_id)
{
    struct subscriptions subscriptions = {0};
    if (commit->deletes)
        note_subscriptions(&subscriptions, view, group);
    for (struct commit_entry *entry = commit->entries;
         entry < commit->entries + commit->entry_count; entry++) {
        entry->partition = NULL;
        enum hr_status status = check_entry(commit, entry, view);
        if (status == HR_OK)
            status =
                partition_acquire(view->found.topic, entry->partition_id, &entry->partition, NULL);
        if (status == HR_OK && is_subscribed(&subscriptions, view->found.topic->options.kafka_name))
            status = HR_GROUP_IN_USE;
        if (status == HR_OK)
            status = write_entry(commit, entry, group_id);
        if (status != HR_OK)
            partition_release(entry->partition);
        entry->status = status;
        commit->pending += status == HR_OK;
        group->has_offsets |= status == HR_OK && !commit->deletes;
    }
    while (map_shift(&subscriptions.topics) != NULL)
        continue;
    arena_free(subscriptions.arena.any);
}

static enum hr_status check_deletion(const struct kafka_group *group)
{
    if (group == NULL)
        return HR_GROUP_NOT_FOUND;
    bool is_opaque = group->state != GROUP_EMPTY &&
                     !bytes_equal(buffer_bytes(&group->protocol_type), bytes_of_text("consumer"));
    return is_opaque ? HR_GROUP_IN_USE : HR_OK;
}

static enum hr_status plan_row(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    roster_plan(&CONTAINER_OF(job, struct group_commit, job)->call.client->broker->roster, txn);
    return HR_OK;
}

static void try_again(struct task *task)
{
    kafka_offsets_commit(CONTAINER_OF(task, struct group_commit, call.task));
}

static void after_row(struct catalog_job *job, enum hr_status status)
{
    struct broker_call *call = &CONTAINER_OF(job, struct group_commit, job)->call;
    roster_planned(&call->client->broker->roster, status);
    if (status == HR_OK)
        executor_post(call->executor, &call->task, try_again);
    else
        call_finish(call, status);
}

void kafka_offsets_commit(struct group_commit *commit)
{
    struct broker *broker = commit->call.client->broker;
    struct bytes name = commit->claim.group;
    struct view view;
    struct kafka_group *group = NULL;
    enum hr_status status = roster_enter(commit->call.client, name, &view, &group);
    if (status != HR_OK) {
        call_finish(&commit->call, status);
        return;
    }
    status = commit->deletes ? check_deletion(group) : group_check_commit(group, &commit->claim);
    if (status == HR_OK && group == NULL && refuses_every_entry(commit, &view)) {
        roster_leave(&view);
        call_finish(&commit->call, HR_OK);
        return;
    }
    if (status == HR_OK && group == NULL)
        status = roster_add(&broker->roster, name, &group);
    const struct kafka_group_entry *row =
        state_kafka_group(view.state, (struct reference){.name = name});
    commit->pending = 1;
    if (status == HR_OK && row != NULL) {
        write_entries(commit, &view, group, row->item.id);
    } else if (status == HR_OK) { /* its offsets are stored under the id of its row */
        roster_save(group);
        commit->job = (struct catalog_job){.plan = plan_row, .done = after_row};
        catalog_submit(broker->catalog, &commit->job);
    }
    roster_leave(&view);
    if (status != HR_OK)
        call_finish(&commit->call, status);
    else if (row != NULL)
        settle(commit);
}
