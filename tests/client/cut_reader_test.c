/* The calls about barrier groups, and the cut reader: over a fetcher of the test's, and a client.
 */
#include "client/scene.h"
#include "model/cuts.h"

#define EPOCHS(...) ((const int64_t[]){__VA_ARGS__, 0})

/* `expected` ends with 0. Frees the cuts. */
static void assert_epochs(const struct hr_cut_info *cuts, const int64_t *expected)
{
    const struct hr_cut_info *cut = cuts;
    for (; cut != NULL && *expected != 0; cut = cut->next)
        assert_int_equal(cut->epoch, *expected++);
    assert_null(cut);
    assert_int_equal(*expected, 0);
    hr_info_free(cuts);
}

static void assert_after(struct hr_cut_reader *reader, const char *group, int64_t epoch,
                         const int64_t *expected)
{
    struct hr_error err;
    const struct hr_cut_info *cuts = NULL;
    assert_ok(hr_cut_reader_after(reader, group, epoch, &cuts, &err));
    assert_epochs(cuts, expected);
}

/* A state topic in memory. Its offsets are the even ones, as if it had been compacted. */

enum { PARTITIONS = 3, RECORDS_MAX = 32, RECORDS_PER_FETCH = 2 };

struct fake {
    struct stored {
        struct buffer key, value; /* null unless something has been put into them */
    } records[PARTITIONS][RECORDS_MAX];
    size_t counts[PARTITIONS];
    size_t served;
    enum hr_status fault;
    struct hr_cut_reader *reader;
};

static enum hr_status fake_count(void *context, struct hr_topic_ref topic, uint32_t *out,
                                 struct hr_error *err)
{
    const struct fake *fake = context;
    (void)err;
    assert_string_equal(topic.stream.name, "kafka");
    assert_string_equal(topic.topic.name, "__barrier_state");
    *out = PARTITIONS;
    return fake->fault == HR_DENIED ? HR_DENIED : HR_OK;
}

static enum hr_status fake_fetch(void *context, struct hr_topic_ref topic, uint32_t partition,
                                 uint64_t offset, struct hr_cut_cache *cache, struct hr_error *err)
{
    struct fake *fake = context;
    (void)topic;
    if (fake->fault != HR_OK && partition == 1)
        return error_set(err, fake->fault, "the broker is asleep");
    size_t first = (offset + 1) / 2;
    enum hr_status status = HR_OK;
    for (size_t i = first;
         status == HR_OK && i < MIN(first + RECORDS_PER_FETCH, fake->counts[partition]); i++) {
        const struct stored *at = &fake->records[partition][i];
        struct hr_cut_record record = {sizeof record, partition,      2 * i,         at->key.data,
                                       at->key.size,  at->value.data, at->value.size};
        status = hr_cut_cache_feed(cache, &record, err);
        fake->served++;
    }
    return status;
}

static int fake_set_up(void **state)
{
    struct fake *fake = *state = test_calloc(1, sizeof *fake);
    struct hr_cut_fetcher fetcher = {sizeof fetcher, fake, fake_count, fake_fetch};
    return hr_cut_reader_create(&fetcher, NULL, &fake->reader, NULL) != HR_OK;
}

static int fake_tear_down(void **state)
{
    struct fake *fake = *state;
    for (size_t p = 0; p < PARTITIONS; p++) {
        for (size_t i = 0; i < RECORDS_MAX; i++) {
            buffer_free(&fake->records[p][i].key);
            buffer_free(&fake->records[p][i].value);
        }
    }
    hr_cut_reader_free(fake->reader);
    test_free(fake);
    return 0;
}

#define FAKE_TEST(name) cmocka_unit_test_setup_teardown(name, fake_set_up, fake_tear_down)

/* With a null value. */
static struct stored *add_key(struct fake *fake, uint32_t partition, int16_t kind,
                              const char *group, int64_t epoch)
{
    struct stored *record = &fake->records[partition][fake->counts[partition]++];
    barrier_key_encode(&(struct barrier_key){kind, bytes_of_text(group), epoch}, &record->key);
    return record;
}

