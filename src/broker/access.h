/* The one permission check. Every request, of every protocol, is an action on a place. */
#pragma once

#include "catalog/state.h"

enum action {
    ACTION_READ_OWN, /* the session, its tokens and what any user may know of the server */
    ACTION_READ_SERVER,
    ACTION_READ_CHANGES,
    ACTION_LIST_USERS,
    ACTION_READ_USER,
    ACTION_CREATE_USER,
    ACTION_UPDATE_USER,
    ACTION_DELETE_USER,
    ACTION_SET_PERMISSIONS,
    ACTION_CHANGE_PASSWORD,
    ACTION_CREATE_TOKEN,
    ACTION_DELETE_TOKEN,
    ACTION_LIST_STREAMS,
    ACTION_READ_STREAM,
    ACTION_CREATE_STREAM,
    ACTION_UPDATE_STREAM,
    ACTION_DELETE_STREAM,
    ACTION_PURGE_STREAM,
    ACTION_LIST_TOPICS,
    ACTION_READ_TOPIC,
    ACTION_DESCRIBE_TOPIC, /* its name and partitions, which a sender needs too */
    ACTION_CREATE_TOPIC,
    ACTION_CREATE_KAFKA_TOPIC, /* in the stream `kafka`, which is created if need be */
    ACTION_UPDATE_TOPIC,
    ACTION_DELETE_TOPIC,
    ACTION_PURGE_TOPIC,
    ACTION_CREATE_PARTITIONS,
    ACTION_DELETE_PARTITIONS,
    ACTION_DELETE_SEGMENTS,
    ACTION_READ_GROUP,
    ACTION_CREATE_GROUP,
    ACTION_DELETE_GROUP,
    ACTION_JOIN_GROUP,
    ACTION_LEAVE_GROUP,
    ACTION_USE_KAFKA_GROUPS,
    ACTION_USE_OTHERS_KAFKA_GROUPS, /* those whose members are another user's */
    ACTION_MANAGE_BARRIERS,
    ACTION_ADD_TO_BARRIER,
    ACTION_BACK_UP,
    ACTION_SEND,
    ACTION_CONSUME,
    ACTION_COUNT,
};

/* Only the parts that the action needs are looked at. */
struct place {
    struct reference stream, topic, group, user;
    struct bytes kafka_name; /* unless its `data` is NULL, in place of the stream and topic */
};

static inline struct place place_of_topic(const struct topic *topic)
{
    return (struct place){.stream.id = topic->stream->item.id, .topic.id = topic->item.id};
}

struct found {
    struct session *session;
    struct stream *stream;
    struct topic *topic;
    struct group *group;
    struct user *user;
};

/* Finds the session and the place, and then checks the rights: what is missing is said before what
 * is denied. `place` may be NULL if the action has none. */
MUST_USE enum hr_status access_check(const struct catalog_state *state, uint64_t session,
                                     enum action action, const struct place *place,
                                     struct found *out, struct hr_error *err);

/* The rights alone, for a user without a session. */
bool access_allows(const struct user *actor, enum action action, const struct found *found);
MUST_USE enum hr_status access_require(const struct user *actor, enum action action,
                                       const struct found *found, struct hr_error *err);

MUST_USE enum hr_status access_find_group(const struct topic *topic, struct reference group,
                                          struct group **out, struct hr_error *err);
