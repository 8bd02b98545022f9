/* What front ends ask of the coordinator. */
#include <inttypes.h>
#include <stdlib.h>

#include "broker/barrier/barriers.h"
#include "broker/internal.h"
#include "broker/view.h"
#include "catalog/edit.h"

#define LIST_BYTES_MAX (8 * MIB)

/* A request at work. */
struct work {
    struct broker_barrier *request;
    struct coordinator *coordinator;
    struct hr_error *err;
    struct barrier_group *group;
    const struct barrier_entry *barrier;
    struct catalog_job job;
};

static enum hr_status find(struct work *work, struct bytes name)
{
    return coordinator_find(work->coordinator, name, &work->group, &work->barrier, work->err);
}

static void give_names(const struct topic *topic, struct arena *arena, struct bytes *out_stream,
                       struct bytes *out_topic)
{
    if (topic == NULL)
        return;
    *out_stream = arena_bytes(arena, topic->stream->item.name);
    *out_topic = arena_bytes(arena, topic->item.name);
}

static enum hr_status describe_one(struct work *work, struct bytes name,
                                   struct barrier_description *out)
{
    enum hr_status status = find(work, name);
    if (status != HR_OK)
        return status;
    struct arena *arena = &work->request->arena;
    const struct barrier_entry *barrier = work->barrier;
    *out = (struct barrier_description){
        .name = arena_bytes(arena, name),
        .topics = arena_allocate(arena, barrier->member_count * sizeof *out->topics),
        .topic_count = barrier->member_count,
        .interval_us = barrier->interval_us,
        .retained_cuts = barrier->retained_cuts,
        .pins = barrier->pins,
        .last_epoch = work->group->last_epoch,
        .last_complete_epoch = ledger_last_complete(work->group),
        .cut_count = (uint32_t)work->group->cut_count};
    struct catalog *catalog = work->coordinator->broker->catalog;
    const struct catalog_state *state = catalog_read_begin(catalog);
    for (uint32_t i = 0; out->topics != NULL && i < barrier->member_count; i++) {
        const struct topic *topic = state_topic_of(state, barrier->members[i].identity);
        out->topics[i].kafka_name = capture_name(&barrier->members[i], topic, arena);
        give_names(topic, arena, &out->topics[i].stream, &out->topics[i].topic);
    }
    catalog_read_end(catalog);
    return HR_OK;
}

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(((const struct barrier_description *)left)->name,
                         ((const struct barrier_description *)right)->name);
}

static enum hr_status describe(struct work *work)
{
    struct broker_barrier *request = work->request;
    const struct map *groups = &work->coordinator->groups;
    request->groups =
        arena_allocate(&request->arena, (map_count(groups) + 1) * sizeof *request->groups);
    if (request->groups == NULL)
        return error_no_memory(work->err);
    if (request->group.size > 0)
        return describe_one(work, request->group, &request->groups[request->count++]);
    MAP_EACH (entry, groups) {
        struct bytes name = buffer_bytes(&CONTAINER_OF(entry, struct barrier_group, entry)->name);
        request->count += describe_one(work, name, &request->groups[request->count]) == HR_OK;
    }
    if (!request->arena.failed)
        qsort(request->groups, request->count, sizeof *request->groups, compare_names);
    return HR_OK;
}

static enum hr_status plan_definition(struct catalog_job *job, struct txn *txn,
                                      struct hr_error *err)
{
    const struct broker_barrier *request = CONTAINER_OF(job, struct work, job)->request;
    uint64_t session = request->call.client->session;
    struct barrier_member members[BARRIER_TOPICS_MAX];
    struct barrier_entry barrier = {.item.name = request->group,
                                    .interval_us = request->interval_us,
                                    .retained_cuts = request->retained_cuts,
                                    .pins = request->pins,
                                    .members = members,
                                    .member_count = request->topic_count};
    for (uint32_t i = 0; i < MIN(request->topic_count, (uint32_t)BARRIER_TOPICS_MAX); i++) {
        struct found found;
        enum hr_status status = access_check(txn->state, session, ACTION_ADD_TO_BARRIER,
                                             &request->topics[i], &found, err);
        if (status != HR_OK)
            return status;
        txn->actor = found.session->user;
        members[i] =
            (struct barrier_member){topic_identity(found.topic), found.topic->options.kafka_name};
    }
    struct key_wraps wraps;
    enum hr_status status = keyring_wrap_new(request->call.client->broker->config.keyring,
                                             (struct bytes){0}, &wraps, err);
    return status == HR_OK ? edit_define_barrier(txn, &barrier, &wraps, err) : status;
}

