/* The whole broker against power loss, a full disk, failing calls and a damaged catalog. */
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "rig/broker_rig.h"
#include "rig/check.h"

#define REPLICATED DURABILITY_REPLICATED
#define PERSISTED DURABILITY_PERSISTED

static struct rig_messages got;

static int create(void **state)
{
    struct broker_rig *rig = *state = broker_rig_create();
    return broker_rig_open(rig) != HR_OK;
}

static int destroy(void **state)
{
    broker_rig_free(*state);
    return 0;
}

static void lose_power_and_open(struct broker_rig *rig)
{
    broker_rig_kill(rig);
    sim_lose_unsynced(rig->sim);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
}

static void assert_polls(struct broker_rig *rig, enum poll_from from, uint64_t first,
                         uint32_t count)
{
    assert_rig(rig, rig_poll(rig, "t", 0, from, from == POLL_FROM_NEXT, &got), HR_OK);
    assert_int_equal(got.count, count);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(got.numbers[i], first + i);
}

static void a_consumer_that_read_a_lost_tail_gets_the_new_messages(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 2, REPLICATED, PERSISTED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 3, NULL), HR_OK);
    assert_rig(rig, rig_flush(rig, "t", 0), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 103, 7, NULL), HR_OK);
    assert_polls(rig, POLL_FROM_NEXT, 100, 10);
    assert_rig(rig, rig_send(rig, "t", 1, 100, 3, NULL), HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 1, 1, (struct stored_offset){.exists = true, .next = 3}),
               HR_OK);

    lose_power_and_open(rig);
    assert_true(transcript_has(&rig->transcript, "go on at offset 3"));
    assert_int_equal(rig_offset(rig, "t", 0, 1).next, 3);
    assert_false(rig_offset(rig, "t", 1, 1).exists);
    /* The correction is itself durable: it holds once the log has grown past the old offset. */
    assert_rig(rig, rig_send(rig, "t", 0, 200, 20, NULL), HR_OK);
    assert_rig(rig, rig_flush(rig, "t", 0), HR_OK);
    lose_power_and_open(rig);
    assert_polls(rig, POLL_FROM_NEXT, 200, 20);
}

static void an_offset_from_before_a_purge_does_not_come_back(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 1, PERSISTED, PERSISTED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 0, 1, (struct stored_offset){.exists = true, .next = 3}),
               HR_OK);
    assert_rig(rig, rig_act(rig, ACTION_PURGE_TOPIC, "t"), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 200, 5, NULL), HR_OK);
    lose_power_and_open(rig);
    assert_false(rig_offset(rig, "t", 0, 1).exists);
    assert_polls(rig, POLL_FROM_NEXT, 200, 5);
    assert_int_equal(got.first_offset, 0);
}

static void a_deletion_cut_short_at_any_call_leaves_all_or_nothing(void **state)
{
    struct broker_rig *rig = *state;
    unsigned survivals = 0;
    for (unsigned calls = 0; calls < 24; calls++) {
        if (!rig_has_topic(rig, "t")) {
            assert_rig(rig, rig_create_topic(rig, "t", 3, PERSISTED, PERSISTED), HR_OK);
            for (uint32_t partition = 0; partition < 3; partition++)
                assert_rig(rig, rig_send(rig, "t", partition, 100, 5, NULL), HR_OK);
        }
        sim_die_after(rig->sim, calls);
        bool acknowledged = rig_act(rig, ACTION_DELETE_TOPIC, "t") == HR_OK;
        broker_rig_close(rig);
        sim_lose_power(rig->sim, &(struct dice){calls});
        assert_rig(rig, broker_rig_open(rig), HR_OK);
        bool survived = rig_has_topic(rig, "t");
        assert_false(acknowledged && survived);
        assert_int_equal(sim_count_paths(rig->sim, ".segment"), survived ? 3 : 0);
        if (survived)
            assert_polls(rig, POLL_FROM_FIRST, 100, 5);
        survivals += survived;
    }
    assert_in_range(survivals, 1, 23);
}

