/* The calls of a group's members, and of those who look after groups. */
#include <strings.h>

#include "broker/kafka/groups.h"
#include "server/kafka/apis.h"

enum {
    KNOWN_ID_VERSION = 4,
    NULL_PROTOCOL_VERSION = 7,
    SKIP_ASSIGNMENT_VERSION = 9,
    LEAVE_MANY_VERSION = 3
};

#define GROUP_TYPE "classic"

static const char *const state_names[] = {
    [GROUP_EMPTY] = "Empty",
    [GROUP_JOINING] = "PreparingRebalance",
    [GROUP_SYNCING] = "CompletingRebalance",
    [GROUP_STABLE] = "Stable",
    [GROUP_DEAD] = "Dead",
};

struct meeting {
    struct group_meeting meeting;
    struct kafka_request *request;
};

static void stop_waiting(struct kafka_request *request)
{
    kafka_group_stop_waiting(&((struct meeting *)request->work)->meeting);
}

/* Answers the request if it returns NULL. */
static struct group_meeting *begin(struct kafka_request *request,
                                   struct kafka_named_bytes_array given,
                                   void (*done)(struct broker_call *call))
{
    struct group_item *items = kafka_allocate(request, given.count, sizeof *items);
    struct meeting *meeting = kafka_allocate(request, 1, sizeof *meeting);
    if (items == NULL || meeting == NULL) {
        kafka_answer(request);
        return NULL;
    }
    for (size_t i = 0; i < given.count; i++)
        items[i] = (struct group_item){given.items[i].name, given.items[i].bytes};
    meeting->request = request;
    meeting->meeting = (struct group_meeting){.call = kafka_call(request, done),
                                              .arena = &request->arena,
                                              .items = items,
                                              .item_count = given.count};
    request->work = meeting;
    request->stop_waiting = stop_waiting;
    return &meeting->meeting;
}

static void after_join(struct broker_call *call)
{
    struct meeting *meeting = CONTAINER_OF(call, struct meeting, meeting.call);
    const struct group_meeting *join = &meeting->meeting;
    struct kafka_request *request = meeting->request;
    struct kafka_join_group_response *out = request->out;
    out->error = kafka_group_error(request, call->status);
    out->generation = call->status == HR_OK ? join->group.generation : -1;
    out->member_id = join->member_id.data != NULL ? join->member_id : join->claim.member_id;
    if (call->status == HR_OK && KAFKA_FILL(request, out->members, join->group.member_count)) {
        out->protocol_type = join->group.protocol_type;
        out->protocol_name = join->group.protocol_name;
        out->leader = join->group.leader;
        out->skip_assignment = join->skips_assignment;
        for (size_t i = 0; i < out->members.count; i++) {
            const struct member_description *member = &join->group.members[i];
            out->members.items[i] =
                (struct kafka_joined_member){member->id, member->instance_id, member->metadata};
        }
    }
    bool may_be_null = call->status != HR_OK && request->dialect.version >= NULL_PROTOCOL_VERSION;
    if (out->protocol_name.data == NULL && !may_be_null)
        out->protocol_name = bytes_of_text("");
    kafka_answer(request);
}

void kafka_join_group(struct kafka_request *request)
{
    const struct kafka_join_group_request *in = request->in;
    struct group_meeting *join = begin(request, in->protocols, after_join);
    if (join == NULL)
        return;
    int32_t rebalance_ms =
        in->rebalance_timeout_ms >= 0 ? in->rebalance_timeout_ms : in->session_timeout_ms;
    join->claim = (struct group_claim){in->group_id, in->member_id, in->instance_id, -1};
    join->protocol_type = in->protocol_type;
    join->client_id = request->client_id;
    join->session_timeout_us = (uint64_t)MAX(in->session_timeout_ms, 0) * MILLISECOND_US;
    join->rebalance_timeout_us = (uint64_t)MAX(rebalance_ms, 0) * MILLISECOND_US;
    join->needs_known_id = request->dialect.version >= KNOWN_ID_VERSION;
    join->can_skip_assignment = request->dialect.version >= SKIP_ASSIGNMENT_VERSION;
    kafka_group_join(join);
    kafka_peer_limit_wait(request, UINT64_MAX);
}

