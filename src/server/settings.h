/* Everything that can be set on `headrace serve`. The table in settings.c gives each field's key,
 * default, range and meaning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct server_settings {
    bool dev;
    char *data_dir;
    char *listen;     /* "HOST:PORT" or "off" */
    uint64_t threads; /* 0: one a core */
    char *root_username;
    char *root_password; /* NULL: generate one */
    char *tls_cert_file; /* both NULL, or both set */
    char *tls_key_file;
    unsigned log_level; /* an enum logger_level */

    uint64_t storage_sync_interval_us;
    uint64_t storage_max_unsynced_bytes;
    uint64_t storage_max_open_files;
    uint64_t storage_min_free_bytes;
    uint64_t retention_interval_us;
    uint64_t groups_handover_timeout_us;
    uint64_t groups_heartbeat_timeout_us;
    uint64_t connections_max;
    uint64_t connections_login_timeout_us;
    uint64_t connections_stall_timeout_us;
};
