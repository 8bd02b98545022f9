/* Reading, storing and deleting a consumer's offset. */
#include <inttypes.h>

#include "broker/internal.h"
#include "broker/seat.h"

enum hr_status broker_get_offset(struct broker_client *client, const struct seat *seat,
                                 struct offset_reading *out, struct hr_error *err)
{
    struct view view;
    struct taken_seat taken;
    enum hr_status status = seat_take(client, seat, SEAT_TO_LOOK, &view, &taken, err);
    if (status != HR_OK)
        return status;
    view_close(&view);
    struct partition *partition = taken.partition;
    out->stored = seat_stored_offset(&taken);
    out->partition_id = partition->id;
    out->end_offset = log_state(partition->log).committed;
    partition_release(partition);
    return HR_OK;
}

static void after_write(struct offset_write *write, enum hr_status status)
{
    struct broker_commit *commit = CONTAINER_OF(write, struct broker_commit, write);
    partition_release(commit->taken.partition);
    if (status == HR_OK && commit->frees_partition) {
        handover_then_finish(&commit->call, &commit->job);
        return;
    }
    commit->call.status = status;
    commit->call.done(&commit->call);
}

static enum hr_status store(struct broker_commit *commit)
{
    struct broker_call *call = &commit->call;
    struct partition *partition = commit->taken.partition;
    uint64_t end = log_state(partition->log).committed;
    if (commit->value.exists && commit->value.next > end)
        return error_set(&call->err, HR_INVALID_OFFSET,
                         "the offset lies beyond the partition's end, %" PRIu64, end);
    commit->write.executor = call->executor;
    commit->write.done = after_write;
    commit->write.err = &call->err;
    pthread_mutex_lock(&partition->lock);
    const struct position *position = position_find(partition, &commit->taken.key);
    enum hr_status status =
        commit->value.exists || (position != NULL && position->stored.exists)
            ? offset_log_write(&call->client->broker->offsets, &commit->write, partition,
                               &commit->taken.key, commit->value)
            : error_set(&call->err, HR_OFFSET_NOT_FOUND, "this consumer has no stored offset");
    pthread_mutex_unlock(&partition->lock);
    return status;
}

void broker_commit(struct broker_commit *commit)
{
    struct broker_call *call = &commit->call;
    struct view view;
    enum hr_status status =
        seat_take(call->client, &commit->seat, SEAT_TO_COMMIT, &view, &commit->taken, &call->err);
    if (status != HR_OK) {
        call_finish(call, status);
        return;
    }
    struct partition *partition = commit->taken.partition;
    const struct group *group = view.found.group;
    commit->frees_partition =
        group != NULL && group->shares[partition->id].owner != group->shares[partition->id].heir;
    _Atomic uint64_t *deletion =
        &view.found.session->offset_deletions[partition->id % SESSION_DELETIONS_KEPT];
    bool is_noted = commit->request_number != 0 && !commit->value.exists;
    uint64_t number = commit->request_number;
    status = store(commit);
    if (is_noted && status == HR_OK)
        atomic_store(deletion, number);
    bool is_repeat = is_noted && status == HR_OFFSET_NOT_FOUND && atomic_load(deletion) == number;
    view_close(&view);
    if (status != HR_OK) {
        partition_release(partition);
        call_finish(call, is_repeat ? HR_OK : status);
    }
}
