/* Operations on users, their permissions and their tokens. */
#include <stdlib.h>

#include "base/random.h"
#include "catalog/edit.h"
#include "catalog/notes.h"

static enum hr_status check_user(const struct txn *txn, const struct user *user,
                                 struct hr_error *err)
{
    struct bytes name = user->item.name;
    if (name.size < USERNAME_BYTES_MIN || name.size > USERNAME_BYTES_MAX || !name_is_valid(name))
        return error_set(err, HR_INVALID_USERNAME, "a user's name is %d to %d bytes of UTF-8",
                         USERNAME_BYTES_MIN, USERNAME_BYTES_MAX);
    if (user->status != USER_ACTIVE && user->status != USER_INACTIVE)
        return error_set(err, HR_INVALID_USER_STATUS, "a user is active or inactive");
    const struct user *holder = state_user(txn->state, (struct reference){.name = name});
    if (holder != NULL && holder->item.id != user->item.id)
        return error_set(err, HR_USER_EXISTS, "user '%.*s' exists", BYTES_TEXT(name));
    return HR_OK;
}

static struct user new_user(const struct txn *txn, struct bytes name,
                            const struct password_hash *password, unsigned status)
{
    return (struct user){
        .item = {.id = item_table_lowest_free_id(&txn->state->users), .name = name},
        .created_op = txn->head.op,
        .created_us = txn->head.op_time_us,
        .status = (enum user_status)status,
        .password = *password};
}

static void put_user(struct txn *txn, const struct user *user, enum hr_change_kind kind)
{
    txn_put_user(txn, user);
    describe_user(&txn->about, user);
    txn_note(txn, kind);
}

enum hr_status edit_found(struct txn *txn, struct bytes root_name,
                          const struct password_hash *password, struct hr_error *err)
{
    random_fill(&txn->head.cluster_id, sizeof txn->head.cluster_id);
    random_fill(&txn->head.cluster_salt, sizeof txn->head.cluster_salt);
    random_fill(&txn->head.change_log_id, sizeof txn->head.change_log_id);
    txn->head.next_log_id = FIRST_PARTITION_LOG_ID;
    txn->head.leader_epoch = 1;
    struct user root = new_user(txn, root_name, password, USER_ACTIVE);
    root.has_permissions = true;
    root.permissions.global = RIGHTS_ALL;
    put_user(txn, &root, HR_CHANGE_USER_CREATED);
    return check_user(txn, &root, err);
}

/* Replaces the permissions of a copy, which then owns them. */
static enum hr_status decode_into(struct user *user, struct bytes permissions, struct hr_error *err)
{
    user->has_permissions = permissions.size > 0;
    user->permissions = (struct permissions){0};
    return user->has_permissions ? permissions_decode(permissions, &user->permissions, err) : HR_OK;
}

enum hr_status edit_create_user(struct txn *txn, struct bytes name,
                                const struct password_hash *password, unsigned status,
                                struct bytes permissions, struct hr_error *err)
{
    struct user user = new_user(txn, name, password, status);
    if (user.item.id >= USERS_MAX)
        return error_set(err, HR_TOO_MANY_USERS, "there are %d users at most", USERS_MAX);
    enum hr_status result = check_user(txn, &user, err);
    if (result == HR_OK)
        result = decode_into(&user, permissions, err);
    if (result == HR_OK)
        put_user(txn, &user, HR_CHANGE_USER_CREATED);
    permissions_free(&user.permissions);
    return result;
}

enum hr_status edit_update_user(struct txn *txn, const struct user *user, struct bytes name,
                                unsigned status, struct hr_error *err)
{
    struct user changed = *user;
    if (name.size > 0)
        changed.item.name = name;
    if (status != 0)
        changed.status = (enum user_status)status;
    enum hr_status result = check_user(txn, &changed, err);
    if (result != HR_OK)
        return result;
    if (user->item.id == ROOT_USER_ID && changed.status != USER_ACTIVE)
        return error_set(err, HR_ROOT_NOT_RESTRICTABLE, "root cannot be deactivated");
    if (changed.status != user->status || !bytes_equal(changed.item.name, user->item.name))
        put_user(txn, &changed, HR_CHANGE_USER_UPDATED);
    if (changed.status != USER_ACTIVE)
        edit_close_sessions_of(txn, user);
    return HR_OK;
}

static void remove_token(struct txn *txn, const struct token *token)
{
    txn_remove(txn, (struct row_key){ROW_TOKEN, {token->user->item.id, token->created_op}});
}

static void delete_token(struct txn *txn, const struct token *token, enum hr_change_reason reason)
{
    remove_token(txn, token);
    describe_token(&txn->about, token);
    txn_note_reason(txn, HR_CHANGE_PERSONAL_ACCESS_TOKEN_DELETED, reason);
}

enum hr_status edit_delete_user(struct txn *txn, const struct user *user, struct hr_error *err)
{
    if (user->item.id == ROOT_USER_ID)
        return error_set(err, HR_ROOT_NOT_DELETABLE, "root cannot be deleted");
    describe_user(&txn->about, user);
    txn_note(txn, HR_CHANGE_USER_DELETED);
    edit_close_sessions_of(txn, user);
    MAP_EACH (entry, &user->tokens)
        remove_token(txn, CONTAINER_OF(entry, struct token, by_name));
    txn_remove(txn, (struct row_key){ROW_USER, {user->item.id}});
    return HR_OK;
}

