/* Mirror. A worker waits, and the loop's thread moves the view as it hands out the event, so a
 * cancellation cannot come between the two. A call holds its object, so none meets the disposal. */
#include "changes.h"
#include "client.h"
#include "process.h"

enum { PATH_LENGTH_MAX = 4 };

struct core {
    struct hr_mirror *mirror;
    struct connection *connection;
};

struct mirror {
    PyObject ob_base;
    struct core *core;
    unsigned generation;
    bool is_waiting;
};

static void dispose(void *object)
{
    struct core *core = object;
    hr_mirror_free(core->mirror);
    connection_release(core->connection);
    free(core);
}

static void mirror_free(PyObject *object)
{
    struct mirror *self = (struct mirror *)object;
    if (self->core != NULL && self->generation == process_generation())
        disposal_start(dispose, self->core);
    object_free(object);
}

static bool start(struct mirror *self, struct call *call, const struct hr_mirror_options *options)
{
    struct core *core = malloc(sizeof *core);
    if (core == NULL)
        return PyErr_NoMemory() != NULL;
    if (!call_end(call, hr_mirror_create(call_begin(call), options, &core->mirror, &call->error))) {
        free(core);
        return false;
    }
    core->connection = call_hold_connection(call);
    self->core = core;
    self->generation = process_generation();
    return true;
}

static int to_optional_path(PyObject *object, void *path)
{
    return object == Py_None || PyArg_Parse(object, "y", path);
}

static PyObject *mirror_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    struct call call;
    struct hr_mirror_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(args, "O&y#z#O&", to_call, &call, &options.groups, &options.group_count,
                          &options.saved, &options.saved_size, to_optional_path,
                          &options.saved_file))
        return NULL;
    struct mirror *self = object_new(type);
    if (self != NULL && !start(self, &call, &options))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static struct hr_mirror *mirror_of(PyObject *object)
{
    struct mirror *self = (struct mirror *)object;
    return process_check(self->generation) ? self->core->mirror : NULL;
}

/* Events */

/* The package runs one at a time. An interruption is no error, as it may be meant for an earlier
 * wait. */
static PyObject *mirror_wait(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct mirror *self = (struct mirror *)object;
    struct hr_mirror *mirror = mirror_of(object);
    struct call call = {0};
    if (mirror == NULL)
        return NULL;
    self->is_waiting = true;
    call_begin(&call);
    enum hr_status status = hr_mirror_wait(mirror, HR_UNLIMITED, &call.error);
    PyObject *result = call_end_none(&call, status == HR_CANCELLED ? HR_OK : status);
    self->is_waiting = false;
    return result;
}

static PyObject *mirror_interrupt(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct hr_mirror *mirror = mirror_of(object);
    hr_mirror_interrupt(mirror);
    return mirror != NULL ? Py_NewRef(Py_None) : NULL;
}

static PyObject *from_event(const void *value)
{
    const struct hr_mirror_event_info *info = value;
    return Py_BuildValue("{s:N,s:N,s:O&}", "is_rebuilt", PyBool_FromLong(info->is_rebuilt),
                         "records", info_list(info->records, from_metadata), "cursor", from_cursor,
                         &info->cursor);
}

static PyObject *mirror_next(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct hr_mirror *mirror = mirror_of(object);
    const struct hr_mirror_event_info *info;
    struct hr_error error;
    if (mirror == NULL)
        return NULL;
    if (((struct mirror *)object)->is_waiting)
        Py_RETURN_NONE;
    enum hr_status status = hr_mirror_next(mirror, 0, &info, &error);
    if (status == HR_NO_MESSAGE || status == HR_CANCELLED)
        Py_RETURN_NONE;
    return status == HR_OK ? info_take(info, from_event) : raise_error(&error);
}

/* The view */

static PyObject *mirror_select(PyObject *object, PyObject *args)
{
    struct hr_mirror *mirror = mirror_of(object);
    enum hr_change_group group;
    struct hr_ref path[PATH_LENGTH_MAX];
    const struct hr_metadata *first;
    struct hr_error error;
    if (mirror == NULL || !PyArg_ParseTuple(args, "I|O&O&O&O&", &group, to_ref, &path[0], to_ref,
                                            &path[1], to_ref, &path[2], to_ref, &path[3]))
        return NULL;
    size_t length = (size_t)PyTuple_Size(args) - 1;
    if (hr_mirror_select(mirror, group, path, length, &first, &error) != HR_OK)
        return raise_error(&error);
    return info_take_list(first, from_metadata);
}

static PyObject *mirror_save(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct hr_mirror *mirror = mirror_of(object);
    struct call call = {0};
    void *saved;
    size_t size;
    if (mirror == NULL)
        return NULL;
    call_begin(&call);
    if (!call_end(&call, hr_mirror_save(mirror, &saved, &size, &call.error)))
        return NULL;
    PyObject *result = PyBytes_FromStringAndSize(saved, (Py_ssize_t)size);
    free(saved);
    return result;
}

static PyObject *mirror_save_file(PyObject *object, PyObject *encoded_path)
{
    struct hr_mirror *mirror = mirror_of(object);
    struct call call = {0};
    const char *path;
    if (mirror == NULL || !PyArg_Parse(encoded_path, "y", &path))
        return NULL;
    call_begin(&call);
    return call_end_none(&call, hr_mirror_save_file(mirror, path, &call.error));
}

static PyMethodDef methods[] = {
    {"wait", mirror_wait, METH_NOARGS, "wait($self, /)\n--\n\n"},
    {"interrupt", mirror_interrupt, METH_NOARGS, "interrupt($self, /)\n--\n\n"},
    {"next", mirror_next, METH_NOARGS, "next($self, /)\n--\n\n"},
    {"select", mirror_select, METH_VARARGS, "select($self, group, /, *path)\n--\n\n"},
    {"save", mirror_save, METH_NOARGS, "save($self, /)\n--\n\n"},
    {"save_file", mirror_save_file, METH_O, "save_file($self, path, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Mirror(client, groups, saved, saved_file, /)\n--\n\n"},
    {Py_tp_new, mirror_new},
    {Py_tp_dealloc, mirror_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec mirror_spec = {"headrace._native.Mirror", sizeof(struct mirror), 0, FINAL_TYPE, slots};
