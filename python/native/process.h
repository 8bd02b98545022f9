/* What the whole process shares: the runtime, the count of forks, and disposals under way. */
#pragma once

#include "native.h"

#include <pthread.h>

/* Started on first use, and never released. */
struct hr_runtime *process_runtime(void);

/* Rises in the child of each fork(). An object notes it when it is made. The child has none of the
 * threads behind an inherited object and may find its locks held, so it does not even free it. */
unsigned process_generation(void);

/* Raises unless `generation` is the present one. */
bool process_check(unsigned generation);

void process_forget_parent(void);

/* Runs `dispose` on a thread of its own, without the GIL. Ending a handle waits for the runtime or
 * the server, which a destructor must not; nor may it take the locks of the package's workers.
 * Needs no GIL. If no thread can be had, `dispose` runs at once. */
void disposal_start(void (*dispose)(void *object), void *object);

/* Returns once none is under way, or the time is up. Needs no GIL. */
void disposals_await(unsigned timeout_ms);
