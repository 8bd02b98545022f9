/* `headrace stream`. */
#include "cli/commands.h"
#include "cli/topics.h"

static const struct field columns[] = {
    {"id", "id", AS_NUMBER},
    {"name", "name", AS_TEXT},
    {"topics", "topic_count", AS_NUMBER},
    {"messages", "message_count", AS_NUMBER},
    {"size", "size", AS_SIZE},
    {"created", "created_us", AS_TIME},
    {0},
};

static void describe(struct json_object *out, const struct hr_stream_info *stream)
{
    put_number(out, "id", stream->id);
    put_text(out, "name", stream->name);
    put_number(out, "topic_count", stream->topic_count);
    put_number(out, "message_count", stream->message_count);
    put_number(out, "size", stream->size);
    put_number(out, "created_us", stream->created_us);
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *streams;
    enum hr_status status = hr_stream_list(call->client, &streams, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_stream_info *stream = streams; stream != NULL; stream = stream->next)
        describe(append_object(rows), stream);
    hr_info_free(streams);
    show_table(call, rows, columns);
    return HR_OK;
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *stream;
    enum hr_status status = hr_stream_get(call->client, name_ref(&call->stream), &stream, err);
    if (status != HR_OK)
        return status;
    struct json_object *record = document_object();
    describe(record, stream);
    topics_append(put_array(record, "topics"), stream->name, stream->topics);
    hr_info_free(stream);
    show_record(call, record, columns, "topics", topic_columns);
    return HR_OK;
}

static enum hr_status create(struct call *call, struct hr_error *err)
{
    uint32_t id;
    enum hr_status status = hr_stream_create(call->client, call->stream.text, NULL, &id, err);
    if (status == HR_OK)
        command_confirm(call, &id, "Created the stream %s.", call->operands[0]);
    return status;
}

struct update_flags {
    char *name;
};

static const struct setting update_flags[] = {
    {"name", offsetof(struct update_flags, name), .type = SETTING_TEXT, .value_name = "NAME",
     .help = "The new name, taken as it is."},
};

static enum hr_status check_update(struct call *call, struct hr_error *err)
{
    const struct update_flags *flags = call->flags;
    return flags->name != NULL
               ? HR_OK
               : error_set(err, HR_INVALID_ARGUMENT, "give the new name with --name");
}

static enum hr_status update(struct call *call, struct hr_error *err)
{
    const struct update_flags *flags = call->flags;
    enum hr_status status =
        hr_stream_update(call->client, name_ref(&call->stream), flags->name, NULL, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Renamed the stream %s to %s.", call->operands[0], flags->name);
    return status;
}

static enum hr_status purge(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_stream_purge(call->client, name_ref(&call->stream), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Purged the stream %s.", call->operands[0]);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_stream_delete(call->client, name_ref(&call->stream), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the stream %s.", call->operands[0]);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "", "List the streams", list, LIST_SYNONYMS,
     .examples = "headrace stream list"},
    {"get", "STREAM", "Show a stream and its topics", get, GET_SYNONYMS,
     .examples = "headrace stream get shop\n"
                 "headrace stream get @0 --json"},
    {"create", "STREAM", "Create a stream", create, CREATE_SYNONYMS, .creates = true,
     .examples = "headrace stream create billing"},
    {"update", "STREAM", "Rename a stream", update, UPDATE_SYNONYMS,
     COMMAND_FLAGS(update_flags, struct update_flags), .check = check_update,
     .examples = "headrace stream update shop --name store"},
    {"purge", "STREAM", "Remove the messages and stored offsets of all its topics", purge,
     PURGE_SYNONYMS,
     .examples = "headrace stream purge shop"},
    {"delete", "STREAM", "Delete a stream, with its topics and their messages", destroy,
     DELETE_SYNONYMS,
     .examples = "headrace stream delete shop"},
    {0},
};
/* clang-format on */

const struct command stream_command = {"stream", .summary = "Manage streams, which hold topics",
                                       .verbs = verbs};