static void a_full_disk_refuses_sends_and_nothing_else(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, REPLICATED), HR_OK);
    assert_rig(rig, rig_create_topic(rig, "old", 1, REPLICATED, REPLICATED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    assert_rig(rig, rig_send(rig, "old", 0, 0, 1200, NULL), HR_OK); /* over 10 MB */
    broker_rig_close(rig);
    sim_leave_free(rig->sim, 40 * MIB); /* from which the reserve is taken */
    rig->config.limits.free_bytes_min = 8 * MIB;
    assert_rig(rig, broker_rig_open(rig), HR_OK);

    sim_leave_free(rig->sim, 0);
    assert_rig(rig, rig_send(rig, "t", 0, 105, 1, NULL), HR_DISK_FULL);
    broker_rig_kill(rig);
    sim_revive(rig->sim);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 105, 1, NULL), HR_DISK_FULL);
    assert_non_null(strstr(rig->err.message, "storage.min_free"));
    assert_polls(rig, POLL_FROM_NEXT, 100, 5);
    assert_rig(rig, rig_act(rig, ACTION_DELETE_TOPIC, "old"), HR_OK);

    uint64_t deadline_us = clock_steady_us() + 60 * SECOND_US;
    while (rig_send(rig, "t", 0, 105, 1, NULL) == HR_DISK_FULL && clock_steady_us() < deadline_us)
        usleep(1000); /* the files go in the background */
    assert_polls(rig, POLL_FROM_FIRST, 100, 6);
}

static void the_reserve_outlasts_a_program_that_takes_all_free_space(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, PERSISTED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    broker_rig_close(rig);
    sim_leave_free(rig->sim, 40 * MIB);
    rig->config.limits.sync_interval_us = MILLISECOND_US;
    for (uint64_t round = 1; round <= 3; round++) {
        assert_rig(rig, broker_rig_open(rig), HR_OK);
        sim_leave_free(rig->sim, 0);
        usleep(5000);
        sim_leave_free(rig->sim, 0);
        assert_rig(
            rig, rig_commit(rig, "t", 0, 1, (struct stored_offset){.exists = true, .next = round}),
            HR_OK);
        sim_leave_free(rig->sim, 0);
        assert_rig(rig, rig_create_topic(rig, "u", 100, REPLICATED, REPLICATED), HR_OK);
        sim_leave_free(rig->sim, 0);
        assert_rig(rig, rig_act(rig, ACTION_DELETE_TOPIC, "u"), HR_OK);
        broker_rig_close(rig);
        sim_leave_free(rig->sim, 0);
    }
}

static void a_damaged_write_ahead_log_does_not_undo_changes_in_silence(void **state)
{
    struct broker_rig *rig = *state;
    struct hr_error err;
    broker_rig_close(rig);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, REPLICATED), HR_OK);
    broker_rig_kill(rig);
    sim_revive(rig->sim);
    sim_flip(rig->sim, "catalog.db-wal", 5000);
    assert_rig(rig, broker_rig_open(rig), HR_DAMAGED);
    assert_non_null(strstr(rig->err.message, "delete catalog.op"));
    assert_ok(disk_remove(sim_disk(rig->sim), "catalog.op", &err));
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_false(rig_has_topic(rig, "t"));
}

static void a_commit_that_cannot_be_written_changes_nothing(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, REPLICATED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 0, 1, (struct stored_offset){.exists = true, .next = 2}),
               HR_OK);
    sim_fail_once(rig->sim, SIM_WRITE, "logs/0000000000000001", 0, EIO);
    assert_rig(rig, rig_poll(rig, "t", 0, POLL_FROM_NEXT, true, &got), HR_IO);
    assert_polls(rig, POLL_FROM_NEXT, 102, 3);
}

static void the_catalog_goes_on_after_a_failed_write_and_stops_after_a_failed_sync(void **state)
{
    struct broker_rig *rig = *state;
    sim_fail_once(rig->sim, SIM_WRITE, "catalog", 0, EIO);
    assert_rig(rig, rig_create_topic(rig, "t", 1, PERSISTED, PERSISTED), HR_IO);
    assert_false(rig_has_topic(rig, "t"));
    assert_rig(rig, rig_create_topic(rig, "t", 1, PERSISTED, PERSISTED), HR_OK);

    sim_fail_once(rig->sim, SIM_SYNC, "catalog", 0, EIO);
    assert_rig(rig, rig_act(rig, ACTION_DELETE_TOPIC, "t"), HR_IO);
    assert_rig(rig, rig_create_topic(rig, "u", 1, PERSISTED, PERSISTED), HR_IO);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    broker_rig_close(rig);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    lose_power_and_open(rig);
    assert_polls(rig, POLL_FROM_FIRST, 100, 5);
}

