/* Files that have been changed, cut, swapped or lost behind the log's back. */
#include <errno.h>
#include <unistd.h>

#include "base/checksum.h"
#include "log/layout.h"
#include "log/loan.h"
#include "rig/check.h"
#include "rig/log_rig.h"

static void append_junk(struct log_rig *rig, const char *path, size_t size)
{
    struct hr_error err;
    struct disk_file *file = NULL;
    uint64_t end = 0;
    struct buffer junk = {0};
    rig_body(999, (uint32_t)size, &junk);
    assert_ok(disk_open(sim_disk(rig->sim), path, DISK_EXISTING, &file, &err));
    assert_ok(disk_size(file, &end, &err));
    assert_ok(disk_write(file, buffer_bytes(&junk), end, &err));
    disk_close(file);
    buffer_free(&junk);
}

static void any_changed_byte_costs_one_batch_at_most_and_is_reported(void **state)
{
    (void)state;
    enum {
        BODY = 20,
        BATCH = ENVELOPE_FIXED_BYTES + BODY,
        SIZE = SEGMENT_HEADER_BYTES + 3 * BATCH
    };
    struct hr_error err;
    for (uint64_t base = 0; base <= 6; base += 6) { /* a sealed segment, and the active one */
        for (uint32_t position = 0; position < SIZE; position++) {
            if (position % 4096 == 128 && position < SEGMENT_HEADER_BYTES)
                position += 4096 - 129; /* over the zeros behind a slot */
            struct log_rig *rig = log_rig_start(1, 3 * BATCH, false);
            log_rig_fill(rig, 6, 2, BODY);
            log_rig_close(rig);
            struct disk_path path = rig_segment_path(0, base);
            sim_flip(rig->sim, path.text, position);
            assert_ok(log_rig_open(rig, &err));
            assert_ok(log_rig_append(rig, 0, 7, 1, BODY, &err));

            unsigned lost = position >= SEGMENT_HEADER_BYTES;
            struct rig_reading reading = log_rig_read(rig, 0, 0);
            assert_int_equal(log_state(rig->logs[0]).end, 13);
            assert_int_equal(reading.batches, 7 - lost);
            assert_int_equal(reading.damaged, lost);
            if (lost) {
                uint32_t index = (position - SEGMENT_HEADER_BYTES) / BATCH;
                unsigned first = (unsigned)base + 2 * index;
                struct disk_path offsets = disk_path("offsets %u to %u ", first, first + 1);
                assert_non_null(strstr(reading.last_damage.message, offsets.text));
                assert_true(transcript_has(&rig->transcript, path.text));
                assert_int_equal(log_rig_read(rig, 0, first + 2).damaged, 0);
            }
            log_rig_free(rig);
        }
    }
}

static void a_large_batch_that_rots_while_out_of_memory_is_not_served(void **state)
{
    (void)state;
    struct log_rig *rig = log_rig_start(1, 16 * MIB, false);
    log_rig_fill(rig, 4, 1, 100000);
    store_flush(rig->store);
    sim_evict(rig->sim);
    /* The read of the first batch brings the third into memory too, unverified. */
    sim_flip(rig->sim, rig_segment_path(0, 0).text, 250000);
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.damaged, 1);
    assert_int_equal(reading.tags[2], 4);
    log_rig_free(rig);
}

static void junk_after_a_log_or_its_index_does_no_harm(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, 300000, false);
    log_rig_fill(rig, 20, 1, 20000);
    log_rig_close(rig);
    append_junk(rig, rig_segment_path(0, 0).text, 700);
    append_junk(rig, layout_index(RIG_FIRST_LOG_ID, (struct segment_name){0}).text, 700);
    append_junk(rig, rig_segment_path(0, 15).text, 700);
    assert_ok(log_rig_open(rig, &err));
    assert_true(transcript_has(&rig->transcript, "a torn tail of 700 bytes at offset 20"));
    assert_int_equal(sim_count_paths(rig->sim, ".torn"), 1);
    log_rig_fill(rig, 5, 1, 100);
    log_rig_reopen(rig);
    for (unsigned offset = 0; offset < 25; offset++) {
        struct rig_reading reading = log_rig_read(rig, 0, offset);
        assert_int_equal(reading.batches, 25 - offset);
        assert_int_equal(reading.damaged, 0);
    }
    log_rig_free(rig);
}

