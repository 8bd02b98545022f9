/* Everything that can be set on `headrace serve`. The table in settings.c gives each field's key,
 * default, range and meaning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "broker/keyring.h"
#include "support/settings.h"

/* Root's name and password under --dev, unless they are set. */
#define SERVER_DEV_USERNAME "iggy"
#define SERVER_DEV_PASSWORD "iggy"
#define SERVER_DEFAULT_DATA_DIR "headrace-data"

struct server_settings {
    bool dev;
    char *data_dir;
    char *listen; /* "HOST:PORT" or "off" */
    char *kafka_listen;
    char *http_listen; /* as `listen` */
    uint64_t threads;  /* 0: one a core */
    char *root_username;
    char *root_password; /* NULL: generate one */
    char *tls_cert_file; /* both NULL, or both set */
    char *tls_key_file;
    unsigned log_level;  /* an enum logger_level */
    unsigned log_format; /* an enum logger_format */
    bool metrics_public;

    char *kafka_anonymous_user;
    bool kafka_scram;
    char *kafka_advertised_address;
    struct bytes kafka_advertised_host; /* these two are its parts, or zero */
    uint16_t kafka_advertised_port;
    bool kafka_auto_create_topics;
    uint64_t kafka_default_partitions;

    bool encryption_enabled;
    char *encryption_key;
    char *encryption_key_file;
    char *encryption_previous_keys;
    char *encryption_retired_kek_fingerprints;
    struct keyring keyring; /* made of those */

    uint64_t storage_sync_interval_us;
    uint64_t storage_max_unsynced_bytes;
    uint64_t storage_max_cached_bytes;
    uint64_t storage_max_open_files;
    uint64_t storage_min_free_bytes;
    uint64_t retention_interval_us;
    uint64_t change_log_resource_capacity;
    uint64_t change_log_activity_capacity;
    uint64_t sessions_timeout_us, sessions_max;
    uint64_t groups_handover_timeout_us;
    uint64_t groups_heartbeat_timeout_us;
    uint64_t connections_max;
    uint64_t connections_login_timeout_us;
    uint64_t connections_stall_timeout_us;

    bool http_console;
    char *http_origins; /* these two are separated by commas, or NULL */
    char *http_hosts;
    uint64_t http_token_lifetime_us;
    uint64_t http_max_body_bytes;
    uint64_t http_max_sessions;
    uint64_t http_max_waiting;
};

/* For the settings_print_*() functions. */
extern const struct settings_table server_settings_table;

/* As settings_load(). Blocks if an address has a host name. */
MUST_USE enum hr_status server_settings_load(const struct settings_input *input,
                                             struct server_settings *out,
                                             enum settings_request *request, struct hr_error *err);

void server_settings_free(struct server_settings *settings);

/* Writes docs/settings.md. */
void server_settings_print_page(FILE *out);
