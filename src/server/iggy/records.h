/* Streams, topics, groups and users as Iggy's replies show them. Each needs a view of the catalog.
 */
#pragma once

#include "broker/consume.h"
#include "broker/view.h"
#include "server/iggy_terms.h"
#include "wire/iggy/frame.h"

/* Where records go, and in which layout. */
struct record_writer {
    struct buffer *out;
    enum iggy_dialect dialect;
    uint64_t op;  /* of the catalog that they are of */
    bool is_ours; /* our client reads the change log too, whose options are those of 0.10 */
};

enum { CONTEXT_BYTES = 24 };

void store_context(uint8_t out[CONTEXT_BYTES], struct seat_context context);
void put_context(struct buffer *out, struct seat_context context);

void put_stream(struct record_writer writer, const struct stream *stream);

/* The details are its partitions, its members or its permissions. */
void put_topic(struct record_writer writer, const struct topic *topic, bool with_details);
void put_group(struct buffer *out, const struct group *group, bool with_details);
void put_user(struct record_writer writer, const struct user *user, bool with_details);

/* A count, then the partitions that the member owns, or only those that it may poll. */
void put_partitions_of(struct buffer *out, const struct group *group, uint32_t member_id,
                       bool only_pollable);
