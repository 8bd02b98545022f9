/* Keeping retention and compaction from what a group's retained cuts need. */
#include <stdlib.h>

#include "base/array.h"
#include "broker/internal.h"

struct wish {
    struct partition *partition; /* a reference */
    uint64_t offset;
};

struct wishes {
    struct wish *items;
    size_t count, capacity;
    struct buffer topics; /* the operations that created those that have been seen */
};

static bool is_first_sight(struct wishes *wishes, const struct cut_topic *topic)
{
    for (size_t at = 0; at < wishes->topics.size; at += sizeof(uint64_t))
        if (load_u64(wishes->topics.data + at) == topic->identity.created_op)
            return false;
    buffer_put_u64(&wishes->topics, topic->identity.created_op);
    return true;
}

/* All of a partition that was added or purged since lies after the cut. */
static bool add_topic(struct wishes *wishes, const struct cut_topic *then, const struct topic *now)
{
    if (!array_reserve(&wishes->items, &wishes->capacity, wishes->count + now->partition_count + 1,
                       sizeof *wishes->items))
        return false;
    for (uint32_t id = 0; id < now->partition_count; id++) {
        struct wish *wish = &wishes->items[wishes->count];
        bool is_same =
            id < then->partition_count && then->partitions[id].log_id == now->partitions[id].log_id;
        wish->offset = is_same ? (uint64_t)then->partitions[id].offset : 0;
        wishes->count += partition_acquire(now, id, &wish->partition, NULL) == HR_OK;
    }
    return true;
}

static enum hr_status add_cut(struct coordinator *coordinator, const struct held_cut *held,
                              struct wishes *wishes, struct hr_error *err)
{
    struct arena arena = {0};
    struct cut cut;
    enum hr_status status = ledger_load_cut(coordinator, held, false, &arena, &cut, err);
    const struct catalog_state *state = catalog_read_begin(coordinator->broker->catalog);
    for (uint32_t i = 0; status == HR_OK && i < cut.topic_count; i++) {
        const struct topic *topic = state_topic_of(state, cut.topics[i].identity);
        if (topic != NULL && is_first_sight(wishes, &cut.topics[i]) &&
            !add_topic(wishes, &cut.topics[i], topic))
            status = error_no_memory(err);
    }
    catalog_read_end(coordinator->broker->catalog);
    arena_free(arena.any);
    return status;
}

/* Frees the wishes. False, and the old pins stay, unless they are whole and memory suffices. */
static bool grant(struct barrier_group *group, struct wishes *wishes, bool are_whole)
{
    struct hold *holds = are_whole ? calloc(wishes->count + 1, sizeof *holds) : NULL;
    for (size_t i = 0; i < wishes->count; i++) {
        if (holds != NULL)
            hold_take(&holds[i], wishes->items[i].partition, wishes->items[i].offset);
        partition_release(wishes->items[i].partition);
    }
    if (holds != NULL) {
        pins_release(group);
        group->holds = holds;
        group->hold_count = wishes->count;
    }
    free(wishes->items);
    buffer_free(&wishes->topics);
    return holds != NULL;
}

enum hr_status pins_renew(struct coordinator *coordinator, struct barrier_group *group, bool pins,
                          struct hr_error *err)
{
    struct wishes wishes = {0};
    enum hr_status status = HR_OK;
    for (size_t i = 0; pins && status == HR_OK && i < group->cut_count; i++)
        if (cut_value_is_complete(buffer_bytes(&group->cuts[i].value)))
            status = add_cut(coordinator, &group->cuts[i], &wishes, err);
    bool is_granted = grant(group, &wishes, status == HR_OK);
    return status == HR_OK && !is_granted ? error_no_memory(err) : status;
}

void pins_hold_all(struct coordinator *coordinator, struct barrier_group *group,
                   const struct barrier_entry *barrier)
{
    if (group->holds != NULL)
        return;
    struct wishes wishes = {0};
    bool are_whole = true;
    const struct catalog_state *state = catalog_read_begin(coordinator->broker->catalog);
    for (uint32_t i = 0; are_whole && i < barrier->member_count; i++) {
        const struct topic *topic = state_topic_of(state, barrier->members[i].identity);
        are_whole = topic == NULL || add_topic(&wishes, &(struct cut_topic){0}, topic);
    }
    catalog_read_end(coordinator->broker->catalog);
    grant(group, &wishes, are_whole); /* or else at the next try to settle */
}

void pins_release(struct barrier_group *group)
{
    for (size_t i = 0; i < group->hold_count; i++)
        hold_release(&group->holds[i]);
    free(group->holds);
    group->holds = NULL;
    group->hold_count = 0;
}
