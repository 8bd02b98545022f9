/* Users, permissions and tokens.
 *
 * A buffer that grows leaves its old bytes behind, unwiped. So a password is put only once its
 * buffer has reached its full size. */
#include <headrace/users.h>
#include <stdlib.h>

#include "client/admin/call.h"
#include "model/permissions.h"
#include "wire/iggy/fields.h"

enum { PASSWORD_FIELD_BYTES_MAX = 1 + UINT8_MAX };

_Static_assert((int)HR_RIGHT_MANAGE_SERVERS == RIGHT_MANAGE_SERVERS &&
                   (int)HR_RIGHT_SEND == RIGHT_SEND && HR_WHOLE_STREAM == SCOPE_WHOLE,
               "the public rights are those of the model");

/* Whether `rights` has none before `first`, and none that is unknown. */
static bool rights_begin_at(uint32_t rights, uint32_t first)
{
    return rights <= RIGHTS_ALL && (rights & (first - 1)) == 0;
}

static bool check_permissions(struct admin_call *call, const struct hr_permissions *given)
{
    admin_require(call, rights_begin_at(given->global_rights, RIGHT_MANAGE_SERVERS),
                  "the global rights are not of enum hr_right");
    if (!admin_require(call, given->grants != NULL || given->grant_count == 0, "`grants` is NULL"))
        return false;
    for (size_t i = 0; i < given->grant_count; i++) {
        struct hr_grant grant = given->grants[i];
        uint32_t first =
            grant.topic_id == HR_WHOLE_STREAM ? RIGHT_MANAGE_STREAMS : RIGHT_MANAGE_TOPICS;
        admin_require(call, grant.stream_id != SCOPE_WHOLE, "a grant names no stream");
        admin_require(call, rights_begin_at(grant.rights, first),
                      "a grant has a right that does not apply to its stream or topic");
    }
    return call->status == HR_OK;
}

static void put_permissions(struct admin_call *call, const struct hr_permissions *given)
{
    buffer_put_u8(&call->body, given != NULL);
    if (given == NULL || !check_permissions(call, given))
        return;
    struct permissions permissions = {
        .global = given->global_rights,
        .grants = calloc(given->grant_count + 1, 2 * sizeof *permissions.grants)};
    if (permissions.grants == NULL) {
        call->body.failed = true;
        return;
    }
    /* On the wire, a topic's grant lies inside that of its stream. */
    for (size_t i = 0; i < given->grant_count; i++) {
        struct hr_grant grant = given->grants[i];
        permissions.grants[permissions.grant_count++] =
            (struct grant){grant.stream_id, SCOPE_WHOLE, 0};
        permissions.grants[permissions.grant_count++] =
            (struct grant){grant.stream_id, grant.topic_id, grant.rights};
    }
    permissions_sort_and_merge(&permissions);
    size_t begun = buffer_begin_sized32(&call->body);
    permissions_encode(&permissions, &call->body);
    buffer_end_sized32(&call->body, begun);
    permissions_free(&permissions);
}

/* Which lengths will do is the server's rule, as far as the field can carry them. */
static struct bytes checked_password(struct admin_call *call, const char *password)
{
    if (!admin_require(call, password != NULL, "a password is NULL"))
        return (struct bytes){0};
    if (strlen(password) <= UINT8_MAX)
        return bytes_of_text(password);
    call->status = error_set(call->err, HR_INVALID_PASSWORD, "the password is too long");
    return (struct bytes){0};
}

static struct hr_user_options read_options(struct admin_call *call,
                                           const struct hr_user_options *given)
{
    struct hr_user_options options;
    admin_read_struct(call, &options, sizeof options, given);
    admin_require(call, (unsigned)options.status <= HR_USER_INACTIVE,
                  "the status is not an enum hr_user_status");
    return options;
}

static void put_user(struct admin_call *call, struct hr_ref user)
{
    call->missing = HR_USER_NOT_FOUND;
    admin_put_ref(call, user, "user");
}

/* As admin_finish(), for a change to what `user` logs in with. NULL stands for no change. */
static enum hr_status finish_login_change(struct admin_call *call, struct hr_ref user,
                                          const char *name, const char *password)
{
    struct reference changed;
    enum hr_status status = admin_finish(call);
    if (status == HR_OK && argument_read_ref(user, "user", &changed, NULL) == HR_OK)
        session_note_user_change(call->client->session, changed, name, password);
    return status;
}

