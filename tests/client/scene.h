/* What the tests of the producer, the consumer and the connection share: a server behind a proxy,
 * and messages that are numbered. Only the test's main thread, unless a comment says otherwise.
 *
 * Where something must happen without a timer's help, its timer is set to an hour. A test that
 * hangs is ended by an alarm. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "client/proxy.h"
#include "rig/server_rig.h"

#define HOUR_US (3600 * SECOND_US)
#define PATIENCE_US (30 * SECOND_US) /* less than the server holds a poll */
#define SHORT_TIMEOUT_US (500 * MILLISECOND_US)

#define ORDERS hr_topic_by_name("shop", "orders")
#define REFUNDS hr_topic_by_name("shop", "refunds")

/* A pointer to a struct hr_KIND_options with these fields. */
#define OPTIONS(kind, ...) \
    (&(struct hr_##kind##_options){.struct_size = sizeof(struct hr_##kind##_options), __VA_ARGS__})
#define BACKGROUND(...) OPTIONS(producer, .mode = HR_PRODUCER_BACKGROUND, __VA_ARGS__)
#define TO_PARTITION(id) OPTIONS(send, .partitioning = HR_PARTITIONING_BY_ID, .partition = (id))

struct scene {
    struct server_rig rig;
    struct proxy *proxy;
    char url[64];             /* the proxy's, with root's login */
    struct hr_client *admin;  /* goes straight to the server */
    struct hr_client *client; /* goes through the proxy, and sends no heartbeats */
    bool is_iggy;
};

/* `*state` is a scene whose server has ORDERS with one partition. In the second kind of test, the
 * proxy poses as Iggy's own server, and no extension may be used through it. */
#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, scene_set_up, scene_tear_down)
#define IGGY_TEST(name)                                                    \
    {                                                                      \
#name " (Iggy)", name, scene_set_up_as_iggy, scene_tear_down, NULL \
    }
#define BOTH_TESTS(name) SCENE_TEST(name), IGGY_TEST(name)
int scene_set_up(void **state);
int scene_set_up_as_iggy(void **state);
int scene_tear_down(void **state);

/* Clients through the proxy, which the scene closes. The first is not open yet. */
struct hr_client *scene_new_client(struct scene *scene, const struct hr_client_options *options);
struct hr_client *scene_connect(struct scene *scene, const struct hr_client_options *options);

void scene_add_topic(struct scene *scene, const char *name, uint32_t partitions);
void scene_add_partitions(struct scene *scene, uint32_t count);

uint64_t scene_requests(struct scene *scene, enum proxy_kind kind);

/* Waiting. */

#define await(condition)                                                      \
    for (uint64_t until_us_ = clock_steady_us() + PATIENCE_US; !(condition);) \
    scene_pause_before(until_us_, #condition)
void scene_pause_before(uint64_t deadline_us, const char *condition);

/* Gives what must not happen the time to. */
void linger(void);

/* Messages. The payload of each is its number. */

enum {
    NUMBER_COST = 64 + sizeof(uint64_t),
    SEND_COST =
        2 + sizeof "shop" - 1 + 2 + sizeof "orders" - 1 + NUMBER_COST, /* of one to ORDERS */
    NUMBERS_MAX = 2500,
};

struct numbers {
    struct hr_message messages[NUMBERS_MAX];
    uint64_t payloads[NUMBERS_MAX];
};

/* Any thread, for these three. */
const struct hr_message *numbers_fill(struct numbers *numbers, uint64_t first, size_t count);
enum hr_status send_numbers(struct hr_producer *producer, uint64_t first, size_t count,
                            const struct hr_producer_send_options *options,
                            struct hr_report **out_report, struct hr_error *err);
uint64_t number_of(const struct hr_polled_message *message);

/* Appends to a partition of ORDERS, past the proxy. */
void scene_append(struct scene *scene, uint32_t partition, uint64_t first, size_t count);

uint64_t scene_count(struct scene *scene, struct hr_topic_ref topic);

/* All of a partition, into `out`. Returns how many. */
size_t scene_read(struct scene *scene, struct hr_topic_ref topic, uint32_t partition, uint64_t *out,
                  size_t capacity);

/* The partition has exactly these, in order. */
void assert_stored(struct scene *scene, struct hr_topic_ref topic, uint32_t partition,
                   uint64_t first, size_t count);

/* Producers and consumers of ORDERS, on the scene's `client`. */

struct hr_producer *scene_producer(struct scene *scene, const struct hr_producer_options *options);
struct hr_consumer *scene_consumer(struct scene *scene, const struct hr_consumer_options *options);

/* Each in a call of its own. */
void send_each(struct hr_producer *producer, uint64_t first, size_t count);

/* Shuts it down, which must report nothing, and frees it. */
void finish_producer(struct hr_producer *producer);
void finish_consumer(struct hr_consumer *consumer);

const struct hr_polled_message *next_message(struct hr_consumer *consumer);
void assert_next(struct hr_consumer *consumer, uint64_t first, size_t count);
void assert_no_message(struct hr_consumer *consumer);

#define NO_OFFSET UINT64_MAX
uint64_t scene_offset(struct scene *scene, struct hr_consumer_ref consumer, uint32_t partition);
uint32_t scene_members(struct scene *scene, struct hr_consumer_ref group);

/* The context of an hr_report_callback. */
struct reply {
    atomic_uint calls;
    struct hr_report *report;
};

void reply_take(void *context, struct hr_report *report);

/* Waits for it, and frees its report. The view that it returns has only the counts. */
struct hr_report assert_reply(struct reply *reply, enum hr_status expected);

void send_numbers_async(struct hr_producer *producer, uint64_t first, size_t count,
                        struct reply *reply);
