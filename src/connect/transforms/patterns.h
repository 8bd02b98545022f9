/* A list of names and of tests on keys and values, which picks fields. */
#pragma once

#include "connect/transforms/step.h"

/* Zeroed memory is a list that picks none. */
struct patterns {
    struct pattern_test *tests;
    size_t count;
};

/* Call patterns_close() even on failure. */
MUST_USE enum hr_status patterns_read(struct config_tree *tree, const struct config_node *node,
                                      struct arena *arena, struct patterns *out,
                                      struct hr_error *err);
void patterns_close(struct patterns *patterns);

MUST_USE enum hr_status patterns_match(const struct patterns *patterns, struct json_fields *fields,
                                       const struct json_field *field, bool *out,
                                       struct hr_error *err);
