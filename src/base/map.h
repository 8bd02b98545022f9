/* An intrusive hash map from bytes to entries, which it lists in the order they were added. It has
 * no lock. Zeroed memory is an empty map. */
#pragma once

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/compiler.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = checksum_for_table(key, size))
#include <uthash.h>

struct map_entry {
    UT_hash_handle hh;
};

struct map {
    struct map_entry *first;
};

/* A variable as a key. */
#define MAP_KEY(variable) ((struct bytes){(const uint8_t *)&(variable), sizeof(variable)})

/* The body must not remove `entry`. */
#define MAP_EACH(entry, map) \
    for (struct map_entry * (entry) = (map)->first; (entry) != NULL; (entry) = (entry)->hh.next)

/* Borrows `key`, which must be new to the map, until the entry is removed. False if out of memory.
 */
MUST_USE bool map_add(struct map *map, struct map_entry *entry, struct bytes key);

struct map_entry *map_find(const struct map *map, struct bytes key);
void map_remove(struct map *map, struct map_entry *entry);

/* Makes it the last in the order. Unlike removing and adding it, that needs no memory. */
void map_move_to_end(struct map *map, struct map_entry *entry);

/* NULL if it is empty. */
struct map_entry *map_first(const struct map *map);

/* NULL after the last. */
static inline struct map_entry *map_next(const struct map_entry *entry)
{
    return entry->hh.next;
}

/* Removes and returns the first entry, or NULL. */
struct map_entry *map_shift(struct map *map);

size_t map_count(const struct map *map);
