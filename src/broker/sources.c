#include "broker/sources.h"

#include "broker/internal.h"
#include "broker/view.h"

static void claim_on_worker(struct task *task)
{
    struct broker_claim *request = CONTAINER_OF(task, struct broker_claim, call.task);
    struct broker_call *call = &request->call;
    struct source_claim *claim = &request->claim;
    enum action action = request->only_looks ? ACTION_DESCRIBE_TOPIC : ACTION_SEND;
    struct partition *partition = NULL;
    enum hr_status status = view_acquire_partition(call->client, action, &request->place,
                                                   request->partition, &partition, &call->err);
    /* Producers' ids rise, also across restarts, which is all that these two need. */
    claim->ticket = request->only_looks ? 0 : broker_grant_producer_id(call->client->broker);
    if (claim->writer.epoch == 0 || claim->writer.epoch > claim->ticket)
        claim->writer.epoch = claim->ticket;
    if (status == HR_OK)
        status = log_claim(partition->log, claim, &call->err);
    partition_release(partition);
    call_finish(call, status);
}

void broker_claim(struct broker_claim *request)
{
    executor_post(workers_executor(request->call.client->broker->readers), &request->call.task,
                  claim_on_worker);
}
