#include "broker/gather.h"

#include "broker/internal.h"
#include "broker/seat.h"

struct tally {
    uint64_t messages, bytes;
    bool has_failure;
};

static struct seat seat_of(const struct broker_gather *gather, size_t index)
{
    struct seat seat = gather->fetch.poll.seat;
    seat.has_partition = true;
    seat.partition = gather->fetch.entries[index].partition;
    seat.fence = gather->targets[index].fence;
    return seat;
}

/* Without a read, a time says only whether there is anything, which is then taken for enough. */
static uint64_t first_wanted(const struct broker_gather *gather, const struct gather_target *target,
                             const struct taken_seat *taken, const struct log_state *state)
{
    switch (target->from) {
    case POLL_FROM_OFFSET:
        return target->value;
    case POLL_FROM_NEXT:
        return seat_stored_offset(taken).next;
    case POLL_FROM_LAST:
        return state->committed - MIN(state->committed, gather->count_max);
    case POLL_FROM_TIME:
        return state->append_time_us >= target->value ? 0 : state->committed;
    default:
        return 0;
    }
}

static void count_target(struct broker_gather *gather, size_t index, struct view *view,
                         struct tally *tally)
{
    struct broker_call *call = &gather->fetch.poll.call;
    struct gather_target *target = &gather->targets[index];
    struct seat seat = seat_of(gather, index);
    struct taken_seat taken;
    target->is_ready = false;
    target->status = seat_find(call->client, &seat, SEAT_TO_POLL, view, &taken, &call->err);
    tally->has_failure |= target->status != HR_OK;
    if (target->status != HR_OK)
        return;
    struct log_state state = log_state(taken.partition->log);
    target->context = taken.context;
    target->end_offset = state.committed;
    target->next_offset = first_wanted(gather, target, &taken, &state);
    partition_release(taken.partition);
    uint64_t first = MAX(MAX(target->next_offset, state.start), target->barren_below);
    uint64_t messages = MIN(state.committed - MIN(state.committed, first), gather->count_max);
    gather->fetch.entries[index].offset = MAX(first, state.committed);
    target->is_ready = messages > 0 || state.offline;
    gather->ready_left += target->is_ready;
    tally->has_failure |= state.offline;
    tally->messages += messages;
    tally->bytes += messages * (state.bytes / MAX(state.records, 1U));
}

static void finish(struct broker_gather *gather, enum hr_status status)
{
    gather->fetch.poll.call.done = gather->fetch.done;
    call_finish(&gather->fetch.poll.call, status);
}

static bool poll_next(struct broker_gather *gather);
static void look(struct broker_gather *gather);

static void after_poll(struct broker_call *call)
{
    struct broker_gather *gather = CONTAINER_OF(call, struct broker_gather, fetch.poll.call);
    const struct broker_poll *poll = &gather->fetch.poll;
    struct gather_target *target = &gather->targets[gather->fetch.next_entry++];
    gather->ready_left--;
    target->status = call->status;
    if (call->status != HR_OK) {
        output_free(&target->out);
    } else if (poll->count > 0) {
        target->count = poll->count;
        target->next_offset = poll->seek.value;
        target->end_offset = poll->end_offset;
        target->context = poll->taken.context;
        gather->count += poll->count;
        gather->bytes += output_size(&target->out);
    } else {
        target->is_barred = poll->is_full;
        target->barren_below = poll->end_offset;
    }
    if (poll_next(gather))
        return;
    /* Batches without messages are no answer: the client would ask again at once. */
    bool has_answer = gather->count > 0 || !gather->fetch.may_wait;
    for (size_t i = 0; i < gather->fetch.entry_count; i++)
        has_answer |= gather->targets[i].status != HR_OK || gather->targets[i].is_barred;
    if (has_answer)
        finish(gather, HR_OK);
    else
        look(gather);
}

/* Each that is ready gets an equal share of what is left, so that none starves the others. */
static void poll_target(struct broker_gather *gather, size_t index)
{
    struct broker_poll *poll = &gather->fetch.poll;
    struct gather_target *target = &gather->targets[index];
    size_t bytes_left = gather->bytes_max - MIN(gather->bytes, gather->bytes_max);
    poll->seat = seat_of(gather, index);
    poll->from = target->from;
    poll->value = target->value;
    poll->count_max = MAX((gather->count_max - gather->count) / gather->ready_left, 1U);
    poll->bytes_max = MIN(target->bytes_max, bytes_left / gather->ready_left);
    poll->has_progressed = gather->count > 0 || gather->keeps_to_limit;
    poll->out = &target->out;
    poll->call.done = after_poll;
    broker_poll(poll);
}

/* False if there is none left to poll. */
static bool poll_next(struct broker_gather *gather)
{
    struct broker_fetch *fetch = &gather->fetch;
    for (; fetch->next_entry < fetch->entry_count && gather->count < gather->count_max;
         fetch->next_entry++) {
        if (gather->targets[fetch->next_entry].is_ready) {
            poll_target(gather, fetch->next_entry);
            return true;
        }
    }
    return false;
}

static void look(struct broker_gather *gather)
{
    struct broker_fetch *fetch = &gather->fetch;
    struct broker_call *call = &fetch->poll.call;
    struct view view;
    enum hr_status status =
        view_open(&view, call->client, ACTION_CONSUME, &fetch->poll.seat.place, &call->err);
    if (status != HR_OK) {
        finish(gather, status);
        return;
    }
    struct tally tally = {0};
    gather->ready_left = 0;
    for (size_t i = 0; i < fetch->entry_count; i++)
        count_target(gather, i, &view, &tally);
    bool sleeps = fetch->may_wait && !tally.has_failure && tally.messages < gather->count_min &&
                  (tally.messages == 0 || tally.bytes < gather->bytes_max);
    if (sleeps)
        fetch_fall_asleep(fetch, &view);
    view_close(&view);
    fetch->next_entry = 0;
    if (sleeps) {
        call->done = fetch->done;
        fetch->asleep(fetch);
    } else if (gather->only_counts || !poll_next(gather)) {
        finish(gather, HR_OK);
    }
}

void broker_gather(struct broker_gather *gather)
{
    gather->fetch.done = gather->fetch.poll.call.done;
    look(gather);
}
