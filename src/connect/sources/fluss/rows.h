/* Rows in Fluss's formats INDEXED and COMPACTED. No I/O. */
#pragma once

#include "connect/sources/fluss/schema.h"
#include "connect/sources/fluss/values.h"

/* A value of a fixed size is in `bits`, and any other in `bytes`, which points into the row. */
struct row_cell {
    bool is_null;
    uint64_t bits;
    struct bytes bytes;
};

/* Fills a cell for each column. Both are false for damage. */
MUST_USE bool rows_split(enum fluss_format format, const struct fluss_field *schema,
                         struct bytes row, struct row_cell *cells);

MUST_USE bool rows_put_value(enum fluss_format format, const struct fluss_field *field,
                             const struct row_cell *cell, struct row_json *out);
