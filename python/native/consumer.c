#include "consumer.h"

#include "client.h"
#include "cuts.h"
#include "message.h"
#include "port.h"
#include "process.h"

#include <sys/queue.h>

/* Outlives the Consumer, until its disposal is done. Calls that hold the GIL exclude each other and
 * the start of the disposal; those that wait hold `in_use` for reading instead. */
struct core {
    LIST_ENTRY(core) link;
    struct hr_consumer *consumer;
    struct connection *connection;
    pthread_rwlock_t in_use;
    struct waiters waiters;
    struct completion *on_closed; /* or NULL */
};

struct consumer {
    PyObject ob_base;
    struct core *core; /* NULL once it is closed */
    uint32_t last_partition;
    unsigned generation;
};

static LIST_HEAD(, core) open_cores;

static void dispose(void *object)
{
    struct core *core = object;
    struct hr_error error;
    pthread_rwlock_wrlock(&core->in_use);
    enum hr_status status = hr_consumer_close(core->consumer, &error);
    pthread_rwlock_unlock(&core->in_use);
    if (core->on_closed != NULL)
        completion_post(core->on_closed, status != HR_OK ? &error : NULL);
    connection_release(core->connection);
    free(core);
}

static void core_close(struct core *core)
{
    LIST_REMOVE(core, link);
    waiters_wake(&core->waiters, NULL);
    disposal_start(dispose, core);
}

void consumers_close_all(void)
{
    for (struct core *core = LIST_FIRST(&open_cores), *next; core != NULL; core = next) {
        next = LIST_NEXT(core, link);
        core_close(core);
    }
}

void consumers_forget_all(void)
{
    LIST_INIT(&open_cores);
}

static bool is_usable(const struct consumer *self)
{
    return self->core != NULL && self->generation == process_generation();
}

static struct core *core_of(PyObject *object)
{
    struct consumer *self = (struct consumer *)object;
    if (!is_usable(self) && process_check(self->generation))
        PyErr_SetString(PyExc_RuntimeError, "consumer has been shut down");
    return is_usable(self) ? self->core : NULL;
}

static void consumer_free(PyObject *object)
{
    struct consumer *self = (struct consumer *)object;
    if (is_usable(self))
        core_close(self->core);
    object_free(object);
}

static int to_options(PyObject *object, void *consumer_options)
{
    struct hr_consumer_options *out = consumer_options;
    return PyArg_ParseTuple(object, "O&O&O&I(IK)O&KKK(IO&KK)", to_bool, &out->no_create_group,
                            to_bool, &out->no_join, to_bool, &out->one_partition, &out->partition,
                            &out->from, &out->position, to_bool, &out->ignore_stored,
                            &out->batch_length, &out->poll_interval_us, &out->retry_interval_us,
                            &out->commit, to_bool, &out->commit_each_batch, &out->commit_every,
                            &out->commit_interval_us);
}

static bool start(struct consumer *self, struct call *call, struct hr_topic_ref topic,
                  struct hr_consumer_options options)
{
    /* For a member, it is only what last_partition() says before the first message. */
    self->last_partition = options.partition;
    if (!options.one_partition)
        options.partition = 0;

    struct core *core = malloc(sizeof *core);
    if (core == NULL)
        return PyErr_NoMemory() != NULL;
    *core = (struct core){.in_use = PTHREAD_RWLOCK_INITIALIZER, .waiters = WAITERS_INITIALIZER};
    if (!call_end(call, hr_consumer_create(call_begin(call), topic, &options, &core->consumer,
                                           &call->error))) {
        free(core);
        return false;
    }
    core->connection = call_hold_connection(call);
    LIST_INSERT_HEAD(&open_cores, core, link);
    self->core = core;
    self->generation = process_generation();
    return true;
}

static PyObject *consumer_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_consumer_ref consumer;
    struct hr_consumer_options options = {.struct_size = sizeof options, .consumer = &consumer};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_call, &call, to_topic, &topic, to_consumer,
                          &consumer, to_options, &options))
        return NULL;
    struct consumer *self = object_new(type);
    if (self != NULL && !start(self, &call, topic, options))
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* Reading */