/* Of partition 4 of "orders". */
static struct stored *add_cut(struct fake *fake, uint32_t partition, const char *group,
                              int64_t epoch, bool is_complete, int64_t offset)
{
    struct stored *record = add_key(fake, partition, BARRIER_CUT, group, epoch);
    struct cut_topic topic = {.name = bytes_of_text("orders"),
                              .partitions = &(struct cut_partition){.id = 4, .offset = offset},
                              .partition_count = 1};
    cut_encode(&(struct cut){.triggered_ms = 5,
                             .completed_ms = 6,
                             .is_complete = is_complete,
                             .topics = &topic,
                             .topic_count = 1},
               &record->value);
    return record;
}

static void the_three_questions_see_complete_cuts_of_every_partition(void **state)
{
    struct hr_error err;
    struct fake *fake = *state;
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_cut_reader_latest(fake->reader, "sales", &cut, &err));
    assert_null(cut);

    add_cut(fake, 0, "sales", 5, true, 50);
    add_cut(fake, 2, "sales", 1, true, 10);
    add_cut(fake, 2, "sales", 6, false, 60);
    add_cut(fake, 2, "sales", 3, true, 30);
    add_cut(fake, 1, "sale", 9, true, 90);
    assert_ok(hr_cut_reader_latest(fake->reader, "sales", &cut, &err));
    assert_string_equal(cut->group, "sales");
    assert_int_equal(cut->triggered_ms, 5);
    assert_int_equal(cut->completed_ms, 6);
    assert_string_equal(cut->topics->kafka_name, "orders");
    assert_string_equal(cut->topics->stream, "");
    assert_int_equal(cut->topics->partitions->id, 4);
    assert_int_equal(cut->topics->partitions->offset, 50);
    assert_epochs(cut, EPOCHS(5));

    assert_after(fake->reader, "sales", -1, EPOCHS(1, 3, 5));
    assert_after(fake->reader, "sales", 2, EPOCHS(3, 5));
    assert_after(fake->reader, "sales", 3, EPOCHS(5));
    assert_after(fake->reader, "sales", INT64_MAX, EPOCHS(0));
    assert_after(fake->reader, "sale", INT64_MIN, EPOCHS(9));
    for (int64_t epoch = -1; epoch < 8; epoch++) {
        assert_ok(hr_cut_reader_at(fake->reader, "sales", epoch, &cut, &err));
        assert_epochs(cut, EPOCHS(epoch == 1 || epoch == 3 || epoch == 5 ? epoch : 0));
    }
    assert_int_equal(fake->served, 5);
}

static void later_records_replace_and_remove_cuts_and_others_are_skipped(void **state)
{
    struct hr_error err;
    struct fake *fake = *state;
    for (int64_t epoch = 1; epoch <= 5; epoch++)
        add_cut(fake, 0, "sales", epoch, true, epoch);
    assert_after(fake->reader, "sales", -1, EPOCHS(1, 2, 3, 4, 5));

    add_key(fake, 0, BARRIER_CUT, "sales", 1);
    add_key(fake, 0, BARRIER_CUT, "sales", 77);
    add_cut(fake, 0, "sales", 2, true, 0)->value.size = 0; /* empty, and not null */
    add_cut(fake, 0, "sales", 3, false, 0);
    add_cut(fake, 0, "sales", 5, true, 55);
    add_key(fake, 0, BARRIER_GROUP, "sales", BARRIER_NO_EPOCH);
    add_key(fake, 0, BARRIER_START, "sales", 4);
    buffer_put_u8(&add_key(fake, 0, 31, "sales", 4)->value, 0xff);
    buffer_free(&add_cut(fake, 0, "sales", 6, true, 0)->key);
    assert_after(fake->reader, "sales", -1, EPOCHS(4, 5));
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_cut_reader_latest(fake->reader, "sales", &cut, &err));

    add_key(fake, 0, BARRIER_CUT, "sales", 5);
    add_key(fake, 0, BARRIER_CUT, "sales", 4);
    assert_after(fake->reader, "sales", -1, EPOCHS(0));
    assert_int_equal(cut->topics->partitions->offset, 55);
    hr_info_free(cut);
}

