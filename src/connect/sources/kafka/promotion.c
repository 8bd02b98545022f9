#include "connect/sources/kafka/promotion.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "connect/source.h"
#include "connect/sources/kafka/destination.h"
#include "connect/sources/kafka/position.h"

#define LOOK_INTERVAL_US (100 * MILLISECOND_US)

#define PROMOTED(entry_) CONTAINER_OF(entry_, struct promoted_topic, entry)

static struct hr_topic_ref ref_of(const struct promotion *promotion, const char *name)
{
    return hr_topic_by_name(promotion->stream, name);
}

static struct promoted_topic *find_topic(const struct promotion *promotion, const char *name)
{
    struct map_entry *entry = map_find(&promotion->topics, bytes_of_text(name));
    return entry != NULL ? PROMOTED(entry) : NULL;
}

enum hr_status promotion_add(struct promotion *promotion, const char *name, struct hr_error *err)
{
    if (find_topic(promotion, name) != NULL)
        return HR_OK;
    struct promoted_topic *topic = arena_allocate(&promotion->arena, sizeof *topic);
    const char *copy = arena_copy(&promotion->arena, bytes_of_text(name));
    if (promotion->arena.failed || !map_add(&promotion->topics, &topic->entry, bytes_of_text(copy)))
        return error_no_memory(err);
    topic->name = copy;
    return HR_OK;
}

void promotion_free(struct promotion *promotion)
{
    group_offsets_free(&promotion->offsets);
    kafka_admin_close(&promotion->admin);
    buffer_free(&promotion->brokers);
    while (map_shift(&promotion->topics) != NULL)
        continue;
    arena_free(promotion->arena.any);
}

/* Stored positions. */

/* `out` points into `*out_info`, which the caller frees whatever the result. */
static enum hr_status read_position(const struct promotion *promotion, const char *name,
                                    uint32_t partition, const struct hr_checkpoint_info **out_info,
                                    struct copy_position *out, struct hr_error *err)
{
    *out = (struct copy_position){.kafka.offset = HR_KAFKA_SYNC_OLDEST};
    enum hr_status status = hr_checkpoint_get(promotion->client, ref_of(promotion, name), partition,
                                              SPLIT_COPY_SOURCE, out_info, err);
    if (status != HR_OK || (*out_info)->position == NULL)
        return status;
    return copy_position_decode((struct bytes){(*out_info)->position, (*out_info)->position_size},
                                out, err);
}

static void add_brokers(struct buffer *list, struct bytes more)
{
    while (more.size > 0) {
        struct bytes broker = text_cut(&more, ',');
        bool is_known = false;
        for (struct bytes known = buffer_bytes(list); known.size > 0;)
            is_known |= bytes_equal(text_cut(&known, ','), broker);
        if (is_known)
            continue;
        buffer_put(list, ",", list->size > 0);
        buffer_put(list, broker.data, broker.size);
    }
}

static enum hr_status find_brokers(struct promotion *promotion, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    MAP_EACH (entry, &promotion->topics) {
        const char *name = PROMOTED(entry)->name;
        struct destination now = {0};
        status = destination_get(promotion->client, ref_of(promotion, name), &now, err);
        for (uint32_t id = 0; status == HR_OK && id < now.partitions; id++) {
            const struct hr_checkpoint_info *info = NULL;
            struct copy_position position;
            status = read_position(promotion, name, id, &info, &position, err);
            if (status == HR_OK)
                add_brokers(&promotion->brokers, position.broker);
            hr_info_free(info);
        }
        if (status != HR_OK) {
            error_prefix(err, "%s", name);
            return status;
        }
    }
    if (promotion->brokers.size == 0)
        return error_set(
            err, HR_INVALID_ARGUMENT,
            "nothing has been copied yet that would say where Kafka is; give --broker");
    buffer_put_u8(&promotion->brokers, 0);
    return promotion->brokers.failed ? error_no_memory(err) : HR_OK;
}

