#include "net/assembly.h"

#include <stdlib.h>

static bool grow_small(struct assembly *assembly, size_t capacity)
{
    uint8_t *data = realloc(assembly->frame.data, capacity);
    if (data == NULL)
        return false;
    assembly->frame.data = data;
    assembly->capacity = capacity;
    return true;
}

static bool grow_large(struct assembly *assembly, struct frame_pool *pool, size_t capacity)
{
    if (assembly->frame.block == NULL)
        assembly->frame.block = frame_pool_take(pool, assembly->expected);
    struct frame_block *block = assembly->frame.block;
    if (block == NULL || (block->capacity < capacity && !frame_block_grow(block, capacity)))
        return false;
    assembly->frame.data = block->data;
    assembly->capacity = MIN(block->capacity, assembly->expected);
    return true;
}

size_t assembly_reserve(struct assembly *assembly, struct frame_pool *pool, size_t size)
{
    size_t needed = assembly->frame.size + size;
    if (needed > assembly->capacity) {
        size_t capacity = MIN(needed * 2, assembly->expected);
        if (assembly_is_large(assembly) ? !grow_large(assembly, pool, capacity)
                                        : !grow_small(assembly, capacity))
            return 0;
    }
    return assembly->capacity - assembly->frame.size;
}

struct frame assembly_take(struct assembly *assembly)
{
    struct frame frame = assembly->frame;
    *assembly = (struct assembly){0};
    return frame;
}
