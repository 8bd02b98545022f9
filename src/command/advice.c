#include "command/advice.h"

#include <stdarg.h>

#include "support/nearest.h"

static const struct {
    enum hr_status status;
    const char *advice;
} standing_advice[] = {
    {HR_UNAUTHENTICATED,
     "log in with a user and password in the URL, with --user, or with --token-file"},
    {HR_DENIED,
     "`headrace user get USER` shows a user's rights, and `headrace user grant` adds to them"},
    {HR_TIMEOUT, "check the server, or wait longer with --timeout"},
    {HR_NOT_CONNECTED, "check that the server runs"},
    {HR_DISK_FULL, "free some of the server's disk, as `headrace topic purge` does"},
    {HR_GROUP_IN_USE, "stop the group's consumers and try again"},
    {HR_TOKEN_NOT_FOUND, "see `headrace token list`"},
    {HR_TOKEN_EXISTS, "pick another name, or first use `headrace token delete`"},
    {HR_TOO_MANY_TOKENS, "make room with `headrace token delete`"},
    {HR_UNKNOWN_OPTION, "see `headrace topic options`"},
    {HR_INVALID_OPTION, "see `headrace topic options`"},
    {HR_INVALID_TOPIC_SIZE,
     "--max-size must be at least the --segment-size that the topic is created with"},
};

