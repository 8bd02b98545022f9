#include "broker/lag.h"

struct tally {
    struct consumer_lag consumer;
    struct map_entry by_key;
    uint64_t covered; /* what the partitions in which it has an offset hold */
};

struct tallies {
    const struct catalog_state *state;
    struct arena *arena;
    struct map by_key;
};

static struct tally *add_tally(struct tallies *tallies, struct bytes key, struct bytes name)
{
    struct tally *tally = arena_allocate(tallies->arena, sizeof *tally);
    struct bytes kept = arena_bytes(tallies->arena, key);
    if (tallies->arena->failed || !map_add(&tallies->by_key, &tally->by_key, kept)) {
        tallies->arena->failed = true;
        return NULL;
    }
    tally->consumer.kind = key.data[0];
    tally->consumer.id = key.data[0] != KEY_CONSUMER_NAME ? load_u32(key.data + 1) : 0;
    tally->consumer.name = arena_bytes(tallies->arena, name);
    return tally;
}

/* NULL for the offset of a group that is gone. */
static struct tally *tally_of(struct tallies *tallies, const struct position *position)
{
    struct bytes key = {position->key, position->key_size};
    struct map_entry *entry = map_find(&tallies->by_key, key);
    if (entry != NULL)
        return CONTAINER_OF(entry, struct tally, by_key);
    if (key.data[0] == KEY_CONSUMER_NAME)
        return add_tally(tallies, key, (struct bytes){key.data + 1, key.size - 1});
    if (key.data[0] == KEY_CONSUMER_ID)
        return add_tally(tallies, key, (struct bytes){0});
    const struct kafka_group_entry *group =
        key.data[0] == KEY_KAFKA_GROUP
            ? state_kafka_group(tallies->state, (struct reference){.id = load_u32(key.data + 1)})
            : NULL;
    return group != NULL ? add_tally(tallies, key, group->item.name) : NULL;
}

/* Returns how much the partition holds. */
static uint64_t add_partition(struct tallies *tallies, struct partition *partition)
{
    struct log_state log = log_state(partition->log);
    pthread_mutex_lock(&partition->lock);
    MAP_EACH (entry, &partition->positions) {
        const struct position *position = CONTAINER_OF(entry, struct position, entry);
        struct tally *tally = position->stored.exists ? tally_of(tallies, position) : NULL;
        if (tally != NULL) {
            tally->consumer.lag += lag_of(&log, position->stored.next);
            tally->covered += lag_of(&log, 0);
        }
    }
    pthread_mutex_unlock(&partition->lock);
    return lag_of(&log, 0);
}

const struct consumer_lag *lag_list(const struct catalog_state *state, const struct topic *topic,
                                    struct arena *arena)
{
    struct tallies tallies = {.state = state, .arena = arena};
    for (const struct group *group = NULL; (group = state_next_group(topic, group)) != NULL;) {
        struct consumer_key key = consumer_key_of_group(group->item.id);
        add_tally(&tallies, (struct bytes){key.bytes, key.size}, group->item.name);
    }
    uint64_t held = 0;
    for (uint32_t id = 0; id < topic->partition_count; id++)
        if (topic->partitions[id].attachment != NULL)
            held += add_partition(&tallies, topic->partitions[id].attachment);

    const struct consumer_lag *first = NULL;
    const struct consumer_lag **link = &first;
    for (struct map_entry *entry; (entry = map_shift(&tallies.by_key)) != NULL;) {
        struct tally *tally = CONTAINER_OF(entry, struct tally, by_key);
        if (lag_counts_unstored(tally->consumer.kind))
            tally->consumer.lag += held - tally->covered;
        *link = &tally->consumer;
        link = &tally->consumer.next;
    }
    return first;
}

struct partition_lag lag_in_partition(const struct topic *topic, uint32_t id,
                                      const struct consumer_lag *group)
{
    struct partition *partition = topic->partitions[id].attachment;
    if (partition == NULL)
        return (struct partition_lag){0};
    struct consumer_key key = consumer_key_of_id(group->kind, group->id);
    pthread_mutex_lock(&partition->lock);
    const struct position *position = position_find(partition, &key);
    bool is_stored = position != NULL && position->stored.exists;
    uint64_t next = is_stored ? position->stored.next : 0;
    pthread_mutex_unlock(&partition->lock);
    struct log_state log = log_state(partition->log);
    return (struct partition_lag){is_stored, next, log.committed,
                                  is_stored || lag_counts_unstored(group->kind) ? lag_of(&log, next)
                                                                                : 0};
}
