#include "support/workers.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

struct workers {
    struct executor executor;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct task_queue queue;
    bool stopping;
    unsigned thread_count;
    pthread_t threads[];
};

static void post(struct executor *executor, struct task *task)
{
    struct workers *workers = CONTAINER_OF(executor, struct workers, executor);
    pthread_mutex_lock(&workers->lock);
    task_queue_push(&workers->queue, task);
    pthread_cond_signal(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    for (;;) {
        struct task *task = task_queue_shift(&workers->queue);
        if (task != NULL) {
            pthread_mutex_unlock(&workers->lock);
            task->run(task);
            pthread_mutex_lock(&workers->lock);
        } else if (workers->stopping) {
            break;
        } else {
            pthread_cond_wait(&workers->wake, &workers->lock);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

enum hr_status workers_start_thread(const char *name, void *(*run)(void *), void *argument,
                                    pthread_t *out, struct hr_error *err)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure != 0)
        return error_system(err, failure, "start thread %s", name);
    pthread_setname_np(*out, name);
    return HR_OK;
}

enum hr_status workers_start(const char *name, unsigned threads, struct workers **out,
                             struct hr_error *err)
{
    struct workers *workers = calloc(1, sizeof *workers + threads * sizeof(pthread_t));
    if (workers == NULL)
        return error_no_memory(err);
    workers->executor.post = post;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wake, NULL);
    for (; workers->thread_count < threads; workers->thread_count++) {
        enum hr_status status = workers_start_thread(name, work, workers,
                                                     &workers->threads[workers->thread_count], err);
        if (status != HR_OK) {
            workers_stop(workers);
            return status;
        }
    }
    *out = workers;
    return HR_OK;
}

static void give_way(pthread_t thread)
{
    int policy = 0;
    struct sched_param priority;
    /* Any other policy is an operator's choice. A refusal costs only latency. */
    if (pthread_getschedparam(thread, &policy, &priority) == 0 && policy == SCHED_OTHER)
        pthread_setschedparam(thread, SCHED_BATCH, &priority);
}

void workers_give_way(struct workers *workers)
{
    for (unsigned i = 0; i < workers->thread_count; i++)
        give_way(workers->threads[i]);
}

struct executor *workers_executor(struct workers *workers)
{
    return &workers->executor;
}

void workers_stop(struct workers *workers)
{
    if (workers == NULL)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    for (unsigned i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
