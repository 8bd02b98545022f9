/* /metrics. The names are public: docs/metrics.md lists each. */
#include "support/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "broker/census.h"
#include "server/front.h"
#include "server/http/routes.h"

static const char *const protocol_names[PROTOCOL_COUNT] = {"iggy", "kafka", "http"};
static const char *const kind_names[REQUEST_KIND_COUNT] = {"other", "send", "poll"};

static void put_gauge(struct metrics *metrics, const char *name, uint64_t value, const char *help)
{
    metrics_begin(metrics, name, METRIC_GAUGE, help);
    metrics_put(metrics, NULL, value);
}

static void put_time(struct metrics *metrics, const char *name, enum metric_type type,
                     uint64_t value_us, const char *help)
{
    metrics_begin(metrics, name, type, help);
    metrics_put_seconds(metrics, NULL, value_us);
}

static void put_process(struct metrics *metrics, const struct http_front *front)
{
    struct process_figures now = process_measure(front->process);
    metrics_begin(metrics, "build_info", METRIC_GAUGE, "Always 1.");
    metrics_put(metrics, LABELS(LABEL("version", HEADRACE_VERSION)), 1);
    put_time(metrics, "start_time_seconds", METRIC_GAUGE, front->process->started_us,
             "When the server started, since the Unix epoch.");
    put_time(metrics, "cpu_seconds", METRIC_COUNTER, now.cpu_us, "Processor time used.");
    put_gauge(metrics, "resident_memory_bytes", now.resident_bytes, "Memory in use.");
    put_gauge(metrics, "open_fds", now.open_files, "Open descriptors.");
    put_gauge(metrics, "max_fds", now.open_files_max, "The limit of descriptors.");
    if (front->tls != NULL)
        put_gauge(metrics, "tls_certificate_expiry_time_seconds", tls_context_expiry(front->tls),
                  "When the certificate expires, since the Unix epoch.");
}

/* increase() misses the first count of a new series, so those that alerts watch begin at 0. */
static bool is_watched(enum hr_status status)
{
    return status == HR_IO || status == HR_DISK_FULL || status == HR_DAMAGED ||
           status == HR_CANNOT_DECRYPT || status == HR_NO_MEMORY || status == HR_BAD_CREDENTIALS ||
           status == HR_BAD_TOKEN;
}

