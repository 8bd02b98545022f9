#include "connect/sources/kafka/follower.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/map.h"
#include "connect/sources/kafka/destination.h"

#define VERIFY_STEP_US (100 * MILLISECOND_US)
#define VERIFY_MAX_US (3 * SECOND_US)

struct follower {
    struct follower_config config;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool is_stopping;

    struct map copied; /* of struct copied */
    uint64_t round;
};

/* What was last done about one offset of one group. */
struct copied {
    struct map_entry entry;
    uint64_t offset, round;
    uint8_t key[];
};

/* A topic of which the sync reads some partitions. */
struct followed {
    struct map_entry entry;
    const char *name;
    const struct hr_kafka_sync_partition **partitions; /* by id, or NULL */
    uint32_t partition_count;
    struct topic_options wanted;
    bool has_changes; /* of its configs or offsets */
    bool is_verified; /* not to have been recreated before Kafka was asked about it */
};

struct round {
    struct follower *follower;
    struct hr_client *client;
    const struct hr_kafka_sync_partition *list;
    struct arena arena;
    struct map topics;
    struct hr_error error; /* the first */
};

#define FOLLOWED(entry_) CONTAINER_OF(entry_, struct followed, entry)

/* False if it is to stop. */
static bool pause_for(struct follower *follower, uint64_t duration_us)
{
    uint64_t deadline_us = clock_steady_us() + duration_us;
    pthread_mutex_lock(&follower->lock);
    while (!follower->is_stopping && clock_steady_us() < deadline_us)
        clock_wait_until(&follower->wake, &follower->lock, deadline_us);
    bool goes_on = !follower->is_stopping;
    pthread_mutex_unlock(&follower->lock);
    return goes_on;
}

static bool gives_up(void *context)
{
    return !pause_for(((struct round *)context)->follower, 0);
}

/* A topic that was deleted here is created again. */
static void note(struct round *round, enum hr_status status, const struct hr_error *error)
{
    if (round->error.status == HR_OK && status != HR_OK && status != HR_CANCELLED &&
        status != HR_TOPIC_NOT_FOUND)
        round->error = *error;
}

static struct followed *find_topic(const struct round *round, const char *name)
{
    struct map_entry *entry = map_find(&round->topics, bytes_of_text(name));
    return entry != NULL ? FOLLOWED(entry) : NULL;
}

static bool is_read(void *context, const char *name, uint32_t id)
{
    const struct followed *topic = find_topic(context, name);
    return topic != NULL && id < topic->partition_count && topic->partitions[id] != NULL;
}

static enum hr_status gather_topics(struct round *round, struct hr_error *err)
{
    enum hr_status status = hr_kafka_sync_list(round->follower->config.sync, &round->list, err);
    for (const struct hr_kafka_sync_partition *one = round->list; one != NULL; one = one->next) {
        if (one->state != HR_KAFKA_SYNC_READING)
            continue;
        struct followed *topic = find_topic(round, one->topic);
        if (topic == NULL) {
            topic = arena_allocate(&round->arena, sizeof *topic);
            void *partitions =
                arena_allocate(&round->arena, one->topic_partitions * sizeof(void *));
            if (round->arena.failed ||
                !map_add(&round->topics, &topic->entry, bytes_of_text(one->topic)))
                return error_no_memory(err);
            topic->name = one->topic;
            topic->partitions = partitions;
            topic->partition_count = one->topic_partitions;
        }
        if (one->id < topic->partition_count)
            topic->partitions[one->id] = one;
    }
    return status;
}

/* Kafka's answers may be about a new topic of the same name, unless it is verified since. */
static void find_verified(struct round *round, uint64_t asked_us)
{
    const struct hr_kafka_sync_partition *list = NULL;
    if (hr_kafka_sync_list(round->follower->config.sync, &list, NULL) != HR_OK)
        return;
    for (const struct hr_kafka_sync_partition *one = list; one != NULL; one = one->next) {
        struct followed *topic = find_topic(round, one->topic);
        if (topic != NULL && one->state == HR_KAFKA_SYNC_READING && one->verified_us > asked_us)
            topic->is_verified = true;
    }
    hr_kafka_sync_list_free(list);
}

static bool awaits_verifying(const struct round *round)
{
    MAP_EACH (entry, &round->topics)
        if (FOLLOWED(entry)->has_changes && !FOLLOWED(entry)->is_verified)
            return true;
    return false;
}

static void verify(struct round *round)
{
    uint64_t asked_us = clock_steady_us();
    MAP_EACH (entry, &round->topics)
        if (FOLLOWED(entry)->has_changes)
            hr_kafka_sync_verify(round->follower->config.sync, FOLLOWED(entry)->name);
    while (awaits_verifying(round) && clock_steady_us() < asked_us + VERIFY_MAX_US &&
           pause_for(round->follower, VERIFY_STEP_US))
        find_verified(round, asked_us);
}

/* Configs. */

