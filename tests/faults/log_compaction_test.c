/* Compaction of one log against a model, with trims, readers that a rewrite overtakes, failed
 * calls, kill -9 and power loss at random calls to the disk. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "log/compaction.h"
#include "rig/check.h"
#include "rig/keyed.h"
#include "rig/seeds.h"

enum { KEYS = 24, OFFSETS_MAX = 8192, BATCH_RECORDS_MAX = 8, CRASHES_PER_SEED = 5, STEPS = 60 };

struct slot {
    struct keyed record;
    unsigned form;
    bool is_gone; /* it was found missing, and may not come back */
};

struct world {
    struct log_rig *rig;
    struct secret_key key;
    struct dice dice;
    struct slot slots[OFFSETS_MAX]; /* by offset */
    uint64_t end, durable;
    uint32_t serial;
    uint64_t clock_ahead_us;
    bool expires_tombstones;
    unsigned removed;
    char problem[700];
};

static const atomic_bool never_stopping;

static bool complain(struct world *world, const char *what, uint64_t offset)
{
    (void)snprintf(world->problem, sizeof world->problem, "offset %" PRIu64 ": %s", offset, what);
    return false;
}

static struct log *log_of(const struct world *world)
{
    return world->rig->logs[0];
}

static void send_batch(struct world *world)
{
    struct dice *dice = &world->dice;
    struct keyed records[BATCH_RECORDS_MAX];
    uint32_t count = 1 + dice_below(dice, BATCH_RECORDS_MAX);
    uint32_t size_max = dice_one_in(dice, 25) ? 20000 : 200;
    unsigned form = dice_below(dice, KEYED_FORMS);
    uint64_t end = log_state(log_of(world)).end;
    if (end + count > OFFSETS_MAX)
        return;
    for (uint32_t i = 0; i < count; i++) {
        records[i] = (struct keyed){
            dice_one_in(dice, 60) ? KEYED_NO_KEY : 1 + dice_below(dice, KEYS), ++world->serial,
            dice_one_in(dice, 6) ? 0 : 1 + dice_below(dice, size_max)};
        world->slots[end + i] = (struct slot){records[i], form, false};
    }
    /* One that fails may be found all the same, after a crash. */
    world->end = end + count;
    keyed_append(world->rig, form, records, count, 0);
}

static enum hr_status compact(struct world *world, uint32_t dirty_percent)
{
    world->clock_ahead_us += 3600 * SECOND_US;
    struct compaction_policy policy = {
        .now_us = clock_wall_us() + world->clock_ahead_us,
        .max_lag_us = UINT64_MAX,
        .dirty_percent = dirty_percent,
        .tombstone_retention_us = world->expires_tombstones ? SECOND_US : UINT64_MAX,
        .key_table_bytes = dice_one_in(&world->dice, 3) ? 256 : MIB,
        .stopping = &never_stopping,
    };
    enum hr_status status = log_compact(log_of(world), &policy, NULL);
    inbox_drain(&world->rig->inbox);
    return status;
}

/* Reading. */

struct reading {
    struct cursor cursor;
    uint64_t next;
    bool is_there[OFFSETS_MAX];
    uint64_t count;
    bool has_ended;
};

static bool read_batch(struct world *world, struct reading *reading)
{
    struct hr_error err;
    struct cursor *cursor = &reading->cursor;
    enum hr_status status = cursor_next(cursor, &err);
    reading->has_ended = status != HR_OK;
    if (status == HR_NOT_FOUND)
        return reading->next >= cursor->committed ||
               complain(world, "the batches end before the log does", reading->next);
    if (status != HR_OK)
        return complain(world, err.message, reading->next);
    uint64_t base = cursor->batch.base_offset;
    if (base < reading->next && reading->next > cursor->start)
        return complain(world, "a batch is repeated", base);
    reading->next = envelope_end_offset(&cursor->batch);
    if (cursor->batch.record_count > 0 && keyed_form(cursor) != world->slots[base].form)
        return complain(world, "a batch has another encoding", base);
    uint32_t count = 0;
    bool sound = true;
    struct records records;
    status = cursor_open_records(cursor, &records, &err);
    for (struct record record; sound && records_next(&records, &record); count++) {
        uint64_t offset = base + record.offset_delta;
        sound = offset < world->end && keyed_matches(&world->slots[offset].record, &record);
        reading->is_there[offset % OFFSETS_MAX] = true;
        reading->count += offset >= cursor->start;
    }
    status = records_close(&records, status, &err);
    return (status == HR_OK && sound && count == cursor->batch.record_count) ||
           complain(world, status == HR_OK ? "a record has changed" : err.message, base);
}

