#include "support/settings.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/units.h"
#include "support/nearest.h"
#include "support/settings_internal.h"

enum { SHOWN_PATH_BYTES_MAX = 128 };

const struct setting *settings_find(const struct settings_table *table, struct bytes key)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (bytes_equal(key, bytes_of_text(table->rows[i].key)))
            return &table->rows[i];
    return NULL;
}

static size_t index_of(const struct settings_loader *loader, const char *key)
{
    const struct setting *row = settings_find(loader->table, bytes_of_text(key));
    assert(row != NULL);
    return (size_t)(row - loader->table->rows);
}

/* Empty for a default. */
static const char *place_of(const struct settings_loader *loader, const char *key)
{
    return loader->places[index_of(loader, key)].text;
}

enum hr_status settings_assign(struct settings_loader *loader, const struct setting *row,
                               struct bytes text, const char *place, struct hr_error *err)
{
    struct settings_text *kept = &loader->places[index_of(loader, row->key)];
    if (row->type == SETTING_LIST && kept->text[0] == '\0')
        setting_clear(row, loader->values); /* its default */
    (void)snprintf(kept->text, sizeof kept->text, "%s", place);
    enum hr_status status = setting_parse(row, text, loader->values, err);
    if (status != HR_OK)
        settings_blame(loader, row->key, err);
    return status;
}

void settings_blame(const struct settings_loader *loader, const char *key, struct hr_error *err)
{
    const char *place = place_of(loader, key);
    if (loader->table->flags_only)
        error_prefix(err, "%s", place[0] != '\0' ? place : key);
    else
        error_prefix(err, "%s%s%s", place, place[0] != '\0' ? ": " : "", key);
}

bool settings_was_given(const struct settings_loader *loader, const char *key)
{
    return place_of(loader, key)[0] != '\0';
}

static bool may_be_in_name(uint8_t c)
{
    return isalnum(c) || c == '.' || c == '_' || c == '-' || c >= 0x80;
}

struct settings_text settings_quotable(struct bytes name)
{
    struct bytes safe = {name.data, 0};
    while (safe.size < MIN(name.size, (size_t)NEAREST_NAME_BYTES_MAX) &&
           may_be_in_name(name.data[safe.size]))
        safe.size++;
    struct settings_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*s%s", BYTES_TEXT(safe),
                   safe.size < name.size ? "..." : "");
    return out;
}

void settings_explain_unknown_key(const struct settings_table *table, struct bytes key,
                                  const char *place, struct hr_error *err)
{
    struct settings_text typed = settings_quotable(key);
    struct nearest nearest = {.typed = typed.text};
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].hidden)
            continue;
        struct settings_text name;
        (void)snprintf(name.text, sizeof name.text, "%s", table->rows[i].key);
        nearest_offer(&nearest, name.text);
        nearest_offer_synonyms(&nearest, name.text, table->rows[i].synonyms);
        char *dot = strchr(name.text, '.');
        if (dot == NULL || strchr(typed.text, '.') != NULL)
            continue;
        *dot = '\0';
        if (strcmp(name.text, typed.text) != 0)
            nearest_offer(&nearest, name.text);
    }
    error_format(err, HR_INVALID_ARGUMENT, "%s: unknown key \"%s\"; %s", place, typed.text,
                 nearest_hint(&nearest, "\"", "\"").text);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The value in "NAME=value" if it has this name, else NULL. */
static const char *value_if_named(const char *entry, const char *name)
{
    return starts_with(entry, name) && entry[strlen(name)] == '=' ? entry + strlen(name) + 1 : NULL;
}

static const char *find_variable(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; name != NULL && value == NULL && *environment != NULL; environment++)
        value = value_if_named(*environment, name);
    return value;
}

/* Only a warning, because orchestrators add variables of their own, such as HEADRACE_PORT. */
static void warn_if_unknown(const struct settings_table *table, const char *entry,
                            const struct logger *logger)
{
    if (!starts_with(entry, SETTINGS_VARIABLE_PREFIX) || starts_with(entry, "HEADRACE_URL=") ||
        starts_with(entry, "HEADRACE_TEST_"))
        return;
    struct bytes name = {(const uint8_t *)entry, strcspn(entry, "=")};
    struct settings_text typed = settings_quotable(name);
    struct nearest nearest = {.typed = typed.text + strlen(SETTINGS_VARIABLE_PREFIX)};
    for (size_t i = 0; i < table->row_count; i++) {
        struct settings_text variable = setting_variable(&table->rows[i]);
        if (value_if_named(entry, variable.text) != NULL)
            return;
        if (table->rows[i].hidden)
            continue;
        const char *suffix = variable.text + strlen(SETTINGS_VARIABLE_PREFIX);
        nearest_offer(&nearest, suffix);
        nearest_offer_synonyms(&nearest, suffix, table->rows[i].synonyms);
    }
    logger_warn(logger, "ignoring the unknown variable %s; %s", typed.text,
                nearest_hint(&nearest, SETTINGS_VARIABLE_PREFIX, "").text);
}

