/* Sessions and the server itself, in the manner of admin.c. */
#include "client.h"

/* Sessions */

static PyObject *client_open(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call))
        return NULL;
    return call_end_none(&call, hr_client_open(call_begin(&call), &call.error));
}

static PyObject *login(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *username, *password;
    if (!PyArg_ParseTuple(args, "O&ss", to_call, &call, &username, &password))
        return NULL;
    return call_end_none(&call, hr_login(call_begin(&call), username, password, &call.error));
}

static PyObject *login_with_token(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *token;
    if (!PyArg_ParseTuple(args, "O&s", to_call, &call, &token))
        return NULL;
    return call_end_none(&call, hr_login_with_token(call_begin(&call), token, &call.error));
}

static PyObject *logout(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call))
        return NULL;
    return call_end_none(&call, hr_logout(call_begin(&call), &call.error));
}

static PyObject *ping(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call))
        return NULL;
    return call_end_none(&call, hr_ping(call_begin(&call), &call.error));
}

/* The server */

static PyObject *from_cache(const void *value)
{
    const struct hr_cache_info *info = value;
    return Py_BuildValue("(III)(KKf)", info->stream_id, info->topic_id, info->partition, info->hits,
                         info->misses, info->hit_ratio);
}

static PyObject *from_stats(const void *value)
{
    const struct hr_stats_info *info = value;
    return Py_BuildValue(
        "{s:I,s:f,s:f,s:K,s:K,s:K,s:K,s:K,s:K,s:K,s:K,s:I,s:I,"
        "s:I,s:I,s:K,s:I,s:I,s:O&,s:O&,s:O&,s:O&,s:O&,s:I,s:N,s:I,s:K,s:K}",
        "process_id", info->process_id, "cpu_usage", info->cpu_percent, "total_cpu_usage",
        info->machine_cpu_percent, "memory_usage", info->memory, "total_memory",
        info->machine_memory, "available_memory", info->machine_memory_available, "run_time",
        info->run_time_us, "start_time", info->started_us, "read_bytes", info->bytes_read,
        "written_bytes", info->bytes_written, "messages_size_bytes", info->message_bytes,
        "streams_count", info->stream_count, "topics_count", info->topic_count, "partitions_count",
        info->partition_count, "segments_count", info->segment_count, "messages_count",
        info->message_count, "clients_count", info->client_count, "consumer_groups_count",
        info->group_count, "hostname", from_text, info->host, "os_name", from_text, info->os,
        "os_version", from_text, info->os_version, "kernel_version", from_text,
        info->kernel_version, "iggy_server_version", from_text, info->server_version,
        "iggy_server_semver", info->server_semver, "cache_metrics",
        info_list(info->caches, from_cache), "threads_count", info->thread_count, "free_disk_space",
        info->disk_free, "total_disk_space", info->disk_size);
}

static PyObject *from_membership(const void *value)
{
    const struct hr_membership_info *info = value;
    return Py_BuildValue("{s:I,s:I,s:I}", "stream_id", info->stream_id, "topic_id", info->topic_id,
                         "group_id", info->group_id);
}

static PyObject *from_connection(const void *value)
{
    const struct hr_connection_info *info = value;
    return Py_BuildValue(
        "{s:I,s:N,s:O&,s:O&,s:I,s:N}", "client_id", info->id, "user_id",
        info->is_logged_in ? PyLong_FromUnsignedLong(info->user_id) : Py_NewRef(Py_None), "address",
        from_text, info->address, "transport", from_text, info->transport, "consumer_groups_count",
        info->group_count, "consumer_groups", info_list(info->groups, from_membership));
}

static PyObject *from_option(const void *value)
{
    const struct hr_option_info *info = value;
    const struct hr_value *preset = &info->default_value;
    return Py_BuildValue("O&Iy#O&", from_text, info->key, preset->kind, preset->data, preset->size,
                         from_text, info->description);
}

static PyObject *from_reply(const void *value)
{
    const struct hr_reply_info *info = value;
    return PyBytes_FromStringAndSize(info->body, (Py_ssize_t)info->size);
}

static PyObject *server_stats(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_stats_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_server_stats(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take(info, from_stats);
}

static PyObject *connection_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_connection_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_connection_list(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take_list(info, from_connection);
}

static PyObject *connection_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    uint32_t id;
    const struct hr_connection_info *info;
    if (!PyArg_ParseTuple(args, "O&I", to_call, &call, &id) ||
        !call_end(&call, hr_connection_get(call_begin(&call), id, &info, &call.error)))
        return NULL;
    return info_take(info, from_connection);
}

static PyObject *connection_get_own(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_connection_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_connection_get_own(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take(info, from_connection);
}

static PyObject *option_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    enum hr_option_scope scope;
    const struct hr_option_info *info;
    if (!PyArg_ParseTuple(args, "O&I", to_call, &call, &scope) ||
        !call_end(&call, hr_option_list(call_begin(&call), scope, &info, &call.error)))
        return NULL;
    return info_take_list(info, from_option);
}

static PyObject *command(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    uint32_t code;
    const char *body;
    Py_ssize_t size;
    const struct hr_reply_info *info;
    if (!PyArg_ParseTuple(args, "O&Iy#", to_call, &call, &code, &body, &size) ||
        !call_end(&call,
                  hr_command(call_begin(&call), code, body, (size_t)size, &info, &call.error)))
        return NULL;
    return info_take(info, from_reply);
}

PyMethodDef system_functions[] = {
    {"client_open", client_open, METH_VARARGS, "client_open(client, /)\n--\n\n"},
    {"login", login, METH_VARARGS, "login(client, username, password, /)\n--\n\n"},
    {"login_with_token", login_with_token, METH_VARARGS,
     "login_with_token(client, token, /)\n--\n\n"},
    {"logout", logout, METH_VARARGS, "logout(client, /)\n--\n\n"},
    {"ping", ping, METH_VARARGS, "ping(client, /)\n--\n\n"},
    {"server_stats", server_stats, METH_VARARGS, "server_stats(client, /)\n--\n\n"},
    {"connection_list", connection_list, METH_VARARGS, "connection_list(client, /)\n--\n\n"},
    {"connection_get", connection_get, METH_VARARGS, "connection_get(client, id, /)\n--\n\n"},
    {"connection_get_own", connection_get_own, METH_VARARGS,
     "connection_get_own(client, /)\n--\n\n"},
    {"option_list", option_list, METH_VARARGS, "option_list(client, scope, /)\n--\n\n"},
    {"command", command, METH_VARARGS, "command(client, code, body, /)\n--\n\n"},
    {0},
};
