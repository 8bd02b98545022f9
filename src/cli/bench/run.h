/* One timed run of a benchmark. */
#pragma once

#include "cli/bench/histogram.h"
#include "cli/bench/sample.h"
#include "cli/bench/settings.h"
#include "command/stop_signal.h"

/* What the runs of a benchmark share. All clients belong to one runtime. */
struct bench_stage {
    const struct bench_settings *settings;
    struct sample sample;
    struct hr_topic_ref topic;
    uint64_t *stored;           /* the messages in each partition; a run that sends adds to them */
    struct hr_client **clients; /* `settings->connections` of them, and then the readers */
    size_t reader_count;        /* of an end-to-end run */
    struct stop_signal *stop;
};

/* Of the limits and the rate, 0 means none. */
struct bench_plan {
    enum bench_mode mode;
    uint64_t duration_us;
    uint64_t batches;
    uint64_t rate; /* in messages a second */
};

struct bench_result {
    uint64_t start_time_us; /* by the wall clock */
    uint64_t elapsed_us;
    uint64_t batches;
    struct histogram latency_us; /* of each batch, a missed one too; none in the background */
    uint64_t missed_batches;     /* due at the rate, but not started when the time was up */
};

uint64_t bench_stored_messages(const struct bench_stage *stage);

/* Nothing is in flight when it returns. A stop signal makes it fail. */
MUST_USE enum hr_status bench_run(const struct bench_stage *stage, struct bench_plan plan,
                                  struct bench_result *out, struct hr_error *err);
