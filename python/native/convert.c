#include "convert.h"

int to_bool(PyObject *object, void *flag)
{
    int truth = PyObject_IsTrue(object);
    *(bool *)flag = truth > 0;
    return truth >= 0;
}

int to_ref(PyObject *object, void *ref)
{
    struct hr_ref *out = ref;
    *out = hr_by_id(0);
    return PyUnicode_Check(object) ? PyArg_Parse(object, "s", &out->name)
                                   : PyArg_Parse(object, "I", &out->id);
}

int to_topic(PyObject *object, void *topic_ref)
{
    struct hr_topic_ref *out = topic_ref;
    return PyArg_ParseTuple(object, "O&O&", to_ref, &out->stream, to_ref, &out->topic);
}

int to_consumer(PyObject *object, void *consumer_ref)
{
    struct hr_consumer_ref *out = consumer_ref;
    return PyArg_ParseTuple(object, "O&O&", to_ref, &out->ref, to_bool, &out->is_group);
}

int to_partitioning(PyObject *object, void *send_options)
{
    struct hr_send_options *out = send_options;
    *out = (struct hr_send_options){.struct_size = sizeof *out};
    return PyArg_ParseTuple(object, "Iz#I", &out->partitioning, &out->key, &out->key_size,
                            &out->partition);
}

const char *text_to_parse(PyObject *object)
{
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(object, &size);
    if (text == NULL && !PyErr_ExceptionMatches(PyExc_UnicodeEncodeError))
        return NULL;
    PyErr_Clear();
    return text != NULL && strlen(text) == (size_t)size ? text : "";
}

bool pair_array_fill(struct pair_array *out, PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return false;
    struct hr_pair *items = PyMem_Calloc((size_t)count, sizeof *items);
    if (items == NULL)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        struct hr_value *key = &items[i].key, *value = &items[i].value;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "Iy#Iy#", &key->kind, &key->data,
                              &key->size, &value->kind, &value->data, &value->size)) {
            PyMem_Free(items);
            return false;
        }
    }
    *out = (struct pair_array){items, (size_t)count};
    return true;
}

bool topic_options_fill(struct hr_topic_options *out, struct pair_array *extra, PyObject *tuple)
{
    PyObject *pairs;
    *out = (struct hr_topic_options){.struct_size = sizeof *out};
    if (!PyArg_ParseTuple(tuple, "KIIKKKO", &out->partition_count, &out->durability,
                          &out->offset_durability, &out->message_expiry_us, &out->max_size,
                          &out->segment_size, &pairs) ||
        !pair_array_fill(extra, pairs))
        return false;
    out->extra = extra->items;
    out->extra_count = extra->count;
    return true;
}

PyObject *from_text(const void *text)
{
    if (text == NULL)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *from_pairs(const void *pairs)
{
    struct hr_pairs rest = *(const struct hr_pairs *)pairs;
    struct hr_pair pair;
    PyObject *list = PyList_New(0);
    while (list != NULL && hr_pairs_next(&rest, &pair))
        list_take(&list, Py_BuildValue("Iy#Iy#", pair.key.kind, pair.key.data, pair.key.size,
                                       pair.value.kind, pair.value.data, pair.value.size));
    if (list == NULL)
        return NULL;
    PyObject *tuple = rest.size == 0
                          ? PyList_AsTuple(list)
                          : PyErr_Format(PyExc_ValueError, "malformed headers or options");
    Py_DECREF(list);
    return tuple;
}

PyObject *from_permissions(const void *value)
{
    const struct hr_permissions *permissions = value;
    if (permissions == NULL)
        Py_RETURN_NONE;
    PyObject *grants = PyList_New(0);
    for (size_t i = 0; i < permissions->grant_count && grants != NULL; i++) {
        const struct hr_grant *grant = &permissions->grants[i];
        list_take(&grants, Py_BuildValue("III", grant->stream_id, grant->topic_id, grant->rights));
    }
    return Py_BuildValue("IN", permissions->global_rights, grants);
}

PyObject *from_ids(const uint32_t *ids, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < count && list != NULL; i++)
        list_take(&list, PyLong_FromUnsignedLong(ids[i]));
    return list;
}

PyObject *from_error(const void *error)
{
    const struct hr_error *cause = error;
    if (cause == NULL)
        Py_RETURN_NONE;
    return PyObject_CallFunction(native.library_error, "sIO&", hr_status_name(cause->status),
                                 cause->code, from_text, cause->message);
}

PyObject *from_receipts(const struct hr_receipt *receipts, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < count && list != NULL; i++)
        if (receipts[i].is_known)
            list_take(&list, Py_BuildValue("IIIK", receipts[i].stream_id, receipts[i].topic_id,
                                           receipts[i].partition, receipts[i].first_offset));
    return list;
}

PyObject *raise_error(const struct hr_error *error)
{
    PyObject *exception = from_error(error);
    if (exception != NULL)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_value_error(const struct hr_error *error)
{
    PyErr_SetString(PyExc_ValueError, error->message);
    return NULL;
}

void list_take(PyObject **list, PyObject *item)
{
    if (item == NULL || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}
