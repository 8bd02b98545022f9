/* headrace-connect, which `headrace` starts with the name of the command as its first argument. */
#include "command/call.h"
#include "command/completion.h"
#include "command/manual.h"
#include "connect/commands.h"
#include "connect/kafka_command.h"

static bool asks_for_help(char *const *words)
{
    for (; *words != NULL && strcmp(*words, "--") != 0; words++)
        if (command_is_help_flag(*words))
            return true;
    return false;
}

static int connect_main(int argc, char **argv)
{
    /* `headrace --json connect status` arrives with the flag before the verb. */
    int verb = 1 + (argc > 1 && strcmp(argv[1], "--json") == 0);
    if (verb < argc && strcmp(argv[verb], "status") == 0) {
        argv[verb] = argv[1];
        return call_main(&connect_status_command, "headrace connect status", argc - 1, argv + 1);
    }
    bool is_help = asks_for_help(argv);
    for (int i = 1; is_help && i < argc; i++)
        if (connect_print_kind_help(argv[i]))
            return COMMAND_OK;
    int result = call_main(&connect_command, "headrace connect", argc, argv);
    if (is_help)
        connect_print_config_help();
    return result;
}

/* A command_tree. */
static const struct command *child_of(const struct command *parent, size_t index)
{
    static const struct {
        const struct command *parent, *child;
    } pairs[] = {
        {NULL, &connect_command},
        {&connect_command, &connect_status_command},
        {NULL, &kafka_sync_command},
        {&kafka_sync_command, &kafka_promote_command},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        if (pairs[i].parent == parent && index-- == 0)
            return pairs[i].child;
    return NULL;
}

/* `headrace help man connect`. */
static int help_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    manual_print(&(const struct manual){
        .name = "headrace-connect",
        .summary = "connectors for Headrace",
        .description = "`headrace` starts this program for the commands below. It is a client of "
                       "the server, and runs sources, which write to topics, and sinks, which read "
                       "them. `headrace connect --help` lists the keys of its config.",
        .see_also = "headrace",
        .tree = child_of,
    });
    return COMMAND_OK;
}

/* `headrace completion words WORD...`. */
static int completion_main(int argc, char **argv)
{
    return argc > 2 && completion_print(child_of, argv + 2) ? COMMAND_OK : COMMAND_USAGE;
}

static const struct command commands[] = {
    {"connect", .main = connect_main},
    {"kafka-sync", .main = kafka_sync_main},
    {"help", .main = help_main},
    {"completion", .main = completion_main},
};

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < ARRAY_LENGTH(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].main(argc - 1, argv + 1);
    command_complain("run this program as `headrace connect` or `headrace kafka-sync`");
    return COMMAND_USAGE;
}

int main(int argc, char **argv)
{
    return command_run_process(dispatch, argc, argv);
}
