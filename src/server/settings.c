#include "server/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "net/address.h"
#include "server/keys.h"

#define FIELD(name) offsetof(struct server_settings, name)

/* Far above any real use, and low enough that adding one to a time cannot overflow. */
#define WAIT_US_MAX (SECOND_US * 86400 * 365)
/* Linux's default ceiling on the descriptors of one process. */
#define DESCRIPTORS_MAX (UINT64_C(1) << 20)

static const char *const listen_synonyms[] = {"port", "host", "address", "bind", NULL};

/* clang-format off */
static const struct setting rows[] = {
    {"dev", FIELD(dev), "false", .type = SETTING_BOOL,
     .help = "Development mode: root is iggy/iggy unless set otherwise, and only a loopback "
             "address may be listened on."},
    {"data_dir", FIELD(data_dir), SERVER_DEFAULT_DATA_DIR, .type = SETTING_TEXT,
     .value_name = "DIR",
     .path = true,
     .help = "The directory that holds all data. It is created if it is missing."},
    {"listen", FIELD(listen), "127.0.0.1:8090", .type = SETTING_TEXT, .value_name = "HOST:PORT",
     .synonyms = listen_synonyms,
     .help = "The address for Iggy clients, or `off`. Port 0 picks a free port."},
    {"kafka_listen", FIELD(kafka_listen), "127.0.0.1:9092", .type = SETTING_TEXT,
     .value_name = "HOST:PORT",
     .help = "The address for Kafka clients, or `off`."},
    {"http_listen", FIELD(http_listen), "127.0.0.1:3000", .type = SETTING_TEXT,
     .value_name = "HOST:PORT",
     .help = "The address of the HTTP API, or `off`."},
    {"threads", FIELD(threads), "0", .type = SETTING_COUNT, .max = 256,
     .help = "The number of event loops. 0 starts one for each core."},

    {"root.username", FIELD(root_username), SERVER_DEV_USERNAME, .type = SETTING_TEXT,
     .min = 3, .max = 50, .value_name = "NAME", .fallback_variable = "IGGY_ROOT_USERNAME",
     .help = "The name of the root user. Used only in a new data directory."},
    {"root.password", FIELD(root_password), NULL, .type = SETTING_TEXT, .secret = true,
     .min = 3, .max = 100, .value_name = "PASSWORD", .fallback_variable = "IGGY_ROOT_PASSWORD",
     .help = "Root's password. Used only in a new data directory; without it, one is generated "
             "and shown once. Prefer the variable or the file, as other users can see flags."},

    {"tls.cert_file", FIELD(tls_cert_file), NULL, .type = SETTING_TEXT, .value_name = "FILE",
     .path = true,
     .help = "A PEM certificate chain. With this and its key, every address speaks only TLS."},
    {"tls.key_file", FIELD(tls_key_file), NULL, .type = SETTING_TEXT, .value_name = "FILE",
     .path = true,
     .help = "The PEM private key of that certificate."},

    {"encryption.enabled", FIELD(encryption_enabled), "false", .type = SETTING_BOOL,
     .fallback_variable = "IGGY_ENCRYPTION_ENABLED",
     .help = "Encrypt every new stream, with a generated key unless it brings its own."},
    {"encryption.key", FIELD(encryption_key), NULL, .type = SETTING_TEXT, .secret = true,
     .value_name = "KEY", .fallback_variable = "IGGY_ENCRYPTION_KEY",
     .help = "The server's key, which wraps the keys of streams: 32 random bytes in base64, as "
             "from `openssl rand -base64 32`."},
    {"encryption.key_file", FIELD(encryption_key_file), NULL, .type = SETTING_TEXT,
     .value_name = "FILE", .path = true,
     .help = "A file with that key, and on further lines the previous ones."},
    {"encryption.previous_keys", FIELD(encryption_previous_keys), NULL, .type = SETTING_TEXT,
     .secret = true, .several = true, .value_name = "KEY,KEY",
     .fallback_variable = "IGGY_ENCRYPTION_PREVIOUS_KEYS",
     .help = "Up to two earlier server keys. What they wrap is wrapped under the current one too."},
    {"encryption.retired_kek_fingerprints", FIELD(encryption_retired_kek_fingerprints), NULL,
     .type = SETTING_TEXT, .several = true, .value_name = "HEX,...",
     .fallback_variable = "IGGY_ENCRYPTION_RETIRED_KEK_FINGERPRINTS",
     .help = "The fingerprints of earlier server keys whose wraps are to be removed."},

    {"log.level", FIELD(log_level), "info", .type = SETTING_CHOICE,
     .choices = logger_level_names,
     .help = "The least severe events that are written to standard error."},
    {"log.format", FIELD(log_format), "text", .type = SETTING_CHOICE,
     .choices = logger_format_names,
     .help = "With `json`, each line is an object with `time`, `level` and `message`."},
    {"metrics.public", FIELD(metrics_public), "false", .type = SETTING_BOOL,
     .help = "Serve /metrics, with the names of all topics and groups, without a token. On under "
             "--dev, unless set."},

    {"storage.sync_interval", FIELD(storage_sync_interval_us), "500ms", .type = SETTING_DURATION,
     .min = MILLISECOND_US, .max = SECOND_US,
     .help = "How soon the sync of a write to a `replicated` topic starts."},
    {"storage.max_unsynced", FIELD(storage_max_unsynced_bytes), "2GiB", .type = SETTING_SIZE,
     .min = MIB,
     .help = "With more unsynced data than this, acknowledgements wait for the disk."},
    {"storage.max_cached", FIELD(storage_max_cached_bytes), "1GiB", .type = SETTING_SIZE,
     .max = 1024 * GIB * 1024,
     .help = "Under heavy writes, about how much of the newest data stays in the page cache, "
             "unless a reader lags. With 0 the kernel alone decides, which suits readers that come "
             "now and then."},
    {"storage.max_open_files", FIELD(storage_max_open_files), "512", .type = SETTING_COUNT,
     .min = 8, .max = DESCRIPTORS_MAX,
     .help = "How many log files stay open. Opening one more closes another."},
    {"storage.min_free", FIELD(storage_min_free_bytes), "256MiB", .type = SETTING_SIZE,
     .help = "With less free disk space than this, sends are refused."},

    {"retention.interval", FIELD(retention_interval_us), "30s", .type = SETTING_DURATION,
     .min = 10 * MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "How often data past its topic's age or size limit is removed."},

    {"change_log.resource_capacity", FIELD(change_log_resource_capacity), "65536",
     .type = SETTING_COUNT, .min = 1, .max = 1 << 20,
     .help = "How many changes to streams, topics, groups, users and tokens are kept."},
    {"change_log.activity_capacity", FIELD(change_log_activity_capacity), "16384",
     .type = SETTING_COUNT, .min = 1, .max = 1 << 20,
     .help = "How many changes to sessions and group members are kept."},

    {"sessions.timeout", FIELD(sessions_timeout_us), "30s",
     .type = SETTING_DURATION, .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "How long the session of an Iggy 0.10 client, with its places in groups, outlives its "
             "last connection."},
    {"sessions.max", FIELD(sessions_max), "65536", .type = SETTING_COUNT, .min = 1,
     .help = "How many such sessions there may be, of which a sixteenth is kept for root. Further "
             "logins are told to try again."},

    {"groups.handover_timeout", FIELD(groups_handover_timeout_us), "30s",
     .type = SETTING_DURATION, .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "How long a partition that is moving to another group member waits for its old "
             "owner to commit what it has polled."},
    {"groups.heartbeat_timeout", FIELD(groups_heartbeat_timeout_us), "36s",
     .type = SETTING_DURATION, .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "A group member that is silent for this long is evicted."},

    {"connections.max", FIELD(connections_max), "16384", .type = SETTING_COUNT,
     .min = 1, .max = DESCRIPTORS_MAX,
     .help = "How many connections may be open at once, over all protocols."},
    {"connections.login_timeout", FIELD(connections_login_timeout_us), "5s",
     .type = SETTING_DURATION, .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "A connection that has not logged in, or shown a token, after this long is closed."},
    {"connections.stall_timeout", FIELD(connections_stall_timeout_us), "60s",
     .type = SETTING_DURATION, .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "A connection that leaves a request half sent, or a reply unread, for this long is "
             "closed. So is an idle HTTP connection."},

    {"kafka.advertised_address", FIELD(kafka_advertised_address), NULL, .type = SETTING_TEXT,
     .value_name = "HOST[:PORT]", .max = 255,
     .help = "Where Kafka clients are told to connect. By default, the address that each has "
             "reached; set it behind a proxy, a port mapping, or a certificate for a name."},
    {"kafka.anonymous_user", FIELD(kafka_anonymous_user), NULL, .type = SETTING_TEXT,
     .min = 3, .max = 50, .value_name = "NAME",
     .help = "The user that a Kafka client without SASL acts as. Without one, it gets nothing; "
             "under --dev, that is root."},
    {"kafka.scram", FIELD(kafka_scram), "true", .type = SETTING_BOOL,
     .help = "Offer SCRAM logins besides PLAIN. That stores a second hash of each password, which "
             "is quicker to crack if the catalog is stolen; turning it off removes those."},
    {"kafka.auto_create_topics", FIELD(kafka_auto_create_topics), "false", .type = SETTING_BOOL,
     .help = "Create a topic when a Kafka client first asks for it. On under --dev, unless set."},
    {"kafka.default_partitions", FIELD(kafka_default_partitions), "1", .type = SETTING_COUNT,
     .min = 1, .max = 10000,
     .help = "The partitions of a topic that a Kafka client creates without saying how many."},

    {"http.console", FIELD(http_console), "true", .type = SETTING_BOOL,
     .help = "Serve the web console at `/` on the HTTP address."},
    {"http.origins", FIELD(http_origins), NULL, .type = SETTING_TEXT, .value_name = "LIST",
     .help = "The other origins whose web pages may use the HTTP API, such as "
             "`https://app.example.com`, separated by commas."},
    {"http.hosts", FIELD(http_hosts), NULL, .type = SETTING_TEXT, .value_name = "LIST",
     .help = "The host names that the HTTP API answers to, separated by commas, besides "
             "`localhost` and IP addresses. Without it, that is none on loopback and all elsewhere."},
    {"http.token_lifetime", FIELD(http_token_lifetime_us), "1h", .type = SETTING_DURATION,
     .min = MILLISECOND_US, .max = WAIT_US_MAX,
     .help = "How long an access token lasts, from its login or its refresh."},
    {"http.max_body", FIELD(http_max_body_bytes), "2MiB", .type = SETTING_SIZE,
     .min = 2 * KIB, .max = 128 * MIB,
     .help = "The largest body of a request that has an access token."},
    {"http.max_sessions", FIELD(http_max_sessions), "8192", .type = SETTING_COUNT,
     .min = 1, .max = DESCRIPTORS_MAX,
     .help = "How many access tokens may be valid at once. One more login ends the least recently "
             "used session of the user who has the most."},
    {"http.max_waiting", FIELD(http_max_waiting), "4096", .type = SETTING_COUNT,
     .max = DESCRIPTORS_MAX,
     .help = "How many HTTP requests may wait for messages or changes at once."},
};
/* clang-format on */

