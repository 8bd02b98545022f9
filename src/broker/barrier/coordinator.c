/* Taking cuts, and keeping the ledger in step with the catalog. */
#include <inttypes.h>

#include "base/clock.h"
#include "broker/internal.h"

/* NULL if it has been deleted, or never was. */
static const struct barrier_entry *find_barrier(struct coordinator *coordinator, struct bytes name)
{
    const struct barrier_entry *barrier =
        state_barrier(catalog_read_begin(coordinator->broker->catalog), name);
    catalog_read_end(coordinator->broker->catalog);
    return barrier != NULL && barrier->member_count > 0 ? barrier : NULL;
}

static uint64_t catalog_op(struct coordinator *coordinator)
{
    uint64_t op = catalog_read_begin(coordinator->broker->catalog)->head.op;
    catalog_read_end(coordinator->broker->catalog);
    return op;
}

enum hr_status coordinator_find(struct coordinator *coordinator, struct bytes name,
                                struct barrier_group **out_group,
                                const struct barrier_entry **out_barrier, struct hr_error *err)
{
    *out_barrier = find_barrier(coordinator, name);
    if (*out_barrier == NULL)
        return error_set(err, HR_BARRIER_NOT_FOUND, "there is no barrier group %s",
                         reference_format((struct reference){.name = name}).text);
    *out_group = ledger_group(coordinator, name);
    if (*out_group == NULL)
        return error_no_memory(err);
    (*out_group)->last_epoch = MAX((*out_group)->last_epoch, (*out_barrier)->epoch_floor);
    return HR_OK;
}

/* Settling. */

static void put_cut(struct ledger_batch *batch, const struct cut *cut)
{
    cut_encode_details(cut, &batch->value);
    ledger_put(batch, BARRIER_DETAILS, cut->epoch);
    cut_encode(cut, &batch->value);
    ledger_put(batch, BARRIER_CUT, cut->epoch);
}

static void put_abandoned_cut(struct coordinator *coordinator, const struct barrier_group *group,
                              struct ledger_batch *batch)
{
    struct arena arena = {0};
    struct cut cut;
    if (cut_decode_start(buffer_bytes(&group->open_start), &arena, &cut, NULL) == HR_OK) {
        cut.epoch = group->open_epoch;
        cut.completed_ms = MAX((int64_t)(clock_wall_us() / 1000), cut.triggered_ms);
        put_cut(batch, &cut);
    }
    batch->encoded.failed |= arena.failed;
    arena_free(arena.any);
    if (!group->is_failing)
        logger_warn(coordinator->broker->config.logger,
                    "barrier group '%.*s': cut %" PRId64 " was not finished, and is partial",
                    BYTES_TEXT(batch->group), group->open_epoch);
}

/* Only if the ledger does not have it so already. */
static void put_definition(struct coordinator *coordinator, const struct barrier_group *group,
                           const struct barrier_entry *barrier, struct ledger_batch *batch)
{
    struct arena arena = {0};
    struct bytes names[BARRIER_TOPICS_MAX];
    const struct catalog_state *state = catalog_read_begin(coordinator->broker->catalog);
    for (uint32_t i = 0; i < barrier->member_count; i++)
        names[i] = capture_name(&barrier->members[i],
                                state_topic_of(state, barrier->members[i].identity), &arena);
    catalog_read_end(coordinator->broker->catalog);
    struct barrier_group_record record = {
        .topics = names,
        .topic_count = barrier->member_count,
        .interval_ms = barrier->interval_us > 0 ? (int64_t)(barrier->interval_us / 1000) : -1,
        .retained_cuts = (int32_t)barrier->retained_cuts,
        .last_epoch = group->last_epoch};
    barrier_group_encode(&record, &batch->value);
    batch->encoded.failed |= arena.failed;
    arena_free(arena.any);
    if (!bytes_equal(buffer_bytes(&batch->value), buffer_bytes(&group->record)))
        ledger_put(batch, BARRIER_GROUP, BARRIER_NO_EPOCH);
    batch->value.size = 0;
}

