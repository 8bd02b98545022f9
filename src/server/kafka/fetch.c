/* Fetch, without sessions: every request names all its partitions. */
#include "base/clock.h"
#include "broker/read.h"
#include "server/kafka/apis.h"
#include "server/kafka/fetch_encoder.h"

struct fetching {
    struct broker_read read;
    struct kafka_request *request;
    uint64_t deadline_us;
    struct read_entry entries[];
};

static void put_result(struct kafka_request *request, struct read_entry *entry,
                       struct kafka_fetched *out)
{
    out->high_watermark = out->last_stable_offset = out->log_start_offset = -1;
    out->preferred_read_replica = -1;
    if (out->error == KAFKA_NO_ERROR)
        out->error = kafka_error(request, entry->status);
    if (out->error != KAFKA_NO_ERROR)
        return;
    out->high_watermark = out->last_stable_offset = (int64_t)entry->end;
    out->log_start_offset = (int64_t)entry->start;
    out->records = &entry->out;
}

static void after_read(struct broker_call *call)
{
    struct fetching *fetching = CONTAINER_OF(call, struct fetching, read.poll.call);
    struct kafka_request *request = fetching->request;
    struct kafka_fetch_response *out = request->out;
    struct read_entry *entry = fetching->entries;
    for (size_t t = 0; t < out->topics.count; t++)
        for (size_t p = 0; p < out->topics.items[t].partitions.count; p++, entry++)
            put_result(request, entry, &out->topics.items[t].partitions.items[p]);
    kafka_answer(request);
}

static void stop_waiting(struct kafka_request *request)
{
    broker_end_read_wait(&((struct fetching *)request->work)->read);
}

static void release(struct kafka_request *request)
{
    struct fetching *fetching = request->work;
    for (size_t i = 0; i < fetching->read.entry_count; i++)
        output_free(&fetching->entries[i].out);
}

static void on_asleep(struct broker_read *read)
{
    struct fetching *fetching = CONTAINER_OF(read, struct fetching, read);
    kafka_peer_limit_wait(fetching->request, fetching->deadline_us);
}

static void read_entries(struct kafka_request *request, struct read_entry *entry)
{
    const struct kafka_fetch_request *in = request->in;
    struct kafka_fetch_response *out = request->out;
    for (size_t t = 0; t < in->topics.count; t++) {
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++, entry++) {
            const struct kafka_fetch_partition *wanted = &in->topics.items[t].partitions.items[p];
            struct kafka_fetched *result = &out->topics.items[t].partitions.items[p];
            result->index = wanted->index;
            result->error = kafka_check_epoch(request, wanted->current_leader_epoch);
            entry->place.kafka_name = in->topics.items[t].name;
            entry->partition = (uint32_t)wanted->index;
            entry->offset = (uint64_t)wanted->offset;
            entry->bytes_max = (size_t)MAX(wanted->max_bytes, 0);
            entry->status = result->error == KAFKA_NO_ERROR ? HR_OK : HR_FENCED;
        }
    }
}

void kafka_fetch(struct kafka_request *request)
{
    const struct kafka_fetch_request *in = request->in;
    struct kafka_fetch_response *out = request->out;
    struct fetching *fetching = NULL;
    size_t count = 0;
    if (in->session_epoch > 0) {
        out->error = KAFKA_FETCH_SESSION_ID_NOT_FOUND;
    } else {
        count =
            kafka_mirror_topics(request, &in->topics, &out->topics, sizeof(struct kafka_fetched));
        fetching = kafka_allocate(request, 1, sizeof *fetching + count * sizeof(struct read_entry));
    }
    if (fetching == NULL) {
        kafka_answer(request);
        return;
    }
    read_entries(request, fetching->entries);
    struct broker_read *read = &fetching->read;
    read->poll.call = kafka_call(request, after_read);
    read->poll.encode = fetch_encode;
    read->entries = fetching->entries;
    read->entry_count = count;
    read->bytes_min = (size_t)MAX(in->min_bytes, 0);
    read->bytes_max = (size_t)MAX(in->max_bytes, 0);
    read->may_wait = in->max_wait_ms > 0;
    read->asleep = on_asleep;
    fetching->request = request;
    fetching->deadline_us = clock_steady_us() + (uint64_t)MAX(in->max_wait_ms, 0) * MILLISECOND_US;
    request->work = fetching;
    request->stop_waiting = stop_waiting;
    request->release = release;
    broker_read(read);
}
