/* A check names exactly the offsets that damage has taken, and a repair loses no others. */
#include <errno.h>

#include "log/check.h"
#include "rig/check.h"
#include "rig/log_rig.h"
#include "rig/seeds.h"

enum {
    BODY = 20,
    BATCH = ENVELOPE_FIXED_BYTES + BODY,
    RECORDS = 2,
    PER_SEGMENT = 3,
    BATCHES = 4 * PER_SEGMENT,
    END = BATCHES * RECORDS,
};

struct tally {
    struct log_checker checker;
    uint32_t offsets; /* a bit each */
    unsigned flaws, repaired;
    struct flaw last;
};

static void count_flaw(struct log_checker *checker, const struct flaw *flaw)
{
    struct tally *tally = CONTAINER_OF(checker, struct tally, checker);
    for (uint64_t offset = flaw->from_offset; offset < flaw->to_offset; offset++)
        tally->offsets |= 1U << offset;
    tally->flaws++;
    tally->repaired += flaw->is_repaired;
    tally->last = *flaw;
}

static void ignore_advance(struct log_checker *checker, uint64_t bytes, uint64_t records)
{
    (void)checker, (void)bytes, (void)records;
}

static struct tally new_tally(bool repairs)
{
    return (struct tally){.checker = {repairs, count_flaw, ignore_advance}};
}

static struct tally check(struct log_rig *rig, bool repairs)
{
    struct hr_error err;
    struct tally tally = new_tally(repairs);
    assert_ok(log_check(rig->logs[0], &tally.checker, &err));
    inbox_drain(&rig->inbox);
    assert_int_equal(tally.repaired, repairs ? tally.flaws : 0);
    return tally;
}

static struct log_rig *stopped_log(uint64_t start)
{
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, PER_SEGMENT * BATCH, false);
    log_rig_fill(rig, BATCHES, RECORDS, BODY);
    assert_ok(log_trim(rig->logs[0], start, &err));
    log_rig_close(rig);
    return rig;
}

static struct disk_path path_of_batch(unsigned batch)
{
    return rig_segment_path(0, (uint64_t)(batch / PER_SEGMENT) * PER_SEGMENT * RECORDS);
}

static uint32_t position_of_batch(unsigned batch)
{
    return SEGMENT_HEADER_BYTES + batch % PER_SEGMENT * BATCH;
}

static uint32_t offsets_of(unsigned first_batch, unsigned end_batch)
{
    return (1U << (end_batch * RECORDS)) - (1U << (first_batch * RECORDS));
}

/* Does one kind of harm, unless the file is gone, and returns the offsets that it takes. */
static uint32_t harm(struct log_rig *rig, struct dice *dice, unsigned batch)
{
    struct hr_error err;
    struct disk *disk = sim_disk(rig->sim);
    struct disk_path path = path_of_batch(batch);
    unsigned first = batch - batch % PER_SEGMENT;
    uint32_t position = position_of_batch(batch) + dice_below(dice, BATCH);
    struct disk_file *file = NULL;
    if (disk_open(disk, path.text, DISK_EXISTING, &file, NULL) != HR_OK)
        return 0;
    uint32_t taken = 0;
    if (position < disk->ops->size(file) && dice_one_in(dice, 6)) {
        assert_ok(disk_truncate(file, position, &err));
        taken = offsets_of(batch, first + PER_SEGMENT);
    } else if (position < disk->ops->size(file)) {
        sim_flip(rig->sim, path.text, position);
        taken = offsets_of(batch, batch + 1);
    }
    disk_close(file);
    if (first + PER_SEGMENT < BATCHES && dice_one_in(dice, 6)) {
        assert_ok(disk_remove(disk, path.text, &err));
        taken = offsets_of(first, first + PER_SEGMENT);
    }
    assert_int_equal(disk->ops->sync_all(disk), 0);
    return taken;
}

/* The offsets below END at which a reader finds its own batch. Fails on a body that is not intact.
 */
static uint32_t readable(struct log_rig *rig, bool allows_damage)
{
    uint32_t offsets = 0;
    for (uint64_t offset = log_state(rig->logs[0]).start; offset < END; offset++) {
        struct hr_error err;
        struct cursor cursor;
        enum hr_status status =
            cursor_open(&cursor, rig->logs[0], (struct seek){SEEK_OFFSET, offset}, true, &err);
        if (status == HR_OK)
            status = cursor_next(&cursor, &err);
        bool is_intact = true;
        if (status == HR_OK && cursor.batch.record_count > 0)
            status = rig_check_body(rig, &cursor, false, &is_intact, &err);
        assert_true(status == HR_OK ? is_intact : allows_damage && status == HR_DAMAGED);
        if (status == HR_OK && cursor.batch.record_count > 0 && cursor.batch.base_offset <= offset)
            offsets |= 1U << offset;
        cursor_close(&cursor);
    }
    return offsets;
}

