/* Requests to one URL, over a connection that is kept. No error holds the URL's credentials, path
 * or query, or a header's value, even where a reply repeats them. */
#pragma once

#include "base/buffer.h"
#include "connect/connector.h"

struct http_target_config {
    const char *url, *method;
    const char *ca_file;                 /* or NULL for the system's authorities */
    const struct settings_list *headers; /* NAME=VALUE */
    uint64_t timeout_us;
};

MUST_USE enum hr_status http_check_url(const char *url, struct hr_error *err);
MUST_USE enum hr_status http_check_header(const char *pair, struct hr_error *err);

struct http_target;

/* Takes a config that has passed those checks, and borrows its headers. It sends nothing; under
 * --check it tries to connect. */
MUST_USE enum hr_status http_target_open(struct connector *connector,
                                         const struct http_target_config *config,
                                         struct http_target **out, struct hr_error *err);
void http_target_close(struct http_target *target);

/* Adds a header to the next request, unless the config has one of that name. */
void http_target_add_header(struct http_target *target, const char *name, const char *format, ...)
    PRINTF_LIKE(3);

/* HR_OK for a 2xx, and HR_INVALID_RECORD for a status that blames the body. Any other failure is
 * one to retry, and it returns only once a Retry-After has passed. */
MUST_USE enum hr_status http_target_send(struct http_target *target, struct bytes body,
                                         struct hr_error *err);
