/* Consumers that begin at, seek to, stop at and commit cuts. A message's number is its offset. */
#include "client/scene.h"

enum { PARTITIONS = 3, LENGTH = 6 };

#define CUT(epoch) hr_cut_by_epoch("sales", epoch)
#define AT(...) ((const uint64_t[PARTITIONS]){__VA_ARGS__})

/* Where the cuts of epochs 1 to 3 lie. The second is at a start, in a middle and at an end. */
#define FIRST AT(0, 0, 0)
#define SECOND AT(0, 2, LENGTH)
#define THIRD AT(LENGTH, LENGTH, LENGTH)

static const struct hr_consumer_ref audit = {{"audit", 0}, false};
static const struct hr_consumer_ref billing = {{"billing", 0}, true};

static void trigger(struct scene *scene)
{
    struct hr_error err;
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_barrier_trigger(scene->admin, "sales", &cut, &err));
    assert_true(cut->is_complete);
    hr_info_free(cut);
}

static void define(struct scene *scene)
{
    struct hr_error err;
    struct hr_topic_ref orders = ORDERS;
    assert_ok(hr_barrier_define(scene->admin, "sales", &orders, 1, NULL, NULL, &err));
}

static struct scene *with_cuts(void **state)
{
    struct scene *scene = *state;
    scene_add_partitions(scene, PARTITIONS - 1);
    define(scene);
    trigger(scene);
    scene_append(scene, 1, 0, 2);
    scene_append(scene, 2, 0, LENGTH);
    trigger(scene);
    scene_append(scene, 0, 0, LENGTH);
    scene_append(scene, 1, 2, LENGTH - 2);
    trigger(scene);
    return scene;
}

/* Reads to its end. Each message must be the `next` of its partition. */
static void read_on_from(struct hr_consumer *consumer, uint64_t *next)
{
    struct hr_error err;
    const struct hr_polled_message *message = NULL;
    enum hr_status status = HR_OK;
    while ((status = hr_consumer_next(consumer, PATIENCE_US, &message, &err)) == HR_OK) {
        assert_in_range(message->partition, 0, PARTITIONS - 1);
        assert_int_equal(number_of(message), next[message->partition]++);
    }
    assert_status(status, HR_END_REACHED);
}

static void assert_reads(struct hr_consumer *consumer, const uint64_t *from, const uint64_t *to)
{
    uint64_t next[PARTITIONS];
    memcpy(next, from, sizeof next);
    read_on_from(consumer, next);
    assert_memory_equal(next, to, sizeof next);
}

/* One below offset 0 is NO_OFFSET. */
static void assert_stands_at(struct scene *scene, struct hr_consumer_ref owner,
                             const uint64_t *next)
{
    for (uint32_t i = 0; i < PARTITIONS; i++)
        assert_int_equal(scene_offset(scene, owner, i), next[i] > 0 ? next[i] - 1 : NO_OFFSET);
}

static void it_reads_exactly_what_lies_between_two_cuts(void **state)
{
    struct scene *scene = with_cuts(state);
    scene_append(scene, 1, LENGTH, 3);
    const uint64_t *const offsets[] = {THIRD, FIRST, SECOND, THIRD};
    for (int64_t first = 0; first <= 3; first++) {
        for (int64_t last = 0; last <= 3; last++) {
            struct hr_cut_ref from = CUT(first);
            struct hr_cut_ref until = CUT(last);
            struct hr_consumer *consumer =
                scene_consumer(scene, OPTIONS(consumer, .from_cut = &from, .until_cut = &until));
            bool is_reversed = last != HR_LATEST_CUT && (first == HR_LATEST_CUT || first > last);
            assert_reads(consumer, offsets[first], offsets[is_reversed ? first : last]);
            finish_consumer(consumer);
        }
    }
}

static void a_later_end_lets_it_go_on_with_what_it_held_back(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    struct hr_consumer *consumer = scene_consumer(scene, NULL);
    int64_t epoch = 0;
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(1), NULL, &err));
    assert_reads(consumer, FIRST, FIRST);
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(2), NULL, &err));
    assert_reads(consumer, FIRST, SECOND);
    scene_append(scene, 1, LENGTH, 1);
    assert_status(hr_consumer_stop_at_cut(consumer, CUT(4), &epoch, &err), HR_CUT_NOT_FOUND);
    assert_reads(consumer, SECOND, SECOND);
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(HR_LATEST_CUT), &epoch, &err));
    assert_int_equal(epoch, 3);
    assert_reads(consumer, SECOND, THIRD);

    hr_consumer_read_on(consumer);
    assert_next(consumer, LENGTH, 1);
    assert_no_message(consumer);
    linger(); /* so that the server holds its request */
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(3), NULL, &err));
    assert_reads(consumer, THIRD, THIRD);
    finish_consumer(consumer);
}

