/* Random work on a few logs, cut short at a random call to the disk by kill -9 or a power loss,
 * again and again, recovery included. After each, every log is compared with a model. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "rig/check.h"
#include "rig/log_rig.h"
#include "rig/seeds.h"

enum { LOGS = 4, CRASHES_PER_SEED = 6, STEPS_PER_CRASH = 120, BATCHES_MAX = 4096 };

struct sent {
    struct rig_batch batch;
    uint64_t tag;
    bool seen;       /* acknowledged or read: it survives kill -9 */
    bool safe;       /* it survives anything */
    bool gone;       /* it was found missing, and may not come back */
    bool may_be_cut; /* a cut of the tail was begun that would remove it */
};

struct model {
    struct sent sent[BATCHES_MAX];
    size_t count;
    uint64_t start_at_least, start_at_most;
};

struct world {
    struct log_rig *rig;
    struct dice dice;
    struct model models[LOGS];
    uint64_t next_tag;
    bool io_failed;
    char problem[700];
};

static bool complain(struct world *world, size_t log, const char *what, uint64_t offset)
{
    (void)snprintf(world->problem, sizeof world->problem, "log %zu, offset %" PRIu64 ": %s", log,
                   offset, what);
    return false;
}

static const struct envelope *envelope_of(const struct sent *sent)
{
    return &sent->batch.append.envelope;
}

/* Notes what has been promised so far. */
static void observe(struct world *world)
{
    inbox_drain(&world->rig->inbox);
    for (size_t log = 0; log < LOGS; log++) {
        struct model *model = &world->models[log];
        struct log_state state = log_state(world->rig->logs[log]);
        bool persisted = world->rig->configs[log].persisted;
        for (struct sent *sent = model->sent; sent < model->sent + model->count; sent++) {
            if (sent->gone || !sent->batch.done || sent->batch.append.status != HR_OK)
                continue;
            sent->seen = true;
            sent->safe |= persisted || sent->batch.append.durable ||
                          envelope_end_offset(envelope_of(sent)) <= state.durable;
        }
    }
}

static void send_some(struct world *world, size_t log)
{
    static const uint32_t sizes[] = {40, 40, 300, 300, 300, 3000, 3000, 40000, 150000};
    struct model *model = &world->models[log];
    for (uint32_t i = dice_below(&world->dice, 3); i < 3 && model->count < BATCHES_MAX; i++) {
        struct sent *sent = &model->sent[model->count++];
        uint32_t size = dice_below(&world->dice, sizes[dice_below(&world->dice, 9)]);
        *sent = (struct sent){.tag = ++world->next_tag};
        rig_batch_init(&sent->batch, world->rig, sent->tag, 1 + dice_below(&world->dice, 5), size);
        sent->batch.append.durable = dice_one_in(&world->dice, 10);
        log_append(world->rig->logs[log], &sent->batch.append);
    }
}

static void trim(struct world *world, size_t log)
{
    struct model *model = &world->models[log];
    struct log_state state = log_state(world->rig->logs[log]);
    uint64_t offset = state.start + dice_below(&world->dice, state.committed - state.start + 1);
    if (dice_one_in(&world->dice, 4))
        offset = state.committed;
    model->start_at_most = MAX(model->start_at_most, offset);
    if (log_trim(world->rig->logs[log], offset, NULL) == HR_OK && offset > state.start)
        model->start_at_least = offset;
}

static void cut_tail(struct world *world, size_t log)
{
    observe(world);
    store_commit(world->rig->store);
    observe(world);
    struct model *model = &world->models[log];
    struct log_state state = log_state(world->rig->logs[log]);
    uint64_t offset = state.end - dice_below(&world->dice, MIN(state.end - state.start, 40) + 1);
    enum hr_status status = log_cut_tail(world->rig->logs[log], offset, NULL);
    for (struct sent *sent = model->sent; sent < model->sent + model->count; sent++) {
        if (status != HR_INVALID_OFFSET && envelope_end_offset(envelope_of(sent)) > offset) {
            sent->may_be_cut = true;
            sent->gone |= status == HR_OK;
        }
    }
}

