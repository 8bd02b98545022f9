/* One fetch is in flight to each leader, for all of its buckets that are ready.
 *
 * Fluss fills a reply in an order of its own, and promises a whole batch only to the first bucket
 * that has any. Those that went short are asked for next without the others, so each gets its turn.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

/* The highest that a leader has among its buckets goes alone. */
enum turn { NOT_NOW, WITH_ALL, WITH_THE_STARVED, ALONE };

static bool is_due(const struct bucket *bucket, const struct fluss_server *server, uint64_t now_us)
{
    return bucket->leader == server && bucket->asked == NULL && bucket->tiered == NULL &&
           bucket->retry_us <= now_us;
}

static enum turn turn_of(const struct bucket *bucket, const struct fluss_server *server,
                         uint64_t now_us)
{
    if (!is_due(bucket, server, now_us) || bucket->need != NEEDS_NOTHING)
        return NOT_NOW;
    if (bucket->is_suspect)
        return ALONE;
    return bucket->is_starved ? WITH_THE_STARVED : WITH_ALL;
}

static void abandon_fetch(struct fluss *fluss, struct fluss_server *server,
                          const struct hr_error *cause)
{
    server->is_fetching = false;
    size_t asked = 0;
    for (size_t i = 0; i < bucket_count(fluss); i++)
        asked += bucket_at(fluss, i)->asked == server;
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (bucket->asked != server)
            continue;
        bucket->asked = NULL;
        bucket->is_suspect = cause->status == HR_TOO_LARGE;
        if (bucket->is_suspect && asked > 1)
            continue;
        if (cause->status == HR_DISCONNECTED || cause->status == HR_TIMEOUT)
            bucket_stumble(fluss, bucket, cause);
        else
            bucket_fail(fluss, bucket, cause);
    }
}

/* Marks the buckets to ask for, and returns how many. */
static size_t choose_buckets(struct fluss *fluss, struct fluss_server *server, enum turn *out)
{
    uint64_t now_us = clock_steady_us();
    enum turn turn = WITH_ALL;
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        enum turn wanted = turn_of(bucket_at(fluss, i), server, now_us);
        turn = MAX(turn, wanted);
    }
    size_t count = 0;
    server->is_projected = fluss->selection->count > 0 && fluss->table->format == FLUSS_ARROW;
    for (size_t i = 0; i < bucket_count(fluss) && (turn != ALONE || count == 0); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (turn_of(bucket, server, now_us) == turn) {
            bucket->asked = server;
            server->is_projected &= !bucket->wants_all_columns;
            count++;
        }
    }
    *out = turn;
    return count;
}

/* `latest` has read no batch to know the log again by, so the probe takes the one before it. */
static bool wants_last_batch(const struct fluss *fluss, const struct bucket *bucket,
                             const struct fluss_server *server, bool is_probe)
{
    bool is_known = bucket->position.last.time_ms > 0;
    if (bucket->position.offset == 0)
        return false;
    if (is_probe)
        return !is_known && fluss->settings->start == FLUSS_START_LATEST;
    return is_known && bucket->checked_link != server->link.serial;
}