static void a_fetchers_error_is_passed_on_and_loses_nothing(void **state)
{
    struct hr_error err;
    struct fake *fake = *state;
    const struct hr_cut_info *cut = NULL;
    for (uint32_t partition = 0; partition < PARTITIONS; partition++)
        add_cut(fake, partition, "sales", 1 + partition, true, 0);
    fake->fault = HR_TIMEOUT;
    assert_status(hr_cut_reader_latest(fake->reader, "sales", &cut, &err), HR_TIMEOUT);
    assert_string_equal(err.message, "the broker is asleep");
    assert_int_equal(hr_cut_reader_at(fake->reader, "sales", 1, &cut, NULL), HR_TIMEOUT);
    fake->fault = HR_DENIED;
    assert_status(hr_cut_reader_latest(fake->reader, "sales", &cut, &err), HR_DENIED);
    assert_string_equal(err.message, "the fetcher failed: denied");
    fake->fault = HR_OK;
    assert_after(fake->reader, "sales", -1, EPOCHS(1, 2, 3));
    assert_int_equal(fake->served, 3);
}

static void a_broken_record_fails_every_question_for_as_long_as_it_is_there(void **state)
{
    struct hr_error err;
    struct fake *fake = *state;
    const struct hr_cut_info *cut = NULL;
    add_cut(fake, 1, "sales", 1, true, 0);
    for (int fault = 0; fault < 5; fault++) {
        struct stored *bad = add_cut(fake, 1, "other", 1, fault != 3, fault == 4 ? -1 : 0);
        if (fault == 0)
            bad->key.size = 0;
        if (fault == 1)
            buffer_put_u8(&bad->key, 0);
        bad->value.size -= fault == 2 || fault == 3;
        for (int again = 0; again < 2; again++) {
            assert_status(hr_cut_reader_latest(fake->reader, "sales", &cut, &err),
                          HR_BARRIER_FORMAT);
            assert_string_prefix(err.message, "barrier state, partition 1, offset 2: ");
        }
        buffer_free(&bad->key);
        buffer_free(&bad->value);
        fake->counts[1]--;
    }
    assert_after(fake->reader, "sales", -1, EPOCHS(1));
}

static void the_cache_takes_each_offset_once(void **state)
{
    struct hr_error err;
    struct hr_cut_cache *cache = NULL;
    assert_ok(hr_cut_cache_create(&cache, &err));
    const struct stored *at = add_cut(*state, 0, "sales", 1, true, 0);
    struct hr_cut_record record = {sizeof record, 70000, 8, at->key.data, at->key.size, NULL, 9};
    assert_ok(hr_cut_cache_feed(cache, &record, &err));
    record.value = at->value.data;
    record.value_size = at->value.size;
    assert_ok(hr_cut_cache_feed(cache, &record, &err));
    assert_int_equal(hr_cut_cache_position(cache, 70000), 9);
    assert_int_equal(hr_cut_cache_position(cache, 0), 0);
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_cut_cache_latest(cache, "sales", &cut, &err));
    assert_null(cut);

    record.offset = UINT64_MAX;
    assert_status(hr_cut_cache_feed(cache, &record, &err), HR_INVALID_OFFSET);
    assert_status(hr_cut_cache_feed(cache, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_cut_cache_latest(cache, NULL, &cut, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_cut_reader_create(NULL, NULL, &(struct hr_cut_reader *){0}, &err),
                  HR_INVALID_ARGUMENT);
    hr_cut_cache_free(cache);
}

/* A real server. */

static void trigger(struct scene *scene, const char *group, int64_t epoch)
{
    struct hr_error err;
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_barrier_trigger(scene->admin, group, &cut, &err));
    assert_epochs(cut, EPOCHS(epoch));
}

