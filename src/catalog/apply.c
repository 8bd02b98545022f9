#include "catalog/apply.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

struct edit {
    struct catalog_state *state;
    struct catalog_watcher *watcher;
    const uint64_t *key;
    struct reader body;
    bool removes;
};

static struct reference by_id(uint64_t id)
{
    return (struct reference){.id = (uint32_t)id};
}

/* Gives the item `id`, which is made if it is NULL, the name that the body begins with. */
static void *put_item(struct item_table *table, void *existing, uint64_t id, size_t size,
                      struct reader *body)
{
    struct bytes name = reader_sized8(body);
    struct item *item = existing;
    if (id >= UINT32_MAX) /* a walk over the table would begin anew behind it */
        return NULL;
    if (item != NULL && bytes_equal(item->name, name))
        return item;
    uint8_t *copy = name.size > 0 ? malloc(name.size) : NULL;
    if (copy == NULL)
        return NULL;
    memcpy(copy, name.data, name.size);
    if (item == NULL) {
        item = calloc(1, size);
        if (item != NULL)
            item->id = (uint32_t)id;
        if (item == NULL || !map_add(&table->by_id, &item->by_id, MAP_KEY(item->id))) {
            free(item);
            free(copy);
            return NULL;
        }
        table->id_limit = MAX(table->id_limit, item->id + 1);
        table->first_free = item_table_lowest_free_id(table);
    } else {
        map_remove(&table->by_name, &item->by_name);
        free((void *)item->name.data);
    }
    item->name = (struct bytes){copy, name.size};
    return map_add(&table->by_name, &item->by_name, item->name) ? item : NULL;
}

static void free_item(struct item_table *table, struct item *item)
{
    map_remove(&table->by_id, &item->by_id);
    if (item->by_name.hh.tbl != NULL)
        map_remove(&table->by_name, &item->by_name);
    table->first_free = MIN(table->first_free, item->id);
    free((void *)item->name.data);
    free(item);
}

static void *first_item(const struct item_table *table)
{
    struct map_entry *entry = map_first(&table->by_id);
    return entry != NULL ? CONTAINER_OF(entry, struct item, by_id) : NULL;
}

static bool apply_head(struct edit *edit)
{
    struct catalog_head *head = &edit->state->head;
    head->cluster_id = reader_u128(&edit->body);
    head->cluster_salt = reader_u64(&edit->body);
    head->op = reader_u64(&edit->body);
    head->op_time_us = reader_u64(&edit->body);
    head->next_log_id = reader_u64(&edit->body);
    head->leader_epoch = reader_u32(&edit->body);
    head->next_kafka_group_id = reader_u32(&edit->body);
    head->change_log_id = reader_u128(&edit->body);
    for (size_t id = 0; id < RING_COUNT; id++) {
        struct change_floor *floor = &head->change_floors[id];
        floor->position.op = reader_u64(&edit->body);
        floor->position.ordinal = reader_u32(&edit->body);
        floor->timestamp = reader_u64(&edit->body);
    }
    return true;
}

static bool apply_change(struct edit *edit)
{
    if (edit->key[0] >= RING_COUNT)
        return false;
    struct change_ring *ring = &edit->state->changes[edit->key[0]];
    if (edit->removes)
        return change_ring_drop(ring,
                                (struct change_position){edit->key[1], (uint32_t)edit->key[2]});
    return change_ring_append(ring, reader_rest(&edit->body));
}

static void free_token(struct catalog_state *state, struct token *token)
{
    map_remove(&state->tokens, &token->by_hash);
    map_remove(&token->user->tokens, &token->by_name);
    free(token);
}

static void free_user(struct catalog_state *state, struct user *user)
{
    for (struct map_entry *entry; (entry = map_first(&user->tokens)) != NULL;)
        free_token(state, CONTAINER_OF(entry, struct token, by_name));
    permissions_free(&user->permissions);
    free_item(&state->users, &user->item);
}

static void read_into(struct reader *r, uint8_t *out, size_t size)
{
    struct bytes bytes = reader_bytes(r, size);
    if (!r->failed)
        memcpy(out, bytes.data, size);
}

