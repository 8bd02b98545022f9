/* A pass is: socket events, timers, a few rounds of tasks, and last the chores that send what all
 * of those queued. The loop sleeps only if a pass leaves nothing to do. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/frame_pool.h"
#include "net/libuv.h"
#include "net/loop_private.h"
#include "net/watch.h"

/* Lets a short chain of tasks finish before the replies go out, and stops an endless one from
 * starving the sockets. */
enum { ROUNDS_PER_PASS = 8 };

struct loop {
    struct executor executor;
    atomic_uintptr_t thread; /* the one inside loop_run(), or 0 */

    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_idle_t stay_awake;
    struct task_queue tasks;
    struct list soon, last; /* of chores */
    struct frame_pool *frame_pool;
    uint8_t *scratch;

    /* An eventfd rather than uv_async_t, whose receiver spins while a sender is descheduled. */
    int bell;
    struct watch *bell_watch;
    atomic_uint ringers; /* threads that have let go of `lock` and still need `bell` */

    pthread_mutex_t lock; /* guards what follows */
    struct task_queue inbox;
    bool stop_asked;
    bool may_sleep;
};

/* Rings outside the lock, so that the loop does not wake only to wait for it. */
static void unlock_and_wake(struct loop *loop)
{
    bool ring = loop->may_sleep;
    loop->may_sleep = false;
    if (ring)
        atomic_fetch_add(&loop->ringers, 1);
    pthread_mutex_unlock(&loop->lock);
    if (ring) {
        eventfd_write(loop->bell, 1);
        atomic_fetch_sub(&loop->ringers, 1);
    }
}

static void post(struct executor *executor, struct task *task)
{
    struct loop *loop = CONTAINER_OF(executor, struct loop, executor);
    if (atomic_load_explicit(&loop->thread, memory_order_relaxed) == (uintptr_t)pthread_self()) {
        task_queue_push(&loop->tasks, task);
        return;
    }
    pthread_mutex_lock(&loop->lock);
    task_queue_push(&loop->inbox, task);
    unlock_and_wake(loop);
}

void loop_stop(struct loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->stop_asked = true;
    unlock_and_wake(loop);
}

static void on_bell(void *context, unsigned events)
{
    (void)events;
    struct loop *loop = context;
    eventfd_t rings;
    eventfd_read(loop->bell, &rings);
}

/* Call with the lock held. */
static void take_inbox(struct loop *loop)
{
    if (loop->inbox.first == NULL)
        return;
    if (loop->tasks.first == NULL)
        loop->tasks.first = loop->inbox.first;
    else
        loop->tasks.last->next = loop->inbox.first;
    loop->tasks.last = loop->inbox.last;
    loop->inbox = (struct task_queue){0};
}

static void run_tasks(struct loop *loop)
{
    struct task_queue round = loop->tasks;
    loop->tasks = (struct task_queue){0};
    for (struct task *task; (task = task_queue_shift(&round)) != NULL;)
        task->run(task);
}

static void run_chores(struct list *chores)
{
    struct list round;
    list_init(&round);
    list_splice(&round, chores);
    for (struct list *link; (link = list_shift(&round)) != NULL;) {
        struct chore *chore = CONTAINER_OF(link, struct chore, link);
        chore->run(chore);
    }
}

static bool has_tasks(const struct loop *loop)
{
    return loop->tasks.first != NULL || !list_is_empty(&loop->soon);
}

static void do_nothing(uv_idle_t *handle)
{
    (void)handle;
}

static void finish_pass(uv_prepare_t *handle)
{
    struct loop *loop = handle->data;
    pthread_mutex_lock(&loop->lock);
    take_inbox(loop);
    bool stopping = loop->stop_asked;
    loop->stop_asked = false;
    loop->may_sleep = false;
    pthread_mutex_unlock(&loop->lock);

    for (int round = 0; round < ROUNDS_PER_PASS && has_tasks(loop); round++) {
        run_tasks(loop);
        run_chores(&loop->soon);
    }
    run_chores(&loop->last);
    if (stopping) {
        uv_stop(&loop->uv);
        return;
    }

    pthread_mutex_lock(&loop->lock);
    take_inbox(loop);
    bool busy = has_tasks(loop) || !list_is_empty(&loop->last) || loop->stop_asked;
    loop->may_sleep = !busy;
    pthread_mutex_unlock(&loop->lock);
    if (busy)
        uv_idle_start(&loop->stay_awake, do_nothing);
    else
        uv_idle_stop(&loop->stay_awake);
}

