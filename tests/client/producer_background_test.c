/* The background mode: triggers, shards, the buffer and back-pressure. */
#include <time.h>

#include "client/scene.h"

#define HELD_BACK(...) BACKGROUND(.linger_us = HOUR_US, __VA_ARGS__)

static enum hr_status try_number(struct hr_producer *producer, uint64_t number,
                                 struct hr_error *err)
{
    struct numbers numbers;
    return hr_producer_try_send(producer, numbers_fill(&numbers, number, 1), 1, NULL, err);
}

/* The send with this number is the first that flushes. */
static void assert_flushed_at(struct scene *scene, const struct hr_producer_options *options,
                              size_t count)
{
    uint64_t requests = scene_requests(scene, PROXY_SEND);
    uint64_t first = scene_count(scene, ORDERS);
    struct hr_producer *producer = scene_producer(scene, options);
    send_each(producer, first, count - 1);
    linger();
    assert_int_equal(scene_requests(scene, PROXY_SEND), requests);
    send_each(producer, first + count - 1, 1);
    await(scene_count(scene, ORDERS) == first + count);
    finish_producer(producer);
    assert_int_equal(scene_requests(scene, PROXY_SEND), requests + 1);
    assert_stored(scene, ORDERS, 0, 0, first + count);
}

static void a_number_of_sends_flushes(void **state)
{
    assert_flushed_at(*state, HELD_BACK(.batch_length = 5), 5);
    assert_flushed_at(*state, HELD_BACK(), 1000);
}

static void a_cost_flushes(void **state)
{
    assert_flushed_at(*state, HELD_BACK(.batch_size = 5 * SEND_COST), 5);
    assert_flushed_at(*state, HELD_BACK(.batch_size = 5 * SEND_COST + 1), 6);
    assert_flushed_at(*state, HELD_BACK(.batch_length = HR_UNLIMITED), MIB / SEND_COST + 1);
}

static void the_time_since_the_first_send_flushes(void **state)
{
    struct scene *scene = *state;
    assert_flushed_at(scene, BACKGROUND(), 1);
    assert_flushed_at(scene, BACKGROUND(.linger_us = HR_ZERO), 1);

    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.linger_us = 200 * MILLISECOND_US,
                                         .batch_length = HR_UNLIMITED, .batch_size = HR_UNLIMITED));
    linger();
    uint64_t began_us = clock_steady_us();
    uint64_t number = 2;
    await((send_each(producer, number++, 1), scene_requests(scene, PROXY_SEND) > 2));
    assert_true(clock_steady_us() - began_us >= 200 * MILLISECOND_US);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, number);
}

static void a_send_of_many_messages_is_one_send_and_has_no_receipts(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_report *report = &(struct hr_report){0};
    struct reply reply = {0};
    struct hr_producer *producer = scene_producer(scene, HELD_BACK(.batch_length = 3));
    assert_ok(send_numbers(producer, 0, 50, NULL, &report, &err));
    assert_null(report);
    send_numbers_async(producer, 50, 50, &reply);
    assert_int_equal(assert_reply(&reply, HR_OK).receipt_count, 0);
    linger();
    assert_int_equal(scene_requests(scene, PROXY_SEND), 0);
    assert_ok(try_number(producer, 100, &err));
    await(scene_count(scene, ORDERS) == 101);
    assert_stored(scene, ORDERS, 0, 0, 101);
    finish_producer(producer);
}

static void ordered_shards_keep_each_partitions_order(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { TOPICS = 5, PARTITIONS = 3, ROUNDS = 300 };
    static const char *const names[TOPICS] = {"a", "b", "c", "d", "e"};
    for (size_t i = 0; i < TOPICS; i++)
        scene_add_topic(scene, names[i], PARTITIONS);
    struct hr_producer *producer = scene_producer(
        scene, BACKGROUND(.shards = 3, .max_in_flight = HR_UNLIMITED, .batch_length = 7));
    for (uint32_t i = 0; i < TOPICS * PARTITIONS * ROUNDS; i++) {
        struct hr_topic_ref topic = hr_topic_by_name("shop", names[i % TOPICS]);
        struct hr_producer_send_options *where =
            OPTIONS(producer_send, .topic = &topic, .partitioning = TO_PARTITION(i % PARTITIONS));
        assert_ok(send_numbers(producer, i / (TOPICS * PARTITIONS), 1, where, NULL, &err));
    }
    finish_producer(producer);
    for (uint32_t i = 0; i < TOPICS * PARTITIONS; i++)
        assert_stored(scene, hr_topic_by_name("shop", names[i % TOPICS]), i % PARTITIONS, 0,
                      ROUNDS);
    assert_in_range(proxy_counts(scene->proxy).most_sends, 1, 3);
}

static void large_sends_keep_their_place_among_small_ones(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint8_t *payload = test_calloc(3, MIB);
    struct hr_producer *producer = scene_producer(scene, HELD_BACK(.batch_size = HR_UNLIMITED));
    static const size_t sizes[] = {8, 3 * MIB, 8, MIB - 100, MIB - 100, MIB - 100, MIB + 1, 8};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        struct hr_message message = {sizeof message, .payload = payload, .payload_size = sizes[i]};
        store_u64(payload, i);
        assert_ok(hr_producer_send(producer, &message, 1, NULL, NULL, &err));
    }
    test_free(payload);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, ARRAY_LENGTH(sizes));
}

