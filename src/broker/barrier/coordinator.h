/* What the files of this folder share.
 *
 * The catalog says which barrier groups there are. The topic __barrier_state, here the ledger,
 * holds their cuts; the groups in memory are only ever changed by reading it. Settling a group
 * appends whatever makes the ledger agree with the catalog, so a crash between the two needs no
 * other repair.
 *
 * Thread: the coordinator's own, or the one that opens the broker. Only it changes the catalog's
 * barrier groups, so it may keep pointers to those. All of it blocks. */
#pragma once

#include "broker/barrier/barriers.h"
#include "broker/barrier/capture.h"
#include "record/kafka_body.h"

struct held_cut {
    int64_t epoch;
    struct buffer value, identities; /* as encoded */
    uint64_t details_offset;         /* in the ledger, for its consumers */
};

struct barrier_group {
    struct map_entry entry;
    struct buffer name;

    /* As the ledger has it. */
    struct buffer record; /* of its definition; empty if there is none */
    int64_t last_epoch;
    int64_t open_epoch; /* begun and not published, or 0 */
    struct buffer open_start;
    struct held_cut *cuts; /* oldest first */
    size_t cut_count, cut_capacity;

    struct hold *holds;
    size_t hold_count;
    uint64_t settled_op; /* of the catalog; 0 if it must be settled again */
    uint64_t interval_us, due_us;
    uint64_t missed_until_us; /* a cut that is due before then has been counted as failed */
    bool is_failing;          /* and the log has said so */
};

struct coordinator {
    struct broker *broker;
    struct workers *thread;
    struct map groups;
    atomic_bool has_groups;
    uint64_t ledger_id, ledger_end; /* of its log, as far as it has been read */

    /* Any thread may read these. */
    _Atomic uint64_t results[CUT_RESULT_COUNT];
    struct latencies durations;
};

/* coordinator.c */

/* Reads the ledger, pins what is to be pinned, and publishes the epochs that a crash left open. */
MUST_USE enum hr_status coordinator_start(struct coordinator *coordinator, struct broker *broker,
                                          struct hr_error *err);

/* Finishes the requests under way. Harmless on zeroed memory. */
void coordinator_stop(struct coordinator *coordinator);

/* Takes the cuts that are due by time, and follows changes to the groups' topics. */
void coordinator_tick(struct coordinator *coordinator);

/* A group that the catalog has, or else HR_BARRIER_NOT_FOUND. */
MUST_USE enum hr_status coordinator_find(struct coordinator *coordinator, struct bytes name,
                                         struct barrier_group **out_group,
                                         const struct barrier_entry **out_barrier,
                                         struct hr_error *err);

/* Takes and publishes the group's next cut. Release the capture whatever the result. */
MUST_USE enum hr_status coordinator_cut(struct coordinator *coordinator,
                                        struct barrier_group *group, struct capture *capture,
                                        struct hr_error *err);

/* `cut` is that of the open epoch, or NULL to publish that, if there is one, as partial. */
MUST_USE enum hr_status coordinator_settle(struct coordinator *coordinator,
                                           struct barrier_group *group, const struct cut *cut,
                                           struct hr_error *err);

/* ledger.c */

/* Finds it, or adds it. NULL if out of memory. */
MUST_USE struct barrier_group *ledger_group(struct coordinator *coordinator, struct bytes name);
void ledger_free_group(struct coordinator *coordinator, struct barrier_group *group);

/* Also of a deleted group. The catalog's thread may ask while the coordinator's waits for it. */
int64_t ledger_last_epoch(const struct coordinator *coordinator,
                          const struct barrier_entry *barrier);

/* The epoch of the newest complete cut, or 0. */
int64_t ledger_last_complete(const struct barrier_group *group);

/* NULL if the topic does not exist. The caller releases it. */
struct partition *ledger_partition(struct coordinator *coordinator);

/* Brings the groups up to the ledger's end. */
MUST_USE enum hr_status ledger_read(struct coordinator *coordinator, struct hr_error *err);

/* With its identities, and perhaps its consumers. Nothing of it points into the held one. */
MUST_USE enum hr_status ledger_load_cut(struct coordinator *coordinator,
                                        const struct held_cut *held, bool with_consumers,
                                        struct arena *arena, struct cut *out, struct hr_error *err);

/* One group's records, which are appended all or none. */
struct ledger_batch {
    struct bytes group;
    struct buffer value; /* the caller encodes the next record's here */

    struct buffer key, encoded;
    struct kafka_builder builder;
};

void ledger_begin(struct ledger_batch *batch, struct bytes group);

/* Takes `value`; if that is empty, the record is a tombstone. */
void ledger_put(struct ledger_batch *batch, enum barrier_kind kind, int64_t epoch);

/* Durably appends the batch, unless it is empty, and reads it back. Frees it in any case. */
MUST_USE enum hr_status ledger_commit(struct coordinator *coordinator, struct ledger_batch *batch,
                                      struct hr_error *err);

/* pins.c */

/* Pins each partition at the oldest complete cut that has its topic, if the group pins at all. The
 * new pins are in place before the old ones go, and after a failure the old ones stay. */
MUST_USE enum hr_status pins_renew(struct coordinator *coordinator, struct barrier_group *group,
                                   bool pins, struct hr_error *err);

/* For a group whose cuts cannot be read: pins all of its topics, unless it has pins already. */
void pins_hold_all(struct coordinator *coordinator, struct barrier_group *group,
                   const struct barrier_entry *barrier);

void pins_release(struct barrier_group *group);