static void an_end_that_falls_into_a_reply_loses_none_of_it(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    struct hr_consumer *consumer =
        scene_consumer(scene, OPTIONS(consumer, .one_partition = true, .partition = 1));
    assert_next(consumer, 0, 1);
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(2), NULL, &err));
    assert_reads(consumer, AT(0, 1, 0), AT(0, 2, 0));
    assert_ok(hr_consumer_stop_at_cut(consumer, CUT(3), NULL, &err));
    assert_reads(consumer, AT(0, 2, 0), AT(0, LENGTH, 0));
    finish_consumer(consumer);
}

static void no_policy_stores_more_than_the_cut_that_it_stopped_at(void **state)
{
    struct scene *scene = with_cuts(state);
    struct hr_cut_ref until = CUT(2);
    for (enum hr_commit_policy policy = 0; policy < HR_COMMIT_MANUAL; policy++) {
        struct hr_consumer_ref owner = {hr_by_id(1 + policy), false};
        struct hr_consumer *consumer = scene_consumer(
            scene, OPTIONS(consumer, .consumer = &owner, .until_cut = &until, .commit = policy,
                           .commit_each_batch = true, .commit_interval_us = HR_UNLIMITED));
        assert_reads(consumer, FIRST, SECOND);
        await(scene_offset(scene, owner, 1) != NO_OFFSET &&
              scene_offset(scene, owner, 2) != NO_OFFSET);
        assert_stands_at(scene, owner, SECOND);
        finish_consumer(consumer);
        assert_stands_at(scene, owner, SECOND);
    }
}

static void a_seek_moves_every_partition_either_way(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, .stop_at_end = true));
    next_message(consumer);
    assert_ok(hr_consumer_seek_to_cut(consumer, CUT(2), NULL, &err));
    assert_reads(consumer, SECOND, THIRD);
    assert_ok(hr_consumer_seek_to_cut(consumer, CUT(1), NULL, &err));
    int64_t epoch = 0;
    assert_ok(hr_consumer_seek_to_cut(consumer, CUT(HR_LATEST_CUT), &epoch, &err));
    assert_int_equal(epoch, 3);
    assert_reads(consumer, THIRD, THIRD);
    assert_ok(hr_consumer_seek_to_cut(consumer, CUT(1), NULL, &err));
    assert_reads(consumer, FIRST, THIRD);
    finish_consumer(consumer);
}

static void a_committed_cut_is_where_the_next_consumer_begins(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    const uint64_t *const offsets[] = {THIRD, FIRST, SECOND, THIRD};
    const struct hr_consumer_ref owners[] = {audit, billing};
    for (size_t i = 0; i < ARRAY_LENGTH(owners); i++) {
        const struct hr_consumer_options *options =
            OPTIONS(consumer, .consumer = &owners[i], .stop_at_end = true);
        const uint64_t *stored = FIRST;
        for (int64_t epoch = 3; epoch >= 0; epoch--) {
            struct hr_consumer *consumer = scene_consumer(scene, options);
            assert_reads(consumer, stored, THIRD);
            assert_ok(hr_consumer_commit_cut(consumer, CUT(epoch), NULL, &err));
            assert_ok(hr_consumer_commit_cut(consumer, CUT(epoch), NULL, &err));
            finish_consumer(consumer);
            stored = offsets[epoch];
            assert_stands_at(scene, owners[i], stored);
        }
    }
}

static void a_stored_offset_wins_over_the_first_cut_unless_it_is_ignored(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    assert_ok(hr_offset_store(scene->admin, ORDERS, audit, 1, 3, &err));
    struct hr_cut_ref from = CUT(2);
    for (int ignores = 0; ignores < 2; ignores++) {
        struct hr_consumer *consumer = scene_consumer(
            scene, OPTIONS(consumer, .consumer = &audit, .from_cut = &from, .stop_at_end = true,
                           .ignore_stored = ignores, .commit = HR_COMMIT_MANUAL));
        assert_reads(consumer, ignores ? SECOND : AT(0, 4, LENGTH), THIRD);
        finish_consumer(consumer);
    }
}

