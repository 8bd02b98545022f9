#include "broker/access.h"

#include "catalog/kafka_names.h"

enum scope {
    SCOPE_SERVER,
    SCOPE_ANYWHERE, /* a right on any one stream or topic is enough */
    SCOPE_USER,
    SCOPE_KAFKA_STREAM,
    SCOPE_STREAM,
    SCOPE_TOPIC,
    SCOPE_GROUP,
};

/* Any one right of a set is enough. Managing implies reading. */
enum {
    NO_RIGHT_NEEDED = 0,
    ROOT_ONLY = RIGHTS_ALL + 1, /* which cannot be granted */
    SERVER_READERS = RIGHT_MANAGE_SERVERS | RIGHT_READ_SERVERS,
    USER_READERS = RIGHT_MANAGE_USERS | RIGHT_READ_USERS,
    STREAM_READERS = RIGHT_MANAGE_STREAMS | RIGHT_READ_STREAMS,
    TOPIC_MANAGERS = RIGHT_MANAGE_STREAMS | RIGHT_MANAGE_TOPICS,
    TOPIC_READERS = TOPIC_MANAGERS | RIGHT_READ_STREAMS | RIGHT_READ_TOPICS,
    CONSUMERS = TOPIC_READERS | RIGHT_POLL,
};

static const struct rule {
    const char *verb;
    enum scope scope;
    unsigned rights;
    bool or_on_self;
} rules[ACTION_COUNT] = {
    [ACTION_READ_OWN] = {"read its own session", SCOPE_SERVER, NO_RIGHT_NEEDED, false},
    [ACTION_READ_SERVER] = {"inspect the server", SCOPE_SERVER, SERVER_READERS, false},
    [ACTION_READ_CHANGES] = {"read the change log", SCOPE_SERVER, RIGHT_MANAGE_SERVERS, false},
    [ACTION_LIST_USERS] = {"list users", SCOPE_SERVER, USER_READERS, false},
    [ACTION_READ_USER] = {"read this user", SCOPE_USER, USER_READERS, true},
    [ACTION_CREATE_USER] = {"create users", SCOPE_SERVER, RIGHT_MANAGE_USERS, false},
    [ACTION_UPDATE_USER] = {"change this user", SCOPE_USER, RIGHT_MANAGE_USERS, false},
    [ACTION_DELETE_USER] = {"delete this user", SCOPE_USER, RIGHT_MANAGE_USERS, false},
    [ACTION_SET_PERMISSIONS] = {"set permissions", SCOPE_USER, RIGHT_MANAGE_USERS, false},
    [ACTION_CHANGE_PASSWORD] = {"change this password", SCOPE_USER, RIGHT_MANAGE_USERS, true},
    [ACTION_CREATE_TOKEN] = {"create tokens", SCOPE_SERVER, NO_RIGHT_NEEDED, false},
    [ACTION_DELETE_TOKEN] = {"delete tokens", SCOPE_SERVER, NO_RIGHT_NEEDED, false},
    [ACTION_LIST_STREAMS] = {"list streams", SCOPE_SERVER, STREAM_READERS, false},
    [ACTION_READ_STREAM] = {"read this stream", SCOPE_STREAM, STREAM_READERS, false},
    [ACTION_CREATE_STREAM] = {"create streams", SCOPE_SERVER, RIGHT_MANAGE_STREAMS, false},
    [ACTION_UPDATE_STREAM] = {"change this stream", SCOPE_STREAM, RIGHT_MANAGE_STREAMS, false},
    [ACTION_DELETE_STREAM] = {"delete this stream", SCOPE_STREAM, RIGHT_MANAGE_STREAMS, false},
    [ACTION_PURGE_STREAM] = {"purge this stream", SCOPE_STREAM, RIGHT_MANAGE_STREAMS, false},
    [ACTION_LIST_TOPICS] = {"list topics here", SCOPE_STREAM, TOPIC_READERS, false},
    [ACTION_READ_TOPIC] = {"read this topic", SCOPE_TOPIC, TOPIC_READERS, false},
    [ACTION_CREATE_TOPIC] = {"create topics here", SCOPE_STREAM, TOPIC_MANAGERS, false},
    [ACTION_CREATE_KAFKA_TOPIC] = {"create Kafka topics", SCOPE_KAFKA_STREAM, TOPIC_MANAGERS,
                                   false},
    [ACTION_DESCRIBE_TOPIC] = {"see this topic", SCOPE_TOPIC, CONSUMERS | RIGHT_SEND, false},
    [ACTION_UPDATE_TOPIC] = {"change this topic", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_DELETE_TOPIC] = {"delete this topic", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_PURGE_TOPIC] = {"purge this topic", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_CREATE_PARTITIONS] = {"add partitions here", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_DELETE_PARTITIONS] = {"delete partitions here", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_DELETE_SEGMENTS] = {"delete segments here", SCOPE_TOPIC, TOPIC_MANAGERS, false},
    [ACTION_READ_GROUP] = {"read this group", SCOPE_GROUP, TOPIC_READERS, false},
    [ACTION_CREATE_GROUP] = {"create groups here", SCOPE_TOPIC, TOPIC_READERS, false},
    [ACTION_DELETE_GROUP] = {"delete this group", SCOPE_GROUP, TOPIC_READERS, false},
    [ACTION_JOIN_GROUP] = {"join this group", SCOPE_GROUP, TOPIC_READERS, false},
    [ACTION_LEAVE_GROUP] = {"leave this group", SCOPE_GROUP, TOPIC_READERS, false},
    [ACTION_USE_KAFKA_GROUPS] = {"use Kafka groups", SCOPE_ANYWHERE, CONSUMERS, false},
    [ACTION_USE_OTHERS_KAFKA_GROUPS] = {"use another's group", SCOPE_SERVER, CONSUMERS, false},
    [ACTION_MANAGE_BARRIERS] = {"manage barrier groups", SCOPE_SERVER, RIGHT_MANAGE_SERVERS, false},
    [ACTION_ADD_TO_BARRIER] = {"manage barrier groups", SCOPE_TOPIC, RIGHT_MANAGE_SERVERS, false},
    [ACTION_BACK_UP] = {"take backups, which only root may", SCOPE_SERVER, ROOT_ONLY, false},
    [ACTION_SEND] = {"send to this topic", SCOPE_TOPIC, TOPIC_MANAGERS | RIGHT_SEND, false},
    [ACTION_CONSUME] = {"consume this topic", SCOPE_TOPIC, CONSUMERS, false},
};

