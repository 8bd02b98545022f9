#include "cli/grants.h"

#include <stdlib.h>

#include "base/array.h"
#include "support/nearest.h"

enum {
    TOPIC_RIGHTS = HR_RIGHT_MANAGE_TOPICS | HR_RIGHT_READ_TOPICS | HR_RIGHT_POLL | HR_RIGHT_SEND,
    STREAM_RIGHTS = TOPIC_RIGHTS | HR_RIGHT_MANAGE_STREAMS | HR_RIGHT_READ_STREAMS,
    SERVER_RIGHTS = STREAM_RIGHTS | HR_RIGHT_MANAGE_SERVERS | HR_RIGHT_READ_SERVERS |
                    HR_RIGHT_MANAGE_USERS | HR_RIGHT_READ_USERS,
};

static const struct {
    enum hr_right right;
    const char *name;
    const char *iggy_name; /* is accepted too */
} rights[] = {
    {HR_RIGHT_SEND, "send", "send_messages"},
    {HR_RIGHT_POLL, "poll", "poll_messages"},
    {HR_RIGHT_READ_TOPICS, "read_topics", "read_topic"},
    {HR_RIGHT_MANAGE_TOPICS, "manage_topics", "manage_topic"},
    {HR_RIGHT_READ_STREAMS, "read_streams", "read_stream"},
    {HR_RIGHT_MANAGE_STREAMS, "manage_streams", "manage_stream"},
    {HR_RIGHT_READ_USERS, "read_users", ""},
    {HR_RIGHT_MANAGE_USERS, "manage_users", ""},
    {HR_RIGHT_READ_SERVERS, "read_servers", ""},
    {HR_RIGHT_MANAGE_SERVERS, "manage_servers", ""},
};

const struct field grant_columns[] = {{"on", "path", AS_TEXT}, {"rights", "rights", AS_TEXT}, {0}};

static enum hr_status parse_right(const char *name, uint32_t possible, uint32_t *out,
                                  struct hr_error *err)
{
    struct nearest nearest = {.typed = name};
    uint32_t right = strcmp(name, "all") == 0 ? possible : 0;
    for (size_t i = 0; i < ARRAY_LENGTH(rights); i++) {
        if (strcmp(name, rights[i].name) == 0 ||
            (name[0] != '\0' && strcmp(name, rights[i].iggy_name) == 0))
            right = rights[i].right;
        nearest_offer(&nearest, rights[i].name);
    }
    if (right == 0)
        return error_set(err, HR_INVALID_ARGUMENT, "unknown right \"%s\"; %s", name,
                         nearest_hint(&nearest, "\"", "\"").text);
    if ((right & possible) == 0)
        return error_set(err, HR_INVALID_ARGUMENT, "%s is no right on a %s; see --help", name,
                         possible == TOPIC_RIGHTS ? "topic" : "stream");
    *out |= right;
    return HR_OK;
}

static enum hr_status parse(const char *word, struct name *stream, struct name *topic,
                            uint32_t *out, struct hr_error *err)
{
    const char *end = word + strcspn(word, ":");
    *stream = *topic = (struct name){0};
    enum hr_status status = *end == ':' ? name_parse_path(end + 1, stream, topic, err) : HR_OK;
    uint32_t possible = name_is_given(stream) ? STREAM_RIGHTS : SERVER_RIGHTS;
    possible = name_is_given(topic) ? TOPIC_RIGHTS : possible;
    *out = 0;
    for (; status == HR_OK && word <= end; word += strcspn(word, ",:") + 1) {
        char name[NEAREST_NAME_BYTES_MAX + 1];
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word, ",:"), word);
        status = parse_right(name, possible, out, err);
    }
    return status;
}

enum hr_status grants_check(const char *word, struct hr_error *err)
{
    struct name stream, topic;
    uint32_t parsed;
    return parse(word, &stream, &topic, &parsed, err);
}

/* For the whole server, `call->stream` is left empty and only `out->rights` counts. */
static enum hr_status resolve(struct call *call, const char *word, struct hr_grant *out,
                              struct hr_error *err)
{
    enum hr_status status = parse(word, &call->stream, &call->topic, &out->rights, err);
    const struct hr_stream_info *stream = NULL;
    const struct hr_topic_info *topic = NULL;
    if (status == HR_OK && name_is_given(&call->stream) && !call->stream.is_id)
        status = hr_stream_get(call->client, name_ref(&call->stream), &stream, err);
    if (status == HR_OK && name_is_given(&call->topic) && !call->topic.is_id)
        status = hr_topic_get(call->client, call_topic(call), &topic, err);
    out->stream_id = stream != NULL ? stream->id : call->stream.id;
    out->topic_id = topic != NULL ? topic->id : call->topic.id;
    if (!name_is_given(&call->topic))
        out->topic_id = HR_WHOLE_STREAM;
    hr_info_free(stream);
    hr_info_free(topic);
    return status;
}

