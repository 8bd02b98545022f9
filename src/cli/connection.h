/* The flags that say which server to talk to and as whom, shared by all commands that do. */
#pragma once

#include <headrace/client.h>

#include "cli/secret.h"
#include "support/settings.h"

/* Where `headrace serve --dev` listens. */
#define CONNECTION_DEFAULT_ADDRESS "127.0.0.1:8090"
#define CONNECTION_DEFAULT_URL "iggy://iggy:iggy@" CONNECTION_DEFAULT_ADDRESS

struct connection {
    char *url, *user, *password_file, *token_file, *ca_file; /* each NULL if not given */
    uint64_t timeout_us;
    struct secret secret; /* the password or the token, after connection_prepare() */
};

/* Rows for settings that begin with a struct connection. */
/* clang-format off */
#define CONNECTION_SETTINGS \
    {"url", offsetof(struct connection, url), .type = SETTING_TEXT, .value_name = "URL", \
     .secret = true, .fallback_variable = "HEADRACE_URL", \
     .synonyms = (const char *const[]){"server", "host", "brokers", "bootstrap-server", NULL}, \
     .help = "The server, as iggy://USER:PASSWORD@HOST:PORT. By default HEADRACE_URL, or else " \
             "the one that `headrace serve --dev` starts: " CONNECTION_DEFAULT_URL "."}, \
    {"user", offsetof(struct connection, user), .type = SETTING_TEXT, .value_name = "NAME", \
     .synonyms = (const char *const[]){"username", NULL}, \
     .help = "Log in as this user. Without --password-file, the password is asked for."}, \
    {"password_file", offsetof(struct connection, password_file), .type = SETTING_TEXT, \
     .value_name = "FILE", .path = true, .help = "Log in with the password in this file."}, \
    {"token_file", offsetof(struct connection, token_file), .type = SETTING_TEXT, \
     .value_name = "FILE", .path = true, .help = "Log in with the token in this file."}, \
    {"ca_file", offsetof(struct connection, ca_file), .type = SETTING_TEXT, \
     .value_name = "FILE", .path = true, \
     .help = "Use TLS, and trust the authorities in this PEM file. To trust the system's, end " \
             "the URL with ?tls=true."}, \
    {"timeout", offsetof(struct connection, timeout_us), .type = SETTING_DURATION, \
     .max = UINT64_C(86400000000), \
     .help = "How long to wait for the server. By default 10s to connect and 30s for an answer."}
/* clang-format on */

/* Reads the password or token. Wipe `secret` afterwards. */
MUST_USE enum hr_status connection_prepare(struct connection *connection, struct hr_error *err);

/* Adds the flags to `options` and connects. An error says what to try next. */
MUST_USE enum hr_status connection_open(const struct connection *connection,
                                        struct hr_client_options options, struct hr_client **out,
                                        struct hr_error *err);
