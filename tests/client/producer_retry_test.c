/* Retries, and that they leave one copy of each message whatever becomes of the connection. */
#include <pthread.h>
#include <unistd.h>

#include "client/scene.h"
#include "rig/dice.h"
#include "rig/seeds.h"

#define TIRELESS .retries = HR_UNLIMITED, .retry_interval_us = HR_ZERO

static void a_request_has_as_many_retries_as_were_set(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    static const struct {
        uint64_t retries, attempts;
    } cases[] = {{0, 4}, {HR_ZERO, 1}, {1, 2}, {7, 8}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_producer *producer = scene_producer(
            scene, OPTIONS(producer, .retries = cases[i].retries, .retry_interval_us = HR_ZERO));
        uint64_t before = scene_requests(scene, PROXY_SEND);
        proxy_spoil(scene->proxy, PROXY_SEND, PROXY_DENY, 2 * cases[i].attempts - 1);
        assert_status(send_numbers(producer, 99, 1, NULL, NULL, &err), HR_DENIED);
        assert_int_equal(scene_requests(scene, PROXY_SEND) - before, cases[i].attempts);
        send_each(producer, i, 1); /* at its last attempt */
        assert_int_equal(scene_requests(scene, PROXY_SEND) - before, 2 * cases[i].attempts);
        finish_producer(producer);
    }
    assert_stored(scene, ORDERS, 0, 0, ARRAY_LENGTH(cases));
}

static void the_first_retry_comes_at_once_and_later_ones_at_the_interval(void **state)
{
    struct scene *scene = *state;
    static const struct {
        uint64_t interval_us, refusals, least_us;
    } cases[] = {
        {HOUR_US, 1, 0}, {50 * MILLISECOND_US, 3, 100 * MILLISECOND_US}, {0, 2, SECOND_US}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_producer *producer =
            scene_producer(scene, OPTIONS(producer, .retry_interval_us = cases[i].interval_us));
        proxy_spoil(scene->proxy, PROXY_SEND, PROXY_DENY, cases[i].refusals);
        uint64_t began_us = clock_steady_us();
        send_each(producer, i, 1);
        assert_true(clock_steady_us() - began_us >= cases[i].least_us);
        finish_producer(producer);
    }
}

static void a_topic_that_appears_late_gets_its_messages(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_topic_ref late = REFUNDS;
    struct hr_producer *producer = scene_producer(
        scene, BACKGROUND(.retries = HR_UNLIMITED, .retry_interval_us = 5 * MILLISECOND_US));
    uint64_t before = proxy_counts(scene->proxy).all_requests;
    assert_ok(send_numbers(producer, 0, 5, OPTIONS(producer_send, .topic = &late), NULL, &err));
    await(proxy_counts(scene->proxy).all_requests > before + 5);
    scene_add_topic(scene, "refunds", 1);
    finish_producer(producer);
    assert_stored(scene, REFUNDS, 0, 0, 5);
}

static void waiting_for_a_connection_takes_no_retry(void **state)
{
    struct scene *scene = *state;
    struct reply reply = {0};
    scene->client = scene_connect(scene, OPTIONS(client, .reconnect_interval_us = MILLISECOND_US));
    struct hr_producer *producer =
        scene_producer(scene, OPTIONS(producer, .retries = 1, .retry_interval_us = HR_ZERO));
    proxy_hold(scene->proxy, PROXY_SEND);
    send_numbers_async(producer, 0, 3, &reply);
    await(scene_requests(scene, PROXY_SEND) == 1);
    proxy_set_down(scene->proxy, true); /* that takes the only retry */
    await(proxy_counts(scene->proxy).connections > 20);
    proxy_release(scene->proxy);
    proxy_set_down(scene->proxy, false);
    assert_reply(&reply, HR_OK);
    assert_stored(scene, ORDERS, 0, 0, 3);
    finish_producer(producer);
}

