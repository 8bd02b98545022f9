#include "client/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HANG_SECONDS = 600 };

static const char *const settings[] = {"groups.handover_timeout=1h", NULL};

static int set_up(void **state, bool is_iggy)
{
    struct hr_error err;
    struct scene *scene = test_calloc(1, sizeof *scene);
    *state = scene;
    alarm(HANG_SECONDS);
    server_rig_open(&scene->rig);
    scene->rig.settings = settings;
    server_rig_start(&scene->rig);
    scene->proxy = proxy_open(scene->rig.port);
    scene->is_iggy = is_iggy;
    if (is_iggy)
        proxy_pose_as_iggy(scene->proxy);
    (void)snprintf(scene->url, sizeof scene->url, "iggy://iggy:iggy@127.0.0.1:%u",
                   proxy_port(scene->proxy));
    scene->admin = server_rig_connect(&scene->rig, NULL);
    scene->client = scene_connect(scene, OPTIONS(client, .heartbeat_interval_us = HOUR_US));
    assert_ok(hr_stream_create(scene->admin, "shop", NULL, NULL, &err));
    scene_add_topic(scene, "orders", 1);
    return 0;
}

int scene_set_up(void **state)
{
    return set_up(state, false);
}

int scene_set_up_as_iggy(void **state)
{
    return set_up(state, true);
}

int scene_tear_down(void **state)
{
    struct scene *scene = *state;
    server_rig_close(&scene->rig);
    uint64_t forbidden = scene->is_iggy ? proxy_counts(scene->proxy).extension_requests : 0;
    proxy_close(scene->proxy);
    test_free(scene);
    alarm(0);
    assert_int_equal(forbidden, 0);
    return 0;
}

struct hr_client *scene_new_client(struct scene *scene, const struct hr_client_options *options)
{
    struct hr_error err;
    struct server_rig *rig = &scene->rig;
    assert_true(rig->client_count < SERVER_RIG_CLIENTS_MAX);
    assert_ok(hr_client_create(scene->url, options, &rig->clients[rig->client_count], &err));
    return rig->clients[rig->client_count++];
}

struct hr_client *scene_connect(struct scene *scene, const struct hr_client_options *options)
{
    struct hr_error err;
    struct hr_client *client = scene_new_client(scene, options);
    assert_ok(hr_client_open(client, &err));
    return client;
}

void scene_add_topic(struct scene *scene, const char *name, uint32_t partitions)
{
    struct hr_error err;
    assert_ok(hr_topic_create(scene->admin, hr_by_name("shop"), name,
                              OPTIONS(topic, .partition_count = partitions), NULL, &err));
}

void scene_add_partitions(struct scene *scene, uint32_t count)
{
    struct hr_error err;
    assert_ok(hr_partitions_add(scene->admin, ORDERS, count, &err));
}

uint64_t scene_requests(struct scene *scene, enum proxy_kind kind)
{
    return proxy_counts(scene->proxy).requests[kind];
}

/* Waiting. */

void scene_pause_before(uint64_t deadline_us, const char *condition)
{
    if (clock_steady_us() > deadline_us)
        fail_msg("waited in vain for %s", condition);
    usleep(MILLISECOND_US);
}

void linger(void)
{
    usleep(100 * MILLISECOND_US);
}

/* Messages. */

const struct hr_message *numbers_fill(struct numbers *numbers, uint64_t first, size_t count)
{
    if (count > NUMBERS_MAX)
        abort();
    for (size_t i = 0; i < count; i++) {
        numbers->payloads[i] = htole64(first + i);
        numbers->messages[i] = (struct hr_message){.struct_size = sizeof(struct hr_message),
                                                   .payload = &numbers->payloads[i],
                                                   .payload_size = sizeof(uint64_t)};
    }
    return numbers->messages;
}

enum hr_status send_numbers(struct hr_producer *producer, uint64_t first, size_t count,
                            const struct hr_producer_send_options *options,
                            struct hr_report **out_report, struct hr_error *err)
{
    static _Thread_local struct numbers numbers;
    return hr_producer_send(producer, numbers_fill(&numbers, first, count), count, options,
                            out_report, err);
}

uint64_t number_of(const struct hr_polled_message *message)
{
    return message->payload_size >= sizeof(uint64_t) ? load_u64(message->payload) : UINT64_MAX;
}

void scene_append(struct scene *scene, uint32_t partition, uint64_t first, size_t count)
{
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct numbers numbers;
    const struct hr_message *messages = numbers_fill(&numbers, first, count);
    assert_ok(hr_batch_create(&batch, &err));
    for (size_t i = 0; i < count; i++)
        assert_ok(hr_batch_add(batch, &messages[i], &err));
    /* A read first, as only that is repeated if the server has been restarted. */
    assert_ok(hr_ping(scene->admin, &err));
    assert_ok(hr_send(scene->admin, ORDERS, TO_PARTITION(partition), batch, NULL, &err));
    hr_batch_free(batch);
}

