/* Turns the batches of a table into one JSON object a row. No I/O. */
#pragma once

#include "base/reader.h"
#include "connect/sources/fluss/arrow.h"
#include "connect/sources/fluss/batch.h"
#include "connect/sources/fluss/rows.h"

/* The columns that a user has asked for. Zeroed memory stands for all. */
struct fluss_selection {
    const char **names; /* in the order of the JSON */
    int32_t *positions; /* in the table's latest schema, rising: the projection to ask for */
    size_t count;
};

/* Borrows the names. The result goes to arena_free(). */
MUST_USE enum hr_status fluss_selection_create(char *const *names, size_t count,
                                               const struct fluss_field *schema,
                                               struct fluss_selection **out, struct hr_error *err);

/* How the batches of one schema are read. */
struct fluss_layout;

/* Borrows the schema and the selection. The result goes to arena_free(). NULL for lack of memory.
 */
struct fluss_layout *fluss_layout_create(const struct fluss_field *schema,
                                         const struct fluss_selection *selection);

/* Whether the selection's positions mean the same columns in this schema. */
bool fluss_layout_allows_projection(const struct fluss_layout *layout);

/* Set the first two members, and zero the rest. */
struct fluss_decoder {
    enum fluss_format format;
    size_t size_max; /* of a batch once decompressed, and of a row's JSON */

    struct row_json json;
    struct fluss_layout *layout;
    struct arrow_batch arrow;
    struct reader records;
    struct bytes changes;
    bool is_projected;
    size_t row;
};

enum fluss_change {
    FLUSS_APPEND,
    FLUSS_INSERT,
    FLUSS_UPDATE_BEFORE,
    FLUSS_UPDATE_AFTER,
    FLUSS_DELETE,
};

/* Borrows the layout and the batch's bytes until the next call. The batch has rows. */
MUST_USE enum hr_status fluss_decoder_begin(struct fluss_decoder *decoder,
                                            struct fluss_layout *layout,
                                            const struct fluss_batch *batch, bool is_projected,
                                            struct hr_error *err);

/* Once for each row. Leaves it in `json` with its object open, for the caller to add to. */
MUST_USE enum hr_status fluss_decoder_next(struct fluss_decoder *decoder, enum fluss_change *change,
                                           struct hr_error *err);

/* Closes the object. `out` lasts until the next row. */
MUST_USE enum hr_status fluss_decoder_finish(struct fluss_decoder *decoder, struct bytes *out,
                                             struct hr_error *err);

void fluss_decoder_free(struct fluss_decoder *decoder);
