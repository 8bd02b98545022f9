/* The library against librdkafka's mock of three brokers. */
#include "rig/check.h"

#include <headrace/kafka_sync.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/compiler.h"
#include "base/text.h"

#define TOPIC "events"

enum { BROKERS = 3, PARTITIONS = 3, API_FETCH = 1, API_LIST_OFFSETS = 2 };

/* Stands for a destination that all syncs share. Each record must be the next of its partition. */
struct store {
    struct hr_kafka_sync_position positions[PARTITIONS];
};

struct reader {
    struct hr_kafka_sync *sync;
    struct store *store;
    bool holds[PARTITIONS];
    unsigned starts, removals, recreations, refusals_left, starts_to_refuse;
    bool has_fault;
};

struct rig {
    rd_kafka_t *producer;
    rd_kafka_mock_cluster_t *mock;
    char addresses[BROKERS][32];
    unsigned produced[PARTITIONS];
    struct store store;
    struct reader readers[BROKERS];
};

static bool on_record(void *context, const struct hr_kafka_sync_partition *partition,
                      const struct hr_kafka_sync_record *record)
{
    struct reader *reader = context;
    if (reader->refusals_left > 0) {
        reader->refusals_left--;
        return false;
    }
    struct hr_kafka_sync_position *stored = &reader->store->positions[partition->id];
    assert_true(reader->holds[partition->id]);
    assert_int_equal(record->offset, stored->offset);
    char value[16];
    assert_int_equal(record->value_size, snprintf(value, sizeof value, "%d", (int)record->offset));
    assert_memory_equal(record->value, value, record->value_size);
    *stored = *record->after;
    return true;
}

static void on_changed(void *context, const struct hr_kafka_sync_partition *added,
                       const struct hr_kafka_sync_partition *removed)
{
    struct reader *reader = context;
    for (; added != NULL; added = added->next) {
        assert_false(reader->holds[added->id]);
        reader->holds[added->id] = true;
    }
    for (; removed != NULL; removed = removed->next) {
        assert_true(reader->holds[removed->id]);
        reader->holds[removed->id] = false;
        reader->removals++;
    }
}

static bool on_start(void *context, const struct hr_kafka_sync_partition *partition,
                     struct hr_kafka_sync_position *position, void **partition_context)
{
    (void)partition_context;
    struct reader *reader = context;
    *position = reader->store->positions[partition->id];
    return ++reader->starts > reader->starts_to_refuse;
}

static void on_fault(void *context, const struct hr_kafka_sync_partition *partition,
                     const struct hr_error *error)
{
    (void)partition;
    struct reader *reader = context;
    reader->has_fault = error != NULL;
}

static void on_recreated(void *context, const struct hr_kafka_sync_partition *partition,
                         const char *evidence)
{
    (void)evidence;
    assert_int_equal(partition->state, HR_KAFKA_SYNC_HALTED);
    ((struct reader *)context)->recreations++;
}

static struct hr_kafka_sync_options options_for(struct rig *rig, size_t index)
{
    rig->readers[index] = (struct reader){.store = &rig->store};
    return (struct hr_kafka_sync_options){.struct_size = sizeof(struct hr_kafka_sync_options),
                                          .broker = rig->addresses[index],
                                          .refresh_interval_us = 20 * MILLISECOND_US,
                                          .context = &rig->readers[index],
                                          .record = on_record,
                                          .changed = on_changed,
                                          .start = on_start,
                                          .fault = on_fault,
                                          .recreated = on_recreated};
}

static struct reader *open_reader(struct hr_kafka_sync_options options)
{
    struct reader *reader = options.context;
    assert_int_equal(hr_kafka_sync_open(&options, &reader->sync, NULL), HR_OK);
    return reader;
}

static void close_reader(struct reader *reader)
{
    assert_int_equal(hr_kafka_sync_close(reader->sync, NULL), HR_OK);
    reader->sync = NULL;
}

static void produce(struct rig *rig, int32_t partition, unsigned count)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(rig->producer, TOPIC, NULL);
    for (unsigned i = 0; i < count; i++) {
        char value[16];
        int size = snprintf(value, sizeof value, "%u", rig->produced[partition]++);
        assert_int_equal(rd_kafka_produce(topic, partition, RD_KAFKA_MSG_F_COPY, value,
                                          (size_t)size, NULL, 0, NULL),
                         0);
    }
    assert_int_equal(rd_kafka_flush(rig->producer, 30000), RD_KAFKA_RESP_ERR_NO_ERROR);
    rd_kafka_topic_destroy(topic);
}

static void poll_all(struct rig *rig, uint64_t deadline_us)
{
    assert_true(clock_steady_us() < deadline_us);
    for (size_t i = 0; i < BROKERS; i++)
        if (rig->readers[i].sync != NULL)
            assert_int_equal(hr_kafka_sync_poll(rig->readers[i].sync, MILLISECOND_US, NULL), HR_OK);
}

#define POLL_UNTIL(rig, condition)                                                 \
    for (uint64_t deadline_us = clock_steady_us() + 30 * SECOND_US; !(condition);) \
    poll_all(rig, deadline_us)

