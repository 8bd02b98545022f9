/* The catalog in memory. Only the catalog changes it; others read it between catalog_read_begin()
 * and catalog_read_end(), or inside a job, and keep no pointer into it. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "base/map.h"
#include "catalog/change_log.h"
#include "model/cuts.h"
#include "model/permissions.h"
#include "model/reference.h"
#include "model/stream_key.h"
#include "model/topic_options.h"

enum { ROOT_USER_ID = 0, TOKEN_HASH_BYTES = 32 };
enum { OFFSET_LOG_ID = 1, FIRST_PARTITION_LOG_ID = 16 };
enum { OFFSET_SEGMENT_BYTES = 16 << 20 };

#define NO_MEMBER UINT32_MAX

/* What streams, topics, groups and users begin with. */
struct item {
    uint32_t id;
    struct bytes name; /* owned */
    struct map_entry by_id, by_name;
};

/* Items by id and by name. Zeroed memory is an empty table. */
struct item_table {
    struct map by_id, by_name;
    uint32_t id_limit;   /* no id in use is this high */
    uint32_t first_free; /* no id below it is free */
};

struct partition_entry {
    uint64_t log_id; /* its identity: never reused, and new after a purge */
    uint64_t created_us;
    void *attachment; /* the watcher's */
};

struct member {
    uint32_t id;
    uint64_t session;
};

/* One partition in a group. While the two members differ, the partition is being handed over. */
struct share {
    uint32_t owner, heir;
    uint64_t owned_since_op;
    uint64_t revoked_us; /* steady time since which they differ; not stored */
};

struct group {
    struct item item; /* its id is never reused within the topic */
    struct topic *topic;
    uint64_t created_op, generation;
    struct member *members; /* by id */
    uint32_t member_count;
    struct share *shares; /* one a partition; none while there are no members */
    uint32_t share_count;
    bool is_handing_over;
    struct list active_link;
};

struct traffic {
    uint64_t messages_in, bytes_in, messages_out, bytes_out;
};

static inline void traffic_add(struct traffic *sum, struct traffic part)
{
    sum->messages_in += part.messages_in;
    sum->bytes_in += part.bytes_in;
    sum->messages_out += part.messages_out;
    sum->bytes_out += part.bytes_out;
}

struct topic {
    struct item item;
    struct stream *stream;
    uint64_t created_op, created_us;
    struct topic_options options; /* owns its Kafka name */
    struct map_entry by_kafka_name;
    uint32_t next_group_id;
    struct item_table groups;
    struct partition_entry *partitions;
    size_t partition_capacity;
    uint32_t partition_count;
    struct traffic past_traffic; /* the watcher's: of its purged and deleted partitions */
    atomic_uint turn;            /* for balanced sends; the one thing that readers change */
};

struct stream {
    struct item item;
    uint64_t created_op, created_us;
    struct key_wraps wraps;
    struct item_table topics;
};

/* A Kafka consumer group. It belongs to no topic. */
struct kafka_group_entry {
    struct item item;       /* its id is never reused */
    struct buffer snapshot; /* the broker's: its members as of the last rebalance */
};

enum { BARRIERS_MAX = 100, BARRIER_TOPICS_MAX = 100, BARRIER_CUTS_MAX = 100 };

struct barrier_member {
    struct topic_identity identity;
    struct bytes kafka_name; /* as of the definition */
};

/* A barrier group. One that was deleted stays, without members, so that its epochs are not reused.
 */
struct barrier_entry {
    struct item item;
    int64_t epoch_floor; /* the last epoch before its deletion, or 0 */
    uint64_t interval_us;
    uint32_t retained_cuts;
    bool pins;
    struct barrier_member *members; /* the start of an arena */
    uint32_t member_count;
};

enum user_status { USER_ACTIVE = 1, USER_INACTIVE = 2 };

enum scram_hash { SCRAM_SHA_256, SCRAM_SHA_512, SCRAM_HASH_COUNT };

enum { SCRAM_SALT_BYTES = 16, SCRAM_KEY_BYTES_MAX = 64 };

static inline size_t scram_key_size(enum scram_hash hash)
{
    return hash == SCRAM_SHA_256 ? 32 : 64;
}

struct scram_verifier {
    uint32_t iterations; /* 0: there is no verifier */
    uint8_t salt[SCRAM_SALT_BYTES];
    struct scram_keys {
        uint8_t stored[SCRAM_KEY_BYTES_MAX], server[SCRAM_KEY_BYTES_MAX];
    } keys[SCRAM_HASH_COUNT];
};

/* All that is kept of one password. It is replaced whole, so no part outlives the password. */
struct password_hash {
    char text[128]; /* in the PHC string format, terminated */
    struct scram_verifier verifier;
};

struct user {
    struct item item;
    uint64_t created_op, created_us;
    enum user_status status;
    struct password_hash password;
    bool has_permissions;
    struct permissions permissions;
    struct map tokens; /* by name */
};

