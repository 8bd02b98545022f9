/* A log knows a producer's retry through everything that can happen to it, or says that it cannot.
 */
#include <errno.h>

#include "base/clock.h"
#include "log/layout.h"
#include "log/producers.h"
#include "rig/check.h"
#include "rig/log_rig.h"
#include "rig/seeds.h"

struct attempt {
    uint64_t producer;
    uint32_t sequence;
    bool is_retry;
};

struct outcome {
    enum hr_status status;
    uint64_t offset;
};

static struct outcome attempt_sized(struct log_rig *rig, struct attempt attempt, uint32_t size)
{
    struct rig_batch batch;
    rig_batch_init(&batch, rig, attempt.producer, 1, size);
    batch.append.envelope.producer_sequence = attempt.sequence;
    batch.append.not_before_us = attempt.is_retry;
    enum hr_status status = log_rig_finish(rig, 0, &batch);
    return (struct outcome){status, batch.append.envelope.base_offset};
}

static struct outcome attempt(struct log_rig *rig, uint64_t producer, uint32_t sequence,
                              bool is_retry)
{
    return attempt_sized(rig, (struct attempt){producer, sequence, is_retry}, 1000);
}

static void assert_stored_at(struct outcome outcome, uint64_t offset)
{
    assert_int_equal(outcome.status, HR_OK);
    assert_int_equal(outcome.offset, offset);
}

static void a_repeat_gets_the_first_offset_and_an_older_batch_is_refused(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    assert_stored_at(attempt(rig, 1, 5, false), 0);
    assert_stored_at(attempt(rig, 2, 5, false), 1);
    assert_stored_at(attempt(rig, 1, 5, true), 0);
    assert_stored_at(attempt(rig, 1, 9, false), 2);
    assert_int_equal(attempt(rig, 1, 5, true).status, HR_OUT_OF_SEQUENCE);
    assert_int_equal(log_state(rig->logs[0]).end, 3);
    log_rig_free(rig);
}

static void a_repeat_in_the_same_write_is_stored_once(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, true);
    struct rig_batch batches[3];
    for (size_t i = 0; i < ARRAY_LENGTH(batches); i++) {
        rig_batch_init(&batches[i], rig, i == 0 ? 2 : 1, 1, 100);
        batches[i].append.envelope.producer_sequence = 7;
        log_append(rig->logs[0], &batches[i].append);
    }
    inbox_drain(&rig->inbox);
    assert_false(batches[2].done); /* the first copy is not durable yet */
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert_true(batches[2].done);
    assert_int_equal(batches[2].append.envelope.base_offset, 1);
    assert_int_equal(log_state(rig->logs[0]).end, 2);
    log_rig_free(rig);
}

static void a_producer_is_known_after_its_batch_is_trimmed(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4096, false);
    assert_stored_at(attempt(rig, 1, 1, false), 0);
    for (uint32_t i = 1; i <= 20; i++)
        assert_stored_at(attempt(rig, 2, i, false), i);
    assert_ok(log_trim(rig->logs[0], 21, &err));
    log_rig_reopen_after_power_loss(rig);
    assert_stored_at(attempt(rig, 1, 1, true), 0);
    assert_stored_at(attempt(rig, 2, 20, true), 20);
    assert_int_equal(log_state(rig->logs[0]).end, 21);
    log_rig_free(rig);
}

static void a_damaged_snapshot_makes_retries_unknown_and_not_new(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4096, false);
    for (uint64_t producer = 1; producer <= 20; producer++)
        assert_stored_at(attempt(rig, producer, 1, false), producer - 1);
    assert_ok(log_trim(rig->logs[0], 15, &err));
    log_rig_close(rig);
    sim_flip(rig->sim, disk_path("%s/producers", layout_dir(RIG_FIRST_LOG_ID).text).text, 50);
    assert_ok(log_rig_open(rig, &err));
    assert_int_equal(attempt(rig, 1, 1, true).status, HR_OUTCOME_UNKNOWN);
    assert_stored_at(attempt(rig, 20, 1, true), 19);
    assert_stored_at(attempt(rig, 1, 2, false), 20);
    log_rig_free(rig);
}

