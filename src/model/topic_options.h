/* A topic's options: one table of keys, kinds, defaults and rules. All but the Kafka name are held
 * as numbers.
 */
#pragma once

#include "base/error.h"
#include "model/pairs.h"

/* In the byte order of their keys, which is the order that they are listed in. */
enum topic_option {
    TOPIC_CLEANUP,
    TOPIC_DIRTY_PERCENT,
    TOPIC_COMPACTION_MAX_LAG,
    TOPIC_COMPACTION_MIN_LAG,
    TOPIC_COMPRESSION,
    TOPIC_OFFSET_DURABILITY,
    TOPIC_DURABILITY,
    TOPIC_KAFKA_BATCH_SIZE,
    TOPIC_KAFKA_NAME,
    TOPIC_KAFKA_SYNC,
    TOPIC_MAX_PARTITION_SIZE,
    TOPIC_MAX_SIZE,
    TOPIC_EXPIRY,
    TOPIC_MESSAGES_TO_SAVE,
    TOPIC_RESIZE_POLICY,
    TOPIC_PREALLOCATE,
    TOPIC_REPLICATION,
    TOPIC_SEGMENT_SIZE,
    TOPIC_BYTES_TO_SAVE,
    TOPIC_TOMBSTONE_RETENTION,
    TOPIC_OPTION_COUNT,
};

enum cleanup { CLEANUP_DELETE = 1, CLEANUP_COMPACT = 2 }; /* bits */
enum compression { COMPRESSION_NONE = 1, COMPRESSION_GZIP = 2 };
enum kafka_sync { KAFKA_SYNC_OFF = 1, KAFKA_SYNC_ON = 2, KAFKA_SYNC_PROMOTED = 3 };
enum resize_policy { RESIZE_MUTABLE = 1, RESIZE_FIXED = 2 };
enum durability { DURABILITY_REPLICATED = 1, DURABILITY_PERSISTED = 2 };

#define TOPIC_UNLIMITED UINT64_MAX /* of sizes and times */

enum { KAFKA_NAME_BYTES_MAX = 249 };

bool kafka_name_is_valid(struct bytes name);

/* Zeroed memory has every option at its default. */
struct topic_options {
    bool is_set[TOPIC_OPTION_COUNT];
    uint64_t values[TOPIC_OPTION_COUNT];
    /* Borrowed: the one that was set, or else its default, if it has one. */
    struct bytes kafka_name;
};

/* TOPIC_OPTION_COUNT if there is none. */
enum topic_option topic_option_find(struct bytes key);
bool topic_option_is_updatable(enum topic_option option);

uint64_t topic_options_get(const struct topic_options *options, enum topic_option option);
void topic_options_set(struct topic_options *options, enum topic_option option, uint64_t value);

static inline bool topic_options_cleans_by(const struct topic_options *options, enum cleanup way)
{
    return (topic_options_get(options, TOPIC_CLEANUP) & way) != 0;
}

/* For options that were set one by one: what topic_options_apply() would refuse. */
MUST_USE enum hr_status topic_options_check(const struct topic_options *options,
                                            struct hr_error *err);

bool topic_options_equal(const struct topic_options *a, const struct topic_options *b);

/* Applies a block of pairs, whose values may be text such as "7 days". Unless `creating`, only the
 * options that can be updated are accepted. On failure `options` is unchanged. */
MUST_USE enum hr_status topic_options_apply(struct topic_options *options, struct bytes block,
                                            bool creating, struct hr_error *err);

/* The last two are those of that release's options that are not set. */
enum option_choice { OPTIONS_SET, OPTIONS_LEFT_OF_0_9, OPTIONS_LEFT_OF_0_10 };

void topic_options_encode(const struct topic_options *options, enum option_choice choice,
                          struct buffer *block);

struct option_description {
    const char *key;
    const char *meaning;
    struct value default_value; /* may point into `storage` */
    uint8_t storage[8];
};

void topic_options_describe(enum topic_option option, struct option_description *out);

/* For users, which have no options: succeeds only on an empty block. */
MUST_USE enum hr_status options_refuse_all(struct bytes block, struct hr_error *err);