static enum hr_status merge(struct grants *grants, struct hr_grant grant, struct hr_error *err)
{
    for (size_t i = 0; i < grants->count; i++) {
        struct hr_grant *item = &grants->items[i];
        if (item->stream_id == grant.stream_id && item->topic_id == grant.topic_id) {
            item->rights |= grant.rights;
            return HR_OK;
        }
    }
    if (!array_reserve(&grants->items, &grants->capacity, grants->count + 1, sizeof grant))
        return error_no_memory(err);
    grants->items[grants->count++] = grant;
    return HR_OK;
}

enum hr_status grants_copy(struct grants *grants, const struct hr_permissions *from,
                           struct hr_error *err)
{
    if (from == NULL)
        return HR_OK;
    if (!array_reserve(&grants->items, &grants->capacity, from->grant_count, sizeof *grants->items))
        return error_no_memory(err);
    grants->global_rights = from->global_rights;
    for (grants->count = 0; grants->count < from->grant_count; grants->count++)
        grants->items[grants->count] = from->grants[grants->count];
    return HR_OK;
}

enum hr_status grants_add(struct grants *grants, struct call *call, const char *word,
                          struct hr_error *err)
{
    struct hr_grant grant;
    enum hr_status status = resolve(call, word, &grant, err);
    if (status != HR_OK)
        return status;
    if (name_is_given(&call->stream))
        return merge(grants, grant, err);
    grants->global_rights |= grant.rights;
    return HR_OK;
}

enum hr_status grants_revoke(struct grants *grants, struct call *call, const char *word,
                             struct hr_error *err)
{
    struct hr_grant grant;
    enum hr_status status = resolve(call, word, &grant, err);
    if (status != HR_OK)
        return status;
    bool everywhere = !name_is_given(&call->stream);
    uint32_t revoked = everywhere ? grants->global_rights & grant.rights : 0;
    grants->global_rights &= ~revoked;
    size_t kept = 0;
    for (size_t i = 0; i < grants->count; i++) {
        struct hr_grant item = grants->items[i];
        if (everywhere ||
            (item.stream_id == grant.stream_id &&
             (grant.topic_id == HR_WHOLE_STREAM || item.topic_id == grant.topic_id))) {
            revoked |= item.rights & grant.rights;
            item.rights &= ~grant.rights;
        }
        if (item.rights != 0)
            grants->items[kept++] = item;
    }
    grants->count = kept;
    if (revoked != 0)
        return HR_OK;
    return error_set(err, HR_NOT_FOUND,
                     "%s has no grant %s, so nothing was changed; `headrace user get` shows where "
                     "its rights come from",
                     call->item.text, word);
}

struct hr_permissions grants_view(const struct grants *grants)
{
    return (struct hr_permissions){grants->global_rights, grants->items, grants->count};
}

void grants_free(struct grants *grants)
{
    free(grants->items);
}

static void append_grant(struct json_object *array, const char *path, uint64_t stream_id,
                         uint64_t topic_id, uint32_t granted)
{
    struct json_object *out = append_object(array);
    put_text(out, "path", path);
    put_number(out, "stream_id", stream_id);
    put_number(out, "topic_id", topic_id);
    struct json_object *names = put_array(out, "rights");
    for (size_t i = 0; i < ARRAY_LENGTH(rights); i++)
        if ((granted & rights[i].right) != 0)
            append(names, document_text(bytes_of_text(rights[i].name)));
}

static struct name_path path_of(const struct call *call, const struct hr_grant *grant)
{
    struct hr_topic_ref ref = {hr_by_id(grant->stream_id), hr_by_id(grant->topic_id)};
    bool has_topic = grant->topic_id != HR_WHOLE_STREAM;
    const struct hr_stream_info *stream = NULL;
    const struct hr_topic_info *topic = NULL;
    if (has_topic && hr_topic_get(call->client, ref, &topic, NULL) == HR_OK)
        ref.topic.name = topic->name;
    if (hr_stream_get(call->client, ref.stream, &stream, NULL) == HR_OK)
        ref.stream.name = stream->name;
    struct name_path path = name_path(ref.stream, has_topic ? &ref.topic : NULL);
    hr_info_free(stream);
    hr_info_free(topic);
    return path;
}

void grants_append(struct json_object *array, const struct call *call,
                   const struct hr_permissions *permissions)
{
    if (permissions != NULL && permissions->global_rights != 0)
        append_grant(array, call->json ? NULL : "(the server)", UINT64_MAX, UINT64_MAX,
                     permissions->global_rights);
    for (size_t i = 0; permissions != NULL && i < permissions->grant_count; i++) {
        const struct hr_grant *grant = &permissions->grants[i];
        if (grant->rights != 0)
            append_grant(array, path_of(call, grant).text, grant->stream_id,
                         grant->topic_id != HR_WHOLE_STREAM ? grant->topic_id : UINT64_MAX,
                         grant->rights);
    }
}
