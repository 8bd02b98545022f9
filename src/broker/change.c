#include "broker/change.h"

#include <inttypes.h>

#include "broker/internal.h"
#include "broker/view.h"
#include "catalog/edit.h"
#include "catalog/kafka_names.h"

enum { IGGY_PARTITIONS_PER_REQUEST_MAX = 1000 };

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
        edit_revoke_secrets_of(txn, found->user, found->session);
        return HR_OK;
    case ACTION_CREATE_TOKEN:
        change->token = secret_generate();
        token_hash(bytes_of_text(change->token.text), hash);
        return edit_create_token(txn, found->session->user, change->name, hash, change->lifetime_us,
                                 err);
    case ACTION_DELETE_TOKEN:
        return edit_delete_token(txn, found->session, change->name, err);
    default:
        return error_set(err, HR_INVALID_ARGUMENT, "this action changes nothing");
    }
}

static enum hr_status plan_stream(const struct broker_change *change, struct txn *txn,
                                  struct bytes name, struct stream *out, struct hr_error *err)
{
    struct key_wraps wraps;
    enum hr_status status =
        keyring_wrap_new(change->call.client->broker->config.keyring, change->options, &wraps, err);
    return status == HR_OK ? edit_create_stream(txn, name, &wraps, out, err) : status;
}

static enum hr_status check_partition_count(const struct broker_change *change,
                                            struct hr_error *err)
{
    if (change->is_kafka || change->count <= IGGY_PARTITIONS_PER_REQUEST_MAX)
        return HR_OK;
    return error_set(err, HR_TOO_MANY_PARTITIONS, "a request adds or deletes %d partitions at most",
                     IGGY_PARTITIONS_PER_REQUEST_MAX);
}

static enum hr_status check_not_reserved(const struct stream *stream, struct bytes name,
                                         const struct topic_options *options, struct hr_error *err)
{
    struct bytes reserved = bytes_of_text(BARRIER_STATE_NAME);
    if (bytes_equal(options->kafka_name, reserved) ||
        (bytes_equal(name, reserved) &&
         bytes_equal(stream->item.name, bytes_of_text(KAFKA_STREAM_NAME))))
        return error_set(err, HR_INVALID_TOPIC_NAME,
                         BARRIER_STATE_NAME " is created with the first barrier group");
    return HR_OK;
}

/* Creates a topic, or updates `topic`. */
static enum hr_status plan_topic(struct broker_change *change, struct txn *txn,
                                 struct stream *stream, const struct topic *topic,
                                 struct hr_error *err)
{
    struct topic_options options = topic != NULL ? topic->options : (struct topic_options){0};
    for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++)
        options.is_set[option] &= (change->resets >> option & 1) == 0;
    enum hr_status status = topic_options_apply(&options, change->options, topic == NULL, err);
    if (status == HR_OK && change->adjust != NULL)
        status = change->adjust(change, &options, err);
    if (status == HR_OK)
        status = topic_options_check(&options, err);
    if (status == HR_OK)
        status = check_not_reserved(stream, change->name, &options, err);
    if (status == HR_OK && topic != NULL)
        return edit_update_topic(
            txn, topic, change->name.size > 0 ? change->name : topic->item.name, &options, err);
    if (status == HR_OK)
        status = check_partition_count(change, err);
    return status == HR_OK
               ? edit_create_topic(txn, stream, change->name, change->count, &options, err)
               : status;
}

static enum hr_status plan_kafka_topic(struct broker_change *change, struct txn *txn,
                                       struct stream *stream, struct hr_error *err)
{
    if (!kafka_name_is_valid(change->name))
        return error_set(err, HR_INVALID_TOPIC_NAME, "a name is 1 to 249 of A-Z a-z 0-9 . _ -");
    if (state_topic_by_kafka_name(txn->state, change->name) != NULL)
        return error_set(err, HR_TOPIC_EXISTS, "topic '%.*s' exists", BYTES_TEXT(change->name));
    if (stream != NULL)
        return plan_topic(change, txn, stream, NULL, err);
    struct stream created;
    enum hr_status status =
        plan_stream(change, txn, bytes_of_text(KAFKA_STREAM_NAME), &created, err);
    return status == HR_OK ? plan_topic(change, txn, &created, NULL, err) : status;
}

static enum hr_status plan_partitions(const struct broker_change *change, struct txn *txn,
                                      const struct topic *topic, struct hr_error *err)
{
    enum hr_status status = check_partition_count(change, err);
    if (status != HR_OK)
        return status;
    if (topic_options_get(&topic->options, TOPIC_RESIZE_POLICY) == RESIZE_FIXED)
        return error_set(err, HR_PARTITIONS_FIXED, "the topic's partition_resize_policy is fixed");
    if (change->action == ACTION_DELETE_PARTITIONS)
        return edit_delete_partitions(txn, topic, change->count, err);
    uint32_t present = change->is_kafka ? topic->partition_count : 0;
    if (change->is_kafka && change->count <= present)
        return error_set(err, HR_INVALID_PARTITION_COUNT,
                         "the topic has %" PRIu32 " partitions already", present);
    return edit_create_partitions(txn, topic, change->count - present, err);
}

