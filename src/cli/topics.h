/* Topics as `headrace topic` and `headrace stream` both show them. */
#pragma once

#include "command/show.h"

extern const struct field topic_columns[];

void topics_append(struct json_object *array, const char *stream,
                   const struct hr_topic_info *topics);
