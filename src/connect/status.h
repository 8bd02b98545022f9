/* How the connectors are doing, over HTTP: /status, /metrics and /health. */
#pragma once

#include "base/buffer.h"
#include "connect/runtime.h"

/* Both take a `status_listen`, or NULL. */
bool status_is_off(const char *address);
MUST_USE enum hr_status status_check_address(const char *address, struct hr_error *err);

struct status_listener;

/* Takes the port, so that one in use is found before any connector starts. */
MUST_USE enum hr_status status_listener_open(const char *address, struct status_listener **out,
                                             struct hr_error *err);

/* Answers on a thread of its own, and borrows the runtime until the close. */
MUST_USE enum hr_status status_listener_serve(struct status_listener *listener,
                                              struct runtime *runtime,
                                              const struct runtime_config *config,
                                              struct hr_error *err);

/* Accepts NULL. */
void status_listener_close(struct status_listener *listener);

/* status_pages.c. Each appends its page, and returns the HTTP status. */

unsigned status_write_json(const struct connector_status *all, size_t count, struct buffer *out);
unsigned status_write_metrics(const struct connector_status *all, size_t count, struct buffer *out);
unsigned status_write_health(const struct connector_status *all, size_t count, struct buffer *out);
