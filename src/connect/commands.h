/* `headrace connect` and its verb. Each is defined beside its functions. */
#pragma once

#include "command/command.h"

extern const struct command connect_command, connect_status_command;

/* What follows the flags in the help: all keys, and the kinds. */
void connect_print_config_help(void);

/* The keys of the kind that has this name. False if none has. */
bool connect_print_kind_help(const char *name);
