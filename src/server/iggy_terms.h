/* What Iggy's clients are told in the same way over TCP and over HTTP. */
#pragma once

#include <stdint.h>

/* The release whose protocol this is, and ours as its build. */
#define IGGY_SERVER_VERSION "0.9.0+headrace." HEADRACE_VERSION
enum { IGGY_SERVER_SEMVER = 9000 };

#define IGGY_CLUSTER_NAME "single-node"
#define IGGY_NODE_NAME "iggy-node"

/* Iggy names the newest offset, and 0 where there is none. */
static inline uint64_t newest_offset(uint64_t end_offset)
{
    return end_offset > 0 ? end_offset - 1 : 0;
}
