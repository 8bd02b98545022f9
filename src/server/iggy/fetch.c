/* Our own poll, which covers several partitions and waits for messages. */
#include <stdlib.h>

#include "server/iggy/commands.h"
#include "server/iggy/poll_encoder.h"

enum { FETCH_PREFIX_BYTES = 12, REPLY_BYTES_MAX = 8 * MIB };

static void after_fetch(struct broker_call *call)
{
    struct request *request = request_of(call);
    const struct broker_fetch *fetch = &request->fetch;
    if (call->status == HR_OK && !request->reply.bytes.failed) {
        uint8_t *prefix = request->reply.bytes.data + IGGY_HEADER_BYTES;
        store_u64(prefix, fetch->version);
        store_u32(prefix + 8, fetch->partition_count);
        poll_encode_prefix(&fetch->poll, prefix + FETCH_PREFIX_BYTES);
    }
    free(fetch->entries);
    request_answer(request, call->status);
}

static void resume(struct request *request)
{
    request->fetch.may_wait = request_may_wait(request);
    if (request->peer->base.connection == NULL) {
        request->call.status =
            error_set(&request->call.err, HR_DISCONNECTED, "the client has gone");
        after_fetch(&request->call);
    } else {
        broker_fetch(&request->fetch);
    }
}

static void wake(struct request *request)
{
    broker_wake_fetch(&request->fetch);
}

static enum hr_status read_entries(struct request *request, struct bytes encoded)
{
    struct broker_fetch *fetch = &request->fetch;
    fetch->entry_count = encoded.size / FETCH_ENTRY_BYTES;
    fetch->entries = calloc(fetch->entry_count + 1, sizeof *fetch->entries);
    if (fetch->entries == NULL)
        return error_no_memory(&request->call.err);
    for (size_t i = 0; i < fetch->entry_count; i++) {
        fetch->entries[i].partition = load_u32(encoded.data + i * FETCH_ENTRY_BYTES);
        fetch->entries[i].offset = load_u64(encoded.data + i * FETCH_ENTRY_BYTES + 4);
    }
    return HR_OK;
}

void handle_fetch(struct request *request)
{
    struct broker_fetch *fetch = &request->fetch;
    *fetch = (struct broker_fetch){.poll = {.call = request->call,
                                            .from = POLL_FROM_OFFSET,
                                            .encode = poll_encode,
                                            .out = &request->reply,
                                            .bytes_max = REPLY_BYTES_MAX},
                                   .asleep = request_fetch_asleep,
                                   .woken = request_fetch_woken};
    struct reader *body = &request->body;
    struct seat *seat = &fetch->poll.seat;
    seat->consumer = iggy_read_consumer(body);
    seat->place = request_read_topic(body);
    fetch->known_version = reader_u64(body);
    uint64_t wait_us = reader_u64(body);
    fetch->poll.count_max = reader_u32(body);
    struct bytes entries = reader_rest(body);
    reader_require(body, fetch->poll.count_max > 0 && entries.size % FETCH_ENTRY_BYTES == 0);
    if (!request_body_is_sound(request))
        return;
    enum hr_status status = read_entries(request, entries);
    if (status != HR_OK) {
        request_answer(request, status);
        return;
    }
    buffer_put_zeros(&request->reply.bytes, FETCH_PREFIX_BYTES + POLL_PREFIX_BYTES);
    request->call.done = after_fetch;
    static const struct waiting waiting = {resume, wake};
    request_begin_waiting(request, &waiting, wait_us, 0);
}
