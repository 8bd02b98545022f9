/* Running a sink: which messages it gets next.
 *
 * It reads only what is durable, since an offset that a loss of power takes back is given out
 * again. And it looks at the partitions both before and after a poll, which so cannot have come
 * from one that was purged in between. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "connect/delivery.h"

#define IDLE_PAUSE_MIN_US (2 * MILLISECOND_US)
#define IDLE_PAUSE_MAX_US (100 * MILLISECOND_US)

/* A round ends with the poll that reaches one of these. */
#define ROUND_BYTES_MAX (8 * MIB)
enum { ROUND_POLLS_MAX = 16, ROUND_MESSAGES_MAX = 1000 };

struct drain {
    struct delivery delivery;
    const struct hr_topic_extents_info *extents;
    uint32_t turn;
    bool has_offline;
};

struct reading {
    struct lane *lane;
    struct hr_polled *reply;
    uint64_t end;
};

static enum hr_status look(struct drain *drain, struct hr_error *err)
{
    struct connector *connector = drain->delivery.connector;
    hr_info_free(drain->extents);
    drain->extents = NULL;
    return hr_topic_extents(connector->client, topic_ref(connector->config->topic), &drain->extents,
                            err);
}

static void note_gap(struct drain *drain, struct lane *lane, uint64_t start)
{
    if (lane->next.offset >= start)
        return;
    connector_report_gap(drain->delivery.connector, start - lane->next.offset,
                         "gap in partition %" PRIu32 ": offsets %" PRIu64 " to %" PRIu64
                         " were removed before they were delivered",
                         lane->partition, lane->next.offset, start - 1);
    lane->next.offset = start;
}

static void note_offline(struct drain *drain, bool has_offline)
{
    struct connector *connector = drain->delivery.connector;
    if (has_offline)
        connector_report(connector, connector->config->topic.topic,
                         &(struct hr_error){.status = HR_IO, .message = "a partition is offline"});
    else if (drain->has_offline)
        connector_clear(connector, connector->config->topic.topic);
    drain->has_offline = has_offline;
}

/* All of a partition counts while its position is unknown. */
static void note_lag(struct drain *drain)
{
    struct connector *connector = drain->delivery.connector;
    uint64_t lag = 0;
    for (uint32_t id = 0; id < drain->extents->partition_count; id++) {
        const struct hr_extent *extent = drain->extents->partitions[id];
        if (extent == NULL)
            continue;
        uint64_t next = extent->start_offset;
        if (id < connector->lane_capacity && connector->lanes[id].next.identity == extent->identity)
            next = MAX(next, connector->lanes[id].next.offset);
        lag += extent->end_offset - MIN(extent->end_offset, next);
    }
    connector_set_lag(connector, drain->extents->partition_count, lag);
}

static enum hr_status update_lanes(struct drain *drain, struct hr_error *err)
{
    struct connector *connector = drain->delivery.connector;
    const struct hr_topic_extents_info *extents = drain->extents;
    if (!array_reserve(&connector->lanes, &connector->lane_capacity, extents->partition_count,
                       sizeof *connector->lanes))
        return error_no_memory(err);
    bool has_offline = false;
    for (uint32_t id = 0; id < extents->partition_count; id++) {
        const struct hr_extent *extent = extents->partitions[id];
        struct lane *lane = &connector->lanes[id];
        lane->partition = id;
        has_offline |= extent == NULL;
        if (extent == NULL)
            continue;
        if (!lane->is_found || lane->next.identity != extent->identity) {
            enum hr_status status =
                delivery_find_position(&drain->delivery, lane, extents->server_id, extent, err);
            if (status != HR_OK)
                return status;
        }
        note_gap(drain, lane, extent->start_offset);
    }
    note_offline(drain, has_offline);
    note_lag(drain);
    return HR_OK;
}

static enum hr_status poll_lane(struct drain *drain, uint32_t partition, uint64_t offset,
                                uint64_t count, struct hr_polled **out, struct hr_error *err)
{
    struct connector *connector = drain->delivery.connector;
    struct hr_poll_options options = {.struct_size = sizeof options,
                                      .partition = partition,
                                      .position = offset,
                                      .count = (uint32_t)MIN(count, UINT32_MAX)};
    return hr_poll(connector->client, topic_ref(connector->config->topic), &options, out, err);
}

