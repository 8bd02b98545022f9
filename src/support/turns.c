#include "support/turns.h"

#include <assert.h>

#include "base/checksum.h"
#include "base/compiler.h"

void turns_init(struct turns *turns, struct executor *pool, unsigned threads)
{
    assert(threads <= TURNS_RUNNERS_MAX);
    *turns = (struct turns){.pool = pool};
    pthread_mutex_init(&turns->lock, NULL);
    for (unsigned i = 0; i < threads; i++) {
        turns->runners[i].turns = turns;
        task_queue_push(&turns->idle_runners, &turns->runners[i].task);
    }
}

void turns_destroy(struct turns *turns)
{
    pthread_mutex_destroy(&turns->lock);
}

static void run_next(struct task *runner)
{
    struct turns *turns = CONTAINER_OF(runner, struct turns_runner, task)->turns;
    struct task *task = NULL;
    pthread_mutex_lock(&turns->lock);
    for (size_t i = 0; task == NULL && i < TURNS_LINES; i++)
        task = task_queue_shift(&turns->lines[turns->next_line++ % TURNS_LINES]);
    if (task == NULL)
        task_queue_push(&turns->idle_runners, runner);
    pthread_mutex_unlock(&turns->lock);
    if (task == NULL)
        return;
    task->run(task);
    executor_post(turns->pool, runner, run_next); /* behind the pool's other work */
}

void turns_post(struct turns *turns, struct bytes caller, struct task *task,
                void (*run)(struct task *task))
{
    task->run = run;
    pthread_mutex_lock(&turns->lock);
    task_queue_push(&turns->lines[checksum(caller.data, caller.size) % TURNS_LINES], task);
    struct task *runner = task_queue_shift(&turns->idle_runners);
    pthread_mutex_unlock(&turns->lock);
    if (runner != NULL)
        executor_post(turns->pool, runner, run_next);
}
