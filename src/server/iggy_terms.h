/* What Iggy's clients are told in the same way over TCP and over HTTP. */
#pragma once

#include <stdint.h>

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
