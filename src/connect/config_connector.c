#include "connect/config_connector.h"

#include <ctype.h>

#include "base/clock.h"
#include "command/command.h"
#include "connect/kinds.h"
#include "connect/transforms.h"

struct keys {
    bool enabled;
    char *name, *topic, *dead_letter;
    uint64_t batch_length, backoff_min_us, backoff_max_us;
};

#define FIELD(name) offsetof(struct keys, name)
#define BACKOFF_US_MAX (3600 * SECOND_US)

/* clang-format off */
static const struct setting rows[] = {
    {"name", FIELD(name), .type = SETTING_TEXT, .min = 1, .max = 100, .required = true,
     SYNONYMS("key", "id"),
     .help = "Letters, digits, -, _ and dots. Its position is stored under this name."},
    {"topic", FIELD(topic), .type = SETTING_TEXT, SYNONYMS("stream", "streams", "topics"),
     .help = "STREAM/TOPIC: what a source writes, or a sink reads."},
    {"enabled", FIELD(enabled), "true", .type = SETTING_BOOL,
     .help = "If false, the values of its other keys are not read."},
    {"dead_letter", FIELD(dead_letter), .type = SETTING_TEXT, SYNONYMS("dlq"),
     .help = "STREAM/TOPIC for messages that can never be delivered. Without it, such a message "
             "stops the connector."},
    {"batch_length", FIELD(batch_length), "1000", .type = SETTING_COUNT, .min = 1, .max = 100000,
     SYNONYMS("batch_size"), .help = "The most messages that a sink delivers at once."},
    {"backoff_min", FIELD(backoff_min_us), "100ms", .type = SETTING_DURATION,
     .min = MILLISECOND_US, .max = BACKOFF_US_MAX, .help = "The wait after a first failure."},
    {"backoff_max", FIELD(backoff_max_us), "10s", .type = SETTING_DURATION,
     .min = MILLISECOND_US, .max = BACKOFF_US_MAX,
     .help = "The longest that this wait becomes, as failures follow each other."},
};
/* clang-format on */

static const char *const others[] = {"source", "sink", "config", "transforms", NULL};

static enum hr_status finish(const struct settings_loader *loader, void *values,
                             struct hr_error *err)
{
    struct keys *keys = values;
    for (const char *c = keys->name; *c != '\0'; c++) {
        if (!isalnum((unsigned char)*c) && strchr("-_.", *c) == NULL) {
            error_format(err, HR_INVALID_ARGUMENT, "may hold only letters, digits, -, _ and dots");
            settings_blame(loader, "name", err);
            return HR_INVALID_ARGUMENT;
        }
    }
    /* A default gives way to the other bound. */
    if (!settings_was_given(loader, "backoff_max"))
        keys->backoff_max_us = MAX(keys->backoff_min_us, keys->backoff_max_us);
    if (!settings_was_given(loader, "backoff_min"))
        keys->backoff_min_us = MIN(keys->backoff_min_us, keys->backoff_max_us);
    if (keys->backoff_min_us <= keys->backoff_max_us)
        return HR_OK;
    error_format(err, HR_INVALID_ARGUMENT, "is less than backoff_min");
    settings_blame(loader, "backoff_max", err);
    return HR_INVALID_ARGUMENT;
}

static const struct settings_table table = {
    .rows = rows, .row_count = ARRAY_LENGTH(rows), .finish = finish};

struct reading {
    struct config_tree *tree;
    const struct config_node *node;
    struct arena *arena;
    struct keys keys;
    struct connector_config *out;
};

static const struct connector_kind *kind_of(const struct connector_config *connector)
{
    return kind_base((struct kind){connector->source, connector->sink});
}

static enum hr_status read_enabled(struct reading *reading, struct hr_error *err)
{
    struct config_node enabled = config_member(reading->node, "enabled");
    enabled.next = NULL;
    /* A null is left for the reading of all keys to refuse. */
    struct config_node alone = {CONFIG_MAP, enabled.line, "",
                                .first = enabled.shape != CONFIG_NULL ? &enabled : NULL};
    struct settings_table one = {.rows = settings_find(&table, bytes_of_text("enabled")),
                                 .row_count = 1};
    return config_read_settings(reading->tree, &alone, &one, NULL, &reading->keys, err);
}

static enum hr_status read_kind(struct reading *reading, struct hr_error *err)
{
    struct config_node source = config_member(reading->node, "source");
    struct config_node sink = config_member(reading->node, "sink");
    bool is_source = source.shape != CONFIG_NULL;
    if (is_source == (sink.shape != CONFIG_NULL))
        return config_refuse(reading->tree, reading->node, err,
                             "a connector needs either \"source: KIND\" or \"sink: KIND\"");
    const char *names[KINDS_MAX] = {0};
    struct kind found[KINDS_MAX];
    size_t count = 0;
    for (const struct kind *kind = kinds; kind_base(*kind) != NULL; kind++) {
        if (is_source == (kind->source != NULL)) {
            found[count] = *kind;
            names[count++] = kind_base(*kind)->name;
        }
    }
    const struct config_node *given = is_source ? &source : &sink;
    unsigned index;
    enum hr_status status = config_choose(reading->tree, given, "kind", names, &index, err);
    if (status != HR_OK)
        return status;
    reading->out->source = found[index].source;
    reading->out->sink = found[index].sink;
    struct config_node length = config_member(reading->node, "batch_length");
    if (is_source && length.shape != CONFIG_NULL)
        return config_refuse(reading->tree, &length, err, "only a sink has this key");
    return HR_OK;
}

