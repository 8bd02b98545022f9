#include "server/kafka/config_table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"

enum handling {
    AS_POLICY,
    AS_MILLISECONDS,
    AS_BYTES,
    AS_SEGMENT_BYTES,
    AS_RATIO,
    AS_FLAG,
    AS_FLUSH_COUNT,
    AS_FLUSH_TIME,
    ONLY_DEFAULT, /* no option: any other value is refused, and `meaning` says why */
    NO_EFFECT,    /* no option: any value is accepted and dropped, and `meaning` says why */
};

struct config {
    const char *name, *default_name;
    enum config_type type;
    int64_t min; /* of a whole number; if it is negative, so is "no limit" */
    enum handling handling;
    enum topic_option option;
    const char *default_text; /* where there is no option */
    const char *meaning;
};

#define LONG_MAX_TEXT "9223372036854775807"

#define OPTION(handling, option, meaning) handling, option, NULL, meaning
#define ONLY(text, reason) ONLY_DEFAULT, TOPIC_OPTION_COUNT, text, reason
#define IDLE(text, reason) NO_EFFECT, TOPIC_OPTION_COUNT, text, "no effect, as " reason

#define NEVER_COMPRESSES "the server stores a batch as its producer compressed it"
#define NO_FOLLOWERS "a partition has one replica"
#define NO_REMOTE "there is no remote storage"
#define NO_TIME_CHECK "the server does not compare a record's time with its clock"
#define OWN_INDEX "the server sizes its indexes itself"
#define NO_ROLL_TIME "retention and compaction do not wait for a segment to be full"

// clang-format off
static const struct config configs[] = {
    {"cleanup.policy", "log.cleanup.policy", CONFIG_LIST, 0,
     OPTION(AS_POLICY, TOPIC_CLEANUP, "delete, compact or both")},
    {"compression.gzip.level", NULL, CONFIG_INT, -1, IDLE("-1", NEVER_COMPRESSES)},
    {"compression.lz4.level", NULL, CONFIG_INT, 1, IDLE("9", NEVER_COMPRESSES)},
    {"compression.type", "compression.type", CONFIG_STRING, 0, ONLY("producer", NEVER_COMPRESSES)},
    {"compression.zstd.level", NULL, CONFIG_INT, -131072, IDLE("3", NEVER_COMPRESSES)},
    {"delete.retention.ms", "log.cleaner.delete.retention.ms", CONFIG_LONG, 0,
     OPTION(AS_MILLISECONDS, TOPIC_TOMBSTONE_RETENTION, "how long compaction keeps a tombstone")},
    {"file.delete.delay.ms", NULL, CONFIG_LONG, 0,
     IDLE("0", "a file is deleted after its last reader")},
    {"flush.messages", "log.flush.interval.messages", CONFIG_LONG, 1,
     OPTION(AS_FLUSH_COUNT, TOPIC_DURABILITY, "1 syncs a write before its acknowledgement")},
    {"flush.ms", "log.flush.interval.ms", CONFIG_LONG, 0,
     OPTION(AS_FLUSH_TIME, TOPIC_DURABILITY, "0 syncs a write before its acknowledgement")},
    {"follower.replication.throttled.replicas", NULL, CONFIG_LIST, 0, IDLE("", NO_FOLLOWERS)},
    {"index.interval.bytes", NULL, CONFIG_INT, 0, IDLE("4096", OWN_INDEX)},
    {"leader.replication.throttled.replicas", NULL, CONFIG_LIST, 0, IDLE("", NO_FOLLOWERS)},
    {"local.retention.bytes", NULL, CONFIG_LONG, -2, IDLE("-2", NO_REMOTE)},
    {"local.retention.ms", NULL, CONFIG_LONG, -2, IDLE("-2", NO_REMOTE)},
    {"max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", CONFIG_LONG, 1,
     OPTION(AS_MILLISECONDS, TOPIC_COMPACTION_MAX_LAG, "how long a record waits for compaction at most")},
    {"max.message.bytes", "message.max.bytes", CONFIG_INT, 0,
     OPTION(AS_BYTES, TOPIC_KAFKA_BATCH_SIZE, "the largest batch, at most 33554432")},
    {"message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", CONFIG_LONG, 0,
     ONLY(LONG_MAX_TEXT, NO_TIME_CHECK)},
    {"message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", CONFIG_LONG, 0,
     ONLY(LONG_MAX_TEXT, NO_TIME_CHECK)},
    {"message.timestamp.type", "log.message.timestamp.type", CONFIG_STRING, 0,
     ONLY("CreateTime", "a record keeps the time that its producer gave it")},
    {"min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", CONFIG_DOUBLE, 0,
     OPTION(AS_RATIO, TOPIC_DIRTY_PERCENT, "how much of a partition is new before it is compacted")},
    {"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", CONFIG_LONG, 0,
     OPTION(AS_MILLISECONDS, TOPIC_COMPACTION_MIN_LAG, "how long a record is safe from compaction")},
    {"min.insync.replicas", "min.insync.replicas", CONFIG_INT, 1, ONLY("1", NO_FOLLOWERS)},
    {"preallocate", "log.preallocate", CONFIG_BOOLEAN, 0,
     OPTION(AS_FLAG, TOPIC_PREALLOCATE, "true reserves a segment's disk space when it is begun")},
    {"remote.log.copy.disable", NULL, CONFIG_BOOLEAN, 0, IDLE("false", NO_REMOTE)},
    {"remote.log.delete.on.disable", NULL, CONFIG_BOOLEAN, 0, IDLE("false", NO_REMOTE)},
    {"remote.storage.enable", NULL, CONFIG_BOOLEAN, 0, ONLY("false", NO_REMOTE)},
    {"retention.bytes", "log.retention.bytes", CONFIG_LONG, INT64_MIN,
     OPTION(AS_BYTES, TOPIC_MAX_PARTITION_SIZE, "the size above which a partition loses its oldest segments")},
    {"retention.ms", "log.retention.ms", CONFIG_LONG, -1,
     OPTION(AS_MILLISECONDS, TOPIC_EXPIRY, "how long a record is kept after it was appended")},
    {"segment.bytes", "log.segment.bytes", CONFIG_INT, 14,
     OPTION(AS_SEGMENT_BYTES, TOPIC_SEGMENT_SIZE, "the size of a log file, rounded to 1 MiB to 1 GiB")},
    {"segment.index.bytes", NULL, CONFIG_INT, 4, IDLE("10485760", OWN_INDEX)},
    {"segment.jitter.ms", NULL, CONFIG_LONG, 0, IDLE("0", NO_ROLL_TIME)},
    {"segment.ms", NULL, CONFIG_LONG, 1, IDLE(LONG_MAX_TEXT, NO_ROLL_TIME)},
    {"unclean.leader.election.enable", NULL, CONFIG_BOOLEAN, 0, IDLE("false", NO_FOLLOWERS)},
};
// clang-format on

