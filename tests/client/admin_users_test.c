/* Users, permissions and tokens. */
#include "base/clock.h"
#include "rig/server_rig.h"

#define ANN hr_by_name("ann")
#define PASSWORD "open sesame"

static enum hr_status try_login(struct server_rig *rig, const char *username, const char *password)
{
    struct hr_client_options options = {
        .struct_size = sizeof options, .username = username, .password = password};
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_connect(rig->url, &options, &client, NULL);
    hr_client_close(client);
    return status;
}

static struct hr_client *connect_as_ann(struct server_rig *rig)
{
    struct hr_client_options options = {
        .struct_size = sizeof options, .username = "ann", .password = PASSWORD};
    return server_rig_connect(rig, &options);
}

static void users_are_created_listed_changed_and_deleted(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    const struct hr_user_info *user = NULL;
    assert_ok(hr_user_create(rig->client, "ann", PASSWORD, NULL, &user, &err));
    assert_int_equal(user->id, 1);
    assert_string_equal(user->name, "ann");
    assert_int_equal(user->status, HR_USER_ACTIVE);
    assert_null(user->permissions);
    hr_info_free(user);
    assert_int_equal(try_login(rig, "ann", PASSWORD), HR_OK);

    struct hr_user_options inactive = {.struct_size = sizeof inactive, .status = HR_USER_INACTIVE};
    assert_ok(hr_user_create(rig->client, "bob", PASSWORD, &inactive, NULL, &err));
    assert_ok(hr_user_update(rig->client, hr_by_name("bob"), "robert", NULL, &err));
    assert_ok(hr_user_update(rig->client, ANN, NULL, &inactive, &err));
    assert_int_equal(try_login(rig, "ann", PASSWORD), HR_BAD_CREDENTIALS);

    assert_ok(hr_user_delete(rig->client, hr_by_id(1), &err));
    assert_status(hr_user_delete(rig->client, hr_by_id(0), &err), HR_ROOT_NOT_DELETABLE);
    assert_ok(hr_user_list(rig->client, &user, &err));
    assert_string_equal(user->name, "iggy");
    assert_string_equal(user->next->name, "robert");
    assert_int_equal(user->next->status, HR_USER_INACTIVE);
    assert_null(user->next->next);
    hr_info_free(user);
}

static void a_missing_user_or_token_has_its_own_status(void **state)
{
    struct hr_client *client = ((struct server_rig *)*state)->client;
    struct hr_error err;
    const struct hr_user_info *user = NULL;
    assert_status(hr_user_get(client, ANN, &user, &err), HR_USER_NOT_FOUND);
    assert_int_equal(err.code, 20);
    assert_status(hr_user_update(client, ANN, "bob", NULL, &err), HR_USER_NOT_FOUND);
    assert_status(hr_user_set_permissions(client, ANN, NULL, &err), HR_USER_NOT_FOUND);
    assert_status(hr_user_change_password(client, ANN, "old", "new", &err), HR_USER_NOT_FOUND);
    assert_int_equal(hr_user_delete(client, ANN, NULL), HR_USER_NOT_FOUND);
    assert_status(hr_user_delete(client, ANN, &err), HR_USER_NOT_FOUND);
    assert_int_equal(err.status, HR_USER_NOT_FOUND);
    assert_int_equal(err.code, 20);
    assert_string_equal(err.message, "delete user 'ann': user not found");
    assert_status(hr_token_delete(client, "ci", &err), HR_TOKEN_NOT_FOUND);
    assert_string_equal(err.message, "delete token 'ci': token not found");
}

