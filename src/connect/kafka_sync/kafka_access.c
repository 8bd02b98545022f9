#include "connect/kafka_sync/kafka_access.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "base/clock.h"

enum { TIMEOUT_MS = 5000, LINE_CAPACITY = 1024, KEY_BYTES_MAX = 100, SECRET_PREFIX_BYTES = 16 };

enum { SCRAM_VERSION = 0x02060100 };

#define OWN_OFFSETS "the sync keeps its own offsets"
#define OWN_BROKER "the broker has an option of its own"

static const struct {
    const char *key, *reason;
} refused[] = {
    {"allow.auto.create.topics", "the sync never creates a topic on Kafka"},
    {"api.version.request", "older requests lose headers and show aborted records"},
    {"auto.commit.enable", OWN_OFFSETS},
    {"auto.offset.reset", "a gap would go unnoticed"},
    {"bootstrap.servers", OWN_BROKER},
    {"client.rack", "only a partition's leader knows its end"},
    {"enable.auto.commit", OWN_OFFSETS},
    {"enable.auto.offset.store", OWN_OFFSETS},
    {"enable.partition.eof", "the end could not advance over markers"},
    {"enabled_events", "the sync handles librdkafka's events"},
    {"group.id", "the group has an option of its own"},
    {"isolation.level", "only committed records are read"},
    {"log.queue", "the sync handles librdkafka's log"},
    {"metadata.broker.list", OWN_BROKER},
    {"offset.store.method", OWN_OFFSETS},
    {"test.mock.num.brokers", OWN_BROKER},
    {"topic.blacklist", "topics are excluded by an option of their own"},
};

struct property {
    const char *key, *value;
};

/* Begin with a zeroed one. */
static bool next_property(const struct kafka_access *access, struct property *property)
{
    const char *first = (const char *)access->properties.data;
    const char *at = property->key == NULL ? first : property->value + strlen(property->value) + 1;
    if (access->properties.size == 0 || at == first + access->properties.size)
        return false;
    *property = (struct property){at, at + strlen(at) + 1};
    return true;
}

const char *kafka_access_property(const struct kafka_access *access, const char *key)
{
    const char *value = NULL;
    for (struct property property = {0}; next_property(access, &property);)
        if (strcmp(property.key, key) == 0)
            value = property.value;
    return value;
}

/* Secrets. */

static bool is_secret(const char *key)
{
    static const char *const signs[] = {"password",           "secret", "key.pem", "passphrase",
                                        "oauthbearer.config", "jaas"};
    for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
        if (strstr(key, signs[i]) != NULL)
            return true;
    return false;
}

/* A long secret is known by its beginning, as librdkafka cuts its lines. */
static void hide_secrets(const struct kafka_access *access, char *text)
{
    for (struct property property = {0}; next_property(access, &property);) {
        size_t sought = MIN(strlen(property.value), (size_t)SECRET_PREFIX_BYTES);
        if (sought == 0 || !is_secret(property.key))
            continue;
        char *at = text;
        while ((at = memmem(at, strlen(at), property.value, sought)) != NULL)
            for (const char *secret = property.value; *at != '\0' && *at == *secret; secret++)
                *at++ = '*';
    }
}

/* Errors and the log. */

void kafka_access_log(const struct kafka_access *access, enum hr_kafka_sync_level level,
                      const char *format, ...)
{
    if (access->log == NULL)
        return;
    char line[LINE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    access->log(access->context, level, line);
}

static void on_log(const rd_kafka_t *kafka, int level, const char *facility, const char *text)
{
    const struct kafka_access *access = rd_kafka_opaque(kafka);
    char line[LINE_CAPACITY];
    (void)snprintf(line, sizeof line, "%s", text);
    hide_secrets(access, line);
    /* What it calls an error it also retries, and a lasting one becomes a fault. */
    kafka_access_log(access, level <= LOG_WARNING ? HR_KAFKA_SYNC_WARNING : HR_KAFKA_SYNC_DEBUG,
                     "librdkafka: %s: %s", facility, line);
}

static enum hr_status status_of(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
        return HR_BAD_CREDENTIALS;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return HR_DENIED;
    case RD_KAFKA_RESP_ERR__SSL:
        return HR_TLS;
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
        return HR_TIMEOUT;
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
        return HR_DISCONNECTED;
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return HR_UNKNOWN_COMMAND;
    default:
        return HR_SERVER_ERROR;
    }
}