static const struct topic_options default_options;

_Static_assert(ARRAY_LENGTH(configs) == TOPIC_CONFIG_COUNT, "one for each");

static const struct config *find_config(struct bytes name)
{
    for (const struct config *config = configs; config < configs + TOPIC_CONFIG_COUNT; config++)
        if (bytes_equal(name, bytes_of_text(config->name)))
            return config;
    return NULL;
}

static bool has_option(const struct config *config)
{
    return config->option != TOPIC_OPTION_COUNT;
}

/* A partition's log takes these when it is opened. */
static bool is_fixed_at_creation(const struct config *config)
{
    return config->option == TOPIC_DURABILITY || config->option == TOPIC_PREALLOCATE;
}

static int64_t sync_interval_ms(const struct server_settings *settings)
{
    return (int64_t)((settings->storage_sync_interval_us + 999) / 1000);
}

/* Showing. */

static PRINTF_LIKE(1) struct config_text text_of(const char *format, ...)
{
    struct config_text text;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    return text;
}

static int64_t whole_number(const struct server_settings *settings, const struct config *config,
                            uint64_t value)
{
    if (config->handling == AS_FLUSH_COUNT)
        return value == DURABILITY_PERSISTED ? 1 : INT64_MAX;
    if (config->handling == AS_FLUSH_TIME)
        return value == DURABILITY_PERSISTED ? 0 : sync_interval_ms(settings);
    if (value == TOPIC_UNLIMITED)
        return config->min < 0 ? -1 : INT64_MAX;
    if (config->handling == AS_MILLISECONDS)
        return MAX((int64_t)(value / 1000), config->min);
    return (int64_t)MIN(value, (uint64_t)INT64_MAX);
}

