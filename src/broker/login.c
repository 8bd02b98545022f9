/* Logging in, and binding to a session that has a secret. */
#include "broker/session.h"

#include <sodium.h>

#include "base/clock.h"
#include "broker/internal.h"
#include "catalog/edit.h"

static bool has_secret(const struct session *session, struct u128 client_id, struct bytes secret)
{
    uint8_t hash[TOKEN_HASH_BYTES];
    token_hash(secret, hash);
    return session != NULL && session->has_secret && session->client_id.low == client_id.low &&
           session->client_id.high == client_id.high &&
           sodium_memcmp(hash, session->secret_hash, sizeof hash) == 0;
}

enum hr_status broker_bind(struct broker_client *client, struct binding *binding,
                           struct hr_error *err)
{
    const struct catalog_state *state = catalog_read_begin(client->broker->catalog);
    struct session *session = binding->session != 0
                                  ? state_session(state, binding->session)
                                  : state_session_of_client(state, binding->client_id);
    bool is_its_own = has_secret(session, binding->client_id, binding->secret);
    if (is_its_own) {
        session->connections++;
        binding->session = session->id;
        binding->user_id = session->user->item.id;
    }
    catalog_read_end(client->broker->catalog);
    if (!is_its_own)
        return error_set(err, HR_UNAUTHENTICATED, "there is no session with this id and secret");
    session_make_way(client);
    client->session = binding->session;
    client->is_bound = true;
    return HR_OK;
}

static enum hr_status refuse(const struct broker_login *login, struct hr_error *err)
{
    if (login->username.size == 0)
        return error_set(err, HR_BAD_TOKEN, "the token is unknown or has expired");
    /* An unknown name is not repeated: it may be a password, typed in the wrong place. */
    if (login->checked.text[0] == '\0')
        return error_set(err, HR_BAD_CREDENTIALS, "there is no such user");
    if (login->scram != NULL && login->checked.verifier.iterations == 0)
        return error_set(err, HR_BAD_CREDENTIALS,
                         "'%.*s' has no SCRAM verifier yet: log in once with its password, by "
                         "PLAIN, Iggy or HTTP, or change its password",
                         BYTES_TEXT(login->username));
    return error_set(err, HR_BAD_CREDENTIALS, "the password of '%.*s' is wrong, or it is inactive",
                     BYTES_TEXT(login->username));
}

static const struct token *valid_token(const struct catalog_state *state, struct bytes secret,
                                       uint64_t now_us)
{
    uint8_t hash[TOKEN_HASH_BYTES];
    token_hash(secret, hash);
    const struct token *token = state_token_by_hash(state, hash);
    return token != NULL && !token_has_expired(token, now_us) ? token : NULL;
}

/* A login that is repeated gets the session of the first. */
static enum hr_status open_with_secret(struct broker_login *login, struct txn *txn,
                                       struct user *user, uint64_t token_op, struct hr_error *err)
{
    const struct session *session = state_session_of_client(txn->state, login->client_id);
    if (session != NULL &&
        (session->user != user || !has_secret(session, login->client_id, login->bind_secret)))
        return error_set(err, HR_BAD_CREDENTIALS, "another session has this client's id");
    uint64_t count_max = login->call.client->broker->config.sessions_max;
    if (user->item.id != ROOT_USER_ID)
        count_max -= count_max / 16;
    if (session == NULL && map_count(&txn->state->lasting_sessions) >= count_max)
        return error_set(err, HR_CANCELLED, "there are too many sessions (sessions.max)");
    uint8_t hash[TOKEN_HASH_BYTES];
    token_hash(login->bind_secret, hash);
    login->session = session != NULL
                         ? session->id
                         : edit_open_session(txn, user, login->client_id, token_op, hash);
    return HR_OK;
}

