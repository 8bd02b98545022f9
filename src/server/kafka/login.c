#include "server/kafka/login.h"

#include "base/base64.h"
#include "base/random.h"
#include "broker/session.h"
#include "server/kafka/apis.h"

enum { NONCE_BYTES = 24 };

static const struct sasl_mechanism {
    const char *name;
    bool is_scram;
    enum scram_hash hash;
} mechanisms[] = {
    {.name = "PLAIN"},
    {"SCRAM-SHA-256", true, SCRAM_SHA_256},
    {"SCRAM-SHA-512", true, SCRAM_SHA_512},
};

struct attempt {
    struct broker_login login;
    struct scram_proof proof;
    struct kafka_request *request;
    void (*begin)(struct kafka_request *request); /* of an anonymous one */
};

static void wipe_attempt(struct kafka_request *request)
{
    explicit_bzero(request->work, sizeof(struct attempt));
}

/* After a NULL the request is gone. */
static struct attempt *new_attempt(struct kafka_request *request,
                                   void (*done)(struct broker_call *call))
{
    struct attempt *attempt = kafka_allocate(request, 1, sizeof *attempt);
    if (attempt == NULL) {
        kafka_answer(request);
        return NULL;
    }
    attempt->request = request;
    attempt->login.call = kafka_call(request, done);
    random_fill(&attempt->login.client_id, sizeof attempt->login.client_id);
    return attempt;
}

static void after_anonymous_login(struct broker_call *call)
{
    struct attempt *attempt = CONTAINER_OF(call, struct attempt, login.call);
    if (call->status == HR_OK) {
        attempt->begin(attempt->request);
        return;
    }
    if (call->status == HR_BAD_CREDENTIALS)
        error_format(&call->err, call->status, "kafka.anonymous_user is unknown or inactive");
    kafka_hang_up(attempt->request, &call->err);
}

void kafka_log_in_anonymously(struct kafka_request *request,
                              void (*begin)(struct kafka_request *request))
{
    const struct server_settings *settings = request->peer->base.front->settings;
    bool has_asked = request->peer->login.stage != LOGIN_NOT_ASKED;
    if (has_asked || !kafka_allows_anonymous(settings)) {
        struct hr_error err;
        error_format(&err, HR_BAD_CREDENTIALS, "the client has not logged in: %s",
                     has_asked ? "its SASL exchange is unfinished"
                               : "give it SASL, or set kafka.anonymous_user");
        kafka_hang_up(request, &err);
        return;
    }
    struct attempt *attempt = new_attempt(request, after_anonymous_login);
    if (attempt == NULL)
        return;
    if (settings->kafka_anonymous_user != NULL)
        attempt->login.username = bytes_of_text(settings->kafka_anonymous_user);
    attempt->login.is_vouched_for = true;
    attempt->begin = begin;
    broker_login(&attempt->login);
}

/* The connection ends behind the answer. */
static void give_up(struct kafka_request *request, const char *cause)
{
    struct hr_error err;
    error_format(&err, HR_BAD_CREDENTIALS, "%s", cause);
    front_peer_log_refusal(&request->peer->base, request->api->name, err.status, &err);
    request->peer->login.stage = LOGIN_ENDED;
    request->ends_connection = true;
}

void kafka_sasl_handshake(struct kafka_request *request)
{
    const struct kafka_sasl_handshake_request *in = request->in;
    struct kafka_sasl_handshake_response *out = request->out;
    struct kafka_peer *peer = request->peer;
    const struct sasl_mechanism *chosen = NULL;
    bool offers_scram = peer->base.front->settings->kafka_scram;
    out->mechanisms.items = kafka_allocate(request, ARRAY_LENGTH(mechanisms), sizeof(struct bytes));
    for (size_t i = 0; i < ARRAY_LENGTH(mechanisms) && out->mechanisms.items != NULL; i++) {
        struct bytes name = bytes_of_text(mechanisms[i].name);
        if (mechanisms[i].is_scram && !offers_scram)
            continue;
        out->mechanisms.items[out->mechanisms.count++] = name;
        if (bytes_equal(name, in->mechanism))
            chosen = &mechanisms[i];
    }
    if (peer->login.stage != LOGIN_NOT_ASKED || peer->base.client.session != 0) {
        out->error = kafka_error_as(request, HR_MALFORMED, KAFKA_ILLEGAL_SASL_STATE);
        give_up(request, "a connection logs in once, before its other requests");
    } else if (chosen == NULL) {
        out->error = kafka_error_as(request, HR_BAD_CREDENTIALS, KAFKA_UNSUPPORTED_SASL_MECHANISM);
        give_up(request, offers_scram ? "the mechanism is not PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
                                      : "the mechanism is not PLAIN, and kafka.scram is off");
    } else {
        peer->login = (struct kafka_login){.stage = LOGIN_AWAITS_FIRST_TOKEN,
                                           .mechanism = chosen,
                                           .is_bare = request->dialect.version == 0};
        front_peer_set_logged_in(&peer->base, false);
    }
    kafka_answer(request);
}

