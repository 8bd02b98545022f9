#include "broker/handover.h"

#include "base/clock.h"
#include "broker/internal.h"
#include "catalog/edit.h"

/* No new poll can begin: the operation that revoked the partition has been applied, and a poll is
 * counted before it lets go of its view of the catalog. */
static bool is_ready(void *context, const struct group *group, uint32_t id)
{
    const struct broker *broker = context;
    const struct share *share = &group->shares[id];
    struct partition *partition = group->topic->partitions[id].attachment;
    if (partition == NULL ||
        clock_steady_us() - share->revoked_us >= broker->config.handover_timeout_us)
        return true;
    struct consumer_key key = consumer_key_of_group(group->item.id);
    pthread_mutex_lock(&partition->lock);
    const struct position *position = position_find(partition, &key);
    bool ready = position == NULL;
    if (position != NULL && position->polls == 0) {
        const struct member *poller = state_member(group, position->polled_by);
        ready = poller == NULL || poller->id != share->owner ||
                (position->stored.exists && position->stored.next >= position->polled_next);
    }
    pthread_mutex_unlock(&partition->lock);
    return ready;
}

static enum hr_status plan(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    struct broker *broker = CONTAINER_OF(job, struct handover_job, job)->broker;
    LIST_EACH (link, &txn->state->active_groups)
        edit_hand_over(txn, CONTAINER_OF(link, struct group, active_link), is_ready, broker);
    return HR_OK;
}

void handover_run(struct broker *broker)
{
    struct handover_job job = {.job.plan = plan, .broker = broker};
    if (catalog_run(broker->catalog, &job.job) != HR_OK)
        logger_debug(broker->config.logger, "a handover is put off");
}

static void finish(struct catalog_job *job, enum hr_status status)
{
    (void)status;
    call_finish(CONTAINER_OF(job, struct handover_job, job)->call, HR_OK);
}

void handover_then_finish(struct broker_call *call, struct handover_job *job)
{
    struct broker *broker = call->client->broker;
    *job = (struct handover_job){{.plan = plan, .done = finish}, broker, call};
    catalog_submit(broker->catalog, &job->job);
}
