/* ListOffsets, OffsetForLeaderEpoch and DeleteRecords: one question for each partition. */
#include "broker/lookup.h"
#include "server/kafka/apis.h"

enum { LATEST = -1, EARLIEST = -2, MAX_TIMESTAMP = -3, MAX_TIMESTAMP_VERSION = 7 };

struct questions {
    struct broker_lookup lookup;
    struct kafka_request *request;
    struct lookup_entry entries[];
};

/* Answers the request if it returns NULL. */
static struct questions *begin(struct kafka_request *request, const void *in, void *out,
                               size_t result_size, void (*done)(struct broker_call *call))
{
    size_t count = kafka_mirror_topics(request, in, out, result_size);
    struct questions *questions =
        kafka_allocate(request, 1, sizeof *questions + count * sizeof(struct lookup_entry));
    if (questions == NULL) {
        kafka_answer(request);
        return NULL;
    }
    questions->request = request;
    questions->lookup =
        (struct broker_lookup){.call = kafka_call(request, done), .entries = questions->entries};
    return questions;
}

/* It is left out if its result has an error already. */
static void ask(struct questions *questions, struct bytes topic, int32_t partition, int16_t error,
                enum lookup_kind kind, int64_t value)
{
    questions->entries[questions->lookup.entry_count++] =
        (struct lookup_entry){.place.kafka_name = topic,
                              .partition = (uint32_t)partition,
                              .kind = kind,
                              .value = value,
                              .status = error == KAFKA_NO_ERROR ? HR_OK : HR_CANCELLED};
}

static void note_error(struct kafka_request *request, const struct lookup_entry *entry,
                       int16_t *error)
{
    if (*error == KAFKA_NO_ERROR)
        *error = kafka_error(request, entry->status);
}

static void after_list_offsets(struct broker_call *call)
{
    struct questions *questions = CONTAINER_OF(call, struct questions, lookup.call);
    struct kafka_list_offsets_response *out = questions->request->out;
    const struct lookup_entry *entry = questions->entries;
    for (size_t t = 0; t < out->topics.count; t++) {
        for (size_t p = 0; p < out->topics.items[t].partitions.count; p++, entry++) {
            struct kafka_listed_offset *result = &out->topics.items[t].partitions.items[p];
            note_error(questions->request, entry, &result->error);
            result->index = (int32_t)entry->partition;
            result->timestamp = entry->time_ms;
            result->offset = entry->offset;
            result->leader_epoch = (int32_t)entry->leader_epoch;
        }
    }
    kafka_answer(questions->request);
}

void kafka_list_offsets(struct kafka_request *request)
{
    const struct kafka_list_offsets_request *in = request->in;
    struct kafka_list_offsets_response *out = request->out;
    struct questions *questions = begin(request, &in->topics, &out->topics,
                                        sizeof(struct kafka_listed_offset), after_list_offsets);
    if (questions == NULL)
        return;
    int64_t lowest = request->dialect.version >= MAX_TIMESTAMP_VERSION ? MAX_TIMESTAMP : EARLIEST;
    for (size_t t = 0; t < in->topics.count; t++) {
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++) {
            const struct kafka_offset_query *query = &in->topics.items[t].partitions.items[p];
            int16_t *error = &out->topics.items[t].partitions.items[p].error;
            *error = kafka_check_epoch(request, query->current_leader_epoch);
            if (query->timestamp < lowest)
                *error = KAFKA_UNSUPPORTED_VERSION;
            enum lookup_kind kind = query->timestamp == LATEST     ? LOOKUP_END
                                    : query->timestamp == EARLIEST ? LOOKUP_START
                                    : query->timestamp < 0         ? LOOKUP_LATEST_TIME
                                                                   : LOOKUP_TIME;
            ask(questions, in->topics.items[t].name, query->index, *error, kind, query->timestamp);
        }
    }
    broker_lookup(&questions->lookup);
}

static void after_epoch_ends(struct broker_call *call)
{
    struct questions *questions = CONTAINER_OF(call, struct questions, lookup.call);
    struct kafka_offset_for_leader_epoch_response *out = questions->request->out;
    const struct lookup_entry *entry = questions->entries;
    for (size_t t = 0; t < out->topics.count; t++) {
        for (size_t p = 0; p < out->topics.items[t].partitions.count; p++, entry++) {
            struct kafka_epoch_end *result = &out->topics.items[t].partitions.items[p];
            note_error(questions->request, entry, &result->error);
            result->index = (int32_t)entry->partition;
            result->leader_epoch = (int32_t)entry->leader_epoch;
            result->end_offset = entry->offset;
        }
    }
    kafka_answer(questions->request);
}

void kafka_offset_for_leader_epoch(struct kafka_request *request)
{
    const struct kafka_offset_for_leader_epoch_request *in = request->in;
    struct kafka_offset_for_leader_epoch_response *out = request->out;
    struct questions *questions =
        begin(request, &in->topics, &out->topics, sizeof(struct kafka_epoch_end), after_epoch_ends);
    if (questions == NULL)
        return;
    for (size_t t = 0; t < in->topics.count; t++) {
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++) {
            const struct kafka_epoch_query *query = &in->topics.items[t].partitions.items[p];
            int16_t *error = &out->topics.items[t].partitions.items[p].error;
            *error = kafka_check_epoch(request, query->current_leader_epoch);
            ask(questions, in->topics.items[t].name, query->index, *error, LOOKUP_EPOCH_END,
                query->leader_epoch);
        }
    }
    broker_lookup(&questions->lookup);
}

static void after_trims(struct broker_call *call)
{
    struct questions *questions = CONTAINER_OF(call, struct questions, lookup.call);
    struct kafka_delete_records_response *out = questions->request->out;
    const struct lookup_entry *entry = questions->entries;
    for (size_t t = 0; t < out->topics.count; t++)
        for (size_t p = 0; p < out->topics.items[t].partitions.count; p++, entry++)
            out->topics.items[t].partitions.items[p] =
                (struct kafka_moved_start){(int32_t)entry->partition, entry->offset,
                                           kafka_error(questions->request, entry->status)};
    kafka_answer(questions->request);
}

void kafka_delete_records(struct kafka_request *request)
{
    const struct kafka_delete_records_request *in = request->in;
    struct kafka_delete_records_response *out = request->out;
    struct questions *questions =
        begin(request, &in->topics, &out->topics, sizeof(struct kafka_moved_start), after_trims);
    if (questions == NULL)
        return;
    for (size_t t = 0; t < in->topics.count; t++) {
        for (size_t p = 0; p < in->topics.items[t].partitions.count; p++) {
            const struct kafka_new_start *start = &in->topics.items[t].partitions.items[p];
            ask(questions, in->topics.items[t].name, start->index, KAFKA_NO_ERROR, LOOKUP_TRIM,
                start->offset);
        }
    }
    broker_lookup(&questions->lookup);
}
