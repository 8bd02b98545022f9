/* The config file of `headrace connect`. */
#pragma once

#include "base/arena.h"
#include "command/connection.h"
#include "connect/runtime.h"

struct config {
    char *status_listen; /* or NULL */
    unsigned log_level, log_format;
    struct config_server {
        char *url, *user, *password, *token, *ca_file; /* each NULL if not given */
    } server;
    struct connector_config *connectors; /* those that are enabled; at least one */
    size_t connector_count;
    struct arena arena;
};

/* Call config_free() even on failure. Any but HR_NO_MEMORY is HR_INVALID_ARGUMENT, and names the
 * file and the line. */
MUST_USE enum hr_status config_load(const char *path, struct config *out, struct hr_error *err);

/* Reads nothing but `status_listen`, and so needs none of the secrets. */
MUST_USE enum hr_status config_load_status_listen(const char *path, struct config *out,
                                                  struct hr_error *err);

void config_free(struct config *config);

/* The file's server, as far as the flags have not replaced it. It borrows from both. */
struct server_access config_server_access(const struct config *config,
                                          const struct connection *flags);

/* All keys but those of the kinds. */
void config_print_help(FILE *out);
