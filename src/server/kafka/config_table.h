/* Kafka's configs of a topic, as a view of its options, and those of a broker. Any thread.
 * docs/kafka-configs.md shows the same table, and a test holds it to that. */
#pragma once

#include "model/topic_options.h"
#include "server/settings.h"
#include "support/logger.h"
#include "wire/kafka/messages.h"

/* The numbers in these three are Kafka's. */
enum config_source { SOURCE_TOPIC = 1, SOURCE_BROKER = 4, SOURCE_DEFAULT = 5 };
enum config_operation { CONFIG_SET, CONFIG_DELETE, CONFIG_APPEND, CONFIG_SUBTRACT };
enum config_type {
    CONFIG_BOOLEAN = 1,
    CONFIG_STRING = 2,
    CONFIG_INT = 3,
    CONFIG_LONG = 5,
    CONFIG_DOUBLE = 6,
    CONFIG_LIST = 7,
};

enum { TOPIC_CONFIG_COUNT = 33, BROKER_CONFIGS_MAX = TOPIC_CONFIG_COUNT + 6 };

struct config_text {
    char text[24];
};

struct config_shown {
    const char *name, *meaning;
    const char *default_name; /* of the broker's config that gives the default, or NULL */
    struct config_text value, default_value;
    enum config_source source;
    enum config_type type;
    bool is_read_only;
};

void config_table_show_topic(const struct server_settings *settings,
                             const struct topic_options *options,
                             struct config_shown out[TOPIC_CONFIG_COUNT]);

/* Returns their count. */
size_t config_table_show_broker(const struct server_settings *settings, int32_t node_id,
                                struct config_shown out[BROKER_CONFIGS_MAX]);

/* The first gives every config of a topic: those that it leaves out go back to their defaults,
 * unless they are fixed at the creation. After a failure `options` is of no use. */
MUST_USE enum hr_status config_table_replace(const struct server_settings *settings,
                                             struct kafka_config_value_array values, bool creating,
                                             struct topic_options *options, struct hr_error *err);
MUST_USE enum hr_status config_table_edit(const struct server_settings *settings,
                                          struct kafka_config_edit_array edits,
                                          struct topic_options *options, struct hr_error *err);

/* Logs it if this config, which was accepted for that topic, has no effect. */
void config_table_log_if_idle(const struct logger *logger, struct bytes topic, struct bytes name);
