/* What the word that is being typed can become, from the commands' rows. */
#pragma once

#include "command/command.h"

/* The line that tells a shell to offer the names of files too. */
#define COMPLETION_FILES ":files"

/* `words` are those after "headrace", at least one, and end with NULL. The last is unfinished and
 * may be empty. Prints a line for each candidate, with a tab and a description if it has one.
 * False, with nothing printed, if the command's row is elsewhere. */
bool completion_print(command_tree *tree, char *const *words);
