/* A client's life, and logging in and out. */
#include <stdlib.h>

#include "client/arguments.h"
#include "client/session.h"
#include "wire/iggy/extensions.h"

_Static_assert((int)HR_FEATURE_IDEMPOTENCE == FEATURE_IDEMPOTENCE &&
                   (int)HR_FEATURE_LONG_POLLING == FEATURE_LONG_POLLING &&
                   (int)HR_FEATURE_EXPLANATIONS == FEATURE_EXPLANATIONS &&
                   (int)HR_FEATURE_CHANGE_LOG == FEATURE_CHANGE_LOG &&
                   (int)HR_FEATURE_KAFKA_GROUPS == FEATURE_KAFKA_GROUPS &&
                   (int)HR_FEATURE_CUTS == FEATURE_CUTS &&
                   (int)HR_FEATURE_CHECKPOINTS == FEATURE_CHECKPOINTS,
               "the public features are those of the wire");

static enum hr_status create_session(struct hr_runtime *runtime, const struct client_config *config,
                                     struct session **out, struct hr_error *err)
{
    struct hr_runtime *own = NULL;
    enum hr_status status =
        runtime != NULL ? runtime_check_may_wait(runtime, err) : hr_runtime_create(&own, err);
    if (status == HR_OK)
        status = session_create(own != NULL ? own : runtime, config, out, err);
    hr_runtime_release(own);
    return status;
}

enum hr_status hr_client_create(const char *url, const struct hr_client_options *options,
                                struct hr_client **out, struct hr_error *err)
{
    if (url == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_client *client = malloc(sizeof *client);
    if (client == NULL)
        return error_no_memory(err);
    struct hr_client_options chosen;
    struct client_config config;
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, err);
    if (status == HR_OK)
        status = config_load(url, &chosen, &config, err);
    if (status == HR_OK)
        status = create_session(chosen.runtime, &config, &client->session, err);
    explicit_bzero(&config, sizeof config);
    if (status == HR_OK)
        *out = client;
    else
        free(client);
    return status;
}

enum hr_status hr_client_open(struct hr_client *client, struct hr_error *err)
{
    return client != NULL ? session_open(client->session, NULL, err) : error_null_argument(err);
}

enum hr_status hr_client_connect(const char *url, const struct hr_client_options *options,
                                 struct hr_client **out, struct hr_error *err)
{
    if (out == NULL)
        return error_null_argument(err);
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_create(url, options, &client, err);
    if (status == HR_OK)
        status = hr_client_open(client, err);
    if (status == HR_OK)
        *out = client;
    else
        hr_client_close(client);
    return status;
}

enum hr_status hr_client_disconnect(struct hr_client *client)
{
    return client != NULL ? session_shut(client->session, false) : HR_OK;
}

enum hr_status hr_client_close(struct hr_client *client)
{
    if (client == NULL)
        return HR_OK;
    enum hr_status status = session_shut(client->session, true);
    if (status == HR_OK) {
        session_release(client->session);
        free(client);
    }
    return status;
}

static enum hr_status log_in(struct hr_client *client, const char *username, const char *secret,
                             struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct credentials login;
    enum hr_status status = credentials_set(&login, username, secret, err);
    if (status == HR_OK)
        status = session_open(client->session, &login, err);
    explicit_bzero(&login, sizeof login);
    return status;
}

enum hr_status hr_login(struct hr_client *client, const char *username, const char *password,
                        struct hr_error *err)
{
    return log_in(client, username != NULL ? username : "", password, err);
}

enum hr_status hr_login_with_token(struct hr_client *client, const char *token,
                                   struct hr_error *err)
{
    return log_in(client, NULL, token, err);
}

static enum hr_status decode_logout(struct request *request, struct reader *body,
                                    struct frame *frame, struct hr_error *err)
{
    (void)frame;
    (void)err;
    reader_rest(body);
    session_forget_login(request->session);
    return HR_OK;
}

static enum hr_status call_plainly(struct hr_client *client, const struct request_kind *kind,
                                   struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct request request;
    request_init(&request, kind);
    return session_call(client->session, &request, err);
}

enum hr_status hr_logout(struct hr_client *client, struct hr_error *err)
{
    static const struct request_kind kind = {
        .action = "log out", .operation = IGGY_OP_LOGOUT, .decode = decode_logout};
    return call_plainly(client, &kind, err);
}

enum hr_status hr_ping(struct hr_client *client, struct hr_error *err)
{
    static const struct request_kind kind = {
        .action = "ping", .operation = IGGY_OP_READ, .code = IGGY_PING};
    return call_plainly(client, &kind, err);
}

uint64_t hr_client_features(const struct hr_client *client)
{
    return client != NULL ? session_features(client->session) : 0;
}
