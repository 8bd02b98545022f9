/* What a bearer token stands for: one client of the broker, logged in. Thread: the front end's. */
#pragma once

#include "broker/secrets.h"
#include "server/http/front.h"

struct http_session {
    struct broker_client client;
    struct http_front *front;
    unsigned references; /* of requests, and one while it has a token */
    uint32_t user_id;

    /* While it has a token. */
    struct http_holder *holder;
    struct list link; /* in the holder's, by last use */
    struct map_entry by_hash;
    uint8_t hash[TOKEN_HASH_BYTES];
    struct timer *expiry;
};

/* Not yet logged in, with one reference. NULL if out of memory. */
struct http_session *http_session_new(struct http_front *front, const char *address);

/* Accepts NULL. */
void http_session_release(struct http_session *session);

/* Gives a session that is logged in a new token, in place of any that it had. With too many
 * sessions, the user who has the most loses the one that was unused for longest. */
MUST_USE enum hr_status http_session_grant(struct http_session *session, struct secret_text *token,
                                           struct hr_error *err);

/* Adds a reference. HR_UNAUTHENTICATED if no token has that hash, or its session has ended. */
MUST_USE enum hr_status http_session_find(struct http_front *front, const uint8_t *hash,
                                          struct http_session **out, struct hr_error *err);

/* Takes its token away and ends its waits. The caller logs it out first, or at once. */
void http_session_revoke(struct http_session *session);

void http_sessions_end_all(struct http_front *front);