static bool read_verifier(struct bytes encoded, struct scram_verifier *out)
{
    struct reader r = reader_of(encoded);
    out->iterations = reader_u32(&r);
    read_into(&r, out->salt, sizeof out->salt);
    for (enum scram_hash hash = 0; hash < SCRAM_HASH_COUNT; hash++) {
        read_into(&r, out->keys[hash].stored, scram_key_size(hash));
        read_into(&r, out->keys[hash].server, scram_key_size(hash));
    }
    return !r.failed;
}

static bool apply_user(struct edit *edit)
{
    struct catalog_state *state = edit->state;
    struct user *user = state_user(state, by_id(edit->key[0]));
    if (edit->removes) {
        if (user != NULL)
            free_user(state, user);
        return user != NULL;
    }
    struct reader *body = &edit->body;
    user = put_item(&state->users, user, edit->key[0], sizeof *user, body);
    if (user == NULL)
        return false;
    user->created_op = reader_u64(body);
    user->created_us = reader_u64(body);
    user->status = reader_u8(body) == USER_ACTIVE ? USER_ACTIVE : USER_INACTIVE;
    struct bytes hash = reader_sized8(body);
    struct bytes permissions = reader_sized32(body);
    struct bytes verifier = reader_has_more(body) ? reader_sized32(body) : (struct bytes){0};
    if (body->failed || hash.size >= sizeof user->password.text)
        return false;
    user->password = (struct password_hash){0};
    memcpy(user->password.text, hash.data, hash.size);
    if (verifier.size > 0 && !read_verifier(verifier, &user->password.verifier))
        return false;
    permissions_free(&user->permissions);
    user->has_permissions = permissions.size > 0;
    return !user->has_permissions ||
           permissions_decode(permissions, &user->permissions, NULL) == HR_OK;
}

static bool add_token(struct catalog_state *state, struct user *user, uint64_t created_op,
                      struct reader *body)
{
    struct bytes name = reader_sized8(body);
    uint64_t expires_us = reader_u64(body);
    struct bytes hash = reader_bytes(body, TOKEN_HASH_BYTES);
    struct token *token = body->failed ? NULL : malloc(sizeof *token + name.size);
    if (token == NULL)
        return false;
    *token = (struct token){.user = user,
                            .created_op = created_op,
                            .expires_us = expires_us,
                            .name = {memcpy(token + 1, name.data, name.size), name.size}};
    memcpy(token->hash, hash.data, hash.size);
    if (map_add(&state->tokens, &token->by_hash, MAP_KEY(token->hash))) {
        if (map_add(&user->tokens, &token->by_name, token->name))
            return true;
        map_remove(&state->tokens, &token->by_hash);
    }
    free(token);
    return false;
}

static bool apply_token(struct edit *edit)
{
    struct user *user = state_user(edit->state, by_id(edit->key[0]));
    if (user == NULL)
        return false;
    if (!edit->removes)
        return add_token(edit->state, user, edit->key[1], &edit->body);
    MAP_EACH (entry, &user->tokens) {
        struct token *token = CONTAINER_OF(entry, struct token, by_name);
        if (token->created_op == edit->key[1]) {
            free_token(edit->state, token);
            return true;
        }
    }
    return false;
}

static struct session *add_session(struct catalog_state *state, uint64_t id)
{
    struct session *session = calloc(1, sizeof *session);
    if (session == NULL)
        return NULL;
    session->id = id;
    session->heard_us = clock_steady_us();
    if (map_add(&state->sessions, &session->by_id, MAP_KEY(session->id)))
        return session;
    free(session);
    return NULL;
}

static bool apply_session(struct edit *edit)
{
    struct catalog_state *state = edit->state;
    struct session *session = state_session(state, edit->key[0]);
    if (session != NULL && session->has_secret) {
        map_remove(&state->lasting_sessions, &session->by_client_id);
        session->has_secret = false;
    }
    if (edit->removes) {
        if (session != NULL)
            map_remove(&state->sessions, &session->by_id);
        bool was_there = session != NULL;
        free(session);
        return was_there;
    }
    struct reader *body = &edit->body;
    struct user *user = state_user(state, by_id(reader_u32(body)));
    if (user != NULL && session == NULL)
        session = add_session(state, edit->key[0]);
    if (user == NULL || session == NULL)
        return false;
    session->user = user;
    session->token_op = edit->key[1];
    session->client_id = reader_u128(body);
    if (!reader_has_more(body))
        return true;
    read_into(body, session->secret_hash, sizeof session->secret_hash);
    session->last_change.number = reader_u64(body);
    session->last_change.op = reader_u64(body);
    session->last_change.kind = reader_u8(body);
    session->has_secret =
        map_add(&state->lasting_sessions, &session->by_client_id, MAP_KEY(session->client_id));
    return session->has_secret;
}