static void a_server_that_stays_away_fails_the_whole_queue_in_one_timeout(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { PARTITIONS = 4000 }; /* a timeout for each would outlast the alarm */
    struct hr_report *report = NULL;
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    struct hr_producer *producer = scene_producer(scene, BACKGROUND(TIRELESS, .batch_length = 100));
    struct hr_producer *hasty = scene_producer(scene, OPTIONS(producer, .retries = HR_ZERO));
    proxy_set_down(scene->proxy, true);
    assert_status(hr_ping(scene->client, &err), HR_NOT_CONNECTED);
    assert_status(send_numbers(hasty, 0, 1, NULL, NULL, &err), HR_NOT_CONNECTED);
    uint64_t began_us = clock_steady_us();
    for (uint32_t i = 0; i < PARTITIONS; i++)
        assert_ok(send_numbers(
            producer, i, 1, OPTIONS(producer_send, .partitioning = TO_PARTITION(i)), NULL, &err));
    assert_status(hr_producer_flush(producer, &report, &err), HR_NOT_CONNECTED);
    assert_true(clock_steady_us() - began_us >= SHORT_TIMEOUT_US);
    assert_int_equal(report->failed_count, PARTITIONS);
    assert_int_equal(report->uncertain_count, 0);
    hr_report_free(report);

    proxy_set_down(scene->proxy, false);
    await(hr_ping(scene->client, NULL) == HR_OK);
    send_each(producer, 0, 3);
    finish_producer(producer);
    finish_producer(hasty);
    assert_stored(scene, ORDERS, 0, 0, 3);
}

static void a_retry_after_any_bad_reply_gets_the_first_attempts_receipt(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_add_partitions(scene, 2);
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    struct hr_producer *producer = scene_producer(scene, OPTIONS(producer, TIRELESS));
    uint64_t count = 0;
    for (unsigned fault = PROXY_LOSE_REPLY; fault <= PROXY_MISNUMBER_REPLY; fault++, count++) {
        struct hr_report *report = NULL;
        uint64_t before = scene_requests(scene, PROXY_SEND);
        proxy_spoil(scene->proxy, PROXY_SEND, fault, 1);
        assert_ok(send_numbers(producer, count, 1, NULL, &report, &err));
        assert_true(scene_requests(scene, PROXY_SEND) >= before + 2);
        assert_int_equal(report->receipts[0].first_offset, count / 3);
        assert_int_equal(scene_count(scene, ORDERS), count + 1);
        hr_report_free(report);
    }
    finish_producer(producer);
}

static void iggys_own_server_stores_a_retry_again(void **state)
{
    struct scene *scene = *state;
    struct hr_producer *producer = scene_producer(scene, NULL);
    proxy_spoil(scene->proxy, PROXY_SEND, PROXY_LOSE_REPLY, 1);
    send_each(producer, 0, 1);
    finish_producer(producer);
    assert_int_equal(scene_count(scene, ORDERS), 2);
}

static void an_attempt_that_turns_up_late_is_not_stored(void **state)
{
    struct scene *scene = *state;
    struct hr_producer *producer = scene_producer(scene, NULL);
    proxy_spoil(scene->proxy, PROXY_SEND, PROXY_STRAND, 1);
    send_each(producer, 0, 3);
    proxy_release(scene->proxy);
    await(proxy_counts(scene->proxy).replies[PROXY_SEND] == 4);
    send_each(producer, 3, 1);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 4);
}

static void a_server_knows_a_retry_after_it_was_killed_or_stopped(void **state)
{
    struct scene *scene = *state;
    struct hr_producer *producer = scene_producer(scene, NULL);
    for (uint64_t i = 0; i < 2; i++) {
        struct reply reply = {0};
        proxy_spoil(scene->proxy, PROXY_SEND, PROXY_SWALLOW_REPLY, 1);
        send_numbers_async(producer, 5 * i, 5, &reply);
        await(proxy_counts(scene->proxy).replies[PROXY_SEND] == 2 * i + 1);
        (i == 0 ? server_rig_kill : server_rig_stop)(&scene->rig);
        server_rig_start(&scene->rig);
        assert_int_equal(assert_reply(&reply, HR_OK).committed_count, 5);
    }
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 10);
}

/* Seeded runs. A thread sends to two partitions of five topics, a sequence to each. */

enum { TOPICS = 5, SEQUENCES = 2 * TOPICS };
static const char *const names[TOPICS] = {"a", "b", "c", "d", "e"};

struct load {
    pthread_t thread;
    struct hr_producer *producer;
    struct dice dice;
    uint64_t counts[SEQUENCES];
    atomic_bool must_stop;
    struct hr_error err;
};

