#include "connect/kafka_command.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "command/call.h"
#include "connect/host.h"
#include "connect/kafka_sync/kafka_access.h"
#include "connect/kafka_sync/own_broker.h"
#include "connect/kafka_sync/topic_filter.h"
#include "connect/sources/kafka/source.h"
#include "connect/status.h"

#define BACKOFF_MIN_US (100 * MILLISECOND_US)
#define BACKOFF_MAX_US (5 * SECOND_US)

struct flags {
    struct kafka_settings kafka;
    char *stream, *status_listen;
    bool check, prints;
    unsigned log_level, log_format;
};

#define FIELD(name) offsetof(struct flags, name)

/* clang-format off */
static const struct setting rows[] = {
    KAFKA_SOURCE_ROWS,
    {"stream", FIELD(stream), .type = SETTING_TEXT, .max = 255, .value_name = "STREAM",
     .help = "Copy into this stream. Only in the default, " KAFKA_DEFAULT_STREAM ", do topics "
             "keep their names for Kafka's clients."},
    {"stdout", FIELD(prints), .type = SETTING_BOOL, SYNONYMS("json", "print"),
     .help = "Print the records as JSON Lines, and use no server. With --group it goes on from "
             "that group's offsets."},
    {"check", FIELD(check), .type = SETTING_BOOL, SYNONYMS("dry-run"),
     .help = "Try the connections, change nothing, and exit."},
    {"status_listen", FIELD(status_listen), "off", .type = SETTING_TEXT,
     .value_name = "HOST:PORT|off",
     .help = "Serve metrics here, and what `headrace connect status` shows."},
    {"log_level", FIELD(log_level), "info", .type = SETTING_CHOICE, .choices = logger_level_names,
     .help = "The least level that is logged."},
    {"log_format", FIELD(log_format), "text", .type = SETTING_CHOICE, .choices = logger_format_names,
     .help = "With `json`, each line of the log is an object."},
};
/* clang-format on */

/* What can be known to be wrong without a connection, so that it is a usage error. */
static enum hr_status check_options(const struct hr_kafka_sync_options *options,
                                    struct hr_error *err)
{
    struct topic_filter filter = {0};
    struct kafka_access access = {0};
    rd_kafka_conf_t *conf = NULL;
    enum hr_status status =
        own_broker_check(options->broker, options->advertised_address, options->all, err);
    if (status == HR_OK)
        status = topic_filter_init(&filter, options->include, options->exclude, err);
    if (status == HR_OK)
        status = kafka_access_init(&access, options, err);
    if (status == HR_OK)
        status = kafka_access_configure(&access, (const char *const[]){NULL}, &conf, err);
    if (conf != NULL)
        rd_kafka_conf_destroy(conf);
    kafka_access_free(&access);
    topic_filter_free(&filter);
    return status;
}

static enum hr_status check(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (flags->kafka.broker == NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--broker is missing; usage: headrace kafka-sync --broker HOST:PORT");
    if (flags->prints && (flags->stream != NULL || !status_is_off(flags->status_listen)))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--stdout stores nothing and has no status; leave out %s",
                         flags->stream != NULL ? "--stream" : "--status-listen");
    struct kafka_options options;
    enum hr_status status = kafka_options_load(&options, &flags->kafka, err);
    if (status == HR_OK)
        status = check_options(&options.sync, err);
    kafka_options_free(&options);
    return status;
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    struct logger logger = {.level = (enum logger_level)flags->log_level,
                            .format = (enum logger_format)flags->log_format,
                            .fd = STDERR_FILENO};
    (void)signal(SIGPIPE, SIG_IGN);
    if (flags->prints)
        return kafka_print(&flags->kafka, &logger, flags->check, err);
    struct server_access server = host_server_access(call->connection);
    struct connector_config connector = {.name = "kafka-sync",
                                         .source = &kafka_source,
                                         .settings = &flags->kafka,
                                         .topic.stream = flags->stream,
                                         .backoff_min_us = BACKOFF_MIN_US,
                                         .backoff_max_us = BACKOFF_MAX_US};
    struct runtime_config config = {
        .server = &server, .connectors = &connector, .connector_count = 1, .logger = &logger};
    if (!flags->check)
        return host_run(config, flags->status_listen, err);
    enum hr_status status = host_check_server(&server, err);
    if (status == HR_OK && !runtime_check(&config))
        status = error_set(err, HR_CANCELLED, "the check has failed");
    return status;
}

/* clang-format off */
const struct command kafka_sync_command = {
    "kafka-sync", "", "Copy the partitions that a Kafka broker leads, until a signal", run,
    COMMAND_FLAGS(rows, struct flags), .check = check, .runs_long = true,
    .details = "Topics keep their names, partitions, offsets and retention, and consumer groups their\n"
               "offsets. Run one beside each broker, or one with --all. A copy takes no other writer\n"
               "until `headrace kafka-sync promote`.\n",
    .examples = "headrace kafka-sync --broker localhost:9092\n"
                "headrace kafka-sync --broker kafka1:9092 --all --include 'orders.*'\n"
                "headrace kafka-sync --broker localhost:9092 --stdout --group audit\n"
                "headrace kafka-sync promote --all"};
/* clang-format on */

int kafka_sync_main(int argc, char **argv)
{
    /* The flags of every command may come before the verb. */
    int verb = 1;
    for (size_t length = 1; verb < argc && length > 0; verb += (int)length)
        length = settings_flag_length(&call_shared_flags, argv + verb);
    if (verb >= argc || strcmp(argv[verb], "promote") != 0)
        return call_main(&kafka_sync_command, "headrace kafka-sync", argc, argv);
    memmove(argv + 1, argv, (size_t)verb * sizeof *argv);
    return call_main(&kafka_promote_command, "headrace kafka-sync promote", argc - 1, argv + 1);
}
