/* When compaction acts, and what it leaves alone. faults/log_compaction_test.c has the rest. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "log/compaction.h"
#include "rig/check.h"
#include "rig/keyed.h"

#define HOUR_US (3600 * SECOND_US)

static atomic_bool stopping;

static struct compaction_policy eager(void)
{
    return (struct compaction_policy){.now_us = clock_wall_us() + SECOND_US,
                                      .max_lag_us = UINT64_MAX,
                                      .tombstone_retention_us = HOUR_US,
                                      .key_table_bytes = MIB,
                                      .stopping = &stopping};
}

/* A batch for each of these keys; a negative one is deleted. */
static void put(struct log_rig *rig, const int *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct keyed record = {(uint32_t)abs(keys[i]), 1, keys[i] < 0 ? 0 : 100};
        assert_int_equal(keyed_append(rig, CODEC_NONE, &record, 1, 0), HR_OK);
    }
}

#define PUT(rig, ...) \
    put(rig, (const int[]){__VA_ARGS__}, ARRAY_LENGTH(((const int[]){__VA_ARGS__})))

static uint64_t records_after(struct log_rig *rig, struct compaction_policy policy)
{
    struct hr_error err;
    assert_ok(log_compact(rig->logs[0], &policy, &err));
    inbox_drain(&rig->inbox);
    return log_state(rig->logs[0]).records;
}

static void a_pass_waits_for_its_share_of_new_bytes_or_its_lag(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    struct compaction_policy policy = eager();
    policy.dirty_percent = 50;
    PUT(rig, 1, 2, 3, 4, 4);
    assert_int_equal(records_after(rig, policy), 4);
    PUT(rig, 1, 2, 3);
    log_rig_reopen(rig); /* which must not forget how far it had come */
    assert_int_equal(records_after(rig, policy), 7);
    PUT(rig, 4);
    assert_int_equal(records_after(rig, policy), 4);
    PUT(rig, 1);
    policy.max_lag_us = HOUR_US;
    assert_int_equal(records_after(rig, policy), 5);
    policy.now_us += 2 * HOUR_US;
    assert_int_equal(records_after(rig, policy), 4);
    assert_int_equal(log_state(rig->logs[0]).segments, 1);
    log_rig_free(rig);
}

static void a_young_record_neither_goes_nor_supersedes(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    PUT(rig, 1, 1, 2);
    struct compaction_policy policy = eager();
    uint64_t between_us = clock_wall_us();
    while (clock_wall_us() <= between_us)
        continue;
    PUT(rig, 2, 3, 3);
    policy.min_lag_us = policy.now_us - between_us;
    assert_int_equal(records_after(rig, policy), 5);
    policy.min_lag_us = UINT64_MAX;
    assert_int_equal(records_after(rig, policy), 5);
    assert_int_equal(records_after(rig, eager()), 3);
    log_rig_free(rig);
}

static void a_tombstone_stays_for_its_time_from_the_pass_that_met_it(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    struct compaction_policy policy = eager();
    PUT(rig, 1, 2, -1);
    policy.now_us += 10 * HOUR_US;
    assert_int_equal(records_after(rig, policy), 2);
    log_rig_reopen(rig);
    policy.now_us += HOUR_US - 1;
    assert_int_equal(records_after(rig, policy), 2);
    policy.now_us += 1;
    assert_int_equal(records_after(rig, policy), 1);
    log_rig_reopen(rig);
    assert_int_equal(log_state(rig->logs[0]).start, 0);
    assert_int_equal(log_state(rig->logs[0]).end, 3);
    log_rig_free(rig);
}

static void a_segment_that_loses_nothing_is_not_rewritten(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, 400, false);
    PUT(rig, 1, 2, 3, 4, 5, 5);
    assert_int_equal(records_after(rig, eager()), 5);
    assert_int_equal(sim_count_paths(rig->sim, ".segment"), 3);
    assert_int_equal(sim_count_paths(rig->sim, "-1.segment"), 1);
    log_rig_free(rig);
}