/* However many partial cuts follow it, the newest complete one stays. */
static void put_evictions(const struct barrier_group *group, const struct barrier_entry *barrier,
                          const struct cut *newest, struct ledger_batch *batch)
{
    int64_t spared = newest != NULL && newest->is_complete ? 0 : ledger_last_complete(group);
    for (size_t i = 0; i < group->cut_count; i++) {
        int64_t epoch = group->cuts[i].epoch;
        if (barrier != NULL && epoch > barrier->epoch_floor &&
            (epoch > group->last_epoch - barrier->retained_cuts || epoch == spared))
            continue;
        ledger_put(batch, BARRIER_CUT, epoch);
        ledger_put(batch, BARRIER_DETAILS, epoch);
    }
}

enum hr_status coordinator_settle(struct coordinator *coordinator, struct barrier_group *group,
                                  const struct cut *cut, struct hr_error *err)
{
    uint64_t op = catalog_op(coordinator);
    const struct barrier_entry *barrier = find_barrier(coordinator, buffer_bytes(&group->name));
    group->settled_op = 0;
    if (barrier == NULL || !barrier->pins) /* at once, as it may be what frees a full disk */
        pins_release(group);
    enum hr_status status = ledger_read(coordinator, err);
    if (status != HR_OK && barrier != NULL && barrier->pins)
        pins_hold_all(coordinator, group, barrier);
    if (status != HR_OK)
        return status;
    if (barrier != NULL)
        group->last_epoch = MAX(group->last_epoch, barrier->epoch_floor);

    struct ledger_batch batch;
    ledger_begin(&batch, buffer_bytes(&group->name));
    if (cut != NULL)
        put_cut(&batch, cut);
    else if (barrier != NULL && group->open_epoch > barrier->epoch_floor)
        put_abandoned_cut(coordinator, group, &batch);
    if (barrier != NULL)
        put_definition(coordinator, group, barrier, &batch);
    else if (group->record.size > 0)
        ledger_put(&batch, BARRIER_GROUP, BARRIER_NO_EPOCH);
    if (group->open_epoch != 0)
        ledger_put(&batch, BARRIER_START, group->open_epoch);
    put_evictions(group, barrier, cut, &batch);
    status = ledger_commit(coordinator, &batch, err);

    enum hr_status pinned = pins_renew(coordinator, group, barrier != NULL && barrier->pins,
                                       status == HR_OK ? err : NULL);
    status = status == HR_OK ? pinned : status;
    group->settled_op = status == HR_OK ? op : 0;
    return status;
}

static enum hr_status take_and_publish(struct coordinator *coordinator, struct barrier_group *group,
                                       struct capture *capture, struct hr_error *err)
{
    struct broker *broker = coordinator->broker;
    enum hr_status status =
        group->settled_op == 0 ? coordinator_settle(coordinator, group, NULL, err) : HR_OK;
    if (status == HR_OK)
        status = capture_take(capture, broker, err);
    if (status != HR_OK)
        return status;
    struct cut *cut = &capture->cut;
    struct ledger_batch batch;
    cut->epoch = group->last_epoch + 1;
    group->settled_op = 0;
    ledger_begin(&batch, buffer_bytes(&group->name));
    cut_encode_start(cut, broker->identity.leader_epoch, &batch.value);
    ledger_put(&batch, BARRIER_START, cut->epoch);
    status = ledger_commit(coordinator, &batch, err);
    if (status == HR_OK)
        status = capture_complete(capture, err);
    return status == HR_OK ? coordinator_settle(coordinator, group, cut, err) : status;
}

enum hr_status coordinator_cut(struct coordinator *coordinator, struct barrier_group *group,
                               struct capture *capture, struct hr_error *err)
{
    uint64_t begun_us = clock_steady_us();
    enum hr_status status = take_and_publish(coordinator, group, capture, err);
    latencies_note(&coordinator->durations, clock_steady_us() - begun_us);
    if (status == HR_OK)
        coordinator->results[capture->cut.is_complete ? CUT_COMPLETE : CUT_PARTIAL]++;
    else
        coordinator->results[CUT_FAILED]++;
    return status;
}

/* By the clock. */

/* From the last cut, so that restarts cannot put the next one off for ever. */
static uint64_t first_wait_us(const struct barrier_group *group, uint64_t interval_us)
{
    if (group->cut_count == 0)
        return interval_us;
    struct bytes last = buffer_bytes(&group->cuts[group->cut_count - 1].value);
    uint64_t now_us = clock_wall_us();
    uint64_t age_us = now_us - MIN(now_us, (uint64_t)cut_value_triggered_ms(last) * 1000);
    return MAX(interval_us - MIN(interval_us, age_us), SECOND_US);
}

