/* The `headrace` command: picks a subcommand from one table. */
#include "cli/commands.h"
#include "cli/connect.h"
#include "cli/serve.h"
#include "cli/shells.h"
#include "command/call.h"
#include "command/completion.h"
#include "command/manual.h"
#include "server/settings.h"
#include "support/nearest.h"

static int help_main(int argc, char **argv);
static int completion_main(int argc, char **argv);
static int version_main(int argc, char **argv);

/* clang-format off */
static const struct command help_command = {
    "help", "[COMMAND [VERB] | settings | config | man [connect]]",
    "Explain a command, or print the server's settings or the manual", .main = help_main,
    .choices = (const char *const[]){"settings", "config", "man", NULL},
    .details = "`settings` prints a page in Markdown, and `config` a file for `serve --config`\n"
               "with every setting in a comment. `man` prints the manual page, and `man connect`\n"
               "that of the connectors.\n",
    .examples = "headrace help topic create\n"
                "headrace help config > headrace.yaml\n"
                "headrace help man | man --local-file -"};

static const struct command completion_command = {
    "completion", "bash|zsh|fish", "Print the script with which a shell completes these commands",
    .main = completion_main, .choices = shell_names, SYNONYMS("completions", "autocomplete"),
    .details = "An installation has them already. Each asks `headrace completion words WORD...`\n"
               "what the last word can be, so it suits every version.\n",
    .examples = "source <(headrace completion bash)\n"
                "source <(headrace completion zsh)\n"
                "headrace completion fish | source"};
/* clang-format on */

static const struct command *const commands[] = {
    &(const struct command){"serve", "", "Run the server", .main = serve_main,
                            .settings = &server_settings_table},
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
                            .main = connect_exec, .is_elsewhere = true},
    &(const struct command){"kafka-sync", .summary = "Copy Kafka's topics, with their offsets",
                            .main = connect_exec, .is_elsewhere = true},
    &stats_command,
    &ping_command,
    &bench_command,
    &help_command,
    &completion_command,
    &(const struct command){"--version", "", "Print the version", .main = version_main},
};

/* A command_tree. */
static const struct command *child_of(const struct command *parent, size_t index)
{
    if (parent == NULL)
        return index < ARRAY_LENGTH(commands) ? commands[index] : NULL;
    return parent->verbs != NULL && parent->verbs[index].name != NULL ? &parent->verbs[index]
                                                                      : NULL;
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
        if (command_is_help_flag(argv[0])) {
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

static const struct manual manual = {
    .name = "headrace",
    .summary = "persistent message streaming server, and its client",
    .description =
        "`headrace serve` keeps streams of messages on disk, and serves them to Apache Iggy's "
        "clients, to Kafka's and over HTTP. The other commands are its client, or work on a "
        "stopped server's data directory. They name a topic as STREAM/TOPIC.",
    .see_also = "headrace-connect",
    .tree = child_of,
};

/* False if there is none of this name. */
static bool print_page(const char *name)
{
    if (strcmp(name, "settings") == 0)
        server_settings_print_page(stdout);
    else if (strcmp(name, "config") == 0)
        settings_print_template(&server_settings_table, stdout);
    else if (strcmp(name, "man") == 0)
        manual_print(&manual);
    else if (strcmp(name, "help") == 0)
        call_print_help(&help_command, "headrace help");
    else
        return false;
    return true;
}

static int help_main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "man") == 0 && strcmp(argv[2], "connect") == 0)
        return connect_exec(argc, argv);
    if (argc > 1 && print_page(argv[1]))
        return COMMAND_OK;
    char flag[] = "--help";
    char *words[5] = {argv[0]};
    int count = 1;
    for (; count < MIN(argc, 3) && argv[count][0] != '-'; count++)
        words[count] = argv[count];
    words[count] = flag;
    return dispatch(count + 1, words);
}

static int completion_main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "words") == 0)
        return completion_print(child_of, argv + 2) ? COMMAND_OK : connect_exec(argc, argv);
    if (argc > 1 && command_is_help_flag(argv[argc - 1])) {
        call_print_help(&completion_command, "headrace completion");
        return COMMAND_OK;
    }
    if (argc == 2 && shell_print_script(argv[1]))
        return COMMAND_OK;
    command_complain("usage: headrace completion %s", completion_command.operands);
    return COMMAND_USAGE;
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
