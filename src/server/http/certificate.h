/* A certificate with its key, as GnuTLS wants them. libmicrohttpd cannot change its own, so a new
 * one is given to each connection. Thread: one at a time. */
#pragma once

#include <microhttpd.h>

#include "net/tls.h"

struct http_certificate;

/* The caller gets one reference. */
MUST_USE enum hr_status http_certificate_copy(struct tls_context *tls,
                                              struct http_certificate **out, struct hr_error *err);

/* Before the connection's handshake. Returns a reference, to keep until the connection has closed;
 * or NULL if it stays with the library's certificate. */
MUST_USE struct http_certificate *http_certificate_give(struct http_certificate *certificate,
                                                        struct MHD_Connection *connection);

/* Accepts NULL. */
void http_certificate_release(struct http_certificate *certificate);