static struct reading *begin_reading(struct world *world)
{
    struct hr_error err;
    struct reading *reading = calloc(1, sizeof *reading);
    assert_non_null(reading);
    assert_ok(cursor_open(&reading->cursor, log_of(world), (struct seek){0}, true, &err));
    reading->next = reading->cursor.start;
    return reading;
}

static bool read_rest(struct world *world, struct reading *reading)
{
    bool sound = true;
    while (sound && !reading->has_ended)
        sound = read_batch(world, reading);
    cursor_close(&reading->cursor);
    return sound;
}

/* Whether the reading gives each key its newest value, and has all that nothing supersedes. */
static bool gives_the_state(struct world *world, const struct reading *reading, bool is_snapshot)
{
    bool has_newer[KEYS + 1] = {0};
    bool is_deleted_unseen[KEYS + 1] = {0};
    for (uint64_t offset = reading->cursor.committed; offset-- > reading->cursor.start;) {
        struct slot *slot = &world->slots[offset];
        uint32_t key = slot->record.key;
        bool is_there = reading->is_there[offset];
        if (is_there && slot->is_gone)
            return complain(world, "a record that was gone is back", offset);
        if (is_there && is_snapshot && is_deleted_unseen[key])
            return complain(world, "a tombstone went before what it deletes", offset);
        bool may_expire =
            key != KEYED_NO_KEY && slot->record.value_size == 0 && world->expires_tombstones;
        if (!is_there && !has_newer[key] && !may_expire)
            return complain(world, "a key's newest record is lost", offset);
        is_deleted_unseen[key] |= !is_there && !has_newer[key];
        has_newer[key] = key != KEYED_NO_KEY;
        world->removed += !is_there && !slot->is_gone;
        slot->is_gone = !is_there;
    }
    return true;
}

static bool has_no_key_twice(struct world *world, const struct reading *reading)
{
    bool seen[KEYS + 1] = {0};
    for (uint64_t offset = reading->cursor.start; offset < reading->cursor.committed; offset++) {
        uint32_t key = world->slots[offset].record.key;
        if (reading->is_there[offset] && seen[key])
            return complain(world, "a superseded record has outlived a pass", offset);
        seen[key] |= reading->is_there[offset] && key != KEYED_NO_KEY;
    }
    return true;
}

/* Through hints and whatever became of the index, a search ends at the batch of a record. */
static bool finds_records(struct world *world, const struct reading *reading)
{
    struct hr_error err;
    for (uint64_t offset = reading->cursor.start; offset < reading->cursor.committed; offset++) {
        if (!reading->is_there[offset] || !dice_one_in(&world->dice, 4))
            continue;
        struct cursor cursor;
        assert_ok(
            cursor_open(&cursor, log_of(world), (struct seek){SEEK_OFFSET, offset}, true, &err));
        bool found = cursor_next(&cursor, &err) == HR_OK && cursor.batch.base_offset <= offset &&
                     offset < envelope_end_offset(&cursor.batch);
        cursor_expect(&cursor, offset);
        cursor_close(&cursor);
        if (!found)
            return complain(world, "a search went astray", offset);
    }
    return true;
}

static bool check_log(struct world *world, bool is_clean)
{
    struct log_state state = log_state(log_of(world));
    if (state.offline || state.end < world->durable || state.end > world->end)
        return complain(world, "the log is offline, or its end has moved", state.end);
    world->end = state.end;
    struct reading *reading = begin_reading(world);
    bool sound = read_rest(world, reading) && gives_the_state(world, reading, true) &&
                 (!is_clean || has_no_key_twice(world, reading)) && finds_records(world, reading) &&
                 (reading->count == state.records ||
                  complain(world, "the records are miscounted", state.records));
    free(reading);
    return sound;
}

static bool check_overtaken_reader(struct world *world)
{
    struct reading *reading = begin_reading(world);
    bool sound = true;
    for (uint32_t i = dice_below(&world->dice, 12); sound && i > 0 && !reading->has_ended; i--)
        sound = read_batch(world, reading);
    assert_int_equal(compact(world, 0), HR_OK);
    sound = read_rest(world, reading) && sound && gives_the_state(world, reading, false);
    free(reading);
    return sound && check_log(world, true);
}

/* The course of a seed. */

static void trim(struct world *world)
{
    struct log_state state = log_state(log_of(world));
    uint64_t offset =
        state.start + dice_below(&world->dice, (state.committed - state.start) / 2 + 1);
    if (log_trim(log_of(world), offset, NULL) == HR_OK)
        assert_int_equal(log_state(log_of(world)).start, offset);
}

