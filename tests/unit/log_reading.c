/* Finding and reading batches, and what is kept. */
#include <unistd.h>

#include "rig/check.h"
#include "rig/log_rig.h"

static uint64_t find(struct log_rig *rig, struct seek seek)
{
    struct hr_error err;
    uint64_t offset = UINT64_MAX;
    assert_ok(log_find(rig->logs[0], seek, &offset, &err));
    return offset;
}

/* The status of reading the batch at `offset` as a loop would. */
static enum hr_status read_without_blocking(struct log_rig *rig, uint64_t offset)
{
    struct hr_error err;
    struct cursor cursor;
    bool intact = false;
    enum hr_status status =
        cursor_open(&cursor, rig->logs[0], (struct seek){SEEK_OFFSET, offset}, false, &err);
    if (status == HR_OK)
        status = cursor_next(&cursor, &err);
    if (status == HR_OK)
        status = rig_check_body(rig, &cursor, true, &intact, &err);
    cursor_close(&cursor);
    assert_true(intact || status != HR_OK);
    return status;
}

static void assert_every_offset_is_found(struct log_rig *rig)
{
    for (uint64_t offset = 0; offset < 1200; offset++)
        assert_int_equal(find(rig, (struct seek){SEEK_OFFSET, offset}), offset / 3 * 3);
    assert_int_equal(find(rig, (struct seek){SEEK_OFFSET, 5000}), 1200);
}

static void every_offset_is_found_with_a_sound_a_damaged_or_no_index_file(void **state)
{
    (void)state;
    enum { SOUND, DAMAGED, MISSING };
    static const char path[] = "logs/0000000000000010/00000000000000000000.index";
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 300000, false);
    log_rig_fill(rig, 400, 3, 2000);
    assert_every_offset_is_found(rig);
    for (int round = SOUND; round <= MISSING; round++) {
        log_rig_close(rig);
        assert_int_equal(sim_count_paths(rig->sim, path), 1);
        if (round == DAMAGED)
            sim_flip(rig->sim, path, 50);
        if (round == MISSING)
            assert_ok(disk_remove(sim_disk(rig->sim), path, &err));
        assert_ok(log_rig_open(rig, &err));
        assert_every_offset_is_found(rig);
    }
    log_rig_free(rig);
}

static void a_search_reads_little_of_a_large_log(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, 4 * MIB, false);
    log_rig_fill(rig, 3000, 1, 3000);
    log_rig_reopen(rig);
    uint64_t before = sim_counts(rig->sim).read_bytes;
    assert_int_equal(find(rig, (struct seek){SEEK_OFFSET, 1200}), 1200);
    assert_in_range(sim_counts(rig->sim).read_bytes - before, 1, 200 * KIB);
    log_rig_free(rig);
}

static void recovery_reads_only_above_the_durable_mark(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4 * MIB, false);
    log_rig_fill(rig, 100, 1, 100000);
    store_flush(rig->store);
    log_rig_fill(rig, 1, 1, 5000);
    log_rig_kill(rig);
    uint64_t before = sim_counts(rig->sim).read_bytes;
    assert_ok(log_rig_open(rig, &err));
    assert_in_range(sim_counts(rig->sim).read_bytes - before, 5000, 64 * KIB);
    assert_int_equal(log_state(rig->logs[0]).durable, 101);
    log_rig_free(rig);
}

static void times_and_epochs_are_found_and_never_below_the_start(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4096, false);
    uint64_t times_us[30];
    for (size_t i = 0; i < 30; i++) {
        if (i == 10 || i == 20)
            log_rig_reopen(rig);
        struct rig_batch batch;
        rig_batch_init(&batch, rig, i + 1, 2, 500);
        log_append(rig->logs[0], &batch.append);
        inbox_drain(&rig->inbox);
        times_us[i] = batch.append.envelope.append_time_us;
        usleep(2);
    }
    for (uint64_t i = 0; i < 30; i++) {
        assert_int_equal(find(rig, (struct seek){SEEK_APPEND_TIME, times_us[i]}), 2 * i);
        assert_int_equal(find(rig, (struct seek){SEEK_APPEND_TIME, times_us[i] + 1}), 2 * i + 2);
    }
    for (uint64_t epoch = 0; epoch <= 3; epoch++)
        assert_int_equal(find(rig, (struct seek){SEEK_EPOCH_END, epoch}), 20 * epoch);

    assert_ok(log_trim(rig->logs[0], 25, &err)); /* inside a batch */
    assert_int_equal(find(rig, (struct seek){SEEK_APPEND_TIME, 0}), 25);
    assert_int_equal(log_state(rig->logs[0]).records, 35);
    assert_ok(log_trim(rig->logs[0], 1000, &err));
    assert_int_equal(find(rig, (struct seek){SEEK_APPEND_TIME, 0}), 60);
    log_rig_free(rig);
}

