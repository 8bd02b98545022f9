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
    struct bytes bind_secret;  /* optional: the session is to outlive the connection */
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

/* Puts the client on the session that it has the id and the secret of; 0 is whichever that is.
 * Otherwise it gives HR_UNAUTHENTICATED and changes nothing. */
struct binding {
    struct u128 client_id;
    struct bytes secret;
    uint64_t session; /* and a result */
    uint32_t user_id; /* a result */
};

MUST_USE enum hr_status broker_bind(struct broker_client *client, struct binding *binding,
                                    struct hr_error *err);

/* What a client needs to make its proof. A name without a verifier gets one that looks the same. */
struct scram_challenge {
    uint32_t iterations;
    uint8_t salt[SCRAM_SALT_BYTES];
};

MUST_USE enum hr_status broker_challenge(struct broker *broker, struct bytes username,
                                         struct scram_challenge *out, struct hr_error *err);

/* Whether the client had a session that was ended for it, as when its user is deleted. */
bool broker_session_is_revoked(struct broker_client *client);

/* Both are harmless without a session. Nobody waits for the second, and a session with a secret
 * outlasts it: for its timeout, counted from `heard_us` of the steady clock. */
void broker_logout(struct broker_call *call);
void broker_leave_session(struct broker_client *client, uint64_t heard_us);