static void repair_through_a_power_loss(struct log_rig *rig, struct dice *dice)
{
    struct hr_error err;
    sim_die_after(rig->sim, dice_below(dice, 60));
    struct tally tally = new_tally(true);
    bool is_done = log_check(rig->logs[0], &tally.checker, &err) == HR_OK;
    assert_true(is_done || sim_is_dead(rig->sim));
    inbox_drain(&rig->inbox);
    log_rig_kill(rig);
    sim_lose_power(rig->sim, dice);
    assert_ok(log_rig_open(rig, &err));
}

static void run_seed(uint64_t seed)
{
    struct hr_error err;
    struct dice dice = {seed};
    uint32_t start = dice_one_in(&dice, 2) ? 0 : dice_below(&dice, 10);
    uint32_t kept = offsets_of(0, BATCHES) >> start << start;
    struct log_rig *rig = stopped_log(start);
    uint32_t lost = 0;
    for (unsigned batch = 0; batch < BATCHES; batch++)
        lost |= dice_one_in(&dice, 5) ? harm(rig, &dice, batch) & kept : 0;
    assert_ok(log_rig_open(rig, &err));
    if (check(rig, false).offsets != lost || readable(rig, true) != (kept & ~lost))
        fail_msg("seed %llu: the check is not exact", (unsigned long long)seed);

    if (dice_one_in(&dice, 2))
        repair_through_a_power_loss(rig, &dice);
    assert_int_equal(check(rig, true).offsets & ~lost, 0);
    log_rig_reopen_after_power_loss(rig);
    if (check(rig, false).flaws > 0 || readable(rig, false) != (kept & ~lost))
        fail_msg("seed %llu: the repair is not exact", (unsigned long long)seed);
    assert_false(transcript_has(&rig->transcript, "damaged"));
    assert_int_equal(log_state(rig->logs[0]).records, __builtin_popcount(kept & ~lost));
    assert_ok(log_rig_append(rig, 0, 99, 1, BODY, &err));
    assert_int_equal(log_state(rig->logs[0]).end, END + 1);
    log_rig_free(rig);
}

static void any_mix_of_damage_is_named_exactly_and_repaired_at_no_further_loss(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(500, 20000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        run_seed(seed);
}

static void the_damaged_bytes_are_kept_as_they_were(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = stopped_log(0);
    struct buffer before = {0};
    struct buffer kept = {0};
    sim_flip(rig->sim, path_of_batch(4).text, position_of_batch(4));
    sim_flip(rig->sim, path_of_batch(5).text, position_of_batch(5) + BATCH - 1);
    assert_ok(disk_read_file(sim_disk(rig->sim), path_of_batch(4).text, MIB, &before, &err));
    assert_ok(log_rig_open(rig, &err));
    struct tally tally = check(rig, true);
    log_rig_kill(rig);
    sim_lose_unsynced(rig->sim);

    assert_int_equal(tally.flaws, 1);
    assert_int_equal(tally.last.from_byte, position_of_batch(4));
    assert_ok(disk_read_file(sim_disk(rig->sim), tally.last.kept_in.text, MIB, &kept, &err));
    assert_int_equal(kept.size, 2 * BATCH);
    assert_memory_equal(kept.data, before.data + position_of_batch(4), kept.size);
    buffer_free(&before);
    buffer_free(&kept);
    log_rig_free(rig);
}

static void a_repair_that_runs_out_of_space_says_so_and_can_be_repeated(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = stopped_log(0);
    sim_flip(rig->sim, path_of_batch(1).text, position_of_batch(1));
    assert_ok(log_rig_open(rig, &err));
    sim_fail_once(rig->sim, SIM_WRITE, "rewriting", 0, ENOSPC);
    struct tally tally = new_tally(true);
    assert_status(log_check(rig->logs[0], &tally.checker, &err), HR_DISK_FULL);
    assert_int_equal(tally.flaws, 1);
    assert_int_equal(tally.repaired, 0);
    assert_int_equal(check(rig, true).offsets, offsets_of(1, 2));
    log_rig_free(rig);
}

static void damaged_producers_are_set_aside_and_saved_anew(void **state)
{
    (void)state;
    struct hr_error err;
    static const char path[] = "logs/0000000000000010/producers";
    struct log_rig *rig = stopped_log(7);
    sim_flip(rig->sim, path, 40);
    assert_ok(log_rig_open(rig, &err));
    assert_int_equal(check(rig, false).last.kind, FLAW_WRITERS);
    assert_int_equal(check(rig, true).flaws, 1);
    assert_int_equal(sim_count_paths(rig->sim, ".damaged"), 1);
    struct buffer saved = {0};
    assert_ok(disk_read_file(sim_disk(rig->sim), path, MIB, &saved, &err));
    buffer_free(&saved);
    log_rig_reopen(rig);
    assert_int_equal(check(rig, false).flaws, 0);
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mix_of_damage_is_named_exactly_and_repaired_at_no_further_loss),
        cmocka_unit_test(the_damaged_bytes_are_kept_as_they_were),
        cmocka_unit_test(a_repair_that_runs_out_of_space_says_so_and_can_be_repeated),
        cmocka_unit_test(damaged_producers_are_set_aside_and_saved_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
