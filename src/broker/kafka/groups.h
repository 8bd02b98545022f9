/* Kafka's classic groups: members meet here, and one of them assigns the partitions. What they tell
 * each other is opaque. A group is stored in the catalog after each rebalance, so its members carry
 * on through a restart.
 *
 * It takes a right to consume something, and while a group has another user's members, a right to
 * consume everything. A `struct bytes` whose `data` is NULL is one that was not given. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "broker/broker.h"
#include "catalog/catalog.h"

enum {
    KAFKA_GROUPS_MAX = 65536,
    KAFKA_MEMBERS_MAX = 4096,         /* of one group */
    KAFKA_PROTOCOLS_MAX = 64,         /* that one member offers */
    KAFKA_MEMBER_BYTES_MAX = 1 << 20, /* of its protocols, and of its assignment */
};

#define KAFKA_SESSION_TIMEOUT_US_MIN (6 * SECOND_US)
#define KAFKA_SESSION_TIMEOUT_US_MAX (1800 * SECOND_US)
#define KAFKA_UNUSED_GROUP_LIFE_US (600 * SECOND_US) /* without members or offsets */

enum kafka_group_state { GROUP_EMPTY, GROUP_JOINING, GROUP_SYNCING, GROUP_STABLE, GROUP_DEAD };

/* Who a request says that it comes from. */
struct group_claim {
    struct bytes group, member_id, instance_id;
    int32_t generation;
};

struct member_description {
    struct bytes id, instance_id, client_id, host;
    struct bytes metadata, assignment;
};

struct group_description {
    struct bytes name, protocol_type, protocol_name, leader;
    enum kafka_group_state state;
    int32_t generation;
    struct member_description *members;
    size_t member_count; /* of those listed */
    size_t size;         /* how many it has */
};

/* A protocol with its metadata, or a member's id with its assignment. */
struct group_item {
    struct bytes name, bytes;
};

/* A join or a sync. Either may wait for the other members. */
struct group_meeting {
    struct broker_call call;
    struct arena *arena; /* takes the results, on any thread */
    struct group_claim claim;
    struct bytes protocol_type, protocol_name;
    const struct group_item *items;
    size_t item_count;

    /* Of a join. */
    struct bytes client_id;
    uint64_t session_timeout_us, rebalance_timeout_us;
    bool needs_known_id; /* a new member is first given its id, with HR_MEMBER_ID_REQUIRED */
    bool can_skip_assignment;

    /* Results. Only the leader's join lists the members. */
    struct group_description group;
    struct bytes member_id, assignment;
    bool skips_assignment;

    struct group_meeting **seat; /* the broker's own: where it waits */
};

void kafka_group_join(struct group_meeting *meeting);
void kafka_group_sync(struct group_meeting *meeting);

/* Ends its wait with HR_CANCELLED. The member stays. Harmless if it is not waiting. */
void kafka_group_stop_waiting(struct group_meeting *meeting);

MUST_USE enum hr_status kafka_group_heartbeat(struct broker_client *client,
                                              const struct group_claim *claim);

/* A static member may be named by its instance alone. */
MUST_USE enum hr_status kafka_group_leave(struct broker_client *client,
                                          const struct group_claim *claim);

/* One that does not exist is GROUP_DEAD. */
MUST_USE enum hr_status kafka_group_describe(struct broker_client *client, struct bytes name,
                                             struct arena *arena, struct group_description *out);

/* Without their members. */
MUST_USE enum hr_status kafka_groups_list(struct broker_client *client, struct arena *arena,
                                          struct group_description **out, size_t *out_count);

struct group_deletion {
    struct broker_call call;
    struct bytes name;

    /* The broker's own. */
    struct catalog_job job;
    uint32_t id;
};

/* With its offsets. It must have no members, and the client the right to consume those topics. */
void kafka_group_delete(struct group_deletion *deletion);