static void step(struct world *world)
{
    size_t log = dice_below(&world->dice, LOGS);
    uint32_t roll = dice_below(&world->dice, 100);
    if (roll < 55)
        send_some(world, log);
    else if (roll < 85)
        store_commit(world->rig->store);
    else if (roll < 92)
        store_flush(world->rig->store);
    else if (roll < 96)
        trim(world, log);
    else if (roll < 97)
        cut_tail(world, log);
    else if (roll < 98)
        sim_evict(world->rig->sim);
    else
        log_tidy(world->rig->logs[log]);
    if (dice_one_in(&world->dice, 2))
        observe(world);
}

static bool may_be_missing(struct world *world, size_t log, struct sent *sent, uint64_t start)
{
    bool needed = (sent->seen || sent->safe) && !sent->gone && !sent->may_be_cut &&
                  envelope_end_offset(envelope_of(sent)) > start;
    sent->gone = true;
    return !needed ||
           complain(world, log, "a promised batch is lost", envelope_of(sent)->base_offset);
}

static bool check_batch(struct world *world, size_t log, struct cursor *cursor, struct sent *sent)
{
    struct hr_error err;
    bool intact = false;
    uint64_t offset = cursor->batch.base_offset;
    if (sent->gone)
        return complain(world, log, "a batch that was gone is back", offset);
    if (offset != envelope_of(sent)->base_offset ||
        cursor->batch.record_count != envelope_of(sent)->record_count)
        return complain(world, log, "a batch has moved", offset);
    if (rig_check_body(world->rig, cursor, dice_one_in(&world->dice, 2), &intact, &err) != HR_OK ||
        !intact)
        return complain(world, log, "a batch has changed", offset);
    sent->safe = true; /* recovery syncs all that it keeps */
    sent->may_be_cut = false;
    return true;
}

static bool check_batches(struct world *world, size_t log, struct cursor *cursor)
{
    struct model *model = &world->models[log];
    struct sent *sent = model->sent;
    struct sent *end = model->sent + model->count;
    struct hr_error err;
    enum hr_status status;
    uint64_t offset = cursor->start;
    while ((status = cursor_next(cursor, &err)) == HR_OK) {
        for (; sent < end && sent->tag != cursor->batch.producer_id; sent++)
            if (!may_be_missing(world, log, sent, cursor->start))
                return false;
        if (sent == end || cursor->batch.base_offset > offset)
            return complain(world, log, "a batch is out of order, or follows a gap", offset);
        if (!check_batch(world, log, cursor, sent++))
            return false;
        offset = envelope_end_offset(&cursor->batch);
    }
    if (status != HR_NOT_FOUND)
        return complain(world, log, err.message, offset);
    if (offset != cursor->committed)
        return complain(world, log, "the batches end before the log does", offset);
    for (; sent < end; sent++)
        if (!may_be_missing(world, log, sent, cursor->start))
            return false;
    return true;
}

static bool check_log(struct world *world, size_t log)
{
    struct model *model = &world->models[log];
    struct log_state state = log_state(world->rig->logs[log]);
    if (state.offline || state.durable != state.end)
        return complain(world, log, "the log is offline or unsynced after recovery", state.end);
    if (state.start < model->start_at_least || state.start > model->start_at_most)
        return complain(world, log, "the start has moved", state.start);
    if (state.records != state.end - state.start)
        return complain(world, log, "the records are miscounted", state.records);
    struct hr_error err;
    struct cursor cursor;
    assert_ok(cursor_open(&cursor, world->rig->logs[log], (struct seek){0}, true, &err));
    bool sound = check_batches(world, log, &cursor);
    cursor_close(&cursor);
    if (!sound)
        return false;

    /* A search, through whatever became of the index, ends at the right batch. */
    for (int i = 0; i < 4 && state.end > state.start; i++) {
        uint64_t offset = state.start + dice_below(&world->dice, state.end - state.start);
        uint64_t found = 0;
        assert_ok(
            log_find(world->rig->logs[log], (struct seek){SEEK_OFFSET, offset}, &found, &err));
        if (found > offset || offset - found >= 5)
            return complain(world, log, "a search went astray", offset);
    }
    return true;
}

