#include "broker/change.h"

#include "broker/internal.h"
#include "broker/view.h"
#include "catalog/edit.h"

static enum hr_status plan_user_change(struct broker_change *change, struct txn *txn,
                                       const struct found *found, struct hr_error *err)
{
    uint8_t hash[TOKEN_HASH_BYTES];
    enum hr_status status = options_refuse_all(change->options, err);
    if (status != HR_OK)
        return status;
    switch (change->action) {
    case ACTION_CREATE_USER:
        return edit_create_user(txn, change->name, &change->hash, change->user_status,
                                change->permissions, err);
    case ACTION_UPDATE_USER:
        return edit_update_user(txn, found->user, change->name, change->user_status, err);
    case ACTION_DELETE_USER:
        return edit_delete_user(txn, found->user, err);
    case ACTION_SET_PERMISSIONS:
        return edit_set_permissions(txn, found->user, change->permissions, err);
    case ACTION_CHANGE_PASSWORD:
        if (strcmp(found->user->password.text, change->old_hash.text) != 0)
            return error_set(err, HR_BAD_CREDENTIALS, "the password has just been changed");
        edit_set_password(txn, found->user, &change->hash);
        return HR_OK;
    case ACTION_CREATE_TOKEN:
        change->token = secret_generate();
        token_hash(bytes_of_text(change->token.text), hash);
        return edit_create_token(txn, found->session->user, change->name, hash, change->lifetime_us,
                                 err);
    case ACTION_DELETE_TOKEN:
        return edit_delete_token(txn, found->session->user, change->name, err);
    default:
        return error_set(err, HR_INVALID_ARGUMENT, "this action changes nothing");
    }
}

static enum hr_status plan_stream(struct broker_change *change, struct txn *txn,
                                  struct hr_error *err)
{
    struct key_wraps wraps;
    enum hr_status status =
        keyring_wrap_new(change->call.client->broker->config.keyring, change->options, &wraps, err);
    return status == HR_OK ? edit_create_stream(txn, change->name, &wraps, err) : status;
}

static enum hr_status plan(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct broker_change *change = CONTAINER_OF(job, struct broker_change, job);
    struct found found;
    enum hr_status status = access_check(txn->state, change->call.client->session, change->action,
                                         &change->place, &found, err);
    if (status != HR_OK)
        return status;
    txn->actor = found.session->user;
    switch (change->action) {
    case ACTION_CREATE_STREAM:
        return plan_stream(change, txn, err);
    case ACTION_UPDATE_STREAM:
        return edit_update_stream(txn, found.stream, change->name, change->options, err);
    case ACTION_DELETE_STREAM:
        edit_delete_stream(txn, found.stream);
        return HR_OK;
    case ACTION_PURGE_STREAM:
        edit_purge_stream(txn, found.stream);
        return HR_OK;
    case ACTION_CREATE_TOPIC:
        return edit_create_topic(txn, found.stream, change->name, change->count, change->options,
                                 err);
    case ACTION_UPDATE_TOPIC:
        return edit_update_topic(txn, found.topic, change->name, change->options, err);
    case ACTION_DELETE_TOPIC:
        edit_delete_topic(txn, found.topic);
        return HR_OK;
    case ACTION_PURGE_TOPIC:
        edit_purge_topic(txn, found.topic);
        return HR_OK;
    case ACTION_CREATE_PARTITIONS:
        return edit_create_partitions(txn, found.topic, change->count, err);
    case ACTION_DELETE_PARTITIONS:
        return edit_delete_partitions(txn, found.topic, change->count, err);
    case ACTION_CREATE_GROUP:
        return edit_create_group(txn, found.topic, change->name, err);
    case ACTION_DELETE_GROUP:
        edit_delete_group(txn, found.group);
        return HR_OK;
    case ACTION_JOIN_GROUP:
        edit_join_group(txn, found.group, found.session->id);
        return HR_OK;
    case ACTION_LEAVE_GROUP:
        return edit_leave_group(txn, found.group, found.session->id, err);
    default:
        return plan_user_change(change, txn, &found, err);
    }
}

