/* A frame whose bytes are still arriving. Zeroed memory is none. Thread: the loop's.
 *
 * Apart from a block out of the pool, it holds about twice the bytes received at most. */
#pragma once

#include "base/bytes.h"
#include "net/frame_pool.h"

struct assembly {
    struct frame frame; /* its `size` is the bytes so far */
    size_t capacity;
    size_t expected; /* the whole frame's size; set it to begin */
};

static inline size_t assembly_missing(const struct assembly *assembly)
{
    return assembly->expected - assembly->frame.size;
}

/* Whether the rest is worth receiving in place rather than copying. */
static inline bool assembly_is_large(const struct assembly *assembly)
{
    return assembly->expected > 64 * KIB;
}

/* Makes room after `frame.size` for `size` or more of the missing bytes, and returns for how many;
 * 0 without memory. The caller writes them and raises `frame.size`. */
size_t assembly_reserve(struct assembly *assembly, struct frame_pool *pool, size_t size);

/* Returns the frame, whole or not, and leaves none. */
struct frame assembly_take(struct assembly *assembly);
