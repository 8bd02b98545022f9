/* A cache of cuts with the fetcher that feeds it, and the fetcher over a client. */
#include <headrace/cuts.h>
#include <stdlib.h>

#include "base/arena.h"
#include "client/arguments.h"
#include "client/session.h"

struct hr_cut_reader {
    struct hr_cut_fetcher fetcher;
    struct hr_topic_ref topic;
    struct hr_cut_cache *cache;
    struct hr_client client; /* with a reference to the session, if it is over one */
};

static struct hr_ref keep_ref(struct reference reference, struct arena *arena)
{
    return reference_is_name(reference) ? hr_by_name(arena_copy(arena, reference.name))
                                        : hr_by_id(reference.id);
}

enum hr_status hr_cut_reader_create(const struct hr_cut_fetcher *fetcher,
                                    const struct hr_topic_ref *topic, struct hr_cut_reader **out,
                                    struct hr_error *err)
{
    struct hr_cut_reader made = {0};
    enum hr_status status = argument_read_struct(&made.fetcher, sizeof made.fetcher, fetcher, err);
    if (status != HR_OK)
        return status;
    if (made.fetcher.count_partitions == NULL || made.fetcher.fetch == NULL || out == NULL)
        return error_null_argument(err);
    made.topic =
        topic != NULL ? *topic : hr_topic_by_name(HR_BARRIER_STATE_STREAM, HR_BARRIER_STATE_TOPIC);
    struct reference stream_reference;
    struct reference topic_reference;
    status = argument_read_topic(made.topic, &stream_reference, &topic_reference, err);
    if (status == HR_OK)
        status = hr_cut_cache_create(&made.cache, err);
    if (status != HR_OK)
        return status;
    struct arena arena = {0};
    made.topic.stream = keep_ref(stream_reference, &arena);
    made.topic.topic = keep_ref(topic_reference, &arena);
    struct hr_cut_reader *reader = arena_allocate(&arena, sizeof *reader);
    if (reader == NULL || arena.failed) {
        hr_cut_cache_free(made.cache);
        arena_free(arena.any);
        return error_no_memory(err);
    }
    *reader = made;
    *out = reader;
    return HR_OK;
}

void hr_cut_reader_free(struct hr_cut_reader *reader)
{
    if (reader == NULL)
        return;
    if (reader->client.session != NULL)
        session_release(reader->client.session);
    hr_cut_cache_free(reader->cache);
    arena_free(reader);
}

/* Over a client. */

/* By polls past the end, as the right to poll does not bring that to get the topic. */
static enum hr_status count_by_polls(void *context, struct hr_topic_ref topic, uint32_t *out,
                                     struct hr_error *err)
{
    struct hr_poll_options options = {
        .struct_size = sizeof options, .count = 1, .position = INT64_MAX};
    enum hr_status status = HR_OK;
    for (struct hr_polled *polled = NULL;
         (status = hr_poll(context, topic, &options, &polled, err)) == HR_OK; options.partition++)
        hr_polled_free(polled);
    *out = options.partition;
    return status == HR_PARTITION_NOT_FOUND ? HR_OK : status;
}

static enum hr_status fetch_by_poll(void *context, struct hr_topic_ref topic, uint32_t partition,
                                    uint64_t offset, struct hr_cut_cache *cache,
                                    struct hr_error *err)
{
    struct hr_poll_options options = {
        .struct_size = sizeof options, .partition = partition, .position = offset};
    struct hr_polled *polled = NULL;
    enum hr_status status = hr_poll(context, topic, &options, &polled, err);
    for (const struct hr_polled_message *message;
         status == HR_OK && (message = hr_polled_next(polled)) != NULL;)
        status = hr_cut_cache_feed_message(cache, message, err);
    hr_polled_free(polled);
    return status;
}

enum hr_status hr_cut_reader_over_client(struct hr_client *client, const struct hr_topic_ref *topic,
                                         struct hr_cut_reader **out, struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct hr_cut_fetcher fetcher = {
        .struct_size = sizeof fetcher, .count_partitions = count_by_polls, .fetch = fetch_by_poll};
    enum hr_status status = hr_cut_reader_create(&fetcher, topic, out, err);
    if (status != HR_OK)
        return status;
    (*out)->client = *client;
    (*out)->fetcher.context = &(*out)->client;
    session_retain(client->session);
    return HR_OK;
}

/* Answers. */

static enum hr_status read_partition(struct hr_cut_reader *reader, uint32_t partition,
                                     struct hr_error *err)
{
    const struct hr_cut_fetcher *fetcher = &reader->fetcher;
    for (;;) {
        uint64_t offset = hr_cut_cache_position(reader->cache, partition);
        enum hr_status status =
            fetcher->fetch(fetcher->context, reader->topic, partition, offset, reader->cache, err);
        if (status != HR_OK || hr_cut_cache_position(reader->cache, partition) == offset)
            return status;
    }
}

static enum hr_status catch_up(struct hr_cut_reader *reader, struct hr_error *err)
{
    if (reader == NULL)
        return error_null_argument(err);
    struct hr_error cause = {0};
    uint32_t count = 0;
    enum hr_status status =
        reader->fetcher.count_partitions(reader->fetcher.context, reader->topic, &count, &cause);
    for (uint32_t partition = 0; status == HR_OK && partition < count; partition++)
        status = read_partition(reader, partition, &cause);
    if (status != HR_OK && cause.status != status) /* it gave only a status */
        return error_set(err, status, "the fetcher failed: %s", hr_status_name(status));
    if (status != HR_OK && err != NULL)
        *err = cause;
    return status;
}

enum hr_status hr_cut_reader_latest(struct hr_cut_reader *reader, const char *group,
                                    const struct hr_cut_info **out, struct hr_error *err)
{
    enum hr_status status = catch_up(reader, err);
    return status == HR_OK ? hr_cut_cache_latest(reader->cache, group, out, err) : status;
}

enum hr_status hr_cut_reader_after(struct hr_cut_reader *reader, const char *group, int64_t epoch,
                                   const struct hr_cut_info **out, struct hr_error *err)
{
    enum hr_status status = catch_up(reader, err);
    return status == HR_OK ? hr_cut_cache_after(reader->cache, group, epoch, out, err) : status;
}

enum hr_status hr_cut_reader_at(struct hr_cut_reader *reader, const char *group, int64_t epoch,
                                const struct hr_cut_info **out, struct hr_error *err)
{
    enum hr_status status = catch_up(reader, err);
    return status == HR_OK ? hr_cut_cache_at(reader->cache, group, epoch, out, err) : status;
}
