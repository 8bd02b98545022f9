/* The broker's figures for monitoring. They are copied out, so that the catalog is not held while
 * they are written down. Counts begin at the start of the process. */
#pragma once

#include "broker/barrier/barriers.h"
#include "broker/lag.h"
#include "broker/view.h"

/* Of a topic, or of all. */
struct holdings {
    struct traffic traffic;
    uint64_t messages, bytes;
    uint64_t partitions, failed_partitions; /* the second are offline or read-only */
    uint64_t damaged_partitions;
};

struct topic_census {
    const struct topic_census *next;
    struct bytes stream, name;
    struct holdings holdings;
    const struct consumer_lag *consumers;
};

struct census {
    struct holdings holdings; /* its traffic includes that of deleted topics */
    uint32_t streams, topics;
    struct disk_space space; /* zeros if it is unknown */
    struct store_lag lag;
    const struct store_timings *syncs; /* these two are the broker's, and go on counting */
    const struct latencies *cut_durations;
    uint64_t cuts[CUT_RESULT_COUNT];
    const struct topic_census *first_topic;
};

/* Who asks: a client; or else whoever has a personal access token, for which no session is opened;
 * or else, with `is_open`, anyone. The first two need the right to inspect the server. */
struct census_asker {
    struct broker_client *client;
    const uint8_t *token_hash;
    bool is_open;
};

/* With an arena, that gets each topic and its consumers too. */
MUST_USE enum hr_status census_take(struct broker *broker, struct census_asker asker,
                                    struct arena *arena, struct census *out, struct hr_error *err);
