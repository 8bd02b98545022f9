#include "broker/barrier/capture.h"

#include <inttypes.h>

#include "base/clock.h"
#include "broker/internal.h"
#include "broker/offset_record.h"
#include "catalog/dump.h"
#include "catalog/edit.h"

void hold_take(struct hold *hold, struct partition *partition, uint64_t offset)
{
    atomic_fetch_add(&partition->references, 1);
    hold->partition = partition;
    log_pin(partition->log, &hold->pin, offset);
}

void hold_release(struct hold *hold)
{
    if (hold->partition != NULL)
        log_unpin(hold->partition->log, &hold->pin);
    partition_release(hold->partition);
    hold->partition = NULL;
}

struct bytes capture_name(const struct barrier_member *member, const struct topic *topic,
                          struct arena *arena)
{
    if (topic == NULL || topic->options.kafka_name.size > 0)
        return arena_bytes(arena, topic != NULL ? topic->options.kafka_name : member->kafka_name);
    struct bytes stream = topic->stream->item.name;
    uint8_t path[2 * NAME_BYTES_MAX + 1];
    uint8_t *at = mempcpy(path, stream.data, stream.size);
    *at++ = '/';
    at = mempcpy(at, topic->item.name.data, topic->item.name.size);
    return arena_bytes(arena, (struct bytes){path, (size_t)(at - path)});
}

/* Taking it. */

/* A topic that has been deleted is one missing partition, so that its cuts say so. */
static void add_topic(struct capture *capture, const struct barrier_member *member,
                      const struct topic *topic)
{
    struct arena *arena = capture->arena;
    struct cut_topic *out = &capture->cut.topics[capture->cut.topic_count++];
    *out = (struct cut_topic){.name = capture_name(member, topic, arena), .partition_count = 1};
    if (topic != NULL) {
        out->partition_count = topic->partition_count;
        out->identity = topic_identity(topic);
        out->stream = arena_bytes(arena, topic->stream->item.name);
        out->topic = arena_bytes(arena, topic->item.name);
    }
    out->partitions = arena_allocate(arena, out->partition_count * sizeof *out->partitions);
    capture->target_count += out->partition_count;
}

static bool list_topics(struct capture *capture, const struct catalog_state *state)
{
    const struct barrier_entry *barrier = capture->barrier;
    size_t count = barrier != NULL ? barrier->member_count : 0;
    for (const struct topic *topic = NULL;
         barrier == NULL && (topic = state_next_topic_anywhere(state, topic)) != NULL;)
        count++;
    capture->cut.topics = arena_allocate(capture->arena, count * sizeof *capture->cut.topics);
    const struct topic *topic = NULL;
    for (size_t i = 0; i < count && !capture->arena->failed; i++) {
        static const struct barrier_member unnamed;
        const struct barrier_member *member = barrier != NULL ? &barrier->members[i] : &unnamed;
        topic = barrier != NULL ? state_topic_of(state, member->identity)
                                : state_next_topic_anywhere(state, topic);
        add_topic(capture, member, topic);
    }
    capture->targets =
        arena_allocate(capture->arena, capture->target_count * sizeof(struct target));
    return !capture->arena->failed;
}

static void aim(struct capture *capture, struct target *target, struct partition *partition)
{
    /* The point will not lie below the present end. A backup needs the batch just before it too,
     * which compaction could else drop with an expired tombstone. */
    uint64_t pin = 0;
    if (!capture->is_for_backup)
        pin = capture->barrier->pins ? log_state(partition->log).end : LOG_NO_PIN;
    hold_take(&target->hold, partition, pin);
    target->point.log_id = partition->log_id;
    target->offsets.generation = store_generation(capture->broker->store) + 1;
    pthread_mutex_lock(&partition->lock);
    partition->offsets_note = &target->offsets;
    pthread_mutex_unlock(&partition->lock);
}

/* False if its group has been deleted. */
static bool identify(const struct catalog_state *state, const struct target *target,
                     const struct consumer_key *key, struct cut_consumer *out)
{
    out->kind = key->bytes[0];
    if (out->kind == KEY_CONSUMER_NAME) {
        out->name = (struct bytes){key->bytes + 1, key->size - 1U};
        return true;
    }
    struct reference id = {.id = out->id = load_u32(key->bytes + 1)};
    const struct topic *topic = state_topic_of(state, target->topic->identity);
    const struct item *group = NULL;
    if (out->kind == KEY_KAFKA_GROUP)
        group = (const struct item *)state_kafka_group(state, id);
    else if (out->kind == KEY_GROUP && topic != NULL)
        group = (const struct item *)state_group(topic, id);
    out->name = group != NULL ? group->name : (struct bytes){0};
    return group != NULL || out->kind == KEY_CONSUMER_ID;
}

static void name_consumers(struct capture *capture, const struct catalog_state *state,
                           struct target *target)
{
    struct arena *arena = capture->arena;
    arena->failed |= target->offsets.records.failed;
    if (target->offsets.count == 0 || arena->failed)
        return;
    target->consumers = arena_allocate(arena, target->offsets.count * sizeof *target->consumers);
    struct reader records = reader_of(buffer_bytes(&target->offsets.records));
    for (struct offset_record record; !arena->failed && offset_record_next(&records, &record);) {
        struct cut_consumer consumer = {.topic = (uint32_t)(target->topic - capture->cut.topics),
                                        .partition = target->point.id,
                                        .next = (int64_t)record.next,
                                        .leader_epoch = record.leader_epoch};
        if (!record.exists || !identify(state, target, &record.key, &consumer))
            continue;
        consumer.name = arena_bytes(arena, consumer.name);
        consumer.metadata = arena_bytes(arena, record.metadata);
        target->consumers[target->consumer_count++] = consumer;
    }
}

