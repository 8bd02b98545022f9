#include "command/call.h"

#include <stdlib.h>
#include <unistd.h>

#include "command/advice.h"
#include "command/connection.h"

struct values {
    struct connection connection;
    bool json;
    max_align_t own[]; /* the command's struct */
};

#define FIELD(name) offsetof(struct values, name)

/* clang-format off */
static const struct setting shared_rows[] = {
    {"json", FIELD(json), .type = SETTING_BOOL, .help = "Print JSON."},
    {"url", FIELD(connection.url), .type = SETTING_TEXT, .value_name = "URL",
     .secret = true, .fallback_variable = "HEADRACE_URL",
     SYNONYMS("server", "host", "brokers", "bootstrap-server"),
     .help = "The server, as iggy://USER:PASSWORD@HOST:PORT. By default HEADRACE_URL, or else "
             "the one that `headrace serve --dev` starts: " CONNECTION_DEFAULT_URL "."},
    {"user", FIELD(connection.user), .type = SETTING_TEXT, .value_name = "NAME",
     SYNONYMS("username"),
     .help = "Log in as this user. Without --password-file, the password is asked for."},
    {"password_file", FIELD(connection.password_file), .type = SETTING_TEXT,
     .value_name = "FILE", .path = true, .help = "Log in with the password in this file."},
    {"token_file", FIELD(connection.token_file), .type = SETTING_TEXT,
     .value_name = "FILE", .path = true, .help = "Log in with the token in this file."},
    {"ca_file", FIELD(connection.ca_file), .type = SETTING_TEXT,
     .value_name = "FILE", .path = true,
     .help = "Use TLS, and trust the authorities in this PEM file. To trust the system's, end "
             "the URL with ?tls=true."},
    {"timeout", FIELD(connection.timeout_us), .type = SETTING_DURATION,
     .max = UINT64_C(86400000000),
     .help = "How long to wait for the server. By default 10s to connect and 30s for an answer."},
};
/* clang-format on */

const struct settings_table call_shared_flags = {
    .rows = shared_rows, .row_count = ARRAY_LENGTH(shared_rows), .flags_only = true};

/* The first row is --json. */
struct settings_table call_shared_flags_of(const struct command *command)
{
    if (command->run == NULL)
        return (struct settings_table){.flags_only = true};
    struct settings_table shared = call_shared_flags;
    shared.rows += command->runs_long;
    shared.row_count = command->is_local ? 1 : shared.row_count - command->runs_long;
    return shared;
}

struct settings_table call_own_flags_of(const struct command *command)
{
    if (command->settings != NULL)
        return *command->settings;
    return (struct settings_table){
        .rows = command->flags, .row_count = command->flag_count, .flags_only = true};
}

void call_print_help(const struct command *command, const char *title)
{
    (void)printf("%s.\n\nUsage: %s%s%s%s\n\n", command->summary, title,
                 command->operands[0] != '\0' ? " " : "", command->operands,
                 command->run != NULL ? " [FLAG]..." : "");
    if (command->details != NULL)
        (void)printf("%s\n", command->details);
    (void)puts("Examples:");
    for (const char *line = command->examples; *line != '\0';) {
        size_t size = strcspn(line, "\n");
        (void)printf("  %.*s\n", (int)size, line);
        line += size + (line[size] == '\n');
    }
    if (command->run == NULL)
        return;
    struct settings_table own = call_own_flags_of(command);
    if (own.row_count > 0)
        (void)puts("\nFlags:");
    settings_print_flags(&own, stdout);
    (void)puts("\nFlags of every command:");
    struct settings_table shared = call_shared_flags_of(command);
    settings_print_flags(&shared, stdout);
}

/* `form` is the operand's word in the synopsis, without brackets. */
static enum hr_status read_operand(struct call *call, struct bytes form, const char *word,
                                   struct hr_error *err)
{
    if (bytes_equal(form, bytes_of_text("GROUP")))
        return name_parse(word, "group", &call->item, err);
    if (bytes_equal(form, bytes_of_text("USER")))
        return name_parse(word, "user", &call->item, err);
    bool wants_topic = bytes_equal(form, bytes_of_text("STREAM/TOPIC"));
    if (!wants_topic && !bytes_equal(form, bytes_of_text("STREAM")))
        return HR_OK;
    enum hr_status status = name_parse_path(word, &call->stream, &call->topic, err);
    if (status != HR_OK || wants_topic == name_is_given(&call->topic))
        return status;
    if (wants_topic)
        return error_set(err, HR_INVALID_ARGUMENT, "expected STREAM/TOPIC, such as %s/events",
                         word);
    return error_set(err, HR_INVALID_ARGUMENT,
                     "expected a stream, not the topic %s; write a slash in a name as '\\/'", word);
}

