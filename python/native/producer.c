/* Producer: an hr_producer and its failures. Only its creation waits. */
#include "client.h"
#include "failures.h"
#include "message.h"
#include "process.h"
#include "ready.h"

/* Outlives the Producer, until its disposal is done. */
struct core {
    /* The Producer, and each call that runs Python code, which may abandon it. Needs the GIL. */
    size_t holders;
    struct hr_producer *producer;
    struct connection *connection;
    struct failures failures;
};

struct producer {
    PyObject ob_base;
    struct core *core; /* NULL once it is freed */
    PyObject *queued;  /* the Ready for every send that is queued at once */
    uint64_t offered_count;
    unsigned generation;
};

static void dispose(void *object)
{
    struct core *core = object;
    hr_producer_free(core->producer);
    failures_destroy(&core->failures);
    connection_release(core->connection);
    free(core);
}

static bool is_usable(const struct producer *self)
{
    return self->core != NULL && self->generation == process_generation();
}

static struct core *core_of(PyObject *object)
{
    struct producer *self = (struct producer *)object;
    if (!is_usable(self) && process_check(self->generation))
        PyErr_SetString(PyExc_RuntimeError, "producer has been shut down");
    return is_usable(self) ? self->core : NULL;
}

static struct core *core_hold(PyObject *object)
{
    struct core *core = core_of(object);
    if (core != NULL)
        core->holders++;
    return core;
}

static void core_release(struct core *core)
{
    if (--core->holders == 0)
        disposal_start(dispose, core);
}

static void let_go(struct producer *self)
{
    if (is_usable(self))
        core_release(self->core);
    self->core = NULL;
}

static void producer_free(PyObject *object)
{
    struct producer *self = (struct producer *)object;
    let_go(self);
    Py_XDECREF(self->queued);
    object_free(object);
}

static int to_options(PyObject *object, void *producer_options)
{
    struct hr_producer_options *out = producer_options;
    return PyArg_ParseTuple(object, "IO&O&KKKKKKKKIIK", &out->mode, to_bool, &out->no_create_stream,
                            to_bool, &out->no_create_topic, &out->retries, &out->retry_interval_us,
                            &out->batch_length, &out->linger_us, &out->batch_size,
                            &out->max_buffer_size, &out->shards, &out->max_in_flight,
                            &out->sharding, &out->backpressure, &out->backpressure_timeout_us);
}

static bool start(struct producer *self, struct call *call, struct hr_topic_ref topic,
                  struct hr_producer_options options)
{
    struct core *core = calloc(1, sizeof *core);
    if (core == NULL)
        return PyErr_NoMemory() != NULL;
    failures_init(&core->failures, options.max_buffer_size);
    if (options.mode == HR_PRODUCER_BACKGROUND) {
        options.on_failure = failures_add;
        options.context = &core->failures;
    }
    if (!call_end(call, hr_producer_create(call_begin(call), topic, &options, &core->producer,
                                           &call->error))) {
        free(core);
        return false;
    }
    core->holders = 1;
    core->connection = call_hold_connection(call);
    self->core = core;
    self->generation = process_generation();
    return true;
}

static PyObject *producer_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_send_options partitioning;
    struct hr_topic_options topic_options;
    struct hr_producer_options options = {.struct_size = sizeof options,
                                          .partitioning = &partitioning,
                                          .topic_options = &topic_options};
    struct pair_array extra;
    PyObject *topic_tuple, *queued_result;
    if (!PyArg_ParseTuple(args, "O&O&O&OO&O", to_call, &call, to_topic, &topic, to_partitioning,
                          &partitioning, &topic_tuple, to_options, &options, &queued_result) ||
        !topic_options_fill(&topic_options, &extra, topic_tuple))
        return NULL;
    struct producer *self = object_new(type);
    if (self != NULL) {
        self->queued = ready_new(queued_result);
        if (self->queued == NULL || !start(self, &call, topic, options))
            Py_CLEAR(self);
    }
    PyMem_Free(extra.items);
    return (PyObject *)self;
}

/* Sending */

struct send {
    struct hr_message *messages; /* for PyMem_Free() */
    size_t count;
    struct hr_producer_send_options options;
    struct hr_topic_ref topic;
    struct hr_send_options partitioning;
};

static bool send_fill(struct send *out, PyObject *messages, PyObject *topic, PyObject *partitioning)
{
    out->options = (struct hr_producer_send_options){
        .struct_size = sizeof out->options,
        .topic = topic != Py_None ? &out->topic : NULL,
        .partitioning = partitioning != Py_None ? &out->partitioning : NULL};
    if ((topic != Py_None && !to_topic(topic, &out->topic)) ||
        (partitioning != Py_None && !to_partitioning(partitioning, &out->partitioning)))
        return false;
    out->messages = send_message_views(messages, &out->count);
    return out->messages != NULL;
}

/* None leaves it to send(), which waits or says why not. */
static PyObject *try_queueing(struct producer *self, const struct hr_message *messages,
                              size_t count, const struct hr_producer_send_options *options)
{
    if (!is_usable(self) ||
        hr_producer_try_send(self->core->producer, messages, count, options, NULL) != HR_OK)
        Py_RETURN_NONE;
    self->offered_count += count;
    return Py_NewRef(self->queued);
}