static void count_memberships(struct catalog_state *state, const struct group *group, bool joined)
{
    for (uint32_t i = 0; i < group->member_count; i++) {
        struct session *session = state_session(state, group->members[i].session);
        if (session != NULL)
            session->membership_count += joined ? 1 : UINT32_MAX;
    }
}

static void free_group(struct catalog_state *state, struct group *group)
{
    count_memberships(state, group, false);
    list_remove(&group->active_link);
    free(group->members);
    free(group->shares);
    free_item(&group->topic->groups, &group->item);
}

static void drop_kafka_name(struct catalog_state *state, struct topic *topic)
{
    if (topic->options.kafka_name.size > 0)
        map_remove(&state->kafka_names, &topic->by_kafka_name);
    free((void *)topic->options.kafka_name.data);
    topic->options.kafka_name = (struct bytes){0};
}

static bool take_kafka_name(struct catalog_state *state, struct topic *topic, struct bytes name)
{
    if (name.size == 0)
        return true;
    uint8_t *copy = state_topic_by_kafka_name(state, name) == NULL ? malloc(name.size) : NULL;
    if (copy != NULL)
        name.data = memcpy(copy, name.data, name.size);
    if (copy == NULL || !map_add(&state->kafka_names, &topic->by_kafka_name, name)) {
        free(copy);
        return false;
    }
    topic->options.kafka_name = name;
    return true;
}

static void free_topic(struct catalog_state *state, struct topic *topic)
{
    drop_kafka_name(state, topic);
    for (struct group *group; (group = first_item(&topic->groups)) != NULL;)
        free_group(state, group);
    free(topic->partitions);
    free_item(&topic->stream->topics, &topic->item);
}

static void free_stream(struct catalog_state *state, struct stream *stream)
{
    for (struct topic *topic; (topic = first_item(&stream->topics)) != NULL;)
        free_topic(state, topic);
    free_item(&state->streams, &stream->item);
}

static bool apply_stream(struct edit *edit)
{
    struct catalog_state *state = edit->state;
    struct stream *stream = state_stream(state, by_id(edit->key[0]));
    if (edit->removes) {
        if (stream != NULL)
            free_stream(state, stream);
        return stream != NULL;
    }
    stream = put_item(&state->streams, stream, edit->key[0], sizeof *stream, &edit->body);
    if (stream == NULL)
        return false;
    stream->created_op = reader_u64(&edit->body);
    stream->created_us = reader_u64(&edit->body);
    return key_wraps_decode(reader_sized32(&edit->body), &stream->wraps);
}

static struct topic *topic_of(const struct edit *edit)
{
    struct stream *stream = state_stream(edit->state, by_id(edit->key[0]));
    return stream != NULL ? state_topic(stream, by_id(edit->key[1])) : NULL;
}

static bool apply_topic(struct edit *edit)
{
    struct stream *stream = state_stream(edit->state, by_id(edit->key[0]));
    struct topic *topic = topic_of(edit);
    if (edit->removes || stream == NULL) {
        if (topic != NULL)
            free_topic(edit->state, topic);
        return topic != NULL;
    }
    topic = put_item(&stream->topics, topic, edit->key[1], sizeof *topic, &edit->body);
    if (topic == NULL)
        return false;
    topic->stream = stream;
    topic->created_op = reader_u64(&edit->body);
    topic->created_us = reader_u64(&edit->body);
    topic->next_group_id = reader_u32(&edit->body);
    drop_kafka_name(edit->state, topic);
    topic->options = (struct topic_options){0};
    enum hr_status status =
        topic_options_apply(&topic->options, reader_sized32(&edit->body), true, NULL);
    struct bytes kafka_name = reader_sized8(&edit->body);
    reader_require(&edit->body, !topic->options.is_set[TOPIC_KAFKA_NAME] ||
                                    bytes_equal(kafka_name, topic->options.kafka_name));
    topic->options.kafka_name = (struct bytes){0};
    if (edit->watcher != NULL)
        edit->watcher->topic_configured(edit->watcher, topic);
    return status == HR_OK && take_kafka_name(edit->state, topic, kafka_name);
}

