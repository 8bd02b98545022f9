/* Consumers in a group. The server waits an hour for a handover, so none here is by its timeout. */
#include <pthread.h>

#include "client/scene.h"
#include "rig/dice.h"
#include "rig/seeds.h"

enum { PARTITIONS = 4 };

static const struct hr_consumer_ref billing = {{"billing", 0}, true};

#define MEMBER(...)                                                                          \
    OPTIONS(consumer, .consumer = &billing, .commit_interval_us = HR_UNLIMITED,              \
            .poll_interval_us = 5 * MILLISECOND_US, .retry_interval_us = 5 * MILLISECOND_US, \
            __VA_ARGS__)

/* With a client of its own, which is then the scene's. */
static struct hr_consumer *join(struct scene *scene, const struct hr_consumer_options *options)
{
    scene->client = scene_connect(scene, NULL);
    return scene_consumer(scene, options);
}

static void append_to_all(struct scene *scene, uint64_t first, size_t count)
{
    for (uint32_t i = 0; i < PARTITIONS; i++)
        scene_append(scene, i, first, count);
}

/* What all members together have read. A message's number is its offset. */
struct tally {
    uint64_t next[PARTITIONS];
    uint64_t total;
    unsigned partitions_of[2]; /* a bit for each */
};

static void take_one(struct tally *tally, struct hr_consumer *const *members, size_t index)
{
    struct hr_error err;
    const struct hr_polled_message *message = NULL;
    enum hr_status status = hr_consumer_next(members[index], 0, &message, &err);
    if (status == HR_NO_MESSAGE)
        return;
    assert_ok(status);
    assert_int_equal(number_of(message), tally->next[message->partition]++);
    tally->partitions_of[index] |= 1U << message->partition;
    tally->total++;
}

static void take_until(struct tally *tally, struct hr_consumer *const *members, size_t count,
                       uint64_t total)
{
    tally->partitions_of[0] = tally->partitions_of[1] = 0;
    for (uint64_t until_us = clock_steady_us() + PATIENCE_US; tally->total < total;) {
        uint64_t before = tally->total;
        for (size_t i = 0; i < count && tally->total < total; i++)
            take_one(tally, members, i);
        if (tally->total == before)
            scene_pause_before(until_us, "the members' messages");
    }
}

static void the_group_is_created_joined_and_left_unless_the_caller_does(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer *member = NULL;
    assert_status(
        hr_consumer_create(scene->client, ORDERS, MEMBER(.no_create_group = true), &member, &err),
        HR_GROUP_NOT_FOUND);
    member = scene_consumer(scene, MEMBER());
    assert_int_equal(scene_members(scene, billing), 1);
    finish_consumer(member);
    assert_int_equal(scene_members(scene, billing), 0);

    scene_append(scene, 0, 0, 2);
    member = scene_consumer(scene, MEMBER(.no_join = true));
    assert_no_message(member);
    assert_int_equal(scene_members(scene, billing), 0);
    assert_ok(hr_group_join(scene->client, ORDERS, billing.ref, &err));
    assert_next(member, 0, 2);
    finish_consumer(member);
    assert_int_equal(scene_members(scene, billing), 1);
}

static void a_second_member_gets_half_and_leaves_it_to_the_first(void **state)
{
    struct scene *scene = *state;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 10);
    struct hr_consumer *members[2] = {join(scene, MEMBER(.from = HR_FROM_FIRST))};
    take_until(&tally, members, 1, 40);

    members[1] = join(scene, MEMBER(.from = HR_FROM_FIRST));
    append_to_all(scene, 10, 10);
    take_until(&tally, members, 2, 80);
    assert_int_equal(__builtin_popcount(tally.partitions_of[0]), 2);
    assert_int_equal(tally.partitions_of[0] ^ tally.partitions_of[1], 0xf);

    hr_consumer_done(members[1]);
    finish_consumer(members[1]);
    append_to_all(scene, 20, 10);
    take_until(&tally, members, 1, 120);
    assert_no_message(members[0]);
    finish_consumer(members[0]);
}

static void a_handover_waits_for_the_owners_commit(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 5);
    struct hr_consumer *members[2] = {join(scene, MEMBER(.commit = HR_COMMIT_MANUAL))};
    take_until(&tally, members, 1, 20);
    members[1] = join(scene, MEMBER());
    append_to_all(scene, 5, 5);
    take_until(&tally, members, 1, 30);
    unsigned kept = tally.partitions_of[0];
    assert_no_message(members[0]);
    assert_no_message(members[1]);

    assert_ok(hr_consumer_commit(members[0], &err));
    take_until(&tally, members, 2, 40);
    assert_int_equal(tally.partitions_of[1], kept ^ 0xf);
    uint32_t moved = (uint32_t)__builtin_ctz(kept ^ 0xf);
    assert_status(hr_consumer_seek(members[0], moved, 0, &err), HR_PARTITION_NOT_OWNED);
    assert_int_not_equal(hr_consumer_store(members[0], moved, 0, &err), HR_OK);
    assert_int_equal(scene_offset(scene, billing, moved), 4);
    finish_consumer(members[0]);
    finish_consumer(members[1]);
}

