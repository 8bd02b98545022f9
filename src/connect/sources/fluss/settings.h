/* The keys under `config` of the source `fluss`. */
#pragma once

#include "support/settings.h"

enum fluss_table_type { FLUSS_LOG_TABLE, FLUSS_PRIMARY_KEY_TABLE };

enum fluss_start { FLUSS_START_EARLIEST, FLUSS_START_LATEST, FLUSS_START_NUMBER };

struct fluss_settings {
    char *bootstrap_servers, *database, *table;
    unsigned table_type, payload_format;
    char *starting_offset;
    struct settings_list columns;
    bool include_metadata, verbose_logging;
    char *sasl_username, *sasl_password;
    uint64_t poll_interval_us, poll_timeout_us, metadata_interval_us;
    uint64_t batch_size, max_batch_size;

    /* What `starting_offset` says. */
    enum fluss_start start;
    uint64_t start_number;
};

extern const struct settings_table fluss_settings_table;
