/* Chooses topics by globs of their whole names. Zeroed memory takes all but Kafka's own. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Each holds terminated patterns for fnmatch(), whose braces have been expanded. */
struct topic_filter {
    struct buffer include, exclude;
};

/* The lists end with NULL, or are NULL. Free the filter whatever the result. */
MUST_USE enum hr_status topic_filter_init(struct topic_filter *filter, const char *const *include,
                                          const char *const *exclude, struct hr_error *err);
void topic_filter_free(struct topic_filter *filter);

bool topic_filter_takes(const struct topic_filter *filter, const char *topic);

/* Whether an include matches, without the rule for Kafka's own topics. */
bool topic_filter_includes(const struct topic_filter *filter, const char *topic);
