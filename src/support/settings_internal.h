/* What the files of the settings engine share. */
#pragma once

#include "support/settings_source.h"

#define SETTINGS_VARIABLE_PREFIX "HEADRACE_"

struct settings_loader {
    const struct settings_table *table;
    void *values;
    struct settings_text *places; /* one a row: where its value came from */
};

/* settings_row.c: one row's names and value. */

struct settings_text setting_variable(const struct setting *row);

/* Such as "a duration from 1ms to 1s". */
struct settings_text setting_describe(const struct setting *row);

/* Checks `text` and replaces the row's field in `values`. */
MUST_USE enum hr_status setting_parse(const struct setting *row, struct bytes text, void *values,
                                      struct hr_error *err);

/* The row's value as text, or NULL if it has none. Points into `values` or `scratch`. */
const char *setting_format(const struct setting *row, const void *values,
                           struct settings_text *scratch);

/* Gives an optional row the value that says it was not given. */
void setting_mark_absent(const struct setting *row, void *values);

void setting_clear(const struct setting *row, void *values);

/* settings.c: the table. */

/* Fills in `err` as HR_INVALID_ARGUMENT, naming the nearest key or group of keys. */
void settings_explain_unknown_key(const struct settings_table *table, struct bytes key,
                                  const char *place, struct hr_error *err);

/* settings_flags.c and settings_yaml.c: the sources. */

struct settings_flags {
    const char *config_file; /* or NULL */
    enum settings_request request;
};

/* Checks the form of all flags, and reads those that are not settings. */
MUST_USE enum hr_status settings_scan_flags(const struct settings_table *table,
                                            const struct settings_input *input,
                                            struct settings_flags *out, struct hr_error *err);

MUST_USE enum hr_status settings_read_flags(struct settings_loader *loader,
                                            const struct settings_input *input,
                                            struct hr_error *err);

MUST_USE enum hr_status settings_read_yaml(struct settings_loader *loader, const char *path,
                                           struct hr_error *err);