struct token {
    struct map_entry by_name, by_hash;
    struct user *user;
    uint64_t created_op;
    uint64_t expires_us; /* 0: never */
    struct bytes name;
    uint8_t hash[TOKEN_HASH_BYTES];
};

/* Of a session's request to change the catalog. */
struct change_receipt {
    uint64_t number, op;
    uint8_t kind;
    enum hr_status status;
};

/* One that has a secret outlives its connections and the server's run: a client that shows the
 * secret is bound to it. */
struct session {
    struct map_entry by_id, by_client_id;
    uint64_t id; /* the operation that opened it */
    struct user *user;
    struct u128 client_id;
    uint64_t token_op; /* that created the token it logged in with, or 0 */
    uint32_t membership_count;
    bool has_secret;
    uint8_t secret_hash[TOKEN_HASH_BYTES];
    struct change_receipt last_change; /* zeros without a secret */

    /* Not stored; the catalog's thread only. It may have been refused, or changed nothing. */
    struct change_receipt last_request;
    bool has_bearer; /* likewise not stored: the front end has given out a secret for it */

    /* These are not stored, and readers change them. */
    atomic_uint connections;
    _Atomic uint64_t heard_us; /* steady time; it counts while there is no connection */
};

struct catalog_head {
    struct u128 cluster_id;
    uint64_t cluster_salt;   /* for checksums on disk; secret */
    uint64_t op, op_time_us; /* of the last operation; 0 in a new catalog */
    uint64_t next_log_id;
    uint32_t leader_epoch;
    uint32_t next_kafka_group_id;
    struct u128 change_log_id;
    struct change_floor change_floors[RING_COUNT];
};

struct catalog_state {
    struct catalog_head head;
    struct item_table streams, users, kafka_groups, barriers;
    struct map kafka_names;      /* of topics */
    struct map tokens;           /* by hash */
    struct map sessions;         /* by id */
    struct map lasting_sessions; /* those with a secret, by their client's id */
    struct list active_groups;   /* those with members */
    struct change_ring changes[RING_COUNT];
};

/* Each of these returns NULL if there is none. */
struct stream *state_stream(const struct catalog_state *state, struct reference stream);
struct topic *state_topic(const struct stream *stream, struct reference topic);
struct topic *state_topic_by_kafka_name(const struct catalog_state *state, struct bytes name);
struct kafka_group_entry *state_kafka_group(const struct catalog_state *state,
                                            struct reference group);
struct topic *state_topic_of(const struct catalog_state *state, struct topic_identity identity);
struct topic *state_barrier_topic(const struct catalog_state *state);
struct barrier_entry *state_barrier(const struct catalog_state *state, struct bytes name);
struct group *state_group(const struct topic *topic, struct reference group);
struct user *state_user(const struct catalog_state *state, struct reference user);
struct session *state_session(const struct catalog_state *state, uint64_t id);
struct session *state_session_of_client(const struct catalog_state *state, struct u128 client_id);
struct token *state_token_by_hash(const struct catalog_state *state, const uint8_t *hash);
struct token *state_token_by_name(const struct user *user, struct bytes name);
const struct member *state_member(const struct group *group, uint64_t session);

/* Logs that the catalog lacks are removed as leftovers, so first make sure that it is not the
 * catalog that is missing or out of date. */
MUST_USE enum hr_status state_check_covers(const struct catalog_state *state,
                                           const uint64_t *log_ids, size_t count,
                                           struct hr_error *err);

/* Of the barrier groups that have not been deleted. */
uint32_t state_count_barriers(const struct catalog_state *state);

static inline struct topic_identity topic_identity(const struct topic *topic)
{
    return (struct topic_identity){topic->stream->item.id, topic->item.id, topic->created_op};
}

static inline bool token_has_expired(const struct token *token, uint64_t now_us)
{
    return token->expires_us != 0 && token->expires_us <= now_us;
}

/* No other topic can get that Kafka name. */
static inline bool topic_is_barrier_state(const struct topic *topic)
{
    return bytes_equal_text(topic->options.kafka_name, BARRIER_STATE_NAME);
}

/* The one with the next higher id; with NULL, the first. */
struct stream *state_next_stream(const struct catalog_state *state, const struct stream *after);
struct topic *state_next_topic(const struct stream *stream, const struct topic *after);
struct group *state_next_group(const struct topic *topic, const struct group *after);
struct user *state_next_user(const struct catalog_state *state, const struct user *after);

/* Across all streams. */
struct topic *state_next_topic_anywhere(const struct catalog_state *state,
                                        const struct topic *after);

/* The one with this id, or else the next higher. */
void *item_table_from(const struct item_table *table, uint32_t id);

uint32_t item_table_count(const struct item_table *table);
uint32_t item_table_lowest_free_id(const struct item_table *table);

/* Whether the member may poll the partition: it owns it, and is not handing it over. */
bool group_may_poll(const struct group *group, uint32_t member_id, uint32_t partition);
