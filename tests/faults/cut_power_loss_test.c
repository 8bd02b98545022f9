/* A cut that is ended by kill -9 or a power loss at each of its calls to the disk in turn, and cuts
 * under writers that are far quicker than any client. */
#include <inttypes.h>
#include <sched.h>

#include "broker/internal.h"
#include "rig/broker_rig.h"
#include "rig/check.h"
#include "rig/seeds.h"

enum { PARTITIONS = 3, MESSAGES = 5 };

static const char *const topics[] = {"lazy", "safe"};

static struct broker_rig *start(uint32_t partitions)
{
    struct broker_rig *rig = broker_rig_create();
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    struct place places[2];
    for (size_t i = 0; i < 2; i++) {
        enum durability durability = i == 0 ? DURABILITY_REPLICATED : DURABILITY_PERSISTED;
        assert_rig(rig, rig_create_topic(rig, topics[i], partitions, durability, durability),
                   HR_OK);
        places[i] = rig_place(topics[i]);
    }
    struct broker_barrier define = {
        .verb = BARRIER_DEFINE, .topics = places, .topic_count = 2, .retained_cuts = 100};
    assert_rig(rig, rig_barrier(rig, &define), HR_OK);
    arena_free(define.arena.any);
    return rig;
}

/* A message's number is its offset, as long as none was lost. */
static void send_everywhere(struct broker_rig *rig, uint64_t first)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < 2; i++)
        for (uint32_t id = 0; id < PARTITIONS; id++)
            assert_rig(rig, rig_send(rig, topics[i], id, first, MESSAGES, &offset), HR_OK);
}

/* The epoch, or 0 unless a complete cut was acknowledged. */
static int64_t trigger(struct broker_rig *rig)
{
    struct broker_barrier request = {.verb = BARRIER_TRIGGER};
    bool is_done = rig_barrier(rig, &request) == HR_OK && request.cuts->is_complete;
    int64_t epoch = is_done ? request.cuts->epoch : 0;
    arena_free(request.arena.any);
    return epoch;
}

static bool has_all_its_data(struct broker_rig *rig, const struct cut *cut)
{
    static struct rig_messages read;
    bool has_all = true;
    for (uint32_t i = 0; i < cut->topic_count; i++) {
        for (uint32_t at = 0; at < cut->topics[i].partition_count; at++) {
            struct cut_partition point = cut->topics[i].partitions[at];
            assert_int_equal(point.offset, cut->epoch * MESSAGES);
            has_all &= rig_poll(rig, topics[i], (uint32_t)point.id, POLL_FROM_FIRST, false,
                                &read) == HR_OK;
            for (uint32_t offset = 0; offset < point.offset; offset++)
                has_all &= offset < read.count && read.numbers[offset] == offset;
        }
    }
    return has_all;
}

enum outcome { NEVER_BEGUN, PARTIAL, COMPLETE, DATA_LOST, OUTCOMES };

static enum outcome judge_second_cut(struct broker_rig *rig)
{
    struct broker_barrier list = {.verb = BARRIER_LIST, .count_max = 100};
    assert_rig(rig, rig_barrier(rig, &list), HR_OK);
    assert_in_range(list.count, 1, 2);
    assert_true(list.cuts[0].is_complete);
    const struct cut *last = &list.cuts[list.count - 1];
    assert_int_equal(last->epoch, list.count);
    assert_int_equal(last->topic_count, 2);
    assert_int_equal(last->topics[0].partition_count + last->topics[1].partition_count +
                         last->missing_count,
                     2 * PARTITIONS);
    enum outcome outcome = list.count == 1 ? NEVER_BEGUN : last->is_complete ? COMPLETE : PARTIAL;
    if (!has_all_its_data(rig, list.cuts) || !has_all_its_data(rig, last))
        outcome = DATA_LOST;
    assert_int_equal(trigger(rig), list.count + 1);
    arena_free(list.arena.any);
    return outcome;
}

static void crash(struct broker_rig *rig, struct dice *dice)
{
    broker_rig_kill(rig);
    if (dice_one_in(dice, 3))
        sim_revive(rig->sim);
    else
        sim_lose_power(rig->sim, dice);
}

/* Returns whether the cut was through before the disk died. */
static bool crash_at_step(struct dice *dice, unsigned step, const char *unsynced,
                          unsigned outcomes[OUTCOMES])
{
    struct broker_rig *rig = start(PARTITIONS);
    if (unsynced != NULL)
        sim_ignore_syncs(rig->sim, SIM_SYNC, unsynced);
    send_everywhere(rig, 0);
    assert_int_equal(trigger(rig), 1);
    send_everywhere(rig, MESSAGES);
    sim_die_after(rig->sim, step);
    bool was_acknowledged = trigger(rig) == 2;
    crash(rig, dice);
    if (dice_one_in(dice, 2)) { /* and again, perhaps while the partial cut is published */
        sim_die_after(rig->sim, dice_below(dice, 60));
        broker_rig_open(rig);
        crash(rig, dice);
    }
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    enum outcome outcome = judge_second_cut(rig);
    assert_true(!was_acknowledged || outcome >= COMPLETE);
    outcomes[outcome]++;
    broker_rig_free(rig);
    return was_acknowledged;
}