static void a_refused_store_does_not_delay_a_later_handover(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 2);
    struct hr_consumer *members[2] = {join(scene, MEMBER())};
    take_until(&tally, members, 1, 8);
    assert_int_not_equal(hr_consumer_store(members[0], PARTITIONS, 0, &err), HR_OK);
    members[1] = join(scene, MEMBER());
    append_to_all(scene, 2, 2);
    take_until(&tally, members, 2, 16);
    finish_consumer(members[0]);
    finish_consumer(members[1]);
}

static void messages_that_were_skipped_do_not_delay_a_handover(void **state)
{
    struct scene *scene = *state;
    struct tally tally = {.next = {3, 3, 3, 3}};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 3);
    struct hr_consumer_options *from_now = MEMBER(.from = HR_FROM_TIME);
    from_now->position = clock_wall_us();
    struct hr_consumer *members[2] = {join(scene, from_now)};
    assert_no_message(members[0]);
    members[1] = join(scene, from_now);
    append_to_all(scene, 3, 2);
    take_until(&tally, members, 2, 8);
    finish_consumer(members[0]);
    finish_consumer(members[1]);
}

static void the_last_commits_land_before_a_busy_member_leaves(void **state)
{
    struct scene *scene = *state;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 100);
    for (unsigned round = 0; round < 9; round++) {
        struct hr_consumer *member = scene_consumer(
            scene, MEMBER(.commit = round % 3, .commit_every = 2, .batch_length = 7));
        take_until(&tally, &member, 1, tally.total + 31);
        hr_consumer_done(member);
        finish_consumer(member);
        for (uint32_t i = 0; i < PARTITIONS; i++)
            assert_int_equal(scene_offset(scene, billing, i), tally.next[i] - 1);
    }
}

static void a_member_joins_again_after_a_lost_connection_or_server(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    struct hr_consumer *member = scene_consumer(scene, MEMBER());
    for (uint64_t round = 0; round < 4; round++) {
        append_to_all(scene, 5 * round, 5);
        take_until(&tally, &member, 1, 20 * (round + 1));
        if (round < 2)
            assert_no_message(member);
        if (round % 2 == 0) {
            proxy_cut(scene->proxy);
        } else {
            server_rig_kill(&scene->rig);
            server_rig_start(&scene->rig);
        }
    }
    assert_ok(hr_consumer_commit(member, &err)); /* it has read nothing since */
    for (uint32_t i = 0; i < PARTITIONS; i++)
        assert_int_equal(scene_offset(scene, billing, i), 19);
    finish_consumer(member);
    assert_int_equal(scene_members(scene, billing), 0);
}

/* Returns a member that has processed 3 messages and stored nothing, while another has stored 8. */
static struct hr_consumer *be_overtaken(struct scene *scene)
{
    struct hr_error err;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *first =
        scene_consumer(scene, MEMBER(.commit_each_batch = true, .batch_length = 3));
    assert_next(first, 0, 3);
    proxy_cut(scene->proxy);
    await(scene_members(scene, billing) == 0);
    struct hr_consumer *heir = join(scene, MEMBER());
    assert_next(heir, 0, 8);
    assert_ok(hr_consumer_commit(heir, &err));
    finish_consumer(heir);
    hr_consumer_done(first);
    return first;
}

static void a_member_that_was_away_leaves_its_heirs_offset_alone(void **state)
{
    struct scene *scene = *state;
    finish_consumer(be_overtaken(scene));
    assert_int_equal(scene_offset(scene, billing, 0), 7);
    assert_int_equal(scene_members(scene, billing), 0);
}

static void a_member_that_was_away_goes_on_where_its_heir_stopped(void **state)
{
    struct scene *scene = *state;
    struct hr_consumer *member = be_overtaken(scene);
    /* Its store is tried again and again, and so falls due while it joins. */
    proxy_hold(scene->proxy, PROXY_OTHER);
    assert_no_message(member);
    proxy_release(scene->proxy);
    assert_next(member, 8, 2);
    finish_consumer(member);
    assert_int_equal(scene_offset(scene, billing, 0), 8);
}

static void a_close_fails_if_it_cannot_give_back_the_rest_of_a_polled_reply(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct tally tally = {.next = {0, 5}};
    scene_add_partitions(scene, 1);
    scene_append(scene, 1, 0, 5);
    struct hr_consumer *members[2] = {join(scene, MEMBER(.commit = HR_COMMIT_POLLED))};
    assert_next(members[0], 0, 2);
    await(scene_offset(scene, billing, 1) == 4);
    members[1] = join(scene, MEMBER());
    scene_append(scene, 1, 5, 2);
    take_until(&tally, &members[1], 1, 2);
    assert_ok(hr_consumer_commit(members[1], &err));
    assert_status(hr_consumer_close(members[0], &err), HR_PARTITION_NOT_OWNED);
    finish_consumer(members[1]);
}