static enum hr_status plan_action(struct broker_change *change, struct txn *txn,
                                  struct hr_error *err)
{
    if (change->refusal != HR_OK)
        return change->refusal;
    struct found found;
    enum hr_status status = access_check(txn->state, change->call.client->session, change->action,
                                         &change->place, &found, err);
    if (status != HR_OK)
        return status;
    txn->actor = found.session->user;
    struct stream created;
    switch (change->action) {
    case ACTION_CREATE_STREAM:
        return plan_stream(change, txn, change->name, &created, err);
    case ACTION_UPDATE_STREAM:
        return edit_update_stream(txn, found.stream,
                                  change->name.size > 0 ? change->name : found.stream->item.name,
                                  change->options, err);
    case ACTION_DELETE_STREAM:
        edit_delete_stream(txn, found.stream);
        return HR_OK;
    case ACTION_PURGE_STREAM:
        edit_purge_stream(txn, found.stream);
        return HR_OK;
    case ACTION_CREATE_TOPIC:
    case ACTION_UPDATE_TOPIC:
        return plan_topic(change, txn, found.stream, found.topic, err);
    case ACTION_CREATE_KAFKA_TOPIC:
        return plan_kafka_topic(change, txn, found.stream, err);
    case ACTION_DELETE_TOPIC:
        edit_delete_topic(txn, found.topic);
        return HR_OK;
    case ACTION_PURGE_TOPIC:
        edit_purge_topic(txn, found.topic);
        return HR_OK;
    case ACTION_CREATE_PARTITIONS:
    case ACTION_DELETE_PARTITIONS:
        return plan_partitions(change, txn, found.topic, err);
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
    case ACTION_DELETE_SEGMENTS:
        return change->partition < found.topic->partition_count
                   ? HR_OK
                   : error_set(err, HR_PARTITION_NOT_FOUND, "the topic has no partition %" PRIu32,
                               change->partition);
    default:
        return plan_user_change(change, txn, &found, err);
    }
}

static enum hr_status answer_again(struct broker_change *change, const struct change_receipt *last,
                                   struct hr_error *err)
{
    change->is_repeat = true;
    change->receipt = *last;
    if (change->request_number < last->number || change->request_kind != last->kind)
        return error_set(err, HR_REQUEST_TOO_OLD, "a later request has been carried out");
    if (last->status != HR_OK)
        return error_set(err, last->status, "it was refused before");
    return change->action == ACTION_CREATE_TOKEN
               ? error_set(err, HR_TOKEN_EXISTS, "the token was made, and is not kept")
               : HR_OK;
}

/* The request's number is stored with what it changes, so a retry is known after a restart too. One
 * that has changed nothing can then be tried anew, as no earlier attempt is still on its way. */
static enum hr_status plan(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct broker_change *change = CONTAINER_OF(job, struct broker_change, job);
    const struct session *session = state_session(txn->state, change->call.client->session);
    if (change->request_number == 0 || session == NULL || !session->has_secret)
        return plan_action(change, txn, err);
    const struct change_receipt *last = session->last_request.number > session->last_change.number
                                            ? &session->last_request
                                            : &session->last_change;
    if (change->request_number <= last->number)
        return answer_again(change, last, err);
    edit_note_request(txn, session, change->request_number, change->request_kind);
    size_t size_of_note = txn->rows.size;
    enum hr_status status = plan_action(change, txn, err);
    if (txn->rows.size == size_of_note && change->action != ACTION_DELETE_SEGMENTS)
        txn->rows.size = 0;
    change->receipt = (struct change_receipt){change->request_number, txn->state->head.op,
                                              change->request_kind, status};
    return status;
}

/* A failure to commit settles nothing, and neither does a refusal that asks for a retry. */
static void settle(struct broker_change *change, const struct catalog_state *state,
                   enum hr_status status)
{
    struct change_receipt *receipt = &change->receipt;
    if (receipt->number == 0 || (!change->is_repeat && status != receipt->status) ||
        status == HR_CANCELLED || status == HR_BUSY || status == HR_UNAUTHENTICATED)
        return;
    change->op = receipt->op = MAX(change->op, receipt->op);
    struct session *session = state_session(state, change->call.client->session);
    if (session != NULL && !change->is_repeat)
        session->last_request = *receipt;
}

static bool find_in_topic(struct topic *topic, uint64_t op, struct found *out)
{
    if (topic->created_op == op) {
        out->topic = topic;
        return true;
    }
    while ((out->group = state_next_group(topic, out->group)) != NULL)
        if (out->group->created_op == op)
            return true;
    return false;
}