static void after_sync(struct broker_call *call)
{
    struct meeting *meeting = CONTAINER_OF(call, struct meeting, meeting.call);
    const struct group_meeting *sync = &meeting->meeting;
    *(struct kafka_sync_group_response *)meeting->request->out = (struct kafka_sync_group_response){
        .error = kafka_group_error(meeting->request, call->status),
        .protocol_type = sync->group.protocol_type,
        .protocol_name = sync->group.protocol_name,
        .assignment = sync->assignment};
    kafka_answer(meeting->request);
}

void kafka_sync_group(struct kafka_request *request)
{
    const struct kafka_sync_group_request *in = request->in;
    struct group_meeting *sync = begin(request, in->assignments, after_sync);
    if (sync == NULL)
        return;
    sync->claim =
        (struct group_claim){in->group_id, in->member_id, in->instance_id, in->generation};
    sync->protocol_type = in->protocol_type;
    sync->protocol_name = in->protocol_name;
    kafka_group_sync(sync);
    kafka_peer_limit_wait(request, UINT64_MAX);
}

void kafka_heartbeat(struct kafka_request *request)
{
    const struct kafka_heartbeat_request *in = request->in;
    struct group_claim claim = {in->group_id, in->member_id, in->instance_id, in->generation};
    ((struct kafka_heartbeat_response *)request->out)->error =
        kafka_group_error(request, kafka_group_heartbeat(&request->peer->base.client, &claim));
    kafka_answer(request);
}

void kafka_leave_group(struct kafka_request *request)
{
    const struct kafka_leave_group_request *in = request->in;
    struct kafka_leave_group_response *out = request->out;
    struct broker_client *client = &request->peer->base.client;
    struct group_claim claim = {.group = in->group_id, .member_id = in->member_id};
    if (request->dialect.version < LEAVE_MANY_VERSION)
        out->error = kafka_group_error(request, kafka_group_leave(client, &claim));
    if (KAFKA_FILL(request, out->members, in->members.count)) {
        for (size_t i = 0; i < in->members.count; i++) {
            claim.member_id = in->members.items[i].member_id;
            claim.instance_id = in->members.items[i].instance_id;
            enum hr_status status = kafka_group_leave(client, &claim);
            int16_t error = kafka_group_error(request, status);
            out->members.items[i] =
                (struct kafka_departure){claim.member_id, claim.instance_id, error};
            if (status != HR_OK && status != HR_NOT_A_MEMBER && status != HR_FENCED)
                out->error = error;
        }
    }
    kafka_answer(request);
}

/* As Java prints an address, which is what Kafka's tools show. */
static struct bytes host_of(struct kafka_request *request, struct bytes host)
{
    uint8_t *text = kafka_allocate(request, 1, 1 + host.size);
    if (text == NULL || host.size == 0)
        return (struct bytes){0};
    text[0] = '/';
    memcpy(text + 1, host.data, host.size);
    return (struct bytes){text, 1 + host.size};
}

static void describe(struct kafka_request *request, struct bytes name,
                     struct kafka_described_group *out)
{
    struct group_description group;
    enum hr_status status =
        kafka_group_describe(&request->peer->base.client, name, &request->arena, &group);
    *out = (struct kafka_described_group){.error = kafka_group_error(request, status),
                                          .group_id = name,
                                          .authorized_operations = KAFKA_OPERATIONS_UNTOLD};
    if (status != HR_OK || !KAFKA_FILL(request, out->members, group.member_count))
        return;
    bool is_stable = group.state == GROUP_STABLE;
    out->state = bytes_of_text(state_names[group.state]);
    out->protocol_type = group.protocol_type;
    out->protocol_name = is_stable ? group.protocol_name : (struct bytes){0};
    for (size_t i = 0; i < group.member_count; i++) {
        const struct member_description *member = &group.members[i];
        out->members.items[i] = (struct kafka_described_member){
            .member_id = member->id,
            .instance_id = member->instance_id,
            .client_id = member->client_id,
            .client_host = host_of(request, member->host),
            .metadata = is_stable ? member->metadata : (struct bytes){0},
            .assignment = member->assignment};
    }
}