static enum hr_status send_request(struct fluss *fluss, struct fluss_server *server, size_t count,
                                   bool is_probe, uint64_t wait_us, struct hr_error *err)
{
    struct arena arena = {0};
    Pb__BucketFetch *entries = arena_allocate(&arena, count * sizeof *entries);
    Pb__TableFetch table = PB__TABLE_FETCH__INIT, *tables = &table;
    table.table_id = fluss->identity.table_id;
    table.projected = server->is_projected;
    table.columns = fluss->selection->positions;
    table.n_columns = server->is_projected ? fluss->selection->count : 0;
    table.buckets = arena_allocate(&arena, count * sizeof(Pb__BucketFetch *));
    for (size_t i = 0; !arena.failed && i < bucket_count(fluss); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (bucket->asked != server)
            continue;
        bucket->is_checking = wants_last_batch(fluss, bucket, server, is_probe);
        Pb__BucketFetch *entry = &entries[table.n_buckets];
        table.buckets[table.n_buckets++] = entry;
        pb__bucket_fetch__init(entry);
        entry->has_partition_id = fluss->table->is_partitioned;
        entry->partition_id = bucket->partition->id;
        entry->bucket = (int32_t)bucket->number;
        entry->offset = (int64_t)bucket->position.offset - bucket->is_checking;
        entry->max_bytes = is_probe ? FLUSS_BATCH_HEADER_SIZE_MAX : FLUSS_BUCKET_FETCH_SIZE;
    }
    Pb__FetchRequest request = PB__FETCH_REQUEST__INIT;
    request.follower = -1;
    /* A probe's one whole batch must leave room for the headers of the others. */
    request.max_bytes = is_probe ? INT32_MAX : FLUSS_FETCH_SIZE;
    request.tables = &tables;
    request.n_tables = 1;
    request.has_max_wait_ms = request.has_min_bytes = true;
    request.max_wait_ms = (int32_t)(wait_us / MILLISECOND_US);
    request.min_bytes = 1;
    enum hr_status status =
        arena.failed ? error_no_memory(err)
                     : fluss_link_send(&server->link, FLUSS_CALL_FETCH, &request.base, err);
    arena_free(arena.any);
    return status;
}

/* False if it has no bucket that is due, or cannot be reached. */
static bool prepare(struct fluss *fluss, struct fluss_server *server, bool *has_needs,
                    struct hr_error *cause)
{
    uint64_t now_us = clock_steady_us();
    bool has_work = false;
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        const struct bucket *bucket = bucket_at(fluss, i);
        if (is_due(bucket, server, now_us)) {
            has_work = true;
            *has_needs |= bucket->need != NEEDS_NOTHING;
        }
    }
    if (!has_work || (server->link.is_open && strcmp(server->link.address, server->address) == 0))
        return has_work;
    struct bytes address = bytes_of_text(server->address);
    if (fluss_link_open(&server->link, &fluss->cluster.wire, address, cause) == HR_OK)
        return true;
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (!is_due(bucket, server, now_us))
            continue;
        bucket_stumble(fluss, bucket, cause);
        /* The others are read for as long as they had to wait for this attempt. */
        bucket->retry_us += clock_steady_us() - now_us;
    }
    return false;
}

/* `cause` is set if the server cannot be reached. */
static enum hr_status begin_fetch(struct fluss *fluss, struct fluss_server *server, bool is_probe,
                                  struct hr_error *cause, struct hr_error *err)
{
    bool has_needs = false;
    if (!prepare(fluss, server, &has_needs, cause))
        return HR_OK;
    enum hr_status status = has_needs ? starts_resolve(fluss, server, err) : HR_OK;
    if (status != HR_OK || !server->link.is_open)
        return status;
    enum turn turn;
    size_t count = choose_buckets(fluss, server, &turn);
    server->is_projected &= !is_probe; /* Fluss projects only whole batches */
    if (count == 0)
        return HR_OK;
    uint64_t wait_us = turn == WITH_ALL && !is_probe ? fluss->settings->poll_interval_us : 0;
    server->is_fetching = true;
    server->deadline_us = clock_steady_us() + wait_us + fluss->settings->poll_timeout_us;
    if (send_request(fluss, server, count, is_probe, wait_us, cause) != HR_OK)
        abandon_fetch(fluss, server, cause);
    return HR_OK;
}

/* NULL for an answer that was not asked for, or has been given. */
static struct bucket *claim_bucket(const struct fluss *fluss, const struct fluss_server *server,
                                   const Pb__BucketRecords *answer)
{
    int64_t partition_id = answer->has_partition_id ? answer->partition_id : FLUSS_NO_PARTITION_ID;
    struct bucket *bucket = partitions_find_bucket(fluss, partition_id, answer->bucket);
    if (bucket == NULL || bucket->asked != server)
        return NULL;
    bucket->asked = NULL;
    return bucket;
}

static struct bytes records_of(const Pb__BucketRecords *answer)
{
    return (struct bytes){answer->records.data, answer->records.len};
}

