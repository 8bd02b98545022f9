/* Turns the replies that describe streams, users and the like into the public *_info structs.
 * Any thread. */
#pragma once

#include <headrace/users.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/reader.h"

/* Each gives the struct of its name, or for a plural the first of a list of them. */
enum iggy_info {
    IGGY_INFO_STREAM,
    IGGY_INFO_STREAMS,
    IGGY_INFO_TOPIC,
    IGGY_INFO_TOPICS,
    IGGY_INFO_GROUP,
    IGGY_INFO_GROUPS,
    IGGY_INFO_KAFKA_GROUP,
    IGGY_INFO_KAFKA_GROUPS,
    IGGY_INFO_USER,
    IGGY_INFO_USERS,
    IGGY_INFO_TOKENS,
    IGGY_INFO_STATS,
    IGGY_INFO_CONNECTION,
    IGGY_INFO_CONNECTIONS,
    IGGY_INFO_OPTIONS,
    IGGY_INFO_REPLY,
    IGGY_INFO_KINDS,
};

/* Reads all of `body`, and skips what a later release may have put at its end. `*out` borrows
 * nothing, and the caller gives it to arena_free(). HR_MALFORMED also fails the reader. */
MUST_USE enum hr_status iggy_hear_info(enum iggy_info kind, struct reader *body, const void **out,
                                       struct hr_error *err);

/* Parts of such structs, as copies. Permissions that are malformed give NULL. */
struct hr_pairs info_pairs(struct arena *arena, struct bytes block);
const struct hr_permissions *info_permissions(struct arena *arena, struct bytes encoded);

/* Gives `result` to the caller at `out`, the address of its pointer; or frees the arena, if that
 * has failed. */
MUST_USE enum hr_status info_hand_over(struct arena *arena, const void *result, void *out,
                                       struct hr_error *err);
