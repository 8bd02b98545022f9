/* The connector runtime against a real server, with a source that counts and a sink that keeps
 * what it gets. */
#include <stdlib.h>

#include "client/scene.h"
#include "connect/runtime.h"
#include "rig/dice.h"

enum { SPLITS = 3, KEPT_MAX = 64 };

/* Each split has the numbers below `limit`. */
struct numbers_source {
    atomic_uint_fast64_t limit;
    atomic_bool only_skips;
};

struct counter {
    struct connector *connector;
    struct numbers_source *source;
    struct split *splits[SPLITS];
};

static enum hr_status open_counter(struct connector *connector, const void *settings,
                                   void **out_state, struct hr_error *err)
{
    struct counter *counter = *out_state = calloc(1, sizeof *counter);
    if (counter == NULL)
        return error_no_memory(err);
    *counter = (struct counter){.connector = connector, .source = (void *)settings};
    return HR_OK;
}

static enum hr_status count_on(struct counter *counter, uint32_t index, struct hr_error *err)
{
    struct split_spec spec = {
        .name = (char[]){(char)('a' + index), 0}, .partition = index, .partitions = SPLITS};
    struct split **split = &counter->splits[index];
    enum hr_status status =
        *split == NULL ? split_open(counter->connector, &spec, split, err) : HR_OK;
    if (status != HR_OK)
        return status;
    uint64_t next = split_position(*split).size > 0 ? load_u64(split_position(*split).data) : 0;
    uint64_t limit = counter->source->limit;
    for (uint64_t end = MIN(next + 20, limit); status == HR_OK && next < end; next++) {
        uint64_t number = next * SPLITS + index;
        uint64_t after = next + 1;
        struct bytes position = {(const uint8_t *)&after, sizeof after};
        struct source_message message = {{.payload = &number, .payload_size = sizeof number},
                                         .time_us = (1 + next % 50) * HOUR_US / 20,
                                         .offset = next};
        status = counter->source->only_skips ? split_advance(*split, position, 0, err)
                                             : split_put(*split, &message, position, err);
    }
    split_set_lag(*split, limit - MIN(next, limit));
    return status;
}

static enum hr_status read_counter(void *state, struct hr_error *err)
{
    struct counter *counter = state;
    enum hr_status status = HR_OK;
    for (uint32_t index = 0; status == HR_OK && index < SPLITS; index++)
        status = count_on(counter, index, err);
    connector_pause(counter->connector, MILLISECOND_US);
    return status;
}

static const struct source_kind counter_kind = {{.open = open_counter, .close = free},
                                                .read = read_counter};

/* It can never take a number that `poison` divides, and does not say which it was. */
struct keeper {
    uint64_t poison;
    struct sink_position position;
    uint64_t kept[KEPT_MAX];
    atomic_size_t count;
};

static enum hr_status open_keeper(struct connector *connector, const void *settings,
                                  void **out_state, struct hr_error *err)
{
    (void)connector;
    (void)err;
    *out_state = (void *)settings;
    return HR_OK;
}

static void close_keeper(void *state)
{
    (void)state;
}

static enum hr_status keep(void *state, const struct sink_batch *batch,
                           struct sink_outcome *outcome, struct hr_error *err)
{
    (void)outcome;
    struct keeper *keeper = state;
    if (memcmp(&batch->from, &keeper->position, sizeof batch->from) != 0)
        return error_set(err, HR_FENCED, "the position is another");
    for (size_t i = 0; keeper->poison != 0 && i < batch->count; i++)
        if (load_u64(batch->messages[i].payload.data) % keeper->poison == 0)
            return error_set(err, HR_INVALID_RECORD, "it is poison");
    keeper->position = batch->to;
    for (size_t i = 0; i < batch->count && keeper->count < KEPT_MAX; i++) {
        keeper->kept[keeper->count] = load_u64(batch->messages[i].payload.data);
        keeper->count++;
    }
    return HR_OK;
}

static enum hr_status find_kept(void *state, uint32_t partition, struct sink_position *out,
                                struct hr_error *err)
{
    (void)partition;
    (void)err;
    *out = ((const struct keeper *)state)->position;
    return HR_OK;
}

static const struct sink_kind keeper_kind = {
    {.open = open_keeper, .close = close_keeper}, keep, find_kept};

/* One connector, as its own process would run it. */
struct instance {
    struct logger logger;
    struct server_access server;
    struct connector_config connector;
    struct runtime_config config;
    struct runtime *runtime;
};

static void drop_line(const struct logger *logger, enum logger_level level, const char *message)
{
    (void)logger;
    (void)level;
    (void)message;
}

static void start(struct instance *instance, const char *url, struct connector_config connector)
{
    struct hr_error err;
    connector.name = "test";
    connector.batch_length = 1000;
    connector.backoff_min_us = MILLISECOND_US;
    connector.backoff_max_us = 20 * MILLISECOND_US;
    *instance =
        (struct instance){.logger.capture = drop_line, .server.url = url, .connector = connector};
    instance->config = (struct runtime_config){&instance->server, &instance->connector, 1,
                                               .logger = &instance->logger};
    assert_ok(runtime_start(&instance->config, &instance->runtime, &err));
}

