/* Sets a benchmark up, runs it, and removes what it made. */
#include "cli/bench.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/advice.h"
#include "cli/bench_background.h"
#include "cli/bench_report.h"
#include "cli/command.h"

#define DEFAULT_DURATION_US (3 * SECOND_US)
#define DEFAULT_BYTES_WRITTEN UINT64_C(2000000000)
#define STORED_BYTES_MAX UINT64_C(1000000000) /* for `consume` to read */

struct bench {
    struct bench_stage stage;
    struct hr_runtime *runtime;
    struct hr_client *admin; /* carries no load, so that it can still clean up after a timeout */
    size_t client_count;
    char stream[32];
    bool stream_exists;
};

static enum hr_status connect_client(struct bench *bench, struct hr_client **out,
                                     struct hr_error *err)
{
    const struct bench_settings *settings = bench->stage.settings;
    struct hr_client_options options = {.runtime = bench->runtime};
    if (settings->mode != BENCH_BACKGROUND)
        options.max_in_flight = settings->in_flight + settings->partitions;
    return connection_open(&settings->connection, options, out, err);
}

static enum hr_status connect_all(struct bench *bench, struct hr_error *err)
{
    struct bench_stage *stage = &bench->stage;
    const struct bench_settings *settings = stage->settings;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    if (settings->mode == BENCH_END_TO_END)
        stage->reader_count = (size_t)MIN(settings->connections, settings->partitions);
    size_t count = (size_t)settings->connections + stage->reader_count;
    stage->clients = calloc(count, sizeof(struct hr_client *));
    if (stage->clients == NULL)
        return error_no_memory(err);
    bench->client_count = count;
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < count && status == HR_OK; i++)
        status = connect_client(bench, &stage->clients[i], err);
    return status;
}

static enum hr_status create_topic(struct bench *bench, struct hr_error *err)
{
    const struct bench_settings *settings = bench->stage.settings;
    uint64_t unique;
    random_fill(&unique, sizeof unique);
    (void)snprintf(bench->stream, sizeof bench->stream, "bench-%016" PRIx64, unique);
    bench->stage.topic = hr_topic_by_name(bench->stream, "messages");

    enum hr_status status = hr_stream_create(bench->admin, bench->stream, NULL, NULL, err);
    if (status != HR_OK)
        return status;
    bench->stream_exists = true;
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partitions = (uint32_t)settings->partitions,
                                       .durability = settings->durability == BENCH_PERSISTED
                                                         ? HR_DURABILITY_PERSISTED
                                                         : HR_DURABILITY_REPLICATED};
    return hr_topic_create(bench->admin, bench->stage.topic.stream, bench->stage.topic.topic.name,
                           &options, NULL, err);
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
        plan.duration_us = DEFAULT_DURATION_US;
        plan.batches = plan.mode == BENCH_CONSUME ? 0 : batches_in(settings, DEFAULT_BYTES_WRITTEN);
    }
    if (plan.mode == BENCH_BACKGROUND)
        return bench_background(stage, plan, result, err);
    if (plan.mode == BENCH_CONSUME) {
        uint64_t most = batches_in(settings, STORED_BYTES_MAX);
        struct bench_plan fill = {.mode = BENCH_PRODUCE,
                                  .duration_us = plan.duration_us,
                                  .batches = plan.batches != 0 ? MIN(plan.batches, most) : most};
        enum hr_status status = bench_run(stage, fill, result, err);
        if (status != HR_OK)
            return status;
        plan.stored_batches = result->batches;
    }
    return bench_run(stage, plan, result, err);
}

/* Complains of a failure and returns an enum command_exit, as do those below. */
static int open_admin(struct bench *bench)
{
    const struct bench_settings *settings = bench->stage.settings;
    struct hr_error err;
    enum hr_status status = sample_build(&bench->stage.sample, (size_t)settings->message_size,
                                         (uint32_t)settings->batch_size, &err);
    if (status == HR_OK)
        status = hr_runtime_create(&bench->runtime, &err);
    if (status == HR_OK)
        status = connect_client(bench, &bench->admin, &err);
    if (status == HR_OK)
        return COMMAND_OK;

    if (status == HR_TOO_LARGE)
        advice_add(&err, "lower --batch-size or --message-size");
    command_complain("%s", err.message);
    return status == HR_TOO_LARGE ? COMMAND_USAGE : command_exit_for(&err);
}

static int run_and_report(struct bench *bench)
{
    struct hr_error err;
    struct bench_result result;
    enum hr_status status = connect_all(bench, &err);
    if (status == HR_OK)
        status = create_topic(bench, &err);
    if (status == HR_OK)
        status = measure(&bench->stage, &result, &err);
    if (status != HR_OK) {
        command_complain("%s", err.message);
        return COMMAND_FAILED;
    }
    bench_report(bench->stage.settings, &result);
    return COMMAND_OK;
}

static int clean_up(struct bench *bench)
{
    int outcome = COMMAND_OK;
    for (size_t i = 0; i < bench->client_count; i++)
        hr_client_close(bench->stage.clients[i]);
    free(bench->stage.clients);
    struct hr_error err;
    if (bench->stream_exists &&
        hr_stream_delete(bench->admin, hr_by_name(bench->stream), &err) != HR_OK) {
        command_complain("the stream %s is left behind: %s", bench->stream, err.message);
        outcome = COMMAND_FAILED;
    }
    hr_client_close(bench->admin);
    hr_runtime_release(bench->runtime);
    sample_free(&bench->stage.sample);
    return outcome;
}

static int run(struct bench_settings *settings)
{
    struct hr_error err;
    struct stop_signal stop;
    if (connection_prepare(&settings->connection, &err) != HR_OK ||
        stop_signal_open(&stop, &err) != HR_OK) {
        command_complain("%s", err.message);
        return command_exit_for(&err);
    }
    (void)signal(SIGPIPE, SIG_IGN); /* a closed output must not prevent the clean-up */
    struct bench bench = {.stage = {.settings = settings, .stop = &stop}};
    int outcome = open_admin(&bench);
    if (outcome == COMMAND_OK)
        outcome = run_and_report(&bench);
    int cleaned = clean_up(&bench);
    stop_signal_close(&stop);
    return outcome != COMMAND_OK ? outcome : cleaned;
}

int bench_main(int argc, char **argv)
{
    (void)argc;
    struct bench_settings settings;
    enum settings_request request;
    struct hr_error err;
    enum hr_status status = bench_settings_load(argv + 1, &settings, &request, &err);
    if (status != HR_OK) {
        command_complain("%s", err.message);
        return status == HR_NO_MEMORY ? COMMAND_FAILED : COMMAND_USAGE;
    }

    int outcome = COMMAND_OK;
    if (request == SETTINGS_PRINT_HELP) {
        bench_settings_print_help(stdout);
    } else if (request == SETTINGS_RUN) {
        outcome = run(&settings);
    } else if (settings_print_config(&bench_settings_table, &settings, stdout, &err) != HR_OK) {
        command_complain("%s", err.message);
        outcome = COMMAND_FAILED;
    }
    secret_wipe(&settings.connection.secret);
    settings_free(&bench_settings_table, &settings);
    return outcome;
}
