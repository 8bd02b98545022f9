#include "client/producer/shard.h"

#include <stdlib.h>

#include "base/clock.h"

enum {
    SHARDS_MAX = 1024, /* more would change nothing that a caller can see */
    OPEN_PARCEL_BYTES_MAX = 2 * MIB,
    /* A shard that has fallen behind catches up with larger requests. */
    DELIVERY_BYTES_MAX = 4 * MIB,
    DELIVERY_SKIPS_MAX = 1024,
};

bool shards_init(struct shards *shards, const struct hr_producer_options *options)
{
    *shards = (struct shards){.count = (size_t)MIN(options->shards, SHARDS_MAX),
                              .is_balanced = options->sharding == HR_SHARDING_BALANCED,
                              .batch_length = options->batch_length,
                              .batch_size = options->batch_size,
                              .linger_us = options->linger_us};
    list_init(&shards->lingering);
    list_init(&shards->runnable);
    shards->items = calloc(shards->count, sizeof *shards->items);
    for (size_t i = 0; shards->items != NULL && i < shards->count; i++) {
        struct shard *shard = &shards->items[i];
        list_init(&shard->gathered);
        list_init(&shard->due);
        list_init(&shard->lingering_link);
        list_init(&shard->runnable_link);
    }
    return shards->items != NULL;
}

void shards_destroy(struct shards *shards)
{
    free(shards->items);
}

struct shard *shards_choose(struct shards *shards, const struct destination *destination)
{
    if (shards->count == 1)
        return shards->items;
    return &shards
                ->items[(shards->is_balanced ? shards->turn++ : destination->hash) % shards->count];
}

static struct bytes key_of(const struct destination *const *destination)
{
    return (struct bytes){(const uint8_t *)destination, sizeof(void *)};
}

struct parcel *shard_open_parcel(struct shard *shard, const struct destination *destination,
                                 uint64_t size)
{
    if (shard->last == NULL || shard->last->destination != destination) {
        struct map_entry *entry = map_find(&shard->open, key_of(&destination));
        if (entry == NULL)
            return NULL;
        shard->last = CONTAINER_OF(entry, struct parcel, open_entry);
    }
    return shard->last->frames.size + size <= OPEN_PARCEL_BYTES_MAX ? shard->last : NULL;
}

void shard_add(struct shard *shard, struct parcel *parcel)
{
    struct bytes key = key_of((const struct destination *const *)&parcel->destination);
    struct map_entry *older = map_find(&shard->open, key);
    if (older != NULL)
        map_remove(&shard->open, older);
    /* Without memory for that, the next send merely begins another parcel. */
    shard->last = map_add(&shard->open, &parcel->open_entry, key) ? parcel : NULL;
    list_append(&shard->gathered, &parcel->link);
}

static void make_runnable(struct shards *shards, struct shard *shard)
{
    if (!shard->is_busy && !list_is_empty(&shard->due) && list_is_empty(&shard->runnable_link))
        list_append(&shards->runnable, &shard->runnable_link);
}

static void flush_shard(struct shards *shards, struct shard *shard)
{
    bool has_one = shard->gathered.next == shard->gathered.previous && shard->last != NULL;
    shard->size_hint = has_one ? MIN(shard->last->frames.size, OPEN_PARCEL_BYTES_MAX) : 0;
    while (map_shift(&shard->open) != NULL)
        continue;
    shard->last = NULL;
    shard->sends = shard->cost = 0;
    list_splice(&shard->due, &shard->gathered);
    list_remove(&shard->lingering_link);
    make_runnable(shards, shard);
}

bool shards_count_send(struct shards *shards, struct shard *shard, uint64_t cost)
{
    shard->sends++;
    shard->cost += cost;
    if (shard->sends >= shards->batch_length || shard->cost >= shards->batch_size ||
        shards->linger_us == 0) {
        flush_shard(shards, shard);
        return !shard->is_busy;
    }
    if (shard->sends > 1)
        return false;
    shard->due_us = clock_after(clock_steady_us(), shards->linger_us);
    list_append(&shards->lingering, &shard->lingering_link);
    return true;
}

uint64_t shards_flush(struct shards *shards, uint64_t time_us)
{
    while (!list_is_empty(&shards->lingering)) {
        struct shard *shard = CONTAINER_OF(shards->lingering.next, struct shard, lingering_link);
        if (shard->due_us > time_us)
            return shard->due_us;
        flush_shard(shards, shard);
    }
    return UINT64_MAX;
}

struct shard *shards_take(struct shards *shards, struct list *out)
{
    struct list *runnable = list_shift(&shards->runnable);
    if (runnable == NULL)
        return NULL;
    struct shard *shard = CONTAINER_OF(runnable, struct shard, runnable_link);
    shard->is_busy = true;
    const struct destination *destination = parcel_of(shard->due.next)->destination;
    size_t size = 0;
    unsigned skips = 0;
    for (struct list *link = shard->due.next; link != &shard->due && skips < DELIVERY_SKIPS_MAX;) {
        struct parcel *parcel = parcel_of(link);
        link = link->next;
        if (parcel->destination != destination) {
            skips++;
            continue;
        }
        if (size > 0 && size + parcel->frames.size > DELIVERY_BYTES_MAX)
            break;
        size += parcel->frames.size;
        list_remove(&parcel->link);
        list_append(out, &parcel->link);
    }
    return shard;
}

void shards_release(struct shards *shards, struct shard *shard)
{
    shard->is_busy = false;
    make_runnable(shards, shard);
}

uint64_t shards_oldest_due(const struct shards *shards)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < shards->count; i++)
        if (!list_is_empty(&shards->items[i].due))
            oldest = MIN(oldest, parcel_of(shards->items[i].due.next)->number);
    return oldest;
}
