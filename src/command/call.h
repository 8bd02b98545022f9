/* Runs a command that talks to a server, from its row. */
#pragma once

#include "command/command.h"

/* The flags that all such commands have. They may also come before the command's name. */
extern const struct settings_table call_shared_flags;

/* Those of them that this command takes. */
struct settings_table call_shared_flags_of(const struct command *command);

/* The flags that are the command's own. */
struct settings_table call_own_flags_of(const struct command *command);

/* Its usage, details and examples, and its flags if call_main() runs it. */
void call_print_help(const struct command *command, const char *title);

/* `title` is such as "headrace topic create". Returns an enum command_exit. */
int call_main(const struct command *command, const char *title, int argc, char **argv);
