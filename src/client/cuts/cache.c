/* The complete cuts among a state topic's records. Each is kept as its encoded value. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "client/arguments.h"
#include "client/cuts/info.h"
#include "model/carried_record.h"
#include "wire/iggy/info.h"

struct kept_cut {
    int64_t epoch;
    struct buffer value;
};

struct group {
    struct map_entry entry;
    struct kept_cut *cuts; /* by epoch */
    size_t count, capacity;
    uint8_t name[];
};

struct position {
    struct map_entry entry;
    uint32_t partition;
    uint64_t next;
};

struct hr_cut_cache {
    struct map groups, positions;
};

enum hr_status hr_cut_cache_create(struct hr_cut_cache **out, struct hr_error *err)
{
    if (out == NULL)
        return error_null_argument(err);
    struct hr_cut_cache *cache = calloc(1, sizeof *cache);
    if (cache == NULL)
        return error_no_memory(err);
    *out = cache;
    return HR_OK;
}

static void group_free(struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        buffer_free(&group->cuts[i].value);
    free(group->cuts);
    free(group);
}

void hr_cut_cache_free(struct hr_cut_cache *cache)
{
    if (cache == NULL)
        return;
    for (struct map_entry *entry; (entry = map_shift(&cache->groups)) != NULL;)
        group_free(CONTAINER_OF(entry, struct group, entry));
    for (struct map_entry *entry; (entry = map_shift(&cache->positions)) != NULL;)
        free(CONTAINER_OF(entry, struct position, entry));
    free(cache);
}

static struct group *group_find(const struct hr_cut_cache *cache, struct bytes name)
{
    struct map_entry *entry = map_find(&cache->groups, name);
    return entry != NULL ? CONTAINER_OF(entry, struct group, entry) : NULL;
}

static struct group *group_find_or_add(struct hr_cut_cache *cache, struct bytes name)
{
    struct group *group = group_find(cache, name);
    if (group != NULL)
        return group;
    group = calloc(1, sizeof *group + name.size);
    if (group == NULL)
        return NULL;
    name.data = memcpy(group->name, name.data, name.size);
    if (map_add(&cache->groups, &group->entry, name))
        return group;
    free(group);
    return NULL;
}

