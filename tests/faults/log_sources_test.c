/* A source's position is that of its last batch in the log, through all that can happen to it. */
#include <errno.h>

#include "log/layout.h"
#include "rig/check.h"
#include "rig/log_rig.h"
#include "rig/seeds.h"

/* Its position is how many records it has stored. */
struct writer {
    const char *source;
    struct writer_id id;
    struct source_turn turn;
    uint64_t position;
};

static enum hr_status claim(struct log_rig *rig, struct writer *writer)
{
    struct buffer position = {0};
    writer->turn = (struct source_turn){.ticket = ++rig->sequence};
    struct source_claim claim = {bytes_of_text(writer->source), writer->id, writer->turn.ticket,
                                 &position, 0};
    enum hr_status status = log_claim(rig->logs[0], &claim, NULL);
    writer->position = position.size > 0 ? load_u64(position.data) : 0;
    buffer_free(&position);
    return status;
}

struct step {
    struct rig_batch batch;
    struct buffer extensions;
};

static void queue(struct log_rig *rig, struct writer *writer, struct step *step)
{
    uint8_t position[8];
    store_u64(position, ++writer->position);
    step->extensions = (struct buffer){0};
    checkpoint_put(&step->extensions, &(struct checkpoint){.source = bytes_of_text(writer->source),
                                                           .position = {position, 8}});
    rig_batch_init(&step->batch, rig, 0, 1, 1500);
    step->batch.append.envelope.extensions = buffer_bytes(&step->extensions);
    step->batch.append.turn = writer->turn;
    writer->turn.sequence++;
    log_append(rig->logs[0], &step->batch.append);
}

static enum hr_status finish(struct log_rig *rig, struct step *step)
{
    inbox_drain(&rig->inbox);
    store_commit(rig->store);
    inbox_drain(&rig->inbox);
    assert_true(step->batch.done);
    buffer_free(&step->extensions);
    return step->batch.append.status;
}

static enum hr_status put(struct log_rig *rig, struct writer *writer)
{
    struct step step;
    queue(rig, writer, &step);
    return finish(rig, &step);
}

static struct log_rig *start_with(struct writer *writer, unsigned batches)
{
    struct log_rig *rig = log_rig_start(1, 4096, false);
    assert_int_equal(claim(rig, writer), HR_OK);
    for (unsigned i = 0; i < batches; i++)
        assert_int_equal(put(rig, writer), HR_OK);
    return rig;
}

static void assert_position(struct log_rig *rig, struct writer *writer, uint64_t expected)
{
    assert_int_equal(claim(rig, writer), HR_OK);
    assert_int_equal(writer->position, expected);
}

static void a_later_instance_fences_an_earlier_one_also_after_a_restart(void **state)
{
    (void)state;
    struct writer old = {.source = "a", .id = {.epoch = 1}};
    struct writer new = {.source = "a", .id = {.epoch = 2}};
    struct log_rig *rig = start_with(&old, 3);
    assert_position(rig, &new, 3);
    assert_int_equal(put(rig, &old), HR_OUT_OF_SEQUENCE);
    assert_int_equal(claim(rig, &old), HR_FENCED);
    assert_int_equal(put(rig, &new), HR_OK);
    log_rig_reopen(rig);
    assert_int_equal(put(rig, &new), HR_OUT_OF_SEQUENCE); /* it has to read its position again */
    assert_int_equal(claim(rig, &old), HR_FENCED);
    assert_position(rig, &new, 4);
    log_rig_free(rig);
}

static void peers_take_a_source_over_in_turn(void **state)
{
    (void)state;
    struct writer one = {.source = "a", .id = {.epoch = 9, .peer = 1}};
    struct writer other = {.source = "a", .id = {.epoch = 1, .peer = 2}};
    struct log_rig *rig = start_with(&one, 2);
    assert_position(rig, &other, 2);
    assert_int_equal(put(rig, &one), HR_OUT_OF_SEQUENCE);
    assert_int_equal(put(rig, &other), HR_OK);
    assert_position(rig, &one, 3);
    log_rig_free(rig);
}

static void no_append_lands_behind_one_that_failed(void **state)
{
    (void)state;
    struct writer writer = {.source = "a", .id = {.epoch = 1}};
    struct log_rig *rig = start_with(&writer, 1);
    struct step steps[3];
    sim_fail_once(rig->sim, SIM_WRITE, ".segment", 0, ENOSPC);
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        queue(rig, &writer, &steps[i]);
    assert_int_equal(finish(rig, &steps[0]), HR_DISK_FULL);
    assert_int_equal(finish(rig, &steps[1]), HR_OUT_OF_SEQUENCE);
    assert_int_equal(finish(rig, &steps[2]), HR_OUT_OF_SEQUENCE);
    assert_position(rig, &writer, 1);
    assert_int_equal(log_state(rig->logs[0]).end, 1);
    log_rig_free(rig);
}

