/* A topic's options: one table of keys, kinds, defaults and rules. Every value is held as a number.
 */
#pragma once

#include "base/error.h"
#include "model/pairs.h"

/* In the byte order of their keys, which is the order that they are listed in. */
enum topic_option {
    TOPIC_COMPRESSION,
    TOPIC_OFFSET_DURABILITY,
    TOPIC_DURABILITY,
    TOPIC_MAX_SIZE,
    TOPIC_EXPIRY,
    TOPIC_MESSAGES_TO_SAVE,
    TOPIC_PREALLOCATE,
    TOPIC_SEGMENT_SIZE,
    TOPIC_BYTES_TO_SAVE,
    TOPIC_OPTION_COUNT,
};

enum compression { COMPRESSION_NONE = 1, COMPRESSION_GZIP = 2 };
enum durability { DURABILITY_REPLICATED = 1, DURABILITY_PERSISTED = 2 };

#define TOPIC_UNLIMITED UINT64_MAX /* of TOPIC_MAX_SIZE and TOPIC_EXPIRY */

/* Zeroed memory has every option at its default. */
struct topic_options {
    bool is_set[TOPIC_OPTION_COUNT];
    uint64_t values[TOPIC_OPTION_COUNT];
};

uint64_t topic_options_get(const struct topic_options *options, enum topic_option option);
void topic_options_set(struct topic_options *options, enum topic_option option, uint64_t value);

bool topic_options_equal(const struct topic_options *a, const struct topic_options *b);

/* Applies a block of pairs, whose values may be text such as "7 days". Unless `creating`, only the
 * options that can be updated are accepted. On failure `options` is unchanged. */
MUST_USE enum hr_status topic_options_apply(struct topic_options *options, struct bytes block,
                                            bool creating, struct hr_error *err);

/* Writes the pairs of the options that are set, or else of those at their defaults. */
void topic_options_encode(const struct topic_options *options, bool set, struct buffer *block);

struct option_description {
    const char *key;
    const char *meaning;
    struct value default_value; /* may point into `storage` */
    uint8_t storage[8];
};

void topic_options_describe(enum topic_option option, struct option_description *out);

/* For users, which have no options: succeeds only on an empty block. */
MUST_USE enum hr_status options_refuse_all(struct bytes block, struct hr_error *err);
