#include "connect/kafka_sync/fetcher.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    API_FETCH = 1,
    API_METADATA = 3,
    MESSAGE_OVERHEAD_BYTES = 400, /* what librdkafka allocates for each */
    FULL_REPLIES_TO_WIDEN = 16,
    BROKER_SLOTS = 64,
    NO_BROKER = INT32_MIN,
};

#define FETCH_BYTES_MAX (2 * MIB)
#define REPLY_BUDGET_BYTES (12 * MIB) /* inflated */
#define RECENT_US (5 * SECOND_US)
#define INFLATING_US (100 * MILLISECOND_US)

struct fetcher {
    rd_kafka_t *kafka;
    size_t fetch_bytes;
    bool is_fixed; /* by the user */

    pthread_mutex_t lock; /* for the rest; taken before the queue's own */
    pthread_cond_t turn;
    rd_kafka_queue_t *queue; /* NULL while it opens and closes */
    /* The broker whose reply was let through last. Its next request shows that all is queued. */
    int32_t inflating;
    uint64_t inflating_until_us;
    uint64_t replied_us[BROKER_SLOTS];
    bool was_late[BROKER_SLOTS];
    uint64_t interruptions;
    uint64_t reply_cost, peak_cost, full_replies;
    uint64_t reply_bytes, recent_bytes, recent_since_us; /* the second is the largest since then */
};

/* On librdkafka's threads. */

static void wait_for_turn(struct fetcher *fetcher)
{
    while (fetcher->queue != NULL) {
        if (fetcher->inflating != NO_BROKER && clock_steady_us() < fetcher->inflating_until_us)
            clock_wait_until(&fetcher->turn, &fetcher->lock, fetcher->inflating_until_us);
        else if (rd_kafka_queue_length(fetcher->queue) > 0)
            clock_wait_until(&fetcher->turn, &fetcher->lock, clock_steady_us() + INFLATING_US);
        else
            return;
    }
}

static rd_kafka_resp_err_t on_reply(rd_kafka_t *kafka, int socket, const char *name, int32_t broker,
                                    int16_t api, int16_t version, int32_t correlation, size_t size,
                                    int64_t round_trip_us, rd_kafka_resp_err_t code, void *context)
{
    (void)kafka, (void)socket, (void)name, (void)version, (void)correlation, (void)round_trip_us;
    struct fetcher *fetcher = context;
    if (api != API_FETCH)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    pthread_mutex_lock(&fetcher->lock);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        fetcher->interruptions++;
    } else {
        wait_for_turn(fetcher);
        uint64_t now_us = clock_steady_us();
        size_t slot = (uint32_t)broker % BROKER_SLOTS;
        bool is_late =
            fetcher->replied_us[slot] != 0 && now_us - fetcher->replied_us[slot] > SILENCE_US;
        /* A late reply may have been made before the pause, or after it. */
        fetcher->interruptions += is_late || fetcher->was_late[slot];
        fetcher->was_late[slot] = is_late;
        fetcher->replied_us[slot] = now_us;
        fetcher->inflating = broker;
        fetcher->inflating_until_us = now_us + INFLATING_US;
        fetcher->reply_cost = 0;
        fetcher->reply_bytes = size;
        fetcher->full_replies += size >= fetcher->fetch_bytes / 2;
    }
    pthread_mutex_unlock(&fetcher->lock);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_request(rd_kafka_t *kafka, int socket, const char *name,
                                      int32_t broker, int16_t api, int16_t version,
                                      int32_t correlation, size_t size, void *context)
{
    (void)kafka, (void)socket, (void)name, (void)version, (void)correlation, (void)size;
    struct fetcher *fetcher = context;
    pthread_mutex_lock(&fetcher->lock);
    /* It keeps a missing topic or a wrong leader to itself, but asks for metadata about them. */
    fetcher->interruptions += api == API_METADATA;
    if (fetcher->inflating == broker) {
        fetcher->inflating = NO_BROKER;
        pthread_cond_broadcast(&fetcher->turn);
    }
    pthread_mutex_unlock(&fetcher->lock);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *kafka, const rd_kafka_conf_t *conf, void *context,
                                  char *cause, // NOLINT(readability-non-const-parameter)
                                  size_t cause_capacity)
{
    (void)conf, (void)cause, (void)cause_capacity;
    rd_kafka_interceptor_add_on_request_sent(kafka, "headrace", on_request, context);
    return rd_kafka_interceptor_add_on_response_received(kafka, "headrace", on_reply, context);
}

/* On the polling thread. */

static enum hr_status connect_fetcher(struct fetcher *fetcher, struct kafka_access *access,
                                      struct hr_error *err)
{
    char bytes[24];
    (void)snprintf(bytes, sizeof bytes, "%zu", fetcher->fetch_bytes);
    // clang-format off
    const char *const own[] = {
        "isolation.level", "read_committed",
        "auto.offset.reset", "error",
        "enable.partition.eof", "true",
        "check.crcs", "true",
        "fetch.wait.max.ms", "100",
        "fetch.error.backoff.ms", "100",
        "topic.metadata.refresh.fast.interval.ms", "100",
        "queued.min.messages", "10000000",
        "queued.max.messages.kbytes", "2097151",
        /* Kafka sends a reply's first batch whatever its size. */
        fetcher->is_fixed ? NULL : "message.max.bytes", "1000",
        "fetch.max.bytes", bytes,
        "max.partition.fetch.bytes", bytes,
        NULL,
    };
    // clang-format on
    rd_kafka_conf_t *conf = NULL;
    enum hr_status status = kafka_access_configure(access, own, &conf, err);
    if (status != HR_OK)
        return status;
    rd_kafka_conf_interceptor_add_on_new(conf, "headrace", on_new, fetcher);
    return kafka_access_open(access, conf, &fetcher->kafka, err);
}