static void answer_token(struct kafka_request *request, struct bytes token)
{
    struct kafka_sasl_authenticate_response *out = request->out;
    out->token = token;
    if (request->is_bare)
        kafka_answer_bare(request, token);
    else
        kafka_answer(request);
}

/* A client stops at a failed login, and so a fault of the server is not answered as one. */
static void refuse_token(struct kafka_request *request, const struct hr_error *cause)
{
    struct kafka_sasl_authenticate_response *out = request->out;
    if (cause->status != HR_MALFORMED && cause->status != HR_BAD_CREDENTIALS) {
        kafka_hang_up(request, cause);
        return;
    }
    give_up(request, cause->message);
    out->error = kafka_error_as(request, cause->status, KAFKA_SASL_AUTHENTICATION_FAILED);
    out->message = cause->status == HR_MALFORMED
                       ? kafka_message(request, cause)
                       : bytes_of_text("the user's name or password is wrong");
    request->is_silent = request->is_bare;
    kafka_answer(request);
}

static void after_sasl_login(struct broker_call *call)
{
    struct attempt *attempt = CONTAINER_OF(call, struct attempt, login.call);
    struct kafka_request *request = attempt->request;
    scram_exchange_free(&request->peer->login.scram);
    if (call->status != HR_OK) {
        refuse_token(request, &call->err);
        return;
    }
    front_peer_set_logged_in(&request->peer->base, true);
    struct buffer token = {0};
    if (attempt->login.scram != NULL)
        scram_write_last(
            (struct bytes){attempt->proof.signature, scram_key_size(attempt->proof.hash)}, &token);
    request->arena.failed |= token.failed;
    answer_token(request, buffer_bytes(&token));
    buffer_free(&token);
}

static void log_in(struct kafka_request *request, struct bytes token)
{
    struct kafka_login *login = &request->peer->login;
    struct attempt *attempt = new_attempt(request, after_sasl_login);
    if (attempt == NULL)
        return;
    request->work = attempt;
    request->release = wipe_attempt;
    login->stage = LOGIN_ENDED;
    struct broker_login *asked = &attempt->login;
    enum hr_status status;
    if (login->mechanism->is_scram) {
        status = scram_read_last(&login->scram, token, &asked->call.err);
        attempt->proof =
            (struct scram_proof){.hash = login->mechanism->hash,
                                 .transcript = buffer_bytes(&login->scram.transcript),
                                 .proof = {login->scram.proof, login->scram.proof_size}};
        asked->username = buffer_bytes(&login->scram.username);
        asked->scram = &attempt->proof;
    } else {
        status = sasl_read_plain(token, &asked->username, &asked->secret, &asked->call.err);
        asked->may_be_token = true;
    }
    if (status == HR_OK)
        broker_login(asked);
    else
        refuse_token(request, &asked->call.err);
}

static void challenge(struct kafka_request *request, struct bytes token)
{
    struct kafka_login *login = &request->peer->login;
    uint8_t bits[NONCE_BYTES];
    char nonce[BASE64_CAPACITY(sizeof bits)];
    random_fill(bits, sizeof bits);
    base64_encode((struct bytes){bits, sizeof bits}, BASE64_URL, nonce);

    struct scram_challenge terms;
    struct hr_error err;
    enum hr_status status = scram_read_first(&login->scram, token, &err);
    if (status == HR_OK)
        status = broker_challenge(request->peer->base.front->broker,
                                  buffer_bytes(&login->scram.username), &terms, &err);
    if (status == HR_OK)
        status = scram_write_first(&login->scram, bytes_of_text(nonce),
                                   (struct bytes){terms.salt, sizeof terms.salt}, terms.iterations,
                                   &token, &err);
    login->stage = status == HR_OK ? LOGIN_AWAITS_PROOF : LOGIN_ENDED;
    if (status == HR_OK)
        answer_token(request, token);
    else
        refuse_token(request, &err);
}

void kafka_sasl_authenticate(struct kafka_request *request)
{
    const struct kafka_sasl_authenticate_request *in = request->in;
    struct kafka_sasl_authenticate_response *out = request->out;
    const struct kafka_login *login = &request->peer->login;
    if (!kafka_login_awaits_token(login)) {
        const char *cause = "a token must follow SaslHandshake, and a connection logs in once";
        out->error = kafka_error_as(request, HR_MALFORMED, KAFKA_ILLEGAL_SASL_STATE);
        out->message = bytes_of_text(cause);
        give_up(request, cause);
        kafka_answer(request);
    } else if (login->mechanism->is_scram && login->stage == LOGIN_AWAITS_FIRST_TOKEN) {
        challenge(request, in->token);
    } else {
        log_in(request, in->token);
    }
}
