/* `headrace connect CONFIG.yaml`. */
#include "connect/commands.h"

#include <signal.h>
#include <strings.h>
#include <unistd.h>

#include "connect/config.h"
#include "connect/host.h"
#include "connect/kinds.h"

struct flags {
    bool check;
    char *status_listen;
};

/* clang-format off */
static const struct setting flag_rows[] = {
    {"check", offsetof(struct flags, check), .type = SETTING_BOOL, SYNONYMS("dry-run", "validate"),
     .help = "Read the config, try each connector's connections, change nothing, and exit."},
    {"status_listen", offsetof(struct flags, status_listen), .type = SETTING_TEXT,
     .value_name = "HOST:PORT|off", .help = "Replaces the config's status_listen."},
};
/* clang-format on */

static enum hr_status check(const struct runtime_config *config, struct hr_error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    enum hr_status status = host_check_server(config->server, err);
    if (status == HR_OK && !runtime_check(config))
        status = error_set(err, HR_CANCELLED, "the check has failed");
    return status;
}

static enum hr_status run_config(const struct call *call, const struct config *config,
                                 struct hr_error *err)
{
    const struct flags *flags = call->flags;
    struct logger logger = {.level = (enum logger_level)config->log_level,
                            .format = (enum logger_format)config->log_format,
                            .fd = STDERR_FILENO};
    struct server_access server = config_server_access(config, call->connection);
    if (config->server.url != NULL && strcmp(config->server.url, server.url) != 0)
        logger_warn(&logger, "--url or HEADRACE_URL replaces the url in the config");
    struct runtime_config runtime = {.server = &server,
                                     .connectors = config->connectors,
                                     .connector_count = config->connector_count,
                                     .logger = &logger};
    if (flags->check)
        return check(&runtime, err);
    return host_run(
        runtime, flags->status_listen != NULL ? flags->status_listen : config->status_listen, err);
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    struct config config;
    enum hr_status status = config_load(call->operands[0], &config, err);
    if (status == HR_OK)
        status = run_config(call, &config, err);
    config_free(&config);
    return status;
}

const struct command connect_command = {
    "connect",
    "CONFIG",
    "Run the sources and sinks of a YAML file, until a signal",
    run,
    "headrace connect connectors.yaml\n"
    "headrace connect --check connectors.yaml\n"
    "headrace connect status\n"
    "headrace connect --help jsonl",
    "The smallest config prints a topic's messages:\n\n"
    "  connectors:\n"
    "    - {name: show, sink: stdout, topic: shop/orders}\n\n"
    "A value may hold ${VARIABLE}, or be {env: VARIABLE} or {file: PATH}.\n",
    COMMAND_FLAGS(flag_rows, struct flags),
    .runs_long = true,
};

void connect_print_config_help(void)
{
    (void)putchar('\n');
    config_print_help(stdout);
    (void)puts("\nKinds, whose `config` is explained by `headrace connect --help KIND`:");
    for (const struct kind *kind = kinds; kind_base(*kind) != NULL; kind++)
        (void)printf("  %s: %s\n", kind->source != NULL ? "source" : "sink",
                     kind_base(*kind)->name);
}

bool connect_print_kind_help(const char *name)
{
    bool found = false;
    for (const struct kind *kind = kinds; kind_base(*kind) != NULL; kind++) {
        const struct connector_kind *base = kind_base(*kind);
        if (strcasecmp(base->name, name) != 0)
            continue;
        if (base->settings->summary != NULL)
            (void)printf("%s\n\n", base->settings->summary);
        (void)printf("Keys of `config` for `%s: %s`:\n", kind->source != NULL ? "source" : "sink",
                     base->name);
        settings_print_keys(base->settings, stdout);
        found = true;
    }
    return found;
}