static enum hr_status plan_deletion(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    const struct work *work = CONTAINER_OF(job, struct work, job);
    edit_delete_barrier(txn, work->barrier, work->group->last_epoch);
    return HR_OK;
}

/* Once the catalog has the change it stands, and a ledger that cannot follow does so later. */
static enum hr_status change(struct work *work)
{
    struct coordinator *coordinator = work->coordinator;
    bool defines = work->request->verb == BARRIER_DEFINE;
    work->job =
        (struct catalog_job){.plan = defines ? plan_definition : plan_deletion, .err = work->err};
    enum hr_status status = defines ? HR_OK : find(work, work->request->group);
    if (status == HR_OK)
        status = catalog_run_and_wait(coordinator->broker->catalog, &work->job);
    if (status == HR_OK && defines)
        status = find(work, work->request->group);
    if (status == HR_OK && coordinator_settle(coordinator, work->group, NULL, work->err) != HR_OK)
        logger_debug(coordinator->broker->config.logger, "%s", work->err->message);
    return status == HR_OK && defines ? describe(work) : status;
}

static enum hr_status trigger(struct work *work)
{
    struct broker_barrier *request = work->request;
    enum hr_status status = find(work, request->group);
    if (status != HR_OK)
        return status;
    request->cuts = arena_allocate(&request->arena, sizeof *request->cuts);
    if (request->cuts == NULL)
        return error_no_memory(work->err);
    struct capture capture = {.barrier = work->barrier, .arena = &request->arena};
    status = coordinator_cut(work->coordinator, work->group, &capture, work->err);
    if (status == HR_OK && !capture.cut.is_complete)
        logger_warn(work->coordinator->broker->config.logger,
                    "barrier group '%.*s': cut %" PRId64 " is partial: %s",
                    BYTES_TEXT(request->group), capture.cut.epoch, capture.fault.message);
    request->cuts[request->count++] = capture.cut;
    request->cuts->consumer_count = 0;
    capture_release(&capture);
    return status;
}

static enum hr_status list(struct work *work)
{
    struct broker_barrier *request = work->request;
    struct catalog *catalog = work->coordinator->broker->catalog;
    enum hr_status status = find(work, request->group);
    if (status != HR_OK)
        return status;
    const struct barrier_group *group = work->group;
    request->cuts = arena_allocate(&request->arena, group->cut_count * sizeof *request->cuts);
    size_t bytes = 0;
    for (size_t i = 0; status == HR_OK && request->cuts != NULL && i < group->cut_count &&
                       request->count < request->count_max && bytes < LIST_BYTES_MAX;
         i++) {
        const struct held_cut *held = &group->cuts[i];
        if (held->epoch < request->epoch || held->epoch <= work->barrier->epoch_floor)
            continue;
        struct cut *cut = &request->cuts[request->count++];
        status = ledger_load_cut(work->coordinator, held, request->with_consumers, &request->arena,
                                 cut, work->err);
        bytes += held->value.size + cut->consumer_count * sizeof *cut->consumers;
        const struct catalog_state *state = catalog_read_begin(catalog);
        for (uint32_t t = 0; status == HR_OK && t < cut->topic_count; t++)
            give_names(state_topic_of(state, cut->topics[t].identity), &request->arena,
                       &cut->topics[t].stream, &cut->topics[t].topic);
        catalog_read_end(catalog);
    }
    return status;
}

