/* The interface of a source. It reads one or more splits, each of which is an ordered run of
 * messages with a position, and writes to one partition. The runtime stores each position in the
 * same append as the messages before it.
 *
 * A source keeps no position of its own across a close. It learns each from split_open(). */
#pragma once

#include "connect/connector.h"
#include "record/records.h"

struct split;

struct source_kind {
    struct connector_kind base;
    bool names_topics; /* its `topic` may be left out, or be a stream, or have a glob for a topic */

    /* Opens the splits that are new, and puts what has come. If nothing has, it waits for it, for
     * up to about a second. What it has put is sent when it returns, also with an error. */
    enum hr_status (*read)(void *state, struct hr_error *err);

    /* Optional, and called between reads. The server has refused an append of this split, which the
     * source must now close, and may open again. Without it the whole connector fails. */
    void (*split_failed)(void *state, struct split *split, const struct hr_error *error);
};

/* The name under which the server keeps a copy's position. */
#define SPLIT_COPY_SOURCE "kafka-sync"

struct split_spec {
    const char *name; /* among the connector's splits; the same at every start */
    void *context;
    uint64_t incarnation; /* another, if a retired name returns with offsets that start again */

    /* The split writes to this partition of the connector's topic, modulo its partitions; or where
     * it has written before. A topic that is missing is created with `partitions`. */
    uint32_t partition, partitions;

    /* Makes it the copy of a Kafka partition, in exactly `partition` of this topic of the stream,
     * which must exist. Its position is shared by all connectors, and `peer` is as in
     * hr_claim_options. */
    const char *copy_stream, *copy_topic;
    uint64_t peer;
};

/* Takes the split over from any earlier instance. Not under --check. */
MUST_USE enum hr_status split_open(struct connector *connector, const struct split_spec *spec,
                                   struct split **out, struct hr_error *err);

/* Drops what has not been sent. The runtime closes those that are left. Accepts NULL. */
void split_close(struct split *split);

void *split_context(const struct split *split);

/* The last that was given, at first the stored one. Empty if there is none. */
struct bytes split_position(const struct split *split);

/* Of the partition, when the split was opened. */
uint64_t split_opened_end(const struct split *split);

struct source_message {
    struct hr_message message; /* the runtime sets its `struct_size` */
    uint64_t time_us;          /* 0: now */
    uint64_t offset;           /* at the source: it rises, and keeps dead letters from repeating */
};

/* These three borrow their arguments for the call. `position` is where to go on after it: 1 to
 * HR_POSITION_SIZE_MAX bytes. Return a failure from `read` as it is. */
MUST_USE enum hr_status split_put(struct split *split, const struct source_message *message,
                                  struct bytes position, struct hr_error *err);

/* For a copy. The record's `offset_delta` and `encoded` are not read. */
MUST_USE enum hr_status split_put_record(struct split *split, const struct record *record,
                                         uint64_t offset, struct bytes position,
                                         struct hr_error *err);

/* The position has moved without a message. For a copy, its end moves up to `end_offset`, and
 * unless that is a move nothing is stored. */
MUST_USE enum hr_status split_advance(struct split *split, struct bytes position,
                                      uint64_t end_offset, struct hr_error *err);

/* It will never have more, so its position goes: a partition keeps only 4,096. Not for a copy.
 * Call source_commit() before closing it, to know that all that was put has been stored. */
void split_retire(struct split *split);

/* How many offsets the source has beyond the position. */
void split_set_lag(struct split *split, uint64_t lag);

/* Returns once all that was put, of every split, is on the server's disk; but for those that
 * `split_failed` is yet to hear of. */
MUST_USE enum hr_status source_commit(struct connector *connector, struct hr_error *err);

/* After that: whether this split's has been stored. */
bool split_is_sound(const struct split *split);
