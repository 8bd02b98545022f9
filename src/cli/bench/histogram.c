#include "cli/bench/histogram.h"

#include "base/compiler.h"

enum { STEPS = 1 << HISTOGRAM_STEP_BITS, MILLION = 1000000 };

static size_t bucket_of(uint64_t value)
{
    size_t dropped_bits = (size_t)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | STEPS));
    return dropped_bits * STEPS + (size_t)(value >> dropped_bits);
}

static uint64_t highest_in(size_t bucket)
{
    size_t dropped_bits = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - dropped_bits * STEPS + 1) << dropped_bits) - 1;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram_add_many(histogram, value, 1);
}

void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
    histogram->buckets[bucket_of(value)] += count;
    histogram->count += count;
    histogram->sum += (double)value * (double)count;
    histogram->max = MAX(histogram->max, value);
}

uint64_t histogram_percentile(const struct histogram *histogram, uint32_t per_million)
{
    uint64_t rank = histogram->count / MILLION * per_million +
                    (histogram->count % MILLION * per_million + MILLION - 1) / MILLION;
    size_t bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return MIN(highest_in(bucket), histogram->max);
}
