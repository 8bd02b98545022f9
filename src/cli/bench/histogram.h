/* Counts of values in log-linear buckets: exact below 256, and within 1% above. Zeroed memory is an
 * empty histogram. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_STEP_BITS = 7 }; /* 128 buckets between each power of two and the next */

struct histogram {
    uint64_t count, max;
    double sum;
    uint64_t buckets[(65 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count);

/* A value that `per_million` of the values do not exceed. It errs upwards, and is 0 if there are
 * none. */
uint64_t histogram_percentile(const struct histogram *histogram, uint32_t per_million);
