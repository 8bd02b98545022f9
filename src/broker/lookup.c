#include "broker/lookup.h"

#include <inttypes.h>

#include "broker/internal.h"
#include "broker/view.h"
#include "log/cursor.h"
#include "record/records.h"

/* Takes the batch's first record that reaches `time_ms`; or for the latest time, each that passes
 * all before it. */
static enum hr_status search_batch(struct cursor *cursor, int64_t time_ms,
                                   struct lookup_entry *entry, struct hr_error *err)
{
    const struct envelope *batch = &cursor->batch;
    struct records records;
    enum hr_status status = cursor_open_records(cursor, &records, err);
    for (struct record record; records_next(&records, &record);) {
        uint64_t offset = batch->base_offset + record.offset_delta;
        if (offset < cursor->start || record.time_ms < time_ms || record.time_ms <= entry->time_ms)
            continue;
        entry->offset = (int64_t)offset;
        entry->time_ms = record.time_ms;
        entry->leader_epoch = batch->leader_epoch;
        if (entry->kind == LOOKUP_TIME)
            break;
    }
    return records_close(&records, status, err);
}

static enum hr_status search(struct log *log, int64_t time_ms, bool stops_at_first,
                             struct lookup_entry *entry, struct hr_error *err)
{
    int64_t time_us = MIN(time_ms, INT64_MAX / 1000) * 1000;
    struct cursor cursor;
    enum hr_status status =
        cursor_open(&cursor, log, (struct seek){SEEK_RECORD_TIME, (uint64_t)time_us}, true, err);
    while (status == HR_OK && !(stops_at_first && entry->offset >= 0)) {
        status = cursor_next(&cursor, err);
        int64_t latest_us = cursor.batch.max_record_time_us;
        if (status == HR_OK && latest_us >= time_us && latest_us / 1000 > entry->time_ms)
            status = search_batch(&cursor, time_ms, entry, err);
    }
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

/* The segments know their largest time, unless its record has been trimmed away. */
static enum hr_status find_latest_time(struct log *log, struct lookup_entry *entry,
                                       struct hr_error *err)
{
    enum hr_status status =
        search(log, MAX(log_max_record_time_us(log), 0) / 1000, true, entry, err);
    return status == HR_OK && entry->offset < 0 ? search(log, 0, false, entry, err) : status;
}

static enum hr_status trim(struct log *log, struct lookup_entry *entry, struct hr_error *err)
{
    uint64_t end = log_state(log).committed;
    if (entry->value < -1 || entry->value > (int64_t)end)
        return error_set(err, HR_INVALID_OFFSET, "the partition ends at offset %" PRIu64, end);
    enum hr_status status = log_trim(log, entry->value < 0 ? end : (uint64_t)entry->value, err);
    entry->offset = status == HR_OK ? (int64_t)log_state(log).start : -1;
    return status;
}

static enum hr_status find(struct broker *broker, struct log *log, struct lookup_entry *entry,
                           struct hr_error *err)
{
    struct log_state state = log_state(log);
    uint64_t offset = 0;
    if (state.offline)
        return error_set(err, HR_IO, "the partition is offline");
    switch (entry->kind) {
    case LOOKUP_START:
        entry->offset = (int64_t)state.start;
        return HR_OK;
    case LOOKUP_END:
        entry->offset = (int64_t)state.committed;
        entry->leader_epoch = broker->identity.leader_epoch;
        return HR_OK;
    case LOOKUP_TIME:
        return search(log, entry->value, true, entry, err);
    case LOOKUP_LATEST_TIME:
        return find_latest_time(log, entry, err);
    case LOOKUP_EPOCH_END:
        if (entry->value < 0 || entry->value > broker->identity.leader_epoch)
            return HR_OK;
        enum hr_status status =
            log_find(log, (struct seek){SEEK_EPOCH_END, (uint64_t)entry->value}, &offset, err);
        entry->offset = status == HR_OK ? (int64_t)offset : -1;
        entry->leader_epoch = status == HR_OK ? entry->value : -1;
        return status;
    default:
        return trim(log, entry, err);
    }
}

static enum hr_status look_up(struct broker_call *call, struct lookup_entry *entry)
{
    bool trims = entry->kind == LOOKUP_TRIM;
    struct view view;
    enum hr_status status =
        view_open(&view, call->client, trims ? ACTION_DELETE_SEGMENTS : ACTION_CONSUME,
                  &entry->place, &call->err);
    if (status != HR_OK)
        return status;
    struct partition *partition = NULL;
    status = partition_acquire(view.found.topic, entry->partition, &partition, &call->err);
    if (status == HR_OK && trims &&
        !topic_options_cleans_by(&view.found.topic->options, CLEANUP_DELETE))
        status = error_set(&call->err, HR_AGAINST_POLICY, "the topic is only compacted");
    view_close(&view);
    if (status == HR_OK)
        status = find(call->client->broker, partition->log, entry, &call->err);
    partition_release(partition);
    return status;
}

/* Where the entry is looked up, or NULL if any thread will do. */
static struct workers *workers_for(const struct broker_call *call, const struct lookup_entry *entry)
{
    if (entry->status != HR_OK || entry->kind <= LOOKUP_END)
        return NULL;
    struct broker *broker = call->client->broker;
    return entry->kind == LOOKUP_TRIM ? broker->janitor : broker->readers;
}

static void settle_next(struct broker_lookup *lookup)
{
    struct lookup_entry *entry = &lookup->entries[lookup->next_entry++];
    entry->offset = entry->time_ms = entry->leader_epoch = -1;
    if (entry->status == HR_OK)
        entry->status = lookup->call.client->is_gone ? HR_CANCELLED : look_up(&lookup->call, entry);
}

static void go_on(struct broker_lookup *lookup);

static void take_turn(struct task *task)
{
    struct broker_lookup *lookup = CONTAINER_OF(task, struct broker_lookup, call.task);
    settle_next(lookup);
    go_on(lookup);
}

/* Each entry that needs the disk queues anew, so that a long list keeps no worker to itself. */
static void go_on(struct broker_lookup *lookup)
{
    while (lookup->next_entry < lookup->entry_count) {
        struct workers *workers = workers_for(&lookup->call, &lookup->entries[lookup->next_entry]);
        if (workers != NULL) {
            executor_post(workers_executor(workers), &lookup->call.task, take_turn);
            return;
        }
        settle_next(lookup);
    }
    call_finish(&lookup->call, HR_OK);
}

void broker_lookup(struct broker_lookup *lookup)
{
    lookup->next_entry = 0;
    go_on(lookup);
}