/* For a retry: names may have changed hands since. False if it has gone. */
static bool find_by_op(const struct catalog_state *state, uint64_t op, struct found *out)
{
    while ((out->user = state_next_user(state, out->user)) != NULL)
        if (out->user->created_op == op)
            return true;
    for (struct stream *stream = NULL; (stream = state_next_stream(state, stream)) != NULL;) {
        if (stream->created_op == op) {
            out->stream = stream;
            return true;
        }
        for (struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
            if (find_in_topic(topic, op, out))
                return true;
    }
    return false;
}

static bool find_created(const struct broker_change *change, const struct catalog_state *state,
                         struct found *out)
{
    enum action action = change->action;
    if (action != ACTION_CREATE_USER && action != ACTION_CREATE_STREAM &&
        action != ACTION_CREATE_TOPIC && action != ACTION_CREATE_GROUP)
        return true;
    if (change->is_repeat)
        return find_by_op(state, change->op, out);
    struct reference created = {.name = change->name};
    if (action == ACTION_CREATE_USER)
        out->user = state_user(state, created);
    else if (action == ACTION_CREATE_STREAM)
        out->stream = state_stream(state, created);
    else if (action == ACTION_CREATE_TOPIC)
        out->topic = state_topic(state_stream(state, change->place.stream), created);
    else
        out->group = state_group(
            state_topic(state_stream(state, change->place.stream), change->place.topic), created);
    return true;
}

static enum hr_status describe(struct broker_change *change, const struct catalog_state *state)
{
    struct found found = {0};
    if (!find_created(change, state, &found))
        return error_set(&change->call.err, HR_REQUEST_TOO_OLD, "what it created has been deleted");
    change->describe(change, &found);
    return HR_OK;
}

static void delete_segments(struct task *task);

static void after_commit(struct catalog_job *job, enum hr_status status)
{
    struct broker_change *change = CONTAINER_OF(job, struct broker_change, job);
    struct broker *broker = change->call.client->broker;
    const struct catalog_state *state = catalog_state(broker->catalog);
    change->op = job->op;
    settle(change, state, status);
    if (status == HR_OK && change->describe != NULL && !change->is_trial)
        status = describe(change, state);
    /* Before the answer, so that a member that has joined finds its partitions at once. */
    if (job->op != 0) {
        sessions_review_members(broker);
        handover_run(broker);
    }
    /* It is noted first, so that no retry can delete more. */
    if (status == HR_OK && change->action == ACTION_DELETE_SEGMENTS && !change->is_repeat)
        executor_post(workers_executor(broker->janitor), &change->call.task, delete_segments);
    else
        call_finish(&change->call, status);
}

static void submit(struct broker_change *change)
{
    change->job = (struct catalog_job){
        .plan = plan, .done = after_commit, .err = &change->call.err, .is_trial = change->is_trial};
    catalog_submit(change->call.client->broker->catalog, &change->job);
}

static void hash_password(struct task *task)
{
    struct broker_change *change = CONTAINER_OF(task, struct broker_change, call.task);
    struct secrets *secrets = &change->call.client->broker->secrets;
    struct hr_error *err = &change->call.err;
    if (change->action == ACTION_CHANGE_PASSWORD &&
        !password_matches(secrets, &change->old_hash, change->old_password))
        change->refusal = error_set(err, HR_BAD_CREDENTIALS, "the current password is wrong");
    else
        change->refusal = password_hash(secrets, change->password, &change->hash, err);
    submit(change);
}

/* Access is checked here too, so that a denied request costs no hash. */
static void begin_with_password(struct broker_change *change)
{
    struct broker_call *call = &change->call;
    struct view view;
    change->refusal = view_open(&view, call->client, change->action, &change->place, &call->err);
    if (change->refusal != HR_OK) {
        submit(change);
        return;
    }
    if (view.found.user != NULL)
        change->old_hash = view.found.user->password;
    view_close(&view);
    turns_post(&call->client->broker->hashes, broker_client_host(call->client), &call->task,
               hash_password);
}

static void delete_segments(struct task *task)
{
    struct broker_change *change = CONTAINER_OF(task, struct broker_change, call.task);
    struct broker_call *call = &change->call;
    struct partition *partition = NULL;
    enum hr_status status = view_acquire_partition(call->client, change->action, &change->place,
                                                   change->partition, &partition, &call->err);
    uint64_t unread = status == HR_OK ? partition_lowest_offset(partition) : 0;
    uint64_t start = 0;
    struct segment_summary segment;
    for (uint32_t i = 0;
         status == HR_OK && i < change->count && log_full_segment(partition->log, i, &segment) &&
         segment.end_offset <= unread;
         i++)
        start = segment.end_offset;
    if (status == HR_OK)
        status = log_trim(partition->log, start, &call->err);
    partition_release(partition);
    call_finish(call, status);
}

void broker_change(struct broker_change *change)
{
    change->op = change->receipt.number = 0;
    change->is_repeat = false;
    if (change->action == ACTION_CREATE_USER || change->action == ACTION_CHANGE_PASSWORD)
        begin_with_password(change);
    else
        submit(change);
}
