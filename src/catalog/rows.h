/* The catalog as rows, which is how it is stored and how it changes: an operation puts and removes
 * rows, and the same code applies them in memory at a commit and at start-up.
 *
 * A row is written after its parent and removed before it. Later formats may add fields at the end
 * of a body. docs/storage-format.md lists the layouts. */
#pragma once

#include "catalog/describe.h"

enum row_kind {
    ROW_HEAD = 1,
    ROW_USER = 2,
    ROW_TOKEN = 3,
    ROW_SESSION = 4,
    ROW_STREAM = 5,
    ROW_TOPIC = 6,
    ROW_PARTITION = 7,
    ROW_GROUP = 8,
    ROW_CHANGE = 9,
    ROW_KAFKA_GROUP = 10,
    ROW_BARRIER = 11,
};

struct row_key {
    enum row_kind kind;
    uint64_t parts[3];
};

struct row {
    struct row_key key;
    struct bytes body; /* empty to remove the row */
};

/* The operation being planned. It sees the state as it was before; its own rows do not show. */
struct txn {
    const struct catalog_state *state;
    struct catalog_head head; /* as it will be */
    struct buffer rows;

    /* For the change log; see notes.h. */
    const struct user *actor; /* NULL if the server acts by itself */
    struct description about;
    struct buffer notes, handovers;
};

void txn_free(struct txn *txn);

/* These read only the stored fields of their argument, which may be a changed copy. */
void txn_put_head(struct txn *txn);
void txn_put_user(struct txn *txn, const struct user *user);
void txn_put_token(struct txn *txn, const struct token *token);
void txn_put_session(struct txn *txn, const struct session *session);
void txn_put_stream(struct txn *txn, const struct stream *stream);
void txn_put_topic(struct txn *txn, const struct topic *topic);
void txn_put_group(struct txn *txn, const struct group *group);
void txn_put_kafka_group(struct txn *txn, uint32_t id, struct bytes name, struct bytes snapshot);
void txn_put_barrier(struct txn *txn, const struct barrier_entry *barrier);
void txn_put_partition_entry(struct txn *txn, const struct topic *topic, uint32_t id,
                             const struct partition_entry *partition);

/* With a new identity. */
void txn_put_partition(struct txn *txn, const struct topic *topic, uint32_t id,
                       uint64_t created_us);

void txn_put_row(struct txn *txn, struct row_key key, struct bytes body);
void txn_remove(struct txn *txn, struct row_key key);

/* Walks `rows` of a transaction. */
MUST_USE bool txn_next_row(struct reader *rows, struct row *out);
