#include <pthread.h>
#include <stdlib.h>

#include "net/frame_pool.h"
#include "net_rig.h"

enum { POSTERS = 3, TASKS_EACH = 20000 };

struct numbered {
    struct task task;
    struct poster *poster;
    unsigned number;
};

struct poster {
    struct loop *loop;
    pthread_t thread;
    unsigned *left; /* of all posters; the loop's */
    unsigned next;
    bool disordered;
    unsigned count;
    struct numbered tasks[TASKS_EACH];
};

static struct loop *new_loop(void)
{
    struct hr_error err;
    struct loop *loop = NULL;
    assert_ok(loop_create(&loop, &err));
    return loop;
}

static void run_numbered(struct task *task)
{
    struct numbered *numbered = CONTAINER_OF(task, struct numbered, task);
    struct poster *poster = numbered->poster;
    poster->disordered |= numbered->number != poster->next++;
    if (--*poster->left == 0)
        loop_stop(poster->loop);
}

static void *post_all(void *argument)
{
    struct poster *poster = argument;
    struct executor *executor = loop_executor(poster->loop);
    for (unsigned i = 0; i < poster->count; i++) {
        poster->tasks[i] = (struct numbered){.poster = poster, .number = i};
        executor_post(executor, &poster->tasks[i].task, run_numbered);
        if (i % 64 == 1)
            sched_yield(); /* lets the loop fall asleep */
    }
    return NULL;
}

/* Destroys the loop as soon as the last task has run, while its poster may still be posting it. */
static void run_posters(struct poster *posters, unsigned count)
{
    struct loop *loop = new_loop();
    unsigned left = POSTERS * count;
    for (struct poster *poster = posters; poster < posters + POSTERS; poster++) {
        poster->loop = loop;
        poster->left = &left;
        poster->next = 0;
        poster->count = count;
        assert_int_equal(pthread_create(&poster->thread, NULL, post_all, poster), 0);
    }
    loop_run(loop);
    loop_destroy(loop);
    for (struct poster *poster = posters; poster < posters + POSTERS; poster++) {
        pthread_join(poster->thread, NULL);
        assert_int_equal(poster->next, count);
        assert_false(poster->disordered);
    }
}

static void tasks_of_other_threads_run_in_order(void **state)
{
    (void)state;
    struct poster *posters = calloc(POSTERS, sizeof *posters);
    run_posters(posters, TASKS_EACH);
    for (int i = 0; i < 200; i++)
        run_posters(posters, 1);
    free(posters);
}

struct busy {
    struct task task;
    struct loop *loop;
    unsigned runs;
};

static void repost(struct task *task)
{
    struct busy *busy = CONTAINER_OF(task, struct busy, task);
    busy->runs++;
    executor_post(loop_executor(busy->loop), task, repost);
}

static void stop(void *context)
{
    loop_stop(context);
}

static void an_endless_task_starves_nothing(void **state)
{
    (void)state;
    struct hr_error err;
    struct busy busy = {.loop = new_loop()};
    struct timer *timer = NULL;
    assert_ok(timer_open(busy.loop, stop, busy.loop, &timer, &err));
    timer_start(timer, MILLISECOND_US, 0);
    executor_post(loop_executor(busy.loop), &busy.task, repost);
    loop_run(busy.loop);
    assert_true(busy.runs > 1);
    timer_close(timer);
    loop_destroy(busy.loop);
}

static void count(void *context)
{
    ++*(unsigned *)context;
}

static void timers_repeat_until_stopped(void **state)
{
    (void)state;
    struct hr_error err;
    struct loop *loop = new_loop();
    unsigned once = 0;
    unsigned repeats = 0;
    unsigned stopped = 0;
    struct timer *timers[3] = {0};
    assert_ok(timer_open(loop, count, &once, &timers[0], &err));
    assert_ok(timer_open(loop, count, &repeats, &timers[1], &err));
    assert_ok(timer_open(loop, count, &stopped, &timers[2], &err));
    timer_start(timers[0], 3600 * SECOND_US, 1);
    timer_start(timers[0], 0, 0);
    timer_start(timers[1], 1, 1);
    timer_start(timers[2], 0, 1);
    timer_stop(timers[2]);
    run_until(loop, repeats >= 5);
    assert_int_equal(once, 1);
    assert_int_equal(stopped, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(timers); i++)
        timer_close(timers[i]);
    loop_destroy(loop);
}

static struct frame take_frame(struct frame_pool *pool, size_t size)
{
    struct frame_block *block = frame_pool_take(pool, size);
    assert_true(block->capacity >= size || frame_block_grow(block, size));
    return (struct frame){block->data, size, block};
}

static void the_pool_reuses_bounds_and_returns_memory(void **state)
{
    (void)state;
    struct hr_error err;
    struct loop *loop = new_loop();
    struct frame_pool *pool = NULL;
    assert_ok(frame_pool_open(loop, &pool, &err));

    struct frame frames[12];
    frames[0] = take_frame(pool, MIB);
    frames[0].data[5] = 42;
    frame_free(&frames[0]);
    frames[0] = take_frame(pool, MIB - 100);
    assert_int_equal(frames[0].data[5], 42);
    frame_free(&frames[0]);

    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
        frames[i] = take_frame(pool, 8 * MIB);
    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
        frame_free(&frames[i]);
    assert_int_equal(frame_pool_trim(pool), FRAME_POOL_BYTES_MAX);
    frames[0] = take_frame(pool, 8 * MIB);
    assert_int_equal(frame_pool_trim(pool), 8 * MIB);

    frame_pool_close(pool);
    loop_destroy(loop);
    frames[0].data[8 * MIB - 1] = 1;
    frame_free(&frames[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_of_other_threads_run_in_order),
        cmocka_unit_test(an_endless_task_starves_nothing),
        cmocka_unit_test(timers_repeat_until_stopped),
        cmocka_unit_test(the_pool_reuses_bounds_and_returns_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
