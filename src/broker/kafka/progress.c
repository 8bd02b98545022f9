#include "broker/kafka/progress.h"

#include "base/big_endian.h"
#include "broker/kafka/offsets.h"
#include "broker/lag.h"

/* Something of the arena's, found by a name. */
struct named {
    struct map_entry entry;
    void *value;
};

static void remember(struct map *map, struct bytes name, void *value, struct arena *arena)
{
    struct named *named = arena_allocate(arena, sizeof *named);
    if (named == NULL)
        return;
    named->value = value;
    arena->failed |= !map_add(map, &named->entry, name);
}

static void *recall(const struct map *map, struct bytes name)
{
    struct map_entry *entry = name.size > 0 ? map_find(map, name) : NULL;
    return entry != NULL ? CONTAINER_OF(entry, struct named, entry)->value : NULL;
}

static enum hr_status finish(struct view *view, struct map *map, const struct arena *arena,
                             struct hr_error *err)
{
    while (map_shift(map) != NULL)
        continue;
    view_close(view);
    return arena->failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status open_view(struct view *view, struct broker_client *client,
                                const struct place *place, struct hr_error *err)
{
    return view_open(view, client, place != NULL ? ACTION_CONSUME : ACTION_USE_KAFKA_GROUPS, place,
                     err);
}

/* Moves the view on to the next topic that is covered. `after` is NULL at first. */
static const struct topic *next_topic(struct view *view, const struct place *place,
                                      const struct topic *after)
{
    if (place != NULL)
        return after == NULL ? view->found.topic : NULL;
    while ((after = state_next_topic_anywhere(view->state, after)) != NULL) {
        struct place next = place_of_topic(after);
        if (view_move(view, ACTION_CONSUME, &next, NULL) == HR_OK)
            break;
    }
    return after;
}

static void add_to_groups(const struct view *view, struct partition *partition,
                          const struct map *groups)
{
    struct log_state log = log_state(partition->log);
    pthread_mutex_lock(&partition->lock);
    MAP_EACH (entry, &partition->positions) {
        const struct position *position = CONTAINER_OF(entry, struct position, entry);
        if (position->key[0] != KEY_KAFKA_GROUP || !position->stored.exists)
            continue;
        const struct kafka_group_entry *row =
            state_kafka_group(view->state, (struct reference){.id = load_u32(position->key + 1)});
        struct group_progress *group = row != NULL ? recall(groups, row->item.name) : NULL;
        if (group != NULL) {
            group->offset_count++;
            group->lag += lag_of(&log, position->stored.next);
        }
    }
    pthread_mutex_unlock(&partition->lock);
}

enum hr_status kafka_progress_of_all(struct broker_client *client, const struct place *place,
                                     struct arena *arena, struct group_progress **out,
                                     size_t *out_count, struct hr_error *err)
{
    struct group_description *described = NULL;
    size_t count = 0;
    enum hr_status listed = kafka_groups_list(client, arena, &described, &count);
    struct view view;
    enum hr_status status = open_view(&view, client, place, err);
    if (status != HR_OK)
        return status;
    struct group_progress *groups = arena_allocate(arena, count * sizeof *groups);
    struct map by_name = {0};
    for (size_t i = 0; listed == HR_OK && groups != NULL && i < count; i++) {
        groups[i].group = described[i];
        remember(&by_name, described[i].name, &groups[i], arena);
    }
    for (const struct topic *topic = NULL; (topic = next_topic(&view, place, topic)) != NULL;)
        for (uint32_t id = 0; id < topic->partition_count; id++)
            if (topic->partitions[id].attachment != NULL)
                add_to_groups(&view, topic->partitions[id].attachment, &by_name);
    *out = groups;
    *out_count = 0;
    for (size_t i = 0; listed == HR_OK && groups != NULL && i < count; i++)
        if (place == NULL || groups[i].offset_count > 0)
            groups[(*out_count)++] = groups[i];
    return finish(&view, &by_name, arena, err);
}

/* `owners` has, for each topic's Kafka name, each partition's member plus one. A consumer's
 * assignment begins with a version, and then lists topics with their partitions. */
static void note_assignment(const struct view *view, struct bytes assignment, uint32_t member,
                            struct map *owners, struct arena *arena)
{
    struct reader r = reader_of(assignment);
    reader_be(&r, 2);
    for (int64_t topics = reader_be(&r, 4); topics > 0 && !r.failed; topics--) {
        struct bytes name = reader_bytes(&r, (size_t)reader_be(&r, 2));
        const struct topic *topic =
            name.size > 0 ? state_topic_by_kafka_name(view->state, name) : NULL;
        uint32_t *members = recall(owners, name);
        if (topic != NULL && members == NULL) {
            members = arena_allocate(arena, topic->partition_count * sizeof *members);
            remember(owners, name, members, arena);
        }
        for (int64_t count = reader_be(&r, 4); count > 0 && !r.failed; count--) {
            uint32_t id = (uint32_t)reader_be(&r, 4);
            if (!r.failed && topic != NULL && members != NULL && id < topic->partition_count)
                members[id] = member + 1;
        }
    }
}

static bool has_offset(const struct view *view, struct bytes group, struct arena *arena)
{
    for (uint32_t id = 0; id < view->found.topic->partition_count; id++)
        if (kafka_offset_read(view, group, id, arena).next >= 0)
            return true;
    return false;
}

/* Of the view's topic. `members` may be NULL. */
static struct topic_progress *measure(const struct view *view, const uint32_t *members,
                                      struct group_progress *group, struct arena *arena)
{
    const struct topic *topic = view->found.topic;
    struct topic_progress *out =
        arena_allocate(arena, sizeof *out + topic->partition_count * sizeof *out->partitions);
    if (out == NULL)
        return NULL;
    out->stream = arena_bytes(arena, topic->stream->item.name);
    out->name = arena_bytes(arena, topic->item.name);
    out->kafka_name = arena_bytes(arena, topic->options.kafka_name);
    out->partition_count = topic->partition_count;
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        int64_t next = kafka_offset_read(view, group->group.name, id, arena).next;
        struct log_state log = view_partition_state(topic, id);
        out->partitions[id] = (struct partition_progress){
            .next = next,
            .start = log.start,
            .end = log.committed,
            .lag = next >= 0 ? lag_of(&log, (uint64_t)next) : 0,
            .member = members != NULL && members[id] > 0 ? members[id] - 1 : NO_MEMBER};
        group->offset_count += next >= 0;
        group->lag += out->partitions[id].lag;
    }
    return out;
}