static enum hr_status read_topic(struct reading *reading, const char *key, const char *text,
                                 bool is_whole, struct connector_topic *out, struct hr_error *err)
{
    struct config_node node = config_member(reading->node, key);
    struct name stream;
    struct name topic;
    struct hr_error cause;
    if (name_parse_path(text, &stream, &topic, &cause) != HR_OK)
        return config_refuse(reading->tree, &node, err, "%s", cause.message);
    if (stream.is_id || topic.is_id)
        return config_refuse(reading->tree, &node, err,
                             "expected names, not ids; write \\@ for a name that begins with @");
    if (is_whole && !name_is_given(&topic))
        return config_refuse(reading->tree, &node, err,
                             "expected STREAM/TOPIC, such as shop/orders");
    out->stream = arena_copy(reading->arena, bytes_of_text(stream.text));
    if (name_is_given(&topic))
        out->topic = arena_copy(reading->arena, bytes_of_text(topic.text));
    return reading->arena->failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status read_topics(struct reading *reading, struct hr_error *err)
{
    const struct keys *keys = &reading->keys;
    struct connector_topic *own = &reading->out->topic;
    struct connector_topic *dead = &reading->out->dead_letter;
    bool is_whole = reading->out->source == NULL || !reading->out->source->names_topics;
    enum hr_status status = HR_OK;
    if (keys->topic != NULL)
        status = read_topic(reading, "topic", keys->topic, is_whole, own, err);
    else if (is_whole)
        status = config_refuse(reading->tree, reading->node, err, "the key \"topic\" is missing");
    if (status != HR_OK || keys->dead_letter == NULL)
        return status;
    status = read_topic(reading, "dead_letter", keys->dead_letter, true, dead, err);
    if (status != HR_OK || own->topic == NULL || strcmp(own->stream, dead->stream) != 0 ||
        strcmp(own->topic, dead->topic) != 0)
        return status;
    struct config_node node = config_member(reading->node, "dead_letter");
    return config_refuse(reading->tree, &node, err, "may not be the connector's own topic");
}

static enum hr_status read_connector(struct reading *reading, struct hr_error *err)
{
    struct config_tree *tree = reading->tree;
    struct connector_config *out = reading->out;
    out->name = arena_copy(reading->arena, bytes_of_text(reading->keys.name));
    out->place = arena_copy(reading->arena,
                            bytes_of_text(settings_place(tree->path, reading->node->line).text));
    out->batch_length = reading->keys.batch_length;
    out->backoff_min_us = reading->keys.backoff_min_us;
    out->backoff_max_us = reading->keys.backoff_max_us;
    enum hr_status status = read_kind(reading, err);
    if (status == HR_OK)
        status = read_topics(reading, err);
    if (status != HR_OK)
        return status;

    void *settings = arena_allocate(reading->arena, kind_of(out)->settings_size);
    if (settings == NULL)
        return error_no_memory(err);
    out->settings = settings;
    struct config_node config = config_member(reading->node, "config");
    status = config_read_settings(tree, &config, kind_of(out)->settings, NULL, settings, err);
    struct config_node transforms = config_member(reading->node, "transforms");
    return status == HR_OK ? transforms_read(tree, &transforms, &out->transforms, err) : status;
}

static enum hr_status check_unique(const struct reading *reading, const struct config *config,
                                   struct hr_error *err)
{
    struct config_node name = config_member(reading->node, "name");
    for (size_t i = 0; i < config->connector_count; i++)
        if (strcmp(config->connectors[i].name, reading->keys.name) == 0)
            return config_refuse(reading->tree, &name, err, "the connector at %s has it too",
                                 config->connectors[i].place);
    return HR_OK;
}

enum hr_status config_add_connector(struct config_tree *tree, const struct config_node *node,
                                    struct config *config, struct hr_error *err)
{
    struct reading reading = {tree, node, .arena = &config->arena};
    enum hr_status status = config_check_keys(tree, node, &table, others, err);
    if (status == HR_OK)
        status = read_enabled(&reading, err);
    if (status != HR_OK || !reading.keys.enabled)
        return status;
    status = config_read_settings(tree, node, &table, others, &reading.keys, err);
    if (status == HR_OK)
        status = check_unique(&reading, config, err);
    if (status == HR_OK) {
        reading.out = &config->connectors[config->connector_count++];
        status = read_connector(&reading, err);
    }
    settings_free(&table, &reading.keys);
    return status;
}

void config_free_connector(struct connector_config *connector)
{
    if (connector->settings != NULL)
        settings_free(kind_of(connector)->settings, (void *)connector->settings);
    transforms_free(connector->transforms);
}

void config_print_connector_keys(FILE *out)
{
    settings_print_keys(&table, out);
}
