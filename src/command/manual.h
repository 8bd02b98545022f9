/* An executable's manual page, from its commands' rows. */
#pragma once

#include "command/command.h"

struct manual {
    const char *name, *summary, *description;
    const char *see_also; /* the other executable, which has the rows that are elsewhere */
    command_tree *tree;
};

/* Writes roff to standard output. */
void manual_print(const struct manual *manual);