/* An idle partition would not hear of that. If it was merely slow, a restart does no harm. */
static void restart_purged(const struct round *round, struct hr_topic_ref ref,
                           const struct followed *topic)
{
    const struct hr_topic_extents_info *extents = NULL;
    if (hr_topic_extents(round->client, ref, &extents, NULL) != HR_OK)
        return;
    for (uint32_t id = 0; id < MIN(topic->partition_count, extents->partition_count); id++) {
        const struct hr_kafka_sync_partition *partition = topic->partitions[id];
        if (partition != NULL && partition->position > 0 &&
            partition->position == partition->end_offset && extents->partitions[id] != NULL &&
            extents->partitions[id]->end_offset == 0)
            (void)hr_kafka_sync_restart(round->follower->config.sync, topic->name, id, NULL);
    }
    hr_info_free(extents);
}

/* Until the topic is verified, it only notes whether there is anything to change. */
static void follow_configs(struct round *round, struct followed *topic)
{
    const struct follower_config *config = &round->follower->config;
    struct hr_topic_ref ref = hr_topic_by_name(config->stream, topic->name);
    struct destination now;
    struct hr_error error;
    enum hr_status status = destination_get(round->client, ref, &now, &error);
    if (status == HR_OK && now.mode == KAFKA_SYNC_ON) {
        topic->has_changes |= destination_differs(&now, &topic->wanted);
        if (topic->is_verified)
            status = destination_update(round->client, ref, &now, &topic->wanted, &error);
        else
            restart_purged(round, ref, topic);
    } else if (status == HR_OK || status == HR_TOPIC_NOT_FOUND) {
        /* An idle partition would not hear that its copy was promoted or deleted. */
        for (uint32_t id = 0; id < topic->partition_count; id++)
            (void)hr_kafka_sync_drop(config->sync, topic->name, id, NULL);
    }
    if (status != HR_OK)
        error_prefix(&error, "%s", topic->name);
    note(round, status, &error);
}

/* Offsets. */

/* Adds it if it is new. NULL if out of memory. */
static struct copied *find_copied(struct follower *follower, const struct group_offset *item)
{
    struct buffer key = {0};
    buffer_put_u32(&key, item->partition);
    buffer_put(&key, item->topic, strlen(item->topic) + 1);
    buffer_put(&key, item->group, strlen(item->group));
    struct map_entry *entry = key.failed ? NULL : map_find(&follower->copied, buffer_bytes(&key));
    struct copied *copied = entry != NULL ? CONTAINER_OF(entry, struct copied, entry)
                            : key.failed  ? NULL
                                          : calloc(1, sizeof *copied + key.size);
    if (entry == NULL && copied != NULL) {
        memcpy(copied->key, key.data, key.size);
        copied->offset = HR_KAFKA_NO_OFFSET;
        if (!map_add(&follower->copied, &copied->entry, (struct bytes){copied->key, key.size})) {
            free(copied);
            copied = NULL;
        }
    }
    buffer_free(&key);
    return copied;
}

/* Keeps the offsets that have changed, capped at our ends, and returns their count. */
static size_t keep_changed(struct follower *follower, struct group_offset *items, size_t count,
                           const struct hr_topic_extents_info *extents,
                           const struct hr_kafka_group_info *here)
{
    const struct hr_kafka_partition_info *committed =
        here != NULL && here->topics != NULL ? here->topics->partitions : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct group_offset item = items[i];
        struct copied *copied = find_copied(follower, &item);
        if (copied == NULL || item.partition >= extents->partition_count ||
            extents->partitions[item.partition] == NULL)
            continue;
        item.offset = MIN(item.offset, extents->partitions[item.partition]->end_offset);
        /* With no memory of an earlier copy, a group that is further here is left so. */
        for (const struct hr_kafka_partition_info *one = committed;
             one != NULL && copied->offset == HR_KAFKA_NO_OFFSET; one = one->next)
            if (one->id == item.partition && one->committed_offset != HR_KAFKA_NO_OFFSET &&
                one->committed_offset >= item.offset)
                copied->offset = item.offset;
        if (copied->offset != item.offset)
            items[kept++] = item;
    }
    return kept;
}

static void note_changes(struct round *round, const struct group_offsets *offsets)
{
    for (size_t i = 0; i < offsets->count; i++) {
        const struct group_offset *item = &offsets->items[i];
        struct copied *copied = find_copied(round->follower, item);
        if (copied == NULL)
            continue;
        copied->round = round->follower->round;
        find_topic(round, item->topic)->has_changes |= copied->offset != item->offset;
    }
}