/* Whether Kafka's topics are still those that were copied. A sync that stores nothing tells. */

struct audit {
    struct promotion *promotion;
    struct hr_kafka_sync *sync;
    struct hr_error failure;
};

static bool audit_accepts(void *context, const char *topic)
{
    return find_topic(((struct audit *)context)->promotion, topic) != NULL;
}

static bool audit_start(void *context, const struct hr_kafka_sync_partition *partition,
                        struct hr_kafka_sync_position *out, void **partition_context)
{
    (void)partition_context;
    struct audit *audit = context;
    const struct hr_checkpoint_info *info = NULL;
    struct copy_position position;
    struct hr_error error;
    enum hr_status status =
        read_position(audit->promotion, partition->topic, partition->id, &info, &position, &error);
    if (status == HR_OK || status == HR_PARTITION_NOT_FOUND || status == HR_NOT_FOUND)
        status =
            copy_position_check_cluster(&position, hr_kafka_sync_cluster_id(audit->sync), &error);
    hr_info_free(info);
    if (status != HR_OK)
        error_format(&audit->failure, status, "%s: %s", partition->topic, error.message);
    *out = position.kafka;
    return status == HR_OK;
}

static bool audit_record(void *context, const struct hr_kafka_sync_partition *partition,
                         const struct hr_kafka_sync_record *record)
{
    (void)context, (void)partition, (void)record;
    return true;
}

static void audit_recreated(void *context, const struct hr_kafka_sync_partition *partition,
                            const char *evidence)
{
    error_format(&((struct audit *)context)->failure, HR_AGAINST_POLICY,
                 "%s was recreated or truncated on Kafka (partition %" PRIu32 ": %s)",
                 partition->topic, partition->id, evidence);
}

/* HR_TIMEOUT while one is not. */
static enum hr_status all_are_verified(struct hr_kafka_sync *sync, struct hr_error *err)
{
    const struct hr_kafka_sync_partition *list = NULL;
    enum hr_status status = hr_kafka_sync_list(sync, &list, err);
    for (const struct hr_kafka_sync_partition *one = list; one != NULL; one = one->next)
        if (one->verified_us == 0)
            status = error_set(err, HR_TIMEOUT, "%s/%" PRIu32 " cannot be read on Kafka",
                               one->topic, one->id);
    hr_kafka_sync_list_free(list);
    return status;
}

static enum hr_status run_audit(struct promotion *promotion, struct hr_kafka_sync_options options,
                                struct hr_error *err)
{
    static const char *const everything[] = {"*", "__*", NULL};
    struct audit audit = {.promotion = promotion};
    options.all = true;
    options.include = everything;
    options.refresh_interval_us = SECOND_US;
    options.context = &audit;
    options.accepts = audit_accepts;
    options.start = audit_start;
    options.record = audit_record;
    options.recreated = audit_recreated;
    enum hr_status status = hr_kafka_sync_open(&options, &audit.sync, err);
    if (status != HR_OK)
        return status;
    uint64_t deadline_us =
        clock_after(clock_steady_us(), MAX(promotion->wait_us, 2 * options.timeout_us));
    do {
        status = hr_kafka_sync_poll(audit.sync, LOOK_INTERVAL_US, err);
        if (audit.failure.status != HR_OK)
            status = error_set(err, audit.failure.status, "%s", audit.failure.message);
        else if (status == HR_OK)
            status = all_are_verified(audit.sync, err);
    } while (status == HR_TIMEOUT && audit.failure.status == HR_OK &&
             clock_steady_us() < deadline_us);
    (void)hr_kafka_sync_close(audit.sync, NULL);
    return status;
}

/* Ends. */