/* The bucket has more, but got no whole batch. */
static void go_short(struct fluss *fluss, struct bucket *bucket, struct bytes records,
                     bool is_projected, bool was_crowded_out)
{
    struct hr_error cause;
    if (was_crowded_out) {
        bucket->is_starved = true;
    } else if (records.size > 0) {
        error_format(&cause, HR_DAMAGED, "a batch is cut short: %zu of its %" PRIu64 " bytes came",
                     records.size, fluss_batch_size(records));
        bucket_fail(fluss, bucket, &cause);
    } else if (is_projected) { /* a projection that outgrows the request is not sent */
        bucket->wants_all_columns = bucket->is_starved = true;
    } else {
        error_format(&cause, HR_SERVER_ERROR,
                     "Fluss sends no rows, though the log goes on to offset %" PRIu64
                     "; rows that only its data lake still holds cannot be read",
                     bucket->end_offset);
        bucket_stumble(fluss, bucket, &cause);
    }
}

static enum hr_status take_answer(struct fluss *fluss, const struct fluss_server *server,
                                  struct bucket *bucket, const Pb__BucketRecords *answer,
                                  bool has_batches, struct hr_error *err)
{
    bool is_projected = server->is_projected;
    bucket->is_starved = bucket->is_suspect = false;
    if (answer->error_code == FLUSS_OUT_OF_RANGE)
        bucket_out_of_range(bucket);
    else if (answer->error_code == FLUSS_BAD_PROJECTION && is_projected)
        bucket->wants_all_columns = true; /* its schema is older than one of the columns */
    else if (answer->error_code != 0)
        bucket_refused(fluss, bucket, answer->error_code, answer->error_message);
    bucket->was_out_of_range = answer->error_code == FLUSS_OUT_OF_RANGE;
    if (answer->error_code != 0)
        return HR_OK;
    bucket->end_offset = (uint64_t)MAX(answer->high_watermark, 0);
    bucket_update_lag(bucket);
    if (answer->tiered != NULL) { /* which no crash takes back */
        bool was_checking = bucket->is_checking;
        bucket->checked_link = server->link.serial;
        bucket->is_checking = false;
        return was_checking ? HR_OK : tiered_begin(fluss, bucket, answer->tiered, err);
    }

    uint64_t before = bucket->position.offset;
    struct bytes records = records_of(answer);
    struct published published;
    enum hr_status status = publish_batches(fluss, bucket, records, is_projected, &published, err);
    if (status != HR_OK || published.is_stuck)
        return status;
    if (bucket->position.offset > before || (bucket->is_checking && published.size > 0)) {
        bucket->checked_link = server->link.serial;
        bucket_recover(fluss, bucket);
    } else if (records.size == 0 && bucket->end_offset <= before - bucket->is_checking) {
        bucket_recover(fluss, bucket);
    } else if (published.size > 0) {
        struct hr_error cause;
        error_format(&cause, HR_DAMAGED, "Fluss sends only batches that end before the offset");
        bucket_fail(fluss, bucket, &cause);
    } else {
        go_short(fluss, bucket, records, is_projected, has_batches);
    }
    return HR_OK;
}

static enum hr_status take_mark(struct bucket *bucket, struct bytes records, struct hr_error *err)
{
    struct fluss_mark mark;
    if (!fluss_batch_mark(records, &mark) || mark.end_offset != bucket->position.offset)
        return HR_OK;
    bucket->position.last = mark;
    return bucket_advance(bucket, mark.end_offset, err);
}

/* Of faults, it only looks for what no retry will cure. The reads that follow meet all again. */
static enum hr_status probe_answer(struct fluss *fluss, struct bucket *bucket,
                                   const Pb__BucketRecords *answer, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    if (answer->error_code == FLUSS_DENIED)
        status = fluss_refusal(answer->error_code, answer->error_message, err);
    else if (bucket->is_checking)
        return take_mark(bucket, records_of(answer), err);
    else if (answer->tiered != NULL)
        status = tiered_check_directory(answer->tiered->directory, err);
    if (status == HR_OK)
        return HR_OK;
    bucket_blame(bucket, err);
    if (status == HR_UNSUPPORTED && connector_is_checking(fluss->connector))
        error_prefix(err, "from starting_offset");
    return status;
}

