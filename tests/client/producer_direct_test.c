/* Creating a producer, choosing partitions, and the direct mode. */
#include "client/scene.h"

#define BY_KEY(text) \
    OPTIONS(send, .partitioning = HR_PARTITIONING_BY_KEY, .key = (text), .key_size = strlen(text))

static enum hr_status try_create(struct scene *scene, struct hr_topic_ref topic,
                                 const struct hr_producer_options *options)
{
    struct hr_error err = {0};
    struct hr_producer *producer = NULL;
    enum hr_status status = hr_producer_create(scene->client, topic, options, &producer, &err);
    assert_int_equal(err.status, status);
    assert_int_equal(producer != NULL, status == HR_OK);
    assert_int_equal(hr_producer_free(producer), HR_OK);
    return status;
}

static void a_missing_topic_is_created_as_asked_and_then_left_alone(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_topic_ref fresh = hr_topic_by_name("depot", "parcels");
    struct hr_topic_options *asked =
        OPTIONS(topic, .partition_count = 3, .message_expiry_us = HOUR_US, .max_size = 4 * GIB,
                .durability = HR_DURABILITY_PERSISTED);
    assert_int_equal(try_create(scene, fresh, OPTIONS(producer, .topic_options = asked)), HR_OK);
    asked->partition_count = 7;
    assert_int_equal(try_create(scene, fresh, OPTIONS(producer, .topic_options = asked)), HR_OK);

    const struct hr_topic_info *topic = NULL;
    assert_ok(hr_topic_get(scene->admin, fresh, &topic, &err));
    assert_int_equal(topic->partition_count, 3);
    assert_int_equal(topic->message_expiry_us, HOUR_US);
    assert_int_equal(topic->max_size, 4 * GIB);
    assert_int_equal(topic->durability, HR_DURABILITY_PERSISTED);
    hr_info_free(topic);

    assert_int_equal(try_create(scene, REFUNDS, NULL), HR_OK);
    assert_ok(hr_topic_get(scene->admin, REFUNDS, &topic, &err));
    assert_int_equal(topic->partition_count, 1);
    hr_info_free(topic);
}

static void what_may_not_be_created_is_an_error(void **state)
{
    struct scene *scene = *state;
    struct hr_topic_ref fresh = hr_topic_by_name("depot", "parcels");
    struct hr_producer_options *no_stream = OPTIONS(producer, .no_create_stream = true);
    assert_int_equal(try_create(scene, fresh, no_stream), HR_STREAM_NOT_FOUND);
    assert_int_equal(try_create(scene, fresh, OPTIONS(producer, .no_create_topic = true)),
                     HR_TOPIC_NOT_FOUND);
    assert_int_equal(try_create(scene, fresh, no_stream), HR_OK); /* the stream has stayed */

    assert_int_equal(try_create(scene, (struct hr_topic_ref){hr_by_id(9), hr_by_name("a")}, NULL),
                     HR_STREAM_NOT_FOUND);
    assert_int_equal(try_create(scene, (struct hr_topic_ref){hr_by_id(0), hr_by_id(9)}, NULL),
                     HR_TOPIC_NOT_FOUND);
    assert_int_equal(try_create(scene, (struct hr_topic_ref){hr_by_id(0), hr_by_id(0)}, NULL),
                     HR_OK);
    scene->client = scene_new_client(scene, NULL);
    assert_int_equal(try_create(scene, ORDERS, NULL), HR_NOT_CONNECTED);
}