static bool has_all(const struct rig *rig)
{
    for (size_t i = 0; i < PARTITIONS; i++)
        if (rig->store.positions[i].offset != rig->produced[i])
            return false;
    return true;
}

/* Broker N+1 leads partition N. */
static int set_up(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    assert_non_null(rig);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const char *const properties[][2] = {
        {"test.mock.num.brokers", "3"}, {"linger.ms", "1"}, {"log_level", "0"}};
    for (size_t i = 0; i < ARRAY_LENGTH(properties); i++)
        assert_int_equal(rd_kafka_conf_set(conf, properties[i][0], properties[i][1], NULL, 0), 0);
    rig->producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    rig->mock = rd_kafka_handle_mock_cluster(rig->producer);
    struct bytes addresses = bytes_of_text(rd_kafka_mock_cluster_bootstraps(rig->mock));
    rd_kafka_mock_topic_create(rig->mock, TOPIC, PARTITIONS, BROKERS);
    for (int32_t i = 0; i < BROKERS; i++) {
        struct bytes address = text_cut(&addresses, ',');
        (void)snprintf(rig->addresses[i], sizeof rig->addresses[i], "%.*s", BYTES_TEXT(address));
        rd_kafka_mock_partition_set_leader(rig->mock, TOPIC, i, i + 1);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < BROKERS; i++)
        close_reader(&rig->readers[i]);
    rd_kafka_destroy(rig->producer);
    free(rig);
    return 0;
}

static void each_sync_reads_what_its_broker_leads_through_moves(void **state)
{
    struct rig *rig = *state;
    for (int32_t i = 0; i < BROKERS; i++) {
        produce(rig, i, 100);
        assert_int_equal(hr_kafka_sync_broker_id(open_reader(options_for(rig, (size_t)i))->sync),
                         i + 1);
    }
    POLL_UNTIL(rig, has_all(rig));
    const struct hr_kafka_sync_partition *list = NULL;
    assert_int_equal(hr_kafka_sync_list(rig->readers[1].sync, &list, NULL), HR_OK);
    assert_string_equal(list->topic, TOPIC);
    assert_true(list->id == 1 && list->topic_partitions == PARTITIONS && list->next == NULL);
    hr_kafka_sync_list_free(list);

    for (int32_t from = 0; from < BROKERS; from++) {
        int32_t to = (from + 1) % BROKERS;
        rd_kafka_mock_partition_set_leader(rig->mock, TOPIC, 0, to + 1);
        POLL_UNTIL(rig, rig->readers[to].holds[0] && !rig->readers[from].holds[0]);
        produce(rig, 0, 10);
        produce(rig, 1, 10);
        POLL_UNTIL(rig, has_all(rig));
        assert_int_equal(rig->readers[from].removals, 1);
    }
}

