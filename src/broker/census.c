#include "broker/census.h"

#include "broker/internal.h"

/* Without the traffic of the partitions that it no longer has. */
static struct holdings measure(const struct topic *topic)
{
    struct holdings sum = {.partitions = topic->partition_count};
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        const struct partition *partition = topic->partitions[id].attachment;
        struct log_state log = view_partition_state(topic, id);
        if (partition != NULL)
            traffic_add(&sum.traffic, partition_traffic(partition, &log));
        sum.messages += log.records;
        sum.bytes += log.bytes;
        sum.failed_partitions += log.offline || log.failed;
        sum.damaged_partitions += log.has_met_damage;
    }
    return sum;
}

static void add(struct holdings *sum, const struct holdings *part)
{
    traffic_add(&sum->traffic, part->traffic);
    sum->messages += part->messages;
    sum->bytes += part->bytes;
    sum->partitions += part->partitions;
    sum->failed_partitions += part->failed_partitions;
    sum->damaged_partitions += part->damaged_partitions;
}

static void count_topics(const struct broker *broker, const struct catalog_state *state,
                         struct arena *arena, struct census *out)
{
    out->streams = item_table_count(&state->streams);
    out->holdings.traffic = broker->past_traffic;
    const struct topic_census **link = &out->first_topic;
    for (const struct topic *topic = NULL;
         (topic = state_next_topic_anywhere(state, topic)) != NULL; out->topics++) {
        struct holdings holdings = measure(topic);
        add(&out->holdings, &holdings);
        traffic_add(&holdings.traffic, topic->past_traffic);
        struct topic_census *row = arena != NULL ? arena_allocate(arena, sizeof *row) : NULL;
        if (row == NULL)
            continue;
        *row = (struct topic_census){.stream = arena_bytes(arena, topic->stream->item.name),
                                     .name = arena_bytes(arena, topic->item.name),
                                     .holdings = holdings,
                                     .consumers = lag_list(state, topic, arena)};
        *link = row;
        link = &row->next;
    }
}

static enum hr_status check_asker(const struct catalog_state *state, struct census_asker asker,
                                  struct hr_error *err)
{
    struct found found = {0};
    if (asker.is_open)
        return HR_OK;
    if (asker.client != NULL)
        return access_check(state, asker.client->session, ACTION_READ_SERVER, NULL, &found, err);
    const struct token *token = state_token_by_hash(state, asker.token_hash);
    if (token == NULL || token_has_expired(token, clock_wall_us()) ||
        token->user->status != USER_ACTIVE)
        return error_set(err, HR_UNAUTHENTICATED,
                         "send Authorization: Bearer TOKEN, with a valid personal access token or"
                         " that of a login; or set metrics.public");
    return access_require(token->user, ACTION_READ_SERVER, &found, err);
}

enum hr_status census_take(struct broker *broker, struct census_asker asker, struct arena *arena,
                           struct census *out, struct hr_error *err)
{
    *out = (struct census){0};
    const struct catalog_state *state = catalog_read_begin(broker->catalog);
    enum hr_status status = check_asker(state, asker, err);
    if (status == HR_OK)
        count_topics(broker, state, arena, out);
    catalog_read_end(broker->catalog);
    if (status != HR_OK)
        return status;
    if (disk_space(broker->config.disk, &out->space, NULL) != HR_OK)
        out->space = (struct disk_space){0};
    out->lag = store_lag(broker->store);
    out->syncs = store_timings(broker->store);
    out->cut_durations = &broker->coordinator.durations;
    for (size_t result = 0; result < CUT_RESULT_COUNT; result++)
        out->cuts[result] = broker->coordinator.results[result];
    return arena != NULL && arena->failed ? error_no_memory(err) : HR_OK;
}