static void requests_in_flight_are_bounded_by_the_option_and_the_shards(void **state)
{
    struct scene *scene = *state;
    static const struct {
        enum hr_sharding sharding;
        uint64_t max_in_flight, expected;
    } cases[] = {{HR_SHARDING_BALANCED, 0, 1},
                 {HR_SHARDING_ORDERED, HR_UNLIMITED, 1},
                 {HR_SHARDING_BALANCED, 3, 3},
                 {HR_SHARDING_BALANCED, HR_UNLIMITED, 5}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_producer *producer = scene_producer(
            scene, BACKGROUND(.shards = 5, .sharding = cases[i].sharding, .batch_length = 1,
                              .max_in_flight = cases[i].max_in_flight));
        uint64_t expected = scene_requests(scene, PROXY_SEND) + cases[i].expected;
        server_rig_freeze(&scene->rig);
        send_each(producer, 0, 100);
        await(scene_requests(scene, PROXY_SEND) >= expected);
        linger();
        assert_int_equal(scene_requests(scene, PROXY_SEND), expected);
        server_rig_thaw(&scene->rig);
        finish_producer(producer);
        assert_int_equal(proxy_counts(scene->proxy).most_sends, cases[i].expected);
        assert_int_equal(scene_count(scene, ORDERS), 100 * (i + 1));
    }
}

static void the_buffer_holds_exactly_its_size_while_the_server_is_frozen(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { ROOM = 500 };
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.max_buffer_size = ROOM * SEND_COST, .batch_length = 10,
                                         .backpressure = HR_BACKPRESSURE_FAIL));
    for (uint64_t round = 0; round < 2; round++) {
        server_rig_freeze(&scene->rig);
        send_each(producer, round * ROOM, ROOM);
        linger(); /* what is in flight still counts */
        assert_status(send_numbers(producer, 0, 1, NULL, NULL, &err), HR_BUFFER_FULL);
        assert_int_equal(err.code, 4055);
        assert_status(try_number(producer, 0, &err), HR_BUFFER_FULL);
        server_rig_thaw(&scene->rig);
        assert_ok(hr_producer_flush(producer, NULL, &err));
    }
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 2 * ROOM);
}

static void the_buffer_has_32_mib_unless_it_is_unlimited(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint8_t *payload = test_calloc(1, MIB);
    struct hr_message message = {sizeof message, .payload = payload,
                                 .payload_size = MIB - (SEND_COST - sizeof(uint64_t))};
    for (int is_unlimited = 0; is_unlimited < 2; is_unlimited++) {
        struct hr_producer *producer =
            scene_producer(scene, HELD_BACK(.batch_size = HR_UNLIMITED,
                                            .max_buffer_size = is_unlimited ? HR_UNLIMITED : 0));
        for (int i = 0; i < 32; i++)
            assert_ok(hr_producer_try_send(producer, &message, 1, NULL, &err));
        assert_status(try_number(producer, 0, &err), is_unlimited ? HR_OK : HR_WOULD_BLOCK);
        assert_int_equal(hr_producer_free(producer), HR_OK);
    }
    test_free(payload);
}

static void a_send_larger_than_the_buffer_is_refused_in_every_mode(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_pair header = {hr_text("key"), hr_text("value")};
    struct hr_topic_ref by_id = {hr_by_id(0), hr_by_id(0)};
    struct hr_producer_send_options *to_id = OPTIONS(producer_send, .topic = &by_id);
    struct numbers numbers;
    const struct hr_message *messages = numbers_fill(&numbers, 0, 2);
    numbers.messages[1].headers = &header;
    numbers.messages[1].header_count = 1;
    uint64_t cost = 6 + 6 + 2 * NUMBER_COST + 10 + strlen("keyvalue");
    for (unsigned mode = HR_BACKPRESSURE_BLOCK; mode <= HR_BACKPRESSURE_FAIL; mode++) {
        for (uint64_t size = cost - 1; size <= cost; size++) {
            struct hr_producer *producer =
                scene_producer(scene, BACKGROUND(.max_buffer_size = size, .backpressure = mode));
            assert_status(hr_producer_send(producer, messages, 2, to_id, NULL, &err),
                          size < cost ? HR_BUFFER_FULL : HR_OK);
            finish_producer(producer);
        }
    }
    assert_int_equal(scene_count(scene, ORDERS), 6);
}

