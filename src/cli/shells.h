/* The scripts that tie a shell's completion to command/completion.h. They name no command. */
#pragma once

#include <stdbool.h>

extern const char *const shell_names[]; /* ends with NULL */

/* False if there is no shell of this name. */
bool shell_print_script(const char *name);