/* Also rewrites "OFF" as "off", so that the rest of the server has one spelling to know. */
static bool settle_off(char *address)
{
    if (strcasecmp(address, "off") != 0)
        return false;
    memcpy(address, "off", sizeof "off");
    return true;
}

static enum hr_status check_listen(const struct server_settings *settings, char *listen,
                                   struct hr_error *err)
{
    if (settle_off(listen))
        return HR_OK;
    struct address address;
    enum hr_status status = address_resolve(listen, &address, err);
    if (status == HR_OK && settings->dev && !address_is_loopback(&address))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--dev allows only a loopback address, because its password is public, "
                         "and %s is not one",
                         address_format(&address).text);
    return status;
}

/* An entry that could never match what a browser sends is a mistake, and so is a wildcard. */
static bool list_is_sound(const char *list, bool of_origins)
{
    for (struct bytes rest = bytes_of_text(list != NULL ? list : ""); rest.size > 0;) {
        struct bytes name = text_trim(text_cut(&rest, ','));
        if (of_origins) {
            const uint8_t *slashes = memmem(name.data, name.size, "://", 3);
            if (slashes == NULL)
                return false;
            name = (struct bytes){slashes + 3, (size_t)(name.data + name.size - slashes - 3)};
        }
        for (size_t i = 0; i < name.size; i++)
            if (strchr(of_origins ? "/* " : "/* :", name.data[i]) != NULL)
                return false;
        if (name.size == 0)
            return false;
    }
    return true;
}

