/* Runs a command that talks to a server, from its row. */
#pragma once

#include "command/command.h"

/* The flags that all such commands have. They may also come before the command's name. */
extern const struct settings_table call_shared_flags;

/* `title` is such as "headrace topic create". Returns an enum command_exit. */
int call_main(const struct command *command, const char *title, int argc, char **argv);
