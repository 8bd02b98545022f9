#include "message.h"

#include "convert.h"

enum { PAYLOAD_BYTES_MAX = 64000000, ID_HALF_BITS = 64 };

static PyObject *from_id(struct hr_message_id id)
{
    char digits[sizeof id * 2 + 1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64, id.high, id.low);
    return PyLong_FromString(digits, NULL, 16);
}

static bool id_fill(struct hr_message_id *out, PyObject *object)
{
    PyObject *number = PyNumber_Index(object);
    PyObject *bits = number != NULL ? PyLong_FromLong(ID_HALF_BITS) : NULL;
    PyObject *high = bits != NULL ? PyNumber_Rshift(number, bits) : NULL;
    if (high != NULL) {
        out->low = PyLong_AsUnsignedLongLongMask(number);
        out->high = PyLong_AsUnsignedLongLong(high);
        if (PyErr_Occurred())
            PyErr_SetString(PyExc_OverflowError, "'id' must be between 0 and 2**128 - 1");
    }
    Py_XDECREF(high);
    Py_XDECREF(bits);
    Py_XDECREF(number);
    return !PyErr_Occurred();
}

static PyObject *decode_headers(PyObject *pairs)
{
    return PyObject_CallFunctionObjArgs(native.decode_headers, pairs, NULL);
}

/* SendMessage */

struct send_message {
    PyObject ob_base;
    PyObject *payload, *pairs; /* what `view` points into; no `pairs` without headers */
    struct pair_array headers;
    struct hr_message view;
};

static void send_message_free(PyObject *object)
{
    struct send_message *self = (struct send_message *)object;
    PyMem_Free(self->headers.items);
    Py_XDECREF(self->payload);
    Py_XDECREF(self->pairs);
    object_free(object);
}

/* A str or bytes cannot change, so it is shared; any other buffer is copied. */
static bool set_payload(struct send_message *self, PyObject *data)
{
    Py_ssize_t size = 0;
    if (PyUnicode_Check(data)) {
        self->payload = Py_NewRef(data);
        self->view.payload = PyUnicode_AsUTF8AndSize(data, &size);
    } else if (PyObject_CheckBuffer(data)) {
        self->payload = PyBytes_FromObject(data);
        if (self->payload == NULL)
            return false;
        self->view.payload = PyBytes_AsString(self->payload);
        size = PyBytes_Size(self->payload);
    } else {
        PyErr_Format(PyExc_TypeError, "'data' must be str or bytes, not %R", Py_TYPE(data));
    }
    if (self->view.payload == NULL)
        return false;
    self->view.payload_size = (size_t)size;
    if (size > 0 && size <= PAYLOAD_BYTES_MAX)
        return true;
    PyErr_Format(PyExc_ValueError, "%s: a payload has 1 to %d bytes, not %zd",
                 size == 0 ? "Invalid message payload length" : "Too big message payload",
                 PAYLOAD_BYTES_MAX, size);
    return false;
}

/* Takes over `pairs`, which is NULL after an error. */
static bool set_headers(struct send_message *self, PyObject *pairs)
{
    self->pairs = pairs;
    if (pairs == NULL || !pair_array_fill(&self->headers, pairs))
        return false;
    self->view.headers = self->headers.items;
    self->view.header_count = self->headers.count;
    return true;
}

static struct send_message *send_message_of(PyObject *data)
{
    struct send_message *self = object_new(native.send_message);
    if (self == NULL)
        return NULL;
    self->view.struct_size = sizeof self->view;
    if (!set_payload(self, data))
        Py_CLEAR(self);
    return self;
}

