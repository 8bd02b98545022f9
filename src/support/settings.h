/* A command's settings, described once in a table. Its flags, environment variables, YAML keys,
 * `--help` and reference page all come from that table.
 *
 * The key "storage.min_free" is also the flag --storage-min-free and the variable
 * HEADRACE_STORAGE_MIN_FREE. Flags beat the environment, which beats the file, which beats the
 * defaults. No message or printed text ever holds the value of a secret. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "support/logger.h"

/* Each comment gives the type of the field that receives the value. */
enum setting_type {
    SETTING_BOOL,     /* bool */
    SETTING_TEXT,     /* char *, from malloc: UTF-8, not empty, no control characters */
    SETTING_CHOICE,   /* unsigned: an index into `choices` */
    SETTING_COUNT,    /* uint64_t */
    SETTING_SIZE,     /* uint64_t, in bytes */
    SETTING_DURATION, /* uint64_t, in microseconds */
    SETTING_LIST,     /* struct settings_list: a text for each time that the flag is given */
};

struct settings_list {
    char **items;
    size_t count, capacity;
};

/* What an `optional` number or choice holds unless it is given. */
#define SETTING_NO_NUMBER UINT64_MAX
#define SETTING_NO_CHOICE UINT_MAX

struct setting {
    const char *key;
    size_t offset;       /* of its field, in the command's own struct */
    const char *initial; /* the default, as a user would write it; NULL leaves the field zero */
    const char *help;    /* whole sentences */
    uint64_t min, max;   /* of a number, or of a text's bytes; a `max` of 0 sets no limit */
    const char *const *choices;    /* ends with NULL */
    const char *const *synonyms;   /* refused, but with this key as the hint; ends with NULL */
    const char *value_name;        /* stands for a text in the help, such as "DIR" */
    const char *fallback_variable; /* read when the setting's own variable is not set */
    enum setting_type type;
    char letter; /* of its short flag, such as -p */
    bool secret;
    bool optional;  /* a number or choice for which 0 is a value like any other */
    bool unlimited; /* a number that takes the word "unlimited", as UINT64_MAX */
    bool verbatim;  /* a text that may hold any byte */
    bool path;      /* a text that names a file or directory */
    bool several;   /* a text of values between commas, which YAML may give as a list */
    bool pairs;     /* a list of KEY=VALUE, which a connector's config gives as a map */
    bool required;  /* in a connector's config */
    bool hidden;    /* accepted, but never listed or suggested */
};

/* A name, a place or a phrase, short enough that a few fit in one error message. */
struct settings_text {
    char text[160];
};

/* Such as "--storage-min-free". */
struct settings_text setting_flag(const struct setting *row);

/* What follows that flag, such as "SIZE" or "info|warn"; empty if nothing does. */
struct settings_text setting_operand(const struct setting *row);

/* A load in progress. It knows where each value came from. */
struct settings_loader;

struct settings_table {
    const char *command; /* "headrace serve" */
    const char *summary;
    const struct setting *rows;
    size_t row_count;
    /* Optional. Checks and completes `values` once every source has been read. */
    enum hr_status (*finish)(const struct settings_loader *loader, void *values,
                             struct hr_error *err);
    /* For a command that does one thing and ends: there is no --config, --set or --print-config,
     * and of the environment only each `fallback_variable` is read. Lists and optional rows need
     * this, as they have no form in YAML. */
    bool flags_only;
};

struct settings_input {
    char *const *arguments;      /* those after the command's name; ends with NULL */
    char *const *environment;    /* "NAME=value"; ends with NULL */
    const struct logger *logger; /* hears of unknown variables */
    /* NULL refuses operands. Else it has room for all of `arguments`, and receives those that are
     * no flags or follow "--", and then NULL. */
    const char **operands;
};

enum settings_request {
    SETTINGS_RUN,
    SETTINGS_PRINT_CONFIG,
    SETTINGS_PRINT_HELP, /* nothing was loaded */
};

/* `values` must be zeroed. On success the caller frees it with settings_free(); on failure it
 * holds nothing. Any failure but HR_NO_MEMORY is the user's to correct. */
MUST_USE enum hr_status settings_load(const struct settings_table *table,
                                      const struct settings_input *input, void *values,
                                      enum settings_request *request, struct hr_error *err);

/* Frees the texts in `values`, wiping them first. */
void settings_free(const struct settings_table *table, void *values);

/* For `finish`: turns "cause" into "PLACE: KEY: cause", with the place that set `key`. */
void settings_blame(const struct settings_loader *loader, const char *key, struct hr_error *err);

/* For `finish`: whether a flag, a variable or the file set `key`, even if to its default. */
bool settings_was_given(const struct settings_loader *loader, const char *key);

/* How many words, from the first, make up one of the table's flags and its value; or 0. */
size_t settings_flag_length(const struct settings_table *table, char *const *words);

/* Describes --config, --set and --print-config, which a table has unless it is `flags_only`. */
extern const struct settings_table settings_own_flags;

/* These leave it to the caller to check `out` for a failed write. */
void settings_print_flags(const struct settings_table *table, FILE *out);
void settings_print_keys(const struct settings_table *table, FILE *out); /* as a file has them */
void settings_print_help(const struct settings_table *table, FILE *out);
void settings_print_markdown(const struct settings_table *table, FILE *out);
void settings_print_template(const struct settings_table *table, FILE *out); /* all in comments */

/* YAML that loads back to the same values, but for secrets. */
MUST_USE enum hr_status settings_print_config(const struct settings_table *table,
                                              const void *values, FILE *out, struct hr_error *err);
