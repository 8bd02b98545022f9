/* A connector's ordered changes to the fields of JSON payloads. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct config_node;
struct config_tree;
struct transforms;

/* From a connector's `transforms`; it keeps nothing of the tree. `*out` is NULL for none. */
MUST_USE enum hr_status transforms_read(struct config_tree *tree, const struct config_node *list,
                                        struct transforms **out, struct hr_error *err);

/* Accepts NULL. */
void transforms_free(struct transforms *transforms);

/* Appends the changed payload to `out`. HR_INVALID_RECORD, with the cause but none of the payload,
 * if it cannot be done. */
MUST_USE enum hr_status transforms_apply(struct transforms *transforms, struct bytes payload,
                                         struct buffer *out, struct hr_error *err);