static bool apply_partition(struct edit *edit)
{
    struct topic *topic = topic_of(edit);
    uint64_t id = edit->key[2];
    if (topic == NULL || id > topic->partition_count ||
        (edit->removes && id + 1 != topic->partition_count))
        return false;
    if (id < topic->partition_count && edit->watcher != NULL)
        edit->watcher->partition_removed(edit->watcher, topic, (uint32_t)id);
    if (edit->removes) {
        topic->partition_count--;
        return true;
    }
    if (!array_reserve(&topic->partitions, &topic->partition_capacity, (size_t)id + 1,
                       sizeof *topic->partitions))
        return false;
    topic->partition_count += id == topic->partition_count;
    topic->partitions[id].log_id = reader_u64(&edit->body);
    topic->partitions[id].created_us = reader_u64(&edit->body);
    topic->partitions[id].attachment = NULL;
    if (edit->watcher != NULL)
        edit->watcher->partition_added(edit->watcher, topic, (uint32_t)id);
    return true;
}

static bool read_members(struct group *group, struct reader *body)
{
    uint32_t count = reader_u32(body);
    struct member *members = count <= body->left ? calloc(count + 1, sizeof *members) : NULL;
    if (members == NULL)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        members[i].id = reader_u32(body);
        members[i].session = reader_u64(body);
    }
    free(group->members);
    group->members = members;
    group->member_count = count;
    return true;
}

static bool read_shares(struct group *group, struct reader *body)
{
    uint32_t count = reader_u32(body);
    struct share *shares = count <= body->left ? calloc(count + 1, sizeof *shares) : NULL;
    if (shares == NULL)
        return false;
    uint64_t now_us = clock_steady_us();
    group->is_handing_over = false;
    for (uint32_t i = 0; i < count; i++) {
        shares[i].owner = reader_u32(body);
        shares[i].heir = reader_u32(body);
        if (shares[i].owner == shares[i].heir)
            continue;
        group->is_handing_over = true;
        bool goes_on = i < group->share_count && group->shares[i].revoked_us != 0 &&
                       group->shares[i].owner == shares[i].owner;
        shares[i].revoked_us = goes_on ? group->shares[i].revoked_us : now_us;
    }
    for (uint32_t i = 0; i < count && reader_has_more(body); i++)
        shares[i].owned_since_op = reader_u64(body);
    free(group->shares);
    group->shares = shares;
    group->share_count = count;
    return true;
}

static bool apply_group(struct edit *edit)
{
    struct topic *topic = topic_of(edit);
    struct group *group = topic != NULL ? state_group(topic, by_id(edit->key[2])) : NULL;
    if (edit->removes || topic == NULL) {
        if (group == NULL)
            return false;
        if (edit->watcher != NULL)
            edit->watcher->group_removed(edit->watcher, group);
        free_group(edit->state, group);
        return true;
    }
    bool is_new = group == NULL;
    group = put_item(&topic->groups, group, edit->key[2], sizeof *group, &edit->body);
    if (group == NULL)
        return false;
    if (is_new)
        list_init(&group->active_link);
    group->topic = topic;
    group->created_op = reader_u64(&edit->body);
    group->generation = reader_u64(&edit->body);
    count_memberships(edit->state, group, false);
    if (!read_members(group, &edit->body) || !read_shares(group, &edit->body))
        return false;
    count_memberships(edit->state, group, true);
    list_remove(&group->active_link);
    if (group->member_count > 0)
        list_append(&edit->state->active_groups, &group->active_link);
    return true;
}

static void free_kafka_group(struct catalog_state *state, struct kafka_group_entry *group)
{
    buffer_free(&group->snapshot);
    free_item(&state->kafka_groups, &group->item);
}

