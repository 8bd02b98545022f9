#include "cli/bench/bench.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/bench/background.h"
#include "cli/bench/report.h"
#include "cli/partitions.h"
#include "command/connection.h"
#include "command/process.h"

#define DEFAULT_BYTES_WRITTEN UINT64_C(2000000000)
#define STORED_BYTES_MAX UINT64_C(1000000000) /* for `consume` to read */

enum { PARTITIONS_PER_REQUEST = 1000 }; /* the protocol's limit */

struct bench {
    struct call *call; /* its client carries no load, so that it can clean up after a timeout */
    struct bench_stage stage;
    struct hr_runtime *runtime;
    size_t client_count;
    bool stream_exists;
};

static enum hr_status connect_all(struct bench *bench, struct hr_error *err)
{
    struct bench_stage *stage = &bench->stage;
    const struct bench_settings *settings = stage->settings;
    process_raise_file_limit();

    if (settings->mode == BENCH_END_TO_END)
        stage->reader_count = (size_t)MIN(settings->connections, settings->partitions);
    size_t count = (size_t)settings->connections + stage->reader_count;
    stage->clients = calloc(count, sizeof(struct hr_client *));
    if (stage->clients == NULL)
        return error_no_memory(err);
    bench->client_count = count;
    enum hr_status status = hr_runtime_create(&bench->runtime, err);
    /* A figure that included a wait for the server to come back would mean nothing. */
    struct hr_client_options options = {.runtime = bench->runtime, .no_reconnect = true};
    if (settings->mode != BENCH_BACKGROUND)
        options.max_in_flight = settings->in_flight + settings->partitions;
    for (size_t i = 0; i < count && status == HR_OK; i++)
        status = connection_open(bench->call->connection, options, &stage->clients[i], err);
    return status;
}

static enum hr_status create_topic(struct bench *bench, struct hr_error *err)
{
    const struct bench_settings *settings = bench->stage.settings;
    struct call *call = bench->call;
    uint64_t unique;
    random_fill(&unique, sizeof unique);
    (void)snprintf(call->stream.text, sizeof call->stream.text, "bench-%016" PRIx64, unique);
    call->topic = (struct name){.text = "messages"};

    struct hr_encryption_key key;
    random_fill(&key, sizeof key);
    struct hr_stream_options stream = {.struct_size = sizeof stream,
                                       .encryption_key = settings->encrypt ? &key : NULL};
    enum hr_status status = hr_stream_create(call->client, call->stream.text, &stream, NULL, err);
    if (status != HR_OK)
        return status;
    bench->stream_exists = true;
    uint32_t partitions = (uint32_t)settings->partitions;
    uint32_t step = MIN(partitions, (uint32_t)PARTITIONS_PER_REQUEST);
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partition_count = step,
                                       .durability = settings->durability == BENCH_PERSISTED
                                                         ? HR_DURABILITY_PERSISTED
                                                         : HR_DURABILITY_DEFAULT};
    status = hr_topic_create(call->client, name_ref(&call->stream), call->topic.text, &options,
                             NULL, err);
    for (uint32_t made = step; made < partitions && status == HR_OK; made += step)
        status =
            hr_partitions_add(call->client, call_topic(call), MIN(partitions - made, step), err);
    return status;
}

static enum hr_status note_stored(struct bench_stage *stage, const struct hr_topic_info *topic,
                                  struct hr_error *err)
{
    if (topic->partition_count == 0)
        return error_set(err, HR_PARTITION_NOT_FOUND, "the topic has no partitions");
    stage->stored = calloc(topic->partition_count, sizeof *stage->stored);
    if (stage->stored == NULL)
        return error_no_memory(err);
    for (const struct hr_partition_info *each = topic->partitions; each != NULL;
         each = each->next) {
        uint64_t end = partition_end(each);
        if (each->id >= topic->partition_count || end % stage->sample.count != 0)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "partition %" PRIu32 " does not hold whole batches of %" PRIu32,
                             each->id, stage->sample.count);
        stage->stored[each->id] = end;
    }
    return HR_OK;
}

/* By one message, so that a mistyped name does not fill a real topic with the benchmark's. */
static enum hr_status check_ours(const struct bench *bench, struct hr_error *err)
{
    const struct bench_stage *stage = &bench->stage;
    struct hr_poll_options options = {.struct_size = sizeof options, .count = 1};
    while (options.partition < stage->settings->partitions && stage->stored[options.partition] == 0)
        options.partition++;
    if (options.partition == stage->settings->partitions)
        return HR_OK;
    options.position = stage->stored[options.partition] - 1;
    struct hr_polled *polled = NULL;
    enum hr_status status = hr_poll(bench->call->client, stage->topic, &options, &polled, err);
    if (status == HR_OK &&
        sample_check(&stage->sample, polled, options.position, true, NULL) != HR_OK)
        status = error_set(err, HR_INVALID_ARGUMENT,
                           "the topic holds other messages than a run with this --message-size and "
                           "--batch-size sends");
    hr_polled_free(polled);
    return status;
}

