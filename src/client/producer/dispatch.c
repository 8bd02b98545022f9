/* The producer's part on the runtime's thread. */
#include <stdlib.h>

#include "base/clock.h"
#include "client/batch.h"
#include "client/producer/internal.h"
#include "wire/iggy/codes.h"

#define KEPT_FAILURE_BYTES_MIN (32 * MIB)
#define NO_MEMORY_PAUSE_US (100 * MILLISECOND_US)

static void dispatch(struct hr_producer *producer);

static struct lane *lane_of(struct list *link)
{
    return CONTAINER_OF(link, struct lane, link);
}

void call_finish(struct hr_producer *producer, struct call *call, const struct hr_error *error)
{
    if (error != NULL)
        report_fail(&call->report, error, 0, false);
    for (struct list *link; (link = list_shift(&call->parcels)) != NULL;) {
        call->report.view.failed_count += parcel_of(link)->count;
        parcel_free(parcel_of(link));
    }
    if (call->destination != NULL)
        producer_release_destination(producer, call->destination, 1);
    list_remove(&call->link);
    list_append(&producer->finished, &call->link);
}

static void refuse_call(struct hr_producer *producer, struct call *call, enum hr_status status)
{
    struct hr_error error;
    error_format(&error, status, "%s",
                 status == HR_CANCELLED ? "cancelled"
                                        : "send: no room in the buffer within the timeout");
    error.code = status == HR_CANCELLED ? 0 : iggy_code_of_status(status);
    call_finish(producer, call, &error);
}

/* Lanes. */

static void report_failure(struct hr_producer *producer, const struct outcome *outcome)
{
    const struct hr_producer_options *options = &producer->options;
    struct hr_failure *failure = options->on_failure != NULL ? failure_new(outcome) : NULL;
    if (failure != NULL) {
        options->on_failure(options->context, failure);
        failure_free(failure);
        return;
    }
    bool is_bounded = options->max_buffer_size != HR_UNLIMITED;
    report_keep(&producer->unreported, outcome,
                MAX(is_bounded ? options->max_buffer_size : 0, KEPT_FAILURE_BYTES_MIN));
}

static void on_settled(void *context, const struct outcome *outcome)
{
    struct lane *lane = context;
    if (lane->call == NULL && outcome->error != NULL)
        report_failure(lane->producer, outcome);
    else if (outcome->error != NULL)
        report_fail(&lane->call->report, outcome->error, outcome->count, outcome->is_uncertain);
    else if (lane->call != NULL)
        report_commit(&lane->call->report, outcome->receipt);
}

static void deliver_next_chunk(struct lane *lane)
{
    struct list chunk;
    list_init(&chunk);
    list_append(&chunk, list_shift(&lane->call->parcels));
    parcel_of(chunk.next)->destination = lane->call->destination;
    courier_deliver(lane->courier, &chunk);
}

/* Needs the lock. False if the call is over. */
static bool call_goes_on(struct hr_producer *producer, struct call *call)
{
    bool has_failed = call->report.view.error != NULL;
    if (!has_failed)
        producer->last_success_us = clock_steady_us();
    if (has_failed || list_is_empty(&call->parcels))
        call_finish(producer, call, NULL);
    else if (call->is_cancelled || producer->is_freed)
        refuse_call(producer, call, HR_CANCELLED);
    else
        return true;
    return false;
}

static void on_finished(void *context)
{
    struct lane *lane = context;
    struct hr_producer *producer = lane->producer;
    pthread_mutex_lock(&producer->lock);
    bool goes_on = lane->call != NULL && call_goes_on(producer, lane->call);
    if (lane->shard != NULL) {
        producer->buffered_cost -= lane->cost;
        producer_release_destination(producer, lane->destination, lane->parcel_count);
        shards_release(&producer->shards, lane->shard);
    }
    if (!goes_on) {
        list_remove(&lane->link);
        /* To the front: the fewer couriers are used, the fewer the server has to remember. */
        list_append(producer->idle_lanes.next, &lane->link);
    }
    bool is_freed = producer->is_freed;
    pthread_mutex_unlock(&producer->lock);
    if (goes_on)
        deliver_next_chunk(lane);
    else if (!is_freed)
        dispatch(producer);
}

static const struct courier_handler handler = {on_settled, on_finished};

