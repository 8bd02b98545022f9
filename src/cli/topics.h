/* What several commands need to know and show of topics and partitions. */
#pragma once

#include "command/show.h"

extern const struct field topic_columns[], partition_columns[];

void topics_append(struct json_object *array, const char *stream,
                   const struct hr_topic_info *topics);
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
