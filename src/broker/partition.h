/* A partition while the server runs: its log, and where its consumers stand. It hangs on the
 * catalog's entry, and outlives it for as long as a request holds a reference. Any thread. */
#pragma once

#include <pthread.h>

#include "broker/keyring.h"
#include "broker/receipts.h"
#include "log/log.h"

enum { SINGLE_CONSUMERS_MAX = 4096 };

/* Stored with each offset, so the numbers are fixed. */
enum consumer_key_kind {
    KEY_CONSUMER_ID = 1,
    KEY_CONSUMER_NAME = 2,
    KEY_GROUP = 3,
    KEY_KAFKA_GROUP = 4
};

static inline bool key_is_single(uint8_t kind)
{
    return kind < KEY_GROUP;
}

/* A kind, then a u32 id or a name. */
struct consumer_key {
    uint16_t size;
    uint8_t bytes[1 + NAME_BYTES_MAX];
};

struct consumer_key consumer_key_of_id(enum consumer_key_kind kind, uint32_t id);
struct consumer_key consumer_key_of_single(struct reference consumer);
struct consumer_key consumer_key_of_group(uint32_t group_id);

/* What a Kafka group commits beside an offset. Counted under the partition's lock. */
struct offset_note {
    unsigned references;
    int32_t leader_epoch;
    size_t size;
    uint8_t metadata[];
};

/* With one reference; NULL if out of memory. */
MUST_USE struct offset_note *offset_note_new(int32_t leader_epoch, struct bytes metadata);

/* The next offset to read, if any is stored. */
struct stored_offset {
    bool exists;
    uint64_t next;
    struct offset_note *note; /* may be NULL */
};

/* Lets go of the old note, and holds the new one. */
void stored_offset_assign(struct stored_offset *to, struct stored_offset value);

struct position {
    struct map_entry entry;
    struct stored_offset stored;
    uint64_t version; /* changes with `stored` */

    /* What `stored` becomes once no write of it is under way: the newest that succeeded. */
    struct stored_offset written;
    uint64_t written_version;
    uint32_t writes;

    /* For a group: what the member that polled last was given, and how many polls are under way. */
    uint64_t polled_by, polled_next;
    uint32_t polls;

    uint16_t key_size;
    uint8_t key[];
};

/* A partition's positions as they were when the store reached a generation. */
struct offsets_note {
    uint64_t generation;
    struct buffer records; /* see offset_record.h */
    size_t count;
};

struct partition {
    atomic_uint references;
    uint32_t stream_id, topic_id, id;
    uint64_t log_id;
    struct log *log;
    bool offsets_persisted;
    _Atomic uint64_t messages_out, bytes_out;

    pthread_mutex_t lock; /* guards the rest */
    struct map positions;
    uint32_t single_count;
    uint64_t last_version;
    struct receipts receipts;
    struct offsets_note *offsets_note; /* that a cut is waiting for */
};

/* With `recover`, opens the log's files, and blocks. The caller gets one reference; NULL if out of
 * memory. */
MUST_USE struct partition *partition_new(struct store *store, const struct keyring *keyring,
                                         const struct topic *topic, uint32_t id, bool recover);

/* Takes a reference. Needs a view of the catalog. */
MUST_USE enum hr_status partition_acquire(const struct topic *topic, uint32_t id,
                                          struct partition **out, struct hr_error *err);

/* HR_PARTITION_REPLACED unless its log has that id. 0 is any. */
MUST_USE enum hr_status partition_check_incarnation(const struct partition *partition,
                                                    uint64_t incarnation, struct hr_error *err);

/* Accepts NULL. */
void partition_release(struct partition *partition);

static inline struct traffic partition_traffic(const struct partition *partition,
                                               const struct log_state *log)
{
    return (struct traffic){log->appended_records, log->appended_bytes, partition->messages_out,
                            partition->bytes_out};
}

/* Of all that its consumers have stored; UINT64_MAX if there is none. */
uint64_t partition_lowest_offset(struct partition *partition);

/* These need the partition's lock. */
struct position *position_find(const struct partition *partition, const struct consumer_key *key);
MUST_USE enum hr_status position_find_or_add(struct partition *partition,
                                             const struct consumer_key *key, struct position **out,
                                             struct hr_error *err);
void position_remove(struct partition *partition, struct position *position);
struct consumer_key position_key(const struct position *position);

/* Before a position changes: fills in the note, if there is one and it is due. */
void partition_note_offsets(struct partition *partition, uint64_t generation);

/* References to partitions, for work that must not keep the catalog locked. */
struct partition_list {
    struct partition **items;
    size_t count, capacity;
};

/* Adds all of a topic's. Needs a view of the catalog. False if out of memory. */
MUST_USE bool partition_list_add(struct partition_list *list, const struct topic *topic);

/* The same for every topic. */
MUST_USE bool partition_list_add_all(struct partition_list *list,
                                     const struct catalog_state *state);
void partition_list_free(struct partition_list *list);
