/* The `headrace` command: picks a subcommand from one table. */
#include "cli/commands.h"
#include "cli/connect.h"
#include "cli/serve.h"
#include "command/call.h"
#include "server/settings.h"
#include "support/nearest.h"

static int help_main(int argc, char **argv);
static int version_main(int argc, char **argv);

static const struct command *const commands[] = {
    &(const struct command){"serve", .summary = "Run the server", .main = serve_main},
    &produce_command,
    &consume_command,
    &stream_command,
    &topic_command,
    &partition_command,
    &group_command,
    &offset_command,
    &barrier_command,
    &user_command,
    &token_command,
    &client_command,
    &changes_command,
    &backup_command,
    &restore_command,
    &check_command,
    &reset_root_command,
    &(const struct command){"connect", .summary = "Run the sources and sinks of a config file",
                            .main = connect_exec},
    &(const struct command){"kafka-sync", .summary = "Copy Kafka's topics, with their offsets",
                            .main = connect_exec},
    &stats_command,
    &ping_command,
    &bench_command,
    &(const struct command){
        "help", .summary = "Explain a command, or with `help settings` the server's settings",
        .main = help_main},
    &(const struct command){"--version", .summary = "Print the version", .main = version_main},
};

/* A command's verbs, or with a NULL `parent` the commands. NULL after the last. */
static const struct command *child_of(const struct command *parent, size_t index)
{
    if (parent == NULL)
        return index < ARRAY_LENGTH(commands) ? commands[index] : NULL;
    return parent->verbs[index].name != NULL ? &parent->verbs[index] : NULL;
}

static void print_usage(const struct command *parent, FILE *out)
{
    if (parent == NULL)
        (void)fputs("Headrace is a persistent message streaming server.\n\n"
                    "Usage: headrace COMMAND [ARGUMENT]... [FLAG]...\n\n",
                    out);
    else
        (void)fprintf(out, "%s.\n\nUsage: headrace %s VERB [ARGUMENT]... [FLAG]...\n\n",
                      parent->summary, parent->name);
    const struct command *child;
    for (size_t i = 0; (child = child_of(parent, i)) != NULL; i++)
        (void)fprintf(out, "  %-11s %s\n", child->name, child->summary);

    (void)fputs("\nExamples:\n", out);
    if (parent == NULL)
        (void)fputs("  headrace serve --dev\n"
                    "  echo hello | headrace produce shop/orders\n"
                    "  headrace consume shop/orders --until end\n",
                    out);
    for (size_t i = 0; parent != NULL && (child = child_of(parent, i)) != NULL; i++)
        (void)fprintf(out, "  %.*s\n", (int)strcspn(child->examples, "\n"), child->examples);
    (void)fprintf(out, "\nEach %s explains itself with --help.\n",
                  parent == NULL ? "command" : "verb");
}

static bool is_help_flag(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Complains and returns NULL if there is none. */
static const struct command *find_child(const struct command *parent, const char *name)
{
    struct nearest nearest = {.typed = name};
    const struct command *child;
    for (size_t i = 0; (child = child_of(parent, i)) != NULL; i++) {
        if (strcmp(name, child->name) == 0)
            return child;
        nearest_offer(&nearest, child->name);
        nearest_offer_synonyms(&nearest, child->name, child->synonyms);
    }
    const char *kind = parent == NULL ? "command" : "verb";
    /* Neither a URL nor a flag's value is repeated, as it may hold a password. */
    if (command_is_url(name))
        command_complain("the server's URL must follow --url");
    else if (name[0] == '-' && (parent != NULL || nearest.distance > 2))
        command_complain("a %s must come before %.*s; see headrace help", kind,
                         (int)strcspn(name, "="), name);
    else
        command_complain("unknown %s \"%s\"; %s", kind, name,
                         nearest_hint(&nearest, "\"", "\"").text);
    return NULL;
}

/* Moves the first word that is not one of the shared flags to `words[0]`. False if there is none.
 */
static bool bring_name_forward(char **words)
{
    size_t at = 0;
    for (size_t length = 1; words[at] != NULL && length > 0; at += length)
        length = settings_flag_length(&call_shared_flags, words + at);
    char *name = words[at];
    if (name == NULL)
        return false;
    memmove(words + 1, words, at * sizeof(char *));
    words[0] = name;
    return true;
}

static int dispatch(int argc, char **argv)
{
    const struct command *command = NULL;
    char title[64] = "headrace";
    while (command == NULL || command->verbs != NULL) {
        argc--;
        if (!bring_name_forward(++argv)) {
            print_usage(command, stderr);
            return COMMAND_USAGE;
        }
        if (is_help_flag(argv[0])) {
            print_usage(command, stdout);
            return COMMAND_OK;
        }
        command = find_child(command, argv[0]);
        if (command == NULL)
            return COMMAND_USAGE;
        size_t used = strlen(title);
        (void)snprintf(title + used, sizeof title - used, " %s", command->name);
    }
    return command->main != NULL ? command->main(argc, argv)
                                 : call_main(command, title, argc, argv);
}

static int help_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "settings") == 0) {
        server_settings_print_page(stdout);
        return COMMAND_OK;
    }
    char flag[] = "--help";
    char *words[5] = {argv[0]};
    int count = 1;
    for (; count < MIN(argc, 3) && argv[count][0] != '-'; count++)
        words[count] = argv[count];
    words[count] = flag;
    return dispatch(count + 1, words);
}

static int version_main(int argc, char **argv)
{
    if (argc > 1) {
        command_complain("%s takes no arguments", argv[0]);
        return COMMAND_USAGE;
    }
    (void)puts("headrace " HEADRACE_VERSION);
    return COMMAND_OK;
}

int main(int argc, char **argv)
{
    return command_run_process(dispatch, argc, argv);
}
