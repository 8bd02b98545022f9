/* Allocations that are freed together, through any one of them. Zeroed memory is an empty arena.
 *
 * A failed allocation fails the arena for good, so its user checks `failed` once, at the end. */
#pragma once

#include "base/bytes.h"

struct arena {
    void *any; /* one of its allocations, or NULL */
    bool failed;
};

/* Zeroed and aligned for any type, or NULL on failure. */
void *arena_allocate(struct arena *arena, size_t size);

/* The copy is followed by a zero byte. */
void *arena_copy(struct arena *arena, struct bytes bytes);

/* The same as a range, which is empty after a failure. */
static inline struct bytes arena_bytes(struct arena *arena, struct bytes bytes)
{
    const uint8_t *copy = arena_copy(arena, bytes);
    return (struct bytes){copy, copy != NULL ? bytes.size : 0};
}

/* Frees the whole arena that `allocation` came from. Accepts NULL. */
void arena_free(const void *allocation);
