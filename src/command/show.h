/* Prints a result: as JSON with --json, or else in aligned columns. All text in those is escaped,
 * so that a name cannot drive the terminal. */
#pragma once

#include "base/buffer.h"
#include "command/command.h"
#include "command/document.h"

enum field_format {
    AS_TEXT,     /* an array's items or an object's pairs are joined by commas */
    AS_NUMBER,   /* in a table, this and the next three are aligned to the right */
    AS_SIZE,     /* null is "unlimited" */
    AS_INTERVAL, /* a duration, where null is none */
    AS_DURATION, /* null is "unlimited" */
    AS_PERCENT,
    AS_TIME, /* null is "never" */
};

/* A list of these ends with an empty one. */
struct field {
    const char *title;
    const char *key; /* of the value in each object */
    enum field_format format;
};

/* A line for each object. This and the next take the value over. */
void show_table(const struct call *call, struct json_object *array, const struct field *columns);

/* A line for each field. Unless `table_key` is NULL, the array of that key follows as a table. */
void show_record(const struct call *call, struct json_object *object, const struct field *fields,
                 const char *table_key, const struct field *columns);

/* For a person, one more of a record's arrays; JSON has shown them all. Takes the value over. */
void show_further_table(const struct call *call, struct json_object *object, const char *table_key,
                        const struct field *columns);

/* Such as "1.5 MiB". */
struct show_text {
    char text[40];
};
struct show_text show_size(uint64_t bytes);

/* In UTC, to the second. */
struct show_text show_time(uint64_t us);

/* Adds `text` as text_escape() would write it. A terminator follows, beyond the buffer's size. */
void show_escaped(struct buffer *out, struct bytes text);