static enum hr_status take_answers(struct fluss *fluss, const struct fluss_server *server,
                                   const Pb__TableRecords *table, bool is_probe,
                                   struct hr_error *err)
{
    bool has_batches = false;
    for (size_t i = 0; i < table->n_buckets; i++) {
        struct bytes records = records_of(table->buckets[i]);
        has_batches |= fluss_batch_size(records) <= records.size;
    }
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < table->n_buckets; i++) {
        const Pb__BucketRecords *answer = table->buckets[i];
        struct bucket *bucket = claim_bucket(fluss, server, answer);
        if (bucket != NULL && is_probe)
            status = probe_answer(fluss, bucket, answer, err);
        else if (bucket != NULL)
            status = take_answer(fluss, server, bucket, answer, has_batches, err);
    }
    return status;
}

static enum hr_status end_fetch(struct fluss *fluss, struct fluss_server *server, bool is_probe,
                                struct hr_error *err)
{
    struct hr_error cause;
    void *unpacked = NULL;
    enum hr_status status = HR_OK;
    if (fluss_link_receive(&server->link, &unpacked, &cause) == HR_OK) {
        const Pb__FetchReply *reply = unpacked;
        for (size_t i = 0; status == HR_OK && i < reply->n_tables; i++) {
            if (reply->tables[i]->table_id == fluss->identity.table_id)
                status = take_answers(fluss, server, reply->tables[i], is_probe, err);
        }
        arena_free(reply);
        error_format(&cause, HR_MALFORMED, "Fluss's reply leaves the bucket out");
    }
    if (status == HR_OK)
        abandon_fetch(fluss, server, &cause);
    return status;
}

enum hr_status fetch_probe(struct fluss *fluss, struct hr_error *err)
{
    for (size_t i = 0; i < fluss->cluster.server_count; i++) {
        struct fluss_server *server = fluss->cluster.servers[i];
        struct hr_error cause = {0};
        enum hr_status status = begin_fetch(fluss, server, true, &cause, err);
        if (status == HR_OK && server->is_fetching)
            status = end_fetch(fluss, server, true, err);
        if (status != HR_OK)
            return status;
        if (cause.status == HR_BAD_CREDENTIALS ||
            (cause.status != HR_OK && connector_is_checking(fluss->connector)))
            return error_set(err, cause.status, "%s", cause.message);
    }
    /* "Running" must mean that nothing written from now on can be missed. */
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        const struct bucket *bucket = bucket_at(fluss, i);
        if (bucket->need == NEEDS_LATEST)
            return error_set(err, HR_SERVER_ERROR, "%s: no leader has told its latest offset",
                             bucket_name(bucket).text);
    }
    return connector_is_checking(fluss->connector) ? HR_OK : source_commit(fluss->connector, err);
}

enum hr_status fetch_round(struct fluss *fluss, int wait_ms, struct hr_error *err)
{
    struct pollfd watches[FLUSS_SERVERS_MAX];
    size_t count = fluss->cluster.server_count;
    struct hr_error cause;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        struct fluss_server *server = fluss->cluster.servers[i];
        if (!server->is_fetching)
            status = begin_fetch(fluss, server, false, &cause, err);
        watches[i] = (struct pollfd){server->is_fetching ? server->link.fd : -1, POLLIN, 0};
    }
    if (status != HR_OK || poll(watches, count, wait_ms) < 0)
        return status;
    uint64_t now_us = clock_steady_us();
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        struct fluss_server *server = fluss->cluster.servers[i];
        if (watches[i].revents != 0) {
            status = end_fetch(fluss, server, false, err);
        } else if (server->is_fetching && now_us >= server->deadline_us) {
            fluss_link_close(&server->link);
            error_format(&cause, HR_TIMEOUT, "Fluss at %s: no answer within poll_timeout",
                         server->link.address);
            abandon_fetch(fluss, server, &cause);
        }
    }
    return status;
}