static enum hr_status cut_if_due(struct coordinator *coordinator, struct barrier_group *group,
                                 const struct barrier_entry *barrier, bool *out_tried,
                                 struct hr_error *err)
{
    uint64_t now_us = clock_steady_us();
    if (group->interval_us != barrier->interval_us)
        group->due_us = now_us + first_wait_us(group, barrier->interval_us);
    group->interval_us = barrier->interval_us;
    *out_tried = group->interval_us > 0 && now_us >= group->due_us;
    if (!*out_tried)
        return HR_OK;
    group->due_us = MAX(group->due_us + group->interval_us, now_us + group->interval_us / 2);
    struct arena arena = {0};
    struct capture capture = {.barrier = barrier, .arena = &arena};
    enum hr_status status = coordinator_cut(coordinator, group, &capture, err);
    if (status == HR_OK && !capture.cut.is_complete)
        status = error_set(err, HR_CUT_UNUSABLE, "cuts are partial from %" PRId64 " on: %s",
                           capture.cut.epoch, capture.fault.message);
    capture_release(&capture);
    arena_free(arena.any);
    return status;
}

/* A group that cannot be settled tries no cut, but its alert must not fall silent. */
static void count_missed_cut(struct coordinator *coordinator, struct barrier_group *group,
                             uint64_t interval_us)
{
    uint64_t now_us = clock_steady_us();
    if (interval_us == 0 || now_us < MAX(group->due_us, group->missed_until_us))
        return;
    group->missed_until_us = now_us + interval_us;
    coordinator->results[CUT_FAILED]++;
}

static void look_after(struct coordinator *coordinator, struct barrier_group *group)
{
    struct hr_error err;
    const struct barrier_entry *barrier = find_barrier(coordinator, buffer_bytes(&group->name));
    enum hr_status status = group->settled_op != catalog_op(coordinator)
                                ? coordinator_settle(coordinator, group, NULL, &err)
                                : HR_OK;
    bool tried = false;
    if (status == HR_OK && barrier != NULL)
        status = cut_if_due(coordinator, group, barrier, &tried, &err);
    else if (barrier != NULL)
        count_missed_cut(coordinator, group, barrier->interval_us);
    if (status != HR_OK && !group->is_failing)
        logger_warn(coordinator->broker->config.logger, "barrier group '%.*s': %s",
                    BYTES_TEXT(buffer_bytes(&group->name)), err.message);
    if (status != HR_OK || tried || group->interval_us == 0)
        group->is_failing = status != HR_OK;
    if (status == HR_OK && barrier == NULL)
        ledger_free_group(coordinator, group);
}

void coordinator_tick(struct coordinator *coordinator)
{
    for (struct map_entry *entry = map_first(&coordinator->groups);
         entry != NULL && !coordinator->broker->stopping;) {
        struct barrier_group *group = CONTAINER_OF(entry, struct barrier_group, entry);
        entry = map_next(entry);
        look_after(coordinator, group);
    }
}

enum hr_status coordinator_start(struct coordinator *coordinator, struct broker *broker,
                                 struct hr_error *err)
{
    coordinator->broker = broker;
    MAP_EACH (entry, &catalog_state(broker->catalog)->barriers.by_id) {
        const struct barrier_entry *barrier = CONTAINER_OF(entry, struct barrier_entry, item.by_id);
        if (barrier->member_count > 0 && ledger_group(coordinator, barrier->item.name) == NULL)
            return error_no_memory(err);
    }
    /* A ledger that cannot be read fails its groups, each time that one is settled. */
    if (ledger_read(coordinator, err) == HR_NO_MEMORY)
        return HR_NO_MEMORY;
    coordinator_tick(coordinator);
    return workers_start("barriers", 1, &coordinator->thread, err);
}

void coordinator_stop(struct coordinator *coordinator)
{
    workers_stop(coordinator->thread);
    for (struct map_entry *entry; (entry = map_first(&coordinator->groups)) != NULL;)
        ledger_free_group(coordinator, CONTAINER_OF(entry, struct barrier_group, entry));
}
