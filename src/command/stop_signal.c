#include "command/stop_signal.h"

#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "command/command.h"
#include "support/workers.h"

/* Wrappers such as timeout(1) signal the process and then its group. That is one request. */
#define ECHO_US (100 * MILLISECOND_US)

/* Long enough for a reader that is only slow to take the rest of a line. */
static const struct timeval patience = {.tv_usec = 500 * MILLISECOND_US};

/* The signal's name, or NULL once the watch is over. */
static const char *next_signal(struct stop_signal *stop)
{
    int number = 0;
    while (sigwait(&stop->signals, &number) == 0 && !atomic_load(&stop->closing)) {
        if (number != SIGHUP)
            return number == SIGINT ? "SIGINT" : "SIGTERM";
        if (!stop->reloads)
            return "SIGHUP";
        atomic_store(&stop->reload_requested, true);
        stop_signal_wake(stop);
    }
    return NULL;
}

static void *watch(void *argument)
{
    struct stop_signal *stop = argument;
    const char *name = next_signal(stop);
    if (name == NULL)
        return NULL;
    uint64_t first_us = clock_steady_us();
    stop->name = name;
    atomic_store(&stop->requested, true);
    sem_post(&stop->arrived);
    if (atomic_load(&stop->interrupts))
        setitimer(ITIMER_REAL, &(struct itimerval){patience, patience}, NULL);
    /* Nothing is logged here: a blocked log may be what holds up the stop. */
    while (next_signal(stop) != NULL)
        if (clock_steady_us() - first_us > ECHO_US)
            _exit(COMMAND_FAILED);
    return NULL;
}

static enum hr_status open_watch(struct stop_signal *stop, bool reloads, struct hr_error *err)
{
    stop->reloads = reloads;
    atomic_init(&stop->reload_requested, false);
    atomic_init(&stop->requested, false);
    atomic_init(&stop->interrupts, false);
    atomic_init(&stop->closing, false);
    sigemptyset(&stop->signals);
    sigaddset(&stop->signals, SIGTERM);
    sigaddset(&stop->signals, SIGINT);
    /* Once blocked, it would reach sigwait() even though it is ignored. */
    struct sigaction inherited;
    if (reloads || (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN))
        sigaddset(&stop->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop->signals, NULL);
    sem_init(&stop->arrived, 0, 0);
    enum hr_status status = workers_start_thread("signals", watch, stop, &stop->thread, err);
    if (status != HR_OK)
        sem_destroy(&stop->arrived);
    return status;
}

enum hr_status stop_signal_open(struct stop_signal *stop, struct hr_error *err)
{
    return open_watch(stop, false, err);
}

enum hr_status stop_signal_open_with_reload(struct stop_signal *stop, struct hr_error *err)
{
    return open_watch(stop, true, err);
}

const char *stop_signal_wait(struct stop_signal *stop)
{
    while (sem_wait(&stop->arrived) != 0 && errno == EINTR)
        continue;
    return atomic_load(&stop->requested) ? stop->name : NULL;
}

void stop_signal_wake(struct stop_signal *stop)
{
    sem_post(&stop->arrived);
}

bool stop_signal_has_come(struct stop_signal *stop)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1 ||
           (sigismember(&pending, SIGHUP) == 1 && !stop->reloads) || atomic_load(&stop->requested);
}

static void on_alarm(int number)
{
    (void)number;
}

void stop_signal_interrupt_calls(struct stop_signal *stop)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    atomic_store(&stop->interrupts, true);
}

void stop_signal_close(struct stop_signal *stop)
{
    atomic_store(&stop->closing, true);
    pthread_kill(stop->thread, SIGINT);
    pthread_join(stop->thread, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sem_destroy(&stop->arrived);
}
