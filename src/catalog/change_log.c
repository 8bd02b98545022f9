#include "catalog/change_log.h"

#include <stdlib.h>

#include "base/array.h"

size_t change_ring_count_before(const struct change_ring *ring, struct change_position position,
                                uint64_t timestamp)
{
    size_t low = 0;
    for (size_t high = ring->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct change_entry *entry = ring->slots[ring->first + middle];
        if (change_is_before(entry->position, position) || entry->timestamp < timestamp)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool change_ring_append(struct change_ring *ring, struct bytes record)
{
    if (ring->first > ring->count) {
        memmove((void *)ring->slots, (void *)(ring->slots + ring->first),
                ring->count * sizeof(struct change_entry *));
        ring->first = 0;
    }
    struct reader r = reader_of(record);
    struct change change;
    change_read_envelope(&r, &change);
    if (!reader_finish(&r) ||
        !array_reserve((void *)&ring->slots, &ring->capacity, ring->first + ring->count + 1,
                       sizeof(struct change_entry *)))
        return false;
    struct change_entry *entry = malloc(sizeof *entry + record.size);
    if (entry == NULL)
        return false;
    *entry = (struct change_entry){.position = {change.op, change.ordinal},
                                   .timestamp = change.timestamp,
                                   .checksum = change.checksum,
                                   .body_size = (uint32_t)change.encoded_body.size,
                                   .size = (uint32_t)record.size,
                                   .group = change.group};
    memcpy(entry->record, record.data, record.size);
    ring->slots[ring->first + ring->count++] = entry;
    ring->body_bytes += entry->body_size;
    return true;
}

bool change_ring_drop(struct change_ring *ring, struct change_position position)
{
    const struct change_entry *oldest = change_ring_at(ring, 0);
    if (oldest == NULL || oldest->position.op != position.op ||
        oldest->position.ordinal != position.ordinal)
        return false;
    ring->body_bytes -= oldest->body_size;
    free(ring->slots[ring->first++]);
    ring->count--;
    return true;
}

void change_ring_free(struct change_ring *ring)
{
    for (size_t i = 0; i < ring->count; i++)
        free(ring->slots[ring->first + i]);
    free((void *)ring->slots);
    *ring = (struct change_ring){0};
}
