#include "failures.h"

#include "convert.h"
#include "message.h"

enum { BUFFER_BYTES_MIN = 32 << 20, NAME_BYTES = 256 };

struct failed_message {
    struct failed_message *next;
    struct hr_polled_message view;
    char bytes[]; /* the payload, then the headers */
};

struct owned_ref {
    char name[NAME_BYTES]; /* empty for an id */
    uint32_t id;
};

struct failure {
    struct failure *next;
    struct failed_message *messages;
    uint64_t count; /* also of messages that there was no room to keep */
    uint64_t size;
    bool is_uncertain;
    struct owned_ref stream, topic;
    struct hr_error error;
};

/* A copy is larger than a message's cost to the producer, and a whole buffer has to fit. */
void failures_init(struct failures *failures, uint64_t max_buffer_size)
{
    uint64_t size = max_buffer_size > BUFFER_BYTES_MIN ? max_buffer_size : BUFFER_BYTES_MIN;
    *failures = (struct failures){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .size_max = size < UINT64_MAX / 2 ? size * 2 : UINT64_MAX,
                                  .waiters = WAITERS_INITIALIZER};
}

/* With the lock held, as for append() and pop(). */
static void discard(struct failures *failures, struct failure *failure)
{
    while (failure->messages != NULL) {
        struct failed_message *message = failure->messages;
        failure->messages = message->next;
        free(message);
    }
    failures->size -= failure->size;
    free(failure);
}

/* One without messages joins the one before it, which bounds the list. */
static void append(struct failures *failures, struct failure_list *list, struct failure *failure)
{
    if (failure->messages == NULL && list->last != NULL) {
        list->last->count += failure->count;
        list->last->is_uncertain |= failure->is_uncertain;
        discard(failures, failure);
        return;
    }
    failure->next = NULL;
    *(list->last != NULL ? &list->last->next : &list->first) = failure;
    list->last = failure;
}

static struct failure *pop(struct failure_list *list)
{
    struct failure *failure = list->first;
    if (failure != NULL)
        list->first = failure->next;
    if (list->first == NULL)
        list->last = NULL;
    return failure;
}

void failures_destroy(struct failures *failures)
{
    struct failure *failure;
    while ((failure = pop(&failures->kept)) != NULL || (failure = pop(&failures->fresh)) != NULL)
        discard(failures, failure);
    waiters_wake(&failures->waiters, NULL);
}

static void own_ref(struct owned_ref *out, struct hr_ref ref)
{
    (void)snprintf(out->name, sizeof out->name, "%s", ref.name != NULL ? ref.name : "");
    out->id = ref.id;
}

static void copy_messages(struct failure *failure, struct hr_polled *polled, uint64_t room)
{
    struct failed_message **end = &failure->messages;
    const struct hr_polled_message *view;
    while (failure->size < room && (view = hr_polled_next(polled)) != NULL) {
        size_t size = sizeof **end + view->payload_size + view->headers.size;
        struct failed_message *copy = malloc(size);
        if (copy == NULL)
            return;
        copy->next = NULL;
        copy->view = *view;
        copy->view.payload = memcpy(copy->bytes, view->payload, view->payload_size);
        if (view->headers.size > 0)
            copy->view.headers.encoded =
                memcpy(copy->bytes + view->payload_size, view->headers.encoded, view->headers.size);
        failure->size += size;
        *end = copy;
        end = &copy->next;
    }
}

void failures_add(void *context, const struct hr_failure *given)
{
    struct failures *failures = context;
    struct failure *failure = calloc(1, sizeof *failure);
    if (failure != NULL) {
        failure->count = hr_polled_count(given->messages);
        failure->size = sizeof *failure;
        failure->is_uncertain = given->is_uncertain;
        failure->error = given->error;
        own_ref(&failure->stream, given->topic.stream);
        own_ref(&failure->topic, given->topic.topic);
    }
    pthread_mutex_lock(&failures->lock);
    if (failure != NULL) {
        if (failures->size < failures->size_max)
            copy_messages(failure, given->messages, failures->size_max - failures->size);
        failures->size += failure->size;
        append(failures, &failures->fresh, failure);
    } else {
        failures->has_unrecorded = true;
    }
    pthread_mutex_unlock(&failures->lock);
    waiters_wake(&failures->waiters, NULL);
}

void failures_wait(struct failures *failures, struct completion *completion)
{
    waiters_add(&failures->waiters, completion);
    pthread_mutex_lock(&failures->lock);
    bool has_fresh = failures->fresh.first != NULL;
    pthread_mutex_unlock(&failures->lock);
    if (has_fresh)
        waiters_wake(&failures->waiters, NULL);
}

static PyObject *from_owned_ref(const void *value)
{
    const struct owned_ref *ref = value;
    return ref->name[0] != '\0' ? from_text(ref->name) : PyLong_FromUnsignedLong(ref->id);
}

static PyObject *from_failure(const struct failure *failure)
{
    PyObject *messages = PyList_New(0);
    for (const struct failed_message *each = failure->messages; each && messages; each = each->next)
        list_take(&messages, send_message_from(&each->view));
    if (messages == NULL)
        return NULL;
    return Py_BuildValue("O&O&O&NKO", from_error, &failure->error, from_owned_ref, &failure->stream,
                         from_owned_ref, &failure->topic, messages, failure->count,
                         failure->is_uncertain ? Py_True : Py_False);
}

/* Python code runs between these two, so the lock cannot be held across them. */
static struct failure *borrow(struct failures *failures, struct failure_list *list)
{
    pthread_mutex_lock(&failures->lock);
    struct failure *failure = pop(list);
    pthread_mutex_unlock(&failures->lock);
    return failure;
}

static void settle(struct failures *failures, struct failure *failure, bool is_handled)
{
    pthread_mutex_lock(&failures->lock);
    if (is_handled)
        discard(failures, failure);
    else
        append(failures, &failures->kept, failure);
    pthread_mutex_unlock(&failures->lock);
}

bool failures_announce(struct failures *failures, PyObject *handle)
{
    struct failure *failure;
    while ((failure = borrow(failures, &failures->fresh)) != NULL) {
        PyObject *answer = PyObject_CallFunction(handle, "(N)", from_failure(failure));
        settle(failures, failure, answer == Py_True);
        if (answer == NULL)
            return false;
        Py_DECREF(answer);
    }
    return true;
}

PyObject *failures_collect(struct failures *failures)
{
    pthread_mutex_lock(&failures->lock);
    bool has_unrecorded = failures->has_unrecorded;
    failures->has_unrecorded = false;
    pthread_mutex_unlock(&failures->lock);
    if (has_unrecorded)
        return PyErr_Format(PyExc_MemoryError, "messages failed, with no memory to say which");

    PyObject *list = PyList_New(0);
    struct failure *failure;
    while (list != NULL && (failure = borrow(failures, &failures->kept)) != NULL) {
        list_take(&list, from_failure(failure));
        settle(failures, failure, list != NULL);
    }
    return list;
}