static void a_batch_that_was_cut_off_is_not_confirmed(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    assert_stored_at(attempt(rig, 1, 1, false), 0);
    assert_stored_at(attempt(rig, 2, 1, false), 1);
    assert_ok(log_cut_tail(rig->logs[0], 1, &err));
    for (int run = 0; run < 2; run++, log_rig_reopen(rig)) {
        assert_stored_at(attempt(rig, 1, 1, true), 0);
        assert_int_equal(attempt(rig, 2, 1, true).status, HR_OUTCOME_UNKNOWN);
    }
    log_rig_free(rig);
}

static void the_longest_silent_producer_is_forgotten_first(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, GIB, false);
    for (uint64_t producer = 1; producer <= PRODUCERS_MAX; producer++)
        assert_int_equal(attempt(rig, producer, 1, false).status, HR_OK);
    assert_stored_at(attempt(rig, 1, 2, false), PRODUCERS_MAX);
    assert_int_equal(attempt(rig, PRODUCERS_MAX + 1, 1, false).status, HR_OK);
    assert_stored_at(attempt(rig, 1, 2, true), PRODUCERS_MAX);
    assert_stored_at(attempt(rig, 3, 1, true), 2);
    assert_int_equal(attempt(rig, 2, 1, true).status, HR_OUTCOME_UNKNOWN);
    log_rig_free(rig);
}

static void expiry_doubts_only_attempts_from_before_it(void **state)
{
    (void)state;
    struct producers table = {0};
    struct envelope batch = {
        .base_offset = 7, .producer_id = 1, .producer_sequence = 1, .append_time_us = 1000};
    uint64_t offset = 0;
    producers_note(&table, &batch);
    producers_expire(&table, PRODUCER_EXPIRY_US);
    assert_int_equal(producers_judge(&table, &batch, 1, &offset, NULL), HR_OK);
    assert_int_equal(offset, 7);
    producers_expire(&table, PRODUCER_EXPIRY_US + SECOND_US);
    assert_int_equal(producers_judge(&table, &batch, 1, &offset, NULL), HR_OUTCOME_UNKNOWN);
    assert_int_equal(producers_judge(&table, &batch, PRODUCER_EXPIRY_US, &offset, NULL), HR_OK);
    assert_int_equal(offset, UINT64_MAX);
    producers_free(&table);
}

static void a_retry_is_refused_while_the_producers_cannot_be_read(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, GIB, false);
    assert_stored_at(attempt_sized(rig, (struct attempt){1, 1, false}, 16000), 0);
    unsigned refusals = 0;
    for (unsigned skip = 0; skip < 4; skip++) {
        log_rig_reopen(rig);
        sim_evict(rig->sim);
        sim_fail_once(rig->sim, SIM_READ, ".segment", skip, EIO);
        refusals += attempt(rig, 1, 1, false).status == HR_IO;
        sim_fail_once(rig->sim, 0, "", 0, 0);
        assert_stored_at(attempt(rig, 1, 1, false), 0);
    }
    assert_true(refusals > 0);
    assert_int_equal(log_state(rig->logs[0]).end, 1);
    log_rig_free(rig);
}

static enum hr_status produce(struct log_rig *rig, uint32_t sequence)
{
    struct rig_batch batch;
    rig_batch_init(&batch, rig, 1, 1, 16000);
    batch.append.envelope.encoding = BODY_KAFKA;
    batch.append.envelope.producer_sequence = sequence;
    return log_rig_finish(rig, 0, &batch);
}

