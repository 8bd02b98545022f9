/* When a consumer stores its offsets. */
#include <pthread.h>

#include "client/scene.h"

static const struct hr_consumer_ref reader = {{"reader", 0}, false};

#define READER(...) OPTIONS(consumer, .consumer = &reader, __VA_ARGS__)
#define UNTIMED(...) READER(.commit_interval_us = HR_UNLIMITED, __VA_ARGS__)

static uint64_t stored(struct scene *scene)
{
    return scene_offset(scene, reader, 0);
}

static void assert_settles_at(struct scene *scene, uint64_t offset)
{
    if (offset != NO_OFFSET)
        await(stored(scene) == offset);
    linger();
    assert_int_equal(stored(scene), offset);
}

static void each_policy_stores_its_offset_meanwhile_and_at_the_close(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    static const struct {
        enum hr_commit_policy policy;
        uint64_t meanwhile, closed;
    } cases[] = {{HR_COMMIT_MANUAL, NO_OFFSET, NO_OFFSET},
                 {HR_COMMIT_PROCESSED, 2, 2},
                 {HR_COMMIT_DELIVERED, 3, 3},
                 {HR_COMMIT_POLLED, 9, 3}};
    scene_append(scene, 0, 0, 20);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        bool needs_timer = cases[i].policy != HR_COMMIT_POLLED;
        struct hr_consumer *consumer = scene_consumer(
            scene, READER(.commit = cases[i].policy, .batch_length = 10,
                          .commit_interval_us = needs_timer ? MILLISECOND_US : HR_UNLIMITED));
        assert_next(consumer, 0, 4);
        assert_settles_at(scene, cases[i].meanwhile);
        finish_consumer(consumer);
        assert_int_equal(stored(scene), cases[i].closed);
        if (cases[i].closed != NO_OFFSET)
            assert_ok(hr_offset_delete(scene->admin, ORDERS, reader, 0, &err));
    }
}

static void the_next_consumer_goes_on_after_the_last_processed_message(void **state)
{
    struct scene *scene = *state;
    uint64_t offset = 0;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED());
    assert_next(consumer, 0, 4);
    assert_settles_at(scene, NO_OFFSET);
    assert_false(hr_consumer_last_stored(consumer, 0, &offset));
    finish_consumer(consumer);

    consumer = scene_consumer(scene, UNTIMED());
    assert_true(hr_consumer_last_stored(consumer, 0, &offset));
    assert_int_equal(offset, 2);
    assert_next(consumer, 3, 2);
    hr_consumer_done(consumer);
    finish_consumer(consumer);
    assert_int_equal(stored(scene), 4);
}

static void by_default_it_stores_after_a_second_and_then_rests(void **state)
{
    struct scene *scene = *state;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *consumer = scene_consumer(scene, READER());
    uint64_t began_us = clock_steady_us();
    assert_next(consumer, 0, 1);
    hr_consumer_done(consumer);
    await(stored(scene) == 0);
    assert_true(clock_steady_us() - began_us >= SECOND_US);
    finish_consumer(consumer);
    assert_int_equal(scene_requests(scene, PROXY_STORE), 1);

    /* With an interval that passes many times while it has nothing new to store. */
    consumer = scene_consumer(scene, READER(.commit_interval_us = MILLISECOND_US));
    assert_next(consumer, 1, 1);
    hr_consumer_done(consumer);
    assert_settles_at(scene, 1);
    finish_consumer(consumer);
    assert_int_equal(scene_requests(scene, PROXY_STORE), 2);
}

static void it_stores_every_so_many_messages_or_after_each_reply(void **state)
{
    struct scene *scene = *state;
    scene_append(scene, 0, 0, 40);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED(.commit_every = 5));
    assert_next(consumer, 0, 5);
    assert_settles_at(scene, NO_OFFSET);
    assert_next(consumer, 5, 1);
    assert_settles_at(scene, 4);
    assert_next(consumer, 6, 4);
    hr_consumer_done(consumer);
    assert_settles_at(scene, 9);
    finish_consumer(consumer);

    consumer = scene_consumer(scene, UNTIMED(.commit_each_batch = true, .batch_length = 8));
    assert_next(consumer, 10, 8);
    assert_settles_at(scene, 9);
    assert_next(consumer, 18, 1);
    assert_settles_at(scene, 17);
    finish_consumer(consumer);
}