static enum hr_status count_partitions(struct promotion *promotion, struct hr_error *err)
{
    const rd_kafka_metadata_t *metadata = NULL;
    enum hr_status status =
        kafka_access_metadata(&promotion->admin.access, promotion->admin.kafka, &metadata, err);
    if (status != HR_OK)
        return status;
    for (int i = 0; i < metadata->topic_cnt; i++) {
        struct promoted_topic *topic = find_topic(promotion, metadata->topics[i].topic);
        if (topic != NULL)
            topic->partitions = (uint32_t)metadata->topics[i].partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    MAP_EACH (entry, &promotion->topics)
        if (PROMOTED(entry)->partitions == 0)
            return error_set(err, HR_NOT_FOUND, "Kafka has no topic %s", PROMOTED(entry)->name);
    return HR_OK;
}

/* HR_WOULD_BLOCK while the copy is behind. */
static enum hr_status compare_ends(struct promotion *promotion, const struct promoted_topic *topic,
                                   struct hr_error *err)
{
    const struct hr_topic_extents_info *extents = NULL;
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(0);
    rd_kafka_topic_partition_list_add_range(ends, topic->name, 0, (int32_t)topic->partitions - 1);
    enum hr_status status =
        hr_topic_extents(promotion->client, ref_of(promotion, topic->name), &extents, err);
    if (status == HR_OK && kafka_access_offsets(&promotion->admin.access, promotion->admin.kafka,
                                                ends, RD_KAFKA_OFFSET_END, err) != HR_OK)
        status = HR_WOULD_BLOCK;
    if (status == HR_OK && extents->partition_count > topic->partitions)
        status = error_set(err, HR_AGAINST_POLICY,
                           "it has more partitions than Kafka's %" PRIu32 "; delete the others",
                           topic->partitions);
    if (status == HR_OK && extents->partition_count < topic->partitions)
        status =
            error_set(err, HR_WOULD_BLOCK, "it has %" PRIu32 " partitions, and on Kafka %" PRIu32,
                      extents->partition_count, topic->partitions);
    for (int i = 0; status == HR_OK && i < ends->cnt; i++) {
        const rd_kafka_topic_partition_t *theirs = &ends->elems[i];
        const struct hr_extent *ours = extents->partitions[theirs->partition];
        if (ours == NULL)
            status =
                error_set(err, HR_DAMAGED, "partition %" PRId32 " is offline", theirs->partition);
        else if (ours->end_offset != (uint64_t)theirs->offset)
            status =
                error_set(err, HR_WOULD_BLOCK,
                          "partition %" PRId32 " ends at %" PRIu64 ", and on Kafka at %" PRId64,
                          theirs->partition, ours->end_offset, theirs->offset);
    }
    rd_kafka_topic_partition_list_destroy(ends);
    hr_info_free(extents);
    if (status != HR_OK)
        error_prefix(err, "%s", topic->name);
    return status;
}

static enum hr_status compare_all_ends(struct promotion *promotion, struct hr_error *err)
{
    enum hr_status status = count_partitions(promotion, err);
    MAP_EACH (entry, &promotion->topics)
        if (status == HR_OK)
            status = compare_ends(promotion, PROMOTED(entry), err);
    return status;
}

/* Groups. */

static bool is_promoted(void *context, const char *name, uint32_t partition)
{
    const struct promoted_topic *topic = find_topic(context, name);
    return topic != NULL && partition < topic->partitions;
}

static enum hr_status commit_offsets(struct promotion *promotion, struct hr_error *err)
{
    const struct group_offsets *offsets = &promotion->offsets;
    for (size_t first = 0, count; first < offsets->count; first += count) {
        count = group_offsets_run(offsets, first);
        const struct group_offset *items = offsets->items + first;
        enum hr_status status =
            destination_commit(promotion->client, promotion->stream, items, count, err);
        if (status == HR_GROUP_IN_USE) {
            char line[600];
            (void)snprintf(line, sizeof line,
                           "the group '%.255s' is active here, and keeps its offsets in %s",
                           items->group, items->topic);
            promotion->warn(line);
        }
        if (status != HR_OK && status != HR_GROUP_IN_USE)
            return status;
    }
    return HR_OK;
}

static enum hr_status try_to_catch_up(struct promotion *promotion, struct hr_error *err)
{
    enum hr_status status = compare_all_ends(promotion, err);
    if (status != HR_OK)
        return status;
    group_offsets_free(&promotion->offsets);
    struct group_query query = {.wants = is_promoted, .context = promotion};
    if (kafka_admin_group_offsets(&promotion->admin, &query, &promotion->offsets, err) != HR_OK)
        return HR_WOULD_BLOCK;
    return compare_all_ends(promotion, err); /* or an offset could lie beyond our end */
}

enum hr_status promotion_catch_up(struct promotion *promotion, struct hr_kafka_sync_options options,
                                  struct hr_error *err)
{
    uint64_t deadline_us = clock_after(clock_steady_us(), promotion->wait_us);
    enum hr_status status = options.broker == NULL ? find_brokers(promotion, err) : HR_OK;
    if (status != HR_OK)
        return status;
    if (options.broker == NULL)
        options.broker = (const char *)promotion->brokers.data;
    status = run_audit(promotion, options, err);
    if (status == HR_OK)
        status = kafka_admin_open(&promotion->admin, &options, err);
    if (status != HR_OK)
        return status;
    while ((status = try_to_catch_up(promotion, err)) == HR_WOULD_BLOCK &&
           clock_steady_us() < deadline_us)
        usleep(LOOK_INTERVAL_US);
    if (status == HR_WOULD_BLOCK)
        error_prefix(err, "the copy did not catch up in time (is a sync running for each broker, "
                          "and have the producers stopped and ended their transactions?)");
    return status == HR_OK ? commit_offsets(promotion, err) : status;
}

/* Just before the promotion, a sync may have committed offsets that it had read earlier. */
static enum hr_status restore_offsets(const struct promotion *promotion,
                                      const struct group_offset *items, size_t count,
                                      struct hr_error *err)
{
    struct hr_topic_ref ref = ref_of(promotion, items->topic);
    const struct hr_kafka_group_info *group = NULL;
    enum hr_status status = hr_kafka_group_get(promotion->client, items->group, &ref, &group, err);
    const struct hr_kafka_partition_info *one =
        status == HR_OK && group->topics != NULL ? group->topics->partitions : NULL;
    for (; one != NULL && status == HR_OK; one = one->next)
        for (size_t i = 0; i < count; i++)
            if (items[i].partition == one->id && items[i].offset != one->committed_offset)
                status = hr_kafka_group_commit(promotion->client, items->group, ref,
                                               &(struct hr_kafka_offset){one->id, items[i].offset},
                                               1, err);
    hr_info_free(group);
    return status == HR_GROUP_IN_USE ? HR_OK : status;
}

enum hr_status promotion_finish(struct promotion *promotion, struct hr_error *err)
{
    struct topic_options promoted = {0};
    topic_options_set(&promoted, TOPIC_KAFKA_SYNC, KAFKA_SYNC_PROMOTED);
    MAP_EACH (entry, &promotion->topics) {
        struct hr_topic_ref ref = ref_of(promotion, PROMOTED(entry)->name);
        struct destination now = {0};
        enum hr_status status = destination_get(promotion->client, ref, &now, err);
        /* After this nothing would copy again what a loss of power took. */
        for (uint32_t id = 0; status == HR_OK && id < now.partitions; id++)
            status = hr_partition_sync(promotion->client, ref, id, err);
        if (status == HR_OK)
            status = destination_update(promotion->client, ref, &now, &promoted, err);
        if (status != HR_OK) {
            error_prefix(err, "%s", PROMOTED(entry)->name);
            return status;
        }
    }
    const struct group_offsets *offsets = &promotion->offsets;
    enum hr_status status = HR_OK;
    for (size_t first = 0, count; first < offsets->count && status == HR_OK; first += count) {
        count = group_offsets_run(offsets, first);
        status = restore_offsets(promotion, offsets->items + first, count, err);
    }
    return status;
}
