/* Users and tokens, in the manner of admin.c. */
#include "client.h"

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
    struct hr_user_options options = {
        .struct_size = sizeof options, .status = status, .permissions = rights.chosen};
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
    struct hr_user_options options = {.struct_size = sizeof options,
                                      .status = status,
                                      .extra = extra.items,
                                      .extra_count = extra.count};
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

PyMethodDef user_functions[] = {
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
    {0},
};
