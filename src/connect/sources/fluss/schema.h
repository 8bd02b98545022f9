/* A table and its columns, from the JSON in which Fluss describes them. No I/O. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum fluss_type {
    FLUSS_BOOLEAN,
    FLUSS_TINYINT,
    FLUSS_SMALLINT,
    FLUSS_INT,
    FLUSS_BIGINT,
    FLUSS_FLOAT,
    FLUSS_DOUBLE,
    FLUSS_CHAR,
    FLUSS_STRING,
    FLUSS_BINARY,
    FLUSS_BYTES,
    FLUSS_DECIMAL,
    FLUSS_DATE,
    FLUSS_TIME,
    FLUSS_TIMESTAMP, /* with or without a local time zone */
    FLUSS_ARRAY,
    FLUSS_MAP,
    FLUSS_ROW,
};

/* The JSON of a schema nests no deeper, which bounds every recursion over its fields. */
enum { FLUSS_DEPTH_MAX = 100 };

/* A column, or a part of one. A schema is a row of columns. */
struct fluss_field {
    const char *name; /* NULL for an element, a key or a value */
    struct bytes key; /* the name as JSON, with its colon */
    enum fluss_type type;
    uint32_t length; /* of CHAR and BINARY */
    uint32_t precision, scale;
    struct fluss_field *children; /* the element; the key and the value; or a row's fields */
    size_t child_count;
};

enum fluss_format { FLUSS_ARROW, FLUSS_INDEXED, FLUSS_COMPACTED };

enum { FLUSS_BUCKETS_MAX = 128000 };

struct fluss_table {
    struct fluss_field schema;
    enum fluss_format format;
    uint32_t bucket_count; /* of each partition */
    bool has_primary_key, is_partitioned;
};

/* Both results go to arena_free(). HR_UNSUPPORTED names a type or a format that is unknown. */
MUST_USE enum hr_status fluss_schema_parse(struct bytes json, struct fluss_field **out,
                                           struct hr_error *err);
MUST_USE enum hr_status fluss_table_parse(struct bytes json, struct fluss_table **out,
                                          struct hr_error *err);

/* The position of the column, or -1. */
int32_t fluss_schema_find(const struct fluss_field *schema, const char *name);
