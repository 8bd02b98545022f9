/* Whose offsets a command is about, and how far that consumer has come. */
#pragma once

#include "cli/position.h"
#include "command/show.h"

/* Reads the values of --group and --consumer, either of which may be NULL, into `call->item`. */
MUST_USE enum hr_status offsets_parse_owner(struct call *call, const char *group,
                                            const char *consumer, struct hr_consumer_ref *out,
                                            struct hr_error *err);

/* Adds "lag" and "partitions" to `out`: for one partition, or with SETTING_NO_NUMBER for all. */
MUST_USE enum hr_status offsets_describe(const struct call *call, struct hr_consumer_ref consumer,
                                         uint64_t partition, struct json_object *out,
                                         struct hr_error *err);

struct offset_range {
    struct hr_topic_ref topic;
    uint32_t partition;
    uint64_t start, end;
    const struct hr_cut_location_info *cut; /* if the position is one */
};

/* Iggy's protocol does not tell a partition's start, and holes put it below partition_start(). So
 * it is read, if it matters to a consumer that stands at `next`. */
MUST_USE enum hr_status offsets_find_range(const struct call *call,
                                           const struct hr_partition_info *partition, uint64_t next,
                                           struct offset_range *out, struct hr_error *err);

/* If the position is a cut, finds it in the topic, and fixes its epoch for the topics to come. Else
 * leaves `*out` alone. */
MUST_USE enum hr_status offsets_locate(const struct call *call, struct hr_topic_ref topic,
                                       struct position *position,
                                       const struct hr_cut_location_info **out,
                                       struct hr_error *err);

/* The offset of the first message at or after a position. */
MUST_USE enum hr_status offsets_find(const struct call *call, const struct offset_range *range,
                                     struct position position, uint64_t *out, struct hr_error *err);

/* A consumer, or `call->item` as an Iggy or Kafka group. */
struct offset_choice {
    struct hr_consumer_ref owner;
    uint64_t partition; /* or SETTING_NO_NUMBER */
    bool kafka;
};

MUST_USE enum hr_status offsets_show(struct call *call, const struct offset_choice *choice,
                                     struct hr_error *err);

/* Moves it, and shows where it is then. A NULL `position` deletes its offsets. */
MUST_USE enum hr_status offsets_move(struct call *call, const struct offset_choice *choice,
                                     const struct position *position, struct hr_error *err);

/* Reads the value of --next, which is NULL if that is missing. */
MUST_USE enum hr_status offsets_parse_next(struct call *call, const char *next,
                                           struct position *out, struct hr_error *err);

/* clang-format off */
#define OFFSET_COLUMNS \
    {"partition", "id", AS_NUMBER}, \
    {"stored", "stored_offset", AS_NUMBER}, \
    {"next", "next_offset", AS_NUMBER}, \
    {"end", "end_offset", AS_NUMBER}, \
    {"lag", "lag", AS_NUMBER}

#define NEXT_FLAG(offset) \
    {"next", offset, .type = SETTING_TEXT, .value_name = "POSITION", \
     SYNONYMS("to", "from", "offset"), .help = "The next message to read: " POSITION_HELP}
/* clang-format on */

#define OFFSET_COLUMNS_HELP                                                               \
    "STORED is the offset of the last message read, and NEXT that of the next to read.\n" \
    "LAG counts the retained messages from there to the END.\n"

#define NO_MEMBERS_HELP "A group must have no members meanwhile, so stop its consumers first.\n"