void advice_add(struct hr_error *err, const char *format, ...)
{
    char advice[sizeof err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(advice, sizeof advice, format, args);
    va_end(args);
    struct hr_error cause = *err;
    error_format(err, cause.status, "%s; %s", cause.message, advice);
    err->code = cause.code;
}

/* `nearest` has been offered the names that do exist, and `place` is where they are listed. */
static void explain_missing(const char *noun, const struct name *name, const char *place,
                            const struct nearest *nearest, struct hr_error *err)
{
    const char *space = place[0] != '\0' ? " " : "";
    error_format(err, err->status, "there is no %s \"%s\"%s%s", noun, name->text,
                 place[0] != '\0' ? " in " : "", place);
    if (name->text[strspn(name->text, "0123456789")] == '\0')
        advice_add(err, "if that is an id, write @%s", name->text);
    else if (nearest->likely && !name->is_id)
        advice_add(err, "did you mean \"%s\"?", nearest->name);
    else
        advice_add(err, "see `headrace %s list%s%s`%s", noun, space, place,
                   name->is_id ? "" : ", or create it");
}

static void explain_stream(const struct call *call, struct hr_error *err)
{
    struct nearest nearest = {.typed = call->stream.text};
    const struct hr_stream_info *streams = NULL;
    (void)hr_stream_list(call->client, &streams, NULL);
    for (const struct hr_stream_info *stream = streams; stream != NULL; stream = stream->next)
        nearest_offer(&nearest, stream->name);
    hr_info_free(streams);
    explain_missing("stream", &call->stream, "", &nearest, err);
}

static void explain_topic(const struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *stream = NULL;
    if (hr_stream_get(call->client, name_ref(&call->stream), &stream, NULL) ==
        HR_STREAM_NOT_FOUND) {
        explain_stream(call, err);
        return;
    }
    struct nearest nearest = {.typed = call->topic.text};
    const struct hr_topic_info *topic = stream != NULL ? stream->topics : NULL;
    for (; topic != NULL; topic = topic->next)
        nearest_offer(&nearest, topic->name);
    hr_info_free(stream);
    explain_missing("topic", &call->topic, name_path(name_ref(&call->stream), NULL).text, &nearest,
                    err);
}

static void explain_group(const struct call *call, struct hr_error *err)
{
    struct hr_topic_ref topic = call_topic(call);
    struct nearest nearest = {.typed = call->item.text};
    const struct hr_group_info *groups = NULL;
    (void)hr_group_list(call->client, topic, &groups, NULL);
    for (const struct hr_group_info *group = groups; group != NULL; group = group->next)
        nearest_offer(&nearest, group->name);
    hr_info_free(groups);
    explain_missing("group", &call->item, name_path(topic.stream, &topic.topic).text, &nearest,
                    err);
}

static void explain_kafka_group(const struct call *call, struct hr_error *err)
{
    struct nearest nearest = {.typed = call->item.text};
    const struct hr_kafka_group_info *groups = NULL;
    (void)hr_kafka_group_list(call->client, NULL, &groups, NULL);
    for (const struct hr_kafka_group_info *group = groups; group != NULL; group = group->next)
        nearest_offer(&nearest, group->name);
    hr_info_free(groups);
    error_format(err, err->status, "there is no Kafka group \"%s\"", call->item.text);
    if (nearest.likely)
        advice_add(err, "did you mean \"%s\"?", nearest.name);
    else
        advice_add(err, "see `headrace group list`%s",
                   name_is_given(&call->topic) ? "" : ", or name an Iggy group's topic before it");
}

static void explain_user(const struct call *call, struct hr_error *err)
{
    struct nearest nearest = {.typed = call->item.text};
    const struct hr_user_info *users = NULL;
    (void)hr_user_list(call->client, &users, NULL);
    for (const struct hr_user_info *user = users; user != NULL; user = user->next)
        nearest_offer(&nearest, user->name);
    hr_info_free(users);
    explain_missing("user", &call->item, "", &nearest, err);
}

static void explain_barrier(const struct call *call, struct hr_error *err)
{
    struct nearest nearest = {.typed = call->barrier};
    const struct hr_barrier_info *barriers = NULL;
    if (call->barrier != NULL) {
        (void)hr_barrier_describe(call->client, NULL, &barriers, NULL);
        error_format(err, err->status, "there is no barrier group \"%s\"", call->barrier);
    }
    for (const struct hr_barrier_info *at = barriers; at != NULL; at = at->next)
        nearest_offer(&nearest, at->name);
    if (nearest.likely)
        advice_add(err, "did you mean \"%s\"?", nearest.name);
    else
        advice_add(err, "see `headrace barrier list`, or create it with `headrace barrier define`");
    hr_info_free(barriers);
}

static void explain_cut(const struct call *call, struct hr_error *err)
{
    const char *group = call->barrier != NULL ? call->barrier : "GROUP";
    advice_add(err,
               "see `headrace barrier list %s`, or take a cut with `headrace barrier trigger %s`",
               group, group);
}

static void explain_taken(const char *noun, struct hr_error *err)
{
    error_format(err, err->status,
                 "a %s of that name exists already; pick another, or see `headrace %s get`", noun,
                 noun);
}

static void point_to_partitions(const struct call *call, struct hr_error *err)
{
    struct hr_topic_ref topic = call_topic(call);
    advice_add(err, "see `headrace partition list %s`", name_path(topic.stream, &topic.topic).text);
}

/* Headrace states these limits itself, and Iggy does not. */
static void explain_limit(const struct call *call, const char *limit, struct hr_error *err)
{
    if ((hr_client_features(call->client) & HR_FEATURE_EXPLANATIONS) == 0)
        advice_add(err, "%s", limit);
}

void advice_explain(const struct call *call, struct hr_error *err)
{
    switch (err->status) {
    case HR_STREAM_NOT_FOUND:
        explain_stream(call, err);
        break;
    case HR_TOPIC_NOT_FOUND:
        explain_topic(call, err);
        break;
    case HR_GROUP_NOT_FOUND:
        if (call->is_about_kafka)
            explain_kafka_group(call, err);
        else
            explain_group(call, err);
        break;
    case HR_USER_NOT_FOUND:
        explain_user(call, err);
        break;
    case HR_BARRIER_NOT_FOUND:
        explain_barrier(call, err);
        break;
    case HR_CUT_NOT_FOUND:
    case HR_CUT_UNUSABLE:
        explain_cut(call, err);
        break;
    case HR_STREAM_EXISTS:
        explain_taken("stream", err);
        break;
    case HR_TOPIC_EXISTS:
        explain_taken("topic", err);
        break;
    case HR_GROUP_EXISTS:
        explain_taken("group", err);
        break;
    case HR_USER_EXISTS:
        explain_taken("user", err);
        break;
    case HR_PARTITION_NOT_FOUND:
    case HR_INVALID_PARTITION_COUNT:
        point_to_partitions(call, err);
        break;
    case HR_INVALID_USERNAME:
        explain_limit(call, "a user's name has 3 to 50 bytes", err);
        break;
    case HR_INVALID_PASSWORD:
        explain_limit(call, "a password has 3 to 100 bytes", err);
        break;
    case HR_UNKNOWN_COMMAND:
        explain_limit(call, "Iggy 0.9 lacks this, so it needs a Headrace server", err);
        break;
    default:
        for (size_t i = 0; i < ARRAY_LENGTH(standing_advice); i++)
            if (standing_advice[i].status == err->status)
                advice_add(err, "%s", standing_advice[i].advice);
    }
}
