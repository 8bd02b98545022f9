#include "cuts.h"

#include "client.h"
#include "message.h"

int to_cut(PyObject *object, void *cut_ref)
{
    struct hr_cut_ref *out = cut_ref;
    return PyArg_ParseTuple(object, "sL", &out->group, &out->epoch);
}

static PyObject *from_cut_partition(const void *value)
{
    const struct hr_cut_partition_info *info = value;
    return Py_BuildValue("IK", info->id, info->offset);
}

static PyObject *from_cut_topic(const void *value)
{
    const struct hr_cut_topic_info *info = value;
    return Py_BuildValue("O&N", from_text, info->kafka_name,
                         info_list(info->partitions, from_cut_partition));
}

static PyObject *from_missing(const void *value)
{
    const struct hr_cut_missing_info *info = value;
    return Py_BuildValue("O&I", from_text, info->kafka_name, info->partition);
}

static PyObject *from_cut_consumer(const void *value)
{
    const struct hr_cut_consumer_info *info = value;
    return Py_BuildValue("{s:O&,s:I,s:I,s:N,s:K}", "kafka_name", from_text, info->topic->kafka_name,
                         "partition_id", info->partition, "kind", info->kind, "consumer_id",
                         info->name[0] != '\0' ? from_text(info->name)
                                               : PyLong_FromUnsignedLong(info->id),
                         "next_offset", info->offset);
}

static PyObject *from_cut(const void *value)
{
    const struct hr_cut_info *info = value;
    return Py_BuildValue("{s:O&,s:L,s:N,s:L,s:L,s:N,s:N,s:N}", "group", from_text, info->group,
                         "epoch", info->epoch, "offsets", info_list(info->topics, from_cut_topic),
                         "triggered_at", info->triggered_ms, "completed_at", info->completed_ms,
                         "is_complete", PyBool_FromLong(info->is_complete), "missing",
                         info_list(info->missing, from_missing), "consumers",
                         info_list(info->consumers, from_cut_consumer));
}

static PyObject *from_barrier_topic(const void *value)
{
    const struct hr_barrier_topic_info *info = value;
    return Py_BuildValue("{s:O&,s:O&,s:O&}", "stream", from_text, info->stream, "topic", from_text,
                         info->name, "kafka_name", from_text, info->kafka_name);
}

static PyObject *from_barrier(const void *value)
{
    const struct hr_barrier_info *info = value;
    return Py_BuildValue(
        "{s:O&,s:N,s:K,s:I,s:N,s:L,s:L,s:I}", "name", from_text, info->name, "topics",
        info_list(info->topics, from_barrier_topic), "interval", info->interval_us, "retained_cuts",
        info->retained_cuts, "pin", PyBool_FromLong(info->pin), "last_epoch", info->last_epoch,
        "last_complete_epoch", info->last_complete_epoch, "cuts_count", info->cut_count);
}

static PyObject *from_located_partition(const void *value)
{
    const struct hr_located_partition_info *info = value;
    return Py_BuildValue("IKK", info->id, info->offset, info->start_offset);
}

static PyObject *from_location(const void *value)
{
    const struct hr_cut_location_info *info = value;
    return Py_BuildValue("LN", info->epoch, info_list(info->partitions, from_located_partition));
}

/* Barrier groups */

/* Borrows from the tuple. Give the result to PyMem_Free(). */
static struct hr_topic_ref *topics_of(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    struct hr_topic_ref *topics = PyMem_Calloc((size_t)count, sizeof *topics);
    if (topics == NULL)
        return (struct hr_topic_ref *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!to_topic(PyTuple_GetItem(tuple, i), &topics[i])) {
            PyMem_Free(topics);
            return NULL;
        }
    }
    return topics;
}

static PyObject *barrier_define(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *group;
    PyObject *tuple;
    struct hr_barrier_options options = {.struct_size = sizeof options};
    const struct hr_barrier_info *info;
    if (!PyArg_ParseTuple(args, "O&sO!KIO&", to_call, &call, &group, &PyTuple_Type, &tuple,
                          &options.interval_us, &options.retained_cuts, to_bool, &options.pin))
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    struct hr_topic_ref *topics = topics_of(tuple);
    bool defined =
        topics != NULL && call_end(&call, hr_barrier_define(call_begin(&call), group, topics, count,
                                                            &options, &info, &call.error));
    PyMem_Free(topics);
    return defined ? info_take(info, from_barrier) : NULL;
}

static PyObject *barrier_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *group;
    if (!PyArg_ParseTuple(args, "O&s", to_call, &call, &group))
        return NULL;
    return call_end_none(&call, hr_barrier_delete(call_begin(&call), group, &call.error));
}

static PyObject *barrier_describe(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *group;
    const struct hr_barrier_info *info;
    if (!PyArg_ParseTuple(args, "O&z", to_call, &call, &group) ||
        !call_end(&call, hr_barrier_describe(call_begin(&call), group, &info, &call.error)))
        return NULL;
    return info_take_list(info, from_barrier);
}

static PyObject *barrier_trigger(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *group;
    const struct hr_cut_info *info;
    if (!PyArg_ParseTuple(args, "O&s", to_call, &call, &group) ||
        !call_end(&call, hr_barrier_trigger(call_begin(&call), group, &info, &call.error)))
        return NULL;
    return info_take(info, from_cut);
}

static PyObject *cut_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *group;
    struct hr_cut_list_options options = {.struct_size = sizeof options};
    const struct hr_cut_info *info;
    if (!PyArg_ParseTuple(args, "O&sLIO&", to_call, &call, &group, &options.from_epoch,
                          &options.count, to_bool, &options.with_consumers) ||
        !call_end(&call, hr_cut_list(call_begin(&call), group, &options, &info, &call.error)))
        return NULL;
    return info_take_list(info, from_cut);
}

