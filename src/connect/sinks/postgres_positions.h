/* The table headrace_positions, with a row for each connector, server, topic and partition.
 *
 * Each opening of the sink draws an owner's number. With its first lookup it takes over the row of
 * partition 0, and it may take other rows only while it has that one. So of two instances exactly
 * one goes on, where comparing positions alone could fence each on a different partition.
 *
 * A lookup locks the row, and so waits for a commit that an earlier connection left in doubt.
 *
 * All functions but the last run in the caller's transaction. */
#pragma once

#include "connect/sink.h"
#include "connect/sinks/postgres_link.h"

struct postgres_positions {
    struct postgres_link *link;
    struct buffer take_sql, move_sql;
    uint64_t owner, server_id;
    bool has_taken_over;
};

/* Takes zeroed memory, to be freed whatever the result. Creates the table if it is missing. */
MUST_USE enum hr_status postgres_positions_open(struct postgres_positions *positions,
                                                struct postgres_link *link, const char *schema,
                                                struct hr_error *err);

MUST_USE enum hr_status postgres_positions_find(struct postgres_positions *positions,
                                                uint32_t partition, struct sink_position *out,
                                                struct hr_error *err);

/* HR_FENCED unless the row is ours, and holds the batch's `from`. */
MUST_USE enum hr_status postgres_positions_move(struct postgres_positions *positions,
                                                const struct sink_batch *batch,
                                                struct hr_error *err);

void postgres_positions_free(struct postgres_positions *positions);