static enum hr_status append_at(struct log_rig *rig, uint64_t tag, uint64_t offset,
                                uint32_t records)
{
    struct rig_batch batch;
    rig_batch_init(&batch, rig, tag, records, records > 0 ? 3000 : 0);
    batch.append.envelope.offset_span = MAX(records, 1U);
    batch.append.keep_offset = true;
    batch.append.envelope.base_offset = offset;
    log_append(rig->logs[0], &batch.append);
    inbox_drain(&rig->inbox);
    return batch.append.status;
}

static void readers_step_over_holes_and_empty_batches(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, 4096, false);
    assert_int_equal(append_at(rig, 1, 100, 2), HR_OK);
    assert_int_equal(append_at(rig, 2, 102, 0), HR_OK);
    assert_int_equal(append_at(rig, 3, 5000, 1), HR_OK);
    assert_int_equal(append_at(rig, 4, 5000, 1), HR_INVALID_OFFSET);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(find(rig, (struct seek){SEEK_OFFSET, 0}), 100);
        assert_int_equal(find(rig, (struct seek){SEEK_OFFSET, 103}), 5000);
        struct rig_reading reading = log_rig_read(rig, 0, 0);
        assert_int_equal(reading.batches, 3);
        assert_int_equal(reading.damaged, 0);
        assert_int_equal(log_state(rig->logs[0]).end, 5001);
        log_rig_reopen(rig);
    }
    log_rig_free(rig);
}

static void a_batch_larger_than_a_segment_gets_its_own(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4096, false);
    assert_ok(log_rig_append(rig, 0, 1, 1, 100, &err));
    assert_ok(log_rig_append(rig, 0, 2, 1, 50000, &err));
    assert_ok(log_rig_append(rig, 0, 3, 1, 100, &err));
    assert_int_equal(log_state(rig->logs[0]).segments, 3);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 3);
    log_rig_free(rig);
}

static void a_persisted_batch_is_neither_done_nor_readable_before_its_sync(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, true);
    struct rig_batch batch;
    rig_batch_init(&batch, rig, 1, 1, 10);
    log_append(rig->logs[0], &batch.append);
    inbox_drain(&rig->inbox);
    assert_int_equal(log_state(rig->logs[0]).end, 1);
    assert_false(batch.done);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 0);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert_true(batch.done);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 1);
    log_rig_free(rig);
}

struct counted_watch {
    struct log_watch watch;
    unsigned wakes;
};

static void count_wake(struct log_watch *watch)
{
    CONTAINER_OF(watch, struct counted_watch, watch)->wakes++;
}

static void a_watch_wakes_once_and_only_for_what_is_committed(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, MIB, true);
    struct counted_watch next = {.watch = {.offset = 0, .wake = count_wake}};
    struct counted_watch later = {.watch = {.offset = 5, .wake = count_wake}};
    log_watch(rig->logs[0], &next.watch);
    log_watch(rig->logs[0], &later.watch);
    struct rig_batch batch;
    rig_batch_init(&batch, rig, 1, 1, 100);
    log_append(rig->logs[0], &batch.append);
    inbox_drain(&rig->inbox);
    assert_int_equal(next.wakes, 0);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert_int_equal(next.wakes, 1);
    log_rig_fill(rig, 4, 1, 100);
    log_unwatch(rig->logs[0], &later.watch);
    log_rig_fill(rig, 1, 1, 100);
    assert_int_equal(next.wakes, 1);
    assert_int_equal(later.wakes, 0);
    log_unwatch(rig->logs[0], &next.watch);
    log_rig_free(rig);
}

static void a_loop_is_sent_away_from_cold_and_from_unverified_batches(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, 16 * MIB, false);
    log_rig_fill(rig, 3, 1, 100000);
    assert_int_equal(read_without_blocking(rig, 1), HR_OK);
    store_flush(rig->store);
    sim_evict(rig->sim);
    assert_int_equal(read_without_blocking(rig, 1), HR_WOULD_BLOCK);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 3);
    assert_int_equal(read_without_blocking(rig, 1), HR_OK);

    log_rig_reopen(rig); /* still in memory, but written by another process */
    assert_int_equal(read_without_blocking(rig, 0), HR_WOULD_BLOCK);
    assert_int_equal(log_rig_read(rig, 0, 0).batches, 3);
    assert_int_equal(read_without_blocking(rig, 0), HR_OK);
    log_rig_free(rig);
}

