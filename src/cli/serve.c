#include "cli/serve.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "command/command.h"
#include "command/connection.h"
#include "command/process.h"
#include "command/stop_signal.h"
#include "server/server.h"

static void prepare_process(void)
{
    process_ignore_write_signals();
    umask(S_IRWXG | S_IRWXO);
#ifdef M_TRIM_THRESHOLD
    /* Or glibc returns each large reply's pages to the kernel, and to fault them in again for the
     * next costs more than all the rest of a read. */
    (void)mallopt(M_MMAP_THRESHOLD, 16 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif

    /* The server makes do with the limit that it finds, and logs what a low one costs. */
    process_raise_file_limit();
}

/* Quotes `word` if a shell would not take it as it is. */
static void print_shell_word(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+./:@";
    if (word[strspn(word, plain)] == '\0') {
        (void)fputs(word, stdout);
        return;
    }
    (void)putchar('\'');
    for (; *word != '\0'; word++)
        (void)(*word == '\'' ? fputs("'\\''", stdout) : putchar(*word));
    (void)putchar('\'');
}

static void print_welcome(const struct server_settings *settings, const struct server *server)
{
    const char *address = server_iggy_address(server);
    bool public_password = strcmp(settings->root_password, SERVER_DEV_PASSWORD) == 0;
    bool usual_login = public_password && strcmp(settings->root_username, SERVER_DEV_USERNAME) == 0;
    bool tls = settings->tls_cert_file != NULL;
    (void)puts("\nHeadrace " HEADRACE_VERSION
               " is running in development mode. Ctrl-C stops it.\n");
    if (address != NULL)
        (void)printf("  Iggy clients  %s%s\n", address, tls ? " (TLS)" : "");
    if (server_kafka_address(server) != NULL)
        (void)printf("  Kafka clients %s%s, with no login\n", server_kafka_address(server),
                     tls ? " (TLS)" : "");
    if (server_http_address(server) != NULL)
        (void)printf("  HTTP API      %s://%s\n", tls ? "https" : "http",
                     server_http_address(server));
    if (server_http_address(server) != NULL && settings->http_console)
        (void)printf("  Web console   %s://%s/\n", tls ? "https" : "http",
                     server_http_address(server));
    (void)printf("  Username      %s\n"
                 "  Password      %s\n"
                 "  Data          %s\n\n",
                 settings->root_username,
                 public_password ? SERVER_DEV_PASSWORD : "(the one you set)", settings->data_dir);
    (void)puts("A data directory keeps the login that it was created with.");
    if (!tls && address != NULL) {
        (void)fputs("Try it from another terminal, in this directory:\n\n  ", stdout);
        print_shell_word(program_invocation_name);
        (void)fputs(" bench", stdout);
        if (!usual_login || strcmp(address, CONNECTION_DEFAULT_ADDRESS) != 0) {
            char url[128];
            (void)snprintf(url, sizeof url, "iggy://%s@%s",
                           usual_login ? SERVER_DEV_USERNAME ":" SERVER_DEV_PASSWORD
                                       : "USERNAME:PASSWORD",
                           address);
            (void)fputs(" --url ", stdout);
            print_shell_word(url);
        }
        (void)fputs("\n\n", stdout);
    }
    /* The server has not failed just because nobody reads this. */
    (void)fflush(stdout);
    clearerr(stdout);
}

static void reload(const struct server_settings *settings, const struct logger *logger,
                   struct server *server)
{
    struct hr_error err;
    if (settings->tls_cert_file == NULL)
        logger_info(logger, "SIGHUP reloads only the TLS certificate, and there is none");
    else if (server_reload_tls(server, &err) == HR_OK)
        logger_info(logger, "reloaded the TLS certificate %s", settings->tls_cert_file);
    else
        logger_error(logger, "%s; the old certificate stays in use", err.message);
}

static enum hr_status run(const struct server_settings *settings, const struct logger *logger,
                          struct hr_error *err)
{
    prepare_process();
    struct stop_signal stop;
    /* A server for development should go with its terminal. */
    bool stops_on_hangup = settings->dev && settings->tls_cert_file == NULL;
    enum hr_status status =
        stops_on_hangup ? stop_signal_open(&stop, err) : stop_signal_open_with_reload(&stop, err);
    if (status != HR_OK)
        return status;
    struct server *server = NULL;
    status = server_start(settings, logger, &server, err);
    if (status == HR_OK) {
        if (settings->dev)
            print_welcome(settings, server);
        const char *cause = NULL;
        while ((cause = stop_signal_wait(&stop)) == NULL)
            if (atomic_exchange(&stop.reload_requested, false))
                reload(settings, logger, server);
        logger_info(logger, "stopping on %s; a second signal ends the process at once", cause);
        status = server_stop(server, err);
    }
    stop_signal_close(&stop);
    return status;
}

/* Keeps the warnings about the settings until those have said how to write them. */
struct early_log {
    struct logger logger;
    struct buffer *lines; /* each with its terminator */
};

static void keep_warning(const struct logger *logger, enum logger_level level, const char *message)
{
    (void)level;
    buffer_put(CONTAINER_OF(logger, const struct early_log, logger)->lines, message,
               strlen(message) + 1);
}

static enum hr_status load_settings(char **arguments, struct server_settings *settings,
                                    enum settings_request *request, struct logger *logger,
                                    struct hr_error *err)
{
    struct buffer lines = {0};
    struct early_log early = {{.level = LOGGER_WARN, .capture = keep_warning}, &lines};
    struct settings_input input = {arguments, environ, &early.logger, NULL};
    enum hr_status status = server_settings_load(&input, settings, request, err);
    if (status == HR_OK)
        logger->format = (enum logger_format)settings->log_format;
    for (struct bytes rest = buffer_bytes(&lines); rest.size > 0;) {
        struct bytes line = text_cut(&rest, '\0');
        logger_warn(logger, "%.*s", BYTES_TEXT(line));
    }
    buffer_free(&lines);
    return status;
}

int serve_main(int argc, char **argv)
{
    (void)argc;
    struct logger logger = {.level = LOGGER_INFO, .fd = STDERR_FILENO};
    struct server_settings settings;
    enum settings_request request;
    struct hr_error err;
    enum hr_status status = load_settings(argv + 1, &settings, &request, &logger, &err);
    if (status != HR_OK) {
        command_complain("%s", err.message);
        return status == HR_NO_MEMORY ? COMMAND_FAILED : COMMAND_USAGE;
    }

    logger.level = (enum logger_level)settings.log_level;
    if (request == SETTINGS_PRINT_HELP)
        settings_print_help(&server_settings_table, stdout);
    else if (request == SETTINGS_PRINT_CONFIG)
        status = settings_print_config(&server_settings_table, &settings, stdout, &err);
    else
        status = run(&settings, &logger, &err);
    if (status != HR_OK)
        logger_error(&logger, "%s", err.message);
    server_settings_free(&settings);
    return status == HR_OK ? COMMAND_OK : COMMAND_FAILED;
}
