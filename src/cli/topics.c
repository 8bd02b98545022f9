/* `headrace topic`. */
#include "cli/topics.h"

#include <stdlib.h>

#include "cli/assignments.h"
#include "cli/commands.h"
#include "cli/partitions.h"

const struct field topic_columns[] = {
    {"id", "id", AS_NUMBER},
    {"topic", "path", AS_TEXT},
    {"partitions", "partition_count", AS_NUMBER},
    {"messages", "message_count", AS_NUMBER},
    {"size", "size", AS_SIZE},
    {"max-size", "max_size", AS_SIZE},
    {"expiry", "message_expiry_us", AS_DURATION},
    {"durability", "durability", AS_TEXT},
    {"created", "created_us", AS_TIME},
    {0},
};

/* In the order of enum hr_durability, from 1. */
static const char *const durability_names[] = {"replicated", "persisted", NULL};

static void describe(struct json_object *out, const char *stream, const struct hr_topic_info *topic)
{
    struct hr_ref name = hr_by_name(topic->name);
    put_number(out, "id", topic->id);
    put_text(out, "stream", stream);
    put_text(out, "name", topic->name);
    put_text(out, "path", name_path(hr_by_name(stream), &name).text);
    put_number(out, "partition_count", topic->partition_count);
    put_number(out, "message_count", topic->message_count);
    put_number(out, "size", topic->size);
    put_number(out, "max_size", topic->max_size);
    put_number(out, "message_expiry_us", topic->message_expiry_us);
    put_text(out, "durability", durability_names[topic->durability == HR_DURABILITY_PERSISTED]);
    put_number(out, "created_us", topic->created_us);
    put_options(put_object(out, "options"), topic->options);
    put_options(put_object(out, "default_options"), topic->derived_options);
}

void topics_append(struct json_object *array, const char *stream,
                   const struct hr_topic_info *topics)
{
    for (; topics != NULL; topics = topics->next)
        describe(append_object(array), stream, topics);
}

/* The call's stream by its name, which takes a request if it was given by id. */
static enum hr_status resolve_stream(struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *stream = NULL;
    enum hr_status status = call->stream.is_id
                                ? hr_stream_get(call->client, name_ref(&call->stream), &stream, err)
                                : HR_OK;
    if (stream != NULL)
        (void)snprintf(call->stream.text, sizeof call->stream.text, "%s", stream->name);
    hr_info_free(stream);
    return status == HR_DENIED ? HR_OK : status;
}

static enum hr_status append_topics_of(struct call *call, struct hr_ref stream, const char *name,
                                       struct json_object *rows, struct hr_error *err)
{
    const struct hr_topic_info *topics = NULL;
    enum hr_status status = hr_topic_list(call->client, stream, &topics, err);
    topics_append(rows, name, topics);
    hr_info_free(topics);
    return status;
}

static enum hr_status list_all(struct call *call, struct json_object *rows, struct hr_error *err)
{
    const struct hr_stream_info *streams = NULL;
    enum hr_status status = hr_stream_list(call->client, &streams, err);
    for (const struct hr_stream_info *at = streams; at != NULL && status == HR_OK; at = at->next)
        status = append_topics_of(call, hr_by_id(at->id), at->name, rows, err);
    hr_info_free(streams);
    return status;
}

