#include "process.h"

#include <signal.h>
#include <stdatomic.h>

#include "convert.h"

static struct hr_runtime *runtime;
static unsigned present_generation;
static atomic_uint disposal_count;

struct hr_runtime *process_runtime(void)
{
    struct hr_error error;
    if (runtime == NULL && hr_runtime_create(&runtime, &error) != HR_OK)
        raise_error(&error);
    return runtime;
}

unsigned process_generation(void)
{
    return present_generation;
}

bool process_check(unsigned generation)
{
    if (generation == present_generation)
        return true;
    PyErr_SetString(PyExc_RuntimeError,
                    "this object was made before a fork; make a new IggyClient in the child");
    return false;
}

void process_forget_parent(void)
{
    runtime = NULL;
    present_generation++;
    atomic_store(&disposal_count, 0);
}

struct disposal {
    void (*dispose)(void *object);
    void *object;
};

static void *run_disposal(void *context)
{
    struct disposal disposal = *(struct disposal *)context;
    free(context);
    disposal.dispose(disposal.object);
    atomic_fetch_sub(&disposal_count, 1);
    return NULL;
}

/* Signals are left to the interpreter's threads. */
static bool start_thread(struct disposal *disposal)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run_disposal, disposal) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void disposal_start(void (*dispose)(void *object), void *object)
{
    struct disposal *disposal = malloc(sizeof *disposal);
    if (disposal == NULL) {
        dispose(object);
        return;
    }
    *disposal = (struct disposal){dispose, object};
    atomic_fetch_add(&disposal_count, 1);
    if (!start_thread(disposal))
        run_disposal(disposal);
}

/* Polls, because a condition variable would need repair after a fork. */
void disposals_await(unsigned timeout_ms)
{
    const struct timespec millisecond = {.tv_nsec = 1000000};
    for (; timeout_ms > 0 && atomic_load(&disposal_count) > 0; timeout_ms--)
        nanosleep(&millisecond, NULL);
}
