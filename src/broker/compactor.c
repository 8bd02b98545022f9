#include "broker/compactor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "broker/internal.h"
#include "log/compaction.h"

#define KEY_TABLE_BYTES (64 * MIB)

static struct compaction_policy policy_of(struct broker *broker,
                                          const struct topic_options *options)
{
    uint64_t max_lag_us = topic_options_get(options, TOPIC_COMPACTION_MAX_LAG);
    /* So that a consumer that keeps up sees every record, as it does in Kafka. */
    uint64_t grace_us = MIN(broker->config.retention_interval_us, max_lag_us);
    return (struct compaction_policy){
        .now_us = clock_wall_us(),
        .min_lag_us = MAX(topic_options_get(options, TOPIC_COMPACTION_MIN_LAG), grace_us),
        .max_lag_us = max_lag_us,
        .dirty_percent = (uint32_t)topic_options_get(options, TOPIC_DIRTY_PERCENT),
        .tombstone_retention_us = topic_options_get(options, TOPIC_TOMBSTONE_RETENTION),
        .key_table_bytes = KEY_TABLE_BYTES,
        .stopping = &broker->stopping,
    };
}

/* A pass can be long, so each partition's turn goes by the options as they are then. */
static bool find_policy(struct broker *broker, const struct partition *partition,
                        struct compaction_policy *out)
{
    const struct catalog_state *state = catalog_read_begin(broker->catalog);
    const struct stream *stream =
        state_stream(state, (struct reference){.id = partition->stream_id});
    const struct topic *topic =
        stream != NULL ? state_topic(stream, (struct reference){.id = partition->topic_id}) : NULL;
    bool found = topic != NULL && partition->id < topic->partition_count &&
                 topic->partitions[partition->id].attachment == partition &&
                 topic_options_cleans_by(&topic->options, CLEANUP_COMPACT);
    if (found)
        *out = policy_of(broker, &topic->options);
    catalog_read_end(broker->catalog);
    return found;
}

void compactor_run(struct broker *broker)
{
    struct partition_list partitions = {0};
    bool is_whole = true;
    const struct catalog_state *state = catalog_read_begin(broker->catalog);
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));)
        if (topic_options_cleans_by(&topic->options, CLEANUP_COMPACT))
            is_whole &= partition_list_add(&partitions, topic);
    catalog_read_end(broker->catalog);
    if (!is_whole)
        logger_warn(broker->config.logger, "compaction: out of memory; some topics are left out");

    for (size_t i = 0; i < partitions.count && !broker->stopping; i++) {
        const struct partition *partition = partitions.items[i];
        struct compaction_policy policy;
        struct hr_error err;
        enum hr_status status = find_policy(broker, partition, &policy)
                                    ? log_compact(partition->log, &policy, &err)
                                    : HR_OK;
        if (status != HR_OK && status != HR_CANCELLED && status != HR_PARTITION_NOT_FOUND)
            logger_warn(broker->config.logger,
                        "compact partition %" PRIu32 " of topic %" PRIu32 "/%" PRIu32 ": %s",
                        partition->id, partition->stream_id, partition->topic_id, err.message);
    }
    partition_list_free(&partitions);
}
