/* Clients coming and going, and the end of their sessions. */
#include "broker/session.h"

#include <stdlib.h>

#include "base/clock.h"
#include "broker/barrier/backup.h"
#include "broker/internal.h"
#include "catalog/edit.h"

struct ending {
    struct catalog_job job;
    struct broker *broker;
    uint64_t session;
    bool is_logout;
    struct broker_call *call; /* NULL if nobody waits */
    struct list retry_link;
};

static enum hr_status plan_ending(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    const struct ending *ending = CONTAINER_OF(job, struct ending, job);
    const struct session *session = state_session(txn->state, ending->session);
    if (session == NULL)
        return HR_OK;
    txn->actor = ending->is_logout ? session->user : NULL;
    edit_close_session(txn, session,
                       ending->is_logout ? HR_REASON_SESSION_LOGOUT : HR_REASON_SESSION_EXPIRED);
    return HR_OK;
}

/* The client has lost the session in any case, but its partitions are freed only by the commit. */
static void after_ending(struct catalog_job *job, enum hr_status status)
{
    struct ending *ending = CONTAINER_OF(job, struct ending, job);
    if (status == HR_OK)
        handover_run(ending->broker);
    if (ending->call != NULL)
        call_finish(ending->call, HR_OK);
    ending->call = NULL;
    if (status == HR_OK)
        free(ending);
    else
        list_append(&ending->broker->failed_endings, &ending->retry_link);
}

static bool end_session(struct broker_client *client, bool is_logout, struct broker_call *call)
{
    uint64_t session = atomic_exchange(&client->session, 0);
    client->is_bound = false;
    struct ending *ending = session != 0 ? malloc(sizeof *ending) : NULL;
    if (ending == NULL)
        return false;
    *ending = (struct ending){.job = {.plan = plan_ending, .done = after_ending},
                              .broker = client->broker,
                              .session = session,
                              .is_logout = is_logout,
                              .call = call};
    catalog_submit(client->broker->catalog, &ending->job);
    return true;
}

void sessions_retry_endings(struct broker *broker, bool give_up)
{
    while (!list_is_empty(&broker->failed_endings)) {
        struct ending *ending =
            CONTAINER_OF(list_shift(&broker->failed_endings), struct ending, retry_link);
        if (!give_up && catalog_run(broker->catalog, &ending->job) != HR_OK) {
            list_append(&broker->failed_endings, &ending->retry_link);
            return;
        }
        free(ending);
    }
}

void broker_logout(struct broker_call *call)
{
    if (!end_session(call->client, true, call))
        call_finish(call, HR_OK);
}

static void leave_session(struct broker_client *client, bool is_logout, uint64_t heard_us)
{
    if (!client->is_bound) {
        end_session(client, is_logout, NULL);
        return;
    }
    struct session *session = state_session(catalog_read_begin(client->broker->catalog),
                                            atomic_exchange(&client->session, 0));
    if (session != NULL) {
        session->heard_us = MAX(session->heard_us, heard_us);
        session->connections--;
    }
    catalog_read_end(client->broker->catalog);
    client->is_bound = false;
}

void broker_leave_session(struct broker_client *client, uint64_t heard_us)
{
    leave_session(client, false, heard_us);
}

void session_make_way(struct broker_client *client)
{
    leave_session(client, true, clock_steady_us());
}

static bool may_stay(const struct user *user, const struct group *group)
{
    return access_allows(user, ACTION_JOIN_GROUP,
                         &(struct found){.stream = group->topic->stream, .topic = group->topic});
}

static enum hr_status plan_review(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)job;
    (void)err;
    LIST_EACH (link, &txn->state->active_groups)
        edit_expel_members(txn, CONTAINER_OF(link, struct group, active_link), may_stay);
    return HR_OK;
}

void sessions_review_members(struct broker *broker)
{
    if (broker->reviewed_changes == broker->user_changes)
        return;
    roster_review(&broker->roster, catalog_state(broker->catalog));
    if (catalog_run(broker->catalog, &(struct catalog_job){.plan = plan_review}) == HR_OK)
        broker->reviewed_changes = broker->user_changes;
}

void broker_connect(struct broker *broker, struct broker_client *client, enum transport transport,
                    const char *address)
{
    *client = (struct broker_client){.broker = broker, .transport = transport};
    memcpy(client->address, address, strnlen(address, sizeof client->address - 1));
    pthread_mutex_lock(&broker->clients_lock);
    client->id = ++broker->last_client_id;
    list_append(&broker->clients, &client->link);
    broker->client_count++;
    pthread_mutex_unlock(&broker->clients_lock);
}

struct bytes broker_client_host(const struct broker_client *client)
{
    const char *port = strrchr(client->address, ':');
    return (struct bytes){(const uint8_t *)client->address,
                          port != NULL ? (size_t)(port - client->address) : 0};
}

void broker_disconnect(struct broker_client *client)
{
    struct broker *broker = client->broker;
    pthread_mutex_lock(&broker->clients_lock);
    list_remove(&client->link);
    broker->client_count--;
    pthread_mutex_unlock(&broker->clients_lock);
    broker_end_backup(client);
    leave_session(client, false, clock_steady_us());
}

bool broker_session_is_revoked(struct broker_client *client)
{
    uint64_t session = client->session;
    if (session == 0)
        return false;
    bool is_revoked = state_session(catalog_read_begin(client->broker->catalog), session) == NULL;
    catalog_read_end(client->broker->catalog);
    return is_revoked;
}
