#include "connect/sources/fluss/settings.h"

#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { PAYLOAD_JSON, PAYLOAD_ARROW_IPC };

static const char *const table_types[] = {"log", "primary_key", NULL};
static const char *const payload_formats[] = {"json", "arrow_ipc", NULL};

#define FIELD(name) offsetof(struct fluss_settings, name)

static const struct setting rows[] = {
    {.key = "bootstrap_servers",
     .type = SETTING_TEXT,
     .offset = FIELD(bootstrap_servers),
     .several = true,
     .required = true,
     .help = "HOST:PORT of one or more of the cluster's servers."},
    {.key = "database",
     .type = SETTING_TEXT,
     .offset = FIELD(database),
     .max = 200,
     .required = true,
     .help = "The table's database."},
    {.key = "table",
     .type = SETTING_TEXT,
     .offset = FIELD(table),
     .max = 200,
     .required = true,
     .help = "The table to read."},
    {.key = "table_type",
     .type = SETTING_CHOICE,
     .offset = FIELD(table_type),
     .choices = table_types,
     .initial = "log",
     .help = "What the table must be. Of one with a primary key, the changelog is read."},
    {.key = "payload_format",
     .type = SETTING_CHOICE,
     .offset = FIELD(payload_format),
     .choices = payload_formats,
     .initial = "json",
     .help = "Only json is supported."},
    {.key = "starting_offset",
     .type = SETTING_TEXT,
     .offset = FIELD(starting_offset),
     .initial = "earliest",
     .help = "Where a bucket is first read from: earliest, latest or an offset."},
    {.key = "columns",
     .type = SETTING_LIST,
     .offset = FIELD(columns),
     .help = "The columns to read, in the order of the JSON. All by default."},
    {.key = "include_metadata",
     .type = SETTING_BOOL,
     .offset = FIELD(include_metadata),
     .initial = "false",
     .help = "Adds the bucket, offset, time and partition to each row."},
    {.key = "sasl_username",
     .type = SETTING_TEXT,
     .offset = FIELD(sasl_username),
     .max = 1024,
     .help = "Logs in with SASL/PLAIN."},
    {.key = "sasl_password",
     .type = SETTING_TEXT,
     .offset = FIELD(sasl_password),
     .max = 4096,
     .secret = true,
     .help = "That user's password."},
    {.key = "poll_interval",
     .type = SETTING_DURATION,
     .offset = FIELD(poll_interval_us),
     .initial = "500ms",
     .min = MILLISECOND_US,
     .max = 60 * SECOND_US,
     .help = "How long Fluss may hold a fetch for which it has no rows."},
    {.key = "poll_timeout",
     .type = SETTING_DURATION,
     .offset = FIELD(poll_timeout_us),
     .initial = "5s",
     .min = 100 * MILLISECOND_US,
     .max = 600 * SECOND_US,
     .help = "How long a server may be silent beyond that before it counts as lost."},
    {.key = "metadata_interval",
     .type = SETTING_DURATION,
     .offset = FIELD(metadata_interval_us),
     .initial = "5s",
     .min = 100 * MILLISECOND_US,
     .help = "How often to look for new partitions."},
    {.key = "batch_size",
     .type = SETTING_COUNT,
     .offset = FIELD(batch_size),
     .initial = "unlimited",
     .min = 1,
     .unlimited = true,
     .help = "After this many rows, waits until they are on the server's disk."},
    {.key = "max_batch_size",
     .type = SETTING_SIZE,
     .offset = FIELD(max_batch_size),
     .initial = "60MiB",
     .min = MIB,
     .max = GIB,
     .help = "The most that one of Fluss's batches may take, also once decompressed."},
    {.key = "verbose_logging",
     .type = SETTING_BOOL,
     .offset = FIELD(verbose_logging),
     .initial = "false",
     .help = "Logs what each fetch has read."},
};

/* A wrong address may hold a password, so it is not repeated. */
static enum hr_status check_servers(const char *servers, struct hr_error *err)
{
    if (strpbrk(servers, "@/") != NULL)
        return error_set(
            err, HR_INVALID_ARGUMENT,
            "give HOST:PORT, not a URL; a login goes in sasl_username and sasl_password");
    size_t number = 1;
    for (struct bytes rest = bytes_of_text(servers); rest.size > 0; number++) {
        struct bytes address = text_trim(text_cut(&rest, ','));
        const uint8_t *colon = address.size > 0 ? memrchr(address.data, ':', address.size) : NULL;
        size_t host_size = colon != NULL ? (size_t)(colon - address.data) : 0;
        uint64_t port = 0;
        if (host_size == 0 || host_size > 255 ||
            !units_parse_count((struct bytes){colon + 1, address.size - host_size - 1}, &port) ||
            port == 0 || port > UINT16_MAX)
            return error_set(err, HR_INVALID_ARGUMENT, "address %zu is not HOST:PORT", number);
    }
    return HR_OK;
}

static bool parse_start(struct fluss_settings *settings)
{
    const char *text = settings->starting_offset;
    settings->start = strcasecmp(text, "earliest") == 0 ? FLUSS_START_EARLIEST
                      : strcasecmp(text, "latest") == 0 ? FLUSS_START_LATEST
                                                        : FLUSS_START_NUMBER;
    return settings->start != FLUSS_START_NUMBER ||
           (units_parse_count(bytes_of_text(text), &settings->start_number) &&
            settings->start_number <= INT64_MAX);
}

static enum hr_status refuse(const struct settings_loader *loader, const char *key,
                             const char *reason, struct hr_error *err)
{
    error_format(err, HR_INVALID_ARGUMENT, "%s", reason);
    settings_blame(loader, key, err);
    return HR_INVALID_ARGUMENT;
}

static enum hr_status finish(const struct settings_loader *loader, void *values,
                             struct hr_error *err)
{
    struct fluss_settings *settings = values;
    if (settings->payload_format == PAYLOAD_ARROW_IPC)
        return refuse(loader, "payload_format",
                      "arrow_ipc is not supported: each row is one message, in json", err);
    if (!parse_start(settings))
        return refuse(loader, "starting_offset", "must be earliest, latest or an offset", err);
    if (settings->sasl_username != NULL && settings->sasl_password == NULL)
        return refuse(loader, "sasl_username", "needs sasl_password", err);
    if (settings->sasl_password != NULL && settings->sasl_username == NULL)
        return refuse(loader, "sasl_password", "needs sasl_username", err);
    const char *servers = settings->bootstrap_servers;
    enum hr_status status = servers != NULL ? check_servers(servers, err) : HR_OK;
    if (status != HR_OK)
        settings_blame(loader, "bootstrap_servers", err);
    return status;
}

const struct settings_table fluss_settings_table = {
    .command = "fluss",
    .summary = "Reads a table of Apache Fluss, and publishes each row as JSON.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .finish = finish,
};
