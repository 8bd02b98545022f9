/* Cuts, and the records of the topic that publishes them. docs/cuts.md gives their layouts: those
 * of the first three kinds are Krabka's, and can never change.
 *
 * What a decoder returns lies in the arena, or points into its input. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define BARRIER_STATE_NAME "__barrier_state"

enum barrier_kind {
    BARRIER_GROUP = 0,
    BARRIER_START = 1,
    BARRIER_CUT = 2,
    BARRIER_DETAILS = 1000,
};

enum { BARRIER_NO_EPOCH = -1 };

struct barrier_key {
    int16_t kind;
    struct bytes group;
    int64_t epoch;
};

void barrier_key_encode(const struct barrier_key *key, struct buffer *out);

/* This and the other decoders give HR_BARRIER_FORMAT for what breaks the layout. */
MUST_USE enum hr_status barrier_key_decode(struct bytes encoded, struct barrier_key *out,
                                           struct hr_error *err);

struct barrier_group_record {
    const struct bytes *topics;
    uint32_t topic_count;
    int64_t interval_ms; /* -1 for none */
    int32_t retained_cuts;
    int64_t last_epoch;
};

void barrier_group_encode(const struct barrier_group_record *group, struct buffer *out);

/* 0 if the value is too short to have one. */
int64_t barrier_group_last_epoch(struct bytes value);

/* Ids are used again, and the number of an operation never. */
struct topic_identity {
    uint32_t stream_id, topic_id;
    uint64_t created_op;
};

/* Below, what is marked as a detail is in the record of that kind. */

struct cut_partition {
    int32_t id;
    int64_t offset;  /* the next to read */
    uint64_t log_id; /* a detail */
};

struct cut_topic {
    struct bytes name; /* for Kafka */
    struct cut_partition *partitions;
    uint32_t partition_count;
    struct topic_identity identity; /* a detail */
    struct bytes stream, topic;     /* not stored: its names now, or empty if it is gone */
};

struct cut_missing {
    struct bytes topic;
    int32_t partition;
};

/* A detail: one stored offset. */
struct cut_consumer {
    uint32_t topic; /* its position in the cut */
    int32_t partition;
    uint8_t kind; /* 1 a consumer by id, 2 by name, 3 an Iggy group, 4 a Kafka group */
    uint32_t id;
    struct bytes name;
    int64_t next;
    int32_t leader_epoch;
    struct bytes metadata;
};

struct cut {
    int64_t epoch; /* from the key */
    int64_t triggered_ms, completed_ms;
    bool is_complete;
    struct cut_topic *topics;
    struct cut_missing *missing;
    struct cut_consumer *consumers;
    uint32_t topic_count, missing_count, consumer_count;
};

/* Of a cut that still has all its partitions in its topics. */
void cut_encode_start(const struct cut *cut, uint32_t leader_epoch, struct buffer *out);

/* As the partial cut that it leaves behind, with every partition missing. */
MUST_USE enum hr_status cut_decode_start(struct bytes value, struct arena *arena, struct cut *out,
                                         struct hr_error *err);

void cut_encode(const struct cut *cut, struct buffer *out);
MUST_USE enum hr_status cut_decode(struct bytes value, struct arena *arena, struct cut *out,
                                   struct hr_error *err);

/* Of a value that decodes. */
bool cut_value_is_complete(struct bytes value);
int64_t cut_value_triggered_ms(struct bytes value);

void cut_encode_details(const struct cut *cut, struct buffer *out);

/* The start of such a value, without the consumers. */
struct bytes cut_details_identities(struct bytes value);

/* Adds either of those to the cut that they belong to. */
MUST_USE enum hr_status cut_decode_details(struct bytes value, struct arena *arena, struct cut *cut,
                                           struct hr_error *err);