static void a_reader_keeps_a_trimmed_or_deleted_segment_alive(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_create(1, 4096, false);
    rig->limits.open_files_max = 1;
    assert_ok(log_rig_open(rig, &err));
    log_rig_fill(rig, 4, 1, 3000);
    struct cursor cursor;
    struct output out = {0};
    assert_ok(cursor_open(&cursor, rig->logs[0], (struct seek){0}, true, &err));
    assert_ok(cursor_next(&cursor, &err));
    assert_ok(cursor_put_extent(&cursor, 0, 3000, &out, &err));
    cursor_close(&cursor);

    assert_ok(log_trim(rig->logs[0], 3, &err));
    inbox_drain(&rig->inbox);
    assert_int_equal(sim_count_paths(rig->sim, ".segment"), 2);
    log_delete(rig->logs[0]);
    assert_status(log_rig_append(rig, 0, 9, 1, 10, &err), HR_PARTITION_NOT_FOUND);
    log_release(rig->logs[0]);
    rig->logs[0] = NULL;
    store_flush(rig->store);
    inbox_drain(&rig->inbox);

    uint8_t found[3000];
    struct buffer expected = {0};
    rig_body(1, 3000, &expected);
    assert_int_equal(rig_read_extent(rig, &out.extents[0], found), 3000);
    assert_memory_equal(found, expected.data, 3000);
    buffer_free(&expected);
    output_free(&out);
    inbox_drain(&rig->inbox);
    assert_int_equal(sim_count_paths(rig->sim, "logs/"), 0);
    log_rig_free(rig);
}

static void offsets_go_on_after_everything_has_expired(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    log_rig_fill(rig, 5, 2, 100);
    assert_ok(log_trim(rig->logs[0], 10, &err));
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(sim_count_paths(rig->sim, ".segment"), 0);
    log_rig_fill(rig, 1, 2, 100);
    struct log_state after = log_state(rig->logs[0]);
    assert_int_equal(after.start, 10);
    assert_int_equal(after.end, 12);
    log_rig_free(rig);
}

static void a_cut_tail_stays_cut_and_waits_for_readers(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 4096, true);
    log_rig_fill(rig, 9, 2, 900);
    struct cursor cursor;
    assert_ok(cursor_open(&cursor, rig->logs[0], (struct seek){SEEK_OFFSET, 16}, true, &err));
    assert_status(log_cut_tail(rig->logs[0], 3, &err), HR_IN_USE);
    cursor_close(&cursor);
    assert_ok(log_cut_tail(rig->logs[0], 3, &err));
    assert_ok(log_rig_append(rig, 0, 77, 1, 10, &err));
    log_rig_reopen_after_power_loss(rig);
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.batches, 2);
    assert_int_equal(reading.tags[1], 77);
    assert_int_equal(log_state(rig->logs[0]).end, 3);
    log_rig_free(rig);
}

static void open_files_stay_within_their_bound(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_create(50, 4096, false);
    rig->limits.open_files_max = 8;
    assert_ok(log_rig_open(rig, &err));
    for (size_t i = 0; i < 200; i++)
        assert_ok(log_rig_append(rig, i % 50, i + 1, 1, 2000, &err));
    log_rig_reopen(rig);
    for (size_t log = 0; log < 50; log++)
        assert_int_equal(log_rig_read(rig, log, 0).batches, 4);
    assert_int_equal(sim_counts(rig->sim).open_files_peak, 8);
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_offset_is_found_with_a_sound_a_damaged_or_no_index_file),
        cmocka_unit_test(a_search_reads_little_of_a_large_log),
        cmocka_unit_test(recovery_reads_only_above_the_durable_mark),
        cmocka_unit_test(times_and_epochs_are_found_and_never_below_the_start),
        cmocka_unit_test(readers_step_over_holes_and_empty_batches),
        cmocka_unit_test(a_batch_larger_than_a_segment_gets_its_own),
        cmocka_unit_test(a_persisted_batch_is_neither_done_nor_readable_before_its_sync),
        cmocka_unit_test(a_watch_wakes_once_and_only_for_what_is_committed),
        cmocka_unit_test(a_loop_is_sent_away_from_cold_and_from_unverified_batches),
        cmocka_unit_test(a_reader_keeps_a_trimmed_or_deleted_segment_alive),
        cmocka_unit_test(offsets_go_on_after_everything_has_expired),
        cmocka_unit_test(a_cut_tail_stays_cut_and_waits_for_readers),
        cmocka_unit_test(open_files_stay_within_their_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
