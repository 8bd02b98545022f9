/* Checking and encoding the pairs that callers give. Any thread. */
#pragma once

#include <headrace/value.h>

#include "base/buffer.h"
#include "base/error.h"

/* Gives the size of their encoding. `kind` is "header" or "option". */
MUST_USE enum hr_status pairs_measure(const struct hr_pair *pairs, size_t count, const char *kind,
                                      size_t *out_size, struct hr_error *err);

/* For pairs that have been measured. */
void pairs_encode(const struct hr_pair *pairs, size_t count, struct buffer *out);