static struct connector_config counting(struct numbers_source *source, const char *topic)
{
    return (struct connector_config){
        .source = &counter_kind, .settings = source, .topic = {"shop", topic}};
}

static struct connector_config keeping(struct keeper *keeper, const char *dead_letters)
{
    return (struct connector_config){.sink = &keeper_kind,
                                     .settings = keeper,
                                     .topic = {"shop", "orders"},
                                     .dead_letter = {"shop", dead_letters}};
}

static struct connector_status status_of(const struct instance *instance)
{
    return runtime_status(instance->runtime, 0);
}

/* Each split's numbers from `first` on are there once and in order, with their times. */
static void assert_counted(struct scene *scene, struct hr_topic_ref topic, uint32_t partitions,
                           uint64_t first, uint64_t limit)
{
    struct hr_error err;
    await(scene_count(scene, topic) >= (limit - first) * SPLITS);
    uint64_t next[SPLITS] = {first, first, first};
    for (uint32_t partition = 0; partition < partitions; partition++) {
        struct hr_polled *polled = NULL;
        assert_ok(hr_poll(scene->admin, topic,
                          OPTIONS(poll, .partition = partition, .count = 100000), &polled, &err));
        for (const struct hr_polled_message *message; (message = hr_polled_next(polled)) != NULL;) {
            uint64_t number = number_of(message);
            assert_int_equal(number / SPLITS, next[number % SPLITS]++);
            assert_int_equal(message->origin_time_us, (1 + number / SPLITS % 50) * HOUR_US / 20);
        }
        hr_polled_free(polled);
    }
    for (size_t i = 0; i < SPLITS; i++)
        assert_int_equal(next[i], limit);
}

static void a_source_stores_each_message_once_through_kills_of_the_server(void **state)
{
    struct scene *scene = *state;
    struct numbers_source source = {0};
    struct instance instance;
    struct dice dice = {7};
    start(&instance, scene->rig.url, counting(&source, "refunds"));
    for (int round = 0; round < 6; round++) {
        uint64_t enough = status_of(&instance).messages + 100 + dice_below(&dice, 1000);
        source.limit += 1500;
        await(status_of(&instance).messages > enough);
        server_rig_kill(&scene->rig);
        await(status_of(&instance).state == CONNECTOR_RETRYING);
        server_rig_start(&scene->rig);
    }
    assert_counted(scene, REFUNDS, SPLITS, 0, source.limit);
    await(status_of(&instance).state == CONNECTOR_RUNNING && status_of(&instance).lag == 0);
    assert_true(runtime_stop(instance.runtime));
}

static void a_stale_instance_is_fenced(void **state)
{
    struct scene *scene = *state;
    struct numbers_source source = {.limit = 100};
    struct instance old;
    struct instance new;
    start(&old, scene->rig.url, counting(&source, "orders"));
    assert_counted(scene, ORDERS, 1, 0, 100);
    start(&new, scene->rig.url, counting(&source, "orders"));
    await(status_of(&new).state == CONNECTOR_RUNNING);
    source.limit = 2000;
    await(status_of(&old).state == CONNECTOR_FAILED);
    assert_counted(scene, ORDERS, 1, 0, 2000);
    assert_false(runtime_stop(old.runtime));
    assert_true(runtime_stop(new.runtime));
}

static void a_split_stays_in_its_partition_when_the_topic_grows(void **state)
{
    struct scene *scene = *state;
    struct numbers_source source = {0};
    for (uint32_t partitions = 1; partitions <= 4; partitions++) {
        struct instance instance;
        source.limit += 50;
        start(&instance, scene->rig.url, counting(&source, "orders"));
        assert_counted(scene, ORDERS, 1, 0, source.limit);
        assert_true(runtime_stop(instance.runtime));
        scene_add_partitions(scene, 1);
    }
}

static void a_position_is_stored_without_messages(void **state)
{
    struct scene *scene = *state;
    struct numbers_source source = {.limit = 70, .only_skips = true};
    struct instance instance;
    start(&instance, scene->rig.url, counting(&source, "orders"));
    await(status_of(&instance).state == CONNECTOR_RUNNING && status_of(&instance).lag == 0);
    assert_true(runtime_stop(instance.runtime));
    server_rig_kill(&scene->rig);
    server_rig_start(&scene->rig);
    source.only_skips = false;
    source.limit = 80;
    start(&instance, scene->rig.url, counting(&source, "orders"));
    assert_counted(scene, ORDERS, 1, 70, 80);
    assert_true(runtime_stop(instance.runtime));
}

