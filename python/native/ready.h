/* Ready, an awaitable whose result is there already, and the turns that keep such awaits fair.
 *
 * A task whose awaits all finish at once would never let its loop run. So once a thread has gone a
 * millisecond without doing so, the next await goes through the loop. */
#pragma once

#include "native.h"

/* May be awaited any number of times, on any loop. `result` is neither a tuple nor an exception. */
PyObject *ready_new(PyObject *result);

extern PyMethodDef ready_functions[];
