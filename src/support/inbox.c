#include "support/inbox.h"

#include <assert.h>

#include "base/compiler.h"

static void post(struct executor *executor, struct task *task)
{
    struct inbox *inbox = CONTAINER_OF(executor, struct inbox, executor);
    pthread_mutex_lock(&inbox->lock);
    task_queue_push(&inbox->tasks, task);
    pthread_cond_signal(&inbox->posted);
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_init(struct inbox *inbox)
{
    *inbox = (struct inbox){.executor.post = post};
    pthread_mutex_init(&inbox->lock, NULL);
    pthread_cond_init(&inbox->posted, NULL);
}

void inbox_destroy(struct inbox *inbox)
{
    assert(inbox->tasks.first == NULL);
    pthread_cond_destroy(&inbox->posted);
    pthread_mutex_destroy(&inbox->lock);
}

static bool run_one(struct inbox *inbox, bool wait)
{
    pthread_mutex_lock(&inbox->lock);
    while (wait && inbox->tasks.first == NULL)
        pthread_cond_wait(&inbox->posted, &inbox->lock);
    struct task *task = task_queue_shift(&inbox->tasks);
    pthread_mutex_unlock(&inbox->lock);
    if (task != NULL)
        task->run(task);
    return task != NULL;
}

void inbox_drain(struct inbox *inbox)
{
    while (run_one(inbox, false))
        continue;
}

void inbox_run_until(struct inbox *inbox, const bool *done)
{
    while (!*done)
        run_one(inbox, true);
}