static void blocked_sends_get_room_in_the_order_that_they_came(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.max_buffer_size = 4 * SEND_COST));
    struct reply large = {0};
    struct reply small = {0};
    server_rig_freeze(&scene->rig);
    send_each(producer, 0, 3);
    send_numbers_async(producer, 3, 3, &large);
    send_numbers_async(producer, 6, 1, &small); /* it would fit */
    assert_status(try_number(producer, 99, &err), HR_WOULD_BLOCK);
    linger();
    assert_int_equal(large.calls + small.calls, 0);
    server_rig_thaw(&scene->rig);

    err.status = HR_OK;
    for (uint64_t number = 7; number < 100; number++)
        assert_ok(send_numbers(producer, number, 1, NULL, NULL, &err));
    assert_int_equal(err.status, HR_OK);
    assert_reply(&large, HR_OK);
    assert_reply(&small, HR_OK);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 100);
}

static void a_send_that_times_out_queues_nothing(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    for (uint64_t i = 0; i < 2; i++) {
        uint64_t timeout_us = i * 100 * MILLISECOND_US;
        struct hr_producer *producer = scene_producer(
            scene, HELD_BACK(.max_buffer_size = SEND_COST, .backpressure = HR_BACKPRESSURE_TIMEOUT,
                             .backpressure_timeout_us = timeout_us));
        send_each(producer, i, 1);
        uint64_t began_us = clock_steady_us();
        assert_status(send_numbers(producer, 99, 1, NULL, NULL, &err), HR_BUFFER_TIMEOUT);
        assert_int_equal(err.code, 4052);
        assert_true(clock_steady_us() - began_us >= timeout_us);
        finish_producer(producer);
    }
    struct hr_producer *patient = scene_producer(
        scene, BACKGROUND(.max_buffer_size = SEND_COST, .backpressure = HR_BACKPRESSURE_TIMEOUT,
                          .backpressure_timeout_us = HOUR_US));
    send_each(patient, 2, 10);
    finish_producer(patient);
    assert_stored(scene, ORDERS, 0, 0, 12);
}

static uint64_t processor_us(void)
{
    struct timespec used;
    assert_int_equal(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
    return (uint64_t)used.tv_sec * SECOND_US + (uint64_t)used.tv_nsec / 1000;
}

static void assert_at_rest(struct scene *scene)
{
    uint64_t requests = proxy_counts(scene->proxy).all_requests;
    uint64_t used_us = processor_us();
    linger();
    linger();
    assert_in_range(processor_us() - used_us, 0, 40 * MILLISECOND_US); /* a spin would take 200 */
    assert_int_equal(proxy_counts(scene->proxy).all_requests, requests);
}

static void a_producer_that_is_stalled_or_idle_does_nothing(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct reply blocked = {0};
    struct hr_producer *producer = scene_producer(scene, BACKGROUND(.max_buffer_size = SEND_COST));
    server_rig_freeze(&scene->rig);
    send_each(producer, 0, 1);
    send_numbers_async(producer, 1, 1, &blocked);
    await(scene_requests(scene, PROXY_SEND) == 1);
    assert_at_rest(scene);
    server_rig_thaw(&scene->rig);
    assert_reply(&blocked, HR_OK);
    assert_ok(hr_producer_flush(producer, NULL, &err));
    assert_at_rest(scene);
    finish_producer(producer);
}

static void each_failure_among_many_topics_names_its_own(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { TOPICS = 1500 };
    struct hr_report *report = NULL;
    struct hr_producer *producer = scene_producer(
        scene, BACKGROUND(.retries = HR_ZERO, .shards = 16, .max_in_flight = HR_UNLIMITED));
    for (uint32_t i = 0; i < TOPICS; i++) {
        struct hr_topic_ref topic = {hr_by_id(0), hr_by_id(i)};
        assert_ok(
            send_numbers(producer, i, 1, OPTIONS(producer_send, .topic = &topic), NULL, &err));
    }
    assert_status(hr_producer_flush(producer, &report, &err), HR_TOPIC_NOT_FOUND);
    assert_int_equal(report->failed_count, TOPICS - 1);
    size_t named = 0;
    for (const struct hr_failure *failure = report->failures; failure != NULL;
         failure = failure->next, named++)
        assert_int_equal(number_of(hr_polled_next(failure->messages)), failure->topic.topic.id);
    assert_int_equal(named, TOPICS - 1);
    hr_report_free(report);
    send_each(producer, 1, 1);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_number_of_sends_flushes),
        SCENE_TEST(a_cost_flushes),
        SCENE_TEST(the_time_since_the_first_send_flushes),
        SCENE_TEST(a_send_of_many_messages_is_one_send_and_has_no_receipts),
        BOTH_TESTS(ordered_shards_keep_each_partitions_order),
        SCENE_TEST(large_sends_keep_their_place_among_small_ones),
        SCENE_TEST(requests_in_flight_are_bounded_by_the_option_and_the_shards),
        SCENE_TEST(the_buffer_holds_exactly_its_size_while_the_server_is_frozen),
        SCENE_TEST(the_buffer_has_32_mib_unless_it_is_unlimited),
        SCENE_TEST(a_send_larger_than_the_buffer_is_refused_in_every_mode),
        SCENE_TEST(blocked_sends_get_room_in_the_order_that_they_came),
        SCENE_TEST(a_send_that_times_out_queues_nothing),
        SCENE_TEST(a_producer_that_is_stalled_or_idle_does_nothing),
        SCENE_TEST(each_failure_among_many_topics_names_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
