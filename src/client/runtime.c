#include "client/runtime.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "client/arguments.h"

struct hr_runtime {
    struct loop *loop;
    pthread_t thread;
    atomic_uint references;
};

static void *run(void *loop)
{
    loop_run(loop);
    return NULL;
}

/* The thread inherits a full mask, so the program's signals go to the program's own threads. */
static enum hr_status start_thread(struct hr_runtime *runtime, struct hr_error *err)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(&runtime->thread, NULL, run, runtime->loop);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure != 0)
        return error_system(err, failure, "start the client's thread");
    pthread_setname_np(runtime->thread, "headrace-io");
    return HR_OK;
}

enum hr_status hr_runtime_create(struct hr_runtime **out, struct hr_error *err)
{
    if (out == NULL)
        return error_null_argument(err);
    struct hr_runtime *runtime = calloc(1, sizeof *runtime);
    if (runtime == NULL)
        return error_no_memory(err);
    atomic_init(&runtime->references, 1);
    enum hr_status status = loop_create(&runtime->loop, err);
    if (status == HR_OK)
        status = start_thread(runtime, err);
    if (status != HR_OK) {
        loop_destroy(runtime->loop);
        free(runtime);
        return status;
    }
    *out = runtime;
    return HR_OK;
}

void runtime_retain(struct hr_runtime *runtime)
{
    atomic_fetch_add(&runtime->references, 1);
}

/* A callback's client holds a reference, so the last one is never dropped by the thread itself. */
void hr_runtime_release(struct hr_runtime *runtime)
{
    if (runtime == NULL || atomic_fetch_sub(&runtime->references, 1) > 1)
        return;
    loop_stop(runtime->loop);
    pthread_join(runtime->thread, NULL);
    loop_destroy(runtime->loop);
    free(runtime);
}

struct loop *runtime_loop(struct hr_runtime *runtime)
{
    return runtime->loop;
}

void runtime_post(struct hr_runtime *runtime, struct task *task,
                  void (*function)(struct task *task))
{
    executor_post(loop_executor(runtime->loop), task, function);
}

struct errand {
    struct task task;
    struct hr_runtime *runtime;
    void (*function)(void *context);
    void *context;
    struct latch latch;
};

static void run_errand(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    errand->function(errand->context);
    latch_open(&errand->latch, NULL);
}

/* Tasks keep their order only for one poster, so this one goes behind the thread's own. */
static void queue_errand(struct task *task)
{
    runtime_post(CONTAINER_OF(task, struct errand, task)->runtime, task, run_errand);
}

void runtime_run(struct hr_runtime *runtime, void (*function)(void *context), void *context)
{
    struct errand errand = {
        .runtime = runtime, .function = function, .context = context, .latch = LATCH_INIT(NULL)};
    runtime_post(runtime, &errand.task, queue_errand);
    latch_wait(&errand.latch);
}

enum hr_status runtime_check_may_wait(const struct hr_runtime *runtime, struct hr_error *err)
{
    if (pthread_equal(pthread_self(), runtime->thread))
        return error_set(err, HR_WOULD_BLOCK, "a callback cannot wait for its own runtime");
    return HR_OK;
}

void latch_open(struct latch *latch, const struct hr_error *error)
{
    pthread_mutex_lock(&latch->lock);
    latch->open = true;
    latch->status = error != NULL ? error->status : HR_OK;
    if (error != NULL && latch->err != NULL)
        *latch->err = *error;
    pthread_cond_signal(&latch->opened);
    pthread_mutex_unlock(&latch->lock);
}

enum hr_status latch_wait(struct latch *latch)
{
    /* The runtime still points at this stack frame, so the thread must not be cancelled here. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&latch->lock);
    while (!latch->open)
        pthread_cond_wait(&latch->opened, &latch->lock);
    pthread_mutex_unlock(&latch->lock);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_cond_destroy(&latch->opened);
    pthread_mutex_destroy(&latch->lock);
    return latch->status;
}