enum hr_status fetcher_open(struct kafka_access *access, size_t fetch_bytes, int wake_fd,
                            struct fetcher **out, struct hr_error *err)
{
    struct fetcher *fetcher = malloc(sizeof *fetcher);
    if (fetcher == NULL)
        return error_no_memory(err);
    *fetcher = (struct fetcher){.fetch_bytes = fetch_bytes,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .turn = PTHREAD_COND_INITIALIZER,
                                .inflating = NO_BROKER,
                                .recent_since_us = clock_steady_us()};
    static const char *const sizes[] = {"fetch.max.bytes", "max.partition.fetch.bytes",
                                        "fetch.message.max.bytes", "message.max.bytes"};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        fetcher->is_fixed |= kafka_access_property(access, sizes[i]) != NULL;
    enum hr_status status = connect_fetcher(fetcher, access, err);
    if (status != HR_OK) {
        free(fetcher);
        return status;
    }
    rd_kafka_queue_t *queue = rd_kafka_queue_new(fetcher->kafka);
    const uint64_t one = 1;
    rd_kafka_queue_io_event_enable(queue, wake_fd, &one, sizeof one);
    pthread_mutex_lock(&fetcher->lock);
    fetcher->queue = queue;
    pthread_mutex_unlock(&fetcher->lock);
    *out = fetcher;
    return HR_OK;
}

void fetcher_close(struct fetcher *fetcher)
{
    if (fetcher == NULL)
        return;
    pthread_mutex_lock(&fetcher->lock);
    rd_kafka_queue_t *queue = fetcher->queue;
    fetcher->queue = NULL;
    pthread_cond_broadcast(&fetcher->turn);
    pthread_mutex_unlock(&fetcher->lock);
    rd_kafka_queue_destroy(queue);
    kafka_access_close(fetcher->kafka);
    free(fetcher);
}

rd_kafka_t *fetcher_handle(const struct fetcher *fetcher)
{
    return fetcher->kafka;
}

rd_kafka_queue_t *fetcher_queue(const struct fetcher *fetcher)
{
    return fetcher->queue;
}

void fetcher_take(struct fetcher *fetcher, struct fetched *out)
{
    pthread_mutex_lock(&fetcher->lock);
    ssize_t count =
        rd_kafka_consume_batch_queue(fetcher->queue, 0, out->messages, FETCHED_MESSAGES_MAX);
    out->count = count > 0 ? (size_t)count : 0;
    out->interruptions = fetcher->interruptions;
    out->is_last = rd_kafka_queue_length(fetcher->queue) == 0;
    for (size_t i = 0; i < out->count; i++)
        fetcher->reply_cost +=
            MESSAGE_OVERHEAD_BYTES + out->messages[i]->len + out->messages[i]->key_len;
    fetcher->peak_cost = MAX(fetcher->peak_cost, fetcher->reply_cost);
    fetcher->recent_bytes =
        MAX(fetcher->recent_bytes, MIN(fetcher->reply_bytes, fetcher->reply_cost));
    if (out->is_last)
        pthread_cond_broadcast(&fetcher->turn);
    pthread_mutex_unlock(&fetcher->lock);
}

uint64_t fetcher_replied_us(struct fetcher *fetcher, int32_t broker, uint64_t *out_interruptions)
{
    pthread_mutex_lock(&fetcher->lock);
    uint64_t replied_us = fetcher->replied_us[(uint32_t)broker % BROKER_SLOTS];
    *out_interruptions = fetcher->interruptions;
    pthread_mutex_unlock(&fetcher->lock);
    return replied_us;
}

size_t fetcher_bytes(const struct fetcher *fetcher)
{
    return fetcher->is_fixed ? FETCH_BYTES_MIN : fetcher->fetch_bytes;
}

/* Needs the lock. */
static uint64_t better_bytes(struct fetcher *fetcher)
{
    uint64_t bytes = fetcher->fetch_bytes;
    /* Once it has caught up, since the next backlog may be of other data. */
    if (clock_steady_us() - fetcher->recent_since_us >= RECENT_US) {
        if (fetcher->recent_bytes < bytes / 16 && bytes > FETCH_BYTES_MIN)
            return 4 * fetcher->recent_bytes;
        fetcher->recent_bytes = 0;
        fetcher->recent_since_us = clock_steady_us();
    }
    if (fetcher->peak_cost == 0)
        return bytes;
    uint64_t fitting = MIN(bytes * REPLY_BUDGET_BYTES / fetcher->peak_cost, FETCH_BYTES_MAX);
    bool widens = fetcher->full_replies >= FULL_REPLIES_TO_WIDEN && fitting >= 2 * bytes;
    return widens || fetcher->peak_cost > 2 * REPLY_BUDGET_BYTES ? fitting : bytes;
}

size_t fetcher_better_bytes(struct fetcher *fetcher)
{
    if (fetcher->is_fixed)
        return fetcher_bytes(fetcher);
    pthread_mutex_lock(&fetcher->lock);
    uint64_t bytes = better_bytes(fetcher);
    pthread_mutex_unlock(&fetcher->lock);
    return (size_t)MAX(bytes, (uint64_t)FETCH_BYTES_MIN);
}

void fetcher_measure_anew(struct fetcher *fetcher)
{
    pthread_mutex_lock(&fetcher->lock);
    fetcher->peak_cost = fetcher->full_replies = 0;
    pthread_mutex_unlock(&fetcher->lock);
}