static enum hr_status check_http(const struct server_settings *settings, const char **key,
                                 struct hr_error *err)
{
    *key = "http.origins";
    if (!list_is_sound(settings->http_origins, true))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "an origin looks like https://app.example.com:8443, with no path or *");
    *key = "http.hosts";
    if (!list_is_sound(settings->http_hosts, false))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a host name looks like app.example.com, with no port or *");
    *key = "http_listen";
    return check_listen(settings, settings->http_listen, err);
}

/* The host is not looked up: only the clients need to know it. */
static bool split_advertised(struct server_settings *settings)
{
    struct bytes rest = bytes_of_text(settings->kafka_advertised_address);
    bool is_bracketed = rest.data[0] == '[';
    if (is_bracketed && memchr(rest.data, ']', rest.size) == NULL)
        return false;
    rest = (struct bytes){rest.data + is_bracketed, rest.size - is_bracketed};
    struct bytes host = settings->kafka_advertised_host = text_cut(&rest, is_bracketed ? ']' : ':');
    if (is_bracketed && text_cut(&rest, ':').size > 0)
        return false;
    uint64_t port = 0;
    if (rest.size > 0 && (!units_parse_count(rest, &port) || port == 0 || port > UINT16_MAX))
        return false;
    settings->kafka_advertised_port = (uint16_t)port;
    return host.size > 0 && strpbrk(settings->kafka_advertised_address, "/ ,") == NULL;
}