static enum hr_status locate_in(struct broker_barrier *request, const struct cut *cut,
                                const struct topic *topic, struct hr_error *err)
{
    const struct cut_topic *then = NULL;
    bool has_namesake = false;
    for (uint32_t i = 0; i < cut->topic_count; i++) {
        if (cut->topics[i].identity.created_op == topic->created_op)
            then = &cut->topics[i];
        has_namesake |= bytes_equal(cut->topics[i].name, topic->options.kafka_name);
    }
    if (then == NULL)
        return error_set(err, HR_CUT_UNUSABLE, "it %s topic '%.*s'",
                         has_namesake ? "is of an earlier" : "does not have",
                         BYTES_TEXT(topic->item.name));
    request->partitions =
        arena_allocate(&request->arena, topic->partition_count * sizeof *request->partitions);
    for (uint32_t id = 0; request->partitions != NULL && id < topic->partition_count; id++) {
        const struct partition *partition = topic->partitions[id].attachment;
        bool is_in_cut = id < then->partition_count;
        if (is_in_cut && then->partitions[id].log_id != topic->partitions[id].log_id)
            return error_set(err, HR_CUT_UNUSABLE,
                             "partition %" PRIu32 " of '%.*s' has been purged or replaced since",
                             id, BYTES_TEXT(topic->item.name));
        request->partitions[request->count++] = (struct located_partition){
            .offset = is_in_cut ? (uint64_t)then->partitions[id].offset : 0,
            .start = partition != NULL ? log_state(partition->log).start : 0};
    }
    return HR_OK;
}

static enum hr_status locate(struct work *work)
{
    struct broker_barrier *request = work->request;
    enum hr_status status = find(work, request->group);
    if (status != HR_OK)
        return status;
    int64_t epoch = request->epoch != 0 ? request->epoch : ledger_last_complete(work->group);
    const struct held_cut *held = NULL;
    for (size_t i = 0; i < work->group->cut_count; i++)
        if (work->group->cuts[i].epoch == epoch && epoch > work->barrier->epoch_floor)
            held = &work->group->cuts[i];
    if (held == NULL && request->epoch == 0)
        return error_set(work->err, HR_CUT_NOT_FOUND,
                         "barrier group '%.*s' has no complete cut yet",
                         BYTES_TEXT(request->group));
    request->epoch = epoch;
    struct cut cut;
    struct view view;
    status = held != NULL
                 ? ledger_load_cut(work->coordinator, held, false, &request->arena, &cut, work->err)
                 : error_set(work->err, HR_CUT_NOT_FOUND, "%s",
                             epoch > work->group->last_epoch ? "it has not been taken"
                                                             : "it is no longer retained");
    if (status == HR_OK && !cut.is_complete)
        status = error_set(work->err, HR_CUT_UNUSABLE, "it is partial");
    if (status == HR_OK)
        status = view_open(&view, request->call.client, ACTION_CONSUME, request->topics, work->err);
    if (status == HR_OK) {
        status = locate_in(request, &cut, view.found.topic, work->err);
        view_close(&view);
    }
    if (status != HR_OK)
        error_prefix(work->err, "cut %" PRId64 " of '%.*s'", epoch, BYTES_TEXT(request->group));
    return status;
}

static enum hr_status check_access(struct broker_barrier *request)
{
    enum action action = request->verb == BARRIER_LOCATE ? ACTION_CONSUME : ACTION_MANAGE_BARRIERS;
    return view_check(request->call.client, action, request->topics, &request->call.err);
}

static void run(struct task *task)
{
    static enum hr_status (*const verbs[])(struct work *) = {
        [BARRIER_DEFINE] = change,   [BARRIER_DELETE] = change, [BARRIER_DESCRIBE] = describe,
        [BARRIER_TRIGGER] = trigger, [BARRIER_LIST] = list,     [BARRIER_LOCATE] = locate,
    };
    struct broker_barrier *request = CONTAINER_OF(task, struct broker_barrier, call.task);
    struct work work = {.request = request,
                        .coordinator = &request->call.client->broker->coordinator,
                        .err = &request->call.err};
    enum hr_status status = check_access(request);
    if (status == HR_OK)
        status = ledger_read(work.coordinator, work.err);
    if (status == HR_OK)
        status = verbs[request->verb](&work);
    call_finish(&request->call, request->arena.failed ? error_no_memory(work.err) : status);
}

void broker_barrier(struct broker_barrier *request)
{
    request->count = 0;
    enum hr_status status = check_access(request); /* so that no stranger waits in the queue */
    if (status == HR_OK)
        executor_post(workers_executor(request->call.client->broker->coordinator.thread),
                      &request->call.task, run);
    else
        call_finish(&request->call, status);
}
