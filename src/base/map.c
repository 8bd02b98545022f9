#include "base/map.h"

bool map_add(struct map *map, struct map_entry *entry, struct bytes key)
{
    HASH_ADD_KEYPTR(hh, map->first, key.data, (unsigned)key.size, entry);
    return entry->hh.tbl != NULL;
}

struct map_entry *map_find(const struct map *map, struct bytes key)
{
    struct map_entry *entry = NULL;
    HASH_FIND(hh, map->first, key.data, (unsigned)key.size, entry);
    return entry;
}

void map_remove(struct map *map, struct map_entry *entry)
{
    HASH_DELETE(hh, map->first, entry);
}

struct map_entry *map_first(const struct map *map)
{
    return map->first;
}

struct map_entry *map_shift(struct map *map)
{
    struct map_entry *entry = map->first;
    if (entry != NULL)
        map_remove(map, entry);
    return entry;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->first);
}