enum hr_status hr_user_create(struct hr_client *client, const char *name, const char *password,
                              const struct hr_user_options *options,
                              const struct hr_user_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "create user", IGGY_OP_CREATE_USER, err);
    admin_put_name(&call, name, "user");
    struct bytes secret = checked_password(&call, password);
    buffer_put_u8(&call.body, (uint8_t)secret.size);
    size_t secret_at = call.body.size;
    buffer_put_zeros(&call.body, secret.size);

    struct hr_user_options chosen = read_options(&call, options);
    buffer_put_u8(&call.body,
                  chosen.status == HR_USER_INACTIVE ? HR_USER_INACTIVE : HR_USER_ACTIVE);
    put_permissions(&call, chosen.permissions);
    admin_put_options(&call, (struct bytes){0}, chosen.extra, chosen.extra_count);
    if (!call.body.failed && secret.size > 0)
        memcpy(call.body.data + secret_at, secret.data, secret.size);
    return out != NULL ? admin_fetch(&call, IGGY_INFO_USER, (void *)out) : admin_finish(&call);
}

enum hr_status hr_user_get(struct hr_client *client, struct hr_ref user,
                           const struct hr_user_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get user", IGGY_GET_USER, err);
    put_user(&call, user);
    return admin_fetch(&call, IGGY_INFO_USER, (void *)out);
}

enum hr_status hr_user_list(struct hr_client *client, const struct hr_user_info **out,
                            struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list users", IGGY_GET_USERS, err);
    return admin_fetch(&call, IGGY_INFO_USERS, (void *)out);
}

enum hr_status hr_user_update(struct hr_client *client, struct hr_ref user, const char *name,
                              const struct hr_user_options *options, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "update user", IGGY_OP_UPDATE_USER, err);
    put_user(&call, user);
    struct hr_user_options chosen = read_options(&call, options);
    admin_require(&call, chosen.permissions == NULL,
                  "hr_user_set_permissions() changes the permissions");
    buffer_put_u8(&call.body, name != NULL);
    if (name != NULL)
        admin_put_new_name(&call, name, "user");
    buffer_put_u8(&call.body, chosen.status != HR_USER_STATUS_DEFAULT);
    if (chosen.status != HR_USER_STATUS_DEFAULT)
        buffer_put_u8(&call.body, (uint8_t)chosen.status);
    admin_put_options(&call, (struct bytes){0}, chosen.extra, chosen.extra_count);
    return finish_login_change(&call, user, name, NULL);
}

enum hr_status hr_user_change_password(struct hr_client *client, struct hr_ref user,
                                       const char *current, const char *password,
                                       struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "change the password of", IGGY_OP_CHANGE_PASSWORD, err);
    put_user(&call, user);
    if (buffer_reserve(&call.body, 2 * PASSWORD_FIELD_BYTES_MAX)) {
        buffer_put_sized8(&call.body, checked_password(&call, current));
        buffer_put_sized8(&call.body, checked_password(&call, password));
    }
    return finish_login_change(&call, user, NULL, password);
}

enum hr_status hr_user_set_permissions(struct hr_client *client, struct hr_ref user,
                                       const struct hr_permissions *permissions,
                                       struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "set the permissions of", IGGY_OP_UPDATE_PERMISSIONS, err);
    put_user(&call, user);
    put_permissions(&call, permissions);
    return admin_finish(&call);
}

enum hr_status hr_user_delete(struct hr_client *client, struct hr_ref user, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete user", IGGY_OP_DELETE_USER, err);
    put_user(&call, user);
    return admin_finish(&call);
}

/* Tokens. */

static enum hr_status decode_token(struct request *request, struct reader *body,
                                   struct frame *frame, struct hr_error *err)
{
    (void)err;
    struct hr_token *token = admin_call_of(request)->result;
    _Static_assert(sizeof token->text > NAME_BYTES_MAX, "any token fits, with its terminator");
    struct bytes text = iggy_read_name(body);
    reader_rest(body);
    if (!body->failed) {
        *token = (struct hr_token){0};
        memcpy(token->text, text.data, text.size);
    }
    explicit_bzero(frame->data + IGGY_HEADER_BYTES, frame->size - IGGY_HEADER_BYTES);
    return HR_OK;
}

enum hr_status hr_token_create(struct hr_client *client, const char *name, uint64_t lifetime_us,
                               struct hr_token *out, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "create token", IGGY_OP_CREATE_TOKEN, err);
    call.kind.decode = decode_token;
    call.result = out;
    admin_put_name(&call, name, "token");
    admin_require(&call, out != NULL, "`out` is NULL");
    buffer_put_u64(&call.body, lifetime_us);
    return admin_finish(&call);
}

enum hr_status hr_token_list(struct hr_client *client, const struct hr_token_info **out,
                             struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list tokens", IGGY_GET_TOKENS, err);
    return admin_fetch(&call, IGGY_INFO_TOKENS, (void *)out);
}

enum hr_status hr_token_delete(struct hr_client *client, const char *name, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete token", IGGY_OP_DELETE_TOKEN, err);
    call.missing = HR_TOKEN_NOT_FOUND;
    admin_put_name(&call, name, "token");
    return admin_finish(&call);
}
