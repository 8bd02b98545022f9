/* The `headrace` command: picks a subcommand from one table. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/bench.h"
#include "cli/command.h"
#include "cli/serve.h"
#include "server/settings.h"
#include "support/nearest.h"

struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns an enum command_exit */
};

static int help_main(int argc, char **argv);
static int version_main(int argc, char **argv);

static const struct command commands[] = {
    {"serve", "Run the server", serve_main},
    {"bench", "Measure a server's throughput and latency", bench_main},
    {"help", "Explain a command, or with `help settings` the server's settings", help_main},
    {"--version", "Print the version", version_main},
};

static void print_usage(FILE *out)
{
    (void)fputs("Headrace is a persistent message streaming server.\n\n"
                "Usage: headrace COMMAND [FLAG]...\n\n",
                out);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        (void)fprintf(out, "  %-11s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nTo try it out: headrace serve --dev\n", out);
}

/* Complains and returns NULL if there is none. */
static const struct command *find_command(const char *name)
{
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        name = "help";
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
        nearest_offer(&nearest, commands[i].name);
    }
    /* A flag's value is not repeated, as it may be a password. */
    if (name[0] == '-' && nearest.distance > 2)
        command_complain("a command must come before %.*s; see headrace help",
                         (int)strcspn(name, "="), name);
    else
        command_complain("unknown command \"%s\"; %s", name,
                         nearest_hint(&nearest, "\"", "\"").text);
    return NULL;
}

static int help_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "settings") == 0) {
        server_settings_print_page(stdout);
        return COMMAND_OK;
    }
    const struct command *command = find_command(argc > 1 ? argv[1] : "help");
    if (command == NULL)
        return COMMAND_USAGE;
    if (command->run == help_main || command->run == version_main) {
        print_usage(stdout);
        return COMMAND_OK;
    }
    char flag[] = "--help";
    return command->run(2, (char *[]){argv[1], flag, NULL});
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

/* If standard error were left closed, a data file would get its number, and the log with it. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (!fill_standard_descriptors())
        return COMMAND_FAILED;
    if (argc < 2) {
        print_usage(stderr);
        return COMMAND_USAGE;
    }
    const struct command *command = find_command(argv[1]);
    if (command == NULL)
        return COMMAND_USAGE;
    int result = command->run(argc - 1, argv + 1);
    if (result == COMMAND_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        command_complain("could not write to standard output");
        return COMMAND_FAILED;
    }
    return result;
}