enum hr_status kafka_access_error(struct kafka_access *access, rd_kafka_resp_err_t code,
                                  const char *text, struct hr_error *err)
{
    char line[LINE_CAPACITY];
    (void)snprintf(line, sizeof line, "%s", text != NULL ? text : rd_kafka_err2str(code));
    hide_secrets(access, line);
    return error_set(err, status_of(code), "%s", line);
}

static void on_error(rd_kafka_t *kafka, int code, const char *text, void *opaque)
{
    (void)kafka;
    struct kafka_access *access = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* follows the error that says why */
        return;
    pthread_mutex_lock(&access->lock);
    (void)kafka_access_error(access, (rd_kafka_resp_err_t)code, text, &access->refusal);
    pthread_mutex_unlock(&access->lock);
}

/* Setting up. */

static enum hr_status add_property(struct kafka_access *access, const char *text, size_t index,
                                   struct hr_error *err)
{
    /* What does not look like a key may be a secret in the wrong place. */
    size_t key_size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._");
    if (key_size == 0 || key_size > KEY_BYTES_MAX || text[key_size] != '=')
        return error_set(err, HR_INVALID_ARGUMENT, "Kafka property number %zu is not KEY=VALUE",
                         index + 1);
    struct bytes key = {(const uint8_t *)text, key_size};
    /* librdkafka takes a topic's properties with this prefix too. */
    size_t prefix = strncmp(text, "topic.", 6) == 0 ? 6 : 0;
    struct bytes bare = {key.data + prefix, key.size - prefix};
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
        if (bytes_equal(key, bytes_of_text(refused[i].key)) ||
            bytes_equal(bare, bytes_of_text(refused[i].key)))
            return error_set(err, HR_INVALID_ARGUMENT, "the Kafka property %s cannot be set: %s",
                             refused[i].key, refused[i].reason);
    buffer_put(&access->properties, text, key_size);
    buffer_put_u8(&access->properties, 0);
    buffer_put(&access->properties, text + key_size + 1, strlen(text) - key_size);
    return HR_OK;
}

enum hr_status kafka_access_init(struct kafka_access *access,
                                 const struct hr_kafka_sync_options *options, struct hr_error *err)
{
    uint64_t timeout_ms = MIN(options->timeout_us / MILLISECOND_US + 1, (uint64_t)INT32_MAX / 2);
    *access = (struct kafka_access){
        .timeout_ms = options->timeout_us == 0 ? TIMEOUT_MS : (int)timeout_ms,
        .log = options->log,
        .context = options->context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    static const char servers[] = "bootstrap.servers";
    size_t size = sizeof servers + strlen(options->broker) + 1;
    for (size_t i = 0; options->properties != NULL && options->properties[i] != NULL; i++)
        size += strlen(options->properties[i]) + 1;
    if (!buffer_reserve(&access->properties, size)) /* so that no copy of a secret is left behind */
        return error_no_memory(err);
    buffer_put(&access->properties, servers, sizeof servers);
    buffer_put(&access->properties, options->broker, strlen(options->broker) + 1);
    enum hr_status status = HR_OK;
    for (size_t i = 0; options->properties != NULL && options->properties[i] != NULL; i++)
        if (status == HR_OK)
            status = add_property(access, options->properties[i], i, err);
    return status;
}

void kafka_access_free(struct kafka_access *access)
{
    if (access->properties.data != NULL)
        explicit_bzero(access->properties.data, access->properties.size);
    buffer_free(&access->properties);
}

static enum hr_status set(const struct kafka_access *access, rd_kafka_conf_t *conf, const char *key,
                          const char *value, struct hr_error *err)
{
    char cause[LINE_CAPACITY] = "";
    if (rd_kafka_conf_set(conf, key, value, cause, sizeof cause) == RD_KAFKA_CONF_OK)
        return HR_OK;
    hide_secrets(access, cause);
    return error_set(err, HR_INVALID_ARGUMENT, "the Kafka property %s: %s", key, cause);
}

static enum hr_status set_all(const struct kafka_access *access, rd_kafka_conf_t *conf,
                              const char *const *pairs, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (; *pairs != NULL && status == HR_OK; pairs += 2)
        status = set(access, conf, pairs[0], pairs[1], err);
    return status;
}

enum hr_status kafka_access_configure(struct kafka_access *access, const char *const *own,
                                      rd_kafka_conf_t **out, struct hr_error *err)
{
    // clang-format off
    static const char *const common[] = {
        "client.id", "headrace-kafka-sync",
        "allow.auto.create.topics", "false",
        "enable.auto.commit", "false",
        "enable.auto.offset.store", "false",
        "log.connection.close", "false",
        "log.thread.name", "false",
        "reconnect.backoff.max.ms", "2000",
        "socket.keepalive.enable", "true",
        "socket.nagle.disable", "true",
        NULL,
    };
    // clang-format on
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, access);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    enum hr_status status = set_all(access, conf, common, err);
    if (status == HR_OK)
        status = set_all(access, conf, own, err);
    for (struct property property = {0}; status == HR_OK && next_property(access, &property);)
        status = set(access, conf, property.key, property.value, err);
    if (status != HR_OK)
        rd_kafka_conf_destroy(conf);
    else
        *out = conf;
    return status;
}