enum hr_status kafka_progress_of(struct broker_client *client, struct bytes name,
                                 const struct place *place, struct arena *arena,
                                 struct group_progress *out, struct hr_error *err)
{
    *out = (struct group_progress){0};
    const struct group_description *group = &out->group;
    enum hr_status status = kafka_group_describe(client, name, arena, &out->group);
    if (status == HR_DENIED)
        return error_set(err, status,
                         "a Kafka group needs a right to consume something, and one with "
                         "another user's members a right to consume everything");
    if (status != HR_OK)
        return error_set(err, status, "%s", hr_status_name(status));
    struct view view;
    status = open_view(&view, client, place, err);
    if (status != HR_OK)
        return status;
    if (group->state == GROUP_DEAD) {
        view_close(&view);
        return error_set(err, HR_GROUP_NOT_FOUND, "there is no such Kafka group");
    }
    struct map owners = {0};
    if (group->state == GROUP_STABLE &&
        bytes_equal(group->protocol_type, bytes_of_text("consumer")))
        for (uint32_t i = 0; i < group->member_count; i++)
            note_assignment(&view, group->members[i].assignment, i, &owners, arena);
    const struct topic_progress **link = &out->topics;
    for (const struct topic *topic = NULL; (topic = next_topic(&view, place, topic)) != NULL;) {
        const uint32_t *members = recall(&owners, topic->options.kafka_name);
        if (place == NULL && members == NULL && !has_offset(&view, name, arena))
            continue;
        struct topic_progress *measured = measure(&view, members, out, arena);
        if (measured == NULL)
            break;
        *link = measured;
        link = &measured->next;
        out->topic_count++;
    }
    return finish(&view, &owners, arena, err);
}
