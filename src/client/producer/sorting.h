/* From parcels to a batch for each partition. The order within a partition is kept. */
#pragma once

#include "client/producer/parcel.h"

/* One request's worth. */
struct consignment {
    struct list link;
    struct map_entry entry;
    uint32_t partition;
    struct route route; /* that all its messages share, or else the partition itself */
    struct hr_batch *batch;
};

static inline struct consignment *consignment_of(struct list *link)
{
    return CONTAINER_OF(link, struct consignment, link);
}

void consignment_free(struct consignment *consignment);

/* Whether sorting them depends on the destination's number of partitions. */
bool parcels_need_count(struct list *parcels);

/* The partition of a route, for a destination that has some. */
uint32_t route_resolve(struct route route, struct destination *destination);

/* Empties `parcels` into the empty list `out`. If memory runs out, their messages are lost and it
 * stays empty. */
MUST_USE bool parcels_sort(struct list *parcels, struct list *out);