static void commit_and_store_wait_and_do_not_move_it(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint64_t offset = 0;
    scene_add_partitions(scene, 1);
    scene_append(scene, 0, 0, 3);
    scene_append(scene, 1, 3, 10);
    struct hr_consumer *consumer = scene_consumer(scene, READER(.commit = HR_COMMIT_MANUAL));
    assert_ok(hr_consumer_commit(consumer, &err));
    assert_int_equal(scene_requests(scene, PROXY_STORE), 0);
    assert_next(consumer, 0, 8);
    assert_ok(hr_consumer_commit(consumer, &err));
    assert_int_equal(scene_offset(scene, reader, 0), 2);
    assert_int_equal(scene_offset(scene, reader, 1), 4);

    static const uint64_t offsets[] = {1, 8};
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        assert_ok(hr_consumer_store(consumer, 1, offsets[i], &err));
        assert_int_equal(scene_offset(scene, reader, 1), offsets[i]);
        assert_true(hr_consumer_last_stored(consumer, 1, &offset));
        assert_int_equal(offset, offsets[i]);
        assert_next(consumer, 8 + i, 1);
    }
    assert_status(hr_consumer_store(consumer, 1, 10, &err), HR_INVALID_OFFSET);
    assert_status(hr_consumer_store(consumer, 1, UINT64_MAX, &err), HR_INVALID_OFFSET);
    finish_consumer(consumer);

    consumer = scene_consumer(scene, NULL);
    assert_status(hr_consumer_commit(consumer, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_consumer_store(consumer, 0, 0, &err), HR_INVALID_ARGUMENT);
    finish_consumer(consumer);
}

static void the_stored_offset_follows_a_seek_back(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED());
    assert_next(consumer, 0, 9);
    assert_ok(hr_consumer_commit(consumer, &err));
    assert_ok(hr_consumer_seek(consumer, 0, 2, &err));
    scene_add_partitions(scene, 1); /* so that it looks at the stored offset again */
    assert_next(consumer, 2, 3);
    finish_consumer(consumer);
    assert_int_equal(stored(scene), 3);
}

static void beginning_at_the_end_is_remembered(void **state)
{
    struct scene *scene = *state;
    scene_append(scene, 0, 0, 4);
    finish_consumer(scene_consumer(scene, UNTIMED(.from = HR_FROM_END)));
    scene_append(scene, 0, 4, 2);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED(.from = HR_FROM_END));
    assert_next(consumer, 4, 2);
    finish_consumer(consumer);
}

static void an_offset_from_before_a_purge_gives_way_to_those_after_it(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_append(scene, 0, 0, 10);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED());
    assert_next(consumer, 0, 10);
    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    scene_append(scene, 0, 10, 20);
    assert_ok(hr_consumer_commit(consumer, &err)); /* it does not know of the purge yet */
    assert_next(consumer, 10, 4);
    finish_consumer(consumer);
    assert_int_equal(stored(scene), 2);
}

static void closing_after_a_purge_is_no_error(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_append(scene, 0, 0, 1);
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED());
    assert_next(consumer, 0, 1);
    hr_consumer_done(consumer);
    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    finish_consumer(consumer);
    assert_int_equal(stored(scene), NO_OFFSET);
}

