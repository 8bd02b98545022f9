/* Work handed from one thread to another. A task is embedded in its owner, so posting one never
 * allocates and never fails. */
#pragma once

#include <stddef.h>

struct task {
    void (*run)(struct task *task); /* may free or repost the task */
    struct task *next;              /* the executor's, while the task is posted */
};

/* An event loop or a pool of threads. */
struct executor {
    void (*post)(struct executor *executor, struct task *task);
};

/* Any thread. `run` is called later, never from inside this call. A single-threaded executor runs
 * the tasks of one poster in order. */
static inline void executor_post(struct executor *executor, struct task *task,
                                 void (*run)(struct task *task))
{
    task->run = run;
    executor->post(executor, task);
}

/* First in, first out, with no lock of its own. Zeroed memory is an empty queue. */
struct task_queue {
    struct task *first, *last;
};

static inline void task_queue_push(struct task_queue *queue, struct task *task)
{
    task->next = NULL;
    if (queue->first == NULL)
        queue->first = task;
    else
        queue->last->next = task;
    queue->last = task;
}

static inline struct task *task_queue_shift(struct task_queue *queue)
{
    struct task *task = queue->first;
    if (task != NULL)
        queue->first = task->next;
    return task;
}