void kafka_describe_groups(struct kafka_request *request)
{
    struct kafka_describe_groups_request *in = request->in;
    struct kafka_describe_groups_response *out = request->out;
    in->groups.count =
        kafka_drop_repeats(in->groups.items, in->groups.count, sizeof *in->groups.items);
    if (KAFKA_FILL(request, out->groups, in->groups.count))
        for (size_t i = 0; i < in->groups.count; i++)
            describe(request, in->groups.items[i], &out->groups.items[i]);
    kafka_answer(request);
}

static bool passes(struct kafka_strings filter, const char *word)
{
    for (size_t i = 0; i < filter.count; i++)
        if (filter.items[i].size == strlen(word) &&
            strncasecmp((const char *)filter.items[i].data, word, strlen(word)) == 0)
            return true;
    return filter.count == 0;
}

void kafka_list_groups(struct kafka_request *request)
{
    const struct kafka_list_groups_request *in = request->in;
    struct kafka_list_groups_response *out = request->out;
    bool is_wanted[ARRAY_LENGTH(state_names)];
    for (size_t state = 0; state < ARRAY_LENGTH(state_names); state++)
        is_wanted[state] = passes(in->states, state_names[state]) && passes(in->types, GROUP_TYPE);
    struct group_description *groups = NULL;
    size_t count = 0;
    enum hr_status status =
        kafka_groups_list(&request->peer->base.client, &request->arena, &groups, &count);
    out->error =
        kafka_group_error(request, status == HR_DENIED ? HR_OK : status); /* it sees none */
    out->groups.items = kafka_allocate(request, count, sizeof *out->groups.items);
    for (size_t i = 0; out->groups.items != NULL && i < count; i++)
        if (is_wanted[groups[i].state])
            out->groups.items[out->groups.count++] = (struct kafka_listed_group){
                groups[i].name, groups[i].protocol_type,
                bytes_of_text(state_names[groups[i].state]), bytes_of_text(GROUP_TYPE)};
    kafka_answer(request);
}

struct deletions {
    struct group_deletion deletion;
    struct kafka_request *request;
    size_t begun;
};

static void delete_next(struct broker_call *call)
{
    struct deletions *deletions = CONTAINER_OF(call, struct deletions, deletion.call);
    struct kafka_request *request = deletions->request;
    const struct kafka_delete_groups_request *in = request->in;
    struct kafka_delete_groups_response *out = request->out;
    if (deletions->begun > 0)
        out->results.items[deletions->begun - 1] = (struct kafka_deleted_group){
            deletions->deletion.name, kafka_group_error(request, call->status)};
    if (deletions->begun == in->groups.count) {
        kafka_answer(request);
        return;
    }
    deletions->deletion = (struct group_deletion){.call = kafka_call(request, delete_next),
                                                  .name = in->groups.items[deletions->begun++]};
    kafka_group_delete(&deletions->deletion);
}

void kafka_delete_groups(struct kafka_request *request)
{
    const struct kafka_delete_groups_request *in = request->in;
    struct kafka_delete_groups_response *out = request->out;
    struct deletions *deletions = kafka_allocate(request, 1, sizeof *deletions);
    if (deletions == NULL || !KAFKA_FILL(request, out->results, in->groups.count)) {
        kafka_answer(request);
        return;
    }
    deletions->request = request;
    delete_next(&deletions->deletion.call);
}