static void groups_are_defined_described_and_deleted(void **state)
{
    struct hr_error err;
    struct hr_client *client = ((struct scene *)*state)->client;
    const struct hr_topic_ref twice[] = {ORDERS, ORDERS};
    const struct hr_barrier_info *barrier = NULL;
    assert_ok(hr_barrier_describe(client, NULL, &barrier, &err));
    assert_null(barrier);
    assert_ok(hr_barrier_define(client, "sales", twice, 1, NULL, NULL, &err));
    assert_ok(hr_barrier_define(
        client, "audit", twice, 1,
        OPTIONS(barrier, .pin = true, .retained_cuts = 3, .interval_us = HOUR_US), NULL, &err));
    assert_ok(hr_barrier_describe(client, NULL, &barrier, &err));
    assert_true(barrier->pin && barrier->retained_cuts == 3 && barrier->interval_us == HOUR_US);
    assert_string_equal(barrier->topics->kafka_name, "shop.orders");
    assert_string_equal(barrier->next->name, "sales");
    assert_int_equal(barrier->next->retained_cuts, 100);
    hr_info_free(barrier);

    assert_status(hr_barrier_define(client, "x", twice, 2, NULL, NULL, &err), HR_INVALID_BARRIER);
    assert_status(hr_barrier_define(client, "x", NULL, 0, NULL, NULL, &err), HR_INVALID_BARRIER);
    assert_status(hr_barrier_define(client, "x", NULL, 1, NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_barrier_describe(client, "", &barrier, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_barrier_trigger(client, "sales", NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_barrier_delete(NULL, "sales", &err), HR_INVALID_ARGUMENT);
    assert_ok(hr_barrier_delete(client, "sales", &err));
    assert_status(hr_barrier_describe(client, "sales", &barrier, &err), HR_BARRIER_NOT_FOUND);
}

static void iggys_server_is_not_asked(void **state)
{
    struct hr_error err;
    assert_status(hr_barrier_delete(((struct scene *)*state)->client, "sales", &err),
                  HR_UNSUPPORTED);
}

static void cuts_are_listed_with_consumers_and_what_they_lack(void **state)
{
    struct hr_error err;
    struct scene *scene = *state;
    scene_add_topic(scene, "refunds", 2);
    const struct hr_topic_ref topics[] = {REFUNDS, ORDERS};
    assert_ok(hr_barrier_define(scene->client, "sales", topics, 2, NULL, NULL, &err));
    trigger(scene, "sales", 1);
    scene_append(scene, 0, 0, 5);
    struct hr_consumer_ref audit = {hr_by_name("audit"), false};
    assert_ok(hr_offset_store(scene->client, ORDERS, audit, 0, 2, &err));
    trigger(scene, "sales", 2);
    assert_ok(hr_topic_delete(scene->client, REFUNDS, &err));
    trigger(scene, "sales", 3);

    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_cut_list(scene->client, "sales", OPTIONS(cut_list, .count = 2), &cut, &err));
    assert_null(cut->next->consumers);
    assert_epochs(cut, EPOCHS(1, 2));
    assert_ok(hr_cut_list(scene->client, "sales",
                          OPTIONS(cut_list, .from_epoch = 2, .with_consumers = true), &cut, &err));
    assert_string_equal(cut->topics->name, "");
    assert_int_equal(cut->topics->next->partitions->offset, 5);
    assert_ptr_equal(cut->consumers->topic, cut->topics->next);
    assert_int_equal(cut->consumers->kind, HR_CUT_CONSUMER_BY_NAME);
    assert_string_equal(cut->consumers->name, "audit");
    assert_int_equal(cut->consumers->offset, 3);
    assert_true(cut->is_complete && !cut->next->is_complete);
    assert_string_equal(cut->next->missing->kafka_name, "shop.refunds");
    assert_int_equal(cut->next->missing_count, 1);
    assert_epochs(cut, EPOCHS(2, 3));

    struct hr_cut_reader *reader = NULL;
    assert_ok(hr_cut_reader_over_client(scene->client, NULL, &reader, &err));
    assert_after(reader, "sales", -1, EPOCHS(1, 2));
    hr_cut_reader_free(reader);
}

/* The longest name makes a key that no header can hold. */
static void a_reader_follows_the_server_with_the_right_to_poll_alone(void **state)
{
    struct hr_error err;
    struct scene *scene = *state;
    struct hr_permissions rights = {.global_rights = HR_RIGHT_POLL};
    assert_ok(hr_user_create(scene->admin, "bob", "hunter2", OPTIONS(user, .permissions = &rights),
                             NULL, &err));
    struct hr_client *bob = NULL;
    assert_ok(hr_client_connect(
        scene->rig.url, OPTIONS(client, .username = "bob", .password = "hunter2"), &bob, &err));
    struct hr_cut_reader *reader = NULL;
    const struct hr_cut_info *cut = NULL;
    assert_ok(hr_cut_reader_over_client(bob, NULL, &reader, &err));
    assert_status(hr_cut_reader_latest(reader, "sales", &cut, &err), HR_STREAM_NOT_FOUND);

    char longest[256] = "";
    const char *const groups[] = {"sales", memset(longest, 'g', 255)};
    struct hr_topic_ref orders = ORDERS;
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++) {
        assert_ok(hr_barrier_define(scene->admin, groups[i], &orders, 1,
                                    OPTIONS(barrier, .retained_cuts = 2), NULL, &err));
        trigger(scene, groups[i], 1);
        assert_after(reader, groups[i], -1, EPOCHS(1));
        scene_append(scene, 0, 0, 7);
        trigger(scene, groups[i], 2);
        trigger(scene, groups[i], 3);
        assert_after(reader, groups[i], -1, EPOCHS(2, 3));
        assert_ok(hr_cut_reader_latest(reader, groups[i], &cut, &err));
        assert_int_equal(cut->topics->partitions->offset, 7 * (i + 1));
        hr_info_free(cut);
        assert_ok(hr_barrier_delete(scene->admin, groups[i], &err));
        assert_after(reader, groups[i], -1, EPOCHS(0));
    }
    hr_client_close(bob);
    assert_int_not_equal(hr_cut_reader_latest(reader, "sales", &cut, &err), HR_OK);
    hr_cut_reader_free(reader);
}

static void send_record(struct scene *scene, uint32_t partition, const struct stored *record)
{
    struct hr_error err;
    const struct hr_pair headers[] = {
        {hr_text("kafka.v"), hr_raw("\1", 1)},
        {hr_text("kafka.key"), hr_raw(record->key.data, record->key.size)}};
    struct hr_message message = {.struct_size = sizeof message,
                                 .payload = record->value.data,
                                 .payload_size = record->value.size,
                                 .headers = headers,
                                 .header_count = ARRAY_LENGTH(headers)};
    struct hr_batch *batch = NULL;
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, &message, &err));
    assert_ok(hr_send(scene->admin, ORDERS, TO_PARTITION(partition), batch, NULL, &err));
    hr_batch_free(batch);
}