static enum hr_status read_environment(struct settings_loader *loader,
                                       const struct settings_input *input, struct hr_error *err)
{
    bool flags_only = loader->table->flags_only;
    for (char *const *entry = input->environment; !flags_only && *entry != NULL; entry++)
        warn_if_unknown(loader->table, *entry, input->logger);

    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < loader->table->row_count; i++) {
        const struct setting *row = &loader->table->rows[i];
        struct settings_text own = setting_variable(row);
        const char *name = own.text;
        if (flags_only || find_variable(input->environment, name) == NULL)
            name = row->fallback_variable;
        const char *value = find_variable(input->environment, name);
        if (value != NULL)
            status = settings_assign(loader, row, bytes_of_text(value), name, err);
    }
    return status;
}

enum hr_status settings_load_from(const struct settings_table *table, struct settings_source source,
                                  void *values, struct hr_error *err)
{
    struct settings_loader loader = {table, values,
                                     calloc(table->row_count + 1, sizeof *loader.places)};
    if (loader.places == NULL)
        return error_no_memory(err);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        if (row->optional)
            setting_mark_absent(row, values);
        if (row->initial != NULL)
            status = settings_assign(&loader, row, bytes_of_text(row->initial), "", err);
    }
    if (status == HR_OK)
        status = source.read(&loader, source.context, err);
    if (status == HR_OK && table->finish != NULL)
        status = table->finish(&loader, values, err);
    free(loader.places);
    if (status != HR_OK)
        settings_free(table, values);
    return status;
}

struct command_sources {
    const struct settings_input *input;
    const char *config_file; /* or NULL */
};

static enum hr_status read_sources(struct settings_loader *loader, const void *context,
                                   struct hr_error *err)
{
    const struct command_sources *sources = context;
    enum hr_status status = HR_OK;
    if (sources->config_file != NULL)
        status = settings_read_yaml(loader, sources->config_file, err);
    if (status == HR_OK)
        status = read_environment(loader, sources->input, err);
    return status == HR_OK ? settings_read_flags(loader, sources->input, err) : status;
}

enum hr_status settings_load(const struct settings_table *table, const struct settings_input *input,
                             void *values, enum settings_request *request, struct hr_error *err)
{
    struct settings_flags flags;
    enum hr_status status = settings_scan_flags(table, input, &flags, err);
    if (status != HR_OK)
        return status;
    *request = flags.request;
    if (flags.request == SETTINGS_PRINT_HELP)
        return HR_OK;
    struct command_sources sources = {input, flags.config_file};
    return settings_load_from(table, (struct settings_source){read_sources, &sources}, values, err);
}

void settings_free(const struct settings_table *table, void *values)
{
    for (size_t i = 0; i < table->row_count; i++)
        setting_clear(&table->rows[i], values);
}

struct settings_text settings_place(const char *path, size_t line)
{
    size_t size = strlen(path);
    size_t cut = size > SHOWN_PATH_BYTES_MAX ? size - SHOWN_PATH_BYTES_MAX : 0;
    struct settings_text place;
    (void)snprintf(place.text, sizeof place.text, "%s%s:%zu", cut > 0 ? "..." : "", path + cut,
                   line);
    return place;
}

/* Does not ask for the size, so that a pipe works too. */
enum hr_status settings_read_file(const char *path, struct buffer *out, struct hr_error *err)
{
    if (!buffer_reserve(out, SETTINGS_FILE_BYTES_MAX + 1))
        return error_no_memory(err);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_system(err, errno, "open \"%.256s\"", path);
    out->size = fread(out->data, 1, SETTINGS_FILE_BYTES_MAX + 1, file);
    enum hr_status status = HR_OK;
    if (ferror(file))
        status = error_system(err, errno, "read \"%.256s\"", path);
    else if (out->size > SETTINGS_FILE_BYTES_MAX)
        status = error_set(err, HR_TOO_LARGE, "\"%.256s\" is larger than %s", path,
                           units_format_size(SETTINGS_FILE_BYTES_MAX).text);
    (void)fclose(file);
    return status;
}