static void step(struct world *world)
{
    uint32_t roll = dice_below(&world->dice, 100);
    if (roll < 72)
        send_batch(world);
    else if (roll < 87)
        compact(world, dice_below(&world->dice, 60));
    else if (roll < 94)
        store_flush(world->rig->store);
    else if (roll < 97)
        trim(world);
    else
        log_tidy(log_of(world));
    world->durable = MAX(world->durable, log_state(log_of(world)).durable);
}

static void crash(struct world *world)
{
    sim_die_after(world->rig->sim, 0);
    log_rig_close(world->rig);
    if (dice_one_in(&world->dice, 3))
        sim_revive(world->rig->sim);
    else
        sim_lose_power(world->rig->sim, &world->dice);
    transcript_clear(&world->rig->transcript);
}

static bool recover(struct world *world)
{
    struct hr_error err;
    while (dice_one_in(&world->dice, 3)) {
        sim_die_after(world->rig->sim, dice_below(&world->dice, 15));
        log_rig_open(world->rig, &err);
        crash(world);
    }
    if (log_rig_open(world->rig, &err) != HR_OK)
        return complain(world, err.message, 0);
    if (!check_log(world, false))
        return false;
    if (sim_count_paths(world->rig->sim, ".segment") != log_state(log_of(world)).segments ||
        sim_count_paths(world->rig->sim, "rewriting") > 0)
        return complain(world, "a file is left over", 0);
    return !transcript_has(&world->rig->transcript, "damaged") ||
           complain(world, "a crash was taken for damage", 0);
}

static bool live_once(struct world *world, bool with_io_errors)
{
    if (dice_one_in(&world->dice, 2)) {
        for (int i = 0; i < STEPS / 3; i++)
            send_batch(world);
        if (!check_overtaken_reader(world))
            return false;
    }
    sim_die_after(world->rig->sim, 1 + dice_below(&world->dice, 250));
    if (with_io_errors)
        sim_fail_once(world->rig->sim, SIM_CHANGE, "", dice_below(&world->dice, 80),
                      dice_one_in(&world->dice, 2) ? EIO : ENOSPC);
    for (int i = 0; i < STEPS && !sim_is_dead(world->rig->sim); i++)
        step(world);
    crash(world);
    return recover(world);
}

struct trial {
    bool with_io_errors;
    unsigned ignored_calls;
    const char *ignored_match;
    unsigned removed;
};

static bool run_seed(uint64_t seed, struct trial *trial)
{
    struct world *world = calloc(1, sizeof *world);
    assert_non_null(world);
    struct dice *dice = &world->dice;
    dice->state = seed;
    world->expires_tombstones = dice_one_in(dice, 2);
    world->rig = log_rig_create(1, dice_one_in(dice, 4) ? 300000 : 4096, dice_one_in(dice, 2));
    world->rig->limits.open_files_max = 3;
    world->rig->configs[0].key = dice_one_in(dice, 4) ? &world->key : NULL;
    sim_ignore_syncs(world->rig->sim, trial->ignored_calls, trial->ignored_match);
    bool sound = recover(world);
    for (int i = 0; sound && i < CRASHES_PER_SEED; i++)
        sound = live_once(world, trial->with_io_errors);
    if (!sound && trial->ignored_calls == 0)
        transcript_print(&world->rig->transcript);
    if (!sound)
        print_message("HEADRACE_TEST_SEED=%" PRIu64 ": %s\n", seed, world->problem);
    trial->removed += world->removed;
    log_rig_free(world->rig);
    free(world);
    return sound;
}

static void run_seeds(struct trial trial)
{
    struct seeds seeds = seeds_to_run(60, 600);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        assert_true(run_seed(seed, &trial));
    assert_true(trial.removed > 0);
    print_message("%u records were compacted away\n", trial.removed);
}

static void the_state_survives_crashes(void **state)
{
    (void)state;
    run_seeds((struct trial){0});
}

static void the_state_survives_failed_calls_and_crashes(void **state)
{
    (void)state;
    run_seeds((struct trial){.with_io_errors = true});
}

static void the_rig_catches_a_rewrite_that_is_not_synced(void **state)
{
    (void)state;
    struct trial trial = {.ignored_calls = SIM_SYNC, .ignored_match = "rewriting"};
    uint64_t seed = 1;
    while (run_seed(seed, &trial))
        assert_true(++seed < 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_state_survives_crashes),
        cmocka_unit_test(the_state_survives_failed_calls_and_crashes),
        cmocka_unit_test(the_rig_catches_a_rewrite_that_is_not_synced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