static struct config_text show(const struct server_settings *settings, const struct config *config,
                               const struct topic_options *options)
{
    if (!has_option(config))
        return text_of("%s", config->default_text);
    uint64_t value = topic_options_get(options, config->option);
    switch (config->handling) {
    case AS_POLICY:
        return text_of("%s", value == CLEANUP_DELETE    ? "delete"
                             : value == CLEANUP_COMPACT ? "compact"
                                                        : "compact,delete");
    case AS_RATIO:
        return text_of("%.*f", value % 10 == 0 ? 1 : 2, (double)value / 100);
    case AS_FLAG:
        return text_of("%s", value != 0 ? "true" : "false");
    default:
        return text_of("%" PRId64, whole_number(settings, config, value));
    }
}

static struct config_shown describe(const struct server_settings *settings,
                                    const struct config *config,
                                    const struct topic_options *options)
{
    struct config_shown shown = {.name = config->name,
                                 .meaning = config->meaning,
                                 .default_name = config->default_name,
                                 .value = show(settings, config, options),
                                 .default_value = show(settings, config, &default_options),
                                 .source = SOURCE_DEFAULT,
                                 .type = config->type,
                                 .is_read_only =
                                     !has_option(config) || is_fixed_at_creation(config)};
    /* Iggy's clients name the fixed options even when they want the defaults. */
    if (shown.is_read_only ? strcmp(shown.value.text, shown.default_value.text) != 0
                           : options->is_set[config->option])
        shown.source = SOURCE_TOPIC;
    return shown;
}

void config_table_show_topic(const struct server_settings *settings,
                             const struct topic_options *options,
                             struct config_shown out[TOPIC_CONFIG_COUNT])
{
    for (size_t i = 0; i < TOPIC_CONFIG_COUNT; i++)
        out[i] = describe(settings, &configs[i], options);
}

static struct config_shown setting(const char *name, enum config_type type,
                                   struct config_text value, const char *meaning)
{
    return (struct config_shown){.name = name,
                                 .meaning = meaning,
                                 .value = value,
                                 .source = SOURCE_BROKER,
                                 .type = type,
                                 .is_read_only = true};
}

size_t config_table_show_broker(const struct server_settings *settings, int32_t node_id,
                                struct config_shown out[BROKER_CONFIGS_MAX])
{
    const struct config_shown own[] = {
        setting("auto.create.topics.enable", CONFIG_BOOLEAN,
                text_of("%s", settings->kafka_auto_create_topics ? "true" : "false"),
                "the setting kafka.auto_create_topics"),
        setting("broker.id", CONFIG_INT, text_of("%" PRId32, node_id), "the only broker"),
        setting("default.replication.factor", CONFIG_INT, text_of("1"), NO_FOLLOWERS),
        setting("delete.topic.enable", CONFIG_BOOLEAN, text_of("true"),
                "whoever manages a topic may delete it"),
        setting("node.id", CONFIG_INT, text_of("%" PRId32, node_id), "the only broker"),
        setting("num.partitions", CONFIG_INT,
                text_of("%" PRIu64, settings->kafka_default_partitions),
                "the setting kafka.default_partitions"),
    };
    _Static_assert(ARRAY_LENGTH(own) + TOPIC_CONFIG_COUNT == BROKER_CONFIGS_MAX, "room for all");
    memcpy(out, own, sizeof own);
    size_t count = ARRAY_LENGTH(own);
    for (const struct config *config = configs; config < configs + TOPIC_CONFIG_COUNT; config++) {
        if (config->default_name == NULL)
            continue;
        out[count] = describe(settings, config, &default_options);
        out[count].name = config->default_name;
        out[count++].is_read_only = true;
    }
    return count;
}

void config_table_log_if_idle(const struct logger *logger, struct bytes topic, struct bytes name)
{
    const struct config *config = find_config(name);
    if (config != NULL && config->handling == NO_EFFECT)
        logger_info(logger, "Kafka topic '%.*s': %s has %s", BYTES_TEXT(topic), config->name,
                    config->meaning);
}

/* Parsing: any value becomes a number, such as the bits of a policy or the percent of a ratio. */

static bool parse_whole(const struct config *config, struct bytes text, int64_t *out)
{
    bool is_negative = text.size > 0 && text.data[0] == '-';
    if (is_negative || (text.size > 0 && text.data[0] == '+'))
        text = (struct bytes){text.data + 1, text.size - 1};
    uint64_t size = 0;
    if (!units_parse_count(text, &size) || size > INT64_MAX)
        return false;
    *out = is_negative ? -(int64_t)size : (int64_t)size;
    return *out >= config->min && (config->type == CONFIG_LONG || *out <= INT32_MAX);
}

