/* Logging in and out. */
#pragma once

#include "broker/broker.h"
#include "broker/scram.h"
#include "catalog/catalog.h"

struct broker_login {
    struct broker_call call;
    struct u128 client_id;
    struct bytes username; /* empty to log in with a token */
    struct bytes secret;
    bool may_be_token;         /* the secret is the user's password, or one of its tokens */
    struct scram_proof *scram; /* optional: in place of the secret */
    bool is_vouched_for;       /* by the settings: nothing is checked, and no name means root */

    /* Results. */
    uint32_t user_id;
    uint64_t session;

    /* The broker's own. */
    struct catalog_job job;
    struct password_hash checked;
    bool is_by_token;
};

/* Ends the client's session, if it has one, whatever comes of the new one. An unknown or inactive
 * user has the same status as a wrong password; the message tells more, and is for the log alone.
 */
void broker_login(struct broker_login *login);

/* What a client needs to make its proof. A name without a verifier gets one that looks the same. */
struct scram_challenge {
    uint32_t iterations;
    uint8_t salt[SCRAM_SALT_BYTES];
};

MUST_USE enum hr_status broker_challenge(struct broker *broker, struct bytes username,
                                         struct scram_challenge *out, struct hr_error *err);

/* Whether the client had a session that was ended for it, as when its user is deleted. */
bool broker_session_is_revoked(struct broker_client *client);

/* Both are harmless without a session. Nobody waits for the second. */
void broker_logout(struct broker_call *call);
void broker_end_session(struct broker_client *client);
