/* Flushing, shutting down, cancelling and freeing, and how failures are told. */
#include <pthread.h>

#include "client/scene.h"
#include "rig/dice.h"
#include "rig/seeds.h"

#define TO_NOWHERE OPTIONS(producer_send, .partitioning = TO_PARTITION(9))

static void flush_and_shutdown_do_not_linger(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer = scene_producer(scene, BACKGROUND(.linger_us = HR_UNLIMITED));
    assert_ok(hr_producer_flush(producer, NULL, &err));
    send_each(producer, 0, 10);
    assert_ok(hr_producer_flush(producer, NULL, &err));
    assert_stored(scene, ORDERS, 0, 0, 10);
    send_each(producer, 10, 10);
    assert_ok(hr_producer_shutdown(producer, NULL, &err));
    assert_stored(scene, ORDERS, 0, 0, 20);
    assert_status(send_numbers(producer, 20, 1, NULL, NULL, &err), HR_PRODUCER_CLOSED);
    assert_ok(hr_producer_flush(producer, NULL, &err));
    finish_producer(producer);
}

static void a_flush_waits_for_earlier_sends_and_no_later_ones(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_topic_ref missing = REFUNDS;
    struct reply flush = {0};
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.batch_length = 1, .retries = HR_UNLIMITED,
                                         .retry_interval_us = HOUR_US));
    proxy_hold(scene->proxy, PROXY_SEND);
    send_each(producer, 0, 3);
    assert_ok(hr_producer_flush_async(producer, reply_take, &flush, &err));
    assert_ok(send_numbers(producer, 3, 1, OPTIONS(producer_send, .topic = &missing), NULL, &err));
    linger();
    assert_int_equal(flush.calls, 0);
    proxy_release(scene->proxy);
    assert_reply(&flush, HR_OK);
    assert_stored(scene, ORDERS, 0, 0, 3);
    assert_int_equal(hr_producer_free(producer), HR_OK);
}

static void every_shutdown_waits_also_for_sends_that_lack_room(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct reply sends[3] = {0};
    struct reply shutdowns[2] = {0};
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.linger_us = HOUR_US, .max_buffer_size = SEND_COST));
    proxy_hold(scene->proxy, PROXY_SEND);
    for (size_t i = 0; i < ARRAY_LENGTH(sends); i++)
        send_numbers_async(producer, i, 1, &sends[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(shutdowns); i++)
        assert_ok(hr_producer_shutdown_async(producer, reply_take, &shutdowns[i], &err));
    linger();
    assert_int_equal(shutdowns[0].calls + shutdowns[1].calls, 0);
    proxy_release(scene->proxy);
    assert_reply(&shutdowns[1], HR_OK);
    assert_stored(scene, ORDERS, 0, 0, 3);
    assert_reply(&shutdowns[0], HR_OK);
    for (size_t i = 0; i < ARRAY_LENGTH(sends); i++)
        assert_reply(&sends[i], HR_OK);
    finish_producer(producer);
}

/* Races. */

enum { SENDERS = 6, CLOSERS = 3, SENDS_MAX = 2000 };

struct racer {
    pthread_t thread;
    struct hr_producer *producer;
    uint32_t partition;
    atomic_uint accepted;
    enum hr_status status;
};

static void *send_until_closed(void *context)
{
    struct racer *racer = context;
    struct hr_producer_send_options *own =
        OPTIONS(producer_send, .partitioning = TO_PARTITION(racer->partition));
    while (racer->status == HR_OK && racer->accepted < SENDS_MAX) {
        racer->status = send_numbers(racer->producer, racer->accepted, 1, own, NULL, NULL);
        racer->accepted += racer->status == HR_OK;
        if (racer->status == HR_OK && racer->accepted % 16 == 0)
            racer->status = hr_producer_flush(racer->producer, NULL, NULL);
    }
    return NULL;
}

static void *shut_down(void *context)
{
    struct racer *racer = context;
    racer->status = hr_producer_shutdown(racer->producer, NULL, NULL);
    return NULL;
}