static PyObject *consumer_next(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct core *core = core_of(object);
    if (core == NULL)
        return NULL;
    struct hr_error error;
    const struct hr_polled_message *message;
    enum hr_status status = hr_consumer_next(core->consumer, 0, &message, &error);
    if (status == HR_END_REACHED) {
        PyErr_SetNone(PyExc_StopAsyncIteration);
        return NULL;
    }
    if (status != HR_OK)
        return status == HR_NO_MESSAGE ? Py_NewRef(Py_None) : raise_error(&error);
    ((struct consumer *)object)->last_partition = message->partition;
    return receive_message_from(message);
}

static void wake(void *waiters)
{
    waiters_wake(waiters, NULL);
}

static PyObject *consumer_wait(PyObject *object, PyObject *port)
{
    PyObject *token;
    struct core *core = core_of(object);
    struct completion *completion = core != NULL ? completion_new(port, &token) : NULL;
    if (completion == NULL)
        return NULL;
    struct hr_error error;
    if (waiters_add(&core->waiters, completion) &&
        hr_consumer_wait_async(core->consumer, wake, &core->waiters, &error) != HR_OK)
        /* HR_IN_USE: the last callback has run but not returned, so the waiters just try again. */
        waiters_wake(&core->waiters, error.status != HR_IN_USE ? &error : NULL);
    return token;
}

static PyObject *consumer_cancel(PyObject *object, PyObject *token)
{
    struct consumer *self = (struct consumer *)object;
    const void *context = PyLong_AsVoidPtr(token);
    if (PyErr_Occurred())
        return NULL;
    if (is_usable(self))
        waiters_cancel(&self->core->waiters, context);
    Py_RETURN_NONE;
}

static PyObject *consumer_done(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct consumer *self = (struct consumer *)object;
    if (is_usable(self))
        hr_consumer_done(self->core->consumer);
    Py_RETURN_NONE;
}

static PyObject *consumer_seek(PyObject *object, PyObject *args)
{
    uint32_t partition;
    uint64_t offset;
    struct hr_error error;
    struct core *core = PyArg_ParseTuple(args, "IK", &partition, &offset) ? core_of(object) : NULL;
    if (core == NULL)
        return NULL;
    if (hr_consumer_seek(core->consumer, partition, offset, &error) != HR_OK)
        return raise_error(&error);
    Py_RETURN_NONE;
}

/* Offsets */

static PyObject *consumer_last_partition(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLong(((struct consumer *)object)->last_partition);
}

typedef bool offset_query(struct hr_consumer *consumer, uint32_t partition, uint64_t *out);

static PyObject *query_offset(PyObject *object, PyObject *number, offset_query *query)
{
    uint32_t partition;
    uint64_t offset;
    struct core *core = PyArg_Parse(number, "I", &partition) ? core_of(object) : NULL;
    if (core == NULL)
        return NULL;
    return query(core->consumer, partition, &offset) ? PyLong_FromUnsignedLongLong(offset)
                                                     : Py_NewRef(Py_None);
}

static PyObject *consumer_last_read(PyObject *object, PyObject *partition)
{
    return query_offset(object, partition, hr_consumer_last_read);
}

static PyObject *consumer_last_stored(PyObject *object, PyObject *partition)
{
    return query_offset(object, partition, hr_consumer_last_stored);
}

/* Taking `in_use` cannot wait, as its only writer comes after the Consumer has lost its core. */
static PyObject *consumer_store(PyObject *object, PyObject *args)
{
    uint32_t partition;
    uint64_t offset;
    struct core *core = PyArg_ParseTuple(args, "IK", &partition, &offset) ? core_of(object) : NULL;
    if (core == NULL)
        return NULL;
    struct call call = {0};
    pthread_rwlock_rdlock(&core->in_use);
    call_begin(&call);
    enum hr_status status = hr_consumer_store(core->consumer, partition, offset, &call.error);
    pthread_rwlock_unlock(&core->in_use);
    return call_end_none(&call, status);
}