uint64_t scene_count(struct scene *scene, struct hr_topic_ref topic)
{
    struct hr_error err;
    const struct hr_topic_info *info = NULL;
    assert_ok(hr_topic_get(scene->admin, topic, &info, &err));
    uint64_t count = info->message_count;
    hr_info_free(info);
    return count;
}

size_t scene_read(struct scene *scene, struct hr_topic_ref topic, uint32_t partition, uint64_t *out,
                  size_t capacity)
{
    struct hr_error err;
    size_t count = 0;
    for (bool has_more = true; has_more;) {
        struct hr_polled *polled = NULL;
        assert_ok(hr_poll(scene->admin, topic,
                          OPTIONS(poll, .partition = partition, .position = count), &polled, &err));
        has_more = hr_polled_count(polled) > 0;
        for (const struct hr_polled_message *message; (message = hr_polled_next(polled)) != NULL;) {
            if (count == capacity)
                fail_msg("partition %u has more than %zu messages", partition, capacity);
            out[count++] = number_of(message);
        }
        hr_polled_free(polled);
    }
    return count;
}

void assert_stored(struct scene *scene, struct hr_topic_ref topic, uint32_t partition,
                   uint64_t first, size_t count)
{
    uint64_t *numbers = test_calloc(count + 1, sizeof *numbers);
    assert_int_equal(scene_read(scene, topic, partition, numbers, count), count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(numbers[i], first + i);
    test_free(numbers);
}

/* Producers and consumers. */

struct hr_producer *scene_producer(struct scene *scene, const struct hr_producer_options *options)
{
    struct hr_error err;
    struct hr_producer *producer = NULL;
    assert_ok(hr_producer_create(scene->client, ORDERS, options, &producer, &err));
    return producer;
}

struct hr_consumer *scene_consumer(struct scene *scene, const struct hr_consumer_options *options)
{
    struct hr_error err;
    struct hr_consumer *consumer = NULL;
    assert_ok(hr_consumer_create(scene->client, ORDERS, options, &consumer, &err));
    return consumer;
}

void send_each(struct hr_producer *producer, uint64_t first, size_t count)
{
    struct hr_error err;
    for (size_t i = 0; i < count; i++)
        assert_ok(send_numbers(producer, first + i, 1, NULL, NULL, &err));
}

void finish_producer(struct hr_producer *producer)
{
    struct hr_error err;
    assert_ok(hr_producer_shutdown(producer, NULL, &err));
    assert_int_equal(hr_producer_free(producer), HR_OK);
}

void finish_consumer(struct hr_consumer *consumer)
{
    struct hr_error err;
    assert_ok(hr_consumer_close(consumer, &err));
}

const struct hr_polled_message *next_message(struct hr_consumer *consumer)
{
    struct hr_error err;
    const struct hr_polled_message *message = NULL;
    assert_ok(hr_consumer_next(consumer, PATIENCE_US, &message, &err));
    return message;
}

void assert_next(struct hr_consumer *consumer, uint64_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(number_of(next_message(consumer)), first + i);
}

void assert_no_message(struct hr_consumer *consumer)
{
    struct hr_error err;
    const struct hr_polled_message *message = NULL;
    assert_status(hr_consumer_next(consumer, 100 * MILLISECOND_US, &message, &err), HR_NO_MESSAGE);
}

uint64_t scene_offset(struct scene *scene, struct hr_consumer_ref consumer, uint32_t partition)
{
    struct hr_error err;
    uint64_t offset = NO_OFFSET;
    enum hr_status status = hr_offset_get(scene->admin, ORDERS, consumer, partition, &offset, &err);
    if (status != HR_OFFSET_NOT_FOUND)
        assert_ok(status);
    return offset;
}

uint32_t scene_members(struct scene *scene, struct hr_consumer_ref group)
{
    struct hr_error err;
    const struct hr_group_info *info = NULL;
    assert_ok(hr_group_get(scene->admin, ORDERS, group.ref, &info, &err));
    uint32_t count = info->member_count;
    hr_info_free(info);
    return count;
}

void reply_take(void *context, struct hr_report *report)
{
    struct reply *reply = context;
    reply->report = report;
    reply->calls++;
}

struct hr_report assert_reply(struct reply *reply, enum hr_status expected)
{
    await(reply->calls > 0);
    assert_int_equal(reply->calls, 1);
    const struct hr_report *report = reply->report;
    struct hr_error err = report->error != NULL ? *report->error : (struct hr_error){0};
    struct hr_report counts = {.failed_count = report->failed_count,
                               .uncertain_count = report->uncertain_count,
                               .committed_count = report->committed_count,
                               .receipt_count = report->receipt_count};
    hr_report_free(reply->report);
    assert_status(err.status, expected);
    return counts;
}

void send_numbers_async(struct hr_producer *producer, uint64_t first, size_t count,
                        struct reply *reply)
{
    struct hr_error err;
    struct numbers numbers;
    assert_ok(hr_producer_send_async(producer, numbers_fill(&numbers, first, count), count, NULL,
                                     reply_take, reply, &err));
}
