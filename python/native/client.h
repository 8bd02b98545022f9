/* Client, and the calls on it that wait for the server. */
#pragma once

#include "convert.h"

/* An hr_client, shared by a Client and its producers and consumers. The last to let go closes it.
 */
struct connection;

/* Waits for the runtime, so it belongs in a disposal. Needs no GIL. */
void connection_release(struct connection *connection);

void connections_disconnect_all(void);
void connections_forget_all(void);

/* A call that waits, on one of the package's workers. The GIL is released from call_begin() to
 * call_end(), while the tuple of arguments keeps alive all that the call borrows. */
struct call {
    struct connection *connection;
    struct hr_client *client;
    PyThreadState *thread;
    struct hr_error error;
};

/* The converter for a Client. It refuses one that is closed or inherited. */
int to_call(PyObject *object, void *call);

/* Returns `call->client`, so that it can stand as that argument of the library's function. */
struct hr_client *call_begin(struct call *call);

bool call_end(struct call *call, enum hr_status status);
PyObject *call_end_none(struct call *call, enum hr_status status);

/* Each converts an *_info, or a list of them, and frees it. */
PyObject *info_take(const void *info, converter *convert);
PyObject *info_take_list(const void *first, converter *convert);

/* Converts a list of *_info that belongs to another. */
PyObject *info_list(const void *first, converter *convert);

/* Another reference to the call's connection. */
struct connection *call_hold_connection(const struct call *call);

extern PyMethodDef admin_functions[], system_functions[], user_functions[];