static PyObject *cut_locate(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_cut_ref cut;
    struct hr_topic_ref topic;
    const struct hr_cut_location_info *info;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_call, &call, to_cut, &cut, to_topic, &topic) ||
        !call_end(&call, hr_cut_locate(call_begin(&call), cut, topic, &info, &call.error)))
        return NULL;
    return info_take(info, from_location);
}

PyMethodDef cut_functions[] = {
    {"barrier_define", barrier_define, METH_VARARGS,
     "barrier_define(client, group, topics, interval_us, retained_cuts, pins, /)\n--\n\n"},
    {"barrier_delete", barrier_delete, METH_VARARGS, "barrier_delete(client, group, /)\n--\n\n"},
    {"barrier_describe", barrier_describe, METH_VARARGS,
     "barrier_describe(client, group, /)\n--\n\n"},
    {"barrier_trigger", barrier_trigger, METH_VARARGS, "barrier_trigger(client, group, /)\n--\n\n"},
    {"cut_list", cut_list, METH_VARARGS,
     "cut_list(client, group, from_epoch, count, with_consumers, /)\n--\n\n"},
    {"cut_locate", cut_locate, METH_VARARGS, "cut_locate(client, cut, topic, /)\n--\n\n"},
    {0},
};

/* CutCache. It never waits, so the GIL keeps it to one thread at a time. */

struct cut_cache {
    PyObject ob_base;
    struct hr_cut_cache *cache;
};

static struct hr_cut_cache *cache_of(PyObject *object)
{
    return ((struct cut_cache *)object)->cache;
}

static PyObject *cache_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    struct hr_error error;
    struct cut_cache *self = PyArg_ParseTuple(args, "") ? object_new(type) : NULL;
    if (self != NULL && hr_cut_cache_create(&self->cache, &error) != HR_OK) {
        Py_DECREF(self);
        return raise_error(&error);
    }
    return (PyObject *)self;
}

static void cache_free(PyObject *object)
{
    hr_cut_cache_free(cache_of(object));
    object_free(object);
}

static PyObject *cache_feed(PyObject *object, PyObject *args)
{
    struct hr_cut_record record = {.struct_size = sizeof record};
    struct hr_error error;
    if (!PyArg_ParseTuple(args, "IKz#z#", &record.partition, &record.offset, &record.key,
                          &record.key_size, &record.value, &record.value_size))
        return NULL;
    return hr_cut_cache_feed(cache_of(object), &record, &error) == HR_OK ? Py_NewRef(Py_None)
                                                                         : raise_error(&error);
}

static PyObject *cache_feed_message(PyObject *object, PyObject *received)
{
    struct hr_polled_message message;
    struct hr_error error;
    if (!receive_message_view(received, &message))
        return NULL;
    return hr_cut_cache_feed_message(cache_of(object), &message, &error) == HR_OK
               ? Py_NewRef(Py_None)
               : raise_error(&error);
}

static PyObject *cache_position(PyObject *object, PyObject *number)
{
    uint32_t partition;
    if (!PyArg_Parse(number, "I", &partition))
        return NULL;
    return PyLong_FromUnsignedLongLong(hr_cut_cache_position(cache_of(object), partition));
}

/* Each answer is a list. */

static PyObject *cache_latest(PyObject *object, PyObject *name)
{
    const char *group;
    const struct hr_cut_info *info;
    struct hr_error error;
    if (!PyArg_Parse(name, "s", &group))
        return NULL;
    return hr_cut_cache_latest(cache_of(object), group, &info, &error) == HR_OK
               ? info_take_list(info, from_cut)
               : raise_error(&error);
}

typedef enum hr_status epoch_query(const struct hr_cut_cache *cache, const char *group,
                                   int64_t epoch, const struct hr_cut_info **out,
                                   struct hr_error *err);

static PyObject *query_epoch(PyObject *object, PyObject *args, epoch_query *query)
{
    struct hr_cut_ref cut;
    const struct hr_cut_info *info;
    struct hr_error error;
    if (!to_cut(args, &cut))
        return NULL;
    return query(cache_of(object), cut.group, cut.epoch, &info, &error) == HR_OK
               ? info_take_list(info, from_cut)
               : raise_error(&error);
}

static PyObject *cache_after(PyObject *object, PyObject *args)
{
    return query_epoch(object, args, hr_cut_cache_after);
}

static PyObject *cache_at(PyObject *object, PyObject *args)
{
    return query_epoch(object, args, hr_cut_cache_at);
}

static PyMethodDef methods[] = {
    {"feed", cache_feed, METH_VARARGS, "feed($self, partition, offset, key, value, /)\n--\n\n"},
    {"feed_message", cache_feed_message, METH_O, "feed_message($self, message, /)\n--\n\n"},
    {"position", cache_position, METH_O, "position($self, partition, /)\n--\n\n"},
    {"latest", cache_latest, METH_O, "latest($self, group, /)\n--\n\n"},
    {"after", cache_after, METH_VARARGS, "after($self, group, epoch, /)\n--\n\n"},
    {"at", cache_at, METH_VARARGS, "at($self, group, epoch, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "CutCache()\n--\n\n"},
    {Py_tp_new, cache_new},
    {Py_tp_dealloc, cache_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec cut_cache_spec = {"headrace._native.CutCache", sizeof(struct cut_cache), 0, FINAL_TYPE,
                              slots};