/* The settings then describe the topic, whoever made it. */
static enum hr_status look_at_topic(struct bench *bench, struct hr_error *err)
{
    struct bench_settings *settings = bench->call->flags;
    bench->stage.topic = call_topic(bench->call);
    const struct hr_topic_info *topic;
    enum hr_status status = hr_topic_get(bench->call->client, bench->stage.topic, &topic, err);
    if (status != HR_OK)
        return status;
    settings->partitions = topic->partition_count;
    settings->durability =
        topic->durability == HR_DURABILITY_PERSISTED ? BENCH_PERSISTED : BENCH_REPLICATED;
    status = note_stored(&bench->stage, topic, err);
    hr_info_free(topic);
    return status == HR_OK ? check_ours(bench, err) : status;
}

static uint64_t batches_in(const struct bench_settings *settings, uint64_t bytes)
{
    uint64_t batch_bytes = settings->batch_size * settings->message_size;
    return bytes / batch_bytes + (bytes % batch_bytes != 0);
}

static enum hr_status measure(const struct bench_stage *stage, struct bench_result *result,
                              struct hr_error *err)
{
    const struct bench_settings *settings = stage->settings;
    struct bench_plan plan = {.mode = (enum bench_mode)settings->mode,
                              .duration_us = settings->duration_us,
                              .batches = batches_in(settings, settings->bytes),
                              .rate = settings->rate};
    if (plan.duration_us == 0 && plan.batches == 0) {
        plan.duration_us = BENCH_DEFAULT_DURATION_US;
        plan.batches = plan.mode == BENCH_CONSUME ? 0 : batches_in(settings, DEFAULT_BYTES_WRITTEN);
    }
    if (plan.mode == BENCH_BACKGROUND)
        return bench_background(stage, plan, result, err);
    if (plan.mode == BENCH_CONSUME && settings->topic == NULL) {
        uint64_t most = batches_in(settings, STORED_BYTES_MAX);
        struct bench_plan fill = {.mode = BENCH_PRODUCE,
                                  .duration_us = plan.duration_us,
                                  .batches = plan.batches != 0 ? MIN(plan.batches, most) : most};
        enum hr_status status = bench_run(stage, fill, result, err);
        if (status != HR_OK)
            return status;
    }
    return bench_run(stage, plan, result, err);
}

static enum hr_status run_and_report(struct bench *bench, struct hr_error *err)
{
    const struct bench_settings *settings = bench->stage.settings;
    struct bench_result result;
    enum hr_status status = sample_build(&bench->stage.sample, (size_t)settings->message_size,
                                         (uint32_t)settings->batch_size, err);
    if (status == HR_OK && settings->topic == NULL)
        status = create_topic(bench, err);
    if (status == HR_OK)
        status = look_at_topic(bench, err);
    if (status == HR_OK)
        status = connect_all(bench, err);
    if (status == HR_OK)
        status = measure(&bench->stage, &result, err);
    if (status == HR_OK)
        bench_report(settings, &result, bench->call->json);

    for (size_t i = 0; i < bench->client_count; i++)
        hr_client_close(bench->stage.clients[i]);
    free(bench->stage.clients);
    free(bench->stage.stored);
    hr_runtime_release(bench->runtime);
    sample_free(&bench->stage.sample);
    return status;
}

static enum hr_status delete_stream(const struct call *call, bool has_failed, struct hr_error *err)
{
    /* Opening anew fails at once if the server is gone, where a request would wait for it. */
    if (has_failed)
        hr_client_disconnect(call->client);
    enum hr_status status = has_failed ? hr_client_open(call->client, err) : HR_OK;
    if (status == HR_OK)
        status = hr_stream_delete(call->client, name_ref(&call->stream), err);
    if (status == HR_OK || status == HR_STREAM_NOT_FOUND)
        return HR_OK;
    error_prefix(err, "the stream %s is left behind", call->stream.text);
    return status;
}

enum hr_status bench_perform(struct call *call, struct hr_error *err)
{
    struct stop_signal stop;
    enum hr_status status = stop_signal_open(&stop, err);
    if (status != HR_OK)
        return status;
    (void)signal(SIGPIPE, SIG_IGN); /* a closed output must not prevent the clean-up */
    struct bench bench = {.call = call, .stage = {.settings = call->flags, .stop = &stop}};
    status = run_and_report(&bench, err);

    struct hr_error last;
    if (bench.stream_exists && delete_stream(call, status != HR_OK, &last) != HR_OK) {
        if (status != HR_OK)
            command_complain("%s", err->message);
        *err = last;
        status = last.status;
    }
    stop_signal_close(&stop);
    return status;
}
