/* Between Python's values and the library's.
 *
 * Each to_* is an "O&" converter for PyArg_ParseTuple(), and its result borrows from the object.
 * Each from_* with one `const void *` is one for Py_BuildValue(). */
#pragma once

#include "native.h"

typedef PyObject *converter(const void *value);

int to_bool(PyObject *object, void *flag);
int to_ref(PyObject *object, void *ref);                   /* a str or an int */
int to_topic(PyObject *object, void *topic_ref);           /* (stream, topic) */
int to_consumer(PyObject *object, void *consumer_ref);     /* (ref, is_group) */
int to_partitioning(PyObject *object, void *send_options); /* (kind, key, partition) */

/* Borrows a str's text. One that C cannot take is given as empty, which every parser refuses. */
const char *text_to_parse(PyObject *object);

/* From a tuple of (key kind, key, value kind, value). Give `items` to PyMem_Free(). */
struct pair_array {
    struct hr_pair *items;
    size_t count;
};

bool pair_array_fill(struct pair_array *out, PyObject *tuple);

/* From the package's TopicOptions. Give `extra->items` to PyMem_Free(). */
bool topic_options_fill(struct hr_topic_options *out, struct pair_array *extra, PyObject *tuple);

PyObject *from_text(const void *text);   /* which a server may have encoded badly; or None */
PyObject *from_pairs(const void *pairs); /* as pair_array_fill() takes them */
PyObject *from_error(const void *error); /* an exception, or None for NULL */

/* None for NULL, or (global rights, [(stream, topic, rights), ...]). */
PyObject *from_permissions(const void *value);

PyObject *from_ids(const uint32_t *ids, size_t count);

/* A list of the receipts that say where their batch went. */
PyObject *from_receipts(const struct hr_receipt *receipts, size_t count);

/* Each returns NULL. */
PyObject *raise_error(const struct hr_error *error);
PyObject *raise_value_error(const struct hr_error *error);

/* Appends `item` and lets go of it. If it is NULL or cannot be appended, clears `*list`. */
void list_take(PyObject **list, PyObject *item);