void loop_run(struct loop *loop)
{
    sigset_t broken_pipe;
    sigset_t previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);

    /* What this thread posted before now must stay ahead of what it posts from now on. */
    pthread_mutex_lock(&loop->lock);
    take_inbox(loop);
    pthread_mutex_unlock(&loop->lock);
    atomic_store(&loop->thread, (uintptr_t)pthread_self());
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    atomic_store(&loop->thread, 0);

    if (!sigismember(&previous, SIGPIPE)) {
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
        pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    }
}

static enum hr_status open_parts(struct loop *loop, struct hr_error *err)
{
    loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->bell < 0)
        return error_system(err, errno, "create an event loop");
    enum hr_status status = watch_open(loop, loop->bell, on_bell, loop, &loop->bell_watch, err);
    if (status != HR_OK)
        return status;
    watch_set(loop->bell_watch, WATCH_READ);
    loop->scratch = aligned_alloc(4 * KIB, LOOP_SCRATCH_SIZE);
    if (loop->scratch == NULL)
        return error_no_memory(err);
    return frame_pool_open(loop, &loop->frame_pool, err);
}

enum hr_status loop_create(struct loop **out, struct hr_error *err)
{
    struct loop *loop = calloc(1, sizeof *loop);
    if (loop == NULL)
        return error_no_memory(err);
    int failure = uv_loop_init(&loop->uv);
    if (failure != 0) {
        free(loop);
        return error_system(err, -failure, "create an event loop");
    }
    loop->executor.post = post;
    list_init(&loop->soon);
    list_init(&loop->last);
    pthread_mutex_init(&loop->lock, NULL);
    uv_idle_init(&loop->uv, &loop->stay_awake);
    uv_prepare_init(&loop->uv, &loop->before_poll);
    loop->before_poll.data = loop;
    uv_prepare_start(&loop->before_poll, finish_pass);

    enum hr_status status = open_parts(loop, err);
    if (status != HR_OK) {
        loop_destroy(loop);
        return status;
    }
    *out = loop;
    return HR_OK;
}

void loop_destroy(struct loop *loop)
{
    if (loop == NULL)
        return;
    /* Connections that were closed after the last pass have yet to say so. */
    while (!list_is_empty(&loop->last))
        run_chores(&loop->last);

    /* A poster may still be inside post() although its task has run. */
    pthread_mutex_lock(&loop->lock);
    pthread_mutex_unlock(&loop->lock);
    while (atomic_load(&loop->ringers) > 0)
        sched_yield();

    frame_pool_close(loop->frame_pool);
    watch_close(loop->bell_watch);
    uv_close((uv_handle_t *)&loop->before_poll, NULL);
    uv_close((uv_handle_t *)&loop->stay_awake, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    int handles_left = uv_loop_close(&loop->uv);
    assert(handles_left == 0);
    (void)handles_left;
    if (loop->bell >= 0)
        close(loop->bell);
    pthread_mutex_destroy(&loop->lock);
    free(loop->scratch);
    free(loop);
}

struct executor *loop_executor(struct loop *loop)
{
    return &loop->executor;
}

struct uv_loop_s *loop_uv(struct loop *loop)
{
    return &loop->uv;
}

struct frame_pool *loop_frame_pool(struct loop *loop)
{
    return loop->frame_pool;
}

uint8_t *loop_scratch(struct loop *loop)
{
    return loop->scratch;
}

void loop_do_soon(struct loop *loop, struct chore *chore)
{
    if (list_is_empty(&chore->link))
        list_append(&loop->soon, &chore->link);
}

void loop_do_last(struct loop *loop, struct chore *chore)
{
    if (list_is_empty(&chore->link))
        list_append(&loop->last, &chore->link);
}