/* Before the next operation, which could delete a group or give its id to another. */
static void sweep(struct capture *capture, const struct catalog_state *state)
{
    for (size_t i = 0; i < capture->target_count; i++) {
        struct target *target = &capture->targets[i];
        struct partition *partition = target->hold.partition;
        if (partition == NULL)
            continue;
        target->point.offset = (int64_t)log_boundary(partition->log);
        pthread_mutex_lock(&partition->lock);
        partition_note_offsets(partition, store_generation(capture->broker->store));
        pthread_mutex_unlock(&partition->lock);
        name_consumers(capture, state, target);
    }
}

/* One group's backup has the others as deleted: their epochs are in its ledger, and stay used. */
static void dump_catalog(struct capture *capture, const struct catalog_state *state)
{
    struct txn txn = {.state = state};
    catalog_dump(state, capture->barrier, &txn.rows);
    MAP_EACH (entry, &state->barriers.by_id) {
        const struct barrier_entry *other = CONTAINER_OF(entry, struct barrier_entry, item.by_id);
        if (capture->barrier != NULL && other != capture->barrier)
            edit_delete_barrier(&txn, other,
                                ledger_last_epoch(&capture->broker->coordinator, other));
    }
    capture->catalog_rows = txn.rows;
}

static enum hr_status plan_rise(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct capture *capture = CONTAINER_OF(job, struct capture, job);
    const struct catalog_state *state = txn->state;
    if (capture->is_for_backup)
        dump_catalog(capture, state);
    if (capture->catalog_rows.failed || !list_topics(capture, state)) {
        capture->target_count = 0;
        return error_no_memory(err);
    }
    struct target *target = capture->targets;
    for (uint32_t i = 0; i < capture->cut.topic_count; i++) {
        const struct topic *topic = state_topic_of(state, capture->cut.topics[i].identity);
        for (uint32_t id = 0; id < capture->cut.topics[i].partition_count; id++, target++) {
            *target = (struct target){.topic = &capture->cut.topics[i], .point.id = (int32_t)id};
            if (topic != NULL && topic->partitions[id].attachment != NULL)
                aim(capture, target, topic->partitions[id].attachment);
        }
    }
    capture->change_log_id = state->head.change_log_id;
    capture->cut.triggered_ms = (int64_t)(clock_wall_us() / 1000);
    store_raise_generation(capture->broker->store);
    sweep(capture, state);
    return capture->arena->failed ? error_no_memory(err) : HR_OK;
}

enum hr_status capture_take(struct capture *capture, struct broker *broker, struct hr_error *err)
{
    capture->broker = broker;
    capture->job = (struct catalog_job){.plan = plan_rise, .err = err};
    return catalog_run_and_wait(broker->catalog, &capture->job);
}

/* Completing it. */

/* NULL if all of the partition that is inside the cut is on the disk. */
static const char *fault_of(const struct target *target)
{
    if (target->hold.partition == NULL)
        return "has been deleted";
    struct log_state state = log_state(target->hold.partition->log);
    if (state.deleted)
        return "was deleted or purged meanwhile";
    if (state.offline)
        return "is offline";
    return state.durable >= (uint64_t)target->point.offset ? NULL : "cannot be synced";
}

static void sort_in(struct capture *capture, const struct target *target)
{
    struct cut *cut = &capture->cut;
    struct cut_topic *topic = target->topic;
    const char *fault = fault_of(target);
    if (fault == NULL) {
        topic->partitions[topic->partition_count++] = target->point;
        for (size_t i = 0; i < target->consumer_count; i++)
            cut->consumers[cut->consumer_count++] = target->consumers[i];
        return;
    }
    if (cut->missing_count == 0)
        error_format(&capture->fault, HR_CUT_UNUSABLE, "partition %" PRId32 " of '%.*s' %s",
                     target->point.id, BYTES_TEXT(topic->name), fault);
    cut->missing[cut->missing_count++] = (struct cut_missing){topic->name, target->point.id};
}

enum hr_status capture_complete(struct capture *capture, struct hr_error *err)
{
    struct cut *cut = &capture->cut;
    bool is_durable = true;
    size_t consumer_count = 0;
    for (size_t i = 0; i < capture->target_count; i++) {
        is_durable &= fault_of(&capture->targets[i]) == NULL;
        consumer_count += capture->targets[i].consumer_count;
    }
    if (!is_durable)
        store_await_flush(capture->broker->store);
    cut->missing = arena_allocate(capture->arena, capture->target_count * sizeof *cut->missing);
    cut->consumers = arena_allocate(capture->arena, consumer_count * sizeof *cut->consumers);
    for (uint32_t i = 0; i < cut->topic_count; i++)
        cut->topics[i].partition_count = 0;
    for (size_t i = 0; i < capture->target_count && !capture->arena->failed; i++)
        sort_in(capture, &capture->targets[i]);
    cut->is_complete = cut->missing_count == 0;
    cut->completed_ms = MAX((int64_t)(clock_wall_us() / 1000), cut->triggered_ms);
    return capture->arena->failed ? error_no_memory(err) : HR_OK;
}

void capture_release(struct capture *capture)
{
    for (size_t i = 0; i < capture->target_count; i++) {
        hold_release(&capture->targets[i].hold);
        buffer_free(&capture->targets[i].offsets.records);
    }
    buffer_free(&capture->catalog_rows);
}