static void *send_until_stopped(void *context)
{
    struct load *load = context;
    while (!load->must_stop && load->err.status == HR_OK) {
        uint32_t sequence = dice_below(&load->dice, SEQUENCES);
        uint32_t count = 1 + dice_below(&load->dice, 8);
        struct hr_topic_ref topic = hr_topic_by_name("shop", names[sequence / 2]);
        struct hr_producer_send_options *where =
            OPTIONS(producer_send, .topic = &topic, .partitioning = TO_PARTITION(sequence % 2));
        if (send_numbers(load->producer, load->counts[sequence], count, where, NULL, &load->err) ==
            HR_OK)
            load->counts[sequence] += count;
    }
    return NULL;
}

static void lose_requests_and_replies(struct scene *scene, struct dice *dice)
{
    uint64_t enough = proxy_counts(scene->proxy).faults + 15;
    proxy_lose_at_random(scene->proxy, PROXY_SEND, 8, dice_next(dice));
    await(proxy_counts(scene->proxy).faults >= enough);
    proxy_lose_at_random(scene->proxy, PROXY_SEND, 0, 0);
}

static void kill_the_server(struct scene *scene, struct dice *dice)
{
    for (int kills = 0; kills < 3; kills++) {
        uint64_t enough = scene_requests(scene, PROXY_SEND) + 1 + dice_below(dice, 60);
        await(scene_requests(scene, PROXY_SEND) >= enough);
        usleep(dice_below(dice, 500));
        server_rig_kill(&scene->rig);
        server_rig_start(&scene->rig);
    }
}

static void run_seeds(struct scene *scene, void (*disturb)(struct scene *scene, struct dice *dice))
{
    const struct hr_producer_options *modes[] = {OPTIONS(producer, TIRELESS, .batch_length = 3),
                                                 BACKGROUND(TIRELESS, .shards = 8,
                                                            .max_in_flight = 5, .batch_length = 4,
                                                            .max_buffer_size = 16 * KIB)};
    struct load load = {0};
    for (size_t i = 0; i < TOPICS; i++)
        scene_add_topic(scene, names[i], 2);
    scene->client =
        scene_connect(scene, OPTIONS(client, .reconnect_interval_us = 5 * MILLISECOND_US));
    struct seeds seeds = seeds_to_run(2, 30);
    for (uint64_t run = 2 * seeds.first; run <= 2 * seeds.last + 1; run++) {
        struct dice dice = {run};
        load.producer = scene_producer(scene, modes[run % 2]);
        load.dice.state = dice_next(&dice);
        load.must_stop = false;
        assert_int_equal(pthread_create(&load.thread, NULL, send_until_stopped, &load), 0);
        disturb(scene, &dice);
        load.must_stop = true;
        pthread_join(load.thread, NULL);
        assert_status_of(load.err, load.err.status, HR_OK);
        finish_producer(load.producer);
        for (uint32_t i = 0; i < SEQUENCES; i++)
            assert_stored(scene, hr_topic_by_name("shop", names[i / 2]), i % 2, 0, load.counts[i]);
    }
}

static void lost_requests_and_replies_leave_one_copy_in_order(void **state)
{
    run_seeds(*state, lose_requests_and_replies);
}

static void kills_leave_one_copy_in_order(void **state)
{
    run_seeds(*state, kill_the_server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_request_has_as_many_retries_as_were_set),
        SCENE_TEST(the_first_retry_comes_at_once_and_later_ones_at_the_interval),
        BOTH_TESTS(a_topic_that_appears_late_gets_its_messages),
        SCENE_TEST(waiting_for_a_connection_takes_no_retry),
        SCENE_TEST(a_server_that_stays_away_fails_the_whole_queue_in_one_timeout),
        SCENE_TEST(a_retry_after_any_bad_reply_gets_the_first_attempts_receipt),
        IGGY_TEST(iggys_own_server_stores_a_retry_again),
        SCENE_TEST(an_attempt_that_turns_up_late_is_not_stored),
        SCENE_TEST(a_server_knows_a_retry_after_it_was_killed_or_stopped),
        SCENE_TEST(lost_requests_and_replies_leave_one_copy_in_order),
        SCENE_TEST(kills_leave_one_copy_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
