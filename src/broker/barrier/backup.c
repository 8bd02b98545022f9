#include "broker/barrier/backup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "broker/internal.h"
#include "broker/view.h"
#include "catalog/kafka_names.h"
#include "log/cursor.h"

#define READ_BYTES (8 * MIB)

struct backup_log {
    uint64_t id, end;
    struct hold hold;
};

struct backup {
    struct buffer description;
    size_t log_count;
    struct backup_log **by_id;
    struct backup_log logs[];
};

void broker_end_backup(struct broker_client *client)
{
    struct backup *backup = client->backup;
    if (backup == NULL)
        return;
    for (size_t i = 0; i < backup->log_count; i++)
        hold_release(&backup->logs[i].hold);
    buffer_free(&backup->description);
    free(backup->by_id);
    free(backup);
    client->backup = NULL;
}

static enum hr_status check_access(struct broker_call *call)
{
    return view_check(call->client, ACTION_BACK_UP, NULL, &call->err);
}

/* Beginning. */

/* The pin is on all of the log: compaction could else take a tombstone from behind a reader that
 * has copied what it deletes. */
static void add_log(struct backup *backup, struct partition *partition, uint64_t end,
                    struct bytes stream, struct bytes topic)
{
    struct backup_log *log = backup->by_id[backup->log_count] = &backup->logs[backup->log_count];
    backup->log_count++;
    *log = (struct backup_log){.id = partition->log_id, .end = end};
    hold_take(&log->hold, partition, 0);
    struct log_survey survey = log_survey(partition->log);
    struct buffer *out = &backup->description;
    buffer_put_u64(out, log->id);
    buffer_put_sized8(out, stream);
    buffer_put_sized8(out, topic);
    buffer_put_u32(out, partition->id);
    buffer_put_u64(out, survey.start);
    buffer_put_u64(out, end);
    buffer_put_u64(out, survey.rewritten_end);
    buffer_put_u64(out, survey.bytes);
}

static enum hr_status put_sources(struct backup *backup, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < backup->log_count; i++) {
        const struct backup_log *log = &backup->logs[i];
        size_t begun = buffer_begin_sized32(&backup->description);
        status = log_export_sources(log->hold.partition->log, log->end, &backup->description, err);
        buffer_end_sized32(&backup->description, begun);
    }
    return status;
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = (*(struct backup_log *const *)left)->id;
    uint64_t b = (*(struct backup_log *const *)right)->id;
    return (a > b) - (a < b);
}

/* A group's backup has the ledger too, as it is now that the cut has been published. */
static enum hr_status describe(struct broker_client *client, const struct capture *capture,
                               struct partition *ledger, struct hr_error *err)
{
    size_t count = capture->target_count + (ledger != NULL);
    struct backup *backup = client->backup =
        calloc(1, sizeof *backup + count * sizeof *backup->logs);
    if (backup != NULL)
        backup->by_id = calloc(count + 1, sizeof(struct backup_log *));
    if (backup == NULL || backup->by_id == NULL)
        return error_no_memory(err);
    struct buffer *out = &backup->description;
    buffer_put_u128(out, capture->change_log_id);
    buffer_put_u64(out, (uint64_t)capture->cut.epoch);
    buffer_put_u64(out, (uint64_t)capture->cut.triggered_ms * 1000);
    buffer_put_sized32(out, buffer_bytes(&capture->catalog_rows));
    size_t offsets = buffer_begin_sized32(out);
    for (size_t i = 0; i < capture->target_count; i++) {
        const struct buffer *records = &capture->targets[i].offsets.records;
        buffer_put(out, records->data, records->size);
    }
    buffer_end_sized32(out, offsets);
    buffer_put_u32(out, (uint32_t)count);
    for (size_t i = 0; i < capture->target_count; i++) {
        const struct target *target = &capture->targets[i];
        add_log(backup, target->hold.partition, (uint64_t)target->point.offset,
                target->topic->stream, target->topic->topic);
    }
    if (ledger != NULL)
        add_log(backup, ledger, log_state(ledger->log).committed, bytes_of_text(KAFKA_STREAM_NAME),
                bytes_of_text(BARRIER_STATE_NAME));
    enum hr_status status = put_sources(backup, err);
    qsort(backup->by_id, count, sizeof(struct backup_log *), compare_ids);
    return out->failed ? error_no_memory(err) : status;
}

