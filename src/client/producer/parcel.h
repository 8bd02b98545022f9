/* Messages on their way to one topic, copied from their senders but not yet given to partitions. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "client/message.h"

/* A topic that a producer sends to. */
struct destination {
    /* Guarded by the producer's lock. */
    struct map_entry entry;
    size_t references;

    /* Constant. */
    struct reference stream, topic;
    struct hr_topic_ref ref; /* the same, for callers */
    uint64_t send_cost;
    uint64_t hash;

    /* The runtime's thread's. */
    uint32_t partition_count;
    uint64_t counted_us; /* when the server last confirmed that, or 0 */
    uint32_t turn;

    uint8_t key[]; /* each name, terminated, or an empty one and an id */
};

enum { DESTINATION_KEY_BYTES_MAX = 2 * (NAME_BYTES_MAX + 1) };

struct bytes destination_key(struct reference stream, struct reference topic,
                             uint8_t storage[DESTINATION_KEY_BYTES_MAX]);

/* Free it with free(). NULL if out of memory. */
struct destination *destination_new(struct bytes key);

struct route {
    enum partitioning_kind kind;
    uint32_t value; /* the partition, or the key's hash */
};

struct route route_of(struct partitioning partitioning);

/* Neighbouring messages with one route. */
struct run {
    struct route route;
    uint32_t size;
};

struct parcel {
    struct list link;
    struct map_entry open_entry; /* while a shard adds to it */
    struct destination *destination;
    uint64_t number;      /* rises in the order of acceptance */
    uint64_t accepted_us; /* by the steady clock */
    uint64_t cost;

    struct buffer frames; /* of message_put() */
    struct buffer runs;
    uint32_t count;
    uint64_t origin_us;
};

static inline struct parcel *parcel_of(struct list *link)
{
    return CONTAINER_OF(link, struct parcel, link);
}

/* A caller's array of messages. */
struct messages {
    const void *items;
    size_t count, stride;
    uint64_t frame_bytes; /* of all */
    uint64_t time_us;
    struct route route;
};

/* Checks each message, so that none of the functions below can meet a bad one. */
MUST_USE enum hr_status messages_read(const struct hr_message *given, size_t count,
                                      struct messages *out, struct hr_error *err);

/* NULL if out of memory. */
struct parcel *parcel_new(size_t capacity);
void parcel_free(struct parcel *parcel);
void parcels_free(struct list *parcels);

/* Adds all the messages, or if memory runs out none. */
MUST_USE bool parcel_add(struct parcel *parcel, const struct messages *messages,
                         struct u128 *next_id);

/* Appends parcels of at most `count_max` messages, each of which fits into a request, to the empty
 * list `out`. If memory runs out, leaves it empty. */
MUST_USE bool parcels_pack(const struct messages *messages, uint64_t count_max, struct u128 next_id,
                           struct list *out);
