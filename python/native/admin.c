/* Streams, topics, partitions, groups and offsets. Each function is the library's of that name, and
 * gives an *_info as a dict whose keys are the fields of the package's class. */
#include "client.h"

static PyObject *from_partition(const void *value)
{
    const struct hr_partition_info *info = value;
    return Py_BuildValue("{s:I,s:K,s:I,s:K,s:K,s:K}", "id", info->id, "created_at",
                         info->created_us, "segments_count", info->segment_count, "current_offset",
                         info->newest_offset, "size", info->size, "messages_count",
                         info->message_count);
}

static PyObject *from_topic(const void *value)
{
    const struct hr_topic_info *info = value;
    return Py_BuildValue(
        "{s:I,s:O&,s:K,s:K,s:K,s:K,s:K,s:O&,s:I,s:O&,s:O&,s:N}", "id", info->id, "name", from_text,
        info->name, "created_at", info->created_us, "size", info->size, "messages_count",
        info->message_count, "message_expiry", info->message_expiry_us, "max_topic_size",
        info->max_size, "compression_algorithm", from_text, info->compression, "partitions_count",
        info->partition_count, "options", from_pairs, &info->options, "derived_options", from_pairs,
        &info->derived_options, "partitions", info_list(info->partitions, from_partition));
}

static PyObject *from_stream(const void *value)
{
    const struct hr_stream_info *info = value;
    return Py_BuildValue("{s:I,s:O&,s:K,s:K,s:K,s:I,s:N,s:O&,s:O&,s:O&,s:O&,s:O&}", "id", info->id,
                         "name", from_text, info->name, "created_at", info->created_us, "size",
                         info->size, "messages_count", info->message_count, "topics_count",
                         info->topic_count, "topics", info_list(info->topics, from_topic),
                         "options", from_pairs, &info->options, "derived_options", from_pairs,
                         &info->derived_options, "encryption_key_source", from_text,
                         info->encryption_key_source, "encryption_key_fingerprint", from_text,
                         info->encryption_key_fingerprint, "encryption_kek_fingerprints", from_text,
                         info->encryption_kek_fingerprints);
}

static PyObject *from_member(const void *value)
{
    const struct hr_member_info *info = value;
    return Py_BuildValue("{s:I,s:I,s:N}", "id", info->id, "partitions_count", info->partition_count,
                         "partitions", from_ids(info->partitions, info->partition_count));
}

static PyObject *from_group(const void *value)
{
    const struct hr_group_info *info = value;
    return Py_BuildValue("{s:I,s:O&,s:I,s:I,s:N}", "id", info->id, "name", from_text, info->name,
                         "partitions_count", info->partition_count, "members_count",
                         info->member_count, "members", info_list(info->members, from_member));
}

/* Streams */

static PyObject *encryption_key_parse(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct hr_encryption_key key;
    struct hr_error error;
    const char *text = text_to_parse(object);
    if (text == NULL)
        return NULL;
    if (hr_encryption_key_parse(text, &key, &error) != HR_OK)
        return raise_value_error(&error);
    PyObject *result = PyBytes_FromStringAndSize((const char *)key.bytes, sizeof key.bytes);
    explicit_bzero(&key, sizeof key);
    return result;
}

static PyObject *encryption_key_fingerprint(PyObject *Py_UNUSED(module), PyObject *object)
{
    const struct hr_encryption_key *key;
    Py_ssize_t size;
    struct hr_fingerprint fingerprint;
    struct hr_error error;
    if (!PyArg_Parse(object, "y#", &key, &size))
        return NULL;
    if (hr_encryption_key_fingerprint(size == sizeof *key ? key : NULL, &fingerprint, &error) !=
        HR_OK)
        return raise_error(&error);
    return from_text(fingerprint.text);
}

static PyObject *stream_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *name;
    PyObject *pairs;
    struct pair_array extra;
    const struct hr_stream_info *info;
    if (!PyArg_ParseTuple(args, "O&sO", to_call, &call, &name, &pairs) ||
        !pair_array_fill(&extra, pairs))
        return NULL;
    struct hr_stream_options options = {
        .struct_size = sizeof options, .extra = extra.items, .extra_count = extra.count};
    bool created = call_end(
        &call, hr_stream_create_described(call_begin(&call), name, &options, &info, &call.error));
    PyMem_Free(extra.items);
    return created ? info_take(info, from_stream) : NULL;
}

static PyObject *stream_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    const struct hr_stream_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &stream) ||
        !call_end(&call, hr_stream_get(call_begin(&call), stream, &info, &call.error)))
        return NULL;
    return info_take(info, from_stream);
}

static PyObject *stream_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_stream_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_stream_list(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take_list(info, from_stream);
}

