/* Logging in and out, and renewing a token. */
#include "base/clock.h"
#include "base/random.h"
#include "server/http/routes.h"

static void grant(struct http_request *request)
{
    struct http_session *session = request->session;
    struct secret_text token;
    enum hr_status status = http_session_grant(session, &token, &request->call.err);
    if (status == HR_OK) {
        struct buffer *out = &request->reply.bytes;
        uint64_t expiry_us = clock_wall_us() + request->front->settings->http_token_lifetime_us;
        json_begin_object(out, NULL);
        json_put_number(out, "user_id", session->user_id);
        json_begin_object(out, "access_token");
        json_put_string(out, "token", token.text);
        json_put_number(out, "expiry", expiry_us / SECOND_US);
        json_end_object(out);
        json_end_object(out);
    }
    explicit_bzero(&token, sizeof token);
    http_answer(request, status);
}

static void after_login(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    if (call->status == HR_OK) {
        request->session->user_id = request->login.user_id;
        grant(request);
        return;
    }
    http_session_release(request->session);
    request->session = NULL;
    if (call->status == HR_DISCONNECTED)
        http_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the login was interrupted");
    else
        http_answer(request, call->status);
}

static void spare_the_hash(struct http_request *request)
{
    request->session->client.is_gone = true;
}

static void log_in(struct http_request *request, struct bytes username, struct bytes secret)
{
    struct broker_login *login = &request->login;
    request->session = http_session_new(request->front, request->peer->remote.text);
    if (request->session == NULL) {
        http_answer(request, error_no_memory(&login->call.err));
        return;
    }
    login->call.client = &request->session->client;
    login->call.done = after_login;
    login->username = username;
    login->secret = secret;
    random_fill(&login->client_id, sizeof login->client_id);
    request->interrupt = spare_the_hash;
    http_peer_watch(request->peer);
    broker_login(login);
}

void http_login(struct http_request *request)
{
    struct bytes username = json_get_text(request->input, "username");
    if (username.size > 0)
        log_in(request, username, json_get_text(request->input, "password"));
    else /* which the broker would take for a login with a token */
        http_answer(request, error_set(&request->call.err, HR_BAD_CREDENTIALS, "no user is named"));
}

void http_login_with_token(struct http_request *request)
{
    log_in(request, (struct bytes){0}, json_get_text(request->input, "token"));
}

void http_refresh(struct http_request *request)
{
    token_hash(json_get_text(request->input, "token"), request->token_hash);
    enum hr_status status = http_session_find(request->front, request->token_hash,
                                              &request->session, &request->call.err);
    if (status == HR_OK)
        grant(request);
    else
        http_answer(request, status);
}

void http_logout(struct http_request *request)
{
    broker_logout(&request->call);
    http_session_revoke(request->session);
}
