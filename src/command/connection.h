/* Which server to talk to and as whom, as the flags of every command say. */
#pragma once

#include <headrace/client.h>

#include "command/secret.h"

/* Where `headrace serve --dev` listens. */
#define CONNECTION_DEFAULT_ADDRESS "127.0.0.1:8090"
#define CONNECTION_DEFAULT_URL "iggy://iggy:iggy@" CONNECTION_DEFAULT_ADDRESS

struct connection {
    char *url, *user, *password_file, *token_file, *ca_file; /* each NULL if not given */
    uint64_t timeout_us;
    struct secret secret; /* the password or the token, after connection_prepare() */
};

/* Reads the password or token. Wipe `secret` afterwards. */
MUST_USE enum hr_status connection_prepare(struct connection *connection, struct hr_error *err);

const char *connection_url(const struct connection *connection);

/* `options` with the flags added. They borrow from `connection`. */
struct hr_client_options connection_options(const struct connection *connection,
                                            struct hr_client_options options);

/* Adds the flags to `options` and connects. An error says what to try next. */
MUST_USE enum hr_status connection_open(const struct connection *connection,
                                        struct hr_client_options options, struct hr_client **out,
                                        struct hr_error *err);
