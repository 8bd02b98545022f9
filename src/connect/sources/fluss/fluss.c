#include "connect/sources/fluss/fluss.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

enum { IDLE_WAIT_MS = 100 };

static const char metadata_part[] = "metadata";

static enum hr_status check_table_type(const struct fluss *fluss, struct hr_error *err)
{
    bool wants_key = fluss->settings->table_type == FLUSS_PRIMARY_KEY_TABLE;
    if (fluss->table->has_primary_key == wants_key)
        return HR_OK;
    return error_set(err, HR_INVALID_ARGUMENT, "%s",
                     wants_key ? "it has no primary key, but table_type is primary_key"
                               : "it has a primary key, but table_type is log; set it to "
                                 "primary_key to read its changelog");
}

static void warn_of_object_store(const struct fluss *fluss, const char *directory)
{
    struct hr_error reason;
    if (directory != NULL && tiered_check_directory(directory, &reason) != HR_OK)
        connector_log(fluss->connector, LOGGER_WARN,
                      "%s: the connector will fail if it falls behind the local segments",
                      reason.message);
}

static enum hr_status open_table(struct fluss *fluss, struct hr_error *err)
{
    const struct settings_list *columns = &fluss->settings->columns;
    Pb__TableReply *reply;
    enum hr_status status = fluss_cluster_table(&fluss->cluster, &reply, err);
    if (status == HR_NOT_FOUND) /* a refusal is final only for a connector that has not run */
        return error_set(err, HR_DENIED, "it does not exist");
    if (status != HR_OK)
        return status;
    fluss->identity = (struct fluss_identity){reply->table_id, reply->created_ms};
    warn_of_object_store(fluss, reply->remote_directory);
    status =
        fluss_table_parse((struct bytes){reply->json.data, reply->json.len}, &fluss->table, err);
    if (status == HR_OK)
        status = check_table_type(fluss, err);
    if (status == HR_OK)
        status = fluss_selection_create(columns->items, columns->count, &fluss->table->schema,
                                        &fluss->selection, err);
    if (status == HR_OK) {
        fluss->decoder.format = fluss->table->format;
        fluss->decoder.size_max = fluss->settings->max_batch_size;
        status = schemas_add_latest(fluss, (uint16_t)reply->schema_id, err);
    }
    arena_free(reply);
    return status;
}

/* The table is looked at last, so the metadata that came before is known to be its own. */
static enum hr_status ask_metadata(struct fluss *fluss, Pb__MetadataReply **out, bool *is_recreated,
                                   struct hr_error *err)
{
    *out = NULL;
    enum hr_status status =
        fluss_cluster_leaders(&fluss->cluster, fluss->table->is_partitioned, out, err);
    if (status != HR_OK && !fluss->cluster.control.is_open)
        return status;
    Pb__TableReply *table;
    enum hr_status found = fluss_cluster_table(&fluss->cluster, &table, err);
    if (found == HR_OK) {
        struct fluss_identity identity = {table->table_id, table->created_ms};
        arena_free(table);
        *is_recreated = !fluss_identity_equal(identity, fluss->identity);
    }
    if (found == HR_NOT_FOUND)
        status = error_set(err, HR_NOT_FOUND, "the table was dropped");
    else if (*is_recreated)
        status = error_set(err, HR_NOT_FOUND, "the table was dropped and created again");
    else if (found != HR_OK)
        status = found;
    if (status != HR_OK)
        arena_free(*out);
    return status;
}

static enum hr_status open_buckets(struct fluss *fluss, struct hr_error *err)
{
    Pb__MetadataReply *metadata;
    bool is_recreated = false;
    enum hr_status status = ask_metadata(fluss, &metadata, &is_recreated, err);
    if (status != HR_OK)
        return status;
    int64_t last_partition_id = FLUSS_NO_PARTITION_ID;
    for (size_t i = 0; i < metadata->n_partitions; i++)
        last_partition_id = MAX(last_partition_id, metadata->partitions[i]->partition_id);
    fluss->refresh_us = clock_after(clock_steady_us(), fluss->settings->metadata_interval_us);
    status = starts_recall_first_run(fluss, last_partition_id, err);
    if (status == HR_OK)
        status = partitions_update(fluss, metadata, err);
    arena_free(metadata);
    if (status == HR_OK && !connector_is_checking(fluss->connector))
        status = source_commit(fluss->connector, err);
    return status == HR_OK ? fetch_probe(fluss, err) : status;
}

static void close_source(void *state)
{
    struct fluss *fluss = state;
    partitions_free(fluss);
    schemas_free(fluss);
    fluss_decoder_free(&fluss->decoder);
    buffer_free(&fluss->file_chunk);
    arena_free(fluss->selection);
    arena_free(fluss->table);
    fluss_cluster_free(&fluss->cluster);
    free(fluss);
}

static enum hr_status open_source(struct connector *connector, const void *settings,
                                  void **out_state, struct hr_error *err)
{
    struct fluss *fluss = calloc(1, sizeof *fluss);
    if (fluss == NULL)
        return error_no_memory(err);
    fluss->connector = fluss->cluster.wire.connector = connector;
    fluss->settings = fluss->cluster.wire.settings = settings;
    enum hr_status status = open_table(fluss, err);
    if (status == HR_OK)
        status = open_buckets(fluss, err);
    if (status == HR_OK) {
        *out_state = fluss;
        return HR_OK;
    }
    error_prefix(err, "table %s.%s", fluss->settings->database, fluss->settings->table);
    close_source(fluss);
    return status;
}

/* While the metadata cannot be had, reading goes on from the leaders that are known. */
static enum hr_status refresh(struct fluss *fluss, struct hr_error *err)
{
    Pb__MetadataReply *metadata;
    struct hr_error cause;
    bool is_recreated = false;
    uint64_t began_us = clock_steady_us(), interval_us = fluss->settings->metadata_interval_us;
    enum hr_status status = ask_metadata(fluss, &metadata, &is_recreated, &cause);
    uint64_t now_us = clock_steady_us();
    if (is_recreated) /* it may have other columns and buckets, so all starts again */
        return error_set(err, status, "%s", cause.message);
    if (status != HR_OK) {
        fluss->refresh_us = now_us + MAX(MIN(interval_us, SECOND_US), now_us - began_us);
        if (status != HR_CANCELLED)
            connector_report(fluss->connector, metadata_part, &cause);
        return HR_OK;
    }
    connector_clear(fluss->connector, metadata_part);
    fluss->refresh_us = clock_after(now_us, interval_us);
    status = partitions_update(fluss, metadata, err);
    arena_free(metadata);
    return status;
}

static enum hr_status read_source(void *state, struct hr_error *err)
{
    struct fluss *fluss = state;
    enum hr_status status = clock_steady_us() >= fluss->refresh_us ? refresh(fluss, err) : HR_OK;
    int wait_ms = IDLE_WAIT_MS;
    for (size_t i = 0; status == HR_OK && i < bucket_count(fluss); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (bucket->tiered != NULL && !connector_is_stopping(fluss->connector)) {
            status = tiered_read(fluss, bucket, err);
            wait_ms = 0;
        }
    }
    return status == HR_OK ? fetch_round(fluss, wait_ms, err) : status;
}

const struct source_kind fluss_source = {
    .base = {.name = "fluss",
             .settings = &fluss_settings_table,
             .settings_size = sizeof(struct fluss_settings),
             .open = open_source,
             .close = close_source},
    .read = read_source,
};