static void race(struct scene *scene, const struct hr_producer_options *options, uint32_t lead)
{
    struct hr_error err;
    struct racer racers[SENDERS + CLOSERS] = {0};
    struct hr_producer *producer = scene_producer(scene, options);
    for (uint32_t i = 0; i < ARRAY_LENGTH(racers); i++) {
        racers[i].producer = producer;
        racers[i].partition = i;
        if (i == SENDERS)
            await(racers[0].accepted >= lead);
        assert_int_equal(pthread_create(&racers[i].thread, NULL,
                                        i < SENDERS ? send_until_closed : shut_down, &racers[i]),
                         0);
    }
    pthread_join(racers[ARRAY_LENGTH(racers) - 1].thread, NULL);
    uint64_t stored_at_shutdown = scene_count(scene, ORDERS);
    for (size_t i = 0; i < ARRAY_LENGTH(racers) - 1; i++)
        pthread_join(racers[i].thread, NULL);
    finish_producer(producer);
    for (uint32_t i = 0; i < ARRAY_LENGTH(racers); i++) {
        bool was_stopped = i < SENDERS && racers[i].accepted < SENDS_MAX;
        assert_int_equal(racers[i].status, was_stopped ? HR_PRODUCER_CLOSED : HR_OK);
        if (i < SENDERS)
            assert_stored(scene, ORDERS, i, 0, racers[i].accepted);
    }
    assert_int_equal(scene_count(scene, ORDERS), stored_at_shutdown);
    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
}

static void sends_that_race_with_shutdowns_are_stored_or_refused(void **state)
{
    struct seeds seeds = seeds_to_run(4, 100);
    scene_add_partitions(*state, SENDERS - 1);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct dice dice = {seed};
        race(*state, NULL, dice_below(&dice, 30));
        race(*state, BACKGROUND(.shards = 3, .max_in_flight = 2), dice_below(&dice, 200));
        race(*state, BACKGROUND(.max_buffer_size = 3 * SEND_COST, .batch_length = 2),
             dice_below(&dice, 30));
    }
}

/* Failures. */

static void a_failure_is_reported_once_with_its_messages(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_report *report = NULL;
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.retries = HR_ZERO, .linger_us = HOUR_US));
    assert_ok(send_numbers(producer, 50, 1, TO_NOWHERE, NULL, &err));
    assert_status(hr_producer_flush(producer, NULL, &err), HR_PARTITION_NOT_FOUND);
    assert_ok(hr_producer_flush(producer, NULL, &err));

    proxy_spoil(scene->proxy, PROXY_SEND, PROXY_LOSE_REQUEST, 1);
    assert_ok(send_numbers(producer, 60, 2, OPTIONS(producer_send, .partitioning = TO_PARTITION(8)),
                           NULL, &err));
    assert_ok(send_numbers(producer, 62, 3, TO_NOWHERE, NULL, &err));
    send_each(producer, 0, 4);
    assert_status(hr_producer_shutdown(producer, &report, &err), HR_DISCONNECTED);
    assert_string_prefix(err.message, "5 messages were not delivered");
    finish_producer(producer); /* the report outlives it */
    assert_stored(scene, ORDERS, 0, 0, 4);

    assert_int_equal(report->failed_count, 5);
    assert_int_equal(report->uncertain_count, 2);
    uint64_t number = 60;
    for (const struct hr_failure *failure = report->failures; failure != NULL;
         failure = failure->next) {
        assert_int_equal(failure->is_uncertain, number == 60);
        assert_int_equal(failure->error.status,
                         number == 60 ? HR_DISCONNECTED : HR_PARTITION_NOT_FOUND);
        assert_string_equal(failure->topic.topic.name, "orders");
        for (const struct hr_polled_message *message;
             (message = hr_polled_next(failure->messages)) != NULL;)
            assert_int_equal(number_of(message), number++);
    }
    assert_int_equal(number, 65);
    hr_report_free(report);
}

static void failures_beyond_32_mib_are_only_counted(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_report *report = NULL;
    struct hr_topic_ref missing = REFUNDS;
    uint8_t *payload = test_calloc(5, MIB);
    struct hr_message message = {sizeof message, .payload = payload, .payload_size = 5 * MIB};
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.retries = HR_ZERO, .max_buffer_size = 6 * MIB));
    for (int i = 0; i < 9; i++)
        assert_ok(hr_producer_send(producer, &message, 1, OPTIONS(producer_send, .topic = &missing),
                                   NULL, &err));
    assert_status(hr_producer_flush(producer, &report, &err), HR_TOPIC_NOT_FOUND);
    assert_int_equal(report->failed_count, 9);
    size_t kept = 0;
    for (const struct hr_failure *failure = report->failures; failure != NULL;
         failure = failure->next)
        kept += hr_polled_count(failure->messages);
    assert_int_equal(kept, 7); /* the last of them crosses the limit */
    hr_report_free(report);
    finish_producer(producer);
    test_free(payload);
}

