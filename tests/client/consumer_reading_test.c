/* Where a consumer begins and ends, how it waits, and what it carries on through. */
#include <pthread.h>

#include "client/scene.h"
#include "rig/seeds.h"

#define QUICK .poll_interval_us = 5 * MILLISECOND_US, .retry_interval_us = 5 * MILLISECOND_US

static const struct hr_consumer_ref reader = {{"reader", 0}, false};

static enum hr_status next_status(struct hr_consumer *consumer, struct hr_error *err)
{
    const struct hr_polled_message *message = NULL;
    return hr_consumer_next(consumer, PATIENCE_US, &message, err);
}

/* Returns once the server has been asked for messages that it does not have. */
static void leave_asking(struct scene *scene, struct hr_consumer *consumer)
{
    uint64_t before = scene_requests(scene, PROXY_POLL);
    assert_no_message(consumer);
    await(scene_requests(scene, PROXY_POLL) > before);
}

static void bad_options_and_missing_topics_make_no_consumer(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer *consumer = NULL;
    struct hr_consumer_ref group = {hr_by_name("billing"), true};
    /* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): they are meant to be bad */
    const struct hr_consumer_options *bad[] = {
        OPTIONS(consumer, .from = HR_FROM_END + 1),
        OPTIONS(consumer, .commit = HR_COMMIT_MANUAL + 1),
        OPTIONS(consumer, .partition = 1),
        OPTIONS(consumer, .consumer = &group, .one_partition = true),
        OPTIONS(consumer, .from = HR_FROM_END, .position = 1),
        OPTIONS(consumer, .batch_length = HR_ZERO),
        OPTIONS(consumer, .consumer = &(struct hr_consumer_ref){hr_by_name(""), false}),
    };
    /* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
    uint64_t before = proxy_counts(scene->proxy).all_requests;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_status(hr_consumer_create(scene->client, ORDERS, bad[i], &consumer, &err),
                      HR_INVALID_ARGUMENT);
    assert_int_equal(proxy_counts(scene->proxy).all_requests, before);
    assert_status(hr_consumer_create(scene->client, REFUNDS, NULL, &consumer, &err),
                  HR_TOPIC_NOT_FOUND);
    assert_status(hr_consumer_create(scene->client, ORDERS,
                                     OPTIONS(consumer, .one_partition = true, .partition = 1),
                                     &consumer, &err),
                  HR_PARTITION_NOT_FOUND);
    assert_status(hr_consumer_create(scene_new_client(scene, NULL), ORDERS, NULL, &consumer, &err),
                  HR_NOT_CONNECTED);
    assert_null(consumer);
    assert_ok(hr_consumer_close(NULL, &err));
}

static void partitions_take_turns_and_each_keeps_its_order(void **state)
{
    struct scene *scene = *state;
    scene_add_partitions(scene, 2);
    for (uint32_t i = 0; i < 3; i++)
        scene_append(scene, i, 100 * i, 20);
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, .batch_length = 5));
    for (uint64_t i = 0; i < 60; i++) {
        const struct hr_polled_message *message = next_message(consumer);
        assert_int_equal(message->partition, i / 5 % 3);
        assert_int_equal(message->offset, i / 15 * 5 + i % 5);
        assert_int_equal(number_of(message), 100 * message->partition + message->offset);
    }
    assert_no_message(consumer);
    finish_consumer(consumer);

    consumer = scene_consumer(scene, OPTIONS(consumer, .one_partition = true, .partition = 1));
    assert_next(consumer, 100, 20);
    assert_no_message(consumer);
    finish_consumer(consumer);
}

static uint64_t append_time_of(struct scene *scene, uint64_t offset)
{
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, .position = offset));
    uint64_t time_us = next_message(consumer)->append_time_us;
    finish_consumer(consumer);
    return time_us;
}

static void it_begins_where_it_is_told_unless_an_offset_is_stored(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_append(scene, 0, 0, 6);
    scene_append(scene, 0, 6, 4);
    assert_ok(hr_offset_store(scene->admin, ORDERS, reader, 0, 1, &err));
    const struct {
        enum hr_poll_from from;
        uint64_t position, expected;
    } cases[] = {{HR_FROM_OFFSET, 0, 0},
                 {HR_FROM_OFFSET, 4, 4},
                 {HR_FROM_FIRST, 0, 0},
                 {HR_FROM_LAST, 0, 7},
                 {HR_FROM_TIME, append_time_of(scene, 6), 6}};
    for (size_t i = 0; i < 3 * ARRAY_LENGTH(cases); i++) {
        struct hr_consumer *consumer = scene_consumer(
            scene, OPTIONS(consumer, .from = cases[i / 3].from, .position = cases[i / 3].position,
                           .batch_length = 3, .consumer = i % 3 > 0 ? &reader : NULL,
                           .ignore_stored = i % 3 == 2, .commit = HR_COMMIT_MANUAL));
        assert_next(consumer, i % 3 == 1 ? 2 : cases[i / 3].expected, 2);
        finish_consumer(consumer);
    }
}

static void it_can_begin_at_what_is_yet_to_come(void **state)
{
    struct scene *scene = *state;
    for (uint64_t count = 0; count < 6; count += 3) {
        struct hr_consumer *at_end = scene_consumer(scene, OPTIONS(consumer, .from = HR_FROM_END));
        struct hr_consumer *from_now = scene_consumer(
            scene, OPTIONS(consumer, .from = HR_FROM_TIME, .position = clock_wall_us()));
        struct hr_consumer *ahead = scene_consumer(scene, OPTIONS(consumer, .position = count + 2));
        assert_no_message(ahead);
        scene_append(scene, 0, count, 3);
        assert_next(at_end, count, 3);
        assert_next(from_now, count, 3);
        assert_next(ahead, count + 2, 1);
        finish_consumer(at_end);
        finish_consumer(from_now);
        finish_consumer(ahead);
    }
}

static void it_stops_at_the_end_that_it_found(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_add_partitions(scene, 2);
    scene_append(scene, 1, 0, 5);
    scene_append(scene, 2, 5, 1);
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, .stop_at_end = true));
    for (uint32_t i = 0; i < 3; i++)
        scene_append(scene, i, 50, 2);
    assert_next(consumer, 0, 6);
    assert_status(next_status(consumer, &err), HR_END_REACHED);
    assert_status(next_status(consumer, &err), HR_END_REACHED);
    assert_ok(hr_consumer_seek(consumer, 1, 3, &err));
    assert_next(consumer, 3, 2);
    assert_status(next_status(consumer, &err), HR_END_REACHED);
    finish_consumer(consumer);
}

static void a_seek_drops_the_reply_in_hand_and_the_one_awaited(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint64_t offset = 0;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *consumer = scene_consumer(scene, NULL);
    assert_false(hr_consumer_last_read(consumer, 0, &offset));
    assert_next(consumer, 0, 2);
    const struct hr_polled_message *in_hand = next_message(consumer);
    assert_true(hr_consumer_last_read(consumer, 0, &offset));
    assert_int_equal(offset, 2);
    assert_ok(hr_consumer_seek(consumer, 0, 8, &err));
    linger();
    assert_int_equal(number_of(in_hand), 2);
    assert_next(consumer, 8, 2);
    leave_asking(scene, consumer);
    assert_ok(hr_consumer_seek(consumer, 0, 1, &err));
    assert_next(consumer, 1, 9);

    assert_ok(hr_consumer_seek(consumer, 0, 12, &err));
    leave_asking(scene, consumer);
    scene_append(scene, 0, 10, 4);
    assert_next(consumer, 12, 2);
    assert_status(hr_consumer_seek(consumer, 1, 0, &err), HR_PARTITION_NOT_OWNED);
    finish_consumer(consumer);
}

/* Waiting. */

static void it_reads_only_when_asked_and_one_request_waits_for_a_message(void **state)
{
    struct scene *scene = *state;
    scene_add_partitions(scene, 9);
    struct hr_consumer *consumer = scene_consumer(
        scene, OPTIONS(consumer, .poll_interval_us = HOUR_US, .retry_interval_us = HOUR_US));
    uint64_t before = proxy_counts(scene->proxy).all_requests;
    linger();
    assert_int_equal(proxy_counts(scene->proxy).all_requests, before);
    for (int i = 0; i < 3; i++)
        assert_no_message(consumer);
    scene_append(scene, 7, 0, 2);
    assert_next(consumer, 0, 2);
    linger();
    assert_int_equal(proxy_counts(scene->proxy).all_requests, before + 1);
    finish_consumer(consumer);
}

static void iggys_own_server_is_asked_at_the_interval(void **state)
{
    struct scene *scene = *state;
    struct hr_consumer *consumer = scene_consumer(scene, NULL);
    uint64_t began_us = clock_steady_us();
    assert_no_message(consumer);
    await(scene_requests(scene, PROXY_POLL) >= 5);
    assert_true(clock_steady_us() - began_us >= 4 * 50 * MILLISECOND_US);
    finish_consumer(consumer);
}

static void a_waiting_consumer_outlasts_the_timeout_and_blocks_nobody(void **state)
{
    struct scene *scene = *state;
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    struct hr_consumer *consumers[] = {scene_consumer(scene, NULL), scene_consumer(scene, NULL)};
    for (size_t i = 0; i < 6; i++)
        assert_no_message(consumers[i % 2]);
    struct hr_producer *producer = scene_producer(scene, NULL);
    send_each(producer, 0, 3);
    finish_producer(producer);
    for (size_t i = 0; i < 2; i++) {
        assert_next(consumers[i], 0, 3);
        finish_consumer(consumers[i]);
    }
    assert_int_equal(proxy_counts(scene->proxy).connections, 2);
}

static void closing_leaves_no_request_with_the_server(void **state)
{
    struct scene *scene = *state;
    for (int i = 0; i < 100; i++) {
        const struct hr_polled_message *message = NULL;
        struct hr_consumer *consumer = scene_consumer(scene, NULL);
        assert_int_equal(hr_consumer_next(consumer, (uint64_t)i * 10, &message, NULL),
                         HR_NO_MESSAGE);
        finish_consumer(consumer);
    }
    assert_int_equal(hr_ping(scene->client, NULL), HR_OK);
    struct proxy_counts counts = proxy_counts(scene->proxy);
    await(proxy_counts(scene->proxy).replies[PROXY_POLL] == counts.requests[PROXY_POLL]);
}

struct waiter {
    struct hr_consumer *consumer;
    atomic_uint calls, read, surprises;
    _Atomic enum hr_status status;
};

static void *wait_for_ever(void *context)
{
    struct waiter *waiter = context;
    const struct hr_polled_message *message = NULL;
    waiter->status = hr_consumer_next(waiter->consumer, HR_UNLIMITED, &message, NULL);
    return NULL;
}

static void an_interrupt_ends_one_wait(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct waiter waiter = {.consumer = scene_consumer(scene, NULL)};
    pthread_t thread;
    uint64_t before = scene_requests(scene, PROXY_POLL);
    assert_int_equal(pthread_create(&thread, NULL, wait_for_ever, &waiter), 0);
    await(scene_requests(scene, PROXY_POLL) > before);
    hr_consumer_interrupt(waiter.consumer);
    pthread_join(thread, NULL);
    assert_int_equal(waiter.status, HR_CANCELLED);

    scene_append(scene, 0, 0, 2);
    assert_next(waiter.consumer, 0, 1);
    hr_consumer_interrupt(waiter.consumer);
    assert_next(waiter.consumer, 1, 1);
    assert_status(next_status(waiter.consumer, &err), HR_CANCELLED);
    assert_no_message(waiter.consumer);
    finish_consumer(waiter.consumer);
}

static void read_on(void *context)
{
    struct waiter *waiter = context;
    struct hr_consumer *consumer = waiter->consumer;
    const struct hr_polled_message *message = NULL;
    waiter->surprises += hr_consumer_next(consumer, 1, &message, NULL) != HR_WOULD_BLOCK;
    waiter->surprises += hr_consumer_commit(consumer, NULL) != HR_WOULD_BLOCK;
    waiter->surprises += hr_consumer_close(consumer, NULL) != HR_WOULD_BLOCK;
    while ((waiter->status = hr_consumer_next(consumer, 0, &message, NULL)) == HR_OK)
        waiter->surprises += number_of(message) != waiter->read++;
    if (waiter->status == HR_NO_MESSAGE)
        waiter->surprises += hr_consumer_wait_async(consumer, read_on, waiter, NULL) != HR_OK;
    waiter->calls++;
}

static void an_event_loop_is_called_back_for_messages_and_at_the_close(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct waiter waiter = {.consumer =
                                scene_consumer(scene, OPTIONS(consumer, QUICK, .consumer = &reader,
                                                              .batch_length = 4))};
    assert_no_message(waiter.consumer);
    assert_ok(hr_consumer_wait_async(waiter.consumer, read_on, &waiter, &err));
    assert_status(hr_consumer_wait_async(waiter.consumer, read_on, &waiter, &err), HR_IN_USE);
    linger();
    assert_int_equal(waiter.calls, 0);
    scene_append(scene, 0, 0, 12);
    await(waiter.calls == 3);
    assert_int_equal(waiter.read, 12);
    finish_consumer(waiter.consumer);
    assert_int_equal(waiter.calls, 4);
    assert_int_equal(waiter.status, HR_CANCELLED);
    assert_int_equal(waiter.surprises, 0);
    assert_int_equal(scene_offset(scene, reader, 0), 11);
}

/* Changes under it. */

static void a_new_partition_is_read_from_its_beginning(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer_ref group = {hr_by_name("billing"), true};
    struct hr_consumer *consumers[] = {
        scene_consumer(scene, OPTIONS(consumer, QUICK, .from = HR_FROM_END)),
        scene_consumer(scene, OPTIONS(consumer, QUICK, .from = HR_FROM_END, .consumer = &group))};
    scene_add_partitions(scene, 1);
    scene_append(scene, 1, 0, 3);
    for (size_t i = 0; i < 2; i++)
        assert_next(consumers[i], 0, 3);
    assert_ok(hr_partitions_delete(scene->admin, ORDERS, 1, &err));
    scene_append(scene, 0, 3, 3);
    for (size_t i = 0; i < 2; i++) {
        assert_next(consumers[i], 3, 3);
        assert_no_message(consumers[i]);
    }
    scene_add_partitions(scene, 1);
    scene_append(scene, 1, 6, 5);
    for (size_t i = 0; i < 2; i++) {
        assert_next(consumers[i], 6, 5);
        finish_consumer(consumers[i]);
    }
}

static void after_a_purge_it_begins_anew(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer *consumer =
        scene_consumer(scene, OPTIONS(consumer, QUICK, .consumer = &reader));
    static const size_t counts[] = {5, 2, 2, 9, 1, 1, 3};
    uint64_t number = 0;
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(counts); i++) {
        size_t count = counts[i % ARRAY_LENGTH(counts)];
        scene_append(scene, 0, number, count);
        assert_next(consumer, number, count);
        number += count;
        const struct hr_polled_message *message = NULL;
        if (i >= ARRAY_LENGTH(counts))
            assert_status(hr_consumer_next(consumer, 0, &message, &err), HR_NO_MESSAGE);
        assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    }
    assert_no_message(consumer);
    finish_consumer(consumer);
}

