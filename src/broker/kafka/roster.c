/* The set of groups: finding, listing, storing and deleting them. */
#include "broker/kafka/roster.h"

#include <stdlib.h>

#include "broker/internal.h"

static struct kafka_group *group_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct kafka_group, entry) : NULL;
}

static struct kafka_group *roster_find(const struct roster *roster, struct bytes name)
{
    return name.size > 0 ? group_of(map_find(&roster->groups, name)) : NULL;
}

enum hr_status roster_add(struct roster *roster, struct bytes name, struct kafka_group **out)
{
    if (map_count(&roster->groups) >= KAFKA_GROUPS_MAX)
        return HR_GROUP_FULL;
    struct kafka_group *group = calloc(1, sizeof *group);
    if (group == NULL)
        return HR_NO_MEMORY;
    if (!buffer_assign(&group->name, name) ||
        !map_add(&roster->groups, &group->entry, buffer_bytes(&group->name))) {
        buffer_free(&group->name);
        free(group);
        return HR_NO_MEMORY;
    }
    group->roster = roster;
    group->deadline_us = clock_steady_us() + KAFKA_UNUSED_GROUP_LIFE_US;
    list_init(&group->unsaved_link);
    *out = group;
    return HR_OK;
}

static void roster_free_group(struct kafka_group *group)
{
    for (struct kafka_member *member; (member = member_of(map_first(&group->members))) != NULL;)
        member_free(&group->members, member);
    for (struct kafka_member *member; (member = member_of(map_first(&group->newcomers))) != NULL;)
        member_free(&group->newcomers, member);
    map_remove(&group->roster->groups, &group->entry);
    list_remove(&group->unsaved_link);
    buffer_free(&group->name);
    buffer_free(&group->protocol_type);
    buffer_free(&group->protocol_name);
    free(group);
}

enum hr_status roster_enter(struct broker_client *client, struct bytes name, struct view *view,
                            struct kafka_group **out)
{
    enum hr_status status = view_open(view, client, ACTION_USE_KAFKA_GROUPS, NULL, NULL);
    if (status != HR_OK)
        return status;
    struct roster *roster = &client->broker->roster;
    pthread_mutex_lock(&roster->lock);
    *out = roster_find(roster, name);
    if (!name_is_valid(name))
        status = HR_INVALID_GROUP_NAME;
    else if (*out != NULL && map_count(&(*out)->members) > 0 &&
             (*out)->owner != view->found.session->user->created_op)
        status = view_move(view, ACTION_USE_OTHERS_KAFKA_GROUPS, NULL, NULL);
    if (status != HR_OK)
        roster_leave(view);
    return status;
}

void roster_leave(struct view *view)
{
    pthread_mutex_unlock(&view->broker->roster.lock);
    view_close(view);
}

/* Storing. */

static void start_saving(struct roster *roster)
{
    if (roster->is_saving || (list_is_empty(&roster->unsaved) && !roster->must_save_all))
        return;
    roster->is_saving = true;
    catalog_submit(roster->broker->catalog, &roster->save);
}

static void mark_unsaved(struct kafka_group *group)
{
    if (list_is_empty(&group->unsaved_link))
        list_append(&group->roster->unsaved, &group->unsaved_link);
}

void roster_save(struct kafka_group *group)
{
    mark_unsaved(group);
    start_saving(group->roster);
}

static bool is_unused(const struct kafka_group *group, uint64_t now_us)
{
    return group->state == GROUP_EMPTY && !group->has_offsets && now_us >= group->deadline_us &&
           map_count(&group->newcomers) == 0;
}

static void remove_group(struct kafka_group *group, struct txn *txn)
{
    const struct kafka_group_entry *row =
        state_kafka_group(txn->state, (struct reference){.name = buffer_bytes(&group->name)});
    if (row != NULL)
        txn_remove(txn, (struct row_key){ROW_KAFKA_GROUP, {row->item.id}});
    roster_free_group(group);
}