static void a_store_that_fails_is_tried_again_and_a_refusal_is_told(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    const struct hr_polled_message *message = NULL;
    scene_append(scene, 0, 0, 1);
    struct hr_consumer *consumer =
        scene_consumer(scene, UNTIMED(.commit_every = 1, .retry_interval_us = MILLISECOND_US));
    proxy_spoil(scene->proxy, PROXY_STORE, PROXY_LOSE_REQUEST, 3);
    assert_next(consumer, 0, 1);
    hr_consumer_done(consumer);
    await(stored(scene) == 0);

    scene_append(scene, 0, 1, 1);
    assert_next(consumer, 1, 1);
    proxy_spoil(scene->proxy, PROXY_STORE, PROXY_DENY, 1);
    assert_status(hr_consumer_next(consumer, PATIENCE_US, &message, &err), HR_DENIED);
    await(stored(scene) == 1);
    scene_append(scene, 0, 2, 1);
    assert_next(consumer, 2, 1);
    proxy_spoil(scene->proxy, PROXY_STORE, PROXY_DENY, UINT64_MAX);
    hr_consumer_done(consumer);
    assert_status(hr_consumer_close(consumer, &err), HR_DENIED);
}

static void closing_without_a_server_gives_up_after_one_timeout(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    scene_add_partitions(scene, 4);
    for (uint32_t i = 0; i < 5; i++)
        scene_append(scene, i, i, 1);
    scene->client = scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    struct hr_consumer *consumer = scene_consumer(scene, UNTIMED());
    assert_next(consumer, 0, 5);
    proxy_hold(scene->proxy, PROXY_STORE);
    assert_status(hr_consumer_close(consumer, &err), HR_TIMEOUT);
    assert_int_equal(scene_requests(scene, PROXY_STORE), 1);
}

struct meddler {
    pthread_t thread;
    struct hr_consumer *consumer;
    atomic_bool must_stop;
    unsigned surprises;
};

static void *meddle(void *context)
{
    struct meddler *meddler = context;
    for (uint64_t last = 0; !meddler->must_stop;) {
        uint64_t read = 0;
        uint64_t offset = 0;
        bool has_read = hr_consumer_last_read(meddler->consumer, 0, &read);
        meddler->surprises += hr_consumer_commit(meddler->consumer, NULL) != HR_OK;
        meddler->surprises += has_read && !hr_consumer_last_stored(meddler->consumer, 0, &offset);
        meddler->surprises += offset < MAX(read, last);
        last = offset;
        hr_consumer_done(meddler->consumer);
    }
    return NULL;
}

static void other_threads_may_commit_and_the_offset_only_rises(void **state)
{
    struct scene *scene = *state;
    scene_append(scene, 0, 0, NUMBERS_MAX);
    struct hr_consumer *consumer =
        scene_consumer(scene, READER(.batch_length = 5, .commit_every = 3));
    struct meddler meddlers[3] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(meddlers); i++) {
        meddlers[i].consumer = consumer;
        assert_int_equal(pthread_create(&meddlers[i].thread, NULL, meddle, &meddlers[i]), 0);
    }
    assert_next(consumer, 0, NUMBERS_MAX);
    for (size_t i = 0; i < ARRAY_LENGTH(meddlers); i++) {
        meddlers[i].must_stop = true;
        pthread_join(meddlers[i].thread, NULL);
    }
    hr_consumer_done(consumer);
    finish_consumer(consumer);
    assert_int_equal(meddlers[0].surprises + meddlers[1].surprises + meddlers[2].surprises, 0);
    assert_int_equal(stored(scene), NUMBERS_MAX - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(each_policy_stores_its_offset_meanwhile_and_at_the_close),
        BOTH_TESTS(the_next_consumer_goes_on_after_the_last_processed_message),
        SCENE_TEST(by_default_it_stores_after_a_second_and_then_rests),
        SCENE_TEST(it_stores_every_so_many_messages_or_after_each_reply),
        SCENE_TEST(commit_and_store_wait_and_do_not_move_it),
        SCENE_TEST(the_stored_offset_follows_a_seek_back),
        SCENE_TEST(beginning_at_the_end_is_remembered),
        SCENE_TEST(an_offset_from_before_a_purge_gives_way_to_those_after_it),
        SCENE_TEST(closing_after_a_purge_is_no_error),
        SCENE_TEST(a_store_that_fails_is_tried_again_and_a_refusal_is_told),
        SCENE_TEST(closing_without_a_server_gives_up_after_one_timeout),
        SCENE_TEST(other_threads_may_commit_and_the_offset_only_rises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