static void a_file_cut_below_its_durable_mark_keeps_its_offsets(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    log_rig_fill(rig, 5, 1, 1000);
    log_rig_close(rig);
    struct disk_file *file = NULL;
    assert_ok(
        disk_open(sim_disk(rig->sim), rig_segment_path(0, 0).text, DISK_EXISTING, &file, &err));
    assert_ok(disk_truncate(file, 11000, &err));
    disk_close(file);
    assert_ok(log_rig_open(rig, &err));
    assert_true(transcript_has(&rig->transcript, "is damaged: it has 11000 bytes"));
    assert_ok(log_rig_append(rig, 0, 6, 1, 10, &err));
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(log_state(rig->logs[0]).end, 6);
    assert_int_equal(reading.batches, 3);
    assert_int_equal(reading.tags[2], 6);
    assert_true(reading.damaged > 0);
    log_rig_free(rig);
}

static void a_missing_segment_is_reported_and_not_skipped(void **state)
{
    (void)state;
    struct hr_error err;
    for (uint64_t missing = 0; missing < 2; missing++) {
        struct log_rig *rig = log_rig_start(1, 900, false);
        log_rig_fill(rig, 3, 1, 900);
        log_rig_close(rig);
        assert_ok(disk_remove(sim_disk(rig->sim), rig_segment_path(0, missing).text, &err));
        assert_ok(log_rig_open(rig, &err));
        assert_true(transcript_has(&rig->transcript, "are missing"));
        struct rig_reading reading = log_rig_read(rig, 0, missing);
        assert_int_equal(reading.damaged, 1);
        assert_int_equal(reading.batches, 2 - missing);
        log_rig_free(rig);
    }
}

static void what_follows_the_loss_of_every_segment_is_kept(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, true);
    log_rig_fill(rig, 3, 1, 10);
    assert_ok(log_trim(rig->logs[0], 2, &err));
    log_rig_close(rig);
    assert_ok(disk_remove(sim_disk(rig->sim), rig_segment_path(0, 0).text, &err));
    assert_ok(log_rig_open(rig, &err));
    assert_ok(log_rig_append(rig, 0, 77, 1, 10, &err));
    log_rig_kill(rig);
    assert_ok(log_rig_open(rig, &err));
    struct rig_reading reading = log_rig_read(rig, 0, 2);
    assert_int_equal(reading.batches, 1);
    assert_int_equal(reading.tags[0], 77);
    log_rig_free(rig);
}

static void a_file_of_another_log_takes_only_its_own_partition_offline(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(3, MIB, false);
    for (size_t log = 0; log < 3; log++)
        assert_ok(log_rig_append(rig, log, log + 1, 1, 10, &err));
    log_rig_close(rig);
    assert_ok(disk_rename(sim_disk(rig->sim), rig_segment_path(1, 0).text,
                          rig_segment_path(0, 0).text, &err));
    assert_ok(log_rig_open(rig, &err));
    assert_true(log_state(rig->logs[0]).offline);
    assert_status(log_rig_append(rig, 0, 4, 1, 10, &err), HR_DAMAGED);
    assert_non_null(strstr(err.message, "belongs to another log"));
    assert_ok(log_rig_append(rig, 2, 4, 1, 10, &err));
    assert_int_equal(log_rig_read(rig, 2, 0).batches, 2);
    log_rig_free(rig);
}

static void a_changed_byte_in_the_start_file_is_harmless(void **state)
{
    (void)state;
    struct hr_error err;
    for (uint64_t position = 0; position < 96; position++) {
        struct log_rig *rig = log_rig_start(1, MIB, false);
        log_rig_fill(rig, 3, 1, 10);
        assert_ok(log_trim(rig->logs[0], 3, &err));
        log_rig_close(rig);
        sim_flip(rig->sim, "logs/0000000000000010/start", position);
        assert_ok(log_rig_open(rig, &err));
        assert_int_equal(log_state(rig->logs[0]).start, 3);
        assert_int_equal(log_state(rig->logs[0]).end, 3);
        log_rig_free(rig);
    }
}

static void either_block_of_the_header_can_be_lost(void **state)
{
    (void)state;
    struct hr_error err;
    static const uint8_t zeros[4096];
    for (uint64_t position = 0; position < SEGMENT_HEADER_BYTES; position += sizeof zeros) {
        struct log_rig *rig = log_rig_start(1, MIB, true);
        log_rig_fill(rig, 50, 1, 100);
        log_rig_close(rig);
        struct disk_file *file = NULL;
        assert_ok(
            disk_open(sim_disk(rig->sim), rig_segment_path(0, 0).text, DISK_EXISTING, &file, &err));
        assert_ok(disk_write(file, (struct bytes){zeros, sizeof zeros}, position, &err));
        disk_close(file);
        assert_ok(log_rig_open(rig, &err));
        assert_int_equal(log_rig_read(rig, 0, 0).batches, 50);
        log_rig_free(rig);
    }
}