static void put_group(const struct kafka_group *group, struct txn *txn)
{
    struct bytes name = buffer_bytes(&group->name);
    const struct kafka_group_entry *row =
        state_kafka_group(txn->state, (struct reference){.name = name});
    struct buffer snapshot = {0};
    group_encode(group, &snapshot);
    txn->rows.failed |= snapshot.failed;
    if (row == NULL || !bytes_equal(buffer_bytes(&row->snapshot), buffer_bytes(&snapshot)))
        txn_put_kafka_group(txn, row != NULL ? row->item.id : txn->head.next_kafka_group_id++, name,
                            buffer_bytes(&snapshot));
    buffer_free(&snapshot);
}

void roster_plan(struct roster *roster, struct txn *txn)
{
    uint64_t now_us = clock_steady_us();
    pthread_mutex_lock(&roster->lock);
    if (roster->must_save_all)
        MAP_EACH (entry, &roster->groups)
            mark_unsaved(group_of(entry));
    roster->must_save_all = false;
    for (struct list *link; (link = list_shift(&roster->unsaved)) != NULL;) {
        struct kafka_group *group = CONTAINER_OF(link, struct kafka_group, unsaved_link);
        if (is_unused(group, now_us))
            remove_group(group, txn);
        else
            put_group(group, txn);
    }
    pthread_mutex_unlock(&roster->lock);
}

void roster_planned(struct roster *roster, enum hr_status status)
{
    pthread_mutex_lock(&roster->lock);
    roster->must_save_all |= status != HR_OK; /* at the next tick */
    pthread_mutex_unlock(&roster->lock);
}

static enum hr_status plan_save(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    (void)err;
    roster_plan(CONTAINER_OF(job, struct roster, save), txn);
    return HR_OK;
}

static void after_save(struct catalog_job *job, enum hr_status status)
{
    struct roster *roster = CONTAINER_OF(job, struct roster, save);
    roster_planned(roster, status);
    pthread_mutex_lock(&roster->lock);
    roster->is_saving = false;
    if (status == HR_OK)
        start_saving(roster);
    pthread_mutex_unlock(&roster->lock);
}

void roster_tick(struct roster *roster, uint64_t now_us)
{
    pthread_mutex_lock(&roster->lock);
    MAP_EACH (entry, &roster->groups) {
        group_tick(group_of(entry), now_us);
        if (is_unused(group_of(entry), now_us))
            mark_unsaved(group_of(entry));
    }
    start_saving(roster);
    pthread_mutex_unlock(&roster->lock);
}

void roster_review(struct roster *roster, const struct catalog_state *state)
{
    pthread_mutex_lock(&roster->lock);
    MAP_EACH (entry, &roster->groups)
        group_review(group_of(entry), state);
    pthread_mutex_unlock(&roster->lock);
}

/* Starting and stopping. */

void roster_init(struct roster *roster, struct broker *broker)
{
    *roster = (struct roster){.broker = broker, .save = {.plan = plan_save, .done = after_save}};
    pthread_mutex_init(&roster->lock, NULL);
    list_init(&roster->unsaved);
}

void roster_destroy(struct roster *roster)
{
    for (struct kafka_group *group; (group = group_of(map_first(&roster->groups))) != NULL;)
        roster_free_group(group);
    pthread_mutex_destroy(&roster->lock);
}

static void note_offsets(struct roster *roster, const struct catalog_state *state,
                         const struct partition *partition)
{
    MAP_EACH (entry, &partition->positions) {
        const struct position *position = CONTAINER_OF(entry, struct position, entry);
        if (position->key[0] != KEY_KAFKA_GROUP)
            continue;
        struct reference id = {.id = load_u32(position->key + 1)};
        roster_find(roster, state_kafka_group(state, id)->item.name)->has_offsets = true;
    }
}

