/* Sessions, users, tokens and the server itself, in the manner of admin.c. */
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

/* Users and tokens */

/* None, or (global rights, ((stream, topic, rights), ...)). */
struct permissions {
    const struct hr_permissions *chosen; /* NULL or `value` */
    struct hr_permissions value;
    struct hr_grant *grants; /* for PyMem_Free() */
};

static bool permissions_fill(struct permissions *out, PyObject *object)
{
    PyObject *tuple;
    *out = (struct permissions){0};
    if (object == Py_None)
        return true;
    if (!PyArg_ParseTuple(object, "IO!", &out->value.global_rights, &PyTuple_Type, &tuple))
        return false;
    size_t count = (size_t)PyTuple_Size(tuple);
    struct hr_grant *grants = PyMem_Calloc(count, sizeof *grants);
    if (grants == NULL)
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < count; i++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "III", &grants[i].stream_id,
                              &grants[i].topic_id, &grants[i].rights)) {
            PyMem_Free(grants);
            return false;
        }
    }
    out->value.grants = out->grants = grants;
    out->value.grant_count = count;
    out->chosen = &out->value;
    return true;
}

static PyObject *from_user(const void *value)
{
    const struct hr_user_info *info = value;
    return Py_BuildValue("{s:I,s:K,s:I,s:O&,s:O&}", "id", info->id, "created_at", info->created_us,
                         "status", info->status, "username", from_text, info->name, "permissions",
                         from_permissions, info->permissions);
}

static PyObject *from_token(const void *value)
{
    const struct hr_token_info *info = value;
    return Py_BuildValue("{s:O&,s:K}", "name", from_text, info->name, "expiry_at",
                         info->expires_us);
}

static PyObject *user_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *name, *password;
    uint32_t status;
    PyObject *permissions;
    struct permissions rights;
    const struct hr_user_info *info;
    if (!PyArg_ParseTuple(args, "O&ssIO", to_call, &call, &name, &password, &status,
                          &permissions) ||
        !permissions_fill(&rights, permissions))
        return NULL;
    struct hr_user_options options = {sizeof options, status, rights.chosen, NULL, 0};
    bool created = call_end(
        &call, hr_user_create(call_begin(&call), name, password, &options, &info, &call.error));
    PyMem_Free(rights.grants);
    return created ? info_take(info, from_user) : NULL;
}

static PyObject *user_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref user;
    const struct hr_user_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &user) ||
        !call_end(&call, hr_user_get(call_begin(&call), user, &info, &call.error)))
        return NULL;
    return info_take(info, from_user);
}

static PyObject *user_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_user_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_user_list(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take_list(info, from_user);
}

static PyObject *user_update(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref user;
    const char *name;
    uint32_t status;
    PyObject *pairs;
    struct pair_array extra;
    if (!PyArg_ParseTuple(args, "O&O&zIO", to_call, &call, to_ref, &user, &name, &status, &pairs) ||
        !pair_array_fill(&extra, pairs))
        return NULL;
    struct hr_user_options options = {sizeof options, status, NULL, extra.items, extra.count};
    PyObject *result =
        call_end_none(&call, hr_user_update(call_begin(&call), user, name, &options, &call.error));
    PyMem_Free(extra.items);
    return result;
}

static PyObject *user_change_password(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref user;
    const char *current, *password;
    if (!PyArg_ParseTuple(args, "O&O&ss", to_call, &call, to_ref, &user, &current, &password))
        return NULL;
    return call_end_none(
        &call, hr_user_change_password(call_begin(&call), user, current, password, &call.error));
}

static PyObject *user_set_permissions(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref user;
    PyObject *permissions;
    struct permissions rights;
    if (!PyArg_ParseTuple(args, "O&O&O", to_call, &call, to_ref, &user, &permissions) ||
        !permissions_fill(&rights, permissions))
        return NULL;
    PyObject *result = call_end_none(
        &call, hr_user_set_permissions(call_begin(&call), user, rights.chosen, &call.error));
    PyMem_Free(rights.grants);
    return result;
}

static PyObject *user_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct hr_ref user;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_ref, &user))
        return NULL;
    return call_end_none(&call, hr_user_delete(call_begin(&call), user, &call.error));
}

static PyObject *token_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *name;
    uint64_t lifetime_us;
    struct hr_token token;
    if (!PyArg_ParseTuple(args, "O&sK", to_call, &call, &name, &lifetime_us) ||
        !call_end(&call,
                  hr_token_create(call_begin(&call), name, lifetime_us, &token, &call.error)))
        return NULL;
    return from_text(token.text);
}

static PyObject *token_list(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const struct hr_token_info *info;
    if (!PyArg_ParseTuple(args, "O&", to_call, &call) ||
        !call_end(&call, hr_token_list(call_begin(&call), &info, &call.error)))
        return NULL;
    return info_take_list(info, from_token);
}

static PyObject *token_delete(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", to_call, &call, &name))
        return NULL;
    return call_end_none(&call, hr_token_delete(call_begin(&call), name, &call.error));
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

PyMethodDef user_functions[] = {
    {"client_open", client_open, METH_VARARGS, "client_open(client, /)\n--\n\n"},
    {"login", login, METH_VARARGS, "login(client, username, password, /)\n--\n\n"},
    {"login_with_token", login_with_token, METH_VARARGS,
     "login_with_token(client, token, /)\n--\n\n"},
    {"logout", logout, METH_VARARGS, "logout(client, /)\n--\n\n"},
    {"ping", ping, METH_VARARGS, "ping(client, /)\n--\n\n"},
    {"user_create", user_create, METH_VARARGS,
     "user_create(client, name, password, status, permissions, /)\n--\n\n"},
    {"user_get", user_get, METH_VARARGS, "user_get(client, user, /)\n--\n\n"},
    {"user_list", user_list, METH_VARARGS, "user_list(client, /)\n--\n\n"},
    {"user_update", user_update, METH_VARARGS,
     "user_update(client, user, name, status, pairs, /)\n--\n\n"},
    {"user_change_password", user_change_password, METH_VARARGS,
     "user_change_password(client, user, current, password, /)\n--\n\n"},
    {"user_set_permissions", user_set_permissions, METH_VARARGS,
     "user_set_permissions(client, user, permissions, /)\n--\n\n"},
    {"user_delete", user_delete, METH_VARARGS, "user_delete(client, user, /)\n--\n\n"},
    {"token_create", token_create, METH_VARARGS,
     "token_create(client, name, lifetime_us, /)\n--\n\n"},
    {"token_list", token_list, METH_VARARGS, "token_list(client, /)\n--\n\n"},
    {"token_delete", token_delete, METH_VARARGS, "token_delete(client, name, /)\n--\n\n"},
    {"server_stats", server_stats, METH_VARARGS, "server_stats(client, /)\n--\n\n"},
    {"connection_list", connection_list, METH_VARARGS, "connection_list(client, /)\n--\n\n"},
    {"connection_get", connection_get, METH_VARARGS, "connection_get(client, id, /)\n--\n\n"},
    {"connection_get_own", connection_get_own, METH_VARARGS,
     "connection_get_own(client, /)\n--\n\n"},
    {"option_list", option_list, METH_VARARGS, "option_list(client, scope, /)\n--\n\n"},
    {"command", command, METH_VARARGS, "command(client, code, body, /)\n--\n\n"},
    {0},
};
