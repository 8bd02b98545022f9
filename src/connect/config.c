#include "connect/config.h"

#include "command/command.h"
#include "connect/config_connector.h"
#include "connect/host.h"
#include "connect/status.h"

#define FIELD(name) offsetof(struct config, name)

static enum hr_status finish_top(const struct settings_loader *loader, void *values,
                                 struct hr_error *err)
{
    const struct config *config = values;
    enum hr_status status = status_check_address(config->status_listen, err);
    if (status != HR_OK)
        settings_blame(loader, "status_listen", err);
    return status;
}

static enum hr_status finish_server(const struct settings_loader *loader, void *values,
                                    struct hr_error *err)
{
    const struct config_server *server = &((const struct config *)values)->server;
    const char *key = "url";
    enum hr_status status = HR_OK;
    if (server->token != NULL && (server->user != NULL || server->password != NULL)) {
        key = "token";
        status = error_set(err, HR_INVALID_ARGUMENT, "goes with neither user nor password");
    } else if (server->user != NULL && server->password == NULL) {
        key = "user";
        status = error_set(err, HR_INVALID_ARGUMENT, "needs a password beside it");
    } else if (server->url != NULL) {
        status = host_check_server(&(struct server_access){.url = server->url}, err);
    }
    if (status != HR_OK)
        settings_blame(loader, key, err);
    return status;
}

/* clang-format off */
static const struct setting top_rows[] = {
    {"status_listen", FIELD(status_listen), .type = SETTING_TEXT, SYNONYMS("http", "metrics"),
     .help = "HOST:PORT for /status, /metrics and /health, or off. By default "
             HOST_STATUS_ADDRESS ", if that is free."},
    {"log_level", FIELD(log_level), "info", .type = SETTING_CHOICE, .choices = logger_level_names,
     .help = "The least severe events that are written to standard error."},
    {"log_format", FIELD(log_format), "text", .type = SETTING_CHOICE, .choices = logger_format_names,
     .help = "With `json`, each line of the log is an object."},
};

static const struct setting server_rows[] = {
    {"url", FIELD(server.url), .type = SETTING_TEXT, .secret = true, SYNONYMS("address", "host"),
     .help = "As --url."},
    {"user", FIELD(server.user), .type = SETTING_TEXT, SYNONYMS("username"),
     .help = "Replaces the URL's user."},
    {"password", FIELD(server.password), .type = SETTING_TEXT, .secret = true,
     SYNONYMS("password_file"), .help = "Replaces the URL's password."},
    {"token", FIELD(server.token), .type = SETTING_TEXT, .secret = true, SYNONYMS("token_file"),
     .help = "In place of a user and a password."},
    {"ca_file", FIELD(server.ca_file), .type = SETTING_TEXT, .path = true, SYNONYMS("tls"),
     .help = "As --ca-file."},
};
/* clang-format on */

static const char *const top_others[] = {"server", "connectors", NULL};
static const struct settings_table top_table = {
    .rows = top_rows, .row_count = ARRAY_LENGTH(top_rows), .finish = finish_top};
static const struct settings_table server_table = {
    .rows = server_rows, .row_count = ARRAY_LENGTH(server_rows), .finish = finish_server};

static enum hr_status read_connectors(struct config_tree *tree, struct config *config,
                                      struct hr_error *err)
{
    struct config_node list = config_member(tree->root, "connectors");
    if (list.shape != CONFIG_LIST || list.count == 0)
        return config_refuse(tree, &list, err,
                             "expected a list of at least one, each beginning like \"- name: x\"");
    config->connectors = arena_allocate(&config->arena, list.count * sizeof *config->connectors);
    if (config->connectors == NULL)
        return error_no_memory(err);
    CONFIG_EACH (item, &list) {
        enum hr_status status = config_add_connector(tree, item, config, err);
        if (status != HR_OK)
            return status;
    }
    return config->connector_count > 0 ? HR_OK : config_refuse(tree, &list, err, "none is enabled");
}

enum hr_status config_load(const char *path, struct config *out, struct hr_error *err)
{
    *out = (struct config){0};
    struct config_tree tree;
    enum hr_status status = config_tree_read(path, &tree, err);
    struct config_node server = config_member(tree.root, "server");
    if (status == HR_OK)
        status = config_read_settings(&tree, tree.root, &top_table, top_others, out, err);
    if (status == HR_OK)
        status = config_read_settings(&tree, &server, &server_table, NULL, out, err);
    if (status == HR_OK)
        status = read_connectors(&tree, out, err);
    config_tree_free(&tree);
    return status;
}

enum hr_status config_load_status_listen(const char *path, struct config *out, struct hr_error *err)
{
    static const char *const others[] = {"log_level", "log_format", "server", "connectors", NULL};
    struct settings_table first_row = top_table;
    first_row.row_count = 1;
    *out = (struct config){0};
    struct config_tree tree;
    enum hr_status status = config_tree_read(path, &tree, err);
    if (status == HR_OK)
        status = config_read_settings(&tree, tree.root, &first_row, others, out, err);
    config_tree_free(&tree);
    return status;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->connector_count; i++)
        config_free_connector(&config->connectors[i]);
    settings_free(&top_table, config);
    settings_free(&server_table, config);
    arena_free(config->arena.any);
}

struct server_access config_server_access(const struct config *config,
                                          const struct connection *flags)
{
    const struct config_server *file = &config->server;
    struct server_access access = host_server_access(flags);
    struct hr_client_options *options = &access.options;
    if (flags->url == NULL && file->url != NULL)
        access.url = file->url;
    bool url_logs_in = flags->url != NULL && strchr(flags->url, '@') != NULL;
    if (!url_logs_in && options->token == NULL) {
        if (options->password == NULL) {
            options->password = file->password;
            options->token = file->token;
        }
        if (options->username == NULL)
            options->username = file->user;
    }
    if (options->tls_ca_file == NULL)
        options->tls_ca_file = file->ca_file;
    options->tls = options->tls_ca_file != NULL;
    return access;
}

void config_print_help(FILE *out)
{
    (void)fputs("Keys of the config, beside `server` and the list `connectors`:\n", out);
    settings_print_keys(&top_table, out);
    (void)fputs("\nKeys of `server`, which the flags and HEADRACE_URL replace:\n", out);
    settings_print_keys(&server_table, out);
    (void)fputs("\nKeys of a connector, beside `source` or `sink`, `config` and `transforms`:\n",
                out);
    config_print_connector_keys(out);
}