/* How many of its cuts have at most this epoch. */
static size_t count_up_to(const struct group *group, int64_t epoch)
{
    size_t low = 0;
    for (size_t high = group->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (group->cuts[middle].epoch <= epoch)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void forget(struct hr_cut_cache *cache, const struct barrier_key *key)
{
    struct group *group = group_find(cache, key->group);
    size_t after = group != NULL ? count_up_to(group, key->epoch) : 0;
    if (after == 0 || group->cuts[after - 1].epoch != key->epoch)
        return;
    buffer_free(&group->cuts[after - 1].value);
    memmove(&group->cuts[after - 1], &group->cuts[after],
            (group->count - after) * sizeof *group->cuts);
    if (--group->count > 0)
        return;
    map_remove(&cache->groups, &group->entry);
    group_free(group);
}

static enum hr_status keep(struct hr_cut_cache *cache, const struct barrier_key *key,
                           struct bytes value, struct hr_error *err)
{
    forget(cache, key);
    struct group *group = group_find_or_add(cache, key->group);
    struct kept_cut cut = {.epoch = key->epoch};
    if (group == NULL ||
        !array_reserve(&group->cuts, &group->capacity, group->count + 1, sizeof cut) ||
        !buffer_assign(&cut.value, value))
        return error_no_memory(err);
    size_t at = count_up_to(group, key->epoch);
    memmove(&group->cuts[at + 1], &group->cuts[at], (group->count++ - at) * sizeof cut);
    group->cuts[at] = cut;
    return HR_OK;
}

static enum hr_status take(struct hr_cut_cache *cache, struct bytes encoded_key, struct bytes value,
                           struct hr_error *err)
{
    struct barrier_key key;
    enum hr_status status = barrier_key_decode(encoded_key, &key, err);
    if (status != HR_OK || key.kind != BARRIER_CUT)
        return status;
    struct arena scratch = {0};
    struct cut cut = {0};
    if (value.size > 0)
        status = cut_decode(value, &scratch, &cut, err);
    if (status == HR_OK && !cut_is_presentable(&cut))
        status = error_set(err, HR_BARRIER_FORMAT, "the cut has a negative partition or offset");
    arena_free(scratch.any);
    if (status == HR_OK && cut.is_complete)
        return keep(cache, &key, value, err);
    if (status == HR_OK)
        forget(cache, &key);
    return status;
}

static struct position *position_find(const struct hr_cut_cache *cache, uint32_t partition)
{
    struct map_entry *entry = map_find(&cache->positions, MAP_KEY(partition));
    return entry != NULL ? CONTAINER_OF(entry, struct position, entry) : NULL;
}

static struct position *position_find_or_add(struct hr_cut_cache *cache, uint32_t partition)
{
    struct position *position = position_find(cache, partition);
    if (position != NULL)
        return position;
    position = malloc(sizeof *position);
    if (position == NULL)
        return NULL;
    *position = (struct position){.partition = partition};
    if (map_add(&cache->positions, &position->entry, MAP_KEY(position->partition)))
        return position;
    free(position);
    return NULL;
}

uint64_t hr_cut_cache_position(const struct hr_cut_cache *cache, uint32_t partition)
{
    const struct position *position = cache != NULL ? position_find(cache, partition) : NULL;
    return position != NULL ? position->next : 0;
}

enum hr_status hr_cut_cache_feed(struct hr_cut_cache *cache, const struct hr_cut_record *record,
                                 struct hr_error *err)
{
    if (cache == NULL || record == NULL)
        return error_null_argument(err);
    struct hr_cut_record given;
    enum hr_status status = argument_read_struct(&given, sizeof given, record, err);
    if (status != HR_OK)
        return status;
    if (given.offset == UINT64_MAX)
        return error_set(err, HR_INVALID_OFFSET, "no record has this offset");
    struct position *position = position_find_or_add(cache, given.partition);
    if (position == NULL)
        return error_no_memory(err);
    if (given.offset < position->next)
        return HR_OK;
    if (given.key != NULL)
        status = take(cache, (struct bytes){given.key, given.key_size},
                      (struct bytes){given.value, given.value != NULL ? given.value_size : 0}, err);
    if (status == HR_OK)
        position->next = given.offset + 1;
    else
        error_prefix(err, "barrier state, partition %" PRIu32 ", offset %" PRIu64, given.partition,
                     given.offset);
    return status;
}

enum hr_status hr_cut_cache_feed_message(struct hr_cut_cache *cache,
                                         const struct hr_polled_message *message,
                                         struct hr_error *err)
{
    if (message == NULL)
        return error_null_argument(err);
    struct carried_record carried;
    if (!carried_record_read((struct bytes){message->headers.encoded, message->headers.size},
                             (struct bytes){message->payload, message->payload_size}, &carried))
        carried = (struct carried_record){0}; /* any other message has a null key */
    struct hr_cut_record record = {.struct_size = sizeof record,
                                   .partition = message->partition,
                                   .offset = message->offset,
                                   .key = carried.key.data,
                                   .key_size = carried.key.size,
                                   .value = carried.value.data,
                                   .value_size = carried.value.size};
    return hr_cut_cache_feed(cache, &record, err);
}

/* Answers. */

enum question { LATEST, AFTER, AT };

static const struct hr_cut_info *present(const struct group *group, struct bytes name, size_t from,
                                         size_t to, struct arena *arena)
{
    const struct hr_cut_info *first = NULL;
    for (size_t i = to; i > from && !arena->failed; i--) {
        struct arena scratch = {0};
        struct cut cut;
        /* It was checked when it came, so only memory can fail. */
        arena->failed =
            cut_decode(buffer_bytes(&group->cuts[i - 1].value), &scratch, &cut, NULL) != HR_OK;
        cut.epoch = group->cuts[i - 1].epoch;
        struct hr_cut_info *info = arena->failed ? NULL : cut_present(&cut, name, arena);
        arena_free(scratch.any);
        if (info != NULL)
            info->next = first;
        first = info;
    }
    return first;
}

static enum hr_status answer(const struct hr_cut_cache *cache, const char *name,
                             enum question question, int64_t epoch, const struct hr_cut_info **out,
                             struct hr_error *err)
{
    if (cache == NULL || name == NULL || out == NULL)
        return error_null_argument(err);
    const struct group *group = group_find(cache, bytes_of_text(name));
    size_t from = group != NULL ? count_up_to(group, epoch) : 0;
    size_t to = group != NULL && question == AFTER ? group->count : from;
    if (from > 0 &&
        (question == LATEST || (question == AT && group->cuts[from - 1].epoch == epoch)))
        from--;
    struct arena arena = {0};
    const struct hr_cut_info *cuts = present(group, bytes_of_text(name), from, to, &arena);
    return info_hand_over(&arena, cuts, (void *)out, err);
}

enum hr_status hr_cut_cache_latest(const struct hr_cut_cache *cache, const char *group,
                                   const struct hr_cut_info **out, struct hr_error *err)
{
    return answer(cache, group, LATEST, INT64_MAX, out, err);
}

enum hr_status hr_cut_cache_after(const struct hr_cut_cache *cache, const char *group,
                                  int64_t epoch, const struct hr_cut_info **out,
                                  struct hr_error *err)
{
    return answer(cache, group, AFTER, epoch, out, err);
}

enum hr_status hr_cut_cache_at(const struct hr_cut_cache *cache, const char *group, int64_t epoch,
                               const struct hr_cut_info **out, struct hr_error *err)
{
    return answer(cache, group, AT, epoch, out, err);
}