static void a_partition_that_has_shrunk_tells_of_a_purge(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, QUICK));
    scene_append(scene, 0, 0, 5);
    assert_next(consumer, 0, 5);
    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    scene_append(scene, 0, 5, 3);
    assert_next(consumer, 5, 3);

    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    uint64_t before = scene_requests(scene, PROXY_POLL);
    assert_no_message(consumer);
    await(scene_requests(scene, PROXY_POLL) >= before + 2);
    scene_append(scene, 0, 8, 9);
    assert_next(consumer, 8, 9);
    finish_consumer(consumer);
}

static void a_deleted_topic_is_an_error_until_there_is_a_new_one(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_append(scene, 0, 0, 3);
    struct hr_consumer *consumer =
        scene_consumer(scene, OPTIONS(consumer, QUICK, .consumer = &reader));
    assert_next(consumer, 0, 3);
    leave_asking(scene, consumer);
    assert_ok(hr_topic_delete(scene->admin, ORDERS, &err));
    assert_status(next_status(consumer, &err), HR_TOPIC_NOT_FOUND);
    assert_status(next_status(consumer, &err), HR_TOPIC_NOT_FOUND);
    scene_add_topic(scene, "orders", 1);
    scene_append(scene, 0, 3, 5);
    assert_next(consumer, 3, 5);
    finish_consumer(consumer);
}

