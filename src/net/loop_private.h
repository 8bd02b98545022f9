/* What the parts of this room share with their loop. Thread: the loop's. */
#pragma once

#include "base/list.h"
#include "net/loop.h"

enum { LOOP_SCRATCH_SIZE = 64 * KIB };

struct uv_loop_s *loop_uv(struct loop *loop);
struct frame_pool *loop_frame_pool(struct loop *loop);

/* Where every connection reads to. Its content is lost on returning to the loop. */
uint8_t *loop_scratch(struct loop *loop);

/* Like a task, but it can be scheduled twice to run once, and called off. */
struct chore {
    struct list link;
    void (*run)(struct chore *chore);
};

static inline void chore_init(struct chore *chore, void (*run)(struct chore *chore))
{
    list_init(&chore->link);
    chore->run = run;
}

static inline void chore_cancel(struct chore *chore)
{
    list_remove(&chore->link);
}

/* Runs `chore` among the tasks of this pass. */
void loop_do_soon(struct loop *loop, struct chore *chore);

/* Runs `chore` after the tasks of this pass, or of the next if that point has been reached. */
void loop_do_last(struct loop *loop, struct chore *chore);
