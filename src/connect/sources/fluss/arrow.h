/* The columns of a batch in Arrow's format. Loading checks every size and offset, so writing a
 * value cannot fail. No I/O. */
#pragma once

#include "connect/sources/fluss/inflater.h"
#include "connect/sources/fluss/schema.h"
#include "connect/sources/fluss/values.h"

/* One that the batch holds. */
struct arrow_column {
    const struct fluss_field *field;
    bool is_wanted; /* else it is neither decompressed nor checked */
    size_t array;   /* set by the load */
};

/* Zeroed memory is an empty one. It keeps its memory from one load to the next. */
struct arrow_batch {
    struct arrow_array *arrays;
    size_t array_count, array_capacity;
    struct buffer inflated;
    struct inflater inflater;
};

struct arrow_input {
    struct bytes message; /* borrowed until the next load */
    struct arrow_column *columns;
    size_t column_count;
    uint32_t row_count;
    size_t inflated_max; /* above it, HR_TOO_LARGE */
};

MUST_USE enum hr_status arrow_load(struct arrow_batch *batch, const struct arrow_input *input,
                                   struct hr_error *err);

void arrow_put_value(const struct arrow_batch *batch, size_t array, size_t row,
                     struct row_json *out);

void arrow_free(struct arrow_batch *batch);
