/* Where each bucket is read from: its stored position, or else a start that is stored first. */
#include <inttypes.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

enum { EDGE_EARLIEST = 0, EDGE_LATEST = 1, EDGE_BY_TIME = 2 };

enum { BUCKETS_PER_QUESTION = 256 };

struct split_name {
    char text[2048];
};

/* Fluss allows neither separator in a name. */
static struct split_name split_name(const struct fluss *fluss, const char *partition,
                                    const char *last)
{
    struct split_name name;
    (void)snprintf(name.text, sizeof name.text, "%s.%s/%.1024s%s%s", fluss->settings->database,
                   fluss->settings->table, partition, partition[0] != '\0' ? "/" : "", last);
    return name;
}

static enum hr_status decode_stored(struct bytes stored, struct fluss_position *out,
                                    struct hr_error *err)
{
    if (fluss_position_decode(stored, out))
        return HR_OK;
    return error_set(err, HR_UNSUPPORTED,
                     "the stored position is of a later version, or of another kind of source");
}

enum hr_status starts_recall_first_run(struct fluss *fluss, int64_t last_partition_id,
                                       struct hr_error *err)
{
    fluss->first_run =
        (struct fluss_position){.table = fluss->identity, .partition_id = last_partition_id};
    if (fluss->settings->start == FLUSS_START_EARLIEST || connector_is_checking(fluss->connector))
        return HR_OK;
    struct split_name name = split_name(fluss, "", "first-run");
    struct split_spec spec = {.name = name.text, .partitions = fluss->table->bucket_count};
    struct split *split;
    enum hr_status status = split_open(fluss->connector, &spec, &split, err);
    if (status != HR_OK)
        return status;
    if (split_position(split).size > 0) {
        status = decode_stored(split_position(split), &fluss->first_run, err);
    } else {
        uint8_t encoded[FLUSS_POSITION_SIZE];
        status = split_advance(split, fluss_position_encode(&fluss->first_run, encoded), 0, err);
        if (status == HR_OK)
            status = source_commit(fluss->connector, err);
    }
    split_close(split);
    return status;
}

/* The top bit keeps an id from being zero. */
static uint64_t id_high_of(const struct bucket *bucket)
{
    uint8_t key[28];
    store_u64(key, (uint64_t)bucket->position.table.table_id);
    store_u64(key + 8, (uint64_t)bucket->position.table.created_ms);
    store_u64(key + 16, (uint64_t)bucket->position.partition_id);
    store_u32(key + 24, bucket->number);
    return checksum(key, sizeof key) | UINT64_C(1) << 63;
}

static enum hr_status take_first_start(struct fluss *fluss, struct bucket *bucket,
                                       struct hr_error *err)
{
    bool is_later = !fluss_identity_equal(fluss->first_run.table, fluss->identity) ||
                    bucket->partition->id > fluss->first_run.partition_id;
    enum fluss_start start = is_later ? FLUSS_START_EARLIEST : fluss->settings->start;
    if (start == FLUSS_START_NUMBER)
        return bucket_advance(bucket, fluss->settings->start_number, err);
    bucket->need = start == FLUSS_START_LATEST ? NEEDS_LATEST : NEEDS_EARLIEST;
    return HR_OK;
}

static void take_stored(struct fluss *fluss, struct bucket *bucket,
                        const struct fluss_position *stored)
{
    bool is_same_table = fluss_identity_equal(stored->table, fluss->identity);
    if (is_same_table && stored->partition_id == bucket->partition->id) {
        bucket->position = *stored;
        return;
    }
    connector_report_gap(fluss->connector, 0,
                         "%s: the %s was dropped and created again. What the old one held from "
                         "offset %" PRIu64 " on is lost, and the new one is read from its start",
                         bucket_name(bucket).text, is_same_table ? "partition" : "table",
                         stored->offset);
    bucket->position.restarts = (uint16_t)(stored->restarts + 1);
    bucket->need = NEEDS_EARLIEST;
}

enum hr_status starts_open_bucket(struct fluss *fluss, struct bucket *bucket, struct hr_error *err)
{
    bucket->position =
        (struct fluss_position){.table = fluss->identity, .partition_id = bucket->partition->id};
    bucket->id_high = id_high_of(bucket);
    if (connector_is_checking(fluss->connector))
        return take_first_start(fluss, bucket, err);

    char number[16];
    (void)snprintf(number, sizeof number, "%u", bucket->number);
    struct split_name name = split_name(fluss, bucket->partition->name, number);
    struct split_spec spec = {.name = name.text,
                              .context = bucket,
                              .incarnation = bucket->id_high,
                              .partition = bucket->number,
                              .partitions = fluss->table->bucket_count};
    enum hr_status status = split_open(fluss->connector, &spec, &bucket->split, err);
    if (status != HR_OK)
        return status;
    if (split_position(bucket->split).size == 0)
        return take_first_start(fluss, bucket, err);
    struct fluss_position stored;
    status = decode_stored(split_position(bucket->split), &stored, err);
    if (status == HR_OK)
        take_stored(fluss, bucket, &stored);
    else
        error_prefix(err, "%s", bucket_name(bucket).text);
    return status;
}

static void hold_back(struct fluss *fluss, struct bucket *bucket, const char *reason)
{
    struct hr_error cause;
    error_format(&cause, HR_SERVER_ERROR, "%s", reason);
    bucket_fail(fluss, bucket, &cause);
}

/* An edge lies between two batches, and nothing more is known of the first. */
static enum hr_status move_to_edge(struct bucket *bucket, uint64_t edge, struct hr_error *err)
{
    bucket->position.last = (struct fluss_mark){.end_offset = edge};
    return bucket_advance(bucket, edge, err);
}

