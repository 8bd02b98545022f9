/* A pool of threads for work that blocks. With one thread, tasks run in order. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/task.h"

struct workers;

/* `name` shows in `top -H`, and holds at most 15 bytes. */
MUST_USE enum hr_status workers_start(const char *name, unsigned threads, struct workers **out,
                                      struct hr_error *err);

/* For long work that no acknowledgement waits for. Such a thread keeps its share of the processor,
 * but does not take it from a loop merely by waking. */
void workers_give_way(struct workers *workers);

struct executor *workers_executor(struct workers *workers);

/* Runs all that is posted, and all that it posts in turn, then frees the pool. Accepts NULL. */
void workers_stop(struct workers *workers);

/* Starts one named thread, with every signal blocked. */
MUST_USE enum hr_status workers_start_thread(const char *name, void *(*run)(void *), void *argument,
                                             pthread_t *out, struct hr_error *err);