static void failures_of_metadata_keep_the_partitions(void **state)
{
    struct rig *rig = *state;
    struct hr_kafka_sync_options options = options_for(rig, 0);
    options.timeout_us = 500 * MILLISECOND_US;
    struct reader *reader = open_reader(options);
    produce(rig, 0, 10);
    POLL_UNTIL(rig, has_all(rig));

    /* Once another topic has shown up, a refresh has seen the fault before it. */
    rd_kafka_mock_topic_set_error(rig->mock, TOPIC, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
    rd_kafka_mock_topic_create(rig->mock, "other", 2, BROKERS);
    rd_kafka_mock_partition_set_leader(rig->mock, "other", 0, 2);
    rd_kafka_mock_partition_set_leader(rig->mock, "other", 1, 1);
    POLL_UNTIL(rig, reader->holds[1]);
    rd_kafka_mock_topic_set_error(rig->mock, TOPIC, RD_KAFKA_RESP_ERR_NO_ERROR);

    for (int32_t id = 1; id <= BROKERS; id++)
        rd_kafka_mock_broker_set_down(rig->mock, id);
    POLL_UNTIL(rig, reader->has_fault);
    for (int32_t id = 1; id <= BROKERS; id++)
        rd_kafka_mock_broker_set_up(rig->mock, id);
    produce(rig, 0, 10);
    POLL_UNTIL(rig, has_all(rig) && !reader->has_fault);
    assert_int_equal(reader->removals, 0);
    assert_int_equal(reader->starts, 2);
}

static void failed_starts_and_fetches_are_retried_from_the_position(void **state)
{
    struct rig *rig = *state;
    produce(rig, 0, 10);
    rd_kafka_mock_push_request_errors(rig->mock, API_LIST_OFFSETS, 1,
                                      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    struct reader *reader = open_reader(options_for(rig, 0));
    reader->starts_to_refuse = 2;
    POLL_UNTIL(rig, has_all(rig));
    rd_kafka_mock_push_request_errors(rig->mock, API_FETCH, 2, RD_KAFKA_RESP_ERR_INVALID_MSG,
                                      RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE);
    produce(rig, 0, 10);
    POLL_UNTIL(rig, has_all(rig));
    produce(rig, 0, 10);
    POLL_UNTIL(rig, has_all(rig));
    assert_int_equal(reader->starts, 3);
    assert_int_equal(reader->recreations, 0);
}

static void a_record_that_is_turned_down_comes_again(void **state)
{
    struct rig *rig = *state;
    produce(rig, 0, 10);
    struct reader *reader = open_reader(options_for(rig, 0));
    reader->refusals_left = 1;
    assert_int_equal(hr_kafka_sync_run(reader->sync, NULL), HR_CANCELLED);
    POLL_UNTIL(rig, has_all(rig));
}

static void only_marks_are_committed_at_removal_and_close(void **state)
{
    struct rig *rig = *state;
    rd_kafka_mock_coordinator_set(rig->mock, "group", "readers", 3);
    produce(rig, 0, 10);
    struct hr_kafka_sync_options options = options_for(rig, 0);
    options.group = "readers";
    options.start = NULL;
    struct reader *reader = open_reader(options);
    POLL_UNTIL(rig, has_all(rig));
    assert_int_equal(hr_kafka_sync_mark(reader->sync, TOPIC, 1, 3, NULL), HR_NOT_FOUND);
    assert_int_equal(hr_kafka_sync_mark(reader->sync, TOPIC, 0, 3, NULL), HR_OK);
    rd_kafka_mock_partition_set_leader(rig->mock, TOPIC, 0, 2);
    POLL_UNTIL(rig, !reader->holds[0]);

    rig->store.positions[0].offset = 4;
    rd_kafka_mock_partition_set_leader(rig->mock, TOPIC, 0, 1);
    POLL_UNTIL(rig, has_all(rig));
    assert_int_equal(hr_kafka_sync_mark(reader->sync, TOPIC, 0, 7, NULL), HR_OK);
    close_reader(reader);

    rig->store.positions[0].offset = 8;
    reader->holds[0] = false;
    open_reader(options);
    POLL_UNTIL(rig, has_all(rig));
}

static void a_wrong_anchor_halts_a_partition_until_it_is_restarted(void **state)
{
    struct rig *rig = *state;
    produce(rig, 0, 10);
    produce(rig, 1, 10);
    struct hr_kafka_sync_options options = options_for(rig, 0);
    options.all = true;
    struct reader *reader = open_reader(options);
    POLL_UNTIL(rig, has_all(rig));

    rig->store.positions[0].anchor_hash++;
    assert_int_equal(hr_kafka_sync_restart(reader->sync, TOPIC, 0, NULL), HR_OK);
    assert_int_equal(hr_kafka_sync_drop(reader->sync, TOPIC, 1, NULL), HR_OK);
    produce(rig, 0, 10);
    produce(rig, 1, 10);
    POLL_UNTIL(rig, reader->recreations == 1 && rig->store.positions[1].offset == 20);
    assert_int_equal(rig->store.positions[0].offset, 10);
    assert_int_equal(reader->removals, 1);

    rig->store.positions[0].anchor_hash--;
    assert_int_equal(hr_kafka_sync_restart(reader->sync, TOPIC, 0, NULL), HR_OK);
    POLL_UNTIL(rig, has_all(rig));
}

static void *stop_once_it_has_a_partition(void *sync)
{
    const struct hr_kafka_sync_partition *list = NULL;
    while (hr_kafka_sync_list(sync, &list, NULL) == HR_OK && list == NULL)
        sched_yield();
    hr_kafka_sync_list_free(list);
    hr_kafka_sync_stop(sync);
    return NULL;
}

static void another_thread_stops_it(void **state)
{
    struct hr_kafka_sync_options options = options_for(*state, 0);
    options.refresh_interval_us = 0;
    struct reader *reader = open_reader(options);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, stop_once_it_has_a_partition, reader->sync), 0);
    assert_int_equal(hr_kafka_sync_run(reader->sync, NULL), HR_OK);
    pthread_join(thread, NULL);
    assert_int_equal(hr_kafka_sync_poll(reader->sync, 0, NULL), HR_CANCELLED);
}

static void options_may_be_of_another_release(void **state)
{
    struct {
        struct hr_kafka_sync_options known;
        uint64_t later;
    } options = {options_for(*state, 0), 1};
    struct hr_kafka_sync **sync = &((struct rig *)*state)->readers[0].sync;
    options.known.struct_size = sizeof options;
    assert_int_equal(hr_kafka_sync_open(&options.known, sync, NULL), HR_UNSUPPORTED);
    options.known.struct_size = offsetof(struct hr_kafka_sync_options, record);
    assert_int_equal(hr_kafka_sync_open(&options.known, sync, NULL), HR_INVALID_ARGUMENT);
    options.known.struct_size = sizeof options;
    options.later = 0;
    assert_int_equal(hr_kafka_sync_open(&options.known, sync, NULL), HR_OK);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_sync_reads_what_its_broker_leads_through_moves),
        TEST(failures_of_metadata_keep_the_partitions),
        TEST(failed_starts_and_fetches_are_retried_from_the_position),
        TEST(a_record_that_is_turned_down_comes_again),
        TEST(only_marks_are_committed_at_removal_and_close),
        TEST(a_wrong_anchor_halts_a_partition_until_it_is_restarted),
        TEST(another_thread_stops_it),
        TEST(options_may_be_of_another_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
