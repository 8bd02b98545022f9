#include "client.h"

#include <stdatomic.h>
#include <sys/queue.h>

#include "message.h"
#include "port.h"
#include "process.h"

struct connection {
    LIST_ENTRY(connection) link;
    atomic_size_t references;
    struct hr_client *client;
};

struct client {
    PyObject ob_base;
    struct connection *connection;
    unsigned generation;
    bool is_closed;
};

static pthread_mutex_t connections_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, connection) connections;

void connection_release(struct connection *connection)
{
    if (atomic_fetch_sub(&connection->references, 1) > 1)
        return;
    pthread_mutex_lock(&connections_lock);
    LIST_REMOVE(connection, link);
    pthread_mutex_unlock(&connections_lock);
    hr_client_close(connection->client);
    free(connection);
}

void connections_disconnect_all(void)
{
    pthread_mutex_lock(&connections_lock);
    for (struct connection *each = LIST_FIRST(&connections); each; each = LIST_NEXT(each, link))
        hr_client_disconnect(each->client);
    pthread_mutex_unlock(&connections_lock);
}

void connections_forget_all(void)
{
    pthread_mutex_init(&connections_lock, NULL);
    LIST_INIT(&connections);
}

static struct connection *connection_create(const char *url,
                                            const struct hr_client_options *options)
{
    struct hr_error error;
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL)
        return (struct connection *)PyErr_NoMemory();
    if (hr_client_create(url, options, &connection->client, &error) != HR_OK) {
        free(connection);
        return (struct connection *)raise_error(&error);
    }
    atomic_init(&connection->references, 1);
    pthread_mutex_lock(&connections_lock);
    LIST_INSERT_HEAD(&connections, connection, link);
    pthread_mutex_unlock(&connections_lock);
    return connection;
}

/* Calls that wait */

int to_call(PyObject *object, void *call)
{
    if (!Py_IS_TYPE(object, native.client)) {
        PyErr_BadArgument();
        return 0;
    }
    struct client *self = (struct client *)object;
    if (!process_check(self->generation))
        return 0;
    if (self->is_closed) {
        raise_error(&(struct hr_error){HR_NOT_CONNECTED, 0, "the client is closed"});
        return 0;
    }
    struct call *out = call;
    out->connection = self->connection;
    out->client = self->connection->client;
    return 1;
}

struct hr_client *call_begin(struct call *call)
{
    call->thread = PyEval_SaveThread();
    return call->client;
}

bool call_end(struct call *call, enum hr_status status)
{
    PyEval_RestoreThread(call->thread);
    if (status != HR_OK)
        raise_error(&call->error);
    return status == HR_OK;
}

PyObject *call_end_none(struct call *call, enum hr_status status)
{
    return call_end(call, status) ? Py_NewRef(Py_None) : NULL;
}

struct connection *call_hold_connection(const struct call *call)
{
    atomic_fetch_add(&call->connection->references, 1);
    return call->connection;
}

/* Every *_info that comes in lists begins with its `next`. */
PyObject *info_list(const void *first, converter *convert)
{
    PyObject *list = PyList_New(0);
    for (const void *info = first; info != NULL && list != NULL; info = *(const void *const *)info)
        list_take(&list, convert(info));
    return list;
}

PyObject *info_take(const void *info, converter *convert)
{
    PyObject *result = convert(info);
    hr_info_free(info);
    return result;
}

PyObject *info_take_list(const void *first, converter *convert)
{
    PyObject *result = info_list(first, convert);
    hr_info_free(first);
    return result;
}

/* Client */

static PyObject *client_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    /* Each call in flight has a future, so the program already bounds them. */
    struct hr_client_options options = {.struct_size = sizeof options,
                                        .max_in_flight = HR_UNLIMITED};
    const char *url;
    if (!PyArg_ParseTuple(args, "s(zzzKKKKKO&O&O&O&zz)", &url, &options.username, &options.password,
                          &options.token, &options.connect_timeout_us, &options.request_timeout_us,
                          &options.heartbeat_interval_us, &options.reconnect_interval_us,
                          &options.reconnect_retries, to_bool, &options.no_reconnect, to_bool,
                          &options.wait_for_server, to_bool, &options.tls, to_bool,
                          &options.tls_insecure, &options.tls_ca_file, &options.tls_name))
        return NULL;
    options.runtime = process_runtime();
    struct client *self = options.runtime != NULL ? object_new(type) : NULL;
    if (self == NULL)
        return NULL;
    self->generation = process_generation();
    self->connection = connection_create(url, &options);
    if (self->connection == NULL)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void dispose(void *connection)
{
    connection_release(connection);
}

