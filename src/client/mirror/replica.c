#include "client/mirror/replica.h"

#include <stdlib.h>

static const uint8_t parents[CHANGE_GROUP_COUNT + 1] = {
    [HR_CHANGES_TOPICS] = HR_CHANGES_STREAMS,
    [HR_CHANGES_PARTITIONS] = HR_CHANGES_TOPICS,
    [HR_CHANGES_CONSUMER_GROUPS] = HR_CHANGES_TOPICS,
    [HR_CHANGES_CONSUMER_GROUP_MEMBERS] = HR_CHANGES_CONSUMER_GROUPS,
    [HR_CHANGES_PERSONAL_ACCESS_TOKENS] = HR_CHANGES_USERS,
};

/* A group, its ids and a name. Big-endian, so that the order of the bytes is that of the items. */
struct key {
    size_t size;
    uint8_t bytes[1 + 4 * sizeof(uint64_t) + NAME_BYTES_MAX];
};

struct entity {
    struct map_entry entry;
    struct list siblings, children;
    struct alias *alias; /* or NULL */
    uint8_t *body;       /* encoded, as an item's */
    size_t body_size, key_size;
    uint8_t key[];
};

/* Finds an entity by its name. */
struct alias {
    struct map_entry entry;
    struct entity *entity;
    uint8_t key[];
};

static struct key key_of(uint8_t group, struct item_key from)
{
    struct key key;
    key.bytes[0] = group;
    key.size = 1;
    for (size_t i = 0; i < item_key_id_count(group); i++, key.size += sizeof(uint64_t))
        store_u64(key.bytes + key.size, __builtin_bswap64(from.ids[i]));
    size_t name_size = MIN(from.name.size, (size_t)NAME_BYTES_MAX);
    if (name_size > 0)
        memcpy(key.bytes + key.size, from.name.data, name_size);
    key.size += name_size;
    return key;
}

/* A group, the ids of the parent if there is one, and then a name or an id. */
static struct key key_under(const struct entity *parent, uint8_t group, struct bytes last)
{
    struct key key;
    key.size = parent != NULL ? parent->key_size : 1;
    if (parent != NULL)
        memcpy(key.bytes, parent->key, key.size);
    key.bytes[0] = group;
    memcpy(key.bytes + key.size, last.data, last.size);
    key.size += last.size;
    return key;
}

static struct entity *find_named(const struct replica *replica, struct key key)
{
    struct map_entry *entry = map_find(&replica->names, (struct bytes){key.bytes, key.size});
    return entry != NULL ? CONTAINER_OF(entry, struct alias, entry)->entity : NULL;
}

/* Accepts NULL. */
static void forget_name(struct replica *replica, struct entity *entity)
{
    if (entity == NULL || entity->alias == NULL)
        return;
    map_remove(&replica->names, &entity->alias->entry);
    free(entity->alias);
    entity->alias = NULL;
}

/* During a replay two may claim a name. The last to do so is the one that has it in the end. */
static bool set_name(struct replica *replica, struct entity *entity, struct key key)
{
    forget_name(replica, entity);
    forget_name(replica, find_named(replica, key));
    struct alias *alias = malloc(sizeof *alias + key.size);
    if (alias == NULL)
        return false;
    alias->entity = entity;
    memcpy(alias->key, key.bytes, key.size);
    if (!map_add(&replica->names, &alias->entry, (struct bytes){alias->key, key.size})) {
        free(alias);
        return false;
    }
    entity->alias = alias;
    return true;
}

static struct entity *find(const struct replica *replica, struct key key)
{
    struct map_entry *entry = map_find(&replica->entities, (struct bytes){key.bytes, key.size});
    return entry != NULL ? CONTAINER_OF(entry, struct entity, entry) : NULL;
}

static struct change item_of(const struct entity *entity)
{
    struct change item = {.group = entity->key[0],
                          .encoded_body = {entity->body, entity->body_size}};
    if (!change_decode_body(&item, true))
        item.is_known = false; /* never: it was encoded here */
    return item;
}

