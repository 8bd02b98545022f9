/* Each slot carries one batch at a time, and its callback starts the next, so a run at full speed
 * stays on the client's one thread. The main thread only keeps the rate and watches for the end. */
#include "cli/bench/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/list.h"

enum {
    WATCH_INTERVAL_US = 20 * MILLISECOND_US,
    BEHIND_WAKE_US_MIN = 100, /* so that a rate out of reach does not make this thread spin */
    UNREADABLE_US_MAX = 10 * SECOND_US, /* for a batch that has been acknowledged */
    MISSED_GROUPS_MAX = 10000,
};

/* Its counts are of messages, and so are offsets too. */
struct partition {
    struct run *run;
    uint32_t id;
    uint64_t sent;
    uint64_t acknowledged_end;
    uint64_t read;
    bool polling;
    struct list unread; /* slots whose batch is acknowledged, but has yet to be read */
};

struct slot {
    struct run *run;
    struct hr_client *client;
    struct list link;
    struct partition *partition;
    uint64_t due_us;
    uint64_t acknowledged_us;
    uint64_t next, end; /* the offsets of its batch that are still to come */
};

struct run {
    const struct bench_stage *stage;
    struct bench_plan plan;
    uint32_t batch_size;
    uint64_t stored_batches; /* that can be read in turn, before a partition has no more */
    uint64_t started_us;
    struct slot *slots;
    struct partition *partitions;

    pthread_mutex_t
        lock; /* guards what follows, the slots, the partitions and the sample's batch */
    struct list idle_slots;
    uint64_t batches_started;
    uint64_t requests; /* whose callback is still to come */
    struct bench_result *result;
    struct hr_error failure; /* the first; its status is HR_OK if there is none */
};

static void start_due_batches(struct run *run);

static bool has_failed(const struct run *run)
{
    return run->failure.status != HR_OK;
}

static void fail(struct run *run, const struct hr_error *error)
{
    if (!has_failed(run))
        run->failure = *error;
}

static void fail_check(struct partition *partition, uint64_t offset, const char *problem)
{
    struct hr_error error;
    error_format(&error, HR_DAMAGED, "partition %" PRIu32 ": offset %" PRIu64 " %s", partition->id,
                 offset, problem);
    fail(partition->run, &error);
}

static void note_request(struct run *run, enum hr_status status, const struct hr_error *error)
{
    if (status == HR_OK)
        run->requests++;
    else
        fail(run, error);
}

/* Begins a callback. Returns whether the run goes on. */
static bool enter(struct run *run, const struct hr_error *error)
{
    pthread_mutex_lock(&run->lock);
    run->requests--;
    if (error != NULL)
        fail(run, error);
    return !has_failed(run);
}

static void leave(struct run *run)
{
    start_due_batches(run);
    pthread_mutex_unlock(&run->lock);
}

static void finish_batch(struct slot *slot)
{
    struct run *run = slot->run;
    uint64_t now_us = clock_steady_us();
    histogram_add(&run->result->latency_us, now_us - slot->due_us);
    run->result->batches++;
    run->result->elapsed_us = now_us - run->started_us;
    list_remove(&slot->link);
    list_append(&run->idle_slots, &slot->link);
}

/* Reading. */

static void start_poll(struct hr_client *client, struct partition *partition, uint64_t offset,
                       uint64_t end, hr_poll_callback *callback, void *context)
{
    const struct bench_stage *stage = partition->run->stage;
    struct hr_poll_options options = {.struct_size = sizeof options,
                                      .partition = partition->id,
                                      .position = offset,
                                      .count = (uint32_t)MIN(end - offset, UINT32_MAX),
                                      .skip_checksums = !stage->settings->checksums};
    struct hr_error error;
    note_request(partition->run,
                 hr_poll_async(client, stage->topic, &options, callback, context, &error), &error);
}

/* Returns the number of messages, or 0 after a failure. */
static uint32_t check_polled(struct run *run, struct hr_polled *polled, uint64_t offset)
{
    const struct bench_stage *stage = run->stage;
    struct hr_error error;
    if (sample_check(&stage->sample, polled, offset, stage->settings->checksums, &error) == HR_OK)
        return hr_polled_count(polled);
    fail(run, &error);
    return 0;
}

