#include "changes.h"
#include "client.h"
#include "consumer.h"
#include "cuts.h"
#include "process.h"
#include "ready.h"

struct native native;

enum { EXIT_COMMIT_MS = 2000, EXIT_DISCONNECT_MS = 500 };

/* Runs after the interpreter is gone, so that every atexit handler can still use its clients, and
 * before the C library's handlers, which take OpenSSL away from under the runtime's thread. */
static void finish_process(void)
{
    consumers_close_all();
    disposals_await(EXIT_COMMIT_MS);
    connections_disconnect_all();
    disposals_await(EXIT_DISCONNECT_MS);
}

static void begin_child(void)
{
    process_forget_parent();
    connections_forget_all();
    consumers_forget_all();
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out)
{
    *out = (PyTypeObject *)PyType_FromSpec(spec);
    return *out != NULL && PyModule_AddType(module, *out) == 0;
}

static bool import_from(const char *module_name, const char *name, PyObject **out)
{
    PyObject *module = PyImport_ImportModule(module_name);
    *out = module != NULL ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *out != NULL;
}

static bool watch_process(void)
{
    if (pthread_atfork(NULL, NULL, begin_child) == 0 && Py_AtExit(finish_process) == 0)
        return true;
    PyErr_SetString(PyExc_ImportError, "cannot register handlers for fork and exit");
    return false;
}

static bool fill(PyObject *module)
{
    return import_from("headrace._errors", "library_error", &native.library_error) &&
           import_from("headrace._headers", "encode_headers", &native.encode_headers) &&
           import_from("headrace._headers", "decode_headers", &native.decode_headers) &&
           add_type(module, &send_message_spec, &native.send_message) &&
           add_type(module, &receive_message_spec, &native.receive_message) &&
           add_type(module, &ready_spec, &native.ready) &&
           add_type(module, &port_spec, &native.port) &&
           add_type(module, &client_spec, &native.client) &&
           add_type(module, &producer_spec, &native.producer) &&
           add_type(module, &consumer_spec, &native.consumer) &&
           add_type(module, &mirror_spec, &native.mirror) &&
           add_type(module, &cut_cache_spec, &native.cut_cache) &&
           PyModule_AddFunctions(module, cut_functions) == 0 &&
           PyModule_AddFunctions(module, change_functions) == 0 &&
           PyModule_AddFunctions(module, admin_functions) == 0 &&
           PyModule_AddFunctions(module, system_functions) == 0 &&
           PyModule_AddFunctions(module, user_functions) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", hr_version()) == 0 && watch_process();
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "headrace._native",
                                        .m_size = -1, .m_methods = ready_functions};

/* NOLINTNEXTLINE(misc-use-internal-linkage): the interpreter looks it up. */
PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && !fill(module))
        Py_CLEAR(module);
    return module;
}
