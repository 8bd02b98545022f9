#include "server/http/session.h"

#include <stdlib.h>

#include "server/http/request.h"

/* One user's sessions. */
struct http_holder {
    struct map_entry by_user;
    uint32_t user_id;
    struct list sessions;
    size_t count;
};

static void end(struct http_session *session)
{
    broker_leave_session(&session->client, 0);
    http_session_revoke(session);
}

static void on_expiry(void *session)
{
    end(session);
}

struct http_session *http_session_new(struct http_front *front, const char *address)
{
    struct http_session *session = calloc(1, sizeof *session);
    if (session == NULL ||
        timer_open(front->loop, on_expiry, session, &session->expiry, NULL) != HR_OK) {
        free(session);
        return NULL;
    }
    session->front = front;
    session->references = 1;
    broker_connect(front->broker, &session->client, TRANSPORT_HTTP, address);
    return session;
}

void http_session_release(struct http_session *session)
{
    if (session == NULL || --session->references > 0)
        return;
    broker_disconnect(&session->client);
    timer_close(session->expiry);
    free(session);
}

static struct http_holder *holder_of(struct http_front *front, uint32_t user_id)
{
    struct map_entry *entry = map_find(&front->holders, MAP_KEY(user_id));
    if (entry != NULL)
        return CONTAINER_OF(entry, struct http_holder, by_user);
    struct http_holder *holder = calloc(1, sizeof *holder);
    if (holder == NULL)
        return NULL;
    holder->user_id = user_id;
    list_init(&holder->sessions);
    if (map_add(&front->holders, &holder->by_user, MAP_KEY(holder->user_id)))
        return holder;
    free(holder);
    return NULL;
}

static void forget_if_empty(struct http_front *front, struct http_holder *holder)
{
    if (holder->count > 0)
        return;
    map_remove(&front->holders, &holder->by_user);
    free(holder);
}

/* The caller still has to drop the token's reference. */
static void unlist(struct http_session *session)
{
    map_remove(&session->front->sessions, &session->by_hash);
    list_remove(&session->link);
    session->holder->count--;
    forget_if_empty(session->front, session->holder);
    session->holder = NULL;
    timer_stop(session->expiry);
}

/* So a script that logs in for each call, and never out, costs nobody else a session. */
static void make_room(struct http_front *front)
{
    const struct http_holder *greediest = NULL;
    MAP_EACH (entry, &front->holders) {
        const struct http_holder *holder = CONTAINER_OF(entry, struct http_holder, by_user);
        if (greediest == NULL || holder->count > greediest->count)
            greediest = holder;
    }
    if (greediest != NULL)
        end(CONTAINER_OF(greediest->sessions.next, struct http_session, link));
}

enum hr_status http_session_grant(struct http_session *session, struct secret_text *token,
                                  struct hr_error *err)
{
    struct http_front *front = session->front;
    if (session->holder != NULL) {
        unlist(session);
        session->references--;
    }
    if (map_count(&front->sessions) >= front->settings->http_max_sessions)
        make_room(front);
    struct http_holder *holder = holder_of(front, session->user_id);
    if (holder == NULL)
        return error_no_memory(err);
    *token = secret_generate();
    token_hash(bytes_of_text(token->text), session->hash);
    if (!map_add(&front->sessions, &session->by_hash, MAP_KEY(session->hash))) {
        forget_if_empty(front, holder);
        return error_no_memory(err);
    }
    session->holder = holder;
    session->references++;
    holder->count++;
    list_append(&holder->sessions, &session->link);
    timer_start(session->expiry, front->settings->http_token_lifetime_us, 0);
    return HR_OK;
}

enum hr_status http_session_find(struct http_front *front, const uint8_t *hash,
                                 struct http_session **out, struct hr_error *err)
{
    struct map_entry *entry = map_find(&front->sessions, (struct bytes){hash, TOKEN_HASH_BYTES});
    if (entry == NULL)
        return error_set(err, HR_UNAUTHENTICATED, "the access token is unknown or has expired");
    struct http_session *session = CONTAINER_OF(entry, struct http_session, by_hash);
    if (view_check(&session->client, ACTION_READ_OWN, NULL, NULL) != HR_OK) {
        end(session);
        return error_set(err, HR_UNAUTHENTICATED, "the access token's session has been ended");
    }
    list_remove(&session->link);
    list_append(&session->holder->sessions, &session->link);
    session->references++;
    *out = session;
    return HR_OK;
}

void http_session_revoke(struct http_session *session)
{
    if (session->holder == NULL)
        return;
    unlist(session);
    http_waits_end(session);
    http_session_release(session);
}

void http_sessions_end_all(struct http_front *front)
{
    for (struct map_entry *entry; (entry = map_first(&front->sessions)) != NULL;)
        end(CONTAINER_OF(entry, struct http_session, by_hash));
}
