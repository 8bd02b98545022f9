#include "cli/kafka_name.h"

#include <ctype.h>

#include "command/advice.h"

/* So that the command fits an error. */
enum { STEM_BYTES_MAX = 60, PATH_BYTES_MAX = 80 };

/* False too if that cannot be found out. */
static bool is_named(const struct call *call, struct hr_topic_ref topic, const char *name)
{
    char own[HR_KAFKA_NAME_CAPACITY];
    return hr_topic_kafka_name(call->client, topic, own, NULL) == HR_OK && strcmp(own, name) == 0;
}

/* As far as this user can see. */
static bool is_taken(const struct call *call, const char *name)
{
    bool is_found = false;
    const struct hr_stream_info *streams = NULL;
    (void)hr_stream_list(call->client, &streams, NULL);
    for (const struct hr_stream_info *at = streams; at != NULL && !is_found; at = at->next) {
        const struct hr_topic_info *topics = NULL;
        (void)hr_topic_list(call->client, hr_by_id(at->id), &topics, NULL);
        for (const struct hr_topic_info *topic = topics; topic && !is_found; topic = topic->next)
            is_found =
                is_named(call, (struct hr_topic_ref){hr_by_id(at->id), hr_by_id(topic->id)}, name);
        hr_info_free(topics);
    }
    hr_info_free(streams);
    return is_found;
}

/* One underscore stands for each run of what Kafka does not allow. */
static void make_stem(const char *stream, const char *topic, char out[STEM_BYTES_MAX + 1])
{
    char whole[2 * 256];
    (void)snprintf(whole, sizeof whole, "%s.%s", stream, topic);
    size_t size = 0;
    for (const char *at = whole; *at != '\0' && size < STEM_BYTES_MAX; at++) {
        if (((unsigned char)*at < 0x80 && isalnum((unsigned char)*at)) || strchr("._-", *at))
            out[size++] = *at;
        else if (size == 0 || out[size - 1] != '_')
            out[size++] = '_';
    }
    out[size] = '\0';
}

/* Whether it can be printed between single quotes, and pasted into a shell from there. */
static bool is_quotable(const char *path)
{
    for (const char *at = path; *at != '\0'; at++)
        if (*at == '\'' || *at == '\\' || *at == '`' || iscntrl((unsigned char)*at))
            return false;
    return path[0] != '-' && strlen(path) <= PATH_BYTES_MAX;
}

bool kafka_name_explain_lack(const struct call *call, const struct hr_topic_info *topic,
                             struct hr_error *err)
{
    const struct hr_stream_info *stream = NULL;
    if (!is_named(call, call_topic(call), "") ||
        hr_stream_get(call->client, name_ref(&call->stream), &stream, NULL) != HR_OK)
        return false;
    char stem[STEM_BYTES_MAX + 1];
    make_stem(stream->name, topic->name, stem);
    char name[sizeof stem + 16];
    (void)snprintf(name, sizeof name, "%s", stem);
    for (unsigned number = 2; is_taken(call, name); number++)
        (void)snprintf(name, sizeof name, "%s-%u", stem, number);

    struct hr_ref by_name = hr_by_name(topic->name);
    struct hr_ref by_id = hr_by_id(topic->id);
    struct name_path path = name_path(hr_by_name(stream->name), &by_name);
    error_format(err, err->status, "%.*s has no Kafka name, under which cuts are published",
                 (int)PATH_BYTES_MAX, path.text);
    if (!is_quotable(path.text))
        path = name_path(hr_by_id(stream->id), &by_id);
    advice_add(err, "give it one with `headrace topic update '%s' --option kafka_name=%s`",
               path.text, name);
    hr_info_free(stream);
    return true;
}
