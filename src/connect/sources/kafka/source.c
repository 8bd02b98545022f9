#include "connect/sources/kafka/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/clock.h"
#include "connect/sources/kafka/copies.h"
#include "connect/sources/kafka/destination.h"
#include "connect/sources/kafka/follower.h"
#include "connect/sources/kafka/position.h"

#define WAIT_US (200 * MILLISECOND_US)
#define UPKEEP_INTERVAL_US SECOND_US
#define REFUSED_PAUSE_US (2 * SECOND_US)

/* The library's callbacks. */

static bool accepts(void *context, const char *topic)
{
    return topic_filter_includes(&((struct kafka_source *)context)->filter, topic);
}

static void put_nullable(struct buffer *out, const void *data, size_t size)
{
    buffer_put_uvarint(out, varint_zigzag(data != NULL ? (int64_t)size : -1));
    if (data != NULL)
        buffer_put(out, data, size);
}

static bool on_record(void *context, const struct hr_kafka_sync_partition *partition,
                      const struct hr_kafka_sync_record *given)
{
    struct kafka_source *source = context;
    struct copy *copy = partition->context;
    struct buffer *headers = &source->headers;
    headers->size = 0;
    for (size_t i = 0; i < given->header_count; i++) {
        const struct hr_kafka_sync_header *header = &given->headers[i];
        put_nullable(headers, header->name, strlen(header->name));
        put_nullable(headers, header->value, header->value_size);
    }
    if (headers->failed)
        (void)error_no_memory(&source->failure);
    if (source->failure.status != HR_OK)
        return false;
    struct record record = {.time_ms = given->time_ms,
                            .key = {given->key, given->key_size},
                            .value = {given->value, given->value_size},
                            .headers = {HEADERS_KAFKA, reader_of(buffer_bytes(headers))}};
    copy_position_update(&copy->position, given->after, copy->origin);
    struct hr_error error;
    if (split_put_record(copy->split, &record, given->offset, buffer_bytes(&copy->position),
                         &error) != HR_OK) {
        source->failure = error;
        return false;
    }
    copy->is_first = false;
    copy->next = given->offset + 1;
    split_set_lag(copy->split, partition->end_offset - copy->next);
    return true;
}

static void on_progress(void *context, const struct hr_kafka_sync_partition *partition,
                        const struct hr_kafka_sync_position *position)
{
    struct kafka_source *source = context;
    struct copy *copy = partition->context;
    if (copy->split == NULL || source->failure.status != HR_OK)
        return;
    if (copy->is_first && position->offset == partition->start_offset) {
        copy->origin = position->offset;
        copy->needs_trim = source->has_trims = true;
    }
    copy->is_first = false;
    copy->next = position->offset;
    copy_position_update(&copy->position, position, copy->origin);
    struct hr_error error;
    if (split_advance(copy->split, buffer_bytes(&copy->position), position->offset, &error) !=
        HR_OK)
        source->failure = error;
    split_set_lag(copy->split, partition->end_offset - copy->next);
}

static void on_gap(void *context, const struct hr_kafka_sync_partition *partition, uint64_t first,
                   uint64_t end)
{
    struct kafka_source *source = context;
    if (((const struct copy *)partition->context)->split != NULL)
        connector_report_gap(source->connector, end - first,
                             "%s/%" PRIu32 ": a gap: Kafka removed offsets %" PRIu64 " to %" PRIu64
                             " before they were copied",
                             partition->topic, partition->id, first, end - 1);
}

static void on_recreated(void *context, const struct hr_kafka_sync_partition *partition,
                         const char *evidence)
{
    struct hr_error reason;
    error_format(&reason, HR_AGAINST_POLICY,
                 "it was recreated or truncated on Kafka (partition %" PRIu32
                 ": %s), and is no longer copied; delete the copy to begin anew",
                 partition->id, evidence);
    copy_abandon_topic(context, ((struct copy *)partition->context)->topic, &reason);
}

static void on_fault(void *context, const struct hr_kafka_sync_partition *partition,
                     const struct hr_error *error)
{
    struct kafka_source *source = context;
    if (partition != NULL)
        copy_report(source, partition->topic, partition->id, error);
    else if (error != NULL)
        connector_report(source->connector, "Kafka", error);
    else
        connector_clear(source->connector, "Kafka");
}