static void on_stored_polled(void *context, struct hr_polled *polled, const struct hr_error *error)
{
    struct slot *slot = context;
    if (enter(slot->run, error)) {
        uint32_t count = check_polled(slot->run, polled, slot->next);
        slot->next += count;
        if (count == 0)
            fail_check(slot->partition, slot->next, "is missing");
        else if (slot->next < slot->end)
            start_poll(slot->client, slot->partition, slot->next, slot->end, on_stored_polled,
                       slot);
        else
            finish_batch(slot);
    }
    hr_polled_free(polled);
    leave(slot->run);
}

static void on_tail_polled(void *context, struct hr_polled *polled, const struct hr_error *error);

/* A poll never waits for messages, so a reader keeps asking for as long as any are on their way. */
static void follow_tail(struct partition *partition)
{
    const struct bench_stage *stage = partition->run->stage;
    if (partition->polling || partition->read == partition->sent || has_failed(partition->run))
        return;
    partition->polling = true;
    size_t reader = (size_t)stage->settings->connections + partition->id % stage->reader_count;
    start_poll(stage->clients[reader], partition, partition->read, partition->sent, on_tail_polled,
               partition);
}

static void finish_read_batches(struct partition *partition)
{
    struct list *unread = &partition->unread;
    for (struct list *link = unread->next, *next; link != unread; link = next) {
        next = link->next;
        struct slot *slot = CONTAINER_OF(link, struct slot, link);
        if (slot->end <= partition->read)
            finish_batch(slot);
        else if (clock_steady_us() - slot->acknowledged_us > UNREADABLE_US_MAX)
            fail_check(partition, partition->read, "was acknowledged but cannot be read");
    }
}

static void on_tail_polled(void *context, struct hr_polled *polled, const struct hr_error *error)
{
    struct partition *partition = context;
    if (enter(partition->run, error)) {
        partition->polling = false;
        partition->read += check_polled(partition->run, polled, partition->read);
        finish_read_batches(partition);
        follow_tail(partition);
    }
    hr_polled_free(polled);
    leave(partition->run);
}

/* Sending. */

static void take_receipt(struct slot *slot, const struct hr_receipt *receipt)
{
    struct run *run = slot->run;
    struct partition *partition = slot->partition;
    /* Only a batch that was sent again is acknowledged without its offset. */
    uint64_t first = receipt->is_known ? receipt->first_offset : slot->next;
    if (first % run->batch_size != 0 || first >= partition->sent) {
        fail_check(partition, first, "was acknowledged, but no batch can start there");
        return;
    }
    slot->end = first + run->batch_size;
    partition->acknowledged_end = MAX(partition->acknowledged_end, slot->end);
    if (run->plan.mode == BENCH_PRODUCE || slot->end <= partition->read) {
        finish_batch(slot);
    } else {
        slot->acknowledged_us = clock_steady_us();
        list_append(&partition->unread, &slot->link);
    }
}

static void on_sent(void *context, const struct hr_receipt *receipt, const struct hr_error *error)
{
    struct slot *slot = context;
    if (enter(slot->run, error))
        take_receipt(slot, receipt);
    leave(slot->run);
}

static void start_send(struct slot *slot)
{
    struct run *run = slot->run;
    struct hr_send_options options = {.struct_size = sizeof options,
                                      .partitioning = HR_PARTITIONING_BY_ID,
                                      .partition = slot->partition->id};
    struct hr_error error;
    slot->partition->sent += run->batch_size;
    note_request(run,
                 hr_send_async(slot->client, run->stage->topic, &options, run->stage->sample.batch,
                               on_sent, slot, &error),
                 &error);
}

/* Pacing. */

/* Of the batch that is the `turn`th to be read from its partition. */
static uint64_t stored_offset(const struct partition *partition, uint64_t turn)
{
    const struct run *run = partition->run;
    return run->stage->settings->newest ? partition->sent - (turn + 1) * run->batch_size
                                        : turn * run->batch_size;
}

