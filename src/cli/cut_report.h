/* Cuts as JSON, as tables and as complaints. */
#pragma once

#include "command/show.h"

/* Adds "topic", which is null if the names are empty, and "kafka_name". */
void cut_put_topic(struct json_object *out, const char *stream, const char *name,
                   const char *kafka_name);

void cut_show(const struct call *call, const struct hr_cut_info *cut);

/* What a table has a line for. JSON always has the partitions. */
enum cuts_view { CUTS_BRIEFLY, CUTS_BY_PARTITION, CUTS_BY_CONSUMER };

void cuts_show(const struct call *call, const struct hr_cut_info *cuts, enum cuts_view view);

/* For a partial cut, an error that names what is missing. */
MUST_USE enum hr_status cut_check_complete(const struct hr_cut_info *cut, struct hr_error *err);
