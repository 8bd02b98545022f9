#include "support/latencies.h"

#include <stddef.h>

const uint64_t latencies_bounds_us[LATENCIES_BOUNDS] = {
    10,    25,    50,     100,    250,    500,     1000,    2500,    5000,    10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000};

void latencies_note(struct latencies *latencies, uint64_t duration_us)
{
    size_t bucket = 0;
    while (bucket < LATENCIES_BOUNDS && duration_us > latencies_bounds_us[bucket])
        bucket++;
    atomic_fetch_add_explicit(&latencies->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&latencies->sum_us, duration_us, memory_order_relaxed);
}

void latencies_add(struct latencies *sum, const struct latencies *part)
{
    for (size_t bucket = 0; bucket <= LATENCIES_BOUNDS; bucket++)
        sum->counts[bucket] += part->counts[bucket];
    sum->sum_us += part->sum_us;
}