static void a_reader_of_another_topic_finds_its_new_partitions(void **state)
{
    struct hr_error err;
    struct scene *scene = *state;
    void *records = NULL;
    assert_int_equal(fake_set_up(&records), 0);
    struct hr_cut_reader *reader = NULL;
    struct hr_topic_ref orders = ORDERS;
    assert_ok(hr_cut_reader_over_client(scene->client, &orders, &reader, &err));
    scene_append(scene, 0, 0, NUMBERS_MAX); /* without keys */
    send_record(scene, 0, add_cut(records, 0, "sales", 2, true, 0));
    assert_after(reader, "sales", -1, EPOCHS(2));
    scene_add_partitions(scene, 2);
    send_record(scene, 2, add_cut(records, 0, "sales", 1, true, 0));
    assert_after(reader, "sales", -1, EPOCHS(1, 2));
    hr_cut_reader_free(reader);
    fake_tear_down(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(the_three_questions_see_complete_cuts_of_every_partition),
        FAKE_TEST(later_records_replace_and_remove_cuts_and_others_are_skipped),
        FAKE_TEST(a_fetchers_error_is_passed_on_and_loses_nothing),
        FAKE_TEST(a_broken_record_fails_every_question_for_as_long_as_it_is_there),
        FAKE_TEST(the_cache_takes_each_offset_once),
        SCENE_TEST(groups_are_defined_described_and_deleted),
        IGGY_TEST(iggys_server_is_not_asked),
        SCENE_TEST(cuts_are_listed_with_consumers_and_what_they_lack),
        SCENE_TEST(a_reader_follows_the_server_with_the_right_to_poll_alone),
        BOTH_TESTS(a_reader_of_another_topic_finds_its_new_partitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
