/* One row of a settings table: its names, and its value to and from text. */
#include "support/settings_internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

enum { QUOTED_BYTES_MAX = 64 };

static void append(struct settings_text *out, const char *first, const char *second)
{
    size_t used = strlen(out->text);
    (void)snprintf(out->text + used, sizeof out->text - used, "%s%s", first, second);
}

struct settings_text setting_flag(const struct setting *row)
{
    struct settings_text flag = {""};
    append(&flag, "--", row->key);
    for (char *c = flag.text; *c != '\0'; c++)
        if (*c == '.' || *c == '_')
            *c = '-';
    return flag;
}

struct settings_text setting_operand(const struct setting *row)
{
    static const char *const names[] = {
        [SETTING_BOOL] = "",     [SETTING_TEXT] = "TEXT", [SETTING_CHOICE] = "",
        [SETTING_COUNT] = "N",   [SETTING_SIZE] = "SIZE", [SETTING_DURATION] = "DURATION",
        [SETTING_LIST] = "TEXT",
    };
    struct settings_text operand = {""};
    append(&operand, "", row->value_name != NULL ? row->value_name : names[row->type]);
    for (size_t i = 0; row->type == SETTING_CHOICE && row->choices[i] != NULL; i++)
        append(&operand, i > 0 ? "|" : "", row->choices[i]);
    if (row->unlimited)
        append(&operand, "|", "unlimited");
    return operand;
}

struct settings_text setting_variable(const struct setting *row)
{
    struct settings_text variable = {""};
    append(&variable, SETTINGS_VARIABLE_PREFIX, row->key);
    for (char *c = variable.text; *c != '\0'; c++)
        *c = (char)(*c == '.' ? '_' : toupper((unsigned char)*c));
    return variable;
}

static struct units_text format_number(enum setting_type type, uint64_t number)
{
    if (type == SETTING_SIZE)
        return units_format_size(number);
    if (type == SETTING_DURATION)
        return units_format_duration(number);
    struct units_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64, number);
    return out;
}

struct settings_text setting_describe(const struct setting *row)
{
    static const char *const nouns[] = {
        [SETTING_BOOL] = "true or false",
        [SETTING_TEXT] = "text",
        [SETTING_CHOICE] = "",
        [SETTING_COUNT] = "a whole number",
        [SETTING_SIZE] = "a size",
        [SETTING_DURATION] = "a duration",
        [SETTING_LIST] = "text",
    };
    struct settings_text out = {""};
    append(&out, nouns[row->type], "");
    for (size_t i = 0; row->type == SETTING_CHOICE && row->choices[i] != NULL; i++) {
        const char *separator = row->choices[i + 1] == NULL ? " or " : ", ";
        append(&out, i == 0 ? "" : separator, row->choices[i]);
    }
    struct units_text min = format_number(row->type, row->min);
    struct units_text max = format_number(row->type, row->max);
    if (row->max > 0) {
        append(&out, row->type == SETTING_TEXT ? " of " : " from ", min.text);
        append(&out, " to ", max.text);
    } else if (row->min > 0) {
        append(&out, " of at least ", min.text);
    }
    if (row->type == SETTING_TEXT && (row->min > 0 || row->max > 0))
        append(&out, " bytes", "");
    if (row->unlimited)
        append(&out, ", or unlimited", "");
    return out;
}

static bool in_range(const struct setting *row, uint64_t number)
{
    return number >= row->min && (row->max == 0 || number <= row->max);
}

static bool is_word(struct bytes text, const char *word)
{
    return strlen(word) == text.size && strncasecmp(word, (const char *)text.data, text.size) == 0;
}

static enum hr_status refuse(const struct setting *row, struct bytes text, const char *hint,
                             struct hr_error *err)
{
    struct settings_text expected = setting_describe(row);
    /* The value would look right. */
    if (row->type != SETTING_TEXT && memmem(text.data, text.size, "\u00a0", 2) != NULL)
        hint = "; it holds a no-break space";
    if (row->secret)
        return error_set(err, HR_INVALID_ARGUMENT, "expected %s%s", expected.text, hint);
    struct bytes quoted = {text.data, MIN(text.size, (size_t)QUOTED_BYTES_MAX)};
    return error_set(err, HR_INVALID_ARGUMENT, "expected %s, not \"%.*s%s\"%s", expected.text,
                     BYTES_TEXT(quoted), quoted.size < text.size ? "..." : "", hint);
}

