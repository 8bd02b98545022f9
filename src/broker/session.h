/* Logging in and out. */
#pragma once

#include "broker/broker.h"
#include "catalog/catalog.h"

struct broker_login {
    struct broker_call call;
    struct u128 client_id;
    struct bytes username; /* empty to log in with a token */
    struct bytes secret;
    bool
        is_vouched_for; /* by the server's settings: no secret is checked, and no name means root */

    /* Results. */
    uint32_t user_id;
    uint64_t session;

    /* The broker's own. */
    struct catalog_job job;
    struct password_hash checked;
};

/* Ends the client's session, if it has one, whatever comes of the new one. An unknown or inactive
 * user has the same status as a wrong password; the message tells more, and is for the log alone.
 */
void broker_login(struct broker_login *login);

/* Both are harmless without a session. Nobody waits for the second. */
void broker_logout(struct broker_call *call);
void broker_end_session(struct broker_client *client);