static void describe(struct broker_change *change, const struct catalog_state *state)
{
    struct reference created = {.name = change->name};
    struct found found = {0};
    if (change->action == ACTION_CREATE_USER)
        found.user = state_user(state, created);
    else if (change->action == ACTION_CREATE_STREAM)
        found.stream = state_stream(state, created);
    else if (change->action == ACTION_CREATE_TOPIC)
        found.topic = state_topic(state_stream(state, change->place.stream), created);
    else if (change->action == ACTION_CREATE_GROUP)
        found.group = state_group(
            state_topic(state_stream(state, change->place.stream), change->place.topic), created);
    change->describe(change, &found);
}

static void after_commit(struct catalog_job *job, enum hr_status status)
{
    struct broker_change *change = CONTAINER_OF(job, struct broker_change, job);
    struct broker *broker = change->call.client->broker;
    change->op = job->op;
    if (status == HR_OK && change->describe != NULL)
        describe(change, catalog_state(broker->catalog));
    /* Before the answer, so that a member that has joined finds its partitions at once. */
    if (change->op != 0)
        handover_run(broker);
    call_finish(&change->call, status);
}

static void submit(struct broker_change *change)
{
    change->job =
        (struct catalog_job){.plan = plan, .done = after_commit, .err = &change->call.err};
    catalog_submit(change->call.client->broker->catalog, &change->job);
}

static void hash_password(struct task *task)
{
    struct broker_change *change = CONTAINER_OF(task, struct broker_change, call.task);
    struct secrets *secrets = &change->call.client->broker->secrets;
    struct hr_error *err = &change->call.err;
    enum hr_status status = HR_OK;
    if (change->action == ACTION_CHANGE_PASSWORD &&
        !password_matches(secrets, &change->old_hash, change->old_password))
        status = error_set(err, HR_BAD_CREDENTIALS, "the current password is wrong");
    if (status == HR_OK)
        status = password_hash(secrets, change->password, &change->hash, err);
    if (status == HR_OK)
        submit(change);
    else
        call_finish(&change->call, status);
}

/* Access is checked here too, so that a denied request costs no hash. */
static void begin_with_password(struct broker_change *change)
{
    struct broker_call *call = &change->call;
    struct view view;
    enum hr_status status =
        view_open(&view, call->client, change->action, &change->place, &call->err);
    if (status != HR_OK) {
        call_finish(call, status);
        return;
    }
    if (view.found.user != NULL)
        change->old_hash = view.found.user->password;
    view_close(&view);
    executor_post(workers_executor(call->client->broker->hashers), &call->task, hash_password);
}

static void delete_segments(struct task *task)
{
    struct broker_change *change = CONTAINER_OF(task, struct broker_change, call.task);
    struct broker_call *call = &change->call;
    struct view view;
    struct partition *partition = NULL;
    enum hr_status status =
        view_open(&view, call->client, change->action, &change->place, &call->err);
    if (status == HR_OK) {
        status = partition_acquire(view.found.topic, change->partition, &partition, &call->err);
        view_close(&view);
    }
    struct segment_summary segment = {0};
    for (uint32_t i = 0; status == HR_OK && i < change->count; i++)
        if (!log_full_segment(partition->log, i, &segment))
            break;
    if (status == HR_OK)
        status = log_trim(partition->log, segment.end_offset, &call->err);
    partition_release(partition);
    call_finish(call, status);
}

void broker_change(struct broker_change *change)
{
    change->op = 0;
    if (change->action == ACTION_CREATE_USER || change->action == ACTION_CHANGE_PASSWORD)
        begin_with_password(change);
    else if (change->action == ACTION_DELETE_SEGMENTS)
        executor_post(workers_executor(change->call.client->broker->janitor), &change->call.task,
                      delete_segments);
    else
        submit(change);
}
