/* For code that reads settings from a place of its own, such as one part of a larger file. */
#pragma once

#include "base/buffer.h"
#include "support/settings.h"

#define SETTINGS_FILE_BYTES_MAX MIB

struct settings_source {
    /* Calls settings_assign() for each value that it has. */
    enum hr_status (*read)(struct settings_loader *loader, const void *context,
                           struct hr_error *err);
    const void *context;
};

/* As settings_load(): the defaults, then the source, then the table's `finish`. */
MUST_USE enum hr_status settings_load_from(const struct settings_table *table,
                                           struct settings_source source, void *values,
                                           struct hr_error *err);

/* NULL if there is none. */
const struct setting *settings_find(const struct settings_table *table, struct bytes key);

/* `row` is one of the table's, or a copy. `place` is a flag, a variable or "FILE:LINE". */
MUST_USE enum hr_status settings_assign(struct settings_loader *loader, const struct setting *row,
                                        struct bytes text, const char *place, struct hr_error *err);

/* The part of a mistyped name that is safe to repeat: "password:secret" gives "password...". */
struct settings_text settings_quotable(struct bytes name);

/* "FILE:LINE", with the front of a long path left out. */
struct settings_text settings_place(const char *path, size_t line);

/* Fills an empty buffer, which the caller frees even on failure. The file may be a pipe. */
MUST_USE enum hr_status settings_read_file(const char *path, struct buffer *out,
                                           struct hr_error *err);
