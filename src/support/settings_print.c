/* A settings table as help, as a reference page, as a file to fill in, and as YAML. */
#include "support/settings_internal.h"

#include <yaml.h>

enum { HELP_COLUMNS = 80 };

#define HELP_MARGIN "       "

/* clang-format off */
static const struct setting own_rows[] = {
    {"config", .type = SETTING_TEXT, .value_name = "FILE",
     .help = "Read settings from a YAML file."},
    {"set", .type = SETTING_TEXT, .value_name = "KEY=VALUE", .help = "Set a setting by its key."},
    {"print_config", .type = SETTING_BOOL,
     .help = "Print the settings in effect, without secrets, and exit."},
};
/* clang-format on */

const struct settings_table settings_own_flags = {
    .rows = own_rows, .row_count = ARRAY_LENGTH(own_rows), .flags_only = true};

/* Ends the current line, then writes a paragraph whose lines start with `margin` and a space. */
static void print_wrapped(const char *margin, const char *text, FILE *out)
{
    for (size_t column = HELP_COLUMNS; *text != '\0';) {
        size_t size = strcspn(text, " ");
        if (column + 1 + size > HELP_COLUMNS) {
            (void)fprintf(out, "\n%s", margin);
            column = strlen(margin);
        }
        (void)fprintf(out, " %.*s", (int)size, text);
        column += 1 + size;
        text += size + (text[size] == ' ');
    }
    (void)fputs("\n", out);
}

static void print_row_help(const struct setting *row, bool with_key, FILE *out)
{
    (void)fputs("  ", out);
    if (row->letter != '\0')
        (void)fprintf(out, "-%c, ", row->letter);
    (void)fprintf(out, "%s%s%s", setting_flag(row).text, row->type != SETTING_BOOL ? " " : "",
                  setting_operand(row).text);
    if (row->initial != NULL)
        (void)fprintf(out, "  [%s: %s]", with_key ? row->key : "default", row->initial);
    else if (with_key)
        (void)fprintf(out, "  [%s]", row->key);
    else if (row->type == SETTING_LIST)
        (void)fputs("  [may be repeated]", out);
    print_wrapped(HELP_MARGIN, row->help, out);
}

void settings_print_flags(const struct settings_table *table, FILE *out)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (!table->rows[i].hidden)
            print_row_help(&table->rows[i], !table->flags_only, out);
}

void settings_print_keys(const struct settings_table *table, FILE *out)
{
    for (size_t i = 0; i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        if (row->hidden)
            continue;
        (void)fprintf(out, "  %s: ", row->key);
        if (row->type == SETTING_LIST)
            (void)fputs(row->pairs ? "a map" : "a list", out);
        else
            (void)fputs(setting_describe(row).text, out);
        if (row->initial != NULL)
            (void)fprintf(out, "  [default: %s]", row->initial);
        if (row->required)
            (void)fputs("  [required]", out);
        print_wrapped(HELP_MARGIN, row->help, out);
    }
}

void settings_print_help(const struct settings_table *table, FILE *out)
{
    (void)fprintf(out, "%s\n\nUsage: %s [FLAG]...\n\n", table->summary, table->command);
    for (const struct setting *row = own_rows; row < own_rows + ARRAY_LENGTH(own_rows); row++) {
        struct settings_text flag = setting_flag(row);
        (void)fprintf(out, "  %s %-*s%s\n", flag.text, 17 - (int)strlen(flag.text),
                      setting_operand(row).text, row->help);
    }
    (void)fputs("  -h, --help        Print this help and exit.\n"
                "\n"
                "Settings, each with its [key: default]:\n\n",
                out);
    settings_print_flags(table, out);
    (void)fputs("\n"
                "The key a.b is also the variable " SETTINGS_VARIABLE_PREFIX
                "A_B. Flags beat variables, which\n"
                "beat the file. A SIZE looks like 10MB or 1.5GiB, a DURATION like 250ms or 7d.\n",
                out);
}

void settings_print_markdown(const struct settings_table *table, FILE *out)
{
    (void)fputs("| Key | Default | Value | Meaning |\n|---|---|---|---|\n", out);
    for (size_t i = 0; i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        if (row->hidden)
            continue;
        const char *tick = row->initial != NULL ? "`" : "";
        (void)fprintf(out, "| `%s` | %s%s%s | %s | %s", row->key, tick,
                      row->initial != NULL ? row->initial : "none", tick,
                      setting_describe(row).text, row->help);
        if (row->fallback_variable != NULL)
            (void)fprintf(out, " `%s` is read if `%s` is not set.", row->fallback_variable,
                          setting_variable(row).text);
        (void)fputs(" |\n", out);
    }
}

void settings_print_template(const struct settings_table *table, FILE *out)
{
    (void)fprintf(
        out,
        "# Settings for `%s --config FILE`, each with its default. To change\n"
        "# one, remove its #. The key a.b is also the variable " SETTINGS_VARIABLE_PREFIX
        "A_B, which\n"
        "# beats this file. A size looks like 10MB or 1.5GiB, a duration like 250ms or 7d.\n",
        table->command);
    for (size_t i = 0; i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        if (row->hidden)
            continue;
        print_wrapped("#", row->help, out);
        if (row->type != SETTING_TEXT && row->type != SETTING_BOOL)
            (void)fprintf(out, "# Takes %s.\n", setting_describe(row).text);
        (void)fprintf(out, "#%s:%s%s\n", row->key, row->initial != NULL ? " " : "",
                      row->initial != NULL ? row->initial : "");
    }
}

static bool add_pair(yaml_document_t *document, int map, const struct setting *row,
                     const char *text)
{
    /* In quotes, no reader can take a text for a number, a boolean or null. */
    yaml_scalar_style_t style =
        row->type == SETTING_TEXT ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE;
    int key = yaml_document_add_scalar(document, NULL, (const yaml_char_t *)row->key, -1,
                                       YAML_PLAIN_SCALAR_STYLE);
    int value = yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
    return key != 0 && value != 0 && yaml_document_append_mapping_pair(document, map, key, value);
}

static bool build_document(const struct settings_table *table, const void *values,
                           yaml_document_t *out)
{
    if (!yaml_document_initialize(out, NULL, NULL, NULL, 1, 1))
        return false;
    int map = yaml_document_add_mapping(out, NULL, YAML_BLOCK_MAPPING_STYLE);
    bool built = map != 0;
    for (size_t i = 0; built && i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        struct settings_text scratch;
        const char *text = setting_format(row, values, &scratch);
        if (text != NULL && !row->hidden && !row->secret)
            built = add_pair(out, map, row, text);
    }
    if (!built)
        yaml_document_delete(out);
    return built;
}

enum hr_status settings_print_config(const struct settings_table *table, const void *values,
                                     FILE *out, struct hr_error *err)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return error_no_memory(err);
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_document_t document; /* the emitter frees it */
    bool done = build_document(table, values, &document) && yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
    if (!done && !ferror(out))
        return error_no_memory(err);

    /* As comments, so that a placeholder can never be loaded as a password. */
    for (size_t i = 0; i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        struct settings_text scratch;
        bool is_set = setting_format(row, values, &scratch) != NULL;
        if (!row->hidden && (row->secret || !is_set))
            (void)fprintf(out, "# %s is %s\n", row->key, is_set ? "set, and hidden" : "not set");
    }
    return HR_OK;
}
