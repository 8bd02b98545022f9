/* What the files of this folder share: the groups in memory. All of it needs the roster's lock,
 * which is taken after the catalog's and before a partition's. */
#pragma once

#include "broker/kafka/groups.h"
#include "broker/view.h"

/* What it points to is owned. */
struct kafka_member {
    struct map_entry entry;
    struct buffer id, instance_id, client_id, host;
    struct buffer protocols; /* names and their metadata, each behind a u32 size; the liked first */
    struct buffer assignment;
    uint64_t session_timeout_us, rebalance_timeout_us;
    uint64_t heard_us;
    uint32_t user_id;
    uint64_t user_op; /* that created its user; 0 after a restart, until its first heartbeat */
    bool has_joined;  /* in this rebalance */
    bool is_restored; /* from the catalog, which may not have heard of its successor */
    struct group_meeting *joining, *syncing;
};

struct kafka_group {
    struct map_entry entry;
    struct roster *roster;
    struct buffer name, protocol_type, protocol_name;
    enum kafka_group_state state;
    int32_t generation;
    uint64_t owner;                /* the operation that created its members' user */
    struct map members, newcomers; /* by id; the latter have been told theirs, and no more */
    struct kafka_member *leader;
    uint64_t deadline_us; /* of the state; for an empty group, to be used */
    bool has_offsets;
    struct list unsaved_link;
};

struct roster {
    struct broker *broker;
    pthread_mutex_t lock;
    struct map groups;
    struct list unsaved;
    struct catalog_job save;
    bool is_saving, must_save_all;
};

/* roster.c. The first five take the lock themselves. */

void roster_init(struct roster *roster, struct broker *broker);
void roster_destroy(struct roster *roster);

/* Once the offsets are loaded. */
MUST_USE enum hr_status roster_load(struct roster *roster, const struct catalog_state *state,
                                    struct hr_error *err);

/* Does what is due by time. */
void roster_tick(struct roster *roster, uint64_t now_us);

/* Removes the members whose users may no longer be in their groups. */
void roster_review(struct roster *roster, const struct catalog_state *state);

/* Checks the client's right to the group. On success the view is open and the lock taken, and
 * `*out` is NULL if there is no such group. */
MUST_USE enum hr_status roster_enter(struct broker_client *client, struct bytes name,
                                     struct view *view, struct kafka_group **out);
void roster_leave(struct view *view);

MUST_USE enum hr_status roster_add(struct roster *roster, struct bytes name,
                                   struct kafka_group **out);

/* Has the catalog store the group soon, or remove it if it has long been unused. */
void roster_save(struct kafka_group *group);

/* Takes the lock. The plan of a job that stores all that is waiting to be, and what must follow it.
 */
void roster_plan(struct roster *roster, struct txn *txn);
void roster_planned(struct roster *roster, enum hr_status status);

/* members.c */

static inline struct kafka_member *member_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct kafka_member, entry) : NULL;
}

/* NULL if out of memory. */
MUST_USE struct kafka_member *member_add(struct map *members, struct bytes id);
void member_free(struct map *members, struct kafka_member *member);

MUST_USE bool member_next_protocol(struct reader *protocols, struct group_item *out);

/* Its `data` is NULL if the member does not have that protocol. */
struct bytes member_metadata(const struct kafka_member *member, struct bytes protocol);

struct kafka_member *member_of_instance(const struct kafka_group *group, struct bytes instance_id);

/* Checks the claim's ids, but not its generation. `group` may be NULL. */
MUST_USE enum hr_status member_find(const struct kafka_group *group,
                                    const struct group_claim *claim, struct kafka_member **out);

void group_describe(const struct kafka_group *group, bool with_members, struct arena *arena,
                    struct group_description *out);

/* snapshot.c */

void group_encode(const struct kafka_group *group, struct buffer *out);
MUST_USE bool group_decode(struct kafka_group *group, struct bytes snapshot);

/* rebalance.c */

void group_tick(struct kafka_group *group, uint64_t now_us);
void group_review(struct kafka_group *group, const struct catalog_state *state);

/* Whether this claim may commit offsets now. `group` may be NULL. */
MUST_USE enum hr_status group_check_commit(struct kafka_group *group,
                                           const struct group_claim *claim);

/* offsets.c */

/* Forgets a group that the catalog no longer has. */
void kafka_offsets_drop(const struct catalog_state *state, uint32_t group_id);

/* HR_DENIED unless the session may consume every topic in which the group has offsets. */
MUST_USE enum hr_status kafka_offsets_check_all(const struct catalog_state *state, uint64_t session,
                                                uint32_t group_id, struct hr_error *err);