static void batches_inside_a_payload_are_not_taken_for_the_end_of_damage(void **state)
{
    (void)state;
    struct hr_error err;
    struct rig_batch carrier;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    struct log_rig *other = log_rig_create(1, MIB, false);
    other->salt = 12345;
    assert_ok(log_rig_open(other, &err));
    log_rig_fill(other, 5, 1, 100);
    rig_batch_init(&carrier, rig, 9, 1, 0);
    assert_ok(disk_read_file(sim_disk(other->sim), rig_segment_path(0, 0).text, MIB, &carrier.body,
                             &err));
    log_rig_free(other);
    carrier.append.body = buffer_bytes(&carrier.body);
    carrier.append.envelope.body_size = (uint32_t)carrier.body.size;
    carrier.append.envelope.body_checksum = checksum(carrier.body.data, carrier.body.size);
    log_append(rig->logs[0], &carrier.append);
    log_rig_fill(rig, 7, 1, 100);

    sim_flip(rig->sim, rig_segment_path(0, 0).text, SEGMENT_HEADER_BYTES + 30);
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_non_null(strstr(reading.last_damage.message, "offsets 0 to 0 "));
    assert_int_equal(reading.batches, 7);
    log_rig_free(rig);
}

static void a_batch_that_leaves_memory_before_a_slow_reader_has_it_is_verified(void **state)
{
    (void)state;
    struct hr_error err;
    static uint8_t body[100000];
    for (int rots = 0; rots < 2; rots++) {
        struct log_rig *rig = log_rig_start(1, MIB, true);
        log_rig_fill(rig, 1, 1, sizeof body);
        store_flush(rig->store);
        struct cursor cursor;
        struct output out = {0};
        assert_ok(cursor_open(&cursor, rig->logs[0], (struct seek){0}, false, &err));
        assert_ok(cursor_next(&cursor, &err));
        assert_ok(cursor_put_extent(&cursor, 0, sizeof body, &out, &err));
        cursor_close(&cursor);

        sim_evict(rig->sim);
        if (rots)
            sim_flip(rig->sim, rig_segment_path(0, 0).text, 50000);
        usleep(LOAN_CHECK_HOLDS_US);
        struct source *source = out.extents[0].source;
        assert_int_equal(source->ops->read(source, body, out.extents[0].position, 1), -EINPROGRESS);
        assert_int_equal(rig_read_extent(rig, &out.extents[0], body),
                         rots ? -EIO : (ssize_t)sizeof body);
        assert_int_equal(log_rig_read(rig, 0, 0).damaged, rots);
        output_free(&out);
        log_rig_free(rig);
    }
}

static void a_torn_tail_that_could_not_be_moved_stays_out_of_the_log(void **state)
{
    (void)state;
    struct hr_error err;
    struct log_rig *rig = log_rig_start(1, MIB, false);
    log_rig_fill(rig, 5, 1, 100);
    log_rig_kill(rig);
    sim_flip(rig->sim, rig_segment_path(0, 0).text, SEGMENT_HEADER_BYTES + 2 * 188 + 20);
    sim_fail_once(rig->sim, SIM_WRITE, ".torn", 0, ENOSPC);
    assert_ok(log_rig_open(rig, &err));
    assert_true(transcript_has(&rig->transcript, "left in the file"));
    assert_ok(log_rig_append(rig, 0, 77, 1, 100, &err));
    store_flush(rig->store);
    log_rig_reopen(rig);
    log_rig_close(rig);
    sim_flip(rig->sim, rig_segment_path(0, 0).text, 4096); /* as if the seal had been lost */
    assert_ok(log_rig_open(rig, &err));
    struct rig_reading reading = log_rig_read(rig, 0, 0);
    assert_int_equal(reading.batches, 3);
    assert_int_equal(reading.tags[2], 77);
    log_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_byte_costs_one_batch_at_most_and_is_reported),
        cmocka_unit_test(a_large_batch_that_rots_while_out_of_memory_is_not_served),
        cmocka_unit_test(junk_after_a_log_or_its_index_does_no_harm),
        cmocka_unit_test(a_file_cut_below_its_durable_mark_keeps_its_offsets),
        cmocka_unit_test(a_missing_segment_is_reported_and_not_skipped),
        cmocka_unit_test(what_follows_the_loss_of_every_segment_is_kept),
        cmocka_unit_test(a_file_of_another_log_takes_only_its_own_partition_offline),
        cmocka_unit_test(a_changed_byte_in_the_start_file_is_harmless),
        cmocka_unit_test(either_block_of_the_header_can_be_lost),
        cmocka_unit_test(batches_inside_a_payload_are_not_taken_for_the_end_of_damage),
        cmocka_unit_test(a_batch_that_leaves_memory_before_a_slow_reader_has_it_is_verified),
        cmocka_unit_test(a_torn_tail_that_could_not_be_moved_stays_out_of_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
