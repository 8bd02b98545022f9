/* How a Kafka connection gets its session: by SASL, or as the anonymous user. It has one try, and
 * once it has asked for SASL it is never anonymous. Thread: the loop's. */
#pragma once

#include "server/settings.h"
#include "wire/kafka/sasl.h"

struct kafka_request;

enum kafka_login_stage {
    LOGIN_NOT_ASKED,
    LOGIN_AWAITS_FIRST_TOKEN,
    LOGIN_AWAITS_PROOF,
    LOGIN_ENDED, /* takes no more tokens, however it went */
};

/* Zeroed memory is that of a new connection. */
struct kafka_login {
    enum kafka_login_stage stage;
    const struct sasl_mechanism *mechanism;
    bool is_bare; /* after version 0 of the handshake, a token is a whole frame, with no header */
    struct scram_exchange scram;
};

static inline bool kafka_login_awaits_token(const struct kafka_login *login)
{
    return login->stage == LOGIN_AWAITS_FIRST_TOKEN || login->stage == LOGIN_AWAITS_PROOF;
}

static inline bool kafka_allows_anonymous(const struct server_settings *settings)
{
    return settings->dev || settings->kafka_anonymous_user != NULL;
}

void kafka_sasl_handshake(struct kafka_request *request);
void kafka_sasl_authenticate(struct kafka_request *request);

/* For a request on a connection without a session. Calls `begin` with one, or else hangs up. */
void kafka_log_in_anonymously(struct kafka_request *request,
                              void (*begin)(struct kafka_request *request));
