#include "command/completion.h"

#include "command/call.h"

enum { TABLE_COUNT = 3 };

/* Where the finished words have led. */
struct place {
    const struct command *command; /* NULL before its name */
    const struct setting *pending; /* the flag that the next word is the value of */
    bool follows_help, has_operands, flags_ended;
};

struct tables {
    struct settings_table items[TABLE_COUNT];
};

static struct tables flags_of(const struct command *command)
{
    if (command == NULL || command->verbs != NULL)
        return (struct tables){{call_shared_flags}};
    struct tables tables = {{call_own_flags_of(command), call_shared_flags_of(command)}};
    if (!tables.items[0].flags_only)
        tables.items[2] = settings_own_flags;
    return tables;
}

/* The row of a word such as --key, --key=VALUE or -k; or NULL. */
static const struct setting *find_flag(const struct command *command, const char *word)
{
    struct tables tables = flags_of(command);
    struct bytes name = {(const uint8_t *)word, strcspn(word, "=")};
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        for (size_t j = 0; j < tables.items[i].row_count; j++) {
            const struct setting *row = &tables.items[i].rows[j];
            if (bytes_equal(name, bytes_of_text(setting_flag(row).text)) ||
                (name.size == 2 && word[1] == row->letter))
                return row;
        }
    }
    return NULL;
}

static const struct command *find_child(command_tree *tree, const struct command *parent,
                                        const char *name)
{
    const struct command *child;
    for (size_t i = 0; (child = tree(parent, i)) != NULL; i++)
        if (strcmp(child->name, name) == 0)
            break;
    return child;
}

static void advance(command_tree *tree, struct place *place, const char *word)
{
    if (place->pending != NULL) {
        place->pending = NULL;
    } else if (!place->flags_ended && word[0] == '-' && word[1] != '\0') {
        const struct setting *row = find_flag(place->command, word);
        if (row != NULL && row->type != SETTING_BOOL && strchr(word, '=') == NULL)
            place->pending = row;
        place->flags_ended = strcmp(word, "--") == 0;
    } else if (place->command == NULL && strcmp(word, "help") == 0) {
        place->follows_help = true;
    } else if (!place->has_operands) {
        const struct command *child = find_child(tree, place->command, word);
        if (child == NULL)
            place->has_operands = true;
        else
            place->command = child;
    }
}

/* The first `kept` bytes of `typed` come before the candidate, as in --flag=. */
static void offer(const char *typed, size_t kept, const char *candidate, const char *description)
{
    if (strncmp(candidate, typed + kept, strlen(typed + kept)) != 0)
        return;
    (void)printf("%.*s%s", (int)kept, typed, candidate);
    if (description != NULL) {
        const char *end = strstr(description, ". ");
        size_t size = end != NULL ? (size_t)(end - description) : strlen(description);
        (void)printf("\t%.*s", (int)size - (description[size - 1] == '.'), description);
    }
    (void)putchar('\n');
}

static void offer_each(const char *typed, size_t kept, const char *const *candidates)
{
    for (; candidates != NULL && *candidates != NULL; candidates++)
        offer(typed, kept, *candidates, NULL);
}

/* `form` is from a synopsis. */
static void offer_files_for(const char *form)
{
    static const char *const paths[] = {"FILE", "DIR", "CONFIG", "BACKUP"};
    bool is_path = false;
    for (size_t i = 0; form != NULL && i < ARRAY_LENGTH(paths); i++)
        is_path |= strstr(form, paths[i]) != NULL;
    if (is_path)
        (void)puts(COMPLETION_FILES);
}

static void offer_values(const struct setting *row, const char *typed, size_t kept)
{
    if (row == NULL)
        return;
    offer_each(typed, kept, row->choices);
    if (row->unlimited)
        offer(typed, kept, "unlimited", NULL);
    offer_files_for(row->value_name);
}

static void offer_flags(const struct command *command, const char *typed)
{
    struct tables tables = flags_of(command);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        for (size_t j = 0; j < tables.items[i].row_count; j++) {
            const struct setting *row = &tables.items[i].rows[j];
            if (!row->hidden)
                offer(typed, 0, setting_flag(row).text, row->help);
        }
    }
    offer(typed, 0, "--help", "Explain the command");
}

static void offer_words(command_tree *tree, const struct place *place, const char *typed)
{
    const struct command *command = place->command;
    if (command == NULL && place->follows_help)
        command = find_child(tree, NULL, "help");
    if (command != NULL && !place->follows_help)
        offer_files_for(command->operands);
    if (place->has_operands)
        return;
    if (command != NULL)
        offer_each(typed, 0, command->choices);
    const struct command *child;
    for (size_t i = 0; (child = tree(place->command, i)) != NULL; i++)
        if (child->name[0] != '-' || typed[0] == '-')
            offer(typed, 0, child->name, child->summary);
}

bool completion_print(command_tree *tree, char *const *words)
{
    struct place place = {0};
    for (; words[1] != NULL; words++)
        advance(tree, &place, *words);
    if (place.command != NULL && place.command->is_elsewhere)
        return false;

    const char *typed = *words;
    const char *equals = strchr(typed, '=');
    if (place.pending != NULL) {
        offer_values(place.pending, typed, 0);
    } else if (place.flags_ended || typed[0] != '-') {
        offer_words(tree, &place, typed);
    } else if (equals != NULL) {
        offer_values(find_flag(place.command, typed), typed, (size_t)(equals + 1 - typed));
    } else {
        offer_flags(place.command, typed);
        if (place.command == NULL) /* for --version */
            offer_words(tree, &place, typed);
    }
    return true;
}
