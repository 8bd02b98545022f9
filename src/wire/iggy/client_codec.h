/* The client's side of Iggy's request and reply bodies. Decoded ranges point into the reply. */
#pragma once

#include "wire/iggy/fields.h"

struct iggy_poll_query {
    struct iggy_target target;
    enum poll_from from;
    uint64_t position;
    uint32_t count;
    bool auto_commit;
};

/* Without a username, the secret is a token. */
void iggy_ask_login(struct buffer *out, struct bytes sdk_name, struct bytes sdk_version,
                    struct bytes username, struct bytes secret);
void iggy_ask_poll(struct buffer *out, const struct iggy_poll_query *query);

/* All of a send that comes before its batch. */
void iggy_ask_send(struct buffer *out, struct reference stream, struct reference topic,
                   struct partitioning partitioning, uint32_t count);

/* What EXTENSION_PRODUCE has before the body of a send. */
void iggy_ask_produce(struct buffer *out, uint64_t producer_id, uint32_t sequence,
                      uint64_t not_before_us);

/* The body of EXTENSION_ROUTE and IGGY_GET_TOPIC. */
void iggy_ask_route(struct buffer *out, struct reference stream, struct reference topic);

/* A u32 partition and a u64 offset for each partition follow. Of the query, only the consumer,
 * the topic and the count are used. */
void iggy_ask_fetch(struct buffer *out, const struct iggy_poll_query *query, uint64_t version,
                    uint64_t wait_us);

/* Whether an error is passing, so that the request should be sent again exactly as it was. */
bool iggy_code_asks_to_resend(uint32_t code);

/* Reads a result section, and returns its first error code or 0. */
uint32_t iggy_hear_result(struct reader *r);

struct iggy_welcome {
    uint32_t user_id;
    uint64_t session;
    uint64_t features;
};

struct iggy_welcome iggy_hear_login(struct reader *r);

struct iggy_confirmation {
    bool present; /* a send that the server took for a duplicate has none */
    uint32_t stream_id, topic_id, partition;
    uint64_t base_offset;
};

struct iggy_confirmation iggy_hear_send(struct reader *r);

/* Of IGGY_GET_TOPIC's reply, when it is not empty. */
uint32_t iggy_hear_partition_count(struct reader *r);

struct iggy_poll_answer {
    uint32_t partition;
    uint64_t newest_offset;
    uint32_t count;
    struct bytes batches;
};

struct iggy_poll_answer iggy_hear_poll(struct reader *r);
