/* Finds the valid name that a mistyped one most resembles. */
#pragma once

#include <stddef.h>

enum { NEAREST_NAME_BYTES_MAX = 79 };

/* Set `typed` and zero the rest, offer every valid name, then read `name`. */
struct nearest {
    const char *typed;
    size_t distance;
    char name[NEAREST_NAME_BYTES_MAX + 1];
};

/* Copies `name` if it is nearer than all before it. Letter case does not count. */
void nearest_offer(struct nearest *nearest, const char *name);