static void a_newcomer_reads_on_when_all_died_in_a_rebalance(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct tally tally = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    append_to_all(scene, 0, 5);
    struct hr_consumer *members[2] = {scene_consumer(scene, MEMBER(.commit = HR_COMMIT_MANUAL))};
    take_until(&tally, members, 1, 20);
    members[1] = join(scene, MEMBER());
    proxy_cut(scene->proxy);
    await(scene_members(scene, billing) == 0);

    struct hr_consumer *newcomer = join(scene, MEMBER());
    tally = (struct tally){0};
    take_until(&tally, &newcomer, 1, 20);
    finish_consumer(newcomer);
    for (size_t i = 0; i < 2; i++)
        assert_ok(hr_consumer_close(members[i], &err));
}

static void a_deleted_group_is_made_again(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer *member = scene_consumer(scene, MEMBER());
    scene_append(scene, 0, 0, 2);
    assert_next(member, 0, 2);
    assert_ok(hr_group_delete(scene->admin, ORDERS, billing.ref, &err));
    scene_append(scene, 0, 2, 2);
    assert_next(member, 2, 2);
    finish_consumer(member);
    assert_int_equal(scene_offset(scene, billing, 0), 2);
}

/* Members that come and go, each on a thread. */

enum { MEMBERS = 3, CHURN_COUNT = 400 };

struct churn {
    pthread_t thread;
    struct hr_client *client;
    struct dice dice;
    atomic_uint *next; /* of each partition, and then of all */
    unsigned surprises;
    struct hr_error err;
};

static enum hr_status stay_a_while(struct churn *churn, struct hr_consumer *member)
{
    for (uint32_t turns = dice_below(&churn->dice, 120); turns > 0; turns--) {
        const struct hr_polled_message *message = NULL;
        enum hr_status status = hr_consumer_next(member, MILLISECOND_US, &message, &churn->err);
        if (status == HR_NO_MESSAGE)
            continue;
        if (status != HR_OK)
            return status;
        churn->surprises += number_of(message) != churn->next[message->partition]++;
        churn->next[PARTITIONS]++;
    }
    hr_consumer_done(member);
    churn->err.status = HR_OK;
    return HR_OK;
}

static void *come_and_go(void *context)
{
    struct churn *churn = context;
    uint64_t until_us = clock_steady_us() + 3 * PATIENCE_US;
    while (churn->next[PARTITIONS] < PARTITIONS * CHURN_COUNT && churn->err.status == HR_OK &&
           clock_steady_us() < until_us) {
        struct hr_consumer *member = NULL;
        struct hr_consumer_options *options = MEMBER(.batch_length = 5);
        /* Under HR_COMMIT_POLLED a partition moves while its messages are still handed out. */
        options->commit = dice_one_in(&churn->dice, 2) ? HR_COMMIT_PROCESSED : HR_COMMIT_DELIVERED;
        if (hr_consumer_create(churn->client, ORDERS, options, &member, &churn->err) == HR_OK)
            hr_consumer_close(member, stay_a_while(churn, member) == HR_OK ? &churn->err : NULL);
    }
    return NULL;
}

static void members_that_come_and_go_read_each_message_once(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct churn churns[MEMBERS] = {0};
    scene_add_partitions(scene, PARTITIONS - 1);
    for (size_t i = 0; i < MEMBERS; i++)
        churns[i].client = scene_connect(scene, NULL);
    struct seeds seeds = seeds_to_run(2, 50);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        atomic_uint next[PARTITIONS + 1] = {0};
        append_to_all(scene, 0, CHURN_COUNT);
        for (size_t i = 0; i < MEMBERS; i++) {
            churns[i].dice.state = seed * MEMBERS + i;
            churns[i].next = next;
            assert_int_equal(pthread_create(&churns[i].thread, NULL, come_and_go, &churns[i]), 0);
        }
        for (size_t i = 0; i < MEMBERS; i++)
            pthread_join(churns[i].thread, NULL);
        for (size_t i = 0; i < MEMBERS; i++) {
            assert_status_of(churns[i].err, churns[i].err.status, HR_OK);
            assert_int_equal(churns[i].surprises, 0);
        }
        assert_int_equal(next[PARTITIONS], PARTITIONS * CHURN_COUNT);
        assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(the_group_is_created_joined_and_left_unless_the_caller_does),
        BOTH_TESTS(a_second_member_gets_half_and_leaves_it_to_the_first),
        BOTH_TESTS(a_handover_waits_for_the_owners_commit),
        BOTH_TESTS(a_refused_store_does_not_delay_a_later_handover),
        SCENE_TEST(messages_that_were_skipped_do_not_delay_a_handover),
        BOTH_TESTS(the_last_commits_land_before_a_busy_member_leaves),
        BOTH_TESTS(a_member_joins_again_after_a_lost_connection_or_server),
        BOTH_TESTS(a_member_that_was_away_leaves_its_heirs_offset_alone),
        BOTH_TESTS(a_member_that_was_away_goes_on_where_its_heir_stopped),
        SCENE_TEST(a_close_fails_if_it_cannot_give_back_the_rest_of_a_polled_reply),
        SCENE_TEST(a_newcomer_reads_on_when_all_died_in_a_rebalance),
        BOTH_TESTS(a_deleted_group_is_made_again),
        SCENE_TEST(members_that_come_and_go_read_each_message_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