/* An idle one, which stays in that list; or NULL. */
static struct lane *find_lane(struct hr_producer *producer, uint64_t *wake_us)
{
    if (!list_is_empty(&producer->idle_lanes))
        return lane_of(producer->idle_lanes.next);
    if (producer->lane_count == producer->lanes_max)
        return NULL;
    struct retry_policy policy = {producer->options.retries, producer->options.retry_interval_us};
    struct lane *lane = calloc(1, sizeof *lane);
    if (lane != NULL)
        lane->courier = courier_new(producer->session, policy, &handler, lane);
    if (lane == NULL || lane->courier == NULL) {
        free(lane);
        *wake_us = MIN(*wake_us, clock_steady_us() + NO_MEMORY_PAUSE_US);
        return NULL;
    }
    lane->producer = producer;
    producer->lane_count++;
    list_append(&producer->idle_lanes, &lane->link);
    return lane;
}

/* Gives the next piece of work to a lane, with its parcels in `out`; or returns NULL. */
static struct lane *load_lane(struct hr_producer *producer, struct list *out, uint64_t *wake_us)
{
    bool is_direct = producer->options.mode == HR_PRODUCER_DIRECT;
    if (list_is_empty(is_direct ? &producer->sends : &producer->shards.runnable))
        return NULL;
    struct call *call = is_direct ? call_of(producer->sends.next) : NULL;
    if (is_direct && call->due_us > clock_steady_us()) {
        *wake_us = MIN(*wake_us, call->due_us);
        return NULL;
    }
    struct lane *lane = find_lane(producer, wake_us);
    if (lane == NULL)
        return NULL;
    list_remove(&lane->link);
    list_append(&producer->busy_lanes, &lane->link);
    if (is_direct) {
        list_remove(&call->link);
        lane->call = call;
        lane->number = call->number;
        return lane;
    }
    lane->shard = shards_take(&producer->shards, out);
    lane->number = parcel_of(out->next)->number;
    lane->destination = parcel_of(out->next)->destination;
    lane->cost = lane->parcel_count = 0;
    LIST_EACH (link, out) {
        lane->cost += parcel_of(link)->cost;
        lane->parcel_count++;
    }
    return lane;
}

/* Calls that wait. Each of these needs the lock. */

static void end_calls(struct hr_producer *producer, struct list *calls, bool only_cancelled)
{
    for (struct list *link = calls->next; link != calls;) {
        struct call *call = call_of(link);
        link = link->next;
        if (call->is_cancelled || !only_cancelled)
            refuse_call(producer, call, HR_CANCELLED);
    }
}

static void end_cancelled(struct hr_producer *producer)
{
    producer->has_cancellation = false;
    end_calls(producer, &producer->sends, true);
    end_calls(producer, &producer->flushes, true);
    LIST_EACH (link, &producer->busy_lanes)
        if (lane_of(link)->call != NULL && lane_of(link)->call->is_cancelled)
            courier_cancel(lane_of(link)->courier);
}

/* Returns when the first that is left gives up. */
static uint64_t admit_waiting(struct hr_producer *producer, uint64_t now_us)
{
    while (!list_is_empty(&producer->sends)) {
        struct call *call = call_of(producer->sends.next);
        if (producer_has_room(producer, call->cost))
            producer_admit(producer, call);
        else if (call->due_us <= now_us)
            refuse_call(producer, call, HR_BUFFER_TIMEOUT);
        else
            return call->due_us;
    }
    return UINT64_MAX;
}

static void end_flushes(struct hr_producer *producer)
{
    uint64_t oldest = shards_oldest_due(&producer->shards);
    LIST_EACH (link, &producer->busy_lanes)
        oldest = MIN(oldest, lane_of(link)->number);
    bool has_sends = !list_is_empty(&producer->sends);
    if (has_sends && producer->options.mode == HR_PRODUCER_DIRECT)
        oldest = MIN(oldest, call_of(producer->sends.next)->number);
    for (struct list *link = producer->flushes.next; link != &producer->flushes;) {
        struct call *call = call_of(link);
        link = link->next;
        if (call->kind == CALL_FLUSH ? oldest <= call->number : oldest != UINT64_MAX || has_sends)
            continue;
        report_take(&call->report, &producer->unreported);
        call_finish(producer, call, NULL);
    }
}