static PyObject *consumer_commit(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct core *core = core_of(object);
    if (core == NULL)
        return NULL;
    struct call call = {0};
    pthread_rwlock_rdlock(&core->in_use);
    call_begin(&call);
    enum hr_status status = hr_consumer_commit(core->consumer, &call.error);
    pthread_rwlock_unlock(&core->in_use);
    return call_end_none(&call, status);
}

/* Cuts */

typedef enum hr_status cut_action(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                  int64_t *out_epoch, struct hr_error *err);

static PyObject *act_on_cut(PyObject *object, PyObject *args, cut_action *action)
{
    struct hr_cut_ref cut;
    struct core *core = to_cut(args, &cut) ? core_of(object) : NULL;
    if (core == NULL)
        return NULL;
    struct call call = {0};
    int64_t epoch = 0;
    pthread_rwlock_rdlock(&core->in_use);
    call_begin(&call);
    enum hr_status status = action(core->consumer, cut, &epoch, &call.error);
    pthread_rwlock_unlock(&core->in_use);
    return call_end(&call, status) ? PyLong_FromLongLong(epoch) : NULL;
}

static PyObject *consumer_seek_to_cut(PyObject *object, PyObject *args)
{
    return act_on_cut(object, args, hr_consumer_seek_to_cut);
}

static PyObject *consumer_stop_at_cut(PyObject *object, PyObject *args)
{
    return act_on_cut(object, args, hr_consumer_stop_at_cut);
}

static PyObject *consumer_commit_cut(PyObject *object, PyObject *args)
{
    return act_on_cut(object, args, hr_consumer_commit_cut);
}

static PyObject *consumer_read_on(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct core *core = core_of(object);
    if (core == NULL)
        return NULL;
    hr_consumer_read_on(core->consumer);
    Py_RETURN_NONE;
}

/* Ending */

static PyObject *consumer_close(PyObject *object, PyObject *port)
{
    PyObject *token;
    struct core *core = core_of(object);
    if (core == NULL)
        return NULL;
    core->on_closed = completion_new(port, &token);
    if (core->on_closed == NULL)
        return NULL;
    ((struct consumer *)object)->core = NULL;
    core_close(core);
    return token;
}

static PyMethodDef methods[] = {
    {"next", consumer_next, METH_NOARGS, "next($self, /)\n--\n\n"},
    {"wait", consumer_wait, METH_O, "wait($self, port, /)\n--\n\n"},
    {"cancel", consumer_cancel, METH_O, "cancel($self, token, /)\n--\n\n"},
    {"done", consumer_done, METH_NOARGS, "done($self, /)\n--\n\n"},
    {"seek", consumer_seek, METH_VARARGS, "seek($self, partition, offset, /)\n--\n\n"},
    {"last_partition", consumer_last_partition, METH_NOARGS, "last_partition($self, /)\n--\n\n"},
    {"last_read", consumer_last_read, METH_O, "last_read($self, partition, /)\n--\n\n"},
    {"last_stored", consumer_last_stored, METH_O, "last_stored($self, partition, /)\n--\n\n"},
    {"store", consumer_store, METH_VARARGS, "store($self, partition, offset, /)\n--\n\n"},
    {"commit", consumer_commit, METH_NOARGS, "commit($self, /)\n--\n\n"},
    {"seek_to_cut", consumer_seek_to_cut, METH_VARARGS,
     "seek_to_cut($self, group, epoch, /)\n--\n\n"},
    {"stop_at_cut", consumer_stop_at_cut, METH_VARARGS,
     "stop_at_cut($self, group, epoch, /)\n--\n\n"},
    {"commit_cut", consumer_commit_cut, METH_VARARGS, "commit_cut($self, group, epoch, /)\n--\n\n"},
    {"read_on", consumer_read_on, METH_NOARGS, "read_on($self, /)\n--\n\n"},
    {"close", consumer_close, METH_O, "close($self, port, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Consumer(client, topic, consumer, options, /)\n--\n\n"},
    {Py_tp_new, consumer_new},
    {Py_tp_dealloc, consumer_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec consumer_spec = {"headrace._native.Consumer", sizeof(struct consumer), 0, FINAL_TYPE,
                             slots};
