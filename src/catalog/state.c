#include "catalog/state.h"

#include <inttypes.h>

/* `item` is the first member of each of its holders, so the result converts to any of them. */
static void *find(const struct item_table *table, struct reference reference)
{
    if (reference_is_name(reference)) {
        struct map_entry *entry = map_find(&table->by_name, reference.name);
        return entry != NULL ? CONTAINER_OF(entry, struct item, by_name) : NULL;
    }
    struct map_entry *entry = map_find(&table->by_id, MAP_KEY(reference.id));
    return entry != NULL ? CONTAINER_OF(entry, struct item, by_id) : NULL;
}

static struct item *search_from(const struct item_table *table, uint32_t id)
{
    struct item *lowest = NULL;
    MAP_EACH (entry, &table->by_id) {
        struct item *item = CONTAINER_OF(entry, struct item, by_id);
        if (item->id >= id && (lowest == NULL || item->id < lowest->id))
            lowest = item;
    }
    return lowest;
}

/* A gap between ids can be far longer than the table. */
void *item_table_from(const struct item_table *table, uint32_t id)
{
    void *item = NULL;
    for (size_t tries = map_count(&table->by_id); item == NULL && id < table->id_limit; id++) {
        if (tries-- == 0)
            return search_from(table, id);
        item = find(table, (struct reference){.id = id});
    }
    return item;
}

static void *next_by_id(const struct item_table *table, const void *after)
{
    return item_table_from(table, after != NULL ? ((const struct item *)after)->id + 1 : 0);
}

struct stream *state_stream(const struct catalog_state *state, struct reference stream)
{
    return find(&state->streams, stream);
}

struct topic *state_topic(const struct stream *stream, struct reference topic)
{
    return find(&stream->topics, topic);
}

struct topic *state_topic_by_kafka_name(const struct catalog_state *state, struct bytes name)
{
    struct map_entry *entry = name.size > 0 ? map_find(&state->kafka_names, name) : NULL;
    return entry != NULL ? CONTAINER_OF(entry, struct topic, by_kafka_name) : NULL;
}

struct kafka_group_entry *state_kafka_group(const struct catalog_state *state,
                                            struct reference group)
{
    return find(&state->kafka_groups, group);
}

struct topic *state_topic_of(const struct catalog_state *state, struct topic_identity identity)
{
    const struct stream *stream = state_stream(state, (struct reference){.id = identity.stream_id});
    struct topic *topic =
        stream != NULL ? state_topic(stream, (struct reference){.id = identity.topic_id}) : NULL;
    return topic != NULL && topic->created_op == identity.created_op ? topic : NULL;
}

struct topic *state_barrier_topic(const struct catalog_state *state)
{
    return state_topic_by_kafka_name(state, bytes_of_text(BARRIER_STATE_NAME));
}

struct barrier_entry *state_barrier(const struct catalog_state *state, struct bytes name)
{
    return name.size > 0 ? find(&state->barriers, (struct reference){.name = name}) : NULL;
}

uint32_t state_count_barriers(const struct catalog_state *state)
{
    uint32_t count = 0;
    MAP_EACH (entry, &state->barriers.by_id)
        count += CONTAINER_OF(entry, struct barrier_entry, item.by_id)->member_count > 0;
    return count;
}

struct group *state_group(const struct topic *topic, struct reference group)
{
    return find(&topic->groups, group);
}

struct user *state_user(const struct catalog_state *state, struct reference user)
{
    return find(&state->users, user);
}

struct session *state_session_of_client(const struct catalog_state *state, struct u128 client_id)
{
    struct map_entry *entry = map_find(&state->lasting_sessions, MAP_KEY(client_id));
    return entry != NULL ? CONTAINER_OF(entry, struct session, by_client_id) : NULL;
}

struct session *state_session(const struct catalog_state *state, uint64_t id)
{
    struct map_entry *entry = map_find(&state->sessions, MAP_KEY(id));
    return entry != NULL ? CONTAINER_OF(entry, struct session, by_id) : NULL;
}

struct token *state_token_by_hash(const struct catalog_state *state, const uint8_t *hash)
{
    struct map_entry *entry = map_find(&state->tokens, (struct bytes){hash, TOKEN_HASH_BYTES});
    return entry != NULL ? CONTAINER_OF(entry, struct token, by_hash) : NULL;
}

struct token *state_token_by_name(const struct user *user, struct bytes name)
{
    struct map_entry *entry = map_find(&user->tokens, name);
    return entry != NULL ? CONTAINER_OF(entry, struct token, by_name) : NULL;
}

const struct member *state_member(const struct group *group, uint64_t session)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].session == session)
            return &group->members[i];
    return NULL;
}

struct stream *state_next_stream(const struct catalog_state *state, const struct stream *after)
{
    return next_by_id(&state->streams, after);
}

struct topic *state_next_topic(const struct stream *stream, const struct topic *after)
{
    return next_by_id(&stream->topics, after);
}

struct group *state_next_group(const struct topic *topic, const struct group *after)
{
    /* Their ids only rise, so the order of adding is that of the ids. */
    struct map_entry *entry =
        after != NULL ? map_next(&after->item.by_id) : map_first(&topic->groups.by_id);
    return entry != NULL ? CONTAINER_OF(entry, struct group, item.by_id) : NULL;
}

struct user *state_next_user(const struct catalog_state *state, const struct user *after)
{
    return next_by_id(&state->users, after);
}

struct topic *state_next_topic_anywhere(const struct catalog_state *state,
                                        const struct topic *after)
{
    const struct stream *stream = after != NULL ? after->stream : NULL;
    struct topic *topic = after != NULL ? state_next_topic(stream, after) : NULL;
    while (topic == NULL && (stream = state_next_stream(state, stream)) != NULL)
        topic = state_next_topic(stream, NULL);
    return topic;
}

uint32_t item_table_count(const struct item_table *table)
{
    return (uint32_t)map_count(&table->by_id);
}

uint32_t item_table_lowest_free_id(const struct item_table *table)
{
    uint32_t id = table->first_free;
    while (find(table, (struct reference){.id = id}) != NULL)
        id++;
    return id;
}

bool group_may_poll(const struct group *group, uint32_t member_id, uint32_t partition)
{
    return partition < group->share_count && group->shares[partition].owner == member_id &&
           group->shares[partition].heir == member_id;
}

enum hr_status state_check_covers(const struct catalog_state *state, const uint64_t *log_ids,
                                  size_t count, struct hr_error *err)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (log_ids[i] >= state->head.next_log_id)
            first = MIN(first, log_ids[i]);
    if (first == UINT64_MAX)
        return HR_OK;
    return error_set(err, HR_DAMAGED,
                     "logs/%016" PRIx64 " is newer than catalog.db, which is lost or an older copy;"
                     " nothing was removed. To start without it, move it and all later folders"
                     " out of logs",
                     first);
}