/* Batches go to the partitions in turn, so a batch's number says where it belongs. */
static void start_batch(struct slot *slot, uint64_t number)
{
    struct run *run = slot->run;
    uint64_t partitions = run->stage->settings->partitions;
    if (run->plan.mode == BENCH_CONSUME)
        number %= run->stored_batches;
    slot->partition = &run->partitions[number % partitions];
    slot->next = run->plan.mode == BENCH_CONSUME
                     ? stored_offset(slot->partition, number / partitions)
                     : slot->partition->sent;
    slot->end = slot->next + run->batch_size;
    if (run->plan.mode == BENCH_CONSUME)
        start_poll(slot->client, slot->partition, slot->next, slot->end, on_stored_polled, slot);
    else
        start_send(slot);
    if (run->plan.mode == BENCH_END_TO_END)
        follow_tail(slot->partition);
}

static double interval_us(const struct run *run)
{
    return (double)run->batch_size * (double)SECOND_US / (double)run->plan.rate;
}

/* For a run with a rate. */
static uint64_t next_due_us(const struct run *run)
{
    return run->started_us + (uint64_t)((double)run->batches_started * interval_us(run));
}

/* A run starts at least one batch, however short it is. */
static bool has_more_batches(const struct run *run, uint64_t now_us)
{
    const struct bench_plan *plan = &run->plan;
    return !has_failed(run) &&
           (run->batches_started == 0 ||
            ((plan->batches == 0 || run->batches_started < plan->batches) &&
             (plan->duration_us == 0 || now_us - run->started_us < plan->duration_us)));
}

static void start_due_batches(struct run *run)
{
    uint64_t now_us = clock_steady_us();
    while (!list_is_empty(&run->idle_slots) && has_more_batches(run, now_us)) {
        uint64_t due_us = run->plan.rate != 0 ? next_due_us(run) : now_us;
        if (due_us > now_us)
            return;
        struct slot *slot = CONTAINER_OF(list_shift(&run->idle_slots), struct slot, link);
        slot->due_us = due_us;
        start_batch(slot, run->batches_started++);
    }
}

/* Returns whether a stop signal has arrived. */
static bool sleep_until(struct stop_signal *stop, uint64_t wake_us)
{
    struct timespec wake = {(time_t)(wake_us / SECOND_US), (long)(wake_us % SECOND_US * 1000)};
    return sem_clockwait(&stop->arrived, CLOCK_MONOTONIC, &wake) == 0;
}

static uint64_t next_wake_us(const struct run *run, uint64_t now_us)
{
    uint64_t wait_us = WATCH_INTERVAL_US;
    if (run->plan.rate == 0 || !has_more_batches(run, now_us))
        return now_us + wait_us;
    if (next_due_us(run) > now_us)
        return MIN(next_due_us(run), now_us + wait_us);
    /* Behind the schedule, callbacks start the batches; this is for when they have caught up. */
    uint64_t step_us = (uint64_t)interval_us(run) + 1;
    uint64_t next_slot_us = step_us - (now_us - next_due_us(run)) % step_us;
    return now_us + MIN(MAX(next_slot_us, (uint64_t)BEHIND_WAKE_US_MIN), wait_us);
}

static void drive(struct run *run)
{
    prctl(PR_SET_TIMERSLACK, 1UL); /* the default would add 50 us to every latency */
    pthread_mutex_lock(&run->lock);
    run->started_us = clock_steady_us();
    run->result->start_time_us = clock_wall_us();
    for (;;) {
        start_due_batches(run);
        uint64_t now_us = clock_steady_us();
        if (run->requests == 0 && !has_more_batches(run, now_us))
            break;
        uint64_t wake_us = next_wake_us(run, now_us);
        pthread_mutex_unlock(&run->lock);
        bool stopped = sleep_until(run->stage->stop, wake_us);
        pthread_mutex_lock(&run->lock);
        if (stopped)
            fail(run, &(struct hr_error){.status = HR_CANCELLED, .message = "interrupted"});
    }
    pthread_mutex_unlock(&run->lock);
}

