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

void map_move_to_end(struct map *map, struct map_entry *entry)
{
    struct map_entry *before = entry->hh.prev;
    struct map_entry *after = entry->hh.next;
    if (after == NULL)
        return;
    after->hh.prev = before;
    if (before != NULL)
        before->hh.next = after;
    else
        map->first = after;
    struct map_entry *last = CONTAINER_OF(entry->hh.tbl->tail, struct map_entry, hh);
    last->hh.next = entry;
    entry->hh.prev = last;
    entry->hh.next = NULL;
    entry->hh.tbl->tail = &entry->hh;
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
