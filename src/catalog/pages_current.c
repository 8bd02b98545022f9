/* Lists the present state in the order of its keys, beginning anywhere. Each function returns false
 * once the page is full, and the token then holds the key of the last item or step. */
#include "catalog/describe.h"
#include "catalog/pages.h"

struct walk {
    const struct catalog_state *state;
    struct change_page *page;
    struct buffer *out;
    uint64_t limit;
    size_t steps;
    struct description about;

    uint8_t group;
    bool resumes; /* in this group, after this key */
    struct item_key after;
};

static bool is_due(const struct walk *walk, struct item_key key)
{
    return !walk->resumes || item_key_compare(&key, &walk->after) > 0;
}

/* Adds `about`, unless an earlier page had it. */
static bool offer(struct walk *walk)
{
    struct item_key key = item_key_of(walk->group, &walk->about.body);
    if (!is_due(walk, key))
        return true;
    if (walk->page->count == walk->limit)
        return false;
    size_t size_before = walk->out->size;
    buffer_put_u8(walk->out, walk->group);
    size_t body = buffer_begin_sized32(walk->out);
    change_body_encode(walk->group, CHANGE_ITEM, &walk->about.body, walk->out);
    buffer_end_sized32(walk->out, body);
    if (walk->out->size > PAGE_BYTES_MAX && walk->page->count > 0) {
        walk->out->size = size_before;
        return false;
    }
    walk->page->count++;
    page_token_set_key(&walk->page->token, walk->group, &key);
    return true;
}

/* Notes that all of a topic, or with UINT32_MAX of a stream, is behind us. */
static bool step(struct walk *walk, uint32_t stream_id, uint32_t topic_id)
{
    struct item_key past = {.ids = {stream_id, topic_id, UINT32_MAX, UINT32_MAX}};
    if (++walk->steps < PAGE_STEPS_MAX)
        return true;
    page_token_set_key(&walk->page->token, walk->group, &past);
    return false;
}

static bool list_members(struct walk *walk, const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++) {
        describe_member(&walk->about, walk->state, group, &group->members[i]);
        if (!is_due(walk, item_key_of(walk->group, &walk->about.body)))
            continue;
        describe_owned_partitions(&walk->about, group);
        if (!offer(walk))
            return false;
    }
    return true;
}

static bool list_topic(struct walk *walk, const struct topic *topic)
{
    if (walk->group == HR_CHANGES_TOPICS || walk->group == HR_CHANGES_PARTITIONS) {
        (walk->group == HR_CHANGES_TOPICS ? describe_topic : describe_partitions)(&walk->about,
                                                                                  topic);
        return offer(walk);
    }
    for (const struct group *group = NULL; (group = state_next_group(topic, group)) != NULL;) {
        describe_group(&walk->about, group);
        if (!(walk->group == HR_CHANGES_CONSUMER_GROUPS ? offer(walk) : list_members(walk, group)))
            return false;
    }
    return true;
}

static bool list_stream(struct walk *walk, const struct stream *stream)
{
    if (walk->group == HR_CHANGES_STREAMS) {
        describe_stream(&walk->about, stream);
        return offer(walk);
    }
    uint64_t first =
        walk->resumes && stream->item.id == walk->after.ids[0] ? walk->after.ids[1] : 0;
    for (const struct topic *topic = item_table_from(&stream->topics, (uint32_t)first);
         topic != NULL; topic = state_next_topic(stream, topic))
        if (!list_topic(walk, topic) || !step(walk, stream->item.id, topic->item.id))
            return false;
    return step(walk, stream->item.id, UINT32_MAX);
}

/* A user has few tokens, so each is found by a search for the least that is left. */
static bool list_tokens(struct walk *walk, const struct user *user)
{
    for (struct bytes last = {0};;) {
        const struct token *least = NULL;
        MAP_EACH (entry, &user->tokens) {
            const struct token *token = CONTAINER_OF(entry, struct token, by_name);
            if (bytes_compare(token->name, last) > 0 &&
                (least == NULL || bytes_compare(token->name, least->name) < 0))
                least = token;
        }
        if (least == NULL)
            return true;
        describe_token(&walk->about, least);
        if (!offer(walk))
            return false;
        last = least->name;
    }
}

static bool list_user(struct walk *walk, const struct user *user)
{
    if (walk->group != HR_CHANGES_USERS)
        return list_tokens(walk, user);
    describe_user(&walk->about, user);
    return offer(walk);
}

/* Their ids only rise, so the order of adding is that of the ids. */
static bool list_sessions(struct walk *walk)
{
    MAP_EACH (entry, &walk->state->sessions) {
        describe_session(&walk->about, CONTAINER_OF(entry, struct session, by_id));
        if (!offer(walk))
            return false;
    }
    return true;
}

static bool list_group(struct walk *walk)
{
    const struct catalog_state *state = walk->state;
    if (walk->group == HR_CHANGES_SESSIONS)
        return list_sessions(walk);
    uint32_t first = walk->resumes ? (uint32_t)walk->after.ids[0] : 0;
    if (walk->group >= HR_CHANGES_USERS) {
        for (const struct user *user = item_table_from(&state->users, first); user != NULL;
             user = state_next_user(state, user))
            if (!list_user(walk, user))
                return false;
        return true;
    }
    for (const struct stream *stream = item_table_from(&state->streams, first); stream != NULL;
         stream = state_next_stream(state, stream))
        if (!list_stream(walk, stream))
            return false;
    return true;
}

void pages_list_items(const struct catalog_state *state, uint64_t limit, struct buffer *storage,
                      struct change_page *page)
{
    const struct hr_page_token token = page->token;
    struct walk walk = {.state = state, .page = page, .out = storage, .limit = limit, .group = 1};
    if (page->has_token) {
        walk.resumes = true;
        walk.group = token.last_group;
        walk.after = page_token_key(&token);
    }
    bool has_room = true;
    for (; has_room && walk.group <= CHANGE_GROUP_COUNT; walk.group++, walk.resumes = false)
        has_room = (token.groups_mask & change_group_bit(walk.group)) == 0 || list_group(&walk);
    page->has_token = !has_room;
    storage->failed |= walk.about.storage.failed;
    buffer_free(&walk.about.storage);
}