enum hr_status edit_set_permissions(struct txn *txn, const struct user *user,
                                    struct bytes permissions, struct hr_error *err)
{
    if (user->item.id == ROOT_USER_ID)
        return error_set(err, HR_ROOT_NOT_RESTRICTABLE, "root's permissions cannot be changed");
    struct user changed = *user;
    enum hr_status status = decode_into(&changed, permissions, err);
    if (status == HR_OK && (changed.has_permissions != user->has_permissions ||
                            !permissions_equal(&changed.permissions, &user->permissions)))
        put_user(txn, &changed, HR_CHANGE_USER_PERMISSIONS_UPDATED);
    permissions_free(&changed.permissions);
    return status;
}

void edit_set_password(struct txn *txn, const struct user *user,
                       const struct password_hash *password)
{
    struct user changed = *user;
    changed.password = *password;
    put_user(txn, &changed, HR_CHANGE_USER_PASSWORD_CHANGED);
}

static void put_verifier(struct txn *txn, const struct user *user,
                         const struct scram_verifier *verifier)
{
    struct user changed = *user;
    changed.password.verifier = *verifier;
    txn_put_user(txn, &changed);
}

void edit_add_verifier(struct txn *txn, const struct user *user,
                       const struct scram_verifier *verifier)
{
    if (user->password.verifier.iterations == 0 && verifier->iterations != 0)
        put_verifier(txn, user, verifier);
}

void edit_forget_verifiers(struct txn *txn)
{
    for (const struct user *user = NULL; (user = state_next_user(txn->state, user)) != NULL;)
        if (user->password.verifier.iterations != 0)
            put_verifier(txn, user, &(struct scram_verifier){0});
}

void edit_forget_grants(struct txn *txn, uint32_t stream, uint32_t topic)
{
    for (const struct user *user = NULL; (user = state_next_user(txn->state, user)) != NULL;) {
        if (user->permissions.grant_count == 0)
            continue;
        struct user changed = *user;
        size_t size = user->permissions.grant_count * sizeof(struct grant);
        changed.permissions.grants = malloc(size);
        if (changed.permissions.grants == NULL) {
            txn->rows.failed = true;
            return;
        }
        memcpy(changed.permissions.grants, user->permissions.grants, size);
        if (permissions_forget(&changed.permissions, stream, topic)) {
            txn_put_user(txn, &changed);
            describe_user(&txn->about, &changed);
            txn_note_reason(txn, HR_CHANGE_USER_PERMISSIONS_UPDATED,
                            HR_REASON_PERMISSIONS_RESOURCE_DELETED);
        }
        permissions_free(&changed.permissions);
    }
}

enum hr_status edit_create_token(struct txn *txn, struct user *user, struct bytes name,
                                 const uint8_t hash[TOKEN_HASH_BYTES], uint64_t lifetime_us,
                                 struct hr_error *err)
{
    if (!name_is_valid(name))
        return error_set(err, HR_INVALID_TOKEN_NAME, NAME_RULE);
    const struct token *holder = state_token_by_name(user, name);
    if (holder != NULL && !token_has_expired(holder, txn->head.op_time_us))
        return error_set(err, HR_TOKEN_EXISTS, "token '%.*s' exists", BYTES_TEXT(name));
    if (holder != NULL) {
        delete_token(txn, holder, HR_REASON_TOKEN_EXPIRED);
        edit_close_sessions_of_expired_tokens(txn);
    } else if (map_count(&user->tokens) >= TOKENS_PER_USER_MAX) {
        return error_set(err, HR_TOO_MANY_TOKENS, "a user has %d tokens at most",
                         TOKENS_PER_USER_MAX);
    }
    bool ends = lifetime_us != 0 && lifetime_us <= INT64_MAX - txn->head.op_time_us;
    struct token token = {.user = user,
                          .created_op = txn->head.op,
                          .expires_us = ends ? txn->head.op_time_us + lifetime_us : 0,
                          .name = name};
    memcpy(token.hash, hash, sizeof token.hash);
    txn_put_token(txn, &token);
    describe_token(&txn->about, &token);
    txn_note(txn, HR_CHANGE_PERSONAL_ACCESS_TOKEN_CREATED);
    return HR_OK;
}

enum hr_status edit_delete_token(struct txn *txn, const struct session *by, struct bytes name,
                                 struct hr_error *err)
{
    const struct token *token = state_token_by_name(by->user, name);
    if (token == NULL)
        return error_set(err, HR_TOKEN_NOT_FOUND, "there is no token '%.*s'", BYTES_TEXT(name));
    delete_token(txn, token, HR_REASON_TOKEN_DELETED);
    edit_close_sessions_of_token(txn, token, by);
    return HR_OK;
}

void edit_delete_expired_tokens(struct txn *txn)
{
    size_t size_before = txn->rows.size;
    MAP_EACH (entry, &txn->state->tokens) {
        const struct token *token = CONTAINER_OF(entry, struct token, by_hash);
        if (token_has_expired(token, txn->head.op_time_us))
            delete_token(txn, token, HR_REASON_TOKEN_EXPIRED);
    }
    if (txn->rows.size != size_before)
        edit_close_sessions_of_expired_tokens(txn);
}