static void a_lost_catalog_without_a_spare_stops_the_start_and_removes_nothing(void **state)
{
    struct broker_rig *rig = *state;
    struct hr_error err;
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, REPLICATED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    broker_rig_close(rig);
    assert_true(rig->closed_cleanly);
    assert_ok(disk_rename(sim_disk(rig->sim), "catalog.db", "elsewhere", &err));
    assert_ok(disk_remove(sim_disk(rig->sim), "catalog.spare", &err));
    assert_ok(disk_remove(sim_disk(rig->sim), "catalog.op", &err));
    assert_rig(rig, broker_rig_open(rig), HR_DAMAGED);
    assert_non_null(strstr(rig->err.message, "catalog.db"));
    assert_ok(disk_rename(sim_disk(rig->sim), "elsewhere", "catalog.db", &err));
    assert_ok(disk_remove(sim_disk(rig->sim), "catalog.db-wal", &err));
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_polls(rig, POLL_FROM_FIRST, 100, 5);
}

static void a_failed_start_leaves_no_spare_that_is_ahead_of_the_disk(void **state)
{
    struct broker_rig *rig = *state;
    sim_ignore_syncs(rig->sim, SIM_SYNC, "catalog.db-wal"); /* as if killed before the sync */
    assert_rig(rig, rig_create_topic(rig, "t", 1, REPLICATED, REPLICATED), HR_OK);
    broker_rig_kill(rig);
    sim_revive(rig->sim);
    sim_ignore_syncs(rig->sim, 0, "");
    sim_fail_once(rig->sim, SIM_SYNC, "catalog.db-wal", 0, EIO);
    assert_rig(rig, broker_rig_open(rig), HR_IO);
    sim_lose_unsynced(rig->sim);

    transcript_clear(&rig->transcript);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_false(transcript_has(&rig->transcript, "made anew"));
}

static void stop_with_messages(struct broker_rig *rig)
{
    assert_rig(rig, rig_create_topic(rig, "t", 2, REPLICATED, REPLICATED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 5, NULL), HR_OK);
    broker_rig_close(rig);
}

/* Of the bytes that hold something, one at a time. Returns how many stopped the start. */
static unsigned change_the_catalog(struct broker_rig *rig, bool has_spare, unsigned *rebuilds)
{
    struct hr_error err;
    struct disk *disk = sim_disk(rig->sim);
    stop_with_messages(rig);
    struct buffer sound = {0};
    struct buffer spare = {0};
    assert_ok(disk_read_file(disk, "catalog.db", MIB, &sound, &err));
    if (has_spare)
        assert_ok(disk_read_file(disk, "catalog.spare", MIB, &spare, &err));
    unsigned refusals = 0;
    for (size_t position = 0; position < sound.size; position++) {
        if (bytes_are_zero(sound.data + position / 16 * 16, 16))
            continue;
        assert_ok(disk_replace_file(disk, ".", "catalog.db", buffer_bytes(&sound), &err));
        assert_ok(disk_replace_file(disk, ".", "catalog.spare", buffer_bytes(&spare), &err));
        assert_ok(disk_remove(disk, "catalog.db-wal", &err));
        assert_ok(disk_remove(disk, "catalog.op", &err));
        sim_flip(rig->sim, "catalog.db", position);
        transcript_clear(&rig->transcript);
        if (broker_rig_open(rig) == HR_OK)
            assert_polls(rig, POLL_FROM_FIRST, 100, 5);
        else if (strstr(rig->err.message, "catalog.db") == NULL)
            fail_msg("byte %zu: %s", position, rig->err.message);
        else if (has_spare && position / 4 != 60 / 4)
            fail_msg("byte %zu, despite the spare: %s", position, rig->err.message);
        else
            refusals++;
        *rebuilds += transcript_has(&rig->transcript, "made anew");
        broker_rig_close(rig);
        assert_int_equal(sim_count_paths(rig->sim, ".segment"), 1);
    }
    buffer_free(&sound);
    buffer_free(&spare);
    return refusals;
}

static void a_changed_byte_in_the_catalog_is_harmless_or_stops_the_start(void **state)
{
    unsigned rebuilds = 0;
    assert_true(change_the_catalog(*state, false, &rebuilds) > 300);
    assert_int_equal(rebuilds, 0);
}

static void with_a_spare_only_a_change_of_the_format_stops_the_start(void **state)
{
    struct broker_rig *rig = *state;
    unsigned rebuilds = 0;
    assert_in_range(change_the_catalog(rig, true, &rebuilds), 1, 4);
    assert_true(rebuilds > 300);
    assert_true(sim_count_paths(rig->sim, ".damaged") >= rebuilds);
}

