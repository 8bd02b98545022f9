/* Where each bucket is read from: its stored position, or else a start that is stored first. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

enum { EDGE_EARLIEST = 0, EDGE_LATEST = 1 };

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
    bucket->position.recreations = (uint16_t)(stored->recreations + 1);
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

static enum hr_status take_edge(struct fluss *fluss, struct bucket *bucket, uint64_t edge,
                                struct hr_error *err)
{
    bool is_start = bucket->need != NEEDS_RANGE;
    uint64_t offset = bucket->position.offset;
    bucket->need = NEEDS_NOTHING;
    if (!is_start && edge <= offset) {
        struct hr_error cause;
        error_format(&cause, HR_SERVER_ERROR,
                     "the offset is not in Fluss's log: the log has not reached it, or has lost "
                     "rows that it once held");
        bucket_fail(fluss, bucket, &cause);
        return HR_OK;
    }
    if (!is_start)
        connector_report_gap(fluss->connector, edge - offset,
                             "%s: offsets %" PRIu64 " to %" PRIu64
                             " expired in Fluss before they were read",
                             bucket_name(bucket).text, offset, edge - 1);
    return bucket_advance(bucket, edge, err);
}

static bool is_asking(const struct bucket *bucket, const struct fluss_server *server, int32_t edge,
                      uint64_t now_us)
{
    return bucket->leader == server && bucket->need != NEEDS_NOTHING &&
           (bucket->need == NEEDS_LATEST) == (edge == EDGE_LATEST) && bucket->retry_us <= now_us;
}

static enum hr_status take_edges(struct fluss *fluss, const struct fluss_server *server,
                                 const Pb__OffsetsRequest *request, const Pb__OffsetsReply *reply,
                                 struct hr_error *err)
{
    enum hr_status status = HR_OK;
    uint64_t now_us = clock_steady_us();
    for (size_t i = 0; status == HR_OK && i < reply->n_buckets; i++) {
        const Pb__BucketOffset *answer = reply->buckets[i];
        struct bucket *bucket =
            partitions_find_bucket(fluss, request->partition_id, answer->bucket);
        if (bucket == NULL || !is_asking(bucket, server, request->edge, now_us))
            continue;
        if (answer->error_code != 0 || !answer->has_offset || answer->offset < 0)
            bucket_refused(fluss, bucket, answer->error_code, answer->error_message);
        else
            status = take_edge(fluss, bucket, (uint64_t)answer->offset, err);
    }
    return status;
}

/* `numbers` has room for every bucket of the partition. */
static enum hr_status ask_edges(struct fluss *fluss, struct fluss_server *server,
                                struct partition *partition, int32_t edge, int32_t *numbers,
                                bool *has_asked, struct hr_error *err)
{
    Pb__OffsetsRequest request = PB__OFFSETS_REQUEST__INIT;
    request.follower = -1;
    request.edge = edge;
    request.table_id = fluss->identity.table_id;
    request.has_partition_id = fluss->table->is_partitioned;
    request.partition_id = partition->id;
    request.buckets = numbers;
    uint64_t now_us = clock_steady_us();
    for (uint32_t i = 0; i < fluss->table->bucket_count; i++) {
        if (is_asking(&partition->buckets[i], server, edge, now_us))
            numbers[request.n_buckets++] = (int32_t)i;
    }
    if (request.n_buckets == 0 || !server->link.is_open)
        return HR_OK;
    *has_asked = true;

    void *reply = NULL;
    struct hr_error cause;
    enum hr_status status = HR_OK;
    if (fluss_link_call(&server->link, FLUSS_CALL_OFFSETS, &request.base, &reply, &cause) ==
        HR_OK) {
        status = take_edges(fluss, server, &request, reply, err);
        error_format(&cause, HR_MALFORMED, "Fluss's reply leaves the bucket out");
    }
    arena_free(reply);
    for (size_t i = 0; status == HR_OK && i < request.n_buckets; i++) {
        if (is_asking(&partition->buckets[numbers[i]], server, edge, now_us))
            bucket_stumble(fluss, &partition->buckets[numbers[i]], &cause);
    }
    return status;
}

enum hr_status starts_resolve(struct fluss *fluss, struct fluss_server *server,
                              struct hr_error *err)
{
    int32_t *numbers = calloc(fluss->table->bucket_count, sizeof *numbers);
    if (numbers == NULL)
        return error_no_memory(err);
    enum hr_status status = HR_OK;
    bool has_asked = false;
    for (size_t i = 0; status == HR_OK && i < fluss->partition_count; i++) {
        struct partition *partition = fluss->partitions[i];
        status = ask_edges(fluss, server, partition, EDGE_EARLIEST, numbers, &has_asked, err);
        if (status == HR_OK)
            status = ask_edges(fluss, server, partition, EDGE_LATEST, numbers, &has_asked, err);
    }
    free(numbers);
    if (status == HR_OK && has_asked && !connector_is_checking(fluss->connector))
        status = source_commit(fluss->connector, err);
    return status;
}