static enum hr_status require(const void *item, enum hr_status missing, const char *kind,
                              struct reference reference, struct hr_error *err)
{
    if (item != NULL)
        return HR_OK;
    return error_set(err, missing, "there is no %s %s", kind, reference_format(reference).text);
}

enum hr_status access_find_group(const struct topic *topic, struct reference group,
                                 struct group **out, struct hr_error *err)
{
    *out = state_group(topic, group);
    return require(*out, HR_GROUP_NOT_FOUND, "group", group, err);
}

static enum hr_status find(const struct catalog_state *state, enum scope scope,
                           const struct place *place, struct found *out, struct hr_error *err)
{
    if (scope == SCOPE_KAFKA_STREAM)
        out->stream =
            state_stream(state, (struct reference){.name = bytes_of_text(KAFKA_STREAM_NAME)});
    if (scope == SCOPE_SERVER || scope == SCOPE_ANYWHERE || scope == SCOPE_KAFKA_STREAM)
        return HR_OK;
    if (place->kafka_name.data != NULL) {
        out->topic = state_topic_by_kafka_name(state, place->kafka_name);
        out->stream = out->topic != NULL ? out->topic->stream : NULL;
        return require(out->topic, HR_TOPIC_NOT_FOUND, "topic",
                       (struct reference){.name = place->kafka_name}, err);
    }
    if (scope == SCOPE_USER) {
        out->user = state_user(state, place->user);
        return require(out->user, HR_USER_NOT_FOUND, "user", place->user, err);
    }
    out->stream = state_stream(state, place->stream);
    if (out->stream == NULL || scope == SCOPE_STREAM)
        return require(out->stream, HR_STREAM_NOT_FOUND, "stream", place->stream, err);
    out->topic = state_topic(out->stream, place->topic);
    if (out->topic == NULL || scope == SCOPE_TOPIC)
        return require(out->topic, HR_TOPIC_NOT_FOUND, "topic", place->topic, err);
    return access_find_group(out->topic, place->group, &out->group, err);
}

/* Only the server writes to the topic of the cuts: one bad record would break all its readers. */
static enum hr_status spare_barrier_state(const struct catalog_state *state, enum action action,
                                          const struct found *found, struct hr_error *err)
{
    bool deletes = action == ACTION_DELETE_TOPIC || action == ACTION_DELETE_STREAM;
    bool alters = action == ACTION_SEND || action == ACTION_UPDATE_TOPIC ||
                  action == ACTION_PURGE_TOPIC || action == ACTION_CREATE_PARTITIONS ||
                  action == ACTION_DELETE_PARTITIONS || action == ACTION_DELETE_SEGMENTS ||
                  action == ACTION_UPDATE_STREAM;
    if (!deletes && !alters)
        return HR_OK;
    const struct topic *topic = found->topic != NULL ? found->topic : state_barrier_topic(state);
    if (topic == NULL || topic->stream != found->stream || !topic_is_barrier_state(topic) ||
        (deletes && state_count_barriers(state) == 0))
        return HR_OK;
    return error_set(err, HR_AGAINST_POLICY, KAFKA_STREAM_NAME "/" BARRIER_STATE_NAME " %s",
                     deletes ? "holds the cuts: delete the barrier groups first"
                             : "holds the cuts, and only the server changes it or its name");
}

bool access_allows(const struct user *actor, enum action action, const struct found *found)
{
    const struct rule *rule = &rules[action];
    unsigned rights = permissions_rights(
        &actor->permissions, found->stream != NULL ? found->stream->item.id : SCOPE_WHOLE,
        found->topic != NULL ? found->topic->item.id : SCOPE_WHOLE);
    for (size_t i = 0; rule->scope == SCOPE_ANYWHERE && i < actor->permissions.grant_count; i++)
        rights |= actor->permissions.grants[i].rights;
    rights |= actor->item.id == ROOT_USER_ID ? ROOT_ONLY : 0;
    return rule->rights == NO_RIGHT_NEEDED || (rights & rule->rights) != 0 ||
           (rule->or_on_self && found->user == actor);
}

enum hr_status access_require(const struct user *actor, enum action action,
                              const struct found *found, struct hr_error *err)
{
    if (access_allows(actor, action, found))
        return HR_OK;
    return error_set(err, HR_DENIED, "user '%.*s' may not %s", BYTES_TEXT(actor->item.name),
                     rules[action].verb);
}

enum hr_status access_check(const struct catalog_state *state, uint64_t session, enum action action,
                            const struct place *place, struct found *out, struct hr_error *err)
{
    *out = (struct found){.session = state_session(state, session)};
    if (out->session == NULL)
        return error_set(err, HR_UNAUTHENTICATED, "not logged in");
    enum hr_status status = find(state, rules[action].scope, place, out, err);
    if (status == HR_OK)
        status = access_require(out->session->user, action, out, err);
    return status == HR_OK ? spare_barrier_state(state, action, out, err) : status;
}