static void a_position_outlasts_all_its_messages(void **state)
{
    (void)state;
    struct hr_error err;
    struct writer writer = {.source = "a", .id = {.epoch = 1}};
    struct log_rig *rig = start_with(&writer, 7);
    log_rig_fill(rig, 5, 1, 1500);
    assert_ok(log_trim(rig->logs[0], UINT64_MAX, &err));
    log_rig_reopen_after_power_loss(rig);
    assert_int_equal(log_state(rig->logs[0]).records, 0);
    assert_position(rig, &writer, 7);
    log_rig_free(rig);
}

static void a_lost_position_is_reported_and_never_taken_for_none(void **state)
{
    (void)state;
    struct hr_error err;
    struct writer writer = {.source = "a", .id = {.epoch = 1}};
    struct log_rig *rig = start_with(&writer, 7);
    assert_ok(log_trim(rig->logs[0], UINT64_MAX, &err));
    log_rig_close(rig);
    sim_flip(rig->sim, disk_path("%s/producers", layout_dir(RIG_FIRST_LOG_ID).text).text, 60);
    assert_ok(log_rig_open(rig, &err));
    assert_int_equal(claim(rig, &writer), HR_DAMAGED);
    log_rig_fill(rig, 1, 1, 100);
    assert_ok(log_trim(rig->logs[0], UINT64_MAX, &err)); /* which saves a sound snapshot */
    log_rig_reopen(rig);
    assert_int_equal(claim(rig, &writer), HR_DAMAGED);
    log_rig_free(rig);
}

static void a_read_that_fails_once_loses_no_position(void **state)
{
    (void)state;
    struct hr_error err;
    struct writer writer = {.source = "a", .id = {.epoch = 1}};
    struct log_rig *rig = start_with(&writer, 7);
    assert_ok(log_trim(rig->logs[0], UINT64_MAX, &err));
    log_rig_reopen(rig);
    sim_fail_once(rig->sim, SIM_READ, "producers", 0, EIO);
    assert_int_equal(claim(rig, &writer), HR_IO);
    assert_position(rig, &writer, 7);
    log_rig_free(rig);
}

static void an_export_is_as_of_the_boundary(void **state)
{
    (void)state;
    struct hr_error err;
    struct writer writer = {.source = "a", .id = {.epoch = 1}};
    struct log_rig *rig = start_with(&writer, 4);
    assert_ok(log_trim(rig->logs[0], UINT64_MAX, &err));
    store_raise_generation(rig->store);
    assert_int_equal(put(rig, &writer), HR_OK);
    assert_int_equal(put(rig, &writer), HR_OK);
    struct buffer exported = {0};
    assert_ok(log_export_sources(rig->logs[0], log_boundary(rig->logs[0]), &exported, &err));
    log_rig_free(rig);

    rig = log_rig_start(1, 4096, false);
    log_rig_fill(rig, 4, 1, 100);
    assert_ok(log_import_sources(rig->logs[0], buffer_bytes(&exported), &err));
    log_rig_reopen(rig);
    assert_position(rig, &writer, 4);
    buffer_free(&exported);
    log_rig_free(rig);
}

/* Each batch is one record and one step of its source, so the positions add up to the log's end. */
static void crash_and_claim(uint64_t seed)
{
    struct hr_error err;
    struct dice dice = {seed};
    bool is_persisted = dice_one_in(&dice, 2);
    struct log_rig *rig = log_rig_start(1, 8192, is_persisted);
    struct writer writers[] = {{.source = "a", .id = {.epoch = 1}},
                               {.source = "b", .id = {.epoch = 1}},
                               {.source = "c", .id = {.epoch = 1}}};
    uint64_t promised = 0;
    for (int crash = 0; crash < 8; crash++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < ARRAY_LENGTH(writers); i++) {
            assert_int_equal(claim(rig, &writers[i]), HR_OK);
            sum += writers[i].position;
        }
        if (sum != log_state(rig->logs[0]).end || sum < promised)
            fail_msg("seed %llu: a position and its batches differ", (unsigned long long)seed);
        sim_die_after(rig->sim, dice_below(&dice, 60));
        while (!sim_is_dead(rig->sim)) {
            sum += put(rig, &writers[dice_below(&dice, ARRAY_LENGTH(writers))]) == HR_OK;
            promised = is_persisted ? sum : promised;
            if (dice_one_in(&dice, 8) && log_trim(rig->logs[0], UINT64_MAX, &err) != HR_OK)
                assert_true(sim_is_dead(rig->sim));
        }
        log_rig_kill(rig);
        if (!dice_one_in(&dice, 3))
            sim_lose_power(rig->sim, &dice);
        assert_ok(log_rig_open(rig, &err));
    }
    log_rig_free(rig);
}

static void positions_match_the_batches_through_crashes_and_power_losses(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(100, 2000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        crash_and_claim(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_instance_fences_an_earlier_one_also_after_a_restart),
        cmocka_unit_test(peers_take_a_source_over_in_turn),
        cmocka_unit_test(no_append_lands_behind_one_that_failed),
        cmocka_unit_test(a_position_outlasts_all_its_messages),
        cmocka_unit_test(a_lost_position_is_reported_and_never_taken_for_none),
        cmocka_unit_test(a_read_that_fails_once_loses_no_position),
        cmocka_unit_test(an_export_is_as_of_the_boundary),
        cmocka_unit_test(positions_match_the_batches_through_crashes_and_power_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