/* Whether both are about the same holder of the ids that the group has. */
static bool is_same(uint8_t group, const struct change_body *a, const struct change_body *b)
{
    if (group == HR_CHANGES_STREAMS)
        return a->stream_created_op == b->stream_created_op;
    if (group >= HR_CHANGES_USERS)
        return a->user_created_at == b->user_created_at;
    return a->topic_created_op == b->topic_created_op &&
           (group != HR_CHANGES_CONSUMER_GROUP_MEMBERS ||
            (a->client_id.low == b->client_id.low && a->client_id.high == b->client_id.high));
}

/* The entity of that group which `body` is about, or lies within. */
static struct entity *find_same(const struct replica *replica, uint8_t group,
                                const struct change_body *body)
{
    struct entity *entity = find(replica, key_of(group, item_key_of(group, body)));
    if (entity == NULL)
        return NULL;
    struct change held = item_of(entity);
    return is_same(group, &held.body, body) ? entity : NULL;
}

static void free_entity(struct replica *replica, struct entity *entity)
{
    forget_name(replica, entity);
    map_remove(&replica->entities, &entity->entry);
    free(entity->body);
    free(entity);
}

/* With all that hangs on it. Accepts NULL. */
static void drop(struct replica *replica, struct entity *entity)
{
    if (entity == NULL)
        return;
    list_remove(&entity->siblings);
    for (struct list *link; (link = list_shift(&entity->children)) != NULL;) {
        struct entity *child = CONTAINER_OF(link, struct entity, siblings);
        list_splice(&entity->children, &child->children);
        free_entity(replica, child);
    }
    free_entity(replica, entity);
}

void replica_clear(struct replica *replica)
{
    for (struct map_entry *entry; (entry = map_first(&replica->entities)) != NULL;)
        free_entity(replica, CONTAINER_OF(entry, struct entity, entry));
    free(replica->roots);
    replica->roots = NULL;
}

/* `body` may borrow from the one that it replaces. */
static bool set_body(struct entity *entity, const struct change_body *body)
{
    struct buffer encoded = {0};
    change_body_encode(entity->key[0], CHANGE_ITEM, body, &encoded);
    uint8_t *fitted = encoded.failed ? NULL : realloc(encoded.data, encoded.size);
    if (fitted == NULL) {
        buffer_free(&encoded);
        return false;
    }
    free(entity->body);
    entity->body = fitted;
    entity->body_size = encoded.size;
    return true;
}

static bool make_roots(struct replica *replica)
{
    replica->roots = calloc(CHANGE_GROUP_COUNT + 1, sizeof *replica->roots);
    for (size_t group = 0; replica->roots != NULL && group <= CHANGE_GROUP_COUNT; group++)
        list_init(&replica->roots[group]);
    return replica->roots != NULL;
}

static struct entity *add(struct replica *replica, struct key key, struct entity *parent)
{
    if (replica->roots == NULL && !make_roots(replica))
        return NULL;
    struct entity *entity = calloc(1, sizeof *entity + key.size);
    if (entity == NULL)
        return NULL;
    entity->key_size = key.size;
    memcpy(entity->key, key.bytes, key.size);
    if (!map_add(&replica->entities, &entity->entry, (struct bytes){entity->key, key.size})) {
        free(entity);
        return NULL;
    }
    list_init(&entity->children);
    list_init(&entity->siblings);
    list_append(parent != NULL ? &parent->children : &replica->roots[key.bytes[0]],
                &entity->siblings);
    return entity;
}

static bool put(struct replica *replica, uint8_t group, struct change_body body)
{
    struct entity *parent = parents[group] != 0 ? find_same(replica, parents[group], &body) : NULL;
    if ((replica->groups & change_group_bit(group)) == 0 || (parents[group] != 0 && parent == NULL))
        return true;
    struct entity *entity = find_same(replica, group, &body);
    if (entity == NULL) {
        struct key key = key_of(group, item_key_of(group, &body));
        drop(replica, find(replica, key));
        entity = add(replica, key, parent);
    } else if (body.options_unreadable) {
        struct change_body old = item_of(entity).body;
        body.options = old.options;
        body.derived_options = old.derived_options;
        body.options_unreadable = old.options_unreadable;
    }
    bool is_named = body.name.size > 0 && group != HR_CHANGES_PARTITIONS;
    return entity != NULL &&
           (!is_named || set_name(replica, entity, key_under(parent, group, body.name))) &&
           set_body(entity, &body);
}

