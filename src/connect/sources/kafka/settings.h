/* The keys of the source `kafka`, which are also the flags of `headrace kafka-sync`. */
#pragma once

#include <headrace/kafka_sync.h>

#include "base/buffer.h"
#include "support/settings.h"

struct kafka_settings {
    char *broker, *advertised_address, *group, *properties_file;
    bool all;
    struct settings_list include, exclude, properties;
    uint64_t refresh_interval_us, follow_interval_us, timeout_us;
};

/* These rows are for a struct that begins with the settings. */
#define KAFKA_FIELD(name) offsetof(struct kafka_settings, name)

/* clang-format off */
#define KAFKA_ACCESS_ROWS \
    {"property", KAFKA_FIELD(properties), .type = SETTING_LIST, .letter = 'X', .pairs = true, \
     .secret = true, .verbatim = true, .value_name = "KEY=VALUE", \
     .synonyms = (const char *const[]){"properties", NULL}, \
     .help = "A property of librdkafka's, such as security.protocol=SASL_SSL."}, \
    {"properties_file", KAFKA_FIELD(properties_file), .type = SETTING_TEXT, .path = true, \
     .value_name = "FILE", .synonyms = (const char *const[]){"command-config", "F", NULL}, \
     .help = "More properties, with KEY=VALUE on each line. Passwords belong here."}, \
    {"kafka_timeout", KAFKA_FIELD(timeout_us), "5s", .type = SETTING_DURATION, .min = 1000, \
     .max = UINT64_C(600000000), .help = "How long to wait for an answer from Kafka."}

#define KAFKA_SOURCE_ROWS \
    {"broker", KAFKA_FIELD(broker), .type = SETTING_TEXT, .letter = 'b', .required = true, \
     .max = 255, .value_name = "HOST:PORT", \
     .help = "The Kafka broker whose partitions are copied: those that it leads."}, \
    {"advertised_address", KAFKA_FIELD(advertised_address), .type = SETTING_TEXT, \
     .value_name = "HOST:PORT", \
     .help = "How the cluster lists that broker, unless that is an address of this machine " \
             "with the same port."}, \
    {"all", KAFKA_FIELD(all), .type = SETTING_BOOL, \
     .help = "Copy the partitions of every broker."}, \
    {"include", KAFKA_FIELD(include), .type = SETTING_LIST, .value_name = "GLOB", \
     .help = "Copy only the topics that match one of these, with * ? [a-z] and {a,b}. Kafka's " \
             "own topics need a glob that begins with __."}, \
    {"exclude", KAFKA_FIELD(exclude), .type = SETTING_LIST, .value_name = "GLOB", \
     .help = "Leave out the topics that match one of these."}, \
    {"refresh_interval", KAFKA_FIELD(refresh_interval_us), "5s", .type = SETTING_DURATION, \
     .min = 10000, .max = UINT64_C(86400000000), \
     .help = "How often to look for new topics, partitions and leaders."}, \
    {"follow_interval", KAFKA_FIELD(follow_interval_us), "5s", .type = SETTING_DURATION, \
     .min = 10000, .max = UINT64_C(86400000000), \
     .help = "How often to copy the topics' configs and the consumer groups' offsets."}, \
    {"group", KAFKA_FIELD(group), .type = SETTING_TEXT, .letter = 'g', .value_name = "GROUP", \
     .help = "Commit the progress to this consumer group on Kafka, once it is safe."}, \
    KAFKA_ACCESS_ROWS
/* clang-format on */

/* The library's options, without callbacks. They borrow from the settings. */
struct kafka_options {
    struct hr_kafka_sync_options sync;
    struct buffer file; /* the properties file, cut into lines */
    const char **lists;
};

/* Free them whatever the result. */
MUST_USE enum hr_status kafka_options_load(struct kafka_options *options,
                                           const struct kafka_settings *settings,
                                           struct hr_error *err);
void kafka_options_free(struct kafka_options *options);

enum logger_level kafka_logger_level(enum hr_kafka_sync_level level);
