/* SendMessage and ReceiveMessage. Both are immutable. */
#pragma once

#include "native.h"

/* Borrowed from `object`, which has to be a SendMessage. */
const struct hr_message *send_message_view(PyObject *object);

/* The same for a list of them, valid until Python code runs. Give the result to PyMem_Free(). */
struct hr_message *send_message_views(PyObject *list, size_t *count);

/* Borrows from `object`, which has to be a ReceiveMessage. */
bool receive_message_view(PyObject *object, struct hr_polled_message *out);

/* Each copies `message`. */
PyObject *send_message_from(const struct hr_polled_message *message);
PyObject *receive_message_from(const struct hr_polled_message *message);
