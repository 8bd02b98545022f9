/* What Iggy's clients are told in the same way over TCP and over HTTP. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "model/iggy_batch.h"

/* The release whose protocol the client speaks, and ours as its build. */
#define IGGY_SERVER_VERSION "0.9.0+headrace." HEADRACE_VERSION
#define IGGY_0_10_SERVER_VERSION "0.10.0+headrace." HEADRACE_VERSION
enum { IGGY_SERVER_SEMVER = 9000, IGGY_0_10_SERVER_SEMVER = 10000 };

#define IGGY_CLUSTER_NAME "single-node"
#define IGGY_NODE_NAME "iggy-node"
enum { IGGY_REPLICA_ID = 0 };

/* Iggy names the newest offset, and 0 where there is none. */
static inline uint64_t newest_offset(uint64_t end_offset)
{
    return end_offset > 0 ? end_offset - 1 : 0;
}

/* From 0.10 on a request must name one, and 0 is that of no partition. */
static inline uint64_t required_incarnation(uint64_t given)
{
    return given != 0 ? given : UINT64_MAX;
}

/* A deferred poll's `max_bytes` counts the reply's prefix, and must have room for a message. */
enum {
    POLL_PREFIX_BYTES_MAX = 40,
    DEFERRED_BYTES_MIN =
        POLL_PREFIX_BYTES_MAX + IGGY_BATCH_HEADER_BYTES + IGGY_MESSAGE_HEADER_BYTES,
};

/* With `needs_margin`, the client must be willing to wait a second longer than the server. */
static inline bool deferred_timers_are_valid(uint64_t wait_us, uint64_t timeout_us,
                                             bool needs_margin)
{
    return wait_us <= 600 * SECOND_US && timeout_us > 0 && timeout_us <= 630 * SECOND_US &&
           (!needs_margin || timeout_us >= wait_us + SECOND_US);
}