struct listener {
    struct hr_producer *producer;
    enum hr_status expected;
    bool sends_again;
    atomic_uint heard, surprises;
};

static void hear_failure(void *context, const struct hr_failure *failure)
{
    struct listener *listener = context;
    struct hr_producer *producer = listener->producer;
    listener->surprises += failure->error.status != listener->expected;
    listener->surprises += hr_producer_flush(producer, NULL, NULL) != HR_WOULD_BLOCK;
    listener->surprises += hr_producer_free(producer) != HR_WOULD_BLOCK;
    for (const struct hr_polled_message *lost;
         (lost = hr_polled_next(failure->messages)) != NULL;) {
        struct hr_message again = {sizeof again, .payload = lost->payload,
                                   .payload_size = lost->payload_size};
        listener->surprises += hr_producer_try_send(producer, &again, 1, NULL, NULL) !=
                               (listener->sends_again ? HR_OK : HR_PRODUCER_CLOSED);
        listener->heard++;
    }
}

static void the_callback_hears_of_failures_in_place_of_the_flush(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct listener listener = {.expected = HR_PARTITION_NOT_FOUND, .sends_again = true};
    listener.producer = scene_producer(
        scene, BACKGROUND(.retries = HR_ZERO, .on_failure = hear_failure, .context = &listener));
    assert_ok(send_numbers(listener.producer, 0, 5, TO_NOWHERE, NULL, &err));
    assert_ok(hr_producer_flush(listener.producer, NULL, &err));
    assert_int_equal(listener.heard, 5);
    finish_producer(listener.producer);
    assert_int_equal(listener.surprises, 0);
    assert_stored(scene, ORDERS, 0, 0, 5);
}

static void freeing_cancels_all_that_is_unsent(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct listener listener = {.expected = HR_CANCELLED};
    struct reply blocked = {0};
    struct reply flush = {0};
    struct reply direct = {0};
    struct hr_producer *other = scene_producer(scene, OPTIONS(producer, .batch_length = 2));
    listener.producer = scene_producer(
        scene, BACKGROUND(.batch_length = 2, .linger_us = HOUR_US, .max_buffer_size = 5 * SEND_COST,
                          .on_failure = hear_failure, .context = &listener));
    proxy_hold(scene->proxy, PROXY_SEND);
    send_each(listener.producer, 0, 2);
    await(scene_requests(scene, PROXY_SEND) == 1);
    send_each(listener.producer, 2, 2);
    assert_ok(hr_producer_flush_async(listener.producer, reply_take, &flush, &err));
    send_each(listener.producer, 4, 1);
    send_numbers_async(listener.producer, 5, 1, &blocked);
    send_numbers_async(other, 2, 5, &direct);
    await(scene_requests(scene, PROXY_SEND) == 2);

    assert_int_equal(hr_producer_free(listener.producer), HR_OK);
    assert_int_equal(hr_producer_free(other), HR_OK);
    assert_int_equal(blocked.calls + flush.calls + direct.calls, 3);
    assert_int_equal(assert_reply(&blocked, HR_CANCELLED).failed_count, 1);
    assert_reply(&flush, HR_CANCELLED);
    struct hr_report report = assert_reply(&direct, HR_CANCELLED);
    assert_int_equal(report.failed_count, 5);
    assert_int_equal(report.uncertain_count, 2);

    proxy_release(scene->proxy); /* the replies find no producer */
    await(proxy_counts(scene->proxy).replies[PROXY_SEND] == 2);
    assert_ok(hr_ping(scene->client, &err));
    assert_stored(scene, ORDERS, 0, 0, 4);
    assert_int_equal(listener.heard, 5);
    assert_int_equal(listener.surprises, 0);
}

/* Cancelling. */

