#include "client/cuts/info.h"

bool cut_is_presentable(const struct cut *cut)
{
    bool fits = true;
    for (uint32_t t = 0; t < cut->topic_count; t++) {
        const struct cut_topic *topic = &cut->topics[t];
        for (uint32_t i = 0; i < topic->partition_count; i++)
            fits &= topic->partitions[i].id >= 0 && topic->partitions[i].offset >= 0;
    }
    for (uint32_t i = 0; i < cut->missing_count; i++)
        fits &= cut->missing[i].partition >= 0;
    for (uint32_t i = 0; i < cut->consumer_count; i++)
        fits &= cut->consumers[i].partition >= 0 && cut->consumers[i].next >= 0;
    return fits;
}

/* Each list is an array underneath. */
static void *make_items(struct arena *arena, uint32_t count, size_t size)
{
    return count > 0 ? arena_allocate(arena, count * size) : NULL;
}

static struct hr_cut_topic_info present_topic(const struct cut_topic *topic, struct arena *arena)
{
    uint32_t count = topic->partition_count;
    struct hr_cut_partition_info *items = make_items(arena, count, sizeof *items);
    for (uint32_t i = 0; items != NULL && i < count; i++)
        items[i] = (struct hr_cut_partition_info){.next = i + 1 < count ? &items[i + 1] : NULL,
                                                  .id = (uint32_t)topic->partitions[i].id,
                                                  .offset = (uint64_t)topic->partitions[i].offset};
    return (struct hr_cut_topic_info){.kafka_name = arena_copy(arena, topic->name),
                                      .stream = arena_copy(arena, topic->stream),
                                      .name = arena_copy(arena, topic->topic),
                                      .partition_count = count,
                                      .partitions = items};
}

static struct hr_cut_topic_info *present_topics(const struct cut *cut, struct arena *arena)
{
    struct hr_cut_topic_info *items = make_items(arena, cut->topic_count, sizeof *items);
    for (uint32_t i = 0; items != NULL && i < cut->topic_count; i++) {
        items[i] = present_topic(&cut->topics[i], arena);
        items[i].next = i + 1 < cut->topic_count ? &items[i + 1] : NULL;
    }
    return items;
}

static struct hr_cut_missing_info *present_missing(const struct cut *cut, struct arena *arena)
{
    uint32_t count = cut->missing_count;
    struct hr_cut_missing_info *items = make_items(arena, count, sizeof *items);
    for (uint32_t i = 0; items != NULL && i < count; i++)
        items[i] =
            (struct hr_cut_missing_info){.next = i + 1 < count ? &items[i + 1] : NULL,
                                         .kafka_name = arena_copy(arena, cut->missing[i].topic),
                                         .partition = (uint32_t)cut->missing[i].partition};
    return items;
}

static struct hr_cut_consumer_info *present_consumers(const struct cut *cut,
                                                      const struct hr_cut_topic_info *topics,
                                                      struct arena *arena)
{
    uint32_t count = topics != NULL ? cut->consumer_count : 0;
    struct hr_cut_consumer_info *items = make_items(arena, count, sizeof *items);
    for (uint32_t i = 0; items != NULL && i < count; i++) {
        const struct cut_consumer *consumer = &cut->consumers[i];
        items[i] = (struct hr_cut_consumer_info){.next = i + 1 < count ? &items[i + 1] : NULL,
                                                 .topic = &topics[consumer->topic],
                                                 .partition = (uint32_t)consumer->partition,
                                                 .kind = consumer->kind,
                                                 .id = consumer->id,
                                                 .name = arena_copy(arena, consumer->name),
                                                 .offset = (uint64_t)consumer->next};
    }
    return items;
}

struct hr_cut_info *cut_present(const struct cut *cut, struct bytes group, struct arena *arena)
{
    struct hr_cut_info *info = arena_allocate(arena, sizeof *info);
    if (info == NULL)
        return NULL;
    *info = (struct hr_cut_info){.group = arena_copy(arena, group),
                                 .epoch = cut->epoch,
                                 .triggered_ms = cut->triggered_ms,
                                 .completed_ms = cut->completed_ms,
                                 .is_complete = cut->is_complete,
                                 .topic_count = cut->topic_count,
                                 .missing_count = cut->missing_count,
                                 .consumer_count = cut->consumer_count,
                                 .topics = present_topics(cut, arena),
                                 .missing = present_missing(cut, arena)};
    info->consumers = present_consumers(cut, info->topics, arena);
    return arena->failed ? NULL : info;
}
