/* What the files of this room share.
 *
 * Locks, in the order in which they may be taken: the catalog's, the roster's or that of the list
 * of clients or of fetches, a partition's, and then those of a log. */
#pragma once

#include "broker/barrier/coordinator.h"
#include "broker/handover.h"
#include "broker/kafka/roster.h"
#include "broker/offset_log.h"
#include "broker/secrets.h"
#include "broker/upkeep.h"
#include "support/turns.h"
#include "support/workers.h"

struct broker {
    struct broker_config config;
    struct broker_identity identity;
    atomic_uint producer_ids;
    struct catalog *catalog;
    struct catalog_watcher watcher;
    struct store *store;
    struct offset_log offsets;
    struct roster roster;
    struct coordinator coordinator;
    struct secrets secrets;
    struct upkeep upkeep;
    atomic_bool stopping;
    struct traffic past_traffic; /* of partitions that are gone; under the catalog's lock */

    struct workers *hashers;
    struct turns hashes;     /* on the hashers, by the client's host */
    struct workers *readers; /* of what is not in memory */
    struct workers *janitor; /* retention and other slow work on logs */
    struct workers *compactor;
    struct workers *remover; /* of files */

    struct list failed_endings; /* the catalog thread's: sessions that could not be closed */
    unsigned reviewed_changes;  /* likewise: `user_changes` when members were last reviewed */

    pthread_mutex_t fetches_lock;
    struct list fetches, reads, changes_waits; /* that are asleep */
    atomic_uint user_changes;                  /* counts those that may have taken a right away */

    pthread_mutex_t clients_lock; /* guards the rest */
    struct list clients;
    uint32_t client_count, last_client_id;
};

/* Any thread. */
void call_finish(struct broker_call *call, enum hr_status status);

/* Before a client gets another session: leaves its present one, which counts as a logout. */
void session_make_way(struct broker_client *client);

/* On the catalog's thread. Takes the members whose users may no longer join out of their groups,
 * where they would hold partitions that they cannot read. */
void sessions_review_members(struct broker *broker);

/* On the catalog's thread, or after it has stopped. */
void sessions_retry_endings(struct broker *broker, bool give_up);
