/* Iggy 0.10's polls that wait: for one partition, for several, or only to hear which are ready. */
#include <stdlib.h>

#include "server/iggy/commands.h"
#include "server/iggy/poll_encoder.h"
#include "server/iggy/records.h"
#include "wire/iggy/codes.h"

#define REPLY_BYTES_MAX (16 * MIB)

enum { TARGETS_MAX = 1000 };

/* Replies. */

static enum hr_status status_of(struct request *request, const struct gather_target *target)
{
    if (!target->is_barred || target->status != HR_OK)
        return target->status;
    return error_set(&request->call.err, HR_TOO_LARGE, "the next message is larger than max_bytes");
}

static enum hr_status put_poll(struct request *request)
{
    struct gather_target *target = request->gather.targets;
    struct buffer *out = &request->reply.bytes;
    buffer_put_u32(out, request->gather.fetch.entries->partition);
    buffer_put_u64(out, newest_offset(target->end_offset));
    buffer_put_u32(out, target->count);
    put_context(out, target->context);
    output_append(&request->reply, &target->out);
    return status_of(request, target);
}

/* A target that was to go on from its stored offset is told where that is. */
static bool has_section(const struct gather_target *target)
{
    return target->count > 0 || target->status != HR_OK || target->is_barred ||
           target->from == POLL_FROM_NEXT;
}

static enum hr_status put_sections(struct request *request)
{
    const struct broker_gather *gather = &request->gather;
    struct buffer *out = &request->reply.bytes;
    uint32_t count = 0;
    for (size_t i = 0; i < gather->fetch.entry_count; i++)
        count += has_section(&gather->targets[i]);
    buffer_put_u32(out, count);
    for (size_t i = 0; i < gather->fetch.entry_count; i++) {
        const struct gather_target *target = &gather->targets[i];
        if (!has_section(target))
            continue;
        enum hr_status status = status_of(request, target);
        meter_note_error(front_peer_meter(&request->peer->base), status);
        buffer_put_u32(out, gather->fetch.entries[i].partition);
        buffer_put_u32(out, iggy_code_in_dialect(
                                status == HR_GROUP_NOT_FOUND ? HR_PARTITION_NOT_OWNED : status,
                                request->dialect));
        buffer_put_u64(out, newest_offset(target->end_offset));
        buffer_put_u32(out, target->count);
        put_context(out, target->context);
        buffer_put_u64(out, target->next_offset);
        buffer_put_u32(out, (uint32_t)output_size(&target->out));
    }
    for (size_t i = 0; i < gather->fetch.entry_count; i++)
        output_append(&request->reply, &gather->targets[i].out);
    return HR_OK;
}

/* One that has failed counts as ready, so that its poll gets the error. */
static enum hr_status put_ready(struct request *request)
{
    const struct broker_gather *gather = &request->gather;
    struct buffer *out = &request->reply.bytes;
    uint32_t count = 0;
    buffer_put_u32(out, count);
    for (size_t i = 0; i < gather->fetch.entry_count; i++) {
        if (gather->targets[i].is_ready || gather->targets[i].status != HR_OK) {
            buffer_put_u32(out, gather->fetch.entries[i].partition);
            count++;
        }
    }
    if (!out->failed)
        store_u32(out->data + IGGY_HEADER_BYTES, count);
    return HR_OK;
}

static void answer(struct request *request, enum hr_status status)
{
    struct broker_gather *gather = &request->gather;
    for (size_t i = 0; gather->targets != NULL && i < gather->fetch.entry_count; i++)
        output_free(&gather->targets[i].out);
    free(gather->targets);
    free(gather->fetch.entries);
    request_answer(request, status);
}

static void after_gather(struct broker_call *call)
{
    struct request *request = request_of(call);
    enum hr_status status = call->status;
    if (status == HR_OK && request->header.code == IGGY_DEFERRED_POLL)
        status = put_poll(request);
    else if (status == HR_OK)
        status = request->header.code == IGGY_FETCH ? put_sections(request) : put_ready(request);
    answer(request, status);
}

/* Waiting. */

static void resume(struct request *request)
{
    request->gather.fetch.may_wait = request_may_wait(request);
    /* A poll that commits must not take messages for a client that will not read them. */
    const struct front_peer *peer = &request->peer->base;
    if (request->is_cancelled || peer->connection == NULL || peer->input_ended)
        answer(request, error_set(&request->call.err, HR_CANCELLED, "it has been given up"));
    else
        broker_gather(&request->gather);
}

static void wake(struct request *request)
{
    broker_wake_fetch(&request->gather.fetch);
}

/* Requests. */

struct timers {
    uint64_t wait_us, timeout_us;
};

static void check_timers(struct reader *body, struct timers timers, bool needs_margin)
{
    reader_require(body,
                   deferred_timers_are_valid(timers.wait_us, timers.timeout_us, needs_margin));
}

static void prepare(struct request *request)
{
    request->gather = (struct broker_gather){
        .fetch = {.poll = {.call = request->call, .from = POLL_FROM_NEXT, .encode = poll_encode},
                  .asleep = request_fetch_asleep,
                  .woken = request_fetch_woken},
        .count_min = 1,
        .count_max = 1,
        .bytes_max = REPLY_BYTES_MAX};
    request->call.done = after_gather;
}

