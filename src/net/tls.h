/* What TLS connections share: certificates, keys and protocol settings. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct tls_context;

/* Both files are PEM; the first may hold a chain. */
MUST_USE enum hr_status tls_context_for_server(const char *certificate_file, const char *key_file,
                                               struct tls_context **out, struct hr_error *err);

/* Later connections of `context` get the certificate of `fresh`, which is left with the old one. */
void tls_context_swap(struct tls_context *context, struct tls_context *fresh);

/* Of a server's certificate, in seconds since the Unix epoch. */
uint64_t tls_context_expiry(struct tls_context *context);

/* A server's chain and key in PEM, for another TLS library: the files may have been pipes, which
 * can be read only once. On success the caller frees both with tls_export_free(), which wipes.
 * Not during a swap. */
MUST_USE enum hr_status tls_context_export(const struct tls_context *context, char **chain,
                                           char **key, struct hr_error *err);
void tls_export_free(char *text);

/* For connections to the server with this name or IP address. Without `ca_file`, the system's
 * authorities are trusted. */
MUST_USE enum hr_status tls_context_for_client(const char *name, const char *ca_file, bool verifies,
                                               struct tls_context **out, struct hr_error *err);

/* Must outlive its connections. Accepts NULL. */
void tls_context_free(struct tls_context *context);