static PyObject *producer_try_send_one(PyObject *object, PyObject *message)
{
    const struct hr_message *view = send_message_view(message);
    return view != NULL ? try_queueing((struct producer *)object, view, 1, NULL) : NULL;
}

static PyObject *producer_try_send(PyObject *object, PyObject *args)
{
    struct send send;
    PyObject *messages, *topic, *partitioning;
    if (!PyArg_UnpackTuple(args, "try_send", 3, 3, &messages, &topic, &partitioning) ||
        !send_fill(&send, messages, topic, partitioning))
        return NULL;
    PyObject *result =
        try_queueing((struct producer *)object, send.messages, send.count, &send.options);
    PyMem_Free(send.messages);
    return result;
}

static PyObject *producer_send(PyObject *object, PyObject *args)
{
    struct send send;
    PyObject *port, *messages, *topic, *partitioning, *token = NULL;
    struct core *core = core_of(object);
    if (core == NULL ||
        !PyArg_UnpackTuple(args, "send", 4, 4, &port, &messages, &topic, &partitioning) ||
        !send_fill(&send, messages, topic, partitioning))
        return NULL;
    struct completion *completion = completion_new(port, &token);
    if (completion != NULL) {
        struct hr_error error;
        enum hr_status status =
            hr_producer_send_async(core->producer, send.messages, send.count, &send.options,
                                   completion_post_report, completion, &error);
        ((struct producer *)object)->offered_count += status == HR_OK ? send.count : 0;
        token = completion_started(completion, token, status, &error);
    }
    PyMem_Free(send.messages);
    return token;
}

static PyObject *producer_offered_count(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLongLong(((struct producer *)object)->offered_count);
}

/* Flushing and failures */

typedef enum hr_status barrier(struct hr_producer *producer, hr_report_callback *callback,
                               void *context, struct hr_error *err);

static PyObject *start_barrier(PyObject *object, PyObject *port, barrier *function)
{
    PyObject *token;
    struct core *core = core_of(object);
    struct completion *completion = core != NULL ? completion_new(port, &token) : NULL;
    if (completion == NULL)
        return NULL;
    struct hr_error error;
    enum hr_status status = function(core->producer, completion_post_report, completion, &error);
    return completion_started(completion, token, status, &error);
}

static PyObject *producer_flush(PyObject *object, PyObject *port)
{
    return start_barrier(object, port, hr_producer_flush_async);
}

static PyObject *producer_shutdown(PyObject *object, PyObject *port)
{
    return start_barrier(object, port, hr_producer_shutdown_async);
}

static PyObject *producer_wait_for_failure(PyObject *object, PyObject *port)
{
    PyObject *token;
    struct core *core = core_of(object);
    struct completion *completion = core != NULL ? completion_new(port, &token) : NULL;
    if (completion == NULL)
        return NULL;
    failures_wait(&core->failures, completion);
    return token;
}

static PyObject *producer_announce(PyObject *object, PyObject *handle)
{
    struct core *core = core_hold(object);
    if (core == NULL)
        return NULL;
    bool is_done = failures_announce(&core->failures, handle);
    core_release(core);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *producer_collect(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct core *core = core_hold(object);
    if (core == NULL)
        return NULL;
    PyObject *failures = failures_collect(&core->failures);
    core_release(core);
    return failures;
}

static PyObject *producer_cancel(PyObject *object, PyObject *token)
{
    struct producer *self = (struct producer *)object;
    const void *context = PyLong_AsVoidPtr(token);
    if (PyErr_Occurred())
        return NULL;
    if (is_usable(self)) {
        hr_producer_cancel(self->core->producer, context);
        waiters_cancel(&self->core->failures.waiters, context);
    }
    Py_RETURN_NONE;
}

static PyObject *producer_abandon(PyObject *object, PyObject *Py_UNUSED(none))
{
    let_go((struct producer *)object);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"try_send_one", producer_try_send_one, METH_O, "try_send_one($self, message, /)\n--\n\n"},
    {"try_send", producer_try_send, METH_VARARGS,
     "try_send($self, messages, topic, partitioning, /)\n--\n\n"},
    {"send", producer_send, METH_VARARGS,
     "send($self, port, messages, topic, partitioning, /)\n--\n\n"},
    {"offered_count", producer_offered_count, METH_NOARGS, "offered_count($self, /)\n--\n\n"},
    {"flush", producer_flush, METH_O, "flush($self, port, /)\n--\n\n"},
    {"shutdown", producer_shutdown, METH_O, "shutdown($self, port, /)\n--\n\n"},
    {"wait_for_failure", producer_wait_for_failure, METH_O,
     "wait_for_failure($self, port, /)\n--\n\n"},
    {"announce", producer_announce, METH_O, "announce($self, handle, /)\n--\n\n"},
    {"collect", producer_collect, METH_NOARGS, "collect($self, /)\n--\n\n"},
    {"cancel", producer_cancel, METH_O, "cancel($self, token, /)\n--\n\n"},
    {"abandon", producer_abandon, METH_NOARGS, "abandon($self, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Producer(client, topic, partitioning, topic_options, options, queued_result, /)\n--\n\n"},
    {Py_tp_new, producer_new},
    {Py_tp_dealloc, producer_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec producer_spec = {"headrace._native.Producer", sizeof(struct producer), 0, FINAL_TYPE,
                             slots};
