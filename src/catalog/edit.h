/* The catalog's operations, with the rules that keep it consistent. Each adds rows and records of
 * the change log to a transaction, and changes nothing else; one that would change no value adds
 * none. Who may do what is not decided here. Running out of memory fails the transaction. */
#pragma once

#include "base/clock.h"
#include "catalog/rows.h"

enum {
    STREAMS_MAX = 1 << 20,
    TOPICS_PER_STREAM_MAX = 1 << 20,
    PARTITIONS_PER_TOPIC_MAX = 1000000,
    PARTITIONS_PER_REQUEST_MAX = 10000,
    GROUPS_PER_TOPIC_MAX = 65536,
    USERS_MAX = 1 << 20,
    TOKENS_PER_USER_MAX = 100,
    USERNAME_BYTES_MIN = 3,
    USERNAME_BYTES_MAX = 50,
};

/* Operation 1: the cluster's identity, and root. */
MUST_USE enum hr_status edit_found(struct txn *txn, struct bytes root_name,
                                   const struct password_hash *password, struct hr_error *err);

/* At every start: raises the leader epoch, and ends the last run's sessions that have no secret. */
void edit_restart(struct txn *txn);

/* `out` borrows the name, and can take topics in the same transaction. */
MUST_USE enum hr_status edit_create_stream(struct txn *txn, struct bytes name,
                                           const struct key_wraps *wraps, struct stream *out,
                                           struct hr_error *err);

/* The options are a block of pairs. */
MUST_USE enum hr_status edit_update_stream(struct txn *txn, const struct stream *stream,
                                           struct bytes name, struct bytes options,
                                           struct hr_error *err);
void edit_rewrap_stream(struct txn *txn, const struct stream *stream,
                        const struct key_wraps *wraps);
void edit_delete_stream(struct txn *txn, const struct stream *stream);
void edit_purge_stream(struct txn *txn, const struct stream *stream);

MUST_USE enum hr_status edit_create_topic(struct txn *txn, struct stream *stream, struct bytes name,
                                          uint32_t partitions, const struct topic_options *options,
                                          struct hr_error *err);
MUST_USE enum hr_status edit_update_topic(struct txn *txn, const struct topic *topic,
                                          struct bytes name, const struct topic_options *options,
                                          struct hr_error *err);
void edit_delete_topic(struct txn *txn, const struct topic *topic);
void edit_purge_topic(struct txn *txn, const struct topic *topic);

/* Both work at the end of the topic. */
MUST_USE enum hr_status edit_create_partitions(struct txn *txn, const struct topic *topic,
                                               uint32_t count, struct hr_error *err);
MUST_USE enum hr_status edit_delete_partitions(struct txn *txn, const struct topic *topic,
                                               uint32_t count, struct hr_error *err);

MUST_USE enum hr_status edit_create_group(struct txn *txn, struct topic *topic, struct bytes name,
                                          struct hr_error *err);
void edit_delete_group(struct txn *txn, const struct group *group);
void edit_join_group(struct txn *txn, const struct group *group, uint64_t session);
MUST_USE enum hr_status edit_leave_group(struct txn *txn, const struct group *group,
                                         uint64_t session, struct hr_error *err);

typedef bool member_test(const struct user *user, const struct group *group);
void edit_expel_members(struct txn *txn, const struct group *group, member_test *may_stay);

/* Spreads the group over a topic that is about to have this many partitions. */
void edit_resize_group(struct txn *txn, const struct group *group, uint32_t partition_count);

/* Gives each partition that is being handed over, and that `is_ready` accepts, to its heir. */
typedef bool handover_test(void *context, const struct group *group, uint32_t partition);
void edit_hand_over(struct txn *txn, const struct group *group, handover_test *is_ready,
                    void *context);

#define BARRIER_INTERVAL_US_MIN SECOND_US
#define BARRIER_INTERVAL_US_MAX (SECOND_US * 86400 * 365)

/* Creates the group or replaces its definition, and creates the topic of the cuts if need be. The
 * id and the floor are not read, nor are the members if there are too many. `wraps` are for that
 * topic's stream, should it have to be created too. */
MUST_USE enum hr_status edit_define_barrier(struct txn *txn, const struct barrier_entry *barrier,
                                            const struct key_wraps *wraps, struct hr_error *err);
void edit_delete_barrier(struct txn *txn, const struct barrier_entry *barrier, int64_t last_epoch);

/* Returns the new session's id. `secret_hash` may be NULL. */
uint64_t edit_open_session(struct txn *txn, struct user *user, struct u128 client_id,
                           uint64_t token_op, const uint8_t *secret_hash);

/* Notes that this operation is the result of the session's request. It comes before any row that
 * may close the session. */
void edit_note_request(struct txn *txn, const struct session *session, uint64_t number,
                       uint8_t kind);

/* These also take the sessions out of their groups. The last closes those with a secret that have
 * had no connection since that steady time. */
void edit_close_session(struct txn *txn, const struct session *session,
                        enum hr_change_reason reason);
void edit_close_sessions_of(struct txn *txn, const struct user *user);
void edit_close_sessions_of_token(struct txn *txn, const struct token *token,
                                  const struct session *spared);
void edit_close_sessions_of_expired_tokens(struct txn *txn);

/* Closes those that have a secret or a bearer token, which would else be a way in for ever. */
void edit_revoke_secrets_of(struct txn *txn, const struct user *user, const struct session *spared);
void edit_expire_sessions(struct txn *txn, uint64_t since_us);

/* Permissions come encoded; empty means none. */

MUST_USE enum hr_status edit_create_user(struct txn *txn, struct bytes name,
                                         const struct password_hash *password, unsigned status,
                                         struct bytes permissions, struct hr_error *err);

/* An empty name, or a status of 0, stays as it is. */
MUST_USE enum hr_status edit_update_user(struct txn *txn, const struct user *user,
                                         struct bytes name, unsigned status, struct hr_error *err);
MUST_USE enum hr_status edit_delete_user(struct txn *txn, const struct user *user,
                                         struct hr_error *err);
MUST_USE enum hr_status edit_set_permissions(struct txn *txn, const struct user *user,
                                             struct bytes permissions, struct hr_error *err);
void edit_set_password(struct txn *txn, const struct user *user,
                       const struct password_hash *password);

/* The verifier must be of the user's present password. Neither is a change that anyone is told of.
 */
void edit_add_verifier(struct txn *txn, const struct user *user,
                       const struct scram_verifier *verifier);
void edit_forget_verifiers(struct txn *txn);

/* Takes every user's grants on a stream or topic that is going, since its id will be used again. */
void edit_forget_grants(struct txn *txn, uint32_t stream, uint32_t topic);

/* A lifetime of 0 has no end. */
MUST_USE enum hr_status edit_create_token(struct txn *txn, struct user *user, struct bytes name,
                                          const uint8_t hash[TOKEN_HASH_BYTES],
                                          uint64_t lifetime_us, struct hr_error *err);

/* Both close the sessions that logged in with the token, but for the one that deletes it. */
MUST_USE enum hr_status edit_delete_token(struct txn *txn, const struct session *by,
                                          struct bytes name, struct hr_error *err);
void edit_delete_expired_tokens(struct txn *txn);