static enum hr_status parse_number(const struct setting *row, struct bytes text, uint64_t *out,
                                   struct hr_error *err)
{
    if (row->unlimited && is_word(text, "unlimited")) {
        *out = UINT64_MAX;
        return HR_OK;
    }
    uint64_t number = 0;
    if (row->type == SETTING_SIZE && !units_parse_size(text, &number))
        return refuse(row, text, "; sizes look like 4096, 10MB or 1.5GiB", err);
    if (row->type == SETTING_DURATION && !units_parse_duration(text, &number))
        return refuse(row, text,
                      text.data[text.size - 1] == 'M'
                          ? "; M is ambiguous: write min or months"
                          : "; durations look like 250ms, 30s, 5min or 7d",
                      err);
    if ((row->type == SETTING_COUNT && !units_parse_count(text, &number)) || !in_range(row, number))
        return refuse(row, text, "", err);
    *out = number;
    return HR_OK;
}

static enum hr_status parse_choice(const struct setting *row, struct bytes text, unsigned *out,
                                   struct hr_error *err)
{
    for (unsigned i = 0; row->choices[i] != NULL; i++) {
        if (is_word(text, row->choices[i])) {
            *out = i;
            return HR_OK;
        }
    }
    return refuse(row, text, "", err);
}

static void replace_text(char **field, char *text)
{
    if (*field != NULL)
        explicit_bzero(*field, strlen(*field));
    free(*field);
    *field = text;
}

static enum hr_status parse_text(const struct setting *row, struct bytes text, char **out,
                                 struct hr_error *err)
{
    if (!in_range(row, text.size))
        return refuse(row, text, "", err);
    /* Only a shell expands it, and not in a file, in quotes or after "--flag=". */
    if (row->path && text.data[0] == '~')
        return error_set(
            err, HR_INVALID_ARGUMENT,
            "a leading ~ is not expanded; write the full path, such as /home/NAME/..., "
            "or put ./ before a name that starts with ~");
    char *copy = strndup((const char *)text.data, text.size);
    if (copy == NULL)
        return error_no_memory(err);
    replace_text(out, copy);
    return HR_OK;
}

static enum hr_status parse_item(const struct setting *row, struct bytes text,
                                 struct settings_list *list, struct hr_error *err)
{
    if (!array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(char *)))
        return error_no_memory(err);
    enum hr_status status = parse_text(row, text, &list->items[list->count], err);
    list->count += status == HR_OK;
    return status;
}

enum hr_status setting_parse(const struct setting *row, struct bytes text, void *values,
                             struct hr_error *err)
{
    /* An empty value is most often a shell variable that was not set. Taking it for "none" would
     * quietly turn off such things as TLS. */
    if (text.size == 0)
        return error_set(err, HR_INVALID_ARGUMENT, "has no value; give one or leave it out");
    if (!row->verbatim && !text_is_utf8(text))
        return error_set(err, HR_INVALID_ARGUMENT, "the value is not UTF-8");
    for (size_t i = 0; !row->verbatim && i < text.size; i++)
        if (iscntrl(text.data[i]))
            return error_set(err, HR_INVALID_ARGUMENT,
                             "the value holds a line break or another control character");

    void *field = (char *)values + row->offset;
    switch (row->type) {
    case SETTING_BOOL:
        return units_parse_bool(text, field) ? HR_OK : refuse(row, text, "", err);
    case SETTING_TEXT:
        return parse_text(row, text, field, err);
    case SETTING_CHOICE:
        return parse_choice(row, text, field, err);
    case SETTING_LIST:
        return parse_item(row, text, field, err);
    default:
        return parse_number(row, text, field, err);
    }
}

const char *setting_format(const struct setting *row, const void *values,
                           struct settings_text *scratch)
{
    const void *field = (const char *)values + row->offset;
    switch (row->type) {
    case SETTING_BOOL:
        return *(const bool *)field ? "true" : "false";
    case SETTING_TEXT:
        return *(char *const *)field;
    case SETTING_CHOICE:
        return row->choices[*(const unsigned *)field];
    default:
        *scratch = (struct settings_text){""};
        append(scratch, format_number(row->type, *(const uint64_t *)field).text, "");
        return scratch->text;
    }
}

void setting_mark_absent(const struct setting *row, void *values)
{
    void *field = (char *)values + row->offset;
    if (row->type == SETTING_CHOICE)
        *(unsigned *)field = SETTING_NO_CHOICE;
    else
        *(uint64_t *)field = SETTING_NO_NUMBER;
}

void setting_clear(const struct setting *row, void *values)
{
    void *field = (char *)values + row->offset;
    if (row->type == SETTING_TEXT)
        replace_text(field, NULL);
    if (row->type != SETTING_LIST)
        return;
    struct settings_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        replace_text(&list->items[i], NULL);
    free(list->items);
    *list = (struct settings_list){0};
}
