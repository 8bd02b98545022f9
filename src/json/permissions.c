#include "json/permissions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/units.h"
#include "json/writer.h"

/* Each shape begins with its rights, in the order of their bits, and ends with the last bit. */
#define RIGHT(name) OPTIONAL(name, &shape_bool)

static const struct shape topic_rights =
    SHAPE_OF_OBJECT("TopicPermissions", RIGHT("manage_topic"), RIGHT("read_topic"),
                    RIGHT("poll_messages"), RIGHT("send_messages"));

static const struct shape stream_rights = SHAPE_OF_OBJECT(
    "StreamPermissions", RIGHT("manage_stream"), RIGHT("read_stream"), RIGHT("manage_topics"),
    RIGHT("read_topics"), RIGHT("poll_messages"), RIGHT("send_messages"),
    NULLABLE("topics", MAP_OF(&topic_rights), "By the topic's id."));

static const struct shape global_rights = SHAPE_OF_OBJECT(
    "GlobalPermissions", RIGHT("manage_servers"), RIGHT("read_servers"), RIGHT("manage_users"),
    RIGHT("read_users"), RIGHT("manage_streams"), RIGHT("read_streams"), RIGHT("manage_topics"),
    RIGHT("read_topics"), RIGHT("poll_messages"), RIGHT("send_messages"));

const struct shape shape_permissions =
    SHAPE_OF_OBJECT("Permissions", OPTIONAL("global", &global_rights),
                    NULLABLE("streams", MAP_OF(&stream_rights), "By the stream's id."));

const struct shape shape_user_status = SHAPE_OF_WORDS("active", "inactive");

static void put_rights(struct buffer *out, const struct shape *names, unsigned first,
                       unsigned rights)
{
    const struct shape_member *member = names->members;
    for (unsigned right = first; right < RIGHTS_ALL; right <<= 1)
        json_put_bool(out, (member++)->name, (rights & right) != 0);
}

static void begin_grant(struct buffer *out, const struct grant *grant)
{
    bool is_stream = grant->topic == SCOPE_WHOLE;
    char id[16];
    (void)snprintf(id, sizeof id, "%" PRIu32, is_stream ? grant->stream : grant->topic);
    json_begin_object(out, id);
    put_rights(out, is_stream ? &stream_rights : &topic_rights,
               is_stream ? RIGHT_MANAGE_STREAMS : RIGHT_MANAGE_TOPICS, grant->rights);
}

/* Returns the next stream's grant. */
static const struct grant *put_stream(struct buffer *out, const struct grant *grant,
                                      const struct grant *end)
{
    begin_grant(out, grant++);
    if (grant == end || grant->topic == SCOPE_WHOLE) {
        json_put_null(out, "topics");
    } else {
        json_begin_object(out, "topics");
        for (; grant < end && grant->topic != SCOPE_WHOLE; grant++) {
            begin_grant(out, grant);
            json_end_object(out);
        }
        json_end_object(out);
    }
    json_end_object(out);
    return grant;
}

void json_put_permissions(struct buffer *out, const char *key,
                          const struct permissions *permissions)
{
    if (permissions == NULL) {
        json_put_null(out, key);
        return;
    }
    json_begin_object(out, key);
    json_begin_object(out, "global");
    put_rights(out, &global_rights, RIGHT_MANAGE_SERVERS, permissions->global);
    json_end_object(out);
    if (permissions->grant_count == 0) {
        json_put_null(out, "streams");
    } else {
        const struct grant *end = permissions->grants + permissions->grant_count;
        json_begin_object(out, "streams");
        for (const struct grant *grant = permissions->grants; grant < end;)
            grant = put_stream(out, grant, end);
        json_end_object(out);
    }
    json_end_object(out);
}

static unsigned read_rights(struct json_object *object, const struct shape *names, unsigned first)
{
    unsigned rights = 0;
    const struct shape_member *member = names->members;
    for (unsigned right = first; right < RIGHTS_ALL; right <<= 1)
        rights |= json_get_bool(object, (member++)->name) ? right : 0;
    return rights;
}

struct reading {
    struct permissions permissions;
    size_t capacity;
    enum hr_status status;
    struct hr_error *err;
};

static uint32_t read_id(struct reading *reading, const struct lh_entry *entry)
{
    uint64_t id = 0;
    if (!units_parse_count(bytes_of_text(json_entry_key(entry)), &id) || id >= SCOPE_WHOLE)
        reading->status =
            error_set(reading->err, HR_MALFORMED, "permissions name streams and topics by id");
    return (uint32_t)id;
}

static void add_grant(struct reading *reading, struct grant grant)
{
    struct permissions *permissions = &reading->permissions;
    if (array_reserve(&permissions->grants, &reading->capacity, permissions->grant_count + 1,
                      sizeof grant))
        permissions->grants[permissions->grant_count++] = grant;
    else
        reading->status = error_no_memory(reading->err);
}

enum hr_status json_read_permissions(struct json_object *value, struct buffer *encoded,
                                     struct hr_error *err)
{
    struct reading reading = {.err = err};
    reading.permissions.global =
        read_rights(json_get(value, "global"), &global_rights, RIGHT_MANAGE_SERVERS);
    JSON_EACH (stream, json_get(value, "streams")) {
        struct json_object *rights = json_entry_value(stream);
        uint32_t id = read_id(&reading, stream);
        add_grant(&reading,
                  (struct grant){id, SCOPE_WHOLE,
                                 read_rights(rights, &stream_rights, RIGHT_MANAGE_STREAMS)});
        JSON_EACH (topic, json_get(rights, "topics"))
            add_grant(&reading, (struct grant){id, read_id(&reading, topic),
                                               read_rights(json_entry_value(topic), &topic_rights,
                                                           RIGHT_MANAGE_TOPICS)});
    }
    permissions_sort_and_merge(&reading.permissions);
    permissions_encode(&reading.permissions, encoded);
    permissions_free(&reading.permissions);
    return encoded->failed ? error_no_memory(err) : reading.status;
}