static enum hr_status take_range(struct fluss *fluss, struct bucket *bucket, uint64_t earliest,
                                 struct hr_error *err)
{
    uint64_t offset = bucket->position.offset;
    if (earliest < offset && bucket->position.last.time_ms > 0) {
        bucket->need = NEEDS_FORK;
        return HR_OK;
    }
    if (earliest < offset || (earliest == offset && !bucket->is_checking)) {
        hold_back(fluss, bucket, "the offset is not in Fluss's log, which has yet to reach it");
        return HR_OK;
    }
    if (earliest > offset)
        connector_report_gap(fluss->connector, earliest - offset,
                             "%s: offsets %" PRIu64 " to %" PRIu64
                             " expired in Fluss before they were read",
                             bucket_name(bucket).text, offset, earliest - 1);
    return move_to_edge(bucket, earliest, err);
}

static enum hr_status take_fork(struct fluss *fluss, struct bucket *bucket, uint64_t fork,
                                struct hr_error *err)
{
    uint64_t offset = bucket->position.offset;
    if (fork >= offset) { /* the times tell of no loss, so they are not compared again */
        bucket->position.last = (struct fluss_mark){0};
        return HR_OK;
    }
    connector_report_gap(fluss->connector, 0,
                         "%s: Fluss has lost offsets %" PRIu64 " to %" PRIu64
                         ", which were passed; the rows that take their place are read too",
                         bucket_name(bucket).text, fork, offset - 1);
    bucket->position.restarts++;
    bucket->position.last =
        (struct fluss_mark){.end_offset = fork, .time_ms = bucket->position.last.time_ms};
    return bucket_advance(bucket, fork, err);
}

static enum hr_status take_edge(struct fluss *fluss, struct bucket *bucket, uint64_t edge,
                                struct hr_error *err)
{
    enum bucket_need need = bucket->need;
    bucket->need = NEEDS_NOTHING;
    if (need == NEEDS_RANGE)
        return take_range(fluss, bucket, edge, err);
    return need == NEEDS_FORK ? take_fork(fluss, bucket, edge, err)
                              : move_to_edge(bucket, edge, err);
}

static int32_t edge_of(const struct bucket *bucket)
{
    if (bucket->need == NEEDS_FORK)
        return EDGE_BY_TIME;
    return bucket->need == NEEDS_LATEST ? EDGE_LATEST : EDGE_EARLIEST;
}

static bool is_asking(const struct bucket *bucket, const struct fluss_server *server,
                      uint64_t now_us)
{
    return bucket->leader == server && bucket->need != NEEDS_NOTHING && bucket->retry_us <= now_us;
}

static enum hr_status take_edges(struct fluss *fluss, struct partition *partition,
                                 const Pb__OffsetsRequest *request, const Pb__OffsetsReply *reply,
                                 struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < request->n_buckets; i++) {
        struct bucket *bucket = &partition->buckets[request->buckets[i]];
        const Pb__BucketOffset *answer = NULL;
        for (size_t at = 0; answer == NULL && at < reply->n_buckets; at++)
            answer = reply->buckets[at]->bucket == request->buckets[i] ? reply->buckets[at] : NULL;
        if (answer != NULL && answer->error_code != 0)
            bucket_refused(fluss, bucket, answer->error_code, answer->error_message);
        else if (answer == NULL || !answer->has_offset || answer->offset < 0)
            hold_back(fluss, bucket, "Fluss's reply leaves the bucket out");
        else
            status = take_edge(fluss, bucket, (uint64_t)answer->offset, err);
    }
    return status;
}

/* Asks for `first`, and with it for those after it that have the same question. */
static enum hr_status ask_edges(struct fluss *fluss, struct fluss_server *server,
                                const struct bucket *first, uint64_t now_us, struct hr_error *err)
{
    struct partition *partition = first->partition;
    int32_t numbers[BUCKETS_PER_QUESTION];
    Pb__OffsetsRequest request = PB__OFFSETS_REQUEST__INIT;
    request.follower = -1;
    request.edge = edge_of(first);
    request.table_id = fluss->identity.table_id;
    request.has_partition_id = fluss->table->is_partitioned;
    request.partition_id = partition->id;
    request.has_time_ms = request.edge == EDGE_BY_TIME;
    request.time_ms = (int64_t)(first->position.last.time_ms + 1);
    request.buckets = numbers;
    size_t most = request.has_time_ms ? 1 : BUCKETS_PER_QUESTION;
    for (uint32_t i = first->number; i < fluss->table->bucket_count && request.n_buckets < most;
         i++) {
        const struct bucket *bucket = &partition->buckets[i];
        if (is_asking(bucket, server, now_us) && edge_of(bucket) == request.edge)
            numbers[request.n_buckets++] = (int32_t)i;
    }
    void *reply = NULL;
    struct hr_error cause;
    if (fluss_link_call(&server->link, FLUSS_CALL_OFFSETS, &request.base, &reply, &cause) !=
        HR_OK) {
        for (size_t i = 0; i < request.n_buckets; i++)
            bucket_stumble(fluss, &partition->buckets[numbers[i]], &cause);
        return HR_OK;
    }
    enum hr_status status = take_edges(fluss, partition, &request, reply, err);
    arena_free(reply);
    return status;
}

enum hr_status starts_resolve(struct fluss *fluss, struct fluss_server *server,
                              struct hr_error *err)
{
    enum hr_status status = HR_OK;
    uint64_t now_us = clock_steady_us();
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        const struct bucket *bucket = bucket_at(fluss, i);
        while (status == HR_OK && server->link.is_open && is_asking(bucket, server, now_us))
            status = ask_edges(fluss, server, bucket, now_us, err);
    }
    if (status == HR_OK && !connector_is_checking(fluss->connector))
        status = source_commit(fluss->connector, err);
    return status;
}