static void a_cancelled_send_that_lacks_room_makes_way(void **state)
{
    struct scene *scene = *state;
    struct reply large = {0};
    struct reply small = {0};
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.linger_us = HOUR_US, .max_buffer_size = 2 * SEND_COST));
    send_each(producer, 0, 1);
    send_numbers_async(producer, 98, 2, &large);
    send_numbers_async(producer, 1, 1, &small);
    hr_producer_cancel(producer, &large);
    assert_int_equal(assert_reply(&large, HR_CANCELLED).failed_count, 2);
    assert_reply(&small, HR_OK);
    hr_producer_cancel(producer, &small); /* it is over */
    finish_producer(producer);
    assert_int_equal(small.calls, 1);
    assert_stored(scene, ORDERS, 0, 0, 2);
}

static void a_cancelled_direct_send_makes_no_further_attempt(void **state)
{
    struct scene *scene = *state;
    struct hr_producer *producer =
        scene_producer(scene, OPTIONS(producer, .batch_length = 2, .retry_interval_us = HOUR_US));
    struct reply in_flight = {0};
    proxy_hold(scene->proxy, PROXY_SEND);
    send_numbers_async(producer, 0, 6, &in_flight);
    await(scene_requests(scene, PROXY_SEND) == 1);
    hr_producer_cancel(producer, &in_flight);
    proxy_release(scene->proxy);
    struct hr_report report = assert_reply(&in_flight, HR_CANCELLED);
    assert_int_equal(report.committed_count, 2);
    assert_int_equal(report.failed_count, 4);

    struct reply pausing = {0};
    proxy_spoil(scene->proxy, PROXY_SEND, PROXY_DENY, 2);
    send_numbers_async(producer, 90, 1, &pausing);
    await(scene_requests(scene, PROXY_SEND) == 3);
    linger();
    hr_producer_cancel(producer, &pausing);
    assert_int_equal(assert_reply(&pausing, HR_CANCELLED).uncertain_count, 0);

    struct reply unconnected = {0};
    proxy_set_down(scene->proxy, true);
    send_numbers_async(producer, 91, 1, &unconnected);
    await(proxy_counts(scene->proxy).connections >= 3);
    hr_producer_cancel(producer, &unconnected);
    assert_reply(&unconnected, HR_CANCELLED);
    proxy_set_down(scene->proxy, false);

    send_each(producer, 2, 1);
    finish_producer(producer);
    assert_stored(scene, ORDERS, 0, 0, 3);
}

static void a_cancelled_shutdown_goes_on_and_leaves_its_failures(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct reply shutdown = {0};
    struct hr_producer *producer =
        scene_producer(scene, BACKGROUND(.retries = HR_ZERO, .linger_us = HOUR_US));
    proxy_hold(scene->proxy, PROXY_SEND);
    assert_ok(send_numbers(producer, 9, 1, TO_NOWHERE, NULL, &err));
    send_each(producer, 0, 3);
    assert_ok(hr_producer_shutdown_async(producer, reply_take, &shutdown, &err));
    hr_producer_cancel(producer, &shutdown);
    assert_reply(&shutdown, HR_CANCELLED);
    assert_status(send_numbers(producer, 3, 1, NULL, NULL, &err), HR_PRODUCER_CLOSED);
    proxy_release(scene->proxy);
    await(scene_count(scene, ORDERS) == 3);
    assert_status(hr_producer_shutdown(producer, NULL, &err), HR_PARTITION_NOT_FOUND);
    finish_producer(producer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(flush_and_shutdown_do_not_linger),
        SCENE_TEST(a_flush_waits_for_earlier_sends_and_no_later_ones),
        SCENE_TEST(every_shutdown_waits_also_for_sends_that_lack_room),
        SCENE_TEST(sends_that_race_with_shutdowns_are_stored_or_refused),
        SCENE_TEST(a_failure_is_reported_once_with_its_messages),
        SCENE_TEST(failures_beyond_32_mib_are_only_counted),
        SCENE_TEST(the_callback_hears_of_failures_in_place_of_the_flush),
        SCENE_TEST(freeing_cancels_all_that_is_unsent),
        SCENE_TEST(a_cancelled_send_that_lacks_room_makes_way),
        SCENE_TEST(a_cancelled_direct_send_makes_no_further_attempt),
        SCENE_TEST(a_cancelled_shutdown_goes_on_and_leaves_its_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