/* A member's partitions are the end of its body, behind their count. They are edited in place, as
 * a rebalance moves them one at a time. */
enum { MEMBER_IDS_AT = 24 + 4 + 4 + 16 + 4 };

/* Where the id is, or belongs. */
static size_t place_of(const struct entity *member, uint32_t id)
{
    size_t low = 0;
    for (size_t high = (member->body_size - MEMBER_IDS_AT) / 4; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (load_u32(member->body + MEMBER_IDS_AT + 4 * middle) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return MEMBER_IDS_AT + 4 * low;
}

static void resize_ids(struct entity *member, size_t body_size)
{
    member->body_size = body_size;
    store_u32(member->body + MEMBER_IDS_AT - 4, (uint32_t)((body_size - MEMBER_IDS_AT) / 4));
}

static void take_from_members(struct entity *group, uint32_t id)
{
    LIST_EACH (link, &group->children) {
        struct entity *member = CONTAINER_OF(link, struct entity, siblings);
        size_t at = place_of(member, id);
        if (at == member->body_size || load_u32(member->body + at) != id)
            continue;
        memmove(member->body + at, member->body + at + 4, member->body_size - at - 4);
        resize_ids(member, member->body_size - 4);
    }
}

static bool hand_over(struct replica *replica, const struct change_body *body)
{
    struct entity *group = find_same(replica, HR_CHANGES_CONSUMER_GROUPS, body);
    if (group == NULL)
        return true;
    take_from_members(group, (uint32_t)body->partition_id);
    uint8_t members = HR_CHANGES_CONSUMER_GROUP_MEMBERS;
    struct entity *owner = find(replica, key_of(members, item_key_of(members, body)));
    if (owner == NULL || !body->has_member_id)
        return true;
    size_t at = place_of(owner, (uint32_t)body->partition_id);
    uint8_t *grown = realloc(owner->body, owner->body_size + 4);
    if (grown == NULL)
        return false;
    owner->body = grown;
    memmove(grown + at + 4, grown + at, owner->body_size - at);
    store_u32(grown + at, (uint32_t)body->partition_id);
    resize_ids(owner, owner->body_size + 4);
    return true;
}

static bool change_partitions(struct replica *replica, const struct change_body *body)
{
    struct entity *topic = find_same(replica, HR_CHANGES_TOPICS, body);
    if (topic == NULL)
        return true;
    LIST_EACH (link, &topic->children)
        for (size_t end = body->partition_ids.size; end > 0; end -= 4)
            take_from_members(CONTAINER_OF(link, struct entity, siblings),
                              load_u32(body->partition_ids.data + end - 4));
    return put(replica, HR_CHANGES_PARTITIONS, *body);
}

static bool set_permissions(struct replica *replica, const struct change_body *body)
{
    struct entity *user = find_same(replica, HR_CHANGES_USERS, body);
    if (user == NULL)
        return true;
    struct change_body changed = item_of(user).body;
    changed.permissions = body->permissions;
    return set_body(user, &changed);
}

bool replica_apply(struct replica *replica, const struct change *change)
{
    const struct change_body *body = &change->body;
    switch (change->kind) {
    case HR_CHANGE_TOPIC_CREATED:
    case HR_CHANGE_TOPIC_UPDATED:
        return put(replica, HR_CHANGES_TOPICS, *body) && put(replica, HR_CHANGES_PARTITIONS, *body);
    case HR_CHANGE_PARTITIONS_CHANGED:
        return change_partitions(replica, body);
    case HR_CHANGE_CONSUMER_GROUP_PARTITION_HANDED_OVER:
        return hand_over(replica, body);
    case HR_CHANGE_USER_PERMISSIONS_UPDATED:
        return set_permissions(replica, body);
    case HR_CHANGE_USER_PASSWORD_CHANGED:
        return true;
    case HR_CHANGE_STREAM_DELETED:
    case HR_CHANGE_TOPIC_DELETED:
    case HR_CHANGE_CONSUMER_GROUP_DELETED:
    case HR_CHANGE_CONSUMER_GROUP_MEMBER_LEFT:
    case HR_CHANGE_USER_DELETED:
    case HR_CHANGE_PERSONAL_ACCESS_TOKEN_DELETED:
    case HR_CHANGE_SESSION_CLOSED:
        drop(replica, find_same(replica, change->group, body));
        return true;
    default:
        return put(replica, change->group, *body);
    }
}

bool replica_find(const struct replica *replica, uint8_t group, struct item_key key,
                  struct change *out)
{
    const struct entity *entity = find(replica, key_of(group, key));
    if (entity != NULL)
        *out = item_of(entity);
    return entity != NULL;
}

static int compare_entities(const void *left, const void *right)
{
    const struct entity *a = *(const struct entity *const *)left;
    const struct entity *b = *(const struct entity *const *)right;
    return bytes_compare((struct bytes){a->key, a->key_size}, (struct bytes){b->key, b->key_size});
}

/* Frees the array. */
static void visit_in_order(const struct entity **sorted, size_t count, replica_visit *visit,
                           void *context)
{
    qsort((void *)sorted, count, sizeof(struct entity *), compare_entities);
    for (size_t i = 0; i < count; i++) {
        struct change item = item_of(sorted[i]);
        visit(context, &item);
    }
    free((void *)sorted);
}

bool replica_list(const struct replica *replica, unsigned groups, replica_visit *visit,
                  void *context)
{
    const struct entity **sorted =
        (const struct entity **)calloc(map_count(&replica->entities) + 1, sizeof(struct entity *));
    if (sorted == NULL)
        return false;
    size_t count = 0;
    MAP_EACH (entry, &replica->entities) {
        sorted[count] = CONTAINER_OF(entry, struct entity, entry);
        count += (groups & change_group_bit(sorted[count]->key[0])) != 0;
    }
    visit_in_order(sorted, count, visit, context);
    return true;
}

size_t replica_depth(uint8_t group)
{
    size_t depth = 0;
    for (; parents[group] != 0; group = parents[group])
        depth++;
    return depth;
}

/* The path has a step for each parent of the group, and one for the entity itself. */
static const struct entity *walk(const struct replica *replica, uint8_t group,
                                 const struct reference *path)
{
    uint8_t groups[REPLICA_PATH_MAX] = {0};
    size_t length = replica_depth(group) + 1;
    for (size_t i = length; i > 0; group = parents[group])
        groups[--i] = group;
    const struct entity *entity = NULL;
    for (size_t i = 0; i < length && (i == 0 || entity != NULL); i++) {
        uint8_t id[sizeof(uint64_t)];
        store_u64(id, __builtin_bswap64(path[i].id));
        entity = reference_is_name(path[i])
                     ? find_named(replica, key_under(entity, groups[i], path[i].name))
                     : find(replica, key_under(entity, groups[i], (struct bytes){id, sizeof id}));
    }
    return entity;
}

static bool visit_among(const struct list *siblings, uint8_t group, replica_visit *visit,
                        void *context)
{
    size_t count = 0;
    LIST_EACH (link, siblings)
        count++;
    const struct entity **sorted =
        (const struct entity **)calloc(count + 1, sizeof(struct entity *));
    if (sorted == NULL)
        return false;
    count = 0;
    LIST_EACH (link, siblings) {
        sorted[count] = CONTAINER_OF(link, struct entity, siblings);
        count += sorted[count]->key[0] == group;
    }
    visit_in_order(sorted, count, visit, context);
    return true;
}

bool replica_select(const struct replica *replica, uint8_t group, const struct reference *path,
                    size_t length, replica_visit *visit, void *context)
{
    if (length == 0)
        return replica->roots == NULL || visit_among(&replica->roots[group], group, visit, context);
    bool is_one = length > replica_depth(group);
    const struct entity *end = walk(replica, is_one ? group : parents[group], path);
    if (end == NULL)
        return true;
    if (!is_one)
        return visit_among(&end->children, group, visit, context);
    struct change item = item_of(end);
    visit(context, &item);
    return true;
}