/* A new producer, and any after a start, could otherwise skip ahead. */
static void a_kafka_batch_does_not_overtake_one_that_a_fault_kept_out(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, GIB, false);
    for (uint32_t first = 0; first < 4; first += 2) {
        sim_evict(rig->sim);
        sim_fail_once(rig->sim, first == 0 ? SIM_WRITE : SIM_READ, ".segment", first / 2, EIO);
        assert_int_equal(produce(rig, first), HR_IO);
        assert_int_equal(produce(rig, first + 1), HR_OUT_OF_SEQUENCE);
        assert_int_equal(produce(rig, first), HR_OK);
        assert_int_equal(produce(rig, first + 1), HR_OK);
        log_rig_reopen(rig);
    }
    assert_int_equal(log_state(rig->logs[0]).end, 4);
    log_rig_free(rig);
}

static void the_cache_spares_reading_the_whole_log(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, GIB, false);
    assert_stored_at(attempt(rig, 1, 1, false), 0);
    for (uint32_t i = 1; i <= 1200; i++)
        assert_stored_at(attempt_sized(rig, (struct attempt){2, i, false}, 16000), i);
    store_flush(rig->store);
    log_rig_reopen(rig);
    uint64_t before = sim_counts(rig->sim).read_bytes;
    assert_stored_at(attempt(rig, 1, 1, true), 0);
    assert_in_range(sim_counts(rig->sim).read_bytes - before, 1, MIB);
    log_rig_free(rig);
}

enum { CRASH_PRODUCERS = 3 };

/* Each producer repeats its batch until it is acknowledged, so the log's end counts the batches. */
static void crash_and_retry(uint64_t seed, bool loses_power)
{
    struct hr_error err;
    struct dice dice = {seed};
    struct log_rig *rig = log_rig_start(1, 8192, loses_power);
    struct attempt next[CRASH_PRODUCERS];
    for (uint64_t i = 0; i < CRASH_PRODUCERS; i++)
        next[i] = (struct attempt){i + 1, 1, false};
    uint64_t acknowledged = 0;
    for (int crash = 0; crash < 8; crash++) {
        sim_die_after(rig->sim, dice_below(&dice, 60));
        while (!sim_is_dead(rig->sim)) {
            struct attempt *one = &next[dice_below(&dice, CRASH_PRODUCERS)];
            bool is_heard = attempt_sized(rig, *one, 2000).status == HR_OK && dice_below(&dice, 3);
            acknowledged += is_heard;
            *one = (struct attempt){one->producer, one->sequence + is_heard, !is_heard};
            if (dice_below(&dice, 8) == 0 && log_trim(rig->logs[0], UINT64_MAX, &err) != HR_OK)
                assert_true(sim_is_dead(rig->sim));
        }
        log_rig_kill(rig);
        if (loses_power)
            sim_lose_power(rig->sim, &dice);
        assert_ok(log_rig_open(rig, &err));
    }
    for (size_t i = 0; i < CRASH_PRODUCERS; i++)
        assert_int_equal(attempt_sized(rig, next[i], 2000).status, HR_OK);
    if (log_state(rig->logs[0]).end != acknowledged + CRASH_PRODUCERS)
        fail_msg("seed %llu: a batch was lost or stored twice", (unsigned long long)seed);
    log_rig_free(rig);
}

static void retries_through_crashes_leave_one_copy(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(100, 2000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        crash_and_retry(seed, seed % 2 == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeat_gets_the_first_offset_and_an_older_batch_is_refused),
        cmocka_unit_test(a_repeat_in_the_same_write_is_stored_once),
        cmocka_unit_test(a_producer_is_known_after_its_batch_is_trimmed),
        cmocka_unit_test(a_damaged_snapshot_makes_retries_unknown_and_not_new),
        cmocka_unit_test(a_batch_that_was_cut_off_is_not_confirmed),
        cmocka_unit_test(the_longest_silent_producer_is_forgotten_first),
        cmocka_unit_test(expiry_doubts_only_attempts_from_before_it),
        cmocka_unit_test(a_retry_is_refused_while_the_producers_cannot_be_read),
        cmocka_unit_test(a_kafka_batch_does_not_overtake_one_that_a_fault_kept_out),
        cmocka_unit_test(the_cache_spares_reading_the_whole_log),
        cmocka_unit_test(retries_through_crashes_leave_one_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
