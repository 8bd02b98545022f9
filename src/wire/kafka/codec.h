/* Decodes and encodes any Kafka message by its layout. Any thread.
 *
 * A string or bytes is a `struct bytes`, and an array is its `items` and `count`. Either is null if
 * its pointer is NULL; where the layout does not allow null, that is written as empty. */
#pragma once

#include "base/arena.h"
#include "base/output.h"
#include "base/reader.h"

/* Of all the arrays of one message. */
enum { KAFKA_ITEMS_MAX = 200000 };

enum kafka_type {
    KAFKA_END,
    KAFKA_BOOL,
    KAFKA_INT8,
    KAFKA_INT16,
    KAFKA_INT32,
    KAFKA_INT64,
    KAFKA_STRING,
    KAFKA_NULLABLE_STRING,
    KAFKA_BYTES,
    KAFKA_NULLABLE_BYTES,
    KAFKA_RECORDS, /* in a response: a `struct output *`, which encoding empties; or NULL */
    KAFKA_ARRAY,
    KAFKA_NULLABLE_ARRAY,
};

struct kafka_field {
    enum kafka_type type;
    int16_t first_version, last_version;
    int8_t absent; /* what a number is in the other versions */
    const struct kafka_layout *items;
};

/* The struct has these fields in this order, each at its natural alignment. */
struct kafka_layout {
    size_t size;
    const struct kafka_field *fields;
    bool is_bare; /* a single value, without tagged fields */
};

struct kafka_dialect {
    int16_t version;
    bool is_flexible;
};

/* Into a zeroed struct, which then points into the input and the arena. Fails the reader if the
 * message is malformed or has too many items, or if the arena fails. */
void kafka_decode(struct reader *r, const struct kafka_layout *layout, struct kafka_dialect dialect,
                  struct arena *arena, void *message);

void kafka_encode(struct output *out, const struct kafka_layout *layout,
                  struct kafka_dialect dialect, const void *message);

void kafka_skip_tagged_fields(struct reader *r);