static bool apply_kafka_group(struct edit *edit)
{
    struct catalog_state *state = edit->state;
    struct kafka_group_entry *group = state_kafka_group(state, by_id(edit->key[0]));
    if (edit->removes) {
        if (group != NULL)
            free_kafka_group(state, group);
        return group != NULL;
    }
    group = put_item(&state->kafka_groups, group, edit->key[0], sizeof *group, &edit->body);
    if (group == NULL)
        return false;
    return buffer_assign(&group->snapshot, reader_sized32(&edit->body));
}

static bool apply_barrier(struct edit *edit)
{
    struct item_table *table = &edit->state->barriers;
    struct reader *body = &edit->body;
    struct reader name = *body;
    struct barrier_entry *barrier = state_barrier(edit->state, reader_sized8(&name));
    barrier = put_item(table, barrier, edit->key[0], sizeof *barrier, body);
    if (barrier == NULL)
        return false;
    barrier->epoch_floor = (int64_t)reader_u64(body);
    barrier->interval_us = reader_u64(body);
    barrier->retained_cuts = reader_u32(body);
    barrier->pins = reader_flag(body);
    uint32_t count = reader_u32(body);
    reader_require(body, count <= BARRIER_TOPICS_MAX);
    struct arena arena = {0};
    arena_free(barrier->members);
    barrier->members =
        body->failed ? NULL : arena_allocate(&arena, count * sizeof *barrier->members);
    barrier->member_count = barrier->members != NULL ? count : 0;
    for (uint32_t i = 0; i < barrier->member_count; i++) {
        struct barrier_member *member = &barrier->members[i];
        member->identity.stream_id = reader_u32(body);
        member->identity.topic_id = reader_u32(body);
        member->identity.created_op = reader_u64(body);
        member->kafka_name = arena_bytes(&arena, reader_sized8(body));
    }
    return !arena.failed;
}

bool state_apply(struct catalog_state *state, const struct row *row,
                 struct catalog_watcher *watcher)
{
    static bool (*const appliers[])(struct edit *) = {
        [ROW_HEAD] = apply_head,           [ROW_USER] = apply_user,
        [ROW_TOKEN] = apply_token,         [ROW_SESSION] = apply_session,
        [ROW_STREAM] = apply_stream,       [ROW_TOPIC] = apply_topic,
        [ROW_PARTITION] = apply_partition, [ROW_GROUP] = apply_group,
        [ROW_CHANGE] = apply_change,       [ROW_KAFKA_GROUP] = apply_kafka_group,
        [ROW_BARRIER] = apply_barrier,
    };
    if (row->key.kind < ROW_HEAD || row->key.kind >= ARRAY_LENGTH(appliers))
        return false;
    struct edit edit = {state, watcher, row->key.parts, reader_of(row->body), row->body.size == 0};
    bool is_in_topic =
        row->key.kind == ROW_TOPIC || row->key.kind == ROW_PARTITION || row->key.kind == ROW_GROUP;
    const struct topic *topic = watcher != NULL && is_in_topic ? topic_of(&edit) : NULL;
    if (topic != NULL)
        watcher->topic_changed(watcher, topic);
    if (watcher != NULL && (row->key.kind == ROW_USER || row->key.kind == ROW_TOKEN))
        watcher->user_changed(watcher);
    return appliers[row->key.kind](&edit) && !edit.body.failed;
}

void state_init(struct catalog_state *state)
{
    *state = (struct catalog_state){0};
    list_init(&state->active_groups);
}

void state_free(struct catalog_state *state)
{
    for (struct stream *stream; (stream = first_item(&state->streams)) != NULL;)
        free_stream(state, stream);
    while (map_shift(&state->lasting_sessions) != NULL)
        continue;
    for (struct map_entry *entry; (entry = map_shift(&state->sessions)) != NULL;)
        free(CONTAINER_OF(entry, struct session, by_id));
    for (struct user *user; (user = first_item(&state->users)) != NULL;)
        free_user(state, user);
    for (struct kafka_group_entry *group; (group = first_item(&state->kafka_groups)) != NULL;)
        free_kafka_group(state, group);
    for (struct barrier_entry *barrier; (barrier = first_item(&state->barriers)) != NULL;) {
        arena_free(barrier->members);
        free_item(&state->barriers, &barrier->item);
    }
    for (size_t id = 0; id < RING_COUNT; id++)
        change_ring_free(&state->changes[id]);
}
