/* Runs connectors as a process: its signals, its status listener and its result. */
#pragma once

#include "command/connection.h"
#include "connect/runtime.h"

#define HOST_STATUS_ADDRESS "127.0.0.1:8081"

/* The server that a command's flags name. It borrows from `connection`. */
struct server_access host_server_access(const struct connection *connection);

/* Checks the form of its URL and options, without connecting. */
MUST_USE enum hr_status host_check_server(const struct server_access *server, struct hr_error *err);

/* Returns after a signal to stop, or once no connector is left; with HR_OK unless one has failed.
 * Call it before any other thread starts. It sets `ended` and `context` itself.
 *
 * `status_listen` is HOST:PORT or "off". NULL is HOST_STATUS_ADDRESS, if that is free. */
MUST_USE enum hr_status host_run(struct runtime_config config, const char *status_listen,
                                 struct hr_error *err);
