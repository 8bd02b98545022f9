/* Which seeds a property test runs: HEADRACE_TEST_SEED alone if that is set, else from 1 up. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct seeds {
    uint64_t first, last;
};

static inline struct seeds seeds_to_run(uint64_t quick_count, uint64_t full_count)
{
    const char *only = getenv("HEADRACE_TEST_SEED");
    const char *full = getenv("HEADRACE_TEST_FULL");
    if (only != NULL)
        return (struct seeds){strtoull(only, NULL, 10), strtoull(only, NULL, 10)};
    return (struct seeds){1, full != NULL && strcmp(full, "1") == 0 ? full_count : quick_count};
}
