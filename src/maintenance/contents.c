#include "maintenance/contents.h"

#include <inttypes.h>

#include "log/store.h"

static bool has_the_logs(const struct catalog_state *state, const struct manifest *manifest)
{
    size_t count = 0;
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));) {
        for (uint32_t id = 0; id < topic->partition_count; id++, count++) {
            const struct manifest_log *log =
                manifest_find_log(manifest, topic->partitions[id].log_id);
            if (log == NULL || log->partition != id || log->id < FIRST_PARTITION_LOG_ID ||
                log->id >= state->head.next_log_id || !bytes_equal(log->topic, topic->item.name) ||
                !bytes_equal(log->stream, topic->stream->item.name))
                return false;
        }
    }
    return count == map_count(&manifest->logs);
}

enum hr_status contents_load_catalog(struct bytes rows, const struct manifest *manifest,
                                     struct catalog_state *state, struct hr_error *err)
{
    struct reader r = reader_of(rows);
    for (struct row row; txn_next_row(&r, &row);)
        if (row.body.size == 0 || !state_apply(state, &row, NULL))
            return error_set(err, HR_UNSUPPORTED,
                             "a row of kind %d is malformed, or has a newer format",
                             (int)row.key.kind);
    if (r.failed || state->head.op == 0 ||
        state_user(state, (struct reference){.id = ROOT_USER_ID}) == NULL)
        return error_set(err, HR_DAMAGED, "rows are missing");
    if (!has_the_logs(state, manifest))
        return error_set(err, HR_DAMAGED, "its partitions are not those of the backup");
    return HR_OK;
}

bool contents_need_key(const struct catalog_state *state)
{
    for (const struct stream *stream = NULL; (stream = state_next_stream(state, stream)) != NULL;)
        if (stream->wraps.count > 0)
            return true;
    return false;
}

struct batch_walk batch_walk_of(struct bytes batches, const struct catalog_state *state,
                                uint64_t log_id, uint64_t from, uint64_t end)
{
    return (struct batch_walk){.rest = batches,
                               .seed = cluster_seed(state->head.cluster_salt, log_id),
                               .reached = from,
                               .end = end};
}

enum hr_status batch_walk_next(struct batch_walk *walk, struct hr_error *err)
{
    /* Only the first may begin earlier, as a log can start within a batch. */
    uint64_t lowest = walk->envelope.offset_span > 0 ? walk->reached : 0;
    struct envelope *batch = &walk->envelope;
    struct reader r = reader_of(walk->rest);
    uint32_t size = r.left >= ENVELOPE_FIXED_BYTES ? envelope_peek_size(r.next) : 0;
    enum hr_status status = envelope_decode(reader_bytes(&r, size), walk->seed, batch);
    if (status == HR_OK) {
        walk->body = reader_bytes(&r, batch->body_size);
        if (r.failed || checksum(walk->body.data, walk->body.size) != batch->body_checksum ||
            batch->base_offset < lowest || envelope_end_offset(batch) <= walk->reached ||
            envelope_end_offset(batch) > walk->end)
            status = HR_DAMAGED;
        else if (!envelope_is_understood(batch))
            status = HR_UNSUPPORTED;
    }
    if (status != HR_OK)
        return error_set(err, status, "the batch at offset %" PRIu64 " %s", walk->reached,
                         status == HR_DAMAGED ? "is damaged" : "has a newer format");
    walk->rest = reader_rest(&r);
    walk->reached = envelope_end_offset(batch);
    walk->records += batch->record_count;
    return HR_OK;
}

enum hr_status batch_walk_finish(struct batch_walk *walk, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && walk->rest.size > 0)
        status = batch_walk_next(walk, err);
    return status;
}
