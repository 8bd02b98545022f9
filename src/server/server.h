/* The running server: a broker, its event loops and its front ends. */
#pragma once

#include "base/error.h"
#include "server/settings.h"
#include "support/logger.h"

struct server;

/* Opens the data directory, recovers it and listens. Borrows both arguments until server_stop().
 * The caller must ignore SIGPIPE, which sendfile cannot be told not to raise. */
MUST_USE enum hr_status server_start(const struct server_settings *settings,
                                     const struct logger *logger, struct server **out,
                                     struct hr_error *err);

/* Reads the certificate and key again, for later connections. After a failure the old ones stay.
 * The server must have TLS. */
MUST_USE enum hr_status server_reload_tls(struct server *server, struct hr_error *err);

/* Each with its real port, or NULL if that listener is off. */
const char *server_iggy_address(const struct server *server);
const char *server_kafka_address(const struct server *server);
const char *server_http_address(const struct server *server);

/* Answers the requests that have begun, closes every connection, syncs all data and frees the
 * server. Fails if something could not be synced. */
MUST_USE enum hr_status server_stop(struct server *server, struct hr_error *err);
