/* Shares a pool of threads between callers, so that one with a thousand tasks keeps another waiting
 * for only one of them. Any thread. */
#pragma once

#include <pthread.h>

#include "base/bytes.h"
#include "base/task.h"

enum { TURNS_LINES = 256, TURNS_RUNNERS_MAX = 4 };

struct turns {
    pthread_mutex_t lock;
    struct executor *pool;
    struct task_queue lines[TURNS_LINES]; /* by the caller's hash, so a few share one */
    size_t next_line;
    struct turns_runner {
        struct task task;
        struct turns *turns;
    } runners[TURNS_RUNNERS_MAX];
    struct task_queue idle_runners;
};

/* At most `threads` tasks run at once. */
void turns_init(struct turns *turns, struct executor *pool, unsigned threads);

/* After the pool has stopped. */
void turns_destroy(struct turns *turns);

/* As executor_post(). One caller's tasks begin in their order. */
void turns_post(struct turns *turns, struct bytes caller, struct task *task,
                void (*run)(struct task *task));
