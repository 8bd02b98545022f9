/* The inside of an hr_runtime, and waiting for its thread. Any thread. */
#pragma once

#include <headrace/client.h>
#include <pthread.h>
#include <stdbool.h>

#include "net/loop.h"

/* Each call needs one more hr_runtime_release(). */
void runtime_retain(struct hr_runtime *runtime);

struct loop *runtime_loop(struct hr_runtime *runtime);

void runtime_post(struct hr_runtime *runtime, struct task *task,
                  void (*function)(struct task *task));

/* Has the runtime's thread call `function`, after every task that has been posted so far, and
 * waits. Not from that thread. */
void runtime_run(struct hr_runtime *runtime, void (*function)(void *context), void *context);

/* Fails on the runtime's own thread, which would wait for itself. */
MUST_USE enum hr_status runtime_check_may_wait(const struct hr_runtime *runtime,
                                               struct hr_error *err);

/* A result that one thread waits for, once. */
struct latch {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    bool open;
    enum hr_status status;
    struct hr_error *err; /* the waiter's; may be NULL */
};

#define LATCH_INIT(error)                                                          \
    {                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, HR_OK, (error) \
    }

/* `error` is NULL for success. The latch may be gone when this returns. */
void latch_open(struct latch *latch, const struct hr_error *error);

enum hr_status latch_wait(struct latch *latch);
