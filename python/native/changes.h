/* The change log and the mirror. */
#pragma once

#include "convert.h"

/* An hr_metadata, as a dict with every field that any of the package's classes has. */
PyObject *from_metadata(const void *metadata);

/* (log id, op, checksum, ordinal), or None for NULL. */
PyObject *from_cursor(const void *cursor);

extern PyMethodDef change_functions[];