static enum hr_status poll_in_turn(struct drain *drain, struct reading *readings, size_t *out_count,
                                   struct hr_error *err)
{
    uint32_t partition_count = drain->extents->partition_count;
    size_t message_count = 0, size = 0;
    for (uint32_t tried = 0; tried < partition_count && *out_count < ROUND_POLLS_MAX &&
                             message_count < ROUND_MESSAGES_MAX && size < ROUND_BYTES_MAX;
         tried++) {
        drain->turn = (drain->turn + 1) % partition_count;
        const struct hr_extent *extent = drain->extents->partitions[drain->turn];
        struct lane *lane = &drain->delivery.connector->lanes[drain->turn];
        if (extent == NULL ||
            MIN(extent->durable_end_offset, extent->end_offset) <= lane->next.offset)
            continue;
        struct reading *reading = &readings[*out_count];
        *reading = (struct reading){.lane = lane,
                                    .end = MIN(extent->durable_end_offset, extent->end_offset)};
        uint64_t count =
            MIN(drain->delivery.connector->config->batch_length, reading->end - lane->next.offset);
        enum hr_status status =
            poll_lane(drain, lane->partition, lane->next.offset, count, &reading->reply, err);
        if (status != HR_OK)
            return status;
        message_count += hr_polled_count(reading->reply);
        size += hr_polled_size(reading->reply);
        ++*out_count;
    }
    return HR_OK;
}

/* If not, the next round sorts it out. */
static bool still_holds(const struct drain *drain, const struct lane *lane)
{
    const struct hr_extent *extent = lane->partition < drain->extents->partition_count
                                         ? drain->extents->partitions[lane->partition]
                                         : NULL;
    return extent != NULL && extent->identity == lane->next.identity &&
           extent->start_offset <= lane->next.offset;
}

static enum hr_status run_round(struct drain *drain, bool *out_is_idle, struct hr_error *err)
{
    struct reading readings[ROUND_POLLS_MAX];
    size_t count = 0;
    enum hr_status status = update_lanes(drain, err);
    if (status == HR_OK)
        status = poll_in_turn(drain, readings, &count, err);
    if (status == HR_OK && count > 0)
        status = look(drain, err);
    for (size_t i = 0; i < count; i++) {
        const struct reading *reading = &readings[i];
        if (status == HR_OK && still_holds(drain, reading->lane))
            status =
                delivery_run(&drain->delivery, reading->lane, reading->reply, reading->end, err);
        hr_polled_free(reading->reply);
    }
    *out_is_idle = count == 0;
    return status;
}

static enum hr_status deliver_until_stopped(struct drain *drain, struct hr_error *err)
{
    struct connector *connector = drain->delivery.connector;
    enum hr_status status = look(drain, err);
    for (uint64_t pause_us = 0; status == HR_OK && !connector_is_stopping(connector);) {
        bool is_idle = false;
        status = run_round(drain, &is_idle, err);
        if (status == HR_OK)
            connector_note_health(connector);
        pause_us = is_idle ? MIN(MAX(2 * pause_us, IDLE_PAUSE_MIN_US), IDLE_PAUSE_MAX_US) : 0;
        if (status == HR_OK && is_idle && connector_pause(connector, pause_us))
            status = look(drain, err);
    }
    return status;
}

static bool is_written_here(const struct connector *connector)
{
    struct connector_topic wanted = connector->config->topic;
    for (size_t i = 0; i < connector->host->connector_count; i++) {
        const struct connector_config *other = &connector->host->connectors[i];
        struct connector_topic written = other->source != NULL ? other->topic : other->dead_letter;
        if ((other->source != NULL && other->source->names_topics) ||
            (written.topic != NULL && strcmp(written.stream, wanted.stream) == 0 &&
             strcmp(written.topic, wanted.topic) == 0))
            return true;
    }
    return false;
}

/* Outside --check, a missing topic is waited for once the sink itself is known to be sound. */
static enum hr_status check_readable(struct drain *drain, struct hr_error *err)
{
    struct connector *connector = drain->delivery.connector;
    struct hr_polled *reply = NULL;
    enum hr_status status = poll_lane(drain, 0, INT64_MAX, 1, &reply, err);
    hr_polled_free(reply);
    bool is_missing = status == HR_STREAM_NOT_FOUND || status == HR_TOPIC_NOT_FOUND;
    if (is_missing && connector->is_checking && !is_written_here(connector))
        return status;
    return status == HR_DENIED ? status : HR_OK;
}

enum hr_status drain_run(struct connector *connector, struct hr_error *err)
{
    const struct connector_config *config = connector->config;
    struct drain drain = {.delivery.connector = connector, .turn = UINT32_MAX};
    (void)snprintf(drain.delivery.consumer, sizeof drain.delivery.consumer, "connect.%s",
                   config->name);
    enum hr_status status = check_readable(&drain, err);
    if (status == HR_OK)
        status = config->sink->base.open(connector, config->settings, &drain.delivery.state, err);
    if (status == HR_OK) {
        connector->has_opened = true;
        for (size_t i = 0; i < connector->lane_capacity; i++)
            connector->lanes[i] = (struct lane){.next = connector->lanes[i].next};
        if (!connector->is_checking)
            status = deliver_until_stopped(&drain, err);
        config->sink->base.close(drain.delivery.state);
    }
    /* The backlog grows while the target is down. */
    if (status != HR_OK && look(&drain, &(struct hr_error){0}) == HR_OK)
        note_lag(&drain);
    delivery_free(&drain.delivery);
    hr_info_free(drain.extents);
    return status;
}