static void a_partition_that_is_younger_than_the_cut_lies_after_it(void **state)
{
    struct hr_error err;
    struct scene *scene = *state;
    define(scene);
    scene_append(scene, 0, 0, 2);
    trigger(scene);
    scene_add_partitions(scene, 1);
    struct hr_cut_ref cut = CUT(1);
    struct hr_consumer *before = scene_consumer(scene, OPTIONS(consumer, .until_cut = &cut));
    scene_add_partitions(scene, 1);
    for (uint32_t i = 1; i < PARTITIONS; i++)
        scene_append(scene, i, 0, 3);
    assert_reads(before, FIRST, AT(2, 0, 0));
    trigger(scene);
    assert_ok(hr_consumer_stop_at_cut(before, CUT(2), NULL, &err));
    assert_reads(before, AT(2, 0, 0), AT(2, 3, 3));
    finish_consumer(before);

    struct hr_consumer *after =
        scene_consumer(scene, OPTIONS(consumer, .from_cut = &cut, .stop_at_end = true));
    assert_reads(after, AT(2, 0, 0), AT(2, 3, 3));
    finish_consumer(after);
}

static void a_member_keeps_its_cuts_for_the_partitions_that_come_later(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    scene_append(scene, 0, LENGTH, 2);
    assert_ok(hr_group_create(scene->admin, ORDERS, "billing", NULL, &err));
    assert_ok(hr_group_join(scene->admin, ORDERS, billing.ref, &err));
    for (uint32_t i = 0; i < PARTITIONS; i++)
        assert_ok(hr_offset_store(scene->admin, ORDERS, billing, i, 4, &err));
    struct hr_consumer *member =
        scene_consumer(scene, OPTIONS(consumer, .consumer = &billing, .commit = HR_COMMIT_MANUAL));
    assert_int_equal(scene_members(scene, billing), 2);
    assert_ok(hr_consumer_commit_cut(member, CUT(1), NULL, &err));
    uint32_t own = 0;
    for (uint32_t i = 0; i < PARTITIONS; i++)
        own += scene_offset(scene, billing, i) == NO_OFFSET;
    assert_in_range(own, 1, PARTITIONS - 1);

    assert_ok(hr_consumer_seek_to_cut(member, CUT(2), NULL, &err));
    assert_ok(hr_consumer_stop_at_cut(member, CUT(3), NULL, &err));
    assert_ok(hr_group_leave(scene->admin, ORDERS, billing.ref, &err));
    assert_reads(member, SECOND, THIRD);
    assert_ok(hr_consumer_commit_cut(member, CUT(3), NULL, &err));
    assert_stands_at(scene, billing, THIRD);
    finish_consumer(member);
}

static void a_member_that_has_stopped_takes_new_partitions_up_to_the_next_cut(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    assert_ok(hr_group_create(scene->admin, ORDERS, "billing", NULL, &err));
    assert_ok(hr_group_join(scene->admin, ORDERS, billing.ref, &err));
    struct hr_cut_ref until = CUT(2);
    struct hr_consumer *member =
        scene_consumer(scene, OPTIONS(consumer, .consumer = &billing, .until_cut = &until));
    uint64_t next[PARTITIONS] = {0};
    read_on_from(member, next);
    assert_ok(hr_group_leave(scene->admin, ORDERS, billing.ref, &err));
    assert_ok(hr_consumer_stop_at_cut(member, CUT(2), NULL, &err));
    assert_reads(member, next, SECOND);
    assert_ok(hr_consumer_stop_at_cut(member, CUT(3), NULL, &err));
    assert_reads(member, SECOND, THIRD);
    finish_consumer(member);
}

/* The server hands a partition over once all that it has sent of it is stored, or after an hour. */
static void a_member_that_has_stopped_holds_up_no_handover(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    for (uint32_t i = 0; i < PARTITIONS; i++)
        scene_append(scene, i, LENGTH, 2);
    struct hr_cut_ref until = CUT(3);
    struct hr_consumer *first =
        scene_consumer(scene, OPTIONS(consumer, .consumer = &billing, .until_cut = &until));
    assert_reads(first, FIRST, THIRD);
    assert_ok(hr_consumer_commit_cut(first, until, NULL, &err));
    scene->client = scene_connect(scene, NULL);
    struct hr_consumer *second = scene_consumer(scene, OPTIONS(consumer, .consumer = &billing));
    assert_next(second, LENGTH, 2);
    finish_consumer(second);
    finish_consumer(first);
}

