/* A background producer's queues. Each shard gathers parcels until a trigger makes them due.
 * Everything here needs the producer's lock. */
#pragma once

#include <headrace/producer.h>

#include "client/producer/parcel.h"

struct shard {
    struct list gathered; /* parcels that wait for a trigger, oldest first */
    struct map open;      /* those of them that take more, by destination */
    struct parcel *last;  /* of those, the one last added to */
    uint64_t sends, cost; /* since the last flush */
    uint64_t due_us;
    size_t size_hint; /* of the next parcel */

    struct list due; /* parcels */
    bool is_busy;    /* a courier has some of them */
    struct list lingering_link, runnable_link;
};

struct shards {
    struct shard *items;
    size_t count;
    size_t turn;
    bool is_balanced;
    uint64_t batch_length, batch_size, linger_us;
    struct list lingering; /* those that have gathered something, by their time */
    struct list runnable;  /* those with due parcels and no courier */
};

/* The options have no defaults left in them. */
MUST_USE bool shards_init(struct shards *shards, const struct hr_producer_options *options);

/* They must be empty. */
void shards_destroy(struct shards *shards);

/* The shard for the next send. */
struct shard *shards_choose(struct shards *shards, const struct destination *destination);

/* The parcel that can take this many more bytes for the destination, or NULL. */
struct parcel *shard_open_parcel(struct shard *shard, const struct destination *destination,
                                 uint64_t size);

/* Takes it over; it is then the open one for its destination. */
void shard_add(struct shard *shard, struct parcel *parcel);

/* Counts a send whose messages have been added. True if the runtime's thread has something to do.
 */
MUST_USE bool shards_count_send(struct shards *shards, struct shard *shard, uint64_t cost);

/* Makes due what has lingered until `time_us`. Returns when the next will have, or UINT64_MAX. */
uint64_t shards_flush(struct shards *shards, uint64_t time_us);

/* Moves due parcels for one request or a few to `out`, from the next runnable shard, which is then
 * busy until shards_release(). NULL if there is none. */
struct shard *shards_take(struct shards *shards, struct list *out);
void shards_release(struct shards *shards, struct shard *shard);

/* The lowest number of any due parcel, or UINT64_MAX. */
uint64_t shards_oldest_due(const struct shards *shards);
