/* Settings from the command line. getopt_long() keeps global state and accepts abbreviations,
 * which every new setting could break, so it is not used. */
#include "support/settings_internal.h"

#include "support/nearest.h"

enum flag_kind { FLAG_CONFIG, FLAG_SET, FLAG_PRINT_CONFIG, FLAG_HELP, FLAG_SETTING };

static const char *const own_flags[FLAG_SETTING] = {"--config", "--set", "--print-config",
                                                    "--help"};

struct flag {
    enum flag_kind kind;
    struct settings_text name;
    const struct setting *row; /* for FLAG_SET and FLAG_SETTING */
    const char *value;
};

/* Finds out what `flag->name` means. */
static enum hr_status identify(const struct settings_table *table, struct flag *flag,
                               struct hr_error *err)
{
    struct nearest nearest = {.typed = flag->name.text};
    for (flag->kind = FLAG_CONFIG; flag->kind < FLAG_SETTING; flag->kind++) {
        if (table->flags_only && flag->kind != FLAG_HELP)
            continue;
        if (strcmp(flag->name.text, own_flags[flag->kind]) == 0)
            return HR_OK;
        nearest_offer(&nearest, own_flags[flag->kind]);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        flag->row = &table->rows[i];
        struct settings_text name = setting_flag(flag->row);
        const char letter[] = {'-', flag->row->letter, '\0'};
        if (strcmp(flag->name.text, name.text) == 0 ||
            (flag->row->letter != '\0' && strcmp(flag->name.text, letter) == 0))
            return HR_OK;
        if (flag->row->hidden)
            continue;
        nearest_offer(&nearest, name.text);
        nearest_offer_synonyms(&nearest, name.text, flag->row->synonyms);
    }
    return error_set(err, HR_INVALID_ARGUMENT, "unknown flag %s; %s", flag->name.text,
                     nearest_hint(&nearest, "", "").text);
}

/* Splits the value of --set into a row and its value. */
static enum hr_status split_assignment(const struct settings_table *table, struct flag *flag,
                                       struct hr_error *err)
{
    struct bytes key = {(const uint8_t *)flag->value, strcspn(flag->value, "=")};
    if (flag->value[key.size] != '=')
        return error_set(err, HR_INVALID_ARGUMENT, "--set: expected KEY=VALUE, with no spaces");
    flag->value += key.size + 1;
    flag->row = settings_find(table, key);
    if (flag->row != NULL)
        return HR_OK;
    settings_explain_unknown_key(table, key, "--set", err);
    return HR_INVALID_ARGUMENT;
}

/* Replaces `flag`, which holds the previous one or zeros, with the one at `*cursor`. */
static enum hr_status take_flag(const struct settings_table *table, char *const **cursor,
                                struct flag *flag, struct hr_error *err)
{
    const char *word = *(*cursor)++;
    if (word[0] != '-' && flag->row != NULL && flag->row->secret)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "unexpected argument after the value of %s; quote a value that has spaces",
                         flag->row->key);
    if (word[0] != '-')
        return error_set(err, HR_INVALID_ARGUMENT, "unexpected argument \"%s\"; see %s --help",
                         settings_quotable(bytes_of_text(word)).text, table->command);

    struct bytes name = {(const uint8_t *)word, strcspn(word, "=")};
    const char *value = word[name.size] == '=' ? word + name.size + 1 : NULL;
    /* As in -p3, or -K= for the separator "=". */
    if (table->flags_only && word[1] != '-' && strlen(word) > 2) {
        name.size = 2;
        value = word + 2 + (word[2] == '=' && word[3] != '\0');
    }
    *flag = (struct flag){.name = settings_quotable(name), .value = value};
    enum hr_status status = identify(table, flag, err);
    if (status != HR_OK)
        return status;

    if (flag->kind == FLAG_PRINT_CONFIG || flag->kind == FLAG_HELP)
        return flag->value == NULL
                   ? HR_OK
                   : error_set(err, HR_INVALID_ARGUMENT, "%s takes no value", flag->name.text);
    if (flag->value == NULL && flag->kind == FLAG_SETTING && flag->row->type == SETTING_BOOL)
        flag->value = "true";
    if (flag->value == NULL && **cursor != NULL && strncmp(**cursor, "--", 2) != 0)
        flag->value = *(*cursor)++;
    if (flag->value == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "%s needs a value", flag->name.text);
    return flag->kind == FLAG_SET ? split_assignment(table, flag, err) : HR_OK;
}

size_t settings_flag_length(const struct settings_table *table, char *const *words)
{
    char *const *cursor = words;
    struct flag flag = {0};
    bool found = take_flag(table, &cursor, &flag, NULL) == HR_OK && flag.kind == FLAG_SETTING;
    return found ? (size_t)(cursor - words) : 0;
}

/* Moves the operands at `*cursor` to `*operands`, unless that is NULL. Returns whether a flag
 * follows. */
static bool take_operands(char *const **cursor, const char ***operands)
{
    bool flags_ended = false;
    for (; *operands != NULL && **cursor != NULL; ++*cursor) {
        const char *word = **cursor;
        if (!flags_ended && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (flags_ended || word[0] != '-' || word[1] == '\0')
            *(*operands)++ = word;
        else
            break;
    }
    if (*operands != NULL)
        **operands = NULL;
    return **cursor != NULL;
}

enum hr_status settings_scan_flags(const struct settings_table *table,
                                   const struct settings_input *input, struct settings_flags *out,
                                   struct hr_error *err)
{
    *out = (struct settings_flags){.request = SETTINGS_PRINT_HELP};
    /* Whoever asks for help gets it, whatever else is wrong. */
    for (char *const *word = input->arguments; *word != NULL && strcmp(*word, "--") != 0; word++)
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            return HR_OK;

    out->request = SETTINGS_RUN;
    struct flag flag = {0};
    char *const *arguments = input->arguments;
    const char **operands = input->operands;
    while (take_operands(&arguments, &operands)) {
        enum hr_status status = take_flag(table, &arguments, &flag, err);
        if (status != HR_OK)
            return status;
        if (flag.kind == FLAG_CONFIG && out->config_file != NULL)
            return error_set(err, HR_INVALID_ARGUMENT, "--config may be given only once");
        if (flag.kind == FLAG_CONFIG)
            out->config_file = flag.value;
        if (flag.kind == FLAG_PRINT_CONFIG)
            out->request = SETTINGS_PRINT_CONFIG;
    }
    return HR_OK;
}

enum hr_status settings_read_flags(struct settings_loader *loader,
                                   const struct settings_input *input, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    struct flag flag = {0};
    char *const *arguments = input->arguments;
    const char **operands = input->operands;
    while (status == HR_OK && take_operands(&arguments, &operands)) {
        status = take_flag(loader->table, &arguments, &flag, err);
        if (status == HR_OK && flag.row != NULL)
            status =
                settings_assign(loader, flag.row, bytes_of_text(flag.value), flag.name.text, err);
    }
    return status;
}
