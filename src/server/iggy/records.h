/* Streams, topics, groups and users as Iggy's replies show them. Each needs a view of the catalog.
 */
#pragma once

#include "broker/view.h"
#include "server/iggy_terms.h"

void put_stream(struct buffer *out, const struct stream *stream);

/* The details are its partitions, its members or its permissions. */
void put_topic(struct buffer *out, const struct topic *topic, bool with_details);
void put_group(struct buffer *out, const struct group *group, bool with_details);
void put_user(struct buffer *out, const struct user *user, bool with_details);

/* A count, then the partitions that the member owns, or only those that it may poll. */
void put_partitions_of(struct buffer *out, const struct group *group, uint32_t member_id,
                       bool only_pollable);
