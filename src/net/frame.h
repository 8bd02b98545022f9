/* One whole received frame, prefix included. Any thread; it may outlive its connection and loop. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct frame {
    uint8_t *data;
    size_t size;
    struct frame_block *block; /* the mapping behind a large frame, else NULL */
};

/* Leaves a zeroed frame, and accepts one. */
void frame_free(struct frame *frame);