static enum hr_status list_one(struct call *call, struct json_object *rows, struct hr_error *err)
{
    struct hr_ref ref = name_ref(&call->stream);
    enum hr_status status = resolve_stream(call, err);
    if (status == HR_OK)
        status = append_topics_of(call, ref, call->stream.text, rows, err);
    if (status != HR_OK || json_object_array_length(rows) > 0)
        return status;
    /* To the server, a missing stream is one without topics. */
    const struct hr_stream_info *stream = NULL;
    status = hr_stream_get(call->client, ref, &stream, err);
    hr_info_free(stream);
    return status == HR_DENIED ? HR_OK : status;
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    struct json_object *rows = document_array();
    enum hr_status status =
        name_is_given(&call->stream) ? list_one(call, rows, err) : list_all(call, rows, err);
    if (status == HR_OK)
        show_table(call, rows, topic_columns);
    else
        json_object_put(rows);
    return status;
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    const struct hr_topic_info *topic;
    char kafka_name[HR_KAFKA_NAME_CAPACITY] = "";
    enum hr_status status = resolve_stream(call, err);
    if (status == HR_OK && (hr_client_features(call->client) & HR_FEATURE_KAFKA_GROUPS) != 0)
        status = hr_topic_kafka_name(call->client, call_topic(call), kafka_name, err);
    if (status == HR_OK)
        status = hr_topic_get(call->client, call_topic(call), &topic, err);
    if (status != HR_OK)
        return status;
    struct json_object *record = document_object();
    describe(record, call->stream.text, topic);
    put_text(record, "kafka_name", kafka_name[0] != '\0' ? kafka_name : NULL);
    partitions_append(call, put_array(record, "partitions"), topic);
    hr_info_free(topic);

    struct field fields[ARRAY_LENGTH(topic_columns) + 2] = {0};
    memcpy(fields, topic_columns, sizeof topic_columns);
    fields[ARRAY_LENGTH(topic_columns) - 1] = (struct field){"kafka name", "kafka_name", AS_TEXT};
    fields[ARRAY_LENGTH(topic_columns)] = (struct field){"options", "options", AS_TEXT};
    show_record(call, record, fields, "partitions", partition_columns);
    return HR_OK;
}

struct topic_flags {
    char *name;
    uint64_t partitions, expiry_us, max_size, segment_size;
    unsigned durability;
    struct settings_list options;
};

#define FIELD(name) offsetof(struct topic_flags, name)

/* clang-format off */
#define CHANGEABLE_FLAGS \
    {"expiry", FIELD(expiry_us), .type = SETTING_DURATION, .min = 1, .unlimited = true, \
     SYNONYMS("retention", "ttl", "message-expiry"), \
     .help = "How long a message is kept, such as 7d."}, \
    {"max_size", FIELD(max_size), .type = SETTING_SIZE, .min = 1, .unlimited = true, \
     .help = "The size beyond which the oldest segments are deleted, such as 10GiB."}, \
    {"option", FIELD(options), .type = SETTING_LIST, .value_name = "KEY=VALUE", \
     .help = "Any option that `headrace topic options` lists."}

static const struct setting create_flags[] = {
    {"partitions", FIELD(partitions), "1", .type = SETTING_COUNT, .letter = 'p', .min = 1,
     .max = 1000, .help = "How many partitions it has. They are numbered from 0."},
    {"durability", FIELD(durability), .type = SETTING_CHOICE, .choices = durability_names,
     .optional = true,
     .help = "An acknowledged message survives a crash of the server (replicated, the default), "
             "or also a loss of power (persisted)."},
    {"segment_size", FIELD(segment_size), .type = SETTING_SIZE, .min = 1,
     .help = "The size of the files of a partition, and so of the steps in which it is trimmed."},
    CHANGEABLE_FLAGS,
};

static const struct setting update_flags[] = {
    {"name", FIELD(name), .type = SETTING_TEXT, .value_name = "NAME",
     .help = "The new name, without the stream's and taken as it is."},
    CHANGEABLE_FLAGS,
};
/* clang-format on */

static enum hr_status check_create(struct call *call, struct hr_error *err)
{
    const struct topic_flags *flags = call->flags;
    return assignments_check(&flags->options, "--option", err);
}

static enum hr_status check_update(struct call *call, struct hr_error *err)
{
    const struct topic_flags *flags = call->flags;
    if (flags->name == NULL && flags->expiry_us == 0 && flags->max_size == 0 &&
        flags->options.count == 0)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "say what to change, with --name, --expiry, --max-size or --option");
    return check_create(call, err);
}

static struct hr_topic_options options_of(const struct topic_flags *flags,
                                          const struct hr_pair *extra)
{
    return (struct hr_topic_options){.struct_size = sizeof(struct hr_topic_options),
                                     .partition_count = flags->partitions,
                                     .message_expiry_us = flags->expiry_us,
                                     .max_size = flags->max_size,
                                     .segment_size = flags->segment_size,
                                     .extra = extra,
                                     .extra_count = flags->options.count};
}

