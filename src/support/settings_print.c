/* A settings table as help, as a reference page, and as YAML. */
#include "support/settings_internal.h"

#include <yaml.h>

enum { HELP_INDENT = 8, HELP_COLUMNS = 80 };

/* Ends the current line, then writes an indented paragraph. */
static void print_wrapped(const char *text, FILE *out)
{
    for (size_t column = HELP_COLUMNS; *text != '\0';) {
        size_t size = strcspn(text, " ");
        if (column + 1 + size > HELP_COLUMNS) {
            (void)fprintf(out, "\n%*s", HELP_INDENT - 1, "");
            column = HELP_INDENT - 1;
        }
        (void)fprintf(out, " %.*s", (int)size, text);
        column += 1 + size;
        text += size + (text[size] == ' ');
    }
    (void)fputs("\n", out);
}

static void print_row_help(const struct setting *row, bool with_key, FILE *out)
{
    static const char *const value_names[] = {
        [SETTING_BOOL] = "",     [SETTING_TEXT] = "TEXT", [SETTING_CHOICE] = "",
        [SETTING_COUNT] = "N",   [SETTING_SIZE] = "SIZE", [SETTING_DURATION] = "DURATION",
        [SETTING_LIST] = "TEXT",
    };
    const char *value_name = row->value_name != NULL ? row->value_name : value_names[row->type];
    (void)fputs("  ", out);
    if (row->letter != '\0')
        (void)fprintf(out, "-%c, ", row->letter);
    (void)fprintf(out, "%s%s%s", setting_flag(row).text, row->type != SETTING_BOOL ? " " : "",
                  value_name);
    for (size_t i = 0; row->type == SETTING_CHOICE && row->choices[i] != NULL; i++)
        (void)fprintf(out, "%s%s", i > 0 ? "|" : "", row->choices[i]);
    if (row->unlimited)
        (void)fputs("|unlimited", out);
    if (row->initial != NULL)
        (void)fprintf(out, "  [%s: %s]", with_key ? row->key : "default", row->initial);
    else if (with_key)
        (void)fprintf(out, "  [%s]", row->key);
    else if (row->type == SETTING_LIST)
        (void)fputs("  [may be repeated]", out);
    print_wrapped(row->help, out);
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
        print_wrapped(row->help, out);
    }
}

void settings_print_help(const struct settings_table *table, FILE *out)
{
    (void)fprintf(out, "%s\n\nUsage: %s [FLAG]...\n\n", table->summary, table->command);
    (void)fputs("  --config FILE     Read settings from a YAML file.\n"
                "  --set KEY=VALUE   Set a setting by its key.\n"
                "  --print-config    Print the settings in effect, without secrets, and exit.\n"
                "  -h, --help        Print this help and exit.\n"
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