static void grants_in_any_order_come_back_sorted_and_merged(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    const struct hr_grant given[] = {{1, 2, HR_RIGHT_POLL},
                                     {0, HR_WHOLE_STREAM, HR_RIGHT_MANAGE_STREAMS},
                                     {1, 0, HR_RIGHT_MANAGE_TOPICS},
                                     {1, 2, HR_RIGHT_SEND}};
    const struct hr_grant expected[] = {{0, HR_WHOLE_STREAM, HR_RIGHT_MANAGE_STREAMS},
                                        {1, HR_WHOLE_STREAM, 0},
                                        {1, 0, HR_RIGHT_MANAGE_TOPICS},
                                        {1, 2, HR_RIGHT_POLL | HR_RIGHT_SEND}};
    struct hr_permissions permissions = {HR_RIGHT_READ_USERS, given, ARRAY_LENGTH(given)};
    struct hr_user_options options = {.struct_size = sizeof options, .permissions = &permissions};
    assert_ok(hr_user_create(rig->client, "ann", PASSWORD, &options, NULL, &err));

    const struct hr_user_info *user = NULL;
    assert_ok(hr_user_get(rig->client, ANN, &user, &err));
    assert_int_equal(user->permissions->global_rights, HR_RIGHT_READ_USERS);
    assert_int_equal(user->permissions->grant_count, ARRAY_LENGTH(expected));
    assert_memory_equal(user->permissions->grants, expected, sizeof expected);
    hr_info_free(user);
}

static void permissions_take_effect_and_can_be_taken_away(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    assert_ok(hr_stream_create(rig->client, "shop", NULL, NULL, &err));
    assert_ok(hr_user_create(rig->client, "ann", PASSWORD, NULL, NULL, &err));
    struct hr_client *ann = connect_as_ann(rig);
    assert_status(hr_stream_purge(ann, hr_by_id(0), &err), HR_DENIED);

    /* Enough of them for a request that is sent from where it lies, and not copied. */
    enum { GRANTS = 10000 };
    static struct hr_grant grants[GRANTS];
    for (uint32_t i = 0; i < GRANTS; i++)
        grants[i] = (struct hr_grant){GRANTS - 1 - i, HR_WHOLE_STREAM, HR_RIGHT_MANAGE_STREAMS};
    struct hr_permissions permissions = {0, grants, GRANTS};
    assert_ok(hr_user_set_permissions(rig->client, ANN, &permissions, &err));
    assert_ok(hr_stream_purge(ann, hr_by_id(0), &err));

    assert_ok(hr_user_set_permissions(rig->client, ANN, NULL, &err));
    assert_status(hr_stream_purge(ann, hr_by_id(0), &err), HR_DENIED);
}

static void a_password_is_changed_and_shows_in_no_error(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    assert_ok(hr_user_create(rig->client, "ann", PASSWORD, NULL, NULL, &err));
    assert_status(hr_user_create(rig->client, "ann", PASSWORD, NULL, NULL, &err), HR_USER_EXISTS);
    assert_null(strstr(err.message, "sesame"));
    assert_status(hr_user_change_password(rig->client, ANN, "shut sesame", "new sesame", &err),
                  HR_BAD_CREDENTIALS);
    assert_null(strstr(err.message, "sesame"));

    char endless[300] = "sesame";
    memset(endless + 6, '!', sizeof endless - 7);
    assert_status(hr_user_change_password(rig->client, ANN, PASSWORD, endless, &err),
                  HR_INVALID_PASSWORD);
    assert_null(strstr(err.message, "sesame"));
    assert_status(hr_user_create(rig->client, "bob", "", NULL, NULL, &err), HR_INVALID_PASSWORD);

    assert_ok(hr_user_change_password(rig->client, ANN, PASSWORD, "new sesame", &err));
    assert_int_equal(try_login(rig, "ann", PASSWORD), HR_BAD_CREDENTIALS);
    assert_int_equal(try_login(rig, "ann", "new sesame"), HR_OK);
}

static enum hr_status reconnect(struct hr_client *client, struct hr_error *err)
{
    assert_int_equal(hr_client_disconnect(client), HR_OK);
    return hr_client_open(client, err);
}

static struct hr_client *connect_as_new_manager_ann(struct server_rig *rig)
{
    struct hr_error err;
    struct hr_permissions permissions = {.global_rights = HR_RIGHT_MANAGE_USERS};
    struct hr_user_options options = {.struct_size = sizeof options, .permissions = &permissions};
    assert_ok(hr_user_create(rig->client, "ann", PASSWORD, &options, NULL, &err));
    return connect_as_ann(rig);
}