static void a_source_that_idles_until_retention_has_removed_all_repeats_nothing(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct numbers_source source = {.limit = 100};
    struct instance instance;
    scene->rig.settings = (const char *const[]){"retention.interval=20ms", NULL};
    server_rig_stop(&scene->rig);
    server_rig_start(&scene->rig);
    start(&instance, scene->rig.url, counting(&source, "orders"));
    assert_counted(scene, ORDERS, 1, 0, 100);
    assert_ok(
        hr_topic_update(scene->admin, ORDERS, NULL, OPTIONS(topic, .message_expiry_us = 1), &err));
    await(scene_count(scene, ORDERS) == 0);
    assert_ok(hr_topic_update(scene->admin, ORDERS, NULL,
                              OPTIONS(topic, .message_expiry_us = HR_UNLIMITED), &err));
    assert_true(runtime_stop(instance.runtime));
    server_rig_kill(&scene->rig);
    server_rig_start(&scene->rig);
    source.limit = 110;
    start(&instance, scene->rig.url, counting(&source, "orders"));
    assert_counted(scene, ORDERS, 1, 100, 110);
    assert_true(runtime_stop(instance.runtime));
}

static void append_durably(struct scene *scene, uint64_t first, size_t count)
{
    struct hr_error err;
    scene_append(scene, 0, first, count);
    assert_ok(hr_partition_sync(scene->admin, ORDERS, 0, &err));
}

static void poison_stops_a_sink_or_becomes_a_dead_letter_once(void **state)
{
    struct scene *scene = *state;
    struct keeper keeper = {.poison = 7};
    struct instance instance;
    append_durably(scene, 1, 21);
    start(&instance, scene->rig.url, keeping(&keeper, NULL));
    await(status_of(&instance).state == CONNECTOR_FAILED);
    assert_non_null(strstr(status_of(&instance).error, "partition 0, offset 6: it is poison"));
    assert_false(runtime_stop(instance.runtime));
    assert_int_equal(keeper.position.offset, 6);

    for (int run = 0; run < 2; run++) {
        start(&instance, scene->rig.url, keeping(&keeper, "refunds"));
        await(status_of(&instance).state == CONNECTOR_RUNNING && status_of(&instance).lag == 0);
        assert_true(runtime_stop(instance.runtime));
        assert_int_equal(keeper.position.offset--, 21); /* as if killed after the last letter */
    }
    assert_int_equal(keeper.count, 18);
    for (size_t i = 0; i < 18; i++)
        assert_int_equal(keeper.kept[i], 1 + i + i / 6);
    uint64_t letters[8];
    assert_int_equal(scene_read(scene, REFUNDS, 0, letters, ARRAY_LENGTH(letters)), 3);
    assert_memory_equal(letters, ((uint64_t[]){7, 14, 21}), 3 * sizeof *letters);
}

static void a_sink_gets_only_what_is_on_the_disk(void **state)
{
    struct scene *scene = *state;
    struct keeper keeper = {0};
    struct instance instance;
    struct hr_error err;
    start(&instance, scene->rig.url, keeping(&keeper, NULL));
    for (uint64_t sent = 0; sent < 5; sent++) {
        scene_append(scene, 0, sent, 1);
        await(keeper.count > sent);
        const struct hr_topic_extents_info *extents = NULL;
        assert_ok(hr_topic_extents(scene->admin, ORDERS, &extents, &err));
        assert_int_equal(extents->partitions[0]->durable_end_offset, sent + 1);
        hr_info_free(extents);
    }
    assert_true(runtime_stop(instance.runtime));
}

static void a_sink_reports_a_gap_and_reads_a_purged_topic_from_its_start(void **state)
{
    struct scene *scene = *state;
    struct keeper keeper = {0};
    struct instance instance;
    struct hr_error err;
    append_durably(scene, 0, 2);
    start(&instance, scene->rig.url, keeping(&keeper, NULL));
    await(keeper.count == 2);
    assert_true(runtime_stop(instance.runtime));

    append_durably(scene, 2, 4);
    assert_ok(hr_partition_trim(scene->admin, ORDERS, 0, 5, &err));
    start(&instance, scene->rig.url, keeping(&keeper, NULL));
    await(keeper.count == 3);
    assert_int_equal(status_of(&instance).gap_offsets, 3);
    assert_true(runtime_stop(instance.runtime));

    assert_ok(hr_topic_purge(scene->admin, ORDERS, &err));
    append_durably(scene, 100, 7);
    start(&instance, scene->rig.url, keeping(&keeper, NULL));
    await(keeper.count == 10);
    assert_true(runtime_stop(instance.runtime));
    assert_memory_equal(keeper.kept, ((uint64_t[]){0, 1, 5, 100}), 4 * sizeof *keeper.kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_source_stores_each_message_once_through_kills_of_the_server),
        SCENE_TEST(a_stale_instance_is_fenced),
        SCENE_TEST(a_split_stays_in_its_partition_when_the_topic_grows),
        SCENE_TEST(a_position_is_stored_without_messages),
        SCENE_TEST(a_source_that_idles_until_retention_has_removed_all_repeats_nothing),
        SCENE_TEST(poison_stops_a_sink_or_becomes_a_dead_letter_once),
        SCENE_TEST(a_sink_gets_only_what_is_on_the_disk),
        SCENE_TEST(a_sink_reports_a_gap_and_reads_a_purged_topic_from_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
