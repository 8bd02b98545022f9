#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

/* Lets the news of a move reach all brokers, before two syncs take a partition from each other. */
#define REFRESH_AFTER_DROP_US (200 * MILLISECOND_US)
#define REFRESH_RETRY_US SECOND_US

static struct sync_topic *find_topic(const struct hr_kafka_sync *sync, const char *name)
{
    struct map_entry *entry = map_find(&sync->topics, bytes_of_text(name));
    return entry != NULL ? CONTAINER_OF(entry, struct sync_topic, entry) : NULL;
}

struct sync_partition *assignment_find(const struct hr_kafka_sync *sync, const char *topic,
                                       uint32_t id)
{
    const struct sync_topic *found = find_topic(sync, topic);
    return found != NULL && id < found->capacity ? found->partitions[id] : NULL;
}

/* These four run under the lock. */

static struct sync_topic *add_topic(struct hr_kafka_sync *sync, const char *name)
{
    size_t size = strlen(name) + 1;
    struct sync_topic *topic = calloc(1, sizeof *topic + size);
    if (topic == NULL)
        return NULL;
    memcpy(topic->name, name, size);
    if (map_add(&sync->topics, &topic->entry, bytes_of_text(topic->name)))
        return topic;
    free(topic);
    return NULL;
}

static void free_topic_if_unused(struct hr_kafka_sync *sync, struct sync_topic *topic)
{
    if (topic->count > 0)
        return;
    map_remove(&sync->topics, &topic->entry);
    if (topic->handle != NULL)
        rd_kafka_topic_destroy(topic->handle);
    free(topic->partitions);
    free(topic);
}

static struct sync_partition *add_partition(struct hr_kafka_sync *sync, const char *name,
                                            uint32_t id)
{
    struct sync_topic *topic = find_topic(sync, name);
    if (topic == NULL)
        topic = add_topic(sync, name);
    if (topic == NULL)
        return NULL;
    bool has_room = array_reserve(&topic->partitions, &topic->capacity, (size_t)id + 1,
                                  sizeof(struct sync_partition *));
    struct sync_partition *partition = has_room ? calloc(1, sizeof *partition) : NULL;
    if (partition == NULL) {
        free_topic_if_unused(sync, topic);
        return NULL;
    }
    partition->view = (struct hr_kafka_sync_partition){.topic = topic->name, .id = id};
    partition->listed = partition->view;
    partition->topic = topic;
    topic->partitions[id] = partition;
    topic->count++;
    list_append(&sync->partitions, &partition->link);
    return partition;
}

static void free_partition(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    struct sync_topic *topic = partition->topic;
    topic->partitions[partition->view.id] = NULL;
    topic->count--;
    list_remove(&partition->link);
    free(partition);
    free_topic_if_unused(sync, topic);
}

static void free_unkept(struct hr_kafka_sync *sync)
{
    pthread_mutex_lock(&sync->lock);
    for (struct list *link = sync->partitions.next, *next; link != &sync->partitions; link = next) {
        next = link->next;
        if (!PARTITION_OF(link)->is_kept)
            free_partition(sync, PARTITION_OF(link));
    }
    pthread_mutex_unlock(&sync->lock);
}

/* Tells the caller of the added, which end the list from `first_added` on, and removes the unkept.
 */
static void announce(struct hr_kafka_sync *sync, const struct list *first_added)
{
    const struct hr_kafka_sync_partition *added = NULL, *removed = NULL;
    const struct hr_kafka_sync_partition **added_end = &added, **removed_end = &removed;
    size_t added_count = 0, removed_count = 0;
    LIST_EACH (link, &sync->partitions) {
        struct sync_partition *partition = PARTITION_OF(link);
        if (link == first_added || added_count > 0) {
            *added_end = &partition->view;
            added_end = &partition->view.next;
            added_count++;
        } else if (!partition->is_kept) {
            partition_stop(sync, partition);
            *removed_end = &partition->view;
            removed_end = &partition->view.next;
            removed_count++;
        }
    }
    if (added == NULL && removed == NULL)
        return;
    kafka_access_log(&sync->access, HR_KAFKA_SYNC_INFO, "partitions: %zu added, %zu removed",
                     added_count, removed_count);
    if (sync->options.changed != NULL)
        sync->options.changed(sync->options.context, added, removed);
    LIST_EACH (link, &sync->partitions)
        PARTITION_OF(link)->view.next = NULL;
    struct hr_error error;
    if (removed != NULL && commits_flush(sync, &error) != HR_OK)
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s", error.message);
    free_unkept(sync);
    sync->start_at_us = 0;
}

static bool is_wanted(const struct hr_kafka_sync *sync, const char *topic)
{
    return topic_filter_takes(&sync->filter, topic) &&
           (sync->options.accepts == NULL || sync->options.accepts(sync->options.context, topic));
}

