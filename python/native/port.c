#include "port.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "convert.h"
#include "message.h"
#include "process.h"

struct queue {
    atomic_size_t references; /* the Port's, and one for each completion */
    pthread_mutex_t lock;
    struct completion *first, **end;
    int descriptor; /* readable while there is a `first`; -1 once the Port is gone */
};

struct port {
    PyObject ob_base;
    struct queue *queue;
    unsigned generation;
};

/* Has an error, or one of the three results, or none. */
struct completion {
    struct completion *next;
    struct queue *queue;
    struct hr_receipt receipt;
    struct hr_polled *polled;
    struct hr_report *report;
    bool has_receipt;
    struct hr_error error;
};

static void queue_release(struct queue *queue)
{
    if (atomic_fetch_sub(&queue->references, 1) > 1)
        return;
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

struct completion *completion_new(PyObject *port, PyObject **token)
{
    if (!Py_IS_TYPE(port, native.port)) {
        PyErr_BadArgument();
        return NULL;
    }
    struct completion *completion = calloc(1, sizeof *completion);
    *token = completion != NULL ? PyLong_FromVoidPtr(completion) : PyErr_NoMemory();
    if (completion == NULL || *token == NULL) {
        free(completion);
        return NULL;
    }
    completion->queue = ((struct port *)port)->queue;
    atomic_fetch_add(&completion->queue->references, 1);
    return completion;
}

/* Returns the next. */
static struct completion *completion_free(struct completion *completion)
{
    struct completion *next = completion->next;
    hr_polled_free(completion->polled);
    hr_report_free(completion->report);
    queue_release(completion->queue);
    free(completion);
    return next;
}

PyObject *completion_started(struct completion *completion, PyObject *token, enum hr_status status,
                             const struct hr_error *error)
{
    if (status == HR_OK)
        return token;
    completion_free(completion);
    Py_DECREF(token);
    return raise_error(error);
}

void completion_post(struct completion *completion, const struct hr_error *error)
{
    struct queue *queue = completion->queue;
    completion->next = NULL;
    if (error != NULL)
        completion->error = *error;
    pthread_mutex_lock(&queue->lock);
    int descriptor = queue->descriptor;
    if (descriptor >= 0) {
        if (queue->first == NULL)
            eventfd_write(descriptor, 1);
        *queue->end = completion;
        queue->end = &completion->next;
    }
    pthread_mutex_unlock(&queue->lock);
    if (descriptor < 0)
        completion_free(completion);
}

void completion_post_receipt(void *context, const struct hr_receipt *receipt,
                             const struct hr_error *error)
{
    struct completion *completion = context;
    completion->has_receipt = receipt != NULL;
    if (receipt != NULL)
        completion->receipt = *receipt;
    completion_post(completion, error);
}

void completion_post_polled(void *context, struct hr_polled *polled, const struct hr_error *error)
{
    ((struct completion *)context)->polled = polled;
    completion_post(context, error);
}

void completion_post_report(void *context, struct hr_report *report)
{
    ((struct completion *)context)->report = report;
    completion_post(context, NULL);
}

bool waiters_add(struct waiters *waiters, struct completion *completion)
{
    pthread_mutex_lock(&waiters->lock);
    bool was_armed = waiters->is_armed;
    waiters->is_armed = true;
    struct completion **end = &waiters->first;
    while (*end != NULL)
        end = &(*end)->next;
    *end = completion;
    pthread_mutex_unlock(&waiters->lock);
    return !was_armed;
}

void waiters_wake(struct waiters *waiters, const struct hr_error *error)
{
    pthread_mutex_lock(&waiters->lock);
    struct completion *next = waiters->first;
    waiters->first = NULL;
    waiters->is_armed = false;
    pthread_mutex_unlock(&waiters->lock);
    while (next != NULL) {
        struct completion *completion = next;
        next = next->next;
        completion_post(completion, error);
    }
}

void waiters_cancel(struct waiters *waiters, const void *token)
{
    pthread_mutex_lock(&waiters->lock);
    struct completion **link = &waiters->first;
    while (*link != NULL && *link != token)
        link = &(*link)->next;
    struct completion *found = *link;
    if (found != NULL)
        *link = found->next;
    pthread_mutex_unlock(&waiters->lock);
    if (found != NULL)
        completion_post(found, NULL);
}

/* Port */

static PyObject *port_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                          PyObject *Py_UNUSED(keywords))
{
    int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    struct queue *queue = malloc(sizeof *queue);
    struct port *self = queue != NULL ? object_new(type) : NULL;
    if (self == NULL) {
        free(queue);
        close(descriptor);
        return PyErr_NoMemory();
    }
    *queue = (struct queue){1, PTHREAD_MUTEX_INITIALIZER, NULL, &queue->first, descriptor};
    self->queue = queue;
    self->generation = process_generation();
    return (PyObject *)self;
}

static struct completion *queue_take(struct queue *queue, bool is_last)
{
    eventfd_t count;
    pthread_mutex_lock(&queue->lock);
    struct completion *first = queue->first;
    queue->first = NULL;
    queue->end = &queue->first;
    if (is_last) {
        close(queue->descriptor);
        queue->descriptor = -1;
    } else {
        eventfd_read(queue->descriptor, &count);
    }
    pthread_mutex_unlock(&queue->lock);
    return first;
}

static void port_free(PyObject *object)
{
    struct port *self = (struct port *)object;
    if (self->generation == process_generation()) {
        for (struct completion *next = queue_take(self->queue, true); next != NULL;)
            next = completion_free(next);
        queue_release(self->queue);
    }
    object_free(object);
}

static PyObject *from_polled(struct hr_polled *polled)
{
    const struct hr_polled_message *message;
    PyObject *list = PyList_New(0);
    while (list != NULL && (message = hr_polled_next(polled)) != NULL)
        list_take(&list, receive_message_from(message));
    return list;
}

static PyObject *result_of(const struct completion *completion)
{
    const struct hr_report *report = completion->report;
    if (completion->error.status != HR_OK)
        return from_error(&completion->error);
    if (completion->has_receipt)
        return from_receipts(&completion->receipt, 1);
    if (completion->polled != NULL)
        return from_polled(completion->polled);
    if (report != NULL)
        return Py_BuildValue("NO&KK", from_receipts(report->receipts, report->receipt_count),
                             from_error, report->error, report->committed_count,
                             report->uncertain_count);
    Py_RETURN_NONE;
}

/* A result that cannot be converted fails its own call, and not its neighbours. */
static PyObject *take_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

static PyObject *port_drain(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct port *self = (struct port *)object;
    PyObject *list = process_check(self->generation) ? PyList_New(0) : NULL;
    if (list == NULL)
        return NULL;
    for (struct completion *next = queue_take(self->queue, false); next != NULL;
         next = completion_free(next)) {
        if (list == NULL)
            continue;
        PyObject *result = result_of(next);
        if (result == NULL)
            result = take_exception();
        list_take(&list, Py_BuildValue("NN", PyLong_FromVoidPtr(next), result));
    }
    return list;
}

static PyObject *port_fileno(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromLong(((struct port *)object)->queue->descriptor);
}

static PyMethodDef methods[] = {
    {"drain", port_drain, METH_NOARGS, "drain($self, /)\n--\n\n"},
    {"fileno", port_fileno, METH_NOARGS, "fileno($self, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Port()\n--\n\n"},
    {Py_tp_new, port_new},
    {Py_tp_dealloc, port_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec port_spec = {"headrace._native.Port", sizeof(struct port), 0, FINAL_TYPE, slots};
