/* A client's settings: the defaults, then its URL, then its options. Any thread. */
#pragma once

#include <headrace/client.h>

#include "base/error.h"

/* All empty for no login; only `secret` for a token. */
struct credentials {
    char username[256];
    char secret[256];
};

/* For a token, `username` is NULL. */
MUST_USE enum hr_status credentials_set(struct credentials *out, const char *username,
                                        const char *secret, struct hr_error *err);

struct client_config {
    char host[256];
    char address[272]; /* "HOST:PORT" */
    struct credentials credentials;

    uint64_t connect_timeout_us, request_timeout_us, heartbeat_interval_us;
    uint64_t max_in_flight;
    uint64_t reconnect_interval_us; /* or 0 to back off */
    uint64_t reconnect_retries;
    bool reconnects, waits_for_server;

    bool tls, tls_verifies;
    char tls_name[256];
    char tls_ca_file[1024];
};

/* No error quotes any part of `url`, as a typing mistake can put the password anywhere. */
MUST_USE enum hr_status config_load(const char *url, const struct hr_client_options *options,
                                    struct client_config *out, struct hr_error *err);