/* An optional topic may come before other operands, so its slash tells whether it is there. */
static bool is_left_out(const char *form, const char *const *words)
{
    static const char optional_topic[] = "[STREAM/TOPIC] ";
    struct name stream;
    struct name topic;
    return strncmp(form, optional_topic, sizeof optional_topic - 1) == 0 && words[0] != NULL &&
           words[1] == NULL && name_parse_path(words[0], &stream, &topic, NULL) == HR_OK &&
           !name_is_given(&topic);
}

static enum hr_status read_operands(const struct command *command, const char *title,
                                    struct call *call, struct hr_error *err)
{
    const char **word = call->operands;
    for (const char **other = word; *other != NULL; other++)
        if (command_is_url(*other))
            return error_set(err, HR_INVALID_ARGUMENT, "the server's URL must follow --url");

    for (const char *form = command->operands; *form != '\0';) {
        bool is_optional = form[0] == '[';
        struct bytes core = {(const uint8_t *)form + is_optional,
                             strcspn(form + is_optional, "]. ")};
        if (*word == NULL && !is_optional)
            return error_set(err, HR_INVALID_ARGUMENT, "%.*s is missing; usage: %s %s",
                             BYTES_TEXT(core), title, command->operands);
        enum hr_status status = *word != NULL && !is_left_out(form, word)
                                    ? read_operand(call, core, *word++, err)
                                    : HR_OK;
        if (status != HR_OK)
            return status;
        form += strcspn(form, " ");
        if (form[-1] == '.')
            return HR_OK;
        form += *form == ' ';
    }
    /* The word is not repeated, as it may be a password. */
    if (*word != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "too many arguments; see %s --help", title);
    const struct name *last = name_is_given(&call->topic) ? &call->topic : &call->stream;
    last = name_is_given(&call->item) ? &call->item : last;
    return command->creates ? name_check_new(last, err) : HR_OK;
}

static enum hr_status perform(const struct command *command, const char *title,
                              struct values *values, const char **operands, struct hr_error *err)
{
    struct call call = {.connection = &values->connection,
                        .json = values->json,
                        .flags = values->own,
                        .operands = operands};
    enum hr_status status = read_operands(command, title, &call, err);
    if (status == HR_OK && command->check != NULL)
        status = command->check(&call, err);
    if (status == HR_OK && command->is_local)
        return command->run(&call, err);
    if (status == HR_OK)
        status = connection_prepare(&values->connection, err);
    if (status == HR_OK && command->runs_long)
        return command->run(&call, err);
    if (status == HR_OK)
        status =
            connection_open(&values->connection, (struct hr_client_options){0}, &call.client, err);
    if (status != HR_OK)
        return status;
    status = command->run(&call, err);
    if (status != HR_OK)
        advice_explain(&call, err);
    hr_client_close(call.client);
    return status;
}

/* The command's rows and then the shared ones, all as fields of a struct values. */
static struct setting *join_rows(const struct command *command)
{
    struct setting *rows = calloc(command->flag_count + ARRAY_LENGTH(shared_rows), sizeof *rows);
    if (rows == NULL)
        return NULL;
    for (size_t i = 0; i < command->flag_count; i++) {
        rows[i] = command->flags[i];
        rows[i].offset += offsetof(struct values, own);
    }
    struct settings_table shared = call_shared_flags_of(command);
    for (size_t i = 0; i < shared.row_count; i++)
        rows[command->flag_count + i] = shared.rows[i];
    return rows;
}

int call_main(const struct command *command, const char *title, int argc, char **argv)
{
    struct setting *rows = join_rows(command);
    struct values *values = calloc(1, sizeof *values + command->flags_size);
    const char **operands = calloc((size_t)argc, sizeof(char *));
    struct settings_table table = {.command = title,
                                   .rows = rows,
                                   .row_count = command->flag_count +
                                                call_shared_flags_of(command).row_count,
                                   .flags_only = true};
    struct settings_input input = {argv + 1, environ, NULL, operands};
    enum settings_request request;
    struct hr_error err;
    enum hr_status status = rows != NULL && values != NULL && operands != NULL
                                ? settings_load(&table, &input, values, &request, &err)
                                : error_no_memory(&err);
    if (status == HR_OK) {
        if (request == SETTINGS_PRINT_HELP)
            call_print_help(command, title);
        else
            status = perform(command, title, values, operands, &err);
        secret_wipe(&values->connection.secret);
        settings_free(&table, values);
    }
    free(operands);
    free(values);
    free(rows);
    if (status == HR_OK)
        return COMMAND_OK;
    command_complain("%s", err.message);
    bool server_refused = err.code != 0;
    return err.status == HR_INVALID_ARGUMENT && !server_refused ? COMMAND_USAGE : COMMAND_FAILED;
}