static void client_free(PyObject *object)
{
    struct client *self = (struct client *)object;
    if (self->connection != NULL && self->generation == process_generation())
        disposal_start(dispose, self->connection);
    object_free(object);
}

static PyObject *client_check_process(PyObject *object, PyObject *Py_UNUSED(none))
{
    return process_check(((struct client *)object)->generation) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *client_disconnect(PyObject *object, PyObject *for_good)
{
    struct client *self = (struct client *)object;
    if (!process_check(self->generation))
        return NULL;
    self->is_closed |= for_good == Py_True;
    PyThreadState *thread = PyEval_SaveThread();
    hr_client_disconnect(self->connection->client);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static struct hr_batch *batch_of(PyObject *list)
{
    size_t count;
    struct hr_message *messages = send_message_views(list, &count);
    if (messages == NULL)
        return NULL;
    struct hr_error error;
    struct hr_batch *batch = NULL;
    enum hr_status status = hr_batch_create(&batch, &error);
    for (size_t i = 0; i < count && status == HR_OK; i++)
        status = hr_batch_add(batch, &messages[i], &error);
    PyMem_Free(messages);
    if (status == HR_OK)
        return batch;
    hr_batch_free(batch);
    return (struct hr_batch *)raise_error(&error);
}

static PyObject *client_send(PyObject *object, PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_send_options options;
    PyObject *port, *messages, *token = NULL;
    if (!to_call(object, &call) || !PyArg_ParseTuple(args, "OO&O&O", &port, to_topic, &topic,
                                                     to_partitioning, &options, &messages))
        return NULL;
    struct hr_batch *batch = batch_of(messages);
    struct completion *completion = batch != NULL ? completion_new(port, &token) : NULL;
    if (completion != NULL) {
        enum hr_status status = hr_send_async(call.client, topic, &options, batch,
                                              completion_post_receipt, completion, &call.error);
        token = completion_started(completion, token, status, &call.error);
    }
    hr_batch_free(batch);
    return token;
}

static PyObject *client_poll(PyObject *object, PyObject *args)
{
    struct call call;
    struct hr_topic_ref topic;
    struct hr_consumer_ref consumer;
    struct hr_poll_options options = {.struct_size = sizeof options, .consumer = &consumer};
    PyObject *port, *token;
    if (!to_call(object, &call) ||
        !PyArg_ParseTuple(args, "OO&O&IO&(IK)IO&", &port, to_topic, &topic, to_consumer, &consumer,
                          &options.partition, to_bool, &options.any_partition, &options.from,
                          &options.position, &options.count, to_bool, &options.auto_commit))
        return NULL;
    struct completion *completion = completion_new(port, &token);
    if (completion == NULL)
        return NULL;
    enum hr_status status = hr_poll_async(call.client, topic, &options, completion_post_polled,
                                          completion, &call.error);
    return completion_started(completion, token, status, &call.error);
}

static PyMethodDef methods[] = {
    {"check_process", client_check_process, METH_NOARGS, "check_process($self, /)\n--\n\n"},
    {"disconnect", client_disconnect, METH_O, "disconnect($self, for_good, /)\n--\n\n"},
    {"send", client_send, METH_VARARGS,
     "send($self, port, topic, partitioning, messages, /)\n--\n\n"},
    {"poll", client_poll, METH_VARARGS,
     "poll($self, port, topic, consumer, partition, any_partition, start, count, auto_commit, /)"
     "\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Client(url, options, /)\n--\n\n"},
    {Py_tp_new, client_new},
    {Py_tp_dealloc, client_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec client_spec = {"headrace._native.Client", sizeof(struct client), 0, FINAL_TYPE, slots};
