#include "cli/bench_report.h"

#include <inttypes.h>
#include <json.h>

#include "base/clock.h"
#include "base/units.h"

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
    struct totals totals = {.messages = result->latency_us.count * settings->batch_size,
                            .seconds = (double)MAX(result->elapsed_us, 1) / (double)SECOND_US};
    totals.bytes = totals.messages * settings->message_size;
    totals.messages_per_second = (double)totals.messages / totals.seconds;
    totals.mb_per_second = (double)totals.bytes / 1e6 / totals.seconds;
    return totals;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_text(const struct bench_settings *settings, const struct bench_result *result,
                       FILE *out)
{
    struct totals totals = add_up(settings, result);
    (void)fprintf(out,
                  "%s: batches of %" PRIu64 " x %s, %" PRIu64 " connection%s, %" PRIu64
                  " partition%s, %s\n\n",
                  bench_mode_names[settings->mode], settings->batch_size,
                  units_format_size(settings->message_size).text, settings->connections,
                  plural(settings->connections), settings->partitions, plural(settings->partitions),
                  bench_durability_names[settings->durability]);
    (void)fprintf(out, "  throughput  %.0f messages/s, %.*f MB/s\n  latency   ",
                  totals.messages_per_second, totals.mb_per_second < 100 ? 2 : 0,
                  totals.mb_per_second);
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++) {
        uint64_t us = histogram_percentile(&result->latency_us, percentiles[i].per_million);
        (void)fprintf(out, "  %s %.3f", percentiles[i].name, (double)us / (double)MILLISECOND_US);
    }
    (void)fprintf(out, "  (ms a batch)\n  total       %" PRIu64 " message%s, %.1f MB, %.2f s\n",
                  totals.messages, plural(totals.messages), (double)totals.bytes / 1e6,
                  totals.seconds);
    if (result->missed_batches > 0)
        (void)fprintf(out, "  behind      %" PRIu64 " more were due at the rate asked for\n",
                      result->missed_batches * settings->batch_size);
}

/* An object that remembers whether memory ran out. */
struct object {
    struct json_object *json;
    bool failed;
};

static void put(struct object *object, const char *key, struct json_object *value)
{
    if (object->json != NULL && value != NULL &&
        json_object_object_add(object->json, key, value) == 0)
        return;
    json_object_put(value);
    object->failed = true;
}

static void put_count(struct object *object, const char *key, uint64_t value)
{
    put(object, key, json_object_new_uint64(value));
}

static void put_real(struct object *object, const char *key, double value)
{
    char text[48];
    (void)snprintf(text, sizeof text, "%.6f", value);
    put(object, key, json_object_new_double_s(value, text));
}

static void put_latency(struct object *report, const struct histogram *latency_us)
{
    struct object latency = {.json = json_object_new_object()};
    put_count(&latency, "mean", latency_us->sum / MAX(latency_us->count, 1));
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++)
        put_count(&latency, percentiles[i].name,
                  histogram_percentile(latency_us, percentiles[i].per_million));
    report->failed |= latency.failed;
    put(report, "latency_us", latency.json);
}

static enum hr_status print_json(const struct bench_settings *settings,
                                 const struct bench_result *result, FILE *out, struct hr_error *err)
{
    struct totals totals = add_up(settings, result);
    struct object report = {.json = json_object_new_object()};
    put(&report, "mode", json_object_new_string(bench_mode_names[settings->mode]));
    put_count(&report, "message_size", settings->message_size);
    put_count(&report, "batch_size", settings->batch_size);
    put_count(&report, "connections", settings->connections);
    put_count(&report, "in_flight", settings->in_flight);
    put_count(&report, "partitions", settings->partitions);
    put(&report, "durability",
        json_object_new_string(bench_durability_names[settings->durability]));
    put_count(&report, "rate", settings->rate);
    put(&report, "checksums", json_object_new_boolean(settings->checksums));
    put_count(&report, "messages", totals.messages);
    put_count(&report, "missed_messages", result->missed_batches * settings->batch_size);
    put_count(&report, "bytes", totals.bytes);
    put_count(&report, "start_time_us", result->start_time_us);
    put_real(&report, "seconds", totals.seconds);
    put_real(&report, "messages_per_second", totals.messages_per_second);
    put_real(&report, "mb_per_second", totals.mb_per_second);
    put_latency(&report, &result->latency_us);

    const char *text =
        report.failed ? NULL : json_object_to_json_string_ext(report.json, JSON_C_TO_STRING_PLAIN);
    bool built = text != NULL;
    if (built)
        (void)fprintf(out, "%s\n", text);
    json_object_put(report.json);
    return built ? HR_OK : error_no_memory(err);
}

enum hr_status bench_report(const struct bench_settings *settings,
                            const struct bench_result *result, FILE *out, struct hr_error *err)
{
    if (settings->json)
        return print_json(settings, result, out, err);
    print_text(settings, result, out);
    return HR_OK;
}
