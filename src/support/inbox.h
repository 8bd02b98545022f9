/* An executor whose tasks its owner's thread runs, when it chooses to. It lets a thread that may
 * block wait for an asynchronous call. Any thread may post. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/task.h"

struct inbox {
    struct executor executor;
    pthread_mutex_t lock;
    pthread_cond_t posted;
    struct task_queue tasks;
};

void inbox_init(struct inbox *inbox);
void inbox_destroy(struct inbox *inbox);

/* Runs tasks until there are none. */
void inbox_drain(struct inbox *inbox);

/* Runs tasks, waiting for them, until one has set `*done`. */
void inbox_run_until(struct inbox *inbox, const bool *done);