/* Left out, they would hide a stall that lasts until the end. Each has waited at least until then.
 * There may be billions, so neighbours count together, with the wait of the first. */
static void count_missed(struct run *run, uint64_t due)
{
    struct bench_result *result = run->result;
    result->missed_batches = due - run->batches_started;
    result->elapsed_us = MAX(result->elapsed_us, run->plan.duration_us);
    uint64_t group = result->missed_batches / MISSED_GROUPS_MAX + 1;
    for (uint64_t number = run->batches_started; number < due; number += group) {
        uint64_t due_us = MIN((uint64_t)((double)number * interval_us(run)), result->elapsed_us);
        histogram_add_many(&result->latency_us, result->elapsed_us - due_us,
                           MIN(group, due - number));
    }
}

static void conclude(struct run *run)
{
    for (size_t i = 0; i < run->stage->settings->partitions; i++) {
        struct partition *partition = &run->partitions[i];
        if (partition->acknowledged_end != partition->sent)
            fail_check(partition, partition->acknowledged_end, "was sent but never assigned");
        run->stage->stored[i] = partition->sent;
    }
    if (run->plan.rate == 0)
        return;
    /* Each batch has its interval, the last one too. */
    uint64_t scheduled_us = next_due_us(run) - run->started_us;
    run->result->elapsed_us = MAX(run->result->elapsed_us, scheduled_us);
    uint64_t due = (uint64_t)((double)run->plan.duration_us / interval_us(run));
    if (run->plan.batches != 0)
        due = MIN(due, run->plan.batches);
    if (due > run->batches_started)
        count_missed(run, due);
}

uint64_t bench_stored_messages(const struct bench_stage *stage)
{
    uint64_t count = 0;
    for (size_t i = 0; i < stage->settings->partitions; i++)
        count += stage->stored[i];
    return count;
}

static uint64_t count_batches_in_turn(const struct bench_stage *stage)
{
    uint64_t partitions = stage->settings->partitions;
    uint64_t count = UINT64_MAX;
    for (size_t i = 0; i < partitions; i++)
        count = MIN(count, stage->stored[i] / stage->sample.count * partitions + i);
    return count;
}

enum hr_status bench_run(const struct bench_stage *stage, struct bench_plan plan,
                         struct bench_result *out, struct hr_error *err)
{
    const struct bench_settings *settings = stage->settings;
    size_t slot_count = (size_t)(settings->connections * settings->in_flight);
    struct run run = {.stage = stage,
                      .plan = plan,
                      .batch_size = stage->sample.count,
                      .stored_batches = count_batches_in_turn(stage),
                      .slots = calloc(slot_count, sizeof *run.slots),
                      .partitions = calloc((size_t)settings->partitions, sizeof *run.partitions),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .result = out};
    *out = (struct bench_result){0};
    list_init(&run.idle_slots);
    if (run.slots == NULL || run.partitions == NULL) {
        error_format(&run.failure, HR_NO_MEMORY, "out of memory");
    } else if (plan.mode == BENCH_CONSUME && run.stored_batches == 0) {
        error_format(&run.failure, HR_NOT_FOUND, "the topic has no batch to read; produce first");
    } else {
        for (size_t i = 0; i < slot_count; i++) {
            run.slots[i].run = &run;
            run.slots[i].client = stage->clients[i % settings->connections];
            list_append(&run.idle_slots, &run.slots[i].link);
        }
        for (uint32_t i = 0; i < settings->partitions; i++) {
            uint64_t end = stage->stored[i];
            run.partitions[i] = (struct partition){
                .run = &run, .id = i, .sent = end, .acknowledged_end = end, .read = end};
            list_init(&run.partitions[i].unread);
        }
        drive(&run);
        conclude(&run);
    }
    pthread_mutex_destroy(&run.lock);
    free(run.slots);
    free(run.partitions);
    if (has_failed(&run))
        *err = run.failure;
    return run.failure.status;
}
