/* Group commit, the journal, back-pressure, and writes and syncs that fail. */
#include <errno.h>

#include "rig/check.h"
#include "rig/log_rig.h"

/* One batch to each log, committed together. Returns how many were acknowledged. */
static size_t send_to_all(struct log_rig *rig, uint64_t tag, uint32_t size)
{
    static struct rig_batch batches[RIG_LOGS_MAX];
    for (size_t log = 0; log < rig->log_count; log++) {
        rig_batch_init(&batches[log], rig, tag, 1, size);
        log_append(rig->logs[log], &batches[log].append);
    }
    inbox_drain(&rig->inbox);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    size_t acknowledged = 0;
    for (size_t log = 0; log < rig->log_count; log++) {
        assert_true(batches[log].done);
        acknowledged += batches[log].append.status == HR_OK;
    }
    return acknowledged;
}

static void small_batches_in_many_logs_share_one_sync(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(100, MIB, true);
    unsigned before = sim_counts(rig->sim).syncs;
    assert_int_equal(send_to_all(rig, 1, 1000), 100);
    assert_int_equal(sim_counts(rig->sim).syncs - before, 1);
    log_rig_reopen_after_power_loss(rig);
    for (size_t log = 0; log < 100; log++)
        assert_int_equal(log_rig_read(rig, log, 0).batches, 1);
    assert_int_equal(sim_count_paths(rig->sim, "journal"), 0);
    log_rig_free(rig);
}

static int64_t journal_size(struct log_rig *rig)
{
    struct hr_error err;
    struct disk_file *file = NULL;
    assert_ok(disk_open(sim_disk(rig->sim), "journal-0", DISK_EXISTING, &file, &err));
    int64_t size = file->disk->ops->size(file);
    disk_close(file);
    return size;
}

/* A sync that lengthens a file has to write its metadata too. */
static void the_journal_grows_in_steps_and_goes_on_if_it_cannot(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, true);
    sim_fail_once(rig->sim, SIM_WRITE, "journal", 1, ENOSPC);
    unsigned steps = 0;
    int64_t size = 0;
    for (uint64_t tag = 1; tag <= 60; tag++) {
        assert_int_equal(send_to_all(rig, tag, 10000), 1);
        steps += journal_size(rig) != size;
        size = journal_size(rig);
    }
    assert_int_equal(sim_counts(rig->sim).failures, 1);
    assert_in_range(steps, 3, 4);
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 60);
    log_rig_free(rig);
}

/* Without a flush both files fill up and the logs are synced directly; with flushes they take
 * turns.
 */
static void the_journal_is_reused_only_after_a_flush(void **state)
{
    (void)state;
    for (unsigned flush_every = 25; flush_every <= 1000; flush_every *= 40) {
        struct log_rig *rig = log_rig_start(4, 64 * MIB, true);
        for (unsigned round = 1; round <= 120; round++) {
            assert_int_equal(send_to_all(rig, round, 100000), 4);
            if (round % flush_every == 0)
                store_flush(rig->store);
        }
        assert_int_equal(sim_count_paths(rig->sim, "journal"), 2);
        log_rig_reopen_after_power_loss(rig);
        for (size_t log = 0; log < 4; log++)
            assert_int_equal(log_rig_read(rig, log, 0).batches, 120);
        log_rig_free(rig);
    }
}

static void a_flush_of_many_logs_takes_one_sync_and_finds_the_one_that_failed(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(100, MIB, false);
    send_to_all(rig, 1, 100);
    unsigned before = sim_counts(rig->sim).syncs;
    store_flush(rig->store);
    assert_int_equal(sim_counts(rig->sim).syncs - before, 1);
    log_rig_reopen_after_power_loss(rig);

    send_to_all(rig, 2, 100);
    sim_fail_once(rig->sim, SIM_SYNC, "*", 0, EIO);
    store_flush(rig->store);
    size_t durable = 0;
    for (size_t log = 0; log < 100; log++)
        durable += log_state(rig->logs[log]).durable;
    assert_int_equal(durable, 199);
    assert_int_equal(send_to_all(rig, 3, 100), 99);
    log_rig_free(rig);
}

static void a_failed_write_is_refused_and_the_log_goes_on(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    log_rig_fill(rig, 2, 1, 100);
    struct rig_batch batches[8]; /* one write, of which the first batches get through */
    sim_fail_once(rig->sim, SIM_WRITE, ".segment", 0, EIO);
    for (size_t i = 0; i < 8; i++) {
        rig_batch_init(&batches[i], rig, 10 + i, 1, 100);
        log_append(rig->logs[0], &batches[i].append);
    }
    inbox_drain(&rig->inbox);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(batches[i].append.status, HR_IO);
    assert_ok(log_rig_append(rig, 0, 3, 1, 100, &err));
    log_rig_kill(rig);
    assert_ok(log_rig_open(rig, &err));
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.batches, 3);
    assert_int_equal(reading.tags[2], 3);
    log_rig_free(rig);
}