static PyObject *stream_update(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    const char *name;
    PyObject *pairs;
    struct pair_array extra;
    if (!PyArg_ParseTuple(args, "O&O&sO", to_call, &call, to_ref, &stream, &name, &pairs) ||
        !pair_array_fill(&extra, pairs))
        return NULL;
    struct hr_stream_options options = {
        .struct_size = sizeof options, .extra = extra.items, .extra_count = extra.count};
    enum hr_status status =
        hr_stream_update(call_begin(&call), stream, name, &options, &call.error);
    PyObject *result = call_end_none(&call, status);
    PyMem_Free(extra.items);
    return result;
}

static PyObject *stream_purge(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &stream))
        return NULL;
    return call_end_none(&call, hr_stream_purge(call_begin(&call), stream, &call.error));
}

static PyObject *stream_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &stream))
        return NULL;
    return call_end_none(&call, hr_stream_delete(call_begin(&call), stream, &call.error));
}

/* Topics and partitions */

static PyObject *topic_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    const char *name;
    PyObject *options;
    struct hr_topic_options chosen;
    struct pair_array extra;
    if (!PyArg_ParseTuple(args, "O&O&sO", to_call, &call, to_ref, &stream, &name, &options) ||
        !topic_options_fill(&chosen, &extra, options))
        return NULL;
    enum hr_status status =
        hr_topic_create(call_begin(&call), stream, name, &chosen, NULL, &call.error);
    PyObject *result = call_end_none(&call, status);
    PyMem_Free(extra.items);
    return result;
}

static PyObject *topic_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    const struct hr_topic_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_topic, &topic) ||
        !call_end(&call, hr_topic_get(call_begin(&call), topic, &info, &call.error)))
        return NULL;
    return info_take(info, from_topic);
}

static PyObject *topic_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref stream;
    const struct hr_topic_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &stream) ||
        !call_end(&call, hr_topic_list(call_begin(&call), stream, &info, &call.error)))
        return NULL;
    return info_take_list(info, from_topic);
}

static PyObject *topic_update(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    const char *name;
    PyObject *options;
    struct hr_topic_options chosen;
    struct pair_array extra;
    if (!PyArg_ParseTuple(args, "O&O&sO", to_call, &call, to_topic, &topic, &name, &options) ||
        !topic_options_fill(&chosen, &extra, options))
        return NULL;
    enum hr_status status = hr_topic_update(call_begin(&call), topic, name, &chosen, &call.error);
    PyObject *result = call_end_none(&call, status);
    PyMem_Free(extra.items);
    return result;
}

static PyObject *topic_purge(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_topic, &topic))
        return NULL;
    return call_end_none(&call, hr_topic_purge(call_begin(&call), topic, &call.error));
}

static PyObject *topic_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_topic, &topic))
        return NULL;
    return call_end_none(&call, hr_topic_delete(call_begin(&call), topic, &call.error));
}

static PyObject *partitions_add(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    uint32_t count;
    if (!PyArg_ParseTuple(args, "O&O&I", to_call, &call, to_topic, &topic, &count))
        return NULL;
    return call_end_none(&call, hr_partitions_add(call_begin(&call), topic, count, &call.error));
}

static PyObject *partitions_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    uint32_t count;
    if (!PyArg_ParseTuple(args, "O&O&I", to_call, &call, to_topic, &topic, &count))
        return NULL;
    return call_end_none(&call, hr_partitions_delete(call_begin(&call), topic, count, &call.error));
}

static PyObject *partition_delete_segments(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    uint32_t partition, count;
    if (!PyArg_ParseTuple(args, "O&O&II", to_call, &call, to_topic, &topic, &partition, &count))
        return NULL;
    return call_end_none(&call, hr_partition_delete_segments(call_begin(&call), topic, partition,
                                                             count, &call.error));
}

static PyObject *partition_sync(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    uint32_t partition;
    if (!PyArg_ParseTuple(args, "O&O&I", to_call, &call, to_topic, &topic, &partition))
        return NULL;
    return call_end_none(&call,
                         hr_partition_sync(call_begin(&call), topic, partition, &call.error));
}

/* Groups and offsets */

static PyObject *group_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&O&s", to_call, &call, to_topic, &topic, &name))
        return NULL;
    return call_end_none(&call, hr_group_create(call_begin(&call), topic, name, NULL, &call.error));
}

static PyObject *group_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_ref group;
    const struct hr_group_info *info;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_call, &call, to_topic, &topic, to_ref, &group) ||
        !call_end(&call, hr_group_get(call_begin(&call), topic, group, &info, &call.error)))
        return NULL;
    return info_take(info, from_group);
}

static PyObject *group_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    const struct hr_group_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_topic, &topic) ||
        !call_end(&call, hr_group_list(call_begin(&call), topic, &info, &call.error)))
        return NULL;
    return info_take_list(info, from_group);
}

static PyObject *group_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_ref group;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_call, &call, to_topic, &topic, to_ref, &group))
        return NULL;
    return call_end_none(&call, hr_group_delete(call_begin(&call), topic, group, &call.error));
}

static PyObject *group_join(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_ref group;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_call, &call, to_topic, &topic, to_ref, &group))
        return NULL;
    return call_end_none(&call, hr_group_join(call_begin(&call), topic, group, &call.error));
}

