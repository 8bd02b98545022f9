/* Our commands for barrier groups, their cuts, and backups. */
#include <assert.h>

#include "server/iggy/commands.h"

static void put_group(struct buffer *out, const struct barrier_description *group)
{
    buffer_put_sized8(out, group->name);
    buffer_put_u64(out, group->interval_us);
    buffer_put_u32(out, group->retained_cuts);
    buffer_put_u8(out, group->pins);
    buffer_put_u64(out, (uint64_t)group->last_epoch);
    buffer_put_u64(out, (uint64_t)group->last_complete_epoch);
    buffer_put_u32(out, group->cut_count);
    buffer_put_u32(out, group->topic_count);
    for (uint32_t i = 0; i < group->topic_count; i++) {
        buffer_put_sized8(out, group->topics[i].stream);
        buffer_put_sized8(out, group->topics[i].topic);
        buffer_put_sized32(out, group->topics[i].kafka_name);
    }
}

static void put_cut(struct buffer *out, const struct cut *cut)
{
    buffer_put_u64(out, (uint64_t)cut->epoch);
    size_t value = buffer_begin_sized32(out);
    cut_encode(cut, out);
    buffer_end_sized32(out, value);
    size_t details = buffer_begin_sized32(out);
    cut_encode_details(cut, out);
    buffer_end_sized32(out, details);
    for (uint32_t i = 0; i < cut->topic_count; i++) {
        buffer_put_sized8(out, cut->topics[i].stream);
        buffer_put_sized8(out, cut->topics[i].topic);
    }
}

static void put_results(struct buffer *out, const struct broker_barrier *barrier)
{
    if (barrier->verb == BARRIER_LOCATE)
        buffer_put_u64(out, (uint64_t)barrier->epoch);
    buffer_put_u32(out, barrier->count);
    for (uint32_t i = 0; i < barrier->count; i++) {
        size_t item = buffer_begin_sized32(out);
        if (barrier->groups != NULL) {
            put_group(out, &barrier->groups[i]);
        } else if (barrier->cuts != NULL) {
            put_cut(out, &barrier->cuts[i]);
        } else {
            buffer_put_u64(out, barrier->partitions[i].offset);
            buffer_put_u64(out, barrier->partitions[i].start);
        }
        buffer_end_sized32(out, item);
    }
}

static void after_barrier(struct broker_call *call)
{
    struct request *request = request_of(call);
    if (call->status == HR_OK)
        put_results(&request->reply.bytes, &request->barrier);
    arena_free(request->barrier.arena.any);
    request_answer(request, call->status);
}

static void read_topics(struct reader *body, uint32_t count, struct broker_barrier *barrier)
{
    /* One more than the most is enough to have the broker say so. */
    barrier->topic_count = MIN(count, (uint32_t)BARRIER_TOPICS_MAX + 1);
    struct place *topics = arena_allocate(&barrier->arena, barrier->topic_count * sizeof *topics);
    for (uint32_t i = 0; i < count && !body->failed; i++) {
        struct place place = {.stream = iggy_read_reference(body)};
        place.topic = iggy_read_reference(body);
        if (topics != NULL && i < barrier->topic_count)
            topics[i] = place;
    }
    barrier->topics = topics;
}

static_assert(EXTENSION_LOCATE_CUT - EXTENSION_DEFINE_BARRIER == BARRIER_LOCATE,
              "the codes are in the order of the verbs");

void handle_barrier(struct request *request)
{
    struct reader *body = &request->body;
    struct broker_barrier *barrier = &request->barrier;
    *barrier = (struct broker_barrier){.call = request->call,
                                       .verb = request->command->code - EXTENSION_DEFINE_BARRIER,
                                       .group = reader_sized8(body)};
    if (barrier->verb == BARRIER_DEFINE) {
        barrier->interval_us = reader_u64(body);
        barrier->retained_cuts = reader_u32(body);
        barrier->pins = reader_flag(body);
        read_topics(body, reader_u32(body), barrier);
    } else if (barrier->verb == BARRIER_LIST) {
        barrier->epoch = (int64_t)reader_u64(body);
        barrier->count_max = reader_u32(body);
        barrier->with_consumers = reader_flag(body);
    } else if (barrier->verb == BARRIER_LOCATE) {
        barrier->epoch = (int64_t)reader_u64(body);
        read_topics(body, 1, barrier);
    }
    reader_require(body, barrier->epoch >= 0);
    barrier->call.done = after_barrier;
    void *allocation = barrier->arena.any;
    if (!request_body_is_sound(request)) {
        arena_free(allocation);
    } else if (barrier->arena.failed) {
        barrier->call.status = error_no_memory(&barrier->call.err);
        after_barrier(&barrier->call);
    } else {
        broker_barrier(barrier);
    }
}

static void after_backup_call(struct broker_call *call)
{
    struct request *request = request_of(call);
    buffer_put_u64(&request->reply.bytes, request->backup.position);
    request_answer(request, call->status);
}

void handle_begin_backup(struct request *request)
{
    request->backup.group = reader_sized8(&request->body);
    request->call.done = after_backup_call;
    if (request_body_is_sound(request))
        broker_begin_backup(&request->backup);
}

void handle_read_backup(struct request *request)
{
    request->backup.log_id = reader_u64(&request->body);
    request->backup.position = reader_u64(&request->body);
    request->backup.out = &request->reply;
    request->call.done = after_backup_call;
    if (request_body_is_sound(request))
        broker_read_backup(&request->backup);
}

void handle_end_backup(struct request *request)
{
    if (!request_body_is_sound(request))
        return;
    broker_end_backup(&request->peer->base.client);
    request_answer(request, request_check_access(request, ACTION_READ_OWN));
}