static enum hr_status plan_login(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct broker_login *login = CONTAINER_OF(job, struct broker_login, job);
    struct user *user = NULL;
    uint64_t token_op = 0;
    if (login->is_vouched_for) {
        user = state_user(txn->state, (struct reference){ROOT_USER_ID, login->username});
    } else if (login->is_by_token) {
        const struct token *token = valid_token(txn->state, login->secret, txn->head.op_time_us);
        user = token != NULL ? token->user : NULL;
        token_op = token != NULL ? token->created_op : 0;
    } else {
        /* The password may have been changed while it was being checked. */
        user = state_user(txn->state, (struct reference){.name = login->username});
        if (user != NULL && strcmp(user->password.text, login->checked.text) != 0)
            user = NULL;
    }
    if (user == NULL || user->status != USER_ACTIVE)
        return refuse(login, err);
    if (!login->is_vouched_for && !login->is_by_token)
        edit_add_verifier(txn, user, &login->checked.verifier);
    txn->actor = user;
    login->user_id = user->item.id;
    if (login->bind_secret.size > 0)
        return open_with_secret(login, txn, user, token_op, err);
    login->session = edit_open_session(txn, user, login->client_id, token_op, NULL);
    return HR_OK;
}

static void after_login(struct catalog_job *job, enum hr_status status)
{
    struct broker_login *login = CONTAINER_OF(job, struct broker_login, job);
    struct broker_client *client = login->call.client;
    client->is_bound = status == HR_OK && login->bind_secret.size > 0;
    if (status == HR_OK) {
        struct session *session =
            state_session(catalog_state(client->broker->catalog), login->session);
        session->connections += client->is_bound;
        session->has_bearer = client->transport == TRANSPORT_HTTP;
        client->session = login->session;
    }
    call_finish(&login->call, status);
}

static void submit(struct broker_login *login)
{
    login->job =
        (struct catalog_job){.plan = plan_login, .done = after_login, .err = &login->call.err};
    catalog_submit(login->call.client->broker->catalog, &login->job);
}

static void check_password(struct task *task)
{
    struct broker_login *login = CONTAINER_OF(task, struct broker_login, call.task);
    struct secrets *secrets = &login->call.client->broker->secrets;
    struct hr_error *err = &login->call.err;
    enum hr_status status;
    if (login->call.client->is_gone)
        status = error_set(err, HR_DISCONNECTED, "the client is gone");
    else if (password_matches(secrets, &login->checked, login->secret))
        status = password_add_verifier(secrets, login->secret, &login->checked, err);
    else
        status = refuse(login, err);
    if (status == HR_OK)
        submit(login);
    else
        call_finish(&login->call, status);
}

static void check_proof(struct broker_login *login)
{
    if (scram_check(&login->checked.verifier, login->scram))
        submit(login);
    else
        call_finish(&login->call, refuse(login, &login->call.err));
}

static void look_up(struct broker *broker, struct broker_login *login)
{
    const struct catalog_state *state = catalog_read_begin(broker->catalog);
    const struct user *user = state_user(state, (struct reference){.name = login->username});
    login->checked = user != NULL ? user->password : (struct password_hash){0};
    const struct token *token =
        login->may_be_token ? valid_token(state, login->secret, clock_wall_us()) : NULL;
    login->is_by_token = token != NULL && token->user == user;
    catalog_read_end(broker->catalog);
}

void broker_login(struct broker_login *login)
{
    struct broker *broker = login->call.client->broker;
    session_make_way(login->call.client);
    login->is_by_token = login->username.size == 0;
    if (!login->is_by_token && !login->is_vouched_for)
        look_up(broker, login);
    if (login->is_by_token || login->is_vouched_for) {
        submit(login);
        return;
    }
    /* A known password does not queue behind a flood of wrong ones. */
    if (login->scram != NULL)
        check_proof(login);
    else if (password_is_remembered(&broker->secrets, &login->checked, login->secret) &&
             !password_lacks_verifier(&broker->secrets, &login->checked))
        submit(login);
    else
        turns_post(&broker->hashes, broker_client_host(login->call.client), &login->call.task,
                   check_password);
}

enum hr_status broker_challenge(struct broker *broker, struct bytes username,
                                struct scram_challenge *out, struct hr_error *err)
{
    const struct catalog_state *state = catalog_read_begin(broker->catalog);
    const struct user *user =
        username.size > 0 ? state_user(state, (struct reference){.name = username}) : NULL;
    /* Made in every case, so that every name takes as long. */
    bool is_made = scram_decoy_salt(state->head.cluster_salt, username, out->salt);
    out->iterations = SCRAM_ITERATIONS;
    if (user != NULL && user->password.verifier.iterations != 0) {
        out->iterations = user->password.verifier.iterations;
        memcpy(out->salt, user->password.verifier.salt, sizeof out->salt);
    }
    catalog_read_end(broker->catalog);
    return is_made ? HR_OK : error_no_memory(err);
}
