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

/* False if it is a retry, which `out` then answers. This comes before the seat is taken, which the
 * first attempt may have given away. */
static bool is_first_attempt(struct broker_commit *commit, const struct view *view,
                             enum hr_status *out)
{
    const struct seat *seat = &commit->seat;
    struct hr_error *err = &commit->call.err;
    struct partition *partition = NULL;
    if (commit->request_number == 0 ||
        partition_acquire(view->found.topic, seat->has_partition ? seat->partition : 0, &partition,
                          err) != HR_OK)
        return true;
    commit->session = view->found.session->id;
    struct commit_receipt request = {.session = commit->session, .number = commit->request_number};
    pthread_mutex_lock(&partition->lock);
    bool is_first = receipts_begin(&partition->receipts, request, out, err);
    pthread_mutex_unlock(&partition->lock);
    if (is_first)
        commit->noted_in = partition;
    else
        partition_release(partition);
    return is_first;
}

static void conclude(struct broker_commit *commit, enum hr_status status)
{
    struct partition *partition = commit->noted_in;
    if (partition != NULL) {
        pthread_mutex_lock(&partition->lock);
        receipts_settle(&partition->receipts,
                        (struct commit_receipt){commit->session, commit->request_number, status});
        pthread_mutex_unlock(&partition->lock);
    }
    partition_release(partition);
}

static void after_write(struct offset_write *write, enum hr_status status)
{
    struct broker_commit *commit = CONTAINER_OF(write, struct broker_commit, write);
    partition_release(commit->taken.partition);
    conclude(commit, status);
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

static enum hr_status take_and_store(struct broker_commit *commit, struct view *view)
{
    struct broker_call *call = &commit->call;
    enum hr_status status =
        seat_find(call->client, &commit->seat, SEAT_TO_COMMIT, view, &commit->taken, &call->err);
    if (status != HR_OK)
        return status;
    const struct group *group = view->found.group;
    uint32_t id = commit->taken.partition->id;
    commit->frees_partition = group != NULL && group->shares[id].owner != group->shares[id].heir;
    status = store(commit);
    if (status != HR_OK)
        partition_release(commit->taken.partition);
    return status;
}

void broker_commit(struct broker_commit *commit)
{
    struct broker_call *call = &commit->call;
    struct view view;
    commit->noted_in = NULL;
    enum hr_status status =
        view_open(&view, call->client, ACTION_CONSUME, &commit->seat.place, &call->err);
    if (status == HR_OK) {
        bool is_first = is_first_attempt(commit, &view, &status);
        if (is_first)
            status = take_and_store(commit, &view);
        view_close(&view);
        if (is_first && status == HR_OK)
            return;
    }
    conclude(commit, status);
    call_finish(call, status);
}
