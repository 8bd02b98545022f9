/* Beginning at, seeking to, stopping at and committing cuts. */
#include <inttypes.h>

#include "client/arguments.h"
#include "client/consumer/internal.h"

uint64_t location_offset(const struct hr_cut_location_info *location, uint32_t id)
{
    return id < location->partition_count ? location->partitions[id].offset : 0;
}

enum hr_status location_check_retained(const struct hr_cut_location_info *location, uint32_t id,
                                       struct hr_error *err)
{
    uint64_t offset = location_offset(location, id);
    if (id >= location->partition_count || location->partitions[id].start_offset <= offset)
        return HR_OK;
    return error_set(err, HR_CUT_UNUSABLE,
                     "cut %" PRId64 " is at offset %" PRIu64 " of partition %" PRIu32
                     ", whose messages below %" PRIu64 " have been removed",
                     location->epoch, offset, id, location->partitions[id].start_offset);
}

enum hr_status consumer_locate_ends(struct hr_consumer *consumer, struct hr_client *client,
                                    struct hr_error *err)
{
    const struct hr_cut_ref *from = consumer->options.from_cut;
    const struct hr_cut_ref *until = consumer->options.until_cut;
    consumer->options.from_cut = consumer->options.until_cut = NULL;
    consumer->has_end = consumer->options.stop_at_end || until != NULL;
    enum hr_status status = HR_OK;
    if (from != NULL)
        status = hr_cut_locate(client, *from, consumer->topic_ref, &consumer->from_cut, err);
    if (status != HR_OK || until == NULL)
        return status;
    struct hr_cut_ref last = *until;
    if (from != NULL && from->epoch == HR_LATEST_CUT && last.epoch == HR_LATEST_CUT &&
        last.group != NULL && strcmp(from->group, last.group) == 0)
        last.epoch = consumer->from_cut->epoch;
    return hr_cut_locate(client, last, consumer->topic_ref, &consumer->until_cut, err);
}

static enum hr_status locate(struct hr_consumer *consumer, struct hr_cut_ref cut,
                             const struct hr_cut_location_info **out, struct hr_error *err)
{
    if (consumer == NULL)
        return error_null_argument(err);
    return hr_cut_locate(&consumer->client, cut, consumer->topic_ref, out, err);
}

static enum hr_status finish(enum hr_status status, const struct hr_cut_location_info *location,
                             int64_t *out_epoch)
{
    if (status == HR_OK && out_epoch != NULL)
        *out_epoch = location->epoch;
    hr_info_free(location);
    return status;
}

/* Needs the lock. Moves all of the partitions that it may read, or none. */
static enum hr_status seek(struct hr_consumer *consumer,
                           const struct hr_cut_location_info *location, struct hr_error *err)
{
    uint32_t first = consumer->options.partition;
    uint32_t end = consumer->options.one_partition ? first + 1 : location->partition_count;
    for (uint32_t id = first; id < end; id++) {
        enum hr_status status = location_check_retained(location, id, err);
        if (status != HR_OK)
            return status;
        if (place_find_or_add(consumer, id) == NULL)
            return error_no_memory(err);
    }
    for (uint32_t id = first; id < end; id++)
        place_seek(consumer, place_find(consumer, id), location_offset(location, id));
    return HR_OK;
}

enum hr_status hr_consumer_seek_to_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                       int64_t *out_epoch, struct hr_error *err)
{
    const struct hr_cut_location_info *location = NULL;
    enum hr_status status = locate(consumer, cut, &location, err);
    if (status != HR_OK)
        return status;
    pthread_mutex_lock(&consumer->lock);
    status = seek(consumer, location, err);
    pthread_mutex_unlock(&consumer->lock);
    return finish(status, location, out_epoch);
}

/* Takes the location over, which is NULL for no end. */
static void set_end(struct hr_consumer *consumer, const struct hr_cut_location_info *location)
{
    pthread_mutex_lock(&consumer->lock);
    hr_info_free(consumer->until_cut);
    consumer->until_cut = location;
    consumer->has_end = location != NULL;
    MAP_EACH (entry, &consumer->places)
        place_set_end(consumer, CONTAINER_OF(entry, struct place, entry));
    consumer_look_again(consumer);
    pthread_mutex_unlock(&consumer->lock);
}

enum hr_status hr_consumer_stop_at_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                       int64_t *out_epoch, struct hr_error *err)
{
    const struct hr_cut_location_info *location = NULL;
    enum hr_status status = locate(consumer, cut, &location, err);
    if (status != HR_OK)
        return status;
    if (out_epoch != NULL)
        *out_epoch = location->epoch;
    set_end(consumer, location);
    return HR_OK;
}

void hr_consumer_read_on(struct hr_consumer *consumer)
{
    if (consumer != NULL)
        set_end(consumer, NULL);
}

enum hr_status hr_consumer_commit_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                      int64_t *out_epoch, struct hr_error *err)
{
    const struct hr_cut_location_info *location = NULL;
    enum hr_status status = commit_check(consumer, err);
    if (status == HR_OK)
        status = locate(consumer, cut, &location, err);
    if (status == HR_OK)
        status = commit_location(consumer, location, err);
    return finish(status, location, out_epoch);
}
