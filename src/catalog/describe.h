/* Things in the catalog as the change log shows them, in its records and in the present state. */
#pragma once

#include "catalog/state.h"

/* Zeroed memory is an empty one. Its body borrows from `storage`, and from what it describes. A
 * failure to allocate fails `storage`. */
struct description {
    struct change_body body;
    struct buffer storage;
};

/* Each replaces the body, and reads only stored fields: its argument may be a changed copy. */
void describe_stream(struct description *out, const struct stream *stream);
void describe_topic(struct description *out, const struct topic *topic);
void describe_group(struct description *out, const struct group *group);
void describe_member(struct description *out, const struct catalog_state *state,
                     const struct group *group, const struct member *member);
void describe_user(struct description *out, const struct user *user);
void describe_token(struct description *out, const struct token *token);
void describe_session(struct description *out, const struct session *session);

/* The key and the count alone. */
void describe_partitions(struct description *out, const struct topic *topic);

/* These add `partition_ids` to a topic's partitions, and to a member. */
void describe_partition_range(struct description *out, uint32_t from, uint32_t to);
void describe_owned_partitions(struct description *out, const struct group *group);