/* False if out of memory, or if the count has failed the body. */
static bool make_targets(struct request *request, uint32_t count)
{
    struct broker_gather *gather = &request->gather;
    reader_require(&request->body, count >= 1 && count <= TARGETS_MAX);
    if (request->body.failed)
        return false;
    gather->fetch.entries = calloc(count, sizeof *gather->fetch.entries);
    gather->targets = calloc(count, sizeof *gather->targets);
    bool has_both = gather->fetch.entries != NULL && gather->targets != NULL;
    gather->fetch.entry_count = has_both ? count : 0;
    return has_both;
}

static void begin(struct request *request, struct timers timers)
{
    static const struct waiting waiting = {resume, wake};
    struct broker_gather *gather = &request->gather;
    reader_require(&request->body,
                   gather->count_min >= 1 && gather->count_min <= gather->count_max);
    if (!request->body.failed && gather->fetch.entry_count == 0)
        answer(request, error_no_memory(&request->call.err));
    else if (!reader_finish(&request->body))
        answer(request, error_set(&request->call.err, HR_MALFORMED, "the body is malformed"));
    else
        request_begin_waiting(request, &waiting, timers.wait_us,
                              gather->fetch.entry_count * sizeof *gather->targets);
}

static size_t read_bytes_asked(struct reader *body)
{
    uint32_t bytes_max = reader_u32(body);
    reader_require(body, bytes_max >= DEFERRED_BYTES_MIN);
    return bytes_max;
}

static size_t read_bytes_max(struct reader *body)
{
    size_t asked = read_bytes_asked(body);
    return MIN(asked, REPLY_BYTES_MAX);
}

void handle_deferred_poll(struct request *request)
{
    struct broker_gather *gather = &request->gather;
    struct broker_poll *poll = &gather->fetch.poll;
    struct reader *body = &request->body;
    prepare(request);
    request_read_poll(request, poll);
    gather->count_max = poll->count_max;
    struct timers timers = {.wait_us = reader_u64(body)};
    gather->count_min = reader_u32(body);
    size_t asked = read_bytes_asked(body);
    /* The previews' clients hang up on a reply that is larger than they asked for. */
    gather->keeps_to_limit = request->dialect == IGGY_0_10_PREVIEW && asked < IGGY_FRAME_BYTES_MAX;
    gather->bytes_max =
        (gather->keeps_to_limit ? asked : MIN(asked, REPLY_BYTES_MAX)) - POLL_PREFIX_BYTES_MAX;
    timers.timeout_us = reader_u64(body);
    check_timers(body, timers, timers.wait_us > 0);
    if (make_targets(request, 1)) {
        gather->fetch.entries->partition = poll->seat.has_partition ? poll->seat.partition : 0;
        *gather->targets = (struct gather_target){.from = poll->from,
                                                  .value = poll->value,
                                                  .fence = poll->seat.fence,
                                                  .bytes_max = gather->bytes_max};
    }
    begin(request, timers);
}

static struct timers read_head(struct request *request)
{
    struct reader *body = &request->body;
    prepare(request);
    struct seat *seat = &request->gather.fetch.poll.seat;
    seat->consumer = iggy_read_consumer(body);
    seat->place = request_read_topic(body);
    struct timers timers = {.wait_us = reader_u64(body)};
    timers.timeout_us = reader_u64(body);
    return timers;
}

static void read_start(struct reader *body, struct broker_gather *gather, size_t index)
{
    uint32_t partition = gather->fetch.entries[index].partition = reader_u32(body);
    for (size_t i = 0; i < index; i++)
        reader_require(body, gather->fetch.entries[i].partition != partition);
    uint8_t from = reader_u8(body);
    reader_require(body, from == POLL_FROM_OFFSET || from == POLL_FROM_NEXT);
    gather->targets[index].from = from == POLL_FROM_NEXT ? POLL_FROM_NEXT : POLL_FROM_OFFSET;
    gather->targets[index].value = reader_u64(body);
}

void handle_grouped_fetch(struct request *request)
{
    struct broker_gather *gather = &request->gather;
    struct reader *body = &request->body;
    struct timers timers = read_head(request);
    check_timers(body, timers, true);
    gather->count_min = reader_u32(body);
    gather->count_max = reader_u32(body);
    gather->bytes_max = read_bytes_max(body);
    gather->fetch.poll.auto_commit = reader_flag(body);
    make_targets(request, reader_u32(body));
    for (size_t i = 0; i < gather->fetch.entry_count && !body->failed; i++) {
        struct gather_target *target = &gather->targets[i];
        read_start(body, gather, i);
        target->bytes_max = read_bytes_max(body);
        reader_require(body, target->bytes_max <= gather->bytes_max);
        target->fence.incarnation = required_incarnation(reader_u64(body));
        target->fence.owner_generation = reader_u64(body);
    }
    begin(request, timers);
}

void handle_await_messages(struct request *request)
{
    struct broker_gather *gather = &request->gather;
    struct timers timers = read_head(request);
    check_timers(&request->body, timers, timers.wait_us > 0);
    gather->only_counts = true;
    make_targets(request, reader_u32(&request->body));
    for (size_t i = 0; i < gather->fetch.entry_count && !request->body.failed; i++)
        read_start(&request->body, gather, i);
    begin(request, timers);
}