static void a_failed_sync_never_turns_into_a_success(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(2, 16 * MIB, true);
    assert_ok(log_rig_append(rig, 0, 1, 1, 200000, &err));
    sim_fail_once(rig->sim, SIM_SYNC, ".segment", 0, EIO);
    assert_status(log_rig_append(rig, 0, 2, 1, 200000, &err), HR_IO);
    assert_status(log_rig_append(rig, 0, 3, 1, 10, &err), HR_IO);
    assert_status(log_sync(rig->logs[0], &err), HR_IO);
    assert_true(transcript_has(&rig->transcript, "read-only"));
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 1);
    assert_ok(log_rig_append(rig, 1, 1, 1, 10, &err));

    /* Nor by way of a restart that finds the lost pages still in memory. */
    log_rig_reopen(rig);
    assert_int_equal(log_state(rig->logs[0]).end, 1);
    assert_ok(log_rig_append(rig, 0, 4, 1, 200000, &err));
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(log_rig_read(rig, 0, 0).tags[1], 4);
    log_rig_free(rig);
}

static void the_journal_outlives_a_segment_that_cannot_be_synced(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(2, 64 * MIB, true);
    assert_ok(log_rig_append(rig, 0, 1, 1, 100, &err));
    sim_fail_once(rig->sim, SIM_SYNC, ".segment", 0, EIO);
    for (unsigned tag = 1; tag <= 400; tag++) { /* enough to have gone round both files */
        store_flush(rig->store);
        assert_ok(log_rig_append(rig, 1, tag, 1, 100000, &err));
    }
    assert_int_equal(sim_counts(rig->sim).failures, 1);
    log_rig_reopen(rig);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 1);
    log_rig_free(rig);
}

static void a_journal_that_fails_is_done_without(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(3, MIB, true);
    assert_int_equal(send_to_all(rig, 1, 100), 3);
    sim_fail_once(rig->sim, SIM_SYNC, "journal", 0, EIO);
    assert_int_equal(send_to_all(rig, 2, 100), 3);
    assert_int_equal(sim_counts(rig->sim).failures, 1);
    assert_int_equal(send_to_all(rig, 3, 100), 3);
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(log_rig_read(rig, 2, 0).batches, 3);
    log_rig_free(rig);
}

static void too_many_unsynced_bytes_make_appends_wait(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_create(1, 16 * MIB, false);
    rig->limits.unsynced_bytes_max = 250000;
    assert_ok(log_rig_open(rig, &err));
    struct rig_batch batch;
    for (unsigned i = 1; i <= 4; i++) {
        rig_batch_init(&batch, rig, i, 1, 100000);
        log_append(rig->logs[0], &batch.append);
        inbox_drain(&rig->inbox);
        assert_int_equal(batch.done, i < 4);
    }
    assert_true(store_lag(rig->store).unsynced_bytes > 400000);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert_true(batch.done);
    assert_int_equal(store_lag(rig->store).unsynced_bytes, 0);
    log_rig_free(rig);
}

static void an_error_that_another_pass_was_told_of_still_fails_its_log(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(65, MIB, true);
    send_to_all(rig, 1, 100);
    store_flush(rig->store);
    assert_ok(
        log_rig_append(rig, 64, 2, 1, 100, &err)); /* the newest file, which the disk spoils */
    sim_fail_once(rig->sim, SIM_SYNC, "*", 0, EIO);
    rig->log_count = 64;
    assert_int_equal(send_to_all(rig, 2, 140000), 64);
    rig->log_count = 65;
    store_flush(rig->store);
    assert_true(transcript_has(&rig->transcript, "read-only"));
    log_rig_close(rig);
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(log_rig_read(rig, 64, 0).batches, 2);
    log_rig_free(rig);
}

static void a_log_that_cannot_take_its_replay_waits_for_it_alone(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(2, MIB, true);
    send_to_all(rig, 1, 100);
    log_rig_kill(rig);
    sim_lose_unsynced(rig->sim);
    for (unsigned round = 1; round <= 2; round++) {
        sim_fail_once(rig->sim, SIM_WRITE, "logs/0000000000000010", 0, EIO);
        assert_ok(log_rig_open(rig, &err));
        assert_true(log_state(rig->logs[0]).offline);
        unsigned before = sim_counts(rig->sim).syncs;
        assert_int_equal(send_to_all(rig, 1 + round, 100), 1);
        assert_int_equal(sim_counts(rig->sim).syncs - before, 1);
        assert_int_equal(sim_count_paths(rig->sim, "journal-0"), 1);
        log_rig_kill(rig);
        sim_lose_unsynced(rig->sim);
    }
    assert_ok(log_rig_open(rig, &err));
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 1);
    assert_int_equal(log_rig_read(rig, 1, 0).batches, 3);
    assert_int_equal(sim_count_paths(rig->sim, "journal"), 0);
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_batches_in_many_logs_share_one_sync),
        cmocka_unit_test(the_journal_grows_in_steps_and_goes_on_if_it_cannot),
        cmocka_unit_test(the_journal_is_reused_only_after_a_flush),
        cmocka_unit_test(a_flush_of_many_logs_takes_one_sync_and_finds_the_one_that_failed),
        cmocka_unit_test(a_failed_write_is_refused_and_the_log_goes_on),
        cmocka_unit_test(a_failed_sync_never_turns_into_a_success),
        cmocka_unit_test(the_journal_outlives_a_segment_that_cannot_be_synced),
        cmocka_unit_test(a_journal_that_fails_is_done_without),
        cmocka_unit_test(too_many_unsynced_bytes_make_appends_wait),
        cmocka_unit_test(an_error_that_another_pass_was_told_of_still_fails_its_log),
        cmocka_unit_test(a_log_that_cannot_take_its_replay_waits_for_it_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