static void a_cut_whose_sequel_is_gone_is_refused_and_moves_nothing(void **state)
{
    struct hr_error err;
    struct scene *scene = *state;
    assert_ok(hr_topic_delete(scene->admin, ORDERS, &err));
    assert_ok(hr_topic_create(scene->admin, hr_by_name("shop"), "orders",
                              OPTIONS(topic, .partition_count = 2, .segment_size = MIB), NULL,
                              &err));
    define(scene);
    trigger(scene);
    scene_append(scene, 0, 0, 1);
    for (uint64_t i = 0; i < 3 * MIB / sizeof(uint64_t) / NUMBERS_MAX; i++)
        scene_append(scene, 1, i * NUMBERS_MAX, NUMBERS_MAX);
    assert_ok(hr_partition_delete_segments(scene->admin, ORDERS, 1, 1, &err));

    struct hr_cut_ref from = CUT(1);
    struct hr_consumer *consumer = NULL;
    assert_status(hr_consumer_create(scene->client, ORDERS, OPTIONS(consumer, .from_cut = &from),
                                     &consumer, &err),
                  HR_CUT_UNUSABLE);
    assert_string_prefix(err.message, "cut 1 is at offset 0 of partition 1, whose messages below");
    consumer = scene_consumer(scene, OPTIONS(consumer, .from = HR_FROM_END));
    assert_status(hr_consumer_seek_to_cut(consumer, from, NULL, &err), HR_CUT_UNUSABLE);
    scene_append(scene, 0, 1, 1);
    assert_next(consumer, 1, 1);
    finish_consumer(consumer);

    consumer = scene_consumer(scene, OPTIONS(consumer, .from_cut = &from, .one_partition = true));
    assert_ok(hr_consumer_seek_to_cut(consumer, from, NULL, &err));
    assert_next(consumer, 0, 2);
    finish_consumer(consumer);
}

static void what_cannot_be_meant_is_refused(void **state)
{
    struct hr_error err;
    struct scene *scene = with_cuts(state);
    struct hr_cut_ref good = CUT(1);
    struct hr_cut_ref nameless = {NULL, 0};
    struct hr_cut_ref negative = CUT(-1);
    const struct hr_consumer_options *const bad[] = {
        OPTIONS(consumer, .from_cut = &good, .from = HR_FROM_END),
        OPTIONS(consumer, .until_cut = &good, .stop_at_end = true),
        OPTIONS(consumer, .from_cut = &good, .until_cut = &nameless),
        OPTIONS(consumer, .from_cut = &negative)};
    struct hr_consumer *consumer = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_status(hr_consumer_create(scene->client, ORDERS, bad[i], &consumer, &err),
                      HR_INVALID_ARGUMENT);
    consumer = scene_consumer(scene, NULL);
    assert_status(hr_consumer_commit_cut(consumer, good, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_consumer_seek_to_cut(NULL, good, NULL, &err), HR_INVALID_ARGUMENT);
    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    assert_status(hr_consumer_seek_to_cut(consumer, good, NULL, &err), HR_CUT_UNUSABLE);
    finish_consumer(consumer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(it_reads_exactly_what_lies_between_two_cuts),
        SCENE_TEST(a_later_end_lets_it_go_on_with_what_it_held_back),
        SCENE_TEST(an_end_that_falls_into_a_reply_loses_none_of_it),
        SCENE_TEST(no_policy_stores_more_than_the_cut_that_it_stopped_at),
        SCENE_TEST(a_seek_moves_every_partition_either_way),
        SCENE_TEST(a_committed_cut_is_where_the_next_consumer_begins),
        SCENE_TEST(a_stored_offset_wins_over_the_first_cut_unless_it_is_ignored),
        SCENE_TEST(a_partition_that_is_younger_than_the_cut_lies_after_it),
        SCENE_TEST(a_member_keeps_its_cuts_for_the_partitions_that_come_later),
        SCENE_TEST(a_member_that_has_stopped_takes_new_partitions_up_to_the_next_cut),
        SCENE_TEST(a_member_that_has_stopped_holds_up_no_handover),
        SCENE_TEST(a_cut_whose_sequel_is_gone_is_refused_and_moves_nothing),
        SCENE_TEST(what_cannot_be_meant_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