enum hr_status kafka_access_open(struct kafka_access *access, rd_kafka_conf_t *conf,
                                 rd_kafka_t **out, struct hr_error *err)
{
    char cause[LINE_CAPACITY] = "";
    rd_kafka_t *kafka = rd_kafka_new(RD_KAFKA_CONSUMER, conf, cause, sizeof cause);
    if (kafka == NULL) {
        rd_kafka_conf_destroy(conf);
        hide_secrets(access, cause);
        return error_set(err, HR_INVALID_ARGUMENT, "the Kafka properties: %s", cause);
    }
    *out = kafka;
    return HR_OK;
}

void kafka_access_close(rd_kafka_t *kafka)
{
    if (kafka != NULL)
        rd_kafka_destroy_flags(kafka, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

/* Questions. */

static struct hr_error take_refusal(struct kafka_access *access, rd_kafka_t *kafka)
{
    rd_kafka_poll(kafka, 0);
    pthread_mutex_lock(&access->lock);
    struct hr_error refusal = access->refusal;
    pthread_mutex_unlock(&access->lock);
    return refusal;
}

enum hr_status kafka_access_metadata(struct kafka_access *access, rd_kafka_t *kafka,
                                     const rd_kafka_metadata_t **out, struct hr_error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_metadata(kafka, 1, NULL, out, access->timeout_ms);
    struct hr_error refusal = take_refusal(access, kafka);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        pthread_mutex_lock(&access->lock);
        access->refusal.status = HR_OK;
        pthread_mutex_unlock(&access->lock);
        return HR_OK;
    }
    if (refusal.status == HR_OK)
        (void)kafka_access_error(access, code, NULL, &refusal);
    bool is_too_old = refusal.status == HR_BAD_CREDENTIALS && rd_kafka_version() < SCRAM_VERSION &&
                      strstr(refusal.message, "SCRAM") != NULL;
    error_format(err, refusal.status, "cannot reach Kafka at %s: %.320s%s",
                 kafka_access_property(access, "bootstrap.servers"), refusal.message,
                 is_too_old ? "; Kafka 4 takes SCRAM only from librdkafka 2.6.1 or later" : "");
    return refusal.status != HR_OK ? refusal.status : HR_DISCONNECTED;
}

void kafka_access_cluster_id(rd_kafka_t *kafka, char out[KAFKA_CLUSTER_ID_CAPACITY])
{
    char *id = rd_kafka_clusterid(kafka, 0);
    (void)snprintf(out, KAFKA_CLUSTER_ID_CAPACITY, "%s", id != NULL ? id : "");
    if (id != NULL)
        rd_kafka_mem_free(kafka, id);
}

enum hr_status kafka_access_offsets(struct kafka_access *access, rd_kafka_t *kafka,
                                    rd_kafka_topic_partition_list_t *partitions, int64_t which,
                                    struct hr_error *err)
{
    /* To Kafka, these two are times. */
    for (int i = 0; i < partitions->cnt; i++)
        partitions->elems[i].offset = which;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(kafka, partitions, access->timeout_ms);
    for (int i = 0; i < partitions->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++) {
        code = partitions->elems[i].err;
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR && partitions->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
        return HR_OK;
    enum hr_status status = kafka_access_error(access, code, NULL, err);
    error_prefix(err, "ask Kafka for offsets");
    return status;
}
