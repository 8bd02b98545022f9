/* OffsetCommit, OffsetDelete and OffsetFetch. */
#include "broker/kafka/offsets.h"

#include "server/kafka/apis.h"

enum { FETCH_MANY_VERSION = 8, FETCH_ERROR_VERSION = 2 };

/* Of one OffsetFetch, which could name the same partition again and again. */
enum { METADATA_BYTES_MAX = 64 << 20 };

/* A group that names no topic costs a look at every partition. Once a request has had this many,
 * further such groups are told to ask again. */
enum { LOOKS_MAX = 1 << 20 };

/* What one OffsetFetch has cost so far. */
struct expense {
    size_t metadata_bytes;
    size_t looks;
};

struct committing {
    struct group_commit commit;
    struct kafka_request *request;
    struct kafka_partition_result_topic_array *results;
    struct commit_entry entries[];
};

static int16_t error_of_entry(struct kafka_request *request, enum hr_status status)
{
    if (status == HR_TOO_LARGE)
        return kafka_error_as(request, status, KAFKA_OFFSET_METADATA_TOO_LARGE);
    if (status == HR_GROUP_IN_USE)
        return kafka_error_as(request, status, KAFKA_GROUP_SUBSCRIBED_TO_TOPIC);
    if (status == HR_DENIED)
        return kafka_error(request, status); /* it is the topic that is denied */
    return kafka_group_error(request, status);
}

static void after_commit(struct broker_call *call)
{
    struct committing *committing = CONTAINER_OF(call, struct committing, commit.call);
    struct kafka_request *request = committing->request;
    struct kafka_partition_result_topic_array *results = committing->results;
    int16_t refusal = kafka_group_error(request, call->status);
    if (committing->commit.deletes && refusal != KAFKA_NO_ERROR) {
        ((struct kafka_offset_delete_response *)request->out)->error = refusal;
        results->count = 0;
    }
    const struct commit_entry *entry = committing->entries;
    for (size_t t = 0; t < results->count; t++) {
        for (size_t p = 0; p < results->items[t].partitions.count; p++, entry++) {
            struct kafka_partition_result *result = &results->items[t].partitions.items[p];
            *result = (struct kafka_partition_result){(int32_t)entry->partition_id, refusal};
            if (refusal == KAFKA_NO_ERROR)
                result->error = error_of_entry(request, entry->status);
        }
    }
    kafka_answer(request);
}

/* Answers the request if it returns NULL. */
static struct group_commit *begin(struct kafka_request *request, const void *topics,
                                  struct kafka_partition_result_topic_array *results)
{
    size_t count =
        kafka_mirror_topics(request, topics, results, sizeof(struct kafka_partition_result));
    struct committing *committing =
        kafka_allocate(request, 1, sizeof *committing + count * sizeof(struct commit_entry));
    if (committing == NULL) {
        kafka_answer(request);
        return NULL;
    }
    committing->request = request;
    committing->results = results;
    committing->commit.call = kafka_call(request, after_commit);
    committing->commit.entries = committing->entries;
    return &committing->commit;
}

static struct commit_entry *add_entry(struct group_commit *commit, struct bytes topic,
                                      int32_t partition)
{
    struct commit_entry *entry = &commit->entries[commit->entry_count++];
    entry->place.kafka_name = topic;
    entry->partition_id = (uint32_t)partition;
    return entry;
}

void kafka_offset_commit(struct kafka_request *request)
{
    const struct kafka_offset_commit_request *in = request->in;
    struct kafka_offset_commit_response *out = request->out;
    struct group_commit *commit = begin(request, &in->topics, &out->topics);
    if (commit == NULL)
        return;
    commit->claim =
        (struct group_claim){in->group_id, in->member_id, in->instance_id, in->generation};
    for (size_t t = 0; t < in->topics.count; t++) {
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++) {
            const struct kafka_offset_to_commit *given = &in->topics.items[t].partitions.items[p];
            add_entry(commit, in->topics.items[t].name, given->index)->offset =
                (struct committed_offset){given->offset, given->leader_epoch, given->metadata};
        }
    }
    kafka_offsets_commit(commit);
}

void kafka_offset_delete(struct kafka_request *request)
{
    const struct kafka_offset_delete_request *in = request->in;
    struct kafka_offset_delete_response *out = request->out;
    struct group_commit *commit = begin(request, &in->topics, &out->topics);
    if (commit == NULL)
        return;
    commit->claim.group = in->group_id;
    commit->deletes = true;
    for (size_t t = 0; t < in->topics.count; t++)
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++)
            add_entry(commit, in->topics.items[t].name, in->topics.items[t].partitions.items[p]);
    kafka_offsets_commit(commit);
}