static PyObject *group_leave(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_ref group;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_call, &call, to_topic, &topic, to_ref, &group))
        return NULL;
    return call_end_none(&call, hr_group_leave(call_begin(&call), topic, group, &call.error));
}

static PyObject *offset_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_consumer_ref consumer;
    uint32_t partition;
    uint64_t offset;
    if (!PyArg_ParseTuple(args, "O&O&O&I", to_call, &call, to_topic, &topic, to_consumer, &consumer,
                          &partition) ||
        !call_end(&call, hr_offset_get(call_begin(&call), topic, consumer, partition, &offset,
                                       &call.error)))
        return NULL;
    return PyLong_FromUnsignedLongLong(offset);
}

static PyObject *offset_store(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_consumer_ref consumer;
    uint32_t partition;
    uint64_t offset;
    if (!PyArg_ParseTuple(args, "O&O&O&IK", to_call, &call, to_topic, &topic, to_consumer,
                          &consumer, &partition, &offset))
        return NULL;
    return call_end_none(
        &call, hr_offset_store(call_begin(&call), topic, consumer, partition, offset, &call.error));
}

static PyObject *offset_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_consumer_ref consumer;
    uint32_t partition;
    if (!PyArg_ParseTuple(args, "O&O&O&I", to_call, &call, to_topic, &topic, to_consumer, &consumer,
                          &partition))
        return NULL;
    return call_end_none(
        &call, hr_offset_delete(call_begin(&call), topic, consumer, partition, &call.error));
}

PyMethodDef admin_functions[] = {
    {"encryption_key_parse", encryption_key_parse, METH_O, "encryption_key_parse(text, /)\n--\n\n"},
    {"encryption_key_fingerprint", encryption_key_fingerprint, METH_O,
     "encryption_key_fingerprint(key, /)\n--\n\n"},
    {"stream_create", stream_create, METH_VARARGS, "stream_create(client, name, pairs, /)\n--\n\n"},
    {"stream_get", stream_get, METH_VARARGS, "stream_get(client, stream, /)\n--\n\n"},
    {"stream_list", stream_list, METH_VARARGS, "stream_list(client, /)\n--\n\n"},
    {"stream_update", stream_update, METH_VARARGS,
     "stream_update(client, stream, name, pairs, /)\n--\n\n"},
    {"stream_purge", stream_purge, METH_VARARGS, "stream_purge(client, stream, /)\n--\n\n"},
    {"stream_delete", stream_delete, METH_VARARGS, "stream_delete(client, stream, /)\n--\n\n"},
    {"topic_create", topic_create, METH_VARARGS,
     "topic_create(client, stream, name, options, /)\n--\n\n"},
    {"topic_get", topic_get, METH_VARARGS, "topic_get(client, topic, /)\n--\n\n"},
    {"topic_list", topic_list, METH_VARARGS, "topic_list(client, stream, /)\n--\n\n"},
    {"topic_update", topic_update, METH_VARARGS,
     "topic_update(client, topic, name, options, /)\n--\n\n"},
    {"topic_purge", topic_purge, METH_VARARGS, "topic_purge(client, topic, /)\n--\n\n"},
    {"topic_delete", topic_delete, METH_VARARGS, "topic_delete(client, topic, /)\n--\n\n"},
    {"partitions_add", partitions_add, METH_VARARGS,
     "partitions_add(client, topic, count, /)\n--\n\n"},
    {"partitions_delete", partitions_delete, METH_VARARGS,
     "partitions_delete(client, topic, count, /)\n--\n\n"},
    {"partition_delete_segments", partition_delete_segments, METH_VARARGS,
     "partition_delete_segments(client, topic, partition, count, /)\n--\n\n"},
    {"partition_sync", partition_sync, METH_VARARGS,
     "partition_sync(client, topic, partition, /)\n--\n\n"},
    {"group_create", group_create, METH_VARARGS, "group_create(client, topic, name, /)\n--\n\n"},
    {"group_get", group_get, METH_VARARGS, "group_get(client, topic, group, /)\n--\n\n"},
    {"group_list", group_list, METH_VARARGS, "group_list(client, topic, /)\n--\n\n"},
    {"group_delete", group_delete, METH_VARARGS, "group_delete(client, topic, group, /)\n--\n\n"},
    {"group_join", group_join, METH_VARARGS, "group_join(client, topic, group, /)\n--\n\n"},
    {"group_leave", group_leave, METH_VARARGS, "group_leave(client, topic, group, /)\n--\n\n"},
    {"offset_get", offset_get, METH_VARARGS,
     "offset_get(client, topic, consumer, partition, /)\n--\n\n"},
    {"offset_store", offset_store, METH_VARARGS,
     "offset_store(client, topic, consumer, partition, offset, /)\n--\n\n"},
    {"offset_delete", offset_delete, METH_VARARGS,
     "offset_delete(client, topic, consumer, partition, /)\n--\n\n"},
    {0},
};
