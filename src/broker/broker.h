/* What the server does, in no protocol's terms. A front end decodes a request, calls a function of
 * this room and encodes the answer; every rule and every permission check is in here.
 *
 * Thread: any. Apart from opening and closing, nothing blocks. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "log/store.h"

struct broker;
struct keyring;

/* What it points to is borrowed until broker_close(). */
struct broker_config {
    struct disk *disk;
    const struct logger *logger;
    struct store_limits limits;
    uint64_t retention_interval_us;
    uint64_t handover_timeout_us;
    uint64_t session_timeout_us, sessions_max; /* of those that outlive their connections */
    uint64_t resource_changes_max, activity_changes_max; /* records that the change log keeps */
    const struct keyring *keyring;
    bool keeps_verifiers; /* for SCRAM; without it, those in the catalog are removed */

    /* For a new data directory. Without a password one is generated, and shown before it is stored.
     */
    const char *root_username;
    const char *root_password;
    void (*show_root_password)(const char *username, const char *password);

    /* Optional. An existing directory whose root has this password is not opened. */
    const char *unsafe_root_password;
};

/* Recovers the data directory, or founds one, and starts the threads. */
MUST_USE enum hr_status broker_open(const struct broker_config *config, struct broker **out,
                                    struct hr_error *err);

/* Every call must be done, every client gone and every extent released. Syncs all, and fails if
 * that does. Frees the broker either way. */
MUST_USE enum hr_status broker_close(struct broker *broker, struct hr_error *err);

struct broker_identity {
    struct u128 cluster_id;
    uint32_t leader_epoch; /* of every partition; higher at each start */
};

struct broker_identity broker_identity(const struct broker *broker);

/* Positive, and never given before: the epoch in it is on the disk. */
uint64_t broker_grant_producer_id(struct broker *broker);

/* Whether a stream can be given a key. */
bool broker_can_encrypt(const struct broker *broker);

/* The numbers are Iggy's. */
enum transport { TRANSPORT_TCP = 1, TRANSPORT_HTTP = 3 };

/* One connection, or one HTTP session. It is embedded in the front end's own record of it, and its
 * calls come from one thread at a time. */
struct broker_client {
    struct broker *broker;
    uint32_t id;
    enum transport transport;
    char address[56];
    _Atomic uint64_t session; /* 0 until it logs in */
    atomic_bool is_gone;      /* set it to spare a queued login its hash */

    /* The broker's own. */
    struct list link;
    const void *turn_group; /* only compared */
    uint32_t turn;
    struct backup *backup;
    bool is_bound; /* to a session that outlives it */
};

void broker_connect(struct broker *broker, struct broker_client *client, enum transport transport,
                    const char *address);

/* Its address without the port. */
struct bytes broker_client_host(const struct broker_client *client);

/* The client's calls must be done. Ends its backup, and its session unless that has a secret. */
void broker_disconnect(struct broker_client *client);

/* What every asynchronous request begins with. The caller fills in the first three fields, and
 * keeps the request and all that it points to until `done`, which runs on `executor` and never from
 * inside the call. */
struct broker_call {
    struct broker_client *client;
    struct executor *executor;
    void (*done)(struct broker_call *call);
    enum hr_status status;
    struct hr_error err;

    struct task task; /* the broker's own */
};