/* Faults. */

static void lost_connections_and_kills_repeat_and_skip_nothing(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { COUNT = 300 };
    scene->client = scene_connect(scene, OPTIONS(client, .reconnect_interval_us = MILLISECOND_US));
    struct seeds seeds = seeds_to_run(1, 30);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct hr_consumer *consumer =
            scene_consumer(scene, OPTIONS(consumer, QUICK, .consumer = &reader, .batch_length = 3,
                                          .commit_each_batch = true));
        proxy_lose_at_random(scene->proxy, PROXY_POLL, 12, seed);
        for (uint64_t first = 0; first < COUNT; first += COUNT / 3) {
            scene_append(scene, 0, first, COUNT / 3);
            assert_next(consumer, first, COUNT / 3);
            assert_no_message(consumer);
            server_rig_kill(&scene->rig);
            server_rig_start(&scene->rig);
        }
        proxy_lose_at_random(scene->proxy, PROXY_POLL, 0, 0);
        assert_no_message(consumer);
        finish_consumer(consumer);
        assert_int_equal(scene_offset(scene, reader, 0), COUNT - 1);
        assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    }
    assert_true(proxy_counts(scene->proxy).faults > 0);
}

static void a_bad_reply_is_an_error_that_loses_nothing(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    static const struct {
        enum proxy_fault fault;
        enum hr_status status;
    } cases[] = {{PROXY_DENY, HR_DENIED},
                 {PROXY_DAMAGE_REPLY, HR_BAD_MESSAGE_CHECKSUM},
                 {PROXY_SHORTEN_REPLY, HR_MALFORMED},
                 {PROXY_INFLATE_REPLY, HR_MALFORMED},
                 {PROXY_MISNUMBER_REPLY, HR_MALFORMED},
                 {PROXY_STALL_REPLY, HR_TIMEOUT}};
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US,
                                                 .heartbeat_interval_us = 50 * MILLISECOND_US));
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, QUICK));
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        scene_append(scene, 0, 2 * i, 2);
        proxy_spoil(scene->proxy, PROXY_POLL, cases[i].fault, 1);
        assert_status(next_status(consumer, &err), cases[i].status);
        assert_next(consumer, 2 * i, 2);
    }
    finish_consumer(consumer);

    consumer = scene_consumer(scene, OPTIONS(consumer, .skip_checksums = true, .batch_length = 1));
    proxy_spoil(scene->proxy, PROXY_POLL, PROXY_DAMAGE_REPLY, 1);
    assert_int_not_equal(number_of(next_message(consumer)), 0);
    finish_consumer(consumer);
}

