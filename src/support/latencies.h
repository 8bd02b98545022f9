/* A histogram of durations, without a lock. Any thread. Zeroed memory is an empty one. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { LATENCIES_BOUNDS = 19 };

/* Each bucket's longest duration. One more bucket takes the rest. */
extern const uint64_t latencies_bounds_us[LATENCIES_BOUNDS];

struct latencies {
    _Atomic uint64_t counts[LATENCIES_BOUNDS + 1];
    _Atomic uint64_t sum_us;
};

void latencies_note(struct latencies *latencies, uint64_t duration_us);

/* Adds what `part` has counted to `sum`. */
void latencies_add(struct latencies *sum, const struct latencies *part);
