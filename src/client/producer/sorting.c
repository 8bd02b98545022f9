#include "client/producer/sorting.h"

#include <stdlib.h>

#include "client/batch.h"

struct sorter {
    struct map by_partition;
    struct list *out;
};

void consignment_free(struct consignment *consignment)
{
    list_remove(&consignment->link);
    hr_batch_free(consignment->batch);
    free(consignment);
}

static const struct run *runs_of(const struct parcel *parcel, size_t *count)
{
    *count = parcel->runs.size / sizeof(struct run);
    return (const struct run *)(const void *)parcel->runs.data;
}

bool parcels_need_count(struct list *parcels)
{
    LIST_EACH (link, parcels) {
        size_t count = 0;
        const struct run *runs = runs_of(parcel_of(link), &count);
        for (size_t i = 0; i < count; i++)
            if (runs[i].route.kind != PARTITIONING_ID)
                return true;
    }
    return false;
}

uint32_t route_resolve(struct route route, struct destination *destination)
{
    if (route.kind == PARTITIONING_ID)
        return route.value;
    uint32_t number = route.kind == PARTITIONING_KEY ? route.value : destination->turn++;
    return number % MAX(destination->partition_count, 1);
}

static struct hr_batch *find_batch(struct sorter *sorter, uint32_t partition, struct route route)
{
    struct map_entry *entry = map_find(&sorter->by_partition, MAP_KEY(partition));
    if (entry != NULL) {
        struct consignment *found = CONTAINER_OF(entry, struct consignment, entry);
        if (found->route.kind != route.kind || found->route.value != route.value)
            found->route = (struct route){PARTITIONING_ID, partition};
        return found->batch;
    }
    struct consignment *added = malloc(sizeof *added);
    if (added == NULL)
        return NULL;
    *added = (struct consignment){.partition = partition, .route = route};
    list_append(sorter->out, &added->link);
    bool is_made = hr_batch_create(&added->batch, NULL) == HR_OK &&
                   map_add(&sorter->by_partition, &added->entry, MAP_KEY(added->partition));
    return is_made ? added->batch : NULL;
}

static bool sort_parcel(struct sorter *sorter, struct parcel *parcel)
{
    size_t count = 0;
    const struct run *runs = runs_of(parcel, &count);
    const uint8_t *frames = parcel->frames.data;
    for (size_t i = 0; i < count; frames += runs[i++].size) {
        struct route route = runs[i].route;
        struct hr_batch *batch =
            find_batch(sorter, route_resolve(route, parcel->destination), route);
        if (batch == NULL)
            return false;
        if (count == 1)
            return batch_take_frames(batch, &parcel->frames, parcel->origin_us);
        if (!batch_add_frames(batch, (struct bytes){frames, runs[i].size}, parcel->origin_us))
            return false;
    }
    return true;
}

bool parcels_sort(struct list *parcels, struct list *out)
{
    struct sorter sorter = {.out = out};
    bool is_sorted = true;
    for (struct list *link; (link = list_shift(parcels)) != NULL;) {
        is_sorted = is_sorted && sort_parcel(&sorter, parcel_of(link));
        parcel_free(parcel_of(link));
    }
    while (map_shift(&sorter.by_partition) != NULL)
        continue;
    for (struct list *link; !is_sorted && (link = list_shift(out)) != NULL;)
        consignment_free(consignment_of(link));
    return is_sorted;
}