enum hr_status roster_load(struct roster *roster, const struct catalog_state *state,
                           struct hr_error *err)
{
    MAP_EACH (entry, &state->kafka_groups.by_id) {
        const struct kafka_group_entry *row =
            CONTAINER_OF(entry, struct kafka_group_entry, item.by_id);
        struct kafka_group *group = NULL;
        if (roster_add(roster, row->item.name, &group) != HR_OK ||
            !group_decode(group, buffer_bytes(&row->snapshot)))
            return error_set(err, HR_NO_MEMORY, "cannot load the Kafka group '%.*s'",
                             BYTES_TEXT(row->item.name));
    }
    for (const struct topic *topic = NULL;
         (topic = state_next_topic_anywhere(state, topic)) != NULL;)
        for (uint32_t id = 0; id < topic->partition_count; id++)
            note_offsets(roster, state, topic->partitions[id].attachment);
    return HR_OK;
}

/* Administration. */

enum hr_status kafka_group_describe(struct broker_client *client, struct bytes name,
                                    struct arena *arena, struct group_description *out)
{
    struct view view;
    struct kafka_group *group = NULL;
    enum hr_status status = roster_enter(client, name, &view, &group);
    *out = (struct group_description){.name = name, .state = GROUP_DEAD};
    if (status != HR_OK)
        return status == HR_INVALID_GROUP_NAME ? HR_OK : status;
    if (group != NULL)
        group_describe(group, true, arena, out);
    roster_leave(&view);
    return arena->failed ? HR_NO_MEMORY : HR_OK;
}

enum hr_status kafka_groups_list(struct broker_client *client, struct arena *arena,
                                 struct group_description **out, size_t *out_count)
{
    struct view view;
    *out_count = 0;
    enum hr_status status = view_open(&view, client, ACTION_USE_KAFKA_GROUPS, NULL, NULL);
    if (status != HR_OK)
        return status;
    struct roster *roster = &client->broker->roster;
    pthread_mutex_lock(&roster->lock);
    *out = arena_allocate(arena, map_count(&roster->groups) * sizeof **out);
    if (*out != NULL)
        MAP_EACH (entry, &roster->groups)
            group_describe(group_of(entry), false, arena, &(*out)[(*out_count)++]);
    roster_leave(&view);
    return arena->failed ? HR_NO_MEMORY : HR_OK;
}

static enum hr_status plan_deletion(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct group_deletion *deletion = CONTAINER_OF(job, struct group_deletion, job);
    struct broker_client *client = deletion->call.client;
    const struct kafka_group_entry *row = NULL;
    struct view view;
    struct kafka_group *group = NULL;
    enum hr_status status = roster_enter(client, deletion->name, &view, &group);
    if (status == HR_INVALID_GROUP_NAME)
        status = HR_GROUP_NOT_FOUND;
    if (status != HR_OK)
        return error_set(err, status, "%s", hr_status_name(status));
    if (group == NULL)
        status = error_set(err, HR_GROUP_NOT_FOUND, "there is no such Kafka group");
    else if (group->state != GROUP_EMPTY)
        status = error_set(err, HR_GROUP_IN_USE, "the group has members");
    else
        row = state_kafka_group(txn->state, (struct reference){.name = deletion->name});
    if (row != NULL) {
        deletion->id = row->item.id;
        status = kafka_offsets_check_all(txn->state, client->session, row->item.id, err);
    }
    if (status == HR_OK)
        remove_group(group, txn);
    roster_leave(&view);
    return status;
}

static void after_deletion(struct catalog_job *job, enum hr_status status)
{
    struct group_deletion *deletion = CONTAINER_OF(job, struct group_deletion, job);
    if (job->op != 0)
        kafka_offsets_drop(catalog_state(deletion->call.client->broker->catalog), deletion->id);
    call_finish(&deletion->call, status);
}

void kafka_group_delete(struct group_deletion *deletion)
{
    deletion->job = (struct catalog_job){
        .plan = plan_deletion, .done = after_deletion, .err = &deletion->call.err};
    catalog_submit(deletion->call.client->broker->catalog, &deletion->job);
}