static void on_log(void *context, enum hr_kafka_sync_level level, const char *line)
{
    connector_log(((struct kafka_source *)context)->connector, kafka_logger_level(level), "%s",
                  line);
}

/* Tells the group of what is on the server's disk, and nothing more. */
static enum hr_status mark_progress(struct kafka_source *source, struct hr_error *err)
{
    if (source->settings->group == NULL)
        return HR_OK;
    enum hr_status status = source_commit(source->connector, err);
    LIST_EACH (link, &source->copies) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (status == HR_OK && copy->split != NULL && copy->next > 0 && split_is_sound(copy->split))
            (void)hr_kafka_sync_mark(source->sync, copy->topic->name, copy->id, copy->next - 1,
                                     NULL);
    }
    return status;
}

static void on_changed(void *context, const struct hr_kafka_sync_partition *added,
                       const struct hr_kafka_sync_partition *removed)
{
    (void)added;
    struct kafka_source *source = context;
    struct hr_error error;
    if (removed != NULL && source->failure.status == HR_OK &&
        mark_progress(source, &error) != HR_OK)
        source->failure = error;
    for (; removed != NULL; removed = removed->next)
        if (removed->context != NULL)
            copy_free(source, removed->context);
}

/* The kind's functions. */

/* So that a copy begins where Kafka's partition did. A compacted topic cannot be trimmed. */
static enum hr_status trim_starts(struct kafka_source *source, struct hr_error *err)
{
    source->has_trims = false;
    enum hr_status status = source_commit(source->connector, err);
    LIST_EACH (link, &source->copies) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (status != HR_OK || !copy->needs_trim || copy->split == NULL ||
            !split_is_sound(copy->split))
            continue;
        copy->needs_trim = false;
        status = hr_partition_trim(connector_client(source->connector),
                                   hr_topic_by_name(source->stream, copy->topic->name), copy->id,
                                   copy->origin, err);
        status = copy_failure_is_general(status) ? status : HR_OK;
    }
    return status;
}

static enum hr_status keep_up(struct kafka_source *source, struct hr_error *err)
{
    source->upkeep_at_us = clock_steady_us() + UPKEEP_INTERVAL_US;
    const struct hr_kafka_sync_partition *list = NULL;
    enum hr_status status = hr_kafka_sync_list(source->sync, &list, err);
    for (const struct hr_kafka_sync_partition *one = list; one != NULL; one = one->next) {
        struct copy *copy = one->context;
        if (copy == NULL || copy->split == NULL)
            continue;
        split_set_lag(copy->split,
                      one->end_offset - MIN(one->end_offset, MAX(copy->next, one->position)));
        if (copy->was_refused && clock_steady_us() > copy->resume_us + 3 * REFUSED_PAUSE_US) {
            copy->was_refused = false;
            copy_report(source, one->topic, one->id, NULL);
        }
    }
    hr_kafka_sync_list_free(list);
    return status == HR_OK ? mark_progress(source, err) : status;
}

static enum hr_status read_kafka(void *state, struct hr_error *err)
{
    struct kafka_source *source = state;
    source->reads++;
    enum hr_status status = hr_kafka_sync_poll(source->sync, WAIT_US, err);
    if (source->failure.status != HR_OK)
        return error_set(err, source->failure.status, "%s", source->failure.message);
    if (status == HR_OK && source->has_trims)
        status = trim_starts(source, err);
    if (status == HR_OK && clock_steady_us() >= source->upkeep_at_us)
        status = keep_up(source, err);
    return status;
}

static void split_failed(void *state, struct split *split, const struct hr_error *error)
{
    struct kafka_source *source = state;
    struct copy *copy = split_context(split);
    copy_pause(copy);
    if (error->status == HR_OUT_OF_SEQUENCE) { /* another sync has taken it over */
        (void)hr_kafka_sync_drop(source->sync, copy->topic->name, copy->id, NULL);
        return;
    }
    /* A topic that was promoted or deleted explains it, and the next start sees to those. */
    if (copy->resume_us != 0) {
        copy_report(source, copy->topic->name, copy->id, error);
        copy->was_refused = true;
    }
    copy->resume_us = clock_steady_us() + (copy->was_refused ? REFUSED_PAUSE_US : 0);
    (void)hr_kafka_sync_restart(source->sync, copy->topic->name, copy->id, NULL);
}