static void a_server_that_is_silent_away_or_always_cut_off_is_an_error(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US,
                                                 .heartbeat_interval_us = 50 * MILLISECOND_US,
                                                 .reconnect_interval_us = MILLISECOND_US));
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, QUICK));
    leave_asking(scene, consumer);
    server_rig_freeze(&scene->rig);
    assert_status(next_status(consumer, &err), HR_TIMEOUT);
    server_rig_kill(&scene->rig);
    assert_status(next_status(consumer, &err), HR_NOT_CONNECTED);
    server_rig_start(&scene->rig);
    await(hr_ping(scene->client, NULL) == HR_OK);
    proxy_spoil(scene->proxy, PROXY_POLL, PROXY_LOSE_REQUEST, UINT64_MAX);
    assert_status(next_status(consumer, &err), HR_DISCONNECTED);
    proxy_spoil(scene->proxy, PROXY_POLL, PROXY_NO_FAULT, 0);
    scene_append(scene, 0, 0, 3);
    assert_next(consumer, 0, 3);
    finish_consumer(consumer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(bad_options_and_missing_topics_make_no_consumer),
        BOTH_TESTS(partitions_take_turns_and_each_keeps_its_order),
        BOTH_TESTS(it_begins_where_it_is_told_unless_an_offset_is_stored),
        BOTH_TESTS(it_can_begin_at_what_is_yet_to_come),
        BOTH_TESTS(it_stops_at_the_end_that_it_found),
        BOTH_TESTS(a_seek_drops_the_reply_in_hand_and_the_one_awaited),
        SCENE_TEST(it_reads_only_when_asked_and_one_request_waits_for_a_message),
        IGGY_TEST(iggys_own_server_is_asked_at_the_interval),
        SCENE_TEST(a_waiting_consumer_outlasts_the_timeout_and_blocks_nobody),
        SCENE_TEST(closing_leaves_no_request_with_the_server),
        SCENE_TEST(an_interrupt_ends_one_wait),
        BOTH_TESTS(an_event_loop_is_called_back_for_messages_and_at_the_close),
        BOTH_TESTS(a_new_partition_is_read_from_its_beginning),
        SCENE_TEST(after_a_purge_it_begins_anew),
        IGGY_TEST(a_partition_that_has_shrunk_tells_of_a_purge),
        BOTH_TESTS(a_deleted_topic_is_an_error_until_there_is_a_new_one),
        BOTH_TESTS(lost_connections_and_kills_repeat_and_skip_nothing),
        BOTH_TESTS(a_bad_reply_is_an_error_that_loses_nothing),
        BOTH_TESTS(a_server_that_is_silent_away_or_always_cut_off_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
