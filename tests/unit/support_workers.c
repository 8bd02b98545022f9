#include "rig/check.h"

#include <signal.h>
#include <stdatomic.h>

#include "support/workers.h"

struct job {
    struct task task;
    struct executor *executor;
    atomic_uint *clock;
    unsigned ran_at;
    unsigned repeats;
};

static void run_job(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->ran_at = atomic_fetch_add(job->clock, 1);
    if (job->repeats-- > 0)
        executor_post(job->executor, task, run_job);
}

/* Returns how many times a job ran. */
static unsigned run_jobs(unsigned threads, struct job *jobs, size_t count, unsigned repeats)
{
    struct hr_error err;
    struct workers *workers = NULL;
    assert_ok(workers_start("test", threads, &workers, &err));
    atomic_uint clock = 0;
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (struct job){
            .executor = workers_executor(workers), .clock = &clock, .repeats = repeats};
        executor_post(jobs[i].executor, &jobs[i].task, run_job);
    }
    workers_stop(workers);
    return atomic_load(&clock);
}

static void one_thread_runs_tasks_in_order(void **state)
{
    (void)state;
    struct job jobs[500];
    assert_int_equal(run_jobs(1, jobs, ARRAY_LENGTH(jobs), 0), ARRAY_LENGTH(jobs));
    for (size_t i = 0; i < ARRAY_LENGTH(jobs); i++)
        assert_int_equal(jobs[i].ran_at, i);
}

static void a_stop_runs_what_tasks_post_in_turn(void **state)
{
    (void)state;
    struct job jobs[50];
    assert_int_equal(run_jobs(4, jobs, ARRAY_LENGTH(jobs), 99), 100 * ARRAY_LENGTH(jobs));
    workers_stop(NULL);
}

static void *read_signal_mask(void *out)
{
    pthread_sigmask(SIG_BLOCK, NULL, out);
    return NULL;
}

static void only_the_new_thread_has_signals_blocked(void **state)
{
    (void)state;
    struct hr_error err;
    sigset_t mask;
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_t thread;
    assert_ok(workers_start_thread("test", read_signal_mask, &mask, &thread, &err));
    pthread_join(thread, NULL);
    assert_true(sigismember(&mask, SIGTERM));
    read_signal_mask(&mask);
    assert_false(sigismember(&mask, SIGTERM));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_runs_tasks_in_order),
        cmocka_unit_test(a_stop_runs_what_tasks_post_in_turn),
        cmocka_unit_test(only_the_new_thread_has_signals_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