/* False if out of memory. */
static bool review_topic(struct hr_kafka_sync *sync, const rd_kafka_metadata_topic_t *topic)
{
    if (topic->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        const struct sync_topic *known = find_topic(sync, topic->topic);
        for (size_t id = 0; known != NULL && id < known->capacity; id++)
            if (known->partitions[id] != NULL)
                known->partitions[id]->is_kept = true;
        return true;
    }
    for (int i = 0; i < topic->partition_cnt; i++) {
        int32_t id = topic->partitions[i].id, leader = topic->partitions[i].leader;
        if (id < 0 || id >= topic->partition_cnt)
            continue;
        bool is_ours = sync->options.all || leader == sync->broker_id;
        struct sync_partition *partition = assignment_find(sync, topic->topic, (uint32_t)id);
        if (partition == NULL && is_ours) {
            pthread_mutex_lock(&sync->lock);
            partition = add_partition(sync, topic->topic, (uint32_t)id);
            pthread_mutex_unlock(&sync->lock);
            if (partition == NULL)
                return false;
        }
        if (partition == NULL)
            continue;
        partition->is_kept = is_ours || leader < 0; /* nobody else has it either */
        partition->leader = leader;
        partition->view.topic_partitions = (uint32_t)topic->partition_cnt;
        partition_publish(sync, partition);
    }
    return true;
}

static void note_fault(struct hr_kafka_sync *sync, const struct hr_error *error)
{
    if (error != NULL && !sync->has_fault)
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s", error->message);
    if (sync->options.fault != NULL && sync->has_fault != (error != NULL))
        sync->options.fault(sync->options.context, NULL, error);
    sync->has_fault = error != NULL;
}

enum hr_status assignment_refresh(struct hr_kafka_sync *sync, struct hr_error *err)
{
    const rd_kafka_metadata_t *metadata = NULL;
    struct hr_error error;
    bool is_first = sync->refresh_at_us == 0;
    uint64_t interval_us = sync->options.refresh_interval_us;
    if (kafka_access_metadata(&sync->access, sync->control, &metadata, &error) != HR_OK) {
        sync->refresh_at_us = clock_steady_us() + MIN(interval_us, REFRESH_RETRY_US);
        note_fault(sync, &error);
        return HR_OK;
    }
    sync->refresh_at_us = clock_after(clock_steady_us(), interval_us);
    note_fault(sync, NULL);
    kafka_access_cluster_id(sync->control, sync->cluster_id);
    LIST_EACH (link, &sync->partitions)
        PARTITION_OF(link)->is_kept = false;
    const struct list *last_old = sync->partitions.previous;
    bool has_memory = true;
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (is_wanted(sync, metadata->topics[i].topic))
            has_memory &= review_topic(sync, &metadata->topics[i]);
    rd_kafka_metadata_destroy(metadata);
    if (is_first && list_is_empty(&sync->partitions))
        kafka_access_log(
            &sync->access, HR_KAFKA_SYNC_INFO,
            "no partitions yet: no topic passes the filters, or other brokers lead it");
    announce(sync, last_old->next);
    return has_memory ? HR_OK : error_no_memory(err);
}

static void forget_position(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    partition_stop(sync, partition);
    partition->view.state = HR_KAFKA_SYNC_WAITING;
    partition->retry_at_us = partition->short_since_us = partition->view.verified_us = 0;
    partition_publish(sync, partition);
}

void assignment_serve_requests(struct hr_kafka_sync *sync)
{
    if (!atomic_exchange(&sync->has_requests, false))
        return;
    bool restarts = false;
    LIST_EACH (link, &sync->partitions) {
        struct sync_partition *partition = PARTITION_OF(link);
        enum request request = atomic_exchange(&partition->request, REQUEST_NONE);
        partition->is_kept = request != REQUEST_DROP;
        restarts |= request == REQUEST_RESTART;
        if (request == REQUEST_RESTART)
            forget_position(sync, partition);
        if (request == REQUEST_DROP)
            sync->refresh_at_us =
                MIN(sync->refresh_at_us, clock_steady_us() + REFRESH_AFTER_DROP_US);
    }
    struct hr_error error;
    if (restarts && commits_flush(sync, &error) != HR_OK) /* as the start may be the group's */
        kafka_access_log(&sync->access, HR_KAFKA_SYNC_WARNING, "%s", error.message);
    announce(sync, &sync->partitions);
}

void assignment_free(struct hr_kafka_sync *sync)
{
    LIST_EACH (link, &sync->partitions) {
        partition_stop(sync, PARTITION_OF(link));
        PARTITION_OF(link)->is_kept = false;
    }
    free_unkept(sync);
}
