#include "log/ends.h"

#include <stdlib.h>

#include "log/internal.h"

enum { ROW_BYTES = 16 }; /* a log's id, and its end */

static int compare_ids(const void *left, const void *right)
{
    return (load_u64(left) > load_u64(right)) - (load_u64(left) < load_u64(right));
}

enum hr_status ends_load(struct store *store, struct hr_error *err)
{
    const struct store_config *config = &store->config;
    enum hr_status status = layout_read_ends(config->disk, config->cluster, &store->ends, err);
    if (status != HR_OK)
        buffer_free(&store->ends);
    if (status == HR_OK || status == HR_NOT_FOUND)
        return HR_OK;
    if (status == HR_UNSUPPORTED || status == HR_NO_MEMORY)
        return status;
    logger_warn(config->logger, LAYOUT_ENDS_NAME " is %s; the next stop writes it anew",
                status == HR_DAMAGED ? "unsound" : "unreadable");
    return status == HR_DAMAGED ? ends_forget(store, err) : HR_OK;
}

enum hr_status ends_check(struct store *store, uint64_t next_log_id, struct hr_error *err)
{
    struct bytes rows = buffer_bytes(&store->ends);
    bool is_ahead =
        rows.size >= ROW_BYTES && load_u64(rows.data + rows.size - ROW_BYTES) >= next_log_id;
    return is_ahead ? ends_forget(store, err) : HR_OK;
}

enum hr_status ends_forget(struct store *store, struct hr_error *err)
{
    buffer_free(&store->ends);
    enum hr_status status = disk_remove(store->config.disk, LAYOUT_ENDS_NAME, err);
    return status == HR_OK ? disk_sync_dir(store->config.disk, ".", err) : status;
}

uint64_t ends_find(const struct store *store, uint64_t log_id)
{
    uint8_t key[sizeof log_id];
    store_u64(key, log_id);
    size_t count = store->ends.size / ROW_BYTES;
    const uint8_t *row =
        count > 0 ? bsearch(key, store->ends.data, count, ROW_BYTES, compare_ids) : NULL;
    uint64_t end = row != NULL ? load_u64(row + sizeof log_id) : 0;
    return end <= LOG_END_MAX ? end : 0;
}

void ends_add(struct buffer *rows, struct log *log)
{
    struct log_state state = log_state(log);
    uint64_t end = state.offline ? ends_find(log->store, log->config.id) : state.durable;
    if (end == 0)
        return;
    buffer_put_u64(rows, log->config.id);
    buffer_put_u64(rows, end);
}

void ends_save(struct store *store, struct buffer *rows)
{
    const struct store_config *config = &store->config;
    struct hr_error err;
    enum hr_status status = rows->failed ? error_no_memory(&err) : HR_OK;
    if (status == HR_OK && rows->size > 0)
        qsort(rows->data, rows->size / ROW_BYTES, ROW_BYTES, compare_ids);
    if (status == HR_OK && !bytes_equal(buffer_bytes(rows), buffer_bytes(&store->ends)))
        status = layout_write_ends(config->disk, config->cluster, buffer_bytes(rows), &err);
    if (status != HR_OK)
        logger_info(config->logger, "the logs' ends are not noted: %s", err.message);
    buffer_free(rows);
}