static bool parse_ratio(struct bytes text, int64_t *out_percent)
{
    char copy[64];
    if (text.size == 0 || text.size >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    char *end = NULL;
    double ratio = strtod(copy, &end);
    bool is_ratio = end == copy + text.size && ratio >= 0 && ratio <= 1;
    *out_percent = is_ratio ? (int64_t)(ratio * 200 + 1) / 2 : 0;
    return is_ratio;
}

static bool parse_policy(struct bytes text, int64_t *out_bits)
{
    while (text.size > 0) {
        struct bytes word = text_trim(text_cut(&text, ','));
        if (bytes_equal(word, bytes_of_text("delete")))
            *out_bits |= CLEANUP_DELETE;
        else if (bytes_equal(word, bytes_of_text("compact")))
            *out_bits |= CLEANUP_COMPACT;
        else
            return false;
    }
    return true;
}

static bool is_word(struct bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

static enum hr_status parse(const struct config *config, struct bytes text, int64_t *out,
                            struct hr_error *err)
{
    *out = 0;
    switch (config->type) {
    case CONFIG_BOOLEAN:
        *out = is_word(text, "true");
        if (*out || is_word(text, "false"))
            return HR_OK;
        return error_set(err, HR_INVALID_OPTION, "%s must be true or false", config->name);
    case CONFIG_STRING:
        *out = bytes_equal(text, bytes_of_text(config->default_text));
        return HR_OK;
    case CONFIG_DOUBLE:
        if (parse_ratio(text, out))
            return HR_OK;
        return error_set(err, HR_INVALID_OPTION, "%s must be a number from 0 to 1", config->name);
    case CONFIG_LIST:
        if (!has_option(config) || parse_policy(text, out))
            return HR_OK;
        return error_set(err, HR_INVALID_OPTION, "%s must be %s", config->name, config->meaning);
    default:
        if (parse_whole(config, text, out))
            return HR_OK;
        return error_set(err, HR_INVALID_OPTION,
                         "%s must be a whole number from %" PRId64 " to %" PRId64, config->name,
                         MAX(config->min, -INT64_MAX),
                         config->type == CONFIG_LONG ? INT64_MAX : INT32_MAX);
    }
}

/* Changing. */

struct revision {
    const struct server_settings *settings;
    struct topic_options *options;
    const struct topic_options before;
    bool is_named[TOPIC_CONFIG_COUNT];
    bool persists; /* one of the two flush configs asks for it, whatever the other says */
};

static void unset(struct topic_options *options, enum topic_option option)
{
    options->is_set[option] = false;
}

static void set_durability(struct revision *revision, bool persists)
{
    revision->persists |= persists;
    if (revision->persists)
        topic_options_set(revision->options, TOPIC_DURABILITY, DURABILITY_PERSISTED);
    else if (topic_options_get(revision->options, TOPIC_DURABILITY) == DURABILITY_PERSISTED)
        unset(revision->options, TOPIC_DURABILITY);
}

static enum hr_status set_flush(struct revision *revision, const struct config *config,
                                int64_t number, struct hr_error *err)
{
    int64_t interval_ms = sync_interval_ms(revision->settings);
    bool persists = number == config->min;
    if (config->handling == AS_FLUSH_COUNT && !persists && number != INT64_MAX)
        return error_set(err, HR_INVALID_OPTION,
                         "flush.messages can only be 1, as the server syncs each write or by time");
    if (config->handling == AS_FLUSH_TIME && !persists && number < interval_ms)
        return error_set(err, HR_INVALID_OPTION,
                         "flush.ms must be 0, or at least the server's storage.sync_interval of "
                         "%" PRId64 " ms",
                         interval_ms);
    set_durability(revision, persists);
    return HR_OK;
}

static uint64_t option_value(const struct config *config, int64_t number)
{
    enum { SEGMENT_UNIT = 512 };
    uint64_t value = (uint64_t)number;
    if (config->handling == AS_SEGMENT_BYTES)
        return MIN(MAX((value + SEGMENT_UNIT - 1) / SEGMENT_UNIT * SEGMENT_UNIT, MIB), GIB);
    if (number < 0 ||
        (config->handling == AS_MILLISECONDS && __builtin_mul_overflow(value, 1000, &value)))
        return TOPIC_UNLIMITED;
    return config->min < 0 ? MAX(value, 1U) : value; /* to those options, 0 is no limit */
}

static enum hr_status set(struct revision *revision, const struct config *config, int64_t number,
                          struct hr_error *err)
{
    if (config->handling == NO_EFFECT)
        return HR_OK;
    if (config->handling == ONLY_DEFAULT) {
        int64_t allowed = 0;
        if (parse(config, bytes_of_text(config->default_text), &allowed, err) == HR_OK &&
            number == allowed)
            return HR_OK;
        return error_set(err, HR_INVALID_OPTION, "%s can only be %s, as %s", config->name,
                         config->default_text, config->meaning);
    }
    if (config->option == TOPIC_DURABILITY)
        return set_flush(revision, config, number, err);
    /* The option's own rules are asked here, so that the refusal has Kafka's name for it. */
    struct topic_options alone = {0};
    topic_options_set(&alone, config->option, option_value(config, number));
    if (topic_options_check(&alone, NULL) != HR_OK)
        return error_set(err, HR_INVALID_OPTION, "invalid %s (%s)", config->name, config->meaning);
    topic_options_set(revision->options, config->option, option_value(config, number));
    return HR_OK;
}

static enum hr_status apply(struct revision *revision, struct kafka_config_edit edit,
                            struct hr_error *err)
{
    const struct config *config = find_config(edit.name);
    if (config == NULL)
        return error_set(err, HR_UNKNOWN_OPTION, "a topic has no config '%.*s'",
                         BYTES_TEXT(edit.name));
    if (revision->is_named[config - configs])
        return error_set(err, HR_INVALID_ARGUMENT, "%s is given twice", config->name);
    revision->is_named[config - configs] = true;
    if (edit.operation < CONFIG_SET || edit.operation > CONFIG_SUBTRACT)
        return error_set(err, HR_INVALID_ARGUMENT, "there is no operation %d", edit.operation);
    if (edit.operation == CONFIG_DELETE) {
        if (config->option == TOPIC_DURABILITY)
            set_durability(revision, false);
        else if (has_option(config))
            unset(revision->options, config->option);
        return HR_OK;
    }
    if (edit.value.data == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "%s has no value", config->name);
    if (edit.operation != CONFIG_SET && config->type != CONFIG_LIST)
        return error_set(err, HR_INVALID_OPTION, "%s is not a list", config->name);
    int64_t number = 0;
    enum hr_status status = parse(config, text_trim(edit.value), &number, err);
    if (edit.operation != CONFIG_SET && has_option(config)) {
        int64_t bits = (int64_t)topic_options_get(revision->options, config->option);
        number = edit.operation == CONFIG_APPEND ? bits | number : bits & ~number;
    }
    return status == HR_OK ? set(revision, config, number, err) : status;
}

static enum hr_status check_fixed(const struct revision *revision, struct hr_error *err)
{
    for (const struct config *config = configs; config < configs + TOPIC_CONFIG_COUNT; config++)
        if (revision->is_named[config - configs] && is_fixed_at_creation(config) &&
            topic_options_get(revision->options, config->option) !=
                topic_options_get(&revision->before, config->option))
            return error_set(err, HR_INVALID_OPTION, "%s is fixed when a topic is created",
                             config->name);
    return HR_OK;
}

enum hr_status config_table_replace(const struct server_settings *settings,
                                    struct kafka_config_value_array values, bool creating,
                                    struct topic_options *options, struct hr_error *err)
{
    struct revision revision = {.settings = settings, .options = options, .before = *options};
    for (const struct config *config = configs; config < configs + TOPIC_CONFIG_COUNT; config++)
        if (has_option(config) && !is_fixed_at_creation(config))
            unset(options, config->option);
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < values.count && status == HR_OK; i++)
        status = apply(
            &revision,
            (struct kafka_config_edit){values.items[i].name, CONFIG_SET, values.items[i].value},
            err);
    if (creating) /* to which every fault of a config is the same */
        return status == HR_OK ? HR_OK : HR_INVALID_OPTION;
    return status == HR_OK ? check_fixed(&revision, err) : status;
}

enum hr_status config_table_edit(const struct server_settings *settings,
                                 struct kafka_config_edit_array edits,
                                 struct topic_options *options, struct hr_error *err)
{
    struct revision revision = {.settings = settings, .options = options, .before = *options};
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < edits.count && status == HR_OK; i++)
        status = apply(&revision, edits.items[i], err);
    return status == HR_OK ? check_fixed(&revision, err) : status;
}