static struct kafka_committed read_offset(struct kafka_request *request, const struct view *view,
                                          struct bytes group, int32_t partition)
{
    struct expense *expense = request->work;
    if (expense->metadata_bytes > METADATA_BYTES_MAX)
        return (struct kafka_committed){0};
    struct committed_offset offset =
        kafka_offset_read(view, group, (uint32_t)partition, &request->arena);
    expense->metadata_bytes += offset.metadata.size;
    return (struct kafka_committed){partition, offset.next, offset.leader_epoch, offset.metadata,
                                    KAFKA_NO_ERROR};
}

/* A topic that does not exist has no offset, which is no error. */
static void read_named(struct kafka_request *request, struct view *view,
                       const struct kafka_group_query *query, struct kafka_group_offsets *out)
{
    if (kafka_mirror_topics(request, &query->topics, &out->topics,
                            sizeof(struct kafka_committed)) == SIZE_MAX)
        return;
    for (size_t t = 0; t < query->topics.count; t++) {
        const struct kafka_topic_indexes *topic = &query->topics.items[t];
        enum hr_status status =
            view != NULL
                ? view_move(view, ACTION_CONSUME, &(struct place){.kafka_name = topic->name}, NULL)
                : HR_TOPIC_NOT_FOUND;
        struct kafka_committed none = {.offset = -1, .leader_epoch = -1, .error = out->error};
        if (status == HR_DENIED)
            none.error = kafka_error(request, status);
        for (size_t p = 0; p < topic->partitions.count; p++) {
            none.index = topic->partitions.items[p];
            out->topics.items[t].partitions.items[p] =
                status == HR_OK ? read_offset(request, view, query->group_id, none.index) : none;
        }
    }
}

static void read_all(struct kafka_request *request, struct view *view,
                     struct kafka_group_offsets *out)
{
    struct expense *expense = request->work;
    if (expense->looks >= LOOKS_MAX) {
        out->error = KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
        return;
    }
    struct buffer topics = {0};
    struct buffer found = {0};
    MAP_EACH (entry, &view->state->kafka_names) {
        const struct topic *topic = CONTAINER_OF(entry, struct topic, by_kafka_name);
        struct place place = place_of_topic(topic);
        expense->looks += 1 + (size_t)topic->partition_count;
        if (view_move(view, ACTION_CONSUME, &place, NULL) != HR_OK)
            continue;
        found.size = 0;
        for (uint32_t id = 0; id < topic->partition_count; id++) {
            struct kafka_committed offset = read_offset(request, view, out->group_id, (int32_t)id);
            buffer_put(&found, &offset, offset.offset >= 0 ? sizeof offset : 0);
        }
        if (found.size == 0)
            continue;
        struct kafka_committed_topic listed = {kafka_copy(request, topic->options.kafka_name),
                                               {arena_copy(&request->arena, buffer_bytes(&found)),
                                                found.size / sizeof(struct kafka_committed)}};
        buffer_put(&topics, &listed, sizeof listed);
    }
    request->arena.failed |= topics.failed || found.failed;
    out->topics.items = arena_copy(&request->arena, buffer_bytes(&topics));
    out->topics.count = topics.size / sizeof *out->topics.items;
    buffer_free(&topics);
    buffer_free(&found);
}

static struct kafka_group_offsets read_group(struct kafka_request *request,
                                             const struct kafka_group_query *query)
{
    struct view view;
    enum hr_status status =
        view_open(&view, &request->peer->base.client, ACTION_USE_KAFKA_GROUPS, NULL, NULL);
    struct kafka_group_offsets out = {.group_id = query->group_id,
                                      .error = kafka_group_error(request, status)};
    if (status != HR_OK) {
        if (request->dialect.version < FETCH_ERROR_VERSION)
            read_named(request, NULL, query, &out);
        return out;
    }
    if (query->topics.items != NULL)
        read_named(request, &view, query, &out);
    else
        read_all(request, &view, &out);
    view_close(&view);
    return out;
}

void kafka_offset_fetch(struct kafka_request *request)
{
    struct kafka_offset_fetch_request *in = request->in;
    struct kafka_offset_fetch_response *out = request->out;
    struct expense expense = {0};
    request->work = &expense;
    in->groups.count =
        kafka_drop_repeats(in->groups.items, in->groups.count, sizeof *in->groups.items);
    if (request->dialect.version < FETCH_MANY_VERSION) {
        struct kafka_group_offsets only =
            read_group(request, &(struct kafka_group_query){in->group_id, in->topics});
        out->topics = only.topics;
        out->error = only.error;
    } else if (KAFKA_FILL(request, out->groups, in->groups.count)) {
        for (size_t i = 0; i < in->groups.count; i++)
            out->groups.items[i] = read_group(request, &in->groups.items[i]);
    }
    request->work = NULL;
    if (expense.metadata_bytes <= METADATA_BYTES_MAX)
        kafka_answer(request);
    else
        kafka_hang_up(
            request,
            &(struct hr_error){.status = HR_TOO_LARGE,
                               .message = "the offsets asked for have over 64 MiB of metadata"});
}
