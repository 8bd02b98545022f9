/* Our commands for looking after Kafka's groups. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "broker/kafka/progress.h"
#include "server/iggy/commands.h"

static const struct place *read_optional_topic(struct reader *r, struct place *storage)
{
    if (!reader_flag(r))
        return NULL;
    *storage = request_read_topic(r);
    return storage;
}

/* Kafka's clients may send any bytes as a string. */
static void put_text(struct buffer *out, struct bytes text)
{
    char escaped[1024];
    if (!text_is_utf8(text))
        text = (struct bytes){(const uint8_t *)escaped, text_escape(escaped, sizeof escaped, text)};
    buffer_put_sized32(out, text);
}

static void put_summary(struct buffer *out, const struct group_progress *progress)
{
    static const uint8_t states[] = {[GROUP_EMPTY] = KAFKA_STATE_EMPTY,
                                     [GROUP_JOINING] = KAFKA_STATE_PREPARING,
                                     [GROUP_SYNCING] = KAFKA_STATE_COMPLETING,
                                     [GROUP_STABLE] = KAFKA_STATE_STABLE,
                                     [GROUP_DEAD] = 0};
    const struct group_description *group = &progress->group;
    buffer_put_sized8(out, group->name);
    buffer_put_u8(out, states[group->state]);
    put_text(out, group->protocol_type);
    put_text(out, group->state == GROUP_STABLE ? group->protocol_name : (struct bytes){0});
    buffer_put_u32(out, (uint32_t)group->size);
    buffer_put_u64(out, progress->offset_count);
    buffer_put_u64(out, progress->lag);
}

static void put_topic(struct buffer *out, const struct topic_progress *topic)
{
    buffer_put_sized8(out, topic->stream);
    buffer_put_sized8(out, topic->name);
    put_text(out, topic->kafka_name);
    buffer_put_u32(out, topic->partition_count);
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        const struct partition_progress *partition = &topic->partitions[id];
        buffer_put_u32(out, id);
        buffer_put_u64(out, partition->next >= 0 ? (uint64_t)partition->next : KAFKA_NO_OFFSET);
        buffer_put_u64(out, partition->start);
        buffer_put_u64(out, partition->end);
        buffer_put_u64(out, partition->lag);
        buffer_put_u32(out, partition->member);
    }
}

void handle_get_kafka_groups(struct request *request)
{
    struct place storage;
    const struct place *place = read_optional_topic(&request->body, &storage);
    if (!request_body_is_sound(request))
        return;
    struct arena arena = {0};
    struct group_progress *groups = NULL;
    size_t count = 0;
    enum hr_status status = kafka_progress_of_all(&request->peer->base.client, place, &arena,
                                                  &groups, &count, &request->call.err);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        put_summary(&request->reply.bytes, &groups[i]);
    arena_free(arena.any);
    request_answer(request, status);
}

static void put_group(struct buffer *out, const struct group_progress *progress)
{
    put_summary(out, progress);
    for (size_t i = 0; i < progress->group.member_count; i++) {
        const struct member_description *member = &progress->group.members[i];
        put_text(out, member->id);
        put_text(out, member->instance_id);
        put_text(out, member->client_id);
        put_text(out, member->host);
    }
    buffer_put_u32(out, progress->topic_count);
    for (const struct topic_progress *topic = progress->topics; topic != NULL; topic = topic->next)
        put_topic(out, topic);
}

void handle_get_kafka_group(struct request *request)
{
    struct bytes name = iggy_read_name(&request->body);
    struct place storage;
    const struct place *place = read_optional_topic(&request->body, &storage);
    if (!request_body_is_sound(request))
        return;
    struct arena arena = {0};
    struct group_progress progress;
    enum hr_status status = kafka_progress_of(&request->peer->base.client, name, place, &arena,
                                              &progress, &request->call.err);
    if (status == HR_OK)
        put_group(&request->reply.bytes, &progress);
    arena_free(arena.any);
    request_answer(request, status);
}

void handle_delete_kafka_group(struct request *request)
{
    struct bytes name = iggy_read_name(&request->body);
    if (!request_body_is_sound(request))
        return;
    request->kafka_deletion = (struct group_deletion){.call = request->call, .name = name};
    request->call.done = request_call_done;
    kafka_group_delete(&request->kafka_deletion);
}

static enum hr_status outcome_of(const struct group_commit *commit, struct hr_error *err)
{
    enum hr_status status = commit->call.status;
    if (status == HR_NOT_A_MEMBER)
        return error_set(err, HR_GROUP_IN_USE, "the group has members");
    if (status != HR_OK)
        return error_set(err, status, "%s", hr_status_name(status));
    for (size_t i = 0; i < commit->entry_count; i++)
        if (commit->entries[i].status != HR_OK)
            return error_set(err, commit->entries[i].status, "partition %" PRIu32 ": %s",
                             commit->entries[i].partition_id,
                             hr_status_name(commit->entries[i].status));
    return HR_OK;
}

static void after_commit(struct broker_call *call)
{
    struct request *request = request_of(call);
    enum hr_status status = outcome_of(&request->kafka_commit, &call->err);
    free(request->kafka_commit.entries);
    request_answer(request, status);
}

/* It commits as Kafka's own tools do, as no member. A copy's offsets have metadata. */
void handle_commit_kafka_offsets(struct request *request)
{
    struct reader *r = &request->body;
    bool is_copy = request->header.code == EXTENSION_COPY_KAFKA_OFFSETS;
    struct bytes name = iggy_read_name(r);
    struct place place = request_read_topic(r);
    size_t count = is_copy ? reader_u32(r) : r->left / KAFKA_OFFSET_ENTRY_BYTES;
    if (count > KAFKA_OFFSETS_PER_REQUEST_MAX) {
        request_answer(request, error_set(&request->call.err, HR_TOO_LARGE,
                                          "a request has %d offsets at most",
                                          KAFKA_OFFSETS_PER_REQUEST_MAX));
        return;
    }
    struct commit_entry *entries = calloc(count + 1, sizeof *entries);
    if (entries == NULL) {
        request_answer(request, error_no_memory(&request->call.err));
        return;
    }
    for (struct commit_entry *entry = entries; entry < entries + count; entry++) {
        entry->place = place;
        entry->partition_id = reader_u32(r);
        uint64_t next = reader_u64(r);
        reader_require(r, next <= INT64_MAX || next == KAFKA_NO_OFFSET);
        entry->offset = (struct committed_offset){.next = next <= INT64_MAX ? (int64_t)next : -1,
                                                  .leader_epoch = -1};
        if (is_copy)
            entry->offset.metadata = reader_sized32(r);
    }
    if (!request_body_is_sound(request)) {
        free(entries);
        return;
    }
    request->kafka_commit = (struct group_commit){.call = request->call,
                                                  .claim = {.group = name, .generation = -1},
                                                  .entries = entries,
                                                  .entry_count = count,
                                                  .is_copy = is_copy};
    request->call.done = after_commit;
    kafka_offsets_commit(&request->kafka_commit);
}