static enum hr_status copy_offsets(struct round *round, struct group_offset *items, size_t count,
                                   struct hr_error *err)
{
    struct follower *follower = round->follower;
    bool any_changed = false, any_new = false;
    for (size_t i = 0; i < count; i++) {
        struct copied *copied = find_copied(follower, &items[i]);
        if (copied == NULL)
            return error_no_memory(err);
        any_changed |= copied->offset != items[i].offset;
        any_new |= copied->offset == HR_KAFKA_NO_OFFSET;
    }
    if (!any_changed || !find_topic(round, items->topic)->is_verified)
        return HR_OK;
    struct hr_topic_ref ref = hr_topic_by_name(follower->config.stream, items->topic);
    const struct hr_topic_extents_info *extents = NULL;
    const struct hr_kafka_group_info *here = NULL;
    enum hr_status status = hr_topic_extents(round->client, ref, &extents, err);
    if (status == HR_OK && any_new)
        status = hr_kafka_group_get(round->client, items->group, &ref, &here, err);
    status = status == HR_GROUP_NOT_FOUND ? HR_OK : status;
    count = status == HR_OK ? keep_changed(follower, items, count, extents, here) : 0;
    hr_info_free(here);
    hr_info_free(extents);
    if (count == 0)
        return status;
    status = destination_commit(round->client, follower->config.stream, items, count, err);
    /* A group that is active here has moved, and is not set back when it pauses. */
    for (size_t i = 0; i < count && (status == HR_OK || status == HR_GROUP_IN_USE); i++) {
        struct copied *copied = find_copied(follower, &items[i]);
        if (copied != NULL)
            copied->offset = items[i].offset;
    }
    return status == HR_GROUP_IN_USE || status == HR_AGAINST_POLICY ? HR_OK : status;
}

static void forget_before(struct follower *follower, uint64_t round)
{
    for (struct map_entry *entry = map_first(&follower->copied), *next; entry != NULL;
         entry = next) {
        next = map_next(entry);
        struct copied *copied = CONTAINER_OF(entry, struct copied, entry);
        if (copied->round < round) {
            map_remove(&follower->copied, entry);
            free(copied);
        }
    }
}

/* Rounds. */

static void follow(struct round *round)
{
    struct follower *follower = round->follower;
    struct kafka_admin *admin = follower->config.admin;
    struct hr_error error;
    enum hr_status status = HR_OK;
    MAP_EACH (entry, &round->topics) {
        struct followed *topic = FOLLOWED(entry);
        if (status != HR_TIMEOUT && !gives_up(round)) {
            status = kafka_admin_topic_options(admin, topic->name, &topic->wanted, &error);
            if (status != HR_OK)
                error_prefix(&error, "%s", topic->name);
            note(round, status, &error);
        }
    }
    struct group_offsets offsets = {0};
    struct group_query query = {follower->config.own_group, is_read, gives_up, round};
    status =
        gives_up(round) ? HR_CANCELLED : kafka_admin_group_offsets(admin, &query, &offsets, &error);
    note(round, status, &error);

    note_changes(round, &offsets);
    MAP_EACH (entry, &round->topics)
        if (!gives_up(round))
            follow_configs(round, FOLLOWED(entry));
    verify(round);
    MAP_EACH (entry, &round->topics)
        if (FOLLOWED(entry)->has_changes && FOLLOWED(entry)->is_verified && !gives_up(round))
            follow_configs(round, FOLLOWED(entry));
    for (size_t first = 0, count; first < offsets.count && !gives_up(round); first += count) {
        count = group_offsets_run(&offsets, first);
        note(round, copy_offsets(round, offsets.items + first, count, &error), &error);
    }
    if (status == HR_OK)
        forget_before(follower, follower->round);
    group_offsets_free(&offsets);
}

static void *run(void *context)
{
    static const char part[] = "configs and groups";
    struct follower *follower = context;
    struct connector *connector = follower->config.connector;
    bool has_failed = false;
    while (pause_for(follower, follower->config.interval_us)) {
        follower->round++;
        struct round round = {.follower = follower, .client = connector_client(connector)};
        if (gather_topics(&round, &round.error) == HR_OK && map_count(&round.topics) > 0)
            follow(&round);
        /* One failure is usual when a broker restarts or a topic is deleted. */
        if (round.error.status == HR_OK)
            connector_clear(connector, part);
        else if (has_failed)
            connector_report(connector, part, &round.error);
        has_failed = round.error.status != HR_OK;
        while (map_shift(&round.topics) != NULL)
            continue;
        arena_free(round.arena.any);
        hr_kafka_sync_list_free(round.list);
    }
    return NULL;
}

enum hr_status follower_start(const struct follower_config *config, struct follower **out,
                              struct hr_error *err)
{
    struct follower *follower = malloc(sizeof *follower);
    if (follower == NULL)
        return error_no_memory(err);
    *follower = (struct follower){
        .config = *config, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    int failure = pthread_create(&follower->thread, NULL, run, follower);
    if (failure != 0) {
        free(follower);
        return error_system(err, failure, "start a thread");
    }
    *out = follower;
    return HR_OK;
}

void follower_stop(struct follower *follower)
{
    if (follower == NULL)
        return;
    pthread_mutex_lock(&follower->lock);
    follower->is_stopping = true;
    pthread_cond_signal(&follower->wake);
    pthread_mutex_unlock(&follower->lock);
    pthread_join(follower->thread, NULL);
    forget_before(follower, UINT64_MAX);
    free(follower);
}
