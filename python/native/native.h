/* The extension module headrace._native: libheadrace's public API, for the package around it.
 *
 * The package checks arguments and names things; this module converts and calls. A function here
 * needs the GIL unless it says otherwise. The library's callbacks never take the GIL: they post to
 * a port (port.h). One that returns NULL or false has set a Python exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>

#include <headrace/headrace.h>

/* Written once, by the import. */
struct native {
    PyTypeObject *send_message, *receive_message, *ready, *port, *client, *producer, *consumer,
        *mirror, *cut_cache;
    PyObject *library_error, *encode_headers, *decode_headers; /* functions of the package */
};

extern struct native native;
extern PyType_Spec send_message_spec, receive_message_spec, ready_spec, port_spec, client_spec,
    producer_spec, consumer_spec, mirror_spec, cut_cache_spec;

#define FINAL_TYPE (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)
#define INTERNAL_TYPE (FINAL_TYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* Zeroed. */
static inline void *object_new(PyTypeObject *type)
{
    return PyType_GenericAlloc(type, 0);
}

/* The last step of a destructor. */
static inline void object_free(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}