static enum hr_status check_kafka(struct server_settings *settings, const char **key,
                                  struct hr_error *err)
{
    *key = "kafka.advertised_address";
    if (settings->kafka_advertised_address != NULL && !split_advertised(settings))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "expected one address such as kafka.example.com:9092, with no scheme");
    *key = "kafka_listen";
    return check_listen(settings, settings->kafka_listen, err);
}

/* Does not open it, as it may be a pipe that can be read only once. */
static enum hr_status check_readable(const char *path, struct hr_error *err)
{
    struct stat file;
    if (stat(path, &file) != 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return error_system(err, errno, "read \"%.256s\"", path);
    return S_ISDIR(file.st_mode) ? error_system(err, EISDIR, "read \"%.256s\"", path) : HR_OK;
}

static enum hr_status check_tls(const struct server_settings *settings, const char **key,
                                struct hr_error *err)
{
    if (settings->tls_cert_file == NULL && settings->tls_key_file == NULL)
        return HR_OK;
    *key = settings->tls_cert_file != NULL ? "tls.cert_file" : "tls.key_file";
    if (settings->tls_cert_file == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "needs tls.cert_file too");
    if (settings->tls_key_file == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "needs tls.key_file too");
    enum hr_status status = check_readable(settings->tls_cert_file, err);
    if (status != HR_OK)
        return status;
    *key = "tls.key_file";
    return check_readable(settings->tls_key_file, err);
}

/* On failure, `*key` is the setting at fault. */
static enum hr_status check(struct server_settings *settings, const char **key,
                            struct hr_error *err)
{
    enum hr_status status = check_tls(settings, key, err);
    if (status == HR_OK)
        status = check_kafka(settings, key, err);
    if (status == HR_OK)
        status = check_http(settings, key, err);
    if (status != HR_OK)
        return status;
    *key = "listen";
    return check_listen(settings, settings->listen, err);
}

static enum hr_status finish(const struct settings_loader *loader, void *values,
                             struct hr_error *err)
{
    struct server_settings *settings = values;
    const char *key;
    enum hr_status status = check(settings, &key, err);
    if (status == HR_OK)
        status = keys_load(settings, &key, err);
    if (status != HR_OK) {
        settings_blame(loader, key, err);
        return status;
    }
    if (!settings_was_given(loader, "kafka.auto_create_topics"))
        settings->kafka_auto_create_topics = settings->dev;
    if (!settings_was_given(loader, "metrics.public"))
        settings->metrics_public = settings->dev;
    if (settings->dev && settings->root_password == NULL) {
        settings->root_password = strdup(SERVER_DEV_PASSWORD);
        if (settings->root_password == NULL)
            return error_no_memory(err);
    }
    return HR_OK;
}

const struct settings_table server_settings_table = {
    .command = "headrace serve",
    .summary = "Run the server until SIGTERM or SIGINT. SIGHUP reloads its TLS certificate.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .finish = finish,
};

enum hr_status server_settings_load(const struct settings_input *input, struct server_settings *out,
                                    enum settings_request *request, struct hr_error *err)
{
    *out = (struct server_settings){0};
    return settings_load(&server_settings_table, input, out, request, err);
}

void server_settings_free(struct server_settings *settings)
{
    settings_free(&server_settings_table, settings);
    explicit_bzero(&settings->keyring, sizeof settings->keyring);
}

static const char page_head[] =
    "# Settings\n"
    "\n"
    "<!-- Generated from src/server/settings.c: build/headrace help settings > docs/settings.md "
    "-->\n"
    "\n"
    "`headrace serve` takes each setting from the first of these that has it, else its default.\n"
    "\n"
    "| Source | Example |\n"
    "|---|---|\n"
    "| A flag; the last one wins | `--storage-min-free 1GiB` or `--set storage.min_free=1GiB` |\n"
    "| The environment | `HEADRACE_STORAGE_MIN_FREE=1GiB` |\n"
    "| The YAML file named by `--config FILE` | `storage.min_free: 1GiB` |\n"
    "\n"
    "An unknown flag or key, or a bad or empty value, stops the start with exit status 2 and a\n"
    "message that names the place. An unknown `HEADRACE_` variable only warns.\n"
    "`headrace serve --print-config` checks the settings, prints them as YAML without secrets, "
    "and\n"
    "exits. It checks that the TLS files can be read, but not what they hold.\n"
    "\n"
    "## Keys\n"
    "\n";

static const char page_tail[] =
    "\n"
    "## Values\n"
    "\n"
    "| Kind | Examples | Rules |\n"
    "|---|---|---|\n"
    "| Size | `4096`, `10MB`, `1.5 GiB` | kB to PB (or k to P) are powers of 1000, and KiB to PiB "
    "of 1024. A bare number is bytes. |\n"
    "| Duration | `250ms`, `7d`, `7 days`, `1h 30m` | us, ms, s, m, h, d, w, month and y, or their "
    "full names. The unit is required. `5M` is refused, as it could be minutes or months. |\n"
    "| True or false | `true`, `no`, `on`, `0` | As a flag, `--dev` or `--dev=false`. |\n"
    "| Address | `0.0.0.0:8090`, `[::1]:8090`, `localhost:0` | Quote an IPv6 address in YAML. |\n"
    "| Path | `/var/lib/headrace` | A relative path starts at the working directory. "
    "A leading `~` is refused, as only a shell expands it. |\n"
    "\n"
    "Letter case does not matter in units or in words such as `off` and `info`.\n"
    "\n"
    "## The file\n"
    "\n"
    "Keys may be nested or dotted:\n"
    "\n"
    "```yaml\n"
    "data_dir: /var/lib/headrace\n"
    "listen: 0.0.0.0:8090\n"
    "tls:\n"
    "  cert_file: /etc/headrace/cert.pem\n"
    "  key_file: /etc/headrace/key.pem\n"
    "storage.min_free: 10 GiB\n"
    "```\n"
    "\n"
    "The file is one YAML document of at most 1 MiB, in UTF-8, or in UTF-16 with a byte order "
    "mark.\n"
    "Duplicate keys, anchors, aliases and tags are refused.\n";

void server_settings_print_page(FILE *out)
{
    (void)fputs(page_head, out);
    settings_print_markdown(&server_settings_table, out);
    (void)fputs(page_tail, out);
}
