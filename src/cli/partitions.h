/* What several commands need to know and show of partitions. */
#pragma once

#include "command/show.h"

/* clang-format off */
#define ONE_PARTITION_FLAG(offset) \
    {"partition", offset, .type = SETTING_COUNT, .letter = 'p', .max = UINT32_MAX, \
     .optional = true, .help = "This partition alone, and not all."}
/* clang-format on */

extern const struct field partition_columns[];

void partitions_append(const struct call *call, struct json_object *array,
                       const struct hr_topic_info *topic);

/* The offset that the next message will get, and that of the oldest one retained; but in a
 * partition with holes, as compaction leaves, that one lies lower. */
uint64_t partition_end(const struct hr_partition_info *partition);
uint64_t partition_start(const struct hr_partition_info *partition);

static inline bool partition_is_chosen(uint32_t id, uint64_t choice)
{
    return choice == SETTING_NO_NUMBER || choice == id;
}

/* Checks the value of a --partition, which may be SETTING_NO_NUMBER. */
MUST_USE enum hr_status partition_check(uint64_t partition, uint64_t count, struct hr_error *err);
