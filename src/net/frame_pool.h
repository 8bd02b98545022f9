/* Page-aligned mappings for large frames, kept between frames because the first touch of a page
 * costs several times as much as receiving into it.
 *
 * The pool's bound counts what it has lent too, so peers that claim large frames and send nothing
 * can pin no more than that between them. Thread: the loop's, but see frame_free(). */
#pragma once

#include <stdbool.h>

#include "base/list.h"
#include "net/frame.h"
#include "net/loop.h"

enum { FRAME_POOL_BYTES_MAX = 64 * MIB };

struct frame_block {
    uint8_t *data;
    size_t capacity;

    /* The pool's. */
    struct frame_pool *pool;
    struct list link;
    size_t counted; /* its share of the pool's bound */
    bool stale;     /* unused since the last trim */
};

MUST_USE enum hr_status frame_pool_open(struct loop *loop, struct frame_pool **out,
                                        struct hr_error *err);

/* Blocks that are still out stay valid. Accepts NULL. */
void frame_pool_close(struct frame_pool *pool);

/* A used block that suits a frame of `size` bytes, else one with no capacity yet; NULL without
 * memory. frame_free() gives it back. */
struct frame_block *frame_pool_take(struct frame_pool *pool, size_t size);

/* Unmaps the blocks that have not been used since the last call, and returns the bytes that the
 * pool still counts. The pool's own timer calls it. */
size_t frame_pool_trim(struct frame_pool *pool);

/* Keeps the content but may move it. On failure nothing changes. */
MUST_USE bool frame_block_grow(struct frame_block *block, size_t capacity);
