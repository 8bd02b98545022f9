#include "ready.h"

enum { TURN_NS = 1000000, SECOND_NS = 1000000000 };

static _Thread_local int64_t turn_began_ns;

static bool end_turn_if_over(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
    if (now_ns - turn_began_ns < TURN_NS)
        return false;
    turn_began_ns = now_ns;
    return true;
}

struct ready {
    PyObject ob_base;
    PyObject *result;
    bool must_yield; /* only in the copy that a single await uses */
};

PyObject *ready_new(PyObject *result)
{
    struct ready *self = object_new(native.ready);
    if (self != NULL)
        self->result = Py_NewRef(result);
    return (PyObject *)self;
}

static void ready_free(PyObject *object)
{
    Py_DECREF(((struct ready *)object)->result);
    object_free(object);
}

static PyObject *ready_await(PyObject *object)
{
    if (!end_turn_if_over())
        return Py_NewRef(object);
    struct ready *copy = (struct ready *)ready_new(((struct ready *)object)->result);
    if (copy != NULL)
        copy->must_yield = true;
    return (PyObject *)copy;
}

/* A bare yield makes asyncio run the task again after whatever else is due. */
static PyObject *ready_next(PyObject *object)
{
    struct ready *self = (struct ready *)object;
    if (self->must_yield) {
        self->must_yield = false;
        Py_RETURN_NONE;
    }
    PyErr_SetObject(PyExc_StopIteration, self->result);
    return NULL;
}

static PyType_Slot slots[] = {
    {Py_tp_dealloc, ready_free},
    {Py_am_await, ready_await},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, ready_next},
    {0},
};

PyType_Spec ready_spec = {"headrace._native.Ready", sizeof(struct ready), 0, INTERNAL_TYPE, slots};

static PyObject *turn_is_over(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    return PyBool_FromLong(end_turn_if_over());
}

PyMethodDef ready_functions[] = {
    {"turn_is_over", turn_is_over, METH_NOARGS, "turn_is_over()\n--\n\n"},
    {0},
};
