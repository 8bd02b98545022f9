/* The table's partitions as they come and go, and who leads their buckets. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "connect/sources/fluss/internal.h"

/* Of the first partition with at least this id. */
static size_t place_of(const struct fluss *fluss, int64_t id)
{
    size_t low = 0, high = fluss->partition_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (fluss->partitions[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct partition *find_partition(const struct fluss *fluss, int64_t id)
{
    size_t at = place_of(fluss, id);
    return at < fluss->partition_count && fluss->partitions[at]->id == id ? fluss->partitions[at]
                                                                          : NULL;
}

struct bucket *partitions_find_bucket(const struct fluss *fluss, int64_t partition_id,
                                      int32_t number)
{
    struct partition *partition = find_partition(fluss, partition_id);
    bool exists = partition != NULL && (uint32_t)number < fluss->table->bucket_count;
    return exists ? &partition->buckets[number] : NULL;
}

static enum hr_status add_partition(struct fluss *fluss, int64_t id, const char *name,
                                    struct hr_error *err)
{
    uint32_t count = fluss->table->bucket_count;
    if (bucket_count(fluss) + count > FLUSS_BUCKETS_MAX)
        return error_set(err, HR_UNSUPPORTED, "the table has more than %d buckets in all",
                         FLUSS_BUCKETS_MAX);
    struct partition *partition = calloc(1, sizeof *partition + count * sizeof(struct bucket));
    char *copy = strdup(name);
    if (partition == NULL || copy == NULL ||
        !array_reserve(&fluss->partitions, &fluss->partition_capacity, fluss->partition_count + 1,
                       sizeof(struct partition *))) {
        free(copy);
        free(partition);
        return error_no_memory(err);
    }
    partition->id = id;
    partition->name = copy;
    size_t at = place_of(fluss, id);
    memmove(&fluss->partitions[at + 1], &fluss->partitions[at],
            (fluss->partition_count++ - at) * sizeof(struct partition *));
    fluss->partitions[at] = partition;

    enum hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < count; i++) {
        partition->buckets[i] = (struct bucket){.partition = partition, .number = i};
        status = starts_open_bucket(fluss, &partition->buckets[i], err);
    }
    return status;
}

static void free_partition(const struct fluss *fluss, struct partition *partition)
{
    for (uint32_t i = 0; i < fluss->table->bucket_count; i++)
        tiered_end(&partition->buckets[i]);
    free(partition->name);
    free(partition);
}

static void drop_partition(struct fluss *fluss, struct partition *partition)
{
    connector_log(fluss->connector, LOGGER_INFO, "partition %s was dropped", partition->name);
    for (uint32_t i = 0; i < fluss->table->bucket_count; i++) {
        struct bucket *bucket = &partition->buckets[i];
        uint64_t offset = bucket->position.offset;
        if (bucket->end_offset > offset)
            connector_report_gap(fluss->connector, bucket->end_offset - offset,
                                 "%s: it was dropped before offsets %" PRIu64 " to %" PRIu64
                                 " were read",
                                 bucket_name(bucket).text, offset, bucket->end_offset - 1);
        bucket_recover(fluss, bucket);
        split_close(bucket->split);
    }
    free_partition(fluss, partition);
}

static bool has_name(const Pb__MetadataReply *metadata, const char *name)
{
    for (size_t i = 0; i < metadata->n_partitions; i++) {
        if (strcmp(metadata->partitions[i]->name, name) == 0)
            return true;
    }
    return false;
}

/* One that came back without its positions would be read again, so two listings must lack it. A
 * successor of the same name takes them over instead. */
static bool judge_dropped(const struct fluss *fluss, struct partition *partition,
                          const Pb__MetadataReply *metadata)
{
    bool is_missed_again = partition->was_missed;
    partition->was_missed = !partition->is_listed;
    if (partition->is_listed)
        return false;
    if (has_name(metadata, partition->name))
        return true;
    for (uint32_t i = 0; is_missed_again && i < fluss->table->bucket_count; i++)
        split_retire(partition->buckets[i].split);
    return is_missed_again;
}

static enum hr_status drop_unlisted(struct fluss *fluss, const Pb__MetadataReply *metadata,
                                    struct hr_error *err)
{
    for (size_t i = 0; i < fluss->partition_count; i++)
        fluss->partitions[i]->is_listed = false;
    for (size_t i = 0; i < metadata->n_partitions; i++) {
        struct partition *partition = find_partition(fluss, metadata->partitions[i]->partition_id);
        if (partition != NULL)
            partition->is_listed = true;
    }
    bool has_dropped = false;
    for (size_t i = 0; i < fluss->partition_count; i++) {
        struct partition *partition = fluss->partitions[i];
        partition->is_dropped = judge_dropped(fluss, partition, metadata);
        has_dropped |= partition->is_dropped;
    }
    if (!has_dropped)
        return HR_OK;
    enum hr_status status = source_commit(fluss->connector, err); /* closing drops what is unsent */
    if (status != HR_OK)
        return status;
    size_t kept = 0;
    for (size_t i = 0; i < fluss->partition_count; i++) {
        if (fluss->partitions[i]->is_dropped)
            drop_partition(fluss, fluss->partitions[i]);
        else
            fluss->partitions[kept++] = fluss->partitions[i];
    }
    fluss->partition_count = kept;
    return HR_OK;
}

static void set_leaders(const struct fluss *fluss, int64_t partition_id, Pb__Leader *const *leaders,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct bucket *bucket = partitions_find_bucket(fluss, partition_id, leaders[i]->bucket);
        if (bucket != NULL && leaders[i]->has_server_id)
            bucket->leader = fluss_cluster_server(&fluss->cluster, leaders[i]->server_id);
    }
}

static void update_leaders(struct fluss *fluss, const Pb__MetadataReply *metadata)
{
    for (size_t i = 0; i < bucket_count(fluss); i++)
        bucket_at(fluss, i)->leader = NULL;
    for (size_t i = 0; i < metadata->n_tables; i++) {
        const Pb__TableLeaders *table = metadata->tables[i];
        if (table->table_id == fluss->identity.table_id)
            set_leaders(fluss, FLUSS_NO_PARTITION_ID, table->leaders, table->n_leaders);
    }
    for (size_t i = 0; i < metadata->n_partitions; i++) {
        const Pb__PartitionLeaders *partition = metadata->partitions[i];
        set_leaders(fluss, partition->partition_id, partition->leaders, partition->n_leaders);
    }
    struct hr_error cause;
    error_format(&cause, HR_SERVER_ERROR, "it has no leader");
    for (size_t i = 0; i < bucket_count(fluss); i++) {
        struct bucket *bucket = bucket_at(fluss, i);
        if (bucket->leader == NULL && bucket->tiered == NULL)
            bucket_stumble(fluss, bucket, &cause);
    }
}

enum hr_status partitions_update(struct fluss *fluss, const Pb__MetadataReply *metadata,
                                 struct hr_error *err)
{
    enum hr_status status = HR_OK;
    if (fluss->table->is_partitioned)
        status = drop_unlisted(fluss, metadata, err);
    else if (fluss->partition_count == 0)
        status = add_partition(fluss, FLUSS_NO_PARTITION_ID, "", err);
    for (size_t i = 0; status == HR_OK && i < metadata->n_partitions; i++) {
        const Pb__PartitionLeaders *listed = metadata->partitions[i];
        if (find_partition(fluss, listed->partition_id) == NULL)
            status = add_partition(fluss, listed->partition_id, listed->name, err);
    }
    if (status == HR_OK)
        update_leaders(fluss, metadata);
    return status;
}

void partitions_free(struct fluss *fluss)
{
    for (size_t i = 0; i < fluss->partition_count; i++)
        free_partition(fluss, fluss->partitions[i]);
    free(fluss->partitions);
}
