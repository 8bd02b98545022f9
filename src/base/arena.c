#include "base/arena.h"

#include <stdlib.h>

#include "base/compiler.h"

/* An arena's blocks form a ring. */
struct block {
    struct block *next;
    max_align_t data[];
};

static struct block *block_of(const void *allocation)
{
    return CONTAINER_OF(allocation, struct block, data);
}

void *arena_allocate(struct arena *arena, size_t size)
{
    bool may_try = !arena->failed && size <= SIZE_MAX / 2;
    struct block *block = may_try ? calloc(1, sizeof *block + size) : NULL;
    if (block == NULL) {
        arena->failed = true;
        return NULL;
    }
    block->next = block;
    if (arena->any != NULL) {
        struct block *last = block_of(arena->any);
        block->next = last->next;
        last->next = block;
    }
    arena->any = block->data;
    return block->data;
}

void *arena_copy(struct arena *arena, struct bytes bytes)
{
    void *copy = arena_allocate(arena, bytes.size + 1);
    if (copy != NULL && bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return copy;
}

void arena_free(const void *allocation)
{
    if (allocation == NULL)
        return;
    struct block *last = block_of(allocation);
    struct block *block = last->next;
    last->next = NULL;
    while (block != NULL) {
        struct block *next = block->next;
        free(block);
        block = next;
    }
}