/* Needs the lock, and lets go of it. */
static void call_back(struct hr_producer *producer)
{
    struct list finished;
    list_init(&finished);
    list_splice(&finished, &producer->finished);
    pthread_mutex_unlock(&producer->lock);
    for (struct list *link; (link = list_shift(&finished)) != NULL;)
        call_of(link)->callback(call_of(link)->context, &call_of(link)->report.view);
}

/* Does all that has become possible. */
static void dispatch(struct hr_producer *producer)
{
    uint64_t wake_us = UINT64_MAX;
    pthread_mutex_lock(&producer->lock);
    for (;;) {
        if (producer->has_cancellation)
            end_cancelled(producer);
        uint64_t now_us = clock_steady_us();
        if (producer->options.mode == HR_PRODUCER_BACKGROUND) {
            uint64_t give_up_us = admit_waiting(producer, now_us);
            wake_us = shards_flush(&producer->shards, producer->is_closed ? UINT64_MAX : now_us);
            wake_us = MIN(wake_us, give_up_us);
        }
        struct list parcels;
        list_init(&parcels);
        struct lane *lane = load_lane(producer, &parcels, &wake_us);
        if (lane == NULL)
            break;
        pthread_mutex_unlock(&producer->lock);
        if (lane->call != NULL)
            deliver_next_chunk(lane);
        else
            courier_deliver(lane->courier, &parcels);
        pthread_mutex_lock(&producer->lock);
    }
    if (!list_is_empty(&producer->flushes))
        end_flushes(producer);
    if (wake_us != UINT64_MAX)
        timer_start_at(producer->timer, wake_us);
    else
        timer_stop(producer->timer);
    call_back(producer);
}

static void on_timer(void *context)
{
    dispatch(context);
}

static void on_wake(struct task *task)
{
    struct hr_producer *producer = CONTAINER_OF(task, struct hr_producer, task);
    pthread_mutex_lock(&producer->lock);
    producer->is_posted = false;
    bool is_freed = producer->is_freed;
    pthread_mutex_unlock(&producer->lock);
    if (!is_freed)
        dispatch(producer);
}

void producer_wake(struct hr_producer *producer)
{
    if (producer->is_posted || producer->is_freed)
        return;
    producer->is_posted = true;
    runtime_post(session_runtime(producer->session), &producer->task, on_wake);
}

/* Starting and stopping. */

void dispatch_start(void *context)
{
    struct hr_producer *producer = context;
    struct loop *loop = runtime_loop(session_runtime(producer->session));
    if (timer_open(loop, on_timer, producer, &producer->timer, NULL) != HR_OK)
        producer->timer = NULL;
}

static void free_lanes(struct list *lanes)
{
    for (struct list *link; (link = list_shift(lanes)) != NULL;) {
        struct lane *lane = lane_of(link);
        courier_free(lane->courier);
        list_remove(link); /* a busy one has just become idle */
        free(lane);
    }
}

static void drop_due(struct hr_producer *producer, struct list *parcels)
{
    struct hr_error error;
    error_format(&error, HR_CANCELLED, "send: the producer was freed before its shutdown");
    while (!list_is_empty(parcels)) {
        struct parcel *parcel = parcel_of(list_shift(parcels));
        struct outcome outcome = {
            .destination = parcel->destination, .count = parcel->count, .error = &error};
        if (producer->options.on_failure != NULL &&
            hr_batch_create(&outcome.batch, NULL) == HR_OK &&
            batch_take_frames(outcome.batch, &parcel->frames, parcel->origin_us))
            report_failure(producer, &outcome);
        hr_batch_free(outcome.batch);
        parcel_free(parcel);
    }
}

void dispatch_abort(void *context)
{
    struct hr_producer *producer = context;
    pthread_mutex_lock(&producer->lock);
    producer->is_closed = producer->is_freed = true;
    shards_flush(&producer->shards, UINT64_MAX);
    pthread_mutex_unlock(&producer->lock);
    timer_stop(producer->timer);
    free_lanes(&producer->busy_lanes);
    free_lanes(&producer->idle_lanes);
    for (size_t i = 0; i < producer->shards.count; i++)
        drop_due(producer, &producer->shards.items[i].due);
    pthread_mutex_lock(&producer->lock);
    end_calls(producer, &producer->sends, false);
    end_calls(producer, &producer->flushes, false);
    call_back(producer);
}

void dispatch_stop(void *context)
{
    timer_close(((struct hr_producer *)context)->timer);
}
