#include "log/key_table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/random.h"

struct key_slot {
    uint64_t hash;
    uint32_t more_hash;
    uint32_t place; /* 0 if it is free, else 1 + how far the offset lies behind the first */
};

static_assert(sizeof(struct key_slot) == KEY_SLOT_BYTES, "the header gives a slot's size");

enum { SLOTS_MIN = 4 };

bool key_table_init(struct key_table *table, uint64_t keys, size_t bytes_max)
{
    uint64_t slots_max = MIN(bytes_max / KEY_SLOT_BYTES, (size_t)UINT32_MAX);
    *table = (struct key_table){.capacity = (uint32_t)MAX(MIN(2 * keys, slots_max), SLOTS_MIN)};
    random_fill(&table->seed, sizeof table->seed);
    table->slots = calloc(table->capacity, sizeof *table->slots);
    return table->slots != NULL;
}

void key_table_free(struct key_table *table)
{
    free(table->slots);
    *table = (struct key_table){0};
}

/* The key's slot, or the free one where it belongs. `wanted` gets the hash. */
static struct key_slot *find(const struct key_table *table, struct bytes key,
                             struct key_slot *wanted)
{
    struct u128 hash = checksum_wide(key.data, key.size, table->seed);
    *wanted = (struct key_slot){.hash = hash.low, .more_hash = (uint32_t)hash.high};
    for (uint64_t at = (hash.high >> 32) * table->capacity >> 32;;
         at = at + 1 < table->capacity ? at + 1 : 0) {
        struct key_slot *slot = &table->slots[at];
        if (slot->place == 0 ||
            (slot->hash == wanted->hash && slot->more_hash == wanted->more_hash))
            return slot;
    }
}

bool key_table_note(struct key_table *table, struct bytes key, uint64_t offset)
{
    if (table->count == 0)
        table->first_offset = offset;
    struct key_slot wanted;
    struct key_slot *slot = find(table, key, &wanted);
    bool is_full = slot->place == 0 && table->count >= table->capacity / 4 * 3;
    if (is_full || offset - table->first_offset >= UINT32_MAX)
        return false;
    table->count += slot->place == 0;
    wanted.place = (uint32_t)(offset - table->first_offset) + 1;
    *slot = wanted;
    return true;
}

bool key_table_has_newer(const struct key_table *table, struct bytes key, uint64_t offset)
{
    if (table->count == 0)
        return false;
    struct key_slot wanted;
    uint32_t place = find(table, key, &wanted)->place;
    return place != 0 && table->first_offset + place - 1 > offset;
}