static enum hr_status create(struct call *call, struct hr_error *err)
{
    const struct topic_flags *flags = call->flags;
    struct hr_pair *extra = assignments_split(&flags->options);
    struct hr_topic_options options = options_of(flags, extra);
    if (flags->durability != SETTING_NO_CHOICE)
        options.durability = HR_DURABILITY_REPLICATED + flags->durability;
    uint32_t id;
    enum hr_status status = hr_topic_create(call->client, name_ref(&call->stream), call->topic.text,
                                            &options, &id, err);
    free(extra);
    if (status == HR_OK)
        command_confirm(call, &id, "Created the topic %s.", call->operands[0]);
    return status;
}

static enum hr_status update(struct call *call, struct hr_error *err)
{
    const struct topic_flags *flags = call->flags;
    struct hr_pair *extra = assignments_split(&flags->options);
    struct hr_topic_options options = options_of(flags, extra);
    enum hr_status status =
        hr_topic_update(call->client, call_topic(call), flags->name, &options, err);
    free(extra);
    if (status == HR_OK)
        command_confirm(call, NULL, "Updated the topic %s.", call->operands[0]);
    return status;
}

static enum hr_status purge(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_topic_purge(call->client, call_topic(call), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Purged the topic %s.", call->operands[0]);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_topic_delete(call->client, call_topic(call), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the topic %s.", call->operands[0]);
    return status;
}

static enum hr_status list_options(struct call *call, struct hr_error *err)
{
    static const struct field columns[] = {
        {"key", "key", AS_TEXT},
        {"default", "default", AS_TEXT},
        {"meaning", "description", AS_TEXT},
        {0},
    };
    const struct hr_option_info *options;
    enum hr_status status = hr_option_list(call->client, HR_OPTIONS_OF_TOPIC, &options, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_option_info *option = options; option != NULL; option = option->next) {
        struct json_object *row = append_object(rows);
        put_text(row, "key", option->key);
        put(row, "default", document_option(option->default_value));
        put_text(row, "description", option->description);
    }
    hr_info_free(options);
    show_table(call, rows, columns);
    return HR_OK;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "[STREAM]", "List the topics of one stream, or of all", list, LIST_SYNONYMS,
     .examples = "headrace topic list\n"
                 "headrace topic list shop --json"},
    {"get", "STREAM/TOPIC", "Show a topic and its partitions", get, GET_SYNONYMS,
     .examples = "headrace topic get shop/orders"},
    {"create", "STREAM/TOPIC", "Create a topic in an existing stream", create, CREATE_SYNONYMS,
     .creates = true, COMMAND_FLAGS(create_flags, struct topic_flags), .check = check_create,
     .examples = "headrace topic create shop/clicks --partitions 4 --expiry 7d\n"
                 "headrace topic create shop/payments --durability persisted"},
    {"update", "STREAM/TOPIC", "Rename a topic or change its limits", update, UPDATE_SYNONYMS,
     COMMAND_FLAGS(update_flags, struct topic_flags), .check = check_update,
     .examples = "headrace topic update shop/orders --max-size 10GiB --expiry unlimited\n"
                 "headrace topic update shop/orders --name sales"},
    {"purge", "STREAM/TOPIC", "Remove a topic's messages and stored offsets", purge, PURGE_SYNONYMS,
     .details = "Offsets begin at 0 again.\n",
     .examples = "headrace topic purge shop/orders"},
    {"delete", "STREAM/TOPIC", "Delete a topic, with its messages and groups", destroy,
     DELETE_SYNONYMS,
     .examples = "headrace topic delete shop/orders"},
    {"options", "", "List the options that the server accepts for a topic", list_options,
     .examples = "headrace topic options"},
    {0},
};
/* clang-format on */

const struct command topic_command = {"topic", .summary = "Manage topics, named as STREAM/TOPIC",
                                      .verbs = verbs};
