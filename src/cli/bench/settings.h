/* What `headrace bench` is asked to measure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define BENCH_DEFAULT_DURATION_US (3 * SECOND_US)

enum bench_mode { BENCH_PRODUCE, BENCH_CONSUME, BENCH_END_TO_END, BENCH_BACKGROUND };
enum bench_durability { BENCH_REPLICATED, BENCH_PERSISTED };

struct bench_settings {
    unsigned mode; /* an enum bench_mode */
    uint64_t message_size;
    uint64_t batch_size;
    uint64_t connections;
    uint64_t in_flight;
    uint64_t partitions;
    char *topic;          /* NULL for one of the benchmark's own */
    unsigned durability;  /* an enum bench_durability */
    uint64_t duration_us; /* this and the next two are 0 if not given */
    uint64_t bytes;
    uint64_t rate;
    bool newest;
    bool checksums;
    bool encrypt;
};

extern const char *const bench_mode_names[];
extern const char *const bench_durability_names[];
