/* Barrier groups and cuts, in the manner of admin.c. */
#pragma once

#include "native.h"

int to_cut(PyObject *object, void *cut_ref); /* (group, epoch) */

extern PyMethodDef cut_functions[];