static void a_client_reconnects_with_its_own_new_name_and_password(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    struct hr_client *ann = connect_as_new_manager_ann(rig);
    assert_ok(hr_user_update(ann, ANN, "anna", NULL, &err));
    assert_ok(reconnect(ann, &err));
    assert_ok(hr_user_change_password(ann, hr_by_name("anna"), PASSWORD, "second", &err));
    assert_ok(reconnect(ann, &err));

    assert_ok(hr_user_update(ann, hr_by_id(1), "annie", NULL, &err));
    assert_ok(hr_user_change_password(ann, hr_by_id(1), "second", "third", &err));
    server_rig_kill(rig);
    server_rig_start(rig);
    const struct hr_user_info *user = NULL;
    assert_ok(hr_user_get(ann, hr_by_id(1), &user, &err));
    assert_string_equal(user->name, "annie");
    hr_info_free(user);
}

static void a_refused_change_or_another_users_leaves_the_login_alone(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    struct hr_client *ann = connect_as_new_manager_ann(rig);
    assert_ok(hr_user_create(ann, "bob", PASSWORD, NULL, NULL, &err));
    assert_status(hr_user_update(ann, ANN, "bob", NULL, &err), HR_USER_EXISTS);
    assert_status(hr_user_change_password(ann, ANN, "wrong", "second", &err), HR_BAD_CREDENTIALS);
    assert_ok(hr_user_update(ann, hr_by_name("bob"), "robert", NULL, &err));
    assert_ok(hr_user_change_password(ann, hr_by_id(2), PASSWORD, "second", &err));
    assert_ok(reconnect(ann, &err));

    /* Bob's new name and password would have let it in too. */
    const struct hr_connection_info *own = NULL;
    assert_ok(hr_connection_get_own(ann, &own, &err));
    assert_int_equal(own->user_id, 1);
    hr_info_free(own);
}

static void a_token_outlasts_its_users_new_name_and_password(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    struct hr_client *ann = connect_as_new_manager_ann(rig);
    struct hr_token token;
    assert_ok(hr_token_create(ann, "laptop", HR_UNLIMITED, &token, &err));
    assert_ok(hr_login_with_token(ann, token.text, &err));
    assert_ok(hr_user_change_password(ann, hr_by_id(1), PASSWORD, "second", &err));
    assert_ok(hr_user_update(ann, hr_by_id(1), "anna", NULL, &err));
    assert_ok(reconnect(ann, &err));

    /* It came back with the token, and not with the new password. */
    assert_ok(hr_token_delete(ann, "laptop", &err));
    assert_status(reconnect(ann, &err), HR_BAD_TOKEN);
}

static void tokens_differ_and_are_listed_with_their_end(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    struct hr_token token;
    struct hr_token other;
    uint64_t hour_us = 3600 * SECOND_US;
    uint64_t before_us = clock_wall_us();
    assert_ok(hr_token_create(rig->client, "an-hour", hour_us, &token, &err));
    assert_ok(hr_token_create(rig->client, "for-ever", HR_UNLIMITED, &other, &err));
    assert_string_not_equal(token.text, other.text);
    assert_status(hr_token_create(rig->client, "for-ever", 0, &other, &err), HR_TOKEN_EXISTS);

    const struct hr_token_info *tokens = NULL;
    assert_ok(hr_token_list(rig->client, &tokens, &err));
    assert_string_equal(tokens->name, "an-hour");
    assert_in_range(tokens->expires_us, before_us + hour_us, clock_wall_us() + hour_us);
    assert_int_equal(tokens->next->expires_us, HR_UNLIMITED);
    hr_info_free(tokens);

    assert_ok(hr_token_delete(rig->client, "an-hour", &err));
    assert_ok(hr_token_delete(rig->client, "for-ever", &err));
    assert_ok(hr_token_list(rig->client, &tokens, &err));
    assert_null(tokens);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(users_are_created_listed_changed_and_deleted),
        SERVER_TEST(a_missing_user_or_token_has_its_own_status),
        SERVER_TEST(grants_in_any_order_come_back_sorted_and_merged),
        SERVER_TEST(permissions_take_effect_and_can_be_taken_away),
        SERVER_TEST(a_password_is_changed_and_shows_in_no_error),
        SERVER_TEST(a_client_reconnects_with_its_own_new_name_and_password),
        SERVER_TEST(a_refused_change_or_another_users_leaves_the_login_alone),
        SERVER_TEST(a_token_outlasts_its_users_new_name_and_password),
        SERVER_TEST(tokens_differ_and_are_listed_with_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
