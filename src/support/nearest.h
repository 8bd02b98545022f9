/* Finds the valid name that a mistyped one most resembles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NEAREST_NAME_BYTES_MAX = 79 };

/* Set `typed` and zero the rest, offer every valid name, then ask for the hint. */
struct nearest {
    const char *typed;
    size_t distance;
    bool likely; /* near enough to be what was meant */
    char name[NEAREST_NAME_BYTES_MAX + 1];
};

/* Copies `name` if it is nearer than all before it. Letter case does not count. */
void nearest_offer(struct nearest *nearest, const char *name);

/* Makes `name` the nearest if what was typed, leading dashes apart, is one of `synonyms`, which
 * ends with NULL or is NULL. */
void nearest_offer_synonyms(struct nearest *nearest, const char *name, const char *const *synonyms);

struct nearest_hint {
    char text[NEAREST_NAME_BYTES_MAX + 64];
};

/* The end of a message: "did you mean NAME?", or for an unlikely one "the nearest is NAME; see
 * --help". `before` and `after` go around the name. */
struct nearest_hint nearest_hint(const struct nearest *nearest, const char *before,
                                 const char *after);
