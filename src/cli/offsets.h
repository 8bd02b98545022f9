/* Whose offsets a command is about, and how far that consumer has come. */
#pragma once

#include "cli/show.h"

/* Reads the values of --group and --consumer, either of which may be NULL, into `call->item`. */
MUST_USE enum hr_status offsets_parse_owner(struct call *call, const char *group,
                                            const char *consumer, struct hr_consumer_ref *out,
                                            struct hr_error *err);

/* Adds "lag" and "partitions" to `out`: for one partition, or with SETTING_NO_NUMBER for all. */
MUST_USE enum hr_status offsets_describe(const struct call *call, struct hr_consumer_ref consumer,
                                         uint64_t partition, struct json_object *out,
                                         struct hr_error *err);

/* clang-format off */
#define OFFSET_COLUMNS \
    {"partition", "id", AS_NUMBER}, \
    {"stored", "stored_offset", AS_NUMBER}, \
    {"next", "next_offset", AS_NUMBER}, \
    {"end", "end_offset", AS_NUMBER}, \
    {"lag", "lag", AS_NUMBER}
/* clang-format on */

#define OFFSET_COLUMNS_HELP                                                               \
    "STORED is the offset of the last message read, and NEXT that of the next to read.\n" \
    "LAG counts the retained messages from there to the END.\n"