static PyObject *send_message_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
    if (keywords == NULL && PyTuple_Size(args) == 1)
        return (PyObject *)send_message_of(PyTuple_GetItem(args, 0));

    static char *names[] = {"data", "user_headers", "id", NULL};
    PyObject *data, *headers = Py_None, *id = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|OO:SendMessage", names, &data, &headers,
                                     &id))
        return NULL;
    struct send_message *self = send_message_of(data);
    if (self != NULL && id != Py_None && !id_fill(&self->view.id, id))
        Py_CLEAR(self);
    if (self != NULL && headers != Py_None &&
        !set_headers(self, PyObject_CallFunctionObjArgs(native.encode_headers, headers, NULL)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *send_message_from(const struct hr_polled_message *message)
{
    PyObject *data = PyBytes_FromStringAndSize(message->payload, (Py_ssize_t)message->payload_size);
    struct send_message *self = data != NULL ? send_message_of(data) : NULL;
    Py_XDECREF(data);
    if (self == NULL)
        return NULL;
    self->view.id = message->id;
    if (message->headers.size > 0 && !set_headers(self, from_pairs(&message->headers)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

const struct hr_message *send_message_view(PyObject *object)
{
    if (Py_IS_TYPE(object, native.send_message))
        return &((struct send_message *)object)->view;
    PyErr_Format(PyExc_TypeError, "a message must be a SendMessage, not %R", Py_TYPE(object));
    return NULL;
}

struct hr_message *send_message_views(PyObject *list, size_t *count)
{
    if (!PyList_Check(list)) {
        PyErr_Format(PyExc_TypeError, "'messages' must be a list, not %R", Py_TYPE(list));
        return NULL;
    }
    *count = (size_t)PyList_Size(list);
    struct hr_message *views = PyMem_Malloc(*count * sizeof *views);
    if (views == NULL)
        return (struct hr_message *)PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++) {
        const struct hr_message *view = send_message_view(PyList_GetItem(list, (Py_ssize_t)i));
        if (view == NULL) {
            PyMem_Free(views);
            return NULL;
        }
        views[i] = *view;
    }
    return views;
}

static PyObject *send_payload(PyObject *object, PyObject *Py_UNUSED(none))
{
    PyObject *payload = ((struct send_message *)object)->payload;
    return PyUnicode_Check(payload) ? PyUnicode_AsUTF8String(payload) : Py_NewRef(payload);
}

static PyObject *send_id(PyObject *object, PyObject *Py_UNUSED(none))
{
    return from_id(((struct send_message *)object)->view.id);
}

static PyObject *send_user_headers(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct send_message *self = (struct send_message *)object;
    return self->headers.count > 0 ? decode_headers(self->pairs) : Py_NewRef(Py_None);
}

/* Without the payload, which may be large or private. */
static PyObject *send_message_repr(PyObject *object)
{
    return PyUnicode_FromFormat("<SendMessage of %zu bytes>",
                                ((struct send_message *)object)->view.payload_size);
}

static PyMethodDef send_methods[] = {
    {"payload", send_payload, METH_NOARGS, "payload($self, /)\n--\n\nThe data, as bytes."},
    {"id", send_id, METH_NOARGS, "id($self, /)\n--\n\nThe id, or 0 if a send is to assign one."},
    {"user_headers", send_user_headers, METH_NOARGS,
     "user_headers($self, /)\n--\n\nThe typed headers, or None."},
    {0},
};

static PyType_Slot send_slots[] = {
    {Py_tp_doc, "SendMessage(data, user_headers=None, id=None)\n--\n\n"
                "A message to send, any number of times. A str is encoded as UTF-8."},
    {Py_tp_new, send_message_new},
    {Py_tp_dealloc, send_message_free},
    {Py_tp_repr, send_message_repr},
    {Py_tp_methods, send_methods},
    {0},
};

PyType_Spec send_message_spec = {"headrace.SendMessage", sizeof(struct send_message), 0, FINAL_TYPE,
                                 send_slots};

/* ReceiveMessage */

/* It copies its bytes, so that keeping one message does not keep a whole reply. */
struct receive_message {
    PyObject ob_base;
    PyObject *payload, *headers;     /* bytes; `headers` are still encoded, or NULL */
    struct hr_polled_message fields; /* whose pointers are not to be followed */
};

static void receive_message_free(PyObject *object)
{
    struct receive_message *self = (struct receive_message *)object;
    Py_XDECREF(self->payload);
    Py_XDECREF(self->headers);
    object_free(object);
}

PyObject *receive_message_from(const struct hr_polled_message *message)
{
    struct receive_message *self = object_new(native.receive_message);
    if (self == NULL)
        return NULL;
    const struct hr_pairs *headers = &message->headers;
    self->fields = *message;
    self->payload = PyBytes_FromStringAndSize(message->payload, (Py_ssize_t)message->payload_size);
    if (self->payload != NULL && headers->size > 0)
        self->headers = PyBytes_FromStringAndSize(headers->encoded, (Py_ssize_t)headers->size);
    if (self->payload == NULL || (headers->size > 0 && self->headers == NULL))
        Py_CLEAR(self);
    return (PyObject *)self;
}

bool receive_message_view(PyObject *object, struct hr_polled_message *out)
{
    if (!Py_IS_TYPE(object, native.receive_message))
        return PyErr_BadArgument();
    const struct receive_message *self = (struct receive_message *)object;
    *out = self->fields;
    out->payload = PyBytes_AsString(self->payload);
    out->headers.encoded = self->headers != NULL ? PyBytes_AsString(self->headers) : NULL;
    return true;
}

static const struct hr_polled_message *fields_of(PyObject *object)
{
    return &((struct receive_message *)object)->fields;
}

static PyObject *received_payload(PyObject *object, PyObject *Py_UNUSED(none))
{
    return Py_NewRef(((struct receive_message *)object)->payload);
}

static PyObject *received_offset(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLongLong(fields_of(object)->offset);
}

static PyObject *received_timestamp(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLongLong(fields_of(object)->append_time_us);
}

static PyObject *received_origin_timestamp(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLongLong(fields_of(object)->origin_time_us);
}

static PyObject *received_id(PyObject *object, PyObject *Py_UNUSED(none))
{
    return from_id(fields_of(object)->id);
}

static PyObject *received_checksum(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLongLong(fields_of(object)->checksum);
}

static PyObject *received_length(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromSize_t(fields_of(object)->payload_size);
}

static PyObject *received_partition_id(PyObject *object, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLong(fields_of(object)->partition);
}

static PyObject *received_user_headers(PyObject *object, PyObject *Py_UNUSED(none))
{
    struct receive_message *self = (struct receive_message *)object;
    if (self->headers == NULL)
        Py_RETURN_NONE;
    struct hr_pairs encoded = {PyBytes_AsString(self->headers), self->fields.headers.size};
    PyObject *pairs = from_pairs(&encoded);
    PyObject *headers = pairs != NULL ? decode_headers(pairs) : NULL;
    Py_XDECREF(pairs);
    return headers;
}

static PyObject *receive_message_repr(PyObject *object)
{
    const struct hr_polled_message *fields = fields_of(object);
    return PyUnicode_FromFormat("<ReceiveMessage of %zu bytes at offset %llu of partition %u>",
                                fields->payload_size, (unsigned long long)fields->offset,
                                (unsigned)fields->partition);
}

static PyMethodDef receive_methods[] = {
    {"payload", received_payload, METH_NOARGS, "payload($self, /)\n--\n\nThe data."},
    {"offset", received_offset, METH_NOARGS, "offset($self, /)\n--\n\nIts place in its partition."},
    {"timestamp", received_timestamp, METH_NOARGS,
     "timestamp($self, /)\n--\n\nWhen the server stored it, in microseconds since 1970."},
    {"origin_timestamp", received_origin_timestamp, METH_NOARGS,
     "origin_timestamp($self, /)\n--\n\nWhen it was sent, by the sender's clock."},
    {"id", received_id, METH_NOARGS, "id($self, /)\n--\n\nA number of 128 bits."},
    {"checksum", received_checksum, METH_NOARGS, "checksum($self, /)\n--\n\nAlready verified."},
    {"length", received_length, METH_NOARGS, "length($self, /)\n--\n\nThe payload's size."},
    {"partition_id", received_partition_id, METH_NOARGS,
     "partition_id($self, /)\n--\n\nThe partition that it was read from."},
    {"user_headers", received_user_headers, METH_NOARGS,
     "user_headers($self, /)\n--\n\nThe typed headers, or None."},
    {0},
};

static PyType_Slot receive_slots[] = {
    {Py_tp_doc, "A message that was read from a partition."},
    {Py_tp_dealloc, receive_message_free},
    {Py_tp_repr, receive_message_repr},
    {Py_tp_methods, receive_methods},
    {0},
};

PyType_Spec receive_message_spec = {"headrace.ReceiveMessage", sizeof(struct receive_message), 0,
                                    INTERNAL_TYPE, receive_slots};