static void close_kafka(void *state)
{
    struct kafka_source *source = state;
    struct hr_error error;
    follower_stop(source->follower);
    if (source->reads > 0 && connector_is_stopping(source->connector))
        (void)mark_progress(source, &error);
    if (hr_kafka_sync_close(source->sync, &error) != HR_OK)
        connector_log(source->connector, LOGGER_WARN, "%s", error.message);
    while (!list_is_empty(&source->copies))
        copy_free(source, CONTAINER_OF(source->copies.next, struct copy, link));
    for (struct map_entry *entry; (entry = map_shift(&source->topics)) != NULL;)
        free(CONTAINER_OF(entry, struct copied_topic, entry));
    kafka_admin_close(&source->admin);
    topic_filter_free(&source->filter);
    buffer_free(&source->headers);
    free(source);
}

static enum hr_status connect_kafka(struct kafka_source *source,
                                    struct hr_kafka_sync_options options, struct hr_error *err)
{
    const char *const glob[] = {connector_topic(source->connector).topic, NULL};
    if (options.include[0] == NULL)
        options.include = glob;
    options.context = source;
    options.accepts = accepts;
    options.changed = on_changed;
    options.start = copy_start;
    options.record = on_record;
    options.progress = on_progress;
    options.gap = on_gap;
    options.recreated = on_recreated;
    options.fault = on_fault;
    options.log = on_log;
    enum hr_status status = topic_filter_init(&source->filter, glob, NULL, err);
    if (status == HR_OK)
        status = hr_kafka_sync_open(&options, &source->sync, err);
    if (status == HR_OK)
        status = destination_check_apart(connector_client(source->connector),
                                         hr_kafka_sync_cluster_id(source->sync), err);
    return status == HR_OK ? kafka_admin_open(&source->admin, &options, err) : status;
}

/* Whoever may manage the stream's topics, or create it, may also list them. */
static enum hr_status check_rights(const struct kafka_source *source, struct hr_error *err)
{
    struct hr_client *client = connector_client(source->connector);
    const struct hr_topic_info *topics = NULL;
    const struct hr_stream_info *streams = NULL;
    enum hr_status status = hr_topic_list(client, hr_by_name(source->stream), &topics, err);
    if (status != HR_DENIED && topics == NULL) {
        status = hr_stream_get(client, hr_by_name(source->stream), &streams, err);
        status = status == HR_STREAM_NOT_FOUND ? hr_stream_list(client, &streams, err) : HR_OK;
    }
    hr_info_free(topics);
    hr_info_free(streams);
    if (status != HR_DENIED)
        return HR_OK;
    return error_set(err, status, "the user may not manage the topics of the stream %s",
                     source->stream);
}

static enum hr_status open_kafka(struct connector *connector, const void *settings,
                                 void **out_state, struct hr_error *err)
{
    struct kafka_source *source = calloc(1, sizeof *source);
    if (source == NULL)
        return error_no_memory(err);
    const char *stream = connector_topic(connector).stream;
    source->connector = connector;
    source->settings = settings;
    source->stream = stream != NULL ? stream : KAFKA_DEFAULT_STREAM;
    list_init(&source->copies);
    struct kafka_options options;
    enum hr_status status = kafka_options_load(&options, settings, err);
    if (status == HR_OK)
        status = check_rights(source, err);
    if (status == HR_OK)
        status = connect_kafka(source, options.sync, err);
    kafka_options_free(&options);
    struct follower_config following = {connector,
                                        source->sync,
                                        &source->admin,
                                        source->stream,
                                        source->settings->group,
                                        source->settings->follow_interval_us};
    if (status == HR_OK && !connector_is_checking(connector))
        status = follower_start(&following, &source->follower, err);
    if (status != HR_OK)
        close_kafka(source);
    else
        *out_state = source;
    return status;
}

static const struct setting rows[] = {KAFKA_SOURCE_ROWS};

static const struct settings_table table = {
    .summary = "Copies Kafka's topics, with their partitions, offsets and consumer groups.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .flags_only = true,
};

const struct source_kind kafka_source = {
    .base = {"kafka", &table, sizeof(struct kafka_settings), open_kafka, close_kafka},
    .names_topics = true,
    .read = read_kafka,
    .split_failed = split_failed,
};