static void a_retry_is_known_after_its_batch_has_gone(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    struct keyed record = {1, 1, 100};
    assert_int_equal(keyed_append(rig, KEYED_AS_IGGY, &record, 1, 77), HR_OK);
    PUT(rig, 1);
    assert_int_equal(records_after(rig, eager()), 1);
    log_rig_kill(rig);
    log_rig_reopen(rig);
    rig->sequence = 0;
    assert_int_equal(keyed_append(rig, KEYED_AS_IGGY, &record, 1, 77), HR_OK);
    assert_int_equal(log_state(rig->logs[0]).end, 2);
    log_rig_free(rig);
}

static void damage_ends_the_pass_and_nothing_is_dropped(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    PUT(rig, 1, 1, 1);
    log_rig_reopen(rig);
    sim_flip(rig->sim, rig_segment_path(0, 0).text, SEGMENT_HEADER_BYTES + 200);
    struct compaction_policy policy = eager();
    assert_status(log_compact(rig->logs[0], &policy, &err), HR_DAMAGED);
    assert_non_null(strstr(err.message, "offsets 0 to 0 cannot be read"));
    assert_int_equal(records_after(rig, policy), 3); /* and it does not try again at once */
    log_rig_free(rig);
}

static void a_stop_or_a_full_disk_leaves_the_log_as_it_was(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    PUT(rig, 1, 1, 1);
    struct compaction_policy policy = eager();
    stopping = true;
    assert_status(log_compact(rig->logs[0], &policy, &err), HR_CANCELLED);
    stopping = false;
    sim_leave_free(rig->sim, MIB / 4);
    assert_status(log_compact(rig->logs[0], &policy, &err), HR_DISK_FULL);
    assert_int_equal(log_state(rig->logs[0]).records, 3);
    assert_int_equal(sim_count_paths(rig->sim, "rewriting"), 0);

    sim_leave_free(rig->sim, MIB - 1); /* too little for a send */
    policy.now_us += HOUR_US;
    assert_int_equal(records_after(rig, policy), 1);
    log_rig_free(rig);
}

/* Or a rewrite could join the segment that the new start names to an older one, which the next
 * recovery would then remove. */
static void nothing_is_rewritten_while_the_disk_may_hold_another_start(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 600, false);
    PUT(rig, 1, 2, 3, 4, 5, 5);
    assert_ok(log_trim(rig->logs[0], 1, &err));
    assert_ok(log_sync(rig->logs[0], &err));
    sim_fail_once(rig->sim, SIM_SYNC_DIR, "logs/", 0, ENOSPC);
    assert_status(log_trim(rig->logs[0], 2, &err), HR_IO);
    log_set_segment_bytes(rig->logs[0], MIB);
    struct compaction_policy policy = eager();
    assert_status(log_compact(rig->logs[0], &policy, &err), HR_IO);
    log_rig_reopen(rig);
    assert_int_equal(log_state(rig->logs[0]).records, 4);
    log_rig_free(rig);
}

static void the_tail_is_not_cut_into_what_was_rewritten(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    PUT(rig, 1, 1, 2);
    assert_int_equal(records_after(rig, eager()), 2);
    PUT(rig, 3, 4);
    assert_status(log_cut_tail(rig->logs[0], 2, &err), HR_INVALID_OFFSET);
    assert_ok(log_cut_tail(rig->logs[0], 3, &err));
    assert_int_equal(log_state(rig->logs[0]).end, 3);
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pass_waits_for_its_share_of_new_bytes_or_its_lag),
        cmocka_unit_test(a_young_record_neither_goes_nor_supersedes),
        cmocka_unit_test(a_tombstone_stays_for_its_time_from_the_pass_that_met_it),
        cmocka_unit_test(a_segment_that_loses_nothing_is_not_rewritten),
        cmocka_unit_test(a_retry_is_known_after_its_batch_has_gone),
        cmocka_unit_test(damage_ends_the_pass_and_nothing_is_dropped),
        cmocka_unit_test(a_stop_or_a_full_disk_leaves_the_log_as_it_was),
        cmocka_unit_test(nothing_is_rewritten_while_the_disk_may_hold_another_start),
        cmocka_unit_test(the_tail_is_not_cut_into_what_was_rewritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