static void a_crash_leaves_a_complete_cut_with_its_data_or_a_partial_one(void **state)
{
    (void)state;
    unsigned outcomes[OUTCOMES] = {0};
    struct seeds seeds = seeds_to_run(2, 12);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct dice dice = {seed};
        for (unsigned step = 0; !crash_at_step(&dice, step, NULL, outcomes); step++)
            if (outcomes[DATA_LOST] > 0)
                fail_msg("HEADRACE_TEST_SEED=%" PRIu64 ", step %u: data is lost", seed, step);
    }
    print_message("%u never begun, %u partial, %u complete\n", outcomes[NEVER_BEGUN],
                  outcomes[PARTIAL], outcomes[COMPLETE]);
    assert_int_equal(outcomes[DATA_LOST], 0);
    assert_true(outcomes[NEVER_BEGUN] > 0 && outcomes[PARTIAL] > 0 && outcomes[COMPLETE] > 0);
}

static void the_rig_catches_a_cut_over_data_that_is_not_synced(void **state)
{
    (void)state;
    unsigned outcomes[OUTCOMES] = {0};
    struct dice dice = {1};
    for (int tries = 0; outcomes[DATA_LOST] == 0; tries++) {
        assert_true(tries < 20);
        crash_at_step(&dice, 1000, "logs/0000000000000010/", outcomes);
    }
}

/* Writers that go round their partitions in a fixed order, an empty batch at a time. A point holds
 * no effect without its cause if, in that order, its offsets never rise and differ by one at most.
 */

enum { WRITERS = 3, WIDTH = 128, ROUNDS_MAX = 1000 };

struct writer {
    pthread_t thread;
    struct log *logs[WIDTH]; /* the last first, which is against the order of a sweep */
    atomic_bool *stops;
};

static void *write_in_turn(void *argument)
{
    struct writer *writer = argument;
    for (size_t turn = 0; !*writer->stops && turn < (size_t)ROUNDS_MAX * WIDTH; turn++) {
        struct log_append append = {
            .envelope = {.offset_span = 1, .body_checksum = checksum("", 0)}};
        if (log_append_and_wait(writer->logs[turn % WIDTH], &append) != HR_OK)
            abort();
    }
    return NULL;
}

static bool is_consistent(const uint64_t offsets[WRITERS * WIDTH])
{
    bool is_sound = true;
    for (const uint64_t *own = offsets; own < offsets + (size_t)WRITERS * WIDTH; own += WIDTH)
        for (size_t i = 1; i < WIDTH; i++)
            is_sound &= own[i - 1] <= own[i] && own[i] <= own[0] + 1;
    return is_sound;
}

static void capture_offsets(struct broker *broker, uint64_t *out)
{
    struct hr_error err;
    struct arena arena = {0};
    struct capture capture = {.barrier =
                                  state_barrier(catalog_state(broker->catalog), bytes_of_text("g")),
                              .arena = &arena};
    assert_ok(capture_take(&capture, broker, &err));
    for (size_t i = 0; i < (size_t)WRITERS * WIDTH; i++)
        out[i] = (uint64_t)capture.targets[i].point.offset;
    capture_release(&capture);
    arena_free(arena.any);
}

/* One after another. A slow one lets the first writer pass it, whatever the scheduler would do. */
static void sweep_offsets(const struct writer *writers, bool is_slow, uint64_t *out)
{
    for (size_t i = 0; i < (size_t)WRITERS * WIDTH; i++) {
        struct log *log = writers[i / WIDTH].logs[WIDTH - 1 - i % WIDTH];
        while (is_slow && i == 1 && log_state(log).end < MIN(out[0] + 2, (uint64_t)ROUNDS_MAX))
            sched_yield();
        out[i] = log_state(log).end;
    }
}

static void no_capture_holds_an_effect_without_its_cause(void **state)
{
    (void)state;
    enum { POINTS = 5000 };
    struct broker_rig *rig = start(WRITERS * WIDTH);
    const struct topic *topic =
        state_topic_by_kafka_name(catalog_state(rig->broker->catalog), bytes_of_text("s.lazy"));
    atomic_bool stops = false;
    struct writer writers[WRITERS];
    for (size_t w = 0; w < WRITERS; w++) {
        for (size_t i = 0; i < WIDTH; i++)
            writers[w].logs[WIDTH - 1 - i] =
                ((struct partition *)topic->partitions[w * WIDTH + i].attachment)->log;
        writers[w].stops = &stops;
        assert_int_equal(pthread_create(&writers[w].thread, NULL, write_in_turn, &writers[w]), 0);
    }
    unsigned faulty_cuts = 0;
    unsigned faulty_sweeps = 0;
    for (int point = 0; point < POINTS; point++) {
        uint64_t offsets[WRITERS * WIDTH];
        sweep_offsets(writers, point == 0, offsets);
        faulty_sweeps += !is_consistent(offsets);
        capture_offsets(rig->broker, offsets);
        faulty_cuts += !is_consistent(offsets);
    }
    stops = true;
    for (size_t w = 0; w < WRITERS; w++)
        pthread_join(writers[w].thread, NULL);
    broker_rig_kill(rig);
    broker_rig_free(rig);
    print_message("of %d points, %u cuts and %u plain sweeps were inconsistent\n", POINTS,
                  faulty_cuts, faulty_sweeps);
    assert_int_equal(faulty_cuts, 0);
    assert_true(faulty_sweeps > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_leaves_a_complete_cut_with_its_data_or_a_partial_one),
        cmocka_unit_test(the_rig_catches_a_cut_over_data_that_is_not_synced),
        cmocka_unit_test(no_capture_holds_an_effect_without_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
