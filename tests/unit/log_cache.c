/* What heavy writes do to the page cache, and to the time of a flush. */
#include <unistd.h>

#include "base/clock.h"
#include "rig/check.h"
#include "rig/log_rig.h"

enum {
    BATCH_BYTES = MIB,
    HEAVY_BATCHES = 64, /* the least that makes a flush heavy */
    KEPT_BATCHES = 16,
    SEGMENT_BATCHES = 20,
    SLACK_BATCHES = 3, /* as pages go in grains of 2 MiB */
};

static struct log_rig *start(size_t logs, uint64_t cached_bytes_max)
{
    struct hr_error err;
    struct log_rig *rig = log_rig_create(logs, SEGMENT_BATCHES * BATCH_BYTES, false);
    rig->limits.cached_bytes_max = cached_bytes_max;
    rig->limits.sync_interval_us = 3600ULL * SECOND_US;
    assert_ok(log_rig_open(rig, &err));
    return rig;
}

static void write_batches(struct log_rig *rig, size_t log, unsigned count)
{
    struct hr_error err;
    for (unsigned i = 0; i < count; i++)
        assert_ok(log_rig_append(rig, log, i + 1, 1, BATCH_BYTES, &err));
}

static void write_and_flush(struct log_rig *rig, unsigned count)
{
    write_batches(rig, 0, count);
    store_flush(rig->store);
}

/* Whether a loop could send it as it is. With `is_poll`, the log learns of a reader there. */
static bool is_at_hand(struct log_rig *rig, size_t log, uint64_t offset, bool is_poll)
{
    struct hr_error err;
    struct cursor cursor;
    struct output out = {0};
    enum hr_status status =
        cursor_open(&cursor, rig->logs[log], (struct seek){SEEK_OFFSET, offset}, is_poll, &err);
    if (status == HR_OK)
        status = cursor_next(&cursor, &err);
    if (status == HR_OK)
        status = cursor_put_extent(&cursor, 0, BATCH_BYTES, &out, &err);
    if (is_poll)
        cursor_expect(&cursor, offset + 1);
    output_free(&out);
    cursor_close(&cursor);
    assert_true(status == HR_OK || status == HR_WOULD_BLOCK);
    return status == HR_OK;
}

/* From the end back to the first that is not. */
static unsigned count_at_hand(struct log_rig *rig, size_t log)
{
    uint64_t end = log_state(rig->logs[log]).committed;
    unsigned count = 0;
    while (count < end && is_at_hand(rig, log, end - 1 - count, false))
        count++;
    return count;
}

static void heavy_writes_keep_only_their_newest_bytes_in_memory(void **state)
{
    (void)state;
    struct log_rig *rig = start(1, (uint64_t)KEPT_BATCHES * BATCH_BYTES);
    write_and_flush(rig, HEAVY_BATCHES);
    assert_in_range(count_at_hand(rig, 0), KEPT_BATCHES - 1, KEPT_BATCHES + SLACK_BATCHES);
    for (uint64_t offset = 0; offset < HEAVY_BATCHES - KEPT_BATCHES - SLACK_BATCHES; offset++)
        assert_false(is_at_hand(rig, 0, offset, false));
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.batches, HEAVY_BATCHES);
    assert_int_equal(reading.damaged, 0);
    log_rig_free(rig);
}

static void light_writes_and_a_bound_of_zero_leave_the_cache_alone(void **state)
{
    (void)state;
    struct log_rig *rig = start(1, (uint64_t)KEPT_BATCHES * BATCH_BYTES);
    write_and_flush(rig, HEAVY_BATCHES / 2);
    write_and_flush(rig, HEAVY_BATCHES / 2);
    assert_int_equal(count_at_hand(rig, 0), HEAVY_BATCHES);
    log_rig_free(rig);

    rig = start(1, 0);
    write_and_flush(rig, HEAVY_BATCHES);
    assert_int_equal(count_at_hand(rig, 0), HEAVY_BATCHES);
    log_rig_free(rig);
}

static void logs_share_the_cache_by_what_they_write(void **state)
{
    (void)state;
    struct log_rig *rig = start(2, 32ULL * BATCH_BYTES);
    write_batches(rig, 1, HEAVY_BATCHES / 4);
    write_and_flush(rig, HEAVY_BATCHES / 4 * 3);
    assert_in_range(count_at_hand(rig, 0), 24 - 1, 24 + SLACK_BATCHES);
    assert_in_range(count_at_hand(rig, 1), 8 - 1, 8 + SLACK_BATCHES);
    log_rig_free(rig);
}

static void only_a_reader_that_lags_keeps_the_cache(void **state)
{
    (void)state;
    for (uint64_t lag = 2; lag <= 12; lag += 10) {
        struct log_rig *rig = start(1, (uint64_t)KEPT_BATCHES * BATCH_BYTES);
        write_and_flush(rig, HEAVY_BATCHES);
        write_batches(rig, 0, HEAVY_BATCHES);
        assert_true(is_at_hand(rig, 0, 2ULL * HEAVY_BATCHES - lag, true));
        store_flush(rig->store);
        assert_int_equal(count_at_hand(rig, 0) >= HEAVY_BATCHES, lag > KEPT_BATCHES / 2);
        log_rig_free(rig);
    }
}

/* The kernel's read-ahead may bring back a batch that nobody has asked for. */
static void a_batch_that_left_memory_is_verified_when_it_is_back(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = start(1, (uint64_t)KEPT_BATCHES * BATCH_BYTES);
    write_and_flush(rig, HEAVY_BATCHES);
    struct disk_path path = rig_segment_path(0, 0);
    sim_flip(rig->sim, path.text, BATCH_BYTES / 2);
    struct buffer content = {0};
    assert_ok(disk_read_file(sim_disk(rig->sim), path.text, GIB, &content, &err));
    buffer_free(&content);
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.damaged, 1);
    assert_int_equal(reading.batches, HEAVY_BATCHES - 1);
    log_rig_free(rig);
}

static void a_flush_does_not_wait_for_its_time_when_much_is_unsynced(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = start(1, 0);
    assert_ok(store_start(rig->store, &err));
    write_batches(rig, 0, 127);
    assert_int_equal(log_state(rig->logs[0]).durable, 0);
    write_batches(rig, 0, 1);
    for (unsigned waited_ms = 0; log_state(rig->logs[0]).durable < 128; waited_ms++) {
        assert_in_range(waited_ms, 0, 120000);
        usleep(1000);
    }
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heavy_writes_keep_only_their_newest_bytes_in_memory),
        cmocka_unit_test(light_writes_and_a_bound_of_zero_leave_the_cache_alone),
        cmocka_unit_test(logs_share_the_cache_by_what_they_write),
        cmocka_unit_test(only_a_reader_that_lags_keeps_the_cache),
        cmocka_unit_test(a_batch_that_left_memory_is_verified_when_it_is_back),
        cmocka_unit_test(a_flush_does_not_wait_for_its_time_when_much_is_unsynced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
