/* The commands that connectors need: claims, appends with a position, and partitions' extents. */
#include "server/iggy/commands.h"

enum { CLAIM_PREFIX_BYTES = 24 };

static void after_claim(struct broker_call *call)
{
    struct request *request = request_of(call);
    const struct source_claim *claim = &request->claim.claim;
    if (call->status == HR_OK && !request->reply.bytes.failed) {
        uint8_t *prefix = request->reply.bytes.data + IGGY_HEADER_BYTES;
        store_u64(prefix, claim->writer.epoch);
        store_u64(prefix + 8, claim->ticket);
        store_u64(prefix + 16, claim->end);
    }
    request_answer(request, call->status);
}

void handle_claim(struct request *request)
{
    struct reader *body = &request->body;
    struct broker_claim *claim = &request->claim;
    *claim = (struct broker_claim){.call = request->call, .place = request_read_topic(body)};
    claim->partition = reader_u32(body);
    claim->claim.source = reader_sized8(body);
    reader_require(body, name_is_valid(claim->claim.source));
    claim->only_looks = !reader_flag(body);
    claim->claim.writer.epoch = reader_u64(body);
    claim->claim.writer.peer = reader_u64(body);
    if (!request_body_is_sound(request))
        return;
    buffer_put_zeros(&request->reply.bytes, CLAIM_PREFIX_BYTES);
    claim->claim.position = &request->reply.bytes;
    claim->call.done = after_claim;
    broker_claim(claim);
}

void handle_append(struct request *request)
{
    struct reader *body = &request->body;
    struct broker_send *send = &request->send;
    *send = (struct broker_send){.call = request->call, .place = request_read_topic(body)};
    send->partitioning = (struct partitioning){.kind = PARTITIONING_ID, .id = reader_u32(body)};
    struct send_source *source = &send->source;
    source->checkpoint.source = reader_sized8(body);
    source->turn.ticket = reader_u64(body);
    source->turn.sequence = reader_u64(body);
    source->checkpoint.position = reader_sized32(body);
    source->durable = reader_flag(body);
    source->is_copy = reader_flag(body);
    source->end_offset = reader_u64(body);
    send->batch = reader_rest(body);
    size_t size = source->checkpoint.position.size;
    reader_require(body, name_is_valid(source->checkpoint.source) && size <= POSITION_BYTES_MAX);
    reader_require(body, size > 0 || (!source->is_copy && send->batch.size == 0));
    reader_require(body, (source->end_offset > 0) == (source->is_copy && send->batch.size == 0));
    if (request_body_is_sound(request))
        broker_send(send);
}

void show_extents(struct request *request, const struct view *view)
{
    struct buffer *out = &request->reply.bytes;
    const struct topic *topic = view->found.topic;
    buffer_put_u64(out, view->state->head.cluster_id.low);
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        struct log_state state = view_partition_state(topic, id);
        buffer_put_u64(out, state.offline ? 0 : topic->partitions[id].log_id);
        buffer_put_u64(out, state.start);
        buffer_put_u64(out, state.durable);
        buffer_put_u64(out, state.committed);
    }
}

static void after_trim(struct broker_call *call)
{
    struct request *request = request_of(call);
    request_answer(request, request->trim.entry.status);
}

void handle_trim(struct request *request)
{
    struct trim_request *trim = &request->trim;
    trim->lookup =
        (struct broker_lookup){.call = request->call, .entries = &trim->entry, .entry_count = 1};
    trim->entry =
        (struct lookup_entry){.place = request_read_topic(&request->body), .kind = LOOKUP_TRIM};
    trim->entry.partition = reader_u32(&request->body);
    trim->entry.value = (int64_t)reader_u64(&request->body);
    reader_require(&request->body, trim->entry.value >= 0);
    if (!request_body_is_sound(request))
        return;
    trim->lookup.call.done = after_trim;
    broker_lookup(&trim->lookup);
}