static enum hr_status cut_for_backup(struct coordinator *coordinator, struct bytes name,
                                     struct capture *capture, struct hr_error *err)
{
    struct barrier_group *group = NULL;
    enum hr_status status =
        name.size > 0 ? coordinator_find(coordinator, name, &group, &capture->barrier, err)
                      : capture_take(capture, coordinator->broker, err);
    if (status == HR_OK)
        status = group != NULL ? coordinator_cut(coordinator, group, capture, err)
                               : capture_complete(capture, err);
    if (status == HR_OK && !capture->cut.is_complete)
        return error_set(err, HR_CUT_UNUSABLE, "the cut is partial: %s", capture->fault.message);
    return status;
}

static void begin(struct task *task)
{
    struct broker_backup *request = CONTAINER_OF(task, struct broker_backup, call.task);
    struct broker_call *call = &request->call;
    struct coordinator *coordinator = &call->client->broker->coordinator;
    struct arena arena = {0};
    struct capture capture = {.is_for_backup = true, .arena = &arena};
    enum hr_status status = cut_for_backup(coordinator, request->group, &capture, &call->err);
    if (status == HR_OK) {
        struct partition *ledger = capture.barrier != NULL ? ledger_partition(coordinator) : NULL;
        status = describe(call->client, &capture, ledger, &call->err);
        partition_release(ledger);
    }
    capture_release(&capture);
    arena_free(arena.any);
    if (status == HR_OK)
        request->position = call->client->backup->description.size;
    else
        broker_end_backup(call->client);
    call_finish(call, status);
}

void broker_begin_backup(struct broker_backup *request)
{
    struct broker_call *call = &request->call;
    broker_end_backup(call->client);
    enum hr_status status = check_access(call);
    if (status == HR_OK)
        executor_post(workers_executor(call->client->broker->coordinator.thread), &call->task,
                      begin);
    else
        call_finish(call, status);
}

/* Reading. */

static enum hr_status read_batches(struct broker_backup *request, const struct backup_log *log,
                                   struct hr_error *err)
{
    size_t size_before = output_size(request->out);
    struct cursor cursor;
    enum hr_status status = cursor_open(&cursor, log->hold.partition->log,
                                        (struct seek){SEEK_OFFSET, request->position}, true, err);
    request->position = MAX(request->position, cursor.start);
    while (status == HR_OK && request->position < log->end) {
        size_t size = output_size(request->out) - size_before;
        status = cursor_next(&cursor, err);
        if (status == HR_OK && size > 0 && size + envelope_batch_size(&cursor.batch) > READ_BYTES)
            break;
        if (status == HR_OK)
            status = cursor_put_stored(&cursor, request->out, err);
        request->position = envelope_end_offset(&cursor.batch);
    }
    cursor_expect(&cursor, request->position);
    cursor_close(&cursor);
    if (status == HR_NOT_FOUND)
        return error_set(err, HR_DAMAGED, "the log ends before the cut does");
    return status;
}

static enum hr_status read_part(struct broker_backup *request, struct hr_error *err)
{
    const struct backup *backup = request->call.client->backup;
    if (backup == NULL)
        return error_set(err, HR_CUT_NOT_FOUND, "this connection has begun no backup");
    if (request->log_id == BACKUP_DESCRIPTION) {
        size_t from = MIN(request->position, backup->description.size);
        request->position = MIN(from + READ_BYTES, backup->description.size);
        buffer_put(&request->out->bytes, backup->description.data + from, request->position - from);
        return HR_OK;
    }
    const struct backup_log *wanted = &(struct backup_log){.id = request->log_id};
    struct backup_log *const *found = bsearch(&wanted, backup->by_id, backup->log_count,
                                              sizeof(struct backup_log *), compare_ids);
    if (found == NULL)
        return error_set(err, HR_PARTITION_NOT_FOUND, "the backup has no log %" PRIu64, wanted->id);
    return read_batches(request, *found, err);
}

static void read_on_worker(struct task *task)
{
    struct broker_backup *request = CONTAINER_OF(task, struct broker_backup, call.task);
    enum hr_status status = check_access(&request->call);
    if (status == HR_OK)
        status = read_part(request, &request->call.err);
    call_finish(&request->call,
                request->out->bytes.failed ? error_no_memory(&request->call.err) : status);
}

void broker_read_backup(struct broker_backup *request)
{
    executor_post(workers_executor(request->call.client->broker->readers), &request->call.task,
                  read_on_worker);
}
