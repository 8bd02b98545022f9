/* One item of a config's `connectors`. */
#pragma once

#include "connect/config.h"
#include "connect/config_tree.h"

/* Adds it, unless it is disabled, to the config's array, which has room. It may do so and fail. */
MUST_USE enum hr_status config_add_connector(struct config_tree *tree,
                                             const struct config_node *node, struct config *config,
                                             struct hr_error *err);

void config_free_connector(struct connector_config *connector);

void config_print_connector_keys(FILE *out);
