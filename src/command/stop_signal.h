/* SIGTERM, SIGINT and SIGHUP: the first asks for a clean stop, and the second ends the process at
 * once. A SIGHUP that was inherited as ignored, as under nohup(1), stays ignored. A command
 * that has something to reload can have every SIGHUP for that instead.
 *
 * A thread waits for them, so the second also works while the main thread is busy starting or
 * stopping, and in a container's first process, which gets no default signal actions. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

struct stop_signal {
    sigset_t signals;
    sem_t arrived;
    const char *name;      /* of the first signal; written before `arrived` is posted */
    atomic_bool requested; /* by then too; for those that look and do not wait */
    bool reloads;
    atomic_bool reload_requested; /* the waiter clears it */
    atomic_bool interrupts;
    atomic_bool closing;
    pthread_t thread;
};

/* Call before any other thread starts. The signals stay blocked for good. */
MUST_USE enum hr_status stop_signal_open(struct stop_signal *stop, struct hr_error *err);

/* The same, but SIGHUP only sets `reload_requested`, and ends a wait with NULL. */
MUST_USE enum hr_status stop_signal_open_with_reload(struct stop_signal *stop,
                                                     struct hr_error *err);

/* Waits for the first signal, and returns its name; or NULL after stop_signal_wake(). */
const char *stop_signal_wait(struct stop_signal *stop);

/* Ends that wait without a signal. Any thread. */
void stop_signal_wake(struct stop_signal *stop);

/* Unlike `requested`, it also sees a signal that the thread has yet to take. */
bool stop_signal_has_come(struct stop_signal *stop);

/* Makes a system call that stays blocked after the first signal fail with EINTR. */
void stop_signal_interrupt_calls(struct stop_signal *stop);

void stop_signal_close(struct stop_signal *stop);
