#include "cli/bench/report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "command/command.h"
#include "command/document.h"

static const struct {
    const char *name;
    uint32_t per_million;
} percentiles[] = {
    {"p50", 500000}, {"p90", 900000}, {"p99", 990000}, {"p99.9", 999000}, {"max", 1000000},
};

struct totals {
    uint64_t messages, bytes;
    double seconds, messages_per_second, mb_per_second;
};

static struct totals add_up(const struct bench_settings *settings,
                            const struct bench_result *result)
{
    struct totals totals = {.messages = result->batches * settings->batch_size,
                            .seconds = (double)MAX(result->elapsed_us, 1) / (double)SECOND_US};
    totals.bytes = totals.messages * settings->message_size;
    totals.messages_per_second = (double)totals.messages / totals.seconds;
    totals.mb_per_second = (double)totals.bytes / 1e6 / totals.seconds;
    return totals;
}

static void print_latency(const struct histogram *latency_us)
{
    (void)fputs("  latency   ", stdout);
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++) {
        uint64_t us = histogram_percentile(latency_us, percentiles[i].per_million);
        (void)printf("  %s %.3f", percentiles[i].name, (double)us / (double)MILLISECOND_US);
    }
    (void)puts("  (ms a batch)");
}

static void print_text(const struct bench_settings *settings, const struct bench_result *result)
{
    struct totals totals = add_up(settings, result);
    (void)printf("%s: %sbatches of %" PRIu64 " x %s, %" PRIu64 " connection%s, %" PRIu64
                 " partition%s, %s\n\n",
                 bench_mode_names[settings->mode],
                 settings->mode == BENCH_BACKGROUND ? "a call a message, " : "",
                 settings->batch_size, units_format_size(settings->message_size).text,
                 settings->connections, plural(settings->connections), settings->partitions,
                 plural(settings->partitions), bench_durability_names[settings->durability]);
    (void)printf("  throughput  %.0f messages/s, %.*f MB/s\n", totals.messages_per_second,
                 totals.mb_per_second < 100 ? 2 : 0, totals.mb_per_second);
    if (result->latency_us.count > 0)
        print_latency(&result->latency_us);
    (void)printf("  total       %" PRIu64 " message%s, %.1f MB, %.2f s\n", totals.messages,
                 plural(totals.messages), (double)totals.bytes / 1e6, totals.seconds);
    if (result->missed_batches > 0)
        (void)printf("  behind      %" PRIu64
                     " more were due, and count as waiting until the end\n",
                     result->missed_batches * settings->batch_size);
}

/* NULL if none was measured. */
static struct json_object *describe_latency(const struct histogram *latency_us)
{
    if (latency_us->count == 0)
        return NULL;
    struct json_object *latency = document_object();
    put_number(latency, "mean", (uint64_t)(latency_us->sum / (double)latency_us->count));
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++)
        put_number(latency, percentiles[i].name,
                   histogram_percentile(latency_us, percentiles[i].per_million));
    return latency;
}

static void print_json(const struct bench_settings *settings, const struct bench_result *result)
{
    struct totals totals = add_up(settings, result);
    struct json_object *report = document_object();
    put_text(report, "mode", bench_mode_names[settings->mode]);
    put_number(report, "message_size", settings->message_size);
    put_number(report, "batch_size", settings->batch_size);
    put_number(report, "connections", settings->connections);
    put_number(report, "in_flight", settings->in_flight);
    put_number(report, "partitions", settings->partitions);
    put_text(report, "durability", bench_durability_names[settings->durability]);
    put_number(report, "rate", settings->rate);
    put_bool(report, "checksums", settings->checksums);
    put_number(report, "messages", totals.messages);
    put_number(report, "missed_messages", result->missed_batches * settings->batch_size);
    put_number(report, "bytes", totals.bytes);
    put_number(report, "start_time_us", result->start_time_us);
    put_real(report, "seconds", totals.seconds);
    put_real(report, "messages_per_second", totals.messages_per_second);
    put_real(report, "mb_per_second", totals.mb_per_second);
    put(report, "latency_us", describe_latency(&result->latency_us));
    document_print(report);
}

void bench_report(const struct bench_settings *settings, const struct bench_result *result,
                  bool json)
{
    if (json)
        print_json(settings, result);
    else
        print_text(settings, result);
}