static void bad_options_and_messages_are_refused_unsent(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer = scene_producer(scene, NULL);
    uint64_t before = proxy_counts(scene->proxy).all_requests;
    /* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): they are meant to be bad */
    const struct hr_producer_options *bad[] = {
        OPTIONS(producer, .mode = HR_PRODUCER_BACKGROUND + 1),
        OPTIONS(producer, .shards = 2),
        OPTIONS(producer, .max_buffer_size = MIB),
        OPTIONS(producer, .batch_length = HR_ZERO),
        OPTIONS(producer, .partitioning = BY_KEY("")),
        BACKGROUND(.sharding = HR_SHARDING_BALANCED + 1),
        BACKGROUND(.backpressure = HR_BACKPRESSURE_FAIL + 1),
        BACKGROUND(.backpressure_timeout_us = 1),
        BACKGROUND(.max_in_flight = HR_ZERO),
        &(struct hr_producer_options){0},
    };
    /* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_int_equal(try_create(scene, ORDERS, bad[i]), HR_INVALID_ARGUMENT);
    assert_int_equal(try_create(scene, hr_topic_by_name("shop", ""), NULL), HR_INVALID_ARGUMENT);

    struct numbers numbers;
    const struct hr_message *messages = numbers_fill(&numbers, 0, 3);
    struct hr_report *report = &(struct hr_report){0};
    numbers.messages[2].payload = NULL;
    assert_status(hr_producer_send(producer, messages, 3, NULL, &report, &err),
                  HR_INVALID_ARGUMENT);
    assert_string_prefix(err.message, "message 2");
    assert_null(report);
    assert_status(hr_producer_send(producer, NULL, 1, NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_producer_send(NULL, messages, 1, NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_producer_send_async(producer, messages, 1, NULL, NULL, NULL, &err),
                  HR_INVALID_ARGUMENT);
    assert_status(hr_producer_flush(NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_producer_try_send(producer, messages, 1, NULL, &err), HR_WOULD_BLOCK);
    finish_producer(producer);
    assert_int_equal(proxy_counts(scene->proxy).all_requests, before);
}

static void a_send_goes_in_chunks_with_a_receipt_for_each(void **state)
{
    struct scene *scene = *state;
    static const struct {
        uint64_t batch_length, chunk, requests;
    } cases[] = {{0, 1000, 3}, {700, 700, 4}, {HR_UNLIMITED, NUMBERS_MAX, 1}};
    struct hr_error err;
    uint64_t offset = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_producer *producer =
            scene_producer(scene, OPTIONS(producer, .batch_length = cases[i].batch_length));
        struct hr_report *report = NULL;
        uint64_t before = scene_requests(scene, PROXY_SEND);
        assert_ok(send_numbers(producer, offset, NUMBERS_MAX, NULL, &report, &err));
        assert_int_equal(scene_requests(scene, PROXY_SEND) - before, cases[i].requests);
        assert_null(report->error);
        assert_int_equal(report->committed_count, NUMBERS_MAX);
        assert_int_equal(report->receipt_count, cases[i].requests);
        assert_int_equal(report->receipts[0].count, cases[i].chunk);
        for (size_t k = 0; k < report->receipt_count; offset += report->receipts[k++].count) {
            assert_true(report->receipts[k].is_known);
            assert_int_equal(report->receipts[k].first_offset, offset);
        }
        hr_report_free(report);
        finish_producer(producer);
    }
    assert_int_equal(proxy_counts(scene->proxy).most_sends, 1);
    assert_stored(scene, ORDERS, 0, 0, 3 * NUMBERS_MAX);
}

static void a_send_too_large_for_one_request_is_split(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    enum { PAYLOAD_BYTES = 23 << 20 };
    uint8_t *payload = test_calloc(1, PAYLOAD_BYTES);
    struct hr_message one = {sizeof one, .payload = payload, .payload_size = PAYLOAD_BYTES};
    struct hr_producer *producer = NULL;
    struct hr_report *report = NULL;
    assert_ok(hr_producer_create(scene->admin, ORDERS, NULL, &producer, &err));
    assert_ok(
        hr_producer_send(producer, (struct hr_message[]){one, one, one}, 3, NULL, &report, &err));
    assert_int_equal(report->receipt_count, 2);
    assert_int_equal(scene_count(scene, ORDERS), 3);
    hr_report_free(report);
    finish_producer(producer);
    test_free(payload);
}

static void messages_keep_their_headers_and_get_distinct_ids(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_pair header = {hr_text("colour"), hr_text("red")};
    struct numbers numbers;
    const struct hr_message *messages = numbers_fill(&numbers, 0, 3);
    numbers.messages[0].id = (struct hr_message_id){7, 8};
    numbers.messages[0].headers = &header;
    numbers.messages[0].header_count = 1;
    const struct hr_producer_options *modes[] = {NULL, BACKGROUND(.linger_us = HOUR_US)};
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        struct hr_producer *producer = scene_producer(scene, modes[i]);
        assert_ok(hr_producer_send(producer, messages, 3, NULL, NULL, &err));
        assert_ok(hr_producer_send(producer, messages, 3, NULL, NULL, &err));
        finish_producer(producer);
    }

    struct hr_polled *polled = NULL;
    struct hr_message_id ids[12];
    assert_ok(hr_poll(scene->admin, ORDERS, NULL, &polled, &err));
    assert_int_equal(hr_polled_count(polled), ARRAY_LENGTH(ids));
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++) {
        struct hr_polled_message message = *hr_polled_next(polled);
        struct hr_pair found;
        ids[i] = message.id;
        assert_int_equal(hr_pairs_next(&message.headers, &found), i % 3 == 0);
        if (i % 3 == 0) {
            assert_memory_equal(found.value.data, "red", 3);
            assert_memory_equal(&ids[i], &messages[0].id, sizeof ids[i]);
        }
        for (size_t k = 0; k < i && i % 3 != 0; k++)
            assert_memory_not_equal(&ids[i], &ids[k], sizeof ids[i]);
    }
    hr_polled_free(polled);
}

static uint32_t partition_of_send(struct hr_producer *producer, const struct hr_send_options *how)
{
    struct hr_error err;
    struct hr_report *report = NULL;
    assert_ok(
        send_numbers(producer, 0, 1, OPTIONS(producer_send, .partitioning = how), &report, &err));
    uint32_t partition = report->receipts[0].partition;
    hr_report_free(report);
    return partition;
}

static void the_calls_partitioning_beats_the_producers_which_beats_turns(void **state)
{
    struct scene *scene = *state;
    scene_add_partitions(scene, 3);
    struct hr_producer *balanced = scene_producer(scene, NULL);
    struct hr_producer *fixed =
        scene_producer(scene, OPTIONS(producer, .partitioning = TO_PARTITION(2)));
    uint32_t first = partition_of_send(balanced, NULL);
    for (uint32_t i = 1; i < 8; i++) {
        assert_int_equal(partition_of_send(balanced, NULL), (first + i) % 4);
        assert_int_equal(partition_of_send(fixed, NULL), 2);
        assert_int_equal(partition_of_send(fixed, TO_PARTITION(i % 4)), i % 4);
    }
    finish_producer(balanced);
    finish_producer(fixed);
}

static void a_key_goes_where_the_server_would_put_it(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct numbers numbers;
    scene_add_partitions(scene, 6);
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, numbers_fill(&numbers, 0, 1), &err));
    struct hr_producer *producer = scene_producer(scene, NULL);
    for (char key[] = "customer-a"; key[9] <= 'z'; key[9]++) {
        struct hr_receipt receipt;
        assert_ok(hr_send(scene->admin, ORDERS, BY_KEY(key), batch, &receipt, &err));
        assert_int_equal(partition_of_send(producer, BY_KEY(key)), receipt.partition);
    }
    hr_batch_free(batch);
    finish_producer(producer);
}

static void a_producer_follows_partitions_that_come_and_go(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer = scene_producer(scene, NULL);
    scene_add_partitions(scene, 3);
    unsigned seen = 0;
    for (int i = 0; i < 5; i++)
        seen |= 1U << partition_of_send(producer, NULL);
    assert_int_equal(seen, 0xf);
    await(partition_of_send(producer, NULL) == 1);
    assert_ok(hr_partitions_delete(scene->admin, ORDERS, 3, &err));
    assert_int_equal(partition_of_send(producer, NULL), 0);
    finish_producer(producer);
}

static void another_topic_is_sent_to_but_never_created(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_topic_ref refunds = REFUNDS;
    struct hr_producer_send_options *elsewhere = OPTIONS(producer_send, .topic = &refunds);
    struct hr_producer *producer = scene_producer(scene, OPTIONS(producer, .retries = HR_ZERO));
    struct hr_report *report = NULL;
    assert_status(send_numbers(producer, 0, 4, elsewhere, &report, &err), HR_TOPIC_NOT_FOUND);
    assert_int_equal(report->failed_count, 4);
    assert_int_equal(report->uncertain_count + report->committed_count, 0);
    hr_report_free(report);

    scene_add_topic(scene, "refunds", 1);
    assert_ok(send_numbers(producer, 0, 2, elsewhere, NULL, &err));
    refunds = (struct hr_topic_ref){hr_by_id(0), hr_by_id(1)};
    assert_ok(send_numbers(producer, 2, 2, elsewhere, NULL, &err));
    assert_stored(scene, REFUNDS, 0, 0, 4);
    assert_int_equal(scene_count(scene, ORDERS), 0);
    finish_producer(producer);
}

static void an_empty_send_does_nothing_until_the_shutdown(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_topic_ref missing = REFUNDS;
    const struct hr_producer_options *modes[] = {
        OPTIONS(producer, .linger_us = HOUR_US),
        BACKGROUND(.linger_us = HOUR_US, .max_buffer_size = SEND_COST, .batch_length = 2)};
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        struct hr_producer *producer = scene_producer(scene, modes[i]);
        struct reply reply = {0};
        send_each(producer, i, 1);
        uint64_t before = proxy_counts(scene->proxy).all_requests;
        assert_ok(hr_producer_send(producer, NULL, 0, OPTIONS(producer_send, .topic = &missing),
                                   NULL, &err));
        send_numbers_async(producer, 0, 0, &reply);
        assert_int_equal(assert_reply(&reply, HR_OK).receipt_count, 0);
        assert_int_equal(proxy_counts(scene->proxy).all_requests, before);
        assert_ok(hr_producer_shutdown(producer, NULL, &err));
        assert_status(hr_producer_send(producer, NULL, 0, NULL, NULL, &err), HR_PRODUCER_CLOSED);
        finish_producer(producer);
    }
}

static void linger_spaces_calls_but_neither_the_first_nor_its_chunks(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer =
        scene_producer(scene, OPTIONS(producer, .linger_us = HOUR_US, .batch_length = 1));
    assert_ok(send_numbers(producer, 0, 3, NULL, NULL, &err));
    finish_producer(producer);

    producer = scene_producer(scene, OPTIONS(producer, .linger_us = 100 * MILLISECOND_US));
    uint64_t began_us = clock_steady_us();
    send_each(producer, 3, 3);
    assert_true(clock_steady_us() - began_us >= 200 * MILLISECOND_US);
    assert_int_equal(scene_requests(scene, PROXY_SEND), 6);
    finish_producer(producer);
}

static void sends_overlap_and_a_shutdown_waits_for_them(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_producer *producer = scene_producer(scene, OPTIONS(producer, .batch_length = 2));
    struct reply replies[100] = {0};
    struct reply shutdown = {0};
    proxy_hold(scene->proxy, PROXY_SEND);
    for (size_t i = 0; i < ARRAY_LENGTH(replies); i++)
        send_numbers_async(producer, 3 * i, 3, &replies[i]);
    await(scene_requests(scene, PROXY_SEND) >= 10);
    assert_ok(hr_producer_shutdown_async(producer, reply_take, &shutdown, &err));
    assert_status(send_numbers(producer, 0, 1, NULL, NULL, &err), HR_PRODUCER_CLOSED);
    assert_int_equal(err.code, 4057);
    linger();
    assert_int_equal(shutdown.calls, 0);

    proxy_release(scene->proxy);
    assert_reply(&shutdown, HR_OK);
    for (size_t i = 0; i < ARRAY_LENGTH(replies); i++) {
        assert_int_equal(replies[i].calls, 1);
        assert_int_equal(assert_reply(&replies[i], HR_OK).committed_count, 3);
    }
    assert_int_equal(scene_count(scene, ORDERS), 300);
    finish_producer(producer);
    assert_ok(hr_ping(scene->client, &err));
}

static void a_failed_send_says_what_is_stored_and_what_may_be(void **state)
{
    struct scene *scene = *state;
    static const struct {
        enum proxy_fault fault;
        enum hr_status status;
        uint64_t uncertain, stored;
    } cases[] = {{PROXY_DENY, HR_DENIED, 0, 4}, {PROXY_LOSE_REPLY, HR_DISCONNECTED, 4, 8}};
    struct hr_error err;
    struct hr_producer *producer =
        scene_producer(scene, OPTIONS(producer, .batch_length = 4, .retries = HR_ZERO));
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct reply reply = {0};
        uint64_t before = scene_requests(scene, PROXY_SEND);
        proxy_hold(scene->proxy, PROXY_SEND);
        send_numbers_async(producer, 0, 14, &reply);
        await(scene_requests(scene, PROXY_SEND) == before + 1);
        proxy_spoil(scene->proxy, PROXY_SEND, cases[i].fault, 1);
        proxy_release(scene->proxy);
        struct hr_report report = assert_reply(&reply, cases[i].status);
        assert_int_equal(report.committed_count, 4);
        assert_int_equal(report.receipt_count, 1);
        assert_int_equal(report.failed_count, 10);
        assert_int_equal(report.uncertain_count, cases[i].uncertain);
        assert_stored(scene, ORDERS, 0, 0, cases[i].stored);
        assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    }
    finish_producer(producer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_missing_topic_is_created_as_asked_and_then_left_alone),
        BOTH_TESTS(what_may_not_be_created_is_an_error),
        SCENE_TEST(bad_options_and_messages_are_refused_unsent),
        BOTH_TESTS(a_send_goes_in_chunks_with_a_receipt_for_each),
        SCENE_TEST(a_send_too_large_for_one_request_is_split),
        SCENE_TEST(messages_keep_their_headers_and_get_distinct_ids),
        BOTH_TESTS(the_calls_partitioning_beats_the_producers_which_beats_turns),
        SCENE_TEST(a_key_goes_where_the_server_would_put_it),
        SCENE_TEST(a_producer_follows_partitions_that_come_and_go),
        SCENE_TEST(another_topic_is_sent_to_but_never_created),
        SCENE_TEST(an_empty_send_does_nothing_until_the_shutdown),
        SCENE_TEST(linger_spaces_calls_but_neither_the_first_nor_its_chunks),
        SCENE_TEST(sends_overlap_and_a_shutdown_waits_for_them),
        SCENE_TEST(a_failed_send_says_what_is_stored_and_what_may_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