static void put_errors(struct metrics *metrics, const struct meter *meters)
{
    metrics_begin(metrics, "request_errors", METRIC_COUNTER,
                  "Requests, or parts of Kafka's, that were refused or failed.");
    for (size_t protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        for (size_t i = 0; i < STATUS_COUNT; i++)
            if (meters[protocol].errors[i] > 0 || is_watched(status_table[i].status))
                metrics_put(metrics,
                            LABELS(LABEL("protocol", protocol_names[protocol]),
                                   LABEL("error", status_table[i].name)),
                            meters[protocol].errors[i]);
}

#define REQUEST_LABELS(protocol, kind) \
    LABELS(LABEL("protocol", protocol_names[protocol]), LABEL("kind", kind_names[kind]))

static void put_requests(struct metrics *metrics, const struct http_front *front)
{
    struct meter meters[PROTOCOL_COUNT] = {0};
    meter_add(&meters[PROTOCOL_HTTP], &front->meter);
    for (const struct front *other = front->others; other != NULL; other = other->next)
        for (size_t protocol = 0; protocol < ARRAY_LENGTH(other->meters); protocol++)
            meter_add(&meters[protocol], &other->meters[protocol]);

    metrics_begin(metrics, "connections", METRIC_GAUGE, "Open connections.");
    for (size_t protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        metrics_put(metrics, LABELS(LABEL("protocol", protocol_names[protocol])),
                    meters[protocol].connections);
    put_gauge(metrics, "max_connections", front->connections_max, "The limit of connections.");
    metrics_begin(metrics, "refused_connections", METRIC_COUNTER,
                  "Connections that were turned away at that limit.");
    metrics_put(metrics, NULL, *front->turned_away);
    metrics_begin(metrics, "request_duration_seconds", METRIC_HISTOGRAM,
                  "From the start of a request's work until its reply is ready, unless it waited.");
    for (size_t protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        for (size_t kind = 0; kind < REQUEST_KIND_COUNT; kind++)
            metrics_put_histogram(metrics, REQUEST_LABELS(protocol, kind),
                                  &meters[protocol].durations[kind]);
    metrics_begin(metrics, "waited_requests", METRIC_COUNTER,
                  "Requests that waited for messages, changes or a group, and so were not timed.");
    for (size_t protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        for (size_t kind = 0; kind < REQUEST_KIND_COUNT; kind++)
            if (kind != REQUEST_SEND)
                metrics_put(metrics, REQUEST_LABELS(protocol, kind), meters[protocol].waits[kind]);
    put_errors(metrics, meters);
}

static void put_storage(struct metrics *metrics, const struct census *census, uint64_t free_min)
{
    if (census->space.total_bytes > 0) {
        put_gauge(metrics, "disk_free_bytes", census->space.free_bytes,
                  "Free space on the data directory's file system.");
        put_gauge(metrics, "disk_size_bytes", census->space.total_bytes,
                  "The size of that file system.");
    }
    put_gauge(metrics, "disk_min_free_bytes", free_min, "With less free space, sends are refused.");
    put_gauge(metrics, "unsynced_bytes", census->lag.unsynced_bytes,
              "What is written and not yet synced.");
    put_time(metrics, "unsynced_age_seconds", METRIC_GAUGE, census->lag.oldest_us,
             "How long the oldest write has waited for a flush.");
    metrics_begin(metrics, "sync_duration_seconds", METRIC_HISTOGRAM,
                  "Of commits, which acknowledgements wait for, and of flushes in the background.");
    metrics_put_histogram(metrics, LABELS(LABEL("kind", "commit")), &census->syncs->commits);
    metrics_put_histogram(metrics, LABELS(LABEL("kind", "flush")), &census->syncs->flushes);
}

static void put_cuts(struct metrics *metrics, const struct census *census)
{
    static const char *const results[CUT_RESULT_COUNT] = {"complete", "partial", "failed"};
    metrics_begin(metrics, "cuts", METRIC_COUNTER, "Cuts that were attempted.");
    for (size_t result = 0; result < CUT_RESULT_COUNT; result++)
        metrics_put(metrics, LABELS(LABEL("result", results[result])), census->cuts[result]);
    metrics_begin(metrics, "cut_duration_seconds", METRIC_HISTOGRAM,
                  "From the start of a cut until it is on the disk.");
    metrics_put_histogram(metrics, NULL, census->cut_durations);
}

#define HELD(field) offsetof(struct holdings, field)

/* Each is a family for the whole server, and with "topic_" in front one for each topic. */
static const struct figure {
    const char *name;
    size_t offset;
    enum metric_type type;
    const char *help;
} figures[] = {
    {"messages_in", HELD(traffic.messages_in), METRIC_COUNTER, "Messages appended."},
    {"bytes_in", HELD(traffic.bytes_in), METRIC_COUNTER, "Bytes appended, as they are stored."},
    {"messages_out", HELD(traffic.messages_out), METRIC_COUNTER, "Messages read by clients."},
    {"bytes_out", HELD(traffic.bytes_out), METRIC_COUNTER, "Bytes read, as they are sent."},
    {"stored_messages", HELD(messages), METRIC_GAUGE, "Messages that are kept."},
    {"stored_bytes", HELD(bytes), METRIC_GAUGE, "Bytes that are kept."},
    {"partitions", HELD(partitions), METRIC_GAUGE, "Partitions."},
    {"failed_partitions", HELD(failed_partitions), METRIC_GAUGE,
     "Partitions that are offline, or read-only until a restart."},
    {"damaged_partitions", HELD(damaged_partitions), METRIC_GAUGE,
     "Partitions in which the start or a read has met damage."},
};

static uint64_t value_of(const struct holdings *holdings, const struct figure *figure)
{
    return *(const uint64_t *)(const void *)((const char *)holdings + figure->offset);
}

static void put_totals(struct metrics *metrics, const struct census *census)
{
    put_gauge(metrics, "streams", census->streams, "Streams.");
    put_gauge(metrics, "topics", census->topics, "Topics.");
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        metrics_begin(metrics, figures[i].name, figures[i].type, figures[i].help);
        metrics_put(metrics, NULL, value_of(&census->holdings, &figures[i]));
    }
}

static void put_topics(struct metrics *metrics, const struct topic_census *first)
{
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        char name[48];
        (void)snprintf(name, sizeof name, "topic_%s", figures[i].name);
        metrics_begin(metrics, name, figures[i].type, figures[i].help);
        for (const struct topic_census *topic = first; topic != NULL; topic = topic->next)
            metrics_put(metrics, LABELS({"stream", topic->stream}, {"topic", topic->name}),
                        value_of(&topic->holdings, &figures[i]));
    }
}

static void put_lags(struct metrics *metrics, const struct topic_census *first)
{
    static const char *const kinds[] = {[KEY_CONSUMER_ID] = "consumer_id",
                                        [KEY_CONSUMER_NAME] = "consumer",
                                        [KEY_GROUP] = "iggy_group",
                                        [KEY_KAFKA_GROUP] = "kafka_group"};
    metrics_begin(metrics, "consumer_lag_messages", METRIC_GAUGE,
                  "Offsets that a group or consumer has yet to read, over a topic's partitions.");
    for (const struct topic_census *topic = first; topic != NULL; topic = topic->next) {
        for (const struct consumer_lag *at = topic->consumers; at != NULL; at = at->next) {
            char id[16];
            (void)snprintf(id, sizeof id, "%" PRIu32, at->id);
            metrics_put(
                metrics,
                LABELS({"stream", topic->stream}, {"topic", topic->name},
                       LABEL("kind", kinds[at->kind]),
                       {"name", at->kind == KEY_CONSUMER_ID ? bytes_of_text(id) : at->name}),
                at->lag);
        }
    }
}

void http_metrics(struct http_request *request)
{
    const struct http_front *front = request->front;
    bool with_topics =
        !bytes_equal(json_get_text(request->query, "scope"), bytes_of_text("server"));
    struct census_asker asker = {.client = request->call.client,
                                 .token_hash = request->token_hash,
                                 .is_open = front->settings->metrics_public};
    struct arena arena = {0};
    struct census census;
    enum hr_status status =
        census_take(front->broker, asker, with_topics ? &arena : NULL, &census, &request->call.err);
    if (status == HR_OK) {
        struct metrics metrics = {.out = &request->reply.bytes};
        put_process(&metrics, front);
        put_requests(&metrics, front);
        put_storage(&metrics, &census, front->settings->storage_min_free_bytes);
        put_cuts(&metrics, &census);
        put_totals(&metrics, &census);
        if (with_topics) {
            put_topics(&metrics, census.first_topic);
            put_lags(&metrics, census.first_topic);
        }
    }
    arena_free(arena.any);
    http_answer(request, status);
}