static void crash(struct world *world)
{
    sim_die_after(world->rig->sim, 0);
    if (world->rig->store != NULL)
        observe(world);
    log_rig_close(world->rig);
    bool power_lost = !dice_one_in(&world->dice, 3);
    if (power_lost)
        sim_lose_power(world->rig->sim, &world->dice);
    else
        sim_revive(world->rig->sim);
    for (size_t log = 0; log < LOGS; log++) {
        struct model *model = &world->models[log];
        for (size_t i = 0; i < model->count; i++) {
            model->sent[i].batch.done = false;
            model->sent[i].seen &= !power_lost && !world->io_failed;
        }
    }
    world->io_failed = false;
    transcript_clear(&world->rig->transcript);
}

static bool recover(struct world *world, unsigned *crashes)
{
    struct hr_error err;
    while (dice_one_in(&world->dice, 3)) {
        sim_die_after(world->rig->sim, dice_below(&world->dice, 25));
        log_rig_open(world->rig, &err);
        crash(world);
        ++*crashes;
    }
    if (log_rig_open(world->rig, &err) != HR_OK)
        return complain(world, 0, err.message, 0);
    for (size_t log = 0; log < LOGS; log++)
        if (!check_log(world, log))
            return false;
    return !transcript_has(&world->rig->transcript, "damaged") ||
           complain(world, 0, "a crash was taken for damage", 0);
}

static void work_until_dead(struct world *world, bool with_io_errors)
{
    sim_die_after(world->rig->sim, 1 + dice_below(&world->dice, 300));
    world->io_failed = with_io_errors && dice_one_in(&world->dice, 2);
    if (world->io_failed)
        sim_fail_once(world->rig->sim, dice_one_in(&world->dice, 2) ? SIM_SYNC : SIM_CHANGE, "",
                      dice_below(&world->dice, 30), EIO);
    for (int i = 0; i < STEPS_PER_CRASH && !sim_is_dead(world->rig->sim); i++)
        step(world);
}

struct trial {
    bool with_io_errors;
    unsigned ignored_calls;
    const char *ignored_match;
    unsigned crashes;
};

static bool run_seed(uint64_t seed, struct trial *trial)
{
    struct world *world = calloc(1, sizeof *world);
    assert_non_null(world);
    world->dice.state = seed;
    world->rig = log_rig_create(LOGS, dice_one_in(&world->dice, 2) ? 8192 : 400000, false);
    world->rig->limits.open_files_max = 3;
    world->rig->configs[0].persisted = world->rig->configs[1].persisted = true;
    sim_ignore_syncs(world->rig->sim, trial->ignored_calls, trial->ignored_match);
    bool sound = recover(world, &trial->crashes);
    for (int i = 0; sound && i < CRASHES_PER_SEED; i++, trial->crashes++) {
        work_until_dead(world, trial->with_io_errors);
        crash(world);
        sound = recover(world, &trial->crashes);
    }
    if (!sound && trial->ignored_calls == 0)
        transcript_print(&world->rig->transcript);
    if (!sound)
        print_message("HEADRACE_TEST_SEED=%" PRIu64 ": %s\n", seed, world->problem);
    log_rig_free(world->rig);
    free(world);
    return sound;
}

static void run_seeds(struct trial trial)
{
    struct seeds seeds = seeds_to_run(300, 5000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        assert_true(run_seed(seed, &trial));
    print_message("%u crashes\n", trial.crashes);
}

static void promises_hold_through_crashes(void **state)
{
    (void)state;
    run_seeds((struct trial){0});
}

static void promises_hold_through_failed_calls_and_crashes(void **state)
{
    (void)state;
    run_seeds((struct trial){.with_io_errors = true});
}

static void the_rig_catches_each_removed_sync(void **state)
{
    (void)state;
    static const struct trial removed[] = {
        {.ignored_calls = SIM_SYNC, .ignored_match = ".segment"},
        {.ignored_calls = SIM_SYNC, .ignored_match = "journal"},
        {.ignored_calls = SIM_SYNC, .ignored_match = "start"},
        {.ignored_calls = SIM_SYNC_DIR, .ignored_match = "logs/"},
        {.ignored_calls = SIM_SYNC_DIR, .ignored_match = "."},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(removed); i++) {
        struct trial trial = removed[i];
        print_message("without the syncs of '%s', caught by ", trial.ignored_match);
        uint64_t seed = 1;
        while (run_seed(seed, &trial))
            assert_true(++seed < 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_through_crashes),
        cmocka_unit_test(promises_hold_through_failed_calls_and_crashes),
        cmocka_unit_test(the_rig_catches_each_removed_sync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
