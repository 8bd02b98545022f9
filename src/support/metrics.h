/* Writes Prometheus's text format. Each family is begun once, and its samples follow. */
#pragma once

#include "base/buffer.h"
#include "support/latencies.h"

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metrics {
    struct buffer *out;
    char family[64]; /* its own */
};

enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

/* The value may be any bytes. A list of labels ends with a NULL name, and may itself be NULL. */
struct label {
    const char *name;
    struct bytes value;
};

#define LABEL(name, text)         \
    {                             \
        name, bytes_of_text(text) \
    }
#define LABELS(...) ((const struct label[]){__VA_ARGS__, {0}})

/* The name gets "headrace_" in front, and a counter's "_total" behind. */
void metrics_begin(struct metrics *metrics, const char *name, enum metric_type type,
                   const char *help);

void metrics_put(struct metrics *metrics, const struct label *labels, uint64_t value);
void metrics_put_seconds(struct metrics *metrics, const struct label *labels, uint64_t value_us);
void metrics_put_histogram(struct metrics *metrics, const struct label *labels,
                           const struct latencies *latencies);