static void the_spare_stands_in_for_a_catalog_that_is_gone_through_any_power_loss(void **state)
{
    struct broker_rig *rig = *state;
    struct hr_error err;
    stop_with_messages(rig);
    struct dice dice = {1};
    bool was_cut_short = true;
    for (unsigned calls = 0; was_cut_short; calls++) {
        assert_ok(disk_remove(sim_disk(rig->sim), "catalog.db", &err));
        if (calls % 2 == 0)
            assert_ok(disk_remove(sim_disk(rig->sim), "catalog.op", &err));
        sim_die_after(rig->sim, calls);
        was_cut_short = broker_rig_open(rig) != HR_OK;
        broker_rig_kill(rig);
        sim_lose_power(rig->sim, &dice);
        assert_rig(rig, broker_rig_open(rig), HR_OK);
        assert_polls(rig, POLL_FROM_FIRST, 100, 5);
        broker_rig_close(rig);
    }
}

static void a_spare_from_an_earlier_stop_is_not_used(void **state)
{
    struct broker_rig *rig = *state;
    struct hr_error err;
    struct disk *disk = sim_disk(rig->sim);
    stop_with_messages(rig);
    assert_ok(disk_rename(disk, "catalog.spare", "earlier", &err));
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    broker_rig_close(rig);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_int_equal(sim_count_paths(rig->sim, "catalog.spare"), 0);
    broker_rig_close(rig);
    assert_ok(disk_rename(disk, "earlier", "catalog.spare", &err));
    sim_flip(rig->sim, "catalog.db", 0);
    assert_rig(rig, broker_rig_open(rig), HR_DAMAGED);
    assert_int_equal(sim_count_paths(rig->sim, ".damaged"), 0);
}

static void offsets_survive_the_compaction_of_their_log(void **state)
{
    struct broker_rig *rig = *state;
    assert_rig(rig, rig_create_topic(rig, "t", 1, PERSISTED, REPLICATED), HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 100, 20, NULL), HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 0, 7, (struct stored_offset){.exists = true, .next = 7}),
               HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 0, 8, (struct stored_offset){.exists = true, .next = 8}),
               HR_OK);
    assert_rig(rig, rig_commit(rig, "t", 0, 8, (struct stored_offset){0}), HR_OK);
    const char *first_segment = "logs/0000000000000001/00000000000000000000.segment";
    uint64_t last = 0;
    for (unsigned i = 0; i < 1000000 && sim_count_paths(rig->sim, first_segment) > 0; i++) {
        last = 1 + i % 20;
        assert_rig(rig,
                   rig_commit(rig, "t", 0, 1, (struct stored_offset){.exists = true, .next = last}),
                   HR_OK);
        if (i > 40000)
            usleep(50);
    }
    assert_int_equal(sim_count_paths(rig->sim, first_segment), 0);
    broker_rig_kill(rig);
    sim_revive(rig->sim);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_int_equal(rig_offset(rig, "t", 0, 1).next, last);
    assert_int_equal(rig_offset(rig, "t", 0, 7).next, 7);
    assert_false(rig_offset(rig, "t", 0, 8).exists);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_consumer_that_read_a_lost_tail_gets_the_new_messages),
        TEST(an_offset_from_before_a_purge_does_not_come_back),
        TEST(a_deletion_cut_short_at_any_call_leaves_all_or_nothing),
        TEST(a_full_disk_refuses_sends_and_nothing_else),
        TEST(the_reserve_outlasts_a_program_that_takes_all_free_space),
        TEST(a_damaged_write_ahead_log_does_not_undo_changes_in_silence),
        TEST(a_commit_that_cannot_be_written_changes_nothing),
        TEST(the_catalog_goes_on_after_a_failed_write_and_stops_after_a_failed_sync),
        TEST(a_lost_catalog_without_a_spare_stops_the_start_and_removes_nothing),
        TEST(a_failed_start_leaves_no_spare_that_is_ahead_of_the_disk),
        TEST(a_changed_byte_in_the_catalog_is_harmless_or_stops_the_start),
        TEST(with_a_spare_only_a_change_of_the_format_stops_the_start),
        TEST(the_spare_stands_in_for_a_catalog_that_is_gone_through_any_power_loss),
        TEST(a_spare_from_an_earlier_stop_is_not_used),
        TEST(offsets_survive_the_compaction_of_their_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
