/* The interface of a sink. The runtime reads the topic, only as far as it is on the server's disk,
 * and hands over each partition's messages in order. */
#pragma once

#include "connect/connector.h"

struct sink_message {
    const struct hr_polled_message *stored; /* its id, offset, times and headers */
    /* Those of the Kafka record that it carries, if it does. The payload has been transformed.
     * `data` is NULL for no key, and for a tombstone. */
    struct bytes key, payload;
    uint64_t time_us; /* the record's, or else the producer's */
};

/* An offset means something only together with the partition's identity. */
struct sink_position {
    uint64_t server_id, identity; /* as from hr_topic_extents() */
    uint64_t offset;              /* the next to deliver */
    uint64_t appended_us;         /* of the last message before it, or 0 */
};

struct sink_batch {
    uint32_t partition;
    const struct sink_message *messages;
    size_t count; /* 0 only for a sink with `find_position`, whose position alone is to move */
    /* For that sink too: what it has stored, or zeros; and what it is to store with these. */
    struct sink_position from, to;
};

/* Of a delivery that has failed. It is zeroed before. */
struct sink_outcome {
    size_t taken;       /* the leading messages that arrived anyway; 0 with `find_position` */
    bool knows_culprit; /* the one after those is what can never be delivered */
};

struct sink_kind {
    struct connector_kind base;

    /* Returns once the target has them for good. HR_INVALID_RECORD says that one of them can never
     * be delivered: unless it says which, the runtime finds that out with smaller batches. Then
     * it goes to the dead-letter topic, with the error as the reason, or ends the connector. */
    enum hr_status (*deliver)(void *state, const struct sink_batch *batch,
                              struct sink_outcome *outcome, struct hr_error *err);

    /* Optional. For exactly once: the sink stores `to` atomically with the messages, and fails with
     * HR_FENCED if it does not find `from` there. This gives what it has stored, or zeros. Without
     * it the server keeps the offsets, and a message may be delivered again. */
    enum hr_status (*find_position)(void *state, uint32_t partition, struct sink_position *out,
                                    struct hr_error *err);
};
