#include "client/producer/parcel.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/arguments.h"

static size_t put_reference(uint8_t *out, struct reference reference)
{
    size_t size = reference.name.size;
    out[size] = '\0';
    if (size > 0)
        memcpy(out, reference.name.data, size);
    else
        store_u32(out + 1, reference.id);
    return 1 + (size > 0 ? size : sizeof reference.id);
}

struct bytes destination_key(struct reference stream, struct reference topic,
                             uint8_t storage[DESTINATION_KEY_BYTES_MAX])
{
    size_t size = put_reference(storage, stream);
    return (struct bytes){storage, size + put_reference(storage + size, topic)};
}

static const uint8_t *take_reference(const uint8_t *at, struct reference *out, struct hr_ref *ref)
{
    size_t size = strlen((const char *)at);
    *out = (struct reference){.id = size == 0 ? load_u32(at + 1) : 0, .name = {at, size}};
    *ref = (struct hr_ref){size > 0 ? (const char *)at : NULL, out->id};
    return at + 1 + (size > 0 ? size : sizeof out->id);
}

struct destination *destination_new(struct bytes key)
{
    struct destination *destination = calloc(1, sizeof *destination + key.size);
    if (destination == NULL)
        return NULL;
    memcpy(destination->key, key.data, key.size);
    take_reference(take_reference(destination->key, &destination->stream, &destination->ref.stream),
                   &destination->topic, &destination->ref.topic);
    destination->send_cost = key.size + 2;
    destination->hash = checksum(key.data, key.size);
    /* Or producers that send once would all choose partition 0. */
    random_fill(&destination->turn, sizeof destination->turn);
    destination->turn >>= 8;
    return destination;
}

struct route route_of(struct partitioning partitioning)
{
    if (partitioning.kind == PARTITIONING_KEY)
        partitioning.id = checksum_of_key(partitioning.key.data, partitioning.key.size);
    return (struct route){partitioning.kind, partitioning.id};
}

static const void *message_at(const struct messages *messages, size_t index)
{
    return (const uint8_t *)messages->items + index * messages->stride;
}

enum hr_status messages_read(const struct hr_message *given, size_t count, struct messages *out,
                             struct hr_error *err)
{
    if (given == NULL && count > 0)
        return error_null_argument(err);
    *out = (struct messages){.items = given,
                             .count = count,
                             .stride = count > 0 ? given->struct_size : 0,
                             .time_us = clock_wall_us()};
    for (size_t i = 0; i < count; i++) {
        struct message message;
        enum hr_status status = message_read(message_at(out, i), &message, err);
        if (status == HR_OK &&
            (message.given.struct_size != out->stride || out->stride % sizeof(size_t) != 0))
            status =
                error_set(err, HR_INVALID_ARGUMENT, "struct_size must be the size of its struct");
        if (status != HR_OK) {
            error_prefix(err, "message %zu", i);
            return status;
        }
        out->frame_bytes += message.frame_size;
    }
    return HR_OK;
}

struct parcel *parcel_new(size_t capacity)
{
    struct parcel *parcel = calloc(1, sizeof *parcel);
    if (parcel == NULL)
        return NULL;
    list_init(&parcel->link);
    parcel->accepted_us = clock_steady_us();
    if (buffer_reserve(&parcel->frames, capacity))
        return parcel;
    free(parcel);
    return NULL;
}

void parcel_free(struct parcel *parcel)
{
    list_remove(&parcel->link);
    buffer_free(&parcel->frames);
    buffer_free(&parcel->runs);
    free(parcel);
}

void parcels_free(struct list *parcels)
{
    for (struct list *link; (link = list_shift(parcels)) != NULL;)
        parcel_free(parcel_of(link));
}

static struct run *last_run(const struct parcel *parcel)
{
    return (struct run *)(void *)(parcel->runs.data + parcel->runs.size) - 1;
}

bool parcel_add(struct parcel *parcel, const struct messages *messages, struct u128 *next_id)
{
    struct route route = messages->route;
    bool continues = parcel->count > 0 && last_run(parcel)->route.kind == route.kind &&
                     last_run(parcel)->route.value == route.value;
    if (!buffer_reserve(&parcel->frames, (size_t)messages->frame_bytes) ||
        (!continues && !buffer_reserve(&parcel->runs, sizeof(struct run)))) {
        parcel->frames.failed = parcel->runs.failed = false;
        return false;
    }
    if (!continues)
        buffer_put(&parcel->runs, &(struct run){route, 0}, sizeof(struct run));
    if (parcel->count == 0)
        parcel->origin_us = messages->time_us;
    uint32_t time_delta_us = message_time_delta(parcel->origin_us, messages->time_us);
    for (size_t i = 0; i < messages->count; i++) {
        struct message message;
        if (message_read(message_at(messages, i), &message, NULL) == HR_OK)
            message_put(&message, time_delta_us, next_id, &parcel->frames);
    }
    last_run(parcel)->size += (uint32_t)messages->frame_bytes;
    parcel->count += (uint32_t)messages->count;
    return true;
}

/* The longest run of messages from `first` that one request can hold. */
static struct messages slice(const struct messages *all, size_t first, uint64_t count_max)
{
    struct messages part = *all;
    if (all->count <= count_max && all->frame_bytes <= FRAMES_BYTES_MAX)
        return part;
    part.items = message_at(all, first);
    part.count = part.frame_bytes = 0;
    for (struct message message;
         part.count < MIN(count_max, all->count - first) &&
         message_read(message_at(&part, part.count), &message, NULL) == HR_OK &&
         part.frame_bytes + message.frame_size <= FRAMES_BYTES_MAX;
         part.count++)
        part.frame_bytes += message.frame_size;
    return part;
}

bool parcels_pack(const struct messages *messages, uint64_t count_max, struct u128 next_id,
                  struct list *out)
{
    for (size_t first = 0; first < messages->count;) {
        struct messages part = slice(messages, first, count_max);
        struct parcel *parcel = parcel_new((size_t)part.frame_bytes);
        if (parcel != NULL)
            list_append(out, &parcel->link);
        if (parcel == NULL || !parcel_add(parcel, &part, &next_id)) {
            parcels_free(out);
            return false;
        }
        first += part.count;
    }
    return true;
}
